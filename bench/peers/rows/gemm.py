"""GEMM in f32 with a bias. Every contender may pack its weights beforehand."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from onnx import helper

import attnkit
from bench.peers import ggml, ort
from bench.peers.arrays import aligned, from_torch, normal, to_torch, zeros
from bench.peers.row import ATTNKIT, GGML, ONEDNN, ORT, TORCH, Array, Call, Case, Form, Row


def _sample(out: Array) -> list[Array]:
    return [out[[0, len(out) // 2, -1]]]


@dataclass(frozen=True)
class _Layer:
    x: Array  # [M,K]
    weight: Array  # [N,K]
    bias: Array  # [N]
    gelu: bool
    threads: int

    def new_out(self) -> Array:
        return zeros((len(self.x), len(self.weight)))

    def expected(self) -> list[Array]:
        out = _sample(self.x)[0].astype(np.float64) @ self.weight.T + self.bias
        return [out * (1 + np.vectorize(math.erf)(out / math.sqrt(2))) / 2 if self.gelu else out]

    def attnkit_call(self) -> Call:
        packed = attnkit.pack_weights(self.weight, transpose_b=True)
        steps = ["gelu"] if self.gelu else []
        out = self.new_out()
        return Call(
            lambda: attnkit.gemm(self.x, packed, bias=self.bias, epilogue=steps, out=out), _sample
        )

    def torch_call(self, *, row_major: bool) -> Call:
        weight = to_torch(aligned(self.weight.T)) if row_major else to_torch(self.weight).T
        x, bias, out = to_torch(self.x), to_torch(self.bias), to_torch(self.new_out())

        def run() -> torch.Tensor:
            torch.addmm(bias, x, weight, out=out)
            if self.gelu:
                torch.ops.aten.gelu_(out)
            return out

        return Call(run, lambda result: _sample(from_torch(result)))

    def onednn_call(self) -> Call:
        weight = torch.ops.mkldnn._reorder_linear_weight(to_torch(self.weight), len(self.x))
        x, bias = to_torch(self.x), to_torch(self.bias)
        post_op: tuple[str, list[float], str]
        post_op = ("gelu", [], "none") if self.gelu else ("none", [], "")
        return Call(
            lambda: torch.ops.mkldnn._linear_pointwise(x, weight, bias, *post_op),
            lambda result: _sample(from_torch(result)),
        )

    def ort_call(self, *, bias_gelu: bool) -> Call:
        if bias_gelu:
            nodes = [
                helper.make_node("MatMul", ["x", "weight"], ["sums"]),
                helper.make_node("BiasGelu", ["sums", "bias"], ["out"], domain=ort.MICROSOFT),
            ]
        else:
            sums = "sums" if self.gelu else "out"
            nodes = [helper.make_node("Gemm", ["x", "weight", "bias"], [sums])]
            if self.gelu:
                nodes.append(helper.make_node("Gelu", ["sums"], ["out"]))
        out = self.new_out()
        weights = {"weight": np.ascontiguousarray(self.weight.T), "bias": self.bias}
        run = ort.bind(nodes, {"x": self.x}, {"out": out}, self.threads, weights)
        return Call(run, lambda _: _sample(out))

    def ggml_call(self) -> Call:
        graph = ggml.Graph(self.threads)
        out = graph.op("mul_mat", graph.tensor(self.weight), graph.tensor(self.x))
        out = graph.op("add_inplace", out, graph.tensor(self.bias))
        if self.gelu:
            out = graph.op("gelu_erf_inplace", out)
        shape = len(self.x), len(self.weight)
        return Call(graph.compile(out), lambda _: _sample(graph.read(out, shape)))


def _build(m: int, n: int, k: int, threads: int, *, gelu: bool) -> Case:
    rng = np.random.default_rng(0)
    weight = normal(rng, (n, k))
    weight /= math.sqrt(k)  # so that GELU sees values of the size that it does in a model
    layer = _Layer(normal(rng, (m, k)), weight, normal(rng, (n,)), gelu, threads)
    calls: list[tuple[str, str, Callable[[], Call]]] = [
        (ATTNKIT, "gemm, packed", layer.attnkit_call),
        (TORCH, "addmm, weight [N,K]", partial(layer.torch_call, row_major=False)),
        (TORCH, "addmm, weight [K,N]", partial(layer.torch_call, row_major=True)),
        (ONEDNN, "linear, reordered", layer.onednn_call),
        (ORT, "Gemm", partial(layer.ort_call, bias_gelu=False)),
        (GGML, "mul_mat", layer.ggml_call),
    ]
    if gelu:
        calls.append((ORT, "MatMul, BiasGelu", partial(layer.ort_call, bias_gelu=True)))
    traffic = 4 * (m * k + k * n + m * n + n)
    return Case([Form(*call) for call in calls], layer.expected(), 2 * m * n * k, traffic)


def _row(name: str, m: int, n: int, k: int, target: float, *, gelu: bool = False) -> Row:
    shape = f"{m} x {n} x {k}" + (", GELU" if gelu else "")
    return Row(f"gemm/{name}", shape, target, partial(_build, m, n, k, gelu=gelu))


ROWS = [
    _row("qkv", 512, 2304, 768, 1.05),
    _row("mlp-gelu", 512, 3072, 768, 1.1, gelu=True),
    _row("large", 1024, 4096, 4096, 1.1),
    _row("batch-8", 8, 4096, 4096, 1.3),
    _row("one-row", 1, 14336, 4096, 1),
]
