"""A claim as it was last judged, and the reasons why some claims have no plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from certus.core.change.policy import POLICY_PATH
from certus.core.evidence.test_runs import Red, Why
from certus.core.plans.commands import CommandRun
from certus.core.plans.frontier import Loser
from certus.core.plans.plan import Plan
from certus.core.plans.rejection import Rejection
from certus.core.values import Value
from certus.core.verdict.claim import AGAIN, OF_THE_SYSTEM, ClaimKind, Judgement, Outcome, Retry
from certus.core.verdict.rules import ExecutedPlan, Grounds, NoPlan, judge_claim
from certus.core.verdict.verdict import ClaimResult
from certus.stages.planning.claims import ScopedClaim

# Who made a plan. A model's plan carries the model's name instead.
OWN, SUPPLIED = "certus", "supplied"


@dataclass(frozen=True)
class ClaimState:
    """A claim with its latest judgement, and the plan and evidence that it rests on."""

    scoped: ScopedClaim
    judgement: Judgement
    proof: ExecutedPlan | NoPlan
    # The plan that attacked its proof.
    challenge: ExecutedPlan | None = None
    planner: str = OWN
    # If the claim has no frontier, the candidates and why each was turned down.
    losers: tuple[Loser, ...] = ()
    rejections: tuple[Rejection, ...] = ()

    @classmethod
    def of(cls, scoped: ScopedClaim, proof: ExecutedPlan | NoPlan) -> "ClaimState":
        """Judges a claim from its executed plan, or from the reason why it has none."""
        return cls(scoped, judge_claim(scoped.claim, proof), proof)

    @property
    def plan(self) -> Plan | None:
        return None if isinstance(self.proof, NoPlan) else self.proof[0]

    @property
    def evidence(self) -> Mapping[str, Value]:
        return {} if isinstance(self.proof, NoPlan) else self.proof[1]

    @property
    def grounds(self) -> Grounds:
        """What the verdict rules need to decide this claim."""
        return Grounds(self.scoped.claim, self.proof, self.challenge)

    @property
    def plans(self) -> list[ExecutedPlan]:
        """The claim's own plan and then the attack's, as far as they exist."""
        own = [(self.plan, self.evidence)] if self.plan else []
        return [*own, self.challenge] if self.challenge else own

    @property
    def is_unplannable(self) -> bool:
        """Says whether plans from elsewhere were offered, and all were rejected."""
        return self.plan is None and bool(self.rejections) and self.planner != OWN

    @property
    def lacks_a_reproduction(self) -> bool:
        """Says whether this is a fix or feature that no test shows.

        That is the only gap that a plan from elsewhere may fill. Any other outcome stands.
        """
        kind = self.scoped.claim.kind
        is_unshown = self.judgement.cause in (Retry.NEEDS_REPRODUCTION, Retry.TEST_WAS_SKIPPED)
        return kind in (ClaimKind.FIX, ClaimKind.FEATURE) and is_unshown

    @property
    def reproduction(self) -> Red | None:
        """How the plan failed on BASE, if it is from elsewhere and proves a fix or feature."""
        is_change = self.scoped.claim.kind in (ClaimKind.FIX, ClaimKind.FEATURE)
        is_proof = self.planner != OWN and self.judgement.outcome is Outcome.PROVED
        if not (self.plan and is_change and is_proof):
            return None
        on_base = (self.evidence.get(step.id) for step in self.plan.steps if step.side == "base")
        has_crashed = any(isinstance(e, CommandRun) and e.output is None for e in on_base)
        return Red(why=Why.EXCEPTION if has_crashed else Why.ASSERTION, error="")

    @property
    def result(self) -> ClaimResult:
        """The claim as the verdict records it."""
        return ClaimResult(
            **dict(self.scoped.claim),
            outcome=self.judgement.outcome,
            grade=self.judgement.grade,
            reason=self.judgement.reason,
            shown=self.judgement.shown,
            place=self.scoped.place,
            next_step=self.judgement.next_step,
            plan=self.plan.hash() if self.plan else None,
            challenge=self.challenge[0].hash() if self.challenge else None,
            frontier=self.plan.frontier if self.plan else None,
            planner=self.planner if self.plan else None,
            losers=self.losers,
            rejections=self.rejections,
        )


def rejected(
    scoped: ScopedClaim, rejections: Sequence[Rejection], planner: str = OWN
) -> ClaimState:
    """Returns the state of a claim whose plans were rejected. The last rejection is the reason."""
    last = rejections[-1]
    state = ClaimState.of(scoped, NoPlan(f"unplannable: {last}", last.fix))
    return replace(state, planner=planner, rejections=tuple(rejections))


# The reasons for a `partial` claim, which has no plan and always ends as debt.
_UNREACHED = NoPlan(
    "no boundary reaches it yet, so that is debt",
    "wire it to a route, a command or an export, with a test",
)
_UNUSED = NoPlan("no code uses it yet, so that is debt", "use it, with a test")


def without_frontier(scoped: ScopedClaim, losers: Sequence[Loser], base: str) -> ClaimState:
    """Returns the state of a claim that has no frontier, with the reason and the next step."""
    kind = scoped.claim.kind
    if scoped.owes:
        return ClaimState.of(scoped, _UNUSED if scoped.is_of_migrations else _UNREACHED)
    if kind in OF_THE_SYSTEM:
        reason = f"its claim `{kind}` was not tried: {losers[-1].reason}"
        return ClaimState.of(scoped, NoPlan(reason, applies=False))
    language = scoped.language.name if scoped.language else ""
    unsearched = f"certus has no search for differences in {language}"
    if kind is ClaimKind.UNSEARCHED:
        reason = f"its side effects were not sought, since {unsearched}"
        return ClaimState.of(scoped, NoPlan(reason, "review what else it changes by hand"))
    has_no_code = kind is ClaimKind.REFACTOR and scoped.group and not scoped.group.changes
    if has_no_code:
        why = losers[-1].reason if losers else "no running system uses them"
        reason = (
            f"nothing shows that this change to templates, assets or data keeps behaviour: {why}"
        )
        next_step = f"if it changes behaviour, add a test that shows how, then: {AGAIN}"
    elif scoped.objection and kind is ClaimKind.ROUTES:
        reason = scoped.objection
        next_step = f"keep it, or say in the commit message that it is removed or moved: {AGAIN}"
    elif scoped.objection:
        reason = f"it is declared, but {scoped.objection}"
        next_step = f"make the change, or reword the message, then: {AGAIN}"
    elif kind is ClaimKind.REFACTOR and not scoped.can_search:
        reason = f"passing tests do not show that behaviour is unchanged, and {unsearched}"
        next_step = f"review it by hand or, if behaviour changes, add a test and then: {AGAIN}"
    elif losers:
        ordered = sorted(losers, key=lambda each: each.level.rank)
        reason = f"no frontier is left: {ordered[0].reason}"
        if ordered[-1].reason != ordered[0].reason:
            reason += f"; at the level {ordered[-1].level}, {ordered[-1].reason}"
        next_step = f"review it by hand, or change {POLICY_PATH} on the default branch"
    elif kind is ClaimKind.FOREIGN:
        reason = "certus cannot read this source, and no test of its own shows what it changes"
        next_step = (
            "add a test that fails without it, in a change that holds no other code, or review it "
            f"by hand: git diff {base[:12]}"
        )
    else:
        reason = "this version of certus cannot prove it"
        next_step = f"review it by hand: git diff {base[:12]}"
    return replace(ClaimState.of(scoped, NoPlan(reason, next_step)), losers=tuple(losers))
