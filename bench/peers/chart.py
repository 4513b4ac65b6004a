"""Draws a run: each row's speed over its fastest peer, low enough for the README's first screen."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.peers.results import Results, RowResult

FASTER, SLOWER, INK = "#2b6cb0", "#dd6b20", "#1a202c"
FAMILY_GAP = 1.2


def _draw_family(axes: Axes, rows: Sequence[RowResult], first: float) -> list[float]:
    """Draws the rows' bars from `first` on, and returns where they stand."""
    positions = [first + index for index in range(len(rows))]
    ratios = [row.ratio or 0 for row in rows]
    bars = axes.bar(positions, ratios, 0.75, color=[FASTER if r >= 1 else SLOWER for r in ratios])
    labels = [f"{row.ratio:.2f}x {row.rival.contender}" for row in rows if row.rival]
    axes.bar_label(bars, labels, padding=3, size=7.5, rotation=90)
    middle = (positions[0] + positions[-1]) / 2
    above = axes.get_xaxis_transform()
    axes.text(middle, 1, rows[0].family, transform=above, ha="center", size=9, weight="bold")
    return positions


def draw(results: Results, path: Path) -> None:
    """Writes the chart of every row that has a peer, in the format of the path's suffix."""
    rows = sorted(
        (row for row in results.contested if row.ratio),
        key=lambda row: results.families.index(row.family),
    )
    figure = Figure((11, 3.8), layout="constrained")
    axes = figure.subplots()
    positions: list[float] = []
    for _, family in groupby(rows, lambda row: row.family):
        first = positions[-1] + 1 + FAMILY_GAP if positions else 0
        positions += _draw_family(axes, list(family), first)
    names = [row.name.partition("/")[2] for row in rows]
    axes.set_xticks(positions, names, size=8, rotation=50, ha="right", rotation_mode="anchor")
    axes.axhline(1, color=INK, linewidth=0.8, linestyle=":")
    axes.margins(x=0.01, y=0.45)
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.spines[["top", "right"]].set_visible(False)
    host = results.machine
    figure.suptitle(
        f"Speed over the fastest peer: {host.cpu}, {host.isa}, {host.threads} threads", size=10
    )
    figure.savefig(path, dpi=130)
