"""Works out what the change's own tests assert, and so which traits of a difference none shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from certus.core.evidence.causes import Needs
from certus.core.evidence.search import Rule, Trait
from certus.core.evidence.test_runs import Red, Why
from certus.languages.search_protocol import NESTED
from certus.search.compare import Mismatch
from certus.search.present import shown
from certus.search.recheck import CallPair
from certus.search.side_effects.laws import KeepsLaw
from certus.search.side_effects.traits import VALUE_TO_VALUE, Describer, move_of
from certus.search.workers import Workers

_RULES: tuple[Rule, ...] = get_args(Rule)


class Asserted:
    """Gathers the differences that tests assert, and then measures others against them."""

    def __init__(self, describer: Describer, needs: Needs) -> None:
        self._describer, self._needs = describer, needs
        self._reach, self._syntax = describer.reach, describer.syntax
        # Each trait that is asserted, with a test that asserts it.
        self._traits: dict[tuple[Rule, str], str] = {}
        # Changes of ending, such as `value to an error`, that a test asserts in a call which was
        # not recorded. Any finer trait of such a change may be intended.
        self._unseen: set[str] = set()
        # The calls of tests and examples on which the sides differ.
        self.calls: list[CallPair] = []
        self._broken_examples: dict[str, str] = {}
        # The types of the values that tests see change.
        self._types: set[str] = set()

    @property
    def changes_values(self) -> bool:
        """Whether a test asserts a change in a value, and not only in whether a call fails."""
        return ("move", VALUE_TO_VALUE) in self._traits

    def learn(self, workers: Workers, seeds: Sequence[CallPair]) -> None:
        """Takes in the seeds that ran the change, before any of them is varied."""
        examples = list(self._turning_examples(workers, seeds))
        by_test = defaultdict(list)
        for call_pair in seeds:
            if call_pair.input.seed.source in self._needs.turned and call_pair.violations():
                by_test[call_pair.input.seed.source].append(call_pair)
        for call_pair in [
            *(pair for own in by_test.values() for pair in self._asserting(own)),
            *examples,
        ]:
            self.calls.append(call_pair)
            for mismatch in call_pair.violations():
                self._types |= set(map(self._syntax.type_of, (mismatch.base, mismatch.head)))
                for trait in self._describer.kind(call_pair, [mismatch]):
                    # A call on the way to an assertion may leak what the assertion never sees.
                    if trait.rule != "leak" or call_pair.input.seed.asserted:
                        self._traits.setdefault(
                            (trait.rule, trait.key), call_pair.input.seed.source
                        )
        for test, red in self._needs.turned.items():
            if test not in by_test and self._reach.is_run_by(self._needs.traces.get(test)):
                for move in _moves_of(red):
                    self._unseen.add(move)
                    self._traits.setdefault(("move", move), test)

    def _asserting(self, own: Sequence[CallPair]) -> Sequence[CallPair]:
        """Returns those of a test's differing calls that an assertion sees, even indirectly."""
        looked_at = [each for each in own if each.input.seed.asserted]
        if not looked_at:
            return own
        given = [self._syntax.literals(each.input.program) for each in looked_at]
        # A call that is made with other values may be there only to pass for asserted.
        return [
            each
            for each in own
            if not self._syntax.literals(each.input.program)
            or any(self._syntax.literals(each.input.program) & values for values in given)
            or not all(given)
        ]

    def _turning_examples(self, workers: Workers, seeds: Sequence[CallPair]) -> Iterator[CallPair]:
        """Gives the intent's examples that hold on HEAD alone, and notes broken documented ones."""
        stated = [
            pair
            for pair in seeds
            if pair.input.seed.origin in ("example", "docs") and pair.violations()
        ]
        pairs = workers.twins([each.input.program for each in stated], "show", 2, alone=True)
        for call_pair, pair in zip(stated, pairs, strict=True):
            seed = call_pair.input.seed
            # An example that states no result only promises to run.
            on_base, on_head = (
                self._syntax.gives(shown(each), seed.want) if seed.want else not each.error
                for each in pair
            )
            if seed.origin == "example" and on_head and not on_base:
                yield call_pair
            elif seed.origin == "docs" and on_base and not on_head:
                self._broken_examples[call_pair.input.program] = seed.source

    def note_broken_likeness(self, law: KeepsLaw, test: str) -> None:
        """Notes that a test's own input breaks a likeness, so that breaking it is intended."""
        self._traits.setdefault(("law", _key(law)), test)

    def shown_by(self, call_pair: CallPair) -> str:
        """Returns the name of a test that shows a difference like this one."""
        return self._traits.get(("move", move_of(call_pair))) or next(
            iter(self._traits.values()), ""
        )

    def unshown(
        self, call_pair: CallPair, mismatches: Sequence[Mismatch], noise: Sequence[Mismatch] = ()
    ) -> list[Trait]:
        """Returns the traits of a difference that no test asserts, the most telling first."""
        traits = [*self._promises(call_pair)]
        if not isinstance(call_pair.input.tests, KeepsLaw):
            traits += self._kind(call_pair, mismatches)
            # With no test to go by, every cause is alike, and the kind says all that is known.
            if self._traits:
                traits += self._describer.edits(call_pair, mismatches, noise)
                traits += self._statements(call_pair)
        unshown = (each for each in traits if (each.rule, each.key) not in self._traits)
        return sorted(dict.fromkeys(unshown), key=lambda each: _RULES.index(each.rule))

    def _promises(self, call_pair: CallPair) -> Iterator[Trait]:
        """Yields a trait for each promise that is broken: a documented example or a law."""
        if path := self._broken_examples.get(call_pair.input.program):
            sentence = f"it is an example in {path}, which held on BASE"
            yield Trait(
                rule="documented", key=f"{path} {call_pair.input.program}", sentence=sentence
            )
        law = call_pair.input.tests
        if isinstance(law, KeepsLaw):
            programs = (each.input.program for each in self.calls)
            if not any(self._syntax.performs(law.law, each) for each in programs):
                yield Trait(rule="law", key=_key(law), sentence=law.sentence)

    def _kind(self, call_pair: CallPair, mismatches: Sequence[Mismatch]) -> Iterator[Trait]:
        """Yields the traits of a difference's kind that a test can fairly be expected to assert."""
        base, head = call_pair.base, call_pair.head
        # Nothing can have relied on a crash, so mending one needs only a tested cause.
        if not base.worked:
            return
        # The call failed and still does, on purpose: one error has merely come before another.
        if base.own_error and head.own_error and head.worked and self._traits:
            return
        # BASE refuses its own wrong result, and HEAD takes the mended one: the same difference.
        if NESTED in call_pair.input.moves and base.own_error and not head.error and self._traits:
            return
        move, *finer = self._describer.kind(call_pair, mismatches)
        of_any_error = f"value to {_ANY_ERROR}" if head.own_error else f"{_ANY_ERROR} to value"
        if move.key == VALUE_TO_VALUE or not (head.worked and of_any_error in self._unseen):
            yield move
        for each in finer:
            # A type is held against the tests only where they look at values of that type.
            is_unknown = each.rule == "type" and each.key.partition(" to ")[0] not in self._types
            if each.rule == "leak" or not (is_unknown or move.key in self._unseen):
                yield each

    def _statements(self, call_pair: CallPair) -> Iterator[Trait]:
        """Yields a trait for the first changed statement run here and by no red-then-green test."""
        ran = self._reach.of(call_pair.base, call_pair.head).statements
        for side, span in sorted(ran, key=lambda each: (each[1].path, each[1].first)):
            if side == "base" or span.on_import or span.reached(self._needs.traces.values()):
                continue
            # Whether it needs an untested edit has been tried, and is not guessed at here.
            if any(span.within(e.place) or e.place.within(span) for e in self._needs.untested):
                continue
            if not any(self._reach.ran(each.head, span) for each in self.calls):
                sentence = f"it runs {span}, which no test that turns green runs"
                yield Trait(rule="statement", key=self._reach.name_of(span), sentence=sentence)
                return


_ANY_ERROR = "an error"


def _key(law: KeepsLaw) -> str:
    """Returns the key of a law's trait.

    Laws that one fault breaks together share a key, and so a line of the verdict.
    """
    families = {
        "upper-case": "lower-case",
        **dict.fromkeys(["pickle", "deep-copy", "text"], "copy"),
    }
    return families.get(law.law.name, law.law.name) + law.law.via


def _moves_of(red: Red) -> list[str]:
    """Returns the change of ending that a test must assert, to have failed as it did on BASE."""
    if red.why is Why.EXCEPTION:
        return [f"{_ANY_ERROR} to value"]
    if red.why is not Why.ASSERTION:
        return []
    expected_an_error = "DID NOT RAISE" in red.error or "not raised" in red.error
    return [f"value to {_ANY_ERROR}" if expected_an_error else VALUE_TO_VALUE]
