"""attnkit.attention against a float64 reference and torch's SDPA."""

from itertools import pairwise

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_close, assert_same, dtype_of, kind_of, make, normal, wide
from attention_reference import random_blocks, reference


def qkv(rng, kind="numpy", dtype="float32", *, batch=2, q_len=5, kv_len=19):
    shapes = [(batch, 4, q_len, 24), (batch, 2, kv_len, 24), (batch, 2, kv_len, 10)]
    return [normal(rng, shape, kind, dtype) for shape in shapes]


def check(q, k, v, **options):
    out, lse = attnkit.attention(q, k, v, return_lse=True, **options)
    expected_out, expected_lse = reference(q, k, v, **options)
    assert_close(out, expected_out)
    assert_close(lse, expected_lse)
    return out, lse


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("other", KINDS)
def test_results_follow_the_first_argument(rng, kind, dtype, other):
    out, lse = check(qkv(rng, kind, dtype)[0], *qkv(rng, other, "float16")[1:], causal=True)
    assert (kind_of(out), dtype_of(out)) == (kind, dtype)
    assert (kind_of(lse), dtype_of(lse)) == (kind, "float32")


@pytest.mark.parametrize(
    "options",
    [
        {"scale": 0.0},
        {"scale": 3.0, "invert_scale": True},
        {"invert_scale": True},
        {"causal": True, "q_offset": 0},
        {"causal": True, "q_offset": -2},
        {"causal": True, "q_offset": [0, 7]},
        {"causal": True, "kv_lens": [0, 11]},
        {"window": 1},
        {"window_ahead": 2, "q_offset": 3},
        {"softcap": 0.5},
        {"alibi_slopes": [0.5, 0.25, 0, 1]},
        {"sinks": [0, 1, -2, 3.5], "kv_lens": [0, 19]},
        {"head_mapping": "tiled"},
    ],
    ids=str,
)
def test_each_option(rng, options):
    check(*qkv(rng), **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(30))
def test_random_mixes(seed, kind):
    rng = np.random.default_rng(seed)
    batch, kv_heads, group = rng.integers(1, 4, 3)
    heads, q_len, kv_len = kv_heads * group, rng.choice([1, 3, 40]), rng.integers(1, 200)
    dk, dv = rng.integers(1, 80, 2)
    shapes = [(heads, q_len, dk), (kv_heads, kv_len, dk), (kv_heads, kv_len, dv)]
    q, k, v = (normal(rng, (batch, *shape), kind, rng.choice(FLOATS)) for shape in shapes)
    mask_shape = [rng.choice([1, n]) for n in (batch, heads, q_len, kv_len)][rng.integers(4) :]
    keep = make(rng.random(mask_shape) < 0.8, kind, "bool")
    options = {
        "mask": keep if seed % 2 else normal(rng, mask_shape, kind, rng.choice(FLOATS)),
        "causal": True,
        "scale": rng.uniform(0.05, 0.3),
        "q_offset": rng.integers(-3, kv_len, batch),
        "kv_lens": make(rng.integers(0, kv_len + 1, batch), kind, "int32"),
        "window": rng.integers(1, 90),
        "window_ahead": rng.integers(1, 90),
        "softcap": 2.0,
        "alibi_slopes": make(rng.random(heads) / 8, kind),
        "sinks": normal(rng, heads, kind, rng.choice(FLOATS)),
        "head_mapping": "tiled",
    }
    chosen = {name: value for name, value in options.items() if rng.random() < 0.4}
    if "kv_lens" in chosen and any(0 < n < q_len for n in chosen["kv_lens"]):
        chosen["q_offset"] = options["q_offset"]  # the default would be ambiguous
    check(q, k, v, **chosen)


@pytest.mark.parametrize("masking", ["none", "causal", "bool", "additive"])
def test_matches_sdpa(rng, masking):
    torch = pytest.importorskip("torch")
    q, k, v = qkv(rng, "torch", q_len=70, kv_len=150)
    bias = normal(rng, (2, 1, 70, 150), "torch")
    mask = {"bool": bias > 0, "additive": bias}.get(masking)
    causal = masking == "causal"
    expected = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, attn_mask=mask, is_causal=causal, enable_gqa=True
    )
    assert_close(attnkit.attention(q, k, v, mask=mask, causal=causal, q_offset=0), expected)


@pytest.mark.parametrize(
    ("head_mapping", "leading"),
    [
        ("grouped", [(1, 4), (3, 2), (3, 2)]),
        ("grouped", [(3, 4), (1, 2), (1, 2)]),
        ("tiled", [(2, 2), (4, 3), (1, 6)]),
    ],
)
def test_batch_and_heads_broadcast(rng, head_mapping, leading):
    check(*(normal(rng, (*axes, 3, 8)) for axes in leading), head_mapping=head_mapping)


@pytest.mark.parametrize("kind", KINDS)
def test_empty_sizes(rng, kind):
    assert attnkit.attention(*qkv(rng, kind, batch=0)).shape == (0, 4, 5, 10)
    assert attnkit.attention(*qkv(rng, kind, batch=0), kv_lens=[]).shape == (0, 4, 5, 10)
    assert attnkit.attention(*qkv(rng, kind, q_len=0)).shape == (2, 4, 0, 10)
    shared = qkv(rng, kind, batch=1)[1:]
    assert attnkit.attention(qkv(rng, kind, batch=0)[0], *shared).shape == (0, 4, 5, 10)
    out, lse = attnkit.attention(*qkv(rng, kind, kv_len=0), return_lse=True)
    assert_same(out, np.zeros((2, 4, 5, 10)))
    assert_same(lse, np.full((2, 4, 5), -np.inf))


def test_ragged_queries_and_keys(rng):
    q_starts, kv_starts = [0, 1, 1, 21], [0, 30, 35, 60]
    q, k, v = qkv(rng, batch=1, q_len=21, kv_len=60)
    out = attnkit.attention(q, k, v, causal=True, q_starts=q_starts, kv_starts=kv_starts)
    for (a, b), (c, d) in zip(pairwise(q_starts), pairwise(kv_starts), strict=True):
        expected, _ = reference(q[:, :, a:b], k[:, :, c:d], v[:, :, c:d], causal=True)
        assert_close(out[:, :, a:b], expected)


def random_pool(rng, kind, kv_format):
    """Nine pages of four tokens: (what is stored, its values)."""
    if kv_format is None:
        pool = normal(rng, (9, 2, 4, 64), kind, "float16")
        return pool, wide(pool)
    stored, values = random_blocks(rng, (9, 2, 4, 64), kv_format.lower())
    return make(stored, kind, "uint8"), values


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("kv_format", [None, "q8_0", "Q4_0", ("q8_0", "q4_0"), [None, "q8_0"]])
def test_paged_cache(rng, kind, ragged, kv_format):
    formats = kv_format if isinstance(kv_format, tuple | list) else [kv_format] * 2
    (k, k_values), (v, v_values) = (random_pool(rng, kind, name) for name in formats)
    table, lengths = [[7, 2, 5], [7, 0, -1]], [11, 6]
    q = normal(rng, (1, 4, 6, 64) if ragged else (2, 4, 3, 64), kind)
    serving = {"page_table": table, "kv_lens": lengths, "q_starts": [0, 1, 6] if ragged else None}
    out = attnkit.attention(q, k, v, causal=True, kv_format=kv_format, **serving)

    for n, rows in enumerate([np.s_[:, :, :1], np.s_[:, :, 1:]] if ragged else np.s_[:1, 1:]):
        keys, values = (np.hstack(pool[table[n]])[None] for pool in (k_values, v_values))
        expected, _ = reference(q[rows], keys, values, causal=True, kv_lens=[lengths[n]])
        assert_close(out[rows], expected)


def test_quantised_rows_in_any_layout(rng):
    q = normal(rng, (1, 2, 3, 64))
    k, _ = random_blocks(rng, (1, 2, 7, 64), "q8_0")
    odd = np.empty(k.size + 1, np.uint8)[1:].reshape(k.shape)
    odd[...] = k
    expected = attnkit.attention(q, k, k, kv_format="q8_0")
    assert_same(attnkit.attention(q, odd, np.asfortranarray(k), kv_format="q8_0"), expected)


BYTES = np.zeros((2, 2, 19, 35), np.uint8)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": None}, ValueError, "q: "),
        ({"v": None}, ValueError, "v: "),
        ({"q": [[1.0]]}, TypeError, "q: expected a NumPy array or a torch tensor, got list"),
        ({"q": np.zeros((5, 24), np.float32)}, ValueError, "q: rank is 2"),
        ({"q": np.zeros((1,) * 7, np.float32)}, ValueError, "q: rank is 7"),
        ({"q": np.zeros((2, 4, 5, 24))}, TypeError, "q: dtype is float64"),
        ({"q": np.zeros((2, 4, 5, 24), np.int32)}, TypeError, "q: dtype is i32"),
        ({"q": np.zeros((2, 4, 5, 7), np.float32)}, ValueError, "k: .*24.*7"),
        ({"mask": np.ones((5, 18), bool)}, ValueError, "mask: "),
        ({"mask": np.ones((5, 19), np.int64)}, TypeError, "mask: "),
        ({"kv_lens": [3, 20]}, ValueError, "kv_lens: .*20"),
        ({"kv_lens": [3]}, ValueError, "kv_lens: "),
        ({"kv_lens": [1.5, 2]}, TypeError, "kv_lens: dtype is float64"),
        ({"kv_lens": [True, False]}, TypeError, "kv_lens: dtype is bool"),
        ({"kv_lens": [[1], [2, 3]]}, ValueError, "kv_lens: "),
        ({"kv_lens": np.array([1, 2**63], np.uint64)}, ValueError, "kv_lens: .*64 bits"),
        ({"q_offset": 1.5}, TypeError, "q_offset: "),
        ({"q_offset": 2**64}, ValueError, "q_offset: "),
        ({"q_offset": [1, 2, 3]}, ValueError, "^q_offset: shape"),
        ({"window": 0}, ValueError, "window: is 0"),
        ({"window_ahead": -1}, ValueError, "window_ahead: is -1"),
        ({"window": 2.0}, TypeError, "window: expected an integer"),
        ({"window": True}, TypeError, "window: expected an integer"),
        ({"scale": "1"}, TypeError, "scale: expected a number"),
        ({"scale": 1e60}, ValueError, "scale: "),
        ({"softcap": -1}, ValueError, "softcap: "),
        ({"causal": "false"}, TypeError, "causal: expected a bool"),
        ({"sinks": ["a"] * 4}, TypeError, "sinks: "),
        ({"head_mapping": "mqa"}, ValueError, "head_mapping: 'mqa' is not one of grouped, tiled"),
        ({"kv_format": "q5_0"}, ValueError, "kv_format: 'q5_0'"),
        ({"kv_format": ["q8_0"]}, ValueError, "kv_format: has 1 entries"),
        ({"kv_format": "q8_0"}, TypeError, "k: dtype is float32; expected uint8"),
        ({"k": BYTES}, TypeError, "k: .*kv_format"),
        ({"k": BYTES, "kv_format": ("q8_0", None)}, ValueError, "k: a row of 35 bytes"),
    ],
)
def test_refusals_name_the_argument_and_write_nothing(rng, change, error, message):
    arguments = dict(zip("qkv", qkv(rng), strict=True)) | change
    out = np.full((2, 4, 5, 10), 7, np.float32)
    for destination in (None, out):
        with pytest.raises(error, match=f"^{message}"):
            attnkit.attention(**arguments, out=destination)
    assert (out == 7).all()


def test_sizes_past_a_limit_are_refused_before_the_output_is_made():
    small = np.ones((1, 1, 4, 4), np.float32)
    with pytest.raises(ValueError, match=r"^q: .*limit"):
        attnkit.attention(np.broadcast_to(np.float32(1), (1, 1, 2**40, 4)), small, small)
    with pytest.raises(ValueError, match=r"^v: .*limit"):
        attnkit.attention(small, small, np.broadcast_to(np.float32(1), (1, 1, 4, 2**40)))


def test_tiled_heads_with_no_query_heads():
    q, k = np.ones((1, 0, 2, 4), np.float32), np.ones((1, 2, 3, 4), np.float32)
    assert attnkit.attention(q, k, k, head_mapping="tiled").shape == (1, 0, 2, 4)
