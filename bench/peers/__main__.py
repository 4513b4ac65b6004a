"""Times attnkit beside its peers, and writes results.json and chart.png."""

import argparse
import os
import sys
from fnmatch import fnmatch
from pathlib import Path

from bench.peers import isa
from bench.peers.row import PEERS

# Some peers allocate their result in each call. These settings make malloc reuse freed memory
# without page faults, and give every library the huge pages that NumPy asks for.
MALLOC_TUNABLES = (
    f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}:glibc.malloc.hugetlb=1"
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="rows to run, as in 'decode/*'")
    add("--list", action="store_true", help="name the rows and stop")
    add("--quick", action="store_true", help="a rough look: two short rounds, and no chart")
    add("--forms", action="store_true", help="show every form's time and error")
    add("--peer", action="append", choices=PEERS, help="run only this peer; may be repeated")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--out", type=Path, default=isa.RESULTS_FOLDER, help="default: %(default)s")
    add(
        "--limits",
        type=Path,
        default=Path("build/native/bench/attnkit_bench"),
        help="the C benchmark, which measures the machine's limits (default: %(default)s)",
    )
    return parser


def main() -> int:
    """Returns 1 if any contender's result was wrong. A missed target is not a failure."""
    parser = _parser()
    args = parser.parse_args()
    if args.threads < 1:
        parser.error(f"--threads is {args.threads}; it must be at least 1")
    if not args.list and not args.limits.is_file():
        parser.error(f"{args.limits} is missing; `make bench` builds it")

    # These take seconds to import, which a restart or a usage message should not wait for.
    from bench.peers import rows, run, tables

    known = rows.all_rows()
    for pattern in args.patterns:
        if not any(fnmatch(row.name, pattern) for row in known):
            parser.error(f"no row matches {pattern!r}; --list names them")
    chosen = [row for row in known if any(fnmatch(row.name, p) for p in args.patterns)]
    if args.list:
        print("\n".join(f"{row.name:28}{row.shape}" for row in chosen))
        return 0

    args.out.mkdir(parents=True, exist_ok=True)
    settings = run.Settings(args.threads, args.quick, args.peer or PEERS, args.forms, args.limits)
    results = run.run(chosen, settings)
    results.save(args.out / "results.json")
    if not args.quick:
        from bench.peers import chart

        chart.draw(results, args.out / "chart.png")
    for text in tables.machine(results), tables.headline(results), tables.targets(results):
        print(f"\n{text}")
    print(f"Written to {args.out}")
    return int(any(timing.is_wrong for row in results.rows for timing in row.timings))


if __name__ == "__main__":
    needed = {"GLIBC_TUNABLES": MALLOC_TUNABLES} | (isa.AVX2_SETTINGS if isa.HELD_TO_AVX2 else {})
    if not needed.items() <= os.environ.items():  # they are read at start-up only
        os.execve(sys.executable, sys.orig_argv, os.environ | needed)
    sys.exit(main())
