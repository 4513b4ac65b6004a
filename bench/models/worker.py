"""One contender on one model, in a process of its own, so that its memory can be told apart."""

import ctypes
import gc
import os
import re
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

import torch
import transformers

from bench.models.contenders import CONTENDERS, Setup
from bench.models.jobs import JOBS
from bench.models.results import STOCK, Outcome

TURN_SECONDS = 0.5  # a turn repeats the job for at least this long


def _peak_megabytes() -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def _serve(model: str, contender: str, layers: int | None, folder: Path, pipe: Connection) -> None:
    job, file = JOBS[model], folder / "stock.pt"
    if contender == STOCK:
        stock = job.load(layers)
        inputs = job.inputs(stock)
        torch.save((inputs, job.run(stock, inputs)), file)
        del stock
    inputs, expected = torch.load(file)
    start = time.perf_counter()
    runner = CONTENDERS[contender](Setup(job, layers, inputs, folder))
    result = job.run(runner, inputs)
    outcome = Outcome(model, contender, setup_seconds=time.perf_counter() - start)
    outcome.error = float((result - expected).double().norm() / expected.double().norm())
    outcome.same_argmax = float((result.argmax(-1) == expected.argmax(-1)).float().mean())
    del result, expected
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here

    while True:
        pipe.send(outcome)
        pipe.recv()
        end = time.perf_counter()
        deadline = end + TURN_SECONDS
        while end < deadline:
            start = time.perf_counter()
            job.run(runner, inputs)
            end = time.perf_counter()
            outcome.seconds = min(outcome.seconds or end - start, end - start)
        outcome.peak_megabytes = _peak_megabytes()


def serve(
    model: str, contender: str, layers: int | None, threads: int, folder: Path, pipe: Connection
) -> None:
    """Send an Outcome once the contender is ready, and another after each turn."""
    with (folder / f"{contender}.log").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    torch.set_num_threads(threads)
    transformers.utils.logging.disable_progress_bar()
    try:
        with torch.no_grad():
            _serve(model, contender, layers, folder, pipe)
    except EOFError:
        pass
    except Exception as error:  # a peer that cannot run a model is part of the result
        traceback.print_exc()
        pipe.send(Outcome(model, contender, note=f"failed: {type(error).__name__}"))
