"""Token-major inputs of linear attention, and each library's call on them."""

from dataclasses import dataclass

import numpy as np
from onnx.helper import make_node

import attnkit
from bench.peers import ggml, ort
from bench.peers.arrays import aligned, normal, zeros
from bench.peers.row import Array, Call


@dataclass(frozen=True)
class Problem:
    """Every call below yields `out` [B,T,H,Dv] and the final state [B,Hv,Dk,Dv]."""

    q: Array  # [B,T,Hq,Dk]
    k: Array  # [B,T,Hk,Dk]
    v: Array  # [B,T,Hv,Dv]
    log_decay: Array | None  # [B,T,Hv,Dk or 1]
    beta: Array | None  # [B,T,Hv]
    state: Array

    @property
    def out_shape(self) -> tuple[int, ...]:
        batch, tokens, heads, size = self.v.shape
        return batch, tokens, max(heads, self.q.shape[2]), size

    @property
    def decay(self) -> Array:
        if self.log_decay is None:
            raise ValueError("this call needs a decay")
        return aligned(np.exp(self.log_decay))

    def expected(self, head: int) -> tuple[Array, Array]:
        """One head's output and final state in float64. The head counts must be equal."""
        q, k, v, decay = (x[:, :, head].astype(float) for x in (self.q, self.k, self.v, self.decay))
        state, out = self.state[:, head].astype(float), np.empty_like(v)
        for t in range(v.shape[1]):
            state *= decay[:, t, :, None]
            u = v[:, t, None]
            if self.beta is not None:
                u = self.beta[:, t, head, None, None] * (u - k[:, t, None] @ state)
            state += k[:, t, :, None] * u
            out[:, t] = (q[:, t, None] @ state)[:, 0]
        return out * q.shape[-1] ** -0.5, state

    def attnkit_call(self, *, transposed: bool = False, head_mapping: str = "grouped") -> Call:
        """Updates a state in place. GLA takes its gates as multipliers, as in ggml."""
        out = zeros(self.out_shape)
        state = aligned(self.state.mT).mT if transposed else aligned(self.state)
        multiplies = self.beta is None and self.log_decay is not None
        gates = (self.decay, None, None) if multiplies else (None, self.log_decay, self.beta)
        decay, log_decay, beta = (None if x is None else x.swapaxes(1, 2) for x in gates)
        q, k, v, head_major_out = (x.swapaxes(1, 2) for x in (self.q, self.k, self.v, out))
        return Call(
            lambda: attnkit.linear_attention(
                q,
                k,
                v,
                decay=decay,
                log_decay=log_decay,
                beta=beta,
                state=state,
                head_mapping=head_mapping,
                out=head_major_out,
                state_out=state,
            ),
            lambda _: [out, state],
        )

    def _unpack(self, graph: ggml.Graph, result: ggml.Tensor) -> list[Array]:
        """ggml puts the final state after the output."""
        out, state = np.split(graph.read(result, (-1,)), [self.v.size])
        return [out.reshape(self.v.shape), state.reshape(self.state.shape)]

    def ggml_gla_call(self, threads: int) -> Call:
        graph = ggml.Graph(threads)
        batch, _, heads, size = self.v.shape
        tokens = (x.reshape(-1, heads, size) for x in (self.k, self.v, self.q, self.decay))
        inputs = map(graph.tensor, (*tokens, self.state.reshape(batch, -1)))
        result = graph.op("gated_linear_attn", *inputs, float(size**-0.5))
        return Call(graph.compile(result), lambda _: self._unpack(graph, result))

    def ggml_delta_call(self, threads: int) -> Call:
        if self.log_decay is None or self.beta is None:
            raise ValueError("gated_delta_net needs a decay and beta")
        graph = ggml.Graph(threads)
        inputs = self.q, self.k, self.v, self.log_decay, self.beta[..., None], self.state.mT
        result = graph.op("gated_delta_net", *map(graph.tensor, inputs), 1)

        def read(_: object) -> list[Array]:
            out, state = self._unpack(graph, result)
            return [out, state.mT]

        return Call(graph.compile(result), read)

    def ort_call(self, threads: int, *, in_place: bool = False) -> Call:
        batch, tokens, heads, _ = self.v.shape
        given = {"q": self.q, "k": self.k, "v": self.v, "decay": self.log_decay, "beta": self.beta}
        inputs = {name: x.reshape(batch, tokens, -1) for name, x in given.items() if x is not None}
        inputs["past"] = aligned(self.state)
        out, state = zeros(self.out_shape), inputs["past"] if in_place else zeros(self.state.shape)
        rule = ["linear", "gated", "delta", "gated_delta"][
            ("decay" in inputs) + 2 * ("beta" in inputs)
        ]
        node = make_node(
            "LinearAttention",
            [name if name in inputs else "" for name in ("q", "k", "v", "past", "decay", "beta")],
            ["out", "present"],
            domain=ort.MICROSOFT,
            q_num_heads=self.q.shape[2],
            kv_num_heads=heads,
            update_rule=rule,
        )
        outputs = {"out": out.reshape(batch, tokens, -1), "present": state}
        return Call(ort.bind([node], inputs, outputs, threads), lambda _: [out, state])


def random_problem(
    batch: int,
    tokens: int,
    heads: tuple[int, int, int],
    sizes: tuple[int, int],
    *,
    gate_width: int | None,
    delta: bool,
) -> Problem:
    """`heads` is (Hq, Hk, Hv) and `sizes` is (Dk, Dv). The delta rule gets keys of length 1."""
    rng = np.random.default_rng(0)
    widths = sizes[0], sizes[0], sizes[1]
    q, k, v = (normal(rng, (batch, tokens, *shape)) for shape in zip(heads, widths, strict=True))
    log_decay = beta = None
    if gate_width:
        log_decay = aligned(rng.uniform(-0.2, 0, (*v.shape[:3], gate_width)), np.float32)
    if delta:
        k /= np.linalg.norm(k, axis=-1, keepdims=True)
        beta = aligned(rng.random(v.shape[:3], np.float32))
    return Problem(q, k, v, log_decay, beta, normal(rng, (batch, heads[2], *sizes)))
