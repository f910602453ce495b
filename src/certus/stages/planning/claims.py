"""Derives the claims that a change makes, from its diff as well as from its intent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from certus.core.change.spans import Span
from certus.core.change.symbols import Language, Role, Symbol
from certus.core.values import SIDES, listed
from certus.core.verdict.claim import WHOLE_CHANGE, ChangeClass, Claim, ClaimKind, Finding, Place
from certus.languages.file_roles import FOREIGN_MANIFEST, is_foreign
from certus.stages.analysis import migrations
from certus.stages.analysis.analyze import Analysis
from certus.stages.analysis.graph import Gone, Group
from certus.stages.planning.configuration import Configuration


@dataclass(frozen=True)
class ScopedClaim:
    """A claim, with the part of the change that it is about."""

    claim: Claim
    project: str = ""
    group: Group | None = None
    # The statements that a test must run to count for the claim.
    spans: tuple[Span, ...] = ()
    paths: tuple[str, ...] = ()
    # The statements whose coverage the claim reports.
    covers: tuple[Span, ...] = ()
    names: tuple[str, ...] = ()
    # The names and parameters whose change of shape the intent declares.
    excused: tuple[str, ...] = ()
    # The words that declare each of those, to be listed if the claim relies on them.
    declarations: tuple[Finding, ...] = ()
    # Whether it is about new code, so that a test may fail on BASE just because a name is missing.
    new: bool = False
    # Why it cannot hold, where the diff alone shows that.
    objection: str | None = None
    # The symbol for which the claim opens a debt.
    owes: Symbol | None = None
    # The language of its project, if it has a project.
    language: Language | None = None

    @property
    def can_search(self) -> bool:
        """Says whether its language has a search for differences."""
        return self.language is None or self.language.searches

    @property
    def can_trace(self) -> bool:
        """Says whether its language can record which lines a test runs."""
        return self.language is None or self.language.traces

    @property
    def can_replay(self) -> bool:
        """Says whether its language can run tests as plain programs."""
        return self.language is None or self.language.replays

    @property
    def can_run_commands(self) -> bool:
        return self.language is None or self.language.runs_commands

    @property
    def can_load_modules(self) -> bool:
        return self.language is None or self.language.loads_modules

    @property
    def place(self) -> Place | None:
        """Where a report points to for this claim: its first statement, or its first file."""
        spans = [*self.spans, *(self.group.spans if self.group else ())]
        places = [Place(path=each.path, line=each.first) for each in spans[:1]]
        return next(iter(places or [Place(path=path) for path in self.paths[:1]]), None)

    @property
    def is_of_migrations(self) -> bool:
        return self.group is not None and self.group.migrates


def _claim(kind: ClaimKind, subject: str, statement: str) -> Claim:
    return Claim(id=kind.value, kind=kind, subject=subject, statement=statement)


def derive(analysis: Analysis) -> list[ScopedClaim]:
    """Returns every claim of the change. Claims of the same kind get numbered ids."""
    found = [*_of_code(analysis), *_of_other_files(analysis), *_of_every_change(analysis)]
    totals, seen = Counter(each.claim.id for each in found), Counter[str]()
    numbered = []
    for each in found:
        seen[kind := each.claim.id] += 1
        id = f"{kind}-{seen[kind]}" if totals[kind] > 1 else kind
        claim, language = each.claim.model_copy(update={"id": id}), analysis.index.language_of
        numbered.append(replace(each, claim=claim, language=language(each.project)))
    return numbered


def _of_code(analysis: Analysis) -> Iterator[ScopedClaim]:
    """Yields the claims about changed product code, and about what the intent declares."""
    groups = analysis.graph.groups
    found = [
        scoped
        for group, ruling in zip(groups, analysis.rulings, strict=True)
        for scoped in _of_group(analysis, group, ruling.change_class)
    ]
    yield from found
    for owed in analysis.facts.due:
        claim = _claim(ClaimKind.COMPLETION, owed.debt.subject, _STATEMENTS[ClaimKind.COMPLETION])
        project = analysis.services.boundaries.root_of(owed.symbol) or ""
        found.append(ScopedClaim(claim, project, spans=owed.spans, covers=owed.spans, new=True))
        yield found[-1]
    # A declared fix is always a claim, whichever class the change was given.
    wants_fix = analysis.fixes or (analysis.corrected is ChangeClass.FIX and not found)
    if wants_fix and not any(each.claim.kind is ClaimKind.FIX for each in found):
        if groups:
            changes = tuple(change for group in groups for change in group.changes)
            yield _fix(analysis, Group(groups[0].project, changes, groups[0].files))
        elif not any(f.written_changed for f in analysis.index.having(Role.SOURCE, Role.FOREIGN)):
            objection = "no product code that certus can run has changed"
            yield ScopedClaim(
                _claim(ClaimKind.DECLARED, "the intent", _fix_statement(analysis)),
                objection=objection,
            )
    for declaration, objection in analysis.absent:
        yield ScopedClaim(
            _claim(ClaimKind.DECLARED, "the intent", declaration.text), objection=objection
        )
    for group, ruling in zip(groups, analysis.rulings, strict=True):
        if group.migrates:
            continue
        yield from _of_interface(analysis, group)
        if ruling.change_class in _MAY_DIFFER and group.changes:
            project = _tested_from(analysis, group)
            language = analysis.index.language_of(project)
            kind = (
                ClaimKind.UNSEARCHED if language and not language.searches else ClaimKind.BEHAVIOUR
            )
            claim = _claim(kind, listed(group.names), "nothing changes but what its tests show")
            yield ScopedClaim(claim, project, group)
    yield from _of_routes(analysis)
    asked = _ASKED_FOR.get(analysis.corrected)
    if asked and not any(each.claim.kind is asked for each in found):
        claim = _claim(asked, WHOLE_CHANGE, _STATEMENTS[asked])
        yield ScopedClaim(claim, objection=_LACKING.get(asked))


# The classes that are meant to change behaviour, and so must show that nothing else changes.
_MAY_DIFFER = (ChangeClass.FEATURE, ChangeClass.PARTIAL, ChangeClass.COMPLETION, ChangeClass.FIX)
# The claim that `--class` demands. If the change has none, it is added with `_LACKING`'s objection.
_ASKED_FOR: dict[ChangeClass | None, ClaimKind] = {
    ChangeClass.PARTIAL: ClaimKind.PARTIAL,
    ChangeClass.COMPLETION: ClaimKind.COMPLETION,
    ChangeClass.MIGRATION: ClaimKind.MIGRATION,
}
_STATEMENTS = {
    ClaimKind.PARTIAL: "it works when it is reached from a boundary",
    ClaimKind.COMPLETION: "it works, now that a boundary reaches it",
    ClaimKind.MIGRATION: "the migration keeps the stored data",
    ClaimKind.REFACTOR: "behaviour is unchanged",
}
_LACKING = {
    ClaimKind.PARTIAL: "the change adds no function or class",
    ClaimKind.MIGRATION: "the change has no migration of Alembic's or Django's",
    ClaimKind.COMPLETION: "the change makes no open debt due; see: certus debt list",
}


def _of_group(analysis: Analysis, group: Group, change_class: ChangeClass) -> Iterator[ScopedClaim]:
    """Yields the claims that follow from one group's class."""

    def of_whole_group(kind: ClaimKind) -> ScopedClaim:
        return ScopedClaim(
            _claim(kind, listed(group.names), _STATEMENTS[kind]), group.project, group
        )

    is_partial = change_class is ChangeClass.PARTIAL
    if group.migrates:
        yield from _of_migrations(analysis, group, is_partial)
        return
    project = _tested_from(analysis, group)
    novelties = analysis.facts.novelties(group)
    if is_partial and all(each.reached for each in novelties):
        novelties = analysis.facts.additions(group) or novelties
    rest = [span for span in group.spans if not any(span in each.spans for each in novelties)]
    for novelty in novelties:
        spans = novelty.spans
        called = [span for span in spans if not span.on_import]
        claim = _claim(ClaimKind.FEATURE, novelty.name, "it is new, and does what its tests say")
        # The first novelty also covers the rest of the group, which was changed to serve it.
        covers = [*spans, *(rest if novelty is novelties[0] else ())]
        yield ScopedClaim(
            claim, project, group, tuple(called or spans), covers=tuple(covers), new=True
        )
        if not novelty.reached:
            claim = _claim(ClaimKind.PARTIAL, novelty.name, _STATEMENTS[ClaimKind.PARTIAL])
            yield ScopedClaim(claim, project, group, owes=novelty.change.symbol)
    removals = analysis.facts.removals(group)
    if removals:
        names = tuple(gone.name for gone in removals)
        claim = _claim(ClaimKind.REMOVAL, listed(names), "it is removed, with no reference left")
        yield ScopedClaim(claim, group.project, group, names=names)

    if change_class is ChangeClass.REFACTOR:
        yield replace(of_whole_group(ClaimKind.REFACTOR), project=project)
    elif analysis.fixes:
        # Beside a feature, the fix belongs to whichever group changes old code.
        if not novelties or any(
            each.kind == "modified" and not each.new_parameters for each in group.main
        ):
            yield _fix(analysis, group)
    elif not novelties and not (removals and _only_removes(group, removals)):
        if change_class is ChangeClass.FIX:
            yield _fix(analysis, group)
        else:
            claim = _claim(ClaimKind.FEATURE, listed(group.names), "its change serves the feature")
            new = any(map(analysis.facts.novelties, analysis.graph.groups))
            new = new or bool(analysis.facts.due)
            yield ScopedClaim(claim, project, group, group.spans, covers=group.spans, new=new)


def _of_migrations(analysis: Analysis, group: Group, is_partial: bool) -> Iterator[ScopedClaim]:
    paths = tuple(file.path for file in migrations.files_of(analysis.graph, group))
    claim = _claim(ClaimKind.MIGRATION, listed(paths), _STATEMENTS[ClaimKind.MIGRATION])
    yield ScopedClaim(claim, group.project, group, paths=paths)
    if is_partial and (symbol := migrations.unused(analysis.graph, group)):
        claim = _claim(ClaimKind.PARTIAL, symbol.path, "what it adds works when code uses it")
        yield ScopedClaim(claim, group.project, group, owes=symbol)


def _only_removes(group: Group, removals: Sequence[Gone]) -> bool:
    """Says whether the group only removes code, and edits the code that used it."""
    words = {gone.word for gone in removals}
    return all(
        each.kind == "removed"
        or (each.base and words & {*each.base.mentions, *each.base.parameters})
        for each in group.main
    )


def _fix_statement(analysis: Analysis) -> str:
    return (
        "; ".join(each.text for each in analysis.fixes[:3])
        or "its behaviour changes as its tests say"
    )


def _fix(analysis: Analysis, group: Group) -> ScopedClaim:
    claim = _claim(ClaimKind.FIX, listed(group.names), _fix_statement(analysis))
    return ScopedClaim(
        claim, _tested_from(analysis, group), group, group.spans, group.files, group.spans
    )


def _tested_from(analysis: Analysis, group: Group) -> str:
    """Returns the project whose tests are to prove the group.

    That is usually its own, but a library's fix may come with a test in a project that uses it.
    """
    projects, tested = analysis.index.projects, analysis.facts.tested
    if group.project in tested or group.project not in projects:
        return group.project
    own = projects[group.project]
    users = (r for r in tested if projects[r].language == own.language and projects[r].uses(own))
    return next(users, group.project)


def _of_interface(analysis: Analysis, group: Group) -> Iterator[ScopedClaim]:
    """Yields a claim if the group drops a public name undeclared, or changes a signature."""
    facts = analysis.facts
    own = {each.base.qualified for each in group.changes if each.base}
    gone = [each for each in analysis.graph.gone if each.public and each.symbol.qualified in own]
    names = [each.name for each in gone if not each.parameter and not facts.excuse_for(each)]
    excused = [each.word for each in gone if each.parameter and facts.excuse_for(each)]
    relied_on: list[Finding] = []
    for change in group.changes:
        old, new = change.base, change.head
        if old and new and old.public and old.qualified == new.qualified and change.reshaped:
            # A constructor is called by the name of its class, and a field is its parameter.
            of_class = new.owner and (new.short == "__init__" or new.kind == "variable")
            name = f"{new.module}.{new.owner}" if of_class else new.qualified
            names.append(name)
            words = {word: word for word in sorted({*old.parameters, *new.parameters, new.short})}
            for subject, word in {**words, name: name.rpartition(".")[2]}.items():
                if excuse := facts.intent.excuses.find("signature", word):
                    excused.append(subject)
                    relied_on.append(excuse.relied_on(subject))
    if names:
        names = list(dict.fromkeys(names))
        statement = "no public name or parameter is lost, moved or newly required"
        claim = _claim(ClaimKind.INTERFACE, listed(names), statement)
        yield ScopedClaim(
            claim,
            group.project,
            group,
            names=tuple(names),
            excused=tuple(excused),
            declarations=tuple(relied_on),
        )


def _of_routes(analysis: Analysis) -> Iterator[ScopedClaim]:
    """Yields a failing claim if a route is lost undeclared.

    This is read from the source, because no call of a function shows that a route has gone.
    """
    lost = [
        route.name
        for root in analysis.index.projects
        for route in analysis.services.boundaries.lost_routes(root)
        if not analysis.facts.excuse_for_route(route)
    ]
    if lost:
        claim = _claim(ClaimKind.ROUTES, listed(lost), "no route is lost")
        yield ScopedClaim(
            claim, objection=f"HEAD lacks {listed(lost)}, and the intent does not say so"
        )


def _of_other_files(analysis: Analysis) -> Iterator[ScopedClaim]:
    """Yields the claims about unreadable source, or about a change to tests or docs alone."""
    index = analysis.index
    if foreign := [file.path for file in index.having(Role.FOREIGN)]:
        yield _of_unread_source(analysis, foreign)
    if analysis.graph.groups or foreign:
        return
    unclaimed = [file.path for file in index.files if not file.language]
    if analysis.graph.changes or index.having(Role.CONFIG):
        if foreign := list(filter(FOREIGN_MANIFEST.fullmatch, unclaimed)):
            yield ScopedClaim(_claim(ClaimKind.FOREIGN, listed(foreign), "its project still works"))
        return
    tests: dict[str | None, list[str]] = defaultdict(list)
    for file in index.having(Role.TEST):
        tests[file.project] += [file.path] if file.written_changed else []
    for root, selection in analysis.selections.items():
        tests[root] += selection.files or ()
    if any(tests.values()):
        for owner, paths in tests.items():
            # Tests that belong to no project, or are in another language, cannot be run.
            runs = owner in index.projects and not any(
                is_foreign(p) and p in unclaimed for p in paths
            )
            kind = ClaimKind.TESTS if runs else ClaimKind.FOREIGN
            claim = _claim(kind, listed(dict.fromkeys(paths)), "the tests check what they name")
            if paths:
                yield ScopedClaim(claim, owner or "")
        return
    for project in dict.fromkeys(file.project for file in index.files):
        own = [file for file in index.files if file.project == project]
        what = "types" if any(f.written_changed and f.head for f in own) else "documentation"
        claim = _claim(ClaimKind.DOCS, listed(f.path for f in own), f"only {what} changed")
        yield ScopedClaim(claim, project or "", paths=tuple(f.path for f in own if f.head))


def _of_unread_source(analysis: Analysis, paths: Sequence[str]) -> ScopedClaim:
    """Returns the claim about source that certus cannot read.

    Tests can prove it only if no other code changed, since they might be about that code.
    """
    said = _fix_statement(analysis) if analysis.fixes else "this source does what is intended"
    claim = _claim(ClaimKind.FOREIGN, listed(paths), said)
    owners = {file.project for file in analysis.index.having(Role.FOREIGN)}
    project = owners.pop() if len(owners) == 1 else None
    is_tested = project in analysis.facts.tested or analysis.fixes
    if project not in analysis.index.projects or analysis.graph.groups or not is_tested:
        return ScopedClaim(claim)
    return ScopedClaim(claim, project or "", paths=tuple(paths), new=not analysis.fixes)


def _of_every_change(analysis: Analysis) -> Iterator[ScopedClaim]:
    """Yields the claims that guard a change of any class, such as that old tests still pass."""
    index = analysis.index
    for root, project in index.projects.items():
        subject = root or "the project"
        own = Configuration(analysis, root)
        if own.paths and own.ecosystem:
            claim = _claim(ClaimKind.CONFIG, listed(own.paths), "it installs and loads as before")
            yield ScopedClaim(claim, root, paths=own.paths)
        if (own.dependency_files or own.owed) and own.ecosystem:
            statement = "no added or changed dependency brings an advisory"
            yield ScopedClaim(
                _claim(ClaimKind.ADVISORIES, subject, statement), root, paths=own.dependency_files
            )
        # In a project without tests, a change to documentation can still be proved by its syntax. A
        # change to code or settings cannot, so it gets this claim all the same.
        if project.has_tests or analysis.graph.groups or own.paths:
            statement = "BASE's tests still pass on HEAD's source"
            yield ScopedClaim(_claim(ClaimKind.NOTHING_ELSE_BROKE, subject, statement), root)
        if analysis.selections[root]:
            statement = "the tests that the change adds or edits pass"
            yield ScopedClaim(_claim(ClaimKind.NEW_TESTS, subject, statement), root)
        sources = [
            f.path
            for f in index.having(Role.SOURCE)
            if f.project == root and f.on_head and f.code_changed
        ]
        # Python's own parser can also judge a file that cannot be imported.
        if booted := sources if project.language.loads_modules else project.importable(sources):
            claim = _claim(ClaimKind.BOOTS, listed(booted), "the changed modules load")
            yield ScopedClaim(claim, root, paths=tuple(booted))
        if typed := project.typed_files(index.files):
            statement = "it has no new type error, and its exported types allow what they did"
            yield ScopedClaim(_claim(ClaimKind.TYPES, subject, statement), root, paths=tuple(typed))
        if sources or index.having(Role.DATA, Role.CONFIG):
            yield from _of_system(analysis, root)
    others = index.to_be_read
    for owner in dict.fromkeys(file.project or "" for file in others):
        paths = tuple(file.path for file in others if (file.project or "") == owner)
        yield ScopedClaim(
            _claim(ClaimKind.FILES, listed(paths), "a run read each of these"), owner, paths=paths
        )


def _of_system(analysis: Analysis, root: str) -> Iterator[ScopedClaim]:
    """Yields the claims about a project's running system and its OpenAPI contract."""
    systems = [analysis.services.boundaries.system(root, side) for side in SIDES]
    if any(each.participants or each.journeys for each in systems):
        statement = "it boots, and what worked in the running system still does"
        yield ScopedClaim(_claim(ClaimKind.SERVES, root or "the project", statement), root)
    if (head := systems[-1]).openapi and head.ports:
        statement = "it does what its contract says, and keeps the promises of BASE's"
        yield ScopedClaim(_claim(ClaimKind.CONTRACT, head.openapi, statement), root)
