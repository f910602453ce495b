"""The execute stage: runs the steps of validated plans. It knows nothing of classes or claims."""

import contextlib
import json
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from certus.core.errors import OutOfTime
from certus.core.events import Sink
from certus.core.evidence.test_runs import Stopped
from certus.core.oracles import SIGNATURES
from certus.core.plans.commands import lacking
from certus.core.plans.expand_steps import runnable
from certus.core.plans.plan import Plan, Step
from certus.core.plans.selectors import select
from certus.core.search_settings import SearchSettings
from certus.core.values import Value
from certus.host.budget import Clock
from certus.host.sandbox import Sandbox
from certus.host.storage.folders import scratch_folder
from certus.host.workspace import Workspace
from certus.languages.protocol import Project
from certus.models.consultant import Consultant
from certus.stages.analysis.trigger import Trigger
from certus.stages.execution import order
from certus.stages.execution.evidence_format import is_cacheable
from certus.stages.execution.job_runner import Job, JobRunner, LocalJobRunner, stopped
from certus.stages.execution.resuming import ResumingJobRunner
from certus.stages.execution.workers import Workers

_T = TypeVar("_T")

# What the steps of one plan observed, by step id.
Evidence = dict[str, Value]
# Work that needs one plan after another. It yields a plan, and is sent that plan's evidence. It may
# also yield a condition to wait for, which must hold once no other plan is under way.
Course = Generator[Plan | Callable[[], bool], Evidence, _T]


def local_width() -> int:
    """Returns how many jobs this machine runs at once."""
    # At least two, so that a claim's own tests need not wait for the whole suite to end.
    return max(2, os.cpu_count() or 1)


@dataclass
class _UnderWay:
    """A plan, with the evidence of the steps that have ended and the jobs of those begun."""

    plan: Plan
    steps: list[Step]
    evidence: Evidence = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)


class Execution:
    """Runs the plans of one run in parallel. A job that several plans need is run once."""

    def __init__(self, runner: JobRunner, clock: Clock, width: int, search: SearchSettings) -> None:
        self.runner, self.clock, self._search = runner, clock, search
        self._workers = Workers(runner, clock, width)
        self.finished: dict[Job, Value] = {}
        # Every job that was asked for, and those of them that wait for a worker.
        self._turns: dict[Job, order.Turn] = {}
        self._ready: dict[Job, order.Turn] = {}
        self._plans: list[_UnderWay] = []
        # The evidence of every job that the budget left no time for, once it has run out.
        self._too_late: Stopped | None = None

    @property
    def is_cut_short(self) -> bool:
        """Says whether the budget ran out while there was work to do."""
        return self._too_late is not None

    @property
    def is_repeatable(self) -> bool:
        """Says whether a second run would give the same evidence for every job so far."""
        return not self.is_cut_short and all(map(is_cacheable, self.finished.values()))

    @property
    def so_far(self) -> list[tuple[Plan, Evidence]]:
        """Every plan that has begun, with the evidence of those of its steps that have ended."""
        return [(each.plan, each.evidence) for each in self._plans]

    def awaits(self, step: Step) -> bool:
        """Says whether a plan that has begun holds this step, and lacks its evidence."""
        return any(step.id not in each.evidence and step in each.steps for each in self._plans)

    def close(self) -> None:
        self._workers.close()

    def run(self, plans: Sequence[Plan]) -> Iterator[tuple[int, Evidence]]:
        """Yields each plan's position and evidence, as soon as all its steps have ended."""

        def course(plan: Plan) -> Course[Evidence]:
            return (yield plan)

        return self.follow([course(each) for each in plans])

    def follow(self, courses: Sequence[Course[_T]]) -> Iterator[tuple[int, _T]]:
        """Runs the courses side by side, and yields each one's position and result as it ends."""
        # What each course waits for, or None before it has begun.
        waiting: dict[int, _UnderWay | Callable[[], bool] | None]
        waiting = dict.fromkeys(range(len(courses)))
        while waiting:
            due = [position for position, awaited in waiting.items() if self._has_come(awaited)]
            for position in due:
                course, awaited = courses[position], waiting[position]
                try:
                    if isinstance(awaited, _UnderWay):
                        asked = course.send({e.id: awaited.evidence[e.id] for e in awaited.steps})
                    else:
                        asked = next(course)
                except StopIteration as end:
                    del waiting[position]
                    yield position, end.value
                else:
                    waiting[position] = self._begin(asked) if isinstance(asked, Plan) else asked
            if not due:
                self._work()

    def _begin(self, plan: Plan) -> _UnderWay:
        self._plans.append(begun := _UnderWay(plan, runnable(plan, SIGNATURES)))
        return begun

    def _has_come(self, awaited: _UnderWay | Callable[[], bool] | None) -> bool:
        if not isinstance(awaited, _UnderWay):
            return awaited is None or awaited()
        while self._advance(awaited):
            pass
        return len(awaited.evidence) == len(awaited.steps)

    def _work(self) -> None:
        """Gives idle workers a job each, and waits briefly for one to end or time to run out."""
        workers = self._workers
        while self._ready and len(workers.running) < workers.width and self.clock.left:
            running = (self._turns[each] for each in workers.running)
            job = order.next_job(self._ready, running, workers.width)
            workers.start(job, self._ready.pop(job).label)
        self.finished.update(workers.ended())
        try:
            self.clock.check()
        except OutOfTime as error:
            self._too_late = stopped(error)

    def _advance(self, begun: _UnderWay) -> bool:
        """Queues the steps whose inputs are there, and says whether any step has newly ended."""
        known = len(begun.evidence)
        for step in (each for each in begun.steps if each.id not in begun.evidence):
            needs = (reference.step for reference in step.references.values())
            if step.id not in begun.jobs and all(each in begun.evidence for each in needs):
                made = self._job_of(begun.plan, step, begun.evidence)
                if isinstance(made, Stopped):
                    begun.evidence[step.id] = made
                else:
                    begun.jobs[step.id] = made
                    self._queue(made, step, begun)
            if (job := begun.jobs.get(step.id)) and (
                evidence := self.finished.get(job, self._too_late)
            ) is not None:
                begun.evidence[step.id] = evidence
        return len(begun.evidence) > known

    def _queue(self, job: Job, step: Step, begun: _UnderWay) -> None:
        cost = order.cost_of(begun.steps)
        if job not in self._turns:
            label = f"{job.project}: {step.id}" if job.project else step.id
            self._turns[job] = self._ready[job] = order.Turn(label, cost, order.is_suite(step))
        elif (turn := self._ready.get(job)) and cost < turn.cost:
            self._ready[job] = replace(turn, cost=cost)

    def _job_of(self, plan: Plan, step: Step, earlier: Evidence) -> Job | Stopped:
        """Fills in a step's inputs from earlier steps.

        If a step that it refers to was stopped, or lacks the output, this step is stopped too.
        """
        inputs = dict(step.inputs)
        for name, reference in step.references.items():
            source = earlier[reference.step or ""]
            if isinstance(source, Stopped):
                return source
            if lack := lacking(reference.select, source):
                cause = f"{step.id} needs the output of {reference.step}, and {lack}"
                return Stopped(outcome="inconclusive", cause=cause, next_step="correct the plan")
            inputs[name] = select(reference.select, source)
        return Job(
            step.capability,
            plan.environment.project,
            "head" if step.side == "both" else step.side,
            plan.environment.seed + step.repeat,
            json.dumps(inputs, sort_keys=True),
            self._search,
            is_repeat=bool(step.repeat),
        )


@contextlib.contextmanager
def executing(
    trigger: Trigger,
    projects: Mapping[str, Project],
    sandbox: Sandbox,
    clock: Clock,
    sink: Sink,
    search: SearchSettings,
    consultant: Consultant | None = None,
    cluster: str | None = None,
    uses_cache: bool = True,
) -> Iterator[Execution]:
    """Yields an Execution with a scratch folder and threads, and clears both away on exit."""
    with contextlib.ExitStack() as stack:
        workspace = Workspace(
            trigger.trees, sandbox, clock, stack.enter_context(scratch_folder(clock)), sink
        )
        repository = trigger.trees["head"].repository.common_folder
        stack.enter_context(workspace.store.between_runs(repository, clock))
        local_runner = LocalJobRunner(workspace, projects, trigger.recipe, consultant, uses_cache)
        runner: JobRunner = local_runner
        width = local_width()
        if cluster:
            from certus.stages.execution.cluster import connected

            runner = remote = stack.enter_context(connected(cluster, local_runner))
            width = max(width, remote.width)
        elif uses_cache and not trigger.recipe.carry:
            runner = ResumingJobRunner(local_runner)
        # It is closed first on the way out, so the workers stop before their folder is removed.
        execution = stack.enter_context(contextlib.closing(Execution(runner, clock, width, search)))
        yield execution
        if isinstance(runner, ResumingJobRunner):
            if execution.is_cut_short:
                runner.keep(execution.finished)
            else:
                runner.forget()
