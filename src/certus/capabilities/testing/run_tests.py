"""Run a project's tests, or some of them, on one twin."""

import posixpath
import re
from collections import Counter

from certus.capabilities.context import Context
from certus.core.change.symbols import Role
from certus.core.evidence.test_runs import TestRun, function_of
from certus.core.plans.plan import Signature
from certus.languages.file_roles import is_under
from certus.languages.protocol import TestRequest
from certus.languages.report_suite import other_side

# Enough to tell whether there is a suite at all.
MOST_FILES_READ = 100
_TEST = re.compile(r"test(_|[A-Z]|$)")


class Inputs(TestRequest):
    # Also run each function that has fewer cases in `settled` than in `expected`. Counting
    # cases, and not matching them, copes with ids that differ between runs.
    expected: tuple[str, ...] | None = None
    settled: tuple[str, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=TestRun,
    yields=frozenset({"test-outcomes", "coverage", "files-read"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.5,
    terminal="test outcomes",
)


def run(inputs: Inputs, context: Context) -> TestRun:
    if inputs.expected is not None:
        short = Counter(map(function_of, inputs.expected)) - Counter(
            map(function_of, inputs.settled)
        )
        inputs = inputs.model_copy(update={"only": (*(inputs.only or ()), *short)})
    if () in (inputs.only, inputs.files):
        return TestRun()
    seen = context.twins().run_tests(context.side, inputs, context.seed, context.progress)
    is_whole = inputs.only is None and inputs.files is None and not inputs.list_only
    if is_whole and not (seen.passed or seen.reds or seen.uncollected or inputs.skip):
        unrun = dict.fromkeys(_files_with_tests(inputs, context), "holds tests, and none ran")
        return seen.model_copy(update={"left_out": seen.left_out | unrun})
    return seen


def _files_with_tests(inputs: Inputs, context: Context) -> list[str]:
    """Reads the source, so that a suite which the runner missed is not taken for no suite."""
    project = context.project()
    tree = (
        context.workspace.trees[other_side(context.side)] if inputs.overlay.paths else context.tree
    )
    paths = [p for p in tree if is_under(p, project.root) and project.role_of(p) is Role.TEST]
    # Fixtures may far outnumber the tests, which are nearly always named as such.
    paths.sort(key=lambda path: not re.search("test|spec", posixpath.basename(path)))
    return [
        path
        for path, module in project.index(tree, paths[:MOST_FILES_READ]).items()
        if module.tests or any(_TEST.match(each.short) for each in module.symbols.values())
    ]
