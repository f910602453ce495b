"""What a run says while it works. Only surfaces turn these into text."""

from collections.abc import Callable
from dataclasses import dataclass

from certus.core.verdict.claim import Classification
from certus.core.verdict.verdict import ClaimResult, Stage


@dataclass(frozen=True)
class Started:
    base: str
    base_label: str
    head: str
    head_label: str


@dataclass(frozen=True)
class StageStarted:
    stage: Stage


@dataclass(frozen=True)
class Classified:
    classification: Classification


@dataclass(frozen=True)
class Working:
    """A task has begun, or got further."""

    task: str
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Worked:
    task: str


@dataclass(frozen=True)
class Judged:
    claim: ClaimResult


@dataclass(frozen=True)
class Warned:
    message: str


@dataclass(frozen=True)
class Recalled:
    """The verdict will be that of an earlier run."""

    run: str


Event = Recalled | Started | StageStarted | Classified | Working | Worked | Judged | Warned
Sink = Callable[[Event], None]
