"""Picks, repeats and shrinks the visits on which the twins differ, to give a few differences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest

from certus.core.change.outline import without_parameters
from certus.core.evidence.search import Found, Result, Validity
from certus.core.evidence.system_run import SystemDifference
from certus.core.evidence.traffic import Call, Reply, Request
from certus.core.values import SIDES, Side
from certus.systems.http.json_bodies import nodes, parsed
from certus.systems.http.present import as_script, brief, described, spelt, status_of
from certus.systems.http.routes import entry_point_of, has_parameters, route_of
from certus.systems.live.compare import BODY, STATUS, STDERR, Mismatch
from certus.systems.live.explore import Explorer
from certus.systems.live.pair import VisitPair

# Differences that are reported. Each costs several visits to confirm, and a reader needs few.
MOST_DIFFERENCES = 12
# Shorter visits that are tried for one difference. They are few, since each is made on both twins.
MOST_SHRINKS = 6
# Times that a difference is repeated before it is reported, since one repeat can match by chance.
REPEATS = 2
# The same, once a repeat has come out otherwise, to give the second BASE time to show the noise.
REPEATS_IF_UNSTEADY = 9
_FAULTS = ("crashed", "died", "hung")
# Validities, the most decisive first.
_ORDER: tuple[Validity, ...] = ("valid", "guessed", "wording", "invalid")


def is_wording(visit_pair: VisitPair, mismatch: Mismatch) -> bool:
    """Whether a mismatch is only in standard error, or in the words of a refusal's body."""
    base, head = (visit_pair[side].replies[mismatch.call] for side in SIDES)
    if mismatch.part == BODY and base.ending == head.ending == "raised" and base.headers:
        shapes = [{place for place, _ in nodes(parsed(each.body))} for each in (base, head)]
        return shapes[0] == shapes[1]
    return mismatch.part == STDERR


def agrees(visit_pair: VisitPair) -> bool:
    """Whether a visit counts as evidence that the twins agree.

    One that crashed on BASE does not: that two sides fail alike says nothing of the code that they
    did not get to.
    """
    comparison = visit_pair.comparison
    return (
        visit_pair.visit.is_valid
        and not comparison.noisy
        and all(is_wording(visit_pair, each) for each in comparison.unlike)
        and all(e.ending in ("returned", "raised") and not e.unmet for e in visit_pair.base.replies)
    )


def main_mismatch(visit_pair: VisitPair) -> Mismatch | None:
    """Returns the mismatch to report: the first new fault, or else the first beyond wording.

    If all are in wording, it is the first of those. If there are none, it is None.
    """

    def rank(mismatch: Mismatch) -> tuple[bool, bool]:
        is_fault = visit_pair.head.replies[mismatch.call].ending in _FAULTS
        return not (is_fault and mismatch.part == STATUS), is_wording(visit_pair, mismatch)

    return min(visit_pair.comparison.unlike, key=rank, default=None)


@dataclass(frozen=True)
class Examiner:
    """Turns the differing visits of an exploration into confirmed differences."""

    explorer: Explorer
    routes: Mapping[Side, Sequence[str]]
    # The visits of the exploration, without the repeats that are made here.
    visit_pairs: Sequence[VisitPair]

    def differences(self) -> list[SystemDifference]:
        """Returns the confirmed differences, the most telling first."""
        pair = self.explorer.pair
        differing = [each for each in self.visit_pairs if each.comparison.unlike]
        pair.take_out_noise([each for each in differing if not self._is_plain(each)])
        chosen = self._most_telling([each for each in differing if main_mismatch(each)])
        return list(islice(filter(None, map(self._confirmed, chosen)), MOST_DIFFERENCES))

    def _entry(self, call: Call) -> str:
        return entry_point_of(call, self.explorer.seeding.routes)

    def _is_new(self, visit_pair: VisitPair, position: int) -> bool:
        """Whether BASE lacks the route or the flag that a call asks for."""
        call, base = visit_pair.visit.calls[position], visit_pair.base.replies[position]
        if not isinstance(call, Request):
            unknown = ("unrecognized arguments", "No such option", "invalid choice", "No such comm")
            return base.ending == "missing" or any(each in base.stderr for each in unknown)
        route = without_parameters(route_of(call, self.routes["head"]) or "")
        is_listed = route and route not in map(without_parameters, self.routes["base"])
        return base.ending == "missing" or bool(is_listed and base.status in (404, 405))

    def _is_plain(self, visit_pair: VisitPair) -> bool:
        """Whether the difference is that BASE lacks something, which no noise can explain."""
        mismatch = main_mismatch(visit_pair)
        return mismatch is not None and self._is_new(visit_pair, mismatch.call)

    def _calls_to(self, entry: str) -> Iterator[tuple[Call, Reply]]:
        for visit_pair in self.visit_pairs:
            for call, reply in zip(visit_pair.visit.calls, visit_pair.head.replies, strict=False):
                if self._entry(call) == entry:
                    yield call, reply

    def _always_fails(self, entry: str) -> bool:
        """Whether no call to an entry point succeeded on HEAD.

        A redirect may be to a log-in page, and so does not show that the route works.
        """
        replies = (reply for _, reply in self._calls_to(entry))
        return not any(each.ending == "returned" and each.status < 300 for each in replies)

    def _is_tested(self, entry: str) -> bool:
        """Whether a test's request to this entry point succeeded when it was recorded."""
        calls = (call for call, _ in self._calls_to(entry))
        return any(isinstance(each, Request) and 0 < each.status < 400 for each in calls)

    def _validity(self, visit_pair: VisitPair, mismatch: Mismatch) -> Validity:
        """Returns whether a mismatch may decide a claim and, if not, why not."""
        base, head = (visit_pair[side].replies[mismatch.call] for side in SIDES)
        if not visit_pair.visit.is_valid:
            return "invalid"
        if any(each.fault and each.fault.of_environment for each in (base, head)):
            return "guessed"
        if head.ending in _FAULTS and self._is_new(visit_pair, mismatch.call):
            # Any other request may have lacked a row, a body or what a test's mock stands for.
            entry = self._entry(visit_pair.visit.calls[mismatch.call])
            is_whole = entry.startswith(("GET ", "ANY ")) and not has_parameters(entry)
            is_sure = is_whole and self._always_fails(entry) and not self._is_tested(entry)
            return "valid" if is_sure else "guessed"
        return "wording" if is_wording(visit_pair, mismatch) else "valid"

    def _kind(self, visit_pair: VisitPair) -> tuple[object, ...] | None:
        """Returns what like differences share: the entry point, both statuses and the part."""
        if not (mismatch := main_mismatch(visit_pair)):
            return None
        statuses = [visit_pair[side].replies[mismatch.call].status for side in SIDES]
        return self._entry(visit_pair.visit.calls[mismatch.call]), *statuses, mismatch.part

    def _most_telling(self, differing: Sequence[VisitPair]) -> Iterator[VisitPair]:
        """Returns one visit of each kind, taken in turn from each way through the change."""
        ranked = []
        for visit_pair in differing:
            mismatch = main_mismatch(visit_pair)
            assert mismatch
            is_fault = visit_pair.head.replies[mismatch.call].ending in _FAULTS
            validity = _ORDER.index(self._validity(visit_pair, mismatch))
            rank = (validity, not is_fault, visit_pair.visit.varied, len(visit_pair.visit.calls))
            reach = [self.explorer.reach(visit_pair, each) for each in range(mismatch.call + 1)]
            ranked.append((rank, frozenset(chain(*reach)), visit_pair))
        ways: dict[object, dict[object, VisitPair]] = defaultdict(dict)
        for rank, way, visit_pair in sorted(ranked, key=lambda each: each[0]):
            ways[rank[:2], way].setdefault(self._kind(visit_pair), visit_pair)
        turns = zip_longest(*(each.values() for each in ways.values()))
        return islice(filter(None, chain.from_iterable(turns)), MOST_DIFFERENCES * 2)

    def _confirmed(self, visit_pair: VisitPair) -> SystemDifference | None:
        """Repeats a visit, and returns its difference, or None if that turns out to be noise."""
        pair, visit, kind = self.explorer.pair, visit_pair.visit, self._kind(visit_pair)
        assert kind
        endings = {each.ending for side in SIDES for each in visit_pair[side].replies}
        is_slow = visit.origin == "journey" or bool(endings & {"hung", "died"})
        wanted = 1 if is_slow or self._is_plain(visit_pair) else REPEATS
        steady, done = True, 0
        while done < wanted:
            again, done = pair.make_visit(visit), done + 1
            if self._kind(again) != kind and kind[-1] in again.comparison.masked:
                visit_pair.comparison = again.comparison
                return None
            steady = steady and self._kind(again) == kind
            if not is_slow and (not steady or main_mismatch(again) != main_mismatch(visit_pair)):
                wanted = REPEATS_IF_UNSTEADY
        return self._difference(
            visit_pair if is_slow or not steady else self._shrunk(visit_pair), steady
        )

    def _shrunk(self, visit_pair: VisitPair) -> VisitPair:
        """Returns the visit without those calls that its difference was found not to need."""
        mismatch, kind = main_mismatch(visit_pair), self._kind(visit_pair)
        assert mismatch
        calls = visit_pair.visit.calls[: mismatch.call + 1]
        drops = [(0, len(calls) - 1), *((i, i + 1) for i in reversed(range(len(calls) - 1)))]
        for start, end in drops[:MOST_SHRINKS]:
            if start < end < len(calls):
                shorter = (*calls[:start], *calls[end:])
                again = self.explorer.pair.make_visit(
                    visit_pair.visit.model_copy(update={"calls": shorter})
                )
                if self._kind(again) == kind:
                    visit_pair, calls = again, shorter
        return visit_pair

    def _difference(self, visit_pair: VisitPair, steady: bool) -> SystemDifference:
        """Builds the reported difference. One that is not `steady` is at best `guessed`."""
        mismatch, ports = main_mismatch(visit_pair), self.explorer.seeding.system.ports
        assert mismatch
        position, visit = mismatch.call, visit_pair.visit
        entry, validity = self._entry(visit.calls[position]), self._validity(visit_pair, mismatch)
        base, head = (result_of(visit_pair[s].replies[position], mismatch, s) for s in SIDES)
        if self._is_new(visit_pair, position):
            base = base.model_copy(update={"ending": "missing"})
        before = self.explorer.pair.setup if visit.logged_in else ()
        has_cookies = any(each.header("set-cookie") for each in visit_pair.base.replies[:position])
        sent = [*before, *visit_pair.head.sent[: position + 1]]
        fault = visit_pair.head.replies[position].fault
        found = Found(
            subject=f"journey {visit.source}" if visit.origin == "journey" else entry,
            call=spelt(sent[-1], ports),
            snippet="\n".join(as_script(e, ports, has_cookies or bool(before)) for e in sent),
            base=base,
            head=head,
            standing="guessed" if validity == "valid" and not steady else validity,
            covered=not head.is_fault and self._kind(visit_pair) in self._shown_by_tests,
        )
        is_own = head.is_fault and not (fault and fault.of_environment)
        return SystemDifference(
            found=found,
            level=self.explorer.level_of(visit),
            traces={side: visit_pair[side].trace(position) for side in SIDES},
            only_in_tests=is_own and self._is_tested(entry) and self._always_fails(entry),
        )

    @cached_property
    def _shown_by_tests(self) -> set[object]:
        """The kinds of difference that the change's own tests show."""
        own = (m for m in self.visit_pairs if m.visit.origin == "new-test" and not m.visit.varied)
        return set(map(self._kind, own))


def result_of(reply: Reply, mismatch: Mismatch, side: Side) -> Result:
    """Returns one side's reply as the verdict shows it, with the part that differs."""
    text, near = described(reply), mismatch.base if side == "base" else mismatch.head
    if mismatch.part == BODY:
        text = brief(f"{status_of(reply)} {near}")
    elif mismatch.part != STATUS:
        text = brief(f"{status_of(reply)}, with {mismatch.part}: {near or 'none'}")
    error = reply.fault.error.partition(":")[0].rpartition(".")[2] if reply.fault else ""
    return Result(ending=reply.ending, error=error, text=text)
