"""GEMM at a narrow precision, from f32 activations to an f32 result, on packed weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from onnx import helper

import attnkit
from bench.peers import ggml, isa, ort
from bench.peers.arrays import (
    FLOAT_TYPES,
    LARGER_THAN_CACHES,
    aligned,
    from_torch,
    normal,
    to_torch,
    zeros,
)
from bench.peers.row import ATTNKIT, GGML, ONEDNN, ORT, Array, Call, Case, Form, Row

# Encoding is slow, so the weights repeat after this many rows: a prime, which no panel divides.
DISTINCT_ROWS = 257
CHECKED_ROWS = 16
ORT_BITS = {"q4_0": 4, "q8_0": 8}
ORT_ACCURACY_LEVELS = {"int8": 4, "f32": 1}
HAS_BF16 = not isa.HELD_TO_AVX2 and isa.cpu_has("avx512_bf16", "amx_bf16", "bf16")


def _sample(out: Array) -> list[Array]:
    return [out[np.linspace(0, len(out) - 1, min(len(out), CHECKED_ROWS), dtype=int)]]


def _ort_operands(blocks: Array, block_format: str) -> tuple[Array, Array]:
    """The same values as MatMulNBits holds them: unsigned codes in order, and f32 scales."""
    blocks = blocks.reshape(len(blocks), -1, ggml.BLOCK_BYTES[block_format])
    scales = blocks[..., :2].copy().view(np.float16)[..., 0].astype(np.float32)
    codes = blocks[..., 2:]
    if block_format == "q8_0":
        return codes ^ 0x80, scales
    nibbles = np.concatenate([codes & 15, codes >> 4], axis=-1)
    return nibbles[..., 0::2] | nibbles[..., 1::2] << 4, scales


@dataclass(frozen=True)
class _Layer:
    """Each call multiplies x by every copy of the weights in turn, as a model's layers would."""

    x: Array  # [M,K]
    weight: Array  # [N,K], or its blocks
    block_format: str | None
    precision: str
    copies: int
    threads: int

    @property
    def out_shape(self) -> tuple[int, int]:
        return len(self.x), len(self.weight)

    def attnkit_call(self) -> Call:
        packed = [
            attnkit.pack_weights(
                self.weight, transpose_b=True, b_format=self.block_format, precision=self.precision
            )
            for _ in range(self.copies)
        ]
        out = zeros(self.out_shape)

        def run() -> None:
            for weight in packed:
                attnkit.gemm(self.x, weight, out=out)

        return Call(run, lambda _: _sample(out))

    def ggml_call(self, *, repacked: bool) -> Call:
        graph = ggml.Graph(self.threads)
        x = graph.tensor(self.x)
        weights = [
            graph.repacked(self.weight, self.block_format, "mul_mat", x)
            if repacked
            else graph.tensor(aligned(self.weight), self.block_format)
            for _ in range(self.copies)
        ]
        outs = [graph.op("mul_mat", weight, x) for weight in weights]
        return Call(graph.compile(*outs), lambda _: _sample(graph.read(outs[-1], self.out_shape)))

    def onednn_call(self) -> Call:
        x, weight = to_torch(self.x), to_torch(self.weight)
        reorder = torch.ops.mkldnn._reorder_linear_weight
        reordered = [reorder(weight, len(x)) for _ in range(self.copies)]
        linear = torch.ops.mkldnn._linear_pointwise
        return Call(
            lambda: [linear(x.bfloat16(), w, None, "none", [], "").float() for w in reordered],
            lambda outs: _sample(from_torch(outs[-1])),
        )

    def ort_call(self, block_format: str, accuracy_level: int) -> Call:
        codes, scales = _ort_operands(self.weight, block_format)
        nodes, outs = [], {}
        weights: dict[str, Array] = {}
        for i in range(self.copies):
            node = helper.make_node(
                "MatMulNBits",
                ["x", f"codes{i}", f"scales{i}"],
                [f"out{i}"],
                domain=ort.MICROSOFT,
                K=self.x.shape[1],
                N=len(self.weight),
                bits=ORT_BITS[block_format],
                block_size=ggml.BLOCK_VALUES[block_format],
                accuracy_level=accuracy_level,
            )
            nodes.append(node)
            weights |= {f"codes{i}": codes, f"scales{i}": scales}
            outs[f"out{i}"] = zeros(self.out_shape)
        run = ort.bind(nodes, {"x": self.x}, outs, self.threads, weights)
        return Call(run, lambda _: _sample(outs["out0"]))


def _build(weights: str, precision: str, m: int, n: int, k: int, threads: int) -> Case:
    rng = np.random.default_rng(0)
    x = normal(rng, (m, k))
    block_format = None if weights in FLOAT_TYPES else weights
    if block_format:
        stored = ggml.quantise(normal(rng, (DISTINCT_ROWS, k)), block_format)
        values = ggml.dequantise(stored, block_format)
    else:
        stored = values = normal(rng, (DISTINCT_ROWS, k), FLOAT_TYPES[weights])
    repeated = np.arange(n) % DISTINCT_ROWS
    weight = aligned(stored[repeated])
    expected = (_sample(x)[0].astype(np.float64) @ values.astype(np.float64).T)[:, repeated]
    copies = math.ceil(LARGER_THAN_CACHES / weight.nbytes) if m == 1 else 1

    layer = _Layer(x, weight, block_format, precision, copies, threads)
    calls: list[tuple[str, str, Callable[[], Call]]] = [
        (ATTNKIT, "gemm, packed", layer.attnkit_call),
        (GGML, "mul_mat", partial(layer.ggml_call, repacked=False)),
        (GGML, "mul_mat, repacked", partial(layer.ggml_call, repacked=True)),
    ]
    if weights == "bf16" and HAS_BF16:
        calls.append((ONEDNN, "linear in bf16, reordered", layer.onednn_call))
    if weights in ORT_BITS:
        calls += [
            (ORT, f"MatMulNBits in {name}", partial(layer.ort_call, weights, level))
            for name, level in ORT_ACCURACY_LEVELS.items()
        ]
    forms = [Form(*call) for call in calls]
    traffic = weight.nbytes + 4 * m * (k + n)
    return Case(forms, [expected], 2 * m * n * k, traffic, precision=precision, copies=copies)


def _row(weights: str, suffix: str, shape: tuple[int, int, int], target: float) -> Row:
    precision = weights if weights in FLOAT_TYPES else "int8"
    text = f"{' x '.join(map(str, shape))}, {precision}"
    build = partial(_build, weights, precision, *shape)
    return Row(f"narrow/{weights}{suffix}", text, target, build)


PROMPT = 512, 4096, 4096
ROWS = [
    _row("q4_K", "", PROMPT, 1.7),
    _row("q4_0", "", PROMPT, 2.2),
    _row("q6_K", "", PROMPT, 1.4),
    _row("q8_0", "", PROMPT, 2),
    _row("f16", "", PROMPT, 1.8),
    _row("bf16", "", PROMPT, 1.05 if HAS_BF16 else 2.2),
    _row("q4_K", "-batch-8", (8, 14336, 4096), 2),
    *(_row(name, "-one-row", (1, 14336, 4096), 1) for name in ggml.BLOCK_BYTES),
]
