"""One projection of a mixture of experts in q4_K, from f32 activations to an f32 result."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

import attnkit
from bench.peers import ggml
from bench.peers.arrays import LARGER_THAN_CACHES, aligned, normal, zeros
from bench.peers.row import ATTNKIT, GGML, Array, Call, Case, Form, Row
from bench.peers.rows.narrow import DISTINCT_ROWS

FORMAT = "q4_K"
CHECKED_TOKENS = 4


def _sample(tokens: Array) -> Array:
    return tokens[np.linspace(0, len(tokens) - 1, min(len(tokens), CHECKED_TOKENS), dtype=int)]


@dataclass(frozen=True)
class _Mixture:
    """Each call takes x through every routing, on each copy of the weights in turn."""

    x: Array  # [tokens,K]
    weights: Array  # [E,N,K], in blocks
    routings: list[Array]  # each [tokens,uses]
    layers: int
    threads: int

    @property
    def out_shape(self) -> tuple[int, ...]:
        return *self.routings[0].shape, self.weights.shape[1]

    def attnkit_call(self) -> Call:
        layers = [
            attnkit.pack_weights(self.weights, transpose_b=True, b_format=FORMAT, precision="int8")
            for _ in range(self.layers)
        ]
        out = zeros(self.out_shape)
        x = np.broadcast_to(self.x[:, None], (*out.shape[:2], self.x.shape[1]))

        def run() -> None:
            for weights in layers:
                for chosen in self.routings:
                    attnkit.gemm(x, weights, b_index=chosen, out=out)

        return Call(run, lambda _: [_sample(out)])

    def ggml_call(self, *, repacked: bool) -> Call:
        graph = ggml.Graph(self.threads)
        x = graph.tensor(self.x[:, None])
        routings = [graph.tensor(chosen) for chosen in self.routings]
        layers = [
            graph.repacked(self.weights, FORMAT, "mul_mat_id", x, routings[0])
            if repacked
            else graph.tensor(aligned(self.weights), FORMAT)
            for _ in range(self.layers)
        ]
        outs = [graph.op("mul_mat_id", w, x, chosen) for w in layers for chosen in routings]
        return Call(graph.compile(*outs), lambda _: [_sample(graph.read(outs[-1], self.out_shape))])


def _build(tokens: int, uses: int, shape: tuple[int, int, int], threads: int) -> Case:
    experts, n, k = shape
    rng = np.random.default_rng(0)
    x = normal(rng, (tokens, k))
    stored = ggml.quantise(normal(rng, (DISTINCT_ROWS, k)), FORMAT)
    repeated = np.arange(experts * n).reshape(experts, n) % DISTINCT_ROWS
    weights = aligned(stored[repeated])
    orders = np.argsort(rng.random((tokens, experts))).astype(np.int32)
    # One token meets few experts, so it is routed to each of them in turn.
    firsts = range(0, experts if tokens == 1 else 1, uses)
    routings = [aligned(orders[:, first : first + uses]) for first in firsts]
    layers = math.ceil(LARGER_THAN_CACHES / weights.nbytes) if tokens == 1 else 1

    products = _sample(x).astype(np.float64) @ ggml.dequantise(stored, FORMAT).T
    expected = np.stack(
        [p[repeated[c]] for p, c in zip(products, _sample(routings[-1]), strict=True)]
    )
    mixture = _Mixture(x, weights, routings, layers, threads)
    forms = [
        Form(ATTNKIT, "gemm with b_index, packed", mixture.attnkit_call),
        Form(GGML, "mul_mat_id", partial(mixture.ggml_call, repacked=False)),
        Form(GGML, "mul_mat_id, repacked", partial(mixture.ggml_call, repacked=True)),
    ]
    traffic = len(np.unique(routings[0])) * weights[0].nbytes + 4 * tokens * (k + uses * n)
    flops = 2 * tokens * uses * n * k
    return Case(forms, [expected], flops, traffic, precision="int8", copies=layers * len(routings))


def _row(name: str, tokens: int, target: float) -> Row:
    uses, shape = 8, (128, 768, 2048)
    text = f"{tokens} x {shape[1]} x {shape[2]}, {uses} of {shape[0]} experts, int8"
    return Row(f"narrow/{FORMAT}-{name}", text, target, partial(_build, tokens, uses, shape))


ROWS = [_row("experts", 512, 1.7), _row("experts-one-token", 1, 1)]
