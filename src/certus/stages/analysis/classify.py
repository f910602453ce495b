"""The ordered rules that give a change its class. The first that matches wins."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from certus.core.change.excuses import Excuse
from certus.core.change.intent import Intent
from certus.core.change.outline import Boundary
from certus.core.change.spans import Span
from certus.core.change.symbols import Role, SymbolChange
from certus.core.values import listed
from certus.core.verdict.claim import ChangeClass, Classification, Confidence
from certus.stages.analysis import migrations
from certus.stages.analysis.boundaries import Boundaries
from certus.stages.analysis.debt_history import Owed
from certus.stages.analysis.graph import Gone, Graph, Group, span_of

# The two rules that guess between a fix and a refactor when no other rule matches. With `--model`,
# a model decides these cases.
TIES = (
    "code and its tests changed together",
    "code changed, with no fix declared and no test changed",
)


@dataclass(frozen=True)
class Novelty:
    """A new name, parameter, attribute, route or flag."""

    name: str
    change: SymbolChange
    spans: tuple[Span, ...]
    # Whether a boundary reaches it.
    reached: bool = True


@dataclass(frozen=True)
class Facts:
    """What the rules look at: the change graph, the intent, and what follows from them."""

    graph: Graph
    intent: Intent
    # The projects whose tests the change alters.
    tested: Collection[str]
    declares_fix: bool
    novelties_by_group: Mapping[Group, Sequence[Novelty]]
    # The debt that is open on BASE, and whose subject the change makes reachable.
    due: Sequence[Owed] = ()

    def excuse_for(self, gone: Gone) -> Excuse | None:
        """Returns the words that declare this removal, by its own name or by its module's."""
        symbol = gone.symbol
        module = (
            symbol.module.rpartition(".")[2] if symbol.module in self.graph.gone_modules else ""
        )
        return self.intent.excuses.find("removal", gone.word, module)

    def excuse_for_route(self, route: Boundary) -> Excuse | None:
        """Returns the words that declare that this route is gone."""
        return self.intent.excuses.for_route(
            "removal", route.name, route.handler.rpartition(".")[2]
        )

    def removals(self, group: Group) -> list[Gone]:
        """Returns what the group removes, where the intent declares the removal."""
        own = {each.base.qualified for each in group.changes if each.base}
        return [
            gone
            for gone in self.graph.gone
            if gone.symbol.qualified in own
            and (gone.public or gone.symbol.kind != "import")
            and self.excuse_for(gone)
        ]

    def novelties(self, group: Group) -> list[Novelty]:
        """Returns what one of the graph's groups newly offers to users."""
        return list(self.novelties_by_group[group])

    def additions(self, group: Group) -> list[Novelty]:
        """Returns the functions and classes that the group adds, public or not."""
        return [
            Novelty(each.symbol.qualified, each, tuple(spans_of(each, group)), reached=False)
            for each in group.main
            if each.kind == "added" and each.symbol.kind in ("function", "class")
        ]

    def due_in(self, group: Group) -> list[Owed]:
        """Returns the debt that this group makes due.

        A debt belongs to the first group that names its subject, or else to the first group of all.
        """

        def wires(candidate: Group, owed: Owed) -> bool:
            words = {word for each in candidate.changes if each.head for word in each.head.mentions}
            return owed.symbol.short in words

        groups = self.graph.groups
        return [o for o in self.due if next((g for g in groups if wires(g, o)), groups[0]) == group]


def find_novelties(
    group: Group, intent: Intent, declares_fix: bool, boundaries: Boundaries
) -> list[Novelty]:
    """Returns what a group newly offers to users.

    That is its new boundaries, functions and parameters. Only if it has none of those is it what
    cannot be called, such as constants and attributes.
    """
    if group.migrates:
        return []
    opened = list(_new_boundaries(group, boundaries))
    handlers = {each.handler for each in boundaries.new(group.project)}
    calls, others = [], []
    for each in group.main:
        new = each.head
        if not (new and new.public) or new.is_type:
            continue
        spans = tuple(spans_of(each, group))
        renamed = each.kind == "moved" and each.base and each.base.name != new.name
        if each.kind == "added" or renamed:
            if opened and new.qualified in handlers:
                continue
            runs = any(not span.on_import for span in spans)
            if runs and not new.short.startswith("__"):
                reached = bool(renamed) or boundaries.reaches(new)
                calls.append(Novelty(new.qualified, each, spans, reached))
            elif not declares_fix and (runs or intent.of("feature") or new.kind == "class"):
                reached = new.kind != "class" or boundaries.reaches(new)
                others.append(Novelty(new.qualified, each, spans, reached))
        elif each.base:
            fresh = [name for name in each.new_parameters if not name.startswith("_")]
            calls += [Novelty(f"{new.qualified}({name})", each, spans) for name in fresh]
            if intent.of("feature") and not declares_fix:
                owner = new.qualified.rpartition(".")[0]
                fresh = sorted(n for n in new.attributes - each.base.attributes if n[0] != "_")
                others += [Novelty(f"{owner}.{name}", each, spans) for name in fresh]
    return [*opened, *calls] or others


def _new_boundaries(group: Group, boundaries: Boundaries) -> Iterator[Novelty]:
    """Yields the new routes, commands and flags that the group's changes declare."""
    for boundary in boundaries.new(group.project):
        declaring = (each for each in group.changes if _contains(each, boundary.declared))
        if change := next(declaring, None):
            handler = boundaries.near(group.project, "head").units.get(boundary.handler)
            own = [span for span in group.spans if handler and span.within(handler.span)]
            yield Novelty(boundary.name, change, tuple(own or change.spans))


def _contains(change: SymbolChange, line: Span) -> bool:
    return change.head is not None and any(
        line.within(span_of(change.symbol.path, each)) for each in change.symbol.statements
    )


def spans_of(change: SymbolChange, group: Group) -> list[Span]:
    """Returns the changed statements of a symbol and, for a class, of its members."""
    inside = change.symbol.qualified + "."
    members = [each for each in group.changes if each.symbol.qualified.startswith(inside)]
    return [span for each in [change, *members] for span in each.spans]


def _ruling(change_class: ChangeClass, rule: str, confidence: Confidence) -> Classification:
    return Classification(change_class=change_class, rule=rule, confidence=confidence)


def classify(facts: Facts, rulings: Sequence[Classification]) -> Classification:
    """Returns the class of the whole change. `rulings` are the classes of its groups."""
    rulings = _leading(facts.graph, rulings)
    classes = sorted({each.change_class for each in rulings})
    if len(classes) > 1:
        rule = f"its unrelated parts are of classes {' and '.join(classes)}"
        return _ruling(ChangeClass.MIXED, rule, "medium")
    if rulings:
        return rulings[0]
    files = facts.graph.files
    if any(file.role is Role.FOREIGN for file in files):
        if facts.declares_fix:
            return _ruling(ChangeClass.FIX, "a fix is declared", "medium")
        return _ruling(ChangeClass.REFACTOR, "source changed that certus cannot read", "low")
    if any(f.role is Role.SOURCE and f.written_changed and not f.code_changed for f in files):
        return _ruling(ChangeClass.REFACTOR, "in the source, only types changed", "high")
    if facts.graph.changes or any(file.role is Role.CONFIG for file in files):
        rule = "only dependencies, configuration or the version changed"
        return _ruling(ChangeClass.CONFIG, rule, "high")
    return _ruling(
        ChangeClass.TESTS_OR_DOCS, "only tests, documentation or comments changed", "high"
    )


def _leading(graph: Graph, rulings: Sequence[Classification]) -> list[Classification]:
    """Returns the rulings that count towards the class of the whole change.

    A migration and the code that uses it count as one part. That part is of class H if the
    migration is, and otherwise has the class of the code.
    """
    ruled = list(zip(graph.groups, rulings, strict=True))
    subordinate: list[Group] = []
    for group, ruling in ruled:
        if group.migrates and (users := migrations.users_of(graph, group)):
            subordinate += users if ruling.change_class is ChangeClass.MIGRATION else [group]
    return [ruling for group, ruling in ruled if group not in subordinate]


def classify_groups(facts: Facts, boundaries: Boundaries) -> list[Classification]:
    """Returns the class of each group of the graph, in order."""
    groups = facts.graph.groups
    has_feature = any(each.reached for group in groups for each in facts.novelties(group))
    return [next(_rules(facts, boundaries, group, has_feature)) for group in groups]


def _rules(
    facts: Facts, boundaries: Boundaries, group: Group, has_feature: bool
) -> Iterator[Classification]:
    """Yields a class for each rule that the group matches, in order. The first one counts."""
    intent, tested = facts.intent, bool(facts.tested)
    removals = facts.removals(group)
    novelties = facts.novelties(group)

    if group.migrates:
        yield _of_migrations(facts.graph, group)
    if due := facts.due_in(group):
        rule = f"it makes {listed(each.debt.subject for each in due)} reachable, which is debt"
        yield _ruling(ChangeClass.COMPLETION, rule, "high")
    reached = [each for each in novelties if each.reached]
    if reached and not (removals and all(each.change.kind != "added" for each in reached)):
        rule = f"{listed(each.name for each in reached)} is new and public"
        yield _ruling(ChangeClass.FEATURE, rule, "medium" if facts.declares_fix else "high")
    if novelties and not reached:
        rule = f"no route, command or export reaches {listed(each.name for each in novelties)}"
        yield _ruling(ChangeClass.PARTIAL, rule, "medium" if facts.declares_fix else "high")
    if _only_adds(group) and not facts.declares_fix:
        used = (boundaries.reaches(each.change.symbol) for each in facts.additions(group))
        if not any(used):
            rule = "it adds code that no boundary reaches"
            yield _ruling(ChangeClass.PARTIAL, rule, "medium")
    if removals:
        yield _ruling(
            ChangeClass.FIX,
            f"the removal of {listed(dict.fromkeys(g.word for g in removals))} is declared",
            "high",
        )
    words = {each.symbol.short for each in group.main}
    named_by_fix = any(words & each.words for each in intent.of("fix"))
    if not named_by_fix and any(words & each.words for each in intent.of("refactor")):
        yield _ruling(ChangeClass.REFACTOR, "a refactor is declared", "high")
    if facts.declares_fix:
        yield _ruling(ChangeClass.FIX, "a fix is declared", "high" if tested else "medium")
    if has_feature:
        yield _ruling(ChangeClass.FEATURE, "it changes code for the new feature's sake", "medium")
    if intent.of("refactor") and not intent.of("change") and not intent.of("feature"):
        yield _ruling(ChangeClass.REFACTOR, "a refactor is declared", "high")
    if tested:
        hinted = intent.of("change") or intent.of("feature") or intent.of("removal")
        yield _ruling(ChangeClass.FIX, TIES[0], "medium" if hinted else "low")
    yield _ruling(ChangeClass.REFACTOR, TIES[1], "low")


def _of_migrations(graph: Graph, group: Group) -> Classification:
    files = migrations.files_of(graph, group)
    if any(file.migration == "rewrites" for file in files):
        return _ruling(ChangeClass.MIGRATION, "a migration rewrites or drops stored data", "high")
    if any(file.on_base for file in files):
        return _ruling(ChangeClass.MIGRATION, "a migration that has run is altered", "high")
    return _ruling(ChangeClass.PARTIAL, "a migration only adds to the schema", "high")


def _only_adds(group: Group) -> bool:
    """Says whether the group only adds top-level code, with a function or class among it.

    A new member or special name does not count, since it may alter what is already there.
    """
    return any(each.symbol.kind in ("function", "class") for each in group.main) and all(
        each.kind == "added" and not each.symbol.owner and not each.symbol.name.startswith("__")
        for each in group.main
    )
