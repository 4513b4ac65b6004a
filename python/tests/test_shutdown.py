"""Python ends cleanly while daemon threads are in calls."""

import pytest

from test_runtime import run

# The results are kept, since torch itself may abort if a daemon thread frees a tensor at exit.
LOOP = """
import threading, attnkit, {library}
started = threading.Semaphore(0)
def loop(tokens):
    x = {library}.ones((1, 2, tokens, 16), dtype={library}.float32)
    results = [attnkit.attention(x, x, x)]
    started.release()
    while True:
        results.append(attnkit.attention(x, x, x))
for tokens in (1, 1, 64, 256):
    threading.Thread(target=loop, args=(tokens,), daemon=True).start()
    started.acquire()
"""

HOLDS_WEIGHTS = """
import threading, attnkit, numpy
started = threading.Event()
def loop(x):
    packed = attnkit.pack_weights(x)
    started.set()
    while True:
        attnkit.gemm(x, packed)
threading.Thread(target=loop, args=(numpy.ones((64, 64), "f"),), daemon=True).start()
started.wait()
"""

LAST_JOB = """
import atexit, queue, threading, numpy
jobs, results = queue.Queue(), queue.Queue()
x = numpy.ones((1, 1, 1, 1), "f")
class Late:
    def __del__(self):
        print(self.attend(self.x, self.x, self.x).item())
atexit.register(lambda: (jobs.put(x), print(results.get(timeout=60).item())))
import attnkit
threading.Thread(target=lambda: results.put(attnkit.copy(jobs.get(), x + 1)), daemon=True).start()
late = Late()
late.attend, late.x = attnkit.attention, x
"""


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_exit_during_a_call(library):
    pytest.importorskip(library)
    result = run(LOOP.format(library=library))
    assert (result.returncode, result.stderr) == (0, "")


def test_exit_is_silent_while_a_daemon_thread_holds_weights():
    result = run(HOLDS_WEIGHTS)
    assert (result.returncode, result.stderr) == (0, "")


def test_exit_handlers_and_destructors_can_still_call():
    result = run(LAST_JOB)
    assert (result.returncode, result.stdout) == (0, "1.0\n1.0\n"), result.stderr
