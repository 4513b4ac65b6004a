"""What a run records, its JSON form, and its tables."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import markdown

STOCK = "stock"
MODELS = {
    "minilm": "MiniLM, 8 x 256",
    "vit": "ViT-base, 1 image",
    "whisper": "Whisper-tiny, 30 s",
    "smollm": "SmolLM2-135M, 512 tokens",
    "generation": "SmolLM2-135M, generating",
}
CONTENDERS = {
    STOCK: "PyTorch",
    "attnkit": "`accelerate`",
    "attnkit-f16": "`accelerate`, f16",
    "attnkit-int8": "`accelerate`, int8 and q8_0",
    "compile": "`torch.compile`",
    "compile-int8": "`torch.compile`, int8",
    "ort": "ONNX Runtime",
    "ort-int8": "ONNX Runtime, int8",
}
# Stock's time over ours: for a forward pass, and for generation.
TARGETS = {"attnkit": (1.15, 1.15), "attnkit-f16": (1.4, 1.3), "attnkit-int8": (1.5, 2.0)}
DEFAULT_ERROR = 1e-4


@dataclass
class Outcome:
    """How one contender did on one model. One without `seconds` has a `note` that says why."""

    model: str
    contender: str
    seconds: float | None = None
    error: float | None = None  # the norm of the difference from stock's result, over that result's
    same_argmax: float | None = None
    peak_megabytes: float | None = None
    setup_seconds: float | None = None
    note: str = ""

    @property
    def target(self) -> float | None:
        targets = TARGETS.get(self.contender)
        return targets[self.model == "generation"] if targets else None

    @property
    def is_wrong(self) -> bool:
        """Whether attnkit did not run, or by default did not give stock's result."""
        if self.contender != "attnkit" or self.error is None:
            return self.contender in TARGETS and self.seconds is None
        changes_tokens = self.model == "generation" and self.same_argmax != 1
        return changes_tokens or not self.error <= DEFAULT_ERROR


@dataclass
class Results:
    """A whole run."""

    machine: str
    layers: int | None  # set if the models were cut short
    outcomes: list[Outcome]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        data = json.loads(path.read_text())
        return Results(data["machine"], data["layers"], [Outcome(**o) for o in data["outcomes"]])

    def ratio(self, outcome: Outcome) -> float | None:
        """Stock's time over the contender's."""
        (stock,) = (o for o in self.outcomes if (o.model, o.contender) == (outcome.model, STOCK))
        return stock.seconds / outcome.seconds if stock.seconds and outcome.seconds else None

    def summary(self) -> str:
        """A row for each contender, with its speed and error on each model."""
        models = [model for model in MODELS if any(o.model == model for o in self.outcomes)]
        cells: dict[str, dict[str, str]] = {}
        for o in self.outcomes:
            if o.contender != STOCK:
                ratio = self.ratio(o)
                text = f"{ratio:.2f}x ({o.error:.0e})" if ratio else "n/a"
                cells.setdefault(o.contender, {})[o.model] = text
        rows = ([CONTENDERS[c], *(own.get(m, "n/a") for m in models)] for c, own in cells.items())
        return markdown.table(["", *(MODELS[model] for model in models)], rows)

    def details(self) -> str:
        """The machine, and a row for each outcome."""
        header = ["Model", "Run by", "ms", "Speed", "Target", "Error", "Peak MiB", "Set-up, s"]
        rows = []
        for o in self.outcomes:
            row, ratio = (
                [MODELS[o.model] if o.contender == STOCK else "", CONTENDERS[o.contender]],
                self.ratio(o),
            )
            if o.seconds and ratio:
                target = (
                    f"{o.target:g}x, {'met' if ratio >= o.target else 'missed'}" if o.target else ""
                )
                tokens = f"; {o.same_argmax:.0%} same tokens" if o.model == "generation" else ""
                error = "" if o.contender == STOCK else f"{o.error:.0e}{tokens}"
                row += [f"{1e3 * o.seconds:.0f}", f"{ratio:.2f}x", target, error]
                row += [f"{o.peak_megabytes:.0f}", f"{o.setup_seconds:.0f}"]
            rows.append(row if len(row) > 2 else [*row, o.note, *[""] * 5])
        return f"{self.machine}\n\n{markdown.table(header, rows)}"
