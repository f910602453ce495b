"""Claims, the judgements that are passed on them, and how their outcomes fold into one."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Literal

from pydantic import Field

from certus.core.plans.frontier import Exclusion
from certus.core.values import Value

# In a next step, this stands for the command that verifies the change once it is amended. It is
# filled in last, so that no plan depends on how the command was typed.
AGAIN = "<verify again>"


class Outcome(StrEnum):
    """What became of a claim, from worst to best. The worst among a run's claims is its verdict."""

    REFUTED = "refuted"
    BLOCKED = "blocked"
    INCONCLUSIVE = "inconclusive"
    PARTIAL = "partial"
    PROVED = "proved"


def fold(outcomes: Iterable[Outcome]) -> Outcome:
    """Returns the worst of these outcomes."""
    # A run with no claims has proved nothing.
    return min(outcomes, key=list(Outcome).index, default=Outcome.INCONCLUSIVE)


class ChangeClass(StrEnum):
    """The kind of a change, by the letter that `--class` takes."""

    FEATURE = "A"
    PARTIAL = "B"
    COMPLETION = "C"
    FIX = "D"
    REFACTOR = "E"
    CONFIG = "F"
    TESTS_OR_DOCS = "G"
    MIGRATION = "H"
    MIXED = "I"

    @property
    def label(self) -> str:
        return _LABELS[self.value]


_LABELS = {
    "A": "feature",
    "B": "partial feature",
    "C": "completes a feature",
    "D": "bug fix",
    "E": "refactor",
    "F": "dependency, config or infrastructure",
    "G": "tests or docs",
    "H": "data migration",
    "I": "mixed",
}

Confidence = Literal["high", "medium", "low"]
# `fair`: a changed statement was not reached, or a mutant survived. `judged`: by a model alone.
Grade = Literal["strong", "fair", "judged"]


class Classification(Value):
    """The class of a change, with the rule that chose it."""

    change_class: ChangeClass
    rule: str
    confidence: Confidence


class ClaimKind(StrEnum):
    FIX = "fix"
    FEATURE = "feature"
    REMOVAL = "removal"
    DOCS = "docs"
    BOOTS = "boots"
    SERVES = "serves"
    CONTRACT = "contract"
    NEW_TESTS = "new-tests"
    NOTHING_ELSE_BROKE = "nothing-else-broke"
    FILES = "files"
    REFACTOR = "refactor"
    TESTS = "tests"
    CONFIG = "config"
    ADVISORIES = "advisories"
    MIGRATION = "migration"
    PARTIAL = "partial"
    COMPLETION = "completion"
    INTERFACE = "interface"
    ROUTES = "routes"
    BEHAVIOUR = "behaviour"
    DECLARED = "declared"
    FOREIGN = "foreign"
    TYPES = "types"
    UNSEARCHED = "unsearched"


# The claims about the running system as a whole. They only look for faults, and may go untried.
OF_THE_SYSTEM = (ClaimKind.SERVES, ClaimKind.CONTRACT)


# The subject of a claim that `--class` asks for and no part of the change makes.
WHOLE_CHANGE = "the change"


class Claim(Value):
    """One statement about the change that can be tested."""

    id: str
    kind: ClaimKind
    subject: str
    statement: str


class Place(Value):
    """A line in one of HEAD's files."""

    path: str
    line: int = 1


class Finding(Value):
    """Something a reviewer should see that does not by itself decide the verdict."""

    kind: str
    subject: str
    message: str
    place: Place | None = None


# What accounts for a difference. `listed` is for a change of signature that the intent names,
# or that refuses no old call.
Mark = Literal["unexplained", "pinned", "approved", "shown", "listed"]
# The language of a snippet and its test.
WrittenIn = Literal["python", "javascript"]


class Pin(Value):
    """A test that expects HEAD's result, and the file that it belongs in."""

    path: str
    # The name ends in a hash of the difference's cause and of the test's own code.
    name: str
    # What a new file must begin with. Empty if the test joins a file of the project's own.
    header: str
    # The test as it is to be appended.
    source: str


class Approval(Value):
    """A reviewer's statement that one difference is intended."""

    # The difference's id.
    difference: str
    by: str


class Difference(Value):
    """A concrete call on which the sides disagree. It stands for all that have the same cause."""

    subject: str
    call: str
    base: str
    head: str
    kind: Literal["behaviour", "crash", "reproduction", "interface", "expectation"]
    # A whole program that shows it, on either side.
    snippet: str
    written_in: WrittenIn = "python"
    # A hash of the call, both results and the code behind them. An approval names it.
    id: str = ""
    # None in the verdicts of version 1, which have no marks.
    mark: Mark | None = None
    # The test that shows or pins it, or the reviewer who approved it.
    by: str = ""
    # What sets it apart from the differences that the change's tests show.
    why: str = ""
    # The test that `certus pin` would add, if one can be written.
    pin: Pin | None = None
    # Whether the change's own tests show a difference of the same kind.
    covered: bool = False
    # A test that expects what the claim would have: BASE's result, or HEAD's if it may change.
    test: str | None = None


class Retry(StrEnum):
    """Tells the planner that another plan, or another class, may settle a claim."""

    # There was nothing to compare, so the claim is left out.
    NOT_APPLICABLE = auto()
    # Its frontier could not be run, or did not get to the change.
    TRY_LOWER_LEVEL = auto()
    # A test acts in one way alone and in another within the suite.
    NEEDS_WHOLE_SUITE = auto()
    # A failing test may be flaky.
    NEEDS_REPEATS = auto()
    # A test hangs on HEAD. Repeating that takes long, so only BASE's side is repeated.
    NEEDS_REPEATS_ON_BASE = auto()
    # No test of the change fails on BASE.
    NEEDS_REPRODUCTION = auto()
    # The test that might have shown the change did not run.
    TEST_WAS_SKIPPED = auto()
    # The tests that fail on BASE do not run this part of the change.
    CHANGE_NOT_REACHED = auto()


class Judgement(Value):
    """The outcome of a claim, with its reason and the next step for the user."""

    outcome: Outcome
    # How strong the proof is. Only a proof that can be attacked has a grade.
    grade: Grade | None = None
    reason: str
    # Lines of evidence to print below the reason.
    shown: tuple[str, ...] = ()
    next_step: str | None = None
    findings: tuple[Finding, ...] = ()
    differences: tuple[Difference, ...] = ()
    # The tests on which a proof rests, each with its error on BASE.
    deciding: dict[str, str] = Field(default_factory=dict)
    # Whether what it leaves unproved is debt.
    owes: bool = False
    # Why another plan might settle the claim, or why the claim is left out.
    cause: Retry | None = None
    # If the frontier could not be run: the exclusion that stood in the way, if one did.
    cut: Exclusion | None = None
