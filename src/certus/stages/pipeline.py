"""One run, from a request to a signed verdict."""

from dataclasses import dataclass, field
from importlib.metadata import version

from certus.core.claim import Finding, Judgement, Outcome
from certus.core.debt import Debt
from certus.core.errors import Blocked, UsageError
from certus.core.events import Classified, Sink, Warned
from certus.core.policy import POLICY_PATH, Policy
from certus.core.verdict import ModelUse, ProjectEnvironment, RunEnvironment, Stage, Status, Verdict
from certus.host import keys
from certus.host.clock import Clock
from certus.host.folders import keys_folder
from certus.host.git import Repository
from certus.host.sandbox import Sandbox
from certus.host.store import Store, new_run_id
from certus.models import MODELS
from certus.models.consultant import Consultant
from certus.stages.accounts import settle_accounts
from certus.stages.analyze import Analysis, analyze
from certus.stages.consulting import break_ties
from certus.stages.desk import Desk
from certus.stages.executor import executing
from certus.stages.index import index
from certus.stages.rounds import Rounds
from certus.stages.supplied import PlanFile, admit_all
from certus.stages.timeline import Timeline
from certus.stages.trial import Trial
from certus.stages.trigger import Request, Trigger, trigger
from certus.stages.verdict import conclude, differences_of, in_reading_order, publish

_REDUCED = (
    "the code under test ran in a private copy with scrubbed variables, but your files, keys and "
    "network were not hidden from it"
)


def run(request: Request, sink: Sink, clock: Clock | None = None, id: str | None = None) -> Verdict:
    """Raises UsageError for a bad request. All else that is foreseen ends in a verdict."""
    return _Run(request, sink, Timeline(sink), clock or Clock(request.budget), id).to_the_end()


def prepare(request: Request) -> Desk:
    """The stages before anything is run, for a look at the plans."""
    repository = Repository(request.repo)
    repository.use_own_objects()
    triggered = trigger(repository, request)
    return Desk(request, triggered, analyze(triggered, index(triggered), request.change_class))


@dataclass
class _Run:
    """Holds what the stages have produced, since a run that is blocked reports that much."""

    request: Request
    sink: Sink
    timeline: Timeline
    clock: Clock
    id: str | None
    trigger: Trigger | None = None
    analysis: Analysis | None = None
    consultant: Consultant | None = None
    debt: tuple[Debt, ...] = ()
    trials: list[Trial] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    environments: list[ProjectEnvironment] = field(default_factory=list)

    def to_the_end(self) -> Verdict:
        with self.timeline.stage(Stage.TRIGGER):
            repository = Repository(self.request.repo)
            repository.use_own_objects()
            sandbox = sandbox_for(repository)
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
            if self.trigger and self.analysis and self.trials:
                parts = (self.trigger, self.analysis, self.trials, conclusion.outcome)
                self.debt, notes = settle_accounts(*parts)
                self.findings += notes
            verdict = self._verdict(conclusion, sandbox)
            publish(verdict, self.trials, key, Store(repository))
        return verdict

    def _stages(self, repository: Repository, sandbox: Sandbox) -> None:
        stage = self.timeline.stage
        with stage(Stage.TRIGGER):
            files = [PlanFile.read(path) for path in self.request.plans]
            self.trigger = trigger(repository, self.request)
            self.sink(self.trigger.started)
            if sandbox.why_reduced and "reduced-isolation" in self.trigger.policy.forbid:
                cause = f"{sandbox.why_reduced}, and {POLICY_PATH} says `forbid: reduced-isolation`"
                raise Blocked(cause, "get the sandbox working: certus doctor")
        with stage(Stage.INDEX):
            indexed = index(self.trigger)
        with stage(Stage.ANALYZE):
            self.analysis = analyze(self.trigger, indexed, self.request.change_class)
            if self.request.model:
                self.consultant = Consultant(MODELS[self.request.model](), self.clock, self.sink)
                self.analysis = break_ties(self.consultant, self.analysis)
        self.sink(Classified(self.analysis.classification))
        desk = Desk(self.request, self.trigger, self.analysis)
        with stage(Stage.PLAN):
            supplied = admit_all(desk, files)
        proposer = self.consultant
        if sandbox.why_reduced:
            self.sink(Warned(f"isolation is reduced: {sandbox.why_reduced}; see certus doctor"))
            self.findings.append(
                Finding(kind="reduced-isolation", subject="this run", message=_REDUCED)
            )
            if proposer:
                proposer.note("it was asked for no plan or input, which only the sandbox may run")
                proposer = None
        parts = (self.trigger.trees, indexed.projects, sandbox, self.clock, self.sink)
        with executing(*parts, self.consultant) as execution:
            has_model = self.consultant is not None
            rounds = Rounds(execution, self.timeline, self.sink, supplied, has_model, proposer)
            self.analysis, self.trials = rounds.run(desk)
        for _, twins in sorted(execution.installs.done.items()):
            self.environments.append(twins.environment)
            self.findings += twins.findings

    def _verdict(self, conclusion: Judgement, sandbox: Sandbox) -> Verdict:
        triggered, analysis, model = self.trigger, self.analysis, self.consultant
        classification = analysis.classification if analysis else None
        findings = [
            *(finding for trial in self.trials for finding in trial.judgement.findings),
            *(analysis.findings if analysis else ()),
            *(triggered.findings if triggered else ()),
            *self.findings,
            *(model.notes if model else ()),
        ]
        return Verdict.model_validate(
            {
                "run": self.id or new_run_id(),
                "base": triggered and triggered.started.base,
                "head": triggered and triggered.started.head,
                "title": triggered.title if triggered else "",
                "again": triggered and triggered.again,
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
                "debt": self.debt,
                "environment": RunEnvironment(
                    certus=version("certus-verify"),
                    isolation=sandbox.isolation,
                    seed=self.request.seed,
                    recipe=triggered.recipe_hash if triggered else None,
                    policy=triggered.policy if triggered else Policy(),
                    python=self.request.python,
                    model=ModelUse(name=model.name, cost=model.cost) if model else None,
                    carried=triggered.recipe.carry if triggered else (),
                    projects=tuple(self.environments),
                ),
            }
        )


def sandbox_for(repository: Repository) -> Sandbox:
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
