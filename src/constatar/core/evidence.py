"""The record of one check, and what it rests on.

Evidence cannot be constructed without grounding (commands that the engine ran, hashes or test
counts), nor with a verifier of the same family as the agent that did the work.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from certus.core.values import Value
from constatar.core.errors import (
    Failure,
    GroundingMismatch,
    IndependenceViolation,
    Stop,
    UngroundedVerdict,
    storable,
)
from constatar.core.plan import BY_COMMANDS, BY_MODELS, RUNGS, Agent, Check, Family

# Output goes into the journal and the next attempt's prompt, so only its end is kept.
MOST_OUTPUT_CHARACTERS = 3000


class Ran(Value):
    """A command that the engine ran."""

    kind: Literal["command"] = "command"
    cmd: str
    exit: int | None  # None when it was stopped
    expected_exit: int = 0
    # How many times it ran. `exit` is the last run's; the earlier ones ended as expected.
    runs: int = 1
    output: str = ""  # the end of what it printed

    @property
    def as_expected(self) -> bool:
        return self.exit == self.expected_exit

    def __str__(self) -> str:
        ending = "was stopped" if self.exit is None else f"exited {self.exit}"
        return f"`{self.cmd}` {ending}" + (f" on run {self.runs}" if self.runs > 1 else "")


class Hashed(Value):
    """A git object, or content that the engine hashed."""

    kind: Literal["hash"] = "hash"
    subject: str
    hash: str = Field(pattern=r"^(git-commit|sha256):[0-9a-f]{40,64}$")

    @classmethod
    def commit(cls, subject: str, commit: str) -> "Hashed":
        return cls(subject=subject, hash=f"git-commit:{commit}")


class Tally(Value):
    """What a test runner reported, before the work or after it."""

    kind: Literal["tests"] = "tests"
    cmd: str
    exit: int | None
    runner: str | None
    passed: int
    failed: int
    output: str = ""


Grounding = Annotated[Ran | Hashed | Tally, Field(discriminator="kind")]


class Independent(Value):
    """The family that did the work and the family that verifies it, which must differ."""

    producer: Agent
    verifier: Family

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.producer == self.verifier:
            raise IndependenceViolation(
                f"{self.verifier} may not verify the work of its own family"
            )
        return self


class Evidence(Value):
    """The result of one check on one commit."""

    check: Check
    rung: int | None
    passed: bool = Field(alias="pass")
    reason: str
    grounding: tuple[Grounding, ...]
    commit: str | None = None  # the one that was checked
    families: Independent | None = None
    failure: Failure | None = None

    @classmethod
    def of(cls, check: Check, outcome: str | Stop, *grounding: Grounding, **more: Any) -> Self:
        """Builds evidence. `outcome` is the reason if the check passed, or else the error."""
        failure = outcome.failure if isinstance(outcome, Stop) else None
        reason = failure.cause if failure else storable(str(outcome))
        fields = {"check": check, "rung": RUNGS.get(check), "pass": not failure, "reason": reason}
        return cls.model_validate({**fields, "grounding": grounding, "failure": failure, **more})

    @property
    def commands(self) -> list[Ran]:
        return [each for each in self.grounding if isinstance(each, Ran)]

    @model_validator(mode="after")
    def _is_grounded(self) -> Self:
        if self.passed == bool(self.failure) or self.rung != RUNGS.get(self.check):
            raise ValueError("it contradicts itself")
        if self.check in BY_MODELS and not self.families:
            raise IndependenceViolation(f"{self.check} evidence names no verifier")
        rests_on_commands = self.check in (*BY_COMMANDS, "adversarial", "peer-review")
        if not self.grounding or (self.passed and rests_on_commands and not self.commands):
            raise UngroundedVerdict(f"{self.check} evidence rests on nothing that was run")
        for ran in self.commands if self.passed else ():
            if not ran.as_expected:
                raise GroundingMismatch(f"{ran}, where {ran.expected_exit} was predicted")
        return self
