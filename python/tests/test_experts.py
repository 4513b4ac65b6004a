"""gemm with b_index."""

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_same, dtype_of, kind_of, make, wide
from test_blocks import SIZES, random_blocks
from test_quantised_gemm import CLASSES, rms_error


def mixture(x, weights, chosen):
    """x [T,K] through the experts [E,N,K] that chosen [T,U] names."""
    return np.einsum("tk,tunk->tun", wide(x), wide(weights)[chosen]) * (chosen >= 0)[..., None]


def repeated(x, uses):
    return np.broadcast_to(x[:, None], (len(x), uses, x.shape[1]))


@pytest.mark.parametrize("precision", CLASSES)
@pytest.mark.parametrize("format", SIZES)
def test_quantised_experts_hold_each_class(rng, format, precision):
    blocks = random_blocks(rng, format, rows=5 * 40).reshape(5, 40, -1)
    values = attnkit.dequantize(blocks, format)
    x = rng.standard_normal((30, values.shape[-1]), np.float32)
    chosen = rng.integers(-1, 5, (30, 3))
    options = {"transpose_b": True, "b_format": format, "precision": precision}
    packed = attnkit.pack_weights(blocks, **options)
    expected = mixture(x, values, chosen)
    in_place = attnkit.gemm(repeated(x, 3), blocks, b_index=chosen, **options)
    together = attnkit.gemm(repeated(x, 3), packed, b_index=chosen)
    assert rms_error(in_place, expected) < CLASSES[precision]
    assert rms_error(together, expected) < CLASSES[precision]
    assert not together[chosen < 0].any()
    assert_same(attnkit.gemm(repeated(x, 3)[7], packed, b_index=chosen[7]), together[7])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_results_have_the_kind_and_dtype_of_a(rng, kind, dtype):
    x = make(rng.integers(-2, 3, (6, 8)), kind, dtype)
    weights = make(rng.integers(-2, 3, (3, 5, 8)), kind, dtype)
    chosen = [2, 0, -1, 2, 2, 1]
    result = attnkit.gemm(x, weights, transpose_b=True, b_index=chosen)
    assert (kind_of(result), dtype_of(result)) == (kind, dtype)
    assert np.array_equal(wide(result), mixture(x, weights, np.array(chosen)[:, None])[:, 0])


def test_the_epilogue_broadcasts_against_out(rng):
    x = rng.standard_normal((9, 16), np.float32)
    weights = rng.standard_normal((4, 7, 16), np.float32)
    chosen = rng.integers(0, 4, (2, 9), np.uint8).T
    bias = rng.standard_normal((4, 7), np.float32)[chosen]
    gates = rng.random((9, 2, 1), np.float32)
    result = attnkit.gemm(
        repeated(x, 2), weights.swapaxes(1, 2), b_index=chosen, bias=bias, epilogue=[("mul", gates)]
    )
    assert rms_error(result, (mixture(x, weights, chosen) + bias) * gates) < CLASSES["f32"]


@pytest.mark.parametrize(
    ("b_shape", "b_index", "error", "message"),
    [
        ((3, 4, 5), [0, 3], ValueError, r"b_index: entry \[1\] is 3"),
        ((3, 4, 5), [-2, 0], ValueError, "or -1"),
        ((3, 4, 5), [[0, 1], [1, 2]], ValueError, "broadcast view of a"),
        ((3, 4, 5), 0, ValueError, r"expected \[2\]"),
        ((3, 4, 5), np.zeros(2), TypeError, "b_index"),
        ((4, 5), [0, 0], ValueError, r"\[E,K,N\]"),
    ],
)
def test_refusals_write_nothing(b_shape, b_index, error, message):
    out = np.full((2, 5), 7, np.float32)
    with pytest.raises(error, match=message):
        attnkit.gemm(np.ones((2, 4), "f"), np.ones(b_shape, "f"), b_index=b_index, out=out)
    assert (out == 7).all()
