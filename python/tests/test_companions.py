"""kv_append, rope and merge_attention."""

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_close, assert_same, dtype_of, kind_of, make, normal, wide


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_kv_append_skips_negative_slots_and_keeps_the_last_repeat(rng, kind, dtype):
    caches = [make(np.zeros((3, 2, 4, size)), kind, dtype) for size in (5, 9)]
    rows = [normal(rng, (1, 2, 4, size), kind) for size in (5, 9)]
    assert attnkit.kv_append(*caches, *rows, [9, -1, 2, 9]) is None
    for cache, values in zip(caches, rows, strict=True):
        expected = np.zeros(cache.shape)
        expected[0, :, 2], expected[2, :, 1] = wide(values)[0, :, 2], wide(values)[0, :, 3]
        assert_same(cache, make(expected, dtype=dtype))


@pytest.mark.parametrize("kind", KINDS)
def test_attention_reads_what_kv_append_quantised(rng, kind):
    # Integers that span each format's range are encoded exactly, with a scale of 1.
    k, v = rng.integers(-126, 127, (1, 2, 6, 64)), rng.integers(-7, 8, (1, 2, 6, 32))
    k[..., ::32], v[..., 0] = 127, -8
    q, k, v = make(rng.standard_normal((1, 4, 1, 64)) / 64, kind), make(k, kind), make(v, kind)
    caches = [make(np.zeros((1, 2, 6, size)), kind, "uint8") for size in (68, 18)]
    formats = ("q8_0", "Q4_0")
    attnkit.kv_append(*caches, k, v, range(6), kv_format=formats)
    assert_close(attnkit.attention(q, *caches, kv_format=formats), attnkit.attention(q, k, v))


def test_kv_append_refusals_leave_the_cache_untouched():
    cache, rows = np.zeros((2, 1, 1, 4, 34), np.uint8), np.ones((1, 1, 2, 32), np.float32)
    with pytest.raises(ValueError, match="slots: entry 1 is 4"):
        attnkit.kv_append(*cache, rows, rows, [0, 4], kv_format="q8_0")
    with pytest.raises(ValueError, match="no multiple of the q4_0 block"):
        attnkit.kv_append(*cache, rows, rows, [0, 1], kv_format="q4_0")
    with pytest.raises(TypeError, match="k_cache: dtype is uint8"):
        attnkit.kv_append(*cache, rows, rows, [0, 1])
    assert not cache.any()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("interleaved", [False, True])
def test_rope_multiplies_complex_numbers(rng, kind, dtype, interleaved):
    x = normal(rng, (2, 5, 3, 25), kind, dtype).swapaxes(1, 2)
    angles = rng.uniform(0, 7, (9, 10))
    cos, sin = make(np.cos(angles), kind), make(np.sin(angles), kind)
    positions = rng.integers(0, 9, (2, 5))
    real, imaginary = np.s_[0:20:2, 1:20:2] if interleaved else np.s_[0:10, 10:20]
    expected = wide(x)
    turned = expected[..., real] + 1j * expected[..., imaginary]
    turned *= np.exp(1j * angles[positions][:, None])
    expected[..., real], expected[..., imaginary] = turned.real, turned.imag

    result = attnkit.rope(x, cos, sin, positions=positions, interleaved=interleaved)
    assert (kind_of(result), dtype_of(result)) == (kind, dtype)
    assert_close(result, expected)
    assert attnkit.rope(x, cos, sin, positions=positions, interleaved=interleaved, out=x) is x
    assert_same(x, result)


def test_rope_refuses_a_position_past_the_tables(rng):
    x, table = normal(rng, (1, 1, 2, 4)), normal(rng, (3, 2))
    with pytest.raises(ValueError, match=r"positions: entry \[0,1\] is 3"):
        attnkit.rope(x, table, table, positions=[[0, 3]])


@pytest.mark.parametrize("kind", KINDS)
def test_merged_parts_equal_attention_over_all_keys(rng, kind):
    q = normal(rng, (2, 4, 3, 16), kind)
    k, v = normal(rng, (2, 2, 2, 40, 16), kind)
    sinks = normal(rng, 4, kind)
    parts = [
        attnkit.attention(q, k[:, :, keys], v[:, :, keys], sinks=sink, return_lse=True)
        for keys, sink in [(np.s_[:0], None), (np.s_[:7], sinks), (np.s_[7:], None)]
    ]
    outs, lses = zip(*parts, strict=True)
    merged = attnkit.merge_attention(outs, lses)
    whole = attnkit.attention(q, k, v, sinks=sinks, return_lse=True)
    stacked = attnkit.merge_attention(*(make([wide(x) for x in xs], kind) for xs in (outs, lses)))
    for actual, again, expected in zip(merged, stacked, whole, strict=True):
        assert (kind_of(actual), dtype_of(actual)) == (kind, "float32")
        assert_close(actual, expected)
        assert_same(again, actual)


def test_merge_refusals(rng):
    out, lse = normal(rng, (2, 3)), normal(rng, 2)
    with pytest.raises(ValueError, match="outs: is empty"):
        attnkit.merge_attention([], [])
    with pytest.raises(ValueError, match="lses: has 1 parts, but outs has 2"):
        attnkit.merge_attention([out, out], [lse])
    with pytest.raises(ValueError, match=r"outs\[1\]: shape is \[3,2\]"):
        attnkit.merge_attention([out, out.T], [lse, lse])
    with pytest.raises(TypeError, match=r"lses\[0\]: expected a NumPy array"):
        attnkit.merge_attention([out], ["lse"])
