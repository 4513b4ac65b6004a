"""Small random models give stock llama.cpp's logits, whatever the options."""

import re

import numpy as np
import pytest

from harness.models import Shape, converted, lora, random_model
from harness.programs import BIN, run

DENSE = Shape("llama", 2, 256, 4, 2, 512, 320)
EXPERTS = Shape("qwen3moe", 2, 256, 4, 2, 256, 320, experts=8, experts_used=2)
DELTA = Shape("qwen35", 2, 256, 4, 2, 512, 320)
SHAPES = pytest.mark.parametrize("shape", [DENSE, EXPERTS, DELTA], ids=lambda s: s.architecture)
# The precision classes. With f16 weights, only the cache is rounded.
F16, BF16, INT8 = 1e-3, 6e-3, 2e-2


@pytest.fixture
def logits(tmp_path):
    """Gives a row of logits for each token, and the log."""

    def compute(shape, form, *options, plugin, decoded=False, **variables):
        file = tmp_path / "logits"
        model = random_model(shape, form)
        model = converted(model, "F32") if decoded else model
        log = run("llama_logits", model, file, *options, plugin=plugin, **variables).log
        return np.fromfile(file, np.float32).reshape(-1, shape.vocabulary), log

    return compute


def errors_of(ours, theirs):
    errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    assert np.isfinite(errors).all()
    return errors


def assert_close(ours, theirs, bound, shape):
    # Any rounding may send a token whose scores are nearly tied to another expert.
    assert np.quantile(errors_of(ours, theirs), 0.9 if shape.experts else 1) < bound


def assert_runs_whole(log):
    """Beside the embeddings' look-up, which llama.cpp keeps on the CPU."""
    assert set(re.findall(r"layer +\d+ assigned to device (\w+)", log)) == {"attnkit"}
    assert "set to disabled" not in log
    assert re.search(r"\bsplits = 2,", log)


@SHAPES
@pytest.mark.parametrize(
    ("form", "bound"),
    [("F16", F16), ("BF16", BF16), *((q, INT8) for q in ("Q8_0", "Q4_0", "Q4_K_M", "Q5_K_M"))],
)
def test_formats(logits, shape, form, bound):
    ours, log = logits(shape, form, plugin=True)
    assert_runs_whole(log)
    # Stock rounds as much as the class allows, so each is compared with its run on decoded weights.
    exact, _ = logits(shape, form, plugin=False, decoded=True)
    assert_close(ours, exact, bound, shape)
    if form != "F16":  # where neither rounds
        # Two independent roundings of one kind differ by a few percent in this median.
        stock, _ = logits(shape, form, plugin=False)
        assert np.median(errors_of(ours, exact)) < 1.1 * np.median(errors_of(stock, exact))


@SHAPES
@pytest.mark.parametrize(
    ("options", "bound"),
    [
        ("sequences=3", F16),
        ("sequences=3 unified=1", F16),
        ("snapshots=3", F16),
        ("flash=0", F16),
        ("layers=1", F16),
        ("offload_cache=0 flash=1", F16),
        ("cache=bf16", BF16),
        ("cache=q8_0 sequences=2 unified=1", INT8),
    ],
)
def test_options(logits, shape, options, bound):
    ours, _ = logits(shape, "F16", *options.split(), plugin=True)
    assert_close(ours, logits(shape, "F16", *options.split(), plugin=False)[0], bound, shape)


@SHAPES
@pytest.mark.parametrize(
    "options", ["threads=1", "threads=3 batch_threads=5", "mapped=0", "split=2"]
)
def test_bits_depend_on_neither_threads_nor_loading(logits, shape, options):
    usual, _ = logits(shape, "Q4_K_M", plugin=True)
    assert np.array_equal(logits(shape, "Q4_K_M", *options.split(), plugin=True)[0], usual)


def test_no_layers_means_stock(logits):
    ours, log = logits(DENSE, "Q4_0", "layers=0", plugin=True)
    assert "set to disabled" not in log
    assert np.array_equal(ours, logits(DENSE, "Q4_0", plugin=False)[0])


@pytest.mark.parametrize("form", ["IQ4_NL", "Q3_K_M", "Q5_1"])
def test_other_formats_are_repacked_as_before(logits, form):
    (ours, log), (theirs, stock_log) = (logits(DENSE, form, plugin=p) for p in (True, False))
    repacked = rf"repack tensor (\S+) with {form.lower()}"
    assert re.findall(repacked, log) == re.findall(repacked, stock_log)
    assert_close(ours, theirs, 2 * INT8, DENSE)  # each is within the class of the exact result


def test_other_caches_keep_flash_attention(logits):
    ours, log = logits(DENSE, "F16", "cache=q5_1", plugin=True)
    assert_runs_whole(log)
    assert_close(ours, logits(DENSE, "F16", "cache=q5_1", plugin=False)[0], INT8, DENSE)


@pytest.mark.parametrize("form", ["F16", "Q4_K_M"])
@pytest.mark.parametrize("rank", [8, 32])
def test_zero_lora_changes_nothing(logits, form, rank):
    adapted, _ = logits(DENSE, form, f"lora={lora(DENSE, size=0, rank=rank)}", plugin=True)
    assert np.array_equal(adapted, logits(DENSE, form, plugin=True)[0])


def test_lora(logits):
    option = f"lora={lora(DENSE, size=0.5)}"
    ours, _ = logits(DENSE, "F16", option, plugin=True)
    assert_close(ours, logits(DENSE, "F16", option, plugin=False)[0], F16, DENSE)
    assert not np.allclose(ours, logits(DENSE, "F16", plugin=True)[0], atol=1)


@SHAPES
def test_two_rpc_servers(logits, serve, shape):
    servers = [serve("ggml-rpc-server", "--threads", 2, plugin=True)[0] for _ in range(2)]
    options = [*(f"rpc=127.0.0.1:{port}" for port in servers), "sequences=2"]
    remote, log = logits(shape, "Q4_K_M", *options, plugin=False)
    assert set(re.findall(r"layer +\d+ assigned to device (\w+)", log)) == {"RPC0", "RPC1"}
    # ggml's own kernels would give other bits.
    assert np.array_equal(remote, logits(shape, "Q4_K_M", "sequences=2", plugin=True)[0])


def test_takes_no_layer_from_a_gpu(logits, serve):
    """An RPC server is a GPU to llama.cpp."""
    option = f"rpc=127.0.0.1:{serve('ggml-rpc-server', plugin=False)[0]}"
    ours, log = logits(DENSE, "Q4_K_M", option, plugin=True)
    assert "loaded attnkit backend" in log
    assert set(re.findall(r"layer +\d+ assigned to device (\w+)", log)) == {"RPC0"}
    assert np.array_equal(ours, logits(DENSE, "Q4_K_M", option, plugin=False)[0])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"OTHER_GGML": "version"}, "differs from this ggml 0.9.4"),
        ({"OTHER_GGML": "operators"}, "-DATTNKIT_LLAMA_CPP"),
        ({"ATTNKIT_ISA": "none"}, "ATTNKIT_ISA"),
    ],
)
def test_declines_to_load(logits, variables, message):
    preload = str(BIN / "libother_ggml.so")
    ours, log = logits(DENSE, "Q4_0", plugin=True, LD_PRELOAD=preload, **variables)
    assert re.search(f"attnkit: not loaded: .*{message}", log)
    assert np.array_equal(ours, logits(DENSE, "Q4_0", plugin=False)[0])
