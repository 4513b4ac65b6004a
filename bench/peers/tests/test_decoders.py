"""dequantize against ggml's own decoders, bit for bit."""

import numpy as np
import pytest

import attnkit
from bench.peers import ggml
from bench.peers.ggml import BLOCK_BYTES


@pytest.mark.parametrize("block_format", BLOCK_BYTES)
def test_arbitrary_bytes(block_format):
    blocks = np.random.default_rng(0).integers(0, 256, (8192, BLOCK_BYTES[block_format]), np.uint8)
    values = attnkit.dequantize(blocks, block_format)
    expected = ggml.dequantise(blocks, block_format)
    # Which NaN comes of two depends on how ggml was compiled.
    np.testing.assert_array_equal(np.isnan(values), np.isnan(expected))
    numbers = ~np.isnan(expected)
    assert numbers.mean() > 0.9
    np.testing.assert_array_equal(values.view("u4")[numbers], expected.view("u4")[numbers])


@pytest.mark.parametrize("block_format", ["q8_0", "q4_0"])
def test_quantize(block_format):
    values = np.random.default_rng(0).standard_normal((512, 256), np.float32)
    expected = ggml.quantise(values, block_format)
    np.testing.assert_array_equal(attnkit.quantize(values, block_format), expected)
