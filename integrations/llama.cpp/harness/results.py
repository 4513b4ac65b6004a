"""A run of the benchmark, and its tables."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import markdown


@dataclass(frozen=True)
class Test:
    """What llama-bench is asked for, and the gain that is aimed at."""

    name: str
    target: float
    prompt: int = 0
    generated: int = 0
    depth: int = 0
    cache: str = "f16"


TESTS = {
    "prompt": Test("Prompt of 512", 1.7, prompt=512),
    "batch": Test("Batch of 8", 1.8, prompt=8),
    "generation": Test("Generation", 1.0, generated=32),
    "deep-prompt": Test("Prompt at depth 8192", 1.8, prompt=512, depth=8192),
    "deep-generation": Test("Generation at depth 8192", 1.5, generated=32, depth=8192),
    "deep-prompt-q8": Test("Prompt at depth 8192, q8_0 cache", 4.0, 512, 0, 8192, "q8_0"),
    "deep-generation-q8": Test("Generation at depth 8192, q8_0 cache", 1.8, 0, 32, 8192, "q8_0"),
}
HEADLINE_MODEL = "Q4_K_M"


@dataclass(frozen=True)
class Row:
    """`test` is a key of TESTS, for tokens per second, or "load" (seconds) or "memory" (bytes)."""

    model: str
    test: str
    stock: float
    attnkit: float

    @property
    def ratio(self) -> float:
        return self.attnkit / self.stock


@dataclass(frozen=True)
class Results:
    cpu: str
    threads: int
    layers: int
    rows: list[Row]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        return Results(**fields | {"rows": [Row(**row) for row in fields["rows"]]})


def _grid(
    results: Results, cells: dict[tuple[str, str], str], names: dict[str, list[str]], goal: str
) -> str:
    models = list(dict.fromkeys(row.model for row in results.rows))
    lines = [
        [*name, *(cells.get((model, test), "") for model in models)]
        for test, name in names.items()
        if any((model, test) in cells for model in models)
    ]
    return markdown.table(["", goal, *models], lines)


def speeds(results: Results) -> str:
    """Every test of every model, and those that are short of their targets."""
    rows = [row for row in results.rows if row.test in TESTS]
    cells = {
        (r.model, r.test): f"{r.stock:.0f} to {r.attnkit:.0f}, **{r.ratio:.2f}x**" for r in rows
    }
    names = {key: [test.name, f"{test.target:g}x"] for key, test in TESTS.items()}
    met = sum(row.ratio >= TESTS[row.test].target for row in rows)
    return (
        f"Tokens per second without the plug-in and with it, on {results.layers} layers and "
        f"{results.threads} threads of {results.cpu}. {met} of {len(rows)} reach their target.\n\n"
        + _grid(results, cells, names, goal="Target")
    )


def costs(results: Results) -> str:
    """The time to the first token, and the peak memory."""
    units = {"load": (1e3, "ms"), "memory": (2**-20, "MiB")}
    cells = {
        (
            r.model,
            r.test,
        ): f"{r.stock * scale:.0f} to {r.attnkit * scale:.0f} {unit}, {r.ratio:.2f}x"
        for r in results.rows
        for test, (scale, unit) in units.items()
        if r.test == test
    }
    names = {"load": ["Start to first token", "2x"], "memory": ["Peak memory", "1.15x"]}
    return _grid(results, cells, names, goal="At most")


def headline(results: Results) -> str:
    """One model's speeds."""
    rows = [row for row in results.rows if row.model == HEADLINE_MODEL and row.test in TESTS]
    lines = [
        [TESTS[r.test].name, f"{r.stock:.0f}", f"{r.attnkit:.0f}", f"{r.ratio:.2f}x"] for r in rows
    ]
    return (
        f"Tokens per second in `llama-bench`, on {results.layers} of Llama 3.2 1B's 16 layers as "
        f"{HEADLINE_MODEL}, with random weights and {results.threads} threads:\n\n"
        + markdown.table(["", "llama.cpp", "With attnkit", "Gain"], lines)
    )
