"""What accelerate fuses and takes over, and what only looks as if it could."""

import copy
import linecache
import pickle
import runpy
from functools import wraps

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional

from attnkit import _core
from attnkit.torch import accelerate, report
from torch_models import (
    Block,
    assert_near,
    operators_of,
    pair,
    tiny,
)

pytestmark = pytest.mark.filterwarnings("ignore")

SOURCE = """
import torch
from torch import nn
from torch.nn import functional as F

class Case(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(32, 32), nn.Linear(32, 32)
        self.act, self.scale = nn.ReLU(), 0.5

    def advance(self, x):
        self.scale += 1
        return x

    def forward(self, x):
        {}
"""
HEADS = "view(2, 3, 4, 8).transpose(1, 2)"


@pytest.fixture(autouse=True)
def no_grad():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def case(folder, body):
    path = folder / "case.py"
    path.write_text(SOURCE.format(body.replace("; ", "\n        ")))
    return runpy.run_path(str(path))["Case"]()


def test_a_block_takes_five_products_and_no_elementwise_pass():
    names = operators_of(accelerate(Block().eval()), torch.randn(2, 3, 64))
    assert names.count("attnkit::linear") == 5
    assert "attnkit::scaled_dot_product_attention" in names
    assert not {"add", "mul", "silu"} & set(names)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("return x + F.gelu(self.a(x), approximate='tanh') * self.scale", ""),
        ("h = self.a(x); g = torch.tanh(h); return self.b(g) * x", ""),
        ("h = F.dropout(self.a(x), p=0.5, training=self.training); return self.act(h)", ""),
        ("h = self.a(x); return self.act(h) + h", "relu add"),
        ("h = self.a(x); g = self.act(h); return torch.cat([g, h])", "relu"),
        ("h = self.a(x); g = self.act(h); h += 1; return torch.cat([g, h])", "relu"),
        ("h = self.a(x); g = self.act(h); h = g.sin(); return h", ""),
        ("h = self.a(x); x.mul_(2); return h + x", "add"),
        ("h = self.a(x); return self.b(x.mul_(2)) + h", ""),
        ("h = self.a(x); x = x + 1; return h * x", "add mul"),
        ("y = torch.ones(5, 1, 1, 1); return self.a(x) + y", "add"),
        ("return self.scale * self.a(self.advance(x))", "mul"),
        ("h = self.a(self.advance(x)); return self.scale * h", "mul"),
        ("y = x.double(); return self.a(x) + y", "add"),
        ("torch.manual_seed(0); return F.dropout(self.a(x), p=0.5)", "mul"),
        (
            "h = x; for _ in 1, 2:;   g = h;   h = self.a(h);   x = self.act(h); return g",
            "relu",
        ),
        (f"x = self.a(x).{HEADS}; y = self.b(x.transpose(1, 2).flatten(2)).{HEADS}; return y", ""),
        ("q = self.a(x).view(6, 32); k = self.b(x).view(6, 32); return q.view(-1), k.view(-1)", ""),
    ],
)
def test_only_what_is_the_same_is_fused(tmp_path, body, left):
    (model, stock), x = pair(case(tmp_path, body)), torch.randn(2, 3, 32)
    # torch's tolerances for float32, which the products are in, whatever the result's dtype.
    torch.testing.assert_close(model(x.clone()), stock(x.clone()), rtol=1.3e-6, atol=1e-5)
    assert {"relu", "gelu", "tanh", "add", "mul"} & {*operators_of(model, x)} == {*left.split()}


CHANGES = {
    "activation": lambda block: setattr(block, "act", nn.Softsign()),
    "layer": lambda block: setattr(block, "k", nn.Sequential(block.v, nn.Tanh())),
    "same layer twice": lambda block: setattr(block, "k", block.v),
    "layers swapped": lambda block: block._modules.update(k=block.v, v=block.k),
    "forward": lambda block: setattr(block.o, "forward", torch.sin),
    "activation's forward": lambda block: setattr(block.act, "forward", torch.sin),
    "eps": lambda block: setattr(block.norm, "eps", 1.0),
    "called alone": lambda block: block.k(torch.ones(64)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=list(CHANGES))
def test_a_later_change_to_the_module_takes_effect(change):
    (model, stock), x = pair(Block()), torch.randn(2, 3, 64)
    change(model), change(stock)
    assert_near(model(x), stock(x))


def test_a_later_patch_of_the_class_takes_effect(monkeypatch):
    model = accelerate(Block().eval())
    monkeypatch.setattr(Block, "forward", lambda self, x: "patched")
    assert model(None) == "patched"


@pytest.mark.parametrize(
    "kind",
    [
        nn.Linear,
        nn.LayerNorm,
        nn.RMSNorm,
        nn.MultiheadAttention,
        nn.TransformerEncoder,
        nn.Sequential,
    ],
)
@pytest.mark.parametrize("is_earlier", [True, False])
def test_a_patch_of_one_of_torchs_classes_takes_effect(monkeypatch, kind, is_earlier):
    original = kind.forward

    @wraps(original)
    def patched(self, x, *args, **kwargs):
        return original(self, x.square(), *args, **kwargs)

    if is_earlier:
        monkeypatch.setattr(kind, "forward", patched)
    monkeypatch.setattr(torch.backends.mha, "get_fastpath_enabled", lambda: False)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 1)
    model, stock = pair(nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.RMSNorm(32), encoder))
    monkeypatch.setattr(kind, "forward", patched)
    x = torch.randn(3, 5, 32)
    assert_near(model(x), stock(x))


def test_a_later_patch_gets_the_callers_arguments(monkeypatch):
    model = accelerate(nn.MultiheadAttention(32, 4).eval())
    monkeypatch.setattr(nn.MultiheadAttention, "forward", lambda self, *a, **k: (a, k))
    assert model(1, scale=2) == ((1,), {"scale": 2})


def test_a_later_patch_takes_effect_in_a_compiled_model(monkeypatch):
    (model, stock), x = pair(Block()), torch.randn(1, 3, 64)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert_near(compiled(x), stock(x))
    monkeypatch.setattr(nn.LayerNorm, "forward", lambda self, x: -x)
    assert_near(compiled(x), stock(x))


def test_a_pickle_that_is_loaded_under_a_patch_runs_it(monkeypatch):
    saved, x = pickle.dumps(accelerate(nn.Linear(32, 32).eval())), torch.randn(3, 32)
    with monkeypatch.context() as patches:
        patches.setattr(nn.Linear, "forward", lambda self, x: -x)
        assert torch.equal(pickle.loads(saved)(x), -x)
    assert operators_of(pickle.loads(saved), x) == ["attnkit::linear"]


def test_a_shallow_copy_and_a_slice_use_their_own_parts():
    (model, stock), x = pair(tiny()), torch.randn(3, 64)
    assert_near(model.mlp[:2](x), stock.mlp[:2](x))
    layer = copy.copy(model.mlp[0])
    layer._parameters = {"weight": torch.eye(64), "bias": None}
    assert torch.equal(layer(x), x)


def test_a_source_file_that_has_changed_is_not_used(tmp_path):
    model, x = case(tmp_path, "return self.a(x) * 2.0"), torch.randn(3, 32)
    case(tmp_path, "return self.a(x) * 3.0")
    linecache.checkcache()
    model, stock = pair(model)
    assert_near(model(x), stock(x))
    assert "source of its forward cannot be read" in report(model)[0].detail


def doubled(function):
    @wraps(function)
    def wrapper(self, x):
        return 2 * function(self, x)

    return wrapper


class Decorated(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Identity())
        self.fc, self.__gain = nn.Linear(32, 32), 3.0

    @doubled
    def forward(self, x):
        return functional.relu(self.fc(super().forward(x))) * self.__gain


def test_decorators_super_and_private_names_are_kept():
    (model, stock), x = pair(Decorated()), torch.randn(3, 32)
    assert_near(model(x), stock(x))
    assert "relu" not in operators_of(model, x)


class Helped(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32)

    def part(self, x):
        return functional.relu(self.fc(x))

    def forward(self, x):
        return torch.cat(list(map(self.part, x.split(2))))


def test_a_method_that_forward_names_is_fused_until_it_is_patched(monkeypatch):
    (model, stock), x = pair(Helped()), torch.randn(3, 32)
    assert_near(model(x), stock(x))
    assert "relu" not in operators_of(model, x)
    monkeypatch.setattr(Helped, "part", lambda self, x: -x)
    assert torch.equal(model(x), -x)


class Scaled(nn.Linear):
    def forward(self, x):
        return functional.linear(x, 2 * self.weight)


class Centred(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x) - 1


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32)

    def forward(self, x):
        return self.fc(x) @ self.fc.weight + functional.linear(x, self.fc.weight[:1])


def test_the_report_says_what_is_left_and_why():
    model = nn.Sequential(
        Scaled(32, 32),
        Centred(32),
        nn.utils.parametrizations.weight_norm(nn.Linear(32, 32)),
        nn.LayerNorm((3, 32)),
        nn.Conv1d(3, 3, 1),
        Reader(),
        nn.Linear(32, 32),
    )
    model[6].forward = torch.sin
    (model, stock), x = pair(model, weights="q8_0"), torch.randn(2, 3, 32)
    assert_near(model(x), stock(x))
    assert {e.name: e.detail for e in report(model) if not e.taken and "." not in e.name} == {
        "0": "its class has a forward of its own",
        "1": "its forward is not a known formula",
        "2": "it is parametrized",
        "3": "it spans several axes",
        "4": "attnkit has no operator for it",
        "6": "its forward was replaced",
    }
    assert "joins q, k, v; fuses o with dropout, add x" in str(report(accelerate(tiny())))
    assert not any(entry.taken for entry in report(tiny()))


@pytest.mark.parametrize(
    ("formula", "is_taken"),
    [
        (lambda s, x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + s.eps) * s.weight, True),
        (
            lambda s, x: (s.eps + (x * x).mean(dim=-1, keepdim=True)) ** -0.5 * x * (s.weight + 1),
            True,
        ),
        (lambda s, x: x * torch.rsqrt(x.pow(2).mean(0, keepdim=True) + s.eps) * s.weight, False),
        (lambda s, x: x * (x.pow(2).mean(-1, True) + s.eps).rsqrt() * (s.weight + 2), False),
        (lambda s, x: x * (x.half().pow(2).mean(-1, True) + s.eps).rsqrt() * s.weight, False),
        (
            lambda s, x: (
                x if s.training else x * (x.pow(2).mean(-1, True) + s.eps).rsqrt() * s.weight
            ),
            False,
        ),
    ],
)
def test_a_written_out_rms_norm(formula, is_taken):
    model = type("MyRMSNorm", (nn.Module,), {"forward": formula})()
    model.weight, model.eps = nn.Parameter(torch.randn(32)), 1e-6
    (model, stock), x = pair(model), torch.randn(3, 32)
    model.eps = stock.eps = 0.5
    assert_near(model(x), stock(x))
    assert ("attnkit::rms_norm" in operators_of(model, x)) == is_taken


class TransposedStream(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(64, 64)

    def forward(self, residual, y):
        y = residual + y
        return y, y + self.fc(y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("y_shape", [(2, 300, 64), (300, 64)])
def test_a_transposed_residual_keeps_its_bits_and_strides(monkeypatch, dtype, y_shape):
    (model, stock), copies, copy = pair(TransposedStream().to(dtype)), [], _core.copy
    monkeypatch.setattr(_core, "copy", lambda *args: copies.append(0) or copy(*args))
    x, y = torch.randn(2, 64, 300, dtype=dtype).mT, torch.randn(y_shape, dtype=dtype)
    x[0, 0], y.view(-1)[:64] = 0, 1e-39  # subnormal
    (first, second), (expected, _) = model(x, y), stock(x, y)
    assert torch.equal(first, expected)
    assert torch.equal(second, expected + model.fc(expected))
    assert first.stride() == second.stride() == expected.stride() == x.stride()
    assert len(copies) == 1 + (y.shape == x.shape)


def test_a_sum_with_a_transposed_residual_keeps_its_gradient():
    model, x = accelerate(TransposedStream().eval()), torch.randn(2, 64, 300).mT
    y = torch.randn(2, 300, 64, requires_grad=True)
    with torch.enable_grad():
        model(x, y)[0].sum().backward()
    assert torch.equal(y.grad, torch.ones_like(y))
