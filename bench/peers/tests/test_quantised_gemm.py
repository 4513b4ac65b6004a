"""gemm on blocks from ggml's encoders, against float64 on what ggml's decoders make of them."""

import numpy as np
import pytest

import attnkit
from bench.peers import ggml
from bench.peers.measure import Schedule, measure, relative_error
from bench.peers.row import ATTNKIT, CLASS_ERRORS, GGML, ORT
from bench.peers.rows import experts, narrow

CLASSES = {"f32": 3e-5} | CLASS_ERRORS


@pytest.mark.parametrize("precision", CLASSES)
@pytest.mark.parametrize("block_format", ggml.BLOCK_BYTES)
def test_gemm_agrees_with_ggmls_decoders(block_format, precision):
    rng = np.random.default_rng(0)
    blocks = ggml.quantise(rng.standard_normal((70, 768)), block_format)
    values = ggml.dequantise(blocks, block_format).astype(np.float64)
    options = {"transpose_b": True, "b_format": block_format, "precision": precision}
    packed = attnkit.pack_weights(blocks, **options)
    for rows in 1, 5, 50:
        x = rng.standard_normal((rows, 768), np.float32)
        results = attnkit.gemm(x, blocks, **options), attnkit.gemm(x, packed)
        assert relative_error(results, [x @ values.T] * 2, order=2) < CLASSES[precision]


@pytest.mark.parametrize("weights", ["f16", "bf16", *ggml.BLOCK_BYTES])
def test_every_form_of_a_narrow_row_computes_the_same_product(weights):
    case = narrow._row(weights, "", (8, 320, 512), 1).build(1)
    timings = measure(case, Schedule(1, 1e-4, np.inf), lambda _: None)
    assert not any(timing.is_wrong for timing in timings)
    errors = [(t.contender, t.error) for t in timings if t.seconds]
    expected = {ATTNKIT, GGML, ORT} if weights in narrow.ORT_BITS else {ATTNKIT, GGML}
    assert {contender for contender, _ in errors} >= expected
    assert max(error for _, error in errors) < CLASS_ERRORS["int8"]


@pytest.mark.parametrize("tokens", [1, 9])
def test_every_form_of_a_mixture_computes_the_same_products(tokens, monkeypatch):
    monkeypatch.setattr(experts, "LARGER_THAN_CACHES", 200_000)
    case = experts._build(tokens, 2, (6, 64, 512), 1)
    timings = measure(case, Schedule(1, 1e-4, np.inf), lambda _: None)
    assert not any(timing.is_wrong for timing in timings)
    assert {timing.contender for timing in timings if timing.seconds} == {ATTNKIT, GGML}
    assert max(timing.error for timing in timings if timing.seconds) < CLASS_ERRORS["int8"]
