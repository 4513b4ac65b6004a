"""rms_norm and layer_norm."""

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_close, assert_same, dtype_of, kind_of, make, normal, wide

NORMS = [attnkit.rms_norm, attnkit.layer_norm]


def reference(norm, x, eps=None):
    x = wide(x)
    if norm is attnkit.layer_norm:
        x = x - x.mean(-1, keepdims=True)
    if eps is None:
        eps = 1e-5 if norm is attnkit.layer_norm else 1e-6
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_matches_the_formulas(kind, dtype):
    rng = np.random.default_rng(0)
    x = normal(rng, (2, 5, 77), kind, dtype)
    weight, bias = normal(rng, 77, kind, dtype), normal(rng, 77, kind)
    out = attnkit.rms_norm(x, weight)
    assert (kind_of(out), dtype_of(out)) == (kind, dtype)
    assert attnkit.last_kernel() == f"norm/{attnkit.isa()}"
    assert_close(out, reference(attnkit.rms_norm, x) * wide(weight))
    expected = reference(attnkit.layer_norm, x)
    assert_close(attnkit.layer_norm(x, weight, bias), expected * wide(weight) + wide(bias))
    assert_close(attnkit.layer_norm(x, bias=bias), expected + wide(bias))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_residual_is_added_in_place(norm, kind):
    rng = np.random.default_rng(1)
    x, residual = normal(rng, (9, 40), kind), normal(rng, (9, 40), kind, "bfloat16")
    total = make(wide(make(wide(x) + wide(residual))), kind, "bfloat16")
    assert norm(x, residual=residual, out=x) is x
    assert_same(residual, total)
    assert_close(x, reference(norm, total))


@pytest.mark.parametrize("norm", NORMS)
def test_eps_counts_even_when_it_is_zero(norm):
    x = make([1e-3, -2e-3, 4e-3])
    assert_close(norm(x), reference(norm, x))
    assert_close(norm(x, eps=0), reference(norm, x, 0))
    assert_close(norm(x, eps=0.5), reference(norm, x, 0.5))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("mean", "spread"), [(1e4, 1), (0, 1e30), (1e-30, 1e-33)])
def test_extreme_rows(norm, mean, spread):
    x = make(mean + spread * np.random.default_rng(2).standard_normal((2, 3000)))
    assert_close(norm(x, eps=0), reference(norm, x, 0))


@pytest.mark.parametrize("norm", NORMS)
def test_any_layout_gives_the_same_bits(norm):
    rng = np.random.default_rng(3)
    x, weight = normal(rng, (40, 1100)), normal(rng, 1100)
    expected = norm(x, weight)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for view in (np.asfortranarray(x), x[:, ::-1].copy()[:, ::-1], unaligned):
        assert_same(norm(view, weight.repeat(2)[::2]), expected)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 8)])
def test_empty(norm, shape):
    assert norm(np.zeros(shape, np.float32), np.ones(shape[-1], np.float32)).shape == shape


@pytest.mark.parametrize("norm", NORMS)
def test_refusals_write_nothing(norm):
    x, residual, out = (np.full((2, 4), value, np.float32) for value in (1, 2, 3))
    for change, error, message in [
        ({"weight": make([1, 2, 3])}, ValueError, r"weight: shape is \[3\]; expected \[4\]"),
        ({"weight": np.ones(4)}, TypeError, "weight: dtype is float64"),
        ({"eps": -1}, ValueError, "eps: is -1"),
        ({"eps": 1e-50}, ValueError, "eps: 1e-50 is too small"),
        ({"eps": None}, TypeError, "eps: expected a number"),
        ({"residual": np.broadcast_to(residual, (2, 4))}, ValueError, "residual: is read-only"),
        ({"residual": x}, ValueError, "residual: overlaps x"),
        ({"out": residual}, ValueError, "out: overlaps residual"),
    ]:
        with pytest.raises(error, match=message):
            norm(x, **{"residual": residual, "out": out, **change})
    assert [set(array.flat) for array in (x, residual, out)] == [{1}, {2}, {3}]


def test_matches_pytorch():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(4)
    x, weight, bias = (normal(rng, shape, "torch") for shape in ((7, 300), 300, 300))
    functional = torch.nn.functional
    assert_close(attnkit.rms_norm(x, weight), functional.rms_norm(x, [300], weight, eps=1e-6))
    assert_close(attnkit.layer_norm(x, weight, bias), functional.layer_norm(x, [300], weight, bias))
