"""Matrix products with a fused epilogue."""

from collections.abc import Sequence
from typing import SupportsFloat, TypeAlias

from attnkit import _core
from attnkit._core import PackedWeights
from attnkit._types import Array, ArrayT, Floats

Step: TypeAlias = str | tuple[str, Array | SupportsFloat]


def gemm(
    a: ArrayT,
    b: Array | PackedWeights,
    *,
    bias: Floats | SupportsFloat | None = None,
    alpha: SupportsFloat = 1.0,
    beta: SupportsFloat = 1.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
    epilogue: Sequence[Step] = (),
    out: ArrayT | None = None,
) -> ArrayT:
    """Compute epilogue(alpha * a @ b + beta * bias), in float32.

    Args:
        a: [...,M,K], float32, float16 or bfloat16, as is every other array.
        b: [...,K,N], or packed weights. The leading axes of a and b broadcast as in NumPy.
        bias: A number, or an array that broadcasts against the result. It may be `out`.
        alpha: Multiplies the product.
        beta: Multiplies the bias, which is not read if this is 0.
        transpose_a: a is [...,K,M].
        transpose_b: b is [...,N,K], as a torch `Linear` stores it. With packed weights it may only
            restate how they were packed.
        epilogue: Up to 32 steps, run in order, as in ["gelu", ("store", x), ("add", residual)]:
            "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "softplus", "tanh", "exp", "erf" or
            "floor"; a pair of "add", "sub", "mul", "div", "max", "min" or "pow" with a number, an
            array that broadcasts against the result, or `out` itself; or a pair of "store" with an
            array of the result's shape, which receives the current value.
        out: Receives the result, in its own dtype. It must overlap neither a nor b.

    Returns:
        out [...,M,N], of a's kind and dtype.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape or step is wrong, or a tensor needs a gradient.
    """
    result: ArrayT = _core.gemm(a, b, bias, alpha, beta, transpose_a, transpose_b, epilogue, out)
    return result


def pack_weights(b: Array, *, transpose_b: bool = False) -> PackedWeights:
    """Copy b into the layout that `gemm` reads fastest, in b's own dtype.

    The result stands in for b with arrays of either kind, and threads may share it. It belongs to
    this process, so it cannot be pickled.

    Args:
        b: [...,K,N], float32, float16 or bfloat16.
        transpose_b: b is [...,N,K]. The result is then already transposed.
    """
    return _core.pack_weights(b, transpose_b)
