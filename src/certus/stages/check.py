"""Re-check a stored run offline: its signature, its hashes, and that its verdict follows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from certus.core.attacks import challenge
from certus.core.errors import NotAuthentic
from certus.core.lowering import runnable
from certus.core.oracles import SIGNATURES, judge
from certus.core.plan import Plan
from certus.core.policy import Policy
from certus.core.validator import Validator
from certus.core.verdict.attestation import Envelope, Statement, subjects, unseal
from certus.core.verdict.claim import ClaimKind, Judgement, Outcome, fold
from certus.core.verdict.verdict import ClaimResult, Verdict
from certus.host.store import ENVELOPE, VERDICT, StoredRun
from certus.stages.challenger import CHALLENGE_VALIDATOR
from certus.stages.claims import WHOLE_CHANGE
from certus.stages.executor import Evidence
from certus.stages.planner import VALIDATOR
from certus.stages.results import read_evidence
from certus.stages.trial import DEFERRED

Record = tuple[Plan, Evidence]


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    key_id: str
    # For each claim, its plan and then the plan that attacked it, as far as it has them.
    records: list[list[Record]]


def check(run: StoredRun, trusted: Sequence[Ed25519PublicKey], allow_reduced: bool) -> Checked:
    try:
        statement, key_id = unseal(Envelope.model_validate_json(run.read(ENVELOPE)), trusted)
        signed = statement.predicate.verdict
        _require(json.loads(run.read(VERDICT)) == signed, f"{VERDICT} is not what was signed")
        verdict = Verdict.model_validate_json(json.dumps(signed))
        _require(statement.subject == subjects(verdict), "the statement names other commits")
        policy = verdict.environment.policy
        records = [_opened(claim, statement, run, policy) for claim in verdict.claims]
        for claim, own in zip(verdict.claims, records, strict=True):
            found = recompute(claim, own, policy)
            for made, said in ((found.outcome, claim.outcome), (found.grade, claim.grade)):
                _require(made == said, f"the evidence makes {claim.id} {made}, not {said}")
    except (ValueError, KeyError, RecursionError) as error:
        first_line = str(error).partition("\n")[0]
        raise NotAuthentic(
            f"the run is damaged, or from a later version of certus: {first_line}",
            "run certus verify again, or upgrade certus",
        ) from None
    outcomes = [claim.outcome for claim in verdict.claims]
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
    return Checked(verdict, key_id, records)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise NotAuthentic(otherwise, "run certus verify again")


def _opened(
    claim: ClaimResult, statement: Statement, run: StoredRun, policy: Policy
) -> list[Record]:
    def opened(name: str, validator: Validator) -> Record:
        plan = Plan.model_validate_json(run.object(name))
        same = all(getattr(claim, field) == value for field, value in plan.claim)
        _require(same, f"the plan of {claim.id} is for another claim")
        _require(not validator.validate(plan, policy), f"the plan of {claim.id} is not valid")
        hashes, steps = statement.predicate.evidence[name], runnable(plan, SIGNATURES)
        return plan, {
            step.id: read_evidence(step.capability, run.object(hashes[step.id])) for step in steps
        }

    own = [opened(claim.plan, VALIDATOR)] if claim.plan else []
    return [*own, opened(claim.challenge, CHALLENGE_VALIDATOR)] if own and claim.challenge else own


def recompute(claim: ClaimResult, records: Sequence[Record], policy: Policy) -> Judgement:
    found = Judgement(outcome=Outcome.INCONCLUSIVE, reason=claim.reason)
    if records:
        found = judge(*records[0])
    elif claim.kind is ClaimKind.PARTIAL and claim.subject != WHOLE_CHANGE:
        found = DEFERRED
    for attack in records[1:]:
        found = challenge(found, *attack)
    return policy.enforced(found)
