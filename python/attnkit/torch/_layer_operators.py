"""The operators of the rest of a layer: GEMM, quantised blocks, norms and recurrent mixers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import attnkit
from attnkit.torch._attention_operators import decoded_width
from attnkit.torch._library import define

_BINARY_STEPS = ("add", "sub", "mul", "div", "max", "min", "pow")


def paired_steps(names: Sequence[str] | None, operands: Sequence[Tensor] | None) -> list[Any]:
    """gemm's epilogue, from the form that a schema can hold: each binary step takes an operand."""
    names, left = names or (), list(operands or ())
    binary = sum(name.lower() in _BINARY_STEPS for name in names)
    if binary != len(left):
        raise ValueError(f"operands: has {len(left)} tensors, but the epilogue takes {binary}")
    return [(name, left.pop(0)) if name.lower() in _BINARY_STEPS else name for name in names]


def _gemm(epilogue: list[str] | None, operands: list[Tensor] | None, **arguments: Any) -> Any:
    return attnkit.gemm(epilogue=paired_steps(epilogue, operands), **arguments)


@define(
    "gemm(Tensor a, Tensor b, Tensor? bias=None, float alpha=1.0, float beta=1.0, "
    "bool transpose_a=False, bool transpose_b=False, str[]? epilogue=None, "
    "Tensor[]? operands=None, str? b_format=None, str? precision=None, Tensor? b_index=None) "
    "-> Tensor",
    _gemm,
)
def _product(
    a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool, b_index: Tensor | None, **rest: Any
) -> Tensor:
    rows, columns = a.shape[-1 if transpose_a else -2], b.shape[-2 if transpose_b else -1]
    batch = a.shape[:-2]
    if b_index is None:
        batch = torch.broadcast_shapes(batch, b.shape[:-2])
    return a.new_empty((*batch, rows, columns))


@define("quantize(Tensor x, str format) -> Tensor", attnkit.quantize, refuses_backward=False)
def _blocks(x: Tensor, format: str) -> Tensor:
    block_values, block_bytes = attnkit._core.block_size(format)
    row_bytes = x.shape[-1] // block_values * block_bytes
    return x.new_empty((*x.shape[:-1], row_bytes), dtype=torch.uint8)


@define("dequantize(Tensor blocks, str format) -> Tensor", attnkit.dequantize)
def _values(blocks: Tensor, format: str) -> Tensor:
    width = decoded_width(blocks.shape[-1], format)
    return blocks.new_empty((*blocks.shape[:-1], width), dtype=torch.float32)


def _like_x(x: Tensor, **unused: Any) -> Tensor:
    return x.new_empty(x.shape)


for _name, _options in {
    "rms_norm": "Tensor? weight=None, float eps=1e-06",
    "layer_norm": "Tensor? weight=None, Tensor? bias=None, float eps=1e-05",
}.items():
    _norm = getattr(attnkit, _name)
    define(f"{_name}(Tensor x, {_options}) -> Tensor", _norm)(_like_x)
    define(f"add_{_name}(Tensor x, Tensor(a!) residual, {_options}) -> Tensor", _norm)(_like_x)


def _new_state(x: Tensor, q_starts: Tensor | None, *sizes: int) -> Tensor:
    sequences = x.shape[0] if q_starts is None else q_starts.shape[0] - 1
    return x.new_empty((sequences, *sizes), dtype=torch.float32)


def _mixed(q: Tensor, v: Tensor, q_starts: Tensor | None, **unused: Any) -> tuple[Tensor, Tensor]:
    out = q.new_empty((q.shape[0], max(q.shape[1], v.shape[1]), q.shape[2], v.shape[3]))
    return out, _new_state(q, q_starts, v.shape[1], q.shape[3], v.shape[3])


def _convolved(
    x: Tensor, weight: Tensor, q_starts: Tensor | None, **unused: Any
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), _new_state(x, q_starts, weight.shape[1] - 1, x.shape[2])


def _in_pool(function: Callable[..., Any], state: Tensor, **arguments: Any) -> Any:
    return function(state=state, state_out=state, **arguments)[0]


def _define_recurrent(name: str, inputs: str, options: str, shapes: Callable[..., Any]) -> None:
    """One operator returns the final state, and the other updates a pool of them in place."""
    kernel = getattr(attnkit, name)
    options += ", Tensor? q_starts=None"
    define(f"{name}({inputs}, Tensor? state=None, {options}) -> (Tensor, Tensor)", kernel)(shapes)
    slots = "Tensor? state_slots=None, Tensor? save_slots=None"
    pooled = f"{name}_pooled({inputs}, Tensor(a!) state, {options}, {slots}) -> Tensor"
    define(pooled, partial(_in_pool, kernel))(lambda **arguments: shapes(**arguments)[0])


_define_recurrent(
    "linear_attention",
    "Tensor q, Tensor k, Tensor v",
    "Tensor? decay=None, Tensor? log_decay=None, Tensor? beta=None, float? scale=None, "
    'bool normalize_qk=False, str head_mapping="grouped"',
    _mixed,
)
_define_recurrent(
    "causal_conv", "Tensor x, Tensor weight", "Tensor? bias=None, str? activation=None", _convolved
)
