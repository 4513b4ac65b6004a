"""Converting between floats and ggml's quantised blocks.

Blocks are a uint8 array whose last axis holds a row's bytes, as in a GGUF file.
"""

from attnkit import _core
from attnkit._types import ArrayT


def dequantize(blocks: ArrayT, format: str, *, out: ArrayT | None = None) -> ArrayT:
    """Decode the last axis of `blocks`. In float32 the values have the bits of ggml's decoders.

    Args:
        blocks: uint8, with whole blocks along the last axis.
        format: "q8_0", "q4_0", "q5_0", "q4_K", "q5_K" or "q6_K", in any letter case.
        out: Of any float dtype. The default is a new float32 array.
    """
    result: ArrayT = _core.dequantize(blocks, format, out)
    return result


def quantize(x: ArrayT, format: str, *, out: ArrayT | None = None) -> ArrayT:
    """Encode the last axis of `x`, to the bytes that `kv_append` and ggml's encoders write.

    Args:
        x: Floats, with a multiple of 32 values along the last axis.
        format: "q8_0" or "q4_0", in any letter case.
        out: uint8, with 34 or 18 bytes for each 32 values. The default is a new array.
    """
    result: ArrayT = _core.quantize(x, format, out)
    return result
