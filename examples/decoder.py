"""A Llama-style decoder whose arithmetic is all attnkit's, for paged_generation.py.

PyTorch only loads the weights, looks up embeddings and provides memory.
"""

from dataclasses import dataclass
from typing import Any

import torch

import attnkit

# The same layers, apart from Qwen2's biases and Qwen3's norms of q and k.
MODEL_TYPES = ("llama", "qwen2", "qwen3")
# The dtype of a pool, and its elements for every 32 values.
PAGE_FORMATS = {
    "f32": (torch.float32, 32),
    "f16": (torch.float16, 32),
    "q8_0": (torch.uint8, 34),
    "q4_0": (torch.uint8, 18),
}


@dataclass(frozen=True)
class Batch:
    """The new tokens of several sequences in one row, and where their keys and values go."""

    tokens: torch.Tensor  # [T]
    positions: torch.Tensor  # [T]
    slots: torch.Tensor  # [T]
    q_starts: torch.Tensor  # [sequences + 1]
    kv_lens: torch.Tensor  # [sequences]
    page_table: torch.Tensor  # [sequences,pages]


@dataclass(frozen=True)
class Cache:
    """The pages of every layer."""

    pools: torch.Tensor  # [layers,K and V,pages,heads,page size,row]
    kv_format: str | None


class Linear:
    """One or more torch `Linear` layers on the same input, fused and packed."""

    def __init__(self, weights: str, *parts: torch.nn.Linear) -> None:
        weight = torch.cat([part.weight for part in parts])
        if weights == "f32":
            self.weights = attnkit.pack_weights(weight, transpose_b=True)
        else:
            blocks = attnkit.quantize(weight, weights)
            self.weights = attnkit.pack_weights(
                blocks, transpose_b=True, b_format=weights, precision="int8"
            )
        self.bias = None if parts[0].bias is None else torch.cat([part.bias for part in parts])

    def __call__(self, x: torch.Tensor, *steps: str | tuple[str, torch.Tensor]) -> torch.Tensor:
        return attnkit.gemm(x, self.weights, bias=self.bias, epilogue=steps)


class Norm:
    """A model's RMSNorm, in place."""

    def __init__(self, norm: Any) -> None:
        self.weight: torch.Tensor = norm.weight.detach()
        self.eps: float = norm.variance_epsilon

    def __call__(self, x: torch.Tensor, residual: torch.Tensor | None = None) -> torch.Tensor:
        return attnkit.rms_norm(x, self.weight, eps=self.eps, residual=residual, out=x)


class Attention:
    """The projections, rotary embedding and attention over a paged cache."""

    def __init__(self, module: Any, weights: str) -> None:
        self.qkv = Linear(weights, module.q_proj, module.k_proj, module.v_proj)
        self.projection = Linear(weights, module.o_proj)
        has_norms = hasattr(module, "q_norm")
        self.norms = (Norm(module.q_norm), Norm(module.k_norm)) if has_norms else ()
        self.index: int = module.layer_idx
        self.heads: int = module.config.num_attention_heads
        self.kv_heads: int = module.config.num_key_value_heads
        self.head_size: int = module.head_dim
        self.window: int | None = getattr(module, "sliding_window", None)

    def __call__(
        self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, batch: Batch, cache: Cache
    ) -> torch.Tensor:
        # The operators take any strides, so splitting and merging the heads copies nothing.
        by_head = self.qkv(x).view(1, len(x), -1, self.head_size).transpose(1, 2)
        q, k, v = by_head.split_with_sizes([self.heads, self.kv_heads, self.kv_heads], dim=1)
        for norm, heads in zip(self.norms, (q, k), strict=False):
            norm(heads)
        q_and_k = by_head[:, : self.heads + self.kv_heads]
        attnkit.rope(q_and_k, cos, sin, positions=batch.positions, out=q_and_k)
        k_pool, v_pool = cache.pools[self.index]
        attnkit.kv_append(k_pool, v_pool, k, v, batch.slots, kv_format=cache.kv_format)
        attended = torch.empty(1, len(x), self.heads, self.head_size)
        attnkit.attention(
            q,
            k_pool,
            v_pool,
            causal=True,
            window=self.window,
            q_starts=batch.q_starts,
            kv_lens=batch.kv_lens,
            page_table=batch.page_table,
            kv_format=cache.kv_format,
            out=attended.transpose(1, 2),
        )
        return self.projection(attended.view(len(x), -1))


class Layer:
    """A decoder layer's parts."""

    def __init__(self, layer: Any, weights: str) -> None:
        self.first_norm = Norm(layer.input_layernorm)
        self.attention = Attention(layer.self_attn, weights)
        self.second_norm = Norm(layer.post_attention_layernorm)
        self.gate = Linear(weights, layer.mlp.gate_proj)
        self.up = Linear(weights, layer.mlp.up_proj)
        self.down = Linear(weights, layer.mlp.down_proj)


class Decoder:
    """A transformers model's weights, as "f32" or "q8_0", for up to `length` positions."""

    def __init__(self, model: Any, weights: str, length: int) -> None:
        config = model.config
        if config.model_type not in MODEL_TYPES or config.hidden_act != "silu":
            raise ValueError(
                f"the model is {config.model_type}; choose one of {', '.join(MODEL_TYPES)}, "
                "with SiLU as its activation"
            )
        self.embeddings: torch.Tensor = model.model.embed_tokens.weight.detach()
        self.layers = [Layer(layer, weights) for layer in model.model.layers]
        self.last_norm = Norm(model.model.norm)
        self.head = Linear(weights, model.lm_head)
        # The model's tables repeat each angle for the second half of a head.
        tables = model.model.rotary_emb(self.embeddings, torch.arange(length)[None])
        self.cos, self.sin = (table[0].chunk(2, dim=-1)[0] for table in tables)

    def page_formats(self) -> list[str]:
        """Those that can hold a head: blocks need a multiple of 32 values."""
        fits_blocks = self.layers[0].attention.head_size % 32 == 0
        return [n for n, (dtype, _) in PAGE_FORMATS.items() if fits_blocks or dtype != torch.uint8]

    def new_cache(self, pages: int, page_size: int, page_format: str) -> Cache:
        dtype, elements = PAGE_FORMATS[page_format]
        attention = self.layers[0].attention
        row = attention.head_size * elements // 32
        shape = (len(self.layers), 2, pages, attention.kv_heads, page_size, row)
        return Cache(torch.empty(shape, dtype=dtype), page_format if dtype == torch.uint8 else None)

    def __call__(self, batch: Batch, cache: Cache) -> torch.Tensor:
        """The logits after each sequence's last token."""
        # Each norm first adds the block before it into the residual stream.
        x = self.embeddings[batch.tokens]
        stream = torch.zeros_like(x)
        for layer in self.layers:
            x = layer.attention(layer.first_norm(x, stream), self.cos, self.sin, batch, cache)
            x = layer.second_norm(x, stream)
            x = layer.down(layer.gate(x, "silu", ("mul", layer.up(x))))
        last = batch.q_starts[1:] - 1
        return self.head(self.last_norm(x[last], stream[last]))
