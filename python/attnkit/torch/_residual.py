"""Adding to a residual that is transposed in memory, as it stays after a convolution's permute."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from attnkit import _core
from attnkit.torch._library import directly, is_plain

FEWEST_VALUES = 1 << 15  # below this, the checks cost what they save


def _is_transposed_sum(x: Tensor, y: Tensor) -> bool:
    if x.ndim < 2 or x.shape != y.shape or x.dtype != y.dtype or x.requires_grad or y.requires_grad:
        return False
    return not x.is_contiguous() and x.mT.is_contiguous() and y.is_contiguous()


def add(x: Any, y: Any) -> Any:
    """`x + y`, with the same bits and strides.

    PyTorch adds tensors of two layouts value by value. Transposing y in tiles first is quicker.
    """
    if is_compiling() or type(x) is not Tensor or type(y) is not Tensor:
        return x + y
    if x.numel() >= FEWEST_VALUES and is_plain(x) and is_plain(y) and _is_transposed_sum(x, y):
        out = torch.empty_like(x)
        if directly(_core.copy, (y, out, None)) is not None:
            return out.add_(x)
    return x + y
