"""What a search for differences is asked, and the evidence that it gives."""

from typing import Literal

from pydantic import Field

from certus.core.calls import Ending
from certus.core.coverage import Span
from certus.core.evidence import Trace
from certus.core.values import Side, Value

# Whether a difference may decide a claim and, if not, why not.
Standing = Literal["valid", "guessed", "invalid", "private", "wording", "internal"]


class Subject(Value):
    """A changed symbol, and what must run for its change to have been tried."""

    module: str
    name: str
    public: bool = False
    new: bool = False
    # All of a function, on each side that has it.
    body: dict[Side, Span] = Field(default_factory=dict)
    changed: tuple[Span, ...] = ()
    # Changed too, and gated on another platform or version.
    elsewhere: tuple[Span, ...] = ()
    # BASE's statements that HEAD lacks.
    removed: tuple[Span, ...] = ()
    # For what acts through other code, as a constant does: HEAD's functions that use it.
    users: dict[str, Span] = Field(default_factory=dict)

    @property
    def qualified(self) -> str:
        return ".".join(filter(None, [self.module, self.name]))

    def watched(self, side: Side) -> list[Span]:
        spans = [*self.changed, *self.users.values()] if side == "head" else [*self.removed]
        return spans + ([self.body[side]] if side in self.body else [])


class Seed(Value):
    program: str
    origin: Literal["example", "new-test", "old-test", "annotations", "guess"]
    source: str
    # What an example in the intent says that it gives.
    want: str | None = None


class Check(Value):
    """A test as a program that needs no runner, and fails where the test would."""

    test: str
    program: str
    # Whether set-up that the program lacks may matter.
    ambient: bool


class Seeds(Value):
    seeds: tuple[Seed, ...] = ()
    checks: tuple[Check, ...] = ()
    # By test function, for those that ran changed code.
    traces: dict[str, Trace] = Field(default_factory=dict)


class Result(Value):
    """What a call came to on one side."""

    ending: Ending
    error: str = ""
    text: str
    # A test that expects this.
    test: str | None = None

    @property
    def is_fault(self) -> bool:
        return self.ending in ("crashed", "hung", "died")

    @property
    def ran_out(self) -> bool:
        return self.ending == "hung" or self.error in ("MemoryError", "RecursionError")


class Found(Value):
    subject: str
    call: str
    snippet: str
    base: Result
    head: Result
    standing: Standing = "valid"
    # Whether the change's own tests show the like of it.
    covered: bool = False


class Example(Found):
    want: str
    holds_on: tuple[Side, ...]
    reaches: bool


class Search(Value):
    inputs: int = 0
    # Those that entered changed code, and could be compared.
    reaching: int = 0
    # Those whose result varied on BASE alone.
    noisy: int = 0
    unreached: tuple[Span, ...] = ()
    unreached_on_base: tuple[Span, ...] = ()
    # Reached by calling private code directly, and in no other way.
    reached_privately: tuple[Span, ...] = ()
    # Subjects that no valid input ran without an accident.
    untried: tuple[str, ...] = ()
    # Most telling first.
    found: tuple[Found, ...] = ()
    examples: tuple[Example, ...] = ()
    strays: dict[str, str] = Field(default_factory=dict)
