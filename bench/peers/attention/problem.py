"""The inputs of an attention row, and its float64 reference."""

from dataclasses import dataclass

import numpy as np

import attnkit
from bench.peers import ggml
from bench.peers.arrays import FLOAT_TYPES, aligned, normal, zeros
from bench.peers.row import Array, Call

SAMPLES = 64


@dataclass(frozen=True)
class Shape:
    """Sizes, and the storage of K and V."""

    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int
    dtype: str = "f32"
    causal: bool = False  # the last query lines up with the last key

    def __str__(self) -> str:
        sizes = f"{self.batch}, {self.heads}/{self.kv_heads}, {self.queries} x {self.keys}"
        return f"{sizes}, {self.size}, {self.dtype}" + (", causal" if self.causal else "")

    @property
    def group(self) -> int:
        """Query heads for each KV head."""
        return self.heads // self.kv_heads

    @property
    def kv_format(self) -> str | None:
        """The dtype, if it is a quantised one."""
        return None if self.dtype in FLOAT_TYPES else self.dtype

    @property
    def flops(self) -> float:
        """Of both products. A causal row counts half of its square."""
        scores = self.queries * (self.keys - (self.queries / 2 if self.causal else 0))
        return 4 * self.batch * self.heads * scores * self.size


class Problem:
    """Head-major inputs. q is f32, with values that a peer can hold in K's dtype without loss."""

    def __init__(self, shape: Shape, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.shape = shape
        dtype = FLOAT_TYPES.get(shape.dtype, np.float32)
        q_shape = shape.batch, shape.heads, shape.queries, shape.size
        kv_shape = shape.batch, shape.kv_heads, shape.keys, shape.size
        self.q = aligned(normal(rng, q_shape, dtype), np.float32)
        self.k, self.v = normal(rng, kv_shape, dtype), normal(rng, kv_shape, dtype)
        if shape.kv_format:
            self.k, self.v = (ggml.quantise(x, shape.kv_format) for x in (self.k, self.v))
        rows = shape.batch * shape.heads * shape.queries
        drawn = np.unique([0, rows - 1, *rng.permutation(rows)[:SAMPLES]])
        self._sampled = np.unravel_index(drawn, q_shape[:3])

    @property
    def traffic(self) -> int:
        """Bytes of q, k, v and the output."""
        return 2 * self.q.nbytes + self.k.nbytes + self.v.nbytes

    def sample(self, out: Array) -> list[Array]:
        """The checked rows of an output [B,H,Lq,D]."""
        return list(out[self._sampled])

    def _float64(self, stored: Array) -> Array:
        kv_format = self.shape.kv_format
        return (ggml.dequantise(stored, kv_format) if kv_format else stored).astype(np.float64)

    def expected(self) -> list[Array]:
        """The checked rows, from the stored values in float64."""
        shape, rows, loaded = self.shape, [], None
        for batch, head, query in zip(*self._sampled, strict=True):
            if loaded != (kv_head := (batch, head // shape.group)):
                k, v = self._float64(self.k[kv_head]), self._float64(self.v[kv_head])
                loaded = kv_head
            visible = shape.keys - (shape.queries - 1 - query if shape.causal else 0)
            scores = k[:visible] @ self.q[batch, head, query].astype(np.float64) / shape.size**0.5
            weights = np.exp(scores - scores.max())
            rows.append(weights @ v[:visible] / weights.sum())
        return rows

    def attnkit_call(self, precision: str = "f32") -> Call:
        """attnkit's plain call."""
        q, k, v, out = self.q, self.k, self.v, zeros(self.q.shape)
        causal, kv_format = self.shape.causal, self.shape.kv_format
        return Call(
            lambda: attnkit.attention(
                q, k, v, causal=causal, kv_format=kv_format, precision=precision, out=out
            ),
            lambda _: self.sample(out),
        )
