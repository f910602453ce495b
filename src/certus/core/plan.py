"""A plan is data: what to run on which twin, what to observe, and which oracles decide."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, JsonValue

from certus.core.claim import Claim
from certus.core.frontier import Effect, Frontier
from certus.core.values import Side, Value, canonical, digest


class Reference(Value):
    """A part of an earlier step's evidence, chosen by a JSONPath that only selects."""

    step: str
    select: str


class Step(Value):
    id: str
    capability: str
    side: Side | Literal["both"]
    inputs: dict[str, JsonValue] = Field(default_factory=dict)
    references: dict[str, Reference] = Field(default_factory=dict)
    repeat: int = 0

    def taking(self, **references: Reference) -> "Step":
        return self.model_copy(update={"references": {**self.references, **references}})


class Observation(Value):
    id: str
    step: str


class Oracle(Value):
    name: str
    observations: dict[str, str]
    parameters: dict[str, JsonValue] = Field(default_factory=dict)


class Environment(Value):
    project: str
    seed: int


class Plan(Value):
    version: Literal[1] = Field(default=1, alias="schema")
    claim: Claim
    frontier: Frontier
    environment: Environment
    steps: tuple[Step, ...]
    observations: tuple[Observation, ...]
    oracles: tuple[Oracle, ...]
    negative_control: str | None = None
    required_evidence: tuple[str, ...] = ()
    budget: float

    def content(self) -> bytes:
        return canonical(self.as_json())

    def hash(self) -> str:
        return digest(self.content())


@dataclass(frozen=True)
class Signature:
    """What the validator knows of a capability."""

    inputs: type[Value]
    evidence: type[Value]
    yields: frozenset[str]
    effects: frozenset[Effect]
    # The least that a step costs. Its true cost is the project's, and the clock bounds that.
    seconds: float
    # Whether one step drives the two twins together.
    on_both: bool = False


@dataclass(frozen=True)
class OracleSignature:
    """What the validator knows of an oracle."""

    parameters: type[Value]
    needs: dict[str, type[Value]]
    optional: frozenset[str] = frozenset()
    model_judgement: bool = False
