"""Search both twins for inputs on which they differ."""

import contextlib
from collections.abc import Mapping

from pydantic import Field

from certus.capabilities.context import Context, JobScope
from certus.capabilities.search.earlier_inputs import EarlierInputs
from certus.core.evidence.causes import Needs
from certus.core.evidence.laws import Law
from certus.core.evidence.search import Search, Seed, Subject
from certus.core.evidence.test_runs import Trace
from certus.core.plans.plan import Signature
from certus.core.values import SIDES, Value
from certus.search import Question, search
from certus.search.changed_lines import Reach
from certus.search.corpus import avoiding


class Inputs(Value):
    subjects: tuple[Subject, ...]
    # Other parts of the change, whose differences are judged by their own claims.
    others: tuple[Subject, ...] = ()
    # The names of the changed symbols in every other group.
    of_other_groups: tuple[str, ...] = ()
    seeds: tuple[Seed, ...] = ()
    # What each test ran while the seeds were recorded.
    traces: dict[str, Trace] = Field(default_factory=dict)
    seeds_of_base: tuple[Seed, ...] = ()
    # Seeds that a model proposed, for statements that no other input reached.
    proposed: tuple[Seed, ...] = ()
    # Entry points that the frontier excludes. No seed that names one is used.
    excluded: tuple[str, ...] = ()
    # Whether behaviour is meant to stay, so that each changed statement must be reached.
    kept: bool
    # Whether to wait out a hang on BASE, which otherwise is just a slow input.
    mends_hang: bool = False
    # Which edits the change's tests need, as `undo-edits` found.
    needs: Needs = Needs()
    laws: tuple[Law, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Search,
    yields=frozenset({"differences", "coverage"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=1.0,
    terminal="calls",
    on_both=True,
)


def scope(inputs: Inputs) -> JobScope:
    """Returns the subjects' files, and the inputs without the line numbers of any other file."""
    paths = {span.path for each in inputs.subjects for s in SIDES for span in each.watched(s)}

    def within(traces: Mapping[str, Trace]) -> dict[str, Trace]:
        return {
            test: Trace(lines={path: e for path, e in trace.lines.items() if path in paths})
            for test, trace in traces.items()
        }

    update = {
        "others": tuple(Subject(module=each.module, name=each.name) for each in inputs.others),
        "traces": within(inputs.traces),
        "needs": inputs.needs.model_copy(update={"traces": within(inputs.needs.traces)}),
    }
    return JobScope(frozenset([*paths, *inputs.needs.paths]), inputs.model_copy(update=update))


def run(inputs: Inputs, context: Context) -> Search:
    """Runs the search, and prepares a pin for each difference that no test shows."""
    if not inputs.subjects:
        return Search()
    twins, reach = (
        context.searchable(),
        Reach(inputs.subjects, inputs.others, inputs.of_other_groups),
    )
    # Seeds recorded on BASE count as from old tests, even if the change edits those tests.
    old = (seed.model_copy(update={"origin": "old-test"}) for seed in inputs.seeds_of_base)
    seeds = avoiding(inputs.excluded, (*inputs.proposed, *inputs.seeds, *old))
    needs, syntax = inputs.needs, twins.syntax(inputs.subjects)
    memory = EarlierInputs(context, [each.qualified for each in inputs.subjects], inputs.excluded)
    earlier = memory.recall()
    with contextlib.ExitStack() as stack:
        workers = stack.enter_context(context.workers(("base", "head", "base"), reach, seeds))
        if needs.untested:
            workers.tested_part = stack.enter_context(twins.caller("head", {}, seeds))
            workers.tested_part.rewrite(twins.without_edits(needs.paths, needs.untested))
        traces = list(inputs.traces.values())
        question = Question(inputs.kept, inputs.mends_hang, needs, inputs.laws, traces, earlier)
        seen, unshown = search(workers, syntax, reach, seeds, question, context.progress)
        if inputs.of_other_groups:
            context.rests_only_on(workers.head.functions_run)
    memory.keep([*unshown, *earlier])
    found = [e if e.covered else e.model_copy(update={"pin": twins.pin(e)}) for e in seen.found]
    novel = [each.model_copy(update={"pin": twins.pin(each)}) for each in seen.novel]
    return seen.model_copy(update={"found": tuple(found), "novel": tuple(novel)})
