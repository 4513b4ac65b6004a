"""Matrix products with a fused epilogue."""

from collections.abc import Sequence
from typing import Any, SupportsFloat, TypeAlias

from attnkit import _core
from attnkit._core import PackedWeights
from attnkit._types import Array, ArrayT, Floats, Indices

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
    b_format: str | None = None,
    precision: str | None = None,
    b_index: Indices | None = None,
) -> ArrayT:
    """Compute epilogue(alpha * a @ b + beta * bias).

    Args:
        a: [...,M,K], float32, float16 or bfloat16, as is every other array.
        b: [...,K,N], or packed weights. The leading axes of a and b broadcast as in NumPy.
        bias: A number, or an array that broadcasts against the result. It may be `out`.
        alpha: Multiplies the product, which is not computed if this is 0.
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
        b_format: "q8_0", "q4_0", "q5_0", "q4_K", "q5_K" or "q6_K". b is then uint8, [...,N,K] in
            ggml's blocks along K, and `transpose_b` must be set.
        precision: The error that is permitted, as a share of the result: "f32", "f16" (1e-3),
            "bf16" (6e-3) or "int8" (2e-2). The default is "f32", or what b was packed for.
        b_index: [...,M], for a mixture of experts. b is then [E,K,N], and each row of a meets the
            matrix that its entry names; -1 gives a product of zeros. A row goes to several experts
            through a broadcast view of a.

    Returns:
        out [...,M,N], of a's kind and dtype.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: A shape, index or step is wrong, or a tensor needs a gradient.
    """
    result: ArrayT = _core.gemm(
        a,
        b,
        bias,
        alpha,
        beta,
        transpose_a,
        transpose_b,
        epilogue,
        out,
        b_format,
        precision,
        b_index,
    )
    return result


def pack_weights(
    b: Array,
    *,
    transpose_b: bool = False,
    b_format: str | None = None,
    precision: str | None = None,
) -> PackedWeights:
    """Copy b into the layout that `gemm` reads fastest.

    The result stands in for b with arrays of either kind, and threads may share it. It belongs to
    this process, so it cannot be pickled.

    Args:
        b: [...,K,N], float32, float16 or bfloat16, or uint8 with `b_format`.
        transpose_b: b is [...,N,K]. The result is then already transposed.
        b_format: As for `gemm`. Quantised weights keep their size.
        precision: As for `gemm`, whose default it becomes. A finer one is then refused.
    """
    return _core.pack_weights(b, transpose_b, b_format, precision)


def unpack_weights(packed: PackedWeights, *, out: Array | None = None) -> Any:
    """Give back b as it was passed to `pack_weights`: the same kind of array, dtype and shape.

    Only float weights that were packed for a precision other than "f32" can come back rounded,
    within its class.
    """
    return _core.unpack_weights(packed, out)
