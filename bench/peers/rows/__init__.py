"""The benchmark's rows. Every module here has a list `ROWS`, and is found without registration."""

import importlib
import pkgutil

from bench.peers.row import Row


def all_rows() -> list[Row]:
    """Every module's rows, with the modules in alphabetical order."""
    modules = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    return [row for module in modules for row in importlib.import_module(module).ROWS]
