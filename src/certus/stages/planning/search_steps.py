"""The steps of a search for differences, and what the change declares of each group."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from certus.capabilities.search import (
    compare_surroundings,
    mine_laws,
    record_inputs,
    search_differences,
    undo_edits,
)
from certus.core.change.symbols import Role, Symbol
from certus.core.evidence.search import Seed, Subject
from certus.core.evidence.test_runs import Red
from certus.core.oracles.code.differences import Declared
from certus.core.plans.plan import Reference, Step
from certus.core.values import Side, listed
from certus.core.verdict.claim import ChangeClass
from certus.languages.protocol import Promising
from certus.stages.analysis.analyze import Analysis
from certus.stages.analysis.graph import Group
from certus.stages.analysis.search_targets import subjects_of
from certus.stages.planning.test_steps import TestSteps, step, take

# A test that takes longer gives no seed that is worth varying.
MOST_SECONDS_PER_TEST = 20.0
# Functions that are tried as the inverse of a changed one. Each costs a call for every seed.
MOST_INVERSES = 12


def declared(analysis: Analysis, group: Group | None) -> Declared:
    """Returns what a group is meant to do to behaviour.

    "change" is for any group that is not classed as a refactor. A refactor gives "refactor" if the
    author says that it is one, and "nothing" if that is only a guess.
    """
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
    """Makes the steps of the search for one group."""

    analysis: Analysis
    tests: TestSteps
    group: Group
    reproduction: Red | None = None

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return subjects_of(self.group, self.analysis.facts)

    def record(self, side: Side) -> Step:
        """Returns the step that records seeds from the calls that one side's tests make."""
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
            # Pinned tests give no seeds, so that the search finds exactly the pinned differences
            # again.
            skip=tuple(self.pins) if side == "head" else selection.untouched,
            changed_files=changed,
            untouched=selection.untouched,
            intent=analysis.facts.intent.text if side == "head" else "",
            seconds_per_test=min(MOST_SECONDS_PER_TEST, self.tests.seconds_per_test),
            # An application's tests are varied as requests to the running system. As programs they
            # would only add slow copies of those, in set-ups that variation has broken.
            whole_tests=not self._serves_routes,
        )
        return step(f"recording calls on {side.upper()}", "record-inputs", side, inputs)

    @property
    def _serves_routes(self) -> bool:
        boundaries, root = self.analysis.services.boundaries, self.tests.root
        return bool(boundaries.system(root).ports and boundaries.routes(root)["head"])

    @property
    def pins(self) -> dict[str, str]:
        project = self.analysis.index.projects.get(self.tests.root)
        return project.pinned_tests() if project else {}

    def steps(
        self, proposed: tuple[Seed, ...], excluded: tuple[str, ...], test_runs: Mapping[str, Step]
    ) -> list[Step]:
        """Returns the steps that the search needs, and last the search itself.

        `test_runs` are the steps, by role, that run the tests which may show the differences.
        """
        analysis, name = self.analysis, listed(self.group.names, 1)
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
            of_other_groups=tuple(
                each.qualified
                for group in analysis.graph.groups
                if group != self.group
                for each in subjects_of(group, analysis.facts)
            ),
            proposed=proposed,
            excluded=excluded,
            kept=kept,
            mends_hang=not kept and analysis.facts.intent.is_about_a_hang,
        )
        head, base = self.record("head"), self.record("base")
        mining = mine_laws.Inputs(inverses=self._inverses(excluded), excluded=excluded)
        laws = step(f"finding BASE's laws for {name}", "mine-laws", "base", mining)
        laws = laws.taking(seeds=take(head, "seeds"))
        search = step(f"comparing {name}", "search-differences", "both", inputs).taking(
            seeds=take(head, "seeds"),
            traces=take(head, "traces"),
            seeds_of_base=take(base, "seeds"),
            laws=take(laws, "laws"),
        )
        if not test_runs:
            return [head, base, laws, search]
        undoing = step(
            f"undoing the edits of {name}", "undo-edits", "head", self._undoing()
        ).taking(
            **{role: Reference(step=each.id) for role, each in test_runs.items()},
            traces=take(head, "traces"),
            seeds=take(head, "seeds"),
        )
        search = search.taking(needs=Reference(step=undoing.id))
        return [head, *test_runs.values(), base, laws, undoing, search]

    def elsewhere(self, search: Step) -> Step | None:
        """Returns the step that tries other surroundings, if the change may depend on any."""
        index, changes = self.analysis.index, self.group.changes
        tested, owner = (index.projects.get(each) for each in (self.tests.root, self.group.project))
        if not (isinstance(tested, Promising) and isinstance(owner, Promising)):
            return None
        may_differ = declared(self.analysis, self.group) == "change"
        tests = [file.path for file in index.having(Role.TEST)] if may_differ else []
        if not (surroundings := tested.surroundings(changes, tests)):
            return None
        inputs = compare_surroundings.Inputs(
            surroundings=tuple(surroundings),
            subjects=self.subjects,
            loads=tuple(owner.loads(sorted({each.symbol.path for each in changes}))),
        )
        name = f"comparing {listed(self.group.names, 1)} in other surroundings"
        comparing = step(name, "compare-surroundings", "both", inputs)
        return comparing.taking(agreed=take(search, "agreed"))

    def _undoing(self) -> undo_edits.Inputs:
        """Returns the inputs of the step that undoes edits, to see which the tests need."""
        own = {each.symbol.path for each in self.group.changes}
        files = [f for f in self.analysis.index.files if f.path in own and f.on_base and f.on_head]
        paths = tuple(each.path for each in files)
        # New modules, data and other groups may be all that the tests need.
        product = self.analysis.index.having(Role.SOURCE, Role.DATA, Role.FOREIGN, Role.CONFIG)
        is_modified = all(each.base and each.head for each in self.group.main)
        return undo_edits.Inputs(
            paths=paths,
            is_whole=is_modified and all(e.path in paths for e in product if e.code_changed),
            request=self.tests.request("head", "head"),
            reproduction=self.reproduction,
        )

    def _inverses(self, excluded: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the public functions beside the changed ones, the most alike in name first."""
        changed = [each.symbol for each in self.group.changes]
        owners = {(each.path, each.owner) for each in changed}
        beside = [
            symbol
            for file in self.analysis.index.files
            for symbol in (file.base.symbols.values() if file.base else ())
            if symbol.kind == "function" and symbol.public and not symbol.short.startswith("_")
            if (symbol.path, symbol.owner) in owners and symbol.qualified not in excluded
        ]

        def likeness(symbol: Symbol) -> float:
            return max(SequenceMatcher(None, symbol.short, each.short).ratio() for each in changed)

        nearest = sorted(beside, key=likeness, reverse=True)[:MOST_INVERSES]
        return tuple(f".{each.short}" if each.owner else each.qualified for each in nearest)
