"""Frontier: the slice of behaviour on which each claim is tested."""

from certus.core.claim import ClaimKind
from certus.core.frontier import Exclusion, Frontier
from certus.stages.claims import Obligation

_CALLS = ("results", "exceptions", "arguments", "state", "output", "changed statements reached")
_OBSERVED = {
    ClaimKind.FIX: ("test outcomes", "changed statements reached"),
    ClaimKind.FEATURE: ("test outcomes", "changed statements reached"),
    ClaimKind.REFACTOR: _CALLS,
    ClaimKind.BEHAVIOUR: _CALLS,
    ClaimKind.TESTS: ("test outcomes",),
    ClaimKind.NEW_TESTS: ("test outcomes",),
    ClaimKind.NOTHING_ELSE_BROKE: ("test outcomes",),
    ClaimKind.REMOVAL: ("names present", "references"),
    ClaimKind.INTERFACE: ("names present", "signatures"),
    ClaimKind.BOOTS: ("syntax", "imports"),
    ClaimKind.DOCS: ("syntax", "files read"),
    ClaimKind.FILES: ("files read",),
}


def select_frontier(obligation: Obligation) -> Frontier | None:
    """None for a claim that no observation at the function level can settle."""
    claim, group = obligation.claim, obligation.group
    searched = claim.kind in (ClaimKind.REFACTOR, ClaimKind.BEHAVIOUR)
    if claim.kind not in _OBSERVED or (searched and not (group and group.changes)):
        return None
    entry_points = obligation.names or obligation.paths or (claim.subject,)
    if group and (searched or claim.kind is ClaimKind.FIX):
        entry_points = tuple(group.names)
    return Frontier(
        level="function",
        entry_points=entry_points,
        observations=_OBSERVED[claim.kind],
        effects=("run-code", "write-twin", "loopback"),
        exclusions=tuple(
            Exclusion(
                artifact=str(span),
                reason="it is gated on another platform or version",
                remedy="run certus there too",
            )
            for span in (group.elsewhere if group and searched else ())
        ),
    )
