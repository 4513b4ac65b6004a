"""The Python examples pass their own checks. They download GPT-2 and MiniLM."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    "command", ["real_models.py --rounds 1", "paged_generation.py", "minilm.py"]
)
def test_example_passes(command):
    pytest.importorskip("transformers")
    script, *arguments = command.split()
    result = subprocess.run(
        [sys.executable, EXAMPLES / script, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
