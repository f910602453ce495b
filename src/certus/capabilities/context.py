"""What a capability is given besides its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.protocol import Progress, Project, Twins


@dataclass(frozen=True)
class Context:
    side: Side
    tree: Tree
    seed: int
    # Called only by a step that has something to run, since the first call installs.
    project: Callable[[], Project]
    twins: Callable[[], Twins]
    progress: Progress
