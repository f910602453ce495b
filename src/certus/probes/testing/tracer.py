"""Records which watched lines a test runs, which files it reads, and how it calls the product."""

from __future__ import annotations

import contextlib
import dis
import os
import re
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from ..session import CURRENT_TEST, LABEL, OTHER, PRODUCT, TEST, Session, current

# Distinct calls kept for each test, so that one with a long loop cannot swell the report.
MOST_CALLS = 300
# Flags of a code object. `_RESUMABLE` covers generators and coroutines.
_IS_FUNCTION, _RESUMABLE, _VARARGS, _VARKEYWORDS = 0x1, 0x2A0, 0x4, 0x8
_PLAIN = (str, bytes, int, float, complex, bool, type(None))
_SEQUENCES = (list, tuple, set, frozenset)
_TEMPORARY = re.compile(r"[^'\"]*/(?:pytest-of-[^/]+/[^/]+/[^/'\"]+|tmp\w{8})")
_LOAD_OR_QUOTE_CODE = ("importlib", "_frozen_importlib", "linecache", "runpy")
_frame, _absolute = sys._getframe, os.path.abspath


def _as_text(value: Any, depth: int = 3) -> str:
    """Writes a value as short text that reads the same on both sides. It runs no project code."""
    kind = type(value)
    if kind is int:
        return repr(value) if value.bit_length() < 4000 else hex(value)
    if kind in _PLAIN or kind.__module__ in ("datetime", "decimal", "fractions"):
        return repr(value[:2000] if isinstance(value, (str, bytes)) else value)
    if depth and kind in _SEQUENCES:
        items = [_as_text(item, depth - 1) for item, _ in zip(value, range(30))]
        return "[{}]".format(", ".join(items if kind in (list, tuple) else sorted(items)))
    if depth and kind is dict:
        pairs = [pair for pair, _ in zip(value.items(), range(30))]
        return "{%s}" % ", ".join(f"{_as_text(k, 1)}: {_as_text(v, depth - 1)}" for k, v in pairs)  # noqa: UP031
    return f"<{kind.__name__}>"


def call_as_text(session: Session, frame: FrameType) -> tuple[str, bool]:
    """Returns the call that has just begun as text, and whether it was given any plain data."""
    code, values = frame.f_code, frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & _VARARGS) + bool(code.co_flags & _VARKEYWORDS)
    names = [name for name in code.co_varnames[:count] if name not in ("self", "cls")]
    # Trailing defaults are dropped, so that a new optional parameter is still the same call.
    texts = [_as_text(values.get(name)) for name in names]
    while texts and texts[-1] in ("None", "False", "[]", "{}"):
        texts.pop()
    call = f"{code.co_name}({', '.join(texts)})"
    call = session.clean(_TEMPORARY.sub("<tmp>", call) if "/" in call else call)[:2000]
    return call, any(not each.startswith("<") for each in texts)


class Tracer:
    """Watches one process, by `sys.monitoring` where Python has it and else by `sys.settrace`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.watched: dict[str, frozenset[int]] = {
            path: frozenset(lines) for path, lines in session.request["lines"].items()
        }
        self._tracing = session.request["trace"]
        # The gathering of seeds follows these lines by itself.
        self.watched = {} if "seeds" in session.request else self.watched
        self._files = frozenset(session.request["files"])
        self._names = tuple(path.rpartition("/")[2] for path in self._files)
        self._reported: set[tuple[object, ...]] = set()
        self._seen_code: dict[int, tuple[CodeType, bool]] = {}
        self.calls: dict[str, None] = {}
        self._last: list[str] = []

    def start(self) -> None:
        if self._files:
            sys.addaudithook(self._on_audit_event)
        if LABEL in os.environ:
            sys.addaudithook(self._on_opening_source)
        # Watching lines alone costs next to nothing where it needs no tracer.
        if (monitoring := getattr(sys, "monitoring", None)) and (self._tracing or self.watched):
            self._monitor(monitoring)
        elif self._tracing:
            threading.settrace(self._trace_call)
            sys.settrace(self._trace_call)

    def begin(self) -> None:
        """Starts afresh for the next test."""
        self.calls, self._last = {}, []
        # A test of the project's own tracing may have taken the one slot that there is.
        if self._tracing and not hasattr(sys, "monitoring") and sys.gettrace() is None:
            sys.settrace(self._trace_call)

    def latest_call(self) -> list[str]:
        """Returns the latest call that was given plain data, and the very latest if it was not."""
        return list(dict.fromkeys(self._last))

    def _once(self, event: str, test: str, path: str, detail: object = None) -> None:
        """Reports an event, unless this process has already done so."""
        if (key := (event, test, path, detail)) not in self._reported:
            self._reported.add(key)
            self.session.say(event, test=test, path=path, detail=detail)

    def _on_audit_event(self, event: str, args: tuple[Any, ...]) -> None:
        """The audit hook that reports when a watched file is opened."""
        if event not in ("open", "sqlite3.connect"):
            return
        name = args[0].decode(errors="replace") if isinstance(args[0], bytes) else args[0]
        if not isinstance(name, (str, os.PathLike)) or not str(name).endswith(self._names):
            return
        with contextlib.suppress(OSError):  # The current folder may be gone.
            name = _absolute(name)
        if (path := self.session.relative(str(name))) in self._files:
            by_product = self.session.nearest(_frame(1)) == PRODUCT
            self._once("read", self.session.test, path or "", by_product)

    def _on_opening_source(self, event: str, args: tuple[Any, ...]) -> None:
        """The audit hook that reports when the product reads the project's source as data."""
        if event != "open" or not (name := str(args[0])).endswith(".py"):
            return
        frame = _frame().f_back  # There is none when the interpreter opens a script.
        while frame and self.session.kind(frame) == OTHER:
            if str(frame.f_globals.get("__name__")).startswith(_LOAD_OR_QUOTE_CODE):
                return
            frame = frame.f_back
        if frame and (path := self.session.relative(name)):
            self._once("read-as-data", self.session.test, path)

    def _enter(self, frame: FrameType, path: str, may_resume: bool) -> None:
        """Reports that a file was entered, and records the call if it came from outside."""
        code, session = frame.f_code, self.session
        if not code.co_flags & _IS_FUNCTION:
            return
        self._once("entered", session.test, path)
        caller = frame.f_back
        if not session.test or code.co_name.startswith("<") or session.nearest(caller) == PRODUCT:
            return
        # The runner calls these to explain a failure.
        if code.co_name in ("__repr__", "__del__") and not (
            caller and session.kind(caller) == TEST
        ):
            return
        if may_resume and code.co_flags & _RESUMABLE and frame.f_lasti > _first_offset(code):
            return
        self._record(frame)

    def _record(self, frame: FrameType) -> None:
        call, has_data = call_as_text(self.session, frame)
        self._last = [call] if has_data else [*self._last[:1], call]
        if len(self.calls) < MOST_CALLS:
            self.calls[call] = None
            if "say_calls" in self.session.request:  # A command has no end of test to wait for.
                self._once("call", "", "", call)

    def _line(self, code: CodeType, path: str, line: int) -> None:
        test = self.session.test if code.co_flags & _IS_FUNCTION else ""
        # A whole suite may have many thousands of cases, so it reports by function.
        self._once("line", test if self._tracing else test.partition("[")[0], path, line)

    def _is_watched(self, code: CodeType, path: str) -> bool:
        if path not in self.watched:
            return False
        # By identity, since hashing code is slow. Holding the code keeps its id from reuse.
        if id(code) not in self._seen_code:
            found = any(line in self.watched[path] for _, line in dis.findlinestarts(code))
            self._seen_code[id(code)] = code, found
        return self._seen_code[id(code)][1]

    def _trace_call(self, frame: FrameType, event: str, arg: object) -> Any:
        kind, path = self.session.place(frame.f_code.co_filename)
        if kind != PRODUCT:
            return None
        self._enter(frame, path, may_resume=True)
        return self._trace_line if self._is_watched(frame.f_code, path) else None

    def _trace_line(self, frame: FrameType, event: str, arg: object) -> Any:
        path = self.session.place(frame.f_code.co_filename)[1]
        if event == "line" and frame.f_lineno in self.watched[path]:
            self._line(frame.f_code, path, frame.f_lineno)
        return self._trace_line

    def _monitor(self, monitoring: Any) -> None:
        # Ids 3 and 4 are reserved for no one, so the project's own coverage keeps its id.
        tool = next(each for each in (4, 3, 2, 5) if monitoring.get_tool(each) is None)

        def started(code: CodeType, offset: int) -> object:
            kind, path = self.session.place(code.co_filename)
            if kind != PRODUCT:
                return monitoring.DISABLE
            if self._tracing:
                self._enter(_frame(1), path, may_resume=False)
            if self._is_watched(code, path) and not monitoring.get_local_events(tool, code):
                monitoring.set_local_events(tool, code, monitoring.events.LINE)
            return None if self._tracing else monitoring.DISABLE

        def line(code: CodeType, number: int) -> object:
            path = self.session.place(code.co_filename)[1]
            if number not in self.watched[path]:
                return monitoring.DISABLE
            self._line(code, path, number)
            return None

        monitoring.use_tool_id(tool, "certus")
        monitoring.register_callback(tool, monitoring.events.PY_START, started)
        monitoring.register_callback(tool, monitoring.events.LINE, line)
        monitoring.set_events(tool, monitoring.events.PY_START)


def _first_offset(code: CodeType) -> int:
    """Returns where a generator's frame stands when first entered, as opposed to resumed."""
    if sys.version_info < (3, 11):
        return -1
    return code.co_code[::2].index(dis.opmap["RESUME"]) * 2


_running: list[Tracer] = []


def running() -> Tracer:
    """Returns the process's one tracer, and starts it on first use.

    A `.pth` file in the twin calls this by name, so that a test's subprocesses are traced too.
    """
    if not _running:
        session = current()
        session.test = os.environ.get(CURRENT_TEST, "")
        _running.append(Tracer(session))
        _running[0].start()
        if LABEL in os.environ:
            from ..system.store_snapshots import watch_sqlite

            watch_sqlite()
    return _running[0]
