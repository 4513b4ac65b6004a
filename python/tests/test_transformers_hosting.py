"""The transformers integration beyond a plain forward pass: packing, flags, threads and loading."""

import pickle
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import patch

import pytest

pytest.importorskip("transformers")

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoConfig, AutoModel

import attnkit.transformers
from attnkit.transformers import attention_forward, create_mask
from test_runtime import run
from test_transformers import DECODER, ENCODER, assert_near, batch, build

IDS = batch()["input_ids"]


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


def packing(bounds, rows=1):
    positions = torch.cat([torch.arange(end - start) for start, end in pairwise(bounds)])
    bounds = torch.tensor(bounds, dtype=torch.int32)
    return {
        "position_ids": positions.reshape(rows, -1),
        "cu_seq_lens_q": bounds,
        "cu_seq_lens_k": bounds,
    }


def each_alone(name, ids, bounds):
    model = build(name, "eager")
    parts = [ids.reshape(1, -1)[:, start:end] for start, end in pairwise(bounds) if start < end]
    return torch.cat([model(part)[0] for part in parts], 1).unflatten(1, ids.shape)[0]


@pytest.mark.parametrize(
    "name", ["gpt2", "llama", "mistral", "gpt_oss", "stablelm", "bert", "modernbert"]
)
@pytest.mark.parametrize(("rows", "bounds"), [(1, [0, 3, 9]), (2, [0, 2, 2, 9, 10, 18, 18])])
def test_packed_sequences_see_only_themselves(name, rows, bounds):
    ids = IDS[:rows, :9]
    assert_near(build(name)(ids, **packing(bounds, rows))[0], each_alone(name, ids, bounds))


@pytest.mark.parametrize("setting", ["no cache", "static cache", "mask of ones", "padded end"])
def test_packing_with_other_settings(setting):
    model, ids, bounds = build("llama"), IDS[:1, :9], [0, 3, 7, 9]
    extra = {
        "no cache": {"use_cache": False},
        "static cache": {"cache": transformers.StaticCache(model.config, max_cache_len=16)},
        "mask of ones": {"attention_mask": torch.ones_like(ids)},
        "padded end": {"attention_mask": (torch.arange(9) < 5)[None]},
    }[setting]
    real = 5 if setting == "padded end" else 9
    logits = model(ids, **packing(bounds), **extra).logits
    assert_near(logits[:, :real], each_alone("llama", ids, bounds)[:, :real])


@pytest.mark.parametrize("stop", [None, RuntimeError, KeyboardInterrupt])
def test_bounds_end_with_their_call(stop):
    model, ids, bounds = build("stablelm", "sdpa"), IDS[:1, :9], [0, 3, 9]
    whole = model(ids).logits
    model.set_attn_implementation("attnkit")
    if stop:
        with patch.object(model.lm_head, "forward", side_effect=stop), pytest.raises(stop):
            model(ids, **packing(bounds))
    else:
        assert_near(model(ids, **packing(bounds)).logits, each_alone("stablelm", ids, bounds))
    assert_near(model(ids).logits, whole)


def test_packed_chunks():
    model, ids, bounds = build("llama4_text"), IDS[:1, :9], [0, 3, 9]
    with pytest.raises(ValueError, match=r"attnkit cannot restart.*use_cache=False"):
        model(ids, **packing(bounds))
    logits = model(ids, **packing(bounds), use_cache=False).logits
    assert_near(logits, each_alone("llama4_text", ids, bounds))


def test_packed_queries_follow_their_own_keys():
    q, k = torch.randn(1, 2, 3, 8), torch.randn(1, 2, 9, 8)
    bounds = {"cu_seq_lens_q": torch.tensor([0, 1, 3]), "cu_seq_lens_k": torch.tensor([0, 4, 9])}
    out, _ = attention_forward(None, q, k, k, None, is_causal=True, **bounds)
    expected = attnkit.attention(q, k, k, causal=True, q_starts=[0, 1, 3], kv_starts=[0, 4, 9])
    assert_near(out, expected.transpose(1, 2))


@pytest.mark.parametrize(
    ("q_bounds", "k_bounds"),
    [([0, 4, 7], None), ([0, 4, 7], [0, 4, 7]), ([0, 3, 8], [0, 3, 8]), ([0, 4, 8], [0, 2, 4, 8])],
)
def test_bounds_that_do_not_fit_are_refused(q_bounds, k_bounds):
    x = torch.ones(2, 1, 4, 8)
    with pytest.raises(ValueError, match=r"^cu_seq_lens_.: attnkit needs"):
        attention_forward(None, x, x, x, None, cu_seq_lens_q=q_bounds, cu_seq_lens_k=k_bounds)


def test_a_mask_that_hides_nothing_overrides_the_flags():
    q, k, v = torch.randn(3, 1, 2, 5, 8)
    everything = transformers.masking_utils.bidirectional_mask_function
    mask = create_mask(1, 5, 5, mask_function=everything, allow_is_bidirectional_skip=True)
    out, _ = attention_forward(SimpleNamespace(is_causal=True), q, k, v, mask, sliding_window=2)
    assert_near(out, scaled_dot_product_attention(q, k, v).transpose(1, 2))


def test_bridgetower():
    sizes = {"hidden_size": 64, "num_hidden_layers": 2}
    text, vision = ENCODER | sizes, sizes | {"image_size": 32}
    inputs = batch() | {"pixel_values": torch.randn(3, 3, 32, 32)}

    def features(implementation):
        torch.manual_seed(0)
        config = transformers.BridgeTowerConfig(
            text_config=dict(text), vision_config=dict(vision), num_attention_heads=4, **sizes
        )
        model = AutoModel.from_config(config, attn_implementation=implementation)
        return model.eval()(**inputs)[:2]

    assert_near(features("attnkit"), features("eager"))


@pytest.mark.parametrize(
    ("window", "behind", "ahead"), [(3, 2, 2), ((1, 3), 1, 3), ((-1, 0), 9, 0)]
)
def test_a_two_sided_window_without_a_mask(window, behind, ahead):
    q, k, v = torch.randn(3, 1, 2, 9, 8)
    visible = torch.ones(9, 9, dtype=torch.bool).triu(-behind).tril(ahead)
    out, _ = attention_forward(None, q, k, v, None, is_causal=False, sliding_window=window)
    assert_near(out, scaled_dot_product_attention(q, k, v, visible).transpose(1, 2))


def test_a_refusal_of_the_operator_names_attnkit():
    with pytest.raises(ValueError, match=r"^q: dtype is torch.float64.*attnkit"):
        build("llama").double()(IDS)


def test_it_follows_torchs_thread_count(monkeypatch):
    seen = []
    monkeypatch.setattr(
        attnkit, "attention", lambda q, *_, **__: seen.append(attnkit.get_num_threads()) or q
    )
    x, ours, theirs = torch.ones(1, 1, 1, 8), attnkit.get_num_threads(), torch.get_num_threads()
    try:
        for torchs, own in ((1, 0), (3, 0), (1, 5)):
            torch.set_num_threads(torchs)
            attnkit.set_num_threads(own)
            attention_forward(None, x, x, x, None)
    finally:
        torch.set_num_threads(theirs)
        attnkit.set_num_threads(0)
    assert seen == [1, 3, 5]
    assert attnkit.get_num_threads() == ours


def test_attnkits_variable_comes_before_the_hosts_count():
    code = "from attnkit import _core; _core.set_host_threads(1); print(_core.get_num_threads())"
    assert run(code, ATTNKIT_NUM_THREADS="3").stdout == "3\n"
    assert run(code, ATTNKIT_NUM_THREADS="", OMP_NUM_THREADS="3").stdout == "1\n"


@pytest.mark.parametrize("how", ["built", "switched"])
def test_a_subclass_without_source_runs(how):
    mine = type("Mine", (transformers.Qwen2ForCausalLM,), {"__module__": "a_notebook"})
    first = "attnkit" if how == "built" else "eager"
    model = mine(AutoConfig.for_model("qwen2", attn_implementation=first, **DECODER)).eval()
    if how == "switched":
        model.set_attn_implementation("attnkit")
    with patch.object(attnkit, "attention", wraps=attnkit.attention) as attention:
        logits = model(IDS).logits
    assert attention.call_count == 2
    model.config._attn_implementation = "eager"
    assert_near(logits, model(IDS).logits)


def test_a_subclass_of_a_model_with_its_own_attention_is_refused():
    class Mine(transformers.BloomModel):
        pass

    with pytest.raises(ValueError, match="Mine has attention code of its own"):
        Mine(AutoConfig.for_model("bloom", attn_implementation="attnkit"))


@pytest.mark.parametrize(
    "name", ["git", "sam", "sam_vision_model", "sam_hq_vision_model", "data2vec-vision"]
)
def test_layers_picked_from_a_table_are_refused(name):
    with torch.device("meta"), pytest.raises(ValueError, match="attnkit cannot replace it"):
        AutoModel.from_config(AutoConfig.for_model(name), attn_implementation="attnkit")


def test_transformers_own_base_classes_vouch_for_no_model():
    config = AutoConfig.for_model("wavtokenizer")
    with torch.device("meta"), pytest.raises(ValueError, match="attnkit cannot replace it"):
        AutoModel.from_config(config, attn_implementation="attnkit")


def test_the_rest_of_such_a_model_can_use_attnkit():
    choice = {"": "attnkit", "vision_config": "sdpa"}
    with torch.device("meta"):
        model = AutoModel.from_config(AutoConfig.for_model("sam"), attn_implementation=choice)
    assert model.mask_decoder.config._attn_implementation == "attnkit"


def test_a_pickled_model_runs_in_a_new_process(tmp_path):
    built, switched = build("llama"), build("llama", "sdpa")
    switched.set_attn_implementation("attnkit")
    assert b"attnkit.transformers" in pickle.dumps(switched)
    assert b"attnkit.transformers" in pickle.dumps(built.model.layers[0])
    switched.set_attn_implementation("sdpa")
    assert b"attnkit" not in pickle.dumps(switched)

    torch.save((built, IDS, built(IDS).logits), tmp_path / "model.pt")
    result = run(
        "import os, torch\n"
        "model, ids, logits = torch.load(os.environ['MODEL'], weights_only=False)\n"
        "with torch.no_grad(): torch.testing.assert_close(model(ids).logits, logits)",
        MODEL=str(tmp_path / "model.pt"),
    )
    assert result.returncode == 0, result.stderr
