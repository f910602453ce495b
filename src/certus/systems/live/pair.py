"""Makes each visit on both running twins at once, and keeps the results."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import TypeVar

from certus.core.evidence.traffic import Call, Invocation, Reply, Visit
from certus.core.values import Side
from certus.systems.http.client import Client
from certus.systems.live.compare import Comparison, compare
from certus.systems.live.send import Played, play, set_up

_T = TypeVar("_T")


@dataclass
class VisitPair:
    """One visit, with what each twin made of it and how the two compare."""

    name: str
    visit: Visit
    base: Played
    head: Played
    comparison: Comparison

    def __getitem__(self, side: Side) -> Played:
        return self.base if side == "base" else self.head


@dataclass
class Pair:
    """The clients of both twins, and the history of the visits made through them."""

    # BASE is left out if it has nothing that runs.
    clients: Mapping[Side, Client]
    # Boots a second BASE, with other random numbers.
    another: Callable[[], Client]
    threads: Executor
    # The files in which the sides differ.
    changed_paths: frozenset[str] = frozenset()
    setup: Sequence[Call] = ()
    history: list[VisitPair] = field(default_factory=list)
    _other: Client | None = None

    def on_each(self, act: Callable[[Client], _T]) -> dict[Side, _T]:
        """Calls a function with each twin's client, in parallel."""
        return dict(zip(self.clients, self.threads.map(act, self.clients.values()), strict=True))

    def set_up(self, calls: Sequence[Call]) -> dict[Side, Played]:
        """Makes the calls that every later visit starts from, such as a log-in."""
        self.setup = calls
        return self.on_each(lambda client: set_up(client, calls))

    def make_visit(self, visit: Visit) -> VisitPair:
        """Makes a visit on both twins, compares the replies, and adds it to the history."""
        name = str(len(self.history))
        other = self.threads.submit(play, self._other, visit, name) if self._other else None
        plays = self.on_each(lambda client: play(client, visit, name))
        head = plays["head"]
        base = plays.get("base") or Played(head.sent, [Reply(ending="missing")] * len(head.sent))
        comparison = compare(base, head, other.result() if other else None)
        if self._is_given_the_change(base):
            visit = visit.model_copy(update={"reads_the_change": True})
        found = VisitPair(name, visit, base, head, comparison)
        self.history.append(found)
        return found

    def _is_given_the_change(self, base: Played) -> bool:
        """Whether a command took changed source as its input, which then differs between the sides.

        Only BASE is asked, so a change cannot have its differences ignored by reading itself.
        """
        return any(
            isinstance(call, Invocation) and not self.changed_paths.isdisjoint(trace.as_data)
            for call, trace in zip(base.sent, base.traces, strict=False)
        )

    def take_out_noise(self, suspects: Sequence[VisitPair]) -> None:
        """Boots a second BASE, and compares these visits again with its noise left out.

        A third boot is worth its time only once something differs. Later visits use it too.
        """
        if not suspects or self._other or "base" not in self.clients:
            return
        self._other = self.another()
        set_up(self._other, self.setup)
        # A system with no store keeps its state in memory, so it must repeat every visit so far.
        has_store = any(each.base.rows for each in self.history)
        keeps_state = self._other.rig.system.participants and not has_store
        for each in self.history if keeps_state else suspects:
            other = play(self._other, each.visit, each.name)
            each.comparison = compare(each.base, each.head, other)
