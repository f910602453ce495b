"""Runs the probe in a copy of a twin, and turns its report into evidence."""

import contextlib
import json
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from certus.core.claim import Finding
from certus.core.evidence import Loaded, Red, TestRun, Trace, Why, file_of, function_of
from certus.core.values import Side
from certus.core.verdict import ProjectEnvironment
from certus.host import twins
from certus.languages.protocol import Progress, TestRequest
from certus.languages.python.layout import Layout
from certus.languages.python.probe import PACKAGE
from certus.languages.python.report import Report
from certus.languages.python.runners import TestCommand
from certus.languages.python.twin import Twin

# A test that hangs or kills the interpreter costs one restart. Past these, the rest go unrun.
MOST_CRASHES, MOST_HANGS = 10, 2


@dataclass(frozen=True)
class PythonTwins:
    pair: Mapping[Side, Twin]
    command: TestCommand
    layout: Layout
    test_paths: Sequence[str]
    source_paths: Sequence[str]
    environment: ProjectEnvironment
    findings: Sequence[Finding]

    def run_tests(self, side: Side, request: TestRequest, seed: int, progress: Progress) -> TestRun:
        twin = self.pair[side]
        other = twin.bench.trees["base" if side == "head" else "head"]
        with self._session(twin, request.seconds_per_test) as (folder, report):
            twins.overlay(folder / "tree", other, request.overlay.paths)

            def tick() -> None:
                progress(len(report.statuses), len(report.collected))

            self._probe(twin, folder, report, self._asked(side, request), seed, tick)

        def reproducible(reds: dict[str, Red]) -> dict[str, Red]:
            return {
                test: red.model_copy(update={"command": self._command(test, side, request)})
                for test, red in reds.items()
            }

        def having(status: str) -> tuple[str, ...]:
            return tuple(test for test, found in report.statuses.items() if found == status)

        traces = report.traces() if request.trace else {}
        folders = tuple(f"{each}/" if each else "" for each in report.uncollected)
        broken = {file_of(test) for test in [*report.reds, *report.uncollected]} - {""}
        broken |= {path for path in self.test_paths if path.startswith(folders)}
        return TestRun(
            collected=tuple(report.collected),
            passed=having("passed"),
            failed=having("failed"),
            skipped=having("skipped"),
            reds=reproducible(report.reds),
            uncollected=reproducible(report.uncollected),
            failing_files=tuple(sorted(broken)),
            unofficial=tuple(report.unofficial),
            slow=tuple(report.slow),
            on_import=traces.pop("", Trace()),
            traces=traces,
            read=tuple(sorted(report.read)),
            read_by_product=tuple(sorted(path for path, by in report.read.items() if by)),
            strays=report.strays,
            finished=report.finished,
        )

    def load(
        self, side: Side, paths: Sequence[str], names: Sequence[str], seconds: float
    ) -> Loaded:
        twin = self.pair[side]
        modules = {p: self.layout.module(p) for p in paths if p in twin.bench.trees[side]}
        asked = {"runner": None, "load": modules, "names": names, "modules": [*modules.values()]}
        with self._session(twin, seconds) as (folder, report):
            self._probe(twin, folder, report, asked, 0, lambda: None)
        return Loaded(
            loaded=tuple(path for path, status in report.statuses.items() if status == "passed"),
            errors={
                path: red.model_copy(update={"command": f"python -c 'import {modules[path]}'"})
                for path, red in report.reds.items()
                if path in modules
            },
            present=tuple(name for name, present in report.names.items() if present),
            absent=tuple(name for name, present in report.names.items() if not present),
            strays=report.strays,
        )

    @contextlib.contextmanager
    def _session(self, twin: Twin, seconds: float) -> Iterator[tuple[Path, Report]]:
        with (
            twin.copy() as folder,
            contextlib.closing(Report(folder / "report", seconds)) as report,
        ):
            yield folder, report

    def _asked(self, side: Side, request: TestRequest) -> dict[str, Any]:
        lines: dict[str, list[int]] = {}
        for span in request.watch:
            lines.setdefault(span.path, []).extend(range(span.first, span.last + 1))
        only = None if request.only is None else sorted(set(map(function_of, request.only)))
        files = None if request.files is None else set(request.files)
        if only is not None:
            files = {path for path in map(file_of, only) if files is None or path in files}
        with_examples = [file_of(test) for test in request.doctests]
        if self.command.runner == "doctest":
            tree = self.pair[side].bench.trees[side]
            with_examples += set(tree.grep(r"^\s*>>> ", "*.py")) & set(self.source_paths)
            # Its examples may have been deleted, and be put back by the overlay.
            with_examples += [
                path
                for path in request.sources
                if path in tree
                and any(
                    name.startswith(self.layout.module(path)) for name in request.overlay.examples
                )
            ]
        return {
            "runner": self.command.runner,
            "args": self.command.probe_args,
            "list_only": request.list_only,
            # Starting workers costs more than they save on a few tests.
            "parallel": files is None and not request.list_only,
            "only_files": None if files is None else sorted(files),
            "only": only,
            "skip": request.skip,
            "doctests": request.doctests,
            "doctest_modules": {path: self.layout.module(path) for path in sorted(with_examples)},
            "examples": request.overlay.examples,
            "absent": request.absent,
            "modules": [self.layout.module(path) for path in request.sources],
            "trace": request.trace,
            "lines": lines,
            "files": request.watch_files,
        }

    def _probe(
        self,
        twin: Twin,
        folder: Path,
        report: Report,
        asked: dict[str, Any],
        seed: int,
        tick: Callable[[], None],
    ) -> None:
        """Run the probe, and start it again past each test that hangs or kills it."""
        # Tests may import `src.module`, whatever the layout says.
        packages = {
            name
            for path in self.source_paths
            for name in (self.layout.module(path).partition(".")[0], path.partition("/")[0])
        }
        request = {
            "trace": False,
            "lines": {},
            "files": [],
            "absent": [],
            "skip": [],
            **asked,
            "folder": str(folder),
            "tree": str(folder / "tree"),
            "report": str(folder / "report"),
            "test_paths": self.test_paths,
            "packages": sorted(packages),
        }
        env = {
            **self.command.env,
            "PYTHONHASHSEED": str(seed % 2**32),
            "CERTUS_REQUEST": str(folder / "request"),
            **({"CERTUS_FOLLOW": "1"} if request["trace"] or request["files"] else {}),
        }
        room = twin.room(folder, self.command.folder, env, folder / "report", folder / "request")
        command = [str(folder / "venv/bin/python"), "-m", PACKAGE]

        def keep_going() -> bool:
            report.catch_up()
            tick()
            return not report.stalled()

        crashes = hangs = 0
        while crashes < MOST_CRASHES and hangs < MOST_HANGS:
            skip = [*request["skip"], *report.statuses]
            (folder / "request").write_text(json.dumps({**request, "skip": skip}))
            report.restart()
            done = twin.bench.sandbox.run(command, room, twin.bench.clock, keep_going)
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
            if report.finished:
                return
            if not culprits:
                said = (
                    done.last_words().replace(f"{folder}/tree/", "").replace(str(folder), "<twin>")
                )
                red = Red(why=why, error=error if hung else f"the runner stopped: {said}")
                # Once tests have begun, the others merely went unrun.
                if not report.statuses:
                    report.uncollected.setdefault("", red)
                return
            crashes, hangs = crashes + (not hung), hangs + hung

    def _command(self, test: str, side: Side, request: TestRequest) -> str:
        path = file_of(test)
        if side == "base" or path not in request.overlay.paths:
            return self.command.for_one(test)
        # HEAD no longer has this version of the test, so it is fetched to a new file.
        base = self.pair[side].bench.trees["base"].commit[:12]
        copy = str(PurePosixPath(path).with_stem(f"test_on_base_{PurePosixPath(path).stem}"))
        fetch = f"git show {shlex.quote(f'{base}:{path}')} > {shlex.quote(copy)}"
        return f"{fetch} && {self.command.for_one(copy + test.removeprefix(path))}"
