"""What a rewritten forward calls in place of a linear layer and the operations after it.

Each call checks, as things are at that moment, that one product computes the same and that no hook
would be passed by. If not, it runs the operations one by one, as they were written.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.nn import functional
from torch.nn.modules import module as modules

from attnkit._core import eager_layer
from attnkit.torch._classes import has_forward_of, runs_as
from attnkit.torch._layers import Linear
from attnkit.torch._library import autocast_dtype, is_plain
from attnkit.torch._products import project, project_eagerly, project_to_heads, project_together
from attnkit.torch._residual import add
from attnkit.torch._rotary import rotated
from attnkit.torch._sdpa import scaled_dot_product_attention
from attnkit.torch._weight import PackedWeight

Steps = tuple[str | tuple[str, float], ...]  # none for an operation that returns its input
MOST_STEPS = 32

_FUNCTIONS: dict[Any, Steps] = {
    functional.relu: ("relu",),
    torch.relu: ("relu",),
    functional.gelu: ("gelu",),
    functional.silu: ("silu",),
    functional.sigmoid: ("sigmoid",),
    torch.sigmoid: ("sigmoid",),
    functional.tanh: ("tanh",),
    torch.tanh: ("tanh",),
}
_GELUS: dict[str, Steps] = {"none": ("gelu",), "tanh": ("gelu_tanh",)}
_QUICK_GELU: Steps = ("mul", 1.702), "silu", ("mul", 1 / 1.702)  # x * sigmoid(1.702 * x)
_TORCHS_ATTENTION = functional.scaled_dot_product_attention

# By forward, so that a subclass or a patch that changes it no longer counts.
_MODULES: dict[Any, Callable[[Any], Steps | None]] = {}


def _learn(kind: Any, find: Callable[[Any], Steps | None]) -> None:
    if has_forward_of(kind, kind):
        _MODULES[kind.forward] = find


_learn(nn.Identity, lambda module: ())
_learn(nn.Dropout, lambda module: None if module.training else ())
_learn(nn.ReLU, lambda module: ("relu",))
_learn(nn.GELU, lambda module: _GELUS.get(module.approximate))
_learn(nn.SiLU, lambda module: ("silu",))
_learn(nn.Sigmoid, lambda module: ("sigmoid",))
_learn(nn.Tanh, lambda module: ("tanh",))


def learn_activations(activations: Any) -> None:
    """Add the modules of `transformers.activations`."""

    def gelu_tanh(module: Any) -> Steps | None:
        is_gelu = getattr(module.act, "func", None) is functional.gelu
        return _GELUS.get(module.act.keywords.get("approximate")) if is_gelu else None

    _learn(activations.GELUTanh, gelu_tanh)
    _learn(activations.GELUActivation, lambda module: steps_of(module.act, {}))
    _learn(activations.NewGELUActivation, lambda module: ("gelu_tanh",))
    _learn(activations.FastGELUActivation, lambda module: ("gelu_tanh",))
    _learn(activations.QuickGELUActivation, lambda module: _QUICK_GELU)
    _learn(activations.SiLUActivation, lambda module: ("silu",))


def may_be_passed_by(module: nn.Module) -> bool:
    """Whether a call of the module runs its class's forward, and nothing else."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or modules._global_forward_hooks
        or modules._global_forward_pre_hooks
        or "forward" in module.__dict__
    )


def steps_of(function: Any, options: dict[str, Any]) -> Steps | None:
    """The epilogue steps that equal `function(x, **options)`, if there are any such."""
    if isinstance(function, nn.Module):
        find = _MODULES.get(type(function).forward)
        return find(function) if find and not options and may_be_passed_by(function) else None
    if function is functional.dropout:
        return () if options.get("training") is False else None
    if function is functional.gelu and list(options) == ["approximate"]:
        return _GELUS.get(options["approximate"])
    for known, steps in _FUNCTIONS.items():
        if function is known and not options:
            return steps
    return None


def _is_our_layer(layer: Any) -> bool:
    if not runs_as(Linear, layer):
        return False
    return "weight" in layer._parameters and "bias" in layer._parameters and may_be_passed_by(layer)


def _is_operand(y: Any, layer: Any, x: Tensor) -> bool:
    """Whether combining it with the layer's result leaves that result's shape and dtype."""
    if type(y) is float:
        return 1e-30 < abs(y) < 1e30
    weight = layer._parameters["weight"]
    if not is_plain(y) or y.dtype != (autocast_dtype() or x.dtype):
        return False
    shape = (*x.shape[:-1], weight.shape[layer._attnkit_transposed])
    return bool(y.shape == shape and y.is_contiguous())  # the result's strides follow y's


def _fused(layer: Any, x: Any, operations: Sequence[Any]) -> Tensor | None:
    if not _is_our_layer(layer) or not isinstance(x, Tensor):
        return None
    steps: list[Any] = []
    for kind, first, second in operations:
        if kind == "call":
            found = steps_of(first, second)
            if found is None:
                return None
            steps += found
            continue
        if kind == "gate":
            if not _is_our_layer(first):
                return None
            kind, first = "mul", first.forward(second)
        steps.append((kind, first))
    if len(steps) > MOST_STEPS:
        return None
    own, transposed, out = layer._parameters, layer._attnkit_transposed, None
    if type(x) is Tensor and not is_dynamo_compiling():
        out = eager_layer(x, own, PackedWeight, transposed, tuple(steps))
    weight, bias, precision = own["weight"], own["bias"], layer._attnkit_precision
    if out is None:
        out = project_eagerly(x, weight, bias, transposed, precision, tuple(steps))
    if out is None and all(type(s) is str or _is_operand(s[1], layer, x) for s in steps):
        out = project(x, weight, bias, transposed, precision, steps)
    return out


def chain(layer: Any, x: Any, *operations: tuple[str, Any, Any]) -> Any:
    """`layer(x)`, then each operation on that value v.

    ("call", f, options)    f(v, **options)
    ("add", y, is_left)     y + v if is_left, else v + y; and likewise "mul"
    ("gate", other, z)      v * other(z)
    """
    out = _fused(layer, x, operations)
    if out is not None:
        return out
    value = layer(x)
    for kind, first, second in operations:
        if kind == "call":
            value = first(value, **second)
        elif kind == "gate":
            value = value * first(second)
        elif kind == "add":
            value = add(first, value) if second else add(value, first)
        else:
            value = first * value if second else value * first
    return value


def together(x: Any, *layers: Any) -> list[Any]:
    """Each layer's result for x. They may be slices of one tensor."""
    is_usual = isinstance(x, Tensor)
    for layer in layers:
        is_usual = is_usual and _is_our_layer(layer) and type(layer) is type(layers[0])
    if is_usual:
        weights = [layer._parameters["weight"] for layer in layers]
        biases = [layer._parameters["bias"] for layer in layers]
        transposed = layers[0]._attnkit_transposed
        out = project_together(x, weights, biases, transposed, layers[0]._attnkit_precision)
        if out is not None:
            sizes = [weight.shape[transposed] for weight in weights]
            # Unlike those of `split`, these may be changed in place with gradients on.
            return list(out.unsafe_split_with_sizes(sizes, -1))
    return [layer(x) for layer in layers]


def _heads(x: Any, shape: Any, layers: Sequence[Any]) -> Sequence[Tensor] | None:
    if type(x) is not Tensor or type(shape) not in (tuple, list) or len(shape) != 4:
        return None
    batch, tokens, heads, size = shape
    if not type(batch) is type(tokens) is type(heads) is type(size) is int:
        return None
    if x.ndim != 3 or x.shape[:2] != (
        batch,
        tokens if tokens != -1 or heads == -1 else x.shape[-2],
    ):
        return None
    parts, stores = [], []
    for layer in layers:
        weight = layer._parameters["weight"] if _is_our_layer(layer) else None
        if type(weight) is not PackedWeight:
            return None
        store = weight.store
        if store.transposed is not layer._attnkit_transposed or heads * size not in (
            -size,
            store.width,
        ):
            return None
        parts.append((weight, layer._parameters["bias"], store.width))
        stores.append(store)
    return (
        project_to_heads(x, parts, stores, size)
        if x.dtype is stores[0].dtype and batch * tokens
        else None
    )


def together_as_heads(x: Any, sizes: tuple[Any, ...], *layers: Any) -> Sequence[Any]:
    """`layer(x).reshape(*sizes).transpose(1, 2)` for each layer."""
    parts = None if is_compiling() else _heads(x, sizes[0] if len(sizes) == 1 else sizes, layers)
    return parts or [part.reshape(*sizes).transpose(1, 2) for part in together(x, *layers)]


def rotate(known: list[Any], function: Any, *tensors: Any) -> Any:
    """`function(q, k, cos, sin)`, which is rotary embedding if it is among the `known`.

    In a graph it stays as it is, for the compiler to fuse.
    """
    out = None
    if not is_compiling() and function in known:
        is_watched = isinstance(function, nn.Module) and not may_be_passed_by(function)
        out = None if is_watched else rotated(tensors)
    return function(*tensors) if out is None else out


def attend(precision: str | None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, which was PyTorch's attention when the forward was rewritten."""
    dropout = args[4] if len(args) > 4 else kwargs.get("dropout_p")
    if function is not _TORCHS_ATTENTION or dropout:
        return function(*args, **kwargs)
    return scaled_dot_product_attention(*args, **kwargs, precision=precision)
