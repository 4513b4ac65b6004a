"""Modules that call linear layers or PyTorch's attention, with those calls fused."""

import inspect
import sys
from functools import cache, wraps
from types import FunctionType
from typing import Any, NamedTuple

from torch import nn

from attnkit.torch import _fused_calls as calls
from attnkit.torch._classes import Taken, stock_class
from attnkit.torch._layers import Linear
from attnkit.torch._rewrite import Rewriter
from attnkit.torch._source import edited


class Rewritten(NamedTuple):
    original: Any
    forward: Any  # None if nothing was changed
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


def parent_details(module: nn.Module) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The names of its linear layers and of its activations. None if it has nothing to fuse."""
    _learn_activations()
    inner = inspect.unwrap(stock_class(module).forward)
    if not isinstance(inner, FunctionType) or hasattr(module, "save_pretrained"):
        return None  # transformers keeps tables by the class of a whole model
    members = (vars(module) | module._modules).items()
    layers = tuple(name for name, member in members if isinstance(member, Linear))
    steps = tuple(name for name, member in members if calls.step_of(member, {}) is not None)
    names = set(inner.__code__.co_names)
    attention = nn.functional.scaled_dot_product_attention
    attends = attention.__name__ in names or any(
        inner.__globals__.get(n) is attention for n in names
    )
    return (layers, steps) if attends or names.intersection(layers) else None


def rewritten(module: nn.Module, details: Any) -> Rewritten:
    return _rewritten(stock_class(module).forward, *details)


class Parent(Taken):
    """A module whose forward is rewritten."""

    _attnkit_chain = staticmethod(calls.chain)
    _attnkit_together = staticmethod(calls.together)
    _attnkit_rotate = staticmethod(calls.rotate)
    _attnkit_attend = staticmethod(calls.attend)

    @classmethod
    def _attnkit_members(cls, stock: Any, *details: Any) -> dict[str, Any]:
        _learn_activations()
        original, fused, changes, _ = _rewritten(stock.forward, *details)

        @wraps(original)
        def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
            chosen = fused if stock.forward is original else stock.forward  # it may be patched
            return chosen(self, *args, **kwargs)

        return {"forward": forward, "_attnkit_rotaries": changes.rotaries} if fused else {}


def sequence_runs(modules: list[Any]) -> list[list[Any]]:
    """The modules in order, with each linear layer followed by those that it can take along."""
    runs: list[list[Any]] = []
    for module in modules:
        if runs and isinstance(runs[-1][0], Linear) and calls.step_of(module, {}) is not None:
            runs[-1].append(module)
        else:
            runs.append([module])
    return runs


class Sequential(Taken):
    """`torch.nn.Sequential`."""

    @classmethod
    def _attnkit_members(cls, stock: Any, *details: Any) -> dict[str, Any]:
        _learn_activations()
        return {}

    def forward(self, input: Any) -> Any:
        for run in sequence_runs(list(self)):  # type: ignore[call-overload]
            operations: list[Any] = [("call", module, {}) for module in run[1:]]
            input = calls.chain(run[0], input, *operations) if operations else run[0](input)
        return input
