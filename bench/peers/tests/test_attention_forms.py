"""Every contender in an attention row computes the same thing."""

import numpy as np
import pytest

from bench.peers.attention.problem import Shape
from bench.peers.measure import Schedule, measure
from bench.peers.row import ATTNKIT, CLASS_ERRORS, GGML, OPENVINO
from bench.peers.rows import attention


@pytest.mark.parametrize(
    ("shape", "peer", "form"),
    [
        (Shape(2, 3, 3, 40, 40, 32), OPENVINO, "sdpa"),
        (Shape(1, 4, 2, 40, 40, 32, "bf16", causal=True), OPENVINO, "to f32, sdpa"),
        (Shape(1, 4, 2, 1, 96, 64, "q8_0"), GGML, "mul_mat, V quantised along the keys"),
    ],
)
def test_every_form_agrees(shape, peer, form):
    case = attention._row("row", shape, 1, "f16").build(1)
    timings = measure(case, Schedule(1, 1e-4, np.inf), lambda _: None)
    assert not any(timing.is_wrong for timing in timings)
    errors = {(t.contender, t.form): t.error for t in timings if t.seconds}
    assert {(ATTNKIT, "attention"), (peer, form)} <= errors.keys()
    assert max(errors.values()) < CLASS_ERRORS["int8"]
