"""A frontier: the slice of runnable behaviour on which a claim is tested."""

from typing import Literal

from certus.core.values import Value

Effect = Literal["run-code", "write-twin", "loopback", "network"]


class Exclusion(Value):
    artifact: str
    reason: str
    remedy: str


class Frontier(Value):
    level: Literal["function"]
    entry_points: tuple[str, ...]
    observations: tuple[str, ...]
    effects: tuple[Effect, ...]
    exclusions: tuple[Exclusion, ...] = ()
