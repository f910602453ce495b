"""Turns a whole test into one input: its set-up, its body without the assertions, its clean-up.

Some code runs only inside what a test builds, such as an application and a request to it. Such
objects cannot be written as source, but the fixtures and `setUp` methods that make them can.
"""

from __future__ import annotations

import ast
import copy
import inspect
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from ..session import INPUT, TEST, Session
from .from_test_bodies import Scope, bound_by, function_at, used_by
from .observations import CLEAN_UP, Observations, OutsideItsClass
from .value_to_source import NotWritable, SourceWriter

# The methods that prepare a test, outermost first, each with the one that cleans up after it.
_SET_UP = {
    "setUpClass": "tearDownClass",
    "setup_class": "teardown_class",
    "setUpTestData": "",
    "setUp": "tearDown",
    "setup_method": "teardown_method",
}
# Django's runner lets in the host name that its test client sends.
_ANY_HOST = "override_settings(ALLOWED_HOSTS=['*']).enable()"


@dataclass
class Fixtures:
    """What pytest knows of a test's fixtures, each by its name."""

    functions: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    # The parameter of each fixture that has several.
    parameters: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class _Part:
    """Statements from one function of the tests, and the globals that they see."""

    statements: list[ast.stmt]
    names: Mapping[str, Any]
    # For a fixture: the name that its value gets.
    gives: str = ""
    # Whether the statements run after the test, and not before it.
    cleans_up: bool = False


class WholeTest:
    """A test that has just started, which can be written as an input once it has proved useful."""

    def __init__(
        self, session: Session, writer: SourceWriter, frame: FrameType, fixtures: Fixtures
    ) -> None:
        self._session, self._writer, self._fixtures = session, writer, fixtures
        self._code, self._names = frame.f_code, frame.f_globals
        parameters = {f"{name}_param": each for name, each in fixtures.parameters.items()}
        self._values = {**fixtures.values, **parameters, **frame.f_locals}
        self._instance = self._values.pop("self", None)
        self._observations = Observations()

    def program(self) -> str:
        """Returns the input. It raises `NotWritable` also if slices of the body do as well."""
        body = _Part(self._statements(self._code), self._names)
        result, self._observations.keeps_every_call = self._observations.latest, False
        parts = [*self._fixture_parts(), *self._set_up_parts(), body]
        if parts == [body] and self._can_be_sliced(body):
            raise NotWritable
        parts = [*self._missing_parts(parts), *parts]
        given = {CLEAN_UP, "__name__", *(name for part in parts for name in _given_by(part))}
        preamble: list[str] = []
        statements: list[ast.stmt] = []
        for part in reversed(parts):
            scope = Scope(self._session, part.names, self._values, given)
            try:
                preamble[:0] = scope.preamble(part.statements, self._writer)
            except NotWritable:
                if part is body or any(_given_by(part) & used_by(each) for each in statements):
                    raise
                continue  # The test may do without it, as it does without many an autouse fixture.
            statements = _around(part, statements)
        if any(CLEAN_UP in used_by(each) for each in statements):
            block: Any = ast.parse(f"with contextlib.ExitStack() as {CLEAN_UP}: pass").body[0]
            block.body, statements = statements, [block]
            preamble.append("import contextlib")
        written = ast.unparse(ast.fix_missing_locations(ast.Module(statements, [])))
        lines = [*dict.fromkeys(preamble), written, result]
        text = "\n".join(line for line in "\n".join(lines).split("\n") if line)
        compile(text, INPUT, "exec", dont_inherit=True)  # A `return` in mid-test fails here.
        return text

    def _can_be_sliced(self, body: _Part) -> bool:
        """Whether the body has no `with` block, and each object that it is given has a source."""
        if any(isinstance(e, ast.With) for node in body.statements for e in ast.walk(node)):
            return False
        self._look_up([body])
        try:
            for name in _used_in([body]) & self._values.keys():
                self._writer.source_of(self._values[name], set())
        except NotWritable:
            return False
        return True

    def _statements(self, code: CodeType, fixture: str = "") -> list[ast.stmt]:
        """Returns the body of a function of the tests, rewritten to stand alone."""
        node = _copy_of(code)
        body = node.body[1:] if ast.get_docstring(node) else node.body
        module = OutsideItsClass(fixture).visit(ast.Module(body, []))
        return list(self._observations.visit(ast.fix_missing_locations(module)).body)

    def _of_the_tests(self, function: Any) -> Any:
        """Returns the plain function behind a method or wrapper, if it is in a test file."""
        plain = inspect.unwrap(getattr(function, "__func__", function))
        is_own = (
            inspect.isfunction(plain) and self._session.place(plain.__code__.co_filename)[0] == TEST
        )
        return plain if is_own else None

    def _fixture_parts(self) -> Iterator[_Part]:
        """Yields the fixtures that the tests define, each after those that it asks for."""
        waiting = dict(self._fixtures.functions)

        def with_its_own(name: str) -> Iterator[_Part]:
            if function := self._of_the_tests(waiting.pop(name, None)):
                for each in inspect.signature(function).parameters:
                    yield from with_its_own(each)
                yield _Part(self._statements(function.__code__, name), function.__globals__, name)

        for name in list(waiting):
            yield from with_its_own(name)

    def _set_up_parts(self) -> Iterator[_Part]:
        """Yields the set-up and clean-up methods of the test's class, its ancestors' first."""
        for before, after in _SET_UP.items():
            for owner in reversed(type(self._instance).__mro__):
                for name in (before, after):
                    if function := self._of_the_tests(vars(owner).get(name)):
                        statements = self._statements(function.__code__)
                        yield _Part(statements, function.__globals__, cleans_up=name == after)

    def _look_up(self, parts: list[_Part]) -> None:
        """Adds to the known values the attributes of `self` that these parts use."""
        for name in _used_in(parts):
            if name.startswith("self_") and hasattr(self._instance, name[5:]):
                self._values[name] = getattr(self._instance, name[5:])

    def _missing_parts(self, parts: list[_Part]) -> list[_Part]:
        """Returns parts that define the helper methods and Django's clients that others use."""
        self._look_up(parts)
        given = {name for part in parts for name in _given_by(part)}
        found = []
        for name in sorted(_used_in(parts) & self._values.keys() - given):
            value = self._values[name]
            if inspect.ismethod(value) and (function := self._of_the_tests(value)):
                node = _copy_of(function.__code__)
                node.name, node.decorator_list, node.args.args = name, [], node.args.args[1:]
                rewritten = ast.fix_missing_locations(OutsideItsClass().visit(node))
                found.append(_Part([self._observations.visit(rewritten)], function.__globals__))
            elif type(value).__module__ == "django.test.client":
                made = ast.parse(f"{_ANY_HOST}\n{name} = {type(value).__name__}()").body
                found.append(_Part(made, vars(sys.modules["django.test"])))
        return [*self._missing_parts([*found, *parts]), *found] if found else []


def _copy_of(code: CodeType) -> ast.FunctionDef | ast.AsyncFunctionDef:
    """Returns a function's syntax tree, copied so that it may be rewritten."""
    return copy.deepcopy(function_at(code.co_filename, code.co_name, code.co_firstlineno))


def _used_in(parts: list[_Part]) -> set[str]:
    return {name for part in parts for node in part.statements for name in used_by(node)}


def _given_by(part: _Part) -> set[str]:
    return {part.gives, *(name for node in part.statements for name in bound_by(node))}


def _around(part: _Part, inner: list[ast.stmt]) -> list[ast.stmt]:
    """Returns a part's statements with `inner` at the place where the test would run."""
    if part.cleans_up:
        return _then(inner, part.statements)
    return _handing_over(part.statements, part.gives, inner) or [*part.statements, *inner]


def _then(inner: list[ast.stmt], clean_up: list[ast.stmt]) -> list[ast.stmt]:
    return [ast.Try(inner, [], [], clean_up)] if clean_up else inner


def _handing_over(block: list[ast.stmt], name: str, inner: list[ast.stmt]) -> list[ast.stmt]:
    """Puts `inner` in place of a fixture's `return` or `yield`. It is empty if there is neither."""
    for position, node in enumerate(block):
        before, after = block[:position], block[position + 1 :]
        handed = node.value if isinstance(node, ast.Expr) else node
        if isinstance(handed, (ast.Return, ast.Yield)):
            value = ast.unparse(handed.value) if handed.value else name
            naming = ast.parse(f"{name} = {value}").body if value != name else []
            return [*before, *naming, *_then(inner, after)]
        if isinstance(node, (ast.With, ast.Try)) and (own := _handing_over(node.body, name, inner)):
            node.body = own
            return [*before, *_then([node], after)]
    return []
