"""Finds the cargo packages and workspaces of a repository."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from certus.core.change.recipe import Recipe, Tests
from certus.core.change.symbols import FileChange, Language, Module, Role, TestSelection
from certus.core.values import SIDES, Side
from certus.host.git import Tree
from certus.host.workspace import Workspace
from certus.languages.file_roles import Roles, is_under
from certus.languages.parsed_project import StaticProject, nested
from certus.languages.protocol import Overlay, Project
from certus.languages.rust import source
from certus.languages.rust.testing import CargoSuite

_MANIFEST = re.compile(r"(.*/)?(Cargo\.(toml|lock)|\.cargo/config(\.toml)?)")
_TEST = re.compile(r"(.*/)?(\w+_)?tests?\.rs")
_HOLDS_TESTS = r"#\[([a-z_]+::)*(rs)?test|^\s*harness\s*=\s*false"


def discover(trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe) -> list["RustProject"]:
    """Returns a project for each workspace, and for each package that lies in none."""
    manifests = {
        posixpath.dirname(path): tree.text(path)
        for tree in trees.values()
        for path in tree
        if posixpath.basename(path) == "Cargo.toml"
        and not roles.folder_role(posixpath.dirname(path))
        and "vendor" not in path.split("/")
    }
    workspaces = [f for f, text in manifests.items() if re.search(r"(?m)^\s*\[workspace", text)]
    roots = {
        folder
        for folder in manifests
        if folder in workspaces or not any(is_under(folder, each) for each in workspaces)
    }
    return [
        RustProject(root, trees, roles, recipe.at(root), inner)
        for root, inner in nested(roots).items()
    ]


@dataclass(frozen=True)
class RustProject(StaticProject):
    """A cargo workspace or package. Its tests may stand in the same files as its code."""

    language = Language("Rust", ecosystem="crates.io")

    def role_by_name(self, path: str) -> Role | None:
        if _MANIFEST.fullmatch(path):
            return Role.CONFIG
        if not path.endswith(".rs"):
            return None
        role = self.roles.of(path)
        if role is Role.TEST or _TEST.fullmatch(path):
            return Role.TEST
        if "src" in self.inside(path).split("/"):
            return Role.SOURCE
        return Role.DOCS if role is Role.DOCS or "benches/" in path else Role.SOURCE

    def read(self, tree: Tree, path: str, text: bytes) -> Module:
        return source.read(path, self.module_name(path), text)

    def parts(self, side: Side, path: str) -> tuple[str, str]:
        product, tests = super().parts(side, path)
        product_alone, inline = source.split(product.encode())
        return product_alone.decode(), tests or inline.decode()

    @cached_property
    def has_tests(self) -> bool:
        found = (tree.grep(_HOLDS_TESTS, "*.rs", "*Cargo.toml") for tree in self.trees.values())
        return any(self.holds(path) for paths in found for path in paths)

    @property
    def read_by_install(self) -> Collection[str]:
        return self.having(Role.CONFIG)

    def modules(self, side: Side) -> list[str]:
        return self.having(Role.SOURCE, self.trees[side])

    def importable(self, paths: Iterable[str]) -> list[str]:
        return list(paths)

    def uses(self, other: Project) -> bool:
        """Says whether its Cargo.toml depends on the other project by path."""
        place = re.escape(posixpath.relpath(other.root or ".", self.root or "."))
        manifest = self.trees["head"].text(posixpath.join(self.root, "Cargo.toml"))
        return other is not self and bool(re.search(rf"path\s*=\s*.(\./)?{place}\b", manifest))

    def _with_changed_inline_tests(self, files: Sequence[FileChange]) -> tuple[str, ...]:
        """Returns the source files whose inline tests differ between the sides."""
        return tuple(
            file.path
            for file in self.own(files)
            if file.role is Role.SOURCE
            and len({"".join(self.parts(side, file.path)[1].split()) for side in SIDES}) > 1
        )

    def select_tests(self, files: Sequence[FileChange]) -> TestSelection:
        tests = [f for f in self.own(files) if f.role is Role.TEST and self._is_altered(f)]
        if not all(module.tests for f in tests for module in [f.head or f.base or Module("", "")]):
            return TestSelection(None)  # A helper or a data file could serve any test.
        paths = [*(file.path for file in tests), *self._with_changed_inline_tests(files)]
        return TestSelection(tuple(path for path in paths if path in self.trees["head"]))

    def _is_altered(self, file: FileChange) -> bool:
        """Says whether a file differs between the sides in more than white space."""
        return len({"".join(self.trees[side].text(file.path).split()) for side in SIDES}) > 1

    def overlay(self, files: Sequence[FileChange], tests_of: Side) -> Overlay:
        paths = tuple(file.path for file in self.own(files) if file.role is Role.TEST)
        return Overlay(paths=paths, inline=self._with_changed_inline_tests(files))

    def install(self, workspace: Workspace) -> CargoSuite:
        return CargoSuite(self, workspace)

    def as_recipe(self) -> Recipe:
        return Recipe(root=self.root or None, test=Tests(runner="cargo", args=()))
