"""Describes a difference by its traits: the ways in which it can be like or unlike another.

A difference is shown when the differences that the change's tests assert have all of its traits.
Some traits tell its kind (`move`, `effect`, `type`, `leak`), and some its cause (`edit`,
`statement`). docs/benchmarks.md gives what each one stops, and what it costs.

Stricter traits are left out, since each stopped more honest commits there and showed no further
fault: a step through a changed function (7 more) or statement (4) that no tested call takes, an
input of an old test (1), and a value that grows where the tested ones shrink (1).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from certus.core.evidence.calls import FIRM, Observed
from certus.core.evidence.causes import Edit
from certus.core.evidence.search import Trait
from certus.core.values import listed
from certus.languages.search_protocol import InputSyntax
from certus.search.changed_lines import Reach
from certus.search.compare import RESULT, Mismatch, compare, labels_at
from certus.search.recheck import CallPair

VALUE_TO_VALUE = "value to value"
_PRINTED = (" output", " stderr")
_EFFECTS = {
    **dict.fromkeys(_PRINTED, "what is printed"),
    " files": "the files that are written",
    " environment": "the environment's variables",
}
_FAILURES = {"hung": "a hang", "died": "the end of the process"}


def _end(observed: Observed) -> str:
    """Returns how a call ended, in words: its exception, a hang, a death, or `value`."""
    return observed.own_error or _FAILURES.get(observed.ending, "value")


def move_of(call_pair: CallPair) -> str:
    """Returns how the call's ending changed, such as `value to ValueError`.

    This is the key of the trait `move`, which is unrelated to the moves that vary an input. A call
    that fails on both sides is known by HEAD's error alone, since that is what is new. If the error
    is the same too, what differs is a value that the call left behind.
    """
    old, new = _end(call_pair.base), _end(call_pair.head)
    if old == new:
        return VALUE_TO_VALUE
    return f"{old if new == 'value' else 'value'} to {new}"


@dataclass(frozen=True)
class Describer:
    """Lists the traits of a difference."""

    syntax: InputSyntax
    reach: Reach
    # The edits that can be undone with the change's tests still passing.
    untested: Sequence[Edit] = ()

    def kind(self, call_pair: CallPair, mismatches: Sequence[Mismatch]) -> Iterator[Trait]:
        """Yields the traits that say what sort of change a caller sees. The first is its `move`."""
        move = move_of(call_pair)
        old, _, new = move.partition(" to ")
        if move == VALUE_TO_VALUE:
            sentence = "no test shows a change to a call that worked"
        elif new == "value":
            sentence = f"no test shows a call that no longer ends in {old}"
        else:
            sentence = f"no test shows a call that now ends in {new}"
        yield Trait(rule="move", key=move, sentence=sentence)
        firm = [each for each in mismatches if each.weight == FIRM]
        if call_pair.base.error or call_pair.head.error or move != VALUE_TO_VALUE:
            return
        for each in firm:
            yield from self._effect(call_pair.input.program, each)
            yield from self._leaks(call_pair, each)
        # A comparison with an expected value flips either way when that value changes.
        for each in () if self.syntax.ends_in_a_comparison(call_pair.input.program) else firm:
            old, new = self.syntax.type_of(each.base), self.syntax.type_of(each.head)
            if self.syntax.widens_by_input(call_pair.input.program, old, new):
                continue
            if old != new:
                sentence = f"no test shows {old} becoming {new}".replace(" raises ", " ")
                yield Trait(rule="type", key=f"{old} to {new}", sentence=sentence)
            elif old == "bool" and each.path == RESULT:
                # To accept more and to accept less are two changes, though one edit may do both.
                sentence = f"no test shows {each.base} becoming {each.head}"
                yield Trait(rule="type", key=f"bool to {each.head}", sentence=sentence)

    def _effect(self, program: str, mismatch: Mismatch) -> Iterator[Trait]:
        """Yields a trait if the mismatch is in output, files, the environment or an argument."""
        root, what = mismatch.path[0], _EFFECTS.get(mismatch.path[0])
        if root in _PRINTED and self.syntax.prints(program):
            return
        if root[1:2] == "$" and self.syntax.is_given_data(program, root[2:]):
            what = "what becomes of an argument"
        if what:
            yield Trait(rule="effect", key=what, sentence=f"no test shows a change in {what}")

    def _leaks(self, call_pair: CallPair, mismatch: Mismatch) -> Iterator[Trait]:
        """Yields a trait for each word that leaks into HEAD's result, such as None in a text."""
        is_text = self.syntax.type_of(mismatch.head) == "str" or mismatch.path[0] == " output"
        old, new = (
            " ".join(labels_at(each, mismatch.path)) for each in (call_pair.base, call_pair.head)
        )
        known = " ".join([old, *self.syntax.literals(call_pair.input.program)])
        fresh = self.syntax.leaks(new, is_text) - self.syntax.leaks(known, True)
        for word in sorted(fresh):
            yield Trait(rule="leak", key=word, sentence=f"no test shows {word} in a result")

    def edits(
        self, call_pair: CallPair, mismatches: Sequence[Mismatch], noise: Sequence[Mismatch]
    ) -> Iterator[Trait]:
        """Yields a trait for each untested edit that the call ran, if the difference needs any."""
        part = call_pair.tested_part
        # Half of a change may simply be broken, which says nothing about the other half.
        if part is None or part.ending not in (call_pair.base.ending, call_pair.head.ending):
            return
        undone = [each for each in compare(part, call_pair.head, noise) if each.weight == FIRM]
        if not any(a.lies_in(b) or b.lies_in(a) for a in undone for b in mismatches):
            return
        ran = [e for e in self.untested if self.reach.ran(call_pair.head, e.place)] or self.untested
        places = listed(dict.fromkeys(str(each.place) for each in ran))
        sentence = f"it needs what was edited at {places}, and no test needs that"
        for each in ran:
            yield Trait(rule="edit", key=each.hash, sentence=sentence)
