"""Checks each form of a case against float64, then times them in turns."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.peers.results import WRONG_RESULT, Timing
from bench.peers.row import CLASS_ERRORS, PEERS, Array, Call, Case, Form, UnsupportedError

# Peers round to 8 or 16 bits along the way, and are timed all the same. This catches a wrong call.
PEER_TOLERANCE = 0.1
OUTCLASSED = 1.5  # times the fastest peer: more than noise can make up
PAUSE_SECONDS = 0.012  # longer than a scheduler tick, at which other threads' CPU time is booked
LONGEST_PAUSE_SECONDS = 3.0


@dataclass(frozen=True)
class Schedule:
    """How long to measure."""

    rounds: int
    turn_seconds: float  # a turn repeats its call for at least this long
    single_call_seconds: float  # a peer slower than this keeps the time of its checked call


# A long call is one sample a round, and on a shared machine the best of five is still luck.
FULL = Schedule(rounds=12, turn_seconds=0.06, single_call_seconds=math.inf)
QUICK = Schedule(rounds=2, turn_seconds=0.02, single_call_seconds=0.2)


@dataclass
class _Entrant:
    call: Call
    timing: Timing
    seconds: float


def relative_error(
    results: Sequence[Array], expected: Sequence[Array], order: float = math.inf
) -> float:
    """The norm of the differences over that of the expected values, in the worst array.

    The default compares the largest of each, and an `order` of 2 their RMS.
    """
    errors = []
    for result, wanted in zip(results, expected, strict=True):
        if result.shape != wanted.shape:
            raise ValueError(f"a result has shape {result.shape}, not {wanted.shape}")
        difference = (result.astype(np.float64) - wanted).ravel()
        errors.append(np.linalg.norm(difference, order) / np.linalg.norm(wanted.ravel(), order))
    return float(np.max(errors))


def wait_until_idle() -> None:
    """Sleeps until no thread of this process spins, so that the next turn has every core."""
    deadline = time.monotonic() + LONGEST_PAUSE_SECONDS
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(PAUSE_SECONDS)
        if time.process_time() - before < PAUSE_SECONDS / 10:
            return
    raise RuntimeError("a thread pool never stops spinning; unset OMP_WAIT_POLICY")


def _check(case: Case, form: Form, timing: Timing) -> _Entrant | None:
    try:
        call = form.prepare()
    except UnsupportedError as reason:
        timing.note = f"cannot run: {reason}"
        return None
    wait_until_idle()
    start = time.perf_counter()
    returned = call.run()
    seconds = time.perf_counter() - start
    order = 2 if case.precision in CLASS_ERRORS else math.inf
    error = relative_error(call.result(returned), form.expected or case.expected, order)
    tolerance = CLASS_ERRORS.get(case.precision, case.tolerance)
    if not error <= (PEER_TOLERANCE if form.contender in PEERS else tolerance):
        timing.note = f"{WRONG_RESULT}: error {error:.1e}"
        return None
    timing.error = error
    return _Entrant(call, timing, seconds)


def _take_turn(entrant: _Entrant, schedule: Schedule) -> None:
    if entrant.timing.contender in PEERS and entrant.seconds > schedule.single_call_seconds:
        return
    wait_until_idle()
    run, clock = entrant.call.run, time.perf_counter
    end = clock()
    deadline = end + schedule.turn_seconds
    while end < deadline:
        start = clock()
        run()
        end = clock()
        entrant.seconds = min(entrant.seconds, end - start)
    entrant.timing.rounds += 1


def _still_contends(entrant: _Entrant, entrants: list[_Entrant]) -> bool:
    """Whether it is its library's best form, or could yet decide the row's ratio."""
    contender = entrant.timing.contender
    library = [e.seconds for e in entrants if e.timing.contender == contender]
    side = [e.seconds for e in entrants if (e.timing.contender in PEERS) == (contender in PEERS)]
    return entrant.seconds <= max(min(library), OUTCLASSED * min(side))


def measure(case: Case, schedule: Schedule, report: Callable[[str], None]) -> list[Timing]:
    """One timing for each of the case's forms. `report` is told of each step."""
    timings = [Timing(form.contender, form.name) for form in case.forms]
    entrants = []
    for form, timing in zip(case.forms, timings, strict=True):
        report(f"checking {form.contender} {form.name}")
        if entrant := _check(case, form, timing):
            entrants.append(entrant)
    for index in range(schedule.rounds):
        report(f"round {index + 1} of {schedule.rounds}")
        for entrant in entrants:
            _take_turn(entrant, schedule)
            entrant.timing.seconds = entrant.seconds / case.copies
        entrants = [entrant for entrant in entrants if _still_contends(entrant, entrants)]
    return timings
