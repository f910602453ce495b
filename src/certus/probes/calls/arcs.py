"""Records the arcs that a call takes in each function with a watched line, and counts its work.

An arc is a step from one line to the next, packed in one number: the position of its file, then 20
bits for the line before, then 20 bits for the line.
"""

from __future__ import annotations

import dis
import functools
import operator
import os
import signal
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from ..callables import is_generated
from ..session import PRODUCT, Session
from .functions_run import FunctionsRun

LINE_BITS = 0xFFFFF
# What `_file_of` returns for code that is not watched: the probe's own, another package's, and the
# product's. For watched code it returns the file's part of an arc, which is positive.
_PROBE, _FOREIGN, _UNWATCHED = -2, -1, 0
_PROBE_FOLDER = os.path.dirname(os.path.dirname(__file__))
_monitoring: Any = getattr(sys, "monitoring", None)


def _free_tool() -> int:
    """Claims an id of `sys.monitoring`. Those that no well-known tool reserves go first."""
    tool = next(each for each in (4, 3, 2, 5, 0, 1) if _monitoring.get_tool(each) is None)
    _monitoring.use_tool_id(tool, "certus")
    return tool


class _CallCounter:
    """Counts the calls of chosen functions without running any Python code for each.

    A callback written in Python would double the time of code that makes many small calls. A cache
    with no room, around a built-in function, counts its misses in C.
    """

    def __init__(self) -> None:
        self._tool, self._callback = _free_tool(), functools.lru_cache(0)(operator.is_)
        _monitoring.register_callback(self._tool, _monitoring.events.PY_START, self._callback)

    def add(self, code: CodeType) -> None:
        """Counts this code's later calls."""
        _monitoring.set_local_events(self._tool, code, _monitoring.events.PY_START)

    def take(self) -> int:
        """Returns the count, and starts it again from zero."""
        count = self._callback.cache_info().misses
        self._callback.cache_clear()
        return count


class Arcs:
    """Traces calls. `taken` holds the arcs, `last` the latest, and `steps` the work done."""

    def __init__(self, session: Session) -> None:
        self._session, self.functions = session, FunctionsRun(session)
        self._watched = {path: set(lines) for path, lines in session.request["lines"].items()}
        self._files = {path: number for number, path in enumerate(self._watched, 1)}
        # By identity, since hashing code is slow. Holding the code keeps its id from reuse.
        self._known: dict[int, int] = {}
        self._held: list[CodeType] = []
        self._before: dict[int, int] = {}
        self._examiner: Any = None
        self._most_steps = float("inf")
        self.taken: set[int] = set()
        self.steps = self.last = 0
        # Calls into other packages. They take time too, and say nothing about a hang.
        self.calls_out = 0
        # Whether some of the product's calls are only counted, and so hidden from an examiner.
        self._has_hidden_calls = False
        if _monitoring:
            self._tool = _free_tool()
            self._counters = {_UNWATCHED: _CallCounter(), _FOREIGN: _CallCounter()}
            self._monitor()

    def start(self, most_steps: float, examiner: Any = None) -> None:
        """Starts afresh. Past `most_steps`, the signal that ends a call that hangs is raised."""
        if _monitoring and examiner and self._has_hidden_calls:
            self._has_hidden_calls = False
            _monitoring.restart_events()
        self._add_counts()
        self.taken, self.steps, self.last, self.calls_out = set(), 0, 0, 0
        self._most_steps, self._examiner = most_steps, examiner
        if not _monitoring:
            threading.settrace(self._trace)
            sys.settrace(self._trace)

    def stop(self) -> None:
        self._add_counts()
        if self.steps > self._most_steps:
            signal.raise_signal(signal.SIGPROF)
        self._most_steps, self._examiner = float("inf"), None
        if not _monitoring:
            sys.settrace(None)
            threading.settrace(None)

    def _add_counts(self) -> None:
        if _monitoring:
            self.steps += self._counters[_UNWATCHED].take()
            self.calls_out += self._counters[_FOREIGN].take()

    def stop_for_good(self) -> None:
        """Switches the callbacks off in this process, so that code runs at nearly its own speed."""
        self.functions.lose_track()
        if _monitoring:
            _monitoring.set_events(self._tool, 0)
            for code in self._held:
                _monitoring.set_local_events(self._tool, code, 0)

    def _file_of(self, code: CodeType) -> int:
        """Classifies code on its first call, and asks for its lines if it is watched."""
        kind, path = self._session.place(code.co_filename)
        if kind == PRODUCT:
            self.functions.note(path, code)
        file = _UNWATCHED if kind == PRODUCT or is_generated(code) else _FOREIGN
        file = _PROBE if code.co_filename.startswith(_PROBE_FOLDER) else file
        lines = self._watched.get(path, ()) if kind == PRODUCT else ()
        if lines and any(line in lines for _, line in dis.findlinestarts(code)):
            file = self._files[path] << 40
            if _monitoring:
                _monitoring.set_local_events(self._tool, code, _monitoring.events.LINE)
        self._held.append(code)
        self._known[id(code)] = file
        return file

    def _enter(self, frame: FrameType) -> int:
        file = self._known.get(id(frame.f_code))
        if file is None:
            file = self._file_of(frame.f_code)
        if file == _FOREIGN:
            self.calls_out += 1
        elif file != _PROBE:
            self._before[id(frame.f_code)] = 0
            self.steps += 1
            if self.steps > self._most_steps:
                signal.raise_signal(signal.SIGPROF)
            if self._examiner:
                self._examiner.called(frame, file > 0)
        return file

    def _line(self, code: CodeType, line: int) -> None:
        self.last = arc = self._known[id(code)] | self._before[id(code)] << 20 | line
        self._before[id(code)] = line
        self.taken.add(arc)
        self.steps += 1
        if self.steps > self._most_steps:
            signal.raise_signal(signal.SIGPROF)

    def _trace(self, frame: FrameType, event: str, arg: object) -> Any:
        if event == "call":
            return self._trace if self._enter(frame) > 0 else None
        if event == "line":
            self._line(frame.f_code, frame.f_lineno or 0)
        return self._trace

    def _monitor(self) -> None:
        """Uses `sys.monitoring`, which unlike a tracer costs nothing in the probe's own code."""
        events, known, frame = _monitoring.events, self._known, sys._getframe

        def started(code: CodeType, offset: int) -> object:
            file = known.get(id(code))
            if file is None:
                file = self._enter(frame(1))
                if file in self._counters:
                    self._counters[file].add(code)
            elif file > 0:
                self._enter(frame(1))
            elif file == _UNWATCHED and self._examiner:
                self._examiner.called(frame(1), False)
            if file > 0 or (file == _UNWATCHED and self._examiner):
                return None
            self._has_hidden_calls |= file == _UNWATCHED
            return _monitoring.DISABLE

        _monitoring.register_callback(self._tool, events.PY_START, started)
        _monitoring.register_callback(self._tool, events.LINE, self._line)
        _monitoring.set_events(self._tool, events.PY_START)
