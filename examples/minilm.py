"""Runs every layer of all-MiniLM-L6-v2 with attnkit's GEMM, attention and norms, beside PyTorch.

The embeddings stay in PyTorch. Needs `pip install '.[transformers]'`, and downloads the model
(90 MB) on first use.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

import attnkit

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
SENTENCES = [
    "The harbour was quiet before the boats came in.",
    "A matrix product spends most of its time in one small loop.",
    "She planted beans along the south wall, where the frost came last.",
    "Attention lets each token weigh every other token in its sentence.",
]


class Linear:
    """One or more torch `Linear` layers on the same input, fused and packed."""

    def __init__(self, *parts: torch.nn.Linear) -> None:
        weight = torch.cat([part.weight for part in parts])
        self.weights = attnkit.pack_weights(weight, transpose_b=True)
        self.bias = torch.cat([part.bias for part in parts])

    def __call__(self, x: torch.Tensor, *steps: str | tuple[str, torch.Tensor]) -> torch.Tensor:
        return attnkit.gemm(x, self.weights, bias=self.bias, epilogue=steps)


def normalise(x: torch.Tensor, norm: torch.nn.LayerNorm) -> torch.Tensor:
    return attnkit.layer_norm(x, norm.weight, norm.bias, eps=norm.eps, out=x)


class Layer:
    """A BERT encoder layer."""

    def __init__(self, layer: Any, heads: int) -> None:
        attention = layer.attention
        self.heads = heads
        self.qkv = Linear(attention.self.query, attention.self.key, attention.self.value)
        self.projection = Linear(attention.output.dense)
        self.up = Linear(layer.intermediate.dense)
        self.down = Linear(layer.output.dense)
        self.first_norm: torch.nn.LayerNorm = attention.output.LayerNorm
        self.second_norm: torch.nn.LayerNorm = layer.output.LayerNorm

    def __call__(self, x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        batch, tokens, _ = x.shape
        # Attention takes any strides, so splitting and merging the heads copies nothing.
        q, k, v = self.qkv(x).view(batch, tokens, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = torch.empty_like(x)
        by_head = attended.view(batch, tokens, self.heads, -1).transpose(1, 2)
        attnkit.attention(q, k, v, kv_lens=lengths, out=by_head)
        x = normalise(self.projection(attended, ("add", x)), self.first_norm)
        return normalise(self.down(self.up(x, "gelu"), ("add", x)), self.second_norm)


def best_times(*runs: Callable[[], object]) -> list[float]:
    """Each one's best time in seconds. They take turns, so that they meet the same noise."""
    best = [float("inf")] * len(runs)
    for _ in range(5):
        for i, run in enumerate(runs):
            start = time.perf_counter()
            run()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


@torch.inference_mode()
def main() -> int:
    model = AutoModel.from_pretrained(MODEL, attn_implementation="sdpa", add_pooling_layer=False)
    texts = [" ".join(SENTENCES[j % 4] for j in range(i, 2 * i + 1)) for i in range(8)]
    inputs = AutoTokenizer.from_pretrained(MODEL)(texts, padding=True, return_tensors="pt")
    lengths = inputs["attention_mask"].sum(dim=1)  # the padding is on the right
    layers = [Layer(layer, model.config.num_attention_heads) for layer in model.encoder.layer]
    attnkit.set_num_threads(torch.get_num_threads())

    def with_attnkit() -> torch.Tensor:
        x: torch.Tensor = model.embeddings(inputs["input_ids"], inputs["token_type_ids"])
        for layer in layers:
            x = layer(x, lengths)
        return x

    def with_torch() -> torch.Tensor:
        x: torch.Tensor = model(**inputs).last_hidden_state
        return x

    error = (with_attnkit() - with_torch()).abs().max().item()
    ours, theirs = best_times(with_attnkit, with_torch)
    batch, tokens = inputs["input_ids"].shape
    print(f"{MODEL}: {len(layers)} layers, {batch} x {tokens} tokens")
    print(f"attnkit  {1e3 * ours:7.1f} ms  ({attnkit.isa()}, {attnkit.get_num_threads()} threads)")
    print(f"PyTorch  {1e3 * theirs:7.1f} ms")
    print(f"largest difference {error:.1e}, allowed {TOLERANCE:.0e}")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
