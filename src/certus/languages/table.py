"""The languages that certus can run, and which project each file belongs to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from posixpath import basename

from certus.core.change.recipe import Recipe, Runner
from certus.core.errors import UsageError
from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.file_roles import Roles, is_under
from certus.languages.protocol import Project

Discover = Callable[[Mapping[Side, Tree], Roles, Recipe], Sequence[Project]]


@dataclass(frozen=True)
class Entry:
    """One language: a folder of `certus.languages`, imported only if a repository needs it."""

    folder: str
    # Decides that from the names of the repository's files, without their folders, and the recipe.
    is_needed: Callable[[set[str], Recipe], bool]
    # The values of a recipe's `test.runner` that belong to this language.
    runners: tuple[Runner, ...] = ()

    @property
    def discover(self) -> Discover:
        """The language's function that finds its projects in the two commits."""
        found: Discover = import_module(f"certus.languages.{self.folder}.project").discover
        return found


# Where projects share a folder, the earlier gets the files of no language.
LANGUAGES = (
    Entry("python", lambda *_: True, ("pytest", "unittest", "django", "doctest")),
    Entry("command", lambda _, recipe: recipe.test.command is not None),
    Entry("rust", lambda names, _: "Cargo.toml" in names, ("cargo",)),
    Entry(
        "javascript",
        lambda names, _: "package.json" in names,
        ("node:test", "vitest", "jest", "mocha"),
    ),
)


def discover(trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe) -> dict[str, Project]:
    """Returns the projects of every language in the repository, by name.

    A project's name is its root, with the language added if an earlier project has that root.
    """
    names = {basename(path) for tree in trees.values() for path in tree}
    entries = [each for each in LANGUAGES if each.is_needed(names, recipe)]
    described = _language_of_recipe(entries, trees, roles, recipe)
    # The other languages get only the settings that hold for the whole repository.
    bare = Recipe(python=recipe.python, carry=recipe.carry)
    command_root = (recipe.folder or "") if recipe.test.command else None
    projects: dict[str, Project] = {}
    for entry in entries:
        for each in entry.discover(trees, roles, recipe if entry is described else bare):
            # The recipe's command replaces a project at its root, unless that can run commands too.
            is_replaced = entry is not described and not each.language.runs_commands
            if each.root == command_root and is_replaced:
                continue
            taken = each.root in projects
            projects[f"{each.root or '.'} ({each.language.name})" if taken else each.root] = each
    return projects


def _language_of_recipe(
    entries: Sequence[Entry], trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe
) -> Entry | None:
    """Returns the language that the recipe describes, or None if it describes none.

    Raises UsageError if the recipe names a root or a runner that no project fits.
    """
    if recipe.test.command:
        return next(each for each in entries if each.folder == "command")
    runner = recipe.test.runner
    if recipe == Recipe(python=recipe.python):
        return None
    for entry in (each for each in entries if runner is None or runner in each.runners):
        roots = [each.root for each in entry.discover(trees, roles, recipe)]
        if recipe.folder in roots or (roots and recipe.folder is None):
            return entry
    if runner or recipe.root:
        for_runner = f" that {runner} could test" if runner else ""
        raise UsageError(
            f"the recipe's root, {recipe.root or '.'}, holds no project{for_runner}",
            "correct `root` or `test` in the recipe",
        )
    return None


def owner_of(path: str, projects: Mapping[str, Project]) -> str | None:
    """Returns the name of the project that a file belongs to, or None.

    That is the nearest project of the file's language, else the nearest, else the only one.
    """
    above = [name for name, each in projects.items() if is_under(path, each.root)]
    own = [name for name in above if projects[name].role_of(path)]
    # A file outside every project, such as the recipe of a back end and its front end, goes to
    # the only project that can be booted, or else to the only project.
    candidates = [name for name, each in projects.items() if each.language.runs_commands]
    candidates = candidates or list(projects)
    alone = candidates[0] if len(candidates) == 1 else None
    return max(own or above, key=lambda name: len(projects[name].root), default=alone)
