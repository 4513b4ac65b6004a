"""Generates from a real model for several prompts at once, through a paged KV cache.

Each step packs the new tokens of all sequences into one row, with no padding, whether those tokens
are parts of prompts or single ones. decoder.py runs the step, with all its arithmetic in attnkit.

Exits with 1 unless float32 weights and pages give the greedy tokens of transformers. It then times
the chosen weights, feeds those tokens through each page format, and shows how far the logits move.
"""

import argparse
import sys
import time
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from decoder import Batch, Decoder
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

import attnkit

PAGE_SIZE = 16
STEP_TOKENS = 24  # the most of one sequence in a step
NEW_TOKENS = 24
PROMPTS = [
    "The capital of France is",
    "To make a good loaf of bread, you need flour, water, salt and",
    "def fibonacci(n):",
    "The lighthouse stood at the end of a long spit of shingle, and twice a day the tide cut it "
    "off from the village. Its keeper wrote down the wind, the passing ships and the oil that he "
    "burned, and in forty years he did not miss a night. One morning",
]
# In nats a token. Rounding the default model's weights to q8_0 costs about a tenth of this.
MOST_DIVERGENCE = 0.05


@dataclass
class Sequence:
    tokens: list[int]
    cached: int = 0  # how many of them are in the cache
    pages: list[int] = field(default_factory=list)
    logits: list[torch.Tensor] = field(default_factory=list)  # one row for each new token


@dataclass(frozen=True)
class Generation:
    logits: torch.Tensor  # [prompts,NEW_TOKENS,vocabulary]
    cache_bytes: int
    prompt_rate: float  # tokens a second, in the steps that hold part of a prompt
    decode_rate: float  # and in the others


def next_batch(sequences: list[Sequence], free_pages: list[int]) -> Batch:
    """Takes each sequence's next tokens, and finds room for them in the cache."""
    tokens: list[int] = []
    slots: list[int] = []
    spans = [range(s.cached, min(s.cached + STEP_TOKENS, len(s.tokens))) for s in sequences]
    for sequence, span in zip(sequences, spans, strict=True):
        while len(sequence.pages) * PAGE_SIZE < span.stop:
            sequence.pages.append(free_pages.pop())
        tokens += sequence.tokens[span.start : span.stop]
        slots += [sequence.pages[p // PAGE_SIZE] * PAGE_SIZE + p % PAGE_SIZE for p in span]
        sequence.cached = span.stop
    width = max(len(sequence.pages) for sequence in sequences)
    return Batch(
        tokens=torch.tensor(tokens),
        positions=torch.tensor([p for span in spans for p in span]),
        slots=torch.tensor(slots),
        q_starts=torch.tensor([0, *accumulate(map(len, spans))]),
        kv_lens=torch.tensor([span.stop for span in spans]),
        page_table=torch.tensor([s.pages + [-1] * (width - len(s.pages)) for s in sequences]),
    )


def generate(
    decoder: Decoder, prompts: list[list[int]], page_format: str, forced: torch.Tensor | None = None
) -> Generation:
    """Greedy, unless `forced` [prompts,NEW_TOKENS] gives the tokens to continue with."""
    free_pages = list(range(sum((len(p) + NEW_TOKENS) // PAGE_SIZE + 1 for p in prompts)))
    cache = decoder.new_cache(len(free_pages), PAGE_SIZE, page_format)
    sequences = [Sequence(list(prompt)) for prompt in prompts]
    running = dict(enumerate(sequences))
    tokens, seconds = [0, 0], [0.0, 0.0]  # of the steps with and without a prompt
    while running:
        start = time.perf_counter()
        only_decodes = all(sequence.logits for sequence in running.values())
        batch = next_batch(list(running.values()), free_pages)
        for (n, sequence), row in zip(list(running.items()), decoder(batch, cache), strict=True):
            if sequence.cached < len(sequence.tokens):
                continue  # more of its prompt is to come
            token = row.argmax() if forced is None else forced[n, len(sequence.logits)]
            sequence.tokens.append(int(token))
            sequence.logits.append(row)
            if len(sequence.logits) == NEW_TOKENS:
                free_pages += running.pop(n).pages
        tokens[only_decodes] += len(batch.tokens)
        seconds[only_decodes] += time.perf_counter() - start
    logits = torch.stack([torch.stack(sequence.logits) for sequence in sequences])
    return Generation(logits, cache.pools.nbytes, tokens[0] / seconds[0], tokens[1] / seconds[1])


def report_speed(decoder: Decoder, prompts: list[list[int]]) -> None:
    print("\nsequences  tokens per second: prompts  decoding")
    for chosen in prompts[-1:], prompts:
        run = generate(decoder, chosen, "f32")
        print(f"{len(chosen):9}{run.prompt_rate:28.0f}{run.decode_rate:10.1f}")


def report_formats(decoder: Decoder, prompts: list[list[int]], exact: Generation) -> float:
    """Returns the KL divergence with f32 pages, which is what the weights cost."""
    tokens = exact.logits.argmax(-1)
    divergences = {}
    print("\npages    cache  saved   logit change: mean     max   KL (nats)  same top token")
    for name in decoder.page_formats():
        run = generate(decoder, prompts, name, tokens)
        change = (run.logits - exact.logits).abs()
        p, q = exact.logits.double().log_softmax(-1), run.logits.double().log_softmax(-1)
        divergences[name] = float((p.exp() * (p - q)).sum(-1).mean())
        same = (run.logits.argmax(-1) == tokens).double().mean()
        print(
            f"{name:5}{run.cache_bytes / 2**20:5.1f} MiB"
            f"{1 - run.cache_bytes / exact.cache_bytes:7.0%}{change.mean():21.4f}"
            f"{change.max():8.3f}{divergences[name]:12.1e}{same:16.0%}"
        )
    return divergences["f32"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder")
    add("--weights", type=str.lower, choices=("f32", "q8_0"), default="f32")
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    prompts = [tokenizer(text).input_ids for text in PROMPTS]
    length = max(map(len, prompts)) + NEW_TOKENS
    try:
        decoder = Decoder(model, "f32", length)
    except ValueError as error:
        parser.error(str(error))

    # Plain greedy decoding: no penalty, and no stop at the end-of-text token.
    model.generation_config = GenerationConfig(max_new_tokens=NEW_TOKENS)
    expected = [model.generate(torch.tensor([p]))[0, len(p) :] for p in prompts]

    exact = generate(decoder, prompts, "f32")
    print(f"{args.model}, {len(prompts)} prompts, pages of {PAGE_SIZE} tokens\n")
    for text, tokens in zip(PROMPTS, exact.logits.argmax(-1), strict=True):
        print(f"{text[-30:]!r:>34} -> {tokenizer.decode(tokens)!r}")
    if not torch.equal(exact.logits.argmax(-1), torch.stack(expected)):
        print("\nFAILED: with f32 weights and pages, the greedy tokens differ from transformers'")
        return 1
    print("\nWith f32 weights and pages, the greedy tokens equal transformers'.")

    if args.weights != "f32":
        decoder = Decoder(model, args.weights, length)
    print(f"With {args.weights} weights, on {attnkit.isa()}, {attnkit.get_num_threads()} threads:")
    report_speed(decoder, prompts)
    if not report_formats(decoder, prompts, exact) <= MOST_DIVERGENCE:
        print(f"\nFAILED: the weights move the predictions by more than {MOST_DIVERGENCE} nats")
        return 1
    return 0


if __name__ == "__main__":
    with torch.inference_mode():
        sys.exit(main())
