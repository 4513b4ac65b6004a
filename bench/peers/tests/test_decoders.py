"""dequantize against ggml's own decoders, bit for bit."""

from ctypes import c_int64, c_void_p

import numpy as np
import pytest

import attnkit
from bench.peers import ggml

BLOCK_BYTES = {"q8_0": 34, "q4_0": 18, "q5_0": 22, "q4_K": 144, "q5_K": 176, "q6_K": 210}


@pytest.mark.parametrize("block_format", BLOCK_BYTES)
def test_arbitrary_bytes(block_format):
    blocks = np.random.default_rng(0).integers(0, 256, (8192, BLOCK_BYTES[block_format]), np.uint8)
    values = attnkit.dequantize(blocks, block_format)
    expected = np.empty_like(values)
    arguments = c_void_p(blocks.ctypes.data), c_void_p(expected.ctypes.data), c_int64(values.size)
    ggml.call(f"dequantize_row_{block_format}", None, *arguments)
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
