"""Runs jobs on this machine, for a local run or as a worker of a cluster."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, TypeVar

from certus.capabilities import CAPABILITIES
from certus.capabilities.context import Context
from certus.core.change.recipe import Recipe
from certus.core.errors import Blocked, OutOfTime
from certus.core.events import Worked, Working
from certus.core.evidence.test_runs import Stopped
from certus.core.masking import Mask, mask_json, mask_urls
from certus.core.search_settings import SearchSettings
from certus.core.values import Side, Value
from certus.core.verdict.claim import Finding
from certus.core.verdict.verdict import ProjectEnvironment
from certus.host import credentials
from certus.host.once import Once
from certus.host.workspace import Workspace
from certus.languages.protocol import Project, Twins
from certus.models.consultant import Consultant
from certus.stages.execution.evidence_format import is_cacheable, read_evidence, stored_form
from certus.stages.execution.job_keys import JobKeys
from certus.stages.execution.result_entry import ResultEntry

_V = TypeVar("_V", bound=Value)


@dataclass(frozen=True)
class Job:
    """A step with its inputs filled in. Equal jobs are run only once in a run."""

    capability: str
    project: str
    side: Side
    seed: int
    # JSON text, so that a job can be hashed.
    inputs: str
    search: SearchSettings
    # A repeat is run to see whether the result varies, so it is never answered from the cache.
    is_repeat: bool = False


class Installed(Value):
    """The environment that a project was installed in, and the findings of the install."""

    environment: ProjectEnvironment
    findings: tuple[Finding, ...]


class JobRunner(Protocol):
    """Runs jobs, on this machine or on a cluster."""

    def perform(self, job: Job, label: str) -> Value:
        """Returns the job's evidence, or `Stopped` if it was blocked or ran out of time.

        `label` names the job in progress events.
        """

    @property
    def installed(self) -> Mapping[str, Installed]:
        """The projects that have been installed so far, by name."""


def stopped(error: Blocked | OutOfTime) -> Stopped:
    """Returns the evidence of a job that this error ended."""
    outcome = "blocked" if isinstance(error, Blocked) else "inconclusive"
    return Stopped.model_validate(
        {"outcome": outcome, "cause": error.cause, "next_step": error.next_step}
    )


def _masked(value: _V, mask: Callable[[str], str]) -> _V:
    """Returns a copy of the value with `mask` applied to its text."""
    return value.model_validate_json(json.dumps(mask_json(value.as_json(), mask)))


@dataclass(frozen=True)
class LocalJobRunner:
    """Runs jobs in one workspace, and caches their evidence. Several threads may call it."""

    workspace: Workspace
    projects: Mapping[str, Project]
    recipe: Recipe
    consultant: Consultant | None = None
    uses_cache: bool = True
    _install_once: Once[Twins] = field(default_factory=Once)
    # The twins of each project whose install has succeeded.
    _twins: dict[str, Twins] = field(default_factory=dict)

    @property
    def installed(self) -> dict[str, Installed]:
        found = {
            name: Installed(environment=each.environment, findings=tuple(each.findings))
            for name, each in list(self._twins.items())
        }
        return {name: _masked(self._without_tokens(e), mask_urls) for name, e in found.items()}

    def twins(self, name: str) -> Twins:
        """Returns a project's twins. The first job to ask installs them, while the others wait."""
        return self._install_once(name, lambda: self._install(name))

    def _install(self, name: str) -> Twins:
        with self.workspace.working(f"installing {name or 'the project'}"):
            self._twins[name] = self.projects[name].install(self.workspace)
        return self._twins[name]

    def perform(self, job: Job, label: str) -> Value:
        try:
            entry = self._cache_entry(job)
            if entry and (content := entry.recall()):
                return read_evidence(job.capability, content)
            evidence = self._run_capability(job, label, entry)
            if entry and is_cacheable(evidence):
                entry.keep(stored_form(evidence))
            return evidence
        except (Blocked, OutOfTime) as error:
            return self._without_tokens(_masked(stopped(error), mask_urls))
        except OSError as error:
            return stopped(Blocked(f"this machine refused: {error}", "run: certus doctor"))
        finally:
            self.workspace.sink(Worked(label))

    def _run_capability(self, job: Job, label: str, entry: ResultEntry | None) -> Value:
        workspace, capability = self.workspace, CAPABILITIES[job.capability]

        def twins() -> Twins:
            found = self.twins(job.project)
            workspace.sink(Working(label))
            return found

        context = Context(
            side=job.side,
            tree=workspace.trees[job.side],
            seed=job.seed,
            settings=job.search,
            project=lambda: self.projects[job.project],
            twins=twins,
            progress=lambda done, total: workspace.sink(Working(label, done, total)),
            workspace=workspace,
            consultant=self.consultant,
            uses_cache=self.uses_cache,
            rests_only_on=entry.rests_only_on if entry else lambda functions: None,
        )
        inputs = capability.signature.inputs.model_validate_json(job.inputs)
        return self._without_tokens(capability.run(inputs, context))

    @cached_property
    def _tokens(self) -> list[str]:
        """The user's tokens that a twin may have seen, in its install or in a carried file."""
        folder = self.workspace.trees["head"].repository.folder
        return credentials.users_tokens(folder / path for path in self.recipe.carry)

    def _without_tokens(self, value: _V) -> _V:
        """Returns the value with the user's tokens masked.

        A token whose text is also in the commits is left as it is, because it may be part of a
        test's id or path.
        """
        text = value.model_dump_json(exclude_defaults=True) if self._tokens else ""
        found = [each for each in self._tokens if each in text and not self._is_committed(each)]
        return _masked(value, Mask(found)) if found else value

    def _is_committed(self, token: str) -> bool:
        """Says whether the text occurs in either side's commit hash, paths or files."""
        pattern = re.sub(r"[+.]", r"[\g<0>]", token)
        return any(
            token in tree.commit or any(token in path for path in tree) or tree.grep(pattern)
            for tree in self.workspace.trees.values()
        )

    def _cache_entry(self, job: Job) -> ResultEntry | None:
        """Returns the place of a job's evidence in the cache, or None if the job is not cached."""
        is_fresh = job.is_repeat or self.recipe.carry or not self.uses_cache
        if is_fresh or job.project not in self.projects:
            return None
        capability, parts = CAPABILITIES[job.capability], {}
        if capability.scope:
            scope = capability.scope(capability.signature.inputs.model_validate_json(job.inputs))
            job = replace(job, inputs=scope.inputs.model_dump_json())
            parts = self._keys.parts_outside(job.project, scope.paths)
        if (commits := self._keys.of(capability.reuse, job.side, job.inputs, parts)) is None:
            return None
        environment, isolation = (
            self.twins(job.project).environment,
            self.workspace.sandbox.isolation,
        )
        return ResultEntry([job, self.recipe, isolation, environment, commits], parts)

    @cached_property
    def _keys(self) -> JobKeys:
        return JobKeys(self.workspace.trees, self.projects)
