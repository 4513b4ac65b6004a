"""Softmax attention: prefill, decode, quantised caches and narrow precisions."""

from dataclasses import replace
from functools import partial

from bench.peers.attention.forms import peer_forms
from bench.peers.attention.problem import Problem, Shape
from bench.peers.row import ATTNKIT, Case, Form, Row

BERT = Shape(4, 12, 12, 512, 512, 64)
LLAMA = Shape(1, 32, 8, 2048, 2048, 128, causal=True)
GQA = Shape(1, 32, 8, 1, 16384, 128)
MQA = Shape(1, 8, 1, 1, 16384, 256)
PREFILL_Q8 = Shape(1, 32, 8, 1024, 1024, 128, "q8_0", causal=True)


def _build(shape: Shape, precision: str, threads: int) -> Case:
    problem = Problem(shape)
    ours = Form(ATTNKIT, "attention", partial(problem.attnkit_call, precision))
    forms = [ours, *peer_forms(problem, threads)]
    return Case(forms, problem.expected(), shape.flops, problem.traffic, precision=precision)


def _row(name: str, shape: Shape, target: float, precision: str = "f32") -> Row:
    text = str(shape) if precision == "f32" else f"{shape}; at {precision}"
    return Row(name, text, target, partial(_build, shape, precision))


ROWS = [
    _row("prefill/minilm", Shape(32, 12, 12, 64, 64, 32), 1.3),
    _row("prefill/bert", BERT, 1.2),
    _row("prefill/gpt2", Shape(1, 12, 12, 1024, 1024, 64, causal=True), 1.5),
    _row("prefill/llama", LLAMA, 1.35),
    _row("prefill/llama-f16", replace(LLAMA, dtype="f16"), 1.8),
    _row("prefill/llama-bf16", replace(LLAMA, dtype="bf16"), 1.4),
    _row("decode/gqa", GQA, 2),
    _row("decode/gqa-f16", replace(GQA, dtype="f16"), 2.3),
    _row("decode/gqa-bf16", replace(GQA, dtype="bf16"), 2.3),
    _row("decode/mqa-f16", replace(MQA, dtype="f16"), 2),
    _row("decode/mqa-bf16", replace(MQA, dtype="bf16"), 2),
    _row("decode/mha", Shape(1, 32, 32, 1, 4096, 128), 1),
    _row("decode/small", Shape(1, 9, 3, 1, 512, 64), 1.3),
    _row("quantised/decode-q8", replace(GQA, dtype="q8_0"), 2),
    _row("quantised/prefill-q8", PREFILL_Q8, 2.3),
    _row("narrow-attention/bert-f16", replace(BERT, dtype="f16"), 1.45, "f16"),
    _row("narrow-attention/bert-bf16", replace(BERT, dtype="bf16"), 1.45, "bf16"),
    _row("narrow-attention/llama-f16", replace(LLAMA, dtype="f16"), 2.5, "f16"),
    _row("narrow-attention/llama-bf16", replace(LLAMA, dtype="bf16"), 1.8, "bf16"),
    _row("narrow-attention/prefill-q8", PREFILL_Q8, 3.3, "int8"),
    _row("narrow-attention/decode-q8", replace(GQA, dtype="q8_0"), 3, "int8"),
]
