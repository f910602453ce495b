"""What an attack on a proof can come to. None of it can raise a result."""

from collections.abc import Sequence
from typing import Literal

from certus.core.values import Value
from certus.core.verdict.claim import Finding, Judgement, Outcome


class Objection(Value):
    outcome: Literal[Outcome.REFUTED, Outcome.BLOCKED, Outcome.INCONCLUSIVE]
    reason: str
    next_step: str


class Challenge(Value):
    objection: Objection | None = None
    # Each makes a strong proof fair.
    weaknesses: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()


def doubt(reason: str, next_step: str, shown: Sequence[str] = ()) -> Challenge:
    objection = Objection(outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=next_step)
    return Challenge(objection=objection, shown=tuple(shown))


def lowered(proof: Judgement, challenges: Sequence[Challenge]) -> Judgement:
    """The only way from a challenge to a judgement."""
    findings = (*proof.findings, *(finding for each in challenges for finding in each.findings))
    rank = list(Outcome).index
    objections = [
        (each.objection, each.shown)
        for each in challenges
        if each.objection and rank(each.objection.outcome) < rank(proof.outcome)
    ]
    if objections:
        objection, shown = min(objections, key=lambda each: rank(each[0].outcome))
        update = {**dict(objection), "grade": None, "shown": shown, "findings": findings}
        return proof.model_copy(update=update)
    weaknesses = [weakness for each in challenges for weakness in each.weaknesses]
    shown = (*proof.shown, *(line for each in challenges for line in each.shown), *weaknesses)
    grade = "fair" if weaknesses and proof.grade == "strong" else proof.grade
    return proof.model_copy(update={"grade": grade, "shown": shown, "findings": findings})
