"""Normalisation along the last axis, with an optional residual connection."""

from attnkit import _core
from attnkit._types import Array, ArrayT


def rms_norm(
    x: ArrayT,
    weight: Array | None = None,
    *,
    eps: float = 1e-6,
    residual: Array | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """Compute x / sqrt(mean(x^2) + eps) * weight along the last axis, in float32.

    Args:
        x: [...,D], float32, float16 or bfloat16, as is each other array.
        weight: [D].
        eps: 0 or positive.
        residual: [...,D]. `x` is added into it, in place, and that sum, as stored, is normalised.
        out: Receives the result, in its own dtype. May be `x`.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape or `eps` is wrong, or `out` or `residual` overlaps another argument.
    """
    result: ArrayT = _core.rms_norm(x, weight, eps, residual, out)
    return result


def layer_norm(
    x: ArrayT,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    residual: Array | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """Compute (x - mean) / sqrt(variance + eps) * weight + bias along the last axis, in float32.

    Args:
        x: [...,D], float32, float16 or bfloat16, as is each other array.
        weight: [D].
        bias: [D].
        eps: 0 or positive. The variance divides by D, not by D - 1.
        residual: [...,D]. `x` is added into it, in place, and that sum, as stored, is normalised.
        out: Receives the result, in its own dtype. May be `x`.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape or `eps` is wrong, or `out` or `residual` overlaps another argument.
    """
    result: ArrayT = _core.layer_norm(x, weight, bias, eps, residual, out)
    return result
