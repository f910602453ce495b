"""Differences, grouped by what they seem to have in common, and put in the order to read them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from certus.core.search import Standing
from certus.search.compare import Mismatch
from certus.search.reach import Reach
from certus.search.vetting import Trial, Vetted

# Several, since a fault can take the same route as the fix that it comes with.
EXAMPLES_EACH, MOST_ROUTES = 3, 60
_ROUNDABOUT = {"huge", "afterwards", "called twice", "result changed", "partly consumed"}
_ASIDES: tuple[Standing, ...] = ("private", "invalid", "wording", "internal")


def symptom(trial: Trial, mismatch: Mismatch) -> Hashable:
    """How the sides differ, whichever name or index the input finds it under."""
    where = re.sub(r"\[.*\]|\$\w+|result", "", mismatch.path[-1])
    return _contrast(trial), where


def _contrast(trial: Trial) -> tuple[str, ...]:
    return () if trial.endings[:2] == trial.endings[2:] else trial.endings


def is_new_fault(trial: Trial) -> bool:
    return trial.base.ending in ("returned", "missing") and not trial.head.worked


def _kind(found: Vetted) -> Hashable:
    base, head = found.trial.base, found.trial.head
    return (base.worked, head.worked) if base.worked or not head.worked else base.error


class Groups:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._groups: dict[tuple[Hashable, Standing], list[Vetted]] = defaultdict(list)
        self._routes: dict[Hashable, set[Hashable]] = defaultdict(set)
        # What the change's own tests show.
        self._shown: set[Hashable] = set()
        self._shown_route: set[Hashable] = set()

    def __len__(self) -> int:
        return sum(
            standing == "valid" and bool(found) for (_, standing), found in self._groups.items()
        )

    def _key(self, trial: Trial, mismatch: Mismatch) -> Hashable:
        found, route = symptom(trial, mismatch), self._reach.of(trial.base, trial.head).route
        routes = self._routes[found]
        if len(routes) < MOST_ROUTES:
            routes.add(route)
        return found, route if route in routes else None

    def wants(self, trial: Trial, mismatch: Mismatch, standing: Standing) -> bool:
        if "hung" in trial.endings and standing != "valid":
            return False  # It takes seconds to confirm, and would decide nothing.
        if standing in _ASIDES:
            return not self._groups[symptom(trial, mismatch), standing]
        held = [each.trial.input for each in self._groups[self._key(trial, mismatch), standing]]
        if "hung" in trial.endings:
            return not held
        return len(held) < EXAMPLES_EACH and all(
            (each.moves, each.seed.source) != (trial.input.moves, trial.input.seed.source)
            for each in held
        )

    def add(self, found: Vetted) -> None:
        trial, mismatch = found.trial, found.mismatches[0]
        key = symptom(trial, mismatch) if found.standing in _ASIDES else self._key(trial, mismatch)
        self._groups[key, found.standing].append(found)

    def discard(self, found: Sequence[Vetted]) -> None:
        gone = set(map(id, found))
        for group in self._groups.values():
            group[:] = [each for each in group if id(each) not in gone]

    def note_tested(self, trial: Trial) -> None:
        """A call that one of the change's tests makes, and on which the sides differ."""
        route = self._reach.of(trial.base, trial.head).route
        self._shown.add((_contrast(trial), route))
        self._shown_route |= route
        if not trial.head.worked:
            self._shown.add((trial.head.ending, trial.head.error))

    def is_covered(self, trial: Trial) -> bool:
        if is_new_fault(trial):
            return (trial.head.ending, trial.head.error) in self._shown
        return (_contrast(trial), self._reach.of(trial.base, trial.head).route) in self._shown

    def nature(self, trial: Trial) -> Hashable:
        """What shrinking must keep, or a side effect would shrink into the intended change."""
        route = self._reach.of(trial.base, trial.head).route
        return bool(self._shown) and (self.is_covered(trial), route - self._shown_route)

    def _traits(self, found: Vetted) -> dict[Hashable, float]:
        """What sets it apart, each with its worth to a reader who has not seen the like."""
        trial = found.trial
        touch = self._reach.of(trial.base, trial.head)
        return {
            ("endings", _contrast(trial)): 1,
            ("values", found.mismatches[0].base, found.mismatches[0].head): 3,
            ("symptom", symptom(trial, found.mismatches[0])): 1,
            ("statements", touch.statements): 2,
            ("route", touch.route): 1,
            ("move", trial.input.moves[-1:]): 1.5,
            ("source", trial.input.seed.source): 1,
        }

    def _promise(self, found: Vetted) -> float:
        trial, own = found.trial, found.trial.input
        route = self._reach.of(trial.base, trial.head).route
        return (
            100 * (is_new_fault(trial) and not self.is_covered(trial))
            + 3 * (not self.is_covered(trial))
            + 1.5 * (not route <= self._shown_route)
            + 3 * (trial.base.ending == "returned")
            + 1 * (own.seed.origin != "new-test")
            + 1 * (trial.head.ending == "returned")
            - 1 * len(own.moves)
            - 3 * len(_ROUNDABOUT.intersection(own.moves))
            - len(own.program) / 1000
        )

    def ranked(self, standing: Standing, most: int) -> list[Vetted]:
        """First what the change's tests do not explain, and each unlike those before it."""
        left = [
            (found, self._promise(found), self._traits(found))
            for (_, own), group in self._groups.items()
            for found in group
            if own == standing
        ]
        chosen: list[Vetted] = []
        seen: set[Hashable] = set()
        # Oracles ask whether there is any difference of a kind, so each kind keeps a place.
        kinds = {_kind(each[0]) for each in left}
        while left and (len(chosen) < most or (standing == "valid" and kinds)):
            if len(chosen) >= most:
                left = [each for each in left if _kind(each[0]) in kinds]
            best = max(left, key=lambda e: e[1] + sum(w for t, w in e[2].items() if t not in seen))
            left = [each for each in left if each is not best]
            chosen.append(best[0])
            seen |= best[2].keys()
            kinds.discard(_kind(best[0]))
        return chosen
