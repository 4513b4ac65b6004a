"""rms_norm and layer_norm, from one small row to inputs larger than the caches."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

import attnkit
from bench.peers import ggml
from bench.peers.arrays import FLOAT_TYPES, aligned, from_torch, normal, to_torch, zeros
from bench.peers.row import ATTNKIT, GGML, TORCH, Array, Call, Case, Form, Row, UnsupportedError

EPS = 1e-5
CHECKED_ROWS = 64


@dataclass(frozen=True)
class _Norm:
    kind: str  # "rms" or "layer"
    rows: int
    width: int
    dtype: str = "f32"
    has_residual: bool = False

    def row(self, name: str) -> Row:
        shape = f"{self.rows} x {self.width}, {self.dtype}"
        return Row(f"norm/{self.kind}-{name}", shape, 1.0, self.build)

    def sample(self, array: Array) -> Array:
        return array[:: max(self.rows // CHECKED_ROWS, 1)]

    def expected(self, x: Array, weight: Array, bias: Array) -> Array:
        rows = x.astype(np.float64)
        if self.kind == "layer":
            rows -= rows.mean(-1, keepdims=True)
        rows *= weight.astype(np.float64) / np.sqrt((rows * rows).mean(-1, keepdims=True) + EPS)
        return rows + bias.astype(np.float64) if self.kind == "layer" else rows

    def build(self, threads: int) -> Case:
        rng = np.random.default_rng(0)
        dtype = FLOAT_TYPES[self.dtype]
        x = normal(rng, (self.rows, self.width), dtype)
        weight, bias = normal(rng, [self.width], dtype), normal(rng, [self.width], dtype)
        start = normal(rng, x.shape, dtype) if self.has_residual else None

        def attnkit_call() -> Call:
            out = zeros(x.shape, dtype)
            total = None if start is None else aligned(start)
            return Call(
                (lambda: attnkit.rms_norm(x, weight, eps=EPS, residual=total, out=out))
                if self.kind == "rms"
                else lambda: attnkit.layer_norm(x, weight, bias, eps=EPS, residual=total, out=out),
                lambda _: [self.sample(out)],
            )

        def torch_call() -> Call:
            rows, scale, shift = map(to_torch, (x, weight, bias))
            total = None if start is None else to_torch(aligned(start))
            axes = [self.width]

            def run() -> torch.Tensor:
                source = rows if total is None else total.add_(rows)
                if self.kind == "rms":
                    return functional.rms_norm(source, axes, scale, EPS)
                return functional.layer_norm(source, axes, scale, shift, EPS)

            return Call(run, lambda out: [self.sample(from_torch(out))])

        def ggml_call() -> Call:
            if self.dtype != "f32":
                raise UnsupportedError("its norms take f32 alone")
            graph = ggml.Graph(threads)
            out = graph.tensor(x)
            if start is not None:
                out = graph.op("add_inplace", graph.tensor(aligned(start)), out)
            out = graph.op("rms_norm" if self.kind == "rms" else "norm", out, EPS)
            # In place, as a model's allocator would arrange it.
            out = graph.op("mul_inplace", out, graph.tensor(weight))
            if self.kind == "layer":
                out = graph.op("add_inplace", out, graph.tensor(bias))
            return Call(graph.compile(out), lambda _: [self.sample(graph.read(out, x.shape))])

        forms = [
            Form(ATTNKIT, f"{self.kind}_norm", attnkit_call),
            Form(TORCH, f"{self.kind}_norm", torch_call),
            Form(GGML, "rms_norm, mul" if self.kind == "rms" else "norm, mul, add", ggml_call),
        ]
        source = self.sample(x) if start is None else self.sample(x) + self.sample(start)
        traffic = (4 if self.has_residual else 2) * x.nbytes
        tolerance = 3e-5 + (2.0**-8 if self.dtype == "bf16" else 0)
        return Case(forms, [self.expected(source, weight, bias)], 4 * x.size, traffic, tolerance)


ROWS = [
    _Norm("rms", 1, 576).row("small"),
    _Norm("rms", 1, 4096).row("token"),
    _Norm("rms", 4096, 128).row("heads"),
    _Norm("rms", 512, 4096).row("prompt"),
    _Norm("rms", 512, 4096, has_residual=True).row("residual"),
    _Norm("rms", 16384, 4096).row("large"),
    _Norm("layer", 1, 384).row("small"),
    _Norm("layer", 512, 768).row("bert"),
    _Norm("layer", 512, 768, "bf16").row("bert-bf16"),
    _Norm("layer", 65536, 1024).row("large"),
]
