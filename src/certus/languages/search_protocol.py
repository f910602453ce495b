"""What the search for differences asks of a language.

An input is a short program that calls the changed code, and is passed around as text. A `Caller`
runs inputs. An `InputSyntax` reads and writes them, so the search never parses one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, Protocol

from certus.core.evidence.calls import Mode, Observed, Path
from certus.core.evidence.laws import Law
from certus.core.evidence.mutation import Mutant
from certus.core.evidence.search import Validity
from certus.core.verdict.claim import WrittenIn

# A name that nothing defines, a variable that is not yet set, or a value of the wrong type.
Fault = Literal["undefined", "unset", "wrong-type"]
# The file and first line of each function that ran, or None if any function may have.
FunctionsRun = frozenset[tuple[str, int]] | None


class Caller(Protocol):
    """A long-lived process that runs inputs on one twin."""

    def restart(self, seed: int) -> None:
        """Begins a fresh process, whose hash order the random seed fixes."""

    def mutate(self, mutant: Mutant | None) -> None:
        """From the next restart on, runs this mutant. None restores the twin's own code."""

    def rewrite(self, sources: Mapping[str, bytes]) -> None:
        """From the next restart on, runs HEAD's code with these files in place of its own."""

    def send(self, programs: Sequence[str], mode: Mode, patience: int, alone: bool) -> None:
        """Starts running these inputs, and does not wait for their results.

        `mode` says what to observe, and `patience` multiplies the limits on time and steps. With
        `alone`, no input sees what an earlier one left behind.
        """

    def receive(self) -> list[Observed]:
        """Waits for the inputs that were last sent, and returns what each of them did.

        There is one result for each, in order, even if the process crashed or hung.
        """

    def note_functions(self) -> None:
        """From now on, adds the functions that inputs run to `functions_run`."""

    @property
    def functions_run(self) -> FunctionsRun:
        """The project's functions that ran while its modules loaded, or since `note_functions`."""

    @property
    def on_import(self) -> frozenset[int]:
        """The arcs (steps from one line to the next) that ran while the modules were loading."""

    @property
    def strays(self) -> Mapping[str, str]:
        """The changed modules that were loaded from outside the twin, and from where."""


@dataclass(frozen=True, slots=True)
class Slider:
    """An integer that was changed in an input, and the text on either side of it.

    It lets the search try the values between `old` and `new`.
    """

    before: str
    after: str
    old: int
    new: int

    def at(self, value: int) -> str:
        """Returns the input with this value in the integer's place."""
        return f"{self.before}{value}{self.after}"


# The move that makes a call an argument of itself, as in `f(f(x))`.
NESTED = "nested in itself"


@dataclass(frozen=True, slots=True)
class Variant:
    """An input that was made by changing another."""

    program: str
    # The kind of change that made it.
    move: str
    slider: Slider | None = None


@dataclass(frozen=True)
class Atom:
    """A number or a word in an input, with inputs that differ in nothing else."""

    text: str
    is_number: bool
    # The whole literal that it is a part of.
    value: str
    neighbours: tuple[str, ...]


@dataclass(frozen=True)
class Shown:
    """What a person sees who runs a program."""

    text: str
    output: str = ""
    raised: str = ""


class ShowingSyntax(Protocol):
    """Shows inputs to a person. A *view* is an input whose result shows a difference."""

    @property
    def written_in(self) -> WrittenIn:
        """The language of its snippets and tests."""

    def views(self, program: str, path: Path) -> list[str]:
        """Returns inputs whose result may show the part at `path` of what this one did.

        The plainest come first.
        """

    def at_another_time(self, program: str) -> str:
        """Returns the same input, to be run under another clock and other random numbers."""

    def call(self, view: str) -> str:
        """Returns a view in short, without its imports, for use in a message."""

    def snippet(self, view: str, prints: bool) -> str:
        """Returns a view as a program that a person can run.

        With `prints`, it prints its result.
        """

    def test(self, view: str, expected: Shown, other: Shown) -> str | None:
        """Returns the body of a test that passes on `expected` and fails on `other`.

        Returns None if no test can tell them apart.
        """

    def gives(self, shown: Shown, want: str) -> bool:
        """Says whether what an input showed is what an example expects, written as `want`."""

    def is_plain(self, want: str) -> bool:
        """Says whether the result that an example expects is a literal or an exception."""


class InputSyntax(ShowingSyntax, Protocol):
    """Reads, varies and shrinks the inputs of one search.

    An input is *studied* when it is run in the mode `study`, which reports the types of its
    arguments and what else could be called.
    """

    def prepare(self, program: str) -> str:
        """Returns the same input, written so that what it does to its arguments can be seen."""

    def learn(self, program: str, observed: Observed, real: bool) -> None:
        """Remembers what a studied input showed, for use in later variants.

        An input is `real` if the search did not make it up. Only those say which types are valid.
        """

    def validity(self, observed: Observed) -> Validity:
        """Returns whether an input's arguments were of types that the code accepts."""

    def is_private(self, program: str) -> bool:
        """Says whether an input uses something that is no part of the public interface."""

    def fakes_the_clock(self, program: str) -> bool:
        """Says whether an input replaces the clock with one of its own."""

    def vary(self, program: str, rng: Random) -> Variant | None:
        """Returns an input with one random change, or None if the chosen change does not apply."""

    def sweep(self, program: str) -> list[Variant]:
        """Returns the few variants of a studied input that are always worth trying.

        The likeliest to show a difference come first.
        """

    def literals(self, program: str) -> set[str]:
        """Returns the numbers and texts that are written out in an input."""

    def type_of(self, label: str) -> str:
        """Returns the type of a value, from its text or its label in a tree of observed values."""

    def widens_by_input(self, program: str, old: str, new: str) -> bool:
        """Says whether an input's own values explain a result of type `new` in place of `old`.

        In Python an integer becomes a float as soon as a float argument takes part in a sum.
        """

    def ends_in_a_comparison(self, program: str) -> bool:
        """Says whether an input's last expression, which gives its result, is a comparison."""

    def prints(self, program: str) -> bool:
        """Says whether an input prints by itself, so that its output is a result like any other."""

    def is_given_data(self, program: str, variable: str) -> bool:
        """Says whether an input sets this variable to data that it writes out, to pass it on."""

    def leaks(self, label: str, is_text: bool) -> set[str]:
        """Returns the words in a value's label that look like an internal value let out.

        Those are sentinels and, if the value `is_text`, the language's null, such as `None`.
        """

    def results_in(self, program: str) -> list[str]:
        """Returns the input, and inputs that end in an object that it holds or in its error."""

    def compose(self, law: Law, program: str, result_type: str) -> str | None:
        """Returns a program that tests a law on an input, or None if the law does not apply."""

    def performs(self, law: Law, program: str) -> bool:
        """Says whether an input itself makes the round trip that a law is about."""

    def after(self, earlier: str, program: str) -> str:
        """Returns one input that runs `earlier` and then `program`."""

    def smaller(self, program: str) -> Iterator[str]:
        """Yields shorter forms of an input, for shrinking, with the biggest cuts first."""

    def fault(self, observed: Observed) -> Fault | None:
        """Returns the kind of programming error that a crash shows, if it is a known one."""

    def siblings(self) -> list[str]:
        """Returns pairs of punctuation marks that BASE's source lists together, as in `[?#]`."""


class AttackSyntax(InputSyntax, Protocol):
    """Takes inputs apart, for the attacks that look for special cases and replay tests."""

    def bare_atoms(self, program: str) -> list[Atom]:
        """Returns what `atoms` does, but with no neighbours, which are slow to make."""

    def atoms(self, program: str) -> list[Atom]:
        """Returns the numbers and words in an input, each with inputs that differ only in it."""

    def in_proportion(self, program: str) -> list[str]:
        """Returns inputs in which all the numbers are moved together, such as all doubled."""

    def with_value(self, program: str, old: str, new: str) -> str:
        """Returns the input with each literal whose value is `old` changed to `new`."""

    def disguised(self, program: str, test: str) -> str:
        """Returns the same input, made to look as if a test runner were running it as `test`."""
