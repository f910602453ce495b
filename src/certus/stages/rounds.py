"""Runs the frontier, plan, execute and judge stages, until no other plan could settle a claim.

A round takes a claim through those four stages once, and no claim's rounds wait for another's.
`Rounds.run` gives their order, and `verdict.retries` says when a claim needs another.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from certus.core.events import Classified, Judged, Sink
from certus.core.evidence.test_runs import Stopped
from certus.core.oracles import SIGNATURES
from certus.core.plans.plan import Plan, Step
from certus.core.plans.rejection import MOST_REFUSALS, Rejection
from certus.core.plans.validator import controlled
from certus.core.verdict.claim import ClaimKind, Finding, Judgement, Outcome, Retry
from certus.core.verdict.rules import ExecutedPlan, decide, is_left_out
from certus.core.verdict.verdict import Stage, Status
from certus.models.consultant import Consultant
from certus.stages.analysis.analyze import Analysis
from certus.stages.challenge.choose import CHALLENGE_VALIDATOR, attack_on, make_challenge
from certus.stages.challenge.proof import Proof
from certus.stages.execution.executor import Course, Evidence, Execution
from certus.stages.planning import model_proposals
from certus.stages.planning.admission import PlanAdmission
from certus.stages.planning.claim_state import OWN, SUPPLIED, ClaimState, rejected, without_frontier
from certus.stages.planning.claims import ScopedClaim
from certus.stages.planning.draft import PlanInputs
from certus.stages.planning.supplied_plans import Supplied
from certus.stages.timeline import Timeline
from certus.stages.verdict.retries import (
    LATER_ATTEMPTS,
    may_be_fixes,
    needs_search,
    revise,
    supersedes,
)

_T = TypeVar("_T")


@dataclass(frozen=True)
class RoundsResult:
    """The judged claims and their conclusion, with the analysis, which may have been revised."""

    analysis: Analysis
    states: list[ClaimState]
    # The claims that turned out not to apply to this change.
    left_out: list[ClaimState]
    conclusion: Judgement


@dataclass(frozen=True)
class Rounds:
    """Takes the claims of one change through as many rounds as they need."""

    execution: Execution
    timeline: Timeline
    sink: Sink
    supplied: Sequence[Supplied]
    # Whether there is a model to read the differences that a search finds.
    has_model: bool
    # That model, if the plans and inputs that it proposes may be run.
    proposer: Consultant | None

    def run(self, admission: PlanAdmission) -> RoundsResult:
        """Settles every claim, attacks the proofs, and applies the verdict rules."""
        admission = self._with_tested_refactors_as_fixes(admission)
        admission = self._with_untested_fixes_as_refactors(admission)
        states = self._settle(admission)
        if revised := revise(admission.analysis, states):
            # Jobs that the new claims share with the old are not run again.
            admission = PlanAdmission(admission.request, admission.trigger, revised)
            self.sink(Classified(revised.classification))
            states = self._settle(admission)
        states = self._challenge(admission, states)
        with self.timeline.stage(Stage.JUDGE):
            decision = decide(
                [each.grounds for each in states], admission.trigger.policy, admission.trigger.again
            )
        decided = [
            replace(state, judgement=judgement)
            for state, judgement in zip(states, decision.judgements, strict=True)
        ]
        left_out = [each for each in decided if is_left_out(each.judgement)]
        counting = [each for each in decided if not is_left_out(each.judgement)]
        notes = _not_compared(left_out)
        self._mark_stages(counting)
        for each in counting:
            self.sink(Judged(each.result, each.judgement.differences))
        analysis = replace(admission.analysis, findings=(*admission.analysis.findings, *notes))
        return RoundsResult(analysis, counting, left_out, decision.conclusion)

    def _with_tested_refactors_as_fixes(self, admission: PlanAdmission) -> PlanAdmission:
        """Reclassifies a refactor as a fix if its tests prove one, whatever the intent says."""
        analysis = admission.analysis
        if not (groups := may_be_fixes(analysis)):
            return admission
        as_fixes = PlanAdmission(admission.request, admission.trigger, analysis.as_fixes(groups))
        fixes = [
            as_fixes.inputs_for(each)
            for each in as_fixes.scoped_claims
            if each.claim.kind is ClaimKind.FIX and each.group in groups
        ]
        tried = self._follow([self._round(as_fixes, each) for each in fixes])
        proved = [
            state.scoped.group for state in tried if state.judgement.outcome is Outcome.PROVED
        ]
        if not proved:
            return admission
        revised = analysis.as_fixes([each for each in groups if each in proved])
        self.sink(Classified(revised.classification))
        return PlanAdmission(admission.request, admission.trigger, revised)

    def _with_untested_fixes_as_refactors(self, admission: PlanAdmission) -> PlanAdmission:
        """Reclassifies a guessed fix whose tests pass on BASE, before it is searched as a fix.

        Left to the end, its code would be searched twice. Another's plan may yet prove the fix.
        """
        analysis = admission.analysis
        if self.supplied or self.proposer:
            return admission
        guessed = [
            admission.inputs_for(each)
            for each in admission.scoped_claims
            if each.claim.kind is ClaimKind.FIX and not analysis.is_meant_as_fix(each.group)
        ]
        tried = self._follow([self._round(admission, each) for each in guessed]) if guessed else []
        if not (revised := revise(analysis, [e for e in tried if e.lacks_a_reproduction])):
            return admission
        self.sink(Classified(revised.classification))
        return PlanAdmission(admission.request, admission.trigger, revised)

    def _settle(self, admission: PlanAdmission) -> list[ClaimState]:
        """Judges every claim: by the planner's attempts, then supplied plans, then a model's."""
        with self.timeline.stage(Stage.ANALYZE):
            scoped_claims = admission.scoped_claims
        with self.timeline.stage(Stage.FRONTIER):
            for each in scoped_claims:
                admission.selection(each)

        def course(scoped: ScopedClaim) -> Course[ClaimState]:
            state = yield from self._attempts(admission, scoped)
            self._show(admission, (yield from self._attack_early(admission, state)))
            return state

        states = self._follow([course(each) for each in scoped_claims])
        states = [_with_refusals(each, admission) for each in self._with_supplied(states)]
        if self.proposer:
            states = [self._with_model(self.proposer, admission, state) for state in states]
        return [self._with_reproduction(admission, state, states) for state in states]

    def _with_reproduction(
        self, admission: PlanAdmission, state: ClaimState, states: Sequence[ClaimState]
    ) -> ClaimState:
        """Judges a behaviour claim again if a supplied or model's plan has proved its change.

        The claim lacked a test that shows its differences, and that plan stands in for one.
        """
        scoped = state.scoped
        is_unshown = state.judgement.cause is Retry.NEEDS_REPRODUCTION and state.planner == OWN
        if not (scoped.claim.kind is ClaimKind.BEHAVIOUR and is_unshown):
            return state
        for each in states:
            if each.scoped.group == scoped.group and (proof := each.reproduction):
                inputs = replace(admission.inputs_for(scoped), reproduction=proof)
                return self._follow([self._round(admission, inputs)])[0]
        return state

    def _attempts(self, admission: PlanAdmission, scoped: ScopedClaim) -> Course[ClaimState]:
        """Judges a claim by the planner's first attempt, and by each later one that it needs."""
        state = yield from self._round(admission, admission.inputs_for(scoped))
        for attempt, is_due in LATER_ATTEMPTS.items():
            if is_due(state, admission.analysis):
                later = yield from self._round(admission, admission.inputs_for(scoped, attempt))
                state = later if supersedes(later, attempt) else state
        return state

    def _round(self, admission: PlanAdmission, inputs: PlanInputs) -> Course[ClaimState]:
        """Plans, runs and judges a claim once.

        A claim whose frontier could not be run gets another round, at a lower level.
        """
        scoped = inputs.scoped
        with self.timeline.stage(Stage.FRONTIER):
            selection = admission.selection(scoped)
        with self.timeline.stage(Stage.PLAN):
            if selection.frontier is None:
                state = without_frontier(scoped, selection.losers, admission.trigger.started.base)
                if not scoped.owes and state.judgement.cause is not Retry.NOT_APPLICABLE:
                    self.timeline.mark(Stage.FRONTIER, Status.INCONCLUSIVE, state.judgement.reason)
                return state
            plan, rejections = admission.own(inputs, selection.frontier)
        if rejections:
            return self._report_rejection(rejected(scoped, rejections[:1]))
        state = self._judged(scoped, plan, (yield plan))
        if state.judgement.cause is Retry.TRY_LOWER_LEVEL:
            admission.give_up(plan, state.judgement)
            return (yield from self._round(admission, inputs))
        return state

    def _attack_early(self, admission: PlanAdmission, state: ClaimState) -> Course[ClaimState]:
        """Runs the attack on a proof while other claims are still being worked on.

        The verdict rests on `_challenge` alone, which then finds its jobs done. An attack waits
        for the steps that it borrows from other claims, so as not to be made twice. But it stops
        waiting at half of the budget, since they may never end.
        """
        execution, clock = self.execution, self.execution.clock
        plan, borrowed = self._attack_plan(admission, state, execution.so_far)

        def may_start() -> bool:
            return clock.left < clock.budget / 2 or not any(map(execution.awaits, borrowed))

        if not may_start():
            yield may_start
            plan, _ = self._attack_plan(admission, state, execution.so_far)
        if plan and not CHALLENGE_VALIDATOR.validate(plan, admission.trigger.policy):
            return replace(state, challenge=(plan, (yield plan)))
        return state

    def _show(self, admission: PlanAdmission, state: ClaimState) -> None:
        """Shows a claim while others are still being worked on, unless it may yet be replaced."""
        if state.judgement.cause is None or state.judgement.outcome is Outcome.REFUTED:
            trigger = admission.trigger
            with self.timeline.stage(Stage.JUDGE):
                (judgement,) = decide([state.grounds], trigger.policy, trigger.again).judgements
            self.sink(Judged(replace(state, judgement=judgement).result, judgement.differences))

    def _follow(self, courses: Sequence[Course[_T]]) -> list[_T]:
        """Runs the courses side by side, and returns their results in the same order."""
        with self.timeline.stage(Stage.EXECUTE):
            results = dict(self.execution.follow(courses))
        return [results[position] for position in range(len(courses))]

    def _execute(self, plans: Mapping[int, Plan]) -> Iterator[tuple[int, Evidence]]:
        """Runs the plans, and yields each one's key and evidence as it ends."""
        positions = list(plans)
        with self.timeline.stage(Stage.EXECUTE):
            for finished, evidence in self.execution.run(list(plans.values())):
                yield positions[finished], evidence

    def _judged(self, scoped: ScopedClaim, plan: Plan, evidence: Evidence) -> ClaimState:
        with self.timeline.stage(Stage.JUDGE):
            return ClaimState.of(scoped, (plan, evidence))

    def _run_other_plan(
        self, scoped: ScopedClaim, plan: Plan, planner: str, earlier: Sequence[Rejection] = ()
    ) -> ClaimState:
        """Runs and judges a plan that was supplied, or that a model proposed."""
        ((_, evidence),) = self._execute({0: plan})
        state = self._judged(scoped, plan, evidence)
        return replace(state, planner=planner, rejections=tuple(earlier))

    def _report_rejection(self, state: ClaimState) -> ClaimState:
        """Marks the plan stage as failed for this claim, and returns the state unchanged."""
        self.timeline.mark(Stage.PLAN, Status.FAILED, state.judgement.reason)
        return state

    def _with_supplied(self, own: Sequence[ClaimState]) -> list[ClaimState]:
        """Runs the supplied plans, and returns the states with their results.

        A plan that tells BASE from HEAD takes the place of its claim's own plan, if that found no
        reproduction. Any other plan adds a claim, so it cannot hide a bad outcome.
        """
        states = list(own)
        for each in self.supplied:
            waiting = [
                position
                for position, state in enumerate(states)
                if state.scoped.claim == each.plan.claim and state.lacks_a_reproduction
            ]
            if waiting and controlled(each.plan, SIGNATURES):
                states[waiting[0]] = self._run_other_plan(each.scoped, each.plan, SUPPLIED)
            else:
                states.append(self._run_other_plan(*each.as_further_claim(states), SUPPLIED))
        return states

    def _with_model(
        self, model: Consultant, admission: PlanAdmission, state: ClaimState
    ) -> ClaimState:
        """Asks the model for help with an inconclusive claim, and returns the claim's state.

        For a refactor it proposes inputs for the search. For a fix or feature it proposes a plan.
        """
        scoped, claim = state.scoped, state.scoped.claim
        if state.judgement.outcome is not Outcome.INCONCLUSIVE or state.planner == SUPPLIED:
            return state
        if not scoped.can_run_commands:
            return state
        if not (frontier := admission.selection_for_commands(scoped).frontier):
            return state
        if claim.kind is ClaimKind.REFACTOR:
            with self.timeline.stage(Stage.PLAN):
                seeds = model_proposals.propose_inputs(model, admission, state, frontier)
            again = admission.inputs_for(scoped, "first", seeds)
            return self._follow([self._round(admission, again)])[0] if seeds else state
        if not needs_search(state, admission.analysis):
            return state
        with self.timeline.stage(Stage.PLAN):
            proposed = model_proposals.propose_plan(model, admission, state, frontier)
        if proposed is None:
            return state
        plan, rejections = proposed
        if plan is None:
            return self._report_rejection(rejected(scoped, rejections, model.name))
        tried = self._run_other_plan(scoped, plan, model.name, rejections)
        if tried.judgement.outcome is Outcome.PROVED and controlled(plan, SIGNATURES):
            return tried
        # What a model expects may be wrong, so its plan can never refute.
        model.note(f"its plan for {claim.id} proved nothing: {tried.judgement.reason}")
        return state

    def _challenge(
        self, admission: PlanAdmission, judged: Sequence[ClaimState]
    ) -> list[ClaimState]:
        """Runs the attacks on each proof, and returns the states with the attacks' evidence."""
        states = list(judged)
        plans: dict[int, Plan] = {}
        own = [(each.plan, each.evidence) for each in states if each.plan and each.planner == OWN]
        with self.timeline.stage(Stage.PLAN):
            for position, state in enumerate(states):
                if not (plan := self._attack_plan(admission, state, own)[0]):
                    continue
                if rejections := CHALLENGE_VALIDATOR.validate(plan, admission.trigger.policy):
                    states[position] = self._report_rejection(
                        rejected(state.scoped, rejections[:1])
                    )
                else:
                    plans[position] = plan
        for position, evidence in self._execute(plans):
            states[position] = replace(states[position], challenge=(plans[position], evidence))
        return states

    def _attack_plan(
        self, admission: PlanAdmission, state: ClaimState, others: Sequence[ExecutedPlan]
    ) -> tuple[Plan | None, Sequence[Step]]:
        """Returns the plan of the attack on a proof, if any, and the steps that it borrows."""
        attack = attack_on(state, admission.analysis, self.has_model)
        if not (attack and state.plan and (wanted := admission.request.settings.attacks)):
            return None, ()
        project = state.plan.environment.project
        beside = [each for each in others if each[0].environment.project == project]
        with self.timeline.stage(Stage.PLAN):
            inputs = admission.inputs_for(state.scoped)
            proof = Proof(inputs, state.plan, state.judgement, state.evidence, beside)
            return make_challenge(attack, proof, wanted), proof.borrowed

    def _mark_stages(self, states: Sequence[ClaimState]) -> None:
        """Sets the status of the execute and judge stages from the claims' final states."""
        stops = [
            each
            for state in states
            for _, evidence in state.plans
            for each in evidence.values()
            if isinstance(each, Stopped)
        ]
        for stop in sorted(stops, key=lambda each: each.outcome):
            self.timeline.mark(Stage.EXECUTE, Status(stop.outcome), stop.cause)
        with self.timeline.stage(Stage.JUDGE):
            for outcome, status in _JUDGE_STATUS.items():
                for state in states:
                    if state.judgement.outcome is outcome:
                        self.timeline.mark(Stage.JUDGE, status, state.judgement.reason)


_JUDGE_STATUS = {
    Outcome.REFUTED: Status.FAILED,
    Outcome.BLOCKED: Status.BLOCKED,
    Outcome.INCONCLUSIVE: Status.INCONCLUSIVE,
}


def _not_compared(left_out: Sequence[ClaimState]) -> list[Finding]:
    """Returns a finding for each claim that was left out, unless its code is on one side only."""
    return [
        Finding(
            kind="not-compared", subject=state.scoped.claim.subject, message=state.judgement.reason
        )
        for state in left_out
        if (group := state.scoped.group) is None
        or any(each.base and each.head for each in group.main)
    ]


def _with_refusals(state: ClaimState, admission: PlanAdmission) -> ClaimState:
    """Adds the rejections of plans that the caller proposed for this claim before the run.

    After MOST_REFUSALS rejected plans, a claim that still lacks a reproduction is unplannable.
    """
    own = [each for each in admission.request.refused if each.claim == state.scoped.claim.id]
    rejections = tuple(rejection for each in own for rejection in each.rejections)
    if len(own) >= MOST_REFUSALS and state.lacks_a_reproduction and state.planner == OWN:
        return rejected(state.scoped, rejections, SUPPLIED)
    return replace(state, rejections=(*rejections, *state.rejections))
