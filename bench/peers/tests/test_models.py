"""The whole models' results: what counts as wrong, and what publishing writes."""

import pytest

from bench.models.publish import publish
from bench.models.results import Outcome, Results

PAGE = "before\n<!-- bench-models -->\nold\n<!-- /bench-models -->\nafter\n"


def run(error=1e-6, same_argmax=1.0, layers=None):
    outcomes = [
        Outcome("generation", "stock", 0.3, 0.0, 1.0, 600, 1),
        Outcome("generation", "attnkit", 0.2, error, same_argmax, 700, 2),
        Outcome("generation", "attnkit-int8", 0.16, 2e-2, 0.75, 300, 2),
        Outcome("generation", "ort", note="failed: RuntimeError"),
    ]
    return Results("A machine.", layers, outcomes)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in ("README.md", "docs/pytorch.md"):
        (tmp_path / name).write_text(PAGE)
    return tmp_path


def test_publishing_replaces_both_tables(root):
    publish(run(), root)
    readme, page = ((root / name).read_text() for name in ("README.md", "docs/pytorch.md"))
    assert "| `accelerate` | 1.50x (1e-06) |" in readme
    assert "| ONNX Runtime | n/a |" in readme
    assert "| 160 | 1.88x | 2x, missed | 2e-02; 75% same tokens | 300 |" in page
    assert "failed: RuntimeError" in page
    assert [line for line in readme.split() if line in ("before", "old", "after")] == [
        "before",
        "after",
    ]
    assert Results.load(root / "docs/models.json") == run()


@pytest.mark.parametrize("flaw", [{"error": 2e-4}, {"same_argmax": 0.9}, {"layers": 1}])
def test_a_wrong_or_rough_run_is_not_published(root, flaw):
    with pytest.raises(ValueError, match=r"wrong|rough"):
        publish(run(**flaw), root)
    assert (root / "README.md").read_text() == PAGE
