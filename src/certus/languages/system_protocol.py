"""What certus asks of a language in order to run one twin as a system, such as a server."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from pydantic import TypeAdapter

from certus.core.change.deployment import System
from certus.core.evidence.journeys import Act
from certus.core.evidence.system_run import Boot
from certus.core.evidence.test_runs import Trace
from certus.core.evidence.traffic import Reply, Request, Rows
from certus.host.client_mounts import Tool

_T = TypeVar("_T")


class RunningSystem(Protocol):
    """One twin's processes and stores, in a sandbox.

    Its methods raise Blocked if the fault lies with the machine, and not with the project.
    """

    @property
    def system(self) -> System:
        """The description of its processes and stores."""

    @property
    def strays(self) -> Mapping[str, str]:
        """The changed modules that were loaded from outside the twin, and from where."""

    def boot(self) -> Boot:
        """Starts the system, and returns whether it came up, its routes, and what ran meanwhile."""

    def label(self, name: str) -> None:
        """Records all that runs from here on under this name, until the next label is set."""

    def trace(self, label: str) -> Trace:
        """Returns what ran under a label."""

    def send(self, to: str, request: Request) -> Reply:
        """Sends an HTTP request to the participant called `to`, and returns its reply."""

    def run(self, command: str | Sequence[str], files: Mapping[str, str], stdin: str = "") -> Reply:
        """Writes these files, runs a command beside the system, and returns how it ended."""

    def on_terminal(self, act: Act) -> Reply:
        """Starts a command on a terminal, or types into the last one, and returns what it shows.

        The reply's status is -1 for as long as the command runs.
        """

    def use(self, tool: Tool, **order: object) -> Reply:
        """Has one of certus's own clients, such as the browser, make the call in `order`."""

    def ask(self, tool: Tool, answer: TypeAdapter[_T], **order: object) -> _T:
        """Gives an order to one of certus's own clients, and returns its answer as that type."""

    def reaching_out(self) -> AbstractContextManager[None]:
        """Lets the system reach the hosts that were asked for, within the block and only there."""

    def mark(self) -> None:
        """Takes the present contents of the stores as the state from which every visit starts."""

    def changes(self) -> Rows:
        """Returns what has been stored since `mark`, and puts the stores back as they were then."""
