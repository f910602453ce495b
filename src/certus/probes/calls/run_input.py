"""Runs one input, and describes what came of it."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import shutil
import signal
import sys
import types
import warnings
import zlib
from collections.abc import Callable
from typing import Any

from ..session import INPUT, Session
from . import database, fixed_time_and_random
from .arcs import LINE_BITS, Arcs
from .exception_origin import cut_short, ending, is_the_inputs_own
from .value_tree import MOST_NODES, Node, Observer, type_name

# Calls and watched lines after which an input counts as hung. Unlike a time limit, a count is the
# same on every machine.
MOST_STEPS = 100_000
# The length of a result past which an input counts as hung, for the same reason.
MOST_SIZE = 50_000
# Files compared of those that an input writes. The limit keeps replies small.
MOST_FILES = 20
# Characters of a result, or of output, that are kept to show: about a screenful.
MOST_SHOWN = 4000
_OS = "__import__('os')"
# A folder that `tempfile` made. No caller knows its name, or minds if it is left behind empty.
_TEMPORARY_FOLDER = re.compile(r"/tmp\w{8}$")
_SIZED = (str, bytes, bytearray, list, tuple, set, dict)
_encode = json.JSONEncoder(separators=(",", ":")).encode
_UNOBSERVED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


class Runner:
    """Runs inputs one after another, each with an empty folder and fresh streams."""

    def __init__(self, session: Session, scratch: str) -> None:
        self._session, self._scratch = session, scratch
        self.arcs = Arcs(session)
        # Put in place once, before the project is imported and can keep hold of them.
        self._written = io.BytesIO(), io.BytesIO()
        self._streams = [
            io.TextIOWrapper(each, "utf-8", write_through=True) for each in self._written
        ]
        self._warned: list[str] = []
        # The environment as the running input found it.
        self._variables: dict[bytes, bytes] = {}
        self.take_streams()

    def take_streams(self) -> None:
        """Captures output and warnings, and gives the input an empty stdin and no arguments."""
        sys.stdout, sys.stderr = self._streams
        sys.stdin = io.TextIOWrapper(io.BytesIO(), "utf-8")
        sys.argv = ["program"]
        warnings.showwarning = lambda message, kind, *_: self._warned.append(f"{kind.__name__}")

    def run(self, program: str, mode: str, patience: float) -> bytes:
        """Runs an input, and returns one line: facts about the run, a tab, and the value tree.

        `core.evidence.calls` lists the modes. `patience` multiplies the limit on steps.
        """
        self._prepare(program)
        # Its classes can then be pickled, as they can when it is pasted.
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        names = vars(module)
        examiner, parse = None, _as_it_is
        if mode in ("examine", "study"):
            from .argument_types import Examiner
            from .foreign_calls import HOOK, rewritten

            examiner = Examiner(self._session, program, with_hints=mode == "study")
            names[HOOK], parse = examiner.foreign_calls.noted, rewritten
        observer = Observer(self._session)
        value: Any = None
        error = None
        if mode == "wait":
            self.arcs.stop_for_good()
        else:
            self.arcs.start(MOST_STEPS * patience, examiner)
        try:
            setup, last = _compiled(program, parse)
            exec(setup, names)
            value = eval(last, names)
        except BaseException as raised:
            error = raised
        # Whether a huge result is ready in time depends on the machine, so it always "hangs".
        if patience == 1 and type(value) in _SIZED and len(value) > MOST_SIZE:
            signal.raise_signal(signal.SIGPROF)
        if mode == "show":
            failed_at, seen = self.arcs.last, self._shown(value, error)
        else:
            failed_at, warned = self.arcs.last, sorted(set(self._warned))
            seen = {" result": observer.raised(error) if error else observer.top(value)}
            if not error:
                error, failed_at = observer.error, self.arcs.last
            seen.update(self._side_effects(observer, names), **{"~warnings": str(warned)})
        self.arcs.stop()
        arcs, steps = sorted(self.arcs.taken), self.arcs.steps
        ended = ending(self._session, error, program) if error else "returned"
        if ended == "crashed":  # The statement that failed did not really run.
            arcs = [arc for arc in arcs if arc & LINE_BITS != failed_at & LINE_BITS]
        elif error and (unfinished := cut_short(self._session, error)):
            arcs = [arc for arc in arcs if arc & LINE_BITS not in unfinished]
        facts = {"ending": ended, "arcs": arcs, "steps": steps, "calls_out": self.arcs.calls_out}
        if error:
            facts["error"] = type_name(type(error))
            facts["by_input"] = ended == "raised" and is_the_inputs_own(self._session, error)
        # A view that is called with no request shows nothing of how it is really used.
        is_misplaced = type(error) is RuntimeError and "Working outside of" in str(error)
        if examiner and not is_misplaced:
            facts["study"] = _encode(examiner.result({**names, "result": value}))
        return f"{_encode(facts)}\t{_encode(['program', 'common', seen])}\n".encode()

    def _prepare(self, program: str) -> None:
        """Clears what the last input left, and seeds the clock and randomness from this one."""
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
        self._variables = dict(_encoded_variables())
        self.take_streams()
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        fixed_time_and_random.reset(zlib.crc32(program.encode(errors="replace")))

    def is_spoilt(self) -> bool:
        """Whether an input has closed a captured stream, so that no other can run here."""
        return any(each.closed for each in self._written)

    def _printed(self, *streams: io.BytesIO) -> str:
        written = [each.getvalue() for each in streams or self._written if not each.closed]
        return b"".join(written).decode(errors="replace")

    def _side_effects(self, observer: Observer, names: dict[str, Any]) -> dict[str, Node]:
        """Returns what the input left besides its result: output, files and variables."""
        seen = {
            " output": observer.text(self._printed()),
            " stderr": observer.see(self._printed(self._written[1]), 0),
            " files": self._files(observer),
            " environment": self._environment(observer),
        }
        if self._session.request["uses_database"]:
            # A table that only one side fills is a difference too.
            rows = database.written_rows().items()
            seen[" rows"] = ["rows", "all", {f" {read}": observer.top(e) for read, e in rows if e}]
        for name, value in list(names.items()):
            if not name.startswith("__") and not isinstance(value, _UNOBSERVED):
                seen[f"{'-' if name[0] == '_' else ' '}${name}"] = observer.top(
                    value, MOST_NODES // 3
                )
        return seen

    def _environment(self, observer: Observer) -> Node:
        """Returns the tree of the environment's variables that the input set or removed."""
        altered = self._variables.items() ^ _encoded_variables().items()
        found = {
            f" {_OS}.getenv({name!r})": observer.see(os.getenv(name), 0)
            for name in sorted(os.fsdecode(name) for name, _ in altered)
        }
        return ["variables", "all", found]

    def _files(self, observer: Observer) -> Node:
        """Returns the tree of the files, with their modes, and of the empty folders."""
        found, paths = {}, []
        for top, folders, names in os.walk(self._scratch) if os.listdir(self._scratch) else ():
            paths += [os.path.join(top, each) for each in names]
            if not (folders or names or _TEMPORARY_FOLDER.search(top)):
                found[f" {_OS}.path.isdir({os.path.relpath(top, self._scratch)!r})"] = "True"
        for path in sorted(filter(os.path.isfile, paths))[:MOST_FILES]:
            with contextlib.suppress(OSError), open(path, "rb") as file:
                name = os.path.relpath(path, self._scratch)
                found[f" open({name!r}, 'rb').read()"] = observer.see(file.read(2**20), 0)
                found[f" oct({_OS}.stat({name!r}).st_mode)"] = oct(os.stat(path).st_mode)
        return ["files", "all", found]

    def _shown(self, value: object, error: BaseException | None) -> dict[str, Node]:
        """Returns what a person would see who pasted the input into Python."""
        try:
            text = f"{type(error).__name__}: {error}" if error else repr(value)
        except Exception:
            text = f"<{type(error or value).__name__} with no usable repr>"
        shown = {"text": text.removesuffix(": "), "output": self._printed()}
        return {key: self._session.clean(each[:MOST_SHOWN]) for key, each in shown.items()}


def _encoded_variables(environment: object = os.environ) -> dict[bytes, bytes]:
    """Returns the real environment undecoded, since to decode it for every input would be slow."""
    held: dict[bytes, bytes] = vars(environment)["_data"]
    return held


def _as_it_is(source: str, mode: str) -> Any:
    return source


def _compiled(
    program: str, parse: Callable[[str, str], Any]
) -> tuple[types.CodeType, types.CodeType]:
    """Compiles an input as its set-up and the expression that gives its value.

    That is its last line if it is an expression, and else None.
    """

    def code(source: str, mode: str) -> types.CodeType:
        made: types.CodeType = compile(parse(source, mode), INPUT, mode, dont_inherit=True)
        return made

    setup, _, last = program.rpartition("\n")
    if not last.startswith(" "):
        with contextlib.suppress(SyntaxError):
            return code(setup, "exec"), code(last, "eval")
    return code(program, "exec"), code("None", "eval")
