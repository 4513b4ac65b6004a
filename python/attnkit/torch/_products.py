"""The product of a linear layer, or of several side by side, on packed or plain weights."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling, is_dynamo_compiling

from attnkit import PackedWeights, _core
from attnkit._core import eager_heads, eager_linear
from attnkit.torch._layer_operators import paired_steps
from attnkit.torch._library import (
    autocast_dtype,
    define,
    hosted,
    is_plain,
    is_transformed,
    without_gradient,
)
from attnkit.torch._store import Store, joined_operand
from attnkit.torch._weight import HANDLERS, PackedWeight

_OPTIONS = (
    "Tensor? bias, bool transposed, str? precision, str[]? epilogue, Tensor[] operands, "
    "int? third=None"
)


def _multiply_third(
    x: Tensor, weight: Store | Tensor, bias: Tensor | None, precision: str | None, third: int
) -> Tensor:
    """On a third of the rows of `weight` and of `bias`, as in cross-attention."""
    own_bias = None if bias is None else bias.chunk(3)[third]
    if isinstance(weight, Store):
        if packed := weight.third(third):
            return _core.linear(x, packed, own_bias, None, None)
        if packed := weight.operand():
            return _core.linear(x, packed, bias, None, None).chunk(3, -1)[third].contiguous()
        weight = weight.values()
    return _core.linear(x, weight.chunk(3)[third], own_bias, None, precision)


def _multiply(
    x: Tensor,
    weights: Sequence[Store | Tensor],
    bias: Tensor | None,
    transposed: bool,
    precision: str | None,
    epilogue: list[str] | None,
    operands: list[Tensor],
    third: int | None = None,
) -> Tensor:
    if third is not None:
        if epilogue or transposed or len(weights) > 1 or weights[0].shape[0] % 3:
            raise ValueError("third: needs one [3N,K] weight, and no epilogue")
        return _multiply_third(x, weights[0], bias, precision, third)
    stores = [w for w in weights if isinstance(w, Store) and w.transposed == transposed]
    b: Tensor | PackedWeights | None = None
    if len(stores) == len(weights):
        b = stores[0].operand() if len(stores) == 1 else joined_operand(stores)
    if b is None and len(weights) > 1:
        sizes = [w.shape[transposed] for w in weights]
        biases = [None] * len(sizes) if bias is None else bias.split(sizes)
        if epilogue:
            raise ValueError("epilogue: is given for several weights, but applies only to one")
        parts = zip(weights, biases, strict=True)
        return torch.cat(
            [_multiply(x, [w], b, transposed, precision, [], []) for w, b in parts], -1
        )
    if b is None:
        b = weights[0].values() if isinstance(weights[0], Store) else weights[0]
        b = b.t() if transposed else b
    else:
        precision = None  # packed weights know their own
    return _core.linear(x, b, bias, paired_steps(epilogue, operands), precision)


def _width(weights: list[Tensor], transposed: bool, third: int | None) -> int:
    return sum(weight.shape[transposed] for weight in weights) // (1 if third is None else 3)


@define(f"linear(Tensor x, Tensor[] weights, {_OPTIONS}) -> Tensor", _multiply)
def _shape(
    x: Tensor, weights: list[Tensor], transposed: bool, third: int | None, **unused: Any
) -> Tensor:
    return x.new_empty((*x.shape[:-1], _width(weights, transposed, third)))


def _multiply_stored(tokens: list[Tensor], width: int, **arguments: Any) -> Tensor:
    return _multiply(weights=[Store.named(token) for token in tokens], **arguments)


@define(
    f"stored_linear(Tensor x, Tensor[] tokens, SymInt width, {_OPTIONS}) -> Tensor",
    _multiply_stored,
)
def _stored_shape(x: Tensor, width: int, **unused: Any) -> Tensor:
    return x.new_empty((*x.shape[:-1], width))


def _on_packed(x: Tensor, weights: list[Tensor], *options: Any) -> Any:
    packed = [weight for weight in weights if isinstance(weight, PackedWeight)]
    if len(packed) < len(weights) or isinstance(x, PackedWeight):
        return NotImplemented
    if not packed[0].is_traced():
        return hosted(_multiply, x, [weight.store for weight in packed], *options)
    width = _width(weights, options[1], options[5] if len(options) > 5 else None)
    return torch.ops.attnkit.stored_linear(x, [weight.token for weight in packed], width, *options)


_linear: Callable[..., Tensor] = torch.ops.attnkit.linear.default
HANDLERS[_linear] = _on_packed


def _fits(x: Tensor, weight: Tensor | None, transposed: bool, dtype: torch.dtype | None) -> bool:
    """Whether the library has a kernel for it, and the stock layer would not raise an error."""
    if weight is None or not is_plain(x) or weight.ndim != 2 or not 1 <= x.ndim <= 6:
        return False
    if is_transformed():
        return False
    if not is_plain(weight, PackedWeight) or x.shape[-1] != weight.shape[not transposed]:
        return False
    return dtype is not None or x.dtype == weight.dtype


def project_eagerly(
    x: Any, weight: Any, bias: Any, transposed: bool, precision: str | None, steps: tuple[Any, ...]
) -> Tensor | None:
    """The usual product, without the dispatcher. None for any other, and in a graph.

    An operand among `steps` has to leave the result's shape, dtype and strides as they are.
    """
    if is_dynamo_compiling() or type(x) is not Tensor:  # the binding declines other tracers
        return None
    b: Any = weight
    if type(weight) is PackedWeight:
        store = getattr(weight, "store", None)
        if store is None or x.dtype is not store.dtype or store.transposed is not transposed:
            return None
        if b := store.operand():
            precision = None  # packed weights know their own
        else:
            b, precision = store.by_row(store.values()), store.precision
    elif type(weight) is not nn.Parameter or weight.ndim != 2:
        return None
    elif transposed:
        b = weight.t()
    out: Tensor | None = eager_linear(x, weight, b, bias, steps, precision)
    if out is None:
        operands = [step[-1] for step in steps]
        out = without_gradient(eager_linear, (x, weight, b, bias, steps, precision), *operands)
    return out


def project(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    transposed: bool,
    precision: str | None,
    steps: Sequence[Any] = (),
    third: int | None = None,
) -> Tensor | None:
    """A layer's product with gemm's epilogue, as an operator. None if it is left to PyTorch.

    `third` selects that third of the rows of an [N,K] weight and of its bias, and takes no steps.
    """
    dtype = autocast_dtype()
    if not _fits(x, weight, transposed, dtype) or not (bias is None or is_plain(bias)):
        return None
    x = x if dtype is None else x.to(dtype)
    names = [step if isinstance(step, str) else step[0] for step in steps]
    operands = [step[1] for step in steps if not isinstance(step, str)]
    operands = [
        y if isinstance(y, Tensor) else x.new_full((), y, dtype=torch.float32) for y in operands
    ]
    return _linear(x, [weight], bias, transposed, precision, names or None, operands, third)


def project_together(
    x: Tensor, weights: list[Any], biases: list[Any], transposed: bool, precision: str | None
) -> Tensor | None:
    """The products of packed layers side by side, or None if each needs its own."""
    if not all(type(weight) is PackedWeight and weight.dtype == x.dtype for weight in weights):
        return None
    dtype, bias = autocast_dtype(), None
    if dtype is not None and x.dtype not in (dtype, torch.float32):
        return None  # under autocast, torch.cat refuses the other 16-bit type
    if any(part is not None for part in biases):
        pairs = zip(weights, biases, strict=True)
        bias = torch.cat([x.new_zeros(w.shape[transposed]) if b is None else b for w, b in pairs])
    if not is_compiling() and dtype is None and weights[0].store.transposed is transposed:
        b = joined_operand([weight.store for weight in weights])
        if b is None:
            return None
        arguments = x, weights[0], b, bias, (), None
        out: Tensor | None = without_gradient(eager_linear, arguments, *weights[1:])
        if out is not None or (out := eager_linear(*arguments)) is not None:
            return out
    if not all(_fits(x, weight, transposed, dtype) for weight in weights):
        return None
    x = x if dtype is None else x.to(dtype)
    return _linear(x, weights, bias, transposed, precision, None, [])


def project_to_heads(
    x: Tensor, layers: list[tuple[Any, Any, int]], stores: list[Store], head_size: int
) -> Sequence[Tensor] | None:
    """Each (weight, bias, width) applied to x [B,T,K], as [B,H,T,head_size]. Not for a graph."""
    b = joined_operand(stores)
    out = None if b is None else eager_heads(x, layers, b, head_size)
    if out is None:
        return None
    parts: Sequence[Tensor] = out.unsafe_split_with_sizes([x[2] // head_size for x in layers], 1)
    return parts
