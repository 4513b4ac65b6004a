"""Prints what each setting of accelerate costs SmolLM2-135M in perplexity."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from attnkit.torch import accelerate
from bench import markdown
from bench.models.jobs import SMOLLM

TEXT = Path(__file__).parents[1] / "peers/divergence.txt"
SETTINGS: list[dict[str, Any]] = [
    {},
    {"precision": "f16"},
    {"weights": "q8_0"},
    {"precision": "int8", "weights": "q8_0"},
    {"precision": "int8", "weights": "q4_0"},
]


@torch.no_grad()
def main() -> None:
    ids = AutoTokenizer.from_pretrained(SMOLLM)(TEXT.read_text(), return_tensors="pt").input_ids
    rows = []
    for settings in SETTINGS:
        model = accelerate(
            AutoModelForCausalLM.from_pretrained(SMOLLM, dtype="float32"), **settings
        )
        perplexity = model(ids, labels=ids).loss.exp()
        names = settings.get("precision", "f32"), settings.get("weights", "float")
        rows.append([*names, f"{perplexity:.2f}"])
    print(markdown.table(["`precision`", "`weights`", f"Perplexity, {ids.numel()} tokens"], rows))


if __name__ == "__main__":
    main()
