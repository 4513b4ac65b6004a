"""Arrays of each kind and dtype, and the comparison that the tests share.

The tests also run where torch is absent. Asking `make` for a tensor then skips the test; any other
use of torch goes through `pytest.importorskip`.
"""

import ml_dtypes
import numpy as np
import pytest

KINDS = ["numpy", "torch"]
FLOATS = ["float32", "float16", "bfloat16"]

# Half a unit in the last place, relative to the value.
ROUNDING = {"float32": 2.0**-24, "float16": 2.0**-11, "bfloat16": 2.0**-8}


def make(values, kind="numpy", dtype="float32"):
    """A new array of `kind` that holds `values`, rounded to `dtype`."""
    array = np.array(values).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    if kind == "numpy":
        return array
    torch = pytest.importorskip("torch")
    if dtype == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def normal(rng, shape, kind="numpy", dtype="float32"):
    return make(rng.standard_normal(shape), kind, dtype)


def wide(array):
    """The stored values, as a NumPy array of float64."""
    if kind_of(array) == "torch":
        return array.detach().double().numpy()
    return np.asarray(array).astype(np.float64)


def kind_of(array):
    return type(array).__module__.partition(".")[0]


def dtype_of(array):
    return str(array.dtype).removeprefix("torch.")


def assert_close(actual, expected):
    """The promised accuracy: 3e-5 x max(1, largest result), plus the output's own rounding."""
    expected = wide(expected)
    assert tuple(actual.shape) == expected.shape
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    np.testing.assert_allclose(
        wide(actual), expected, rtol=ROUNDING[dtype_of(actual)], atol=3e-5 * largest
    )


def assert_same(actual, expected):
    assert tuple(actual.shape) == tuple(expected.shape)
    np.testing.assert_array_equal(wide(actual), wide(expected))


# The RMS error over the RMS result that each precision permits.
CLASSES = {"f32": 3e-5, "f16": 1e-3, "bf16": 6e-3, "int8": 2e-2}


def rms_error(result, expected):
    return np.linalg.norm(wide(result) - expected) / np.linalg.norm(expected)
