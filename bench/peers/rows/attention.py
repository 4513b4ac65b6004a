"""Softmax attention: prefill, decode and quantised caches."""

from dataclasses import replace
from functools import partial

from bench.peers.attention.forms import peer_forms
from bench.peers.attention.problem import Problem, Shape
from bench.peers.row import ATTNKIT, Case, Form, Row

LLAMA = Shape(1, 32, 8, 2048, 2048, 128, causal=True)
GQA = Shape(1, 32, 8, 1, 16384, 128)
MQA = Shape(1, 8, 1, 1, 16384, 256)


def _build(shape: Shape, threads: int) -> Case:
    problem = Problem(shape)
    forms = [Form(ATTNKIT, "attention", problem.attnkit_call), *peer_forms(problem, threads)]
    return Case(forms, problem.expected(), shape.flops, problem.traffic)


def _row(name: str, shape: Shape, target: float) -> Row:
    return Row(name, str(shape), target, partial(_build, shape))


ROWS = [
    _row("prefill/minilm", Shape(32, 12, 12, 64, 64, 32), 1.3),
    _row("prefill/bert", Shape(4, 12, 12, 512, 512, 64), 1.2),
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
    _row("quantised/prefill-q8", Shape(1, 32, 8, 1024, 1024, 128, "q8_0", causal=True), 2.3),
]
