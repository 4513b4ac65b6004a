"""torch cannot see the operators, so whatever would need to is refused."""

import numpy as np
import pytest

import attnkit
from arrays import assert_same

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

X = torch.linspace(-1, 1, 48).reshape(1, 2, 3, 8)
ARRAY = X.numpy()
USES = {
    "first": lambda t: attnkit.attention(t, t, t),
    "after NumPy": lambda t: attnkit.attention(ARRAY, t, t),
    "out": lambda t: attnkit.copy(ARRAY, t),
    "floats": lambda t: attnkit.attention(ARRAY, ARRAY, ARRAY, sinks=t[0, :, 0, 0]),
    "in a list": lambda t: attnkit.attention(ARRAY, ARRAY, ARRAY, sinks=[t.sum(), 1.0]),
    "scalar": lambda t: attnkit.attention(ARRAY, ARRAY, ARRAY, scale=t.max()),
}
uses = pytest.mark.parametrize("use", USES.values(), ids=list(USES))


@uses
@pytest.mark.parametrize("options", [{}, {"pre_dispatch": True}, {"tracing_mode": "symbolic"}])
def test_make_fx(use, options):
    with pytest.raises(TypeError, match=r"is being traced.*make_fx"):
        make_fx(use, **options)(X.clone())


@uses
def test_jit_trace(use):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this torch has no torch.jit.trace")
    with pytest.raises(TypeError, match="is being traced"):
        torch.jit.trace(use, X.clone())


def test_export():
    class Layer(torch.nn.Module):
        def forward(self, x):
            return attnkit.attention(x, x, x)

    with pytest.raises(TypeError, match=r"^q: is being traced.*torch\.export"):
        torch.export.export(Layer(), (X,))


def test_a_dispatch_mode():
    with FlopCounterMode(display=False), pytest.raises(TypeError, match="dispatch modes"):
        attnkit.attention(X, X, X)


@uses
def test_a_tangent(use):
    with torch.no_grad(), forward_ad.dual_level():
        dual = forward_ad.make_dual(X.clone(), torch.ones_like(X))
        with pytest.raises(ValueError, match="has a forward-mode tangent"):
            use(dual)
        assert_same(use(dual.detach()), use(X.clone()))


def test_a_scalar_that_requires_grad():
    with pytest.raises(ValueError, match=r"^scale: requires grad"):
        attnkit.attention(X, X, X, scale=torch.ones((), requires_grad=True))


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: torch.func.functionalize(f)(X),
        lambda f: torch.func.jvp(f, (X,), (X,)),
        lambda f: torch.func.grad(f)(X),
    ],
    ids=["functionalize", "jvp", "grad"],
)
@pytest.mark.parametrize("use", [USES["first"], lambda _: attnkit.attention(X, X, X)])
def test_transforms(transform, use):
    with pytest.raises(TypeError, match=r"torch\.func"):
        transform(use)


def test_numpy_alone_is_a_constant_of_the_trace():
    def scaled(t):
        return t * float(np.sum(attnkit.attention(ARRAY, ARRAY, ARRAY, scale=2)))

    assert_same(make_fx(scaled)(X)(X + 1), scaled(X + 1))
