"""The rules that lead from evidence to a verdict, in order.

A run, `certus check` and `certus replay` all call `decide`, so they cannot disagree.

1. Judge each claim by the oracles of its plan. A claim with no plan is judged by its kind.
2. Apply the attacks that were made on its proof.
3. Lower every strong grade to fair if the change pins a difference with `certus pin`.
4. Apply the policy, which is the team's own list of what it will not accept.
5. Leave out the claims that do not apply to this change.
6. Fold the other outcomes into one: the worst of them is the verdict.

Rules 2 to 4 can only lower a result.

An oracle is a pure function from evidence to a judgement. `core/oracles/__init__.py` lists them
all. The one that makes an unexplained difference beside a fix or feature inconclusive is in
`core/oracles/code/side_effects.py`. An attack checks a proved claim: see `core/attacks/`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from certus.core.attacks import challenge
from certus.core.change.policy import Policy
from certus.core.oracles import judge
from certus.core.plans.plan import Plan
from certus.core.values import Value, counted
from certus.core.verdict.challenge import Challenge, lowered
from certus.core.verdict.claim import (
    AGAIN,
    WHOLE_CHANGE,
    Claim,
    ClaimKind,
    Finding,
    Judgement,
    Outcome,
    Retry,
    fold,
)

# A plan, with the evidence of each of its steps by the step's id.
ExecutedPlan = tuple[Plan, Mapping[str, Value]]

# The outcome that each of these kinds of claim has without a plan. Only `FOREIGN` can ever get one.
NEVER_PLANNED = {
    # New code that no route, command or public name reaches yet. It is recorded as debt.
    ClaimKind.PARTIAL: Outcome.PARTIAL,
    # A fix or feature in a language that has no search for its side effects.
    ClaimKind.UNSEARCHED: Outcome.PARTIAL,
    # A route is gone, and the intent does not say so.
    ClaimKind.ROUTES: Outcome.INCONCLUSIVE,
    # The intent declares something that the diff does not hold.
    ClaimKind.DECLARED: Outcome.INCONCLUSIVE,
    # Source changed that certus cannot read, and no test can be about that source alone.
    ClaimKind.FOREIGN: Outcome.INCONCLUSIVE,
}
# These claims only look for faults. If the project has nothing to try one on, it is left out and
# does not make the verdict inconclusive.
MAY_GO_UNTRIED = (ClaimKind.SERVES, ClaimKind.CONTRACT, ClaimKind.BEHAVIOUR)

# Rule 3 is applied like an attack that found a weakness, which lowers strong to fair.
_PINNED = Challenge(weaknesses=("a difference is pinned, which does not show that it is right",))


@dataclass(frozen=True)
class NoPlan:
    """Says why no plan was run for a claim. The outcome follows from the kind of claim."""

    reason: str
    next_step: str | None = None
    # False if the project has nothing that the claim could be tried on.
    applies: bool = True


@dataclass(frozen=True)
class Grounds:
    """Everything that the outcome of one claim rests on."""

    claim: Claim
    # The plan that tried to prove the claim, or the reason why there was none.
    proof: ExecutedPlan | NoPlan
    # The plan that attacked that proof, if one was run.
    attack: ExecutedPlan | None = None


@dataclass(frozen=True)
class Decision:
    """The result of the rules."""

    # One for each claim, in the order given. Claims that are left out have one too.
    judgements: tuple[Judgement, ...]
    # The outcome of the whole run, with its reason and next step.
    conclusion: Judgement


def decide(claims: Sequence[Grounds], policy: Policy, again: str | None = None) -> Decision:
    """Applies every rule to the claims of one run.

    `again` is the command that verifies the change again. It is written into each next step.
    """
    # Rules 1 and 2.
    judgements = [_attacked(judge_claim(each.claim, each.proof), each.attack) for each in claims]
    # Rule 3.
    if any(found.mark == "pinned" for each in judgements for found in each.differences):
        judgements = [lowered(each, [_PINNED]) if each.grade else each for each in judgements]
    # Rule 4.
    judgements = [each if is_left_out(each) else policy.enforced(each) for each in judgements]
    judgements = [_with_command(each, again or "certus verify") for each in judgements]
    # Rules 5 and 6.
    counting = [each for each in judgements if not is_left_out(each)]
    return Decision(tuple(judgements), _conclusion(counting))


def judge_claim(claim: Claim, proof: ExecutedPlan | NoPlan) -> Judgement:
    """Judges one claim by rule 1 alone.

    A run also calls this as it goes, to decide whether to try another plan for the claim.
    """
    if not isinstance(proof, NoPlan):
        return judge(*proof)
    # `--class B` on a change that adds no code makes a claim about "the change" as a whole. There
    # is no code to record as debt, so that claim is inconclusive and not partial.
    is_about_code = claim.subject != WHOLE_CHANGE
    outcome = NEVER_PLANNED.get(claim.kind) if is_about_code else None
    unchecked = Finding(kind="unchecked", subject=claim.subject, message=proof.reason)
    return Judgement(
        outcome=outcome or Outcome.INCONCLUSIVE,
        reason=proof.reason,
        next_step=proof.next_step,
        owes=claim.kind is ClaimKind.PARTIAL and is_about_code,
        findings=(unchecked,) if claim.kind is ClaimKind.UNSEARCHED else (),
        cause=Retry.NOT_APPLICABLE if claim.kind in MAY_GO_UNTRIED and not proof.applies else None,
    )


def is_left_out(judgement: Judgement) -> bool:
    """Says whether the claim had nothing to compare, and so counts neither for nor against."""
    return judgement.cause is Retry.NOT_APPLICABLE


def _attacked(proof: Judgement, attack: ExecutedPlan | None) -> Judgement:
    """Returns the judgement as the attacks on it leave it."""
    return challenge(proof, *attack) if attack else proof


def _with_command(judgement: Judgement, again: str) -> Judgement:
    """Replaces the placeholder `AGAIN` in a judgement's next step with the real command."""
    step = judgement.next_step
    return judgement.model_copy(update={"next_step": step and step.replace(AGAIN, again)})


def _conclusion(judgements: Sequence[Judgement]) -> Judgement:
    """Returns the judgement of the run: that of the first claim with the worst outcome."""
    outcome = fold(each.outcome for each in judgements)
    if outcome is Outcome.PROVED:
        return Judgement(outcome=outcome, reason=f"{counted(len(judgements), 'claim')} proved")
    deciding = (each for each in judgements if each.outcome is outcome)
    return next(deciding, Judgement(outcome=outcome, reason="it makes no claim"))
