"""Shards one long context over two processes, and joins their attention with `merge_attention`.

Each process holds half of the keys and values, and attends to that half with all the queries. Only
the outputs and their log-sum-exps cross between them. Exits with 1 unless that equals one call.
"""

import os
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist

import attnkit

PROCESSES = 2
HEADS, KV_HEADS, HEAD_SIZE = 8, 2, 64
QUERIES, KEYS = 16, 32_768  # the queries are the context's last tokens
TOLERANCE = 1e-5  # of the result's norm


def queries() -> torch.Tensor:
    return torch.randn(1, HEADS, QUERIES, HEAD_SIZE, generator=torch.Generator().manual_seed(0))


def shard(rank: int) -> torch.Tensor:
    """One process's K and V, stacked."""
    shape = 2, 1, KV_HEADS, KEYS // PROCESSES, HEAD_SIZE
    return torch.randn(shape, generator=torch.Generator().manual_seed(1 + rank))


def gathered(part: torch.Tensor) -> list[torch.Tensor]:
    parts = [torch.empty_like(part) for _ in range(PROCESSES)]
    dist.all_gather(parts, part)
    return parts


def sharded_attention(rank: int) -> torch.Tensor:
    k, v = shard(rank)
    # Positions count from this shard's first key.
    q_offset = KEYS - QUERIES - rank * (KEYS // PROCESSES)
    out, lse = attnkit.attention(queries(), k, v, causal=True, q_offset=q_offset, return_lse=True)
    return attnkit.merge_attention(gathered(out), gathered(lse))[0]


def work(rank: int, meeting_place: str) -> None:
    attnkit.set_num_threads(max(attnkit.get_num_threads() // PROCESSES, 1))
    dist.init_process_group("gloo", init_method=meeting_place, rank=rank, world_size=PROCESSES)
    merged = sharded_attention(rank)
    dist.destroy_process_group()

    k, v = torch.cat([shard(other) for other in range(PROCESSES)], dim=3)
    whole = attnkit.attention(queries(), k, v, causal=True)
    error = float((merged - whole).norm() / whole.norm())
    print(f"process {rank}: differs from one call over {KEYS} keys by {error:.1e}")
    sys.exit(0 if error <= TOLERANCE else 1)


def main() -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as folder:
        meeting_place = (Path(folder) / "group").as_uri()
        torch.multiprocessing.spawn(work, (meeting_place,), PROCESSES)  # type: ignore[attr-defined,no-untyped-call]


if __name__ == "__main__":
    main()
