"""The search for differences: inputs on which BASE and HEAD disagree.

`search` is the entry point. It runs the seeds (`seeding`), varies them (`explore`, `corpus`),
reruns each difference alone (`recheck`) and files it by cause (`groups`). Then it makes one example
of each cause small (`shrink`), replays it (`confirm`) and words it (`present`).

A *move* is one way of varying an input. *Noise* is what differs between two runs of BASE. A
*subject* is a changed symbol. The search is the same for every language, and touches no file or
clock.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from certus.core.change.spans import Span
from certus.core.evidence.causes import Needs
from certus.core.evidence.laws import Law
from certus.core.evidence.search import Found, Search, Seed
from certus.core.evidence.test_runs import Trace
from certus.languages.protocol import Progress
from certus.languages.search_protocol import InputSyntax
from certus.search.changed_lines import Reach
from certus.search.explore import Explorer
from certus.search.listing import list_differences
from certus.search.present import Presenter
from certus.search.recheck import CallPair, Input
from certus.search.side_effects.law_trials import LawTrials
from certus.search.workers import Workers

# Examples in the intent that are run. A message with more is quoting a whole transcript.
MOST_EXAMPLES = 20
# After this many calls that all fail, new code is broken, though no test made any of them.
ENOUGH_CALLS = 100
# Failing calls of new code that are run again, to see whether their inputs are valid.
MOST_RECHECKED = 10


@dataclass(frozen=True)
class Question:
    """What a search is told about the change, beside its seeds."""

    # Whether behaviour is meant to stay the same, so that each changed statement must be reached.
    kept: bool = False
    # Whether to wait out a hang on BASE, which otherwise is just a slow input.
    mends_hang: bool = False
    # The change's red-then-green tests, and the edits that they do not need.
    needs: Needs = field(default_factory=Needs)
    # The laws that BASE keeps, which HEAD is tested against.
    laws: Sequence[Law] = ()
    # What each test ran, which may be more than any input can.
    traces: Sequence[Trace] = ()
    # Inputs on which earlier runs found a difference that no test showed.
    earlier: Sequence[Input] = ()


def search(
    workers: Workers,
    syntax: InputSyntax,
    reach: Reach,
    seeds: Sequence[Seed],
    question: Question,
    progress: Progress,
) -> tuple[Search, list[Input]]:
    """Looks for inputs on which the sides differ, and gives one confirmed example of each cause.

    It also returns the inputs of the differences that no test shows, for a later run to try again.
    """
    workers.refresh()
    explorer = Explorer(workers, syntax, reach, question.needs, question.kept, question.mends_hang)
    explorer.run(seeds, progress)
    LawTrials(workers, syntax, reach, explorer).run(question.laws)
    explorer.try_again(question.earlier)
    presenter = Presenter(workers, syntax, reach)
    unrun = explorer.coverage.as_evidence().after(question.traces).unrun
    found = [
        *_always_failing(workers, syntax, reach, explorer.head_only, presenter, unrun),
        *_undefined_names(workers, syntax, reach, explorer.head_only, presenter),
    ]
    listed, unshown = list_differences(workers, syntax, explorer, presenter, question.kept)
    examples = [each for each in seeds if each.origin == "example"][:MOST_EXAMPLES]
    seen = explorer.coverage.as_evidence().model_copy(
        update={
            "stopped_because": explorer.stopped_because,
            "found": (*found, *listed),
            "unrun": unrun,
            "examples": tuple(presenter.examples(examples)),
            "strays": {**workers.base.strays, **workers.head.strays},
            "tests_change_values": explorer.asserted.changes_values,
            "untested": tuple(_untested(reach, question.needs)),
            "novel": tuple(
                _untested_novelties(workers, syntax, reach, explorer, presenter, question)
            ),
        }
    )
    return seen, unshown


def _untested(reach: Reach, needs: Needs) -> Iterator[Span]:
    """Yields the edits that no deciding test needs, and the changed statements that none runs."""
    yield from (each.place for each in needs.untested)
    changed = (span for each in reach.subjects for span in each.changed if not span.on_import)
    traces = list(needs.traces.values())
    yield from (span for span in changed if traces and not span.reached(traces))


def _untested_novelties(
    workers: Workers,
    syntax: InputSyntax,
    reach: Reach,
    explorer: Explorer,
    presenter: Presenter,
    question: Question,
) -> Iterator[Found]:
    """Yields a call of each new entry point, if the change has no deciding test at all.

    It is the working call that runs the most new code, which its author can then pin.
    """
    if question.kept or question.needs.turned:
        return
    working = [
        (reach.of(pair.base, pair.head), pair.input.program)
        for pair in explorer.head_only
        if pair.head.ending == "returned" and not syntax.is_private(pair.input.program)
    ]
    working.sort(key=lambda each: (-len(each[0].statements), len(each[1])))
    for position, subject in enumerate(reach.subjects):
        programs = [text for own, text in working if position in own.entered][:MOST_RECHECKED]
        studies = workers.on(workers.head, programs if subject.public else [], "examine")
        valid = (
            p for p, e in zip(programs, studies, strict=False) if syntax.validity(e) != "invalid"
        )
        if program := next(valid, None):
            yield presenter.new_call(subject.qualified, program)


def _always_failing(
    workers: Workers,
    syntax: InputSyntax,
    reach: Reach,
    head_only: Sequence[CallPair],
    presenter: Presenter,
    unrun: Collection[str],
) -> Iterator[Found]:
    """Yields a failing call of each new entry point that fails on every input.

    Only those in `unrun` count: no test or input has run them to a result.
    """
    names = {each.name for each in reach.subjects}
    for subject in reach.subjects:
        owner, _, name = subject.name.rpartition(".")
        calls = [each for each in head_only if f"{name}(" in each.input.program.rpartition("\n")[2]]
        if subject.qualified not in unrun or any(pair.head.worked for pair in calls):
            continue
        calls.sort(key=lambda each: not each.input.seed.is_real)
        programs = [each.input.program for each in calls[:MOST_RECHECKED]]
        for call_pair, again in zip(
            calls, workers.on(workers.head, programs, "examine"), strict=False
        ):
            # Values made from annotations may be wrong in ways that no type shows.
            is_sure = len(calls) >= ENOUGH_CALLS or call_pair.input.seed.is_real
            # A method that is given nothing has only its constructor's work to go on.
            is_made = bool(names & {f"{owner}.__init__", f"{owner}.constructor"})
            is_sure |= is_made and call_pair.input.program.endswith(f".{name}()")
            is_sure = is_sure and syntax.fault(again) in ("wrong-type", "unset")
            if is_sure and again.ending == "crashed" and syntax.validity(again) == "valid":
                yield presenter.new_call(subject.qualified, call_pair.input.program)
                break


def _undefined_names(
    workers: Workers,
    syntax: InputSyntax,
    reach: Reach,
    head_only: Sequence[CallPair],
    presenter: Presenter,
) -> Iterator[Found]:
    """Yields at most one call that only HEAD can take, and that fails on an undefined name."""
    failing = [each for each in head_only if syntax.fault(each.head) in ("undefined", "unset")]
    failing = sorted(failing, key=lambda each: len(each.input.program))[:MOST_RECHECKED]
    programs = [each.input.program for each in failing]
    for call_pair, again in zip(
        failing, workers.on(workers.head, programs, "examine"), strict=True
    ):
        # A variable may be unset only because the input is of a kind that nobody passes.
        fault = syntax.fault(again)
        is_sure = fault == "undefined" or (fault == "unset" and call_pair.input.is_real)
        subject = reach.subject(reach.of(call_pair.base, call_pair.head), call_pair.input.program)
        if is_sure and again.ending == "crashed" and syntax.validity(again) != "invalid":
            name = (subject or reach.likeliest(call_pair.input.program)).qualified
            yield presenter.new_call(name, call_pair.input.program)
            return
