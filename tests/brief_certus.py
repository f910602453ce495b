"""The real command, less the work that a test is not about."""

from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from certus.core.attacks import ATTACKS
from certus.core.verdict.claim import ClaimKind
from certus.languages.python import interpreters
from certus.search import explore
from certus.stages import desk, recall, rounds
from certus.surfaces import cli
from certus.systems import exploring

CHALLENGER = "challenger"  # It stands for all of its attacks.
PARTS = frozenset({*map(str, ClaimKind), *ATTACKS})


def parts(*names):
    """Kinds of claim, and attacks."""
    named = frozenset(
        part for name in names for part in (ATTACKS if name == CHALLENGER else [name])
    )
    assert named <= PARTS, f"a run has no part {set(named - PARTS)}"
    return named


@dataclass(frozen=True)
class Cuts:
    left_out: frozenset[str] = frozenset()
    short_search: bool = True
    # A run does not know what was cut from an earlier one.
    recalls: bool = False

    def only(self, *names):
        return replace(self, left_out=self.left_out | PARTS - parts(*names))

    def without(self, *names):
        return replace(self, left_out=self.left_out | parts(*names))

    def make(self):
        if self.short_search:
            explore.BATCH //= 2
            explore.STALE_INPUTS //= 16
            explore.MOST_EDGES //= 6
            exploring.GENERATIONS = (30, 10)
            import_module("certus.search.confirm").PATIENCE_FOR_A_HANG //= 10
        if not self.recalls:
            recall.recall = lambda *args: None
        derive, make_challenge = desk.derive, rounds.make_challenge

        def fewer(analysis):
            every = derive(analysis)
            kept = [each for each in every if each.claim.kind not in self.left_out]
            # A run with no claims is inconclusive, which a test might take for its answer.
            assert kept or not every, "every claim of this change is left out"
            return kept

        desk.derive = fewer
        rounds.make_challenge = lambda attack, target: make_challenge(
            partial(self._narrowed, attack), target
        )
        if parts(CHALLENGER) <= self.left_out:
            rounds.attack_on = lambda *args: None

    def _narrowed(self, attack, target):
        """The attacks that stay, and the steps that they need."""
        draft = attack(target)
        kept = [each for each in draft.oracles if each.name not in self.left_out] if draft else []
        if not kept or kept == draft.oracles:
            return draft if kept else None
        # The validator wants one that looks at BASE.
        on_base = [id for id in _observed(kept) if draft.steps[id].side != "head"]
        control = draft.negative_control and next(iter(on_base), draft.negative_control)
        kept = [each for each in draft.oracles if each in kept or control in _observed([each])]
        needed = _observed(kept)
        for id in needed:
            needed += [each.step for each in draft.steps[id].references.values()]
        steps = {id: step for id, step in draft.steps.items() if id in needed}
        return replace(draft, steps=steps, oracles=kept, negative_control=control)

    def main(self):
        self.make()
        _prefer_the_systems_python()
        cli.main()


def _observed(oracles):
    return [id for each in oracles for id in each.observations.values()]


def _prefer_the_systems_python():
    """Of one minor version. A distribution's is optimised, and one built by pyenv is not."""
    candidates = interpreters._candidates
    interpreters._candidates = cache(
        lambda: sorted(
            candidates(), key=lambda each: (-each[0], each[1].parent != Path("/usr/bin"))
        )
    )
