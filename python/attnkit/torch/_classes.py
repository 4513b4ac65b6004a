"""Changing what a module does by giving it a subclass of its own class, under the same name.

Its parameters, hooks and attributes stay where they are, and so does whatever refers to it. A
subclass keeps all its settings itself, so copies and slices of a module need no state of ours.
"""

from functools import cache
from typing import Any, ClassVar

from torch import nn


class Taken(nn.Module):
    """The base of every such subclass."""

    _attnkit_stock: ClassVar[Any]
    _attnkit_recipe: ClassVar[tuple[Any, ...]]  # the arguments of `subclass`
    _attnkit_precision: ClassVar[str | None]

    @classmethod
    def _attnkit_members(cls, stock: type, precision: str | None, *details: Any) -> dict[str, Any]:
        """What the subclass of `stock` gets besides this class's own members."""
        return {}

    def __reduce_ex__(self, protocol: Any) -> Any:
        if "_attnkit_recipe" not in vars(type(self)):  # someone else's subclass of ours
            return super().__reduce_ex__(protocol)
        return _blank, self._attnkit_recipe, self.__getstate__()


@cache
def subclass(kind: type[Taken], stock: type, precision: str | None, *details: Any) -> type[Taken]:
    members = {
        "__module__": stock.__module__,
        "__qualname__": stock.__qualname__,
        "__doc__": stock.__doc__,
        "_attnkit_stock": stock,
        "_attnkit_recipe": (kind, stock, precision, *details),
        "_attnkit_precision": precision,
    }
    members |= kind._attnkit_members(stock, precision, *details)
    return type(stock.__name__, (kind, stock), members)


def _blank(*recipe: Any) -> Taken:
    return object.__new__(subclass(*recipe))


def stock_class(module: nn.Module) -> Any:
    return vars(type(module)).get("_attnkit_stock", type(module))


def home_of(function: Any) -> str | None:
    """The module whose source has it. Unlike `__module__`, `functools.wraps` does not copy this."""
    name: str | None = getattr(function, "__globals__", {}).get("__name__")
    return name


def has_forward_of(stock: Any, base: Any) -> bool:
    """Whether a class runs the forward that `base` was written with: no override, and no patch."""
    return stock.forward is base.forward and home_of(base.forward) == base.__module__


def take(module: nn.Module, kind: Any, precision: str | None, *details: Any) -> None:
    module.__class__ = subclass(kind, stock_class(module), precision, *details)


def why_not_subclassed(module: nn.Module) -> str | None:
    stock = stock_class(module)
    if "forward" in vars(module):
        return "its forward was replaced"
    if nn.utils.parametrize.is_parametrized(module):
        return "it is parametrized"
    copies_itself = stock.__reduce_ex__ is not object.__reduce_ex__ or (
        stock.__reduce__ is not object.__reduce__
    )
    if copies_itself or type(stock).__name__ not in ("type", "ABCMeta"):
        return "its class controls how it is built or copied"
    return None
