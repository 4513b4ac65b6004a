"""Measures a list of rows, showing progress and each result as it comes."""

import dataclasses
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import torch

import attnkit
from bench.peers import tables
from bench.peers.machine import Limits
from bench.peers.measure import FULL, QUICK, measure
from bench.peers.results import Results, RowResult
from bench.peers.row import PEERS, Row


@dataclasses.dataclass(frozen=True)
class Settings:
    """The command line's choices."""

    threads: int
    quick: bool
    peers: Collection[str]
    show_forms: bool
    limits_program: Path


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def _run_row(row: Row, label: str, settings: Settings, limits: Limits) -> RowResult:
    def report(step: str) -> None:
        _show_progress(f"{label} {row.name}: {step}")

    report("making inputs")
    case = row.build(settings.threads)
    left_out = set(PEERS) - set(settings.peers)
    forms = [form for form in case.forms if form.contender not in left_out]
    case = dataclasses.replace(case, forms=forms)
    timings = measure(case, QUICK if settings.quick else FULL, report)
    report("measuring the limit")
    limit = limits.least_time(case, timings)
    return RowResult(row.name, row.shape, row.target, timings, *limit, case.precision)


def run(rows: Sequence[Row], settings: Settings) -> Results:
    """Measures the rows in order."""
    attnkit.set_num_threads(settings.threads)
    torch.set_num_threads(settings.threads)
    limits = Limits(settings.limits_program, settings.threads)
    results = []
    print(tables.CONSOLE_HEADER)
    for index, row in enumerate(rows, 1):
        label = f"[{index:2}/{len(rows)}]"
        with torch.inference_mode():
            results.append(_run_row(row, label, settings, limits))
        _show_progress("")
        print(label, tables.console_lines(results[-1], settings.show_forms), flush=True)
    return Results(limits.describe(), settings.quick, results)
