"""What a capability is given besides its inputs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from certus.core.evidence.search import Seed
from certus.core.search_settings import SearchSettings
from certus.core.values import Side, Value
from certus.host.git import Tree
from certus.host.workspace import Workspace
from certus.languages.protocol import (
    Migratable,
    Movable,
    Progress,
    Project,
    Replayable,
    RunsCommands,
    Searchable,
    Servable,
    TracedTwins,
    Twins,
    Typed,
)
from certus.languages.search_protocol import FunctionsRun
from certus.models.consultant import Consultant
from certus.search.changed_lines import Reach
from certus.search.workers import Workers

_T = TypeVar("_T")


@dataclass(frozen=True)
class JobScope:
    """The part of a change that one job is about, for a job that can outlast edits to the rest."""

    paths: frozenset[str]
    # The job's inputs, less whatever such an edit alters without altering the evidence.
    inputs: Value


@dataclass(frozen=True)
class Context:
    side: Side
    tree: Tree
    seed: int
    settings: SearchSettings
    # Called only by a step that has something to run, since the first call installs.
    project: Callable[[], Project]
    twins: Callable[[], Twins]
    progress: Progress
    workspace: Workspace
    consultant: Consultant | None
    # Whether the job may use what earlier runs found. A replay may not.
    uses_cache: bool
    # Tells the cache that, outside the job's scope, its evidence rests on these functions alone.
    rests_only_on: Callable[[FunctionsRun], None]

    def traced(self) -> TracedTwins:
        return self._able(TracedTwins)

    def searchable(self) -> Searchable:
        return self._able(Searchable)

    def replayable(self) -> Replayable:
        return self._able(Replayable)

    def movable(self) -> Movable:
        return self._able(Movable)

    def running_commands(self) -> RunsCommands:
        return self._able(RunsCommands)

    def servable(self) -> Servable:
        return self._able(Servable)

    def migratable(self) -> Migratable:
        return self._able(Migratable)

    def typed(self) -> Typed:
        return self._able(Typed)

    def _able(self, ability: Callable[..., _T]) -> _T:
        """Returns the twins, which must follow the protocol `ability`."""
        twins = self.twins()
        assert isinstance(twins, cast(type, ability)), "no plan asks this of their language"
        return cast(_T, twins)

    @contextlib.contextmanager
    def workers(
        self, sides: Sequence[Side], reach: Reach, seeds: Sequence[Seed]
    ) -> Iterator[Workers]:
        """`sides` are those of its three processes."""
        with contextlib.ExitStack() as stack:
            base, head, other = (
                stack.enter_context(self.searchable().caller(side, reach.watch(side), seeds))
                for side in sides
            )
            yield Workers(base, head, other, self.seed, self.settings)
