"""Does the work of capabilities on a Python project's twins.

Most methods run the probe in a fresh copy of one twin, and turn its report into evidence.
"""

import contextlib
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from certus.core.change.spans import Span
from certus.core.errors import Blocked
from certus.core.evidence import causes
from certus.core.evidence.advisories import Dependencies
from certus.core.evidence.inspection import Inspection, Release
from certus.core.evidence.mutation import Mutant, MutantRun
from certus.core.evidence.search import Found, Seed, Seeds, Subject
from certus.core.evidence.surroundings import Kind
from certus.core.evidence.test_checks import Audit, Falsified
from certus.core.evidence.test_runs import Loaded, Red, TestRun, Trace, file_of, function_of
from certus.core.evidence.traffic import Insertion, Reply
from certus.core.plans.commands import Command, CommandRun
from certus.core.values import Side, listed
from certus.core.verdict.claim import Finding, Pin
from certus.core.verdict.verdict import ProjectEnvironment
from certus.host import checkouts
from certus.host.database_servers import Stores, installed
from certus.languages.file_roles import is_under
from certus.languages.protocol import (
    Edit,
    MutantRequest,
    Progress,
    RigRequest,
    SeedRequest,
    Surrounded,
    TestRequest,
)
from certus.languages.python.deployment import Deployment, stores_of_both
from certus.languages.python.examples.seeds import documented
from certus.languages.python.inputs.grammar import PythonInputSyntax
from certus.languages.python.install import wheel_install
from certus.languages.python.install.dependencies import dependencies
from certus.languages.python.install.install import Installed
from certus.languages.python.layout import Layout
from certus.languages.python.run import (
    commands,
    inspecting,
    migrating,
    mutating,
    recording,
    wrong_results,
)
from certus.languages.python.run.probe_process import Probe, lines_of
from certus.languages.python.run.report import Report
from certus.languages.python.run.runners import TestCommand
from certus.languages.python.run.running_system import PythonRunningSystem
from certus.languages.python.run.twin import Twin
from certus.languages.python.run.worker import Worker
from certus.languages.python.search.edits import list_edits, without_edits
from certus.languages.python.search.pins import pin_for
from certus.languages.python.search.reruns import Reruns
from certus.languages.python.search.surroundings import Mover
from certus.languages.report_suite import Tally

# Rigged assertions that are kept as evidence. One is enough to judge by, so this bounds its size.
MOST_RIGGED = 50


@dataclass(frozen=True)
class PythonTwins:
    """Both installed sides of a project. `languages/protocol.py` describes its methods."""

    pair: Mapping[Side, Twin]
    command: TestCommand
    layout: Layout
    test_paths: Sequence[str]
    source_paths: Sequence[str]
    environment: ProjectEnvironment
    findings: Sequence[Finding]
    deployments: Mapping[Side, Deployment]
    installed: Installed
    mover: Mover
    # Environment variables that are set in every process, and override the project's own.
    variables: Mapping[str, str] = field(default_factory=dict)

    def run_tests(self, side: Side, request: TestRequest, seed: int, progress: Progress) -> TestRun:
        twin = self.pair[side]
        other = twin.workspace.trees["base" if side == "head" else "head"]
        with self._probe(side, request.seconds_per_test) as probe:
            checkouts.overlay(probe.folder / "tree", other, request.overlay.paths)
            probe.run(self._test_request(side, request) | {"decides": True}, seed, progress)
        report = probe.report
        is_whole = request.files is None and request.only is None and not request.overlay.paths
        if side == "base" and is_whole and not report.collected:
            self._blame_empty_submodules(report.uncollected)
        if report.reds or report.uncollected:
            # Raises Blocked if the tests went without a store, which may be why they failed.
            Stores.of(self.deployments[side].recipe.stores or (), twin.workspace)

        def reproducible(reds: dict[str, Red]) -> dict[str, Red]:
            """Adds to each failure the command that reproduces it."""
            return {
                test: red.model_copy(update={"command": self._command(test, side, request)})
                for test, red in reds.items()
            }

        reds = reproducible(report.reds)
        # Doctests that the project's runner does not collect have no part in its exit status.
        official = {test: red for test, red in reds.items() if test not in report.unofficial}
        uncollected = reproducible(report.uncollected)
        tally = Tally(report.statuses, official, uncollected, list(report.quarantined))
        tally.ended(self.command.runner, *report.ending, self.command.for_one(""))
        traces = report.traces() if request.trace else report.reach()
        folders = tuple(f"{each}/" if each else "" for each in report.uncollected)
        broken = {file_of(test) for test in [*report.reds, *report.uncollected]} - {""}
        broken |= {path for path in self.test_paths if path.startswith(folders)}
        update = {
            "collected": tuple(report.collected),
            "reds": reds,
            "failing_files": tuple(sorted(broken)),
            "unofficial": tuple(report.unofficial),
            "slow": tuple(report.slow),
            "on_import": traces.pop("", Trace()),
            "traces": traces,
            "read": tuple(sorted(report.read)),
            "read_by_product": tuple(sorted(path for path, by in report.read.items() if by)),
            "visits": report.visits(),
            "strays": report.strays,
            "finished": report.finished,
        }
        return tally.as_run().model_copy(update=update)

    def _blame_empty_submodules(self, uncollected: Mapping[str, Red]) -> None:
        """Raises Blocked if no test would load, in a project that lacks one of its submodules."""
        root = self.installed.manifests["base"].root
        empty = [e.subject for e in self.findings if e.kind == "missing-submodule"]
        if uncollected and (own := [path for path in empty if is_under(path, root)]):
            error = next(iter(uncollected.values())).error
            raise Blocked(
                f"BASE's own tests do not load, and this clone lacks {listed(own)}: {error}",
                "fetch what it lacks: git submodule update --init --recursive",
            )

    def load(
        self, side: Side, paths: Sequence[str], names: Sequence[str], seconds: float
    ) -> Loaded:
        twin = self.pair[side]
        modules = {p: self.layout.module(p) for p in paths if p in twin.workspace.trees[side]}
        asked = {"runner": None, "load": modules, "names": names, "modules": [*modules.values()]}
        with self._probe(side, seconds) as probe:
            probe.run(asked, 0, lambda done, total: None)
        report = probe.report
        return Loaded(
            loaded=tuple(path for path, status in report.statuses.items() if status == "passed"),
            errors={
                path: red.model_copy(update={"command": f"python -c 'import {modules[path]}'"})
                for path, red in report.reds.items()
                if path in modules
            },
            present=tuple(name for name, present in report.names.items() if present),
            absent=tuple(name for name, present in report.names.items() if not present),
            signatures=report.signatures,
            snippets={name: _snippet_for(name, name in report.signatures) for name in names},
            strays=report.strays,
        )

    def inspect(
        self, side: Side, paths: Sequence[str], released: bool, seconds: float
    ) -> Inspection:
        twin, release = self.pair[side], Release()
        if released:
            twin, release = wheel_install.released(self.installed, side)
        modules = {path: self.layout.module(path) for path in paths}
        with replace(self, pair={**self.pair, side: twin})._probe(side, seconds) as probe:
            # A released package need not include the files that prepare its stores.
            project = {**probe.project, "prepare": ()} if release.files else probe.project
            # Entry points are loaded only from the released package, as users get them.
            own = self.installed.own_names(side)[:1] if released else []
            found = inspecting.inspect(replace(probe, project=project), modules, own)
        borrowed = tuple(self.installed.borrowed(side))
        return found.model_copy(update={"release": release, "borrowed": borrowed})

    def dependencies(self, paths: Sequence[str]) -> Dependencies:
        return dependencies(self.installed, paths)

    def record(self, side: Side, request: SeedRequest, seed: int, progress: Progress) -> Seeds:
        tree = self.pair[side].workspace.trees[side]
        wanted = recording.wanted(side, request, tree, self.source_paths)
        asked = self._test_request(side, request) | {"parallel": False}
        found: dict[str, Seed] = {}
        # Making seeds from signatures imports modules in its own order. It gets a process of its
        # own, so that it does not disturb the tests.
        made: dict[str, Any] = {"runner": None, "load": {}, "names": []}
        for each in [asked | made, asked] if side == "head" else [asked]:
            with self._probe(side, request.seconds_per_test) as probe:
                probe.run(each | wanted, seed, progress)
            found = probe.report.seeds | found
        trees, words = self.pair[side].workspace.trees, wanted["seeds"]["words"]
        examples = documented(trees, request.subjects, words, found) if side == "head" else []
        return Seeds(
            seeds=(*list(found.values())[: recording.MOST_SEEDS], *examples),
            checks=tuple(probe.report.checks[: recording.MOST_SEEDS]),
            traces=probe.report.reach(),
        )

    def run_mutants(self, side: Side, request: MutantRequest, seed: int) -> MutantRun:
        tree = self.pair[side].workspace.trees[side]
        return mutating.run_mutants(request, tree, partial(self._launch, side, request, seed))

    def audit(self, side: Side, request: TestRequest, seed: int) -> Audit:
        report = self._launch(side, request, seed, request.only or (), {"plant": True})
        planted = [test for test in report.statuses if function_of(test) in report.planted]
        unfailing = [test for test in planted if report.statuses[test] == "passed"]
        rigged = tuple(dict.fromkeys(report.rigged))[:MOST_RIGGED]
        return Audit(
            failed=tuple(test for test in planted if test in report.reds),
            unfailing=tuple(unfailing),
            rigged=rigged,
            suspects=tuple(dict.fromkeys([*unfailing, *(each.test for each in rigged)])),
        )

    def falsify(self, side: Side, request: TestRequest, seed: int) -> Falsified:
        launch = partial(self._launch, side, request, seed)
        return wrong_results.falsify(request.only or (), launch)

    def _launch(
        self,
        side: Side,
        request: TestRequest,
        seed: int,
        tests: Sequence[str],
        more: Mapping[str, Any],
        sources: Mapping[str, bytes] | None = None,
    ) -> Report:
        """Runs tests in a fresh copy, with `more` in the request and `sources` in the tree."""
        other = self.pair[side].workspace.trees["base" if side == "head" else "head"]
        asked = self._test_request(side, request.model_copy(update={"only": tuple(tests)}))
        with self._probe(side, request.seconds_per_test) as probe:
            checkouts.overlay(probe.folder / "tree", other, request.overlay.paths)
            for path, source in (sources or {}).items():
                checkouts.replace(probe.folder / "tree", path, source)
            more = {"seconds": request.seconds_per_test, **more}
            probe.run({**asked, **more}, seed, lambda done, total: None)
        return probe.report

    def run_command(
        self, side: Side, command: Command, watch: Sequence[Span], seed: int, edit: Edit = None
    ) -> CommandRun:
        trees = self.pair[side].workspace.trees
        with self._probe(side, 0) as probe:
            tree, other = trees[side], trees["base" if side == "head" else "head"]
            if isinstance(edit, Mutant):
                sources = {edit.statement.path: mutating.mutated(tree, edit)}
            else:
                sources = mutating.disguised(tree, other, edit or ())
            for path, source in sources.items():
                checkouts.replace(probe.folder / "tree", path, source)
            return commands.run_command(probe, command, watch, seed)

    @contextlib.contextmanager
    def rig(
        self, side: Side, request: RigRequest, seed: int, edit: Mutant | Mapping[str, bytes] | None
    ) -> Iterator[PythonRunningSystem]:
        if isinstance(edit, Mutant):
            edit = {
                edit.statement.path: mutating.mutated(self.pair[side].workspace.trees[side], edit)
            }
        asked = {
            "lines": lines_of(request.watch.get(side, ())),
            "files": request.watch_files,
            "modules": [self.layout.module(path) for path in request.sources],
        }
        with self._probe(side, 0, deployed=True) as probe:
            for path, source in (edit or {}).items():
                checkouts.replace(probe.folder / "tree", path, source)
            system = self.deployments[side].system
            with contextlib.closing(
                PythonRunningSystem(probe, system, asked, request.hosts, seed)
            ) as running:
                yield running

    def insert(
        self, side: Side, request: TestRequest, insertions: Mapping[str, Insertion], seed: int
    ) -> dict[str, list[tuple[Reply, Trace]]]:
        wanted = {test: each.as_json() for test, each in insertions.items()}
        report = self._launch(side, request, seed, list(insertions), {"component": wanted})
        return {
            test: [
                (report.replies[label], report.trace(label))
                for number in range(len(each.calls))
                if (label := f"{test} #{number}") in report.replies
            ]
            for test, each in insertions.items()
        }

    def migrate(self, side: Side, paths: Sequence[str], shared: Path, seed: int) -> str:
        with self._probe(side, 0, deployed=True) as probe:
            return migrating.migrate(probe, self.deployments[side], side, paths, shared, seed)

    def edits(self, paths: Sequence[str]) -> list[causes.Edit]:
        twin = self.pair["head"]
        return list_edits(twin.interpreter, twin.workspace.trees, paths)

    def without_edits(
        self, paths: Sequence[str], undone: Sequence[causes.Edit]
    ) -> dict[str, bytes]:
        twin = self.pair["head"]
        return without_edits(twin.interpreter, twin.workspace.trees, paths, undone)

    @contextlib.contextmanager
    def rerunning(
        self, request: TestRequest, seed: int
    ) -> Iterator[Callable[[Mapping[str, bytes]], bool]]:
        asked, seconds = self._test_request("head", request), request.seconds_per_test
        with (
            self._probe("head", seconds) as probe,
            contextlib.closing(Reruns(probe, asked, seconds, seed)) as reruns,
        ):
            yield reruns.passes

    def pin(self, found: Found) -> Pin | None:
        return pin_for(found, self.command, self.test_paths)

    def syntax(self, subjects: Sequence[Subject]) -> PythonInputSyntax:
        return PythonInputSyntax(subjects, self.pair["head"].workspace.trees)

    @contextlib.contextmanager
    def caller(
        self, side: Side, watch: Mapping[str, Sequence[Span]], seeds: Sequence[Seed]
    ) -> Iterator[Worker]:
        with (
            self._probe(side, 0) as probe,
            contextlib.closing(
                Worker(probe, watch, list(map(self.layout.module, watch)), seeds)
            ) as worker,
        ):
            yield worker

    def surrounded(self, kind: Kind) -> Surrounded:
        moved = self.mover.moved(kind)
        there = replace(self, pair=moved.pair, variables=moved.variables)
        return Surrounded(moved.phrase, f"# Run this {moved.how}.", there.caller)

    @contextlib.contextmanager
    def _probe(
        self, side: Side, seconds_per_test: float, deployed: bool = False
    ) -> Iterator[Probe]:
        """Yields a probe in a fresh copy of one twin, and removes the copy afterwards.

        Tests get the stores that the recipe names. If it names none, a `deployed` system gets every
        installed store for which it has a driver.
        """
        twin, deployment = self.pair[side], self.deployments[side]
        names = deployment.recipe.stores
        if names is None and deployed:
            usable = stores_of_both(*(each.dependencies.packages for each in self.pair.values()))
            names = tuple(filter(installed, usable))
        elif names and not deployed and not all(map(installed, names)):
            names = ()  # Tests may pass without the stores, so they are still run.
        stores = Stores.of(names or (), twin.workspace)
        env = {**stores.env, **(deployment.env if deployed else deployment.recipe.env or {})}
        # Tests may import `src.module`, whatever the layout says.
        packages = {
            name
            for path in self.source_paths
            for name in (self.layout.module(path).partition(".")[0], path.partition("/")[0])
        }
        project = {
            "test_paths": self.test_paths,
            "packages": sorted(packages),
            "is_application": bool(deployment.system.participants or deployment.system.commands),
            "stores": stores.as_json(),
            "prepare": deployment.system.prepare if names or deployed else (),
        }
        with (
            twin.copy() as folder,
            contextlib.closing(Report(folder / "report", seconds_per_test)) as report,
        ):
            env |= {} if deployed else self.command.env
            yield Probe(
                twin, self.command, project, folder, report, stores, env | {**self.variables}
            )

    def _test_request(self, side: Side, request: TestRequest) -> dict[str, Any]:
        """Returns the request that tells the probe which tests to run, and what to watch."""
        only = None if request.only is None else sorted(set(map(function_of, request.only)))
        files = None if request.files is None else set(request.files)
        if only is not None:
            files = {path for path in map(file_of, only) if files is None or path in files}
        with_examples = [file_of(test) for test in request.doctests]
        if self.command.runner == "doctest":
            tree = self.pair[side].workspace.trees[side]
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
            "lines": lines_of(request.watch),
            "files": request.watch_files,
            "traffic": request.traffic,
            "commands": self.deployments[side].system.commands if request.traffic else {},
        }

    def _command(self, test: str, side: Side, request: TestRequest) -> str:
        """Returns the shell command with which a person can run this test again."""
        path = file_of(test)
        if side == "base" or path not in request.overlay.paths:
            return self.command.for_one(test)
        # HEAD lacks this version of the test, so the command fetches it into a new file.
        base = self.pair[side].workspace.trees["base"].commit[:12]
        copy = str(PurePosixPath(path).with_stem(f"test_on_base_{PurePosixPath(path).stem}"))
        fetch = f"git show {shlex.quote(f'{base}:{path}')} > {shlex.quote(copy)}"
        return f"{fetch} && {self.command.for_one(copy + test.removeprefix(path))}"


def _snippet_for(name: str, has_signature: bool) -> str:
    """Returns a program that prints what a name refers to, or its signature."""
    found = f"pkgutil.resolve_name({name!r})"
    if has_signature:
        return f"import inspect, pkgutil\nprint(inspect.signature({found}))"
    return f"import pkgutil\nprint({found})"
