"""The models, each as a module from tensors to tensors, with what is timed on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS = 512
NEW_TOKENS = 24
TEXT = (
    "The lighthouse stood at the end of a long spit of shingle, and twice a day the tide cut it "
    "off from the village. Its keeper wrote down the wind, the passing ships and the oil that he "
    "burned. In winter a boat brought coal, letters and the news of three months at once. "
)

Runner = Callable[..., Sequence[Tensor]]


class Forward(nn.Module):
    """One pass, with the inputs by position."""

    def __init__(self, model: nn.Module, *names: str, **options: Any) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *inputs: Tensor) -> tuple[Tensor]:
        return (self.model(**dict(zip(self.names, inputs, strict=True)), **self.options)[0],)


class Step(nn.Module):
    """From new tokens and each layer's K and V, to the last logits and the longer K and V."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache: Any = transformers.DynamicCache(config=self.model.config)  # type: ignore[arg-type]
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=False):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        logits = self.model(ids, cache=cache, logits_to_keep=1).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def _tokens(name: str, rows: int, length: int) -> Tensor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = tokenizer(TEXT, add_special_tokens=False).input_ids
    return torch.tensor((ids * rows * length)[: rows * length]).reshape(rows, length)


@dataclass(frozen=True)
class Job:
    """A checkpoint, and one forward pass through it."""

    checkpoint: str
    auto_class: str
    wrap: Callable[[nn.Module], nn.Module]
    make_inputs: Callable[[str], list[Tensor]]

    def load(self, layers: int | None) -> nn.Module:
        config = transformers.AutoConfig.from_pretrained(self.checkpoint)
        for name in ("num_hidden_layers", "decoder_layers"):
            if layers and hasattr(config, name):
                setattr(config, name, layers)
        auto = getattr(transformers, self.auto_class)
        return self.wrap(
            auto.from_pretrained(self.checkpoint, config=config, dtype="float32")
        ).eval()

    def inputs(self, stock: nn.Module) -> list[Tensor]:
        torch.manual_seed(0)
        return self.make_inputs(self.checkpoint)

    def example(self, inputs: list[Tensor]) -> tuple[tuple[Tensor, ...], Any]:
        """The arguments of one call, and their dynamic shapes as torch.export takes them."""
        return tuple(inputs), None

    def run(self, runner: Runner, inputs: list[Tensor]) -> Tensor:
        return runner(*inputs)[0]


class Generation(Job):
    """Decoding after a prompt. All are fed the stock model's cache and its greedy tokens, so that
    they do the same work and their logits can be compared."""

    def inputs(self, stock: nn.Module) -> list[Tensor]:
        logits, *past = stock(*super().inputs(stock))
        tokens, cache = [], past
        for _ in range(NEW_TOKENS):
            tokens.append(logits.argmax(-1))
            logits, *cache = stock(tokens[-1], *cache)
        return [torch.stack(tokens), *past]

    def example(self, inputs: list[Tensor]) -> tuple[tuple[Tensor, ...], Any]:
        tokens, *past = inputs
        return (tokens[0], *past), (None, ({2: torch.export.Dim.DYNAMIC},) * len(past))

    def run(self, runner: Runner, inputs: list[Tensor]) -> Tensor:
        tokens, *past = inputs
        steps = []
        for token in tokens:
            logits, *past = runner(token, *past)
            steps.append(logits)
        return torch.cat(steps)


JOBS = {
    "minilm": Job(
        "sentence-transformers/all-MiniLM-L6-v2",
        "AutoModel",
        lambda model: Forward(model, "input_ids"),
        lambda name: [_tokens(name, 8, 256)],
    ),
    "vit": Job(
        "google/vit-base-patch16-224",
        "AutoModelForImageClassification",
        lambda model: Forward(model, "pixel_values"),
        lambda name: [torch.rand(1, 3, 224, 224) * 2 - 1],
    ),
    "whisper": Job(
        "openai/whisper-tiny",
        "AutoModelForSpeechSeq2Seq",
        lambda model: Forward(model, "input_features", "decoder_input_ids", use_cache=False),
        lambda name: [torch.rand(1, 80, 3000) * 2 - 1, _tokens(name, 1, 32)],
    ),
    "smollm": Job(
        SMOLLM,
        "AutoModelForCausalLM",
        lambda model: Forward(model, "input_ids", use_cache=False),
        lambda name: [_tokens(name, 1, PROMPT_TOKENS)],
    ),
    "generation": Generation(
        SMOLLM, "AutoModelForCausalLM", Step, lambda name: [_tokens(name, 1, PROMPT_TOKENS)]
    ),
}
