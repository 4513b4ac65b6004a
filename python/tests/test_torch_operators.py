"""The operators under torch.ops.attnkit: opcheck, and the same results as the plain functions."""

import inspect
import subprocess
import sys

import pytest

import attnkit

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

import attnkit.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

ops, randn, tensor = torch.ops.attnkit, torch.randn, torch.tensor
torch.manual_seed(0)
Q, K, X, W = randn(2, 4, 3, 32), randn(2, 2, 5, 32), randn(2, 3, 32), randn(8, 32)
BLOCKS = attnkit.quantize(K, "q8_0")
STARTS = tensor([0, 1, 3])
PAGED = {"page_table": tensor([[1], [0]]), "kv_lens": tensor([4, 2]), "q_starts": STARTS}

# The operator has the function's name, and takes these arguments as that does.
SAME = [
    ("attention", (Q, K, K[..., :8]), {"causal": True, "q_offset": 1, "mask": randn(3, 5)}),
    ("attention", (Q[:1, :1], K, K), {"head_mapping": "tiled"}),
    ("attention", (Q[:1], BLOCKS, BLOCKS), {"kv_format": "q8_0"} | PAGED),
    ("gemm", (X.half(), W), {"transpose_b": True, "bias": randn(8), "epilogue": ["gelu"]}),
    ("gemm", (X[0], BLOCKS), {"transpose_b": True, "b_format": "q8_0", "precision": "int8"}),
    ("gemm", (X[0], randn(4, 32, 8)), {"b_index": tensor([3, -1, 0])}),
    ("quantize", (X, "q4_0"), {}),
    ("dequantize", (BLOCKS, "q8_0"), {}),
    ("rms_norm", (X.transpose(0, 1), W[0]), {}),
    ("layer_norm", (X, W[0], W[1]), {"eps": 0.1}),
    ("rope", (Q, randn(3, 16), randn(3, 16)), {}),
    ("merge_attention", ([Q, Q + 1], [Q[..., 0], Q[..., 1]]), {}),
    ("linear_attention", (Q[:1], Q[:1, :2], Q[1:, :2, :, :8]), {"q_starts": STARTS}),
    ("causal_conv", (X, randn(32, 4)), {"activation": "silu"}),
    ("split_qkv", (W, 16, 8, 8), {}),
    ("split_qkv_backward", (W, W[:, :8], W[:, :4]), {}),
    ("split_qkv_heads", (W, 16, 8, 8, 4, 2), {"per_group": True}),
    ("transform_0213", (X, 4), {}),
    ("bias_add_transform_20314", (randn(2, 3, 4, 5, 6), randn(4, 5, 6)), {}),
    ("transform4d_0213", (randn(2, 3, 4, 5, 6),), {}),
]
SLOTS = {"state_slots": tensor([2, 0])}
# The operator writes to an argument: its name and arguments, then the same as a function.
WRITING = [
    ("copy", (X, X.half() + 1), {}, attnkit.copy),
    ("kv_append", (K, K + 1, Q[:1, :2], Q[1:, :2], tensor([0, 7, -1])), {}, attnkit.kv_append),
    ("add_rms_norm", (X, X + 1), {}, lambda x, r: attnkit.rms_norm(x, residual=r)),
    ("add_layer_norm", (X, X + 1), {}, lambda x, r: attnkit.layer_norm(x, residual=r)),
    (
        "linear_attention_pooled",
        (Q, Q, Q, randn(3, 4, 32, 32)),
        SLOTS,
        lambda q, k, v, s: attnkit.linear_attention(q, k, v, state=s, state_out=s, **SLOTS)[0],
    ),
    (
        "causal_conv_pooled",
        (X, randn(32, 4), randn(3, 3, 32)),
        SLOTS,
        lambda x, w, s: attnkit.causal_conv(x, w, state=s, state_out=s, **SLOTS)[0],
    ),
]
OTHERS = [
    ("attention_with_lse", (Q, K, BLOCKS), {"v_format": "q8_0", "token_major": True}),
    ("scaled_dot_product_attention", (Q.clone().requires_grad_(), K, K), {"enable_gqa": True}),
    ("linear", (X, [W, W[:3]], randn(11), False, None, None, []), {}),
    ("linear", (X, [W[:6]], randn(6), False, None, None, [], 1), {}),
]


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def cases(table):
    return pytest.mark.parametrize("case", table, ids=[case[0] for case in table])


def test_every_function_on_tensors_is_an_operator():
    functions = {
        name
        for name, function in inspect.getmembers(attnkit, inspect.isfunction)
        if function.__module__ != "attnkit._runtime" and not name.endswith("pack_weights")
    }
    assert functions <= {case[0] for case in SAME + WRITING}


@cases(SAME + WRITING + OTHERS)
def test_opcheck(case):
    torch.library.opcheck(getattr(ops, case[0]).default, *case[1:3])


def test_a_third_of_a_weight_takes_no_epilogue():
    with pytest.raises(ValueError, match="third"):
        ops.linear(X, [W[:6]], None, False, None, ["relu"], [], 0)


@cases(SAME)
def test_same_result_as_the_function(case):
    name, args, options = case
    assert_equal(getattr(ops, name)(*args, **options), getattr(attnkit, name)(*args, **options))


@cases(WRITING)
def test_same_writes_as_the_function(case):
    name, args, options, function = case
    ours, theirs = ([x.clone() for x in args] for _ in range(2))
    result, expected = getattr(ops, name)(*ours, **options), function(*theirs)
    assert_equal(ours, theirs)
    assert not all(map(torch.equal, ours, args))
    if result is not None:
        assert_equal(result, expected)


def test_what_a_schema_spells_differently():
    offsets, y = tensor([0, 2]), randn(8)
    assert_equal(
        ops.attention_with_lse(Q, K, BLOCKS, causal=True, q_offsets=offsets, v_format="q8_0"),
        attnkit.attention(
            Q, K, BLOCKS, causal=True, q_offset=offsets, kv_format=(None, "q8_0"), return_lse=True
        ),
    )
    assert_equal(
        ops.gemm(X, W.T, epilogue=["mul", "relu", "ADD"], operands=[tensor(2.0), y]),
        attnkit.gemm(X, W.T, epilogue=[("mul", 2), "relu", ("add", y)]),
    )
    with pytest.raises(ValueError, match=r"^operands: has 0 tensors"):
        ops.gemm(X, W.T, epilogue=["add"])


def test_a_tracer_records_the_call():
    graph = make_fx(lambda x: ops.rms_norm(x))(X)
    assert_equal(graph(X + 1), attnkit.rms_norm(X + 1))


@pytest.mark.parametrize("compiled", [False, True])
def test_only_backward_is_refused(compiled):
    def product(x):
        return ops.gemm(x, W.T, epilogue=["add"], operands=[x[..., :8]])

    run = torch.compile(product, backend="aot_eager", fullgraph=True) if compiled else product
    out = run(X.clone().requires_grad_())
    assert_equal(out, product(X))
    with pytest.raises(RuntimeError, match=r"^backward: attnkit computes no gradients"):
        out.sum().backward()


def test_a_tangent_is_refused():
    with forward_ad.dual_level(), pytest.raises(ValueError, match="forward-mode tangent"):
        ops.rms_norm(forward_ad.make_dual(X, X))


def test_the_package_alone_does_not_import_torch():
    code = "import sys, attnkit; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
