"""Makes each difference as small as it can be while it stays the same difference."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from certus.languages.calling import Grammar
from certus.search.compare import compare
from certus.search.groups import Groups, symptom
from certus.search.lab import Lab
from certus.search.vetting import Input, Trial, Vetted, standing_of

CUTS_EACH, MOST_ROUNDS, MOST_WORK = 12, 30, 2_500_000


@dataclass
class _Shrinking:
    found: Vetted
    best: Input
    # A cut that failed once is not tried again on what is left.
    failed: set[tuple[str, str]] = field(default_factory=set)
    waiting: list[str] | None = None


def _cut(program: str, smaller: str) -> tuple[str, str]:
    """What was taken out, with the text just before it, and what was put in its place."""

    def shared(one: str, other: str) -> int:
        return next(
            (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other)
        )

    start = shared(program, smaller)
    end = shared(program[start:][::-1], smaller[start:][::-1])
    return program[max(0, start - 6) : len(program) - end], smaller[start : len(smaller) - end]


def shrink(lab: Lab, grammar: Grammar, groups: Groups, found: Sequence[Vetted]) -> list[Input]:
    """All of them together, so that each round is one batch."""
    every = [_Shrinking(each, each.trial.input) for each in found]
    most_work = lab.work + MOST_WORK

    def is_same(trial: Trial, before: Vetted) -> bool:
        mismatches = compare(trial.base, trial.head, before.noise) if trial.is_comparable else []
        if not mismatches:
            return False
        now, then = mismatches[0], before.mismatches[0]
        if (symptom(trial, now), now.weight) != (symptom(before.trial, then), then.weight):
            return False
        same_values = (now.base, now.head) == (then.base, then.head)
        return same_values or groups.nature(trial) == groups.nature(before.trial)

    for _ in range(MOST_ROUNDS):
        tries: list[tuple[_Shrinking, str]] = []
        for each in every:
            if each.waiting is None:
                each.waiting = list(grammar.smaller(each.best.program))
            fresh = (p for p in each.waiting if _cut(each.best.program, p) not in each.failed)
            count = 2 if "hung" in each.found.trial.endings else CUTS_EACH
            now = list(itertools.islice(fresh, count))
            each.waiting = each.waiting[each.waiting.index(now[-1]) + 1 :] if now else []
            tries += [(each, program) for program in now]
        if not tries or lab.work > most_work:
            break
        holding = []
        for (each, program), pair in zip(tries, lab.twins([p for _, p in tries]), strict=True):
            trial = Trial(replace(each.best, program=program), *pair)
            if is_same(trial, each.found):
                holding.append((each, program))
            else:
                each.failed.add(_cut(each.best.program, program))
        studies = lab.on(lab.other, [program for _, program in holding], "examine")
        for (each, program), study in zip(holding, studies, strict=True):
            standing = standing_of(
                grammar, program, each.found.mismatches[0], grammar.validity(study)
            )
            if each.waiting is not None and standing == each.found.standing:
                each.best, each.waiting = replace(each.best, program=program), None
            elif each.waiting is not None:
                each.failed.add(_cut(each.best.program, program))
    return [each.best for each in every]
