"""Defines the evidence of running tests, importing modules and parsing files."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from pydantic import Field

from certus.core.evidence.traffic import Visit
from certus.core.values import Value


class Why(StrEnum):
    """The reason why a test is red, which means that it failed."""

    ASSERTION = "assertion"
    EXCEPTION = "exception"
    MISSING = "missing"  # a name or parameter that this side does not have
    OWN = "own"  # raised by the test's own mock or fixture
    ENVIRONMENT = "environment"  # no network, or a package or fixture that is not installed
    TIMEOUT = "timeout"
    CRASH = "crash"
    RETRIED = "retried"  # it failed, and passed when the runner tried it again


class Red(Value):
    """Describes the failure of a test, or of loading or parsing a file."""

    why: Why
    error: str
    # The statement of the test that was running.
    statement: str = ""
    # A command that reproduces the failure from the root of a checkout.
    command: str = ""


class Complaint(Value):
    """A failure of the runner that belongs to no test, such as an error that nothing handled."""

    runner: str
    error: str
    command: str = ""
    # The file that was being run when the runner reported it, or "" if none is known. None if the
    # runner reported nothing, and only its exit status shows the failure.
    file: str | None = None


class Trace(Value):
    """Records which product code ran. Lines are kept for watched statements only."""

    lines: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    # Product files whose functions ran, and watched files that were opened.
    files: tuple[str, ...] = ()
    # The project's source files that a command read as its input, as a linter does.
    as_data: tuple[str, ...] = ()
    # Calls into the product from outside it. Plain data is spelt out; objects show their type.
    calls: tuple[str, ...] = ()
    # The last call before the test failed, after the last one that was given any data.
    failing_call: tuple[str, ...] = ()


def pooled(traces: Iterable[Trace]) -> Trace:
    """Returns one trace with the lines and files of all these. Their calls are left out."""
    lines: dict[str, set[int]] = {}
    files: set[str] = set()
    for trace in traces:
        files.update(trace.files)
        for path, own in trace.lines.items():
            lines.setdefault(path, set()).update(own)
    return Trace(
        lines={path: tuple(sorted(own)) for path, own in lines.items()}, files=tuple(sorted(files))
    )


class TestRun(Value):
    """The evidence of running tests on one side.

    A test's id is `path::name[case]`, with the path taken from the repository's root.
    """

    collected: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    # Skipped, or expected to fail.
    skipped: tuple[str, ...] = ()
    # Marked as expected to fail, so that the runner may let either outcome pass.
    quarantined: tuple[str, ...] = ()
    reds: dict[str, Red] = Field(default_factory=dict)
    # Files and classes that did not load. The empty path stands for the whole session.
    uncollected: dict[str, Red] = Field(default_factory=dict)
    # The first exit status, among the runners that were started, that was not 0.
    exit_code: int = 0
    complaints: tuple[Complaint, ...] = ()
    # What the project tests with and this run did not, and why.
    left_out: dict[str, str] = Field(default_factory=dict)
    # Files with a test that failed, or that did not load.
    failing_files: tuple[str, ...] = ()
    # Doctests that were asked for by name, and that the project's own runner leaves out.
    unofficial: tuple[str, ...] = ()
    # Tests that used over a fifth of their time limit.
    slow: tuple[str, ...] = ()
    traces: dict[str, Trace] = Field(default_factory=dict)
    on_import: Trace = Trace()
    read: tuple[str, ...] = ()
    read_by_product: tuple[str, ...] = ()
    # The requests and commands that each test sent.
    visits: tuple[Visit, ...] = ()
    # Changed modules that came from outside the twin, and from where.
    strays: dict[str, str] = Field(default_factory=dict)
    finished: bool = True

    def red(self, test: str) -> Red | None:
        """Returns the test's own failure, or else the error that kept it from loading."""
        return self.reds.get(test) or self.load_error(test)

    def load_error(self, test: str) -> Red | None:
        """Returns the error of the session, file or class that holds the test and did not load."""
        for broken, red in self.uncollected.items():
            if not broken or is_within(test, broken):
                return red
        return None


class Parameter(Value):
    """One parameter in the signature of a function."""

    name: str
    kind: Literal[
        "positional_only", "positional_or_keyword", "var_positional", "keyword_only", "var_keyword"
    ]
    default: str | None = None
    # Whether the default is a number or text, so that `default` gives its exact value.
    plain: bool = False


class Loaded(Value):
    """The result of importing modules, each by its path, and looking names up in them."""

    loaded: tuple[str, ...] = ()
    errors: dict[str, Red] = Field(default_factory=dict)
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    signatures: dict[str, tuple[Parameter, ...]] = Field(default_factory=dict)
    # For each name, a program that shows it.
    snippets: dict[str, str] = Field(default_factory=dict)
    strays: dict[str, str] = Field(default_factory=dict)


class Syntax(Value):
    """The evidence of parsing source files. The hashes ignore comments, layout and docstrings."""

    hashes: dict[str, str] = Field(default_factory=dict)
    errors: dict[str, Red] = Field(default_factory=dict)
    # For each file, the names that it uses and nothing defines, each with its first line.
    undefined: dict[str, dict[str, int]] = Field(default_factory=dict)
    # Places that refer to the names asked about.
    references: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class Stopped(Value):
    """Stands in for the evidence of a step that could not finish."""

    outcome: Literal["blocked", "inconclusive"]
    cause: str
    next_step: str


def file_of(test: str) -> str:
    """Returns the path in a test's id."""
    return test.partition("::")[0]


def is_within(test: str, place: str) -> bool:
    """Says whether a test or file is, or lies in, a folder, file or class."""
    return test == place or test.startswith((f"{place}/", f"{place}::"))


def function_of(test: str) -> str:
    """Returns a test's id without its `[case]`."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]


def by_function(tests: Iterable[str]) -> dict[str, list[str]]:
    """Groups the ids of tests by their test function."""
    functions: dict[str, list[str]] = defaultdict(list)
    for test in tests:
        functions[function_of(test)].append(test)
    return dict(functions)


class Outcomes:
    """Looks up a run's outcomes by the ids that another run gave the same tests.

    Ids built from the clock or from an address differ between runs. Where a function has as many
    unmatched cases in one run as in the other, they are paired in order.
    """

    def __init__(self, run: TestRun, ids: Iterable[str]) -> None:
        self.run = run
        self._passed = frozenset(run.passed)
        self._skipped = frozenset(run.skipped)
        wanted = dict.fromkeys(ids)
        own = dict.fromkeys([*run.collected, *run.passed, *run.failed, *run.skipped])
        unmatched = by_function(test for test in own if test not in wanted)
        self._own_ids: dict[str, str] = {}
        for function, tests in by_function(test for test in wanted if test not in own).items():
            if len(unmatched.get(function, ())) == len(tests):
                self._own_ids.update(zip(tests, unmatched[function], strict=True))

    def _own_id(self, test: str) -> str:
        return self._own_ids.get(test, test)

    def passed(self, test: str) -> bool:
        return self._own_id(test) in self._passed

    def skipped(self, test: str) -> bool:
        return self._own_id(test) in self._skipped

    def red(self, test: str) -> Red | None:
        if self.passed(test) or self.skipped(test):
            return None
        return self.run.red(self._own_id(test))

    def trace(self, test: str) -> Trace:
        return self.run.traces.get(self._own_id(test), Trace())
