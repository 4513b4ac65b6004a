"""What is particular to torch tensors, with attention standing for every operator."""

import pytest

import attnkit
from arrays import FLOATS, assert_close, assert_same, normal

torch = pytest.importorskip("torch")

SHAPE = (2, 2, 6, 8)


def attend(x, **options):
    return attnkit.attention(x, x, x, **options)


@pytest.mark.parametrize(
    "layout",
    [
        lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
        lambda x: torch.cat([x, x], -1)[..., 8:],
        lambda x: torch.complex(x, -x).conj().imag,  # negated lazily
        lambda x: torch.nn.Parameter(x.mT.contiguous().mT, requires_grad=False),
        lambda x: torch.frombuffer(
            bytearray(b"\0" + x.numpy().tobytes()), dtype=x.dtype, offset=1
        ).view(x.shape),
    ],
)
def test_torch_layouts(rng, layout):
    x = normal(rng, SHAPE, "torch")
    assert_close(attend(layout(x)), attend(x))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda x: x.to_sparse(), "layout is torch.sparse_coo"),
        (lambda x: x.to("meta"), "is on device meta"),
        (lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.quint8), "dtype is torch.quint8"),
        (lambda x: x.double(), "dtype is torch.float64"),
        (lambda x: x.to(torch.complex64).conj(), "dtype is torch.complex64"),
        (lambda x: x.to(torch.float8_e4m3fn), "dtype is torch.float8_e4m3fn"),
        (lambda x: torch.nested.nested_tensor([x[0], x[1, :, :3]]), "has no plain strided memory"),
    ],
)
def test_other_arrays_are_refused(rng, convert, message):
    with pytest.raises(TypeError, match=f"^q: {message}"):
        attend(convert(normal(rng, SHAPE, "torch")))


def test_vmap_is_refused(rng):
    with pytest.raises(TypeError, match=r"^q: has no plain strided memory"):
        torch.vmap(attend)(normal(rng, (1, *SHAPE), "torch"))


@pytest.mark.filterwarnings("ignore")
def test_tracing_is_refused(rng):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this torch has no torch.jit.trace")
    with pytest.raises(TypeError, match=r"^q: is being traced"):
        torch.jit.trace(lambda q: attend(q), normal(rng, SHAPE, "torch"))


def test_requires_grad_only_without_grad_mode(rng):
    x = normal(rng, SHAPE, "torch")
    learnt = x.clone().requires_grad_()
    with pytest.raises(ValueError, match=r"^k: requires grad"):
        attnkit.attention(x, learnt, x)
    with pytest.raises(ValueError, match=r"^sinks: requires grad"):
        attend(x, sinks=torch.zeros(2, dtype=torch.float64, requires_grad=True))
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            out = attend(learnt, out=torch.empty(SHAPE))
        assert not out.requires_grad
        assert_same(out, attend(x))


def test_results_ignore_torch_defaults(rng):
    x = normal(rng, SHAPE, "torch")
    with torch.device("meta"):
        out = attend(x)
    assert_same(out, attend(x))


def test_autograd_notices_a_written_tensor(rng):
    saved = torch.ones(SHAPE)
    loss = (torch.ones(SHAPE, requires_grad=True) * saved).sum()
    attend(normal(rng, SHAPE, "torch"), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("dtype", FLOATS)
def test_subclasses_read_as_plain_tensors_do(rng, dtype):
    x = normal(rng, (1, 2, 7, 8), "torch", dtype)[:, :, 1:].expand(SHAPE)
    arguments = [x, x[0, 0, :, :6] > 0, torch.tensor([3, 5]), torch.tensor([0, 1]).int()]

    def call(x, mask, kv_lens, q_offset):
        return attend(x, mask=mask, kv_lens=kv_lens, q_offset=q_offset, causal=True)

    parameters = [torch.nn.Parameter(a, requires_grad=False) for a in arguments]
    assert_same(call(*parameters), call(*arguments))


def test_tensors_as_indices_and_scalars(rng):
    x, lengths = normal(rng, SHAPE), torch.tensor([3, 5], dtype=torch.int16)
    expected = attend(x, kv_lens=[3, 5], sinks=[3, 5], window=3, q_offset=5, scale=3)
    three, five = lengths
    actual = attend(x, kv_lens=lengths, sinks=lengths, window=three, q_offset=five, scale=three)
    assert_same(actual, expected)


def test_unusable_out_is_refused(rng):
    x = normal(rng, SHAPE, "torch")
    with pytest.raises(ValueError, match=r"^out: .*lazily negated"):
        attend(x, out=torch.zeros(SHAPE, dtype=torch.complex64).conj().imag)
    with pytest.raises(ValueError, match=r"^out: "):
        attend(x, out=torch.zeros(8).expand(SHAPE))


def test_writing_a_lazy_clone_leaves_its_source(rng):
    source = torch.zeros(SHAPE)
    assert attend(normal(rng, SHAPE, "torch"), out=source._lazy_clone()).any()
    assert not source.any()


def test_a_view_of_freed_storage_is_refused():
    view = torch.ones(SHAPE)[1:]
    view.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"^q: data is null"):
        attend(view)


@pytest.mark.filterwarnings("ignore")
def test_torch_compile_runs_the_call_between_graphs(rng):
    def layer(x):
        return attend(x * 2) + 1

    x = normal(rng, SHAPE, "torch")
    assert_same(torch.compile(layer, backend="aot_eager")(x), layer(x))
