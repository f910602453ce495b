"""One twin as a running system."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from certus.core.drive import Boot
from certus.core.evidence import Trace
from certus.core.system import System
from certus.core.traffic import Reply, Request, Rows


class Rig(Protocol):
    """Its methods raise Blocked if the machine fails it."""

    @property
    def system(self) -> System: ...

    @property
    def strays(self) -> Mapping[str, str]: ...

    def boot(self) -> Boot: ...

    def label(self, name: str) -> None:
        """What runs from now on is traced under this name."""

    def trace(self, label: str) -> Trace: ...

    def send(self, to: str, request: Request) -> Reply: ...

    def run(self, command: str | Sequence[str], files: Mapping[str, str]) -> Reply: ...

    def mark(self) -> None:
        """Take the stores as they are now for the start of every visit."""

    def changes(self) -> Rows:
        """What has been stored since the mark. The stores are then put back."""
