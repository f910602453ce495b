"""The events that the journal records.

An event is written only after what it describes is safely on disk.
"""

from typing import Annotated, Literal

from pydantic import Field

from certus.core.model_cost import Cost
from certus.core.values import Value
from certus.core.verdict.verdict import Isolation
from constatar.core.errors import Failure
from constatar.core.evidence import Evidence, Independent
from constatar.core.plan import Agent, Check, Plan

# Why an agent is started: to verify a check, to do the work, or to advise on a conflict.
Purpose = Check | Literal["work", "conflict"]


class CertusOptions(Value):
    """The files that the check `certus` is given, as `certus verify` takes them."""

    advisories: str | None = None
    recipe: str | None = None


class RunStarted(Value):
    event: Literal["RunStarted"] = "RunStarted"
    run: str
    plan: Plan
    plan_hash: str
    # The hash of each held-out file, by its path in a checkout.
    held_out_files: dict[str, str]
    repo: str | None
    # The user's branch. None if there is no repository, or HEAD is detached.
    branch: str | None
    certus: CertusOptions = CertusOptions()


class RunResumed(Value):
    event: Literal["RunResumed"] = "RunResumed"
    # What was given anew. The rest stays as it was.
    certus: CertusOptions = CertusOptions()


class UnitStarted(Value):
    event: Literal["UnitStarted"] = "UnitStarted"
    unit: str
    base: str | None
    # Whether the files of earlier attempts are discarded.
    afresh: bool = False


class TestsListed(Value):
    """The names that `test_list_cmd` printed before the work."""

    event: Literal["TestsListed"] = "TestsListed"
    unit: str
    names: tuple[str, ...]


class Spawned(Value):
    """An agent is about to start."""

    event: Literal["Spawned"] = "Spawned"
    unit: str
    role: str
    adapter: Agent
    purpose: Purpose
    prompt_hash: str
    isolation: Isolation


class Ended(Value):
    """The fields that are recorded whenever an agent ends."""

    unit: str
    role: str
    cost: Cost
    seconds: float
    failure: Failure | None


class Worked(Ended):
    """An executor (the agent that does a unit's work) has ended, and its files are committed."""

    event: Literal["Worked"] = "Worked"
    commit: str | None = None
    changed: tuple[str, ...] = ()
    # Protected files that it made and git ignores, which are therefore not in the commit.
    ignored: tuple[str, ...] = ()
    # Fingerprints of its messages and reasoning: see `constatar.core.leaks`.
    said: tuple[str, ...] = ()


class Answered(Ended):
    """A verifier (an agent that is asked about another's work) has ended."""

    event: Literal["Answered"] = "Answered"


class Checked(Value):
    """A check was made, and passed or failed."""

    event: Literal["Checked"] = "Checked"
    unit: str  # `<unit>::integration` for the check of a merge
    evidence: Evidence
    # For the check of a merge, the unit whose rung was run again.
    of: str | None = None
    ad_hoc: bool = False  # made by `constatar verify`, and no part of a run


class Conflict(Value):
    """A unit's commit does not merge cleanly onto the user's branch."""

    event: Literal["Conflict"] = "Conflict"
    unit: str
    onto: str
    paths: tuple[str, ...]
    failure: Failure


class ConflictRuled(Value):
    """The other family was asked which side of a conflict to keep."""

    event: Literal["ConflictRuled"] = "ConflictRuled"
    unit: str
    families: Independent
    keep: Literal["branch", "unit", "both"] | None  # None if it gave no valid answer
    reason: str


class Integrated(Value):
    """`commit` has passed and may take the place of `onto`, the tip that it was made on."""

    event: Literal["Integrated"] = "Integrated"
    unit: str
    onto: str
    commit: str


class UnitDone(Value):
    event: Literal["UnitDone"] = "UnitDone"
    unit: str
    commit: str | None
    # The tip of the user's branch, if `commit` is held back from it until its tests pass.
    held_over: str | None = None


class UnitFailed(Value):
    event: Literal["UnitFailed"] = "UnitFailed"
    unit: str
    check: Check | None
    failure: Failure


class Surprise(Value):
    """A note from an agent or a person about something unexpected."""

    event: Literal["Surprise"] = "Surprise"
    author: str
    note: str
    controlled: bool

    @classmethod
    def noted(cls, author: str, note: str, controlled: bool) -> "Surprise":
        tagged = note if controlled else f"[uncontrolled] {note}"
        return cls(author=author, note=tagged, controlled=controlled)


class RunHalted(Value):
    """The run stopped before its end. `branches` are those that hold the units' work."""

    event: Literal["RunHalted"] = "RunHalted"
    unit: str | None
    check: Check | None
    failure: Failure
    branches: tuple[str, ...]


class RunDone(Value):
    event: Literal["RunDone"] = "RunDone"


Event = Annotated[
    RunStarted | RunResumed | UnitStarted | TestsListed | Spawned | Worked | Answered | Checked
    | Conflict | ConflictRuled | Integrated | UnitDone | UnitFailed | Surprise | RunHalted
    | RunDone,
    Field(discriminator="event"),
]  # fmt: skip
