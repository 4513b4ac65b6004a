"""Compiling a changed copy of a function, from source that is proven to be that function's."""

import ast
import inspect
import linecache
import warnings
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _compiled(source: ast.Module | str, like: CodeType) -> CodeType | None:
    """The whole file is compiled, since its imports and classes decide what names mean."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they were shown when the file was imported
        module = compile(source, like.co_filename, "exec", dont_inherit=True)
    place = like.co_name, like.co_firstlineno
    return next((c for c in _codes(module) if (c.co_name, c.co_firstlineno) == place), None)


def _behaviour(code: CodeType) -> tuple[Any, ...]:
    constants = [_behaviour(c) if isinstance(c, CodeType) else (type(c), c) for c in code.co_consts]
    return code.co_code, constants, code.co_names, code.co_varnames, code.co_freevars


def _copy(function: Any, code: CodeType, closure: Any) -> Any:
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _holds(cell: CellType, value: object) -> bool:
    try:
        return cell.cell_contents is value
    except ValueError:  # it is empty
        return False


def _rewrapped(function: Any, code: CodeType) -> Any:
    """`function` with the innermost of its decorated functions running `code`, or None."""
    if not isinstance(function, FunctionType):
        return None
    inner = getattr(function, "__wrapped__", None)
    if inner is None:
        return _copy(function, code, function.__closure__)
    cells = function.__closure__ or ()
    holds_inner = [_holds(cell, inner) for cell in cells]
    changed = _rewrapped(inner, code)
    if changed is None or not any(holds_inner):
        return None
    closure = [
        CellType(changed) if holds else c for c, holds in zip(cells, holds_inner, strict=True)
    ]
    return _copy(function, function.__code__, tuple(closure))


def _definitions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node
        for field in ("body", "orelse"):
            yield from _definitions(getattr(node, field, []))


def edited(function: Any, edit: Callable[[ast.FunctionDef, dict[str, Any]], bool]) -> Any:
    """A copy of `function`, decorators and all, after `edit(definition, globals)` has changed it.

    Returns None if `edit` returns False. Raises LookupError if the source is missing, or is not
    what the function was compiled from.
    """
    inner = inspect.unwrap(function)
    code = inner.__code__
    try:
        text = "".join(linecache.getlines(code.co_filename, inner.__globals__))
        tree = ast.parse(text)
    except SyntaxError as error:
        raise LookupError from error
    for node in _definitions(tree.body):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        if (node.name, first_line) == (code.co_name, code.co_firstlineno):
            break
    else:
        raise LookupError
    if not edit(node, inner.__globals__):
        return None
    before, after = _compiled(text, code), _compiled(ast.fix_missing_locations(tree), code)
    if not before or not after or _behaviour(before) != _behaviour(code):
        raise LookupError
    copy = _rewrapped(function, after) if after.co_freevars == code.co_freevars else None
    if copy is None:
        raise LookupError
    return copy
