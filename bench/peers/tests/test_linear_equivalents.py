"""linear_attention against ggml and ONNX Runtime, on the same inputs."""

import numpy as np
import pytest

import attnkit
from bench.peers import ggml
from bench.peers.linear.problem import random_problem

pytestmark = pytest.mark.parametrize("tokens", [1, 37])


def assert_agree(ours, theirs):
    results = (call.result(call.run()) for call in (ours, theirs))
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=3e-5 * np.abs(expected).max())


def test_ggml_gated_linear_attn(tokens):
    problem = random_problem(2, tokens, (3, 3, 3), (32, 32), gate_width=32, delta=False)
    assert_agree(problem.attnkit_call(), problem.ggml_gla_call(threads=1))


@pytest.mark.parametrize("gate_width", [1, 32])
def test_ggml_gated_delta_net_tiles_heads_and_transposes_the_state(tokens, gate_width):
    problem = random_problem(2, tokens, (2, 2, 6), (32, 32), gate_width=gate_width, delta=True)
    ours = problem.attnkit_call(transposed=True, head_mapping="tiled")
    assert_agree(ours, problem.ggml_delta_call(threads=1))


def test_ggml_gated_delta_net_returns_the_last_states_newest_first(tokens):
    batch, kept = 2, min(tokens, 3)
    p = random_problem(batch, tokens, (2, 2, 2), (32, 32), gate_width=1, delta=True)
    graph = ggml.Graph(1)
    inputs = p.q, p.k, p.v, p.log_decay, p.beta[..., None], p.state.mT
    result = graph.op("gated_delta_net", *map(graph.tensor, inputs), kept)
    graph.compile(result)()
    expected = graph.read(result, (-1,))[p.v.size :].reshape(kept * batch, 2, 32, 32)

    saves = np.full((batch, tokens), -1)
    saves[:, ::-1][:, :kept] = np.arange(kept * batch).reshape(kept, batch).T
    q, k, v, log_decay, beta = (x.swapaxes(1, 2) for x in (p.q, p.k, p.v, p.log_decay, p.beta))
    pool = np.zeros_like(expected)
    attnkit.linear_attention(
        q, k, v, log_decay=log_decay, beta=beta, state=p.state, state_out=pool.mT, save_slots=saves
    )
    np.testing.assert_allclose(pool, expected, rtol=0, atol=3e-5 * np.abs(expected).max())


@pytest.mark.parametrize("heads", [(3, 3, 3), (6, 2, 2), (2, 2, 6)])
@pytest.mark.parametrize("gate_width", [None, 1, 24])
@pytest.mark.parametrize("delta", [False, True])
def test_onnx_linear_attention(tokens, heads, gate_width, delta):
    problem = random_problem(2, tokens, heads, (24, 17), gate_width=gate_width, delta=delta)
    assert_agree(problem.attnkit_call(), problem.ort_call(threads=1))
