"""Serving forms, each against the simpler attnkit call that does the same work."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import attnkit
from bench.peers.arrays import aligned, zeros
from bench.peers.attention.problem import Problem, Shape
from bench.peers.row import ATTNKIT, BASELINE, Array, Call, Case, Form, Row

PAGE_SIZE = 16
DECODE = Shape(1, 32, 8, 1, 16384, 128, "f16")
SHUFFLED = np.random.default_rng(0).permutation(DECODE.keys)
CHUNK = Shape(1, 32, 8, 256, 2048, 128, "f16", causal=True)
MIXED = [CHUNK, *(replace(CHUNK, queries=1, keys=int(n)) for n in np.linspace(100, 8000, 31))]


class _Pool(NamedTuple):
    k: Array
    v: Array
    page_table: Array
    kv_lens: Array


def _shuffled_pool(problems: list[Problem]) -> _Pool:
    """Scatters each problem's one sequence over the pages of a shared pool."""
    lengths = np.array([problem.shape.keys for problem in problems], np.int32)
    counts = -(-lengths // PAGE_SIZE)
    owned = np.split(np.random.default_rng(0).permutation(counts.sum()), counts.cumsum()[:-1])
    first = problems[0]
    pool_shape = int(counts.sum()), first.shape.kv_heads, PAGE_SIZE, first.shape.size
    k, v = zeros(pool_shape, first.k.dtype), zeros(pool_shape, first.v.dtype)
    page_table = zeros((len(problems), int(counts.max())), np.int32)
    for problem, pages, entries in zip(problems, owned, page_table, strict=True):
        entries[: len(pages)] = pages
        page, offset = np.divmod(np.arange(problem.shape.keys), PAGE_SIZE)
        k[pages[page], :, offset] = problem.k[0].swapaxes(0, 1)
        v[pages[page], :, offset] = problem.v[0].swapaxes(0, 1)
    return _Pool(k, v, page_table, lengths)


def _paged_call(problem: Problem, pool: _Pool, sequence: int) -> Call:
    q, out, causal = problem.q, zeros(problem.q.shape), problem.shape.causal
    pages, length = pool.page_table[sequence, None], pool.kv_lens[sequence, None]
    return Call(
        lambda: attnkit.attention(
            q, pool.k, pool.v, causal=causal, page_table=pages, kv_lens=length, out=out
        ),
        lambda _: problem.sample(out),
    )


def _batched_call(problems: list[Problem], pool: _Pool) -> Call:
    q = aligned(np.concatenate([problem.q for problem in problems], axis=2))
    starts, out = np.cumsum([0, *(problem.shape.queries for problem in problems)]), zeros(q.shape)
    k, v, pages, lengths = pool

    def result(_: object) -> list[Array]:
        parts = zip(problems, np.split(out, starts[1:-1], axis=2), strict=True)
        return [row for problem, part in parts for row in problem.sample(part)]

    return Call(
        lambda: attnkit.attention(
            q, k, v, causal=True, q_starts=starts, page_table=pages, kv_lens=lengths, out=out
        ),
        result,
    )


def _separate_calls(problems: list[Problem], pool: _Pool) -> Call:
    calls = [_paged_call(problem, pool, index) for index, problem in enumerate(problems)]
    return Call(
        lambda: [call.run() for call in calls],
        lambda _: [row for call in calls for row in call.result(None)],
    )


def _on_threads(call: Call, count: int, usual_count: int) -> Call:
    def run() -> None:
        attnkit.set_num_threads(count)
        call.run()
        attnkit.set_num_threads(usual_count)

    return Call(run, call.result)


def _case(problems: list[Problem], *forms: Form) -> Case:
    expected = [row for problem in problems for row in problem.expected()]
    flops = sum(problem.shape.flops for problem in problems)
    return Case(forms, expected, flops, sum(problem.traffic for problem in problems))


@cache  # two rows share it, and it takes seconds to make
def _mixed_batch() -> tuple[list[Problem], _Pool]:
    problems = [Problem(shape, seed) for seed, shape in enumerate(MIXED)]
    return problems, _shuffled_pool(problems)


def _paged(_threads: int) -> Case:
    problem = Problem(DECODE)
    return _case(
        [problem],
        Form(ATTNKIT, "paged", partial(_paged_call, problem, _shuffled_pool([problem]), 0)),
        Form(BASELINE, "contiguous", problem.attnkit_call),
    )


def _mixed(_threads: int) -> Case:
    problems, pool = _mixed_batch()
    return _case(
        problems,
        Form(ATTNKIT, "one call", partial(_batched_call, problems, pool)),
        Form(BASELINE, "a call per sequence", partial(_separate_calls, problems, pool)),
    )


def _mixed_threads(threads: int) -> Case:
    problems, pool = _mixed_batch()
    return _case(
        problems,
        Form(
            ATTNKIT, "two threads", lambda: _on_threads(_batched_call(problems, pool), 2, threads)
        ),
        Form(
            BASELINE, "one thread", lambda: _on_threads(_batched_call(problems, pool), 1, threads)
        ),
    )


def _token_major_call(problem: Problem, order: Array | None) -> Call:
    """With `order`, token i lies in slot order[i], and each slot is a page."""
    q, out, keys = problem.q, zeros(problem.q.shape), problem.shape.keys
    slots = slice(None) if order is None else order.argsort()
    k, v = (aligned(cache[0].swapaxes(0, 1)[slots]) for cache in (problem.k, problem.v))
    if order is None:
        run = partial(attnkit.attention, q, k.swapaxes(0, 1)[None], v.swapaxes(0, 1)[None], out=out)
    else:
        pools = k[:, :, None], v[:, :, None]
        run = partial(attnkit.attention, q, *pools, page_table=order[None], kv_lens=[keys], out=out)
    return Call(run, lambda _: problem.sample(out))


def _token_major(name: str, text: str, size: int, order: Array | None = None) -> Row:
    def build(_threads: int) -> Case:
        problem = Problem(replace(DECODE, size=size, keys=DECODE.keys * DECODE.size // size))
        return _case(
            [problem],
            Form(ATTNKIT, name, lambda: _token_major_call(problem, order)),
            Form(BASELINE, "head-major", problem.attnkit_call),
        )

    return Row(f"serving/{name}", f"gqa-f16 {text}, against head-major", 1 / 1.15, build)


def _q4(_threads: int) -> Case:
    q4, q8 = (Problem(replace(DECODE, dtype=dtype)) for dtype in ("q4_0", "q8_0"))
    return _case(
        [q4],
        Form(ATTNKIT, "q4_0", q4.attnkit_call),
        Form(BASELINE, "q8_0", q8.attnkit_call, expected=q8.expected()),
    )


ROWS = [
    Row("serving/paged", "gqa-f16 in shuffled pages of 16, against contiguous", 1 / 1.1, _paged),
    _token_major("token-major", "token-major", 128),
    _token_major("token-major-64", "token-major with twice the keys of 64", 64),
    _token_major("pages-of-1", "in pages of 1, in order", 128, np.arange(DECODE.keys)),
    _token_major("scattered", "in shuffled pages of 1", 128, SHUFFLED),
    Row("serving/mixed", "a chunk and 31 tokens in one call, against 32 calls", 1, _mixed),
    Row("serving/mixed-threads", "that call on two threads, against one", 1.8, _mixed_threads),
    Row("serving/q4", "decode-q8 with q4_0, against q8_0", 1, _q4),
]
