"""A claim as it was last judged, and the judgements on those that no plan was run for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from certus.core.frontier import Loser
from certus.core.plan import Plan
from certus.core.policy import POLICY_PATH
from certus.core.rejection import Rejection
from certus.core.verdict.claim import OF_THE_SYSTEM, ClaimKind, Judgement, Outcome
from certus.core.verdict.verdict import ClaimResult
from certus.stages.claims import Obligation
from certus.stages.executor import Evidence

OWN, SUPPLIED = "certus", "supplied"


@dataclass(frozen=True)
class Trial:
    obligation: Obligation
    judgement: Judgement
    plan: Plan | None = None
    evidence: Evidence = field(default_factory=dict)
    # The plan that attacked its proof.
    challenge: tuple[Plan, Evidence] | None = None
    planner: str = OWN
    losers: tuple[Loser, ...] = ()
    rejections: tuple[Rejection, ...] = ()

    @property
    def plans(self) -> list[tuple[Plan, Evidence]]:
        own = [(self.plan, self.evidence)] if self.plan else []
        return [*own, self.challenge] if self.challenge else own

    @property
    def is_unplannable(self) -> bool:
        return self.plan is None and bool(self.rejections) and self.planner != OWN

    @property
    def lacks_a_reproduction(self) -> bool:
        """The one gap that a plan from elsewhere may fill. Any other outcome stands."""
        kind = self.obligation.claim.kind
        return (
            kind in (ClaimKind.FIX, ClaimKind.FEATURE) and self.judgement.cause == "green-on-base"
        )

    @property
    def result(self) -> ClaimResult:
        return ClaimResult(
            **dict(self.obligation.claim),
            outcome=self.judgement.outcome,
            grade=self.judgement.grade,
            reason=self.judgement.reason,
            shown=self.judgement.shown,
            place=self.obligation.place,
            next_step=self.judgement.next_step,
            plan=self.plan.hash() if self.plan else None,
            challenge=self.challenge[0].hash() if self.challenge else None,
            frontier=self.plan.frontier if self.plan else None,
            planner=self.planner if self.plan else None,
            losers=self.losers,
            rejections=self.rejections,
        )


def rejected(obligation: Obligation, rejections: Sequence[Rejection], planner: str = OWN) -> Trial:
    last = rejections[-1]
    judgement = Judgement(
        outcome=Outcome.INCONCLUSIVE, reason=f"unplannable: {last}", next_step=last.fix
    )
    return Trial(obligation, judgement, planner=planner, rejections=tuple(rejections))


# What is left of a partial feature, once it is proved as far as it can be.
DEFERRED = Judgement(
    outcome=Outcome.PARTIAL,
    reason="no boundary reaches it yet, so that is debt",
    next_step="wire it to a route, a command or an export, with a test",
    owes=True,
)
_UNUSED = DEFERRED.model_copy(
    update={"reason": "no code uses it yet, so that is debt", "next_step": "use it, with a test"}
)


def without_frontier(
    obligation: Obligation, losers: Sequence[Loser], again: str, base: str
) -> Trial:
    kind = obligation.claim.kind
    if obligation.owes:
        return Trial(obligation, _UNUSED if obligation.is_of_migrations else DEFERRED)
    if kind in OF_THE_SYSTEM:
        reason = f"its claim `{kind}` was not tried: {losers[-1].reason}"
        return Trial(
            obligation, Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, cause="moot")
        )
    language = obligation.language.name if obligation.language else ""
    unsearched = f"certus has no search for differences in {language}"
    if kind is ClaimKind.BEHAVIOUR and not obligation.can_search:
        reason = f"only its tests were compared, since {unsearched}"
        return Trial(
            obligation, Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, cause="moot")
        )
    has_no_code = kind is ClaimKind.REFACTOR and obligation.group and not obligation.group.changes
    if has_no_code:
        why = losers[-1].reason if losers else "no running system uses them"
        reason = (
            f"nothing shows that this change to templates, assets or data keeps behaviour: {why}"
        )
        next_step = f"if it changes behaviour, add a test that shows how, then: {again}"
    elif obligation.objection and kind is ClaimKind.ROUTES:
        reason = obligation.objection
        next_step = f"keep it, or say in the commit message that it is removed or moved: {again}"
    elif obligation.objection:
        reason = f"it is declared, but {obligation.objection}"
        next_step = f"make the change, or reword the message, then: {again}"
    elif kind is ClaimKind.REFACTOR and not obligation.can_search:
        reason = f"passing tests do not show that behaviour is unchanged, and {unsearched}"
        next_step = f"review it by hand or, if behaviour changes, add a test and then: {again}"
    elif losers:
        ordered = sorted(losers, key=lambda each: each.level.rank)
        reason = f"no frontier is left: {ordered[0].reason}"
        if ordered[-1].reason != ordered[0].reason:
            reason += f"; at the level {ordered[-1].level}, {ordered[-1].reason}"
        next_step = f"review it by hand, or change {POLICY_PATH} on the default branch"
    else:
        what = "source for which it knows no test runner" if kind is ClaimKind.FOREIGN else "it"
        reason = f"this version of certus cannot prove {what}"
        next_step = f"review it by hand: git diff {base[:12]}"
    judgement = Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=next_step)
    return Trial(obligation, judgement, losers=tuple(losers))
