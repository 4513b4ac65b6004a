import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_same, dtype_of, kind_of, make, normal, wide


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [*FLOATS, "bool", "int32", "int64"])
def test_splits_and_transforms(rng, kind, dtype):
    values = rng.integers(0, 2 if dtype == "bool" else 200, (10, 42))
    packed = make(values, kind, dtype)
    parts = attnkit.split_qkv(packed, 20, 10, 12)
    heads = attnkit.split_qkv_heads(packed, 20, 10, 12, 4, 2)
    expected = np.split(values, [20, 30], axis=1)
    for part, by_head, columns, count in zip(parts, heads, expected, [4, 2, 2], strict=True):
        assert (kind_of(part), dtype_of(part)) == (kind_of(by_head), dtype_of(by_head))
        assert (kind_of(part), dtype_of(part)) == (kind, dtype)
        assert_same(part, columns)
        assert_same(by_head, columns.reshape(10, count, -1).swapaxes(0, 1))
    assert_same(attnkit.split_qkv_backward(*parts), values)

    head_major = attnkit.transform_0213(packed.reshape(2, 5, 42), 6)
    assert_same(head_major, values.reshape(2, 5, 6, 7).swapaxes(1, 2))
    assert_same(attnkit.transform4d_0213(head_major[None]), values.reshape(2, 5, 1, 6, 7))


def test_per_group_order():
    row = np.arange(8, dtype=np.float32)[None]
    parts = attnkit.split_qkv_heads(row, 4, 2, 2, 4, 2, per_group=True)
    assert [part.ravel().tolist() for part in parts] == [[0, 1, 4, 5], [2, 6], [3, 7]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_bias_add_transform(rng, kind, dtype):
    x, bias = normal(rng, (2, 5, 3, 4, 11), kind, dtype), normal(rng, (3, 4, 11), kind, dtype)
    expected = (wide(x) + wide(bias)).astype(np.float32).transpose(2, 0, 3, 1, 4)
    assert_same(attnkit.bias_add_transform_20314(x, bias), make(expected, dtype=dtype))
    out = make(np.zeros(expected.shape), kind)
    assert attnkit.bias_add_transform_20314(x, bias, out=out) is out
    assert_same(out, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_copy_converts_as_numpy_does(rng, dtype):
    values = rng.standard_normal((300, 257)) * 2.0 ** rng.integers(-30, 13, (300, 257))
    x = make(values).T[::-1]
    out = make(np.zeros(x.shape), dtype=dtype)
    assert attnkit.copy(x, out) is out
    assert out.tobytes() == x.astype(out.dtype).tobytes()


def test_copy_adds_in_place(rng):
    x, bias = normal(rng, (7, 9)), normal(rng, (7, 1))
    expected = x + bias
    assert_same(attnkit.copy(x, x, bias=bias), expected)


def test_three_outputs_keep_their_dtypes(rng):
    packed = normal(rng, (3, 9))
    out = tuple(make(np.zeros((3, 3)), dtype=dtype) for dtype in FLOATS)
    results = attnkit.split_qkv(packed, 3, 3, 3, out=out)
    for given, result, columns in zip(out, results, np.split(packed, 3, axis=1), strict=True):
        assert result is given
        assert_same(result, columns.astype(given.dtype))


def test_empty_sizes():
    assert attnkit.split_qkv(np.ones((2, 3), np.float32), 0, 3, 0)[2].shape == (2, 0)
    assert attnkit.split_qkv_heads(np.ones((0, 8), np.float32), 4, 2, 2, 2, 1)[0].shape == (2, 0, 2)
    assert attnkit.transform_0213(np.ones((1, 2, 0), np.float32), 3).shape == (1, 3, 2, 0)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((4, 4, 5, 2, 2), "packed: width 12 is not the sum"),
        ((4, 4, 10**15, 2, 2), "packed: width 12 is not the sum"),
        ((16, -4, 0, 2, 2), "k_dim: -4 is negative"),
        ((4, 4, 4, 3, 2), "heads: 3 does not divide q_dim 4"),
        ((4, 4, 4, 2, 0), "kv_heads: 0 does not divide k_dim 4"),
        ((4, 4, 4, -2, 2), "heads: -2 is negative"),
    ],
)
def test_bad_sizes(sizes, message):
    with pytest.raises(ValueError, match=message):
        attnkit.split_qkv_heads(np.ones((2, 12), np.float32), *sizes)


def test_refusals_write_nothing():
    packed, out = np.ones((2, 12), np.float32), np.zeros((3, 2, 4), np.float32)
    with pytest.raises(ValueError, match="q_dim: is 0"):
        attnkit.split_qkv(packed, 0, 4, 4, out=tuple(out))
    with pytest.raises(ValueError, match="out: has 2 entries"):
        attnkit.split_qkv(packed, 4, 4, 4, out=tuple(out[:2]))
    with pytest.raises(ValueError, match=r"v: shape is \[1,4\]"):
        attnkit.split_qkv(packed, 4, 4, 4, out=(out[0], out[1], out[2, :1]))
    with pytest.raises(TypeError, match="only f32, f16 and bf16 convert"):
        attnkit.copy(np.ones(out.shape, np.int32), out)
    with pytest.raises(ValueError, match="out: overlaps x"):
        attnkit.copy(out[::-1], out)
    assert not out.any()
