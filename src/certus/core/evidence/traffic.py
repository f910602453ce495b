"""Describes what is sent to a running system, and what comes back. No reply is trusted."""

import re
from typing import Literal

from pydantic import Field

from certus.core.evidence.calls import Ending
from certus.core.evidence.journeys import Act
from certus.core.values import Value

# Stands for a test's temporary folder. It is emptied before each visit.
SCRATCH = "/tmp/visit"


class Request(Value):
    """An HTTP request to one participant of the system."""

    method: str = Field(pattern=r"^[A-Z]+$")
    # The path and query, as they go over the wire.
    target: str = Field(pattern=r"^/[!-~]*$")
    headers: dict[str, str] = Field(default_factory=dict)
    body: str = ""
    # The participant that receives it. None means the outermost.
    to: str | None = None
    # The reply that a test got to this request. Later requests may repeat a value from `answer`.
    status: int = 0
    answer: str = ""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


class Invocation(Value):
    """One run of a command of the project."""

    argv: tuple[str, ...] = Field(min_length=1)
    # The files in SCRATCH that it was given.
    files: dict[str, str] = Field(default_factory=dict)
    stdin: str = ""


Call = Request | Invocation | Act


class Visit(Value):
    """Calls that one client makes in order, on stores that start out the same each time."""

    calls: tuple[Call, ...]
    origin: Literal["test", "new-test", "guess", "journey", "contract"] = "test"
    # The test or the journey.
    source: str = ""
    logged_in: bool = False
    # Whether the calls were altered from their origin.
    varied: bool = False
    # Whether a value in it has another type than in its origin.
    mistyped: bool = False
    # Whether a command was given changed source to read, so that its input differs by side.
    reads_the_change: bool = False

    @property
    def is_valid(self) -> bool:
        """Whether a difference or an agreement on this visit says anything about the change."""
        return not (self.mistyped or self.reads_the_change)


class Fault(Value):
    """An error in the running system."""

    error: str
    # Whether the sandbox may be to blame: a setting, a package or the network is not there.
    of_environment: bool = False


class Reply(Value):
    """What one call to the system gave back."""

    ending: Ending = "returned"
    # The HTTP status, or a command's exit code.
    status: int = 0
    headers: tuple[tuple[str, str], ...] = ()
    # For a command, its standard output.
    body: str = ""
    stderr: str = ""
    written: dict[str, str] = Field(default_factory=dict)
    fault: Fault | None = None
    sql: tuple[str, ...] = ()
    # For a step of a journey: what was expected and not seen.
    unmet: str = ""
    # A PNG, in base64.
    screenshot: str = Field(
        default="", pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
    )

    @property
    def is_digest(self) -> bool:
        """Says whether the body is a size and hash that stand in for a long or binary one."""
        return bool(re.fullmatch(r"<\d+ bytes, \w+>", self.body))

    def header(self, name: str) -> str:
        """Returns the first header with this name, which must be in lower case, or else ""."""
        return next((value for key, value in self.headers if key.lower() == name), "")


class Insertion(Value):
    """Extra requests to send just before one of a test's own."""

    position: int
    recorded: Request
    calls: tuple[Request, ...]


# The rows of a database, by table. Each row is a JSON object.
Rows = dict[str, tuple[str, ...]]
