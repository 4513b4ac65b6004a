"""Telling whether a module computes RMS norm, by running its forward on symbols.

A symbol has no values and no shape, and the stand-in for `self` has nothing but the weight, floats
and methods. So a forward that gets to its end does the same for every input and in every state.
"""

import inspect
import re
from types import FunctionType, MethodType
from typing import Any

import torch
from torch import nn

from attnkit.torch._library import FLOATS

# Operands of + and * are sorted.
_ROOT = r"rsqrt\(add\(mean\(square\(x\)\),self\.(?P<eps>\w+)\)\)"
_FORMULA = re.compile(rf"mul\((?P<one>add\(1,weight\),)?mul\({_ROOT},x\)(?(one)|,weight)\)")


class _Symbol:
    """A tensor's formula, without the casts that only widen it or return to the input's dtype."""

    def __init__(self, text: str, dtype: torch.dtype | None, narrowest: torch.dtype) -> None:
        self.text, self.dtype, self._narrowest = text, dtype, narrowest

    def _then(self, name: str) -> "_Symbol":
        return _Symbol(f"{name}({self.text})", self.dtype, self._narrowest)

    def _with(self, name: str, other: Any) -> "_Symbol":
        if not isinstance(other, _Symbol):
            other = _Symbol("1" if other == 1 else "unknown", None, self._narrowest)
        dtypes = {self.dtype, other.dtype} - {None}
        dtype = torch.float32 if len(dtypes) > 1 else self.dtype or other.dtype
        return _Symbol(
            f"{name}({','.join(sorted((self.text, other.text)))})", dtype, self._narrowest
        )

    def to(self, dtype: torch.dtype | None) -> "_Symbol":
        text = self.text if dtype in (torch.float32, self._narrowest) else "unknown"
        return _Symbol(text, dtype, self._narrowest)

    def type_as(self, other: "_Symbol") -> "_Symbol":
        return self.to(other.dtype)

    def float(self) -> "_Symbol":
        return self.to(torch.float32)

    def pow(self, exponent: Any) -> "_Symbol":
        return self._then({2: "square", -0.5: "rsqrt"}[exponent])

    def square(self) -> "_Symbol":
        return self._then("square")

    def rsqrt(self) -> "_Symbol":
        return self._then("rsqrt")

    def mean(self, dim: Any, keepdim: bool = False) -> "_Symbol":
        return self._then("mean" if dim == -1 and keepdim else "unknown")

    def __add__(self, other: Any) -> "_Symbol":
        return self._with("add", other)

    def __mul__(self, other: Any) -> "_Symbol":
        return self.square() if other is self else self._with("mul", other)

    def _refuse(self, *others: Any) -> Any:
        raise TypeError("a symbol has no value, and is never changed in place")

    __radd__, __rmul__, __pow__ = __add__, __mul__, pow
    __bool__ = __eq__ = __ne__ = __iadd__ = __imul__ = __ipow__ = _refuse

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        return getattr(cls, func.__name__)(*args, **kwargs or {})


class _StandIn:
    def __init__(self, module: nn.Module, stock: type, dtype: torch.dtype) -> None:
        self.__module, self.__stock = module, stock
        self.__dtype = dtype

    def __getattr__(self, name: str) -> Any:
        if name == "weight":
            return _Symbol(name, self.__dtype, self.__dtype)
        if type(vars(self.__module).get(name)) is float:
            return _Symbol(f"self.{name}", None, self.__dtype)
        method = inspect.getattr_static(self.__stock, name)
        if name in vars(self.__module) or not isinstance(method, FunctionType):
            raise AttributeError(name)
        return MethodType(method, self)


def rms_formula(module: nn.Module, stock: Any) -> tuple[str, bool] | None:
    """The attribute that holds eps, and whether 1 is added to the weight. None if it is not."""
    weight = module._parameters.get("weight")
    if weight is None or weight.ndim != 1 or len(module._parameters) > 1 or module._modules:
        return None
    texts = set()
    for dtype in FLOATS:
        try:
            out = stock.forward(_StandIn(module, stock, dtype), _Symbol("x", dtype, dtype))
        except Exception:  # the forward needs more than a symbol offers
            return None
        if not isinstance(out, _Symbol) or out.dtype != dtype:
            return None
        texts.add(out.text)
    found = _FORMULA.fullmatch(texts.pop())
    return (found["eps"], bool(found["one"])) if found and not texts else None
