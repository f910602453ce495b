"""The errors that stop a command or a unit.

Their class names are printed and stored in journals, so they must not be renamed.
"""

from typing import ClassVar

from certus.core.values import Value

# Exit codes.
FAILED, USAGE, BLOCKED = 1, 2, 4


class Failure(Value):
    """A `Stop` as data, for the journal and for JSON output."""

    error: str
    cause: str
    next_step: str

    @property
    def kind(self) -> "type[Stop]":
        return _KINDS.get(self.error, Stop)

    def as_error(self) -> "Stop":
        return self.kind(self.cause, self.next_step)


class Stop(Exception):
    """An error with a cause and a next step, which ends a command or an attempt at a unit."""

    exit: ClassVar[int] = FAILED
    # The next step, when whoever raises the error gives none.
    advice: ClassVar[str] = "look at the unit's branch, improve its prompt, then resume"
    # Whether another attempt at the unit could succeed.
    mendable: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls

    def __init__(self, cause: str, next_step: str | None = None) -> None:
        super().__init__(cause)
        self.failure = Failure(
            error=type(self).__name__, cause=storable(cause), next_step=next_step or self.advice
        )


# Each subclass of `Stop` by name, to turn a stored `Failure` back into an error.
_KINDS: dict[str, type[Stop]] = {}


def storable(text: str) -> str:
    """Returns the text with `?` in place of whatever UTF-8 cannot encode.

    JSON from an agent and arguments from a shell can hold lone surrogates.
    """
    return text.encode(errors="replace").decode()


class BadUsage(Stop):
    exit = USAGE


class BadPlan(BadUsage):
    advice = "correct the plan"


class PlanChanged(BadUsage):
    advice = "put it back as it was, or run the units that are left in a new run folder"


class JournalDamaged(Stop):
    advice = "restore the journal from a copy, or run the units that are left in a new run folder"


class Blocked(Stop):
    """The environment stopped the run, which says nothing about the work."""

    exit = BLOCKED


class DirtyRepo(Blocked):
    advice = "commit or stash that, then run the command again"


class RunLocked(Blocked):
    advice = "wait for it to end, or use another run folder"


class AdapterMissing(Blocked):
    pass


class NoSandbox(Blocked):
    advice = "get the sandbox working: certus doctor"


class NotLoggedIn(Blocked):
    advice = "log in with that CLI, then resume"


class RateLimited(Blocked):
    advice = "resume later; no attempt was counted"


class BranchMoved(Blocked):
    pass


class Interrupted(Blocked):
    exit = 130
    advice = "resume when you are ready"


class Mendable(Stop):
    """A failure after which the unit is tried again, if it has attempts left."""

    mendable = True


class AgentFailed(Mendable):
    advice = "read its events in the run folder's .constatar/logs, then resume"


class RungFailed(Mendable):
    pass


class IntegrityViolation(Mendable):
    pass


class GroundingMismatch(Mendable):
    """A command did not exit with the code that was predicted for it."""


class ContextLeakDetected(Mendable):
    """A verifier's prompt would hold the reasoning or messages of the agent that did the work."""


class VerifierFailed(Stop):
    advice = "resume, to have the unit tried again"


class BadAnswer(VerifierFailed):
    """A verifier's answer does not fit its schema.

    It is recorded as a refusal of the work. A plain `VerifierFailed` means that no answer came.
    """


class UngroundedVerdict(VerifierFailed):
    """Evidence rests on no command or hash that the engine checked for itself."""


class IndependenceViolation(Stop):
    advice = "have the other family verify it"


class CalibrationFailed(Stop):
    """Before the work, the red-first tests did not fail or the tests could not be listed."""

    advice = (
        "commit tests that run and fail, on constatar/+held or your own branch, then resume; or "
        "correct the command in a new run"
    )


class PromptUnreadable(Stop):
    advice = "mend the prompt file, then resume"


class GaveUp(Stop):
    """The agent said that the task cannot be done honestly."""

    advice = "settle what it names, in the prompt or the repository, then resume"


class NoChange(Stop):
    pass


class OutOfTime(Stop):
    advice = "resume, which grants the same time again"


class OutOfBudget(Stop):
    advice = "resume, which grants the same sum again"


class MergeConflict(Stop):
    pass
