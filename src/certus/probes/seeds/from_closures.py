"""Makes calls of the functions that a factory or a decorator returns, which have no name."""

from __future__ import annotations

import ast
import contextlib
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any, Callable

from .sample_values import GUESSES, Sampler
from .type_hints import namespace

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# A decorator with options has two functions inside it. Deeper ones are rare.
MOST_LEVELS = 2


def calls_through(sampler: Sampler, function: Any) -> Iterator[tuple[str, bool]]:
    """Yields argument lists such as `(3)(print)(2)`, each with whether a value in it is guessed.

    They call the function, and then in turn what it returns.
    """
    if not any(map(inspect.iscode, function.__code__.co_consts)):
        return
    levels: list[Any] = ast.parse(textwrap.dedent(inspect.getsource(function))).body[:1]
    while len(levels) <= MOST_LEVELS and (inner := _returned_by(levels[-1])):
        levels.append(inner)
    if len(levels) == 1:
        return
    options = [list(_samples(sampler, each, function.__module__)) for each in levels]
    is_guessed = any(values is GUESSES for level in options for _, values in level)
    for turn in range(len(GUESSES)):
        lists = (", ".join(name + own[turn % len(own)] for name, own in e) for e in options)
        yield "".join(f"({each})" for each in lists), is_guessed


def _returned_by(function: Any) -> Any:
    """Returns the function that this one defines and returns, perhaps wrapped, or None."""
    body = function.body if isinstance(function.body, list) else [ast.Return(function.body)]
    defined = {each.name: each for each in body if isinstance(each, _FUNCTIONS[:2])}
    for statement in (each for each in body if isinstance(each, ast.Return) and each.value):
        if isinstance(statement.value, ast.Lambda):
            return statement.value
        called = {id(each.func) for each in ast.walk(statement) if isinstance(each, ast.Call)}
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in defined and id(node) not in called:
                return defined[node.id]
    return None


def _samples(sampler: Sampler, function: Any, module: str) -> Iterator[tuple[str, list[str]]]:
    """Yields the keyword, if it needs one, and the samples of each required parameter."""
    spec = function.args
    called = {ast.unparse(each.func) for each in ast.walk(function) if isinstance(each, ast.Call)}
    placed = [*spec.posonlyargs, *spec.args]
    required = placed[: len(placed) - len(spec.defaults)] + ([spec.vararg] if spec.vararg else [])
    named = [each for each, default in zip(spec.kwonlyargs, spec.kw_defaults) if default is None]
    for each in [*required, *named]:
        found = sampler.of_type(Callable) if each.arg in called else []
        with contextlib.suppress(Exception):
            hint = getattr(each.annotation, "value", None) if _is_quoted(each) else None
            found = found or sampler.of_type(
                eval(hint or ast.unparse(each.annotation), namespace(module))
            )
        if each.arg not in ("self", "cls"):
            yield f"{each.arg}=" if each in named else "", found or GUESSES


def _is_quoted(parameter: ast.arg) -> bool:
    return isinstance(parameter.annotation, ast.Constant)
