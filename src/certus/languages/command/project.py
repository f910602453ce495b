"""A project in a language of which certus knows only what most languages have in common."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from certus.core.change.recipe import Recipe
from certus.core.change.symbols import (
    FileChange,
    Language,
    Module,
    Role,
    Statement,
    Symbol,
    TestSelection,
)
from certus.core.errors import UsageError
from certus.core.values import Side
from certus.host.git import Tree
from certus.host.workspace import Workspace
from certus.languages.command.testing import CommandSuite
from certus.languages.file_roles import Roles, is_foreign
from certus.languages.parsed_project import LONGEST_LINE, StaticProject
from certus.languages.protocol import Overlay
from certus.languages.syntax_trees import hashed

_TEST = re.compile(
    r"(.*/)?((tests?|specs?|t)/.*|test[_-][^/]*|[^/]*([._-](test|spec)|Tests?|Spec)\.\w+"
    r"|[^/]*\.(t|bats|test))"
)
_SCRIPT = re.compile(r"[^.].*\.(sh|bash|awk|pm|tcl|m|erl|clj|groovy|nim|ps1|sql)")
# A line that starts a function: with a keyword, with a type as in C, or as in the shell.
_DEFINITION = re.compile(
    r"\s*(?:\w+\s+)*?(?:func|def|defp|fn|fun|function|sub|proc)\s+(?:\([^)]*\)\s*)?(?:\w+\.)?(\w+)"
    r"|\s*(?:(?!else|return|new|throw)[\w<>\[\],:*&]+\s+)+\**(\w+)\s*\([^;=]*\)[\w\s,]*\{"
    r"|(\w+)\s*\(\)\s*\{"
)


def discover(trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe) -> list["CommandProject"]:
    """Returns the one project that the recipe's `test.command` tests, or none if there is none."""
    if recipe.test.command is None:
        return []
    project = CommandProject(recipe.folder or "", trees, roles, recipe)
    if not project.having(Role.SOURCE):
        raise UsageError(
            "the recipe has `test.command`, and its root holds no source other than Python",
            "for Python, use `test.runner` and `test.args`; else correct `root`",
        )
    return [project]


@dataclass(frozen=True)
class CommandProject(StaticProject):
    """A project in any language, whose tests are run by the recipe's command."""

    language = Language("the recipe's language", ecosystem=None)

    def role_by_name(self, path: str) -> Role | None:
        own, role = self.inside(path), self.roles.of(path)
        # A script that the command names counts as a test, so that a change cannot rewrite the
        # command that judges it.
        if own in self._named_by_command:
            return Role.TEST
        if path.endswith(".py") or role is Role.DOCS:
            return None
        if role is Role.TEST or _TEST.fullmatch(own):
            return Role.TEST
        return Role.SOURCE if is_foreign(path) or _SCRIPT.fullmatch(own) else None

    @cached_property
    def _named_by_command(self) -> set[str]:
        """The words of the test command that may name a script, as opposed to product code."""
        words = map(posixpath.normpath, re.findall(r"[\w./-]+", self.recipe.test.command or ""))
        return {word for word in words if not is_foreign(word) or _TEST.fullmatch(word)}

    def read(self, tree: Tree, path: str, source: bytes) -> Module:
        """Splits a file into symbols, starting one at each line that looks like a definition."""
        module, name = self.module_name(path), ""
        pieces: dict[str, list[tuple[int, str]]] = {}
        for number, line in enumerate(source.decode(errors="replace").splitlines(), 1):
            if found := _DEFINITION.match(line[: LONGEST_LINE // 8]):
                name = next(filter(None, found.groups()))
            if line.strip():
                pieces.setdefault(name, []).append((number, line.rstrip()))
        symbols = {
            name: Symbol(
                path,
                module,
                name,
                "function" if name else "module",
                hashed(line for _, line in lines),
                statements=tuple(Statement(hashed([e]), at, at, False, True) for at, e in lines),
                mentions=frozenset(re.findall(r"\w+", " ".join(line for _, line in lines))),
                public=bool(name) and not _is_private(name, lines[0][1]),
            )
            for name, lines in pieces.items()
        }
        whole = hashed(line for _, line in sorted(e for lines in pieces.values() for e in lines))
        return Module(path, module, whole, symbols)

    @property
    def has_tests(self) -> bool:
        return True

    @property
    def read_by_install(self) -> Collection[str]:
        return ()

    def _changed_tests(self, files: Sequence[FileChange]) -> tuple[str, ...]:
        return tuple(f.path for f in self.own(files) if f.role is Role.TEST and f.code_changed)

    def select_tests(self, files: Sequence[FileChange]) -> TestSelection:
        """Selects every test if any test changed, since a report need not name a test's file."""
        return TestSelection(None if self._changed_tests(files) else ())

    def overlay(self, files: Sequence[FileChange], tests_of: Side) -> Overlay:
        paths = self._changed_tests(files)
        return Overlay(
            paths=paths, hooks=tuple(p for p in paths if self.inside(p) in self._named_by_command)
        )

    def install(self, workspace: Workspace) -> CommandSuite:
        return CommandSuite(self, workspace)

    def as_recipe(self) -> Recipe:
        return self.recipe


def _is_private(name: str, line: str) -> bool:
    """Says whether a definition is private: by an underscore, a keyword, or Go's lower case."""
    marked = re.match(r"\s*(private|static|defp|local)\b", line)
    return name[0] == "_" or bool(marked) or (line.startswith("func ") and name[0].islower())
