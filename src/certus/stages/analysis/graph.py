"""The change graph: which symbols changed, how, and which of them belong together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from certus.core.change.spans import Span
from certus.core.change.symbols import FileChange, Role, Statement, Symbol, SymbolChange
from certus.stages.analysis.migrated_models import mirroring_changes

VERSION_NAME = re.compile(
    r"_*((app|lib|package|pkg|program|project|release)_)?version(_info|_tuple)?_*", re.IGNORECASE
)


@dataclass(frozen=True)
class Gone:
    """A name, or a parameter, that BASE has and HEAD's source no longer defines."""

    symbol: Symbol
    parameter: str | None = None

    @property
    def name(self) -> str:
        return self.symbol.qualified + (f"({self.parameter})" if self.parameter else "")

    @property
    def word(self) -> str:
        """The bare name, as a commit message would spell it."""
        return self.parameter or self.symbol.short

    @property
    def public(self) -> bool:
        return self.symbol.public and not (self.parameter or "").startswith("_")


@dataclass(frozen=True)
class Group:
    """Changes that belong together, because they share a file or one refers to another."""

    project: str
    changes: tuple[SymbolChange, ...] = ()
    # Data files, when they are all that changed.
    files: tuple[str, ...] = ()
    # Whether it is a project's migrations, with the columns of its models that mirror them.
    migrates: bool = False

    @property
    def main(self) -> list[SymbolChange]:
        """The changes that it is about: all but imports, and members of added or lost classes."""
        substantive = [each for each in self.changes if not each.incidental] or list(self.changes)
        whole = {
            each.symbol.qualified
            for each in substantive
            if each.symbol.kind == "class" and each.kind != "modified"
        }
        return [
            each for each in substantive if each.symbol.qualified.rpartition(".")[0] not in whole
        ]

    @property
    def names(self) -> list[str]:
        """The names of its main changes, with modified and then public ones first."""
        ordered = sorted(
            self.main, key=lambda each: (each.kind != "modified", not each.symbol.public)
        )
        return [each.symbol.qualified for each in ordered] or list(self.files)

    @property
    def refilled(self) -> tuple[str, ...]:
        """The tables that gain or lose a text, while all the code that names them stays as it was.

        A text that only moves from one table to another does not count.
        """
        before = {text for each in self.changes if each.base for text in each.base.entries}
        after = {text for each in self.changes if each.head for text in each.head.entries}
        edited = [each.symbol for each in self.changes if each.symbol.kind == "function"]
        return tuple(
            each.head.qualified
            for each in self.changes
            if each.base and each.head and not (each.incidental or each.head.is_type)
            if each.head.entries - before or each.base.entries - after
            if not any(each.head.short in function.mentions for function in edited)
        )

    @property
    def elsewhere(self) -> list[Span]:
        """The changed statements that run only on another platform or version."""
        heads = [each.head for each in self.changes if each.head]
        gated = {span_of(s.path, each) for s in heads for each in s.statements if each.elsewhere}
        return [span for span in self.spans if span in gated]

    @property
    def spans(self) -> tuple[Span, ...]:
        """The statements that must run for the group's changes to have run."""
        substantive = [each for each in self.changes if not each.incidental] or self.changes
        return tuple(dict.fromkeys(span for each in substantive for span in each.spans))


@dataclass(frozen=True)
class Graph:
    """The changed files, from which the changed symbols and their groups are worked out."""

    files: tuple[FileChange, ...]

    @cached_property
    def _sources(self) -> list[FileChange]:
        return [file for file in self.files if file.role is Role.SOURCE and file.code_changed]

    @cached_property
    def changes(self) -> list[SymbolChange]:
        return _with_moves([change for file in self._sources for change in _diff(file)])

    @cached_property
    def gone(self) -> list[Gone]:
        """The lost names and parameters. Members of a lost class are not listed separately."""
        kept = {each.head.qualified for each in self.changes if each.head}
        names = {
            each.base.qualified: each.base
            for each in self.changes
            if each.base and each.kind != "modified" and each.base.qualified not in kept
        }
        gone = [
            Gone(symbol)
            for symbol in names.values()
            if symbol.name and f"{symbol.module}.{symbol.owner}" not in names
        ]
        return gone + [
            Gone(each.base, name)
            for each in self.changes
            if each.base and each.head and each.head.kind == "function" and not each.head.takes_rest
            for name in each.base.parameters
            if name not in each.head.parameters
        ]

    @cached_property
    def added_words(self) -> tuple[str, ...]:
        """The names, parameters, attributes and modules that are new on HEAD."""
        words = {
            file.head.name.rpartition(".")[2]
            for file in self._sources
            if file.head and not file.base
        }
        for each in self.changes:
            if each.head and each.kind != "modified":
                words.add(each.head.short)
            if each.base and each.head:
                words |= {*each.new_parameters, *(each.head.attributes - each.base.attributes)}
        return tuple(sorted(words))

    @cached_property
    def gone_modules(self) -> list[str]:
        return [file.base.name for file in self._sources if file.base and not file.on_head]

    @cached_property
    def groups(self) -> list[Group]:
        """The groups of changed code and migrations or, if there are none, of changed data."""
        migrations = list(self._migrations())
        taken = {id(each) for group in migrations for each in group.changes}
        rest = [each for each in self.changes if not is_version(each) and id(each) not in taken]
        # Where projects are tested through each other, their changes may share a group. Elsewhere
        # a name that two projects share is a coincidence.
        apart = {
            f.path: f.project for f in self._sources if f.language and not f.language.shares_names
        }
        parts: dict[str | None, list[SymbolChange]] = defaultdict(list)
        for each in rest:
            parts[apart.get(each.symbol.path)].append(each)
        linked = [group for part in parts.values() for group in self._linked(part)]
        return [*linked, *migrations] or self._linked([])

    def _migrations(self) -> Iterator[Group]:
        """Yields a group for each project's migrations, with the model changes that repeat them."""
        files = [file for file in self._sources if file.migration]
        for project in dict.fromkeys(file.project for file in files):
            paths = {file.path for file in files if file.project == project}
            names = {name for file in files if file.path in paths for name in file.stored}
            # A new script that runs them has no old behaviour, and is tried by running them.
            new = [f for f in self._sources if f.project == project and not f.on_base]
            paths |= {file.path for file in new if file.head and file.head.runs_migrations}
            own = [each for each in self.changes if each.symbol.path in paths]
            others = [each for each in self.changes if each.symbol.path not in paths]
            yield Group(project or "", (*own, *mirroring_changes(others, names)), migrates=True)

    def _linked(self, changes: Sequence[SymbolChange]) -> list[Group]:
        """Groups changes by file, and joins files where one's change names another's.

        Given no changes, it returns a group of data files for each project.
        """
        project_of = {file.path: file.project or "" for file in self._sources}
        if not changes:
            data = defaultdict(list)
            for file in self.files:
                if file.role is Role.DATA:
                    data[file.project or ""].append(file.path)
            return [Group(project, files=tuple(paths)) for project, paths in data.items()]
        paths_of: dict[str, set[str]] = defaultdict(set)
        substantive = [each for each in changes if not each.incidental]
        for each in substantive:
            # A constructor or an operator is reached through the name of its class.
            special = each.symbol.short.startswith("__") and each.symbol.owner
            paths_of[each.symbol.owner if special else each.symbol.short].add(each.symbol.path)
        linked = {each.symbol.path: {each.symbol.path} for each in substantive}
        for each in substantive:
            sides = [symbol for symbol in (each.base, each.head) if symbol]
            used = {path for s in sides for word in s.mentions for path in paths_of.get(word, ())}
            paths = {*used, *(symbol.path for symbol in sides)}
            merged = {other for path in paths for other in linked.get(path, {path})}
            linked |= dict.fromkeys(merged, merged)
        clusters = sorted({tuple(sorted(paths)) for paths in linked.values()}) or [()]
        members: list[list[SymbolChange]] = [[] for _ in clusters]
        for each in changes:
            # A file with only incidental changes, such as imports, goes with the first group.
            home = next((i for i, paths in enumerate(clusters) if each.symbol.path in paths), 0)
            members[home].append(each)
        return [
            Group(project_of[(paths or [found[0].symbol.path])[0]], tuple(found))
            for paths, found in zip(clusters, members, strict=True)
        ]


def is_version(change: SymbolChange) -> bool:
    """Says whether the change only gives the project another version number."""
    symbol = change.symbol
    is_name = symbol.kind == "variable" and not symbol.owner and VERSION_NAME.fullmatch(symbol.name)
    # The number must be a literal, since an expression could do more than give a version.
    return bool(is_name) and change.kind == "modified" and symbol.mentions <= {"dev", "final", "rc"}


def _diff(file: FileChange) -> Iterator[SymbolChange]:
    """Yields the symbols of a file that were added, removed or modified."""
    module = file.head or file.base
    assert module
    whole = Symbol(file.path, module.name, "", "module", "")
    if any(side and side.error for side in (file.base, file.head)):
        # A side cannot be parsed, so any statement that HEAD has may be new.
        symbols = file.head.symbols.values() if file.head else ()
        spans = tuple(span for symbol in symbols for span in _spans(None, symbol))
        yield SymbolChange("modified", whole, whole, spans)
        return
    base = file.base.symbols if file.base else {}
    head = file.head.symbols if file.head else {}
    # A pure removal has no statement on HEAD, so the module's first statement stands for it.
    first = [each for symbol in head.values() for each in symbol.statements if each.runs]
    anchor = tuple(span_of(file.path, each) for each in sorted(first, key=lambda s: s.first)[:1])
    found = False
    for name in head | base:
        old, new = base.get(name), head.get(name)
        symbol = new or old
        assert symbol
        if old and new and (old.hash, old.annotations) == (new.hash, new.annotations):
            continue
        found = True
        rebound = old and new and old.hash != new.hash and old.kind == new.kind == "import"
        incidental = (
            (symbol.kind == "import" and not rebound and (not old or old.kind == "import"))
            or name == "__all__"
            or (not old and symbol.is_type)
            or bool(old and new and old.hash == new.hash)
            or not any(each.runs for side in (old, new) if side for each in side.statements)
        )
        spans = (_spans(old, new) if new else ()) or anchor
        yield SymbolChange(
            "modified" if old and new else "added" if new else "removed",
            old,
            new,
            spans,
            incidental,
        )
    if not found:
        # The same statements in another order.
        yield SymbolChange("modified", whole, whole, anchor)


def span_of(path: str, statement: Statement) -> Span:
    return Span(
        path=path, first=statement.first, last=statement.last, on_import=statement.on_import
    )


def _spans(old: Symbol | None, new: Symbol) -> tuple[Span, ...]:
    """Returns the statements of `new` that must run for the change to it to have run."""
    statements = new.statements
    # A `def` line runs on import, which shows nothing, so the function's body must run.
    has_body = any(each.runs and not each.on_import for each in statements)
    usable = [
        i for i, each in enumerate(statements) if each.runs and not (has_body and each.on_import)
    ]
    before = [each.hash for each in old.statements] if old else []
    matcher = SequenceMatcher(None, before, [each.hash for each in statements], autojunk=False)
    chosen: list[int] = []
    for tag, _, _, start, end in matcher.get_opcodes():
        if tag == "equal":
            continue
        if inside := [i for i in usable if start <= i < end]:
            chosen += inside
        else:  # Nothing runs where the change was made, so its neighbours stand for it.
            chosen += [i for i in usable if i < start][-1:] + [i for i in usable if i >= end][:1]
    return tuple(span_of(new.path, statements[i]) for i in sorted(set(chosen or usable[:1])))


def _with_moves(changes: Sequence[SymbolChange]) -> list[SymbolChange]:
    """Returns the changes, with a removal and an addition of the same code joined as a move."""
    left: dict[str, list[SymbolChange]] = defaultdict(list)
    for each in changes:
        replaced_by_import = each.head and each.head.kind == "import"
        if each.base and not each.incidental and (each.kind == "removed" or replaced_by_import):
            left[each.base.hash].append(each)
    replaced: dict[int, SymbolChange | None] = {}
    for each in changes:
        if each.kind != "added" or each.incidental or not each.head:
            continue
        for source in sorted(left[each.head.hash], key=lambda s: s.symbol.name != each.symbol.name):
            # Only a function's body is distinctive enough to be known under a new name.
            if source.symbol.name == each.head.name or len(each.head.statements) > 1:
                left[each.head.hash].remove(source)
                replaced[id(each)] = SymbolChange("moved", source.base, each.head, each.spans)
                replaced[id(source)] = (
                    replace(source, kind="added", base=None, incidental=True)
                    if source.head
                    else None
                )
                break
    return [kept for each in changes if (kept := replaced.get(id(each), each))]
