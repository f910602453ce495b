"""Compare the twins in other surroundings, such as another time zone, on inputs that agreed."""

from certus.capabilities.context import Context
from certus.core.errors import Blocked
from certus.core.evidence.search import Found, Search, Seed, Subject
from certus.core.evidence.surroundings import Load, Surroundings
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.core.verdict.claim import Finding
from certus.search.changed_lines import Reach
from certus.search.side_effects.surroundings import Comparison


class Inputs(Value):
    surroundings: tuple[Surroundings, ...]
    subjects: tuple[Subject, ...] = ()
    loads: tuple[Load, ...] = ()
    agreed: tuple[Seed, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Search,
    yields=frozenset({"differences"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.5,
    terminal="calls",
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> Search:
    """Returns the differences, with a note for any surroundings that could not be set up."""
    agreed = inputs.agreed if inputs.subjects else ()
    if not (agreed or inputs.loads):
        return Search()
    twins = context.movable()
    comparison = Comparison(
        usual=twins.caller,
        syntax=twins.syntax(inputs.subjects),
        reach=Reach(inputs.subjects, ()),
        loads=inputs.loads,
        agreed=agreed,
        seed=context.seed,
        settings=context.settings,
    )
    found: list[Found] = []
    notes, count = [], 0
    for each in inputs.surroundings:
        try:
            caller_there = twins.surrounded(each.kind)
        except Blocked as error:
            message = f"the sides were not compared in these surroundings: {error.cause}"
            notes.append(Finding(kind="surroundings", subject=each.kind, message=message))
            continue
        found += comparison.differences(each, caller_there)
        count += len(agreed) + len(inputs.loads)
    return Search(inputs=count, found=tuple(found), notes=tuple(notes))
