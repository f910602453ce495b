"""Tests the laws that BASE keeps on the inputs that a search has kept."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from certus.core.evidence.laws import Law
from certus.languages.search_protocol import InputSyntax
from certus.search.changed_lines import Reach
from certus.search.explore import Explorer
from certus.search.recheck import CallPair, Input, run
from certus.search.side_effects.laws import (
    MINED_AT_ONCE,
    KeepsLaw,
    is_empty_likeness,
    properties_of,
)
from certus.search.workers import Workers


@dataclass(frozen=True)
class LawTrials:
    """Tries laws after `explorer` has run, and files each broken one with it as a difference."""

    workers: Workers
    syntax: InputSyntax
    reach: Reach
    explorer: Explorer

    def run(self, laws: Sequence[Law]) -> None:
        """Tests each law on what the kept inputs return, hold and raise."""
        if not laws:
            return
        workers, syntax, settings = self.workers, self.syntax, self.workers.settings
        # The limits are for a change of a few functions, and grow with a wider one.
        width = max(1, len(self.reach.subjects) // 4)
        for call_pair in self.explorer.asserted.calls[: settings.law_inputs // 4]:
            self._note_meant_breaks(laws, call_pair)
        inputs = self._chosen()[: settings.law_inputs * width]
        most_work = workers.work + settings.law_work * width
        for start in range(0, len(inputs), MINED_AT_ONCE):
            if workers.work > most_work:
                break
            sources = {
                source: replace(call_pair.input, program=source)
                for call_pair in inputs[start : start + MINED_AT_ONCE]
                for source in syntax.results_in(call_pair.input.program)
            }
            composed = [
                made
                for call_pair in run(workers, list(sources.values()))
                for tests in properties_of(laws, syntax, (call_pair.base, call_pair.head))
                if (made := call_pair.input.testing(tests, call_pair.input.program))
            ]
            while composed and workers.work <= most_work:
                self._try(composed[: settings.batch])
                del composed[: settings.batch]

    def _try(self, inputs: Sequence[Input]) -> None:
        """Runs inputs that each test one law, and looks into those that break it."""
        call_pairs = run(self.workers, inputs)
        self.explorer.coverage.inputs += len(call_pairs)
        broken = [
            each
            for each in call_pairs
            if not self.reach.of(each.base, each.head).strayed
            if each.violations() and not is_empty_likeness(self.workers, each.input)
        ]
        self.explorer.look_into([(each, each.violations()) for each in broken], ())

    def _chosen(self) -> list[CallPair]:
        """Returns the inputs that laws are tried on: seeds and varied inputs, in turn."""
        kept = [each for each in self.explorer.corpus.call_pairs if each.is_comparable]
        seeds = [each for each in kept if not each.input.moves]
        varied = [each for each in kept if each.input.moves]
        # One input of each move comes first, since an object whose state was written to is the
        # likeliest to lose it in a copy.
        by_move = {each.input.moves[-1]: each for each in reversed(varied)}
        turns = itertools.zip_longest(seeds, [*by_move.values(), *varied])
        return [call_pair for turn in turns for call_pair in turn if call_pair]

    def _note_meant_breaks(self, laws: Sequence[Law], call_pair: CallPair) -> None:
        """Notes each likeness that a test's own input breaks, since that break is intended."""
        own = call_pair.input
        properties = properties_of(laws, self.syntax, (call_pair.base, call_pair.head))
        alike = [each for each in properties if isinstance(each, KeepsLaw) and each.is_likeness]
        inputs = filter(None, (own.testing(each, own.program) for each in alike))
        for each in run(self.workers, list(inputs)):
            if isinstance(each.input.tests, KeepsLaw) and each.violations():
                self.explorer.asserted.note_broken_likeness(each.input.tests, own.seed.source)
