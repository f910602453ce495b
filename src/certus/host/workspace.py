"""What one run works with: the two trees, the sandbox, the clock and a place to put things."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from certus.core.events import Sink, Worked, Working
from certus.core.values import Side
from certus.host.budget import Clock
from certus.host.git import Tree
from certus.host.sandbox import Sandbox
from certus.host.storage.twin_store import TwinStore


@dataclass(frozen=True)
class Workspace:
    """The trees, sandbox, clock, scratch folder and sink for events that one run's jobs share."""

    trees: dict[Side, Tree]
    sandbox: Sandbox
    clock: Clock
    scratch: Path
    sink: Sink
    store: TwinStore = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "store", TwinStore(self.scratch, self.sandbox.isolation == "full"))

    def new_folder(self) -> Path:
        """Returns a new, empty folder, which is removed with the run's scratch folder."""
        return Path(tempfile.mkdtemp(dir=self.scratch, prefix=""))

    @contextlib.contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Emits events that say that a task is under way for as long as the block runs."""
        self.sink(Working(task))
        try:
            yield
        finally:
            self.sink(Worked(task))
