"""Defines what a search for differences is given, and the evidence that it returns."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import Field

from certus.core.change.spans import Span
from certus.core.evidence.calls import OUT_OF_MEMORY, OUT_OF_STACK, Ending
from certus.core.evidence.test_runs import Trace
from certus.core.values import Side, Value
from certus.core.verdict.claim import Finding, Pin, WrittenIn

# Whether a difference may decide a claim and, if not, why not.
Validity = Literal["valid", "guessed", "invalid", "private", "mocked", "wording", "internal"]
# The `Seed.source` of an example that says what a call should do. Unlike other examples, it cannot
# be a description of the fault.
PROMISED = "a promise in the intent"


class Subject(Value):
    """A changed symbol, and what must run for its change to have been tried."""

    module: str
    name: str
    public: bool = False
    new: bool = False
    # A hash of its code on HEAD.
    hash: str = ""
    # For a function: all of its lines, on each side that has it.
    body: dict[Side, Span] = Field(default_factory=dict)
    changed: tuple[Span, ...] = ()
    # Changed statements that run only on another platform or version.
    elsewhere: tuple[Span, ...] = ()
    # BASE's statements that HEAD lacks.
    removed: tuple[Span, ...] = ()
    # For a symbol that acts only through other code, such as a constant: the functions on HEAD that
    # use it.
    users: dict[str, Span] = Field(default_factory=dict)
    # For a new public function: the statements by which it comes to a result. A stub has none.
    exits: tuple[Span, ...] | None = None
    # The words that changed in the data files that it reads.
    words: tuple[str, ...] = ()

    @property
    def qualified(self) -> str:
        return ".".join(filter(None, [self.module, self.name]))

    def watched(self, side: Side) -> list[Span]:
        """Returns the statements to trace on one side."""
        spans = [*self.changed, *self.users.values()] if side == "head" else [*self.removed]
        return spans + ([self.body[side]] if side in self.body else [])


class Seed(Value):
    """An input from which the search starts."""

    program: str
    origin: Literal["example", "new-test", "old-test", "docs", "annotations", "guess"]
    # The test, document or function that it came from.
    source: str
    # For an example in the intent or in a document: the result that it says the call gives.
    want: str | None = None
    # Whether it is an expression that its test makes an assertion about.
    asserted: bool = False
    # Whether it is a test with all its set-up, which is slow to run and long to read.
    is_whole_test: bool = False

    @property
    def is_real(self) -> bool:
        """Says whether a person wrote the input, so that its arguments have valid types."""
        return self.origin not in ("annotations", "guess")


class Check(Value):
    """A test rewritten as a program that needs no runner, and that fails where the test would."""

    test: str
    program: str
    # Whether the test has set-up that the program lacks, and that may affect its result.
    ambient: bool


class Seeds(Value):
    """The evidence of collecting inputs for a search."""

    seeds: tuple[Seed, ...] = ()
    checks: tuple[Check, ...] = ()
    # The trace of each test function that ran changed code.
    traces: dict[str, Trace] = Field(default_factory=dict)


class Result(Value):
    """The result of a call on one side."""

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
        """Says whether the call ran out of time, memory or stack."""
        return self.ending == "hung" or self.error in (OUT_OF_MEMORY, OUT_OF_STACK)


# The ways in which a difference can be unlike those that the change's tests assert.
Rule = Literal[
    "surroundings", "documented", "law", "move", "edit", "statement", "effect", "type", "leak"
]


class Trait(Value):
    """One property of a difference. To show the difference, a test of the change must share it."""

    rule: Rule
    # Equal for two differences that are alike in this respect. It names no line.
    key: str
    # Explains the trait to a person. It is shown if no test shares the trait.
    sentence: str


class Found(Value):
    """One difference that a search found: an input, and its result on each side."""

    subject: str
    call: str
    snippet: str
    base: Result
    head: Result
    standing: Validity = "valid"
    # Whether the change's own tests show a difference like this one.
    covered: bool = False
    # One of those tests.
    shown_by: str = ""
    # Its traits that none of those tests shares, the most telling first.
    unshown: tuple[Trait, ...] = ()
    # Whether BASE raises HEAD's exception too, on inputs near this one.
    is_usual_error: bool = False
    # A hash of the code on HEAD that it ran, so that an approval lapses when that is edited.
    code: str = ""
    pin: Pin | None = None
    written_in: WrittenIn = "python"

    @property
    def cause(self) -> str:
        """Returns a key that is equal for differences which one pinned test can stand for."""
        return " ".join([self.subject, *(f"{e.rule}:{e.key}" for e in self.unshown[:1])])


class Example(Found):
    """An example from the intent or a document, with the result that it gave on each side."""

    want: str
    holds_on: tuple[Side, ...]
    reaches: bool
    # Whether it fails on HEAD, and cannot have been written to show BASE's fault.
    is_broken: bool = False
    # Whether what it wants is a plain value or an exception, and so cannot have been misread.
    is_plain: bool = False


class StopReason(StrEnum):
    """Says why a search ended. A search that runs out of time leaves no evidence, and no reason."""

    NOTHING_NEW = "nothing-new"
    WORK_LIMIT = "work-limit"
    NO_MORE_INPUTS = "no-more-inputs"
    FOUND = "found"


class Search(Value):
    """The evidence of a search for differences."""

    stopped_because: StopReason | None = None
    inputs: int = 0
    # How many inputs entered changed code, and could be compared.
    reaching: int = 0
    # How many inputs gave varying results on BASE alone.
    noisy: int = 0
    unreached: tuple[Span, ...] = ()
    unreached_on_base: tuple[Span, ...] = ()
    # Reached by calling private code directly, and in no other way.
    reached_privately: tuple[Span, ...] = ()
    # Subjects that no valid input ran without crashing.
    untried: tuple[str, ...] = ()
    # The differences, with the most informative first.
    found: tuple[Found, ...] = ()
    examples: tuple[Example, ...] = ()
    # Changed modules that were imported from outside the twin, and from where.
    strays: dict[str, str] = Field(default_factory=dict)
    # Changed functions that both sides have, and changed values, that no input got to.
    unsearched: tuple[str, ...] = ()
    # New public functions that nothing ran to a result, each with the statements that give one.
    unrun: dict[str, tuple[Span, ...]] = Field(default_factory=dict)
    # Valid inputs on which the sides agreed, one for each way through the change.
    agreed: tuple[Seed, ...] = ()
    # Whether the change's tests show a call that returns one value on BASE and another on HEAD.
    tests_change_values: bool = False
    # A working call of each new entry point, if the change has no test that shows anything.
    novel: tuple[Found, ...] = ()
    # Where HEAD has the edits that no deciding test needs, and the statements that none runs.
    untested: tuple[Span, ...] = ()
    # What could not be compared, and why.
    notes: tuple[Finding, ...] = ()

    def after(self, traces: Sequence[Trace]) -> "Search":
        """Returns a copy whose `unrun` omits the functions that these traces ran to a result."""
        unrun = {
            n: ends for n, ends in self.unrun.items() if not any(e.reached(traces) for e in ends)
        }
        return self.model_copy(update={"unrun": unrun})

    def joined(self, other: "Search | None") -> "Search":
        """Returns a copy that also has the differences and notes of another search."""
        if other is None:
            return self
        more = {"found": (*self.found, *other.found), "notes": (*self.notes, *other.notes)}
        return self.model_copy(update=more)
