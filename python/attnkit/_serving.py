"""What a server calls around attention: cache writes, rotary embedding and joining results."""

from collections.abc import Iterable

from attnkit import _core
from attnkit._types import Array, ArrayT, IndexTable, Indices, KvFormat


def kv_append(
    k_cache: Array,
    v_cache: Array | None,
    k: Array,
    v: Array | None,
    slots: Indices,
    *,
    kv_format: KvFormat | None = None,
) -> None:
    """Write token t of `k` and `v` to slot `slots[t]` of the caches, converted or quantised.

    Args:
        k_cache: [pages,Hkv,page_size,Dk] float, or uint8 with a row's blocks along the last axis.
            A contiguous cache is a pool with one page per sequence.
        v_cache: The same with Dv. None, along with `v`, where V is a view into K's rows.
        k: [1,Hkv,T,Dk], float32, float16 or bfloat16.
        v: [1,Hkv,T,Dv].
        slots: [T], each page * page_size + offset. A negative slot is skipped, and one that
            repeats keeps its last token.
        kv_format: "q8_0" or "q4_0", or a pair for K and V in which None means float. The bytes are
            those of ggml's reference encoders.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape or slot is wrong. The caches are then untouched.
    """
    _core.kv_append(k_cache, v_cache, k, v, slots, kv_format)


def rope(
    x: ArrayT,
    cos: Array,
    sin: Array,
    *,
    positions: IndexTable | Indices | None = None,
    interleaved: bool = False,
    out: ArrayT | None = None,
) -> ArrayT:
    """Turn each pair of channels (a, b) into (a cos - b sin, b cos + a sin), in float32.

    Args:
        x: [B,H,T,D], float32, float16 or bfloat16, as are the tables.
        cos: [P,R/2], a row per position, for a rotary width R up to D. Later channels are copied.
        sin: [P,R/2].
        positions: [B,T], or [1,T] or [T] for every sequence. Defaults to 0..T-1.
        interleaved: Pair i is channels (2i, 2i + 1), as in GPT-J, rather than (i, i + R/2).
        out: Receives the result, in its own dtype. May be `x`.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape is wrong, or a position lies outside the tables.
    """
    result: ArrayT = _core.rope(x, cos, sin, positions, interleaved, out)
    return result


def merge_attention(outs: Iterable[ArrayT], lses: Iterable[Array]) -> tuple[ArrayT, ArrayT]:
    """Join attention's results over disjoint sets of keys into the result over all of them.

    Args:
        outs: Each part's output [...,D]: a sequence of arrays, or one stacked along a first axis.
        lses: Each part's `lse` [...]. A row of -inf is empty, and its output is not read. `lse`
            includes the sink, so give `sinks` to one part only.

    Returns:
        (out, lse): `out` of the first part's kind and dtype, and `lse` in float32.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: There are no parts, or their shapes differ.
    """
    results: tuple[ArrayT, ArrayT] = _core.merge_attention(outs, lses)
    return results
