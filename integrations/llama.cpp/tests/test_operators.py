"""ggml's own test-backend-ops, and the buffers."""

import csv
import io
import re

import pytest

from harness.programs import ROOT, run

OPERATORS = [
    "MUL_MAT",
    "MUL_MAT_ID",
    "FLASH_ATTN_EXT",
    "GATED_DELTA_NET",
    "GATED_LINEAR_ATTN",
    "SSM_CONV",
]
FUSED = "MUL_MAT.+FUSION,SWIGLU,GEGLU,GEGLU_ERF,REGLU"
# Most of the time goes into filling the tensors of the largest cases.
SMALL_PRODUCT = r"\bm=\d{1,3},n=\d{1,3},k=\d{1,3}\b"
SMALL_CASES = {
    "MUL_MAT": SMALL_PRODUCT,
    "MUL_MAT_ID": SMALL_PRODUCT,
    "FLASH_ATTN_EXT": r"hsk=(40|64),.*kv=\d{1,3},|^(?!.*kv=)",
}
WITHOUT_LARGE_SIZES = r"^(?!.*\d{4})"
FLOATS = {"f32", "f16", "bf16"}
CACHES = FLOATS | {"q8_0", "q4_0"}
WEIGHTS = CACHES | {"q5_0", "q4_K", "q5_K", "q6_K"}
DTYPES = {"type": FLOATS, "type_a": WEIGHTS, "type_b": FLOATS, "type_K": CACHES, "type_V": CACHES}


def backend_ops(mode, operators, *options, device="attnkit", only=True):
    arguments = [mode, "-b", device, "-o", operators, *options]
    return run("test-backend-ops", *arguments, plugin=True, GGML_ATTNKIT_ONLY=str(int(only))).output


def support(operator, **options):
    rows = csv.DictReader(
        io.StringIO(backend_ops("support", operator, "--output", "csv", **options))
    )
    return [
        (row["op_params"], row["supported"] == "1") for row in rows if row["op_name"] == operator
    ]


def has_our_dtypes(case):
    named = re.findall(r"\b(type\w*)=(\w+)", case)
    return all(dtype in DTYPES[name] for name, dtype in named if name in DTYPES)


def passed(output):
    good, total = map(int, re.search(r"(\d+)/(\d+) tests passed", output).groups())
    assert good == total
    return good


@pytest.mark.parametrize("operator", OPERATORS)
def test_declines_only_other_dtypes(operator):
    ours, everything = support(operator), support(operator, device="CPU")
    assert [taken for _, taken in ours] == [ok and has_our_dtypes(case) for case, ok in everything]
    # Or llama.cpp would turn flash attention off.
    assert support(operator, only=False) == everything
    taken = sum(taken for _, taken in ours)
    counts = f"| `{operator}` | {len(ours)} | {taken} |"
    assert counts in (ROOT / "docs/llama-cpp.md").read_text()


@pytest.mark.parametrize("operator", OPERATORS)
def test_small_cases_agree_with_ggml(operator):
    assert passed(backend_ops("test", operator, "-p", SMALL_CASES.get(operator, "."))) > 0


def test_fusions_agree_with_ggml():
    assert passed(backend_ops("test", FUSED, "-p", WITHOUT_LARGE_SIZES)) > 0


@pytest.mark.long
@pytest.mark.parametrize("operator", [*OPERATORS, FUSED])
def test_all_cases_agree_with_ggml(operator):
    assert passed(backend_ops("test", operator)) > 0


@pytest.mark.long
def test_what_is_passed_to_ggml_agrees_with_it():
    rows = csv.DictReader(io.StringIO(backend_ops("support", ".*", "--output", "csv")))
    others = ",".join(sorted({row["op_name"] for row in rows} - set(OPERATORS)))
    assert passed(backend_ops("test", others, "-p", WITHOUT_LARGE_SIZES, only=False)) > 0


@pytest.mark.parametrize(
    "case",
    [
        "read_back",
        "read_by_node",
        "copy_out",
        "multiply_by_view",
        "set_again",
        "set_part",
        "write_by_node",
        "ask_for_f32",
        "gated_units",
        "count_plain_pages",
    ],
)
def test_packed_weights(case):
    assert run("llama_buffers", case, plugin=True).output.count("\n") == 18
