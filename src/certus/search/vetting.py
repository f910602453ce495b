"""Whether a difference is real, and whether it may decide anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from certus.core.calls import INTERNAL, WORDING, Observed
from certus.core.search import Seed, Standing
from certus.languages.calling import Grammar, Slider, Validity
from certus.search.compare import Mismatch, compare
from certus.search.lab import Lab

# A call that runs out of steps gets this many times more before it is taken for a hang.
PATIENCE = 8


@dataclass(frozen=True, slots=True)
class Input:
    program: str
    seed: Seed
    moves: tuple[str, ...] = ()
    slider: Slider | None = None

    @property
    def is_real(self) -> bool:
        return not self.moves and self.seed.origin in ("example", "new-test", "old-test")


@dataclass(frozen=True, slots=True)
class Trial:
    input: Input
    base: Observed
    head: Observed

    @property
    def is_comparable(self) -> bool:
        return "missing" not in (self.base.ending, self.head.ending)

    @property
    def endings(self) -> tuple[str, ...]:
        return self.base.ending, self.base.error, self.head.ending, self.head.error


@dataclass(frozen=True)
class Vetted:
    trial: Trial
    # Empty if the sides agree after all.
    mismatches: Sequence[Mismatch]
    standing: Standing
    noise: Sequence[Mismatch]
    patience: int


def standing_of(
    grammar: Grammar, program: str, mismatch: Mismatch | None, validity: Validity
) -> Standing:
    if mismatch and mismatch.weight == INTERNAL:
        return "internal"
    if mismatch and mismatch.weight == WORDING:
        return "wording"
    if validity == "invalid":
        return validity
    return "private" if grammar.is_private(program) else validity


def vet(lab: Lab, grammar: Grammar, inputs: Sequence[Input], patience: int = 2) -> list[Vetted]:
    """Run each by itself on both twins, and on the second BASE."""
    programs = [each.program for each in inputs]
    lab.send([lab.other], programs, "examine", patience, alone=True)
    pairs = lab.twins(programs, "plain", patience, alone=True)
    vetted = []
    for each, (base, head), other in zip(inputs, pairs, lab.receive(lab.other), strict=True):
        # Examining takes steps of its own, so it may be cut off where the plain call was not.
        noise = compare(base, other) if other.tree else []
        trial = Trial(each, base, head)
        mismatches = compare(base, head, noise) if trial.is_comparable else []
        validity = grammar.validity(other)
        standing = standing_of(grammar, each.program, next(iter(mismatches), None), validity)
        vetted.append(Vetted(trial, mismatches, standing, noise, patience))
    return vetted
