"""Results as text: lines for the console, and Markdown for the docs."""

from collections.abc import Iterable, Sequence

from bench import markdown
from bench.peers.results import Results, RowResult, Timing
from bench.peers.row import ATTNKIT, BASELINE, PEERS

# Any other family goes by its own name.
FAMILY_TITLES = {
    "prefill": "Prefill",
    "decode": "Decode",
    "quantised": "Quantised cache",
    "narrow-attention": "Narrow attention",
    "gemm": "GEMM",
    "narrow": "Narrow GEMM",
    "layout": "Layout",
    "norm": "Norms",
    "linear": "Linear attention",
}

_CONSOLE = "{:28} {:>9} {:>18} {:>7} {:>7} {:>4} {:>10} {:>8}"
CONSOLE_HEADER = " " * 8 + _CONSOLE.format(
    "row", "ms", "fastest other", "ratio", "target", "met", "of limit", "error"
)


def _milliseconds(timing: Timing | None) -> str:
    if not timing or not timing.seconds:
        return "n/a"
    value = 1e3 * timing.seconds
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _error(timing: Timing | None) -> str:
    return "n/a" if not timing or timing.error is None else f"{timing.error:.0e}"


def _rival(row: RowResult) -> str:
    return f"{row.rival.contender} {_milliseconds(row.rival)}" if row.rival else "n/a"


def _ratio(row: RowResult) -> str:
    return f"{row.ratio:.2f}x" if row.ratio else "n/a"


def _standing(row: RowResult) -> list[str]:
    """Ratio, target, met, share of the limit and error."""
    share = f"{row.share:.0%} {row.limit}" if row.share else "n/a"
    target = f"{round(row.target, 2):g}x"
    return [_ratio(row), target, "yes" if row.met else "no", share, _error(row.ours)]


def console_lines(row: RowResult, show_forms: bool) -> str:
    """The row's line, and below it each form that was asked for, is wrong or is narrow."""
    lines = [_CONSOLE.format(row.name, _milliseconds(row.ours), _rival(row), *_standing(row))]
    for timing in row.timings:
        if show_forms or timing.is_wrong or row.precision != "f32":
            outcome = timing.note or f"{_milliseconds(timing):>8} ms, error {_error(timing)}"
            lines.append(f"{'':10}{timing.contender:9}{timing.form:42}{outcome}")
    return "\n".join(lines)


def _cell(row: RowResult, contender: str) -> str:
    timing = row.best(contender)
    if not timing and any(t.is_wrong for t in row.timings if t.contender == contender):
        return "wrong"
    fastest = timing is row.rival if (row.ratio or 0) < 1 else timing is row.ours
    time = f"**{_milliseconds(timing)}**" if timing and fastest else _milliseconds(timing)
    shows_error = timing and contender in PEERS and row.precision != "f32"
    return f"{time} ({_error(timing)})" if shows_error else time


def times(rows: Sequence[RowResult]) -> str:
    """Every contender's time in ms, with the fastest in bold, and how attnkit stands."""
    entered = {timing.contender for row in rows for timing in row.timings}
    contenders = [name for name in (ATTNKIT, BASELINE, *PEERS) if name in entered]
    header = ["Row", "Shape", *contenders, "Ratio", "Target", "Met", "Of limit", "Error"]
    return markdown.table(
        header,
        ([r.name, r.shape, *(_cell(r, name) for name in contenders), *_standing(r)] for r in rows),
    )


def forms(rows: Sequence[RowResult]) -> str:
    """The form that gave each peer its time, with its error."""

    def describe(timing: Timing | None) -> str:
        return f"{timing.form} ({_error(timing)})" if timing else "n/a"

    peers = [name for name in PEERS if any(row.best(name) for row in rows)]
    lines = (
        [r.name, *(describe(r.best(name)) for name in peers)] for r in rows if not r.has_baseline
    )
    return markdown.table(["Row", *peers], lines)


def machine(results: Results) -> str:
    """The CPU, its limits and the versions, in two sentences."""
    host = results.machine
    versions = ", ".join(f"{name} {version}" for name, version in host.versions.items())
    peaks = "".join(f"{name} {peak / 1e9:.0f}, " for name, peak in host.narrow_peaks.items())
    return (
        f"{host.cpu}, {host.isa} kernels, {host.threads} threads: FMA peak "
        f"{host.peak_flops / 1e9:.0f} GFLOP/s, {peaks}memory {host.memory_rate / 1e9:.0f} GB/s.\n"
        f"{versions}."
    )


def _listed(rows: Iterable[RowResult]) -> str:
    return ", ".join(f"{row.name} ({_ratio(row)})" for row in rows) or "none"


def headline(results: Results) -> str:
    """Each family's range of ratios, and by name the rows that attnkit loses."""

    def span(family: str) -> str:
        ratios = [row.ratio for row in results.contested if row.family == family and row.ratio]
        ends = dict.fromkeys(f"{end(ratios):.2f}" for end in (min, max) if ratios)
        return f"{' to '.join(ends)}x" if ends else "n/a"

    families = results.families
    table = markdown.table(
        [FAMILY_TITLES.get(f, f) for f in families], [[span(f) for f in families]]
    )
    rows = results.contested
    lost = [row for row in rows if (row.ratio or 0) < 1]
    return (
        f"{table}\n\nattnkit is the fastest in {len(rows) - len(lost)} of {len(rows)} rows. "
        f"Rows that it loses: {_listed(lost)}."
    )


def targets(results: Results) -> str:
    """How many rows meet their target, and by name those that do not."""
    short = [row for row in results.rows if not row.met]
    return (
        f"{len(results.rows) - len(short)} of {len(results.rows)} rows reach their target or "
        f"come near the machine's limit. Rows that do not: {_listed(short)}."
    )
