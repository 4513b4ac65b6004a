"""Modules that call linear layers or PyTorch's attention, with those calls fused."""

import inspect
import sys
from functools import cache
from types import FunctionType
from typing import Any, ClassVar, NamedTuple

from torch import nn

from attnkit.torch import _fused_calls as calls
from attnkit.torch._classes import Taken, stock_class, unless_patched
from attnkit.torch._layers import Linear
from attnkit.torch._residual import add
from attnkit.torch._rewrite import Rewriter, is_attention_table
from attnkit.torch._source import edited


class Rewritten(NamedTuple):
    original: Any
    fused: Any  # None if nothing was changed
    changes: Rewriter
    has_source: bool


def _learn_activations() -> None:
    if activations := sys.modules.get("transformers.activations"):
        calls.learn_activations(activations)


@cache
def _rewritten(original: Any, layers: tuple[str, ...], steps: tuple[str, ...]) -> Rewritten:
    changes = Rewriter(layers, steps)
    try:
        return Rewritten(original, edited(original, changes), changes, True)
    except LookupError:
        return Rewritten(original, None, Rewriter((), ()), False)


def _methods(stock: Any) -> dict[str, Any]:
    """`forward`, and the class's own methods that it names."""
    methods = {"forward": stock.forward}
    for name in inspect.unwrap(stock.forward).__code__.co_names:
        method = inspect.getattr_static(stock, name, None)
        is_function = isinstance(method, FunctionType) and isinstance(
            inspect.unwrap(method), FunctionType
        )
        if is_function and not hasattr(nn.Module, name):
            methods[name] = method
    return methods


def _mentions(method: Any, layers: tuple[str, ...]) -> bool:
    """Whether it names one of the layers or attention, so that its source is worth reading."""
    inner, attention = inspect.unwrap(method), nn.functional.scaled_dot_product_attention
    names = set(inner.__code__.co_names)
    named = [inner.__globals__.get(name) for name in names]
    return not names.isdisjoint((*layers, attention.__name__)) or any(
        value is attention or is_attention_table(value) for value in named
    )


def parent_details(module: nn.Module) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The names of its linear layers and of its activations. None if it has nothing to fuse."""
    _learn_activations()
    inner = inspect.unwrap(stock_class(module).forward)
    if not isinstance(inner, FunctionType) or hasattr(module, "save_pretrained"):
        return None  # transformers keeps tables by the class of a whole model
    members = (vars(module) | module._modules).items()
    layers = tuple(name for name, member in members if isinstance(member, Linear))
    steps = tuple(name for name, member in members if calls.steps_of(member, {}) is not None)
    methods = _methods(stock_class(module)).values()
    return (layers, steps) if any(_mentions(method, layers) for method in methods) else None


def rewritten(stock: Any, details: Any) -> dict[str, Rewritten]:
    """What became of each method that may have something to fuse."""
    methods = _methods(stock).items()
    return {name: _rewritten(x, *details) for name, x in methods if _mentions(x, details[0])}


class Parent(Taken):
    """A module whose forward is rewritten, or a method that it names."""

    _attnkit_chain = staticmethod(calls.chain)
    _attnkit_together = staticmethod(calls.together)
    _attnkit_together_as_heads = staticmethod(calls.together_as_heads)
    _attnkit_add = staticmethod(add)
    _attnkit_rotate = staticmethod(calls.rotate)
    _attnkit_attend = staticmethod(calls.attend)
    _attnkit_attentions: ClassVar[dict[Any, Any]]  # what replaces each of transformers' functions

    def _attnkit_interface(self, found: Any) -> Any:
        """The choice is made here, since a model's config may be another model's too."""
        return self._attnkit_attentions.get(found, found)

    @classmethod
    def _attnkit_members(cls, stock: Any, precision: str | None, *details: Any) -> dict[str, Any]:
        _learn_activations()
        members: dict[str, Any] = {"_attnkit_rotaries": []}
        for name, (original, fused, changes, _) in rewritten(stock, details).items():
            if fused:
                members[name] = unless_patched(stock, name, original, fused)
                members["_attnkit_rotaries"] += changes.rotaries
            if changes.looks_up_attention:
                from attnkit._transformers_layers import replacements

                members["_attnkit_attentions"] = replacements(stock, precision)
        return members


def sequence_runs(modules: list[Any]) -> list[list[Any]]:
    """The modules in order, with each linear layer followed by those that it can take along."""
    runs: list[list[Any]] = []
    for module in modules:
        if runs and isinstance(runs[-1][0], Linear) and calls.steps_of(module, {}) is not None:
            runs[-1].append(module)
        else:
            runs.append([module])
    return runs


class Sequential(Taken):
    """`torch.nn.Sequential`."""

    @classmethod
    def _attnkit_members(cls, stock: Any, precision: str | None, *details: Any) -> dict[str, Any]:
        _learn_activations()
        return {}

    def forward(self, input: Any) -> Any:
        for run in sequence_runs(list(self)):  # type: ignore[call-overload]
            operations: list[Any] = [("call", module, {}) for module in run[1:]]
            input = calls.chain(run[0], input, *operations) if operations else run[0](input)
        return input
