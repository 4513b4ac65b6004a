"""Linear attention, and the causal convolution in front of it."""

from typing import SupportsFloat

from attnkit import _core
from attnkit._types import Array, ArrayT, IndexTable, Indices


def linear_attention(
    q: ArrayT,
    k: Array,
    v: Array,
    *,
    decay: Array | None = None,
    log_decay: Array | None = None,
    beta: Array | None = None,
    state: Array | None = None,
    scale: SupportsFloat | None = None,
    normalize_qk: bool = False,
    head_mapping: str = "grouped",
    q_starts: Indices | None = None,
    state_slots: Indices | None = None,
    save_slots: IndexTable | None = None,
    out: ArrayT | None = None,
    state_out: ArrayT | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Run gated linear attention or, with `beta`, the gated delta rule, in float32.

    For each token, with the state S [Dk,Dv] of one head::

        S   = diag(decay) S
        u   = beta * (v - S^T k) if beta is given, else v
        S   = S + k u^T
        out = scale * S^T q

    N below is the number of sequences: B, unless `q_starts` is given.

    Args:
        q: [B,Hq,T,Dk], float32, float16 or bfloat16, as are k, v and the gates. Hq divides Hv or
            is a multiple of it.
        k: [B,Hk,T,Dk]. Hk divides Hv.
        v: [B,Hv,T,Dv].
        decay: [B,Hv,T,Dk], a multiplier. Any axis may be 1; the last, for one gate per head.
        log_decay: The natural log of `decay`, in its place. -inf resets the state.
        beta: [B,Hv,T]. Any axis may be 1.
        state: [N,Hv,Dk,Dv] float32; zeros by default. It changes only if it is `state_out`.
        scale: Defaults to Dk^-0.5.
        normalize_qk: First scale q and k by 1 / sqrt(sum of squares + 1e-6).
        head_mapping: "grouped" (neighbouring heads share) or "tiled" (heads are indexed modulo).
        q_starts: [N+1]. B is 1, and sequence n owns tokens q_starts[n]:q_starts[n+1].
        state_slots: [N], all distinct. `state` and `state_out` are pools, and sequence n reads
            and writes entry state_slots[n] alone. Needs `state_out`. With `save_slots` it only
            says where each sequence starts: entries may repeat, and a negative one means zeros.
        save_slots: [B,T]. `state_out` is a pool, and all that it receives is the state after
            token t, in entry save_slots[t], unless that is negative. Saved entries are distinct.
            If `state_out` is `state`, a sequence may save over an entry that it alone starts from.
        out: Receives the result, in its own dtype.
        state_out: Receives the final state. Pass `state` to update it in place.

    Returns:
        (out, state): [B,max(Hq,Hv),T,Dv] of q's kind and dtype, and the final state or the pool.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape, index or option is wrong, or a tensor needs a gradient.
    """
    results: tuple[ArrayT, ArrayT] = _core.linear_attention(
        q,
        k,
        v,
        decay,
        log_decay,
        beta,
        state,
        scale,
        normalize_qk,
        head_mapping,
        q_starts,
        state_slots,
        save_slots,
        out,
        state_out,
    )
    return results


def causal_conv(
    x: ArrayT,
    weight: Array,
    *,
    bias: Array | None = None,
    state: Array | None = None,
    activation: str | None = None,
    q_starts: Indices | None = None,
    state_slots: Indices | None = None,
    save_slots: IndexTable | None = None,
    out: ArrayT | None = None,
    state_out: ArrayT | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Convolve each channel with its own W taps, over the current token and the W-1 before it.

    Args:
        x: [B,T,C], float32, float16 or bfloat16, as are `weight` and `bias`.
        weight: [C,W]. The last tap multiplies the current token.
        bias: [C].
        state: [N,W-1,C] float32, the inputs before `x`, oldest first; zeros by default. It
            changes only if it is `state_out`.
        activation: None or "silu".
        q_starts: As for `linear_attention`.
        state_slots: As for `linear_attention`.
        save_slots: As for `linear_attention`.
        out: Receives the result, in its own dtype.
        state_out: Receives the final state. Pass `state` to update it in place.

    Returns:
        (out, state): [B,T,C] of x's kind and dtype, and the last W-1 inputs or the pool.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape, index or option is wrong, or a tensor needs a gradient.
    """
    results: tuple[ArrayT, ArrayT] = _core.causal_conv(
        x, weight, bias, state, activation, q_starts, state_slots, save_slots, out, state_out
    )
    return results
