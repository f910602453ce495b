"""Execute: run the steps of validated plans. It knows nothing of classes or claims."""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import zip_longest

from certus.capabilities import CAPABILITIES
from certus.capabilities.context import Context
from certus.core.errors import Blocked, CertusError, OutOfTime
from certus.core.events import Worked, Working
from certus.core.evidence import Stopped
from certus.core.plan import Plan, Step
from certus.core.selectors import select
from certus.core.values import Side, Value, digest
from certus.host.bench import Bench
from certus.languages.protocol import Project, Twins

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
    def __init__(self, bench: Bench, installs: Installs, workers: Executor) -> None:
        self._bench, self._installs, self._workers = bench, installs, workers
        self._jobs: dict[str, Future[Value]] = {}

    def run(self, plans: Sequence[Plan]) -> Iterator[tuple[int, Evidence]]:
        """Yield each plan's position and evidence as soon as it has all of it."""
        futures: list[dict[str, Future[Value]]] = [{} for _ in plans]
        waiting = set(range(len(plans)))
        # A step from each plan in turn, so that no claim waits on all of another's.
        turns = zip_longest(*([(i, step) for step in plan.steps] for i, plan in enumerate(plans)))
        order = [entry for turn in turns for entry in turn if entry]
        while waiting:
            running = [f for each in futures for f in each.values() if not f.done()]
            progressed = False
            for position, step in order:
                own = futures[position]
                needs = [own.get(reference.step) for reference in step.references.values()]
                if step.id not in own and all(each and each.done() for each in needs):
                    own[step.id] = self._submit(plans[position], step, own)
                    progressed = True
            for position in sorted(waiting):
                own = futures[position]
                if len(own) == len(plans[position].steps) and all(f.done() for f in own.values()):
                    waiting.remove(position)
                    yield position, {id: future.result() for id, future in own.items()}
            if not progressed:
                wait(running, return_when=FIRST_COMPLETED)

    def _submit(
        self, plan: Plan, step: Step, earlier: Mapping[str, Future[Value]]
    ) -> Future[Value]:
        inputs = dict(step.inputs)
        for name, reference in step.references.items():
            source = earlier[reference.step].result()
            if isinstance(source, Stopped):
                return earlier[reference.step]
            inputs[name] = select(reference.select, source)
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
            found = self._installs.twins(job.project)
            bench.sink(Working(label))
            return found

        context = Context(
            side=job.side,
            tree=bench.trees[job.side],
            seed=job.seed,
            project=lambda: self._installs.project(job.project),
            twins=twins,
            progress=lambda done, total: bench.sink(Working(label, done, total)),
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
