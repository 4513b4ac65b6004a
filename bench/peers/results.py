"""What a run records, and its JSON form."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.peers.row import ATTNKIT, BASELINE, CLASS_ERRORS

WRONG_RESULT = "wrong result"
NEAR_LIMIT = 0.9  # a row at this share of the machine's limit meets its target against any peer
NEAR_NARROW_PEAK = 0.8  # lower, since such a peak leaves out the rounding and the scales


def sufficient_share(limit: str) -> float:
    """The share of a limit, by its name, at which a row meets its target."""
    return NEAR_NARROW_PEAK if limit in CLASS_ERRORS else NEAR_LIMIT


@dataclass
class Timing:
    """How one form did. One without `seconds` was not timed, and `note` says why."""

    contender: str
    form: str
    seconds: float | None = None
    error: float | None = None
    rounds: int = 0
    note: str = ""

    @property
    def is_wrong(self) -> bool:
        """Whether the form ran and failed its check."""
        return self.note.startswith(WRONG_RESULT)


@dataclass(frozen=True)
class RowResult:
    """One row's timings, and the least time in which this machine could do its job."""

    name: str
    shape: str
    target: float
    timings: list[Timing]
    limit_seconds: float
    limit: str  # "FMA", "read", or a narrow precision for its peak
    precision: str

    @property
    def family(self) -> str:
        """The part of the name before the slash."""
        return self.name.partition("/")[0]

    def best(self, contender: str) -> Timing | None:
        """The contender's fastest form, if it ran any."""
        return _fastest([t for t in self.timings if t.contender == contender])

    @property
    def ours(self) -> Timing | None:
        """attnkit's fastest form."""
        return self.best(ATTNKIT)

    @property
    def rival(self) -> Timing | None:
        """The fastest form of any other contender."""
        return _fastest([t for t in self.timings if t.contender != ATTNKIT])

    @property
    def has_baseline(self) -> bool:
        """Whether attnkit is compared with itself."""
        return any(t.contender == BASELINE for t in self.timings)

    @property
    def ratio(self) -> float | None:
        """The rival's time over ours."""
        ours, rival = self.ours, self.rival
        return (
            rival.seconds / ours.seconds
            if ours and ours.seconds and rival and rival.seconds
            else None
        )

    @property
    def share(self) -> float | None:
        """The limit's time over ours."""
        return self.limit_seconds / self.ours.seconds if self.ours and self.ours.seconds else None

    @property
    def met(self) -> bool:
        """Whether the row reaches its target."""
        near_limit = not self.has_baseline and (self.share or 0) >= sufficient_share(self.limit)
        return near_limit or (self.ratio or 0) >= self.target


def _fastest(timings: list[Timing]) -> Timing | None:
    return min((t for t in timings if t.seconds), key=lambda t: t.seconds or 0, default=None)


@dataclass(frozen=True)
class Machine:
    """Where a run took place."""

    cpu: str
    isa: str
    threads: int
    peak_flops: float
    memory_rate: float  # bytes/s at which a buffer larger than the caches is read
    versions: dict[str, str]
    narrow_peaks: dict[str, float]  # operations/s, by precision


@dataclass(frozen=True)
class Results:
    """A whole run."""

    machine: Machine
    quick: bool
    rows: list[RowResult]

    @property
    def contested(self) -> list[RowResult]:
        """The rows that have a peer."""
        return [row for row in self.rows if row.rival and not row.has_baseline]

    @property
    def families(self) -> list[str]:
        """Those of the contested rows, in the order of the run."""
        return list(dict.fromkeys(row.family for row in self.contested))

    def save(self, path: Path) -> None:
        """Writes JSON. The derived figures are included for other readers; `load` ignores them."""
        record = asdict(self)
        for row, fields in zip(self.rows, record["rows"], strict=True):
            fields["derived"] = {"ratio": row.ratio, "share": row.share, "met": row.met}
        path.write_text(json.dumps(record, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        """Reads what `save` wrote."""
        record = json.loads(path.read_text())
        for fields in record["rows"]:
            del fields["derived"]
            fields["timings"] = [Timing(**timing) for timing in fields["timings"]]
        rows = [RowResult(**fields) for fields in record["rows"]]
        return cls(Machine(**record["machine"]), record["quick"], rows)
