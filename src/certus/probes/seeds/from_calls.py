"""Gathers seeds while tests run: the calls that lead to changed code, and the tests' bodies."""

from __future__ import annotations

import ast
import contextlib
import dis
import heapq
import inspect
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from ..callables import Entry, entry_of
from ..session import INPUT, PRODUCT, TEST, Session
from . import from_test_bodies, standalone_tests
from .from_whole_tests import Fixtures, WholeTest
from .sample_values import parameters_of
from .set_by_tests import SetByTests
from .value_to_source import Lines, NotWritable, SourceWriter, program

# Cases run of one parametrised test, evenly spaced, since neighbours give similar seeds.
MOST_CASES = 40
# Tests that are lined up, likeliest first, which bounds the work on a large suite.
MOST_TESTS = 2500
# Recorded calls kept from one test, so that a loop does not crowd out other tests.
MOST_SEEDS_EACH = 40
# Characters in a seed. A longer one is slow to vary and hard to read.
MOST_PROGRAM = 5000
# Cases run of a changed test. Any may be the one that shows the fix, and most often it is the last.
MOST_CHANGED_CASES = 400
# Product calls and watched lines that one test may run. Work is counted, never timed, so that the
# same seeds come out every time.
MOST_STEPS_EACH = 100_000
# The same count for all the tests together.
MOST_STEPS = 2_000_000
# Test functions that gave seeds, after which an old test counts only if it reaches more.
ENOUGH_FUNCTIONS = 60
# Cases of a test that may miss the changed code before its other cases are skipped.
FRUITLESS_CASES = 4
# So many of the likeliest old tests are written out as programs.
CHECKED_FUNCTIONS = 30
# So many of the tests that reach the change are written out whole. So is any that reaches more.
WHOLE_FUNCTIONS = 12
# Test functions in a row that may give no seed, once every changed statement has been reached.
MOST_MISSES_ONCE_REACHED = 25
# The same while one is unreached, which is worth a longer search.
MOST_MISSES = 300
_P = inspect.Parameter


class _TooLong(Exception):
    """Ends a test that is too much work to make a seed."""


def _words_of(test: str, function: Any) -> set[str]:
    """Returns the words in a test's id and code, which hint at what it runs."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return {
        *re.findall(r"\w+", test),
        *re.findall(r"[^\W_]+", test),
        *(_words_in(code) if code else ()),
    }


def _words_in(code: CodeType) -> set[str]:
    found = {*code.co_names, *code.co_varnames}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found |= _words_in(constant)
        elif isinstance(constant, (str, tuple)):
            found.update(re.findall(r"\w+", str(constant)[:500]))
    return found


class SeedCollector:
    """Traces tests as they run, and reports as seeds the calls that lead to changed code."""

    def __init__(self, session: Session) -> None:
        self._session, self._asked = session, session.request["seeds"]
        self._watched = {path: set(lines) for path, lines in session.request["lines"].items()}
        self._unreached = {tuple(span) for span in self._asked["spans"]}
        self._is_watched: dict[int, tuple[CodeType, bool]] = {}
        self._writer = SourceWriter(session)
        self._cases, self._fruitful = Counter[str](), Counter[str]()
        self._steps = self._misses = 0
        # Whether any set-up so far may have changed what a later test finds.
        self._ambient = False
        self._set_by_tests = SetByTests(self._writer)
        self._begin("")

    def _is_changed(self, function: str) -> bool:
        files, untouched = self._asked["changed_files"], self._asked["untouched"]
        return function.partition("::")[0] in files and function not in untouched

    def arrange(self, tests: list[tuple[str, Any]]) -> list[int]:
        """Returns the positions of the tests worth running, likeliest to reach the change first."""
        # The tests are imported by now, and only what they set as they run should count.
        self._set_by_tests = SetByTests(self._writer)
        weights = self._asked["words"]
        cases: dict[str, list[int]] = {}
        for position, (test, _) in enumerate(tests):
            cases.setdefault(test.partition("[")[0], []).append(position)
        words = {
            name: _words_of(*tests[found[0]]) & weights.keys() for name, found in cases.items()
        }
        users = Counter(word for each in words.values() for word in each)

        # A word that few tests use says more, and it says less each time that it is followed.
        worth = {w: weights[w] * math.log(1 + len(cases) / count) for w, count in users.items()}

        def rank(function: str) -> tuple[bool, float, int, str]:
            score = sum(worth[word] for word in sorted(words[function]))
            return not self._is_changed(function), -score, cases[function][0], function

        waiting = sorted(map(rank, cases))
        order: list[int] = []
        while waiting and len(order) < MOST_TESTS:
            best = heapq.heappop(waiting)
            function = best[-1]
            if rank(function) != best:
                heapq.heappush(waiting, rank(function))
                continue
            most = MOST_CHANGED_CASES if self._is_changed(function) else MOST_CASES
            order += cases[function][:: -math.ceil(len(cases[function]) / most)][::-1]
            worth.update({word: worth[word] * 0.9 for word in words[function]})
        return order

    def is_fruitless(self) -> bool:
        """Whether so many cases of the running test gave no seed that the rest can be skipped."""
        function = self._function
        return self._cases[function] > FRUITLESS_CASES and not self._fruitful[function]

    def _begin(self, test: str) -> None:
        """Resets what is kept for each test."""
        self._function = test.partition("[")[0]
        self._limit = self._steps + MOST_STEPS_EACH
        # The inputs that the test's body gives, and whether it makes an assertion about each.
        self._body: dict[str, bool] | None = None
        # The test as a whole, after statements that set what was set when it began.
        self._whole: tuple[str, WholeTest] | None = None
        # Returns the test's fixtures, once they are made. Only pytest has any.
        self.fixtures: Callable[[], Fixtures] = Fixtures
        self._outer: FrameType | None = None
        self._current: str | None = None
        self._current_unencoded: str | None = None
        # Statements that set what the test had set when its latest call of the product began.
        self._settings = ""
        self._led_there: dict[str, None] = {}
        self._calls: dict[str, None] = {}
        # The calls that reached a changed statement before any other did.
        self._firsts: list[str] = []
        self._entered = self._reached_more = False
        self._calls_written = 0
        self._lines: set[tuple[str, int]] = set()

    def begin(self, test: str) -> None:
        self._begin(test)
        self._misses += self._function not in self._cases
        self._cases[self._function] += 1
        sys.settrace(self._on_call)

    def end(self) -> None:
        """Reports the test's seeds. Ends the process once more tests are not worth running."""
        sys.settrace(None)
        function = self._function
        plenty = len(self._fruitful) >= ENOUGH_FUNCTIONS and not self._is_changed(function)
        if self._entered and (self._reached_more or not plenty):
            self._fruitful[function] += 1
            self._misses = 0
            found = [*self._firsts, *(self._led_there or self._calls)][:MOST_SEEDS_EACH]
            body = self._body or {}
            # Any case of a changed test may be the one that shows the fix.
            is_wanted = self._fruitful[function] <= 6 or self._is_changed(function)
            if is_wanted or self._reached_more or not found:
                found += body
            origin = "new-test" if self._is_changed(function) else "old-test"
            for each in dict.fromkeys(found):
                report_seed(self._session, each, origin, function, asserted=body.get(each, False))
            is_early = len(self._fruitful) <= WHOLE_FUNCTIONS or self._is_changed(function)
            if self._reached_more or (is_early and self._fruitful[function] == 1):
                self._report_whole(origin)
            for path, line in sorted(self._lines):
                self._session.say("line", test=function, path=path, detail=line)
        searching = self._unreached or not self._fruitful
        too_many_misses = self._misses > (MOST_MISSES if searching else MOST_MISSES_ONCE_REACHED)
        if (plenty and not searching) or too_many_misses or self._steps > MOST_STEPS:
            self._session.say("finished")
            os._exit(0)

    def _report_whole(self, origin: str) -> None:
        """Reports the test that has just run as one seed, if it needs that and can be written."""
        with contextlib.suppress(Exception):
            if self._whole:
                settings, whole = self._whole
                text = f"{settings}\n{whole.program()}".lstrip()
                report_seed(self._session, text, origin, self._function, is_whole_test=True)

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        """The trace function: reads the test's body, and writes the product's calls as source."""
        kind, path = self._session.place(frame.f_code.co_filename)
        unread = kind == TEST and self._body is None
        if unread and self._function.endswith(f"::{frame.f_code.co_name}"):
            self._body = {}
            with contextlib.suppress(Exception), self._writer.keeping_encoders():
                self._body.update(self._test_body(frame))
        elif unread:
            self._ambient |= standalone_tests.is_ambient(frame.f_code)
        if kind != PRODUCT:
            return None
        self._steps += 1
        if self._steps > self._limit:
            raise _TooLong
        watched = self._watches(frame.f_code, path)
        self._entered |= watched
        outermost, call, unencoded = self._outer is None, None, None
        if (outermost or watched) and self._calls_written < 400 and (entry := entry_of(frame)):
            self._calls_written += 1
            with contextlib.suppress(Exception):
                unencoded = self._unencoded(entry, frame) if outermost else None
            with contextlib.suppress(Exception):
                call = self._call(entry, frame, outermost)
            if outermost:
                with contextlib.suppress(Exception):
                    self._settings = self._set_by_tests.as_source()
                self._current_unencoded = self._program(unencoded)
                self._outer, self._current = frame, self._program(call)
                self._calls.update(dict.fromkeys(filter(None, [self._current])))
        found: list[str] = []
        if watched:
            own = [self._current, self._program(call), self._current_unencoded]
            found = list(filter(None, own))
            if found and len(self._led_there) < MOST_SEEDS_EACH:
                found = self._writer.with_stored_rows(found)
            self._led_there.update(dict.fromkeys(found))
        elif frame is not self._outer:
            return None
        frame.f_trace_lines = watched

        def on_event(frame: FrameType, event: str, value: object) -> Any:
            if event == "line":
                self._steps += 1
                if self._steps > self._limit:
                    raise _TooLong
                line = frame.f_lineno or 0
                self._lines.add((path, line))
                reached = {s for s in self._unreached if s[0] == path and s[1] <= line <= s[2]}
                self._unreached -= reached
                self._reached_more |= bool(reached)
                self._firsts += found if reached else ()
            elif event == "return" and frame is self._outer:
                self._outer = self._current = self._current_unencoded = None
                lazy = frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE)
                if call and not lazy and self._session.origin(type(value)) == PRODUCT:
                    self._writer.remember(value, *call)
                elif call and not lazy:
                    self._writer.remember_encoded(value, *(unencoded or call))
            return on_event

        return on_event

    def _program(self, call: tuple[str, Lines] | None) -> str | None:
        """Returns a call as a whole input, which first sets what the test had set."""
        return call and f"{self._settings}\n{program(call[1], call[0])}".lstrip()

    def _watches(self, code: CodeType, path: str) -> bool:
        if path not in self._watched:
            return False
        if id(code) not in self._is_watched:
            found = any(line in self._watched[path] for _, line in dis.findlinestarts(code))
            self._is_watched[id(code)] = code, found
        return self._is_watched[id(code)][1]

    def _unencoded(self, entry: Entry, frame: FrameType) -> tuple[str, Lines] | None:
        """Returns the call with each text that the product made written as the call making it.

        It is None if no argument is such a text.
        """
        if not any(map(self._writer.is_encoded, frame.f_locals.values())):
            return None
        with self._writer.keeping_encoders():
            return self._call(entry, frame, outermost=False)

    def _call(self, entry: Entry, frame: FrameType, outermost: bool) -> tuple[str, Lines]:
        """Returns the frame's call as source, and the statements that must come before it."""
        writer, values = self._writer, frame.f_locals
        lines: Lines = set()
        bound = entry.how not in ("function", "static")
        first: Any = values[frame.f_code.co_varnames[0]] if bound else None
        arguments = ", ".join(self._arguments(entry, values, bound, lines))
        if entry.how == "function":
            named = frame.f_globals[entry.name]
            return f"{writer.name(named, lines)}({arguments})", lines
        if entry.name == "__init__":
            if inspect.unwrap(type(first).__init__) is not entry.function:
                raise NotWritable
            call = f"{writer.name(type(first), lines)}({arguments})"
            if outermost:
                writer.remember(first, call, lines)
            return call, lines
        if entry.name.startswith("__") and entry.name.strip("_") in ("new", "del", "post_init"):
            raise NotWritable
        target = f"{writer.source_of(first if bound else entry.owner, lines)}.{entry.name}"
        call = {"get": target, "set": f"{target} = {arguments}"}.get(
            entry.how, f"{target}({arguments})"
        )
        if outermost and entry.how != "get" and (entry.name[0] != "_" or "item" in entry.name):
            writer.called(first, call, lines)
        return call, lines

    def _arguments(self, entry: Entry, values: Any, bound: bool, lines: Lines) -> Iterator[str]:
        parameters = parameters_of(entry.function, bound)
        by_position = any(
            each.kind is _P.VAR_POSITIONAL and values[each.name] for each in parameters
        )
        for each in parameters:
            value = values[each.name]
            if each.kind is _P.VAR_POSITIONAL:
                yield from (self._writer.source_of(item, lines) for item in value)
            elif each.kind is _P.VAR_KEYWORD:
                yield from (f"{k}={self._writer.source_of(v, lines)}" for k, v in value.items())
            elif each.kind is _P.POSITIONAL_ONLY or (
                each.kind is not _P.KEYWORD_ONLY and (by_position or each.default is _P.empty)
            ):
                yield self._writer.source_of(value, lines)
            elif value is not each.default:
                yield f"{each.name}={self._writer.source_of(value, lines)}"

    def _test_body(self, frame: FrameType) -> Iterator[tuple[str, bool]]:
        """Returns the inputs in a test's body, and may report the whole test as a program.

        It is called as the test starts, before that has changed its fixtures.
        """
        code, values = frame.f_code, dict(frame.f_locals)
        settings = self._set_by_tests.as_source()
        if self._asked["whole_tests"]:
            self._whole = settings, WholeTest(self._session, self._writer, frame, self.fixtures())
        node = from_test_bodies.function_at(code.co_filename, code.co_name, code.co_firstlineno)
        instance = values.pop("self", None)
        for name in set(re.findall(r"\bself\.(\w+)", ast.unparse(node))):
            if hasattr(instance, name):
                values[f"self_{name}"] = getattr(instance, name)
        scope = from_test_bodies.Scope(self._session, frame.f_globals, values)
        early = len(self._cases) <= CHECKED_FUNCTIONS and self._cases[self._function] <= 3
        if early or self._is_changed(self._function):
            with contextlib.suppress(Exception):
                text = self._session.clean(standalone_tests.program(node, scope, self._writer))
                # A test may look for its own file's name, in a warning or a traceback.
                text = text.replace(repr(os.path.basename(code.co_filename)), repr(INPUT))
                ambient = self._ambient or standalone_tests.has_surroundings(node, instance)
                check = {"test": self._session.test, "program": text, "ambient": ambient}
                self._session.say("check", check=check)
        inputs: dict[str, bool] = {}
        for text, is_asserted in from_test_bodies.inputs(node.body, "self", scope, self._writer):
            inputs[text] = inputs.get(text, False) or is_asserted
        programs = (f"{settings}\n{each}".lstrip() for each in inputs)
        return zip(self._writer.with_stored_rows(programs), inputs.values())


def report_seed(
    session: Session,
    text: str,
    origin: str,
    source: str,
    want: str | None = None,
    asserted: bool = False,
    is_whole_test: bool = False,
) -> None:
    """Reports a seed, unless it is too long.

    `origin` is its kind, `source` the test or name that it came from, and `want` the result that an
    example promises.
    """
    if len(text) <= MOST_PROGRAM:
        seed = {"program": session.clean(text), "origin": origin, "source": source, "want": want}
        session.say("seed", seed={**seed, "asserted": asserted, "is_whole_test": is_whole_test})
