"""The masks that transformers builds for attnkit: a few options in place of Lq x Lk values."""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import torch
from transformers import masking_utils

_METADATA = {
    torch.Tensor.device.__get__,
    torch.Tensor.dim,
    torch.Tensor.dtype.__get__,  # type: ignore[attr-defined]
    torch.Tensor.ndim.__get__,  # type: ignore[attr-defined]
    torch.Tensor.shape.__get__,  # type: ignore[attr-defined]
    torch.Tensor.size,
    torch.Tensor.stride,
}


class LazyMask(torch.Tensor):
    """The additive [B,1,Lq,Lk] mask of eager attention, whose values exist only once they are used.

    Most models only hand their mask on, and attention then takes `options`. Some slice it, join
    it or add to it. Those get the real values, in the one form that every model supports.
    """

    options: dict[str, Any]  # arguments of attnkit.attention that hide the same keys
    sizes: tuple[int, int, int]  # B, Lq and Lk
    counts_from_row_start: bool  # its pattern is wrong for a sequence that starts elsewhere
    build: Callable[[], torch.Tensor]
    built: torch.Tensor | None = None

    def materialise(self) -> torch.Tensor:
        if self.built is None:
            self.built = self.build()
        return self.built

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.Tensor.contiguous:  # generate() asks it of a static cache's mask
            return args[0]
        if func in _METADATA:
            return super().__torch_function__(func, types, args, kwargs)  # type: ignore[no-untyped-call]
        return func(*_with_values(args), **_with_values(kwargs or {}))


def _with_values(argument: Any) -> Any:
    if isinstance(argument, LazyMask):
        return argument.materialise()
    if type(argument) in (list, tuple):
        return type(argument)(map(_with_values, argument))
    if isinstance(argument, dict):
        return {name: _with_values(value) for name, value in argument.items()}
    return argument


def mask_options(mask: torch.Tensor, sizes: tuple[int, int, int]) -> dict[str, Any]:
    """The arguments of attnkit.attention that apply any mask to a call of these B, Lq and Lk."""
    if not isinstance(mask, LazyMask):
        return {"mask": mask}
    # Once the model has had the values, it may have changed them.
    if mask.built is None and (mask.sizes == sizes or not mask.options):
        return mask.options
    return {"mask": mask.materialise()}


def _same(a: object, b: object) -> bool:
    """Whether two mask functions are the same code, closed over the same integers."""
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return True  # only a chunked pattern's padding, which makes it no less chunked
    if isinstance(a, FunctionType) and isinstance(b, FunctionType):
        captured = (tuple(cell.cell_contents for cell in f.__closure__ or ()) for f in (a, b))
        return a.__code__ is b.__code__ and _same(*captured)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return isinstance(a, int) and isinstance(b, int) and a == b


def _pattern_options(function: Callable[..., Any], size: int | None) -> dict[str, Any] | None:
    """The options that equal one of transformers' own mask functions. None for any other."""
    if function is masking_utils.causal_mask_function:
        return {"causal": True}
    if function is masking_utils.bidirectional_mask_function:
        return {}
    if size is None or size < 1:
        return None
    if _same(function, masking_utils.sliding_window_causal_mask_function(size)):
        return {"causal": True, "window": size}
    if _same(function, masking_utils.sliding_window_bidirectional_mask_function(size)):
        # This size is a distance, whereas a window counts the query's own position.
        return {"window": size + 1, "window_ahead": size + 1}
    return None


def _is_chunked(function: Callable[..., Any], size: int | None, kv_length: int) -> bool:
    if size is None or kv_length <= size:
        return False
    return _same(function, masking_utils.chunked_causal_mask_function(size, torch.empty(0)))


def _padding_options(kept: torch.Tensor) -> dict[str, Any]:
    """The options that hide the keys that are false in `kept` [B,Lk]."""
    if kept.all():
        return {}
    if (kept[:, :-1] >= kept[:, 1:]).all():
        return {"kv_lens": kept.sum(-1)}
    return {"mask": kept[:, None, None, :]}


def create_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = masking_utils.causal_mask_function,
    attention_mask: torch.Tensor | None = None,
    local_size: int | None = None,
    allow_is_bidirectional_skip: bool = False,
    dtype: torch.dtype = torch.float32,
    **kwargs: Any,
) -> torch.Tensor:
    """Stand in for transformers' `eager_mask`. `attention_mask` is [B,tokens], false at padding.

    It never skips the mask, even if allowed to: a layer's own flags would then apply, and some
    models set those wrongly.
    """
    kwargs |= {"mask_function": mask_function, "attention_mask": attention_mask, "dtype": dtype}
    kwargs["allow_is_causal_skip"] = False
    sizes = (batch_size, q_length, kv_length)
    if torch.compiler.is_compiling():  # a graph can neither look at the padding nor stay lazy
        return masking_utils.eager_mask(*sizes, q_offset, kv_offset, **kwargs)
    # A static cache's offset is a tensor, which the first layer's update changes in place.
    q_offset, kv_offset = int(q_offset), int(kv_offset)

    options = _pattern_options(mask_function, local_size)
    if options is None:
        options = {"mask": masking_utils.sdpa_mask(*sizes, q_offset, kv_offset, **kwargs)}
    else:
        if options:
            options["q_offset"] = q_offset - kv_offset
        padding = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)
        if padding is not None:
            kept = padding[:batch_size, kv_offset : kv_offset + kv_length].bool()
            options |= _padding_options(kept.expand(batch_size, -1))

    placeholder = torch.empty((), dtype=dtype).expand(batch_size, 1, q_length, kv_length)
    mask = placeholder.as_subclass(LazyMask)
    mask.options = options
    mask.sizes = sizes
    mask.counts_from_row_start = _is_chunked(mask_function, local_size, kv_length)
    mask.build = partial(masking_utils.eager_mask, *sizes, q_offset, kv_offset, **kwargs)
    return mask
