"""The frontier stage: chooses the entry points through which each claim is tested."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from certus.core.change.policy import Policy
from certus.core.plans.frontier import Level
from certus.core.plans.frontier_selection import Candidate, EntryPoint, Selection, select
from certus.core.verdict.claim import OF_THE_SYSTEM, ClaimKind, Judgement
from certus.stages.analysis.boundaries import Boundaries
from certus.stages.analysis.trigger import Trigger
from certus.stages.planning.claims import ScopedClaim
from certus.stages.planning.levels import DRIVERS, IN_A_TWIN, IN_PROCESS, SERVED, Driver, effects_of
from certus.stages.planning.slices import Slice

_OF_CODE = (
    *(ClaimKind.REFACTOR, ClaimKind.BEHAVIOUR, ClaimKind.FIX, ClaimKind.FEATURE),
    *(ClaimKind.REMOVAL, ClaimKind.COMPLETION),
)
# These guard every change, and are about the project's files and suite as a whole.
_OF_THE_PROJECT = (
    *(ClaimKind.TESTS, ClaimKind.NEW_TESTS, ClaimKind.NOTHING_ELSE_BROKE, ClaimKind.INTERFACE),
    *(ClaimKind.BOOTS, ClaimKind.DOCS, ClaimKind.FILES, ClaimKind.CONFIG, ClaimKind.ADVISORIES),
    ClaimKind.TYPES,
)


def select_frontier(
    scoped: ScopedClaim,
    boundaries: Boundaries,
    trigger: Trigger,
    failed_levels: Mapping[Level, Judgement],
    drivers: Sequence[Driver] = DRIVERS,
) -> Selection:
    """Returns the best frontier for a claim, if it has one, and the candidates that lost.

    `failed_levels` holds the levels that were already tried for the claim, with why each failed.
    """
    policy = trigger.policy
    claim, group = scoped.claim, scoped.group
    if claim.kind in _OF_THE_PROJECT or (claim.kind is ClaimKind.FOREIGN and scoped.paths):
        names = scoped.names or scoped.paths or (claim.subject,)
        seen: tuple[str, ...]
        seen, effects = IN_PROCESS, IN_A_TWIN
        if claim.kind is ClaimKind.FILES:
            seen, effects = SERVED, effects_of(boundaries.system(scoped.project), policy)
        only = Candidate(Level.FUNCTION, tuple(map(EntryPoint, names)), seen, effects)
        return select([only], Policy())
    if claim.kind is ClaimKind.MIGRATION and group:
        files = tuple(EntryPoint(path, path) for path in scoped.paths)
        return select([Candidate(Level.SERVICE, files, ("stored rows",), IN_A_TWIN)], policy)
    if claim.kind not in (*_OF_CODE, *OF_THE_SYSTEM) or scoped.objection:
        return Selection(None, ())
    if claim.kind is ClaimKind.REFACTOR and not scoped.can_search:
        return Selection(None, ())
    if claim.kind in (ClaimKind.BEHAVIOUR, *OF_THE_SYSTEM):
        # Such a claim only looks for faults, so the policy's lowest level does not bind it.
        policy = policy.model_copy(update={"floor": Level.FUNCTION})
    outline = boundaries.whole(group.project if group else scoped.project)
    system = boundaries.system(scoped.project)
    if claim.kind is ClaimKind.SERVES and not system.participants:
        system = boundaries.system(scoped.project, "base")
    code_slice = Slice(scoped, outline, policy, system)
    cuts = tuple(dict.fromkeys(each.cut for each in failed_levels.values() if each.cut))
    objection = code_slice.objection or _cut_by_head(code_slice, trigger.policy_of_base)

    def as_tried(each: Candidate) -> Candidate:
        failure = failed_levels[each.level].reason if each.level in failed_levels else each.obstacle
        return replace(each, obstacle=objection or failure, exclusions=(*cuts, *each.exclusions))

    return select([as_tried(each) for driver in drivers for each in driver(code_slice)], policy)


def _cut_by_head(code_slice: Slice, of_base: Policy) -> str | None:
    """Returns an objection if HEAD's policy excludes code that BASE's policy allows.

    Otherwise a change could forbid exactly the caller that would show its fault.
    """
    if code_slice.policy.never == of_base.never:
        return None
    before = {each.artifact for each in replace(code_slice, policy=of_base).exclusions}
    cut = (each for each in code_slice.exclusions if each.artifact not in before)
    return next((f"the change itself cuts off {e.artifact}: HEAD's {e.reason}" for e in cut), None)
