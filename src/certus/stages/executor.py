"""Execute: run the steps of validated plans. It knows nothing of classes or claims."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import zip_longest

from certus.capabilities import CAPABILITIES
from certus.capabilities.context import Context
from certus.core.commands import lacking
from certus.core.errors import Blocked, CertusError, OutOfTime
from certus.core.events import Sink, Worked, Working
from certus.core.evidence import Stopped
from certus.core.lowering import runnable
from certus.core.oracles import SIGNATURES
from certus.core.plan import Plan, Step
from certus.core.selectors import select
from certus.core.values import Side, Value, digest
from certus.host.bench import Bench
from certus.host.clock import Clock
from certus.host.folders import scratch_folder
from certus.host.git import Tree
from certus.host.sandbox import Sandbox
from certus.languages.protocol import Project, Twins
from certus.models.consultant import Consultant

Evidence = dict[str, Value]


@dataclass(frozen=True)
class Job:
    """A step with its references filled in: all that decides what it will observe."""

    capability: str
    project: str
    side: Side
    seed: int
    inputs: str

    @property
    def key(self) -> str:
        return digest(
            repr((self.capability, self.project, self.side, self.seed, self.inputs)).encode()
        )


def local_workers() -> ThreadPoolExecutor:
    # At least two, so that the deciding tests need not wait for the whole suite.
    return ThreadPoolExecutor(max(2, min(8, os.cpu_count() or 1)))


class Installs:
    """Each project is installed once, by the first job that needs it."""

    def __init__(self, bench: Bench, projects: Mapping[str, Project]) -> None:
        self._bench, self._projects = bench, projects
        self._locks = {root: threading.Lock() for root in projects}
        self._failures: dict[str, CertusError] = {}
        self.done: dict[str, Twins] = {}

    def project(self, root: str) -> Project:
        return self._projects[root]

    def twins(self, root: str) -> Twins:
        with self._locks[root]:
            if root in self._failures:
                raise self._failures[root]
            if root not in self.done:
                try:
                    with self._bench.working(f"installing {root or 'the project'}"):
                        self.done[root] = self._projects[root].install(self._bench)
                except CertusError as error:
                    self._failures[root] = error
                    raise
            return self.done[root]


class Execution:
    def __init__(
        self, bench: Bench, installs: Installs, workers: Executor, consultant: Consultant | None
    ) -> None:
        self._bench, self.installs, self._workers = bench, installs, workers
        self._consultant = consultant
        self._jobs: dict[str, Future[Value]] = {}

    def run(self, plans: Sequence[Plan]) -> Iterator[tuple[int, Evidence]]:
        """Yield each plan's position and evidence as soon as it has all of it."""
        futures: list[dict[str, Future[Value]]] = [{} for _ in plans]
        waiting = set(range(len(plans)))
        # A step from each plan in turn, so that no claim waits on all of another's.
        steps = [runnable(plan, SIGNATURES) for plan in plans]
        turns = zip_longest(*([(i, step) for step in each] for i, each in enumerate(steps)))
        order = [entry for turn in turns for entry in turn if entry]
        while waiting:
            running = [f for each in futures for f in each.values() if not f.done()]
            progressed = False
            for position, step in order:
                own = futures[position]
                needs = [own.get(reference.step or "") for reference in step.references.values()]
                if step.id not in own and all(each and each.done() for each in needs):
                    own[step.id] = self._submit(plans[position], step, own)
                    progressed = True
            for position in sorted(waiting):
                own = futures[position]
                if len(own) == len(steps[position]) and all(f.done() for f in own.values()):
                    waiting.remove(position)
                    yield position, {id: future.result() for id, future in own.items()}
            if not progressed:
                wait(running, return_when=FIRST_COMPLETED)

    def _submit(
        self, plan: Plan, step: Step, earlier: Mapping[str, Future[Value]]
    ) -> Future[Value]:
        inputs = dict(step.inputs)
        for name, reference in step.references.items():
            source = earlier[reference.step or ""]
            if isinstance(source.result(), Stopped):
                return source
            if lack := lacking(reference.select, source.result()):
                return _stopped(f"{step.id} needs the output of {reference.step}, and {lack}")
            inputs[name] = select(reference.select, source.result())
        environment = plan.environment
        seed = environment.seed + step.repeat
        job = Job(
            step.capability,
            environment.project,
            "head" if step.side == "both" else step.side,
            seed,
            json.dumps(inputs, sort_keys=True),
        )
        if (key := job.key) not in self._jobs:
            label = f"{environment.project}: {step.id}" if environment.project else step.id
            self._jobs[key] = self._workers.submit(self._perform, job, label)
        return self._jobs[key]

    def _perform(self, job: Job, label: str) -> Value:
        bench, capability = self._bench, CAPABILITIES[job.capability]

        def twins() -> Twins:
            found = self.installs.twins(job.project)
            bench.sink(Working(label))
            return found

        context = Context(
            side=job.side,
            tree=bench.trees[job.side],
            seed=job.seed,
            project=lambda: self.installs.project(job.project),
            twins=twins,
            progress=lambda done, total: bench.sink(Working(label, done, total)),
            bench=bench,
            consultant=self._consultant,
        )
        try:
            return capability.run(
                capability.signature.inputs.model_validate_json(job.inputs), context
            )
        except Blocked as error:
            return Stopped(outcome="blocked", cause=error.cause, next_step=error.next_step)
        except OutOfTime as error:
            return Stopped(outcome="inconclusive", cause=error.cause, next_step=error.next_step)
        except OSError as error:
            cause = f"this machine refused: {error}"
            return Stopped(outcome="blocked", cause=cause, next_step="run: certus doctor")
        finally:
            bench.sink(Worked(label))


def _stopped(cause: str) -> Future[Value]:
    future = Future[Value]()
    future.set_result(Stopped(outcome="inconclusive", cause=cause, next_step="correct the plan"))
    return future


@contextlib.contextmanager
def executing(
    trees: dict[Side, Tree],
    projects: Mapping[str, Project],
    sandbox: Sandbox,
    clock: Clock,
    sink: Sink,
    consultant: Consultant | None = None,
) -> Iterator[Execution]:
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        workers = stack.enter_context(local_workers())
        # Unwound first, so that on any error the workers stop and their folder can go.
        stack.callback(workers.shutdown, cancel_futures=True)
        stack.callback(clock.cancel)
        bench = Bench(trees, sandbox, clock, scratch, sink)
        yield Execution(bench, Installs(bench, projects), workers, consultant)
