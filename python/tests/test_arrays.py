"""How arrays and scalars reach an operator, with attention standing for them all."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest

import attnkit
from arrays import FLOATS, KINDS, assert_close, assert_same, make, normal, wide

SHAPE = (2, 2, 6, 8)


def attend(x, **options):
    return attnkit.attention(x, x, x, **options)


def misaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def read_only(x):
    view = x.view()
    view.flags.writeable = False
    return view


def record_field(x):
    records = np.zeros(x.shape, [("flag", np.uint8), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def byte_swapped(x):
    return x.byteswap().view(x.dtype.newbyteorder())


IN_PLACE = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "stepped": lambda x: np.repeat(x, 3, axis=-1)[..., ::3],
    "read-only": read_only,
}
COPIED = {"misaligned": misaligned, "record field": record_field, "byte-swapped": byte_swapped}


@pytest.mark.parametrize("layout", IN_PLACE | COPIED)
@pytest.mark.parametrize("dtype", FLOATS)
def test_numpy_layouts(rng, layout, dtype):
    x = normal(rng, SHAPE, dtype=dtype)
    out = attend((IN_PLACE | COPIED)[layout](x))
    assert out.dtype == x.dtype
    assert_close(out, attend(make(x)))


@pytest.mark.parametrize("layout", IN_PLACE)
def test_inputs_are_not_copied(rng, layout):
    q, k = normal(rng, (1, 1, 1, 64)), IN_PLACE[layout](normal(rng, (1, 1, 4096, 64)))
    tracemalloc.start()
    attnkit.attention(q, k, k)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < k.nbytes / 100


def test_broadcast_views(rng):
    row = normal(rng, (1, 1, 1, 8))
    expected = np.broadcast_to(row, SHAPE)
    assert_close(attend(expected), expected)


def test_masked_arrays_are_refused(rng):
    with pytest.raises(TypeError, match=r"^q: is a masked array"):
        attend(np.ma.masked_less(normal(rng, SHAPE), 0))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_out_keeps_its_kind_dtype_and_strides(rng, kind, dtype):
    x = normal(rng, SHAPE)
    buffer = make(np.full((2, 6, 2, 16), 7), kind, dtype)
    out = buffer[..., ::2].swapaxes(1, 2)
    assert attend(x, out=out) is out
    assert_close(out, attend(x))
    assert (wide(buffer)[..., 1::2] == 7).all()


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (lambda x: read_only(x.copy()), "is read-only"),
        (misaligned, "cannot be written, since it is not aligned"),
        (byte_swapped, "cannot be written, since it is not in native byte order"),
        (lambda x: x, ".*q"),
        (lambda x: x[:1].copy(), ""),
    ],
)
def test_unusable_out_is_refused(rng, out, message):
    x = normal(rng, SHAPE)
    with pytest.raises(ValueError, match=f"^out: {message}"):
        attend(x, out=out(x))


@pytest.mark.parametrize(
    "lengths",
    [
        (3, 5),
        range(3, 6, 2),
        [np.int8(3), np.array(5)],
        np.array([5, 3], np.int32)[::-1],
        np.array([3, 5], ">i8"),
        np.array([3, 5], np.uint8),
        np.array([3, 5], np.uint64),
    ],
    ids=repr,
)
def test_indices_and_slopes_of_any_type(rng, lengths):
    x = normal(rng, SHAPE)
    expected = attend(x, kv_lens=np.array([3, 5]), alibi_slopes=make([3, 5]), q_offset=0)
    assert_same(attend(x, kv_lens=lengths, alibi_slopes=lengths, q_offset=0), expected)


@pytest.mark.parametrize("scalar", [np.int32, np.uint8, np.array])
def test_scalars_of_any_type(rng, scalar):
    x = normal(rng, SHAPE)
    options = {"scale": 2, "q_offset": 1, "window": 3, "softcap": 4, "causal": 1}
    wrapped = {name: scalar(value) for name, value in options.items()}
    assert_same(attend(x, **wrapped), attend(x, **options))


def test_settings_in_any_case(rng):
    q, k = normal(rng, (1, 4, 3, 8)), normal(rng, (1, 2, 3, 8))
    expected = attnkit.attention(q, k, k, head_mapping="tiled", causal=True, scale=0.5)
    actual = attnkit.attention(
        q, k, k, head_mapping="TiLeD", causal=np.True_, scale=np.float16(0.5)
    )
    assert_same(actual, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_no_reference_leaks(rng, kind):
    x, out = normal(rng, SHAPE, kind, "bfloat16"), normal(rng, SHAPE, kind)
    swapped = byte_swapped(make([1, 2]))

    def count_after(calls):
        for _ in range(calls):
            attend(x, kv_lens=[1, 2], sinks=swapped, return_lse=True)
            attend(x, out=out)
            with pytest.raises(ValueError, match="kv_lens"):
                attend(x, out=out, kv_lens=[1, 99])
        gc.collect()
        return [sys.getrefcount(a) for a in (x, x.dtype, out, swapped)], sys.getallocatedblocks()

    references, blocks = count_after(10)
    later_references, later_blocks = count_after(1000)
    assert later_references == references
    assert later_blocks - blocks < 500
