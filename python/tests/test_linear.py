"""linear_attention and causal_conv. The C tests cover the kernels; these cover the binding."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_close, assert_same, dtype_of, kind_of, make, normal, wide


def recurrence(q, k, v, decay, beta, state):
    """The definition in float64, for equal head counts and a scale of 1."""
    out = np.empty_like(v)
    for t in range(q.shape[2]):
        state = decay[:, :, t, :, None] * state
        u = v[:, :, t]
        if beta is not None:
            u = beta[:, :, t, None] * (u - np.einsum("bhk,bhkv->bhv", k[:, :, t], state))
        state = state + k[:, :, t, :, None] * u[:, :, None]
        out[:, :, t] = np.einsum("bhk,bhkv->bhv", q[:, :, t], state)
    return out, state


def unit(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_delta_rule_in_every_kind_and_dtype(rng, kind, dtype):
    q, k = (normal(rng, (2, 21, 3, 9), kind, dtype).swapaxes(1, 2) for _ in range(2))
    v = normal(rng, (2, 3, 21, 5), kind, dtype)
    log_decay = make(-rng.random((2, 3, 21, 1)), kind, dtype)
    beta = make(rng.random((2, 3, 21)), kind, dtype)
    state = normal(rng, (2, 3, 9, 5), kind)
    before = wide(state)

    out, final = attnkit.linear_attention(
        q, k, v, log_decay=log_decay, beta=beta, state=state, normalize_qk=True
    )

    gates = np.exp(wide(log_decay)), wide(beta)
    expected = recurrence(unit(wide(q)) / 3, unit(wide(k)), wide(v), *gates, before)
    assert (kind_of(out), dtype_of(out)) == (kind, dtype)
    assert (kind_of(final), dtype_of(final)) == (kind, "float32")
    assert_close(out, expected[0])
    assert_close(final, expected[1])
    assert_same(state, before)


@pytest.mark.parametrize(("q_heads", "k_heads"), [(2, 2), (8, 4), (4, 1)])
@pytest.mark.parametrize("mapping", ["grouped", "Tiled"])
def test_head_mappings(rng, q_heads, k_heads, mapping):
    q, k, v, decay = (normal(rng, (1, heads, 6, 3)) for heads in (q_heads, k_heads, 4, 4))
    out, state = attnkit.linear_attention(q, k, v, decay=decay, scale=1, head_mapping=mapping)

    def spread(x, heads):
        copies = heads // x.shape[1]
        return x.repeat(copies, 1) if mapping == "grouped" else np.tile(x, (1, copies, 1, 1))

    inputs = (wide(spread(x, max(q_heads, 4))) for x in (q, spread(k, 4), v, decay))
    assert_close(out, recurrence(*inputs, None, np.zeros((3, 3)))[0])
    assert state.shape == (1, 4, 3, 3)


def test_a_scale_of_zero_is_not_the_default(rng):
    q = normal(rng, (1, 1, 2, 4))
    assert not attnkit.linear_attention(q, q, q, scale=0)[0].any()


@pytest.mark.parametrize("kind", KINDS)
def test_ragged_sequences_update_their_slots_in_place(rng, kind):
    q, k, v = (normal(rng, (1, 2, 12, 4), kind) for _ in range(3))
    pool = normal(rng, (5, 2, 4, 4), kind).swapaxes(2, 3)
    expected_pool, out = wide(pool), normal(rng, (1, 2, 12, 4), kind)
    starts, slots = [0, 11, 11, 12], [4, 0, 2]
    parts = []
    for start, stop, slot in zip(starts, starts[1:], slots, strict=False):
        tokens = (x[:, :, start:stop] for x in (q, k, v))
        part, state = attnkit.linear_attention(*tokens, state=pool[slot : slot + 1])
        parts.append(wide(part))
        expected_pool[slot] = wide(state)[0]

    results = attnkit.linear_attention(
        q, k, v, state=pool, state_out=pool, q_starts=starts, state_slots=slots, out=out
    )

    assert results[0] is out
    assert results[1] is pool
    assert_close(out, np.concatenate(parts, axis=2))
    assert_close(pool, expected_pool)
    assert attnkit.linear_attention(q, k, v, q_starts=starts)[1].shape == (3, 2, 4, 4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("transposed", [False, True])
def test_forks_save_their_states_in_the_pool_that_they_start_from(rng, kind, transposed):
    q, k, v = (normal(rng, (3, 2, 11, 4), kind) for _ in range(3))
    decay, beta = make(rng.random((3, 2, 11, 4)), kind), make(rng.random((3, 2, 11)) / 8, kind)
    pool = normal(rng, (7, 2, 4, 4), kind)
    pool = pool.swapaxes(2, 3) if transposed else pool
    expected_pool = wide(pool)
    starts = np.stack([expected_pool[3], expected_pool[3], np.zeros((2, 4, 4))])
    saves = [[-1] * 9 + [0, 1], [2] + [-1] * 10, [-1] * 10 + [6]]
    for n, t in np.argwhere(np.array(saves) >= 0):
        prefix = (wide(x)[:, :, : t + 1] for x in (q, k, v, decay, beta))
        expected_pool[saves[n][t]] = recurrence(*prefix, starts)[1][n]

    options = {"decay": decay, "beta": beta, "scale": 1, "state": pool, "state_out": pool}
    out, result = attnkit.linear_attention(
        q, k, v, state_slots=[3, 3, -1], save_slots=saves, **options
    )

    assert result is pool
    assert_close(out, recurrence(*map(wide, (q, k, v, decay, beta)), starts)[0])
    assert_close(pool, expected_pool)


GATE = np.ones((1, 1, 1, 1), np.float32)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"decay": GATE, "log_decay": GATE}, ValueError, "not both"),
        ({"k": np.ones((1, 3, 4, 2), np.float32)}, ValueError, "k: 3 heads do not divide"),
        ({"q": np.ones((4, 2), np.float32)}, ValueError, "q: rank is 2"),
        ({"state": np.ones((3, 2, 2, 3), np.float32)}, ValueError, "^state: shape"),
        ({"state": np.ones((3, 2, 2, 2), np.float16)}, TypeError, "^state: .*float16; .* float32$"),
        ({"state": np.ones((3, 2, 2, 2))}, TypeError, "^state: .*float64; expected float32$"),
        ({"state_out": np.ones((3, 2, 2, 2))}, TypeError, "^state_out: .*expected float32$"),
        ({"q_starts": [0, 4, 3]}, ValueError, "q_starts: out of order"),
        ({"state_slots": [1, 1]}, ValueError, "repeats slot 1"),
        ({"state_slots": [1, 3]}, ValueError, "state_slots: entry 1 is 3"),
        ({"state_out": None}, ValueError, "state_out: is required"),
        ({"save_slots": [-1, -1, -1, 0]}, ValueError, "save_slots: rank is 1"),
        ({"save_slots": [[0.0, 1, 2, 3]]}, TypeError, "save_slots: .*expected integers"),
        ({"save_slots": [[2, -1, -1, 3]]}, ValueError, "state_out has 3 slots"),
        ({"save_slots": [[2, 1, 1, 0]]}, ValueError, "save_slots: .* repeats slot 1"),
        ({"save_slots": [[0, -1, -1, 1]]}, ValueError, "slot 0, which another saves over"),
        ({"save_slots": [[2, -1, -1, 0]], "state": None}, ValueError, "^state: is absent"),
        (
            {"save_slots": [[0, -1, -1, 1]], "state_slots": None, "state_out": None},
            ValueError,
            "state_out: is required with save_slots",
        ),
    ],
)
def test_refusals_leave_the_state_untouched(rng, options, error, message):
    x, pool = normal(rng, (1, 2, 4, 2)), normal(rng, (3, 2, 2, 2))
    before = pool.copy()
    good = {"q": x, "k": x, "v": x, "state": pool, "state_out": pool}
    good |= {"q_starts": [0, 1, 4], "state_slots": [2, 0]}
    with pytest.raises(error, match=message):
        attnkit.linear_attention(**good | options)
    assert_same(pool, before)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_conv_matches_torch_as_a_prefill_and_then_steps(rng, kind, dtype):
    torch = pytest.importorskip("torch")
    x, weight, bias = (normal(rng, shape, kind, dtype) for shape in [(2, 19, 9), (19, 4), (19,)])
    channels_first, taps, offsets = (torch.from_numpy(wide(a)) for a in (x, weight, bias))
    sums = torch.conv1d(channels_first, taps[:, None], offsets, padding=3, groups=19)[..., :9]
    expected = torch.nn.functional.silu(sums).swapaxes(1, 2)
    x = x.swapaxes(1, 2)

    out, state = attnkit.causal_conv(x[:, :2], weight, bias=bias, activation="silu")
    assert (kind_of(out), dtype_of(out), dtype_of(state)) == (kind, dtype, "float32")
    assert_close(out, expected[:, :2])
    for t in range(2, 9):
        out, _ = attnkit.causal_conv(
            x[:, t : t + 1], weight, bias=bias, activation="SiLU", state=state, state_out=state
        )
        assert_close(out, expected[:, t : t + 1])
    assert_same(state, x[:, -3:])


def test_conv_keeps_ragged_sequences_apart():
    x, weight = make([[[1], [2], [3]]]), make([[10, 1]])
    pool = make([[[7]], [[8]], [[9]]])
    out, _ = attnkit.causal_conv(
        x, weight, state=pool, state_out=pool, q_starts=[0, 2, 3], state_slots=[2, 0]
    )
    assert out.ravel().tolist() == [91, 12, 73]
    assert pool.ravel().tolist() == [3, 8, 2]
    with pytest.raises(ValueError, match="activation"):
        attnkit.causal_conv(x, weight, activation="relu")


@pytest.mark.parametrize("kind", KINDS)
def test_conv_saves_to_a_separate_pool(kind):
    x, weight = make([[[1], [2], [3]]], kind), make([[100, 10, 1]], kind)
    state, pool = make([[[7], [8]]], kind), make(np.zeros((3, 2, 1)), kind)
    out, result = attnkit.causal_conv(
        x, weight, state=state, state_out=pool, save_slots=np.array([[2, 0, -1]], np.int32)
    )
    assert result is pool
    assert out.ravel().tolist() == [781, 812, 123]
    assert pool.ravel().tolist() == [1, 2, 0, 0, 8, 1]
    assert state.ravel().tolist() == [7, 8]


def run_example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))["main"]()


def test_speculative_example_equals_plain_decoding():
    assert run_example("speculative_decoding.py") == 0


def test_qwen3_next_example_matches_transformers():
    pytest.importorskip("transformers")
    assert run_example("qwen3_next_block.py") == 0
