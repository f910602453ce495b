"""Replays differences in fresh processes. Only what happens again there is reported."""

from collections.abc import Sequence
from dataclasses import replace

from certus.languages.calling import Grammar
from certus.search.compare import compare
from certus.search.lab import Lab
from certus.search.vetting import Input, Vetted, vet

# Two orders of a set agree by chance half the time, so a BASE that has been seen to vary is
# replayed until that is unlikely.
REPLAYS_WITH_NOISE = 6
# In units of a call's usual allowance: five seconds of processor time.
PATIENCE_FOR_A_HANG = 20


def confirm(
    lab: Lab, grammar: Grammar, found: Sequence[Vetted], shrunk: Sequence[Input], saw_noise: bool
) -> list[Vetted]:
    """Each in its shrunk form if that holds, and otherwise as it was found."""
    inputs = {each.program: each for each in [*shrunk, *(each.trial.input for each in found)]}
    patience = max((each.patience for each in found if each.trial.head.tree), default=2)
    latest: dict[str, Vetted] = {}
    for replay in range(REPLAYS_WITH_NOISE):
        if not inputs or (replay and not saw_noise):
            break
        lab.refresh()
        for now in vet(lab, grammar, list(inputs.values()), patience):
            program = now.trial.input.program
            if before := latest.get(program):
                noise = [*before.noise, *now.noise, *compare(before.trial.base, now.trial.base)]
                now = replace(
                    now, mismatches=compare(now.trial.base, now.trial.head, noise), noise=noise
                )
            saw_noise |= bool(now.noise)
            latest[program] = now
            if not now.mismatches:
                del inputs[program]
    confirmed: dict[str, Vetted] = {}
    for original, small in zip(found, shrunk, strict=True):
        for program in (small.program, original.trial.input.program):
            if program in inputs and _is_same(latest[program], original):
                confirmed.setdefault(program, latest[program])
                break
    hangs = [program for program, each in confirmed.items() if "hung" in each.trial.endings]
    for program in hangs[1:]:
        del confirmed[program]
    if hangs:
        ((base, head),) = lab.twins(hangs[:1], "wait", PATIENCE_FOR_A_HANG, alone=True)
        if base.worked == head.worked:
            del confirmed[hangs[0]]
    return list(confirmed.values())


def _is_same(now: Vetted, before: Vetted) -> bool:
    weights = now.mismatches[0].weight, before.mismatches[0].weight
    return now.standing == before.standing and weights[0] == weights[1]
