"""Linear layers, and the embeddings that are tied to them."""

from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from attnkit._core import eager_layer
from attnkit.torch._classes import Taken, home_of
from attnkit.torch._library import is_plain
from attnkit.torch._products import project, project_eagerly
from attnkit.torch._weight import PackedWeight, become, pack


class Holder(Taken):
    """A module with a PackedWeight among its own parameters."""

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Holds plain tensors, which alias the weights as usual."""
        earlier = len(kwargs.get("destination") or ())
        state = super().state_dict(*args, **kwargs)
        for name, value in list(islice(state.items(), earlier, None)):
            if isinstance(value, PackedWeight) and not isinstance(value, nn.Parameter):
                state[name] = value if value.is_traced() else value.floats()
        return state

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Convert in place, so that ties hold. A weight that can be packed again is."""
        own: dict[str, Any] = self._parameters
        packed = {name: x for name, x in own.items() if isinstance(x, PackedWeight)}
        for weight in packed.values():
            with torch.no_grad():
                converted = fn(weight)
            if converted is not weight:
                settings = weight.store.settings()
                become(weight, converted)
                del converted  # or it would count as an alias
                if is_plain(weight):
                    pack(weight, *settings)
        own.update(dict.fromkeys(packed))
        try:
            return super()._apply(fn, recurse)
        finally:
            own.update(packed)


class Linear(Holder):
    """`torch.nn.Linear`."""

    _attnkit_transposed: ClassVar[bool] = False

    def forward(self, input: Tensor) -> Tensor:
        own, out = self._parameters, None  # far quicker than attributes
        if type(input) is Tensor and not is_dynamo_compiling():
            out = eager_layer(input, own, PackedWeight, self._attnkit_transposed, ())
        if out is None and "weight" in own and "bias" in own:  # pruning makes either an attribute
            transposed, precision = self._attnkit_transposed, self._attnkit_precision
            out = project_eagerly(input, own["weight"], own["bias"], transposed, precision, ())
            if out is None:
                out = project(input, own["weight"], own["bias"], transposed, precision)
        return self._attnkit_stock.forward(self, input) if out is None else out


class Conv1D(Linear):
    """transformers' linear layer with a [K,N] weight."""

    _attnkit_transposed = True

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)


def layer_kind(stock: Any) -> type[Linear] | None:
    """The kind of a class of linear layers, whatever its forward."""
    if issubclass(stock, nn.Linear):
        return Linear
    names = {(base.__module__, base.__name__) for base in stock.__mro__}
    return Conv1D if ("transformers.pytorch_utils", "Conv1D") in names else None


def has_stock_forward(stock: Any) -> bool:
    origin = home_of(stock.forward), getattr(stock.forward, "__qualname__", None)
    return origin in (
        ("torch.nn.modules.linear", "Linear.forward"),
        ("transformers.pytorch_utils", "Conv1D.forward"),
    )
