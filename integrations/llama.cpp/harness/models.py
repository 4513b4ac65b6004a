"""GGUF files, random and real. Each is made once, and kept under build/llama/models."""

import hashlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import gguf
import numpy as np

from harness.programs import BUILD, run

FOLDER = BUILD / "models"
Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Shape:
    """A model with tied embeddings. In a qwen35, every other layer is a gated delta net."""

    architecture: Literal["llama", "qwen3moe", "qwen35"]
    layers: int
    width: int
    heads: int
    kv_heads: int
    hidden: int  # of the feed-forward block, or of one expert
    vocabulary: int
    experts: int = 0
    experts_used: int = 0

    @property
    def head_size(self) -> int:
        return self.width // self.heads


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / f"{name}.gguf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        make(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def _name_of(shape: Shape) -> str:
    return f"{shape.architecture}-{hashlib.sha256(repr(shape).encode()).hexdigest()[:8]}"


def _mixer(shape: Shape, layer: int) -> Iterator[tuple[str, Sizes]]:
    width, kv_width = shape.width, shape.kv_heads * shape.head_size
    is_delta = shape.architecture == "qwen35"
    if is_delta and layer % 2 == 0:
        yield "attn_qkv.weight", (2 * kv_width + width, width)
        yield "ssm_conv1d.weight", (2 * kv_width + width, 4)
        yield from ((f"{name}.weight", (width, width)) for name in ("attn_gate", "ssm_out"))
        yield from ((f"ssm_{name}.weight", (shape.heads, width)) for name in ("alpha", "beta"))
        yield from ((name, (shape.heads,)) for name in ("ssm_a", "ssm_dt.bias"))
        yield "ssm_norm.weight", (shape.head_size,)
        return
    yield "attn_q.weight", (2 * width if is_delta else width, width)
    yield from ((f"attn_{name}.weight", (kv_width, width)) for name in "kv")
    yield "attn_output.weight", (width, width)
    if shape.architecture != "llama":
        yield from ((f"attn_{name}_norm.weight", (shape.head_size,)) for name in "qk")


def _feed_forward(shape: Shape) -> Iterator[tuple[str, Sizes]]:
    norm = "post_attention_norm" if shape.architecture == "qwen35" else "ffn_norm"
    yield f"{norm}.weight", (shape.width,)
    batch, suffix = ((shape.experts,), "_exps") if shape.experts else ((), "")
    if shape.experts:
        yield "ffn_gate_inp.weight", (shape.experts, shape.width)
    for name in ("gate", "up"):
        yield f"ffn_{name}{suffix}.weight", (*batch, shape.hidden, shape.width)
    yield f"ffn_down{suffix}.weight", (*batch, shape.width, shape.hidden)


def _tensors(shape: Shape) -> Iterator[tuple[str, Sizes]]:
    yield "token_embd.weight", (shape.vocabulary, shape.width)
    yield "output_norm.weight", (shape.width,)
    for layer in range(shape.layers):
        parts = [("attn_norm.weight", (shape.width,)), *_mixer(shape, layer), *_feed_forward(shape)]
        yield from ((f"blk.{layer}.{name}", sizes) for name, sizes in parts)


def _describe(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(131072)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(5e5)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.experts_used)
        writer.add_expert_feed_forward_length(shape.hidden)
    if shape.architecture == "qwen35":
        writer.add_rope_dimension_sections([shape.head_size // 4, *[shape.head_size // 8] * 2, 0])
        writer.add_full_attention_interval(2)
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(shape.width)
        writer.add_ssm_state_size(shape.head_size)
        writer.add_ssm_time_step_rank(shape.heads)
        writer.add_ssm_group_count(shape.kv_heads)


def _finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _write_random(path: Path, shape: Shape) -> None:
    """Each matrix keeps its input's size, so every block matters to the logits."""
    rng = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, shape.architecture)
    _describe(writer, shape)
    for name, sizes in _tensors(shape):
        values = rng.standard_normal(sizes, dtype=np.float32)
        if len(sizes) == 1:
            values[:] = (1 + values / 10) * (-0.1 if name.endswith("ssm_a") else 1)
        elif name != "token_embd.weight":
            values *= sizes[-1] ** -0.5
        stays_f32 = len(sizes) == 1 or "conv1d" in name or "gate_inp" in name
        writer.add_tensor(name, values if stays_f32 else values.astype(np.float16))
    _finish(writer)


def converted(source: Path, form: str) -> Path:
    """`form` is one that tests/requantize.c lists, or F16 for a source that is so already."""
    if form == "F16":
        return source
    return _cached(
        f"{source.stem}-{form}",
        lambda path: run("llama_requantize", source, path, form, plugin=False),
    )


def random_model(shape: Shape, form: str) -> Path:
    """The same weights each time."""
    return converted(_cached(_name_of(shape), lambda path: _write_random(path, shape)), form)


def lora(shape: Shape, *, size: float, rank: int = 32) -> Path:
    """An adapter for every matrix of a random model's layers, which changes them by `size`."""

    def write(path: Path) -> None:
        rng = np.random.default_rng(1)
        writer = gguf.GGUFWriter(path, shape.architecture)
        writer.add_type("adapter")
        writer.add_string("adapter.type", "lora")
        writer.add_float32("adapter.lora.alpha", rank)
        for name, sizes in _tensors(shape):
            if len(sizes) == 2 and name.startswith("blk."):
                for part, half in (("a", (rank, sizes[1])), ("b", (sizes[0], rank))):
                    values = rng.standard_normal(half) * (size / half[1]) ** 0.5
                    writer.add_tensor(f"{name}.lora_{part}", values.astype(np.float16))
        _finish(writer)

    return _cached(f"{_name_of(shape)}-lora-{rank}-{size}", write)


def real_model(name: str, form: str) -> Path:
    """Downloads a model from Hugging Face, and converts it with llama.cpp's own script."""

    def convert(path: Path) -> None:
        from huggingface_hub import snapshot_download

        folder = snapshot_download(
            name, allow_patterns=["*.json", "model.safetensors", "merges.txt"]
        )
        script = BUILD / "source/convert_hf_to_gguf.py"
        command = [sys.executable, str(script), folder, "--outtype=f16", f"--outfile={path}"]
        subprocess.run(command, check=True)

    return converted(_cached(name.split("/")[-1], convert), form)
