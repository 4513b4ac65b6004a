"""A fused projection's bias and its change to head-major."""

import numpy as np
import torch
from onnx.helper import make_node

import attnkit
from bench.peers import ggml, ort
from bench.peers.arrays import normal, to_torch, zeros
from bench.peers.row import ATTNKIT, GGML, ORT, TORCH, Call, Case, Form, Row

SHAPE = (8, 512, 3, 12, 64)
ORDER = (2, 0, 3, 1, 4)


def _build(threads: int) -> Case:
    rng = np.random.default_rng(0)
    x, bias = normal(rng, SHAPE), normal(rng, SHAPE[2:])
    expected = (x + bias).transpose(ORDER)

    def attnkit_call() -> Call:
        out = zeros(expected.shape)
        return Call(lambda: attnkit.bias_add_transform_20314(x, bias, out=out), lambda _: [out])

    def torch_call() -> Call:
        out = zeros(expected.shape)
        terms = to_torch(x).permute(ORDER), to_torch(bias)[:, None, :, None]
        target = to_torch(out)
        return Call(lambda: torch.add(*terms, out=target), lambda _: [out])

    def ort_call() -> Call:
        out = zeros(expected.shape)
        nodes = [
            make_node("Add", ["x", "bias"], ["sum"]),
            make_node("Transpose", ["sum"], ["out"], perm=ORDER),
        ]
        return Call(
            ort.bind(nodes, {"x": x}, {"out": out}, threads, {"bias": bias}), lambda _: [out]
        )

    def ggml_call() -> Call:
        # ggml has four axes, so each of the C parts is one sum over a permuted view.
        batch, tokens, parts, heads, size = SHAPE
        graph = ggml.Graph(threads)
        whole = graph.tensor(x.reshape(-1))
        layout = size, tokens, heads, batch, x.strides[1], x.strides[3], x.strides[0]
        sums = [
            graph.op(
                "add",
                graph.op("view_4d", whole, *layout, part * x.strides[2]),
                graph.tensor(bias[part, :, None]),
            )
            for part in range(parts)
        ]
        return Call(
            graph.compile(*sums),
            lambda _: [np.stack([graph.read(part, expected.shape[1:]) for part in sums])],
        )

    forms = [
        Form(ATTNKIT, "bias_add_transform_20314", attnkit_call),
        Form(TORCH, "add", torch_call),
        Form(ORT, "Add, Transpose", ort_call),
        Form(GGML, "add", ggml_call),
    ]
    return Case(forms, [expected], x.size, 2 * x.nbytes)


ROWS = [Row("layout/bias-20314", ", ".join(map(str, SHAPE)), 1.4, _build)]
