"""Calls of attnkit.attention that could give a wrong number without a word."""

import numpy as np
import pytest

import attnkit
from arrays import assert_close, assert_same, normal
from attention_reference import random_blocks, reference


def column(*values):
    return np.array(values, np.float32).reshape(1, 1, -1, 1)


@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize("stale", [np.nan, np.inf])
@pytest.mark.parametrize("mask", [[True, False, True], np.float32([0, -np.inf, 0])])
def test_a_masked_value_has_no_effect(queries, stale, mask):
    q, v = np.zeros((1, 1, queries, 1), np.float32), column(1, stale, 3)
    assert (attnkit.attention(q, v, v, mask=np.asarray(mask)) == 2).all()


def test_a_later_infinity_reaches_only_its_own_row():
    zeros = column(0, 0, 0)
    out = attnkit.attention(zeros, zeros, column(1, 3, np.inf), causal=True)
    assert_same(out, column(1, 2, np.inf))


@pytest.mark.parametrize("kv_format", ["q8_0", "q4_0"])
@pytest.mark.parametrize("queries", [1, 40])
def test_stale_bytes_under_a_mask(rng, kv_format, queries):
    q = normal(rng, (1, 4, queries, 64))
    cache, _ = random_blocks(rng, (1, 2, 700, 64), kv_format)
    options = {"mask": rng.random(700) < 0.5, "kv_format": kv_format, "return_lse": True}
    expected = attnkit.attention(q, cache, cache, **options)
    hidden = cache[:, :, ~options["mask"]]
    cache[:, :, ~options["mask"]] = rng.integers(0, 256, hidden.shape, np.uint8)
    for actual, clean in zip(attnkit.attention(q, cache, cache, **options), expected, strict=True):
        assert_same(actual, clean)


def test_an_empty_part_of_a_merge_may_hold_anything():
    outs = [column(np.nan), column(5)]
    lses = [np.full((1, 1, 1), lse, np.float32) for lse in (-np.inf, 0)]
    assert_same(attnkit.merge_attention(outs, lses)[0], column(5))


@pytest.mark.parametrize("shape", [(2, 3, 5), (2, 2, 3, 5)])
def test_a_mask_is_repeated_only_when_tiled(rng, shape):
    q, k, mask = normal(rng, (2, 8, 3, 4)), normal(rng, (2, 2, 5, 4)), normal(rng, shape)
    with pytest.raises(ValueError, match=r"^mask: head count 2 .*repeat"):
        attnkit.attention(q, k, k, mask=mask)
    options = {"mask": mask, "head_mapping": "tiled"}
    assert_close(attnkit.attention(q, k, k, **options), reference(q, k, k, **options)[0])


@pytest.mark.parametrize(
    "options", [{"causal": True}, {"window": 2}, {"window_ahead": 2}, {"alibi_slopes": [1]}]
)
def test_a_padded_batch_needs_its_offset(rng, options):
    x = normal(rng, (1, 1, 7, 4))
    with pytest.raises(ValueError, match=r"^kv_lens: .*set q_offset: 0"):
        attnkit.attention(x, x, x, kv_lens=[3], **options)
    real = x[:, :, :3]
    padded = attnkit.attention(x, x, x, kv_lens=[3], q_offset=0, **options)
    assert_close(padded[:, :, :3], reference(real, real, real, **options)[0])
    assert not attnkit.attention(x, x, x, kv_lens=[0], **options).any()


def test_a_long_sum_keeps_its_small_terms():
    k = np.zeros((1, 1, 2**20, 1), np.float32)
    v = k.copy()
    k[0, 0, 0], v[0, 0, 0] = 21, 1
    out = attnkit.attention(np.ones((1, 1, 97, 1), np.float32), k, v)
    assert np.abs(out - 1 / (1 + (2**20 - 1) * np.exp(-21))).max() < 3e-5


def test_alibi_is_measured_from_a_visible_key(rng):
    q, k, v = (normal(rng, (1, 8, tokens, 8)) for tokens in (1, 32768, 32768))
    slopes = 2 ** -np.linspace(0.5, 4, 8, dtype=np.float32)
    out = attnkit.attention(q, k, v, alibi_slopes=slopes, mask=np.arange(32768) < 100)
    assert_close(out, reference(q, k, v, alibi_slopes=slopes, kv_lens=[100])[0])


@pytest.mark.parametrize("name", ["scale", "softcap"])
@pytest.mark.parametrize("value", [1e-50, -1e-50, 1e-40])
def test_an_option_that_would_count_as_zero(name, value):
    x = column(1, 2)
    with pytest.raises(ValueError, match=f"^{name}: "):
        attnkit.attention(x, x, x, **{name: value})


@pytest.mark.parametrize(
    ("q_batch", "options", "missing"),
    [
        (2, {"kv_lens": [9, 5]}, "page_table"),
        (1, {"kv_lens": [9]}, "page_table"),
        (1, {"kv_lens": [9, 5], "q_starts": [0, 1, 3]}, "page_table"),
        (1, {"kv_lens": [4, 3], "page_table": [[0], [1]]}, "q_starts"),
    ],
)
def test_a_missing_argument_is_named(rng, q_batch, options, missing):
    q, pool = normal(rng, (q_batch, 2, 3, 8)), normal(rng, (6, 2, 4, 8))
    with pytest.raises(ValueError, match=f"{missing} is missing"):
        attnkit.attention(q, pool, pool, **options)
