"""Turns the body of a test, or a doctest, into inputs: one for each thing that it looks at.

Each input is a "slice": one statement, after the earlier statements that it depends on.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import copy
import functools
import importlib.util
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType
from typing import Any

from ..callables import exporting_module
from ..session import TEST, Session
from .value_to_source import Lines, NotWritable, SourceWriter

# Inputs taken from one test, and cases taken from one loop, so that no test crowds others out.
MOST_SLICES = 30
# Statements in a slice. A longer one is a whole scenario, and makes a poor seed.
MOST_STATEMENTS = 12
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CANNOT_BE_RECORDED = re.compile(r"\b(monkeypatch|lambda|def|class)\b")
_EXPECTING = re.compile(r"(\w+\.)?(raises|warns|deprecated_call|assert\w+|subTest)\(")


@functools.cache
def parsed(path: str) -> ast.Module:
    with open(path, "rb") as file:
        return ast.parse(file.read())


@functools.cache
def _functions_in(path: str) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef)
    return [node for node in ast.walk(parsed(path)) if isinstance(node, kinds)]


def function_at(path: str, name: str, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef:
    """Returns the definition of that name which is nearest to the line."""
    found = (node for node in _functions_in(path) if node.name == name)
    return min(found, key=lambda node: abs(node.lineno - line))


def bound_by(node: ast.AST) -> set[str]:
    """Returns the names that a node defines, imports or assigns."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return {each.asname or each.name.partition(".")[0] for each in node.names}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, (ast.Lambda, ast.comprehension)):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in bound_by(child)}


def used_by(node: ast.AST) -> set[str]:
    """Returns the names that a node takes from outside itself."""
    used, own = set(), set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load):
            used.add(each.id)
        elif isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
            used.add(each.target.id)
        elif isinstance(each, ast.arg):
            own.add(each.arg)
        elif isinstance(each, ast.ExceptHandler):
            own.add(each.name or "")
        elif isinstance(each, (ast.comprehension, ast.For)):
            own |= bound_by(each.target)
        elif isinstance(each, (*_DEFINITIONS, ast.With, ast.For, ast.Try)):
            own |= {name for inner in each.body for name in bound_by(inner)}
            own |= {name for item in getattr(each, "items", ()) for name in bound_by(item)}
    return used - own


class OutsideTheTest(ast.NodeTransformer):
    """Rewrites a test's statements so that they run outside it."""

    def __init__(self, instance: str | None, in_function: bool = False) -> None:
        self._instance, self._in_function = instance, in_function

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == self._instance:
            return ast.Name(f"self_{node.attr}", node.ctx)
        return self.generic_visit(node)

    def visit_Await(self, node: ast.Await) -> ast.AST:
        if self._in_function:
            return self.generic_visit(node)
        return ast.Call(ast.Name("asyncio.run", ast.Load()), [self.visit(node.value)], [])

    def visit_FunctionDef(self, node: Any) -> Any:
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef


def _looked_at(test: ast.expr) -> Iterator[ast.expr]:
    """Yields the expressions that an assertion examines, without what it expects."""
    if isinstance(test, ast.BoolOp):
        for each in test.values:
            yield from _looked_at(each)
    elif isinstance(test, ast.UnaryOp):
        yield from _looked_at(test.operand)
    elif isinstance(test, ast.Compare):
        sides = [test.left, *test.comparators]
        yield from (each for each in sides if used_by(each) and "approx" not in ast.unparse(each))
        if all(isinstance(each, (ast.Call, ast.Name)) for each in sides):
            yield test  # The operator may be what is tested.
    elif used_by(test):
        yield test


def inner_calls(node: ast.AST) -> Iterator[ast.Call]:
    """Yields the calls of whose result an expression shows only a part, as `len(f())` does."""
    inner = getattr(node, "value", None)  # Of an attribute or a subscript.
    if isinstance(node, ast.Call):
        is_builtin = hasattr(builtins, getattr(node.func, "id", ""))
        inner = node.args[0] if is_builtin and node.args else node.func
    if isinstance(inner, ast.Call):
        yield inner
    if isinstance(inner, ast.expr):
        yield from inner_calls(inner)


def flat(body: list[ast.stmt], raising: bool = False) -> Iterator[tuple[ast.stmt, bool]]:
    """Yields a test's statements with its assertions and their blocks unwrapped.

    Each comes with whether later statements may build on it. `raising` says that the block is
    expected to raise.
    """
    for node in body:
        call = node.value if isinstance(node, ast.Expr) else None
        if isinstance(node, ast.Assert):
            yield from ((ast.Expr(each), False) for each in _looked_at(node.test))
        elif isinstance(call, ast.Call) and is_expecting(call):
            given = call.args
            if re.search("aises|arns", called_in(call)):
                rest = given[2 if "Regex" in called_in(call) else 1 :]
                given = [ast.Call(rest[0], rest[1:], call.keywords)] if rest else []
            for each in given[:2]:
                yield from ((ast.Expr(part), False) for part in _looked_at(each))
        elif isinstance(node, ast.With) and is_expecting(node.items[0].context_expr):
            yield from flat(node.body, raising or "aises" in called_in(node.items[0].context_expr))
        elif isinstance(node, ast.For) and "assert" in ast.unparse(node):
            yield from _unrolled(node, raising)
        elif isinstance(node, (ast.With, ast.If, ast.Try)) and "assert" in ast.unparse(node):
            yield from flat(node.body, raising)
        elif not isinstance(node, (ast.Return, ast.Pass, ast.Continue, ast.Break, ast.Delete)):
            yield node, not raising


def called_in(node: ast.expr) -> str:
    """Returns the start of a call, as in `self.assertEqual(`."""
    name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    return name.replace("self_", "self.") + "("


def is_expecting(node: ast.expr) -> bool:
    """Whether an expression is a call that asserts something, such as `pytest.raises(…)`."""
    return bool(_EXPECTING.match(called_in(node)))


def _unrolled(loop: ast.For, raising: bool) -> Iterator[tuple[ast.stmt, bool]]:
    """Yields a loop's body for each case that is written out, or else for two of its items."""
    cases = getattr(loop.iter, "elts", None)
    if cases is None:
        source = ast.unparse(loop.iter)
        texts = [f"list(itertools.islice({source}, 9))[{index}]" for index in (0, -1)]
        cases = [ast.parse(text, mode="eval").body for text in texts]
    for case in cases[:MOST_SLICES]:
        yield ast.parse(f"{ast.unparse(loop.target)} = {ast.unparse(case)}").body[0], True
        yield from flat(loop.body, raising)


def _slices(statements: list[tuple[ast.stmt, bool]]) -> Iterator[list[ast.stmt]]:
    """Yields each statement that can end an input, after the earlier ones that it needs."""
    facts = [(node, builds, bound_by(node), used_by(node)) for node, builds in statements]
    variables = {name for _, _, bound, _ in facts for name in bound}
    for end, (last, _, _, used) in enumerate(facts):
        if not isinstance(last, (ast.Expr, ast.With, ast.For)):
            continue
        needed = set(used)
        kept: list[ast.stmt] = [last]
        for node, builds, bound, uses in reversed(facts[:end]):
            # What merely mentions an object may change it, as `next(items)` does.
            acts = (not bound and "(" in ast.unparse(node)) or isinstance(node, _DEFINITIONS)
            acts = acts or (isinstance(node, ast.Assign) and not bound)
            shared = {name for name in uses & needed if name in variables or "self_" in name}
            patches = "monkeypatch" in uses
            if (builds and (bound & needed or patches or (acts and shared))) or (
                not builds and shared and re.search(r"next\(|\.pop", ast.unparse(node))
            ):
                kept.insert(0, node)
                needed = (needed - bound) | uses
        if len(kept) <= MOST_STATEMENTS:
            yield kept


def last_slice(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Returns the last statement, after those that it needs."""
    found = list(_slices([(node, True) for node in statements]))
    if not found or found[-1][-1] is not statements[-1]:
        raise NotWritable
    return found[-1]


class Scope:
    """Gives statements what they take from around them, without importing any test module.

    `names` holds the globals of their module, and `values` their local variables. `given` names
    what other statements of the input define.
    """

    def __init__(
        self,
        session: Session,
        names: Mapping[str, Any],
        values: Mapping[str, Any],
        given: Collection[str] = (),
    ) -> None:
        self._session, self._names, self._values, self._given = session, names, values, given

    def program(self, statements: list[ast.stmt], writer: SourceWriter) -> str:
        """Returns the statements as a program that first defines every name that they use."""
        return "\n".join([*self.preamble(statements, writer), *map(ast.unparse, statements)])

    def preamble(self, statements: list[ast.stmt], writer: SourceWriter) -> list[str]:
        """Returns the statements that define each name that these use."""
        body = "\n".join(map(ast.unparse, statements))
        lines: Lines = set()
        before: list[str] = []
        free: set[str] = set()
        for node in reversed(statements):
            free = (free - bound_by(node)) | used_by(node)
        for name in sorted(free.difference(self._given)):
            if name in self._values:
                before.append(f"{name} = {writer.source_of(self._values[name], lines)}")
            else:
                before[:0] = self._global(name, self._names, body, ())
        return list(dict.fromkeys([*(text for _, text in sorted(lines)), *before]))

    def _global(self, name: str, names: Any, text: str, above: tuple[str, ...]) -> list[str]:
        """Returns the lines that define a global. `above` has the definitions that led to it."""
        if name == "__name__" and name in self._given:
            return []
        if name not in names:
            if name.partition(".")[0] in ("asyncio", "itertools"):
                return [f"import {name.partition('.')[0]}"]
            if hasattr(builtins, name):
                return []
            raise NotWritable
        value, module, path = names[name], names["__name__"], names.get("__file__") or ""
        if isinstance(value, ModuleType):
            return self._module(name, value, text)
        if name.startswith("__") or len(above) > 6:
            raise NotWritable
        if self._session.place(path)[0] != TEST:
            origin = exporting_module(value, getattr(value, "__module__", None) or module, name)
            return [
                f"from {origin or exporting_module(value, module, name) or module} import {name}"
            ]
        return [] if name in above else self._definition(name, names, text, above)

    def _module(self, name: str, module: ModuleType, text: str) -> list[str]:
        if self._session.origin(module) == TEST:
            raise NotWritable
        if module.__name__ != name:
            return [f"import {module.__name__} as {name}"]
        inner = {f"{name}.{part}" for part in re.findall(rf"\b{name}\.(\w+)", text)}
        return [f"import {each}" for each in sorted(inner & set(sys.modules)) or [name]]

    def _definition(self, name: str, names: Any, text: str, above: tuple[str, ...]) -> list[str]:
        """Returns the lines that define a test module's global, copied from its source."""
        body = parsed(names["__file__"]).body
        node = next((each for each in reversed(body) if name in bound_by(each)), None)
        if isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), names["__package__"]
            )
            own = next(each.name for each in node.names if name == (each.asname or each.name))
            if self._session.origin(sys.modules[source]) != TEST:
                alias = f" as {name}" if own != name else ""
                return [f"from {source} import {own}{alias}"]
            found = self._global(own, vars(sys.modules[source]), text, above)
            return [*found, f"{name} = {own}"] if own != name else found
        if node is None:  # It came from `import *`.
            lines: Lines = set()
            expression = SourceWriter(self._session).source_of(names[name], lines)
            found = [each for _, each in sorted(lines)]
            return [*found, f"{name} = {expression}"] if expression != name else found
        written = ast.unparse(node)
        needs = (
            self._global(each, names, written, (*above, name)) for each in sorted(used_by(node))
        )
        return [*(line for each in needs for line in each), written]


def _with_results_kept(last: ast.stmt) -> ast.stmt:
    """Gives a variable to each call in a `with` or `for` block, whose result would go unseen."""
    if isinstance(last, (ast.With, ast.For)):
        last = copy.deepcopy(last)
        for node in [each for each in ast.walk(last) if isinstance(each, (ast.With, ast.For))]:
            for position, each in enumerate(node.body):
                if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
                    name = ast.Name(f"seen_{position + 1}", ast.Store())
                    node.body[position] = ast.Assign([name], each.value, lineno=0)
    return last


def inputs(
    body: list[ast.stmt], instance: str | None, scope: Scope, writer: SourceWriter
) -> Iterator[tuple[str, bool]]:
    """Yields each input, and whether the test makes an assertion about its last expression."""
    plain = [OutsideTheTest(instance).visit(copy.deepcopy(node)) for node in body]
    statements = list(flat([ast.fix_missing_locations(node) for node in plain]))
    asserted = {id(node) for node, builds in statements if not builds}
    slices = list(_slices(statements))
    for kept in slices[:: len(slices) // MOST_SLICES + 1]:
        with contextlib.suppress(NotWritable):
            text = scope.program([*kept[:-1], _with_results_kept(kept[-1])], writer)
            yield text, id(kept[-1]) in asserted
            # Elsewhere a recorded call shows the whole result.
            if _CANNOT_BE_RECORDED.search(text) and isinstance(kept[-1], ast.Expr):
                for call in inner_calls(kept[-1].value):
                    yield scope.program([*kept[:-1], ast.Expr(call)], writer), False
