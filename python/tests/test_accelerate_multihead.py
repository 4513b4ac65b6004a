"""accelerate on torch's own attention modules, encoders and transformers."""

import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from attnkit.torch import _norms, accelerate
from torch_models import (
    Block,
    assert_near,
    assert_same_state,
    each_setting,
    operators_of,
    pair,
)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def no_grad():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


PADDING = torch.arange(5) >= torch.tensor([[5], [3]])
CAUSAL = torch.ones(5, 5, dtype=torch.bool).triu(1)


@pytest.mark.parametrize("cross", [False, True])
@pytest.mark.parametrize(
    "build", [{}, {"batch_first": True}, {"add_bias_kv": True}, {"bias": False}]
)
@pytest.mark.parametrize(
    "call",
    [
        {"key_padding_mask": PADDING, "average_attn_weights": False},
        {"attn_mask": CAUSAL, "is_causal": True, "need_weights": False},
        {"attn_mask": CAUSAL.expand(8, 5, 5), "key_padding_mask": PADDING, "need_weights": False},
        {"attn_mask": torch.linspace(-2, 2, 25).view(5, 5)},
    ],
)
def test_multihead_attention(build, call, cross):
    model, stock = pair(nn.MultiheadAttention(32, 4, **build), weights="q8_0")
    x, y = torch.randn(2, *((2, 5) if build.get("batch_first") else (5, 2)), 32)
    inputs = (x, y, y + 1) if cross else (x, x, x)
    torch.testing.assert_close(model(*inputs, **call), stock(*inputs, **call))


@each_setting
@pytest.mark.parametrize("is_compiled", [False, True])
def test_cross_attention_multiplies_by_its_packed_weights(settings, error, is_compiled):
    model = nn.MultiheadAttention(64, 4)
    nn.init.normal_(model.in_proj_bias)
    (model, stock), (x, y) = pair(model, **settings), torch.randn(2, 5, 2, 64)
    torch.compiler.reset()
    run = torch.compile(model, backend="aot_eager", fullgraph=True) if is_compiled else model
    store, state = model.in_proj_weight.store, stock.state_dict()

    def check(*inputs):
        assert_near(run(*inputs)[0], stock(*inputs)[0], error)
        assert store.keeps_floats or store.floats is None
        assert_same_state(model, state)

    check(x, y, y)
    assert len(store.place.thirds) == 3
    if not settings.get("weights"):
        for own in (model, stock):
            own.in_proj_weight.mul_(2)
        check(x, y, y)
        assert len(store.place.thirds) == 3
    check(x, x, x)
    whole = store.place.packed
    check(x, y, y + 1)
    check(x, x, x)
    assert store.place.packed is whole


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_are_split_and_joined_under_autocast_of_the_other_type(dtype):
    attention = accelerate(nn.MultiheadAttention(64, 2).eval().to(dtype))
    (block, stock), (x, y) = pair(Block().to(dtype)), torch.randn(2, 2, 3, 64, dtype=dtype)
    expected = attention(x, x, x)[0]
    other = torch.bfloat16 if dtype == torch.float16 else torch.float16
    with torch.autocast("cpu", other):
        attention(x, y, y)
        assert_near(attention(x, x, x)[0].to(dtype), expected, 2**-6)
        assert_near(block(x), stock(x), 2**-6)


@pytest.mark.parametrize("padding", [None, PADDING, PADDING.flip(1)])
@pytest.mark.parametrize("grad", [False, True])
def test_torchs_transformer(padding, grad):
    model = nn.Transformer(32, 4, 2, 1, 64, batch_first=True)
    nn.init.normal_(model.encoder.norm.bias)
    (model, stock), x = pair(model), torch.randn(2, 5, 32)
    with torch.set_grad_enabled(grad):
        assert_near(*(m(x, x, src_key_padding_mask=padding) for m in (model, stock)))
    assert not {"addmm", "relu", "_transformer_encoder_layer_fwd"} & {*operators_of(model, x, x)}


def padded_encoder(norm=None):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    padding = torch.arange(5) >= torch.tensor([[5], [2], [3]])
    return pair(nn.TransformerEncoder(layer, 2, norm)), torch.randn(3, 5, 32), padding


@pytest.mark.parametrize("shape", [32, (5, 32)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float32])
def test_an_encoder_with_hooks_treats_padding_as_stock_does(shape, dtype):
    models, x, padding = padded_encoder(nn.LayerNorm(shape))
    for model in models:
        model.layers[0].linear1.register_forward_hook(lambda *unused: None)
        model.norm.register_forward_hook(lambda module, inputs, out: out + inputs[0] + 1)
    assert_near(*(model(x, src_key_padding_mask=padding.to(dtype)) for model in models))


def test_an_encoder_runs_a_later_patch_of_its_layers(monkeypatch):
    models, x, padding = padded_encoder()
    monkeypatch.setattr(nn.TransformerEncoderLayer, "forward", lambda self, x, **unused: 2 * x)
    assert_near(*(model(x, src_key_padding_mask=padding) for model in models))


def test_an_encoder_refuses_an_integer_padding_mask():
    (model, _), x, padding = padded_encoder()
    with pytest.raises(AssertionError, match="only bool and floating"):
        model(x, src_key_padding_mask=padding.long())


def test_the_switches_of_an_encoders_fast_paths_can_be_set():
    models, x, padding = padded_encoder()
    for model in models:
        model.use_nested_tensor = False
        model.layers[0].activation_relu_or_gelu = 0
    assert_near(*(model(x, src_key_padding_mask=padding) for model in models))


@pytest.mark.parametrize("lengths", [(5, 2, 3), (4, 0, 1)])
@pytest.mark.parametrize("has_hook", [False, True])
def test_an_encoder_computes_no_padding_unless_a_hook_would_see_that(
    monkeypatch, lengths, has_hook
):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model = nn.TransformerEncoder(layer, 2, nn.LayerNorm(32))
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    (model, stock), x, shapes = pair(model), torch.randn(3, 5, 32), []
    padding, norm = torch.arange(5) >= torch.tensor(lengths)[:, None], _norms._EAGER["layer_norm"]
    monkeypatch.setitem(
        _norms._EAGER, "layer_norm", lambda x, *args: shapes.append(x.shape) or norm(x, *args)
    )
    if has_hook:
        model.layers[1].linear1.register_forward_hook(lambda *unused: None)
    assert_near(*(m(x, src_key_padding_mask=padding) for m in (model, stock)))
    assert shapes[:5] == [x.shape if has_hook else (1, sum(lengths), 32)] * 4 + [x.shape]
