"""The real command, less the work that a test is not about."""

from dataclasses import dataclass, replace

from certus.core.attacks import ATTACKS
from certus.core.search_settings import SearchSettings
from certus.core.verdict.claim import ClaimKind
from certus.stages.settings import Settings
from certus.surfaces import cli

CHALLENGER = "challenger"  # It stands for all of its attacks.
PARTS = frozenset({*map(str, ClaimKind), *ATTACKS})
_SHORT = SearchSettings(
    batch=80,
    stale_inputs=100,
    most_work=1_000_000,
    share_of_work=150_000,
    mining_work=150_000,
    law_work=400_000,
    share_of_inputs=40,
    swept_seeds=2,
    most_boundaries=5,
    law_inputs=8,
    patience_for_a_hang=2,
    visits=(30, 10),
)
_FEW_CALLS = {"batch": 8, "stale_inputs": 8, "share_of_inputs": 8, "law_inputs": 2}
_LITTLE_WORK = dict.fromkeys(("most_work", "share_of_work", "mining_work", "law_work"), 20_000)
SEARCHES = {
    "full": SearchSettings(),
    "short": _SHORT,
    "served": _SHORT.model_copy(update=_FEW_CALLS | _LITTLE_WORK),
}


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
    # How far the search for differences goes: a key of `SEARCHES`.
    search: str = "short"
    recalls: bool = False

    def only(self, *names):
        return replace(self, left_out=self.left_out | PARTS - parts(*names))

    def without(self, *names):
        return replace(self, left_out=self.left_out | parts(*names))

    @property
    def settings(self):
        return Settings(
            search=SEARCHES[self.search],
            claims=frozenset(ClaimKind) - self.left_out,
            attacks=frozenset(ATTACKS) - self.left_out,
            recalls=self.recalls,
        )

    def main(self):
        cli.main(self.settings)
