"""The ISA, threads, the GIL, and living in one process with torch."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import attnkit
from arrays import KINDS, assert_same, normal

CALL = "x = numpy.ones((1, 8, 256, 64), 'f'); assert numpy.allclose(attnkit.attention(x, x, x), 1)"


def run(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def restore_threads():
    yield
    attnkit.set_num_threads(0)


def test_needs_numpy_alone():
    absent = "import sys; sys.modules.update(torch=None, ml_dtypes=None, transformers=None)"
    result = run(
        f"{absent}; import attnkit, numpy; {CALL}; attnkit.attention(x, x, x, sinks=[0]*8)"
    )
    assert result.returncode == 0, result.stderr


def test_isa_variable():
    assert attnkit.isa() in {"scalar", "avx2", "avx512", "neon"}
    code = f"import attnkit, numpy; {CALL}; print(attnkit.isa())"
    assert run(code, ATTNKIT_ISA="Scalar").stdout == "scalar\n"


@pytest.mark.parametrize("use", ["attnkit.isa()", CALL])
def test_bad_isa_variable(use):
    result = run(f"import attnkit, numpy; {use}", ATTNKIT_ISA="sse9")
    assert 'ValueError: ATTNKIT_ISA: "sse9" is not one of' in result.stderr


def test_threads_do_not_change_bits(rng):
    x = normal(rng, (1, 4, 300, 64))
    expected = attnkit.attention(x, x, x, causal=True)
    for threads in (1, np.int64(3)):
        attnkit.set_num_threads(threads)
        assert attnkit.get_num_threads() == threads
        assert_same(attnkit.attention(x, x, x, causal=True), expected)


@pytest.mark.parametrize(
    ("n", "error"), [(-1, ValueError), (2**32 + 1, ValueError), (2.0, TypeError), (None, TypeError)]
)
def test_bad_thread_counts(n, error):
    with pytest.raises(error, match=r"^n: "):
        attnkit.set_num_threads(n)


@pytest.mark.parametrize("kind", KINDS)
def test_many_threads_call_at_once(rng, kind):
    inputs = [normal(rng, (1, 2, 20 + n, 32), kind) for n in range(64)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: attnkit.attention(x, x, x), inputs))
    for x, result in zip(inputs, results, strict=True):
        assert_same(result, attnkit.attention(x, x, x))


def test_calls_release_the_gil(rng):
    # With no forced switches, this thread runs again only if the worker lets go of the GIL.
    x = normal(rng, (1, 4, 256, 64))
    seen = threading.Event()

    def work():
        for _ in range(20000):
            if seen.is_set():
                break
            attnkit.attention(x, x, x)

    worker = threading.Thread(target=work)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        assert worker.is_alive()
    finally:
        seen.set()
        sys.setswitchinterval(interval)
        worker.join()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("order", ["attnkit, torch", "torch, attnkit"])
def test_one_openmp_runtime_with_torch(order):
    pytest.importorskip("torch")
    result = run(
        f"import numpy, {order}; {CALL}\n"
        "t = torch.from_numpy(x); assert attnkit.attention(t @ t.mT, t @ t.mT, t).allclose(t)\n"
        "print(len({line.split()[-1] for line in open('/proc/self/maps') if 'libgomp' in line}))"
    )
    assert result.stdout == "1\n", result.stderr
