"""Each peer's ways to attend. Laying inputs out is free; converting K or V is timed."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from onnx.helper import make_node
from torch.nn.functional import scaled_dot_product_attention

from bench.peers import ggml, ort, ov
from bench.peers.arrays import aligned, from_torch, to_torch, zeros
from bench.peers.attention.problem import Problem
from bench.peers.row import GGML, OPENVINO, ORT, TORCH, Array, Call, Form, UnsupportedError


def _queries(problem: Problem, *, folded: bool) -> Array:
    """q, or with each KV head's group folded into the query axis, so that K and V are read once."""
    shape = problem.shape
    return problem.q.reshape(shape.batch, shape.kv_heads, -1, shape.size) if folded else problem.q


def _float_inputs(problem: Problem) -> tuple[Array, Array, Array]:
    """q, k and v in one dtype, with the group folded for decode."""
    if problem.shape.kv_format:
        raise UnsupportedError(f"it does not read {problem.shape.kv_format} blocks")
    q = _queries(problem, folded=problem.shape.queries == 1)
    return aligned(q, problem.k.dtype), problem.k, problem.v


def _token_major(array: Array) -> Array:
    """[B,H,L,D] as [B,L,H*D]."""
    batch, _, length, _ = array.shape
    return aligned(array.swapaxes(1, 2)).reshape(batch, length, -1)


def _sample_token_major(problem: Problem, out: Array, heads: int) -> list[Array]:
    """`heads` counts those in `out`, which are the KV heads if the groups were folded."""
    head_major = out.reshape(problem.shape.batch, -1, heads, problem.shape.size).swapaxes(1, 2)
    return problem.sample(head_major.reshape(problem.q.shape))


def _torch_call(problem: Problem, run: "partial[torch.Tensor]") -> Call:
    return Call(run, lambda out: problem.sample(from_torch(out).reshape(problem.q.shape)))


def _torch_sdpa(problem: Problem, *, widened: bool = False, parts: int = 1) -> Call:
    """`parts` cuts each folded group into that many heads, since threads share out whole heads."""
    q, k, v = map(to_torch, _float_inputs(problem))
    q = q.reshape(q.shape[0], q.shape[1] * parts, -1, q.shape[3])
    options: dict[str, Any] = {
        "is_causal": problem.shape.causal,
        "enable_gqa": q.shape[1] != k.shape[1],
    }
    if not widened:
        return _torch_call(problem, partial(scaled_dot_product_attention, q, k, v, **options))

    def attend(q: torch.Tensor) -> torch.Tensor:
        return scaled_dot_product_attention(q, k.float(), v.float(), **options)

    return _torch_call(problem, partial(attend, q.float()))


def _torch_matmul(problem: Problem) -> Call:
    q, k, v = map(to_torch, _float_inputs(problem))

    def attend(scaled_q: torch.Tensor, transposed_k: torch.Tensor) -> torch.Tensor:
        return torch.softmax(scaled_q @ transposed_k, -1) @ v

    return _torch_call(problem, partial(attend, q * problem.shape.size**-0.5, k.mT))


def _ort_attention(problem: Problem, threads: int) -> Call:
    q, k, v = _float_inputs(problem)
    out = zeros(q.shape, q.dtype)
    node = make_node("Attention", ["q", "k", "v"], ["out"], is_causal=int(problem.shape.causal))
    run = ort.bind([node], {"q": q, "k": k, "v": v}, {"out": out}, threads)
    return Call(run, lambda _: problem.sample(out.reshape(problem.q.shape)))


def _ort_multi_head(problem: Problem, threads: int) -> Call:
    q, k, v = _float_inputs(problem)
    inputs = {"q": _token_major(q), "k": k, "v": v}
    out = zeros(inputs["q"].shape, q.dtype)
    options: dict[str, Any] = {"num_heads": q.shape[1], "unidirectional": int(problem.shape.causal)}
    node = make_node("MultiHeadAttention", [*inputs], ["out"], domain=ort.MICROSOFT, **options)
    run = ort.bind([node], inputs, {"out": out}, threads)
    return Call(run, lambda _: _sample_token_major(problem, out, q.shape[1]))


def _ort_group_query(problem: Problem, threads: int) -> Call:
    """The cache is shared between past and present, so only the new tokens are copied into it."""
    shape = problem.shape
    q, k, v = _float_inputs(problem)
    inputs = {
        "q": _token_major(q.reshape(problem.q.shape)),
        "new_k": _token_major(k[:, :, -shape.queries :]),
        "new_v": _token_major(v[:, :, -shape.queries :]),
        "past_k": aligned(k),
        "past_v": aligned(v),
        "last_positions": np.full(shape.batch, shape.keys - 1, np.int32),
        "length": np.array(shape.keys, np.int32),
    }
    out = zeros(inputs["q"].shape, q.dtype)
    outputs = {"out": out, "k": inputs["past_k"], "v": inputs["past_v"]}
    options: dict[str, Any] = {"num_heads": shape.heads, "kv_num_heads": shape.kv_heads}
    if not shape.causal and shape.queries > 1:
        options["causal"] = 0
    node = make_node("GroupQueryAttention", [*inputs], [*outputs], domain=ort.MICROSOFT, **options)
    run = ort.bind([node], inputs, outputs, threads)
    return Call(run, lambda _: _sample_token_major(problem, out, shape.heads))


def _openvino_sdpa(problem: Problem, threads: int, *, widened: bool = False) -> Call:
    """Its operator broadcasts but has no groups, so each KV head is a batch of its own."""
    shape = problem.shape
    batch = shape.batch * shape.kv_heads if shape.group > 1 else shape.batch
    q, k, v = (x.reshape(batch, -1, *x.shape[2:]) for x in _float_inputs(problem))
    q = aligned(q, np.float32) if widened else q
    out = zeros(q.shape, q.dtype)

    def attend(*inputs: Any) -> Any:
        operands = (ov.ops.convert(x, "f32") if widened else x for x in inputs)
        return ov.ops.scaled_dot_product_attention(*operands, causal=shape.causal)

    run = ov.bind(attend, [q, k, v], out, threads, "f32" if widened else shape.dtype)
    return Call(run, lambda _: problem.sample(out.reshape(problem.q.shape)))


def _ggml_flash(
    problem: Problem, threads: int, *, folded: bool = False, widened: bool = False
) -> Call:
    shape, graph = problem.shape, ggml.Graph(threads)
    q = _queries(problem, folded=folded)
    k, v = (graph.tensor(x, shape.kv_format) for x in (problem.k, problem.v))
    if widened:
        k, v = (graph.op("cast", x, ggml.TYPES["float32"]) for x in (k, v))
    mask = None
    if shape.causal:
        mask = graph.tensor(np.triu(np.full((shape.queries, shape.keys), -np.inf, np.float16), 1))
    out = graph.op("flash_attn_ext", graph.tensor(q), k, v, mask, shape.size**-0.5, 0.0, 0.0)
    return Call(
        graph.compile(out),
        lambda _: _sample_token_major(problem, graph.read(out, (-1,)), q.shape[1]),
    )


def _ggml_mul_mat(problem: Problem, threads: int, *, folded: bool, recoded: bool = False) -> Call:
    """With `recoded`, a quantised V is stored transposed, and quantised again along the keys."""
    shape, graph = problem.shape, ggml.Graph(threads)
    q = graph.tensor(_queries(problem, folded=folded))
    scores = graph.op("mul_mat", graph.tensor(problem.k, shape.kv_format), q)
    weights = graph.op("soft_max_ext_inplace", scores, None, shape.size**-0.5, 0.0)
    if shape.kv_format and recoded:
        columns = ggml.dequantise(problem.v, shape.kv_format).swapaxes(2, 3)
        v = graph.tensor(ggml.quantise(columns, shape.kv_format), shape.kv_format)
        out = graph.op("mul_mat", v, weights)
    elif shape.kv_format:
        v = graph.tensor(problem.v, shape.kv_format)
        out = graph.op("out_prod", v, graph.op("transpose", weights))
    else:
        out = graph.op("mul_mat", graph.tensor(problem.v.swapaxes(2, 3)), weights)
    return Call(graph.compile(out), lambda _: problem.sample(graph.read(out, problem.q.shape)))


def peer_forms(problem: Problem, threads: int) -> list[Form]:
    """Every form that may be a peer's fastest on this problem."""
    shape = problem.shape
    decode, grouped = shape.queries == 1, shape.group > 1
    flash, mul_mat = (partial(form, problem, threads) for form in (_ggml_flash, _ggml_mul_mat))
    # Where arithmetic dominates, a timed conversion to f32 can cost less than a 16-bit kernel does.
    widen = not decode and shape.dtype != "f32"
    parts = math.gcd(shape.group, threads) if decode and shape.kv_heads % threads else 1
    candidates = [
        (True, TORCH, "sdpa", partial(_torch_sdpa, problem)),
        (widen, TORCH, "to f32, sdpa", partial(_torch_sdpa, problem, widened=True)),
        (parts > 1, TORCH, "sdpa, group split", partial(_torch_sdpa, problem, parts=parts)),
        (not shape.causal, TORCH, "matmul, softmax", partial(_torch_matmul, problem)),
        (True, ORT, "Attention", partial(_ort_attention, problem, threads)),
        (True, ORT, "GroupQueryAttention", partial(_ort_group_query, problem, threads)),
        (
            decode or not grouped,
            ORT,
            "MultiHeadAttention",
            partial(_ort_multi_head, problem, threads),
        ),
        (not decode, OPENVINO, "sdpa", partial(_openvino_sdpa, problem, threads)),
        (widen, OPENVINO, "to f32, sdpa", partial(_openvino_sdpa, problem, threads, widened=True)),
        (True, GGML, "flash_attn_ext", flash),
        (widen, GGML, "to f32, flash_attn_ext", partial(flash, widened=True)),
        (decode and grouped, GGML, "folded flash_attn_ext", partial(flash, folded=True)),
        (not shape.causal, GGML, "mul_mat, soft_max", partial(mul_mat, folded=decode)),
        (
            decode and grouped and not shape.kv_format,
            GGML,
            "mul_mat per head",
            partial(mul_mat, folded=False),
        ),
        (
            decode and shape.dtype == "q8_0" and shape.keys % ggml.BLOCK_VALUES["q8_0"] == 0,
            GGML,
            "mul_mat, V quantised along the keys",
            partial(mul_mat, folded=True, recoded=True),
        ),
    ]
    return [Form(peer, name, prepare) for applies, peer, name, prepare in candidates if applies]
