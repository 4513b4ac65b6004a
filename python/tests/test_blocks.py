"""dequantize and quantize. The C tests hold the decoders to the formats' definitions."""

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_same, dtype_of, kind_of, make, normal, wide

SIZES = {
    "q8_0": (32, 34),
    "q4_0": (32, 18),
    "q5_0": (32, 22),
    "q4_K": (256, 144),
    "q5_K": (256, 176),
    "q6_K": (256, 210),
}


def random_blocks(rng, format, rows=3):
    """Two blocks in each row. No byte is large enough to make an f16 factor infinite."""
    return rng.integers(0, 48, (rows, 2 * SIZES[format][1]), np.uint8)


def test_a_q4_k_block_by_hand():
    block = np.zeros(144, np.uint8)
    block[:4] = np.array([0.5, 2], np.float16).view(np.uint8)
    block[4:6], block[8:10] = (3, 5), (1, 0)  # the first two scales and minima
    block[16] = 0x27
    values = attnkit.dequantize(block, "q4_K")
    assert values[[0, 1, 32]].tolist() == [0.5 * 3 * 7 - 2, -2, 0.5 * 5 * 2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", SIZES)
def test_dequantize_to_each_dtype(rng, kind, format):
    blocks = make(random_blocks(rng, format), kind, "uint8")
    values = attnkit.dequantize(blocks, format)
    assert (kind_of(values), dtype_of(values)) == (kind, "float32")
    assert tuple(values.shape) == (3, 2 * SIZES[format][0])
    for dtype in FLOATS:
        out = make(np.zeros(values.shape[::-1]), kind, dtype).T
        assert attnkit.dequantize(blocks, format.swapcase(), out=out) is out
        assert_same(out, make(wide(values), kind, dtype))


@pytest.mark.parametrize("format", SIZES)
def test_blocks_in_any_memory(rng, format):
    blocks = random_blocks(rng, format)
    expected = attnkit.dequantize(blocks, format)
    unaligned = np.frombuffer(b"x" + blocks.tobytes(), np.uint8, offset=1).reshape(blocks.shape)
    for awkward in unaligned, np.asfortranarray(blocks), blocks[::-1].copy()[::-1]:
        assert_same(attnkit.dequantize(awkward, format), expected)
    assert attnkit.dequantize(blocks[:0], format).shape == (0, expected.shape[1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("format", ["q8_0", "q4_0"])
def test_quantize_writes_kv_appends_bytes(rng, kind, dtype, format):
    x = normal(rng, (64, 5), kind, dtype).T
    cache = np.zeros((1, 1, 5, 2 * SIZES[format][1]), np.uint8)
    attnkit.kv_append(cache, None, x[None, None], None, range(5), kv_format=format)
    blocks = attnkit.quantize(x, format.upper())
    assert (kind_of(blocks), dtype_of(blocks)) == (kind, "uint8")
    assert_same(blocks, cache[0, 0])
    out = np.zeros_like(cache[0, 0])
    assert attnkit.quantize(x, format, out=out) is out
    assert_same(out, blocks)
    # A step is the largest magnitude over 127 or 8, and q4_0 clips one sign by a whole step.
    step = np.abs(wide(x)).max() / {"q8_0": 127, "q4_0": 8}[format]
    assert np.abs(wide(attnkit.dequantize(blocks, format)) - wide(x)).max() <= 1.01 * step


ROW = np.zeros(32, np.float32)
BLOCK = np.zeros(34, np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: attnkit.dequantize(BLOCK, "q3_K"), ValueError, "^format: .* q5_K, q6_K$"),
        (lambda: attnkit.dequantize(BLOCK, None), TypeError, "^format: expected a string"),
        (lambda: attnkit.dequantize(BLOCK, "q4_K"), ValueError, "^blocks: a row of 34 bytes"),
        (lambda: attnkit.dequantize(ROW, "q8_0"), TypeError, "^blocks: .*expected uint8"),
        (lambda: attnkit.dequantize(None, "q8_0"), ValueError, "^blocks: is required"),
        (lambda: attnkit.dequantize(np.zeros((), np.uint8), "q8_0"), ValueError, "^blocks: "),
        (lambda: attnkit.dequantize(BLOCK, "q8_0", out=ROW[1:]), ValueError, "^out: shape"),
        (lambda: attnkit.dequantize(BLOCK, "q8_0", out=BLOCK), TypeError, "^out: dtype"),
        (lambda: attnkit.quantize(ROW, "q6_K"), ValueError, "^format: q6_K can only be decoded"),
        (lambda: attnkit.quantize(ROW[1:], "q8_0"), ValueError, "^x: a row of 31 values"),
        (lambda: attnkit.quantize(np.zeros((), "f"), "q8_0"), ValueError, "^x: .*last axis"),
        (lambda: attnkit.quantize(ROW.astype("i"), "q8_0"), TypeError, "^x: .*float32"),
        (lambda: attnkit.quantize(None, "q8_0"), TypeError, "^x: .*float32"),
        (lambda: attnkit.quantize(ROW, "q4_0", out=BLOCK), ValueError, "^out: a row of 34 bytes"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
