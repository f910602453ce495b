"""Runs the same few tests again and again, each time on another version of HEAD's source."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from certus.host.process import POLL_SECONDS, Child, Exit
from certus.host.sandbox import SandboxSpec
from certus.languages.python.probe_files import PACKAGE
from certus.languages.python.run.probe_process import Probe
from certus.languages.python.run.report import Report

# A version counts as hung if a test takes this many seconds, to allow for a busy machine, ...
GRACE_SECONDS = 5
# ... plus this many times what the slowest test took on HEAD.
PATIENCE = 10


class Reruns:
    """Reruns tests in one copy of the twin and in forks of one interpreter.

    So the tests are compiled, and pytest is imported, only once.
    """

    def __init__(self, probe: Probe, asked: dict[str, Any], seconds: float, seed: int) -> None:
        self._probe, self._asked, self._seed = probe, asked, seed
        self._seconds = seconds
        self._on_head: int | None = None
        self._failing: list[str] = []
        self._resident: Child | None = None

    def close(self) -> None:
        if self._resident:
            self._resident.end()
            self._resident = None

    def passes(self, sources: Mapping[str, bytes]) -> bool:
        """Whether every test that passes on HEAD also passes with these files in place."""
        if self._on_head is None:
            report = self._run({}, stop=False)
            self._failing = list(report.reds)
            self._on_head = _passed(report)
            self._seconds = min(self._seconds, GRACE_SECONDS + PATIENCE * report.slowest)
        report = self._run(sources, stop=True)
        return not report.reds and _passed(report) >= self._on_head > 0

    def _run(self, sources: Mapping[str, bytes], stop: bool) -> Report:
        self._probe.rewrite(sources)
        file = self._probe.folder / "report"
        file.write_bytes(b"")  # Emptied in place, since the sandbox holds on to this very file.
        with contextlib.closing(Report(file, self._seconds)) as report:
            asked = self._asked | {"skip": self._failing, "stop": stop}
            # Only a sandbox ends a fork together with the interpreter that made it.
            is_sandboxed = self._probe.twin.workspace.sandbox.isolation == "full"
            start = self._in_a_fork if is_sandboxed else None
            probe = replace(self._probe, report=report)
            probe.run(asked, self._seed, lambda done, total: None, start)
        return report

    def _in_a_fork(self, spec: SandboxSpec, keep_going: Callable[[], bool]) -> Exit:
        workspace = self._probe.twin.workspace
        command = [self._probe.python, "-m", f"{PACKAGE}.resident"]
        self._resident = self._resident or workspace.sandbox.start(command, spec, workspace.clock)
        self._resident.prompt()
        while (line := self._resident.line(POLL_SECONDS)) is None:
            if self._resident.has_ended or not keep_going():
                self.close()
                return Exit(None, "")
        return Exit(0 if line == b"0" else 1, "")


def _passed(report: Report) -> int:
    return sum(status == "passed" for status in report.statuses.values())
