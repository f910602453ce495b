"""One run, from a request to a signed verdict."""

import contextlib
from dataclasses import dataclass, field
from importlib.metadata import version

from certus.core.claim import Finding, Judgement, Outcome
from certus.core.errors import Blocked, UsageError
from certus.core.events import Classified, Sink, Warned
from certus.core.verdict import ProjectEnvironment, RunEnvironment, Stage, Status, Verdict
from certus.host import keys
from certus.host.bench import Bench
from certus.host.clock import Clock
from certus.host.folders import keys_folder, scratch_folder
from certus.host.git import Repository
from certus.host.sandbox import Sandbox
from certus.host.store import Store, new_run_id
from certus.stages.analyze import Analysis, analyze
from certus.stages.executor import Execution, Installs, local_workers
from certus.stages.index import index
from certus.stages.rounds import Rounds, Trial
from certus.stages.timeline import Timeline
from certus.stages.trigger import Request, Trigger, trigger
from certus.stages.verdict import conclude, differences_of, in_reading_order, publish

_REDUCED = (
    "the code under test ran in a private copy with scrubbed variables, but your files, keys and "
    "network were not hidden from it"
)


def run(request: Request, sink: Sink) -> Verdict:
    """Raises UsageError for a bad request. All else that is foreseen ends in a verdict."""
    return _Run(request, sink, Timeline(sink), Clock(request.budget)).to_the_end()


@dataclass
class _Run:
    """Holds what the stages have produced, since a run that is blocked reports that much."""

    request: Request
    sink: Sink
    timeline: Timeline
    clock: Clock
    trigger: Trigger | None = None
    analysis: Analysis | None = None
    trials: list[Trial] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    environments: list[ProjectEnvironment] = field(default_factory=list)

    def to_the_end(self) -> Verdict:
        with self.timeline.stage(Stage.TRIGGER):
            repository = Repository(self.request.repo)
            repository.use_own_objects()
            sandbox = _sandbox(repository)
            key = keys.signing_key(sandbox.isolation)
        try:
            self._stages(repository, sandbox)
            conclusion = conclude(self.trials)
        except Blocked as error:
            self.timeline.mark(self.timeline.current, Status.BLOCKED, error.cause)
            conclusion = Judgement(
                outcome=Outcome.BLOCKED, reason=error.cause, next_step=error.next_step
            )
        with self.timeline.stage(Stage.VERDICT):
            verdict = self._verdict(conclusion, sandbox)
            publish(verdict, self.trials, key, Store(repository))
        return verdict

    def _stages(self, repository: Repository, sandbox: Sandbox) -> None:
        stage = self.timeline.stage
        with stage(Stage.TRIGGER):
            self.trigger = trigger(repository, self.request)
        self.sink(self.trigger.started)
        with stage(Stage.INDEX):
            indexed = index(self.trigger)
        with stage(Stage.ANALYZE):
            self.analysis = analyze(self.trigger, indexed, self.request.change_class)
        self.sink(Classified(self.analysis.classification))
        if sandbox.why_reduced:
            self.sink(Warned(f"isolation is reduced: {sandbox.why_reduced}; see certus doctor"))
            self.findings.append(
                Finding(kind="reduced-isolation", subject="this run", message=_REDUCED)
            )
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(scratch_folder())
            workers = stack.enter_context(local_workers())
            # Unwound first, so that on any error the workers stop and their folder can go.
            stack.callback(workers.shutdown, cancel_futures=True)
            stack.callback(self.clock.cancel)
            bench = Bench(self.trigger.trees, sandbox, self.clock, scratch, self.sink)
            installs = Installs(bench, indexed.projects)
            execution = Execution(bench, installs, workers)
            rounds = Rounds(self.request, self.trigger, execution, self.timeline, self.sink)
            self.analysis, self.trials = rounds.run(self.analysis)
        for _, twins in sorted(installs.done.items()):
            self.environments.append(twins.environment)
            self.findings += twins.findings

    def _verdict(self, conclusion: Judgement, sandbox: Sandbox) -> Verdict:
        triggered, analysis = self.trigger, self.analysis
        classification = analysis.classification if analysis else None
        findings = [
            *(finding for trial in self.trials for finding in trial.judgement.findings),
            *(analysis.findings if analysis else ()),
            *(triggered.findings if triggered else ()),
            *self.findings,
        ]
        return Verdict.model_validate(
            {
                "run": new_run_id(),
                "base": triggered and triggered.started.base,
                "head": triggered and triggered.started.head,
                "class": classification and classification.change_class,
                "rule": classification and classification.rule,
                "confidence": classification and classification.confidence,
                "verdict": conclusion.outcome,
                "reason": conclusion.reason,
                "next_step": conclusion.next_step,
                "stages": self.timeline.results(),
                "claims": tuple(trial.result for trial in self.trials),
                "differences": differences_of(self.trials),
                "findings": in_reading_order(findings),
                "environment": RunEnvironment(
                    certus=version("certus-verify"),
                    isolation=sandbox.isolation,
                    seed=self.request.seed,
                    recipe=triggered.recipe_hash if triggered else None,
                    carried=triggered.recipe.carry if triggered else (),
                    projects=tuple(self.environments),
                ),
            }
        )


def _sandbox(repository: Repository) -> Sandbox:
    supplied = keys.supplied_key()
    secret = [repository.folder, repository.common_folder, keys_folder()]
    sandbox = Sandbox.detect([*secret, *([supplied] if supplied else [])])
    if supplied and sandbox.why_reduced:
        raise UsageError(
            f"{keys.SUPPLIED} is set and {sandbox.why_reduced}, so the code under test could "
            "read the key",
            "get the sandbox working (certus doctor), or unset it",
        )
    return sandbox
