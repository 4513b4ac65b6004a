"""Puts a run into the docs: its JSON, its chart, and the text between markers.

    <!-- bench: times prefill/* decode/* -->
    <!-- /bench -->

The first word is `machine`, `headline`, `targets`, or one of the tables `times` and `forms`. Any
further words are patterns that choose the rows.

The docs keep one run for each ISA. Those of the other ISAs are summed up between markers named
`bench-others`. The last table of `make bench-cores`, if there is one, goes between markers named
`bench-cores`.
"""

import argparse
import dataclasses
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from bench.markdown import fill_marked
from bench.peers import chart, isa, tables
from bench.peers.results import Results

CORES = Path("build/peers/cores.md")  # under any ATTNKIT_ISA: the table names its own
RENDERERS: dict[str, Callable[[Results], str]] = {
    "machine": tables.machine,
    "headline": tables.headline,
    "targets": tables.targets,
    "times": lambda results: tables.times(results.rows),
    "forms": lambda results: tables.forms(results.rows),
}


def fill(page: str, results: Results) -> str:
    """The page with new text between each pair of markers."""

    def render(words: str) -> str:
        kind, *patterns = words.split(" ")
        if kind not in RENDERERS:
            raise ValueError(f"bench: {words}: {kind} is none of {', '.join(RENDERERS)}")
        rows = [r for r in results.rows if any(fnmatch(r.name, p) for p in patterns or ["*"])]
        if not rows:
            raise ValueError(f"bench: {words}: the run has no such row")
        return RENDERERS[kind](dataclasses.replace(results, rows=rows))

    return fill_marked(page, "bench", render)


def other_runs(record: Path) -> str:
    """The machine and the headline of each record beside this one."""
    paths = sorted(set(record.parent.glob("performance-*.json")) - {record})
    return "\n\n".join(
        f"[{path.name}]({path.name}): {tables.machine(run)}\n\n{tables.headline(run)}"
        for path, run in zip(paths, map(Results.load, paths), strict=True)
    )


def main() -> None:
    """Changes no file unless the run can fill every marked place."""
    parser = argparse.ArgumentParser(
        prog="python -m bench.peers.publish",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "results", nargs="?", type=Path, default=isa.RESULTS_FOLDER / "results.json"
    )
    root = Path(__file__).parents[2]
    readme, page = root / "README.md", root / "docs/performance.md"
    try:
        results = Results.load(parser.parse_args().results)
        record = root / f"docs/performance-{results.machine.isa}.json"
        texts = {path: fill(path.read_text(), results) for path in (readme, page)}
        texts[page] = fill_marked(texts[page], "bench-others", other_runs(record))
        if CORES.is_file():
            texts[page] = fill_marked(texts[page], "bench-cores", CORES.read_text())
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if results.quick:
        parser.error("a --quick run is too rough to publish")
    for path, text in texts.items():
        path.write_text(text)
    results.save(record)
    chart.draw(results, root / "docs/performance.png")


if __name__ == "__main__":
    main()
