"""Frontier: the slice of behaviour on which each claim is tested."""

from dataclasses import replace

from certus.core.candidates import Candidate, EntryPoint, Selection, select
from certus.core.claim import ClaimKind
from certus.core.frontier import Level
from certus.core.policy import Policy
from certus.stages.boundaries import Boundaries
from certus.stages.claims import Obligation
from certus.stages.drivers import DRIVERS, IN_A_TWIN, IN_PROCESS
from certus.stages.slices import Slice
from certus.stages.trigger import Trigger

_SEARCHED = (ClaimKind.REFACTOR, ClaimKind.BEHAVIOUR)
_OF_CODE = (*_SEARCHED, ClaimKind.FIX, ClaimKind.FEATURE, ClaimKind.REMOVAL, ClaimKind.COMPLETION)
# These guard every change, and are about the project's files and suite as a whole.
_OF_THE_PROJECT = (
    *(ClaimKind.TESTS, ClaimKind.NEW_TESTS, ClaimKind.NOTHING_ELSE_BROKE, ClaimKind.INTERFACE),
    *(ClaimKind.BOOTS, ClaimKind.DOCS, ClaimKind.FILES),
)


def select_frontier(obligation: Obligation, boundaries: Boundaries, trigger: Trigger) -> Selection:
    policy = trigger.policy
    claim, group = obligation.claim, obligation.group
    if claim.kind in _OF_THE_PROJECT:
        names = obligation.names or obligation.paths or (claim.subject,)
        only = Candidate(Level.FUNCTION, tuple(map(EntryPoint, names)), IN_PROCESS, IN_A_TWIN)
        return select([only], Policy())
    nothing_to_call = claim.kind in _SEARCHED and not (group and group.changes)
    if claim.kind not in _OF_CODE or obligation.objection or nothing_to_call:
        return Selection(None, ())
    if claim.kind is ClaimKind.BEHAVIOUR:
        # It can only find fault, so no level is too low for it.
        policy = policy.model_copy(update={"floor": Level.FUNCTION})
    piece = Slice(
        obligation, boundaries.whole(group.project if group else obligation.project), policy
    )
    candidates = [candidate for driver in DRIVERS for candidate in driver(piece)]
    if objection := piece.objection or _cut_by_head(piece, trigger.policy_of_base):
        candidates = [replace(each, obstacle=objection) for each in candidates]
    return select(candidates, policy)


def _cut_by_head(piece: Slice, of_base: Policy) -> str | None:
    """Else a change could forbid just the caller that would show its fault."""
    if piece.policy.never == of_base.never:
        return None
    before = {each.artifact for each in replace(piece, policy=of_base).exclusions}
    cut = (each for each in piece.exclusions if each.artifact not in before)
    return next((f"the change itself cuts off {e.artifact}: HEAD's {e.reason}" for e in cut), None)
