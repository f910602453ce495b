"""The steps of a search for differences, and what the change declares of each group."""

from dataclasses import dataclass

from certus.capabilities import record_inputs, search_differences
from certus.core.oracles.differences import Declared
from certus.core.plan import Step
from certus.core.search import Seed, Subject
from certus.core.values import Side, listed
from certus.core.verdict.claim import ChangeClass
from certus.stages.analyze import Analysis
from certus.stages.graph import Group
from certus.stages.steps import TestSteps, step, take
from certus.stages.subjects import subjects_of

# A test that takes longer gives no seed that is worth varying.
MOST_SECONDS_PER_TEST = 20.0


def recording_id(side: Side) -> str:
    return f"recording calls on {side.upper()}"


def declared(analysis: Analysis, group: Group | None) -> Declared:
    rulings = dict(zip(analysis.graph.groups, analysis.rulings, strict=True))
    ruling = rulings.get(group) if group else None
    if ruling is None or ruling.change_class is not ChangeClass.REFACTOR:
        return "change"
    intent = analysis.facts.intent
    words = {each.symbol.short for each in group.main} if group else set()
    named = any(words & each.words for each in intent.of("refactor"))
    return "refactor" if analysis.corrected or named or intent.keeps_behaviour else "nothing"


@dataclass(frozen=True)
class SearchSteps:
    analysis: Analysis
    tests: TestSteps
    group: Group

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return subjects_of(self.group, self.analysis.facts)

    def record(self, side: Side) -> Step:
        analysis, selection = self.analysis, self.tests.selection
        changed = selection.files or ()
        every = [
            each for group in analysis.graph.groups for each in subjects_of(group, analysis.facts)
        ]
        # BASE adds only the calls of tests that HEAD has edited or dropped.
        edited = tuple(f.path for f in analysis.index.files if f.path in changed and f.on_base)
        inputs = record_inputs.Inputs(
            subjects=tuple(every),
            files=None if side == "head" else edited,
            skip=() if side == "head" else selection.untouched,
            changed_files=changed,
            untouched=selection.untouched,
            intent=analysis.facts.intent.text if side == "head" else "",
            seconds_per_test=min(MOST_SECONDS_PER_TEST, self.tests.seconds_per_test),
        )
        return step(recording_id(side), "record-inputs", side, inputs)

    def steps(self, proposed: tuple[Seed, ...], excluded: tuple[str, ...]) -> list[Step]:
        """The search itself comes last."""
        analysis = self.analysis
        kept = declared(analysis, self.group) != "change"
        others = [
            each
            for group in (analysis.graph.groups if kept else ())
            if declared(analysis, group) == "change"
            for each in subjects_of(group, analysis.facts)
        ]
        inputs = search_differences.Inputs(
            subjects=self.subjects,
            others=tuple(others),
            proposed=proposed,
            excluded=excluded,
            kept=kept,
            mends_hang=not kept and analysis.facts.intent.is_about_a_hang,
        )
        head, base = self.record("head"), self.record("base")
        search = step(
            f"comparing {listed(self.group.names, 1)}", "search-differences", "both", inputs
        )
        seeded = search.taking(seeds=take(head, "seeds"), seeds_of_base=take(base, "seeds"))
        return [head, base, seeded]
