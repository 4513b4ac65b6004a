"""Arrays that every contender can use in place: contiguous, and aligned to a cache line."""

import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np
import torch
from numpy.typing import DTypeLike

from bench.peers.row import Array

CACHE_LINE = 64
LARGER_THAN_CACHES = 1 << 29  # bytes
FLOAT_TYPES: dict[str, DTypeLike] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
}


def zeros(shape: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """An aligned array of zeros."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(values: Array, dtype: DTypeLike | None = None) -> Array:
    """An aligned, contiguous copy, converted if `dtype` is given."""
    copy = zeros(values.shape, values.dtype if dtype is None else dtype)
    copy[...] = values
    return copy


def normal(rng: np.random.Generator, shape: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """An aligned array of unit-normal values."""
    return aligned(rng.standard_normal(shape, np.float32), dtype)


def to_torch(array: Array) -> torch.Tensor:
    """A tensor on the same memory."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def from_torch(tensor: torch.Tensor) -> Array:
    """The tensor's values in f32."""
    return tensor.float().numpy()
