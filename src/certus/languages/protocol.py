"""What the stages and capabilities ask of a language.

Every language provides a `Project`, which answers questions about the two commits, and `Twins`,
which run the installed project. Each further ability has a protocol of its own, and most have a
flag in `Language` that tells the planner of it.

Paths are relative to the repository's root. An integer called `seed` is a random seed.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from pydantic import Field

from certus.core.change.deployment import System
from certus.core.change.outline import Outline
from certus.core.change.recipe import Recipe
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
from certus.core.evidence import causes
from certus.core.evidence.advisories import Dependencies
from certus.core.evidence.inspection import Inspection, TypeCheck
from certus.core.evidence.mutation import Mutant, MutantRun, Mutants
from certus.core.evidence.search import Found, Seed, Seeds, Subject
from certus.core.evidence.surroundings import Kind, Load, Surroundings
from certus.core.evidence.test_checks import Audit, Falsified
from certus.core.evidence.test_runs import Loaded, Syntax, TestRun, Trace
from certus.core.evidence.traffic import Insertion, Reply
from certus.core.plans.commands import Command, CommandRun
from certus.core.values import Side, Value
from certus.core.verdict.claim import Finding, Pin
from certus.core.verdict.verdict import ProjectEnvironment
from certus.host.git import Tree
from certus.host.workspace import Workspace
from certus.languages.search_protocol import AttackSyntax, Caller, InputSyntax
from certus.languages.system_protocol import RunningSystem

# Is told how many tests are done, and how many there are.
Progress = Callable[[int, int], None]
# What to alter before a command runs: a mutant, or the files that get the other side's text added
# as comments.
Edit = Mutant | tuple[str, ...] | None
# Starts a process that runs inputs on one side. It is given the spans to watch, and the seeds whose
# imports it should load.
Callers = Callable[
    [Side, Mapping[str, Sequence[Span]], Sequence[Seed]], AbstractContextManager[Caller]
]


@dataclass(frozen=True)
class Surrounded:
    """Both twins in surroundings other than those of their tests, such as an older interpreter."""

    # Names the surroundings in a sentence, as in "on Python 3.9".
    phrase: str
    # Goes above a snippet, and tells a person how to get the same surroundings.
    comment: str
    caller: Callers


class Overlay(Value):
    """What to take from the other side, so that its tests run against this side's code."""

    # Files that are taken whole, or removed if the other side lacks them.
    paths: tuple[str, ...] = ()
    # Those of `paths` that hold hooks or the runner's settings.
    hooks: tuple[str, ...] = ()
    # Doctests by the name of what they document.
    examples: dict[str, str] = Field(default_factory=dict)
    # Files of which only a part is taken: the tests inside source, or a runner's settings.
    inline: tuple[str, ...] = ()


class TestRequest(Value):
    """Which tests to run on one side, and what to record while they run."""

    overlay: Overlay = Overlay()
    # Whether to find the tests without running them.
    list_only: bool = False
    # Run only the tests in these files. None stands for all files.
    files: tuple[str, ...] | None = None
    # Of those, run only the functions of these tests, each with all its cases.
    only: tuple[str, ...] | None = None
    # Of those, leave these tests out.
    skip: tuple[str, ...] = ()
    # Doctests to run even if the project's runner does not.
    doctests: tuple[str, ...] = ()
    # Names that this side lacks, and that its test files may import.
    absent: tuple[str, ...] = ()
    # Changed source files, which must be loaded from the twin.
    sources: tuple[str, ...] = ()
    # Whether to record what each test runs.
    trace: bool = False
    # The statements of which to record whether they ran. With no `trace`, they are watched only
    # where that is free, and reported by test function.
    watch: tuple[Span, ...] = ()
    # Files, such as data, of which to record whether they were read.
    watch_files: tuple[str, ...] = ()
    # Whether to record the requests and commands that the tests send.
    traffic: bool = False
    seconds_per_test: float


class SeedRequest(TestRequest):
    """Asks for seeds, the inputs that a search starts from, that call these `subjects`."""

    subjects: tuple[Subject, ...]
    # The tests that the change alters: those in these files, but for the untouched ones.
    changed_files: tuple[str, ...] = ()
    untouched: tuple[str, ...] = ()
    intent: str = ""
    # Whether a test may also be a seed as a whole, with its set-up.
    whole_tests: bool = True


class MutantRequest(TestRequest):
    """Asks for mutants to be run against tests.

    Afterwards the tests in `only` are repeated, with no mutant.
    """

    mutants: tuple[Mutant, ...] = ()
    # The test functions that may kill them, likeliest first, with what each is known to reach.
    reach: tuple[tuple[str, Trace], ...] = ()
    # What runs while modules load, and so counts as reached by every test.
    on_import: Trace = Trace()


class RigRequest(Value):
    """What to watch in a running system, and what the system may connect to."""

    watch: dict[Side, tuple[Span, ...]] = Field(default_factory=dict)
    watch_files: tuple[str, ...] = ()
    # Changed source files, which must be loaded from the twin.
    sources: tuple[str, ...] = ()
    # The outside hosts that it may reach within `RunningSystem.reaching_out`.
    hosts: tuple[str, ...] = ()


class Twins(Protocol):
    """A project, checked out and installed on both sides. Every language provides this."""

    @property
    def environment(self) -> ProjectEnvironment:
        """The interpreter, runner, installer and packages, which the verdict records."""

    @property
    def findings(self) -> Sequence[Finding]:
        """Notes from checking out and installing, such as a submodule that was left empty."""

    def run_tests(self, side: Side, request: TestRequest, seed: int, progress: Progress) -> TestRun:
        """Runs the requested tests on one side, and returns how each of them ended."""

    def load(
        self, side: Side, paths: Sequence[str], names: Sequence[str], seconds: float
    ) -> Loaded:
        """Loads the modules at `paths`, and looks up the qualified `names`, on one side.

        Returns which modules loaded, which names exist, and the signatures of the functions.
        """

    def inspect(
        self, side: Side, paths: Sequence[str], released: bool, seconds: float
    ) -> Inspection:
        """Returns what one side offers and needs: its modules, entry points and imports.

        With `released`, it looks at the package as built for its users, and not at the checkout.
        """

    def dependencies(self, paths: Sequence[str]) -> Dependencies:
        """Returns the packages that each side depends on, with their versions.

        `paths` are the changed files that may list some.
        """

    def run_mutants(self, side: Side, request: MutantRequest, seed: int) -> MutantRun:
        """Runs tests against each mutant, and returns which mutants they noticed.

        It also repeats the tests in `request.only` with no mutant, to show whether they are flaky.
        A language that makes no mutants does only that.
        """


@runtime_checkable
class TracedTwins(Twins, Protocol):
    """The twins of a language that can see what a test runs (`Language.traces`)."""

    def audit(self, side: Side, request: TestRequest, seed: int) -> Audit:
        """Plants a failure in each test of `request.only`, and returns which of them failed.

        A test that still passes cannot fail at all. The result also lists rigged assertions.
        """

    def falsify(self, side: Side, request: TestRequest, seed: int) -> Falsified:
        """Gives wrong results to the calls that tests make, and returns which of them were noticed.

        The tests are those in `request.only`.
        """


@runtime_checkable
class Searchable(Protocol):
    """Twins whose code certus can call itself (`Language.searches`)."""

    def record(self, side: Side, request: SeedRequest, seed: int, progress: Progress) -> Seeds:
        """Returns the seeds for a search: calls of the subjects, such as those that tests make."""

    def syntax(self, subjects: Sequence[Subject]) -> InputSyntax:
        """Returns what reads, varies and shows the inputs of a search on these subjects."""

    def caller(
        self, side: Side, watch: Mapping[str, Sequence[Span]], seeds: Sequence[Seed]
    ) -> AbstractContextManager[Caller]:
        """Returns a process that runs inputs on one side, and that ends with the block.

        It loads what the `seeds` import. The arcs that it reports (steps from one line to the next)
        number their files in the order of `watch`.
        """

    def edits(self, paths: Sequence[str]) -> list[causes.Edit]:
        """Splits the change to these files into the smallest parts that can be undone alone."""

    def without_edits(
        self, paths: Sequence[str], undone: Sequence[causes.Edit]
    ) -> dict[str, bytes]:
        """Returns the files of HEAD that differ once these edits are undone, with their text."""

    def rerunning(
        self, request: TestRequest, seed: int
    ) -> AbstractContextManager[Callable[[Mapping[str, bytes]], bool]]:
        """Yields a function that says whether these tests still pass with other source in HEAD."""

    def pin(self, found: Found) -> Pin | None:
        """Returns a test, for the project's own runner, that expects HEAD's side of a difference.

        Returns None if no such test can be written.
        """


@runtime_checkable
class Replayable(Searchable, Protocol):
    """Twins whose inputs can also be used to find cheats (`Language.replays`)."""

    def syntax(self, subjects: Sequence[Subject]) -> AttackSyntax:
        """Returns what reads, varies, shows and takes apart the inputs for these subjects."""


@runtime_checkable
class Movable(Searchable, Protocol):
    """Twins of a `Promising` project, which can be put in other surroundings."""

    def surrounded(self, kind: Kind) -> Surrounded:
        """Returns the twins in other surroundings. Raises Blocked if those cannot be built."""


@runtime_checkable
class RunsCommands(Protocol):
    """Twins that can run a plan's commands (`Language.runs_commands`)."""

    def run_command(
        self, side: Side, command: Command, watch: Sequence[Span], seed: int, edit: Edit = None
    ) -> CommandRun:
        """Runs a plan's command on one side, after any `edit`, and returns what it did.

        The result says which of the statements in `watch` ran.
        """


@runtime_checkable
class Servable(Twins, Protocol):
    """Twins that can be booted as a system, and be sent requests."""

    def rig(
        self, side: Side, request: RigRequest, seed: int, edit: Mutant | Mapping[str, bytes] | None
    ) -> AbstractContextManager[RunningSystem]:
        """Returns one side as a system that is ready to boot, and that ends with the block.

        `edit` is a mutant, or files to put in place of the twin's. Raises Blocked if a store that
        the recipe names cannot be had.
        """

    def insert(
        self, side: Side, request: TestRequest, insertions: Mapping[str, Insertion], seed: int
    ) -> dict[str, list[tuple[Reply, Trace]]]:
        """Runs the tests that `insertions` names, making further calls from inside each.

        Returns, by test, the reply and the trace of each inserted call.
        """


@runtime_checkable
class Migratable(Twins, Protocol):
    """Twins whose database migrations can be run."""

    def migrate(self, side: Side, paths: Sequence[str], shared: Path, seed: int) -> str:
        """Runs one side's database migrations, and returns the command that upgrades.

        It is called for BASE first. Each side leaves its results in the folder `shared`.
        """


@runtime_checkable
class Typed(Protocol):
    """Twins with a type checker. Their project's `typed_files` says when to ask it."""

    def check_types(self, paths: Sequence[str], seconds: float) -> TypeCheck:
        """Returns each side's type errors, and how the exports of these changed files differ."""


@runtime_checkable
class Promising(Protocol):
    """A project that knows which surroundings it promises to work in."""

    def surroundings(
        self, changes: Sequence[SymbolChange], tests: Sequence[str]
    ) -> list[Surroundings]:
        """Returns the promised surroundings on which these changes may depend.

        `tests` are the changed test files.
        """

    def loads(self, paths: Sequence[str]) -> list[Load]:
        """Returns inputs that load these changed modules as a user would."""


class Project(Protocol):
    """A folder that is installed and tested as one. Every language provides this.

    Its methods work from the files of the two commits. What runs the project's code is in `Twins`.
    """

    @property
    def root(self) -> str:
        """Its folder in the repository, which is empty for the repository's own root."""

    @property
    def has_tests(self) -> bool:
        """Whether it has any tests to run."""

    @property
    def language(self) -> Language:
        """The language's name, and what certus can do with it."""

    @property
    def read_by_install(self) -> Collection[str]:
        """The files that installing it, or starting its runner, reads on either side."""

    def role_of(self, path: str) -> Role | None:
        """Returns whether a file is source, a test, configuration and so on.

        Returns None for a file that is not its own, or not of its language.
        """

    def modules(self, side: Side) -> list[str]:
        """Returns the paths of all the modules that can be imported on one side."""

    def uses(self, other: "Project") -> bool:
        """Says whether it depends on another project of the repository."""

    def index(self, tree: Tree, paths: Iterable[str]) -> dict[str, Module]:
        """Parses these files of a tree, and returns the symbols and tests of each, by path."""

    def syntax(self, tree: Tree, paths: Sequence[str], names: Sequence[str]) -> Syntax:
        """Returns the hashes and syntax errors of these files, and the places that use `names`."""

    def mutants(self, spans: Sequence[Span], most_each: int) -> list[Mutants]:
        """Returns up to `most_each` mutants for each of these statements of HEAD.

        The most telling come first. A language that does not trace returns an empty list.
        """

    def outline(self, side: Side, words: Collection[str] | None = None) -> Outline:
        """Returns which definitions use which others, and the boundaries, such as routes.

        With `words`, it need hold only its boundaries and what can lead to those names.
        """

    def system(self, side: Side) -> System:
        """Returns how one side is deployed: the processes to start, and the stores they need."""

    def may_declare_boundaries(self, paths: Iterable[str] | None = None) -> bool:
        """Says, from a quick look, whether either side may have routes, commands or flags.

        With `paths`, it looks only at those files.
        """

    def excerpts(self, side: Side, symbols: Sequence[Symbol]) -> list[str]:
        """Returns the code of these symbols for a model to read, without comments or docs."""

    def calls_of(self, command: Command, traced: Sequence[str]) -> list[str]:
        """Returns the inputs that a plan's command runs, as far as its text and its trace tell."""

    def is_plain_call(self, program: str, names: Collection[str]) -> bool:
        """Says whether an input does no more than call these names with data."""

    def defines(self, word: str) -> bool:
        """Says whether a module, class or function of the product has this name on BASE."""

    def importable(self, paths: Iterable[str]) -> list[str]:
        """Returns those of these files that are modules, and not scripts that act on import."""

    def typed_files(self, files: Sequence[FileChange]) -> list[str]:
        """Returns those of these changed files that may alter what a type checker says."""

    def pinned_tests(self) -> dict[str, str]:
        """Returns the tests on HEAD that `certus pin` wrote, each with the hash of its code."""

    def select_tests(self, files: Sequence[FileChange]) -> TestSelection:
        """Returns the tests that these changed files may have added or altered."""

    def overlay(self, files: Sequence[FileChange], tests_of: Side) -> Overlay:
        """Returns what must be taken from the side `tests_of` to run its tests on the other."""

    def install(self, workspace: Workspace) -> Twins:
        """Checks out and installs both sides. Raises Blocked if that cannot be done."""

    def as_recipe(self) -> Recipe:
        """Returns what was discovered about the project, as a recipe that a person can edit."""
