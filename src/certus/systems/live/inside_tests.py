"""Compares the twins by inserting requests into the tests that set the app up.

The requests go through the app's own routing, so this needs no running server.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from certus.core.evidence.search import Found, Validity
from certus.core.evidence.system_run import Drive, Reached, SystemDifference
from certus.core.evidence.test_runs import Trace, pooled
from certus.core.evidence.traffic import Insertion, Reply, Request, Visit
from certus.core.plans.frontier import Level
from certus.core.values import SIDES, Side
from certus.systems.http.present import brief, spelt
from certus.systems.http.routes import entry_point_of
from certus.systems.live.compare import compare
from certus.systems.live.confirm import agrees, is_wording, main_mismatch, result_of
from certus.systems.live.pair import VisitPair
from certus.systems.live.seeds import Seeding
from certus.systems.live.send import Played
from certus.systems.live.settings import admits
from certus.systems.live.sql_changes import sql_changes, values_written
from certus.systems.live.vary import varied, writes

# Tests into which requests are inserted. Each is run on both sides, and again if any differs.
MOST_TESTS = 16
# Variants of one test's request. They all run inside that test, so they are kept few.
MOST_VARIANTS = 30
# Differences that are reported. A reader needs few, and the valid ones come first.
MOST_DIFFERENCES = 8
# The name of a made-up table that holds the values which a request's SQL wrote.
WRITTEN = "the values written"

# For each test, the reply to each inserted request, and what it ran.
Answers = Mapping[str, Sequence[tuple[Reply, Trace]]]
# Runs the tests on one side with these insertions. The number is added to the random seed.
Inserter = Callable[[Side, Mapping[str, Insertion], int], Answers]


@dataclass(frozen=True)
class Component:
    """Drives the twins at the component level: inside their tests."""

    seeding: Seeding
    # The entry points that policy forbids.
    never: Sequence[str]
    seed: int

    def _chosen(self) -> Iterator[tuple[Visit, int, Request]]:
        """Yields one request of each test, with new routes and statuses before repeated ones."""
        seeding, taken, seen = self.seeding, set(), set[object]()
        every = [
            (visit, position, call)
            for visit in seeding.recorded
            for position, call in reversed(list(enumerate(visit.calls)))
            if isinstance(call, Request) and (seeding.is_near(call) or not seeding.near)
        ]
        for repeats in (False, True):
            for visit, position, call in every:
                key = entry_point_of(call, seeding.routes), call.status
                if visit.source not in taken and (repeats or key not in seen):
                    taken.add(visit.source)
                    seen.add(key)
                    yield visit, position, call

    def _visits(self, visit: Visit, call: Request, rng: random.Random) -> list[Visit]:
        """Returns the request itself, its variants, and the test's reads of what it stored.

        Those with a value of the wrong type go last.
        """

        def alone(request: object) -> Visit:
            return visit.model_copy(update={"calls": (request,)})

        near = varied(alone(call), 0, self.seeding.constants, rng)
        reads = [alone(each) for each in visit.calls if writes(call) and not writes(each)]
        every = sorted([alone(call), *near[:MOST_VARIANTS], *reads[:3]], key=lambda e: e.mistyped)
        return [
            each
            for each in every
            if isinstance(own := each.calls[0], Request)
            and admits(self.never, self.seeding.routes, own)
        ]

    def drive(self, insert: Inserter) -> Drive:
        """Runs the inserted requests on both sides, and again if any differs, to find the noise."""
        visits, insertions = {}, dict[str, Insertion]()
        rng = random.Random(self.seed)  # One for all, so that like tests get unlike variants.
        for visit, position, call in list(self._chosen())[:MOST_TESTS]:
            visits[visit.source] = own = self._visits(visit, call, rng)
            calls = tuple(c for each in own for c in each.calls if isinstance(c, Request))
            insertions[visit.source] = Insertion(position=position, recorded=call, calls=calls)
        if not insertions:
            return Drive()
        base, head = (insert(side, insertions, 0) for side in SIDES)
        visit_pairs = list(_visit_pairs(visits, base, head, base))
        again = visit_pairs
        if any(each.comparison.unlike for each in visit_pairs):
            other = insert("base", insertions, 1)
            visit_pairs = list(_visit_pairs(visits, base, head, other))
            again = list(_visit_pairs(visits, other, insert("head", insertions, 1), base))
        recurring = {each.name for each in again if each.comparison.unlike}
        found = {
            (each.found.subject, each.found.standing, each.found.head.ending): each
            for each in reversed(
                [self._difference(m, m.name in recurring) for m in visit_pairs if main_mismatch(m)]
            )
        }
        agreed = list(filter(agrees, visit_pairs))
        reached = Reached(
            calls=len(visit_pairs),
            on_head=pooled(each.head.trace() for each in visit_pairs),
            agreed={side: pooled(m[side].trace() for m in agreed) for side in SIDES if agreed},
        )
        return Drive(
            reached={Level.COMPONENT: reached},
            witnesses=tuple(sorted(found.values(), key=lambda e: e.found.standing != "valid"))[
                :MOST_DIFFERENCES
            ],
            sql=tuple(sql_changes(visit_pairs, self.seeding.routes)),
        )

    def _difference(self, visit_pair: VisitPair, recurs: bool) -> SystemDifference:
        """Builds the reported difference. One that did not recur is at best `guessed`."""
        mismatch, visit = main_mismatch(visit_pair), visit_pair.visit
        assert mismatch
        base, head = (visit_pair[side].replies[0] for side in SIDES)
        is_doubtful = any(each.fault and each.fault.of_environment for each in (base, head))
        validity: Validity = "wording" if is_wording(visit_pair, mismatch) else "valid"
        # Other SQL may come to the same rows.
        if is_doubtful or not recurs or mismatch.part.endswith(WRITTEN):
            validity = "guessed"
        call = spelt(visit.calls[0])
        found = Found(
            subject=entry_point_of(visit.calls[0], self.seeding.routes),
            call=call,
            snippet=f"# With the app as it is in {brief(visit.source)}\n{call}",
            base=result_of(base, mismatch, "base"),
            head=result_of(head, mismatch, "head"),
            standing="invalid" if visit.mistyped else validity,
            covered=visit.origin == "new-test" and not visit.varied,
        )
        traces = {side: visit_pair[side].trace() for side in SIDES}
        return SystemDifference(found=found, level=Level.COMPONENT, traces=traces)


def _visit_pairs(visits: Mapping[str, Sequence[Visit]], *answers: Answers) -> Iterator[VisitPair]:
    """Yields each visit with its results. `answers` are BASE's, HEAD's and a second BASE's."""
    for test, own in visits.items():
        each_side = zip(own, *(each[test] for each in answers), strict=False)
        for number, (visit, *seen) in enumerate(each_side):
            base, head, other = (
                Played(visit.calls, [reply], [trace], {WRITTEN: values_written(reply)})
                for reply, trace in seen
            )
            visit_pair = VisitPair(
                f"{test} {number}", visit, base, head, compare(base, head, other)
            )
            yield visit_pair
            # From here on the two apps may hold different things.
            if writes(visit.calls[0]) and not agrees(visit_pair) and visit_pair.comparison.unlike:
                break
