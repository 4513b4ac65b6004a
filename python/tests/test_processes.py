"""Forks, limits and unloading, each in a process of its own. tests/process has more, in C."""

import os
import subprocess
import sys

import numpy as np
import pytest

import attnkit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")

PRELUDE = """
import os, resource, signal
import numpy as np

x = np.ones((1, 8, 256, 64), np.float32)

def call(threads=2):
    import attnkit
    attnkit.set_num_threads(threads)
    assert np.allclose(attnkit.attention(x, x, x), 1)

def threads():
    return len(os.listdir("/proc/self/task"))

def call_in_child():
    if os.fork() == 0:
        signal.alarm(60)
        call()
        os._exit(0 if threads() >= 2 else 3)
    assert os.wait()[1] == 0
"""


def run(code):
    result = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_first_import_after_a_threaded_torch_operator_and_a_fork():
    pytest.importorskip("torch")
    run("import torch; torch.set_num_threads(2); torch.ones(2**22).exp(); call_in_child()")


def test_a_forked_worker_has_its_threads():
    run("import attnkit; call_in_child(); call(); call_in_child(); call()")


def test_no_memory_for_a_thread():
    run("""
call(1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (7 << 20), resource.RLIM_INFINITY))
call(2)
""")


def test_no_more_processes():
    run(f"""
call(1)
{"os.setuid(65534)  # root has no limit" if os.geteuid() == 0 else ""}
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
call(2)
""")


def test_unloading_the_module():
    run("""
import _ctypes, attnkit
call()
handle = _ctypes.dlopen(attnkit._core.__file__)
for _ in range(2):  # the second is the interpreter's
    _ctypes.dlclose(handle)
call()
""")


def test_slices_that_overlap_far_from_their_ends():
    a = np.empty(56_000_000, np.float32)
    with pytest.raises(ValueError, match=r"^out: overlaps x"):
        attnkit.copy(a[::5003][:11000], a[517900::4999][:11000])


def test_disjoint_slices_with_different_steps():
    a = np.arange(1_200_000, dtype=np.float32)
    attnkit.copy(a[::4][:200_000], a[1::6])
    np.testing.assert_array_equal(a[1::6], np.arange(200_000) * 4)


def test_a_batch_of_keys_to_kv_append():
    cache = np.zeros((4, 3, 16, 64), np.float32)
    with pytest.raises(ValueError, match=r"^k: .* the batch folds into the tokens"):
        attnkit.kv_append(cache, None, np.ones((2, 3, 1, 64), np.float32), None, [0, 16])
