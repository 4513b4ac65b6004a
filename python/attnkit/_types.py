"""The types in the operators' signatures. None of them needs torch."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypeVar


class Array(Protocol):
    """A NumPy array or a CPU torch tensor."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=Array)

Indices: TypeAlias = Array | Sequence[SupportsIndex]
IndexTable: TypeAlias = Array | Sequence[Sequence[SupportsIndex]]
Floats: TypeAlias = Array | Sequence[SupportsFloat]
KvFormat: TypeAlias = str | tuple[str | None, str | None]
