"""Frontier: the slice of behaviour on which each claim is tested."""

from certus.core.claim import ClaimKind
from certus.core.frontier import Frontier
from certus.stages.claims import Obligation

_OBSERVED = {
    ClaimKind.FIX: ("test outcomes", "changed statements reached"),
    ClaimKind.FEATURE: ("test outcomes", "changed statements reached"),
    ClaimKind.NEW_TESTS: ("test outcomes",),
    ClaimKind.NOTHING_ELSE_BROKE: ("test outcomes",),
    ClaimKind.REMOVAL: ("names present", "references"),
    ClaimKind.INTERFACE: ("names present",),
    ClaimKind.BOOTS: ("syntax", "imports"),
    ClaimKind.DOCS: ("syntax", "files read"),
    ClaimKind.FILES: ("files read",),
}


def select_frontier(obligation: Obligation) -> Frontier | None:
    """None for a claim that no observation at the function level can settle."""
    claim = obligation.claim
    if claim.kind not in _OBSERVED:
        return None
    entry_points = obligation.names or obligation.paths or (claim.subject,)
    if claim.kind is ClaimKind.FIX and obligation.group:
        entry_points = tuple(obligation.group.names)
    return Frontier(
        level="function",
        entry_points=entry_points,
        observations=_OBSERVED[claim.kind],
        effects=("run-code", "write-twin", "loopback"),
    )
