"""The operators that copy between views, split QKV and transform heads."""

from typing import Any

from torch import Tensor

import attnkit
from attnkit.torch._library import define

_WIDTHS = "Tensor packed, SymInt q_dim, SymInt k_dim, SymInt v_dim"


def _copy(x: Tensor, out: Tensor, bias: Tensor | None) -> None:
    attnkit.copy(x, out, bias=bias)


@define("copy(Tensor x, Tensor(a!) out, Tensor? bias=None) -> ()", _copy)
def _nothing(**unused: Any) -> None:
    return None


@define(f"split_qkv({_WIDTHS}) -> (Tensor, Tensor, Tensor)", attnkit.split_qkv)
def _parts(packed: Tensor, q_dim: int, k_dim: int, v_dim: int) -> tuple[Tensor, ...]:
    return tuple(packed.new_empty((packed.shape[0], width)) for width in (q_dim, k_dim, v_dim))


@define("split_qkv_backward(Tensor dq, Tensor dk, Tensor dv) -> Tensor", attnkit.split_qkv_backward)
def _joined(dq: Tensor, dk: Tensor, dv: Tensor) -> Tensor:
    return dq.new_empty((dq.shape[0], dq.shape[1] + dk.shape[1] + dv.shape[1]))


@define(
    f"split_qkv_heads({_WIDTHS}, SymInt heads, SymInt kv_heads, bool per_group=False) "
    "-> (Tensor, Tensor, Tensor)",
    attnkit.split_qkv_heads,
)
def _heads(
    packed: Tensor, q_dim: int, k_dim: int, v_dim: int, heads: int, kv_heads: int, per_group: bool
) -> tuple[Tensor, ...]:
    parts = (heads, q_dim), (kv_heads, k_dim), (kv_heads, v_dim)
    return tuple(packed.new_empty((n, packed.shape[0], width // max(n, 1))) for n, width in parts)


@define("transform_0213(Tensor x, SymInt heads) -> Tensor", attnkit.transform_0213)
def _head_major(x: Tensor, heads: int) -> Tensor:
    return x.new_empty((x.shape[0], heads, x.shape[1], x.shape[2] // max(heads, 1)))


@define(
    "bias_add_transform_20314(Tensor x, Tensor? bias) -> Tensor", attnkit.bias_add_transform_20314
)
def _by_part(x: Tensor, bias: Tensor | None) -> Tensor:
    return x.new_empty(x.permute(2, 0, 3, 1, 4).shape)


@define("transform4d_0213(Tensor x) -> Tensor", attnkit.transform4d_0213)
def _token_major(x: Tensor) -> Tensor:
    return x.new_empty(x.permute(1, 3, 0, 2, 4).shape)
