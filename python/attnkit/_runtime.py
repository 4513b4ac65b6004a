"""The ISA and the threads that operators use."""

from typing import SupportsIndex

from attnkit import _core


def isa() -> str:
    """Name the kernels in use: "scalar", "avx2", "avx512" or "neon".

    They are the widest that the CPU runs, unless ATTNKIT_ISA was set before the import.

    Raises:
        ValueError: ATTNKIT_ISA names no ISA, or one that this CPU cannot run.
    """
    return _core.isa()


def get_num_threads() -> int:
    """Return the most threads that one call uses."""
    return _core.get_num_threads()


def set_num_threads(n: SupportsIndex) -> None:
    """Set the most threads that one call uses, for the whole process. Results do not depend on it.

    0 restores the default: ATTNKIT_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that the
    process may use. torch's thread count is separate.
    """
    _core.set_num_threads(n)
