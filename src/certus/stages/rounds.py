"""Frontier, plan, execute and judge, in rounds, until no other plan could settle a claim."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from certus.core.attacks import challenge
from certus.core.claim import ClaimKind, Finding, Judgement, Outcome
from certus.core.events import Classified, Judged, Sink
from certus.core.evidence import Stopped
from certus.core.oracles import judge
from certus.core.plan import Plan
from certus.core.verdict import ClaimResult, Stage, Status
from certus.stages.analyze import Analysis
from certus.stages.challenger import CHALLENGE_VALIDATOR, CHALLENGERS, Target, make_challenge
from certus.stages.claims import Obligation, derive
from certus.stages.executor import Evidence, Execution
from certus.stages.frontier import select_frontier
from certus.stages.graph import Group
from certus.stages.planner import VALIDATOR, Brief, make_plan, rejected, unplanned
from certus.stages.steps import Attempt
from certus.stages.timeline import Timeline
from certus.stages.trigger import Request, Trigger


@dataclass(frozen=True)
class Trial:
    """A claim as it was last judged."""

    obligation: Obligation
    judgement: Judgement
    plan: Plan | None = None
    evidence: Evidence = field(default_factory=dict)
    # The plan that attacked its proof.
    challenge: tuple[Plan, Evidence] | None = None

    @property
    def plans(self) -> list[tuple[Plan, Evidence]]:
        own = [(self.plan, self.evidence)] if self.plan else []
        return [*own, self.challenge] if self.challenge else own

    @property
    def result(self) -> ClaimResult:
        return ClaimResult(
            **dict(self.obligation.claim),
            outcome=self.judgement.outcome,
            grade=self.judgement.grade,
            reason=self.judgement.reason,
            shown=self.judgement.shown,
            next_step=self.judgement.next_step,
            plan=self.plan.hash() if self.plan else None,
            challenge=self.challenge[0].hash() if self.challenge else None,
            frontier=self.plan.frontier if self.plan else None,
        )


@dataclass(frozen=True)
class Rounds:
    request: Request
    trigger: Trigger
    execution: Execution
    timeline: Timeline
    sink: Sink

    def run(self, analysis: Analysis) -> tuple[Analysis, list[Trial]]:
        trials = self._settle(analysis)
        if revised := _revise(analysis, trials):
            # Jobs that the new claims share with the old are not run again.
            analysis = revised
            self.sink(Classified(analysis.classification))
            trials = self._settle(analysis)
        trials = self._challenge(analysis, trials)
        # A claim with nothing to compare says nothing, for the change or against it.
        moot = [trial for trial in trials if trial.judgement.cause == "moot"]
        trials = [trial for trial in trials if trial.judgement.cause != "moot"]
        notes = [
            Finding(
                kind="not-compared", subject=t.obligation.claim.subject, message=t.judgement.reason
            )
            for t in moot
            if t.obligation.group
            and any(each.base and each.head for each in t.obligation.group.main)
        ]
        self._mark(trials)
        return replace(analysis, findings=(*analysis.findings, *notes)), trials

    def _settle(self, analysis: Analysis) -> list[Trial]:
        with self.timeline.stage(Stage.ANALYZE):
            obligations = derive(analysis)
        trials = self._round(analysis, obligations, "first")
        for attempt, is_due in _LATER_ATTEMPTS.items():
            due = [i for i, trial in enumerate(trials) if is_due(trial, analysis)]
            later = self._round(analysis, [obligations[i] for i in due], attempt)
            for position, trial in zip(due, later, strict=True):
                if _says_more(trial, attempt):
                    trials[position] = trial
        return trials

    def _round(
        self, analysis: Analysis, obligations: Sequence[Obligation], attempt: Attempt
    ) -> list[Trial]:
        request, again, stage = self.request, self.trigger.again, self.timeline.stage
        with stage(Stage.FRONTIER):
            frontiers = [select_frontier(each) for each in obligations]
        trials: dict[int, Trial] = {}
        plans: dict[int, Plan] = {}
        with stage(Stage.PLAN):
            for position, (obligation, frontier) in enumerate(
                zip(obligations, frontiers, strict=True)
            ):
                if frontier is None:
                    trials[position] = Trial(
                        obligation, unplanned(obligation, again, self.trigger.started.base)
                    )
                    self.timeline.mark(
                        Stage.FRONTIER, Status.INCONCLUSIVE, trials[position].judgement.reason
                    )
                    continue
                brief = Brief(obligation, analysis, request.budget, request.seed, again, attempt)
                plan = make_plan(brief, frontier)
                if rejections := VALIDATOR.validate(plan):
                    trials[position] = Trial(obligation, rejected(rejections[0]))
                    self.timeline.mark(Stage.PLAN, Status.FAILED, trials[position].judgement.reason)
                else:
                    plans[position] = plan
        positions = list(plans)
        with stage(Stage.EXECUTE):
            for finished, evidence in self.execution.run(list(plans.values())):
                position = positions[finished]
                with stage(Stage.JUDGE):
                    plan = plans[position]
                    trial = Trial(obligations[position], judge(plan, evidence), plan, evidence)
                trials[position] = trial
                if trial.judgement.cause is None and not _is_open_to_attack(trial):
                    self.sink(Judged(trial.result))
        return [trials[position] for position in range(len(obligations))]

    def _challenge(self, analysis: Analysis, trials: Sequence[Trial]) -> list[Trial]:
        request, stage, trials = self.request, self.timeline.stage, list(trials)
        plans: dict[int, Plan] = {}
        with stage(Stage.PLAN):
            for position, trial in enumerate(trials):
                if not (trial.plan and _is_open_to_attack(trial)):
                    continue
                obligation = trial.obligation
                beside = (t for t in trials if t.obligation.project == obligation.project)
                evidence = {id: seen for t in (*beside, trial) for id, seen in t.evidence.items()}
                brief = Brief(
                    obligation, analysis, request.budget, request.seed, self.trigger.again
                )
                plan = make_challenge(Target(brief, trial.plan, trial.judgement, evidence))
                if plan and (rejections := CHALLENGE_VALIDATOR.validate(plan)):
                    trials[position] = Trial(obligation, rejected(rejections[0]))
                    self.timeline.mark(Stage.PLAN, Status.FAILED, trials[position].judgement.reason)
                elif plan:
                    plans[position] = plan
        with stage(Stage.EXECUTE):
            for finished, evidence in self.execution.run(list(plans.values())):
                position, plan = list(plans.items())[finished]
                with stage(Stage.JUDGE):
                    left = challenge(trials[position].judgement, plan, evidence)
                trials[position] = replace(
                    trials[position], judgement=left, challenge=(plan, evidence)
                )
                self.sink(Judged(trials[position].result))
        return trials

    def _mark(self, trials: Sequence[Trial]) -> None:
        stops = [
            each
            for trial in trials
            for _, evidence in trial.plans
            for each in evidence.values()
            if isinstance(each, Stopped)
        ]
        for stop in sorted(stops, key=lambda each: each.outcome):
            self.timeline.mark(Stage.EXECUTE, Status(stop.outcome), stop.cause)
        with self.timeline.stage(Stage.JUDGE):
            for outcome, status in _JUDGE_STATUS.items():
                for trial in trials:
                    if trial.judgement.outcome is outcome:
                        self.timeline.mark(Stage.JUDGE, status, trial.judgement.reason)


_JUDGE_STATUS = {
    Outcome.REFUTED: Status.FAILED,
    Outcome.BLOCKED: Status.BLOCKED,
    Outcome.INCONCLUSIVE: Status.INCONCLUSIVE,
}


def _is_open_to_attack(trial: Trial) -> bool:
    return trial.judgement.outcome is Outcome.PROVED and trial.obligation.claim.kind in CHALLENGERS


def _says_more(trial: Trial, attempt: Attempt) -> bool:
    """Finding no other reproduction adds nothing to what the first attempt said."""
    judgement = trial.judgement
    if trial.obligation.claim.kind not in (ClaimKind.FIX, ClaimKind.FEATURE):
        return True
    return judgement.outcome is Outcome.PROVED or (attempt == "search" and bool(judgement.shown))


def _needs_search(trial: Trial, analysis: Analysis) -> bool:
    """A fix or feature that no test shows may be shown by an example, or by a mended crash."""
    group, kind = trial.obligation.group, trial.obligation.claim.kind
    declared = kind is ClaimKind.FIX and (analysis.fixes or analysis.corrected)
    wanted = bool(declared) or (kind is ClaimKind.FEATURE and trial.obligation.new)
    return wanted and bool(group and group.changes) and trial.judgement.cause == "green-on-base"


def _needs_whole_suite(trial: Trial, analysis: Analysis) -> bool:
    if trial.judgement.cause == "unsettled":
        return True
    # The fix may be for a test that was there, and red, all along.
    declared = trial.obligation.claim.kind is ClaimKind.FIX and (
        analysis.fixes or analysis.corrected
    )
    return bool(declared) and trial.judgement.cause == "green-on-base"


_LATER_ATTEMPTS: dict[Attempt, Callable[[Trial, Analysis], bool]] = {
    "repeats": lambda trial, _: trial.judgement.cause == "unconfirmed",
    "search": _needs_search,
    "whole-suite": _needs_whole_suite,
}


def _revise(analysis: Analysis, trials: Sequence[Trial]) -> Analysis | None:
    """Take as refactors the groups that execution shows to be no part of a fix or feature."""
    if analysis.corrected:
        return None
    deciding = [t for t in trials if t.obligation.claim.kind in (ClaimKind.FIX, ClaimKind.FEATURE)]

    def groups(cause: str) -> list[Group]:
        found = (t.obligation.group for t in deciding if t.judgement.cause == cause)
        return [
            g for g in found if g and g in analysis.graph.groups and not analysis.facts.novelties(g)
        ]

    if not analysis.fixes and (green := groups("green-on-base")):
        return analysis.as_refactors(green, "the change's tests all pass on BASE")
    proved = any(trial.judgement.outcome is Outcome.PROVED for trial in deciding)
    if proved and (beside := groups("not-reached")):
        return analysis.as_refactors(beside, "no test that turned green runs it")
    return None
