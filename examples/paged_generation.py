"""Generates from a real model for several prompts at once, through a paged KV cache.

Each step packs the new tokens of all sequences into one row, with no padding. A layer then makes
one kv_append call and one attention call, whether those tokens are prompt chunks or single ones.

Exits with 1 unless float32 pages give the greedy tokens of transformers. It then feeds those tokens
through smaller page formats, and reports how far each moves the logits.
"""

import argparse
import sys
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

import attnkit

PAGE_SIZE = 16
CHUNK = 24  # the most prompt tokens of one sequence in a step
NEW_TOKENS = 24
PROMPTS = [
    "The capital of France is",
    "To make a good loaf of bread, you need flour, water, salt and",
    "def fibonacci(n):",
    "The lighthouse stood at the end of a long spit of shingle, and twice a day the tide cut it "
    "off from the village. Its keeper wrote down the wind, the passing ships and the oil that he "
    "burned, and in forty years he did not miss a night. One morning",
]
# The dtype of a pool, and its elements for every 32 values.
FORMATS = {
    "f32": (torch.float32, 32),
    "f16": (torch.float16, 32),
    "q8_0": (torch.uint8, 34),
    "q4_0": (torch.uint8, 18),
}


@dataclass
class Sequence:
    tokens: list[int]
    cached: int = 0  # how many of them are in the cache
    pages: list[int] = field(default_factory=list)
    logits: list[torch.Tensor] = field(default_factory=list)  # one row for each new token


class PagedCache:
    """A pool of pages for each layer, and the addressing of the current step."""

    def __init__(self, page_count: int, page_format: str) -> None:
        self.page_count = page_count
        self.dtype, self.block = FORMATS[page_format]
        self.kv_format = page_format if self.dtype == torch.uint8 else None
        self.free_pages = list(range(page_count))
        self.pools: dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]] = {}

    def nbytes(self) -> int:
        return sum(k.nbytes + v.nbytes for k, v in self.pools.values())

    def plan(self, sequences: list[Sequence], spans: list[range]) -> None:
        """Finds room for the tokens at positions `spans`, one span for each sequence."""
        slots = []
        for sequence, span in zip(sequences, spans, strict=True):
            while len(sequence.pages) * PAGE_SIZE < span.stop:
                sequence.pages.append(self.free_pages.pop())
            slots += [sequence.pages[p // PAGE_SIZE] * PAGE_SIZE + p % PAGE_SIZE for p in span]
        width = max(len(sequence.pages) for sequence in sequences)
        self.slots = torch.tensor(slots)
        self.page_table = torch.tensor([s.pages + [-1] * (width - len(s.pages)) for s in sequences])
        self.kv_lens = torch.tensor([span.stop for span in spans])
        self.q_starts = torch.tensor([0, *accumulate(map(len, spans))])

    def new_pool(self, rows: torch.Tensor) -> torch.Tensor:
        _, heads, _, head_size = rows.shape
        shape = (self.page_count, heads, PAGE_SIZE, head_size * self.block // 32)
        return torch.empty(shape, dtype=self.dtype)


def paged_attention(
    layer: torch.nn.Module,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    attention_mask: None,
    *,
    paged_cache: PagedCache,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """The attention function that the model calls, with [1,heads,tokens of the step,D] tensors."""
    cache = paged_cache
    if layer not in cache.pools:
        cache.pools[layer] = (cache.new_pool(k), cache.new_pool(v))
    k_pool, v_pool = cache.pools[layer]
    attnkit.kv_append(k_pool, v_pool, k, v, cache.slots, kv_format=cache.kv_format)
    out = attnkit.attention(
        q,
        k_pool,
        v_pool,
        causal=True,
        scale=options.get("scaling"),
        window=options.get("sliding_window"),
        softcap=options.get("softcap"),
        sinks=options.get("s_aux"),
        q_starts=cache.q_starts,
        kv_lens=cache.kv_lens,
        page_table=cache.page_table,
        kv_format=cache.kv_format,
    )
    return out.transpose(1, 2), None


def step(model: Any, cache: PagedCache, sequences: list[Sequence]) -> torch.Tensor:
    """Runs each sequence's next tokens, and returns the logits after the last of each."""
    spans = [range(s.cached, min(s.cached + CHUNK, len(s.tokens))) for s in sequences]
    cache.plan(sequences, spans)
    tokens = []
    for sequence, span in zip(sequences, spans, strict=True):
        tokens += sequence.tokens[span.start : span.stop]
        sequence.cached = span.stop
    logits: torch.Tensor = model(
        input_ids=torch.tensor([tokens]),
        position_ids=torch.tensor([[p for span in spans for p in span]]),
        logits_to_keep=cache.q_starts[1:] - 1,
        use_cache=False,
        paged_cache=cache,
    ).logits
    return logits[0]


def generate(
    model: Any, prompts: list[list[int]], page_format: str, forced: torch.Tensor | None = None
) -> tuple[torch.Tensor, int]:
    """Returns logits [prompts,NEW_TOKENS,vocabulary] and the cache's bytes.

    Decoding is greedy, unless `forced` [prompts,NEW_TOKENS] gives the tokens to continue with.
    """
    cache = PagedCache(sum((len(p) + NEW_TOKENS) // PAGE_SIZE + 1 for p in prompts), page_format)
    sequences = [Sequence(list(prompt)) for prompt in prompts]
    running = dict(enumerate(sequences))
    while running:
        rows = step(model, cache, list(running.values()))
        for (n, sequence), row in zip(list(running.items()), rows, strict=True):
            if sequence.cached < len(sequence.tokens):
                continue  # more of its prompt is to come
            token = row.argmax() if forced is None else forced[n, len(sequence.logits)]
            sequence.tokens.append(int(token))
            sequence.logits.append(row)
            if len(sequence.logits) == NEW_TOKENS:
                cache.free_pages += running.pop(n).pages
    return torch.stack([torch.stack(s.logits) for s in sequences]), cache.nbytes()


def report_formats(model: Any, prompts: list[list[int]], exact: torch.Tensor, size: int) -> None:
    tokens = exact.argmax(-1)
    print("\npages    cache  saved   logit change: mean     max   KL (nats)  same top token")
    for name in FORMATS:
        logits, nbytes = (exact, size) if name == "f32" else generate(model, prompts, name, tokens)
        change = (logits - exact).abs()
        p, q = exact.double().log_softmax(-1), logits.double().log_softmax(-1)
        divergence = (p.exp() * (p - q)).sum(-1).mean()
        same = (logits.argmax(-1) == tokens).double().mean()
        print(
            f"{name:5}{nbytes / 2**20:5.1f} MiB{1 - nbytes / size:7.0%}{change.mean():21.4f}"
            f"{change.max():8.3f}{divergence:12.1e}{same:16.0%}"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a hub name or a folder")
    name = parser.parse_args().model
    tokenizer = AutoTokenizer.from_pretrained(name)
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts = [tokenizer(text).input_ids for text in PROMPTS]

    # Plain greedy decoding: no penalty, and no stop at the end-of-text token.
    model.generation_config = GenerationConfig(max_new_tokens=NEW_TOKENS)
    expected = [model.generate(torch.tensor([p]))[0, len(p) :] for p in prompts]

    AttentionInterface.register("attnkit_paged", paged_attention)
    model.set_attn_implementation("attnkit_paged")
    logits, size = generate(model, prompts, "f32")
    print(f"{name} on {attnkit.isa()}, {len(prompts)} prompts, pages of {PAGE_SIZE} tokens\n")
    for text, tokens in zip(PROMPTS, logits.argmax(-1), strict=True):
        print(f"{text[-30:]!r:>34} -> {tokenizer.decode(tokens)!r}")
    if not torch.equal(logits.argmax(-1), torch.stack(expected)):
        print("\nFAILED: with f32 pages, the greedy tokens differ from transformers'")
        return 1
    print("\nWith f32 pages, the greedy tokens equal transformers'.")
    report_formats(model, prompts, logits, size)
    return 0


if __name__ == "__main__":
    with torch.inference_mode():
        sys.exit(main())
