"""Plans that were given with `--plan`. Each adds to the claims of the change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from certus.core.errors import UsageError
from certus.core.plans.plan import Plan
from certus.core.plans.proposal import MOST_PLAN_BYTES, Proposal, ProposedClaim
from certus.core.plans.rejection import Rejection
from certus.core.values import suggestion
from certus.core.verdict.claim import Claim, ClaimKind
from certus.core.yaml_file import Lines, load_yaml
from certus.stages.planning.admission import OPEN_ORACLES, PlanAdmission
from certus.stages.planning.claim_state import ClaimState, without_frontier
from certus.stages.planning.claims import ScopedClaim

# The kinds of claim that a plan may state, further to those that the change makes.
_FURTHER = (ClaimKind.FIX, ClaimKind.FEATURE, ClaimKind.REFACTOR, ClaimKind.BEHAVIOUR)


@dataclass(frozen=True)
class PlanFile:
    """A plan as it was read from a file, with a way to find the line of each of its parts."""

    name: str
    proposal: Proposal
    line: Lines

    @classmethod
    def read(cls, path: Path) -> "PlanFile":
        try:
            with path.open("rb") as file:
                content = file.read(MOST_PLAN_BYTES + 1)
        except OSError as error:
            raise UsageError(
                f"the plan {path} cannot be read: {error.strerror}", "start from: certus plan show"
            ) from None
        return cls(str(path), *load_yaml(content, str(path), Proposal, MOST_PLAN_BYTES))


@dataclass(frozen=True)
class Supplied:
    """A supplied plan, completed and validated."""

    file: PlanFile
    # The part of the change whose frontier the plan must keep within.
    scoped: ScopedClaim
    plan: Plan
    rejections: Sequence[Rejection]

    @property
    def adds_anything(self) -> bool:
        """Says whether it has an oracle of its own, and is not just the planner's plan again."""
        return any(each.name in OPEN_ORACLES for each in self.plan.oracles)

    def faults(self) -> list[str]:
        """Returns a message for each rejection, in the order of the file's lines."""
        lines = [(self.file.line(each.at), each) for each in self.rejections]
        return [
            f"{self.file.name}:{line}: {each}; {each.fix}"
            + (f" ({each.redress})" if each.redress else "")
            for line, each in sorted(lines, key=lambda pair: pair[0])
        ]

    def as_further_claim(self, states: Sequence[ClaimState]) -> tuple[ScopedClaim, Plan]:
        """Returns the claim and its plan, under an id that none of these states has."""
        taken, claim = {each.scoped.claim.id for each in states}, self.plan.claim
        while claim.id in taken:
            claim = claim.model_copy(update={"id": f"{claim.id}-plan"})
        return replace(self.scoped, claim=claim), self.plan.model_copy(update={"claim": claim})


def consider(admission: PlanAdmission, file: PlanFile) -> Supplied:
    """Finds the claim and frontier of a plan file, and validates the plan against them."""
    scoped, claim = _find_claim(admission, file, file.proposal.claim)
    if not scoped.can_run_commands:
        raise UsageError(
            f"{file.name}: plans can be supplied only for Python, and {claim.id} is not about that",
            "leave it out, and add a test",
        )
    selection = admission.selection(scoped)
    if not (selection.frontier and selection.frontier.level == file.proposal.frontier.level):
        selection = admission.selection_for_commands(scoped)
    if selection.frontier is None:
        why = without_frontier(scoped, selection.losers, "").judgement.reason
        raise UsageError(f"{file.name}: no plan can be run for {claim.id}: {why}", "leave it out")
    return Supplied(
        file, scoped, *admission.admit(file.proposal, claim, scoped, selection.frontier)
    )


def admit_all(admission: PlanAdmission, files: Sequence[PlanFile]) -> list[Supplied]:
    """Returns the supplied plans that are worth running. Raises UsageError if any is invalid."""
    found = [consider(admission, file) for file in files]
    if faults := [fault for each in found for fault in each.faults()]:
        raise UsageError(
            "\n".join(faults), "correct the plan, and try it with: certus plan validate"
        )
    return [each for each in found if each.adds_anything]


def _find_claim(
    admission: PlanAdmission, file: PlanFile, wanted: ProposedClaim
) -> tuple[ScopedClaim, Claim]:
    """Returns the part of the change that a plan is about, and the claim that it proves.

    The plan either names a claim of the change, or states a further one about changed code.
    """
    place = f"{file.name}:{file.line(['claim'])}"
    by_id = {each.claim.id: each for each in admission.scoped_claims}
    if wanted.id in by_id:
        return by_id[wanted.id], by_id[wanted.id].claim
    if not (wanted.kind in _FURTHER and wanted.kind and wanted.subject and wanted.statement):
        raise UsageError(
            f"{place}: the change makes no claim {wanted.id}; {suggestion(wanted.id, by_id)}",
            f"or state a further one, with subject, statement and kind: {', '.join(_FURTHER)}",
        )
    by_name = {
        name: each
        for each in reversed(admission.scoped_claims)
        if each.claim.kind in _FURTHER and each.group
        for name in each.group.names
    }
    if wanted.subject not in by_name:
        raise UsageError(
            f"{place}: {wanted.subject} is no changed code; {suggestion(wanted.subject, by_name)}",
            f"correct {file.name}",
        )
    claim = Claim(
        id=wanted.id, kind=wanted.kind, subject=wanted.subject, statement=wanted.statement
    )
    return by_name[wanted.subject], claim
