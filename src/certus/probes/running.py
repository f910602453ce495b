"""Runs one input, and says what came of it."""

from __future__ import annotations

import contextlib
import dis
import io
import json
import os
import shutil
import signal
import sys
import threading
import types
import warnings
import zlib
from typing import Any

from . import chance
from .endings import ending
from .observe import Node, Observer, type_name
from .session import INPUT, PRODUCT, Session

MOST_STEPS, MOST_FILES, MOST_SHOWN = 150_000, 20, 4000
_encode = json.JSONEncoder(separators=(",", ":")).encode
_UNOBSERVED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


class Coverage:
    """The arcs taken in each function that holds a watched line, and a count of the work done."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._watched = {path: set(lines) for path, lines in session.request["lines"].items()}
        self._files = {path: number for number, path in enumerate(self._watched, 1)}
        # By identity, since hashing code is slow. Holding the code keeps its id from reuse.
        self._known: dict[int, int] = {}
        self._held: list[types.CodeType] = []
        self.arcs: set[int] = set()
        self.steps = self.last = 0

    def _file_of(self, code: types.CodeType) -> int:
        kind, path = self._session.place(code.co_filename)
        lines = self._watched.get(path, ()) if kind == PRODUCT else ()
        found = lines and any(line in lines for _, line in dis.findlinestarts(code))
        self._held.append(code)
        self._known[id(code)] = self._files[path] << 40 if found else 0
        return self._known[id(code)]

    def start(self, most_steps: float, examiner: Any = None) -> None:
        arcs = self.arcs = set()
        self.steps = self.last = 0
        known = self._known

        def on_call(frame: types.FrameType, event: str, arg: object) -> Any:
            self.steps += 1
            if self.steps > most_steps:
                signal.raise_signal(signal.SIGPROF)
            file = known.get(id(frame.f_code))
            if file is None:
                file = self._file_of(frame.f_code)
            if examiner:
                examiner.called(frame, bool(file))
            if not file:
                return None
            before = 0

            def on_line(frame: types.FrameType, event: str, arg: object) -> Any:
                nonlocal before
                if event == "line":
                    self.last = arc = file | before << 20 | (frame.f_lineno or 0)
                    before = arc & 0xFFFFF
                    arcs.add(arc)
                    self.steps += 1
                    if self.steps > most_steps:
                        signal.raise_signal(signal.SIGPROF)
                return on_line

            return on_line

        threading.settrace(on_call)
        sys.settrace(on_call)

    def stop(self) -> None:
        sys.settrace(None)
        threading.settrace(None)


class Runner:
    def __init__(self, session: Session, scratch: str) -> None:
        self._session, self._scratch = session, scratch
        self.coverage = Coverage(session)
        # Put in place once, before the project is imported and can keep hold of them.
        self._written = io.BytesIO(), io.BytesIO()
        self._streams = [
            io.TextIOWrapper(each, "utf-8", write_through=True) for each in self._written
        ]
        self._warned: list[str] = []
        self.take_streams()

    def take_streams(self) -> None:
        sys.stdout, sys.stderr = self._streams
        sys.stdin = io.TextIOWrapper(io.BytesIO(), "utf-8")
        sys.argv = ["program"]
        warnings.showwarning = lambda message, kind, *_: self._warned.append(f"{kind.__name__}")

    def run(self, program: str, mode: str, patience: float) -> bytes:
        """One line: what is known of the run, a tab, and the tree of what was seen."""
        examiner = None
        if mode in ("examine", "study"):
            from .examine import Examiner

            examiner = Examiner(self._session, with_hints=mode == "study")
        self._prepare(program)
        # Its classes can then be pickled, as they can when it is pasted.
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        names = vars(module)
        observer = Observer(self._session)
        value = error = None
        try:
            setup, last = _compiled(program)
            if mode != "wait":
                self.coverage.start(MOST_STEPS * patience, examiner)
            exec(setup, names)
            value = eval(last, names)
        except BaseException as raised:
            error = raised
        if mode == "show":
            seen = self._shown(value, error)
        else:
            warned = sorted(set(self._warned))
            seen = {" result": observer.raised(error) if error else observer.top(value)}
            error = error or observer.error
            failed_at = self.coverage.last
            seen.update(self._aftermath(observer, names), **{"~warnings": str(warned)})
        self.coverage.stop()
        ended = ending(self._session, error, program) if error else "returned"
        arcs = self.coverage.arcs
        if ended == "crashed" and mode != "show":  # The statement that failed did not really run.
            arcs = {arc for arc in arcs if arc & 0xFFFFF != failed_at & 0xFFFFF}
        facts = {"ending": ended, "arcs": sorted(arcs), "steps": self.coverage.steps}
        if error:
            facts["error"] = type_name(type(error))
        if examiner:
            facts["study"] = _encode(examiner.result({**names, "result": value}))
        return f"{_encode(facts)}\t{_encode(['program', 'common', seen])}\n".encode()

    def _prepare(self, program: str) -> None:
        os.chdir(self._scratch)
        for entry in os.scandir():
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry.path, ignore_errors=True)
            else:
                os.remove(entry.path)
        for each in self._written:
            each.seek(0)
            each.truncate()
        self._warned.clear()
        self.take_streams()
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        chance.reset(zlib.crc32(program.encode(errors="replace")))

    def is_spoilt(self) -> bool:
        return any(each.closed for each in self._written)

    def _printed(self) -> str:
        said = [each.getvalue() for each in self._written if not each.closed]
        return b"".join(said).decode(errors="replace")

    def _aftermath(self, observer: Observer, names: dict[str, Any]) -> dict[str, Node]:
        seen = {" output": observer.text(self._printed()), " files": self._files(observer)}
        for name, value in list(names.items()):
            if not name.startswith("__") and not isinstance(value, _UNOBSERVED):
                seen[f"{'-' if name[0] == '_' else ' '}${name}"] = observer.top(value)
        return seen

    def _files(self, observer: Observer) -> Node:
        found = {}
        if os.listdir(self._scratch):
            paths = [
                os.path.join(top, n) for top, _, names in os.walk(self._scratch) for n in names
            ]
            for path in sorted(filter(os.path.isfile, paths))[:MOST_FILES]:
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    name = os.path.relpath(path, self._scratch)
                    found[f" open({name!r}, 'rb').read()"] = observer.see(file.read(2**20), 0)
        return ["files", "all", found]

    def _shown(self, value: object, error: BaseException | None) -> dict[str, Node]:
        """What a person sees who pastes it."""
        try:
            text = f"{type(error).__name__}: {error}" if error else repr(value)
        except Exception:
            text = f"<{type(error or value).__name__} with no usable repr>"
        shown = {"text": text.removesuffix(": "), "output": self._printed()}
        return {key: self._session.clean(each[:MOST_SHOWN]) for key, each in shown.items()}


def _compiled(program: str) -> tuple[types.CodeType, types.CodeType]:
    """The value of an input is that of its last line, if that is an expression."""
    setup, _, last = program.rpartition("\n")
    if not last.startswith(" "):
        with contextlib.suppress(SyntaxError):
            return _code(setup, "exec"), _code(last, "eval")
    return _code(program, "exec"), _code("None", "eval")


def _code(source: str, mode: str) -> types.CodeType:
    code: types.CodeType = compile(source, INPUT, mode, dont_inherit=True)
    return code
