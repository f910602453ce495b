"""Runs the seeds of a search, and learns from them which types are valid."""

from collections.abc import Sequence

from certus.core.evidence.causes import Needs
from certus.core.evidence.search import Seed
from certus.languages.search_protocol import InputSyntax
from certus.search.changed_lines import Reach
from certus.search.corpus import in_turns
from certus.search.recheck import CallPair, Input, run
from certus.search.workers import Workers, work_of

# Seeds that are studied together. The work limit is checked between two such batches.
AT_ONCE = 40
# A quick search, which runs once for each surviving mutant, divides the number of seeds by this.
QUICK_DIVISOR = 8


def run_seeds(
    workers: Workers,
    syntax: InputSyntax,
    reach: Reach,
    seeds: Sequence[Seed],
    needs: Needs,
    quick: bool,
) -> list[CallPair]:
    """Runs as many seeds as the limits allow, and then more for each function not yet entered."""
    settings, ordered = workers.settings, in_turns(e for e in seeds if not e.is_whole_test)
    # The seeds of the change's tests, examples and documents go first, since every other difference
    # is judged against them.
    ordered.sort(key=lambda e: e.source not in needs.turned and e.origin not in ("example", "docs"))
    most = max(settings.most_seeds, settings.seeds_each * len(reach.subjects))
    most = most // QUICK_DIVISOR if quick else most
    call_pairs: dict[str, CallPair] = {}
    # Old tests of which a call hung on both sides, as one does that waits for an editor which the
    # test replaces. Each of their other calls would cost seconds, and compare nothing.
    blocking: set[str] = set()

    def run_some(some: Sequence[Seed]) -> None:
        inputs: dict[str, Input] = {}
        for seed in (each for each in some if each.source not in blocking):
            if (program := syntax.prepare(seed.program)) not in call_pairs:
                inputs.setdefault(program, Input(program, seed))
        workers.send([workers.other], list(inputs), "study", 2)
        found = run(workers, list(inputs.values()), 2)
        for call_pair, study in zip(found, workers.receive(workers.other), strict=True):
            syntax.learn(call_pair.input.program, study, call_pair.input.is_real)
            call_pairs[call_pair.input.program] = call_pair
            workers.studies[call_pair.input.program] = study
            own = call_pair.input.seed
            if own.origin == "old-test" and call_pair.base.ran_out and call_pair.head.ran_out:
                blocking.add(own.source)

    most_work, done = workers.work + settings.most_work, 0
    while done < min(most, len(ordered)) and workers.work < most_work:
        run_some(ordered[done : done + AT_ONCE])
        done += AT_ONCE
    entered = {
        each for pair in call_pairs.values() for each in reach.of(pair.base, pair.head).entered
    }
    for position, subject in enumerate(() if quick else reach.subjects):
        word = subject.name.removesuffix(".__init__").rpartition(".")[2]
        if position not in entered:
            run_some(
                [each for each in ordered[done:] if word in each.program][: settings.seeds_each]
            )
    run_some(_needed_whole_tests(workers, reach, seeds, list(call_pairs.values())))

    # The types that a fix's tests pass are valid, though BASE may crash on them.
    mended = [
        each.input.program
        for each in call_pairs.values()
        if each.input.is_real and each.head.worked and not each.base.worked
    ]
    for program, study in zip(mended, workers.on(workers.head, mended, "examine"), strict=True):
        syntax.learn(program, study, True)
    workers.is_slow = workers.is_slow or _all_are_slow(workers, reach, list(call_pairs.values()))
    return list(call_pairs.values())


def _needed_whole_tests(
    workers: Workers, reach: Reach, seeds: Sequence[Seed], plain: Sequence[CallPair]
) -> list[Seed]:
    """Returns the whole tests that work, and run changed code which no working plain seed runs."""
    working = [reach.of(e.base, e.head) for e in plain if e.head.worked and e.is_comparable]
    statements = {each for footprint in working for each in footprint.statements}
    entered = {each for footprint in working for each in footprint.entered}
    if all(each in statements or each[1].on_import for each in reach.targets):
        return []
    whole = [Input(each.program, each) for each in seeds if each.is_whole_test]
    return [
        each.input.seed
        for each in run(workers, whole[:AT_ONCE], 2)
        for footprint in [reach.of(each.base, each.head)]
        if each.base.worked or each.head.worked
        if not (footprint.statements <= statements and footprint.entered <= entered)
    ]


def _all_are_slow(workers: Workers, reach: Reach, seeds: Sequence[CallPair]) -> bool:
    """Says whether the lightest seed that runs the change runs out with a variant's allowance.

    Every variant would then run out on both sides, and the sides would seem to agree.
    """
    working = [
        e for e in seeds if e.base.worked and e.head.worked and reach.of(e.base, e.head).entered
    ]
    if not working:
        return False
    lightest = min(working, key=lambda each: work_of(each.base))
    (again,) = run(workers, [lightest.input])
    return again.base.ran_out and again.head.ran_out
