"""The publishers must change only marked text, and notice markers that are missing."""

import pytest

from bench.markdown import fill_marked

OPEN, CLOSE = "<!-- bench -->\n", "<!-- /bench -->\n"


def test_only_the_text_between_the_named_markers_changes():
    others = "<!-- bench-cores -->\nkept\n<!-- /bench-cores -->\n"
    page = f"before\n{OPEN}{{}}{CLOSE}{others}"
    assert fill_marked(page.format("old\n"), "bench", "a\\1\n") == page.format("\na\\1\n\n")


def test_each_pair_is_filled_from_its_own_words():
    page = f"<!-- bench: a b/* -->\n{{}}{CLOSE}between\n<!-- bench: c -->\n{{}}{CLOSE}"
    filled = fill_marked(page.format("", "old\n"), "bench", str.upper)
    assert filled == page.format("\nA B/*\n\n", "\nC\n\n")


@pytest.mark.parametrize("page", ["", OPEN, CLOSE, CLOSE + OPEN, f"{OPEN}prose\n{OPEN}{CLOSE}"])
def test_a_missing_marker_is_refused(page):
    with pytest.raises(ValueError, match="in pairs"):
        fill_marked(page, "bench", "new")
