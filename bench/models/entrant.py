"""Starting a contender's process, and giving it its turns."""

import argparse
import multiprocessing
import sys
import time
from typing import Any

from bench.models.results import Outcome

PAUSE_SECONDS = 0.05  # for the last turn's threads to stop spinning


def _serve(*arguments: Any) -> None:
    from bench.models.worker import serve  # the fork server has it, and this process needs no torch

    serve(*arguments)


class Entrant:
    """The process of one contender."""

    def __init__(self, model: str, contender: str, args: argparse.Namespace) -> None:
        context = multiprocessing.get_context("forkserver")
        self.outcome, self._patience = Outcome(model, contender), args.patience
        self._pipe, theirs = context.Pipe()
        arguments = model, contender, args.layers, args.threads, args.out / model, theirs
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()
        self._receive()
        print(f"{model}: {contender} {self.outcome.note or 'is ready'}", file=sys.stderr)

    def _receive(self) -> None:
        note = f"took over {self._patience:g} s"
        try:
            if self._pipe.poll(self._patience):
                self.outcome = self._pipe.recv()
                return
        except EOFError:
            note = "failed: its process ended"
        self.outcome = Outcome(self.outcome.model, self.outcome.contender, note=note)
        self.end()

    def take_turn(self) -> None:
        if not self.outcome.note:
            time.sleep(PAUSE_SECONDS)
            self._pipe.send(None)
            self._receive()

    def end(self) -> None:
        self._process.kill()
        self._process.join()
