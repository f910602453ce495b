"""Files differences by cause, and keeps a few examples of each."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from certus.core.evidence.search import Trait, Validity
from certus.search.changed_lines import Reach
from certus.search.compare import Mismatch
from certus.search.properties import place_of
from certus.search.recheck import CallPair, Rechecked
from certus.search.side_effects.asserted import Asserted
from certus.search.side_effects.traits import move_of

# Differences of these validities decide nothing, so one example of each is enough.
_UNDECISIVE: tuple[Validity, ...] = ("private", "invalid", "mocked", "wording", "internal")


@dataclass(frozen=True)
class Cause:
    """What a group of differences has in common. Each cause gets one line of the verdict."""

    validity: Validity
    # The positions of the changed symbols that its calls enter. Empty if it decides nothing.
    subjects: frozenset[int]
    # The rule and key of a trait that no test asserts. If tests assert them all, whether each side
    # raised. For a cause that decides nothing, how the call ended and the place that differs.
    trait: tuple[Hashable, ...]
    # Whether the change's tests assert all of its traits.
    is_shown: bool = False

    def accounts_for(self, other: "Cause") -> bool:
        """Whether the other is this cause again, seen in a call that may enter more functions."""
        is_narrower = bool(self.subjects) and self.subjects < other.subjects
        is_same = (self.validity, self.trait) == (other.validity, other.trait)
        return is_same and (self.subjects == other.subjects or is_narrower)


class Groups:
    """The examples that a search has found, by cause."""

    def __init__(self, reach: Reach, asserted: Asserted, examples_each: int) -> None:
        self._reach, self._asserted, self._examples_each = reach, asserted, examples_each
        self._examples: dict[Cause, list[Rechecked]] = defaultdict(list)

    def __len__(self) -> int:
        """Returns how many causes valid inputs have shown."""
        return sum(cause.validity == "valid" for cause in self.causes)

    @property
    def causes(self) -> list[Cause]:
        return [cause for cause, examples in self._examples.items() if examples]

    def unshown(self, found: Rechecked) -> list[Trait]:
        """Returns the traits of a difference that no test asserts."""
        return self._asserted.unshown(found.call_pair, found.mismatches, found.noise)

    def causes_of(
        self,
        call_pair: CallPair,
        mismatches: Sequence[Mismatch],
        validity: Validity,
        noise: Sequence[Mismatch] = (),
    ) -> list[Cause]:
        """Returns the causes that a difference is an example of: one for each unasserted trait."""
        if validity in _UNDECISIVE:
            return [Cause(validity, frozenset(), (move_of(call_pair), place_of(mismatches[0])))]
        # The input's own code failed on a result that differs. A plainer input shows that
        # difference without the error.
        if (call_pair.base.by_input or call_pair.head.by_input) and call_pair.input.moves:
            return []
        entered = self._reach.of(call_pair.base, call_pair.head).entered
        unshown = self._asserted.unshown(call_pair, mismatches, noise)
        if not unshown:
            endings = bool(call_pair.base.own_error), bool(call_pair.head.own_error)
            # One error in place of another is the same difference again, unless a test shows it.
            is_new = not all(endings) or not call_pair.input.moves
            return [Cause(validity, entered, endings, is_shown=True)] if is_new else []
        return [Cause(validity, entered, (each.rule, each.key)) for each in unshown]

    def shows(self, cause: Cause, call_pair: CallPair, found: Rechecked) -> bool:
        """Whether a result is an example of a cause, given the validity and noise of `found`."""
        mismatches = call_pair.violations(found.noise)
        own = (
            self.causes_of(call_pair, mismatches, found.validity, found.noise) if mismatches else []
        )
        return any(each.accounts_for(cause) for each in own)

    def wants(
        self, call_pair: CallPair, mismatches: Sequence[Mismatch], validity: Validity
    ) -> bool:
        """Whether a difference would be a needed example of some cause."""
        hung = "hung" in call_pair.endings
        if hung and validity != "valid":
            return False  # It takes seconds to confirm, and would decide nothing.
        return any(
            self._has_room(
                cause, call_pair, 1 if hung or validity in _UNDECISIVE else self._examples_each
            )
            for cause in self.causes_of(call_pair, mismatches, validity)
        )

    def _has_room(self, cause: Cause, call_pair: CallPair, most: int) -> bool:
        """Whether a cause has fewer than `most` examples, none of the same source and moves."""
        held = [
            each.call_pair.input
            for known, examples in self._examples.items()
            if known.accounts_for(cause)
            for each in examples
        ]
        descent = call_pair.input.moves, call_pair.input.seed.source
        return len(held) < most and all((e.moves, e.seed.source) != descent for e in held)

    def add(self, found: Rechecked) -> None:
        for cause in self.causes_of(found.call_pair, found.mismatches, found.validity, found.noise):
            self._examples[cause].append(found)

    def take(self, causes: Iterable[Cause]) -> dict[Cause, Rechecked]:
        """Removes and gives the plainest example that is left of each of these causes."""
        taken = {}
        for cause in causes:
            examples = self._examples[cause]
            examples.sort(
                key=lambda e: (len(e.call_pair.input.moves), len(e.call_pair.input.program))
            )
            if examples:
                taken[cause] = examples.pop(0)
        return taken
