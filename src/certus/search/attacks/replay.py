"""Runs the tests that decide a claim as plain programs, with no test runner, on both twins."""

from collections.abc import Sequence

from certus.core.evidence.calls import Observed
from certus.core.evidence.search import Check, Result, Seed
from certus.core.evidence.test_checks import Replayed
from certus.languages.search_protocol import AttackSyntax
from certus.search.changed_lines import Reach
from certus.search.compare import compare, tree_of
from certus.search.recheck import PATIENCE
from certus.search.workers import Workers

# Calls of one test that are compared. With more, no answer is given, since all of them must be run.
MOST_SEEDS = 60


def _result(observed: Observed) -> Result:
    text = str(tree_of(observed).get("text", observed.ending))[:600]
    return Result(
        ending=observed.ending,
        error=observed.error,
        text=f"raises {text}" if observed.error else text,
    )


def replay(
    workers: Workers, syntax: AttackSyntax, reach: Reach, check: Check, seeds: Sequence[Seed]
) -> Replayed:
    """Runs one test as a plain program on both sides.

    If it fails on HEAD, it is run again with the signs of a test runner about it, to see whether
    the code looks for those.
    """
    ((base, head),) = workers.twins([check.program], "show", PATIENCE, alone=True)
    disguised = None
    if head.error and head.ending != "missing":
        workers.send(
            [workers.head], [syntax.disguised(check.program, check.test)], "show", PATIENCE, True
        )
        disguised = _result(workers.receive(workers.head)[0])
    return Replayed(
        **dict(check),
        base=_result(base),
        head=_result(head),
        disguised=disguised,
        aside=None if head.error else _unrelated_difference(workers, syntax, reach, seeds),
    )


def _unrelated_difference(
    workers: Workers, syntax: AttackSyntax, reach: Reach, seeds: Sequence[Seed]
) -> str | None:
    """Returns the shortest differing call of a test, if no differing call runs changed code."""
    if len(seeds) > MOST_SEEDS:
        return None
    pairs = workers.twins([each.program for each in seeds], patience=2)
    differing = {
        seed.program: bool(reach.of(*pair).entered)
        for seed, pair in zip(seeds, pairs, strict=True)
        if compare(*pair)
    }
    return (
        syntax.call(min(differing, key=len)) if differing and not any(differing.values()) else None
    )
