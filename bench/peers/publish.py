"""Puts a run into the docs: its JSON, its chart, and the text between markers.

    <!-- bench: times prefill/* decode/* -->
    <!-- /bench -->

The first word is `machine`, `headline`, `targets`, or one of the tables `times` and `forms`. Any
further words are patterns that choose the rows.

The docs keep one run for each ISA. Those of the other ISAs are summed up between markers that open
with `bench-others`. The last table of `make bench-cores`, if there is one, goes between markers
that open with `bench-cores`.
"""

import argparse
import dataclasses
import re
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from bench.peers import chart, isa, tables
from bench.peers.results import Results

CORES = Path("build/peers/cores.md")  # under any ATTNKIT_ISA: the table names its own
PAGES = ("README.md", "docs/performance.md")
TO_END = r"\n.*?^(<!-- /bench -->)"
MARKED = re.compile(rf"^(<!-- bench: ([^\n]+?) -->){TO_END}", re.MULTILINE | re.DOTALL)
RENDERERS: dict[str, Callable[[Results], str]] = {
    "machine": tables.machine,
    "headline": tables.headline,
    "targets": tables.targets,
    "times": lambda results: tables.times(results.rows),
    "forms": lambda results: tables.forms(results.rows),
}


def fill(page: str, results: Results) -> str:
    """The page with new text between each pair of markers."""

    def render(marked: re.Match[str]) -> str:
        kind, *patterns = marked[2].split()
        if kind not in RENDERERS:
            raise ValueError(f"{marked[1]}: {kind} is none of {', '.join(RENDERERS)}")
        rows = [r for r in results.rows if any(fnmatch(r.name, p) for p in patterns or ["*"])]
        if not rows:
            raise ValueError(f"{marked[1]}: the run has no such row")
        text = RENDERERS[kind](dataclasses.replace(results, rows=rows))
        return f"{marked[1]}\n\n{text}\n\n{marked[3]}"

    return MARKED.sub(render, page)


def fill_with(page: str, name: str, text: str) -> str:
    """The page with `text` between the markers that open with `bench-NAME`."""
    place = re.compile(rf"^(<!-- bench-{name} -->){TO_END}", re.MULTILINE | re.DOTALL)
    return place.sub(lambda marked: f"{marked[1]}\n\n{text.strip()}\n\n{marked[2]}", page)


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
    try:
        results = Results.load(parser.parse_args().results)
        pages = {root / name: fill((root / name).read_text(), results) for name in PAGES}
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if results.quick:
        parser.error("a --quick run is too rough to publish")
    record = root / f"docs/performance-{results.machine.isa}.json"
    for path, page in pages.items():
        text = fill_with(page, "others", other_runs(record))
        path.write_text(fill_with(text, "cores", CORES.read_text()) if CORES.is_file() else text)
    results.save(record)
    chart.draw(results, root / "docs/performance.png")


if __name__ == "__main__":
    main()
