"""Runs the programs that `make llama` builds, with the plug-in or without."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
BUILD = ROOT / "build/llama"
BIN = BUILD / "bin"
PLUGIN = BIN / "libggml-attnkit.so"


def environment(*, plugin: bool, **variables: str) -> dict[str, str]:
    """This process's, but with the plug-in loaded only if asked."""
    inherited = {name: value for name, value in os.environ.items() if name != "GGML_BACKEND_PATH"}
    return inherited | ({"GGML_BACKEND_PATH": str(PLUGIN)} if plugin else {}) | variables


@dataclass(frozen=True)
class Outcome:
    """Of a program that succeeded."""

    output: str
    log: str
    seconds: float
    peak_bytes: int


def run(program: str, *arguments: object, plugin: bool, **variables: str) -> Outcome:
    """Raises RuntimeError, with the end of what it printed, if the program fails."""
    command = [str(BIN / program), *map(str, arguments)]
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        # A child of this process would start with this one's peak memory as its own.
        done = subprocess.run(
            ["time", "--format=%M", f"--output={peak.name}", *command],
            env=environment(plugin=plugin, **variables),
            capture_output=True,
            text=True,
            errors="replace",
        )
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            printed = done.stdout[-3000:] + done.stderr[-3000:]
            raise RuntimeError(f"{' '.join(command)} ended with {done.returncode}:\n{printed}")
        return Outcome(done.stdout, done.stderr, seconds, 1024 * int(peak.read()))
