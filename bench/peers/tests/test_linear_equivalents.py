"""linear_attention against ggml and ONNX Runtime, on the same inputs."""

import numpy as np
import pytest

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


@pytest.mark.parametrize("heads", [(3, 3, 3), (6, 2, 2), (2, 2, 6)])
@pytest.mark.parametrize("gate_width", [None, 1, 24])
@pytest.mark.parametrize("delta", [False, True])
def test_onnx_linear_attention(tokens, heads, gate_width, delta):
    problem = random_problem(2, tokens, heads, (24, 17), gate_width=gate_width, delta=delta)
    assert_agree(problem.attnkit_call(), problem.ort_call(threads=1))
