"""Importing this registers `attn_implementation="attnkit"` with Hugging Face transformers.

    import attnkit.transformers
    model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="attnkit")

It is for inference on the CPU. Dropout, gradients and attention weights raise ValueError.
"""

from functools import wraps
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.utils.output_capturing import _active_collector

from attnkit._attention import attention
from attnkit._transformers_masks import LazyMask, create_mask

__all__ = ["attention_forward", "create_mask"]

_NAME = "attnkit"


def _refuse_unsupported(dropout: float, kwargs: dict[str, Any]) -> None:
    # Some models drop `output_attentions` on the way here, and collect the weights by a hook.
    if kwargs.get("output_attentions") or "attentions" in (_active_collector.get() or ()):
        raise ValueError(
            "output_attentions: attnkit never forms the attention weights; "
            'use attn_implementation="eager" to get them'
        )
    if dropout:
        raise ValueError(f"dropout: is {dropout}, but attnkit has no dropout; call model.eval()")
    for name in ("head_mask", "block_indices"):
        if kwargs.get(name) is not None:
            raise ValueError(f'{name}: attnkit cannot apply it; use attn_implementation="eager"')


def _mask_options(mask: torch.Tensor, sizes: tuple[int, int, int]) -> dict[str, Any]:
    if not isinstance(mask, LazyMask):
        return {"mask": mask}
    # Once the model has had the values, it may have changed them.
    if mask.built is None and mask.sizes == sizes:
        return mask.options
    return {"mask": mask.materialise()}


def _add_bias(mask: torch.Tensor | None, bias: torch.Tensor) -> torch.Tensor:
    if mask is None:
        return bias
    return bias.where(mask, -torch.inf) if mask.dtype == torch.bool else bias + mask


def attention_forward(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    position_bias: torch.Tensor | None = None,
    s_aux: torch.Tensor | None = None,
    sinks: torch.Tensor | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    """Run one layer's attention on [B,H,L,D] tensors, and return ([B,Lq,H,Dv], None).

    A mask alone says which keys are visible; `is_causal` and `sliding_window` apply without one.
    `s_aux` is a sink for each head, and `sinks` [B,H,Lq,1] one for each query.
    """
    _refuse_unsupported(dropout, kwargs)
    batch, heads, q_length, _ = query.shape
    kv_batch, _, kv_length, head_size = value.shape
    if batch == 1:
        batch = kv_batch

    options: dict[str, Any] = {}
    if attention_mask is not None:
        options = _mask_options(attention_mask, (batch, q_length, kv_length))
    elif getattr(module, "is_causal", False) if is_causal is None else is_causal:
        # As in "sdpa": one query follows the cache, and several start it.
        options = {
            "causal": True,
            "window": sliding_window,
            "q_offset": 0 if q_length > 1 else None,
        }
    if position_bias is not None:
        options = options | {"mask": _add_bias(options.get("mask"), position_bias)}

    out = query.new_empty((batch, q_length, heads, head_size))
    result = attention(
        query,
        key,
        value,
        scale=scaling,
        softcap=softcap,
        sinks=s_aux,
        return_lse=sinks is not None,
        out=out.transpose(1, 2),
        **options,
    )
    if sinks is not None:
        by_head, lse = result
        by_head *= torch.sigmoid(lse[..., None] - sinks)  # the weight that the sink leaves
    return out, None


def _refuse_own_attention(model: PreTrainedModel, name: str | None) -> None:
    # transformers lets any model take a registered name, even one that will never look it up.
    if name == _NAME and not model._can_set_attn_implementation():
        raise ValueError(
            f"attn_implementation: {type(model).__name__} has attention code of its own, which "
            "does not go through transformers' AttentionInterface, so attnkit cannot replace it"
        )


_choose_implementation = PreTrainedModel.get_correct_attn_implementation
_set_implementation = PreTrainedModel.set_attn_implementation


@wraps(_choose_implementation)
def _choose_or_refuse(model: PreTrainedModel, *args: Any, **kwargs: Any) -> str:
    chosen = _choose_implementation(model, *args, **kwargs)
    _refuse_own_attention(model, chosen)
    return chosen


@wraps(_set_implementation)
def _set_or_refuse(
    model: PreTrainedModel, attn_implementation: str | dict[str, str], *args: Any, **kwargs: Any
) -> None:
    wanted = attn_implementation
    _refuse_own_attention(model, wanted.get("") if isinstance(wanted, dict) else wanted)
    _set_implementation(model, attn_implementation, *args, **kwargs)


AttentionInterface.register(_NAME, attention_forward)
AttentionMaskInterface.register(_NAME, create_mask)
PreTrainedModel.get_correct_attn_implementation = _choose_or_refuse  # type: ignore[method-assign,assignment]
PreTrainedModel.set_attn_implementation = _set_or_refuse  # type: ignore[method-assign,assignment]
