"""Draws a run: each row's speed against its fastest peer, and its share of the machine's limit."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bench.peers.results import Results, RowResult

FASTER, SLOWER, NEUTRAL, GUIDE, INK = "#2b6cb0", "#dd6b20", "#a0aec0", "#e2e8f0", "#1a202c"
BAR = 0.7
GROUP_GAP = 0.6


def _positions(rows: Sequence[RowResult]) -> list[float]:
    """Each row's distance from the top, with a gap between groups."""
    groups = list(dict.fromkeys(row.group for row in rows))
    return [index + GROUP_GAP * groups.index(row.group) for index, row in enumerate(rows)]


def _label_rows(axes: Axes, rows: Sequence[RowResult], labels: Sequence[str]) -> None:
    """A column of text on the right, with a faint line that leads to each bar."""
    column = axes.secondary_yaxis("right")
    column.set_yticks(_positions(rows), labels, size=9)
    column.tick_params(length=0)
    column.spines[:].set_visible(False)
    axes.grid(axis="y", color=GUIDE)
    axes.set_axisbelow(True)


def _draw_ratios(axes: Axes, rows: Sequence[RowResult]) -> None:
    for row, y in zip(rows, _positions(rows), strict=True):
        ratio = row.ratio or 0
        axes.barh(y, ratio, BAR, color=FASTER if ratio >= 1 else SLOWER)
        axes.vlines(row.target, y - 0.45, y + 0.45, color=INK, linewidth=1.8)
    _label_rows(axes, rows, [f"{r.ratio:.2f}x {r.rival.contender}" for r in rows if r.rival])
    axes.axvline(1, color=INK, linewidth=0.8, linestyle=":")
    axes.set_xlim(0, 1.03 * max(max(row.ratio or 0, row.target, 1) for row in rows))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_title("Speed over the fastest peer", loc="left", size=10)
    axes.set_yticks(_positions(rows), [row.name for row in rows], size=9)


def _draw_shares(axes: Axes, rows: Sequence[RowResult]) -> None:
    axes.barh(_positions(rows), [row.share or 0 for row in rows], BAR, color=NEUTRAL)
    _label_rows(axes, rows, [f"{row.share:.0%} {row.limit}" for row in rows])
    axes.set_xlim(0, 1)
    axes.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    axes.set_title("Share of the machine's limit", loc="left", size=10)


def draw(results: Results, path: Path) -> None:
    """Writes the chart of every row that has a peer, in the format of the path's suffix."""
    rows = [row for row in results.rows if row.ratio and not row.has_baseline]
    figure = Figure((9.5, 1.5 + 0.25 * len(rows)), layout="constrained")
    ratios, shares = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1.2))
    if rows:
        _draw_ratios(ratios, rows)
        _draw_shares(shares, rows)
        ratios.set_ylim(_positions(rows)[-1] + 0.8, -0.8)
    for axes in ratios, shares:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
    host = results.machine
    figure.suptitle(f"attnkit on {host.cpu}, {host.isa}, {host.threads} threads", weight="bold")
    legend = [
        Patch(color=FASTER, label="attnkit is faster"),
        Patch(color=SLOWER, label="the peer is faster"),
        Line2D([], [], color=INK, marker="|", ms=11, mew=1.8, linestyle="", label="target"),
    ]
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
