"""Linear attention. GLA has a gate per channel, and the delta rule one per head."""

from collections.abc import Callable
from functools import partial

from bench.peers.linear.problem import random_problem
from bench.peers.row import ATTNKIT, GGML, ORT, Array, Call, Case, Form, Row


def _last_head(prepare: Callable[[], Call]) -> Call:
    call = prepare()

    def sample(returned: object) -> list[Array]:
        out, state = call.result(returned)
        return [out[:, :, -1], state[:, -1]]

    return Call(call.run, sample)


def _build(shape: tuple[int, int, int, int], threads: int, *, delta: bool) -> Case:
    batch, tokens, heads, size = shape
    gate_width = 1 if delta else size
    problem = random_problem(
        batch, tokens, (heads, heads, heads), (size, size), gate_width=gate_width, delta=delta
    )
    ggml_call = problem.ggml_delta_call if delta else problem.ggml_gla_call
    calls: list[tuple[str, str, Callable[[], Call]]] = [
        (ATTNKIT, "linear_attention", problem.attnkit_call),
        (GGML, "gated_delta_net" if delta else "gated_linear_attn", partial(ggml_call, threads)),
        (ORT, "LinearAttention", partial(problem.ort_call, threads)),
        (ORT, "LinearAttention in place", partial(problem.ort_call, threads, in_place=True)),
    ]
    forms = [Form(who, name, partial(_last_head, prepare)) for who, name, prepare in calls]
    flops = (6 if delta else 4) * problem.v.size * size
    # The state counts once: it is written back to the cache lines that it was read from.
    traffic = 4 * problem.v.nbytes + problem.decay.nbytes + problem.state.nbytes
    return Case(forms, problem.expected(head=-1), flops, traffic)


def _row(name: str, shape: tuple[int, int, int, int], target: float) -> Row:
    text = "{}, {} tokens, {} heads, {}".format(*shape).replace(" 1 tokens", " 1 token")
    return Row(f"linear/{name}", text, target, partial(_build, shape, delta="delta" in name))


ROWS = [
    _row("gla-64", (1, 1024, 32, 64), 2.2),
    _row("gla-128", (1, 1024, 16, 128), 2),
    _row("delta-128", (1, 1024, 16, 128), 4),
    _row("gla-step", (8, 1, 32, 128), 1.2),
    _row("delta-step", (8, 1, 32, 128), 2),
]
