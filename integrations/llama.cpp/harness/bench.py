"""llama-bench with the plug-in and without, in turns. docs/llama-cpp.md has the method."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from harness.models import Shape, random_model
from harness.programs import BUILD, run
from harness.results import TESTS, Results, Row, Test, costs, speeds

RESULTS = BUILD / "results.json"
MODELS = ("Q4_K_M", "Q4_0", "Q8_0", "Experts")
ROWS = [f"{model}/{test}" for model in MODELS for test in (*TESTS, "load", "memory")]
Report = dict[str, Any]


def model_file(name: str, layers: int) -> Path:
    """The vocabulary is cut as the layers are, so that each keeps its share of the time."""
    if name == "Experts":  # the sizes of Granite 3 1B-A400M, which has 24 layers
        shape = Shape("qwen3moe", layers, 1024, 16, 8, 512, 2048 * layers, 32, 8)
        return random_model(shape, "Q4_K_M")
    return random_model(Shape("llama", layers, 2048, 32, 8, 8192, 8016 * layers), name)


def llama_bench(model: Path, tests: list[Test], *options: object, plugin: bool) -> list[Report]:
    """The tests share a depth and a cache."""
    prompts = ",".join(str(test.prompt) for test in tests)
    generated = ",".join(str(test.generated) for test in tests)
    cache, depth = tests[0].cache, tests[0].depth
    arguments = ["-p", prompts, "-n", generated, "-d", depth, "-ctk", cache, "-ctv", cache]
    output = run("llama-bench", "-m", model, "-o", "json", *arguments, *options, plugin=plugin)
    reports: list[Report] = json.loads(output.output)
    if any(("attnkit" in report["backends"]) != plugin for report in reports):
        raise RuntimeError(f"the plug-in was not loaded as asked:\n{output.log}")
    return reports


def reports_in_turns(model: Path, tests: list[Test], rounds: int) -> Iterator[tuple[bool, Report]]:
    """Each report, after whether the plug-in made it."""
    if tests[0].depth > 0:
        # llama-bench then fills the cache once, and restores it for both.
        devices = ",".join(["attnkit,none"] * rounds)
        for report in llama_bench(model, tests, "-r", 1, "-dev", devices, plugin=True):
            yield report["devices"] == "attnkit", report
        return
    for test in tests:
        repetitions = 2 if test.prompt >= 512 else 20 if test.prompt else 4
        for plugin in (False, True) * rounds:
            yield plugin, llama_bench(model, [test], "-r", repetitions, plugin=plugin)[0]


def measure_speeds(name: str, model: Path, keys: list[str], rounds: int) -> Iterator[Row]:
    """The best repetition of each."""
    groups: dict[tuple[int, str], list[str]] = defaultdict(list)
    for key in keys:
        groups[TESTS[key].depth, TESTS[key].cache].append(key)
    for group in groups.values():
        best: dict[tuple[int, bool], float] = defaultdict(float)
        for plugin, report in reports_in_turns(model, [TESTS[key] for key in group], rounds):
            entry = report["n_prompt"], plugin
            best[entry] = max(best[entry], *report["samples_ts"])
        for key in group:
            yield Row(name, key, best[TESTS[key].prompt, False], best[TESTS[key].prompt, True])


def measure_cost(name: str, model: Path, key: str, rounds: int) -> Row:
    """Of a whole process, since weights are packed for the first token."""
    tokens = ["-p", 0, "-n", 1, "--no-warmup"] if key == "load" else ["-p", 512, "-n", 1]
    least = {False: float("inf"), True: float("inf")}
    for plugin in (False, True) * (4 * rounds if key == "load" else 1):
        done = run("llama-bench", "-m", model, *tokens, "-r", 1, plugin=plugin)
        least[plugin] = min(least[plugin], done.seconds if key == "load" else done.peak_bytes)
    return Row(name, key, least[False], least[True])


def main() -> None:
    """Prints each row as it is measured, and then the tables."""
    parser = argparse.ArgumentParser(prog="make bench-llama ARGS=", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="rows, such as 'Q4_0/deep-*'")
    parser.add_argument("--layers", type=int, default=4, choices=range(1, 17), metavar="1..16")
    parser.add_argument("--rounds", type=int, default=2, choices=range(1, 100), metavar="1..99")
    options = parser.parse_args()
    chosen: dict[str, list[str]] = defaultdict(list)
    for row in ROWS:
        if any(fnmatch(row.lower(), pattern.lower()) for pattern in options.patterns):
            name, key = row.split("/")
            chosen[name].append(key)
    if not chosen:
        parser.error(f"no row matches; they are {', '.join(ROWS)}")
    files = {name: model_file(name, options.layers) for name in chosen}

    rows = []
    for name, keys in chosen.items():
        tests = [key for key in keys if key in TESTS]
        for r in measure_speeds(name, files[name], tests, options.rounds):
            print(f"{name}/{r.test}: {r.stock:.1f} to {r.attnkit:.1f}, {r.ratio:.2f}x", flush=True)
            rows.append(r)
        rows += [measure_cost(name, files[name], k, options.rounds) for k in keys if k not in TESTS]
    probe = Test("", 0, generated=1)
    (machine,) = llama_bench(next(iter(files.values())), [probe], "-r", 1, plugin=False)
    results = Results(machine["cpu_info"], machine["n_threads"], options.layers, rows)
    results.save(RESULTS)
    print(speeds(results), costs(results), sep="\n\n")


if __name__ == "__main__":
    main()
