"""Finds the number at which a call starts to behave differently.

That is the one input on which a slip such as `>` for `>=` shows.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from certus.search.compare import RESULT, tree_of
from certus.search.recheck import CallPair, Input

# Numbers tried in each round. Seven cut the interval to an eighth, so few rounds are needed.
POINTS = 7
# Where both sides crash on a number above this, the boundary is the machine's and not the code's.
# The numbers just below it would each run until they are stopped.
BEYOND_MEMORY = 2**24


def _behaviour(call_pair: CallPair, by_result: bool) -> Hashable:
    """Returns what is watched for a change: BASE's result, or both sides' arcs and endings."""
    if by_result:
        return repr(tree_of(call_pair.base).get(RESULT[0]))
    return call_pair.base.arcs, call_pair.head.arcs, call_pair.endings


@dataclass
class Bisection:
    """An interval of numbers within which a call's behaviour changes.

    With `near` the call behaves as `start` does, and with `far` it does not.
    """

    start: CallPair
    child: Input
    near: int
    far: int
    # A branch within one line leaves no arc, and shows only as a step in the result.
    by_result: bool

    @classmethod
    def between(cls, parent: CallPair, child: CallPair) -> "Bisection | None":
        """Returns the interval between an input and a variant of one of its numbers.

        Returns None if they behave alike, or if no number lies between them.
        """
        slider = child.input.slider
        if slider is None or abs(slider.new - slider.old) < 2 or not child.base.tree:
            return None
        if abs(slider.new) > BEYOND_MEMORY and child.base.ending == child.head.ending == "crashed":
            return None
        for by_result in (False, True):
            if _behaviour(parent, by_result) != _behaviour(child, by_result):
                return cls(parent, child.input, slider.old, slider.new, by_result)
        return None

    def _points(self) -> list[int]:
        width = self.far - self.near
        points = (self.near + width * n // (POINTS + 1) for n in range(1, POINTS + 1))
        return [each for each in dict.fromkeys(points) if each not in (self.near, self.far)]

    def inputs(self) -> list[Input]:
        """Returns the inputs of the next round, or none once the interval is closed."""
        slider, child = self.child.slider, self.child
        assert slider
        return [Input(slider.at(each), child.seed, child.moves) for each in self._points()]

    def narrow(self, call_pairs: list[CallPair]) -> None:
        """Narrows the interval, given the results of `inputs()`."""
        start, ways = (
            _behaviour(self.start, self.by_result),
            [_behaviour(t, self.by_result) for t in call_pairs],
        )
        # So many results mean that the result changes gradually, with no step to find. Nor is there
        # one where both sides run out of time, and each further round would wait for them.
        is_heavy = any(each.base.ran_out and each.head.ran_out for each in call_pairs)
        if is_heavy or (self.by_result and len(set(ways)) > 3):
            self.far = self.near
            return
        for point, way in zip(self._points(), ways, strict=True):
            if way != start:
                self.far = point
                return
            self.near = point
