"""Reads a runner's report, and what the probe saw meanwhile."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from certus.core.evidence.test_checks import Use
from certus.core.evidence.test_runs import Complaint, Red, Trace, Why
from certus.languages.javascript.runners import TWIN, Runner
from certus.languages.report_suite import RETRIED, Status, Tally, gist, left_in

# How many distinct calls a test's trace keeps, so that a test with a loop does not swell the
# evidence.
MOST_CALLS = 200
# How many unhandled errors of one run are kept. One is enough to fail the run, and a loop may throw
# any number.
MOST_UNHANDLED = 100
_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}
# Errors that say that a name or a file of the project does not exist.
_LACKS = re.compile(
    r"is not (a function|a constructor|defined)|does not provide an export|Named export"
    r"|Cannot find module '[./]|Failed to (load url|resolve import) \"?[./]|Cannot read prop"
)
# Errors that say that the network or a package is missing.
_OF_THE_ENVIRONMENT = re.compile(
    r"ENOTFOUND|EAI_AGAIN|ENETUNREACH|fetch failed|Cannot find (package|module) '[^./]"
    r"|Failed to (load url|resolve import) \"?[^./\"]"
)
_ASSERTION = re.compile(r"Assertion|expect\(|ERR_ASSERTION|Snapshot|Error: expected|promise re")
# Vitest 3 reports a timeout with the stack of a placeholder, in place of its message.
_TIMEOUT = re.compile(
    r"[Tt]est timed out|Exceeded timeout|Timeout of \d+ms exceeded|^Error: STACK_TRACE_ERROR"
)


class _Case(BaseModel):
    """One test in Jest's JSON format, which Vitest and the reporters in `probe/` write too."""

    ancestorTitles: list[str] = []
    title: str
    status: str
    failureMessages: list[str] | None = None
    invocations: int | None = None

    @property
    def was_retried(self) -> bool:
        """Whether it passed only when it was tried again.

        Jest counts the tries, and Vitest keeps the errors of those that failed.
        """
        return self.status == "passed" and bool(self.failureMessages or (self.invocations or 1) > 1)


class _File(BaseModel):
    name: str
    message: str = ""
    assertionResults: list[_Case] = []
    # Only node:test runs tests while their file is still loading.
    mayNotHaveLoaded: bool = False


class _Report(BaseModel):
    testResults: list[_File]


@dataclass
class Seen:
    """What the probe saw one test do."""

    lines: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    # The functions that ran, each as its file and its name.
    ran: set[tuple[str, str]] = field(default_factory=set)
    # The calls that the test itself made, each as its function and its text. None once there were
    # too many to follow.
    calls: list[tuple[str, str]] | None = field(default_factory=list)
    # By the text of a call, the kind of its result, as in `Use.gives`.
    gives: dict[str, str] = field(default_factory=dict)
    # The calls that were recorded as inputs, each with whether it is inside an assertion.
    seeds: list[tuple[str, bool]] = field(default_factory=list)

    @property
    def uses(self) -> list[Use]:
        """The distinct calls that the test made, each with the kind of its result."""
        return [
            Use.model_validate(
                {"function": name, "call": call, "gives": self.gives.get(call, "nothing")}
            )
            for name, call in dict.fromkeys(self.calls or ())
        ]

    def as_trace(self, failed: bool) -> Trace:
        calls = [call for _, call in self.calls or ()]
        given = [each for each in calls if not each.endswith("()")]
        return Trace(
            lines={path: tuple(sorted(own)) for path, own in self.lines.items()},
            files=tuple(sorted({path for path, _ in self.ran})),
            calls=tuple(dict.fromkeys(calls))[:MOST_CALLS],
            failing_call=tuple(dict.fromkeys([*given[-1:], *calls[-1:]])) if failed else (),
        )


@dataclass
class Report:
    """All that is learnt from one launch of the runners, in the copy at `folder`."""

    folder: Path
    # The names that the tests may use, and that this side lacks.
    absent: Collection[str] = ()
    tally: Tally = field(default_factory=Tally)
    # By the id of each test, the probe's name for it, less the path of the checkout.
    keys: dict[str, str] = field(default_factory=dict)
    # What the probe saw, by those names.
    seen: dict[str, Seen] = field(default_factory=lambda: defaultdict(Seen))
    # The watched files that were read.
    read: set[str] = field(default_factory=set)
    # The functions of `node:assert` that were replaced.
    rigged: set[str] = field(default_factory=set)

    def _path(self, absolute: str) -> str:
        return os.path.relpath(absolute.removeprefix("file://") or "/", self.folder / "tree")

    def _portable(self, name: str) -> str:
        """Returns a test's name without this copy's folder, which differs from run to run."""
        return name.replace(str(self.folder), TWIN)

    def take(self, report: bytes, runner: Runner) -> bool:
        """Records the tests in a runner's report. Returns False if it is not such a report."""
        if (files := _files_of(report)) is None:
            return False
        for file in files:
            path = self._path(file.name)
            for case in file.assertionResults:
                titles = [*map(self._portable, [*filter(None, case.ancestorTitles), case.title])]
                title = " > ".join(titles)
                status = _STATUSES.get(case.status, "skipped")
                said = "\n".join(case.failureMessages or ()) or file.message
                command = runner.for_one(path, title)
                red = self._failure(said, path, command) if status == "failed" else None
                if case.was_retried:
                    status, red = "failed", RETRIED.model_copy(update={"command": command})
                self.keys[self.tally.add(f"{path}::{title}", status, red)] = (
                    f"{path} {' '.join(titles)}"
                )
            statuses = {case.status for case in file.assertionResults}
            if not file.message or "failed" in statuses:
                continue
            red = self._failure(file.message, path, runner.for_one(path, ""))
            if "passed" in statuses and not file.mayNotHaveLoaded:
                self._complain(runner, path, f"{path} ended badly: {red.error}")
            else:
                self.tally.uncollected[path] = red
        return True

    def take_unhandled(self, report: bytes, runner: Runner) -> None:
        """Reads the errors that Vitest holds against no test."""
        for each in (_files_of(report) or [])[:MOST_UNHANDLED]:
            path = self._path(each.name) if each.name else ""
            self._complain(runner, path, f"nothing handled this error: {each.message}")

    def _complain(self, runner: Runner, path: str, error: str) -> None:
        error, command = gist(error, self.folder), runner.for_one(path, "")
        self.tally.complaints.append(
            Complaint(runner=runner.name, error=error, command=command, file=path)
        )

    def _failure(self, message: str, path: str, command: str) -> Red:
        """Returns why a test in the file `path` failed, from its message and stack trace."""
        words, _, frames = re.sub(r"\x1b\[[\d;]*\w", "", message[:20_000]).partition("\n    at ")
        place = re.search(rf"{re.escape(path)}:(\d+):\d+", frames)
        lines = (left_in(self.folder / "tree", path) or b"").decode(errors="replace").split("\n")
        statement = "".join(lines[int(place[1]) - 1 : int(place[1])]).strip()[:300] if place else ""
        error = gist(re.sub(r"\(0 ?, [\w$]+\.([\w$]+)\)|__vi\w+\.", r"\1", words), self.folder)
        why = Why.ASSERTION if _ASSERTION.search(words[:200]) else Why.EXCEPTION
        named = set(re.findall(r"[\w$]+", f"{statement} {error if _LACKS.search(error) else ''}"))
        if not named.isdisjoint(self.absent) or re.search(
            r"Cannot find module '[./]|not provide an|\bdefault is not a", error
        ):
            why = Why.MISSING
        elif _TIMEOUT.search(error):
            why = Why.TIMEOUT
        elif why is Why.EXCEPTION and _OF_THE_ENVIRONMENT.search(error):
            why = Why.ENVIRONMENT
        elif why is Why.EXCEPTION and "throw " in statement and path in frames.partition("\n")[0]:
            # A `throw` in a test is a hand-written assertion, unless product code called back
            # into the test, in which case it is a mock.
            why = Why.OWN if self._is_below_product(frames, path) else Why.ASSERTION
        return Red(why=why, error=error or "it failed", statement=statement, command=command)

    def _is_below_product(self, frames: str, path: str) -> bool:
        """Says whether a stack trace passes through a file of the project other than `path`."""
        own = [e for e in frames.splitlines() if str(self.folder) in e and "node_modules" not in e]
        return any(path not in each for each in own)

    def take_trace(self) -> None:
        """Reads the records that `probe/preload.cjs` wrote."""
        for kind, key, first, second in _records(left_in(self.folder / "out", "trace") or b""):
            seen = self.seen[self._portable(key.removeprefix(f"{self.folder}/tree/"))]
            if kind == "line" and second.isdecimal():
                seen.lines[first].add(int(second[:9]))
            elif kind == "ran":
                seen.ran.add((first, second))
            elif kind == "call" and seen.calls is not None:
                seen.calls.append((first, second))
            elif kind == "gives" and second in ("nothing", "plain", "object"):
                seen.gives[first] = second
            elif kind == "throws":
                seen.gives.setdefault(first, "error")
            elif kind == "seed":
                seen.seeds.append((first, bool(second)))
            elif kind == "lost":
                seen.calls = None
            elif kind == "read":
                self.read.add(self._path(first))
            elif kind == "rigged":
                self.rigged.add(first)

    def of(self, test: str) -> Seen:
        """Returns what the probe saw a test do."""
        return self.seen[self.keys[test]]

    @property
    def on_import(self) -> Trace:
        """The trace of all that ran outside the reported tests: on import, in a hook or a child."""
        known, rest = set(self.keys.values()), Seen()
        for seen in (each for key, each in list(self.seen.items()) if key not in known):
            rest.ran |= seen.ran
            for path, lines in seen.lines.items():
                rest.lines[path] |= lines
        trace = rest.as_trace(failed=False)
        return trace.model_copy(update={"files": (*trace.files, *sorted(self.read))})


def _files_of(report: bytes) -> list[_File] | None:
    """Returns the test files in a report, or None if it is not a report."""
    try:
        # A title may hold half of a surrogate pair, which JavaScript allows and UTF-8 does not.
        whole = json.dumps(json.loads(report), ensure_ascii=False).encode(errors="replace")
        return _Report.model_validate_json(whole).testResults
    except (ValueError, RecursionError):
        return None


def _records(trace: bytes) -> Iterator[list[str]]:
    """Yields each of the probe's records as exactly four strings, and skips damaged lines."""
    for line in trace.splitlines():
        try:
            record = [str(each).encode(errors="replace").decode() for each in json.loads(line)]
        except (ValueError, TypeError, RecursionError):
            continue
        yield [*record, "", "", "", ""][:4]
