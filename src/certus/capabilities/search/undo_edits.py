"""Undo the edits of a change, to learn which of them its tests need."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from pydantic import Field

from certus.capabilities.context import Context
from certus.core.evidence.causes import Edit, Needs
from certus.core.evidence.search import Seed
from certus.core.evidence.test_runs import (
    Outcomes,
    Red,
    TestRun,
    Trace,
    by_function,
    function_of,
    pooled,
)
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.core.verdict.pins import is_pinned
from certus.languages.protocol import TestRequest
from certus.search.present import shown
from certus.search.side_effects.untested_edits import untested_edits

# How many other test functions run each time that edits are undone, beside the deciding ones. They
# show the need for an edit that only repairs what the fix would break. Each one slows every try.
MOST_OTHERS = 12
# What a verdict says that a difference is shown by, in place of a test's name.
PLAN = "the plan that proves it"


class Inputs(Value):
    # The changed files that both sides have.
    paths: tuple[str, ...]
    # Whether they hold the whole change, so that the tests must need some edit of theirs.
    is_whole: bool
    request: TestRequest
    # The change's tests, on HEAD and on BASE.
    head: TestRun = TestRun()
    control: TestRun = TestRun()
    # What the old tests that reach the change ran, and the seeds, for the intent's examples.
    traces: dict[str, Trace] = Field(default_factory=dict)
    seeds: tuple[Seed, ...] = ()
    # How a supplied plan failed on BASE, if one has proved the change.
    reproduction: Red | None = None


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Needs,
    yields=frozenset({"needs"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.5,
)


def run(inputs: Inputs, context: Context) -> Needs:
    """Returns the deciding tests with what they ran, and the edits that no test needs."""
    head, before = inputs.head, Outcomes(inputs.control, inputs.head.collected)
    passed = [test for test in head.passed if not is_pinned(test)]
    reds = {test: red for test in passed if (red := before.red(test))}
    traces = {
        function: pooled(head.traces.get(test, Trace()) for test in cases)
        for function, cases in by_function(passed).items()
    }
    turned = {function_of(test): red for test, red in reds.items()}
    needs = Needs(turned=turned, traces={test: traces[test] for test in turned}, paths=inputs.paths)
    examples = [each for each in inputs.seeds if each.origin == "example"]
    if inputs.reproduction and inputs.is_whole and not turned:
        # A plan is not run with edits undone, so it stands for a test only if the whole change is
        # one edit. The challenger sees to it that the plan runs that edit.
        match context.searchable().edits(inputs.paths):
            case [Edit(place=place)]:
                trace = Trace(lines={place.path: (place.first,)})
                return Needs(turned={PLAN: inputs.reproduction}, traces={PLAN: trace})
    if not (inputs.paths and (turned or examples)):
        return needs
    edits = context.searchable().edits(inputs.paths)
    if not edits or (inputs.is_whole and len(edits) == 1):
        return needs

    def is_run(edit: Edit) -> bool:
        return not turned or edit.place.on_import or edit.place.reached(needs.traces.values())

    reaching = [test for test, trace in (traces | inputs.traces).items() if trace.lines]
    others = [test for test in reaching if test not in turned]
    watching = [*turned, *others[:MOST_OTHERS]]
    check = (
        _check_by_tests(inputs, watching, context)
        if turned
        else _check_by_examples(inputs, examples, context)
    )
    with check as passes_without:
        untested = untested_edits(edits, is_run, passes_without, inputs.is_whole)
    return needs.model_copy(update={"untested": tuple(untested)})


_Passes = Callable[[Sequence[Edit]], bool]


@contextlib.contextmanager
def _check_by_tests(inputs: Inputs, tests: Sequence[str], context: Context) -> Iterator[_Passes]:
    """Yields a function which says whether these tests still pass with some edits undone."""
    twins, request = context.searchable(), inputs.request.model_copy(update={"only": tuple(tests)})
    with twins.rerunning(request, context.seed) as passes_with:
        yield lambda undone: passes_with(twins.without_edits(inputs.paths, undone))


@contextlib.contextmanager
def _check_by_examples(
    inputs: Inputs, examples: Sequence[Seed], context: Context
) -> Iterator[_Passes]:
    """Yields a function which says whether the intent's examples still hold with edits undone.

    They stand in for tests when the change has none.
    """
    twins = context.searchable()
    syntax = twins.syntax(())
    with twins.caller("head", {}, examples) as caller:

        def holding(undone: Sequence[Edit]) -> set[Seed]:
            caller.rewrite(twins.without_edits(inputs.paths, undone))
            caller.restart(context.seed)
            caller.send([each.program for each in examples], "show", 2, True)
            results = zip(examples, caller.receive(), strict=True)
            return {seed for seed, seen in results if syntax.gives(shown(seen), seed.want or "")}

        on_head = holding(())
        yield lambda undone: on_head <= holding(undone)
