"""Defines the recipe, `.certus/recipe.yaml`, which says how to install, test and boot a project.

A recipe needs to give only what discovery cannot work out.
"""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from certus.core.change.deployment import Journey, Name, Participant, StoreName, VariableName
from certus.core.values import Value, suggestion

RECIPE_PATH = ".certus/recipe.yaml"

Runner = Literal[
    "pytest", "unittest", "django", "doctest", "node:test", "vitest", "jest", "mocha", "cargo"
]


def _inside_working_tree(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts or ".git" in parsed.parts:
        raise ValueError("a path must be relative, and stay inside the working tree")
    return str(parsed)


InsidePath = Annotated[str, AfterValidator(_inside_working_tree)]


class Install(Value):
    """Says what to install. A key that is left out is discovered, and an empty list means none."""

    extras: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    requirements: tuple[InsidePath, ...] | None = None
    packages: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


class Tests(Value):
    runner: Runner | None = None
    args: tuple[str, ...] | None = None
    env: dict[VariableName, str] = Field(default_factory=dict)
    command: str | None = Field(
        default=None, min_length=1, description="A shell command that runs the whole suite."
    )
    junit: InsidePath | None = Field(default=None, description="The report that it leaves.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if (self.command is None) != (self.junit is None):
            raise ValueError("`command` and `junit` go together: give both")
        if self.command and (self.runner or self.args):
            raise ValueError("`command` stands for `runner` and `args`: leave those out")
        return self


class Recipe(Value):
    version: Literal[1] = 1
    root: InsidePath | None = None
    python: str | None = None
    sources: tuple[InsidePath, ...] | None = None
    install: Install = Install()
    test: Tests = Tests()
    carry: tuple[InsidePath, ...] = ()
    env: dict[VariableName, str] | None = Field(default=None, description="For every process.")
    stores: tuple[StoreName, ...] | None = None
    prepare: tuple[str, ...] | None = Field(
        default=None, description="Shell commands that make the stores ready, such as migrations."
    )
    participants: dict[Name, Participant] | None = Field(
        default=None, description="The first that has a port is the outermost."
    )
    openapi: str | None = Field(
        default=None, description="The contract's file, or the path at which it is served."
    )
    login: Journey | None = Field(default=None, description="Requests that log a user in.")
    journeys: dict[str, Journey] | None = None

    @property
    def folder(self) -> str | None:
        """Returns `root` in the form that discovery uses, where the repository's top is ""."""
        return "" if self.root == "." else self.root

    def at(self, root: str) -> "Recipe":
        """Returns the recipe for the project in the folder `root`.

        If this recipe is for another folder, only its choice of Python applies.
        """
        return self if self.folder in (None, root) else Recipe(python=self.python)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        participants = self.participants or {}
        ports = [each.port for each in participants.values() if each.port]
        if len(ports) != len(set(ports)):
            raise ValueError("two participants have one port: change one")
        if any(each.verb not in ("request", "run") for each in self.login or ()):
            raise ValueError("`login` may hold only `request` and `run` steps")
        listening = [name for name, each in participants.items() if each.app or each.port]
        for acts in (self.login or (), *(self.journeys or {}).values()):
            for target in (each.to for each in acts if each.to and each.to not in listening):
                hint = suggestion(target, listening)
                raise ValueError(f"`to: {target}` is no participant with a port; {hint}")
        return self
