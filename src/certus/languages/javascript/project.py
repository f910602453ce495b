"""Finds the packages and workspaces of a repository, and gives each the language protocol."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from certus.core.change.recipe import Recipe, Tests
from certus.core.change.spans import Span
from certus.core.change.symbols import FileChange, Language, Module, Role, TestSelection
from certus.core.evidence.mutation import Mutants
from certus.core.evidence.test_runs import Syntax
from certus.core.values import SIDES, Side
from certus.host.git import Tree
from certus.host.workspace import Workspace
from certus.languages.file_roles import Roles, is_under
from certus.languages.javascript import index, mutants, syntax
from certus.languages.javascript.install import READ_BY_INSTALL
from certus.languages.javascript.node_project import NodeProject
from certus.languages.javascript.packages import RUNNER_KEYS, Manifest, Offered, resolve
from certus.languages.javascript.search import pins
from certus.languages.javascript.search.twins import SearchableSuite
from certus.languages.parsed_project import nested
from certus.languages.protocol import Overlay, Project

# A file such as `test-events.ts` is a test to node:test, but below `src` it is the product's.
_TEST = re.compile(r"((.*/)?(test|[^/]*[._-](test|spec)(-d)?)|(?!(.*/)?src/)(.*/)?test-[^/]*)\.\w+")
_BENCHMARK = re.compile(r".*\.bench(mark)?\.\w+")
_TEST_SUPPORT = re.compile(
    r"(.*/)?((test|spec|e2e|__(tests|mocks|fixtures|snapshots)__)/.*|setupTests\.\w+)"
)
_RUNNER_SETTINGS = re.compile(
    r"(.*/)?((vite(st)?|jest)\.(config|workspace|setup)\.(\w+\.)?\w+|\.mocharc\.\w+)"
)
_SETTINGS = re.compile(
    r"(.*/)?([\w-]+\.config\.(\w+\.)?\w+|\.[^/]*|[jt]sconfig[^/]*\.json|[^/]*\.d\.[cm]?ts)"
)
_READ_BY_TSC = re.compile(r".*\.([cm]?[jt]sx?|vue)|(.*/)?tsconfig[^/]*\.json")
_OUTPUT = re.compile(r"(.*/)?(dist|coverage)/.*")


def discover(trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe) -> list["JavaScriptProject"]:
    """Returns a project for each workspace, and for each package that is a member of none."""
    manifests = [
        manifest
        for tree in trees.values()
        for folder, name in map(posixpath.split, tree)
        if name == "package.json"
        and not roles.folder_role(folder)
        and not re.search(r"(^|/)(node_modules|vendor|dist|test|fixtures)(/|$)", folder)
        # One that only says how its folder's files are to be loaded makes no package.
        and (set((manifest := Manifest(tree, folder)).data) != {"type"} or not folder)
    ]
    folders = {each.folder for each in manifests}
    members = {
        each.folder: sorted(f for f in folders - {each.folder} if each.has_member(f))
        for each in manifests
    }
    roots = folders - {member for own in members.values() for member in own}
    return [
        JavaScriptProject(root, trees, roles, recipe.at(root), inner, members=members[root])
        for root, inner in nested(roots).items()
    ]


@dataclass(frozen=True)
class JavaScriptProject(NodeProject):
    """A JavaScript or TypeScript project, as `protocol.Project` describes one."""

    language = Language(
        "JavaScript",
        ecosystem="npm",
        traces=True,
        searches=True,
        readers=("*.js", "*.[cm]js", "*.ts", "*.[cm]ts", "*.[jt]sx"),
    )

    def role_by_name(self, path: str) -> Role | None:
        own, role = self.inside(path), self.roles.of(path)
        is_code = bool(syntax.CODE.fullmatch(path))
        if (is_code or own.endswith(".snap")) and (
            _TEST_SUPPORT.fullmatch(own) or _TEST.fullmatch(own)
        ):
            return Role.TEST
        if role in (Role.TEST, Role.DOCS):
            # Below `src`, a folder called `examples` or `docs` is the product's.
            is_product = role is Role.DOCS and "src" in own.split("/")[:1]
            return (Role.SOURCE if is_product else role) if is_code else None
        if READ_BY_INSTALL.fullmatch(own) or _RUNNER_SETTINGS.fullmatch(own):
            return Role.CONFIG
        if _SETTINGS.fullmatch(own) and (is_code or own.endswith("json")):
            is_product = is_code and "/src/" in f"/{own}" and ".d." not in own
            return Role.SOURCE if is_product else Role.CONFIG
        if not is_code:
            return None
        if _OUTPUT.fullmatch(own):
            return Role.DATA
        if _BENCHMARK.fullmatch(own) and not self._imports_a_benchmark:
            return Role.DOCS
        return Role.CONFIG if role is Role.CONFIG else Role.SOURCE

    @cached_property
    def _imports_a_benchmark(self) -> bool:
        """Whether code names a file like `x.bench.ts`, which could then be part of the product."""
        naming = (path for tree in self.trees.values() for path in tree.grep(r"/[^ *]*\.bench"))
        return any(map(syntax.CODE.fullmatch, naming))

    @cached_property
    def _offered(self) -> "partial[Offered]":
        """Makes the test of which names a package offers, only once for each manifest."""
        return partial(cache(Offered))

    def read(self, tree: Tree, path: str, source: bytes) -> Module:
        if not syntax.CODE.fullmatch(path):
            return Module(path, self.module_name(path))
        is_source = self.role_by_name(path) is Role.SOURCE
        offered = self._offered(self.manifest_of(tree, path))
        return index.read(
            path, self.module_name(path), source, lambda name: is_source and offered(path, name)
        )

    def syntax(self, tree: Tree, paths: Sequence[str], names: Sequence[str]) -> Syntax:
        references: dict[str, tuple[str, ...]] = {}
        for name in names:
            module, _, word = name.rpartition(".")
            found = [
                f"{path}:{node.start_point[0] + 1}"
                for path, source in tree.read_all(self.naming(tree, [word])).items()
                for _, imported, specifier, node in index.imports(syntax.parse(path, source))
                if imported == word
                and self.module_name(resolve(self.trees["base"], path, specifier) or "") == module
            ]
            references |= {name: tuple(found)} if found else {}
        return super().syntax(tree, paths, names).model_copy(update={"references": references})

    def mutants(self, spans: Sequence[Span], most_each: int) -> list[Mutants]:
        sources = self.trees["head"].read_all({span.path for span in spans})
        return [
            mutants.of_statement(
                each, sources[each.path], self.trees["base"].text(each.path), most_each
            )
            for each in spans
        ]

    @property
    def has_tests(self) -> bool:
        return bool(self.test_files)

    @property
    def read_by_install(self) -> Collection[str]:
        return [path for path in self.having(Role.CONFIG) if READ_BY_INSTALL.fullmatch(path)]

    def typed_files(self, files: Sequence[FileChange]) -> list[str]:
        return [
            file.path
            for file in self.own(files)
            if self.has_types and file.written_changed and _READ_BY_TSC.fullmatch(file.path)
            if file.role in (Role.SOURCE, Role.TEST, Role.CONFIG)
        ]

    def pinned_tests(self) -> dict[str, str]:
        return pins.pinned_tests(self.trees["head"])

    def importable(self, paths: Iterable[str]) -> list[str]:
        """Returns the files that need no compiler, export something, and are not scripts."""
        plain = [path for path in paths if re.fullmatch(r".*\.[cm]?js", path)]
        return [
            path
            for path, source in self.trees["head"].read_all(plain).items()
            if any(index.exports(syntax.parse(path, source))) and not source.startswith(b"#!")
        ]

    def uses(self, other: Project) -> bool:
        """Says whether it depends on the other's folder, or the other is its native Rust half."""
        if other.language.name == "Rust":
            needs = " ".join(self.manifests("head")[0].needs)
            return is_under(other.root + "/", self.root) and bool(
                re.search("napi|neon|wasm", needs)
            )
        place = posixpath.relpath(other.root or ".", self.root or ".")
        listed = self.trees["head"].text(self.manifests("head")[0].path)
        return other is not self and bool(
            re.search(rf'"(file|link):(\./)?{re.escape(place)}/?"', listed)
        )

    def _changed_settings(self, files: Sequence[FileChange]) -> tuple[list[str], list[str]]:
        """Returns the runner's changed files of settings, and manifests whose own changed."""
        paths = [file.path for file in self.own(files) if _RUNNER_SETTINGS.fullmatch(file.path)]
        return paths, [
            base.path
            for folder in self.folders
            for base, head in [[self._manifest(self.trees[side], folder) for side in SIDES]]
            if base.data and head.data
            if any(base.data.get(key) != head.data.get(key) for key in RUNNER_KEYS)
        ]

    def select_tests(self, files: Sequence[FileChange]) -> TestSelection:
        tests = [f for f in self.own(files) if f.role is Role.TEST and f.written_changed]
        # A helper, a snapshot or a data file could serve any test.
        are_alone = all(_TEST.fullmatch(f.path) or (f.head and f.head.tests) for f in tests)
        # A file that is named like a test may export cases for others.
        code = [f.path for f in tests if f.on_head and syntax.CODE.fullmatch(f.path)]
        sources = self.trees["head"].read_all(code)
        is_shared = any(any(index.exports(syntax.parse(*each))) for each in sources.items())
        if (
            any(self._changed_settings(files))
            or not are_alone
            or is_shared
            or any(f.path.endswith(".snap") for f in tests)
        ):
            return TestSelection(None)
        return TestSelection(tuple(file.path for file in tests if file.on_head))

    def overlay(self, files: Sequence[FileChange], tests_of: Side) -> Overlay:
        tests = [file.path for file in self.own(files) if file.role is Role.TEST]
        settings, manifests = self._changed_settings(files)
        hooks = [path for path in tests if re.search(r"(?i)setup[^/]*$", path)]
        return Overlay(
            paths=(*tests, *settings), hooks=(*hooks, *settings), inline=tuple(manifests)
        )

    def install(self, workspace: Workspace) -> SearchableSuite:
        return SearchableSuite(self, workspace)

    def as_recipe(self) -> Recipe:
        found = self.runners("head")
        if len(found) != 1:
            return Recipe(root=self.root or None)
        (own,) = found
        tests = Tests(runner=own.kind, args=(*own.options, *own.places), env=dict(own.env))
        return Recipe(root=self.root or None, test=tests)
