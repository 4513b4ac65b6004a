"""Puts a whole run into docs/llama-cpp.json, and between these markers in the docs:

    <!-- bench-llama: speeds -->
    <!-- /bench-llama -->

The word is `headline`, `speeds` or `costs`.
"""

import argparse
from pathlib import Path

from bench.markdown import fill_marked
from harness.bench import RESULTS, ROWS
from harness.programs import ROOT
from harness.results import Results, costs, headline, speeds

PAGES = ("README.md", "docs/llama-cpp.md")
PUBLISHED = ROOT / "docs/llama-cpp.json"
RENDERERS = {"headline": headline, "speeds": speeds, "costs": costs}


def fill(page: str, results: Results) -> str:
    """The page with new text between each pair of markers."""
    return fill_marked(page, "bench-llama", lambda word: RENDERERS[word](results))


def main() -> None:
    """Changes no file unless the run has every row, and each page its markers."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", nargs="?", type=Path, default=RESULTS)
    try:
        results = Results.load(parser.parse_args().results)
    except OSError as error:
        parser.error(f"{error}; run make bench-llama first")
    if missing := set(ROWS) - {f"{row.model}/{row.test}" for row in results.rows}:
        parser.error(f"the run lacks {len(missing)} rows; run make bench-llama without FILTER")
    try:
        texts = {ROOT / name: fill((ROOT / name).read_text(), results) for name in PAGES}
    except ValueError as error:
        parser.error(str(error))
    for path, text in texts.items():
        path.write_text(text)
    results.save(PUBLISHED)


if __name__ == "__main__":
    main()
