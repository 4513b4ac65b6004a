"""Puts a whole run into docs/llama-cpp.json, and between these markers in the docs:

    <!-- bench-llama: speeds -->
    <!-- /bench-llama -->

The word is `headline`, `speeds` or `costs`.
"""

import argparse
import re
from pathlib import Path

from harness.bench import RESULTS, ROWS
from harness.programs import ROOT
from harness.results import Results, costs, headline, speeds

PAGES = ("README.md", "docs/llama-cpp.md")
PUBLISHED = ROOT / "docs/llama-cpp.json"
MARKED = re.compile(
    r"^(<!-- bench-llama: (\w+) -->)\n.*?^(<!-- /bench-llama -->)", re.MULTILINE | re.DOTALL
)
RENDERERS = {"headline": headline, "speeds": speeds, "costs": costs}


def fill(page: str, results: Results) -> str:
    """The page with new text between each pair of markers."""
    return MARKED.sub(lambda m: f"{m[1]}\n\n{RENDERERS[m[2]](results)}\n\n{m[3]}", page)


def main() -> None:
    """Changes no file unless the run has every row."""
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
    for name in PAGES:
        (ROOT / name).write_text(fill((ROOT / name).read_text(), results))
    results.save(PUBLISHED)


if __name__ == "__main__":
    main()
