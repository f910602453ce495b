"""Reads the probe's report as it grows. It comes out of the sandbox, so none of it is trusted."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from certus.core.evidence.inspection import EntryPoint, Import
from certus.core.evidence.search import Check, Seed
from certus.core.evidence.test_checks import Rigged, Use
from certus.core.evidence.test_runs import Parameter, Red, Trace, Why
from certus.core.evidence.traffic import Invocation, Reply, Request, Visit
from certus.core.values import Value
from certus.languages.report_suite import Status

# The project's code can write to the report, so a line is read only up to this size.
MOST_LINE_BYTES = 4 * 1024 * 1024
# Reading stops at this size, so that a runaway report cannot use up memory.
MOST_REPORT_BYTES = 256 * 1024 * 1024


class _Message(Value):
    """One line of the report. Which fields are set depends on `event`."""

    event: str
    test: str = ""
    tests: tuple[str, ...] = ()
    official: bool = True
    path: str = ""
    detail: bool | int | str | None = None
    status: Status | None = None
    seconds: float = 0
    red: Red | None = None
    calls: tuple[str, ...] = ()
    failing_call: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] | None = None
    seed: Seed | None = None
    check: Check | None = None
    variant: str = ""
    use: Use | None = None
    rigged: Rigged | None = None
    reply: Reply | None = None
    sent: Request | Invocation | None = None
    entry_point: EntryPoint | None = None
    needed: Import | None = None


@dataclass
class Variant:
    """The results of one rerun of tests that were collected once."""

    # How its process ended.
    fate: str = ""
    # The seconds that each passing test took.
    passed: dict[str, float] = field(default_factory=dict)
    reds: dict[str, Red] = field(default_factory=dict)


class Report:
    """What the probe has reported so far. `catch_up` reads the lines that are new."""

    def __init__(self, path: Path, seconds_per_test: float) -> None:
        path.touch()
        self._file = path.open("rb")
        self._limit = seconds_per_test
        self._heard = time.monotonic()
        self.collected: dict[str, None] = {}
        # Doctests that the probe runs though the project's runner would not.
        self.unofficial: list[str] = []
        self.statuses: dict[str, Status] = {}
        self.quarantined: dict[str, None] = {}
        self.reds: dict[str, Red] = {}
        self.uncollected: dict[str, Red] = {}
        self.slow: list[str] = []
        # The seconds that the slowest test took.
        self.slowest = 0.0
        # When each test that has not yet ended began.
        self.running: dict[str, float] = {}
        # The files that were read, each with whether the product's own code read it.
        self.read: dict[str, bool] = {}
        self.strays: dict[str, str] = {}
        # The file and first line of each function that a worker ran. An empty path means any.
        self.functions_run: set[tuple[str, int]] = set()
        self.names: dict[str, bool] = {}
        self.signatures: dict[str, tuple[Parameter, ...]] = {}
        self.entry_points: list[EntryPoint] = []
        self.imports: list[Import] = []
        self.seeds: dict[str, Seed] = {}
        self.checks: list[Check] = []
        self.variants: dict[str, Variant] = defaultdict(Variant)
        self.planted: set[str] = set()
        self.rigged: list[Rigged] = []
        self.uses: dict[str, list[Use]] = defaultdict(list)
        self.named: dict[str, tuple[str, ...]] = {}
        self.calls: dict[str, None] = {}
        self.replies: dict[str, Reply] = {}
        self.routes: dict[str, None] = {}
        self.finished = False
        # Of the runner's last start: its exit status, or None if it was stopped, and what it said.
        self.ending: tuple[int | None, str] = 0, ""
        self._sent: dict[str, list[Request | Invocation]] = defaultdict(list)
        self._lines: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._files: dict[str, set[str]] = defaultdict(set)
        self._as_data: dict[str, set[str]] = defaultdict(set)
        self._calls: dict[str, _Message] = {}

    def close(self) -> None:
        self._file.close()

    def catch_up(self) -> None:
        """Reads the lines written since the last call, skipping any that are not valid."""
        while self._file.tell() < MOST_REPORT_BYTES and (
            line := self._file.readline(MOST_LINE_BYTES)
        ):
            if not line.endswith(b"\n") and len(line) < MOST_LINE_BYTES:
                self._file.seek(-len(line), 1)  # The rest is still being written.
                return
            self._heard = time.monotonic()
            try:
                self._take(_Message.model_validate_json(line))
            except ValidationError:
                continue

    def overdue(self) -> list[str]:
        """Returns the running tests that are past their time limit."""
        now = time.monotonic()
        return [test for test, since in self.running.items() if now - since > self._limit]

    def stalled(self) -> bool:
        """Whether a test is overdue, or the probe has been silent for too long.

        Silence may last three times a test's limit, to allow for collection and database set-up.
        """
        return bool(self.overdue()) or time.monotonic() - self._heard > self._limit * 3

    def fail(self, test: str, why: Why, error: str) -> None:
        self.statuses[test] = "failed"
        self.reds[test] = Red(why=why, error=error)

    def restart(self) -> None:
        self.running.clear()
        self._heard = time.monotonic()

    def traces(self) -> dict[str, Trace]:
        """Returns each test's trace. The empty id stands for what ran outside any test."""
        return {t: self.trace(t) for t in sorted({*self._lines, *self._files, *self._calls})}

    def trace(self, test: str) -> Trace:
        ended = self._calls.get(test)
        return Trace(
            lines={path: tuple(sorted(lines)) for path, lines in self._lines[test].items()},
            files=tuple(sorted(self._files[test])),
            as_data=tuple(sorted(self._as_data[test])),
            calls=ended.calls if ended else (),
            failing_call=ended.failing_call if ended else (),
        )

    def visits(self) -> tuple[Visit, ...]:
        return tuple(Visit(calls=tuple(calls), source=test) for test, calls in self._sent.items())

    def reach(self) -> dict[str, Trace]:
        """Returns the watched lines that each test ran, leaving out the tests that ran none."""
        return {test: Trace(lines=each.lines) for test, each in self.traces().items() if each.lines}

    def _take(self, message: _Message) -> None:
        match message:
            case _Message(event="collected"):
                self.collected.update(dict.fromkeys(message.tests))
                self.unofficial += () if message.official else message.tests
            case _Message(event="started"):
                self.running[message.test] = self._heard
            case _Message(event="ended", status="passed") if message.variant:
                self.variants[message.variant].passed[message.test] = message.seconds
            case _Message(event="ended", red=red) if message.variant:
                self.variants[message.variant].reds |= {message.test: red} if red else {}
            case _Message(event="variant"):
                self.variants[message.variant].fate = str(message.detail)
            case _Message(event="ended") if message.status:
                self._ended(message, message.status)
            case _Message(event="quarantined"):
                self.quarantined[message.test] = None
            case _Message(event="uncollected", red=Red() as red):
                self.uncollected.setdefault(message.path, red)
            case _Message(event="line", detail=int(line)):
                self._lines[message.test][message.path].add(line)
            case _Message(event="ran", detail=int(line)):
                self.functions_run.add((message.path, line))
            case _Message(event="call", detail=str(call)):
                self.calls[call] = None
            case _Message(event="entered"):
                self._files[message.test].add(message.path)
            case _Message(event="read"):
                self._files[message.test].add(message.path)
                self.read[message.path] = self.read.get(message.path) or bool(message.detail)
            case _Message(event="read-as-data"):
                self._as_data[message.test].add(message.path)
            case _Message(event="stray"):
                self.strays[message.path] = str(message.detail)
            case _Message(event="name"):
                self.names[message.path] = bool(message.detail)
                if message.parameters is not None:
                    self.signatures[message.path] = message.parameters
            case _Message(event="entry-point", entry_point=EntryPoint() as entry_point):
                self.entry_points.append(entry_point)
            case _Message(event="import", needed=Import() as needed):
                self.imports.append(needed)
            case _Message(event="seed", seed=Seed() as seed):
                if seed.want is not None or seed.program not in self.seeds:
                    self.seeds[seed.program] = seed
            case _Message(event="check", check=Check() as check):
                self.checks.append(check)
            case _Message(event="planted"):
                self.planted.add(message.test)
            case _Message(event="rigged", rigged=Rigged() as rigged):
                self.rigged.append(rigged)
            case _Message(event="use", use=Use() as use):
                self.uses[message.test].append(use)
            case _Message(event="named"):
                self.named[message.test] = message.tests
            case _Message(event="sent", sent=Request() | Invocation() as call):
                self._sent[message.test].append(call)
            case _Message(event="replied", reply=Reply() as reply):
                self.replies[message.test] = reply
            case _Message(event="route"):
                self.routes[message.path] = None
            case _Message(event="finished"):
                self.finished = True

    def _ended(self, message: _Message, status: Status) -> None:
        test = message.test
        self.running.pop(test, None)
        self.slowest = max(self.slowest, message.seconds)
        if message.seconds > self._limit / 5:
            self.slow.append(test)
        # Two tests may share an id. The second must not hide the failure of the first.
        if test in self.reds:
            return
        self.statuses[test] = status
        if status == "failed":
            self.reds[test] = message.red or Red(why=Why.EXCEPTION, error="no reason was given")
        if message.calls:
            self._calls[test] = message
