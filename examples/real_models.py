"""Runs GPT-2 and MiniLM with attnkit and with torch's SDPA, and prints a Markdown table of both.

Exits with 1 unless the greedy tokens are the same and the hidden states agree within 1e-4. On
GPT-2's long prompt the model amplifies float32 rounding until torch's own "eager" and "sdpa" differ
by more than that, so there the limit is four times their difference.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import torch
from transformers import AttentionInterface, AutoModel, AutoModelForCausalLM, AutoTokenizer

import attnkit.transformers

IMPLEMENTATIONS = ("sdpa", "attnkit")
GPT2 = "openai-community/gpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
NEW_TOKENS = 24
TEXT = (
    "The lighthouse stood at the end of a long spit of shingle, and twice a day the tide cut it "
    "off from the village. Its keeper wrote down the wind, the passing ships and the oil that he "
    "burned, and in forty years he did not miss a night. "
)


class AttentionClock:
    """Adds up the time that models spend in either attention function."""

    def __init__(self) -> None:
        self.seconds = 0.0
        for name in IMPLEMENTATIONS:
            AttentionInterface.register(name, self.timed(AttentionInterface()[name]))

    def timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            result = function(*args, **kwargs)
            self.seconds += time.perf_counter() - start
            return result

        return wrapper


@dataclass
class Comparison:
    clock: AttentionClock
    rounds: int

    def run(self, model: Any, job: Callable[[], torch.Tensor]) -> tuple[str, list[torch.Tensor]]:
        """Returns the table's cells of median times, and each implementation's result."""
        results = {}
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in IMPLEMENTATIONS}
        for _ in range(1 + self.rounds):  # the first warms up
            for name in IMPLEMENTATIONS:
                model.set_attn_implementation(name)
                self.clock.seconds, start = 0.0, time.perf_counter()
                results[name] = job()
                times[name].append((self.clock.seconds, time.perf_counter() - start))

        cells = []
        for column in range(2):
            theirs, ours = (median(t[column] for t in times[name][1:]) for name in IMPLEMENTATIONS)
            cells.append(f"{theirs * 1e3:.1f} / {ours * 1e3:.1f} ({theirs / ours:.2f}x)")
        return " | ".join(cells), [results[name] for name in IMPLEMENTATIONS]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def check_states(
    comparison: Comparison, title: str, model: Any, inputs: Any, *, amplifies: bool = False
) -> bool:
    def hidden_states() -> torch.Tensor:
        states: torch.Tensor = model.base_model(**inputs).last_hidden_state
        return states

    times, (theirs, ours) = comparison.run(model, hidden_states)
    model.set_attn_implementation("eager")
    difference, eager = (float((x - theirs).abs().max()) for x in (ours, hidden_states()))
    limit = max(TOLERANCE, 4 * eager) if amplifies else TOLERANCE
    verdict = "Hidden states within" if difference <= limit else "FAILED: hidden states off by"
    print_row(title, times, f"{verdict} {difference:.1e} (`eager`: {eager:.1e})")
    return difference <= limit


def check_tokens(
    comparison: Comparison, title: str, model: Any, tokenizer: Any, prompt: Any
) -> bool:
    settings = {"do_sample": False, "min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    times, (theirs, ours) = comparison.run(
        model,
        lambda: model.generate(**prompt, **settings, pad_token_id=tokenizer.eos_token_id),
    )
    same = torch.equal(theirs, ours)
    verdict = "The same greedy tokens" if same else "FAILED: other greedy tokens"
    print_row(f"{title} and {NEW_TOKENS} generated", times, verdict)
    return same


def check_gpt2(comparison: Comparison, model: Any) -> bool:
    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    passed = True
    for text, is_long in (("The capital of France is", False), (TEXT * 9 + "One morning", True)):
        prompt = tokenizer(text, return_tensors="pt")
        title = f"GPT-2, {prompt.input_ids.shape[1]} tokens"
        passed &= check_states(comparison, title, model, prompt, amplifies=is_long)
        passed &= check_tokens(comparison, title, model, tokenizer, prompt)
    return passed


def check_minilm(comparison: Comparison, model: Any) -> bool:
    texts = [TEXT * (1 + n % 4) for n in range(8)]
    batch = AutoTokenizer.from_pretrained(MINILM)(texts, padding=True, return_tensors="pt")
    title = f"all-MiniLM-L6-v2, {len(texts)} x {batch.input_ids.shape[1]} tokens"
    return check_states(comparison, title, model, batch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each (default: 3)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")

    gpt2 = AutoModelForCausalLM.from_pretrained(GPT2, attn_implementation="attnkit")
    minilm = AutoModel.from_pretrained(MINILM, attn_implementation="attnkit")
    torch.set_num_threads(attnkit.get_num_threads())
    print(
        f"attnkit on {attnkit.isa()}, torch {torch.__version__}, {torch.get_num_threads()} threads"
    )
    print(f"Medians of {rounds}, in ms, as `sdpa` / attnkit:\n")
    print_row("Model", "In attention", "End to end", "Against `sdpa`")
    print_row(*["---"] * 4)
    comparison = Comparison(AttentionClock(), rounds)
    with torch.inference_mode():
        passed = [check_gpt2(comparison, gpt2), check_minilm(comparison, minilm)]
    print("\npassed" if all(passed) else "\nFAILED")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
