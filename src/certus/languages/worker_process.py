"""Talks to a worker, the process that runs inputs on one twin inside the sandbox.

`core/evidence/calls.py` describes what passes between them.
"""

import json
import signal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from certus.core.evidence.calls import Ending, Mode, Observed
from certus.core.values import Value
from certus.host.process import Child
from certus.languages.search_protocol import FunctionsRun

# The worker enforces far tighter limits itself. These two are for a worker that is stuck.
# The longest wait for it to import the project.
IMPORT_SECONDS = 120.0
# The longest wait for its answer to one input.
CALL_SECONDS = 30.0
# Exit codes of a worker that ran out of time: its timer's signal, directly or as the sandbox
# reports it, or None if it had to be stopped.
_TIMED_OUT = {None, *(n for s in (signal.SIGPROF, signal.SIGALRM) for n in (-s, 128 + s))}


class _Facts(Value):
    ending: Ending
    arcs: frozenset[int] = frozenset()
    steps: int = 0
    error: str = ""
    study: str = ""
    by_input: bool = False
    calls_out: int = 0


def _observed(line: bytes) -> Observed:
    """Parses the worker's answer to one input: facts as JSON, a tab, and the value tree."""
    head, _, tree = line.partition(b"\t")
    try:
        facts = _Facts.model_validate_json(head)
    except ValidationError:
        return Observed("died")
    steps, calls_out = max(0, facts.steps), max(0, facts.calls_out)
    return Observed(
        facts.ending, facts.arcs, steps, facts.error, facts.study, tree, facts.by_input, calls_out
    )


class WorkerProcess(ABC):
    """Implements most of `Caller`. It restarts the worker whenever an input hangs or kills it."""

    def __init__(self, batch: Path) -> None:
        """`batch` is the file from which the worker reads its inputs."""
        self._batch = batch
        batch.touch()
        self._child: Child | None = None
        self._seed = self._answered = 0
        self._ready = self._notes_functions = False
        self._programs: Sequence[str] = ()
        self._how: dict[str, object] = {}
        self.on_import: frozenset[int] = frozenset()

    @abstractmethod
    def _start(self, seed: int) -> Child:
        """Starts the worker, with this random seed."""

    def note_functions(self) -> None:
        self._notes_functions = True

    @property
    def functions_run(self) -> FunctionsRun:
        """None, unless the language's worker reports them."""
        return None

    def close(self) -> int | None:
        child, self._child = self._child, None
        return child.end() if child else None

    def restart(self, seed: int) -> None:
        self.close()
        self._child = self._start(seed)
        self._seed, self._answered, self._ready = seed, 0, False

    def send(self, programs: Sequence[str], mode: Mode, patience: int, alone: bool) -> None:
        self._programs, self._how = programs, {"mode": mode, "patience": patience, "alone": alone}
        self._how["notes_functions"] = self._notes_functions
        self._send_batch(programs)

    def _send_batch(self, programs: Sequence[str]) -> None:
        if programs and self._child:
            self._batch.write_text(json.dumps({"programs": list(programs), **self._how}))
            self._child.prompt()

    def receive(self) -> list[Observed]:
        answers: list[Observed] = []
        while len(answers) < len(self._programs):
            if not self._is_ready():
                # This side cannot import its code, so whatever an input calls is missing.
                return answers + [Observed("missing")] * (len(self._programs) - len(answers))
            assert self._child
            if (line := self._child.line(CALL_SECONDS)) is not None:
                answers.append(_observed(line))
                self._answered += 1
                continue
            code = self.close()
            # A worker that cannot fork exits once an earlier input has spoilt its state. So an
            # input is blamed only if it was the first in its process.
            if not self._answered:
                answers.append(Observed("hung" if code in _TIMED_OUT else "died"))
            self.restart(self._seed)
            self._send_batch(self._programs[len(answers) :])
        return answers

    def _is_ready(self) -> bool:
        """Waits for the worker to finish importing, and returns whether it did."""
        if self._child and not self._ready:
            if (line := self._child.line(IMPORT_SECONDS)) is None:
                self.close()
            else:
                self.on_import, self._ready = _observed(line).arcs, True
        return self._ready
