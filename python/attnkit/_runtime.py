"""The ISA, the kernels and the threads that operators use."""

from typing import SupportsIndex

from attnkit import _core


def isa() -> str:
    """Name the kernels in use: "scalar", "avx2", "avx512" or "neon".

    They are the widest that the CPU runs, unless ATTNKIT_ISA was set before the import.

    Raises:
        ValueError: ATTNKIT_ISA names no ISA, or one that this CPU cannot run.
    """
    return _core.isa()


def cpu_features() -> list[str]:
    """Name the optional CPU features in use, such as "avx_vnni" or "dotprod".

    Those listed in ATTNKIT_DISABLE_CPU_FEATURES before the import are left out.

    Raises:
        ValueError: ATTNKIT_DISABLE_CPU_FEATURES has an unknown name, or ATTNKIT_ISA is wrong.
    """
    return _core.cpu_features()


def last_kernel() -> str:
    """Name the kernel of this thread's latest successful call, or return "" before the first.

    It is for logs and tests: the names change between versions.
    """
    return _core.last_kernel()


def get_num_threads() -> int:
    """Return the most threads that one call uses."""
    return _core.get_num_threads()


def set_num_threads(n: SupportsIndex) -> None:
    """Set the most threads that one call uses, for the whole process. Results do not depend on it.

    0 restores the default: ATTNKIT_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that the
    process may use. `attnkit.torch` and `attnkit.transformers` follow torch's count, unless this
    or ATTNKIT_NUM_THREADS has set one.
    """
    _core.set_num_threads(n)
