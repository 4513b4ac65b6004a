"""The benchmark's tables."""

from harness.bench import ROWS
from harness.programs import ROOT
from harness.publish import PAGES, fill
from harness.results import Results, Row


def test_pages_show_each_row_and_count_the_misses(tmp_path):
    rows = [Row(*name.split("/"), 100, 350) for name in ROWS]
    Results("a CPU", 2, 4, rows).save(tmp_path / "results.json")
    results = Results.load(tmp_path / "results.json")
    readme, page = (fill((ROOT / name).read_text(), results) for name in PAGES)
    assert "| Generation | 100 | 350 | 3.50x |" in readme
    assert page.count("100 to 350, **3.50x**") == 28
    assert "24 of 28 reach their target" in page
    assert fill(page, results) == page
