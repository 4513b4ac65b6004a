"""An array is read as its memory only where that is its value."""

import numpy as np
import pytest

import attnkit
from arrays import assert_same, normal
from test_runtime import run

SHAPE = (1, 2, 3, 8)


class OwnMaskedArray(np.ma.MaskedArray):
    pass


class WithUnits(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class WithFunctions(np.ndarray):
    def __array_function__(self, *args, **kwargs):
        return NotImplemented


class Labelled(np.ndarray):
    pass


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("cls", [OwnMaskedArray, WithUnits, WithFunctions])
@pytest.mark.parametrize("name", ["k", "out", "sinks", "scale"])
def test_numpy_subclasses_with_another_meaning_are_refused(rng, cls, name):
    x = normal(rng, SHAPE)
    shape = {"sinks": (2,), "scale": ()}.get(name, SHAPE)
    with pytest.raises(TypeError, match=f"^{name}: is a "):
        attnkit.attention(**{"q": x, "k": x, "v": x, name: normal(rng, shape).view(cls)})


@pytest.mark.parametrize(
    "options",
    [
        {"window": np.ma.array(2, mask=True)},
        {"causal": np.ma.masked},
        {"sinks": [np.ma.masked, 1.0]},
        {"page_table": [np.ma.array([0], mask=True)], "kv_lens": [3]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_masked_values_in_options_are_refused(rng, options):
    x = normal(rng, SHAPE)
    with pytest.raises(TypeError, match="is a masked array"):
        attnkit.attention(x, x, x, **options)


def test_a_list_that_holds_itself_is_refused(rng):
    x, endless = normal(rng, SHAPE), []
    endless.append(endless)
    with pytest.raises(ValueError, match=r"^kv_lens: "):
        attnkit.attention(x, x, x, kv_lens=endless)


def test_plain_numpy_subclasses_work(rng, tmp_path):
    x = normal(rng, SHAPE)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_same(attnkit.attention(x.view(Labelled), mapped, x), attnkit.attention(x, x, x))


def test_a_causal_bias_is_refused(torch):
    from torch.nn.attention.bias import causal_lower_right

    q, k = torch.ones(SHAPE), torch.ones(1, 2, 7, 8)
    with pytest.raises(TypeError, match=r"^mask: is a CausalBias"):
        attnkit.attention(q, k, k, mask=causal_lower_right(3, 7))


def test_a_lazy_mask_is_refused(torch):
    create_mask = pytest.importorskip("attnkit.transformers").create_mask
    x = torch.ones(SHAPE)
    with pytest.raises(TypeError, match=r"^mask: is a LazyMask"):
        attnkit.attention(x, x, x, mask=create_mask(1, 3, 3))
    expected = attnkit.attention(x, x, x, causal=True)
    assert_same(attnkit.attention(x, x, x, mask=create_mask(1, 3, 3).clone()), expected)


@pytest.mark.parametrize("hook", ["__torch_function__", "__torch_dispatch__"])
@pytest.mark.parametrize("base", ["Tensor", "Parameter"])
def test_torch_subclasses_that_redefine_operators_are_refused(torch, hook, base):
    base = torch.Tensor if base == "Tensor" else torch.nn.Parameter
    cls = type("Scaled", (base,), {hook: classmethod(lambda *args, **kwargs: NotImplemented)})
    x = torch.ones(3, 3)
    with pytest.raises(TypeError, match=r"^b: is a Scaled"):
        attnkit.gemm(x, torch.Tensor._make_subclass(cls, x))


def test_a_fake_tensor_is_refused(torch):
    from torch._subclasses import FakeTensorMode

    x = torch.ones(3, 3)
    with pytest.raises(TypeError, match=r"^a: is a FakeTensor"):
        attnkit.gemm(FakeTensorMode().from_tensor(x), x)


def test_plain_torch_subclasses_work(rng, torch):
    class Tagged(torch.Tensor):
        def stride(self):
            return (0, 0, 0, 0)

    class Weight(torch.nn.Parameter):
        pass

    x = normal(rng, SHAPE, "torch")
    arguments = x.as_subclass(Tagged), Weight(x, requires_grad=False), torch.nn.Buffer(x)
    assert_same(attnkit.attention(*arguments), attnkit.attention(x, x, x))


def test_a_torch_without_dlpacks_exchange_table(torch):
    result = run(
        "import attnkit, torch; torch.Tensor.__dlpack_c_exchange_api__ = None\n"
        "x = torch.arange(24.0).reshape(4, 6)[1:, ::2]\n"
        "for t in (x, x.bfloat16(), x.long(), x > 9):\n"
        "    assert attnkit.copy(t.T, torch.empty_like(t)).equal(t.T)\n"
        "assert attnkit.gemm(x, x).equal(x @ x); attnkit.gemm(x.to_sparse(), x)"
    )
    assert "TypeError: a: layout is torch.sparse_coo" in result.stderr
