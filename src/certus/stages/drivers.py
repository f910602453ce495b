"""What each level can make of a slice. A new level is one more entry in this table."""

from collections.abc import Callable, Iterator

from certus.capabilities.drive_system import RESPONSES
from certus.core.candidates import Candidate, EntryPoint
from certus.core.claim import ClaimKind
from certus.core.frontier import Effect, Level
from certus.stages.slices import Slice

IN_A_TWIN: tuple[Effect, ...] = ("run-code", "write-twin", "loopback")
IN_PROCESS = ("test outcomes", "calls", "names and imports", "syntax", "command output")
# A higher frontier holds the lower ones, whose evidence is still gathered.
SERVED = (*IN_PROCESS, RESPONSES)

Driver = Callable[[Slice], Iterator[Candidate]]


def _function(piece: Slice) -> Iterator[Candidate]:
    if not piece.can_be_called:
        return
    for entry_points in (piece.public_callers(), tuple(piece.changed.values())):
        if entry_points:
            ordered = tuple(
                sorted(entry_points, key=lambda e: (e.name not in piece.changed, e.name))
            )
            yield Candidate(Level.FUNCTION, ordered, IN_PROCESS, IN_A_TWIN, piece.exclusions)


def _booted(piece: Slice) -> Iterator[Candidate]:
    """From `service` up. Whether a call gets to the change is known only once it has been made."""
    system, everything = piece.system, frozenset(piece.changed)
    if piece.obligation.claim.kind is ClaimKind.REMOVAL:
        return
    commands = [each for each in piece.boundaries("command") if each.name in system.commands]
    levels = system.levels if piece.may_be_served else set()
    if commands:
        levels |= {system.level_of_command(list(system.participants))}
    whole = [*system.participants, *(f"journey {name}" for name in system.journeys)]
    known = [*piece.boundaries("route") * bool(system.participants), *commands]
    entry_points = tuple(
        EntryPoint(each.name, each.path, everything, each.aliases)
        for each in known or map(EntryPoint, whole)
    )
    for level in sorted(levels, key=lambda each: each.rank):
        count = len(system.participants)
        yield Candidate(level, entry_points, SERVED, IN_A_TWIN, piece.exclusions, count, timed=True)


DRIVERS: list[Driver] = [_function, _booted]
