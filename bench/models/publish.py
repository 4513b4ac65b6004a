"""Puts a run of the whole models into the README and the docs, between these markers:

<!-- bench-models -->
<!-- /bench-models -->
"""

import argparse
from pathlib import Path

from bench.markdown import fill_marked
from bench.models.results import Results


def publish(results: Results, root: Path) -> None:
    """Changes no file unless the run is fit to publish, and each page has its markers."""
    if results.layers:
        raise ValueError("a run with --layers is too rough to publish")
    if any(outcome.is_wrong for outcome in results.outcomes):
        raise ValueError("attnkit failed or was wrong in this run")
    pages = {}
    for name, table in ("README.md", results.summary()), ("docs/pytorch.md", results.details()):
        pages[name] = fill_marked((root / name).read_text(), "bench-models", table)
    for name, text in pages.items():
        (root / name).write_text(text)
    results.save(root / "docs/models.json")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.models.publish", description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=Path("build/models/results.json"))
    try:
        publish(Results.load(parser.parse_args().results), Path(__file__).parents[2])
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
