"""Finds the values in an input that break the declared types of other packages' code.

An object that was made from such values is not one that a real caller could pass to the product.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
from typing import Any

from ..seeds.type_hints import UNKNOWN, annotations_of
from ..seeds.type_match import fits, shape
from ..session import OTHER, Session

# The name by which a rewritten input reaches `ForeignCalls.noted`.
HOOK = "__noted__"
# Calls that are checked for each input. More only repeat a loop.
MOST_CALLS = 200
_GATHERING = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class _Rewriter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        noted = ast.Call(ast.Name(HOOK, ast.Load()), [node.func, *node.args], node.keywords)
        return ast.copy_location(ast.Call(ast.copy_location(noted, node), [], []), node)


def rewritten(source: str, mode: str) -> Any:
    """Returns the source as a syntax tree in which each `f(x)` is `__noted__(f, x)()`."""
    return ast.fix_missing_locations(_Rewriter().visit(ast.parse(source, mode=mode)))


class ForeignCalls:
    """Checks each call that one input makes of code outside the product."""

    def __init__(self, session: Session) -> None:
        self._session, self._calls = session, 0
        # What is to be judged with the arguments of the product's own functions.
        self.arguments: list[dict[str, object]] = []

    def noted(self, callee: Any, /, *args: Any, **keywords: Any) -> Any:
        """Checks a call, and returns it unmade, so that no frame of ours comes between."""
        self._calls += 1
        if self._calls <= MOST_CALLS:
            with contextlib.suppress(Exception):
                self._check(callee, args, keywords)
        return functools.partial(callee, *args, **keywords) if callable(callee) else callee

    def _check(self, callee: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if getattr(callee, "__name__", None) == "override_settings":
            # Settings have no annotations, so each is held to the types that tests give it.
            self.arguments += [
                {"parameter": f"settings.{name}", "fits": None, "shape": sorted(shape(value))}
                for name, value in keywords.items()
            ]
            return
        if isinstance(callee, type):
            function, args = inspect.getattr_static(callee, "__init__"), (UNKNOWN, *args)
        elif inspect.ismethod(callee):
            function, args = callee.__func__, (UNKNOWN, *args)
        else:
            function = callee
        if not inspect.isfunction(function) or self._session.origin(function) != OTHER:
            return
        signature, declared = inspect.signature(function), annotations_of(function)
        for name, value in signature.bind(*args, **keywords).arguments.items():
            parameter = signature.parameters[name]
            if value is UNKNOWN or value is parameter.default or parameter.kind in _GATHERING:
                continue
            if fits(value, declared.get(name, UNKNOWN)) is False:
                place = f"{function.__module__}.{function.__qualname__}({name})"
                self.arguments.append(
                    {"parameter": place, "fits": False, "shape": sorted(shape(value))}
                )
