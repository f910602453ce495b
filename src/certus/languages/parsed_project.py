"""The base of projects whose code certus parses by itself."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from certus.core.change.deployment import System
from certus.core.change.outline import Outline, Unit
from certus.core.change.recipe import Recipe
from certus.core.change.spans import Span
from certus.core.change.symbols import FileChange, Language, Module, Role, Symbol
from certus.core.evidence.mutation import Mutants
from certus.core.evidence.test_runs import Loaded, Parameter, Syntax
from certus.core.plans.commands import Command
from certus.core.values import SIDES, Side
from certus.host.git import SUBMODULE, SYMLINK, Tree
from certus.languages.file_roles import Roles, is_under
from certus.languages.protocol import Project

# How many levels of private callers an outline follows towards a public name. Each level costs a
# search of the whole tree.
MOST_CALLERS_UP = 4
# The most characters in a line that a person wrote. Longer lines suggest minified code, and are cut
# before patterns are matched against them, which could otherwise be slow.
LONGEST_LINE = 2000
_VENDORED_OR_BUILT = re.compile(
    r"(.*/)?(node_modules|vendor(ed)?|third[_-]?party|bower_components|__generated__)/.*"
    r"|.*[.-](min|bundle|gen|generated|pb)\.\w+"
)
_GENERATED = re.compile(r"@generated|do not edit|auto-?generated", re.IGNORECASE)


@dataclass(frozen=True)
class StaticProject(ABC):
    """Implements most of `protocol.Project`, whose docstrings say what those methods do.

    A subclass sets `language`, and adds `role_by_name`, `read`, `read_by_install`, `select_tests`,
    `overlay`, `install` and `as_recipe`. The methods for further abilities return nothing.
    """

    root: str
    trees: Mapping[Side, Tree]
    roles: Roles
    recipe: Recipe
    # The roots of the projects of its language that lie inside it.
    inner: Sequence[str] = ()
    # The files that have been parsed, by commit and path.
    _modules: dict[tuple[str, str], Module] = field(default_factory=dict)

    language: ClassVar[Language]

    @abstractmethod
    def role_by_name(self, path: str) -> Role | None:
        """Returns the role that a file's path suggests, or None if it is not of this language."""

    @abstractmethod
    def read(self, tree: Tree, path: str, source: bytes) -> Module:
        """Parses one file into its symbols and tests."""

    def holds(self, path: str) -> bool:
        """Says whether a file lies in this project, and not in one nested inside it."""
        return is_under(path, self.root) and not any(is_under(path, each) for each in self.inner)

    def role_of(self, path: str) -> Role | None:
        role = self._roles.get(path)
        return Role.DATA if role is Role.SOURCE and self._is_generated(path) else role

    @cached_property
    def _roles(self) -> dict[str, Role]:
        paths = {
            path
            for tree in self.trees.values()
            for path, entry in tree.entries.items()
            if self.holds(path) and entry.mode not in (SUBMODULE, SYMLINK) and "\\x" not in path
        }
        return {
            path: Role.DATA if _VENDORED_OR_BUILT.fullmatch(self.inside(path)) else role
            for path in sorted(paths)
            if (role := self.role_by_name(path))
        }

    def _is_generated(self, path: str) -> bool:
        """Says whether a file is marked as generated, or is minified.

        That must hold on each side that has it, so that a change cannot hide a file by marking it.
        """
        texts = [tree.text(path) for tree in self.trees.values() if path in tree]
        return all(
            _GENERATED.search(text[:300]) or len(text) > LONGEST_LINE * (text.count("\n") + 1)
            for text in texts
        )

    def inside(self, path: str) -> str:
        """Returns a path relative to the project's root."""
        return posixpath.relpath(path, self.root or ".")

    def having(self, role: Role, tree: Tree | None = None) -> list[str]:
        """Returns its files that have this role: those in `tree`, or else those of either side."""
        return [p for p, own in self._roles.items() if own is role and (not tree or p in tree)]

    def own(self, files: Sequence[FileChange]) -> list[FileChange]:
        """Returns its own changed files, including those of no language, such as tests' data."""
        return [f for f in files if self.holds(f.path) and f.language in (self.language, None)]

    def module_name(self, path: str) -> str:
        return posixpath.splitext(path)[0].replace("/", ".")

    def index(self, tree: Tree, paths: Iterable[str]) -> dict[str, Module]:
        own = [path for path in paths if path in tree and path in self._roles]
        unread = tree.read_all(path for path in own if (tree.commit, path) not in self._modules)
        for path, source in unread.items():
            self._modules[tree.commit, path] = self.read(tree, path, source)
        return {path: self._modules[tree.commit, path] for path in own}

    def naming(self, tree: Tree, words: Collection[str]) -> list[str]:
        """Returns the source files that hold any of these words."""
        if not (words := sorted(filter(re.compile(r"[\w$]+").fullmatch, words))):
            return []
        found = tree.grep(rf"(^|\W)({'|'.join(map(re.escape, words))})(\W|$)")
        return [path for path in found if self._roles.get(path) is Role.SOURCE]

    def symbols_naming(self, tree: Tree, words: Collection[str]) -> list[Symbol]:
        """Returns every symbol of the source files that hold any of these words."""
        modules = self.index(tree, self.naming(tree, words)).values()
        return [symbol for module in modules for symbol in module.symbols.values()]

    def syntax(self, tree: Tree, paths: Sequence[str], names: Sequence[str]) -> Syntax:
        """Returns the hashes of these files.

        It reports no syntax errors, since our parser may be older than the language.
        """
        return Syntax(hashes={path: each.hash for path, each in self.index(tree, paths).items()})

    def look_up(self, side: Side, names: Sequence[str]) -> Loaded:
        """Returns which of these names exist on one side, and the signatures of the functions.

        `f(x)` stands for the parameter `x` of `f`. A name that is public on BASE counts as absent
        where it is private.
        """
        words = {name.partition("(")[0].rpartition(".")[2] for name in names}
        base, own = (
            {each.qualified: each for each in self.symbols_naming(self.trees[at], words)}
            for at in ("base", side)
        )

        def is_there(name: str) -> bool:
            whole, _, parameter = name.removesuffix(")").partition("(")
            found, was_public = own.get(whole), whole in base and base[whole].public
            if found is None or (was_public and not found.public):
                return False
            return not parameter or parameter in found.parameters

        present = tuple(filter(is_there, names))
        return Loaded(
            present=present,
            absent=tuple(name for name in names if name not in present),
            signatures={
                name: _signature(own[name], base.get(name))
                for name in present
                if name in own and own[name].kind == "function"
            },
        )

    def outline(self, side: Side, words: Collection[str] | None = None) -> Outline:
        """Returns the definitions that can lead to `words`, and which of them use which.

        With no words it is empty, since certus calls nothing here directly.
        """
        wanted, symbols = set(words or ()), list[Symbol]()
        for _ in range(MOST_CALLERS_UP):
            symbols = self.symbols_naming(self.trees[side], wanted)
            above = {each.short for each in symbols if each.mentions & wanted and not each.public}
            if above <= wanted:
                break
            wanted |= above
        symbols = [each for each in symbols if each.kind != "import" and each.statements]
        named = defaultdict(list)
        for each in symbols:
            named[each.short].append(each.qualified)
        units = (
            Unit(
                name=each.qualified,
                span=Span(
                    path=each.path, first=each.statements[0].first, last=each.statements[-1].last
                ),
                public=each.public,
                implicit=each.kind == "module",
                uses=frozenset(name for word in each.mentions for name in named.get(word, ())),
            )
            for each in symbols
        )
        return Outline({each.name: each for each in units})

    def typed_files(self, files: Sequence[FileChange]) -> list[str]:
        return []

    def pinned_tests(self) -> dict[str, str]:
        return {}

    def defines(self, word: str) -> bool:
        symbols = self.symbols_naming(self.trees["base"], [word])
        return any(each.short == word and each.kind in ("function", "class") for each in symbols)

    def parts(self, side: Side, path: str) -> tuple[str, str]:
        """Returns a file's text in two parts: the product code, and the tests."""
        text = self.trees[side].text(path)
        return ("", text) if self._roles.get(path) is Role.TEST else (text, "")

    @property
    def has_tests(self) -> bool:
        return bool(self.having(Role.TEST))

    @cached_property
    def changed(self) -> list[str]:
        """The paths, in the whole repository, that differ between the sides."""
        base, head = (self.trees[side] for side in SIDES)
        return head.changed_from(base)

    def modules(self, side: Side) -> list[str]:
        return []

    def importable(self, paths: Iterable[str]) -> list[str]:
        return []

    def uses(self, other: Project) -> bool:
        return False

    def mutants(self, spans: Sequence[Span], most_each: int) -> list[Mutants]:
        return []

    def system(self, side: Side) -> System:
        return System()

    def may_declare_boundaries(self, paths: Iterable[str] | None = None) -> bool:
        return False

    def excerpts(self, side: Side, symbols: Sequence[Symbol]) -> list[str]:
        """Returns no code, since its comments could hold orders for a model."""
        return []

    def calls_of(self, command: Command, traced: Sequence[str]) -> list[str]:
        return []

    def is_plain_call(self, program: str, names: Collection[str]) -> bool:
        return False


def arguments(count: int) -> tuple[str, ...]:
    """Returns names for `count` parameters that callers know only by their position."""
    return tuple(f"argument {number}" for number in range(1, count + 1))


def _signature(symbol: Symbol, on_base: Symbol | None) -> tuple[Parameter, ...]:
    """Returns a function's parameters. A rest parameter stands for those that BASE had more."""
    names = symbol.parameters
    if symbol.takes_rest and on_base:
        names = max(names, on_base.parameters, key=len)
    return tuple(
        Parameter(name=name, kind="positional_only", default="…" if at >= symbol.required else None)
        for at, name in enumerate(names)
    )


def nested(roots: Collection[str]) -> dict[str, list[str]]:
    """Returns each root with the roots that lie inside it."""
    return {
        root: [other for other in sorted(roots) if other != root and is_under(other, root)]
        for root in sorted(roots)
    }
