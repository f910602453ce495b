"""Describes the files and symbols of each side, and how they differ between the sides."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from certus.core.change.spans import Span


class Role(StrEnum):
    """What a file is for in its project."""

    SOURCE = "source"
    DATA = "data"  # templates, assets, translations: product code that is read, not run
    FOREIGN = "foreign"  # source that certus cannot run
    TEST = "test"
    DOCS = "docs"
    CONFIG = "config"


@dataclass(frozen=True)
class Language:
    """Says what certus can do with a language, beyond running its tests."""

    name: str
    # The name of its package registry in OSV, the database of vulnerabilities.
    ecosystem: str | None
    # Whether it can see which statements a test runs, and mutate them.
    traces: bool = False
    # Whether it can call the code with inputs of its own, and so search for differences.
    searches: bool = False
    # Whether it can run a test as a plain program, and vary the numbers and words of its calls.
    # Cheats are then found by running the code, and not by reading it.
    replays: bool = False
    # Whether it can run a plan's commands, and boot the project as a system.
    runs_commands: bool = False
    # Whether the project's own interpreter parses each module, and can load it alone.
    loads_modules: bool = False
    # Whether projects import each other by plain names, and so are tested through each other.
    shares_names: bool = False
    # Git's patterns for the files in which to look for code that names a changed data file.
    readers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Statement:
    """One statement of a symbol, with the hash of its syntax and its first and last lines."""

    hash: str
    first: int
    last: int
    on_import: bool
    # False for what leaves no trace when it runs, such as `global` or a bare annotation.
    runs: bool
    # Whether it runs only on another platform or version.
    elsewhere: bool = False


@dataclass(frozen=True)
class Symbol:
    """One definition in a source file, on one side."""

    path: str
    module: str
    # Its name within the module, such as `Cart.add`.
    name: str
    kind: Literal["function", "class", "variable", "import", "module"]
    # A hash of its normalised syntax. Its own name is left out, so a rename keeps the hash.
    hash: str
    annotations: str = ""
    statements: tuple[Statement, ...] = ()
    mentions: frozenset[str] = frozenset()
    parameters: tuple[str, ...] = ()
    # How many parameters a call must give, in a language whose calls cannot name them.
    required: int = 0
    # In such a language, whether it takes any number of further arguments.
    takes_rest: bool = False
    # The attributes that it sets on `self`.
    attributes: frozenset[str] = frozenset()
    # Its docstring, if that holds a doctest.
    examples: str = ""
    examples_hash: str = ""
    public: bool = False
    # Whether it exists only to be named in annotations, as a type variable does.
    is_type: bool = False
    # Whether it declares a database model, or a part of a model's table such as a column.
    maps_storage: bool = False
    # The lines at which a function produces its result. None if it is abstract or empty.
    exits: tuple[int, ...] | None = None
    # How many of its exception handlers swallow every exception.
    broad_handlers: int = 0
    # For a variable: the texts that are written out in its lists, sets and dictionaries.
    entries: frozenset[str] = frozenset()
    # The words that changed in the data files that it names.
    data_words: tuple[str, ...] = ()

    @property
    def qualified(self) -> str:
        return ".".join(filter(None, [self.module, self.name]))

    @property
    def short(self) -> str:
        return self.qualified.rpartition(".")[2]

    @property
    def owner(self) -> str:
        """Returns the name of the class that it is a member of, or "" if there is none."""
        return self.name.rpartition(".")[0]


@dataclass(frozen=True)
class Module:
    """What the index read from one source file, on one side."""

    path: str
    name: str
    hash: str = ""
    symbols: dict[str, Symbol] = field(default_factory=dict)
    error: str | None = None
    migration: Literal["additive", "rewrites"] | None = None
    # Whether it is the script through which migrations are run, such as Alembic's env.py.
    runs_migrations: bool = False
    # For a migration: the names that it quotes, such as its tables and columns, in lower case.
    stored: frozenset[str] = frozenset()
    # The hash of each test that is not a symbol of its own, by the test's id.
    tests: dict[str, str] = field(default_factory=dict)
    # A hash of what only a type checker reads.
    types: str = ""


@dataclass(frozen=True)
class SymbolChange:
    """One symbol that differs between the sides."""

    kind: Literal["added", "removed", "modified", "moved"]
    base: Symbol | None
    head: Symbol | None
    spans: tuple[Span, ...] = ()
    # True for imports, annotations, export lists and version numbers, which are edited only as a
    # result of other changes.
    incidental: bool = False

    @property
    def symbol(self) -> Symbol:
        """Returns the symbol as it is on HEAD or, if it was removed, as it was on BASE."""
        symbol = self.head or self.base
        assert symbol
        return symbol

    @property
    def reshaped(self) -> bool:
        """Says whether the arguments that a call must pass may have changed."""
        old, new = self.base, self.head
        if not (old and new and old.statements and new.statements):
            return False
        has_parameters = old.kind in ("function", "class") or (old.kind == "variable" and old.owner)
        return bool(has_parameters) and old.statements[0].hash != new.statements[0].hash

    @property
    def new_parameters(self) -> tuple[str, ...]:
        if not (self.base and self.head):
            return ()
        return tuple(name for name in self.head.parameters if name not in self.base.parameters)


@dataclass(frozen=True)
class FileChange:
    """One file that differs between the sides."""

    path: str
    role: Role
    project: str | None  # the name of the project that owns it
    on_base: bool
    on_head: bool
    base: Module | None = None
    head: Module | None = None
    # None if the file is in no language that certus can run.
    language: Language | None = None

    @property
    def migration(self) -> str | None:
        """Returns the kind of migration that the file is, or None if it is not one."""
        return next((s.migration for s in (self.head, self.base) if s and s.migration), None)

    @property
    def stored(self) -> frozenset[str]:
        """Returns the names that the file quotes on either side, if it is a migration."""
        return frozenset(name for side in (self.base, self.head) if side for name in side.stored)

    @property
    def code_changed(self) -> bool:
        """Says whether more changed than comments, layout and docstrings."""
        return not (self.base and self.head and self.base.hash == self.head.hash != "")

    @property
    def written_changed(self) -> bool:
        """Says whether the code changed, or anything that only a type checker reads."""
        return self.code_changed or len({e.types for e in (self.base, self.head) if e}) > 1


@dataclass(frozen=True)
class TestSelection:
    """The tests whose definition a change may have altered."""

    # The test files to run. None means that any test may have been altered.
    files: tuple[str, ...] | None = ()
    # The tests in those files that the change leaves as they were.
    untouched: tuple[str, ...] = ()
    doctests: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.files != ()
