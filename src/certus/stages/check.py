"""Re-check a stored run offline: its signature, its hashes, and that its verdict follows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from certus.capabilities import CAPABILITIES
from certus.core.attacks import challenge
from certus.core.attestation import Envelope, Statement, subjects, unseal
from certus.core.claim import Judgement, Outcome, fold
from certus.core.errors import NotAuthentic
from certus.core.evidence import Stopped
from certus.core.oracles import judge
from certus.core.plan import Plan, Step
from certus.core.validator import Validator
from certus.core.values import Value
from certus.core.verdict import ClaimResult, Verdict
from certus.host.store import ENVELOPE, VERDICT, StoredRun
from certus.stages.challenger import CHALLENGE_VALIDATOR
from certus.stages.planner import VALIDATOR


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    key_id: str


def check(run: StoredRun, trusted: Sequence[Ed25519PublicKey], allow_reduced: bool) -> Checked:
    try:
        statement, key_id = unseal(Envelope.model_validate_json(run.read(ENVELOPE)), trusted)
        signed = statement.predicate.verdict
        _require(json.loads(run.read(VERDICT)) == signed, f"{VERDICT} is not what was signed")
        verdict = Verdict.model_validate_json(json.dumps(signed))
        _require(statement.subject == subjects(verdict), "the statement names other commits")
        outcomes = [_recompute(claim, statement, run) for claim in verdict.claims]
    except (ValueError, KeyError, RecursionError) as error:
        first_line = str(error).partition("\n")[0]
        raise NotAuthentic(
            f"the run is damaged, or from a later version of certus: {first_line}",
            "run certus verify again, or upgrade certus",
        ) from None
    # A run that was stopped before it had claims says nothing about the change.
    stopped = not outcomes and verdict.verdict is Outcome.BLOCKED
    _require(
        stopped or fold(outcomes) is verdict.verdict, "the verdict does not follow from its claims"
    )
    if verdict.environment.isolation == "reduced" and not allow_reduced:
        raise NotAuthentic(
            "the run was made without the sandbox, so the code under test could read the key",
            "accept it all the same with --allow-reduced",
        )
    return Checked(verdict, key_id)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise NotAuthentic(otherwise, "run certus verify again")


def _recompute(claim: ClaimResult, statement: Statement, run: StoredRun) -> Outcome:
    def opened(name: str, validator: Validator) -> tuple[Plan, dict[str, Value]]:
        plan = Plan.model_validate_json(run.object(name))
        same = all(getattr(claim, field) == value for field, value in plan.claim)
        _require(same, f"the plan of {claim.id} is for another claim")
        _require(not validator.validate(plan), f"the plan of {claim.id} is not valid")
        hashes = statement.predicate.evidence[name]
        return plan, {step.id: _evidence(step, run.object(hashes[step.id])) for step in plan.steps}

    found = Judgement(outcome=Outcome.INCONCLUSIVE, reason="")
    if claim.plan:
        found = judge(*opened(claim.plan, VALIDATOR))
    if claim.challenge:
        found = challenge(found, *opened(claim.challenge, CHALLENGE_VALIDATOR))
    for own, signed in ((found.outcome, claim.outcome), (found.grade, claim.grade)):
        _require(own == signed, f"the evidence makes {claim.id} {own}, not {signed}")
    return found.outcome


def _evidence(step: Step, content: bytes) -> Value:
    stored = json.loads(content)
    if "stopped" in stored:
        return Stopped.model_validate_json(json.dumps(stored["stopped"]))
    kind = CAPABILITIES[step.capability].signature.evidence
    return kind.model_validate_json(json.dumps(stored["observed"]))
