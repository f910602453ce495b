"""Rewrites a test's code for an input that keeps its blocks, and that asserts nothing."""

from __future__ import annotations

import ast
import re
from typing import Any

from .from_test_bodies import bound_by, called_in, flat, inner_calls, is_expecting, used_by

# The variable that holds what a test asks to have called when it is over.
CLEAN_UP = "clean_up"
# Fixtures that read what was printed, logged or warned of. An input's own is compared anyway.
_CAPTURES = {"capsys", "capfd", "capsysbinary", "caplog", "recwarn"}
_CALLS_AN_ANCESTOR = re.compile(r".*\.(set_?up|tear_?down)(_?class|_method|TestData)?\($", re.I)


class OutsideItsClass(ast.NodeTransformer):
    """Rewrites the code of a method or fixture so that it runs at the top of a module."""

    def __init__(self, fixture: str = "") -> None:
        self._fixture, self._depth = fixture, 0

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = getattr(node.value, "id", "")
        if owner in ("self", "request") and node.attr in ("addCleanup", "addfinalizer"):
            return ast.Attribute(ast.Name(CLEAN_UP, ast.Load()), "callback", node.ctx)
        if self._fixture and (owner, node.attr) == ("request", "param"):
            return ast.Name(f"{self._fixture}_param", node.ctx)
        if owner in ("self", "cls"):
            return ast.Name(f"self_{node.attr}", node.ctx)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        # The ancestors' methods are written out too.
        is_inherited = _CALLS_AN_ANCESTOR.match(called_in(node.value))
        is_inherited = is_inherited and re.search(r"super\(|\(self\)", ast.unparse(node))
        return None if is_inherited else self.generic_visit(node)

    def visit_Await(self, node: ast.Await) -> ast.AST:
        if self._depth:
            return self.generic_visit(node)
        return ast.Call(ast.Name("asyncio.run", ast.Load()), [self.visit(node.value)], [])

    def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.AST:
        return ast.Global(node.names) if self._depth == 1 else node

    def visit_FunctionDef(self, node: Any) -> Any:
        if any(each.arg in ("self", "cls") for each in node.args.args):
            return node  # It is a method of another class.
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    visit_AsyncFunctionDef = visit_FunctionDef


class _Naming(ast.NodeTransformer):
    """Gives some parts of an expression, known by their ids, a variable each."""

    def __init__(self, variables: dict[int, ast.Name]) -> None:
        self._variables = variables

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        variable = self._variables.get(id(node))
        return ast.NamedExpr(variable, node) if variable else node


class Observations(ast.NodeTransformer):
    """Replaces each assertion with variables that hold what it looked at."""

    def __init__(self) -> None:
        self._count = 0
        # Whether to keep also the result of a call that no assertion looks at.
        self.keeps_every_call = True
        # Names whose values only a test runner can give. A statement that uses one is left out.
        self._lacking = set(_CAPTURES)

    @property
    def latest(self) -> str:
        """The variable that was made last, or `None` as source if there is none."""
        return f"seen_{self._count}" if self._count else "None"

    def _keeping(self, expression: ast.expr) -> ast.stmt:
        """Returns a statement that keeps a value, and those that it shows only a part of."""
        naming = _Naming({id(each): self._variable() for each in inner_calls(expression)})
        return ast.Assign([self._variable()], naming.visit(expression), lineno=0)

    def _variable(self) -> ast.Name:
        self._count += 1
        return ast.Name(self.latest, ast.Store())

    def visit(self, node: ast.AST) -> Any:
        is_simple = isinstance(node, (ast.Assert, ast.Assign, ast.Expr))
        if is_simple and used_by(node) & self._lacking:
            self._lacking |= bound_by(node)
            return None
        return super().visit(node)

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]
        return node

    def visit_Assert(self, node: ast.stmt) -> list[ast.stmt]:
        # A comparison's operands come too, and to evaluate them twice could change them.
        looked_at = (each.value for each, _ in flat([node]) if isinstance(each, ast.Expr))
        return [self._keeping(e) for e in looked_at if not isinstance(e, ast.Compare)]

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        if is_expecting(node.value):
            return self._catching(node.value, self.visit_Assert(node))
        is_kept = self.keeps_every_call and isinstance(node.value, ast.Call)
        return [self._keeping(node.value) if is_kept else node]

    def visit_With(self, node: ast.With) -> list[ast.stmt]:
        self.generic_visit(node)
        statements = node.body
        for item in reversed(node.items):
            if is_expecting(item.context_expr) or used_by(item.context_expr) & self._lacking:
                self._lacking |= bound_by(item)
                statements = self._catching(item.context_expr, statements)
            else:
                statements = [ast.With([item], statements, lineno=0)]
        return statements

    def _catching(self, call: Any, body: list[ast.stmt]) -> list[ast.stmt]:
        """Returns the body, inside a `try` that keeps the exception if `call` expects one."""
        if not ("aises" in called_in(call) and call.args and body):
            return body
        before = self._keeping(ast.Constant(None))
        keeps = ast.parse(f"{self.latest} = error").body
        return [before, ast.Try(body, [ast.ExceptHandler(call.args[0], "error", keeps)], [], [])]
