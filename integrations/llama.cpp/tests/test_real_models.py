"""SmolLM2, which these tests download, through llama.cpp's own programs."""

import json
import re
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.models import real_model
from harness.programs import ROOT, run

pytestmark = pytest.mark.long
SMALL, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
FORMS = pytest.mark.parametrize("form", ["F16", "Q8_0", "Q4_0", "Q4_K_M"])
CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Germany": "Berlin"}


@FORMS
@pytest.mark.parametrize("name", [SMALL, LARGE])
def test_perplexity(name, form):
    def perplexity(plugin):
        text = ROOT / "licenses/libgomp.txt"
        options = ["-m", real_model(name, form), "-f", text, "-c", 256, "--chunks", 6]
        done = run("llama-perplexity", *options, plugin=plugin)
        return float(re.search(r"Final estimate: PPL = ([\d.]+)", done.output + done.log)[1])

    stock, ours = perplexity(False), perplexity(True)
    print(f"{name} {form}: {stock} without the plug-in, {ours} with it")
    assert ours != stock or form == "F16", "the plug-in did not run"
    assert ours == pytest.approx(stock, rel=0.01)


@FORMS
@pytest.mark.parametrize("mode", ["auto", "none"])
def test_peak_memory(form, mode):
    options = ["-m", real_model(SMALL, form), "-p", 64, "-n", 1, "-r", 1, "--load-mode", mode]
    stock, ours = (run("llama-bench", *options, plugin=p).peak_bytes for p in (False, True))
    print(f"{form} {mode}: {stock >> 20} MiB without the plug-in, {ours >> 20} with it")
    # Unmapped, llama.cpp loads tied embeddings twice, and packing them takes their size once more.
    embeddings = 49152 * 576 * (2 if form == "F16" else 34 / 32)  # else q8_0
    assert ours < 1.15 * stock + (2 * embeddings if mode == "none" else 0)


def ask(port, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", data)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def chat(port, messages, slot=-1):
    body = {"messages": messages, "temperature": 0, "max_tokens": 16, "id_slot": slot}
    reply = ask(port, "v1/chat/completions", body)
    return reply["choices"][0]["message"], reply["timings"]["cache_n"]


def question(country):
    return {"role": "user", "content": f"What is the capital of {country}?"}


@pytest.fixture
def server(serve, tmp_path):
    options = ["-m", real_model(SMALL, "Q8_0"), "--slot-save-path", tmp_path, "--verbose"]
    port, log = serve("llama-server", *options, plugin=True)
    while True:
        try:
            ask(port, "health")
            break
        except urllib.error.HTTPError:  # while it loads the model
            time.sleep(0.1)
    text = log.read_text(errors="replace")
    assert "assigned to device attnkit" in text
    assert "set to disabled" not in text
    return port


def test_four_chats_at_once_reuse_their_prompts(server):
    countries = list(CAPITALS)

    def converse(index):
        first, second = countries[index], countries[index - 1]
        answer, _ = chat(server, [question(first)])
        assert CAPITALS[first] in answer["content"]
        later, reused = chat(server, [question(first), answer, question(second)])
        assert CAPITALS[second] in later["content"]
        return reused

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(converse, range(4))) > 30  # the first turn's prompt


def test_a_slot_is_saved_and_restored(server):
    answer, _ = chat(server, [question("France")], 0)
    saved = ask(server, "slots/0?action=save", {"filename": "chat"})["n_saved"]
    messages = [question("France"), answer, question("Japan")]
    expected = chat(server, messages, 0)
    ask(server, "slots/0?action=erase", {})
    assert ask(server, "slots/2?action=restore", {"filename": "chat"})["n_restored"] == saved
    assert chat(server, messages, 2) == expected
    assert "Tokyo" in expected[0]["content"]
    assert expected[1] >= saved - 1 > 30
