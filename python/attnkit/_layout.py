"""Copies between views, QKV splits and head transforms.

These take float32, float16, bfloat16, bool, int32 and int64. Between arrays of one dtype, and
without a bias, every bit is kept. An `out` of another float dtype is rounded to nearest even.
"""

from typing import SupportsIndex

from attnkit import _core
from attnkit._types import Array, ArrayT


def copy(x: Array, out: ArrayT, *, bias: Array | None = None) -> ArrayT:
    """Write `x + bias` to `out`, whatever the strides of each, and return `out`.

    Args:
        x: Of any rank up to 6.
        out: Of x's shape, and of its dtype or another float one. May be `x` or `bias` itself.
        bias: Broadcasts against `x`, and is added in float32.
    """
    result: ArrayT = _core.copy(x, out, bias)
    return result


def split_qkv(
    packed: ArrayT,
    q_dim: SupportsIndex,
    k_dim: SupportsIndex,
    v_dim: SupportsIndex,
    *,
    out: tuple[ArrayT, ArrayT, ArrayT] | None = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Cut `packed` [rows, q_dim + k_dim + v_dim] into q, k and v, each [rows, its dim]."""
    results: tuple[ArrayT, ArrayT, ArrayT] = _core.split_qkv(packed, q_dim, k_dim, v_dim, out)
    return results


def split_qkv_backward(dq: ArrayT, dk: Array, dv: Array, *, out: ArrayT | None = None) -> ArrayT:
    """Join three gradients [rows, dim] into [rows, q_dim + k_dim + v_dim]: split_qkv's adjoint."""
    result: ArrayT = _core.split_qkv_backward(dq, dk, dv, out)
    return result


def split_qkv_heads(
    packed: ArrayT,
    q_dim: SupportsIndex,
    k_dim: SupportsIndex,
    v_dim: SupportsIndex,
    heads: SupportsIndex,
    kv_heads: SupportsIndex,
    *,
    per_group: bool = False,
    out: tuple[ArrayT, ArrayT, ArrayT] | None = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Cut `packed` [rows, q_dim + k_dim + v_dim] into head-major q, k and v.

    A row holds all queries, all keys, then all values. With `per_group` it holds, for each KV head,
    its queries, its key and its value, as in Falcon and GPT-NeoX.

    Returns:
        q [heads, rows, q_dim / heads], then k and v [kv_heads, rows, their dim / kv_heads].
    """
    results: tuple[ArrayT, ArrayT, ArrayT] = _core.split_qkv_heads(
        packed, q_dim, k_dim, v_dim, heads, kv_heads, per_group, out
    )
    return results


def transform_0213(x: ArrayT, heads: SupportsIndex, *, out: ArrayT | None = None) -> ArrayT:
    """Turn token-major `x` [B,S,H*D] into head-major [B,H,S,D]."""
    result: ArrayT = _core.transform_0213(x, heads, out)
    return result


def bias_add_transform_20314(x: ArrayT, bias: Array | None, *, out: ArrayT | None = None) -> ArrayT:
    """Add `bias` [C,H,D] to a fused projection `x` [B,S,C,H,D], and lay it out as [C,B,H,S,D]."""
    result: ArrayT = _core.bias_add_transform_20314(x, bias, out)
    return result


def transform4d_0213(x: ArrayT, *, out: ArrayT | None = None) -> ArrayT:
    """Turn head-major `x` [C,B,H,S,D] into token-major [B,S,C,H,D]."""
    result: ArrayT = _core.transform4d_0213(x, out)
    return result
