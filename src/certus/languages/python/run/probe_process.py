"""Starts the probe in a copy of a twin."""

import json
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from certus.core.change.spans import Span
from certus.core.evidence.test_runs import Red, Why
from certus.host import checkouts
from certus.host.database_servers import Stores
from certus.host.process import Exit
from certus.host.sandbox import SandboxSpec
from certus.languages.protocol import Progress
from certus.languages.python.probe_files import PACKAGE
from certus.languages.python.run.report import Report
from certus.languages.python.run.runners import TestCommand
from certus.languages.python.run.twin import Twin

# A test that crashes the interpreter or hangs costs a restart. Past these many, the rest go unrun.
MOST_CRASHES = 10
# Fewer hangs are allowed, since each also uses up a test's whole time limit.
MOST_HANGS = 2
# Runs the probe once in a sandbox, for as long as the function that it is given returns True.
Start = Callable[[SandboxSpec, Callable[[], bool]], Exit]


class Launch(Protocol):
    """Runs tests in a fresh copy, with `more` in the request and other `sources` in the tree."""

    def __call__(
        self,
        tests: Sequence[str],
        more: Mapping[str, Any],
        sources: Mapping[str, bytes] | None = None,
    ) -> Report: ...


def variant(name: str, tests: Iterable[str], **more: object) -> dict[str, object]:
    """Describes to the probe one rerun of tests that it has collected once.

    `among` keeps the tests that `passed` in the first variant, or `failed` in a later one. `stop`
    ends the rerun at its first failure, and `repeat` lets the probe skip it when time is short.
    `path` and `source` swap in a mutant, and `targets` names the calls that are to give wrong
    results.
    """
    plain = {"among": None, "stop": False, "repeat": False, "path": None, "targets": None}
    return {"name": name, "tests": list(tests), **plain, **more}


def lines_of(spans: Iterable[Span]) -> dict[str, list[int]]:
    """Returns the numbers of the lines in these spans, by path."""
    lines: dict[str, list[int]] = {}
    for span in spans:
        lines.setdefault(span.path, []).extend(range(span.first, span.last + 1))
    return lines


@dataclass(frozen=True)
class Probe:
    """One copy of a twin, in `folder`, with all that is needed to start the probe there."""

    twin: Twin
    command: TestCommand
    # The facts about the project that go into every request.
    project: Mapping[str, object]
    folder: Path
    report: Report
    stores: Stores
    env: Mapping[str, str]
    _rewritten: set[str] = field(default_factory=set, init=False)

    @property
    def python(self) -> str:
        return str(self.folder / "venv/bin/python")

    def rewrite(self, sources: Mapping[str, bytes]) -> None:
        """Puts these sources in the copy, and HEAD's back in any that were rewritten before."""
        own = self.twin.workspace.trees["head"].read_all(self._rewritten - sources.keys())
        for path, source in {**own, **sources}.items():
            checkouts.replace(self.folder / "tree", path, source)
            # Python trusts bytecode by the source's size and time, which two versions may share. So
            # the time is derived from the content.
            moment = 10**9 + zlib.crc32(source) % 10**8
            os.utime(self.folder / "tree" / path, (moment, moment), follow_symlinks=False)
        self._rewritten.clear()
        self._rewritten.update(sources)

    def sandbox_spec(self, asked: Mapping[str, Any], seed: int, *shared: Path) -> SandboxSpec:
        """Writes the request for the probe, and returns the sandbox in which to run it."""
        folder = self.folder
        request = {
            "decides": False,
            "trace": False,
            "lines": {},
            "files": [],
            "absent": [],
            "skip": [],
            **asked,
            **self.project,
            "folder": str(folder),
            "tree": str(folder / "tree"),
            "rewritten": str(self.twin.rewritten),
            "report": str(folder / "report"),
        }
        (folder / "request").write_text(json.dumps(request))
        env = {
            **self.env,
            "PYTHONHASHSEED": str(seed % 2**32),
            "CERTUS_REQUEST": str(folder / "request"),
            **({"CERTUS_FOLLOW": "1"} if request["trace"] or request["files"] else {}),
        }
        files = (folder / "report", folder / "request", *shared)
        spec = self.twin.sandbox_spec(folder, self.command.folder, env, *files)
        programs = [*spec.programs, *self.stores.programs.values()]
        return replace(spec, readable=[*spec.readable, *self.stores.readable], programs=programs)

    def _afresh(self, spec: SandboxSpec, keep_going: Callable[[], bool]) -> Exit:
        workspace = self.twin.workspace
        return workspace.sandbox.run(
            [self.python, "-m", PACKAGE], spec, workspace.clock, keep_going
        )

    def run(
        self, asked: dict[str, Any], seed: int, progress: Progress, start: Start | None = None
    ) -> None:
        """Runs the probe to its end, restarting it past each test that hangs or kills it.

        Without `start`, each time it gets a new interpreter.
        """
        folder, report = self.folder, self.report

        def keep_going() -> bool:
            report.catch_up()
            progress(len(report.statuses), len(report.collected))
            return not report.stalled()

        crashes = hangs = 0
        while crashes < MOST_CRASHES and hangs < MOST_HANGS:
            spec = self.sandbox_spec(
                asked | {"skip": [*asked.get("skip", ()), *report.statuses]}, seed
            )
            report.restart()
            done = (start or self._afresh)(spec, keep_going)
            overdue = report.overdue()
            report.catch_up()
            hung = done.code is None
            culprits = [test for test in report.running if not hung or test in overdue]
            why = Why.TIMEOUT if hung else Why.CRASH
            error = (
                "did not finish in time" if hung else f"ended the interpreter (exit {done.code})"
            )
            for test in culprits:
                report.fail(test, why, error)
            said = done.last_words().replace(f"{folder}/tree/", "").replace(str(folder), "<twin>")
            report.ending = done.code, said
            if report.finished or (culprits and asked.get("stop")):
                return
            if not culprits:
                red = Red(why=why, error=error if hung else f"the runner stopped: {said}")
                # If some tests have run, the rest count as not run, and not as uncollected.
                if not report.statuses:
                    report.uncollected.setdefault("", red)
                return
            crashes, hangs = crashes + (not hung), hangs + hung
