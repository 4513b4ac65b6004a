"""Changing what a module does by giving it a subclass of its own class, under the same name.

Its parameters, hooks and attributes stay where they are, and so does whatever refers to it. A
subclass keeps all its settings itself, so copies and slices of a module need no state of ours.
"""

from functools import cache, wraps
from typing import Any, ClassVar

from torch import nn


class Taken(nn.Module):
    """The base of every such subclass."""

    _attnkit_stock: ClassVar[Any]
    _attnkit_recipe: ClassVar[tuple[Any, ...]]  # the arguments of `subclass`
    _attnkit_precision: ClassVar[str | None]
    _attnkit_forward: ClassVar[Any]  # if the kind has a forward: what the subclass was given
    _attnkit_original: ClassVar[Any]  # and the stock one that it stands in for

    @classmethod
    def _attnkit_members(cls, stock: type, precision: str | None, *details: Any) -> dict[str, Any]:
        """What the subclass of `stock` gets besides this class's own members."""
        return {}

    def __reduce_ex__(self, protocol: Any) -> Any:
        if "_attnkit_recipe" not in vars(type(self)):  # someone else's subclass of ours
            return super().__reduce_ex__(protocol)
        return _blank, self._attnkit_recipe, self.__getstate__()


def unless_patched(stock: Any, name: str, original: Any, own: Any) -> Any:
    """A method that runs `own` while the stock class has `original`, and otherwise what it has."""

    @wraps(original or own)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        current = getattr(stock, name)
        return (own if current is original else current)(self, *args, **kwargs)

    return method


def _original_forward(stock: Any) -> Any:
    """None if a library's forward has been patched, as it may be when a pickle is loaded."""
    home = next(base for base in stock.__mro__ if "forward" in vars(base)).__module__
    is_patched = home.startswith(("torch.", "transformers.")) and home_of(stock.forward) != home
    return None if is_patched else stock.forward


def runs_as(kind: type[Taken], module: Any) -> bool:
    """Whether the forward of the module's class is, at this moment, that of such a kind."""
    own: Any = type(module)
    if not isinstance(module, kind) or own.forward is not own._attnkit_forward:
        return False
    return own._attnkit_stock.forward is own._attnkit_original


def subclass(kind: Any, stock: Any, precision: str | None, *details: Any) -> type[Taken]:
    return _subclass(stock.forward, kind, stock, precision, *details)


@cache
def _subclass(
    forward: Any, kind: type[Taken], stock: type, precision: str | None, *details: Any
) -> type[Taken]:
    """Each `forward` that `stock` has had gets its own."""
    members = {
        "__module__": stock.__module__,
        "__qualname__": stock.__qualname__,
        "__doc__": stock.__doc__,
        "_attnkit_stock": stock,
        "_attnkit_recipe": (kind, stock, precision, *details),
        "_attnkit_precision": precision,
    }
    if kind.forward is not Taken.forward:
        original = members["_attnkit_original"] = _original_forward(stock)
        own = unless_patched(stock, "forward", original, kind.forward)
        members["forward"] = members["_attnkit_forward"] = own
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
