"""Describes how a whole project installs, loads and builds, which its configuration can break."""

from pydantic import Field

from certus.core.evidence.test_runs import Loaded, Red
from certus.core.values import Value


class EntryPoint(Value):
    """A script or plugin that the package's metadata declares. `red` says why it does not load."""

    group: str
    name: str
    target: str
    red: Red | None = None

    def __str__(self) -> str:
        is_script = self.group.endswith("_scripts")
        return f"the script {self.name}" if is_script else f"the {self.group} entry {self.name}"


class Import(Value):
    """A package that a module imports with no condition or fallback, perhaps inside a function."""

    name: str
    path: str
    installed: bool


class Release(Value):
    """What building the project into a package gave."""

    # The files of the repository that the built package holds, each with its place there.
    files: dict[str, str] = Field(default_factory=dict)
    # What its metadata promises to those who install it.
    promises: dict[str, str] = Field(default_factory=dict)
    # The forms of the package that do not build, each with the reason.
    unbuilt: dict[str, str] = Field(default_factory=dict)


class Inspection(Value):
    """The evidence of installing, loading and building the project on one side."""

    uninstallable: str | None = None
    # The result of importing its modules. Here, `present` lists the public names.
    modules: Loaded = Loaded()
    entry_points: tuple[EntryPoint, ...] = ()
    imports: tuple[Import, ...] = ()
    release: Release = Release()
    # Test packages that this side does not list, and has only to run the other side's tests.
    borrowed: tuple[str, ...] = ()


class TypeFault(Value):
    """One error that a type checker reported."""

    path: str
    line: int
    message: str
    is_in_a_test: bool = False


class TypeRun(Value):
    """One run of the project's type checker."""

    command: str
    errors: tuple[TypeFault, ...] = ()
    # Why it gave no answer, if it did not.
    failure: str | None = None
    ran_out: bool = False


class ChangedDeclaration(Value):
    """An exported declaration whose type is not the same on both sides."""

    name: str
    path: str
    base: str
    head: str
    # What it does to code that checked against BASE's, such as "is gone". None if nothing.
    breaks: str | None = None


class TypeCheck(Value):
    """The evidence of checking types on both sides.

    Each side has the same runs, in order, except that BASE has none if HEAD's are clean.
    """

    base: tuple[TypeRun, ...] = ()
    head: tuple[TypeRun, ...] = ()
    # Whether one of the project's own scripts runs the checker.
    is_scripted: bool = False
    # The packages whose declarations the compiler could not read on one side, by manifest.
    undescribed: tuple[str, ...] = ()
    declarations: tuple[ChangedDeclaration, ...] = ()
