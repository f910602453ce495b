"""What each level can make of a slice. A new level is one more entry in this table."""

from collections.abc import Callable, Iterator

from certus.core.candidates import Candidate, EntryPoint
from certus.core.frontier import Effect, Level
from certus.stages.slices import Slice

IN_A_TWIN: tuple[Effect, ...] = ("run-code", "write-twin", "loopback")
IN_PROCESS = ("test outcomes", "calls", "names and imports", "syntax", "command output")

Driver = Callable[[Slice], Iterator[Candidate]]


def _function(piece: Slice) -> Iterator[Candidate]:
    for entry_points in (piece.public_callers(), tuple(piece.changed.values())):
        if entry_points:
            ordered = tuple(
                sorted(entry_points, key=lambda e: (e.name not in piece.changed, e.name))
            )
            yield Candidate(Level.FUNCTION, ordered, IN_PROCESS, IN_A_TWIN, piece.exclusions)


def _undriven(level: Level, entry_points: Callable[[Slice], tuple[EntryPoint, ...]]) -> Driver:
    """The slice is there, and is recorded as a loser so that the verdict says what it left out."""

    def driver(piece: Slice) -> Iterator[Candidate]:
        if found := entry_points(piece):
            yield Candidate(level, found, obstacle="this version of certus cannot drive that level")

    return driver


def _routes(piece: Slice) -> tuple[EntryPoint, ...]:
    return piece.boundaries("route")


def _routes_and_commands(piece: Slice) -> tuple[EntryPoint, ...]:
    return (*piece.boundaries("route"), *piece.boundaries("command"))


def _admitted_systems(piece: Slice) -> tuple[EntryPoint, ...]:
    return piece.public_callers() if set(piece.systems) & set(piece.policy.external) else ()


DRIVERS: list[Driver] = [
    _function,
    _undriven(Level.COMPONENT, _routes),
    _undriven(Level.SERVICE, _routes_and_commands),
    _undriven(Level.EXTERNAL_REALITY, _admitted_systems),
]
