"""Options that float32 cannot hold, and refusals that say only what applies."""

from decimal import Decimal

import numpy as np
import pytest

import attnkit
from arrays import KINDS, assert_same, make

X = np.ones((1, 1, 2, 2), np.float32)
FLOAT_OPTIONS = {
    "softcap": lambda value: attnkit.attention(X, X, X, softcap=value),
    "scale": lambda value: attnkit.attention(X, X, X, scale=value),
    "linear scale": lambda value: attnkit.linear_attention(X, X, X, scale=value)[0],
    "alpha": lambda value: attnkit.gemm(X, X, alpha=value),
    "beta": lambda value: attnkit.gemm(X, X, bias=X, beta=value),
    "step": lambda value: attnkit.gemm(X, X, epilogue=[("mul", value)]),
}


@pytest.mark.parametrize("option", FLOAT_OPTIONS)
@pytest.mark.parametrize("value", [1e-50, -1e-50, 1e-40, np.float32(1e-40), Decimal("1e-400")])
def test_an_option_that_would_act_as_zero_is_refused(option, value):
    with pytest.raises(ValueError, match="too small for float32"):
        FLOAT_OPTIONS[option](value)


@pytest.mark.parametrize("zero", [0.0, -0.0, np.float16(0), Decimal(0), np.zeros(())])
def test_zero_and_the_smallest_normal_pass(zero):
    assert not attnkit.gemm(X, X, alpha=zero).any()
    assert_same(attnkit.gemm(X, X, alpha=2.0**-126), X * 2.0**-125)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integer_weights(kind, dtype):
    weights = make(np.ones((2, 2)), kind, dtype)
    for call in (lambda: attnkit.gemm(X, weights), lambda: attnkit.pack_weights(weights)):
        with pytest.raises(TypeError, match=f"^b: .*{dtype}; expected float32") as refusal:
            call()
        assert not any(word in str(refusal.value) for word in ("mask", "bool", "kv_format"))


def test_a_byte_mask():
    with pytest.raises(TypeError, match=r"^mask: dtype is uint8; expected bool[^;]*$"):
        attnkit.attention(X, X, X, mask=X.astype(np.uint8))


def test_copying_a_quantised_page():
    page = np.zeros((2, 16, 34), np.uint8)
    with pytest.raises(TypeError, match=r"^x: dtype is uint8; .*int64; .*assign") as refusal:
        attnkit.copy(page, page.copy())
    assert "kv_format" not in str(refusal.value)


@pytest.mark.parametrize("strides", [(69, 1), (136, 2)])
def test_a_quantised_cache_that_cannot_be_written_in_place(strides):
    cache = np.ndarray((1, 1, 2, 34), np.uint8, bytearray(400), strides=(0, 0, *strides))
    rows = np.ones((1, 1, 1, 32), np.float32)
    with pytest.raises(ValueError, match=r"^k_cache: cannot be written, since it is quantised"):
        attnkit.kv_append(cache, cache.copy(), rows, rows, [0], kv_format="q8_0")


def test_a_torch_result_that_cannot_be_allocated():
    column = pytest.importorskip("torch").ones(1, 1).expand(2**20, 1)
    with pytest.raises(MemoryError, match=r"^out: "):
        attnkit.gemm(column.expand(128, -1, -1), column.T)


def test_a_torch_copy_that_cannot_be_allocated():
    torch = pytest.importorskip("torch")
    negated = torch.ones(1, 1, dtype=torch.complex64).conj().imag.expand(2**24, 2**24)
    with pytest.raises(MemoryError, match=r"^a: "):
        attnkit.gemm(negated, negated)
