"""Registering an operator under `torch.ops.attnkit`, and running the library as torch's guest."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad, profiler

from attnkit import _core

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

FLOATS = (torch.float32, torch.float16, torch.bfloat16)

_PLAIN_CLASSES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_LIBRARY = torch.library.Library("attnkit", "DEF")


class _Host(threading.local):
    threads = 0  # what the library was last told


_host = _Host()


def hosted(function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """Call `function` on torch's thread count. It may call this again, as when it packs."""
    outer, threads = _host.threads, torch.get_num_threads()
    _core.set_host_threads(threads)
    _host.threads = threads
    try:
        return function(*args, **kwargs)
    finally:
        _core.set_host_threads(outer)
        _host.threads = outer


class _WithoutGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, compute: Callable[[], Tensor], *inputs: Tensor) -> Tensor:
        return compute()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> NoReturn:
        _refuse_gradient()


def without_gradient(function: Callable[..., Any], args: tuple[Any, ...], *others: Any) -> Any:
    """A second try for an eager function of `_core`, which declines if a gradient is needed.

    The result's gradient would reach the tensors among `args` and `others`, and is refused.
    """
    if not torch.is_grad_enabled() or is_transformed():
        return None
    inputs = [x for x in (*args, *others) if isinstance(x, Tensor) and x.requires_grad]
    return _WithoutGradient.apply(partial(function, *args), *inputs) if inputs else None


def directly(function: Callable[..., Tensor], args: tuple[Any, ...], *others: Any) -> Any:
    """`function(*args)` without the dispatcher, which costs several times a small call.

    Not for a graph. Returns None if the call has to go through the operator after all: the library
    refuses whatever torch must see, such as a dispatch mode or a subclass, and the operator gives
    any error again.
    """
    if profiler._is_profiler_enabled or is_transformed():
        return None
    try:
        out = hosted(without_gradient, function, args, *others)
        return hosted(function, *args) if out is None else out
    except (TypeError, ValueError):
        return None


def is_plain(x: Any, also: type | None = None) -> bool:
    """Whether x is a dense float tensor on the CPU, whose class leaves torch's operators alone."""
    if type(x) not in _PLAIN_CLASSES and type(x) is not also:
        return False
    return x.dtype in FLOATS and x.is_cpu and x.layout is torch.strided and not x.is_nested


def is_transformed() -> bool:
    """Whether `torch.func` or forward-mode AD is at work. The operators have no rules for them."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def autocast_dtype() -> torch.dtype | None:
    """What autocast turns the inputs of a product into, if it is on."""
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


def define(
    schema: str, kernel: Callable[..., Any], *, refuses_backward: bool = True
) -> Callable[[Function], Function]:
    """Decorate the shape function of a new operator.

    It and `kernel` take every argument of the schema by keyword.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = getattr(torch.ops.attnkit, name).default
    parameters = operator._schema.arguments
    names = [parameter.name for parameter in parameters]
    defaults = {p.name: p.default_value for p in parameters if p.has_default_value()}

    def by_keyword(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: function(**defaults | dict(zip(names, args, strict=False)))

    def register(shape: Function) -> Function:
        _LIBRARY.impl(name, by_keyword(partial(hosted, kernel)), "CPU")
        torch.library.register_fake(operator, by_keyword(shape), lib=_LIBRARY)
        if refuses_backward and not operator._schema.is_mutable:
            torch.library.register_autograd(
                operator, _refused_gradients, setup_context=_note_forms, lib=_LIBRARY
            )
        return shape

    return register


def _note_forms(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    def form(value: Any) -> Any:
        if isinstance(value, list):
            return [form(item) for item in value]
        return (value.shape, value.dtype) if isinstance(value, Tensor) else None

    ctx.forms = [form(value) for value in inputs]


def _refused_gradients(ctx: Any, grad: Tensor, *others: Tensor) -> tuple[Any, ...]:
    """torch.compile traces this along with the forward pass, so only running it may raise."""

    def gradient(needed: Any, form: Any) -> Any:
        if isinstance(needed, list):
            return list(map(gradient, needed, form))
        return torch.ops.attnkit.refuse_gradient(grad, *form) if needed else None

    return tuple(map(gradient, ctx.needs_input_grad, ctx.forms))


def _refuse_gradient(**unused: Any) -> NoReturn:
    raise RuntimeError(
        "backward: attnkit computes no gradients; train a stock model, which can load this one's "
        "state_dict, or detach the result"
    )


@define(
    "refuse_gradient(Tensor grad, SymInt[] shape, ScalarType dtype) -> Tensor",
    _refuse_gradient,
    refuses_backward=False,
)
def _gradient_shape(grad: Tensor, shape: list[int], dtype: torch.dtype) -> Tensor:
    return grad.new_empty(shape, dtype=dtype)
