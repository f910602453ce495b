"""`.certus/recipe.yaml`: how to install and test what discovery cannot work out."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from certus.core.values import Value

RECIPE_PATH = ".certus/recipe.yaml"

Runner = Literal["pytest", "unittest", "django", "doctest"]


def _inside(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts or ".git" in parsed.parts:
        raise ValueError("a path must be relative, and stay inside the working tree")
    return str(parsed)


InsidePath = Annotated[str, AfterValidator(_inside)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Install(Value):
    """A key that is left out is discovered. An empty list means none."""

    extras: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    requirements: tuple[InsidePath, ...] | None = None
    packages: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


class Tests(Value):
    runner: Runner | None = None
    args: tuple[str, ...] | None = None
    env: dict[VariableName, str] = Field(default_factory=dict)


class Recipe(Value):
    version: Literal[1] = 1
    root: InsidePath | None = None
    python: str | None = None
    sources: tuple[InsidePath, ...] | None = None
    install: Install = Install()
    test: Tests = Tests()
    carry: tuple[InsidePath, ...] = ()
