"""gemm on quantised weights and at narrow precisions."""

import numpy as np
import pytest

import attnkit
from arrays import CLASSES, FLOATS, KINDS, assert_same, dtype_of, kind_of, make, rms_error, wide
from test_blocks import SIZES, random_blocks


@pytest.mark.parametrize("precision", CLASSES)
@pytest.mark.parametrize("format", SIZES)
def test_each_format_holds_each_class(rng, format, precision):
    blocks = random_blocks(rng, format, rows=70)
    blocks.flags.writeable = False
    values = attnkit.dequantize(blocks, format).astype(np.float64)
    x = rng.standard_normal((2, 9, values.shape[1]), np.float32)
    options = {"transpose_b": True, "b_format": format.swapcase(), "precision": precision.upper()}
    packed = attnkit.pack_weights(blocks, **options)
    assert packed.shape == values.T.shape
    in_place = attnkit.gemm(x, blocks, **options)
    assert ("f32" in attnkit.last_kernel()) >= (precision == "f32")
    assert ("int" in attnkit.last_kernel()) >= (precision == "int8")
    assert rms_error(in_place, x @ values.T) < CLASSES[precision]
    assert_same(attnkit.gemm(x, packed), in_place)
    assert_same(attnkit.gemm(x[1, 4:5], packed, precision="int8"), in_place[1, 4:5])


@pytest.mark.parametrize("precision", CLASSES)
@pytest.mark.parametrize("dtype", FLOATS)
def test_float_weights_hold_each_class(rng, dtype, precision):
    weight = make(rng.standard_normal((300, 70)), "numpy", dtype)
    x = rng.standard_normal((60, 300), np.float32)
    packed = attnkit.pack_weights(weight, precision=precision)
    for result in attnkit.gemm(x, packed), attnkit.gemm(x, weight, precision=precision):
        assert rms_error(result, x @ wide(weight)) < CLASSES[precision]
    back = attnkit.unpack_weights(packed)
    assert dtype_of(back) == dtype
    assert rms_error(back, wide(weight)) <= (0 if precision == "f32" else CLASSES[precision])


@pytest.mark.parametrize("precision", CLASSES)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_largest_weights_come_back_finite(dtype, precision):
    # Each column has another number of them, and so another scale.
    weight = np.triu(np.full((256, 256), np.finfo(dtype).max, dtype))
    weight[::2] *= -1
    back = attnkit.unpack_weights(attnkit.pack_weights(weight, precision=precision))
    assert rms_error(back, wide(weight)) <= CLASSES[precision]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", SIZES)
def test_unpacking_gives_back_any_bytes(rng, kind, format):
    blocks = make(rng.integers(0, 256, (2, 5, 3 * SIZES[format][1])), kind, "uint8")
    packed = attnkit.pack_weights(blocks, transpose_b=True, b_format=format, precision="int8")
    back = attnkit.unpack_weights(packed)
    assert kind_of(back) == kind
    assert_same(back, blocks)
    out = make(np.zeros(blocks.shape), kind, "uint8")
    assert attnkit.unpack_weights(packed, out=out) is out
    assert_same(out, blocks)


def test_blocks_at_an_odd_address_and_with_any_strides(rng):
    blocks = random_blocks(rng, "q6_K", rows=20)
    x = rng.standard_normal((3, 512), np.float32)
    options = {"transpose_b": True, "b_format": "q6_K"}
    expected = attnkit.gemm(x, blocks, **options)
    shifted = np.concatenate([[0], blocks.ravel()]).astype(np.uint8)[1:].reshape(blocks.shape)
    for form in shifted, np.asfortranarray(blocks), blocks[::-1].copy()[::-1]:
        assert_same(attnkit.gemm(x, form, **options), expected)


def test_refusals_name_their_cause(rng):
    blocks = random_blocks(rng, "q4_0")
    x = np.ones((1, 64), np.float32)
    out = np.full((1, 3), 7, np.float32)
    packed = attnkit.pack_weights(blocks, transpose_b=True, b_format="q4_0", precision="int8")
    plain = {"transpose_b": True, "b_format": "q4_0"}
    for a, b, options, error, message in [
        (x, blocks, {"transpose_b": True}, TypeError, "need their b_format"),
        (x, blocks, {"b_format": "q4_0"}, ValueError, "set transpose_b"),
        (x, blocks[:, :35], plain, ValueError, "35"),
        (x[:, :60], blocks, plain, ValueError, "K 64 differs from a's 60"),
        (x, blocks, plain | {"b_format": "q3_K"}, ValueError, "q4_K"),
        (x, blocks, plain | {"precision": "int4"}, ValueError, "int8"),
        (x, packed, {"precision": "f32"}, ValueError, "f32 is finer than the int8"),
        (x, packed, {"b_format": "q8_0"}, ValueError, "packed from q4_0"),
    ]:
        with pytest.raises(error, match=message):
            attnkit.gemm(a, b, out=out, **options)
    assert (out == 7).all()
    with pytest.raises(TypeError, match="what pack_weights returned"):
        attnkit.unpack_weights(blocks)
