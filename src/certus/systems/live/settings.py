"""What a drive of the running twins is told about the change, and what policy lets it send."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import Field

from certus.core.change.deployment import System
from certus.core.change.policy import matches
from certus.core.change.spans import Span
from certus.core.evidence.traffic import Invocation, Request, Visit
from certus.core.plans.frontier import Level
from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.protocol import RigRequest
from certus.systems.http.routes import route_of
from certus.systems.live.seeds import Seeding
from certus.systems.live.vary import Constants

# Lines on either side of a changed statement whose constants are tried too, since the condition
# that guards it is usually that near.
LINES_BESIDE = 6


class DriveSettings(RigRequest):
    # The statements that are new on HEAD, and those that are gone from BASE.
    changed: dict[Side, tuple[Span, ...]] = Field(default_factory=dict)
    # As the source declares them, for an app that does not list its own.
    routes: dict[Side, tuple[str, ...]] = Field(default_factory=dict)
    # The routes and commands that lead to the change.
    near: tuple[str, ...] = ()
    # What policy admits, and the entry points that it forbids.
    levels: tuple[Level, ...] = ()
    never: tuple[str, ...] = ()
    old_visits: tuple[Visit, ...] = ()
    new_visits: tuple[Visit, ...] = ()

    def seeding(self, system: System, routes: Sequence[str], trees: Mapping[Side, Tree]) -> Seeding:
        """Returns the maker of the first visits, with the constants of the changed code."""
        new = [each.model_copy(update={"origin": "new-test"}) for each in self.new_visits]
        constants = Constants.of("\n".join(self._code(trees)))
        recorded = [*new, *self.old_visits]
        return Seeding(system, recorded, routes, self.near, self.watch_files, constants)

    def _code(self, trees: Mapping[Side, Tree]) -> Iterator[str]:
        """Yields the changed statements, the lines beside them, and the rest of their functions."""
        for spans, margin in ((self.changed, 0), (self.changed, LINES_BESIDE), (self.watch, 1)):
            for side, own in spans.items():
                lines = {path: trees[side].text(path).split("\n") for path in {s.path for s in own}}
                for each in own:
                    yield from lines[each.path][
                        max(0, each.first - 1 - margin) : each.last + margin
                    ]


def admits(never: Sequence[str], routes: Sequence[str], call: Request | Invocation) -> bool:
    """Whether `never` leaves out the call's path and route, or its command and subcommand."""
    if isinstance(call, Request):
        names = [f"{call.method} {call.path}", route_of(call, routes) or ""]
    else:
        names = [*call.argv[:2], " ".join(call.argv[:2])]
    return not any(matches(entry, name) for entry in never for name in names if name)
