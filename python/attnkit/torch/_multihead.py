"""torch's own attention modules, which read their children's weights and never call them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from attnkit.torch._classes import Taken, has_forward_of, runs_as, stock_class
from attnkit.torch._fused_calls import may_be_passed_by
from attnkit.torch._layers import Holder
from attnkit.torch._library import is_plain
from attnkit.torch._parents import Parent
from attnkit.torch._products import project, project_eagerly
from attnkit.torch._sdpa import scaled_dot_product_attention


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    """In these modules True hides a key."""
    if mask.dtype != torch.bool:
        return mask.to(like.dtype)
    return like.new_zeros(mask.shape).masked_fill(mask, -torch.inf)


class MultiheadAttention(Holder):
    """`torch.nn.MultiheadAttention`. Rare options, and mistakes, go to the stock forward."""

    def _attnkit_linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        out = project_eagerly(x, weight, bias, False, self._attnkit_precision, ())
        if out is None:
            out = project(x, weight, bias, False, self._attnkit_precision)
        return functional.linear(x, weight, bias) if out is None else out

    def _attnkit_input(self: Any, x: Tensor, index: int) -> Any:
        """The projection of the query, the key or the value."""
        weight, bias = self.in_proj_weight, self.in_proj_bias
        out = project(x, weight, bias, False, self._attnkit_precision, third=index)
        if out is not None:
            return out
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        own = (separate if weight is None else weight.chunk(3))[index]
        return self._attnkit_linear(x, own, None if bias is None else bias.chunk(3)[index])

    def _attnkit_is_usual(self: Any, inputs: Any, padding: Any, mask: Any, is_causal: bool) -> bool:
        query, key, value = inputs
        if self.bias_k is not None or self.add_zero_attn or (self.training and self.dropout):
            return False
        if not all(is_plain(x) and x.ndim == 3 for x in inputs) or key.shape[:2] != value.shape[:2]:
            return False
        batches, tokens = (0, 1) if self.batch_first else (1, 0)
        batch, scores = query.shape[batches], (query.shape[tokens], key.shape[tokens])
        if key.shape[batches] != batch or (is_causal and mask is None):
            return False
        if any(not (x is None or x.dtype == torch.bool or is_plain(x)) for x in (padding, mask)):
            return False
        if padding is not None and padding.shape != (batch, scores[1]):
            return False
        return mask is None or mask.shape in (scores, (batch * self.num_heads, *scores))

    def _attnkit_heads(self: Any, query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
        """q, k and v, as [B,H,L,D]."""
        weight, bias = self.in_proj_weight, self.in_proj_bias
        if weight is not None and query is key and key is value:
            parts = self._attnkit_linear(query, weight, bias).chunk(3, -1)
        else:
            parts = [self._attnkit_input(x, index) for index, x in enumerate((query, key, value))]
        order = (0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3)
        return [x.unflatten(-1, (self.num_heads, self.head_dim)).permute(order) for x in parts]

    def _attnkit_within_sequences(self: Any, x: Tensor, lengths: list[int]) -> Any:
        """Self-attention on x [1,T,C], which holds sequences end to end."""
        heads = [part.split(lengths, 2) for part in self._attnkit_heads(x, x, x)]
        outs = [
            scaled_dot_product_attention(q, k, v, precision=self._attnkit_precision).transpose(1, 2)
            for q, k, v in zip(*heads, strict=True)
        ]
        out = torch.cat(outs, 1).flatten(2)
        return self._attnkit_linear(out, self.out_proj.weight, self.out_proj.bias)

    def forward(
        self: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> Any:
        if not self._attnkit_is_usual((query, key, value), key_padding_mask, attn_mask, is_causal):
            options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
            return self._attnkit_stock.forward(self, query, key, value, *options)
        q, k, v = self._attnkit_heads(query, key, value)
        is_causal = is_causal and key_padding_mask is None and not need_weights
        mask = weights = None
        if attn_mask is not None and not is_causal:
            mask = _additive(attn_mask, q)
            mask = mask.unflatten(0, q.shape[:2]) if mask.ndim == 3 else mask
        if key_padding_mask is not None:
            padding = _additive(key_padding_mask, q)[:, None, None]
            mask = padding if mask is None else mask + padding

        if need_weights:
            scores = (q * self.head_dim**-0.5) @ k.mT
            weights = (scores if mask is None else scores + mask).softmax(-1)
            out = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            precision = self._attnkit_precision
            out = scaled_dot_product_attention(q, k, v, mask, 0.0, is_causal, precision=precision)
        out = out.permute((0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3)).flatten(2)
        return self._attnkit_linear(out, self.out_proj.weight, self.out_proj.bias), weights


class TransformerEncoderLayer(Parent):
    """Its fast path would pass the children by, and take their weights as floats."""

    @property
    def activation_relu_or_gelu(self) -> int:
        return 0

    @activation_relu_or_gelu.setter
    def activation_relu_or_gelu(self, value: int) -> None:
        vars(self)["activation_relu_or_gelu"] = value


def _takes_sequences(layer: Any) -> bool:
    """Whether an encoder's layer is torch's usual one, and nothing watches its inputs."""
    stock = stock_class(layer)
    if stock is not nn.TransformerEncoderLayer or not has_forward_of(stock, stock):
        return False
    if layer.norm_first:
        return False
    attention: Any = layer.self_attn
    if not runs_as(MultiheadAttention, attention) or not attention.batch_first:
        return False
    if attention.bias_k is not None or attention.add_zero_attn:
        return False
    return all(may_be_passed_by(module) and not module.training for module in layer.modules())


class TransformerEncoder(Taken):
    """Its fast path leaves out the padding, whose outputs are then zeros before the last norm."""

    @property
    def use_nested_tensor(self) -> bool:
        return False

    @use_nested_tensor.setter
    def use_nested_tensor(self, value: bool) -> None:
        vars(self)["use_nested_tensor"] = value

    def _attnkit_drops_padding(self: Any, src: Tensor, mask: Any, padding: Any) -> bool:
        if padding is None or mask is not None or src.ndim != 3 or self.layers[0].training:
            return False
        if torch.compiler.is_compiling() or not torch.backends.mha.get_fastpath_enabled():
            return False
        if src.is_nested or padding.shape != src.shape[:2]:
            return False
        if padding.dtype != torch.bool and not padding.is_floating_point():
            return False
        if torch.is_grad_enabled() and any(
            x.requires_grad for x in (src, *self.layers[0].parameters())
        ):
            return False
        hidden = padding.bool()
        is_at_the_end = bool((hidden[:, 1:] >= hidden[:, :-1]).all())
        return is_at_the_end and vars(self).get("use_nested_tensor", False)

    def _attnkit_on_real_tokens(self: Any, src: Tensor, real: Tensor) -> Any:
        x, lengths = src[real][None], real.sum(1).tolist()
        for layer in self.layers:
            x = layer.norm1(x + layer.self_attn._attnkit_within_sequences(x, lengths))
            x = layer.norm2(x + layer._ff_block(x))
        return x.new_zeros(src.shape).index_put_((real,), x[0])

    def _attnkit_on_all_tokens(self: Any, x: Tensor, hidden: Tensor, is_causal: bool) -> Any:
        padding = _additive(hidden, x)
        for layer in self.layers:
            x = layer(x, src_mask=None, is_causal=is_causal, src_key_padding_mask=padding)
        return x.masked_fill(hidden[..., None], 0)

    def forward(
        self: Any,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Any = None,
        is_causal: bool | None = None,
    ) -> Any:
        if not self._attnkit_drops_padding(src, mask, src_key_padding_mask):
            return self._attnkit_stock.forward(self, src, mask, src_key_padding_mask, is_causal)
        hidden = src_key_padding_mask.bool()
        if len(src) and all(map(_takes_sequences, self.layers)):
            out = self._attnkit_on_real_tokens(src, ~hidden)
        else:
            out = self._attnkit_on_all_tokens(src, hidden, is_causal is True)
        return out if self.norm is None else self.norm(out)


# The kind of each class, with its details.
RECIPES: dict[Any, tuple[Any, ...]] = {
    nn.MultiheadAttention: (MultiheadAttention,),
    nn.TransformerEncoderLayer: (
        TransformerEncoderLayer,
        ("linear1", "linear2"),
        ("activation", "dropout", "dropout2"),
    ),
    nn.TransformerEncoder: (TransformerEncoder,),
}
