"""Sweeps an input: lists its neighbours, the inputs one deliberate step away from it.

Each kind of step tries something that a caller might well do, and random variation seldom does.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from random import Random

from certus.languages.python.inputs.sweep import arguments, callbacks, failures, objects
from certus.languages.python.inputs.sweep.steps import Start, Step, in_turns
from certus.languages.python.inputs.sweep.tables import Tables
from certus.languages.search_protocol import Variant

# Steps for the first input. Each later one gets two thirds of what the one before did, so that a
# dozen inputs together cost about a third of the shortest random search.
MOST_STEPS = 120
# The fewest steps for a later input, which still gives each kind of step a turn or two.
LEAST_STEPS = 30
# The same step from more inputs than this seldom shows anything new.
MOST_REPEATS = 2
# Each class is overfilled in this many ways, which covers every way to insert with every read.
MOST_FILLINGS = 20
# A step that is drawn at random is one of the first few of its kind, which are quick to list.
MOST_DRAWN_FROM = 24

_Kind = Callable[[Start], Iterator[Step]]
# The kinds that are also drawn at random, since no other random variation makes them, and inputs
# that are not swept need them too.
_DRAWN: tuple[_Kind, ...] = (
    arguments.options_added,
    objects.overfilled,
    arguments.entries,
    arguments.related,
    callbacks.callbacks_looking,
    callbacks.callbacks_passed,
    objects.subclassed,
    arguments.results_passed,
    arguments.borrowed,
)
_KINDS = (
    arguments.keywords_dropped,
    objects.attributes_written,
    objects.called_twice,
    objects.argument_emptied,
    failures.block_fails,
    failures.callback_fails,
    arguments.emptied,
    arguments.constants,
    *_DRAWN,
)
# These kinds only help if all their steps are tried, so they take nothing from the allowance.
_TRIED_WHOLE: tuple[_Kind, ...] = (arguments.marks_added, callbacks.callbacks_passed)


class Sweeper:
    """Lists the neighbours of a search's inputs, and remembers which steps have been taken."""

    def __init__(self) -> None:
        self.tables = Tables()
        self._taken = Counter[Hashable]()
        self._allowed = MOST_STEPS

    def neighbours(self, start: Start) -> list[Variant]:
        """Returns an input's neighbours, a step of each kind in turn, skipping overused steps."""
        found: dict[str, Variant] = {}
        for step in in_turns(filter(self._is_wanted, kind(start)) for kind in _KINDS):
            if step.program != start.source.text and step.program not in found:
                self._taken[step.move, step.detail] += 1
                found[step.program] = step.variant
            if len(found) >= self._allowed:
                break
        self._allowed = max(LEAST_STEPS, self._allowed * 2 // 3)
        whole = [self._all_of(kind(start), found) for kind in _TRIED_WHOLE]
        return list(in_turns([found.values(), self.tables.every(start), *whole]))

    def _all_of(self, steps: Iterator[Step], listed: Container[str]) -> list[Variant]:
        wanted = [each for each in steps if self._is_wanted(each) and each.program not in listed]
        self._taken.update((step.move, step.detail) for step in wanted)
        return [step.variant for step in wanted]

    def fillings(self, starts: Sequence[Start]) -> list[Variant]:
        """Returns steps that overfill the objects of these inputs, which need not be swept ones."""
        groups = (itertools.islice(objects.overfilled(each), MOST_FILLINGS) for each in starts)
        return [step.variant for step in in_turns(groups)]

    def _is_wanted(self, step: Step) -> bool:
        return self._taken[step.move, step.detail] < MOST_REPEATS

    def draw(self, start: Start, rng: Random) -> Variant | None:
        """Returns one neighbour at random. Most kinds have none for an input, so two are tried."""
        if rng.random() < 0.2 and (entry := self.tables.any(start, rng)):
            return entry
        for kind in rng.sample(_DRAWN, 2):
            if steps := list(itertools.islice(kind(start), MOST_DRAWN_FROM)):
                return rng.choice(steps).variant
        return None
