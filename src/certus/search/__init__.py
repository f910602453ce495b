"""The search for differences. It is the same for every language, and touches no file or clock."""

from collections.abc import Iterator, Sequence
from random import Random

from certus.core.search import Found, Search, Seed, Standing
from certus.languages.calling import Grammar
from certus.languages.protocol import Progress
from certus.search.confirm import confirm
from certus.search.explore import Explorer
from certus.search.lab import Lab
from certus.search.present import Presenter
from certus.search.reach import Reach
from certus.search.shrink import shrink
from certus.search.vetting import Trial, Vetted

MOST_EXAMPLES, MOST_ATTEMPTS = 20, 4
_DECIDING: dict[Standing, int] = {"valid": 4}
_MOST_SHOWN: dict[Standing, int] = {
    "valid": 8,
    "guessed": 2,
    "private": 1,
    "invalid": 1,
    "wording": 1,
}
# These say that the code is broken, whatever it was given.
_WHATEVER_THE_INPUT = ("NameError", "UnboundLocalError")


def search(
    lab: Lab,
    grammar: Grammar,
    reach: Reach,
    seeds: Sequence[Seed],
    kept: bool,
    mends_hang: bool,
    progress: Progress,
) -> Search:
    lab.refresh()
    explorer = Explorer(lab, grammar, reach, Random(lab.seed), kept, mends_hang)
    explorer.run(seeds, progress)
    groups = explorer.groups
    confirmed: list[Vetted] = []
    for _ in range(MOST_ATTEMPTS):
        # One difference that decides makes the doubtful ones needless.
        most = _DECIDING if kept and len(groups) else _MOST_SHOWN
        ranked = [each for standing, n in most.items() for each in groups.ranked(standing, n)]
        shrunk = shrink(lab, grammar, groups, ranked)
        held = confirm(lab, grammar, ranked, shrunk, explorer.saw_noise)
        confirmed += [each for each in held if not explorer.is_mere_order(each)]
        groups.discard(ranked)
        # Those that proved to be noise must not stand in the way of one that is not.
        valid = [any(each.standing == "valid" for each in some) for some in (ranked, confirmed)]
        if valid != [True, False]:
            break
    presenter = Presenter(lab, grammar, reach, groups)
    found = [
        *_stillborn(lab, grammar, reach, explorer.novel, presenter),
        *map(presenter.found, confirmed),
    ]
    examples = presenter.examples([each for each in seeds if each.want is not None][:MOST_EXAMPLES])
    return explorer.ledger.as_evidence().model_copy(
        update={
            "found": _distinct(found),
            "examples": tuple(examples),
            "strays": {**lab.base.strays, **lab.head.strays},
        }
    )


def _distinct(found: Sequence[Found]) -> tuple[Found, ...]:
    """Shrinking brings many to the same place."""
    kept: dict[tuple[str, ...], Found] = {}
    for each in {each.call: each for each in found}.values():
        key = each.base.text, each.head.text, each.standing
        kept[key] = min(kept.get(key, each), each, key=lambda one: len(one.call))
    return tuple(kept.values())


def _stillborn(
    lab: Lab, grammar: Grammar, reach: Reach, novel: Sequence[Trial], presenter: Presenter
) -> Iterator[Found]:
    """New entry points that fail on every input."""
    for subject in reach.subjects:
        name = subject.name.rpartition(".")[2]
        calls = [each for each in novel if f"{name}(" in each.input.program.rpartition("\n")[2]]
        if not (subject.new and subject.public and calls) or any(t.head.worked for t in calls):
            continue
        programs = [each.input.program for each in calls[:10]]
        for trial, again in zip(calls, lab.on(lab.head, programs, "examine"), strict=False):
            # Values made from annotations may be wrong in ways that no type shows.
            sure = again.error in _WHATEVER_THE_INPUT or (
                len(calls) >= 100
                and again.error in ("TypeError", "AttributeError")
                and grammar.validity(again) == "valid"
            )
            if sure and again.ending == "crashed":
                yield presenter.stillborn(subject.qualified, trial.input.program)
                break
