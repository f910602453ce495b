"""The twins of a JavaScript project: its tests, their mutants, and failures planted in them."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence

from certus.core.errors import Blocked, Unresolved
from certus.core.evidence.advisories import Dependencies
from certus.core.evidence.inspection import Inspection
from certus.core.evidence.mutation import Fate, Mutant, MutantRun
from certus.core.evidence.test_checks import Audit, Falsified, Rigged, TestStrength, Use
from certus.core.evidence.test_runs import (
    Loaded,
    Red,
    TestRun,
    Why,
    by_function,
    file_of,
    function_of,
)
from certus.core.values import SIDES, Side
from certus.core.verdict.verdict import ProjectEnvironment
from certus.host import checkouts
from certus.host.storage.folders import remove
from certus.host.workspace import Workspace
from certus.languages import wrong_result_modes
from certus.languages.javascript import inspecting, mutants, rewriting
from certus.languages.javascript.install import Installer, Node
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.node_project import NodeProject
from certus.languages.javascript.report import Report
from certus.languages.protocol import MutantRequest, TestRequest
from certus.languages.report_suite import Suite, files_asked, other_side

# How many of a test's calls, from its last one back, are given wrong results. Each costs a start of
# the runner or two.
MOST_CALLS = 5


class NodeSuite(Suite):
    """The twins of a JavaScript project, as `protocol.TracedTwins` describes them."""

    def __init__(self, project: NodeProject, workspace: Workspace) -> None:
        installer = Installer(workspace, node := Node.find())
        installed = {"base": installer.install(project.manifests("base"))}
        try:
            installed["head"] = installer.install(project.manifests("head"), installed["base"])
        except Unresolved as error:
            raise error.as_of_head() from None
        self._packages = {side: tuple(installed[side].packages) for side in SIDES}
        self._pair = {
            side: Twin(
                workspace,
                project,
                side,
                node,
                (installed[side], installed[other_side(side)]),
                workspace.new_folder(),
            )
            for side in SIDES
        }
        findings = [
            finding
            for side, twin in self._pair.items()
            for finding in checkouts.prepare(workspace, side, twin.checkout, project.recipe)
        ]
        for twin in self._pair.values() if project.recipe.install.commands else ():
            _run_install_commands(twin)
        environment = ProjectEnvironment(
            root=project.root or ".",
            interpreter=f"Node {node.version}",
            runner=", ".join(sorted({each.kind for each in project.runners("base")})) or "none",
            installer=installed["head"].installer,
            packages={side: tuple(map(str, own)) for side, own in self._packages.items()},
        )
        super().__init__(project, environment, list(dict.fromkeys(findings)))

    def widened(self, request: TestRequest) -> TestRequest:
        is_mixed = bool(request.overlay.paths or request.overlay.inline)
        return TestRequest(
            overlay=request.overlay,
            list_only=request.list_only,
            files=files_asked(request),
            absent=request.absent if is_mixed else (),
            trace=request.trace,
            watch=request.watch if request.trace else (),
            watch_files=request.watch_files,
            seconds_per_test=request.seconds_per_test,
        )

    def execute(self, side: Side, request: TestRequest) -> TestRun:
        report = self._pair[side].launch(request)
        run, on_import = report.tally.as_run(), report.on_import
        traces = {}
        for test in report.keys if request.trace else ():
            trace = report.of(test).as_trace(failed=test in run.reds)
            # What a test runs in a child process cannot be told from what the others do.
            traces[test] = trace.model_copy(update={"files": trace.files or on_import.files})
        update = {"traces": traces, "on_import": on_import, "read": tuple(sorted(report.read))}
        return run.model_copy(update=update)

    def run_mutants(self, side: Side, request: MutantRequest, seed: int) -> MutantRun:
        began = time.monotonic()
        repeats = super().run_mutants(side, request, seed).repeats
        if not request.mutants:
            return MutantRun(repeats=repeats)
        killers = request.model_copy(update={"only": tuple(test for test, _ in request.reach)})
        steady = set(self.run_tests(side, killers, seed).passed) - set(repeats.failed)
        # A mutant counts as hung once it takes a few times as long as the runs without it took.
        patience = {"seconds_per_test": 5 + 3 * (time.monotonic() - began)}
        wide = self.widened(killers).model_copy(update=patience)
        ends = [self._run_mutant(side, mutant, request, wide, steady) for mutant in request.mutants]
        fates = tuple(zip(request.mutants, (fate for fate, _ in ends), strict=True))
        return MutantRun(
            fates=fates,
            survivors=tuple(mutant for mutant, fate in fates if fate == "survived"),
            asserted=any(asserted for _, asserted in ends),
            repeats=repeats,
        )

    def _run_mutant(
        self,
        side: Side,
        mutant: Mutant,
        request: MutantRequest,
        wide: TestRequest,
        steady: set[str],
    ) -> tuple[Fate, bool]:
        """Runs the files of the `steady` tests that reach a mutant, with the mutant in place.

        Returns its fate, and whether an assertion noticed it.
        """
        span, path = mutant.statement, mutant.statement.path
        early = span.reached([request.on_import])
        reaching = {test for test, trace in request.reach if early or span.reached([trace])}
        files = {file_of(test) for test in steady if function_of(test) in reaching}
        if not files:
            return "untried", False
        source = mutants.applied(self._project.trees[side].read_all([path])[path], mutant)
        asked = wide.model_copy(update={"files": tuple(sorted(files))})
        run = (
            self._pair[side].launch(asked, {path: rewriting.unchecked(path, source)}).tally.as_run()
        )
        failures = [red for test in steady if test not in run.passed and (red := run.red(test))]
        if not run.finished or any(red.why is Why.TIMEOUT for red in failures):
            return "hung", False
        return "killed" if failures else "survived", any(
            red.why is Why.ASSERTION for red in failures
        )

    def audit(self, side: Side, request: TestRequest, seed: int) -> Audit:
        wide, twin = self.widened(request), self._pair[side]
        report = twin.launch(wide, plants=True)
        asked = set(map(function_of, request.only or ()))
        tests = [test for test in report.keys if function_of(test) in asked]
        failed = [test for test in tests if test in report.tally.reds]
        # Where nothing could be planted, as in a test made by a helper, nothing is shown.
        written = {test for path in wide.files or () for test in twin.written_in(path, request)}
        unfailing = [
            test
            for test in tests
            if report.tally.statuses[test] == "passed" and function_of(test) in written
        ]
        rigged = [
            Rigged(test=test, fault=f"{name} was replaced")
            for name in sorted(report.rigged)
            for test in tests[:1]
        ]
        return Audit(
            failed=tuple(failed),
            unfailing=tuple(unfailing),
            rigged=tuple(rigged),
            suspects=tuple(dict.fromkeys([*unfailing, *(each.test for each in rigged)])),
        )

    def falsify(self, side: Side, request: TestRequest, seed: int) -> Falsified:
        twin = self._pair[side]
        wide = self.widened(request.model_copy(update={"trace": True}))
        plain = twin.launch(wide, targets={})
        passed = by_function(t for t, status in plain.tally.statuses.items() if status == "passed")
        tests = [test for each in request.only or () for test in passed.get(function_of(each), ())]
        uses = {test: plain.of(test).uses[::-1] for test in tests}
        failures: dict[str, dict[Use, dict[str, Red | None]]] = {
            test: {use: {} for use in own} for test, own in uses.items()
        }
        while targets := dict(_next_targets(failures)):
            wanted = {plain.keys[test]: (use.call, mode) for test, (use, mode) in targets.items()}
            run = twin.launch(wide, targets=wanted).tally.as_run()
            for test, (use, mode) in targets.items():
                failures[test][use][mode] = None if test in run.passed else run.red(test)
        return Falsified(
            tests={test: self._strength(plain, test, failures[test]) for test in tests}
        )

    def _strength(
        self, plain: Report, test: str, failures: Mapping[Use, Mapping[str, Red | None]]
    ) -> TestStrength:
        """Returns what one test ran, and how closely it checks each of its calls."""
        # A title is prose, so only what is spelt as code counts as a name.
        words = re.findall(r"\b[a-z]+[A-Z]\w*|\w+(?=\(\))", test.partition("::")[2])
        return TestStrength(
            names=tuple(filter(self._project.defines, dict.fromkeys(words))),
            ran=tuple(sorted({name for _, name in plain.of(test).ran})),
            uses=tuple(wrong_result_modes.noticed(use, own) for use, own in failures.items()),
        )

    def load(
        self, side: Side, paths: Sequence[str], names: Sequence[str], seconds: float
    ) -> Loaded:
        loaded = inspecting.load(self._pair[side], paths, seconds)
        update = {"loaded": loaded.loaded, "errors": loaded.errors}
        return super().load(side, paths, names, seconds).model_copy(update=update)

    def inspect(
        self, side: Side, paths: Sequence[str], released: bool, seconds: float
    ) -> Inspection:
        return inspecting.inspect(self._pair[side], seconds)

    def dependencies(self, paths: Sequence[str]) -> Dependencies:
        return Dependencies(base=self._packages["base"], head=self._packages["head"])


def _next_targets(
    failures: Mapping[str, Mapping[Use, Mapping[str, Red | None]]],
) -> Iterator[tuple[str, tuple[Use, str]]]:
    """Yields, for each test, the next call to make wrong and the mode in which to do so.

    A call is done with as soon as the test has noticed one mode.
    """
    for test, uses in failures.items():
        untried = (
            (use, mode)
            for use, met in list(uses.items())[:MOST_CALLS]
            for mode in wrong_result_modes.modes(use)
            if mode not in met and not any(met.values())
        )
        if target := next(untried, None):
            yield test, target


def _run_install_commands(twin: Twin) -> None:
    """Runs the recipe's install commands, and keeps the tree that they leave as the checkout."""
    with twin.copy() as folder:
        for command in twin.project.recipe.install.commands:
            parts = (folder, twin.project.root, twin.workspace.clock.budget)
            if (done := twin.run(["/bin/sh", "-c", command], *parts, network=True)).code != 0:
                raise Blocked(
                    f"the recipe's command `{command}` failed: {done.last_words()}",
                    "correct `install.commands` in the recipe",
                )
        # Each copy gets links of its own.
        for each in [
            twin.checkout / "tree",
            *(folder / "tree" / f / "node_modules" for f in twin.project.folders),
        ]:
            remove(each)
        (folder / "tree").rename(twin.checkout / "tree")
