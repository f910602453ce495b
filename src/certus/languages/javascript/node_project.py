"""What running a JavaScript project needs to know of it: its manifests, runners and builds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial

from certus.core.change.symbols import Role
from certus.core.errors import Blocked
from certus.core.values import SIDES, Side
from certus.host.git import Tree
from certus.languages.file_roles import is_under
from certus.languages.javascript import rewriting, runners, syntax
from certus.languages.javascript.options import Kind
from certus.languages.javascript.packages import Manifest, resolve
from certus.languages.javascript.runners import Runner
from certus.languages.parsed_project import StaticProject

# The runners to look for when no script names one, in order of preference.
_KINDS: tuple[Kind, ...] = ("vitest", "node:test", "jest", "mocha")


@dataclass(frozen=True)
class NodeProject(StaticProject):
    """A package, or a workspace of packages, as far as its twins need to know it.

    `project.JavaScriptProject` adds the rest of the language protocol.
    """

    # The folders of the workspace's packages, apart from its root.
    members: Sequence[str] = ()

    # Cached, since a run rewrites the same files for each of its traced steps. The size allows for
    # both sides of a project of a thousand files.
    traced = staticmethod(lru_cache(2048)(rewriting.traced))

    @property
    def folders(self) -> list[str]:
        return [self.root, *self.members]

    @cached_property
    def _manifest(self) -> "partial[Manifest]":
        """Makes the manifest of a tree and a folder, only once for each."""
        return partial(cache(Manifest))

    def manifests(self, side: Side) -> list[Manifest]:
        """Returns the root's package.json, and then those of the members that this side has."""
        every = [self._manifest(self.trees[side], folder) for folder in self.folders]
        return [every[0], *(each for each in every[1:] if each.data)]

    def manifest_of(self, tree: Tree, path: str) -> Manifest:
        """Returns the package.json of the innermost package that holds a file."""
        above = [folder for folder in self.folders if is_under(path, folder)]
        return self._manifest(tree, max(above, key=len))

    @cached_property
    def test_files(self) -> list[str]:
        return [path for path in self.having(Role.TEST) if syntax.CODE.fullmatch(path)]

    @cached_property
    def has_types(self) -> bool:
        """Whether it has TypeScript or declarations, or checks the types in its comments."""
        own = [*self.having(Role.SOURCE), *self.having(Role.CONFIG)]
        return any(
            re.search(r"(?<!\.config)\.[cm]?tsx?$|(^|/)tsconfig\.json$", path) for path in own
        )

    def runners(self, tests_of: Side) -> list[Runner]:
        """Returns the runners for one side's tests.

        They are BASE's, unless the change moves the tests to another runner. Raises Blocked if
        there are tests and no runner that certus knows.
        """
        base, head = (self._runners[side] for side in SIDES)
        found: list[Runner] = []
        for folder in base | head:
            old, new = (each.get(folder, []) for each in (base, head))
            is_moved = tests_of == "head" and {r.kind for r in new} - {r.kind for r in old}
            found += new if is_moved or not old else old
        if self.test_files and not found:
            script = self.manifests("base")[0].table("scripts").get("test", "no script")
            raise Blocked(
                f"the tests are run by `{script[:100]}`, not by node:test, Vitest, Jest or Mocha",
                "give `test.command` and `test.junit` in a recipe: see docs/languages.md",
            )
        return found

    def left_out(self) -> dict[str, str]:
        """Returns the commands of BASE's test scripts that certus cannot run, each with why."""
        root, *members = self.manifests("base")
        is_alone = runners.of_scripts(root, self.test_files)
        return {
            f"`{command[:100]}` in {each.path}": "was not run, since its runner leaves no report"
            for each in ([root] if is_alone else [root, *members])
            for command in runners.unknown_to_us(each, self.test_files)
        }

    @cached_property
    def _runners(self) -> dict[Side, dict[str, list[Runner]]]:
        """The runners of each side, by the folder that they run in."""
        found: dict[Side, dict[str, list[Runner]]] = {side: {} for side in SIDES}
        for side in SIDES:
            for each in self._find_runners(side):
                found[side].setdefault(each.folder, []).append(each)
        return found

    def _find_runners(self, side: Side) -> list[Runner]:
        """Returns the runners in the root's test script, or else those in the members' scripts.

        Failing both, it picks one that the tests import, the root depends on or the recipe names.
        """
        root, *members = self.manifests(side)
        tests, told = self.test_files, self.recipe.test
        found = runners.of_scripts(root, tests)
        if not found:
            found = [runner for each in members for runner in runners.of_scripts(each, tests)]
        if not found:
            tree = self.trees[side]
            kinds = [kind for kind in _KINDS if set(tree.grep(f"['\"]{kind}['\"]")) & set(tests)]
            kinds += [kind for kind in _KINDS if kind in root.needs or kind == told.runner]
            found = [runners.by_default(kind, self.root) for kind in kinds[:1]]
        return runners.distinct([runners.as_told(each, told) for each in found])

    def builders(self, side: Side) -> list[Manifest]:
        """Returns the packages that have a `build` script, each after the members that it needs."""
        root, *members = self.manifests(side)
        waiting = [each for each in members if "build" in each.table("scripts")]
        if not waiting:
            return [root] if "build" in root.table("scripts") else []
        order: list[Manifest] = []
        while waiting:
            names = {each.data.get("name") for each in waiting}
            order += [each for each in waiting if not each.needs & names] or waiting
            waiting = [each for each in waiting if each not in order]
        return order

    def builds(self, side: Side) -> list[tuple[Manifest, str]]:
        """Returns the scripts that must run first, since they make files that the tests load."""
        tree, manifests = self.trees[side], self.manifests(side)
        needed = {name for each in manifests for name in each.needs}
        loads_output = set(tree.grep(r"['\"](\.\./|\./)+(dist|build)['\"/]")) & set(self.test_files)

        def is_needed(manifest: Manifest) -> bool:
            name, scripts = str(manifest.data.get("name")), manifest.table("scripts")
            is_unmade = any(not resolve(tree, manifest.path, f"./{e}") for e in manifest.entries)
            builds_first = any(
                "build" in words
                for each in ("pretest", "test")
                for words in runners.commands(scripts, each)
            )
            return bool(loads_output or (is_unmade and (builds_first or name in needed)))

        return [(each, "build") for each in self.builders(side) if is_needed(each)]
