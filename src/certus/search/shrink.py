"""Makes each difference as small as it can be while it stays the same difference."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from certus.languages.search_protocol import InputSyntax
from certus.search.groups import Cause, Groups
from certus.search.recheck import CallPair, Input, Rechecked, run, validity_of
from certus.search.side_effects.traits import move_of
from certus.search.workers import Workers

# Cuts tried on one example in a round. Only the first that holds is used, so more are often wasted.
CUTS_EACH = 12
# Rounds of cuts. Few examples are still shrinking after this many.
MOST_ROUNDS = 30
# Characters of a program that a reader takes in at a glance.
READABLE = 300


@dataclass
class _Shrinking:
    """One example on its way to being small. A *cut* is a smaller version of its program."""

    cause: Cause
    found: Rechecked
    best: Input
    # A cut that failed once is not tried again on what is left.
    failed: set[tuple[str, str]] = field(default_factory=set)
    # The cuts of `best` that are still to be tried. None until they have been listed.
    waiting: list[str] | None = None

    def next_cuts(self, syntax: InputSyntax) -> list[Input]:
        """Returns the cuts to try in this round: only two for a hang, since each is slow."""
        source = _source(self.best)
        if self.waiting is None:
            self.waiting = list(syntax.smaller(source))
        fresh = (each for each in self.waiting if _cut(source, each) not in self.failed)
        now = list(
            itertools.islice(fresh, 2 if "hung" in self.found.call_pair.endings else CUTS_EACH)
        )
        self.waiting = self.waiting[self.waiting.index(now[-1]) + 1 :] if now else []
        return list(filter(None, (self.best.testing(self.best.tests, each) for each in now)))

    def reject(self, smaller: Input) -> None:
        self.failed.add(_cut(_source(self.best), _source(smaller)))


def _source(each: Input) -> str:
    return each.source or each.program


def _cut(program: str, smaller: str) -> tuple[str, str]:
    """Returns what a cut took out, with the text just before it, and what it put in its place."""

    def shared(one: str, other: str) -> int:
        return next(
            (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other)
        )

    start = shared(program, smaller)
    end = shared(program[start:][::-1], smaller[start:][::-1])
    return program[max(0, start - 6) : len(program) - end], smaller[start : len(smaller) - end]


def shrink(
    workers: Workers, syntax: InputSyntax, groups: Groups, found: Mapping[Cause, Rechecked]
) -> dict[Cause, Input]:
    """Shrinks an example of each cause. They go together, so that each round is one batch."""
    every = [_Shrinking(cause, each, each.call_pair.input) for cause, each in found.items()]
    for each in every:
        # A test's own call is the best example of what that test shows.
        if each.cause.is_shown and not each.best.moves and len(each.best.program) < READABLE:
            each.waiting = []
    most_work = workers.work + workers.settings.shrinking_work

    def is_same(call_pair: CallPair, shrinking: _Shrinking) -> bool:
        """Whether a cut still shows the same difference, with the same cause.

        Without the test of its cause, a side effect would shrink into the intended change.
        """
        before = shrinking.found
        mismatches = call_pair.violations(before.noise)
        return (
            bool(mismatches)
            and move_of(call_pair) == move_of(before.call_pair)
            and call_pair.input.tests.same_violation(mismatches[0], before.mismatches[0])
            and groups.shows(shrinking.cause, call_pair, before)
        )

    for _ in range(MOST_ROUNDS):
        tries = [(each, smaller) for each in every for smaller in each.next_cuts(syntax)]
        if not tries or workers.work > most_work:
            break
        holding = []
        for (each, smaller), call_pair in zip(
            tries, run(workers, [cut for _, cut in tries]), strict=True
        ):
            if is_same(call_pair, each):
                holding.append((each, call_pair))
            else:
                each.reject(smaller)
        studies = workers.on(workers.other, [e.input.program for _, e in holding], "examine")
        for (each, call_pair), study in zip(holding, studies, strict=True):
            mismatch, validity = each.found.mismatches[0], syntax.validity(study)
            if each.waiting is None:
                continue  # A bigger cut has already held in this round.
            if validity_of(syntax, call_pair, mismatch, validity) == each.found.validity:
                each.best, each.waiting = call_pair.input, None
            else:
                each.reject(call_pair.input)
    return {each.cause: each.best for each in every}
