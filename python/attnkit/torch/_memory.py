"""Giving back to the system the memory that replaced weights took."""

import ctypes
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from attnkit.torch._library import is_plain


def _lies_in(tensor: Tensor, addresses: range) -> bool:
    is_foreign = is_plain(tensor) and not tensor.untyped_storage().resizable()
    return is_foreign and tensor.data_ptr() in addresses


def checkpoint_mappings(weights: list[Tensor]) -> list[range]:
    """The private mappings of files that hold any of these, as after `from_pretrained`."""
    if sys.platform != "linux":
        return []
    mappings = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, access, _, _, inode = line.split()[:5]
        if access == b"rw-p" and inode != b"0":
            mappings.append(range(*(int(end, 16) for end in addresses.split(b"-"))))
    starts = [x.data_ptr() for x in weights if is_plain(x)]
    return [addresses for addresses in mappings if any(start in addresses for start in starts)]


def release(mappings: list[range], tensors: Iterable[Tensor]) -> None:
    """Copy the tensors out of the mappings, which stay in memory while any view of them lives."""
    for tensor in tensors:
        if any(_lies_in(tensor, addresses) for addresses in mappings):
            tensor.data = tensor.data.clone()
    with suppress(AttributeError, OSError, TypeError):  # glibc alone has it, and needs it
        ctypes.CDLL(None).malloc_trim(0)
