"""The state of a run, computed from its events alone so that resuming gives the same state."""

from collections import defaultdict
from dataclasses import dataclass, field

from certus.core.model_cost import Cost
from constatar.core import events
from constatar.core.errors import Blocked, Failure, IntegrityViolation
from constatar.core.events import Event
from constatar.core.evidence import Evidence
from constatar.core.plan import INTEGRATION, Check, Unit


@dataclass(frozen=True)
class Refusal:
    """Why work was not accepted, with the evidence if a check refused it."""

    failure: Failure
    evidence: Evidence | None = None

    @property
    def check(self) -> Check | None:
        return self.evidence.check if self.evidence else None


@dataclass
class UnitState:
    """How far one unit has come."""

    started: bool = False
    # The commit from which the unit started.
    base: str | None = None
    # The evidence that its red-first tests failed before the work.
    red: Evidence | None = None
    # The tests that `test_list_cmd` named before the work.
    listed: tuple[str, ...] | None = None
    spawns: int = 0
    # The commit from which the next attempt continues.
    work: str | None = None
    # The commit on the unit's own branch.
    kept: str | None = None
    # Fingerprints of its executors' messages and reasoning.
    said: set[str] = field(default_factory=set)
    # The finished attempt that no check has refused so far.
    candidate: events.Worked | None = None
    passed: dict[Check, Evidence] = field(default_factory=dict)
    # Why the last attempt was refused.
    refusal: Refusal | None = None
    integrated: events.Integrated | None = None
    done: events.UnitDone | None = None
    # The fields below are reset when a halted run is resumed, which grants new attempts and budget.
    refusals: list[Refusal] = field(default_factory=list)
    # The last commit that a check refused.
    refused_work: str | None = None
    # Why the merge failed: a conflict, or a check on the merged commit.
    merge_refusal: Refusal | None = None
    conflict: events.Conflict | None = None
    ruling: events.ConflictRuled | None = None
    failed: events.UnitFailed | None = None
    spent: Cost = field(default_factory=Cost)

    def is_verified(self, unit: Unit) -> bool:
        return bool(self.candidate) and all(check in self.passed for check in unit.verify.checks)

    def final_refusal(self, unit: Unit) -> Refusal | None:
        """Returns the refusal that ends the unit, or None if it may have another attempt."""
        if not self.refusals:
            return None
        last = self.refusals[-1]
        again = last.failure.kind.mendable and len(self.refusals) < unit.attempts
        return None if again else last

    def begin(self, event: events.UnitStarted) -> None:
        if event.base != self.base or event.afresh:
            self.work = self.refusal = None
        self.started, self.base = True, event.base
        self.kept = None if event.afresh else self.kept
        self.red = self.listed = self.candidate = self.integrated = None

    def worked(self, event: events.Worked) -> None:
        self.work, self.passed = event.commit or self.work, {}
        self.kept = event.commit if event.changed else self.kept
        self.said.update(event.said)
        if event.failure is None:
            self.candidate = event
        elif not issubclass(event.failure.kind, Blocked):
            # If the agent left refused work unchanged, the evidence against that work still
            # applies.
            earlier = self.refusal if event.commit and event.commit == self.refused_work else None
            self._refuse(Refusal(event.failure, earlier.evidence if earlier else None))

    def checked(self, evidence: Evidence) -> None:
        if evidence.failure:
            self.refused_work = self.work
            self._refuse(Refusal(evidence.failure, evidence))
        elif evidence.check == "red-first":
            self.red = evidence
        else:
            self.passed[evidence.check] = evidence

    def _refuse(self, refusal: Refusal) -> None:
        self.candidate, self.refusal = None, refusal
        self.refusals.append(refusal)
        # Work that tampered with the tests is discarded, so the next attempt starts clean.
        if refusal.failure.kind is IntegrityViolation:
            self.work = None

    def reset_after_halt(self) -> None:
        """Resets the unit's attempts, spending and failures when a halted run is resumed."""
        if self.failed and not self.candidate:
            # The user may have fixed their branch, so the unit starts again from its tip.
            self.started = False
        self.refusals, self.spent = [], Cost()
        self.refused_work = self.merge_refusal = self.conflict = self.ruling = self.failed = None


@dataclass
class RunState:
    start: events.RunStarted | None = None
    units: defaultdict[str, UnitState] = field(default_factory=lambda: defaultdict(UnitState))
    certus: events.CertusOptions = field(default_factory=events.CertusOptions)
    last_done: events.UnitDone | None = None
    end: events.RunHalted | events.RunDone | None = None
    cost: Cost = field(default_factory=Cost)  # of the whole run
    spent: Cost = field(default_factory=Cost)  # since the last halt; the limits apply to this

    def apply(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                self.start, self.certus = event, event.certus
                self.units.update({unit.name: UnitState() for unit in event.plan.units})
            case events.RunResumed():
                self.certus = self.certus.model_copy(
                    update=event.certus.model_dump(exclude_none=True)
                )
                if self.end:
                    self.end, self.spent = None, Cost()
                    for each in self.units.values():
                        each.reset_after_halt()
            case events.RunHalted() | events.RunDone():
                self.end = event
            case events.Surprise() | events.Checked(ad_hoc=True):
                pass
            case _:
                self._apply_to(self.units[event.unit.removesuffix(INTEGRATION)], event)

    def _apply_to(self, unit: UnitState, event: Event) -> None:
        if isinstance(event, events.Ended):
            self.cost, self.spent = self.cost + event.cost, self.spent + event.cost
            unit.spent += event.cost
        match event:
            case events.UnitStarted():
                unit.begin(event)
                # A sibling's merge may hold the work that this unit has just given up.
                for each in self.units.values():
                    each.integrated = None
            case events.TestsListed():
                unit.listed = event.names
            case events.Spawned():
                unit.spawns += 1
            case events.Worked():
                unit.worked(event)
            case events.Checked(of=None):
                unit.checked(event.evidence)
            case events.Checked(evidence=evidence) if evidence.failure:
                unit.merge_refusal = Refusal(evidence.failure, evidence)
            case events.Conflict():
                unit.conflict, unit.merge_refusal = event, Refusal(event.failure)
            case events.ConflictRuled():
                unit.ruling = event
            case events.Integrated():
                unit.integrated = event
            case events.UnitDone():
                unit.done = self.last_done = event
            case events.UnitFailed():
                unit.failed = event
