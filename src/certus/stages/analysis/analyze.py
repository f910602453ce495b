"""The analyze stage: finds the change's graph and class, and the tests that it alters."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from certus.core.change.intent import Declaration
from certus.core.change.symbols import Role, TestSelection
from certus.core.errors import UsageError
from certus.core.values import Side, listed
from certus.core.verdict.claim import ChangeClass, Classification, Finding
from certus.host.git import Tree
from certus.host.storage.debt_ledger import Ledger
from certus.stages.analysis import intent_mismatches
from certus.stages.analysis.boundaries import Boundaries
from certus.stages.analysis.classify import Facts, classify, classify_groups, find_novelties
from certus.stages.analysis.debt_history import History
from certus.stages.analysis.debts import Debts
from certus.stages.analysis.graph import Graph, Group
from certus.stages.analysis.index import Index
from certus.stages.analysis.trigger import Trigger

# The classes of a change that has no product code, and those that each group of code can be given.
_WITHOUT_CODE = (ChangeClass.TESTS_OR_DOCS, ChangeClass.CONFIG)
_GROUP_CLASSES = (ChangeClass.FEATURE, ChangeClass.PARTIAL, ChangeClass.FIX, ChangeClass.REFACTOR)


@dataclass(frozen=True)
class Services:
    """The parts of an analysis that still do work when asked. All its other parts are values."""

    # Starts a process the first time that it needs the outline of a project.
    boundaries: Boundaries
    # Reads git, to follow the subject of a debt from commit to commit.
    history: History
    # Is written once, at the end of the run.
    ledger: Ledger
    # Reads the files of each side from git.
    trees: Mapping[Side, Tree]


@dataclass(frozen=True)
class Analysis:
    """All that is known about a change before any of its code is run."""

    index: Index
    facts: Facts
    # The tests that the change adds or edits, by project root.
    selections: dict[str, TestSelection]
    # The fixes to the product that the intent declares.
    fixes: tuple[Declaration, ...]
    # What the intent declares and the diff lacks, each with a sentence that says so.
    absent: tuple[tuple[Declaration, str], ...]
    # The class of each group of the graph, in the same order.
    rulings: tuple[Classification, ...]
    # The class that was given with `--class`.
    corrected: ChangeClass | None
    findings: tuple[Finding, ...]
    debts: Debts
    services: Services
    # The path of a snapshot to read in place of the advisory service.
    advisories: str | None
    # The groups that a model took for fixes.
    judged_fixes: tuple[Group, ...] = ()

    def is_meant_as_fix(self, group: Group | None) -> bool:
        """Says whether a fix is declared, a class was given, or a model took this for a fix."""
        return bool(self.fixes or self.corrected) or group in self.judged_fixes

    @property
    def graph(self) -> Graph:
        return self.facts.graph

    @property
    def classification(self) -> Classification:
        if self.corrected:
            return _corrected(self.corrected)
        return classify(self.facts, self.rulings)

    def as_refactors(self, groups: Collection[Group], why: str) -> "Analysis":
        """Returns a copy with these groups as refactors, for when no test turns out to fit them."""
        return self._reclassified(ChangeClass.REFACTOR, groups, why)

    def as_fixes(self, groups: Collection[Group]) -> "Analysis":
        """Returns a copy with these groups as fixes, for when their tests fail on BASE."""
        return self._reclassified(ChangeClass.FIX, groups, "the change's tests fail on BASE")

    def _reclassified(
        self, change_class: ChangeClass, groups: Collection[Group], why: str
    ) -> "Analysis":
        ruling = Classification(change_class=change_class, rule=why, confidence="medium")
        pairs = zip(self.graph.groups, self.rulings, strict=True)
        names = listed(name for group in groups for name in group.names)
        note = Finding(
            kind="planned-again",
            subject=names,
            message=f"is taken as a {change_class.label}: {why}",
        )
        return replace(
            self,
            rulings=tuple(ruling if group in groups else old for group, old in pairs),
            findings=(*self.findings, note),
        )


def _corrected(change_class: ChangeClass) -> Classification:
    return Classification(change_class=change_class, rule="given with --class", confidence="high")


def analyze(trigger: Trigger, index: Index, corrected: ChangeClass | None) -> Analysis:
    """Returns the analysis of a change. `corrected` is the class given with `--class`."""
    graph, intent = Graph(index.files), trigger.intent
    if corrected in _WITHOUT_CODE:
        _refuse_to_hide_code(graph, index, corrected)
    selections = {
        root: project.select_tests(index.files) for root, project in index.projects.items()
    }
    fixes = intent_mismatches.product_fixes(intent, graph, index)
    repository = trigger.trees["head"].repository
    ledger, history = Ledger(repository.folder), History(repository, index.every_project)
    debts = Debts.read(ledger, history, trigger.started.base, trigger.started.head)
    words = {each.symbol.short for each in graph.changes if each.kind == "added"}
    boundaries = Boundaries(index, words | {each.symbol.short for each in debts.known})
    tested = [root for root, found in selections.items() if found]
    due = debts.due(boundaries)
    novelties = {
        group: find_novelties(group, intent, bool(fixes), boundaries) for group in graph.groups
    }
    facts = Facts(graph, intent, tested, bool(fixes), novelties, due)
    rulings = classify_groups(facts, boundaries)
    if corrected and corrected in _GROUP_CLASSES:
        # A migration must be proved as one, whatever the rest is called.
        rulings = [
            each if group.migrates else _corrected(corrected)
            for group, each in zip(graph.groups, rulings, strict=True)
        ]
    return Analysis(
        index=index,
        facts=facts,
        selections=selections,
        fixes=tuple(fixes),
        absent=tuple(intent_mismatches.absent(intent, graph, index, trigger.trees["head"])),
        rulings=tuple(rulings),
        corrected=corrected,
        findings=(
            *_declared_removals(facts, index, boundaries),
            *intent_mismatches.mismatches(intent, graph, index),
            *debts.findings,
        ),
        debts=debts,
        services=Services(boundaries, history, ledger, trigger.trees),
        advisories=trigger.advisories,
    )


def _declared_removals(facts: Facts, index: Index, boundaries: Boundaries) -> Iterator[Finding]:
    """Yields a finding for each public name or route whose removal the intent excuses."""
    for gone in facts.graph.gone:
        if gone.public and (excuse := facts.excuse_for(gone)):
            yield excuse.relied_on(gone.name)
    for root in index.projects:
        for route in boundaries.lost_routes(root):
            if excuse := facts.excuse_for_route(route):
                yield excuse.relied_on(route.name)


def _refuse_to_hide_code(graph: Graph, index: Index, corrected: ChangeClass | None) -> None:
    """Raises UsageError if `--class` says that no product code changed, and some did."""
    paths = {each.symbol.path for group in graph.groups for each in group.changes}
    paths |= {file.path for file in index.having(Role.DATA, Role.FOREIGN)}
    if paths:
        raise UsageError(
            f"--class {corrected} is for changes with no product code, and this one changes "
            f"{listed(sorted(paths))}",
            "leave --class out, or give A, D or E",
        )
