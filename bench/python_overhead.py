"""Times tiny calls from Python, where the binding is most of the cost."""

import timeit
from collections.abc import Callable

import numpy as np
import torch

import attnkit.torch

CALLS = 2000


def report(label: str, call: Callable[[], object]) -> None:
    seconds = min(timeit.repeat(call, number=CALLS, repeat=25)) / CALLS
    print(f"{label:24}{seconds * 1e6:6.2f} us")


def main() -> None:
    q, k, v, out = np.ones((4, 1, 1, 1, 16), np.float32)
    tq, tk, tv, tout = map(torch.from_numpy, (q, k, v, out))
    report("NumPy", lambda: attnkit.attention(q, k, v))
    report("NumPy, out=", lambda: attnkit.attention(q, k, v, out=out))
    report("NumPy, kv_lens=[1]", lambda: attnkit.attention(q, k, v, kv_lens=[1]))
    report("torch", lambda: attnkit.attention(tq, tk, tv))
    report("torch, out=", lambda: attnkit.attention(tq, tk, tv, out=tout))
    report("torch's SDPA", lambda: torch.nn.functional.scaled_dot_product_attention(tq, tk, tv))

    x, stock = torch.ones(1, 1, 64), torch.nn.Linear(64, 64).eval()
    ours = attnkit.torch.accelerate(torch.nn.Linear(64, 64).eval())
    with torch.no_grad():
        report("nn.Linear", lambda: stock(x))
        report("nn.Linear, accelerated", lambda: ours(x))


if __name__ == "__main__":
    main()
