"""The benchmark must refuse wrong results, judge rows fairly and publish what it measured."""

import dataclasses

import numpy as np
import pytest

from bench.peers import chart, ggml, publish, tables
from bench.peers.measure import Schedule, measure
from bench.peers.results import Machine, Results, RowResult, Timing
from bench.peers.row import ATTNKIT, BASELINE, GGML, ORT, TORCH, Call, Case, Form, UnsupportedError

MACHINE = Machine("Some CPU", "avx2", 2, 2e11, 2e10, {ATTNKIT: "1.0"}, {})


def measured(contender, prepare):
    case = Case([Form(contender, "form", prepare)], [np.ones(3)], flops=1, traffic=1)
    (timing,) = measure(case, Schedule(5, 1e-4, np.inf), lambda _: None)
    return timing


def row(name="decode/a", ours=0.002, limit=0.001, rival=GGML):
    timings = [
        Timing(ATTNKIT, "attention", ours, 1e-7),
        Timing(rival, "slow", 0.009, 1e-3),
        Timing(rival, "fast", 0.003, 1e-2),
        Timing(ORT, "Attention", note="cannot run: no kernel"),
    ]
    return RowResult(name, "1 x 2", 2, timings, limit, "read", "f32")


@pytest.mark.parametrize(
    ("contender", "value", "passes"),
    [
        (ATTNKIT, 1 + 1e-5, True),
        (ATTNKIT, 1 + 1e-4, False),
        (BASELINE, 1 + 1e-4, False),
        (TORCH, 1.01, True),
        (TORCH, 0.0, False),
        (TORCH, np.nan, False),
    ],
)
def test_only_a_right_result_is_timed(contender, value, passes):
    timing = measured(contender, lambda: Call(lambda: np.array([1, value, 1]), lambda out: [out]))
    assert (timing.is_wrong, timing.rounds) == (not passes, 5 if passes else 0)
    assert (timing.seconds is not None) == passes


def test_a_peer_that_cannot_run_says_why():
    def refuse():
        raise UnsupportedError("no bf16")

    assert measured(ORT, refuse) == Timing(ORT, "form", note="cannot run: no bf16")


def test_a_row_is_judged_by_the_fastest_form_or_by_the_limit():
    assert (row().ratio, row().share, row().met) == (1.5, 0.5, False)
    assert row(ours=0.0014).met
    assert row(limit=0.0019).met
    assert not row(limit=0.0019, rival=BASELINE).met
    assert not row(ours=None).met


@pytest.mark.parametrize(("precision", "passes"), [("f16", False), ("bf16", True)])
def test_a_narrow_result_is_held_to_its_class_by_rms(precision, passes):
    result = np.array([1.02] + [1.0] * 99)
    form = Form(ATTNKIT, "form", lambda: Call(lambda: result, lambda out: [out]))
    case = Case([form], [np.ones(100)], flops=1, traffic=1, precision=precision)
    (timing,) = measure(case, Schedule(1, 1e-4, np.inf), lambda _: None)
    assert timing.error == (pytest.approx(2e-3) if passes else None)


def test_a_narrow_row_needs_less_of_its_peak_and_shows_each_error():
    narrow = dataclasses.replace(row(limit=0.0017), precision="int8")
    assert not narrow.met
    assert dataclasses.replace(narrow, limit="int8").met
    assert "| **2.00** | n/a | 3.00 (1e-02) |" in tables.times([narrow])


def test_results_survive_json_and_draw(tmp_path):
    results = Results(MACHINE, False, [row(), row("prefill/b", ours=0.004)])
    results.save(tmp_path / "results.json")
    assert Results.load(tmp_path / "results.json") == results
    chart.draw(results, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_publishing_replaces_only_the_marked_text():
    results = Results(MACHINE, False, [row(), row("prefill/b", ours=0.004)])
    page = "<!-- bench: times decode/* -->\nold\n<!-- /bench -->\nkept\n"
    filled = publish.fill(page + "<!-- bench: headline -->\n<!-- /bench -->\n", results)
    assert "| decode/a | 1 x 2 | **2.00** | n/a | 3.00 | 1.50x | 2x | no | 50% read |" in filled
    assert "loses: prefill/b (0.75x)" in filled
    assert ("old" in filled, "| prefill/b" in filled, "\nkept\n" in filled) == (False, False, True)
    assert publish.fill(filled, results) == filled
    with pytest.raises(ValueError, match="no such row"):
        publish.fill(page.replace("decode", "gemm"), results)


def test_the_other_runs_are_summed_up_without_the_published_one(tmp_path):
    for isa, ours in (("avx2", 0.002), ("neon", 0.004)):
        Results(MACHINE, False, [row(ours=ours)]).save(tmp_path / f"performance-{isa}.json")
    text = publish.other_runs(tmp_path / "performance-avx2.json")
    assert text.startswith("[performance-neon.json]")
    assert "loses: decode/a (0.75x)" in text
    assert "1.50x" not in text


def test_the_headline_gives_ranges_and_losses_but_no_targets():
    rows = [row(), row("new/c"), row("decode/b", ours=0.004), row("serving/d", rival=BASELINE)]
    assert tables.headline(Results(MACHINE, False, rows)).splitlines() == [
        "| Decode | new |",
        "| --- | --- |",
        "| 0.75 to 1.50x | 1.50x |",
        "",
        "attnkit is the fastest in 2 of 3 rows. Rows that it loses: decode/b (0.75x).",
    ]


def test_a_ggml_graph_reads_quantised_blocks():
    values = np.arange(-16, 48, dtype=np.float32).reshape(2, 32)
    blocks = ggml.quantise(values, "q8_0")
    np.testing.assert_allclose(ggml.dequantise(blocks, "q8_0"), values, atol=47 / 127)
    graph = ggml.Graph(threads=1)
    widened = graph.op("cast", graph.tensor(blocks, "q8_0"), ggml.TYPES["float32"])
    graph.compile(widened)()
    np.testing.assert_array_equal(graph.read(widened, (2, 32)), ggml.dequantise(blocks, "q8_0"))
