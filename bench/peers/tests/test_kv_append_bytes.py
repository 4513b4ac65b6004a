"""kv_append's blocks against those of ggml's own reference encoders."""

import numpy as np
import pytest

import attnkit
from bench.peers import ggml
from bench.peers.arrays import FLOAT_TYPES

SHAPE = (4096, ggml.BLOCK_VALUES["q8_0"])


def ties(rng):
    """Values on the boundaries between either format's codes, or one step off them."""
    steps = rng.choice([254, 16], (SHAPE[0], 1))
    blocks = np.round(rng.uniform(-1, 1, SHAPE) * steps)
    blocks[:, :1] = steps
    blocks = (blocks * rng.choice([0.5, -0.125, 0.1, 3], (SHAPE[0], 1))).astype(np.float32)
    return np.nextafter(blocks, blocks + rng.integers(-1, 2, SHAPE).astype(np.float32))


def zeros(rng):
    return rng.choice([0.0, -0.0, 1.0], SHAPE, p=[0.49, 0.49, 0.02])


def opposite_peaks(rng):
    return np.clip(rng.standard_normal(SHAPE), -1.5, 1.5)


def scaled(low, high):
    """Blocks whose largest magnitude lies between 2^low and 2^high."""

    def blocks(rng):
        values = rng.standard_normal(SHAPE)
        peaks = 2.0 ** rng.uniform(low, high, (SHAPE[0], 1))
        return values / np.abs(values).max(axis=1, keepdims=True) * peaks

    return blocks


def encode(values, kv_format):
    cache = np.zeros((1, 1, len(values), ggml.BLOCK_BYTES[kv_format]), np.uint8)
    slots = np.arange(len(values))
    attnkit.kv_append(cache, None, values[None, None], None, slots, kv_format=kv_format)
    return cache[0, 0]


@pytest.mark.parametrize("kv_format", ["q8_0", "q4_0"])
@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize("blocks", [ties, zeros, opposite_peaks, scaled(-20, 15)])
def test_ordinary_blocks(kv_format, dtype, blocks):
    values = blocks(np.random.default_rng(0)).astype(FLOAT_TYPES[dtype])
    np.testing.assert_array_equal(encode(values, kv_format), ggml.quantise(values, kv_format))


# Below the first bound 1 / d overflows, and ggml converts an infinity to an integer, which C leaves
# undefined. Just above it, d and many values are subnormal.
@pytest.mark.parametrize(("kv_format", "least"), [("q8_0", -121), ("q4_0", -124.9)])
def test_tiny_and_huge_blocks(kv_format, least):
    rng = np.random.default_rng(0)
    for bounds in (least, -115), (-115, -10), (15, 127.99):
        values = scaled(*bounds)(rng).astype(np.float32)
        np.testing.assert_array_equal(encode(values, kv_format), ggml.quantise(values, kv_format))
    values = scaled(-149, least)(rng).astype(np.float32)
    scales = encode(values, kv_format)[:, :2]
    np.testing.assert_array_equal(scales, ggml.quantise(values, kv_format)[:, :2])
