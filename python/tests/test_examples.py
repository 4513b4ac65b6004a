"""The Python examples pass their own checks. They download GPT-2, SmolLM2 and MiniLM."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    "command",
    [
        "real_models.py --rounds 1",
        "paged_generation.py --weights q8_0",
        "minilm.py",
        "sharded_attention.py",
    ],
)
def test_example_passes(command):
    pytest.importorskip("transformers")
    script, *arguments = command.split()
    result = subprocess.run(
        [sys.executable, EXAMPLES / script, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
        ("qwen3", {"head_dim": 32}),
    ],
)
def test_the_decoder_gives_each_model_types_logits(model_type, options, monkeypatch):
    transformers = pytest.importorskip("transformers")
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(EXAMPLES)
    from paged_generation import NEW_TOKENS, Decoder, generate, report_formats

    sizes = {"vocab_size": 50, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(
        model_type, **sizes, num_attention_heads=4, num_key_value_heads=2, **options
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    tokens = torch.randint(50, (1, 30 + NEW_TOKENS))
    decoder = Decoder(model, "f32", tokens.shape[1])
    run = generate(decoder, tokens[:, :30].tolist(), "f32", forced=tokens[:, 30:])
    torch.testing.assert_close(run.logits, model(tokens).logits[:, 29:-1], atol=1e-4, rtol=0)
    # Heads of 16 values fit no block format.
    prompts = tokens[:, :30].tolist()
    assert report_formats(decoder, prompts, generate(decoder, prompts, "f32")) == 0
