"""Finds the Python projects of a repository, and implements the `Project` protocol for them."""

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from certus.core.change.deployment import System
from certus.core.change.outline import Outline
from certus.core.change.recipe import Recipe, Tests
from certus.core.change.spans import Span
from certus.core.change.symbols import (
    FileChange,
    Language,
    Module,
    Role,
    Symbol,
    SymbolChange,
    TestSelection,
)
from certus.core.errors import Unresolved
from certus.core.evidence.mutation import Mutants
from certus.core.evidence.surroundings import Load, Surroundings
from certus.core.evidence.test_runs import Syntax
from certus.core.plans.commands import Command
from certus.core.values import SIDES, Side
from certus.core.verdict.verdict import ProjectEnvironment
from certus.host.git import Tree
from certus.host.workspace import Workspace
from certus.languages.file_roles import TEST_FILE, Roles, is_under
from certus.languages.protocol import Overlay, Project
from certus.languages.python import changed_tests, index, outline
from certus.languages.python.deployment import Deployment
from certus.languages.python.install import interpreters
from certus.languages.python.install.environments import installer
from certus.languages.python.install.install import Installation, Installed
from certus.languages.python.install.requirements import within
from certus.languages.python.install.test_dependencies import discover_install, files_read
from certus.languages.python.layout import Layout
from certus.languages.python.manifest import PYTEST_FILES, Manifest
from certus.languages.python.roots import MARKERS, find_roots, nearest_root
from certus.languages.python.run import mutating, proposed_inputs
from certus.languages.python.run.runners import TestCommand, discover_command
from certus.languages.python.search.loads import loads_of
from certus.languages.python.search.pins import pinned_tests
from certus.languages.python.search.sensitivity import sensitive_to
from certus.languages.python.search.surroundings import Mover
from certus.languages.python.twins import PythonTwins
from certus.languages.python.warm.bytecode import add_bytecode
from certus.languages.python.workspace_lock import unaltered_lock

_OF_A_MEMBER = ("pyproject.toml", "requirements.txt")

# Test files that run before the tests, and can change how the tests behave.
_HOOKS = re.compile(r"(.*/)?(conftest|__init__|sitecustomize|run_?tests)\.py")


def discover(trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe) -> list["PythonProject"]:
    """Returns the Python projects that either side has, in the order of their folders."""
    paths = {path for tree in trees.values() for path in tree}
    code = sorted(path for path in paths if path.endswith(".py"))
    roots = find_roots(trees, roles, paths, code, recipe.folder)
    names = {name: root for root in sorted(roots) if (name := Manifest(trees["head"], root).name)}
    tests = {
        path: nearest_root(path, roots) for path in sorted(paths) if roles.of(path) is Role.TEST
    }
    # A project without tests, inside one that has some, is tested from there.
    tested = {owner for path, owner in tests.items() if owner is not None and path.endswith(".py")}
    hosts = {
        root: nearest_root(f"{root}/", tested) for root in sorted(roots - tested - {recipe.folder})
    }
    return [
        PythonProject(
            root=root,
            trees=trees,
            roles=roles,
            recipe=recipe.at(root),
            siblings=names,
            members=[member for member, host in hosts.items() if host == root],
            tests=[path for path, owner in tests.items() if owner == root],
            all_tests=list(tests),
            sources=[p for p in code if is_under(p, root) and roles.of(p) is Role.SOURCE],
        )
        for root in sorted(roots)
        if hosts.get(root) is None
    ]


def _differing(base: Manifest, head: Manifest) -> list[str]:
    """Returns the files whose settings for pytest differ between the sides."""
    old, new = base.pytest_settings, head.pytest_settings
    return [within(base.root, name) for name in old | new if old.get(name) != new.get(name)]


@dataclass(frozen=True)
class PythonProject:
    """One Python project on both sides. Its public methods implement the `Project` protocol."""

    root: str
    trees: Mapping[Side, Tree]
    roles: Roles
    recipe: Recipe
    # The root of each project in the repository, by its package name.
    siblings: Mapping[str, str]
    # The folders of projects inside this one that have no tests, and are tested from here.
    members: Sequence[str]
    # The paths of this project's test files.
    tests: Sequence[str]
    # The paths of every test file in the repository.
    all_tests: Sequence[str]
    sources: Sequence[str]

    language = Language(
        "Python",
        ecosystem="PyPI",
        traces=True,
        searches=True,
        replays=True,
        runs_commands=True,
        loads_modules=True,
        shares_names=True,
        readers=("*.py",),
    )

    def role_of(self, path: str) -> Role | None:
        return self.roles.of(path) if path.endswith(".py") else None

    @cached_property
    def manifests(self) -> dict[Side, Manifest]:
        return {side: Manifest(self.trees[side], self.root) for side in SIDES}

    @cached_property
    def layout(self) -> Layout:
        found = Layout.of(list(self.manifests.values()), self.recipe.sources)
        # Django's manage.py puts its own folder on the path.
        folders = {*found.sources, self.command.folder, self._site}
        for member in self.members:
            if f"{member}/__init__.py" not in self.trees["head"]:
                folders.update(Layout.of([Manifest(self.trees["head"], member)], None).sources)
        return Layout(tuple(sorted(folders, key=lambda folder: (-len(folder), folder))))

    @cached_property
    def interpreter(self) -> interpreters.Interpreter:
        base, head = self.manifests["base"], self.manifests["head"]
        return interpreters.choose(
            self.recipe.python,
            head.pinned_python,
            base.requires_python & head.requires_python,
            base.newest_listed_python or head.newest_listed_python,
        )

    @cached_property
    def oldest_interpreter(self) -> interpreters.Interpreter | None:
        """The oldest installed Python that both sides promise, if it is older than the run's."""
        members = [Manifest(self.trees["head"], each) for each in self.members]
        promised = [each.requires_python for each in (*self.manifests.values(), *members)]
        if not self.manifests["head"].requires_python:
            return None
        for minor in range(interpreters.OLDEST_MINOR, self.interpreter.version.minor):
            for each in interpreters.installed([minor]):
                if all(each.version in required for required in promised):
                    return each
        return None

    def surroundings(
        self, changes: Sequence[SymbolChange], tests: Sequence[str]
    ) -> list[Surroundings]:
        packages = {self.layout.module(path).partition(".")[0] for path in self.sources}
        return sensitive_to(changes, self.trees, tests, packages, bool(self.oldest_interpreter))

    def loads(self, paths: Sequence[str]) -> list[Load]:
        sources = set(self.sources)

        def importable(found: Iterable[str]) -> list[str]:
            return self.importable(path for path in found if path in sources)

        return loads_of(paths, self.trees, self.layout, importable)

    @cached_property
    def _site(self) -> str:
        """The folder of a Django site that lies one folder down, or else the root."""
        base, head = self.manifests["base"], self.trees["head"]
        folder = discover_command(base, head, (), Tests(runner="django")).folder
        is_site = within(folder, "__init__.py") not in head and not self.roles.folder_role(folder)
        return folder if is_site else self.root

    @cached_property
    def _test_settings(self) -> dict[Side, Manifest]:
        """The manifests of the folder from which the tests are run.

        That is the Django site's folder if it holds all the tests and the root configures none.
        """
        base, site = self.manifests["base"], self._site
        inside = posixpath.relpath(site or ".", self.root or ".")
        files = [path for path in self.tests if TEST_FILE.fullmatch(posixpath.basename(path))]
        if (
            site == self.root
            or base.pytest_settings
            or base.tox.commands
            or not all(is_under(path, site) for path in files)
            or any(is_under(f"{arg}/", inside) for arg in self.recipe.test.args or ())
        ):
            return self.manifests
        return {side: Manifest(self.trees[side], site) for side in SIDES}

    @cached_property
    def command(self) -> TestCommand:
        base, head = self._test_settings["base"], self.trees["head"]
        command = discover_command(base, head, self.tests, self.recipe.test)
        # pytest-django would set it, but modules are also loaded and called without pytest.
        old, new = (self._test_settings[side].django_settings for side in SIDES)
        if command.runner == "pytest" and old and old == new:
            return replace(command, env={"DJANGO_SETTINGS_MODULE": old, **command.env})
        return command

    @cached_property
    def deployments(self) -> dict[Side, Deployment]:
        parts = (self.layout, self.sources, self.recipe, self.command.folder)
        return {side: Deployment(self.manifests[side], *parts) for side in SIDES}

    def system(self, side: Side) -> System:
        return self.deployments[side].system

    @cached_property
    def has_tests(self) -> bool:
        if self.recipe.test.runner or any(path.endswith(".py") for path in self.tests):
            return True
        return bool(set(self.trees["base"].grep(r"^\s*>>> ", "*.py")) & set(self.sources))

    @cached_property
    def read_by_install(self) -> set[str]:
        install = self.recipe.install
        return {
            *(path for each in self.manifests.values() for path in files_read(each, install)),
            *(within(self._test_settings["base"].root, name) for name in PYTEST_FILES),
            *(within(member, name) for member in self.members for name in _OF_A_MEMBER),
        } - unaltered_lock(self.manifests)

    def modules(self, side: Side) -> list[str]:
        return self.importable(path for path in self.sources if path in self.trees[side])

    def uses(self, other: Project) -> bool:
        if other.language != self.language:  # A Rust crate may be this project's extension module.
            settings = self.trees["head"].text(within(self.root, "pyproject.toml"))
            is_built = other.language.name == "Rust" and re.search("maturin|tools.rust", settings)
            return bool(is_built) and is_under(other.root + "/", self.root)
        if other.root in self.manifests["head"].members and not self.manifests["head"].project:
            return any(TEST_FILE.fullmatch(posixpath.basename(path)) for path in self.tests)
        names = [name for name, root in self.siblings.items() if root == other.root != self.root]
        words = [
            *(name.replace("-", "[-_.]") for name in names),
            *filter(None, [re.escape(other.root)]),
        ]
        places = [f":(literal){within(self.root, name)}" for name in MARKERS]
        return bool(names and self.trees["head"].grep(rf"\b({'|'.join(words)})\b", *places))

    def index(self, tree: Tree, paths: Iterable[str]) -> dict[str, Module]:
        python = [path for path in paths if path.endswith(".py")]
        return index.index(self.interpreter, self.layout, tree, python) if python else {}

    def syntax(self, tree: Tree, paths: Sequence[str], names: Sequence[str]) -> Syntax:
        users: set[str] = set()
        if words := {re.escape(name.rpartition(".")[2]) for name in names}:
            users = set(tree.grep(rf"\b({'|'.join(words)})\b", "*.py")) & set(self.sources)
        return index.syntax(self.interpreter, self.layout, tree, sorted({*paths, *users}), names)

    def mutants(self, spans: Sequence[Span], most_each: int) -> list[Mutants]:
        return mutating.list_mutants(self.interpreter, self.trees, spans, most_each)

    def outline(self, side: Side, words: Collection[str] | None = None) -> Outline:
        tree, scripts = self.trees[side], self.manifests[side].scripts
        return outline.outline(self.interpreter, self.layout, tree, self.sources, scripts, words)

    def may_declare_boundaries(self, paths: Iterable[str] | None = None) -> bool:
        if paths is None and self.manifests["head"].scripts:
            return True
        return not self._declaring.isdisjoint(self.sources if paths is None else paths)

    @cached_property
    def _declaring(self) -> set[str]:
        """The files that may declare a route, command or flag on either side."""
        pattern = outline.DECLARES_BOUNDARIES
        return {path for tree in self.trees.values() for path in tree.grep(pattern, "*.py")}

    def excerpts(self, side: Side, symbols: Sequence[Symbol]) -> list[str]:
        files = index.encoded(self.layout, self.trees[side], {each.path for each in symbols})
        request = {"files": files, "excerpts": [(each.path, each.name) for each in symbols]}
        return list(index.run_script(self.interpreter, "outline", request))

    def calls_of(self, command: Command, traced: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(proposed_inputs.calls_of(command, traced)))

    def is_plain_call(self, program: str, names: Collection[str]) -> bool:
        return proposed_inputs.is_plain_call(program, names)

    def defines(self, word: str) -> bool:
        if any(self.layout.module(path).endswith(f".{word}") for path in self.sources):
            return True
        found = self.trees["base"].grep(rf"^(async def|def|class) {word}\b", "*.py")
        return bool(set(found) & set(self.sources))

    def importable(self, paths: Iterable[str]) -> list[str]:
        def is_module(path: str) -> bool:
            name = self.layout.module(path)
            if not re.fullmatch(r"(?!.*__main__)[^\W\d]\w*(\.\w+)*", name):
                return False
            if self.roles.in_package(path):
                return True
            users = self.trees["head"].grep(rf"^\s*(from|import) {re.escape(name)}\b", "*.py")
            return bool(users)

        return [path for path in paths if is_module(path)]

    def _changed_settings(self) -> list[str]:
        """Returns the files in which the change alters the settings for pytest."""
        base, head = (self._test_settings[side] for side in SIDES)
        if not base.pytest_settings and base.workspace:  # pytest goes on to the folders above.
            above = Manifest(head.tree, base.workspace.root)
            return _differing(base, head) + _differing(base.workspace, above)
        return _differing(base, head)

    def _text_doctests(self, files: Sequence[FileChange]) -> list[str]:
        """Returns the documents whose doctests changed, if the project's runner collects them."""
        if "doctest" not in f"{self.manifests['base'].pytest_settings} {self.command.args}":
            return []
        return [
            file.path
            for file in files
            if file.role is Role.DOCS
            and file.path.endswith((".md", ".rst", ".txt"))
            and len({index.examples_hash(self.trees[side].text(file.path)) for side in SIDES}) > 1
        ]

    def typed_files(self, files: Sequence[FileChange]) -> list[str]:
        return []

    def pinned_tests(self) -> dict[str, str]:
        return pinned_tests(self.trees["head"])

    def select_tests(self, files: Sequence[FileChange]) -> TestSelection:
        own = [file for file in files if file.project == self.root]
        found = changed_tests.select(
            own, self.trees["head"], self.roles, bool(self._changed_settings())
        )
        if found.files is None:
            return found
        return TestSelection(
            (*found.files, *self._text_doctests(own)), found.untouched, found.doctests
        )

    def overlay(self, files: Sequence[FileChange], tests_of: Side) -> Overlay:
        files = [file for file in files if file.language in (self.language, None)]
        tests = [file.path for file in files if file.role is Role.TEST]
        own = [file for file in files if file.role is Role.SOURCE]
        other: Side = "head" if tests_of == "base" else "base"
        # An example that only the other side has is blanked.
        blanked = {
            symbol.qualified: ""
            for file in own
            for symbol in changed_tests.changed_examples(file, other)
        }
        examples = {
            symbol.qualified: symbol.examples
            for file in own
            for symbol in changed_tests.changed_examples(file, tests_of)
        }
        return Overlay(
            paths=tuple(sorted([*tests, *self._changed_settings(), *self._text_doctests(files)])),
            hooks=(*filter(_HOOKS.fullmatch, tests), *self._changed_settings()),
            examples=blanked | examples,
        )

    def _installed(self, workspace: Workspace) -> Installed:
        """Installs both sides on the chosen interpreter or, if need be, on another that fits."""
        installation = Installation(
            workspace=workspace,
            interpreter=self.interpreter,
            manifests=self.manifests,
            layout=self.layout,
            siblings=self.siblings,
            members=self.members,
            recipe=self.recipe,
            needs_pytest=self.command.runner == "pytest",
        )
        try:
            return installation.run()
        except Unresolved as error:
            base, head = (self.manifests[side] for side in SIDES)
            required = base.requires_python & head.requires_python
            others = interpreters.others_to_try(self.interpreter, error.cause, required)
            for other in () if self.recipe.python else others:
                with contextlib.suppress(Unresolved):
                    return replace(installation, interpreter=other).run()
            raise

    def install(self, workspace: Workspace) -> PythonTwins:
        installed = self._installed(workspace)
        pair = installed.pair
        environment = ProjectEnvironment(
            root=self.root or ".",
            interpreter=f"CPython {pair['head'].interpreter.version}",
            runner=self.command.runner,
            installer=installer(),
            packages={side: twin.dependencies.packages for side, twin in pair.items()},
            skipped=tuple(
                sorted({name for twin in pair.values() for name in twin.dependencies.skipped})
            ),
        )
        tests = [path for path in self.all_tests if path.endswith(".py")]
        own = [path for path in (*self.sources, *self.tests) if path.endswith(".py")]
        add_bytecode(pair, own, self.command.runner == "pytest")
        return PythonTwins(
            pair,
            self.command,
            self.layout,
            tests,
            self.sources,
            environment,
            installed.findings,
            self.deployments,
            installed,
            Mover(installed, self.members, self.recipe.install, self.oldest_interpreter),
        )

    def as_recipe(self) -> Recipe:
        manifest, command = self.manifests["head"], self.command
        install = discover_install(manifest, manifest.extras, self.recipe.install)
        if manifest.dependencies is None:  # Only a build can list its extras.
            install = install.model_copy(update={"extras": None})
        system = self.system("head")
        return Recipe(
            root=self.root or None,
            python=self.interpreter.minor,
            sources=tuple(
                posixpath.relpath(each or ".", self.root or ".") for each in self.layout.sources
            ),
            install=install,
            test=Tests(runner=command.runner, args=command.args, env=dict(command.env)),
            prepare=system.prepare or None,
            participants=system.participants or None,
            openapi=system.openapi,
        )
