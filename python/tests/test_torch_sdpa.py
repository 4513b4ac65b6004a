"""attnkit.torch.scaled_dot_product_attention against PyTorch's."""

import pytest

torch = pytest.importorskip("torch")

from torch.nn.attention.bias import causal_lower_right  # noqa: E402
from torch.nn.functional import scaled_dot_product_attention as theirs  # noqa: E402

from attnkit.torch import scaled_dot_product_attention as ours  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def compare(*tensors, **options):
    """The result is within two roundings of float64's, and the gradients are PyTorch's."""
    wide = [x.double() if x is not None and x.is_floating_point() else x for x in tensors]
    out, exact = ours(*tensors, **options), theirs(*wide, **options)
    assert out.dtype == tensors[0].dtype
    q, k, v = (x.detach().abs().amax().item() if x.numel() else 0 for x in tensors[:3])
    # A score of size s is off by a few steps of s, and so, relatively, is its weight.
    error = v * (
        torch.finfo(out.dtype).eps + 4 * 2**-23 * (1 + q * k * tensors[0].shape[-1] ** 0.5)
    )
    torch.testing.assert_close(out.double(), exact, rtol=0, atol=error)
    with torch.no_grad():
        assert torch.equal(ours(*tensors, **options), out)
    if inputs := [x for x in tensors if x is not None and x.requires_grad]:
        grad, stock = torch.randn_like(out), theirs(*tensors, **options)
        torch.testing.assert_close(*(torch.autograd.grad(y, inputs, grad) for y in (out, stock)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_torchs_own_samples(dtype):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    (info,) = (op for op in op_db if op.name == "nn.functional.scaled_dot_product_attention")
    compared = 0
    for sample in info.sample_inputs("cpu", dtype, requires_grad=True):
        for case in (sample, sample.noncontiguous()):
            options = dict(case.kwargs)
            tensors = case.input, *case.args, options.pop("attn_mask", None)
            if options.get("dropout_p"):
                with pytest.raises(ValueError, match=r"^dropout_p: "):
                    ours(*tensors, **options)
            else:
                compare(*tensors, **options)
                compared += 1
    assert compared >= 10


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("q", "k", "v"),
    [
        ((), (), ()),
        ((3,), (), (3,)),
        ((), (2, 3), (2, 3)),
        ((2, 1), (1, 3), (2, 3)),
        ((2, 3), (2, 1), (2, 3)),
        ((2, 1, 4), (1, 3, 4), (4,)),
        ((2, 1, 2, 1, 3, 2), (3, 1, 1, 1, 2), (1,)),
        ((0, 2), (0, 2), (0, 2)),
    ],
)
def test_any_rank_and_broadcasting(q, k, v, is_causal):
    shapes = (*q, 5, 8), (*k, 7, 8), (*v, 7, 3)
    compare(*(torch.randn(s, requires_grad=True) for s in shapes), is_causal=is_causal, scale=-0.3)


@pytest.mark.parametrize("shape", [(5, 7), (1, 7), (4, 5, 1), (3, 1, 5, 7), (2, 1, 1, 1, 7)])
def test_masks(shape):
    q, (k, v) = torch.randn(2, 3, 4, 5, 8), torch.randn(2, 2, 3, 4, 7, 8)
    compare(q, k, v, torch.randn(shape, requires_grad=True))
    compare(q, k, v, torch.rand(shape) < 0.4)


@pytest.mark.parametrize(("k_heads", "v_heads"), [(2, 2), (2, 3), (1, 6)])
def test_grouped_heads(k_heads, v_heads):
    q, k, v = (torch.randn(2, heads, 5, 8, requires_grad=True) for heads in (6, k_heads, v_heads))
    compare(q, k, v, enable_gqa=True)


@pytest.mark.parametrize(("queries", "keys", "size"), [(0, 3, 4), (3, 0, 4), (3, 3, 0), (9, 2, 4)])
def test_edge_sizes(queries, keys, size):
    q, k, v = (
        torch.randn(2, 2, queries, size),
        torch.randn(2, 2, keys, size),
        torch.randn(2, 2, keys, 4),
    )
    compare(q, k, v, is_causal=True, scale=1.0)


def test_one_tensor_in_every_place():
    x = torch.randn(1, 2, 5, 8, requires_grad=True)
    compare(x, x, x, is_causal=True)


def test_the_result_has_pytorchs_strides():
    x = torch.randn(2, 5, 3, 8).transpose(1, 2)
    for q in (x, x.contiguous(), torch.randn(2, 5, 3, 3, 8).permute(2, 0, 3, 1, 4)[0]):
        assert ours(q, x, x).stride() == theirs(q, x, x).stride()


def test_a_mask_that_is_a_subclass():
    q, k = torch.randn(1, 2, 3, 8), torch.randn(1, 2, 7, 8)
    expected = theirs(q, k, k, torch.ones(3, 7, dtype=torch.bool).tril(4))
    torch.testing.assert_close(ours(q, k, k, causal_lower_right(3, 7)), expected)


def test_autocast():
    x = torch.randn(1, 2, 5, 8)
    with torch.autocast("cpu"):
        assert torch.equal(ours(x, x.bfloat16(), x), ours(*[x.bfloat16()] * 3))


def test_torch_func():
    x = torch.randn(1, 2, 5, 8)
    grads = [torch.func.grad(lambda q, f=f: f(q, x, x).square().sum())(x) for f in (ours, theirs)]
    torch.testing.assert_close(*grads)


def test_compiled_with_gradients():
    x = torch.randn(1, 2, 5, 8, requires_grad=True)
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True)
    outs = [function(x, x + 1, x, is_causal=True) for function in (compiled, theirs)]
    torch.testing.assert_close(*outs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in outs))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": torch.ones(2, 4, 3, 8).half()}, "dtypes are"),
        ({"key": torch.ones(2, 2, 3, 8)}, "need enable_gqa=True"),
        ({"key": torch.ones(2, 3, 3, 8), "enable_gqa": True}, "must divide"),
        ({"attn_mask": torch.ones(2, 3, 3)}, "^attn_mask: shape"),
        ({"attn_mask": torch.ones(3, 3, dtype=torch.int32)}, "^attn_mask: dtype"),
        ({"attn_mask": torch.ones(3, 3), "is_causal": True}, "^attn_mask: is given along"),
        ({"precision": "int4"}, "^precision: "),
    ],
)
def test_refusals(change, message):
    arguments = dict.fromkeys(("query", "key", "value"), torch.ones(2, 4, 3, 8))
    with pytest.raises((TypeError, ValueError), match=message):
        ours(**arguments | change)
