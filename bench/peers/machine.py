"""This machine's limits, as the C benchmark measures them, and its description."""

import json
import os
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import torch

import attnkit
from bench.peers import ggml, isa
from bench.peers.arrays import LARGER_THAN_CACHES
from bench.peers.measure import wait_until_idle
from bench.peers.results import Machine, Timing, sufficient_share
from bench.peers.row import ATTNKIT, GGML, ONEDNN, OPENVINO, ORT, TORCH, Case

# With this much arithmetic per byte, a row is bound by the FMA units on any machine.
COMPUTE_BOUND_FLOPS_PER_BYTE = 32


class Limits:
    """Runs `attnkit_bench --limits`.

    Each peak is the best that any probe so far has seen, and no read rate counts as less than
    memory's. A probe that a neighbour slowed down would otherwise put a row at the limit.
    """

    def __init__(self, program: Path, threads: int) -> None:
        self._program = program
        self._threads = threads
        self._peaks: dict[str, float] = {}
        (self._memory_rate,) = self._read_rates(LARGER_THAN_CACHES)

    def _read_rates(self, *sizes: int) -> list[float]:
        wait_until_idle()
        command = [str(self._program), "--limits", *map(str, sizes)]
        environment = os.environ | {"ATTNKIT_NUM_THREADS": str(self._threads)}
        limits = json.loads(subprocess.check_output(command, env=environment))
        for precision, peak in limits["peaks"].items():
            self._peaks[precision] = max(self._peaks.get(precision, 0.0), peak)
        return list(limits["read_rates"].values())

    def least_time(self, case: Case, timings: list[Timing]) -> tuple[float, str]:
        """The seconds that the case needs at the limit, and which limit that is."""
        read_seconds = 0.0
        if case.flops < COMPUTE_BOUND_FLOPS_PER_BYTE * case.traffic:
            (rate,) = self._read_rates(case.traffic * case.copies)
            rate = max(rate, self._memory_rate)
            # A contender that beats the probe has shown that the bytes can move faster.
            read_seconds = min([case.traffic / rate, *(t.seconds for t in timings if t.seconds)])
        else:
            self._read_rates()
        peak = "FMA" if case.precision == "f32" else case.precision
        limits = (case.flops / self._peaks[case.precision], peak), (read_seconds, "read")
        return max(limits, key=lambda limit: limit[0] / sufficient_share(limit[1]))

    def describe(self) -> Machine:
        """The CPU, its limits and the contenders' versions."""
        narrow = dict(self._peaks)
        fma = narrow.pop("f32")
        return Machine(
            isa.cpu_name(),
            attnkit.isa(),
            self._threads,
            fma,
            self._memory_rate,
            _versions(),
            narrow,
        )


def _versions() -> dict[str, str]:
    onednn = re.search(r"(?:MKL-DNN|oneDNN) v([\d.]+)", torch.__config__.show())
    return {
        ATTNKIT: attnkit.__version__,
        TORCH: version("torch"),
        ONEDNN: onednn[1] if onednn else "absent",
        ORT: version("onnxruntime"),
        OPENVINO: version("openvino"),
        GGML: ggml.version(),
    }
