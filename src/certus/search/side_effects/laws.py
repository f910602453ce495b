"""Finds the laws that BASE keeps, and tests inputs against them on both sides.

A law is a likeness (two spellings of an input give the same result), a round trip (a copy or an
inverse gives the value back), or a standard use of a result that works.

A broken law is unexplained even where it shares its cause with the fix: a test of `dump` says
nothing about whether `load` still undoes it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import get_args

from certus.core.evidence.calls import INTERNAL, Observed
from certus.core.evidence.laws import Law, Likeness, RoundTrip, Use
from certus.core.search_settings import SearchSettings
from certus.languages.search_protocol import Caller, InputSyntax
from certus.search.compare import RESULT, Mismatch, between, compare, label_of, tree_of
from certus.search.properties import SIDES_AGREE, Pair
from certus.search.recheck import Input
from certus.search.workers import Workers, work_of

# The variables in which a composed program leaves the two values that should be alike.
FIRST, SECOND = " $first", " $second"
# Two inputs can give like results by accident, so a likeness or an inverse counts as a law only
# if it holds for most of the seeds that it applies to.
MOST_SEEDS_AGREE = 0.6
# Seeds that are tried together. The work limit is checked between two such batches.
MINED_AT_ONCE = 4

_OF_TEXT = ("lower-case", "upper-case", "blanks", "sibling")
# For each likeness, how to remove from a result what the two inputs were made to differ in.
_IGNORING: dict[str, Callable[[str], str]] = {
    "lower-case": str.casefold,
    "upper-case": str.casefold,
    "blanks": lambda text: re.sub(r"\s|\\[nt]", "", text),
    "float": lambda text: re.sub(r"(?<=\d)\.0\b", "", text),
}
_SENTENCES = {
    "lower-case": "BASE treats this input alike in lower case",
    "upper-case": "BASE treats this input alike in upper case",
    "blanks": "BASE ignores blanks around this input",
    "iterator": "BASE treats an iterator like the list",
    "float": "BASE treats a whole float like the integer",
    "sibling": "BASE treats the marks {} alike in this input",
    "pickle": "on BASE a pickled copy is like the original",
    "copy": "on BASE a copy is like the original",
    "deep-copy": "on BASE a deep copy is like the original",
    "text": "on BASE an object can be made again from its text",
    "inverse": "on BASE {} undoes the call",
    "called-again": "on BASE a second call does not see what became of the first result",
    "equal-hash": "on BASE equal values hash alike",
}


@dataclass(frozen=True)
class KeepsLaw:
    """The property that HEAD keeps a law on every input on which BASE keeps it."""

    law: Law
    # The type of the input's result, which decides how the law is spelt.
    result_type: str
    syntax: InputSyntax = field(compare=False)

    @property
    def is_likeness(self) -> bool:
        return self.law.name in get_args(Likeness)

    @property
    def sentence(self) -> str:
        via = self.law.via
        named = " and ".join(via) if self.law.name == "sibling" else via.rpartition(".")[2]
        return _SENTENCES[self.law.name].format(named)

    def program(self, source: str) -> str | None:
        return self.syntax.compose(self.law, source, self.result_type)

    def violations(self, pair: Pair, noise: Sequence[Mismatch] = ()) -> list[Mismatch]:
        base, head = pair
        if not (self.holds(base) and head.tree):
            return []
        # If HEAD refuses the input itself, that is a plain difference, and is judged as one.
        if FIRST not in tree_of(head):
            return []
        found = compare(base, head)[:1] if head.error else self._mismatches(head)
        return [each for each in found if not any(map(each.lies_in, noise))]

    def same_violation(self, one: Mismatch, other: Mismatch) -> bool:
        return one.path[0] == other.path[0]

    def holds(self, observed: Observed) -> bool:
        """Whether the composed program returned, and left two values that are alike."""
        return observed.ending == "returned" and not self._mismatches(observed)

    def _mismatches(self, observed: Observed) -> list[Mismatch]:
        """Returns the places where the two values that should be alike differ."""
        tree, plain = tree_of(observed), _IGNORING.get(self.law.name, str)
        if self.law.name == "sibling":
            plain = methodcaller("replace", *self.law.via)
        return [
            # The words of an error are a part of what a copy of it must keep.
            each.made_firm()
            for each in between(tree.get(FIRST), tree.get(SECOND), RESULT)
            if each.weight != INTERNAL and plain(each.base) != plain(each.head)
        ]


@dataclass(frozen=True)
class UseAgrees:
    """The property that a standard use of an input's result gives what it gave on BASE."""

    law: Law
    result_type: str
    # Set where the result itself differs, so that any use of it may. Then only a failing use
    # counts.
    only_failures: bool
    syntax: InputSyntax = field(compare=False)

    def program(self, source: str) -> str | None:
        return self.syntax.compose(self.law, source, self.result_type)

    def violations(self, pair: Pair, noise: Sequence[Mismatch] = ()) -> list[Mismatch]:
        base, head = pair
        if base.ending != "returned" or FIRST not in tree_of(head):
            return []
        return compare(base, head, noise) if head.error or not self.only_failures else []

    def same_violation(self, one: Mismatch, other: Mismatch) -> bool:
        return SIDES_AGREE.same_violation(one, other)


def properties_of(
    laws: Sequence[Law], syntax: InputSyntax, pair: Pair
) -> Iterator[KeepsLaw | UseAgrees]:
    """Yields each law that applies to an input with these results, as a property to test."""
    if any(each.ending != "returned" for each in pair):
        return
    result_type = syntax.type_of(label_of(tree_of(pair[0]).get(RESULT[0])))
    differences = compare(*pair)
    # A result that holds other types than it did may well be copied or hashed in other ways.
    if any(syntax.type_of(each.base) != syntax.type_of(each.head) for each in differences):
        laws = [each for each in laws if each.name in (*get_args(Likeness), "inverse")]
    for law in laws:
        if law.name in get_args(Use):
            yield UseAgrees(law, result_type, bool(differences), syntax)
        else:
            yield KeepsLaw(law, result_type, syntax)


def is_empty_likeness(workers: Workers, broken: Input) -> bool:
    """Whether BASE treats two texts alike only because it ignores that text altogether."""
    law = broken.tests
    if not (isinstance(law, KeepsLaw) and law.law.name in _OF_TEXT):
        return False
    control = replace(law, law=Law(name="other-text"))
    program = control.program(broken.source or "")
    return program is not None and control.holds(*workers.on(workers.base, [program], "plain"))


def mine(
    base: Caller,
    syntax: InputSyntax,
    seeds: Sequence[str],
    inverses: Sequence[str],
    settings: SearchSettings,
) -> list[Law]:
    """Returns the laws that BASE keeps on these seeds, and on the objects that they make."""
    work, tried, held = 0, Counter[Law](), Counter[Law]()

    def run(programs: Sequence[str]) -> list[Observed]:
        nonlocal work
        base.send(programs, "plain", 1, False)
        seen = base.receive()
        work += sum(map(work_of, seen))
        return seen

    names = [name for kind in (Likeness, RoundTrip, Use) for name in get_args(kind)]
    laws = [Law(name=name) for name in names if name not in ("inverse", "sibling")]
    laws += [Law(name="inverse", via=each) for each in inverses]
    for start in range(0, len(seeds), MINED_AT_ONCE):
        if work > settings.mining_work:
            break
        some = seeds[start : start + MINED_AT_ONCE]
        sources = list(dict.fromkeys(each for seed in some for each in syntax.results_in(seed)))
        to_try = [each for each in laws if _may_be_coincidence(each) or not held[each]]
        tries = [
            (each, program, plain)
            for source, plain in zip(sources, run(sources), strict=True)
            for each in properties_of(to_try, syntax, (plain, plain))
            if (program := each.program(source))
        ]
        for (each, _, plain), seen in zip(
            tries, run([program for _, program, _ in tries]), strict=True
        ):
            # Anything undoes a call that gives its argument back, and a wrong guess only fails.
            is_identity = tree_of(plain).get(RESULT[0]) == tree_of(seen).get(FIRST)
            if each.law.name == "inverse" and (seen.error or is_identity):
                continue
            tried[each.law] += 1
            held[each.law] += each.holds(seen) if isinstance(each, KeepsLaw) else not seen.error
    kept = [
        each
        for each in laws
        if held[each]
        and (held[each] >= MOST_SEEDS_AGREE * tried[each] or not _may_be_coincidence(each))
    ]
    # The source already shows that these are no coincidence, and few seeds hold such a mark.
    return [*(Law(name="sibling", via=each) for each in syntax.siblings()), *kept]


def _may_be_coincidence(law: Law) -> bool:
    """Whether a law can hold on one seed by accident, and so must hold on most."""
    return law.name in (*get_args(Likeness), "inverse")
