import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_close, assert_same, dtype_of, kind_of, make, normal, wide

erf = np.vectorize(math.erf)
UNARY = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "tanh": np.tanh,
    "exp": np.exp,
    "erf": erf,
    "floor": np.floor,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "pow": np.power,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_result_has_the_kind_and_dtype_of_a(rng, kind, dtype):
    a, b = normal(rng, (2, 5, 33), kind, dtype), normal(rng, (33, 19), "numpy", "float16")
    for weights in b, attnkit.pack_weights(b):
        out = attnkit.gemm(a, weights)
        assert (kind_of(out), dtype_of(out)) == (kind, dtype)
        assert_close(out, wide(a) @ wide(b))


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((3, 1, 4, 7), (2, 7, 5)),
        ((4, 7), (3, 7, 5)),
        ((0, 4, 7), (1, 7, 5)),
        ((4, 0), (0, 5)),
        ((4, 7), (7, 0)),
        ((200, 40), (40, 2)),
    ],
)
def test_batches_broadcast_with_either_transpose(rng, a_shape, b_shape):
    a, b = normal(rng, a_shape), normal(rng, b_shape)
    expected = wide(a) @ wide(b)
    a_t, b_t = a.swapaxes(-1, -2).copy(), b.swapaxes(-1, -2).copy()
    packed = attnkit.pack_weights(b_t, transpose_b=True)
    assert packed.shape == b_shape
    assert_close(attnkit.gemm(a, b), expected)
    assert_close(attnkit.gemm(a_t, b_t, transpose_a=True, transpose_b=True), expected)
    assert_close(attnkit.gemm(a, packed), expected)
    assert_close(attnkit.gemm(a, packed, transpose_b=True), expected)


@pytest.mark.parametrize("shape", [(), (6,), (4, 1), (4, 6), (2, 4, 6), (2, 1, 6)])
def test_every_bias_shape(rng, shape):
    a, b, bias = normal(rng, (2, 4, 5)), normal(rng, (5, 6)), normal(rng, shape)
    out = attnkit.gemm(a, b, bias=bias, alpha=0.5, beta=-2)
    assert_close(out, 0.5 * wide(a) @ wide(b) - 2 * wide(bias))


def test_zero_factors_and_a_number_as_bias(rng):
    a, b = normal(rng, (4, 5)), normal(rng, (5, 6))
    assert_same(attnkit.gemm(a, b, bias=1.5, alpha=0), np.full((4, 6), 1.5))
    assert_same(attnkit.gemm(a, b, bias=math.nan, beta=0), attnkit.gemm(a, b))


@pytest.mark.parametrize("name", UNARY)
def test_unary_steps(rng, name):
    x = normal(rng, (1, 50)) * 3
    assert_close(attnkit.gemm(make([[1]]), x, epilogue=[name.upper()]), UNARY[name](wide(x)))


@pytest.mark.parametrize("name", BINARY)
def test_binary_steps(rng, name):
    x, y = make(rng.uniform(0.5, 3, (1, 50))), make(rng.uniform(1, 2, 50), dtype="bfloat16")
    for operand in y, 2, np.float32(1.25):
        out = attnkit.gemm(make([[1]]), x, epilogue=[(name, operand)])
        assert_close(out, BINARY[name](wide(x), wide(operand)))


@pytest.mark.parametrize("kind", KINDS)
def test_store_and_out_as_an_input(rng, kind):
    a, b, out = (normal(rng, shape, kind) for shape in [(4, 5), (5, 6), (4, 6)])
    stored = make(np.zeros((4, 6)), kind, "float16")
    before = wide(out)
    steps = ["gelu", ("store", stored), ("add", out)]
    assert attnkit.gemm(a, b, bias=out, epilogue=steps, out=out) is out
    activated = UNARY["gelu"](wide(a) @ wide(b) + before)
    assert_close(stored, activated)
    assert_close(out, activated + before)


def test_packed_weights_are_a_shareable_copy(rng):
    a, b = normal(rng, (9, 256)), normal(rng, (256, 128), dtype="float16")
    packed = attnkit.pack_weights(b)
    expected = attnkit.gemm(a, packed)
    b[...] = 0
    assert b.nbytes <= packed.nbytes <= b.nbytes + 256
    assert copy.deepcopy(packed) is packed
    with ThreadPoolExecutor(4) as pool:
        for out in pool.map(lambda _: attnkit.gemm(a, packed), range(16)):
            assert_same(out, expected)
    with pytest.raises(TypeError):
        pickle.dumps(packed)
    with pytest.raises(TypeError):
        attnkit.PackedWeights()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"b": make(np.ones((4, 6)))}, ValueError, "b: inner size K 4 differs from a's 5"),
        ({"b": make(np.ones(5))}, ValueError, "b: rank is 1"),
        ({"b": None}, ValueError, "b: is required"),
        ({"a": np.ones((4, 5))}, TypeError, "a: dtype is float64"),
        ({"bias": make(np.ones(4))}, ValueError, r"bias: shape \[4\]"),
        ({"alpha": "2"}, TypeError, "alpha"),
        ({"epilogue": "gelu"}, TypeError, "epilogue: expected a list"),
        ({"epilogue": ["relu", "swish"]}, ValueError, r"epilogue\[1\]: unknown step 'swish'"),
        ({"epilogue": ("mul", 2.0)}, TypeError, r"as in \[\('mul', operand\)\]"),
        ({"epilogue": ["add"]}, ValueError, "add takes one operand"),
        ({"epilogue": [("relu", 1)]}, ValueError, "relu takes no operand"),
        ({"epilogue": [()]}, ValueError, "is empty"),
        ({"epilogue": [3]}, TypeError, "expected a step's name"),
        ({"epilogue": [("add", None)]}, TypeError, "expected a number"),
        ({"epilogue": [("store", 1.0)]}, TypeError, r"epilogue\[0\]"),
        ({"epilogue": [("store", make(np.ones(6)))]}, ValueError, r"expected \[4,6\]"),
        ({"epilogue": ["relu"] * 33}, ValueError, "has 33 steps"),
    ],
)
def test_refusals_write_nothing(change, error, message):
    out = make(np.full((4, 6), 7))
    for given in out, None:
        arguments = {"a": make(np.ones((4, 5))), "b": make(np.ones((5, 6))), "out": given}
        with pytest.raises(error, match=message):
            attnkit.gemm(**(arguments | change))
    assert (out == 7).all()
