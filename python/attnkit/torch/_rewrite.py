"""Finding, in a forward's source, the operations that a product can take along.

    h = self.act(self.fc(x))          becomes    h = chain(self.fc, x, ("call", self.act, {}),
    h = residual + h                                       ("add", residual, True))

The source proves that nothing else reads the values in between. The rest is checked in each call,
by _fused_calls.py, so the names that are passed here only choose where fusing is worth a try.
"""

import ast
import sys
from collections.abc import Collection
from typing import Any

from torch.nn import functional

from attnkit.torch._fused_calls import steps_of
from attnkit.torch._rotary import is_rotary

# These could read a variable between two statements, or change one within an expression.
_OPAQUE = (ast.Try, ast.With, ast.Lambda, ast.FunctionDef, ast.ClassDef, ast.GeneratorExp)
_OPAQUE += (ast.NamedExpr, ast.Global, ast.Nonlocal, ast.Delete, ast.Yield)  # type: ignore[assignment]
_OPERATORS = {ast.Add: "add", ast.Mult: "mul"}
_TO_HEADS = ("transpose(1, 2)", "transpose(2, 1)", "permute(0, 2, 1, 3)")


def _is_simple(node: ast.expr) -> bool:
    """Whether it is only names, attributes and constants, so that it may be evaluated early."""
    parts = ast.Name, ast.Attribute, ast.Constant, ast.Tuple, ast.Starred, ast.UnaryOp
    return all(isinstance(part, (*parts, ast.USub, ast.Load)) for part in ast.walk(node))


def _uses(node: ast.AST, name: str) -> list[ast.Name]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id == name]


def _target(statement: ast.stmt) -> str | None:
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        return getattr(statement.targets[0], "id", None)
    return None


def _reads(node: ast.AST, name: str) -> list[ast.Name]:
    updated = [part.target for part in ast.walk(node) if isinstance(part, ast.AugAssign)]
    return [use for use in _uses(node, name) if isinstance(use.ctx, ast.Load) or use in updated]


def _ends(name: str, statements: list[ast.stmt]) -> bool:
    """Whether none but the first of the statements can read the variable's present value."""
    for index, statement in enumerate(statements):
        jumps = any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(statement))
        if jumps or (index > 0 and _reads(statement, name)):
            return False
        if isinstance(statement, ast.Return) or _target(statement) == name:
            return True
    return False


def _is_residual_sum(node: Any) -> bool:
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    return is_sum and getattr(node.left, "id", "") == "residual"


def _replace(node: ast.expr, other: ast.expr) -> None:
    node.__class__, node.__dict__ = type(other), vars(other)


def _tuple(*parts: Any) -> ast.Tuple:
    return ast.Tuple([p if isinstance(p, ast.expr) else ast.Constant(p) for p in parts], ast.Load())


def is_attention_table(value: Any) -> bool:
    """Whether it is a table in which transformers' layers look their attention function up."""
    modeling = sys.modules.get("transformers.modeling_utils")
    return modeling is not None and isinstance(value, modeling.AttentionInterface)


class Rewriter(ast.NodeTransformer):
    """Call it with a method's definition. `fused` then describes each change."""

    def __init__(self, layers: Collection[str], steps: Collection[str]) -> None:
        self._layers, self._steps = layers, steps  # names of the module's attributes
        self.fused: list[str] = []
        self.joined: list[list[str]] = []
        self.attends = False
        self.looks_up_attention = False
        self.rotaries: list[Any] = []

    def __call__(self, definition: ast.FunctionDef, names: dict[str, Any]) -> bool:
        if not definition.args.args:
            return False
        self._definition, self._globals = definition, names
        self._self = definition.args.args[0].arg
        if any(not isinstance(use.ctx, ast.Load) for use in _uses(definition, self._self)):
            return False
        nodes = [node for statement in definition.body for node in ast.walk(statement)]
        if not any(isinstance(n, _OPAQUE) or getattr(n, "id", "") == "locals" for n in nodes):
            for node in (definition, *nodes):
                for field in ("body", "orelse"):
                    if isinstance(getattr(node, field, None), list):
                        setattr(node, field, self._join(self._merge(getattr(node, field))))
        elif any(isinstance(node, ast.NamedExpr | ast.ClassDef) for node in nodes):
            return False
        definition.body = [self.visit(statement) for statement in definition.body]
        return any((self.fused, self.joined, self.attends, self.looks_up_attention, self.rotaries))

    def _own(self, node: ast.expr) -> str | None:
        """The name, if the node is `self.name`."""
        is_own = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == self._self
        return getattr(node, "attr", None) if is_own else None

    def _global(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._global(node.value), "__dict__", {}).get(node.attr)
        return self._globals.get(node.id) if isinstance(node, ast.Name) else None

    def _is_fixed(self, node: ast.expr) -> bool:
        """Whether no call can change what it refers to: a constant or a local variable."""
        is_local = isinstance(node, ast.Name) and node.id not in self._globals
        return is_local or isinstance(node, ast.Constant)

    def _helper(self, name: str) -> ast.Attribute:
        return ast.Attribute(ast.Name(self._self, ast.Load()), f"_attnkit_{name}", ast.Load())

    def _is_product(self, node: Any) -> bool:
        if not isinstance(node, ast.Call) or self._own(node.func) not in self._layers:
            return False
        return len(node.args) == 1 and not node.keywords and type(node.args[0]) is not ast.Starred

    def _chain(self, node: Any) -> tuple[Any, list[ast.Tuple]] | None:
        """The product that the expression starts with, and the operations that follow it."""
        if self._is_product(node):
            return node, []
        options: list[tuple[Any, ast.Tuple]] = []
        if isinstance(node, ast.Call) and len(node.args) == 1:
            function = self._global(node.func)
            is_step = self._own(node.func) in self._steps or function is functional.dropout
            if (is_step or steps_of(function, {})) and all(
                k.arg and _is_simple(k.value) for k in node.keywords
            ):
                keys: list[Any] = [ast.Constant(k.arg) for k in node.keywords]
                keywords = ast.Dict(keys, [k.value for k in node.keywords])
                options.append((node.args[0], _tuple("call", node.func, keywords)))
        elif isinstance(node, ast.BinOp) and (name := _OPERATORS.get(type(node.op))):
            left, right = node.left, node.right
            if _is_simple(right):
                options.append((left, _tuple(name, right, False)))
            elif self._is_fixed(left):
                options.append((right, _tuple(name, left, True)))
            elif name == "mul" and self._is_product(other := right) and _is_simple(other.args[0]):  # type: ignore[attr-defined]
                options.append((left, _tuple("gate", other.func, other.args[0])))  # type: ignore[attr-defined]
        for inner, operation in options:
            if found := self._chain(inner):
                return found[0], [*found[1], operation]
        return None

    def _starts_with(self, node: Any, name: str) -> bool:
        """Whether nothing with an effect is evaluated before the expression reads `name`."""
        if isinstance(node, ast.Call):
            return (
                _is_simple(node.func) and bool(node.args) and self._starts_with(node.args[0], name)
            )
        if isinstance(node, ast.BinOp):
            is_right = self._is_fixed(node.left) and self._starts_with(node.right, name)
            return is_right or self._starts_with(node.left, name)
        return isinstance(node, ast.Name) and node.id == name

    def _merge(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Move a chain into the next statement, if only that reads it."""
        merged: list[Any] = []
        for index, statement in enumerate(statements):
            name = _target(merged[-1]) if merged else None
            value: Any = getattr(statement, "value", None)
            is_plain = isinstance(statement, ast.Return) or _target(statement)
            if name and is_plain and value and self._chain(merged[-1].value):
                own = _reads(value, name)
                is_last = _reads(self._definition, name) == own or _ends(name, statements[index:])
                if is_last and len(own) == 1 and self._starts_with(value, name):
                    _replace(own[0], merged.pop().value)
            merged.append(statement)
        return merged

    def _projection(self, statement: Any) -> list[Any] | None:
        """The three calls, in their order, in `q = self.q(x).view(...).transpose(1, 2)`.

        The result's tokens are apart in memory anyway, so a wider pitch changes nothing.
        """
        node: Any = statement.value if _target(statement) else None
        calls = []
        while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if self._is_product(node) or node.keywords or not all(map(_is_simple, node.args)):
                break
            calls.append((node, f"{node.func.attr}({', '.join(map(ast.unparse, node.args))})"))
            node = node.func.value
        texts = [text for _, text in reversed(calls)]
        if len(texts) < 2 or not self._is_product(node) or not isinstance(node.args[0], ast.Name):
            return None
        fits = texts[0].startswith(("view(", "reshape(")) and texts[1] in _TO_HEADS
        fits = (
            fits and texts[2:] in ([], ["contiguous()"]) and _target(statement) != node.args[0].id
        )
        return [node, calls[-1][0], calls[-2][0]] if fits else None

    def _join(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Compute neighbouring projections of one input at once, ahead of the first."""
        runs: list[list[tuple[ast.stmt, Any]]] = []
        previous = None
        for statement in statements:
            found = self._projection(statement)
            source = found[0].args[0].id if found else None
            if source is None or source != previous:
                runs.append([])
            runs[-1].append((statement, found))
            previous = source
        result: list[ast.stmt] = []
        for run in runs:
            if len(run) > 1:
                result.append(ast.copy_location(self._joined(run), run[0][0]))
            result += [statement for statement, _ in run]
        return result

    def _joined(self, run: list[tuple[ast.stmt, Any]]) -> ast.Assign:
        """The statement that computes a run's products. Its statements are changed to use them."""
        products, views, transposes = zip(*(calls for _, calls in run), strict=True)
        self.joined.append([str(self._own(product.func)) for product in products])
        parts = [f"_attnkit_part_{index}" for index in range(len(run))]
        sizes = _tuple(*views[0].args)
        is_alike = all(ast.dump(_tuple(*view.args)) == ast.dump(sizes) for view in views)
        if is_alike and not any(_uses(sizes, str(_target(statement))) for statement, _ in run):
            helper, arguments = "together_as_heads", [products[0].args[0], sizes]
            for transpose, part in zip(transposes, parts, strict=True):
                _replace(transpose, ast.Name(part, ast.Load()))
        else:
            helper, arguments = "together", [products[0].args[0]]
            for view, part in zip(views, parts, strict=True):
                view.func.value, view.func.attr = ast.Name(part, ast.Load()), "reshape"
        call = ast.Call(self._helper(helper), [*arguments, *(p.func for p in products)], [])
        targets = ast.Tuple([ast.Name(part, ast.Store()) for part in parts], ast.Store())
        return ast.Assign([targets], call)

    def _is_lookup(self, node: Any) -> bool:
        """Whether it is `table.get_interface(...)` or `table[...]`."""
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "get_interface":
            return is_attention_table(self._global(node.func.value))  # type: ignore[attr-defined]
        is_read = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)
        return is_read and is_attention_table(self._global(node.value))

    def _is_rotary(self, node: Any) -> bool:
        """Only a function of this name is tried, since trying runs it."""
        if not isinstance(node, ast.Call) or getattr(node.func, "id", "") != "apply_rotary_pos_emb":
            return False
        is_plain = len(node.args) == 4 and all(isinstance(x, ast.Name) for x in node.args)
        return is_plain and not node.keywords and is_rotary(self._global(node.func))

    def visit(self, node: Any) -> Any:
        found = self._chain(node)
        if found and found[1]:
            product, operations = found
            words = [" ".join(map(ast.unparse, operation.elts[:2])) for operation in operations]
            text = ", ".join(words).replace(f"{self._self}.", "").replace("'call' ", "")
            self.fused.append(f"{self._own(product.func)} with " + text.replace("'", ""))
            arguments = [product.func, self.visit(product.args[0]), *operations]
            return ast.copy_location(ast.Call(self._helper("chain"), arguments, []), node)
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            return node
        if self._is_lookup(node):
            self.looks_up_attention = True
            return ast.copy_location(ast.Call(self._helper("interface"), [node], []), node)
        node = self.generic_visit(node)
        attention = functional.scaled_dot_product_attention
        if isinstance(node, ast.Call) and self._global(node.func) is attention:
            self.attends = True
            node.args[:0] = [self._helper("precision"), node.func]
            node.func = self._helper("attend")
        elif self._is_rotary(node):
            self.rotaries.append(self._global(node.func))
            node.args[:0] = [self._helper("rotaries"), node.func]
            node.func = self._helper("rotate")
        elif _is_residual_sum(node):
            call = ast.Call(self._helper("add"), [node.left, node.right], [])
            return ast.copy_location(call, node)
        return node
