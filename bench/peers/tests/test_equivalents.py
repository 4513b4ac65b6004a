"""The rows of docs/equivalents.md for ggml and ONNX Runtime, against the libraries themselves."""

import numpy as np
import pytest
from onnx.helper import make_node, make_opsetid

import attnkit
from bench.peers import ggml, ort

BATCH, HEADS, KV_HEADS, QUERIES, KEYS, SIZE = 2, 6, 2, 5, 9, 32
RNG = np.random.default_rng(0)
Q = RNG.standard_normal((BATCH, HEADS, QUERIES, SIZE), np.float32)
K, V = RNG.standard_normal((2, BATCH, KV_HEADS, KEYS, SIZE), np.float32)
BIAS = RNG.standard_normal((1, HEADS, QUERIES, KEYS), np.float32)
KEEP = (RNG.random((BATCH, 1, QUERIES, KEYS)) < 0.7) & (np.arange(QUERIES) != 3)[:, None]
LENGTHS = np.array([9, 6])


def assert_matches(theirs, **options):
    np.testing.assert_allclose(attnkit.attention(Q, K, V, **options), theirs, rtol=0, atol=3e-5)


def ggml_attention(mask, max_bias=0.0, softcap=0.0, sinks=None):
    graph = ggml.Graph(threads=1)
    inputs = map(graph.tensor, (Q, K, V, mask))
    out = graph.op("flash_attn_ext", *inputs, SIZE**-0.5, max_bias, softcap)
    if sinks is not None:
        ggml.call("ggml_flash_attn_ext_add_sinks", None, out, graph.tensor(sinks))
    graph.compile(out)()
    return graph.read(out, (BATCH, QUERIES, HEADS, SIZE)).swapaxes(1, 2)


def test_ggml_tiles_the_mask_over_heads_and_caps_before_adding_it():
    mask, sinks = BIAS[:, :3].astype(np.float16), np.linspace(-1, 2, HEADS, dtype=np.float32)
    theirs = ggml_attention(mask, softcap=2.0, sinks=sinks)
    assert_matches(theirs, mask=np.tile(mask, (1, 2, 1, 1)), softcap=2, sinks=sinks)


def test_ggml_max_bias_is_alibi():
    distances = np.abs(np.arange(KEYS - QUERIES, KEYS)[:, None] - np.arange(KEYS))
    h, n = np.arange(HEADS), 4
    slopes = 2.0 ** (-8 * np.where(h < n, (h + 1) / n, (2 * (h - n) + 1) / (2 * n)))
    theirs = ggml_attention(-distances.astype(np.float16), max_bias=8.0)
    assert_matches(theirs, alibi_slopes=slopes.astype(np.float32))


@pytest.mark.parametrize(
    ("inputs", "attributes", "options"),
    [
        ({"mask": KEEP}, {}, {"mask": KEEP}),
        (
            {"mask": BIAS},
            {"softcap": 2.0, "scale": 0.3},
            {"mask": BIAS, "softcap": 2, "scale": 0.3},
        ),
        ({}, {"is_causal": 1}, {"causal": True, "q_offset": 0}),
        ({"lengths": LENGTHS}, {"is_causal": 1}, {"causal": True, "kv_lens": LENGTHS}),
        (
            {},
            {"left_window_size": 2, "right_window_size": 1},
            {"window": 3, "window_ahead": 2, "q_offset": 0},
        ),
    ],
)
def test_onnx_attention(inputs, attributes, options, monkeypatch):
    monkeypatch.setattr(ort, "OPSETS", [make_opsetid("", 25)])
    inputs = {"q": Q, "k": K, "v": V} | inputs
    slots = ("q", "k", "v", "mask", "past_key", "past_value", "lengths")
    node = make_node("Attention", [n if n in inputs else "" for n in slots], ["out"], **attributes)
    out = np.empty_like(Q)
    ort.bind([node], inputs, {"out": out}, threads=1)()
    assert_matches(out, **options)
