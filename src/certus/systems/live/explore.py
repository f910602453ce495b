"""Visits both twins: first as the tests did, then near whatever reached the change."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from certus.core.change.spans import Span
from certus.core.evidence.traffic import Call, Invocation, Request, Visit
from certus.core.plans.frontier import Level
from certus.core.search_settings import SearchSettings
from certus.core.values import SIDES, Side
from certus.languages.protocol import Progress
from certus.systems.http.forms import submissions
from certus.systems.http.routes import entry_point_of
from certus.systems.live.pair import Pair, VisitPair
from certus.systems.live.seeds import Seeding
from certus.systems.live.vary import fed, rearranged, values_in, varied


@dataclass
class Explorer:
    """Chooses the visits of a drive, and makes them on both twins."""

    pair: Pair
    seeding: Seeding
    # What is new on HEAD, and what is gone from BASE.
    changed: Mapping[Side, Sequence[Span]]
    # The levels at which policy lets the system be driven.
    levels: Sequence[Level]
    # The participants that booted on HEAD.
    started: Sequence[str]
    seed: int
    progress: Progress
    settings: SearchSettings
    _made: set[str] = field(default_factory=set)
    # Hangs and deaths by entry point. They are limited, since each costs a wait or a boot.
    _faults: Counter[str] = field(default_factory=Counter)

    def level_of(self, visit: Visit) -> Level:
        """Returns the level of the frontier at which a visit enters the system."""
        system = self.seeding.system
        if visit.origin == "journey":
            return system.level_of_journey(visit.source, self.started)
        if visit.origin == "contract":
            return Level.CONTRACT
        call, listening = visit.calls[-1], self.pair.clients["head"].listening
        if isinstance(call, Request):
            return system.level_of(call.to or next(iter(listening), None), self.started)
        return system.level_of_command(self.started)

    def explore(self, hosts: Sequence[str], of_contract: Sequence[Request]) -> None:
        """Makes the seed visits, the contract's requests and the forms found, then variants."""
        seeding = self.seeding
        made = self._make_visits(
            [*seeding.journeys(hosts), *seeding.of_tests(), *seeding.guesses(())]
        )
        stored = seeding.storing(())
        self._make_visits(
            Visit(calls=(*stored, each), origin="contract", logged_in=True) for each in of_contract
        )
        if forms := list(self._forms(made)):
            filled = [Visit(calls=(each,), origin="guess", logged_in=True) for each in forms]
            accepted = [m.visit.calls[0] for m in self._make_visits(filled) if m.head.rows]
            self._make_visits(
                seeding.guesses([each for each in accepted if isinstance(each, Request)])
            )
        known: set[object] = set()
        for count in self.settings.visits:
            starts = list(islice(self._starts(known), self.settings.most_starts))
            self._make_visits(self._near(starts, count))

    def _entry(self, call: Call) -> str:
        return entry_point_of(call, self.seeding.routes)

    def _make_visits(self, visits: Iterable[Visit]) -> list[VisitPair]:
        """Makes each visit that is new and allowed on both twins, and returns the results."""
        made, client = [], self.pair.clients["head"]
        most_faults = self.settings.most_faults
        for visit in visits:
            key = repr((visit.calls, visit.logged_in and bool(self.pair.setup)))
            calls = [each for each in visit.calls if isinstance(each, Request | Invocation)]
            if (
                key in self._made
                or self.level_of(visit) not in self.levels
                or not all(map(client.admits, calls))
                or (not client.listening and any(isinstance(each, Request) for each in calls))
                or any(self._faults[self._entry(each)] >= most_faults for each in visit.calls)
            ):
                continue
            self._made.add(key)
            made.append(visit_pair := self.pair.make_visit(visit))
            self.progress(len(self.pair.history), 0)
            for played in (visit_pair.base, visit_pair.head):
                for call, reply in zip(visit.calls, played.replies, strict=False):
                    cost = {"hung": most_faults, "died": 1}.get(reply.ending, 0)
                    self._faults[self._entry(call)] += cost
        return made

    def _forms(self, made: Sequence[VisitPair]) -> Iterator[Request]:
        """Returns requests that submit the forms on these pages, those near the change first."""
        found = {
            (self._entry(form), form.body if form.method == "POST" else ""): form
            for visit_pair in made
            for played in (visit_pair.base, visit_pair.head)
            for call, reply in zip(played.sent, played.replies, strict=True)
            if isinstance(call, Request) and reply.status == 200
            for form in submissions(call.path, reply)
        }
        nearest_first = sorted(found.values(), key=lambda each: not self.seeding.is_near(each))
        return islice(nearest_first, self.settings.most_forms)

    def reach(self, visit_pair: VisitPair, position: int) -> frozenset[object]:
        """Returns the changed statements and files that one call ran."""
        traces = {side: visit_pair[side].traces[position : position + 1] for side in SIDES}
        spans = [(s, span) for s in SIDES for span in self.changed[s] if span.reached(traces[s])]
        files = {path for each in traces["head"] for path in each.files}
        return frozenset([*spans, *files.intersection(self.seeding.changed_files)])

    def _starts(self, known: set[object]) -> Iterator[tuple[Visit, int]]:
        """Yields a visit and a call's position for each way through the change not yet varied."""
        ranked = [
            (not reach, not trace.lines, reply.status >= 400, -bool(position), key, visit, position)
            for visit_pair in self.pair.history
            if (visit := visit_pair.visit).origin != "journey" and visit.is_valid
            for position, (reply, trace) in enumerate(
                zip(visit_pair.head.replies, visit_pair.head.traces, strict=True)
            )
            for reach in [self.reach(visit_pair, position)]
            for key in [
                (self._entry(visit.calls[position]), reply.status, reach, repr(trace.lines))
            ]
        ]
        ranked.sort(key=lambda each: each[:4])
        # What acts as the system boots, such as a setting or a class, shows in no call's trace.
        on_boot = any(span.on_import for span in self.changed["head"])
        is_traced = not on_boot and any(not each[1] or not each[0] for each in ranked)
        for misses, is_outside, _, _, key, visit, position in ranked:
            if key not in known and not (is_traced and misses and is_outside):
                known.add(key)
                yield visit, position

    def _near(self, starts: Sequence[tuple[Visit, int]], count: int) -> Iterator[Visit]:
        """Yields variants of the starts, in turn, up to the cost of `count` requests."""
        rng, constants, queues = random.Random(self.seed), self.seeding.constants, []
        # An answer on which the twins differ may hold a value that only one of them knows.
        returned = values_in(
            base.body
            for visit_pair in self.pair.history
            if not visit_pair.visit.varied
            for base, head in zip(visit_pair.base.replies, visit_pair.head.replies, strict=False)
            if base.body == head.body and base.status < 400
        )
        for visit, position in starts:
            near = varied(visit, position, constants, rng)
            near.sort(key=lambda each: each.mistyped and rng.random() < 0.7)
            near[:] = filter(None, chain(*zip_longest(fed(visit, position, returned), near)))
            queues.append([*rearranged(visit, position, constants), *near])
        for visit in filter(None, chain.from_iterable(zip_longest(*queues))):
            commands = sum(isinstance(each, Invocation) for each in visit.calls)
            count -= commands * self.settings.command_cost or 1
            if count < 0:
                return
            yield visit
