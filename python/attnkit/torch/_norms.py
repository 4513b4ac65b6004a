"""Layer norm and RMS norm over the last axis."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from attnkit import _core
from attnkit.torch._classes import Taken, has_forward_of, stock_class
from attnkit.torch._library import is_plain, is_transformed, without_gradient
from attnkit.torch._norm_formulas import rms_formula

_EAGER = {"layer_norm": _core.eager_layer_norm, "rms_norm": _core.eager_rms_norm}


def _normalise(name: str, x: Tensor, eps: Any, size: Any, *affine: Tensor | None) -> Any:
    """None if it is left to PyTorch, whose rules for mixed dtypes and other shapes then apply."""
    if len(size) != 1:
        return None
    if not is_dynamo_compiling():
        out = _EAGER[name](x, size[0], eps, *affine)
        if out is None:
            out = without_gradient(_EAGER[name], (x, size[0], eps, *affine))
        if out is not None:
            return out
    if not all(part is None or is_plain(part) for part in affine) or not is_plain(x):
        return None
    if x.shape[-1:] != size or any(part is not None and part.dtype != x.dtype for part in affine):
        return None
    if is_transformed() or x.ndim > 6 or type(eps) is not float or not 2e-38 < eps < 1e38:
        return None
    return getattr(torch.ops.attnkit, name)(x, *affine, eps)


def _parameter(module: nn.Module, name: str) -> Any:
    own = module._parameters  # far quicker than an attribute
    return own[name] if name in own else getattr(module, name)


class LayerNorm(Taken):
    """`torch.nn.LayerNorm`."""

    def forward(self, input: Tensor) -> Any:
        own: Any = self
        weight, bias = _parameter(self, "weight"), _parameter(self, "bias")
        out = _normalise("layer_norm", input, own.eps, own.normalized_shape, weight, bias)
        return self._attnkit_stock.forward(self, input) if out is None else out


class RMSNorm(Taken):
    """`torch.nn.RMSNorm`."""

    def forward(self, x: Tensor) -> Any:
        own: Any = self
        out = None
        if own.eps is not None or x.dtype == torch.float32:
            eps = torch.finfo(torch.float32).eps if own.eps is None else own.eps
            out = _normalise("rms_norm", x, eps, own.normalized_shape, _parameter(self, "weight"))
        return self._attnkit_stock.forward(self, x) if out is None else out


class WrittenOutRMSNorm(Taken):
    """A module whose forward spells out RMS norm, as each of transformers' models has."""

    _attnkit_eps: ClassVar[str]
    _attnkit_adds_one: ClassVar[bool]

    @classmethod
    def _attnkit_members(cls, stock: type, precision: str | None, *details: Any) -> dict[str, Any]:
        return {"_attnkit_eps": details[0], "_attnkit_adds_one": details[1]}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        weight: Tensor | None = self._parameters.get("weight")
        if weight is not None and self._attnkit_adds_one:
            # In 16 bits the sum would lose the weight's digits.
            weight = 1 + weight if weight.dtype == torch.float32 else None
        out = None
        if len(args) == 1 and not kwargs and weight is not None:
            eps = getattr(self, self._attnkit_eps)
            out = _normalise("rms_norm", args[0], eps, weight.shape, weight)
        return self._attnkit_stock.forward(self, *args, **kwargs) if out is None else out


def is_norm(module: nn.Module) -> bool:
    """Whether the module looks like one of the two, so that the report should name it."""
    name = type(module).__name__
    return isinstance(module, nn.LayerNorm | nn.RMSNorm) or name.endswith(("LayerNorm", "RMSNorm"))


def norm_recipe(module: nn.Module) -> tuple[Any, ...] | str:
    """The kind of norm with its details, or else why it is none that the library computes."""
    for kind, stock in (LayerNorm, nn.LayerNorm), (RMSNorm, nn.RMSNorm):
        if isinstance(module, stock) and has_forward_of(stock_class(module), stock):
            return (kind,) if len(module.normalized_shape) == 1 else "it spans several axes"
    formula = rms_formula(module, stock_class(module))
    return (WrittenOutRMSNorm, *formula) if formula else "its forward is not a known formula"
