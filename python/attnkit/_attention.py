"""Softmax attention."""

from typing import Any, Literal, SupportsFloat, SupportsIndex, overload

from attnkit import _core
from attnkit._types import Array, ArrayT, Floats, IndexTable, Indices, KvFormat


@overload
def attention(
    q: ArrayT,
    k: Array,
    v: Array,
    *,
    mask: Array | None = None,
    causal: bool = False,
    scale: SupportsFloat | None = None,
    invert_scale: bool = False,
    q_offset: SupportsIndex | Indices | None = None,
    kv_lens: Indices | None = None,
    window: SupportsIndex | None = None,
    window_ahead: SupportsIndex | None = None,
    softcap: SupportsFloat | None = None,
    alibi_slopes: Floats | None = None,
    sinks: Floats | None = None,
    head_mapping: str = "grouped",
    return_lse: Literal[False] = False,
    out: ArrayT | None = None,
    q_starts: Indices | None = None,
    kv_starts: Indices | None = None,
    page_table: IndexTable | None = None,
    kv_format: KvFormat | None = None,
    precision: str | None = None,
) -> ArrayT: ...
@overload
def attention(
    q: ArrayT, k: Array, v: Array, *, return_lse: Literal[True], **options: Any
) -> tuple[ArrayT, ArrayT]: ...
@overload
def attention(
    q: ArrayT, k: Array, v: Array, *, return_lse: bool, **options: Any
) -> ArrayT | tuple[ArrayT, ArrayT]: ...
def attention(  # type: ignore[misc]  # the overloads' **options are the keywords below
    q: ArrayT,
    k: Array,
    v: Array,
    *,
    mask: Array | None = None,
    causal: bool = False,
    scale: SupportsFloat | None = None,
    invert_scale: bool = False,
    q_offset: SupportsIndex | Indices | None = None,
    kv_lens: Indices | None = None,
    window: SupportsIndex | None = None,
    window_ahead: SupportsIndex | None = None,
    softcap: SupportsFloat | None = None,
    alibi_slopes: Floats | None = None,
    sinks: Floats | None = None,
    head_mapping: str = "grouped",
    return_lse: bool = False,
    out: ArrayT | None = None,
    q_starts: Indices | None = None,
    kv_starts: Indices | None = None,
    page_table: IndexTable | None = None,
    kv_format: KvFormat | None = None,
    precision: str | None = None,
) -> Any:
    """Compute softmax attention, without an Lq x Lk buffer.

    For the query at position p = q_offset + its index, over its visible keys j::

        s_j  = scale * q.k_j
        s_j  = softcap * tanh(s_j / softcap)
        s_j += mask_j - alibi_slope * |p - j|
        out  = sum_j e^s_j v_j / (sum_j e^s_j + e^sink)

    N below is the number of sequences: B, unless `q_starts` is given.

    Args:
        q: [B,Hq,Lq,Dk], float32, float16 or bfloat16, as are k and v.
        k: [B,Hkv,Lk,Dk]. Hkv divides Hq. A batch of 1 broadcasts.
        v: [B,Hkv,Lk,Dv].
        mask: Broadcasts to [B,H,Lq,Lk]. Boolean (True keeps) or additive (-inf hides).
        causal: Show only keys j <= p.
        scale: Defaults to Dk^-0.5.
        invert_scale: Divide by the given scale.
        q_offset: The first query's position, as one integer or [N]. The default, kv_len - q_len,
            lines the last query up with the last key; 0 gives torch's `is_causal`. If position
            matters, it is required where `kv_lens` leaves fewer keys than queries: pass 0 for a
            batch that is padded on the right.
        kv_lens: [N]. Keys at or past a sequence's length are never read.
        window: Show only keys with p - j < window. At least 1.
        window_ahead: Show only keys with j - p < window_ahead. At least 1.
        softcap: Bounds the scores, before the mask is added.
        alibi_slopes: [H].
        sinks: [H], a logit that takes weight but has no value.
        head_mapping: "grouped" (head h reads h // (Hq // Hkv)) or "tiled" (heads and batch are
            indexed modulo, the mask's too, and the output has the largest of each).
        return_lse: Also return the natural log of the denominator.
        out: Receives the result, in its own dtype. It must overlap no other argument.
        q_starts: [N+1]. B is 1, and sequence n owns query rows q_starts[n]:q_starts[n+1].
        kv_starts: [N+1], the same for the rows of k and v.
        page_table: [N,max_pages], with `kv_lens`. k and v are pools [pages,Hkv,page_size,D].
        kv_format: "q8_0" or "q4_0", or a pair for k and v in which None means not quantised.
            A quantised array is uint8, with ggml's blocks along its last axis.
        precision: The error that is permitted, as a share of the result: "f32" (the default),
            "f16" (1e-3), "bf16" (6e-3) or "int8" (2e-2). The fastest kernel within it runs.

    Returns:
        out [B,H,Lq,Dv], of q's kind and dtype; a query that sees no key gets 0. With
        `return_lse`, (out, lse), where lse is [B,H,Lq] float32.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape, index or option is wrong, or a tensor needs a gradient.
    """
    return _core.attention(
        q,
        k,
        v,
        mask,
        causal,
        scale,
        invert_scale,
        q_offset,
        kv_lens,
        window,
        window_ahead,
        softcap,
        alibi_slopes,
        sinks,
        head_mapping,
        return_lse,
        out,
        q_starts,
        kv_starts,
        page_table,
        kv_format,
        precision,
    )
