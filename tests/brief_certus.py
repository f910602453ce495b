"""The real command, less the work that a test is not about."""

from dataclasses import dataclass
from pathlib import Path

from certus.core.claim import ClaimKind
from certus.languages.python import interpreters
from certus.search import explore
from certus.stages import desk, rounds
from certus.surfaces import cli

CHALLENGER = "challenger"
PARTS = frozenset({*map(str, ClaimKind), CHALLENGER})


@dataclass(frozen=True)
class Cuts:
    # Kinds of claim that are not made, and perhaps the challenger.
    left_out: frozenset[str] = frozenset()
    short_search: bool = True

    def __post_init__(self):
        assert self.left_out <= PARTS, f"a run has no part {set(self.left_out - PARTS)}"

    def make(self):
        if self.short_search:
            explore.STALE_INPUTS //= 8
            explore.MOST_EDGES //= 6
        if CHALLENGER in self.left_out:
            rounds.attack_on = lambda *args: None
        derive = desk.derive

        def fewer(analysis):
            every = derive(analysis)
            kept = [each for each in every if each.claim.kind not in self.left_out]
            # A run with no claims is inconclusive, which a test might take for its answer.
            assert kept or not every, "every claim of this change is left out"
            return kept

        desk.derive = fewer

    def main(self):
        self.make()
        _prefer_the_systems_python()
        cli.main()


def _prefer_the_systems_python():
    """Of one minor version. A distribution's is optimised, and one built by pyenv is not."""
    candidates = interpreters._candidates
    interpreters._candidates = lambda: sorted(
        candidates(), key=lambda each: (-each[0], each[1].parent != Path("/usr/bin"))
    )
