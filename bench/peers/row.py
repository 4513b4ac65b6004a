"""What a module in `rows` describes: a `Row` builds a `Case`, whose `Form`s prepare `Call`s."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

ATTNKIT = "attnkit"
BASELINE = "baseline"  # a simpler call of attnkit's own, for a row that has no peer
TORCH = "PyTorch"
ONEDNN = "oneDNN"
ORT = "ORT"
GGML = "ggml"
OPENVINO = "OpenVINO"
PEERS = (TORCH, ONEDNN, ORT, OPENVINO, GGML)

# The RMS error over the RMS result that each narrow precision permits.
CLASS_ERRORS = {"f16": 1e-3, "bf16": 6e-3, "int8": 2e-2}


class UnsupportedError(Exception):
    """Raised by `Form.prepare` when its library cannot run the row. The message says why."""


@dataclass(frozen=True)
class Call:
    """A call that is ready to time: its inputs are laid out and its outputs allocated."""

    run: Callable[[], object]
    # Turns what `run` returned into arrays that match `Case.expected`. It is used once, after the
    # first run, so later runs may update a state in place.
    result: Callable[[Any], Sequence[Array]]


@dataclass(frozen=True)
class Form:
    """One way for one contender to do the job. A contender's time is that of its fastest form."""

    contender: str
    name: str
    prepare: Callable[[], Call]
    expected: Sequence[Array] | None = None  # for a form whose inputs differ from the case's


@dataclass(frozen=True)
class Case:
    """One set of inputs, with every way to compute on them."""

    forms: Sequence[Form]
    # Float64 results, or samples of them. Each array's error is relative to its own largest value.
    expected: Sequence[Array]
    flops: float  # the least arithmetic that the job needs
    traffic: int  # the least bytes that it reads and writes
    tolerance: float = 3e-5  # for attnkit's error at f32
    # A narrow one has its own peak, and its errors are RMS and are held to CLASS_ERRORS.
    precision: str = "f32"
    # Each call does the job on this many copies of its inputs, which together exceed the caches.
    copies: int = 1


@dataclass(frozen=True)
class Row:
    """A line of the results."""

    name: str  # "family/row"; the family picks the table
    shape: str
    target: float  # the fastest other contender's time over attnkit's
    build: Callable[[int], Case]  # takes the number of threads
