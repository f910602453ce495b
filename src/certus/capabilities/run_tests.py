"""Run a project's tests, or some of them, on one twin."""

from collections import Counter

from certus.capabilities.context import Context
from certus.core.evidence import TestRun, function_of
from certus.core.plan import Signature
from certus.languages.protocol import TestRequest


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
    return context.twins().run_tests(context.side, inputs, context.seed, context.progress)
