"""What a run is made of, apart from the change: the tables and limits that it works with."""

from dataclasses import dataclass, field

from certus.core.attacks import ATTACKS
from certus.core.search_settings import SearchSettings
from certus.core.verdict.claim import ClaimKind


@dataclass(frozen=True)
class Settings:
    """Users always get the defaults. Tests and benchmarks pass less, to run one part alone."""

    search: SearchSettings = field(default_factory=SearchSettings)
    claims: frozenset[ClaimKind] = frozenset(ClaimKind)
    attacks: frozenset[str] = frozenset(ATTACKS)
    # Whether the stored verdict of an identical run may be given again.
    recalls: bool = True

    @property
    def identity(self) -> list[object]:
        """The settings in an order that is the same in every process, for a cache key."""
        return [self.search, sorted(self.claims), sorted(self.attacks)]
