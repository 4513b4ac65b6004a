"""Prints how far each precision moves a language model's predictions, as a Markdown table.

Every Linear runs through attnkit.gemm. A cell is the mean KL divergence, in nats a token, from f32
arithmetic on the same stored weights. Exits with 1 if one is past its limit.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import attnkit
from bench.peers import ggml

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).with_name("divergence.txt")
TOKENS = 512
FORMATS = (None, "q8_0", "q4_0", "q5_0", "q4_K", "q5_K", "q6_K")  # None keeps the model's floats
LIMITS = {"f16": 5e-4, "bf16": 2e-3, "int8": 1e-2}
# For rows that are not whole blocks, as in llama.cpp. Its choice for q5_K is q5_1, which we lack.
FALLBACKS = {"q4_K": "q5_0", "q5_K": "q8_0", "q6_K": "q8_0"}


class PackedLinear(torch.nn.Module):
    """Stands in for a Linear, in any format and at any precision."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.floats = linear.weight.detach()
        self.bias = linear.bias
        self.stored = self.floats
        self.block_format: str | None = None
        self.precision = "f32"

    def store(self, block_format: str | None) -> None:
        """Encodes the model's floats with ggml's reference encoder."""
        if block_format and self.floats.shape[1] % ggml.BLOCK_VALUES[block_format]:
            block_format = FALLBACKS[block_format]
        self.block_format, self.stored = block_format, self.floats
        if block_format:
            self.stored = torch.from_numpy(ggml.quantise(self.floats.float().numpy(), block_format))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        weights = attnkit.pack_weights(
            self.stored, transpose_b=True, b_format=self.block_format, precision=self.precision
        )
        return attnkit.gemm(x, weights, bias=self.bias)


def load_model() -> tuple[Any, list[PackedLinear]]:
    """The model in f32 but for its Linears' weights, and those layers."""
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype="auto")
    layers = {
        name: PackedLinear(module)
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear)
    }
    for name, layer in layers.items():
        model.set_submodule(name, layer)
    return model.float(), list(layers.values())


@torch.inference_mode()
def main() -> int:
    """Prints the table, a line at a time."""
    argparse.ArgumentParser(
        prog="python -m bench.peers.divergence", description=__doc__
    ).parse_args()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = torch.tensor([tokenizer.encode(TEXT.read_text())[:TOKENS]])
    model, layers = load_model()

    def predict(precision: str) -> torch.Tensor:
        for layer in layers:
            layer.precision = precision
        logits: torch.Tensor = model(tokens, use_cache=False).logits[0]
        return logits.log_softmax(-1, torch.float64)

    print(
        f"{MODEL}, {tokens.numel()} tokens, {' '.join([attnkit.isa(), *attnkit.cpu_features()])}\n"
    )
    print(f"| Weights | {' | '.join(LIMITS)} |\n|{'---|' * (1 + len(LIMITS))}")
    failures = []
    for block_format in FORMATS:
        for layer in layers:
            layer.store(block_format)
        name = block_format or "The model's floats"
        exact = predict("f32")
        probabilities = exact.exp()
        cells = []
        for precision, limit in LIMITS.items():
            divergence = float((probabilities * (exact - predict(precision))).sum(-1).mean())
            cells.append(f"{divergence:.1e}")
            # int8 may share a scale among more values against other formats.
            if (precision != "int8" or block_format == "q8_0") and not divergence < limit:
                failures.append(f"{name} at {precision}: {divergence:.1e} is past {limit:.0e}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for failure in failures:
        print(failure, file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
