"""Runs inputs on both sides, and rechecks a difference: is it real, and may it decide a claim?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from certus.core.evidence.calls import INTERNAL, MOCKED, WORDING, Observed
from certus.core.evidence.search import Seed, Validity
from certus.languages.search_protocol import InputSyntax, Slider
from certus.search.compare import Mismatch, compare
from certus.search.properties import SIDES_AGREE, Property
from certus.search.workers import Workers

# A call that runs out of steps gets this many times as many before it is taken for a hang, so that
# a call which is merely slow is not reported as one.
PATIENCE = 8


@dataclass(frozen=True, slots=True)
class Input:
    """A program to run on both sides, and where it came from."""

    program: str
    seed: Seed
    # The moves that led from the seed to this program. Empty for the seed itself.
    moves: tuple[str, ...] = ()
    # The integer that was changed, if that is all that sets it apart from its parent.
    slider: Slider | None = None
    # What it tests. For a law, `program` was composed from `source`, which is what shrinks.
    tests: Property = SIDES_AGREE
    source: str | None = None

    @property
    def is_real(self) -> bool:
        """Whether a person wrote this very input."""
        return not self.moves and self.seed.is_real

    def testing(self, tests: Property, source: str) -> "Input | None":
        """Returns an input with the same seed and moves that tests a property on `source`."""
        program = tests.program(source)
        return replace(self, program=program, tests=tests, source=source) if program else None


@dataclass(frozen=True, slots=True)
class CallPair:
    """An input, and what each side made of it."""

    input: Input
    base: Observed
    head: Observed
    # What HEAD makes of it with its untested edits undone, if it has any and the sides differ.
    tested_part: Observed | None = None

    @property
    def is_comparable(self) -> bool:
        """Whether both sides have everything that the input asks for."""
        return "missing" not in (self.base.ending, self.head.ending)

    @property
    def endings(self) -> tuple[str, ...]:
        return self.base.ending, self.base.error, self.head.ending, self.head.error

    def violations(self, noise: Sequence[Mismatch] = ()) -> list[Mismatch]:
        return self.input.tests.violations((self.base, self.head), noise)


@dataclass(frozen=True)
class Rechecked:
    """An input that was run again by itself, with the noise taken out of its differences."""

    call_pair: CallPair
    # Empty if the sides agree after all.
    mismatches: Sequence[Mismatch]
    validity: Validity
    # The places where two runs of BASE differ from each other.
    noise: Sequence[Mismatch]
    # The multiple of the usual allowance of steps that it was run with.
    patience: int


def validity_of(
    syntax: InputSyntax, call_pair: CallPair, mismatch: Mismatch | None, validity: Validity
) -> Validity:
    """Returns the validity of a difference, given where it lies and the validity of its input."""
    if mismatch and mismatch.weight == INTERNAL:
        return "internal"
    if mismatch and mismatch.weight == WORDING:
        return "wording"
    if validity == "invalid":
        return validity
    program = call_pair.input.program
    if syntax.is_private(program):
        return "private"
    if mismatch and mismatch.weight == MOCKED:
        return "mocked"
    # A varied clock may do what a real one never does, such as run backwards. A guess stops a
    # change only where BASE returned, so any other difference keeps its validity.
    is_doubtful = call_pair.base.ending == "returned" and syntax.fakes_the_clock(program)
    return "guessed" if is_doubtful else validity


def run(
    workers: Workers, inputs: Sequence[Input], patience: int = 1, alone: bool = False
) -> list[CallPair]:
    """Runs inputs on both sides."""
    workers.send(
        [workers.base, workers.head], [each.program for each in inputs], "plain", patience, alone
    )
    return collect(workers, inputs, patience, alone)


def collect(
    workers: Workers, inputs: Sequence[Input], patience: int = 1, alone: bool = False
) -> list[CallPair]:
    """Receives the results of inputs that were sent to both sides.

    Those that differ are also run on `workers.tested_part`, if there is one.
    """
    call_pairs = []
    for each, (base, head) in zip(inputs, workers.pairs(patience), strict=True):
        # A law adds only what worked on BASE, so here HEAD lacks an ability and not a name.
        if each.tests is not SIDES_AGREE and head.ending == "missing":
            head = replace(head, ending="crashed")
        call_pairs.append(CallPair(each, base, head))
    if workers.tested_part is None:
        return call_pairs
    differing = [
        position
        for position, each in enumerate(call_pairs)
        if each.base.tree and each.head.tree and each.is_comparable
        if not each.base.agrees_with(each.head)
    ]
    programs = [call_pairs[position].input.program for position in differing]
    workers.send([workers.tested_part], programs, "plain", patience, alone)
    for position, seen in zip(differing, workers.receive(workers.tested_part), strict=True):
        call_pairs[position] = replace(call_pairs[position], tested_part=seen)
    return call_pairs


def recheck(
    workers: Workers, syntax: InputSyntax, inputs: Sequence[Input], patience: int = 2
) -> list[Rechecked]:
    """Runs each input by itself on both twins, and on the second BASE to find the noise."""
    workers.send(
        [workers.other], [each.program for each in inputs], "examine", patience, alone=True
    )
    call_pairs = run(workers, inputs, patience, alone=True)
    rechecked = []
    for call_pair, other in zip(call_pairs, workers.receive(workers.other), strict=True):
        # Examining takes steps of its own, so it may be cut off where the plain call was not.
        noise = compare(call_pair.base, other) if other.tree else []
        mismatches = call_pair.violations(noise)
        first, validity = next(iter(mismatches), None), syntax.validity(other)
        # BASE may fail before it gets to a bad argument, or have no code that takes it.
        is_unseen = call_pair.base.error or not call_pair.base.steps
        if first and validity == "valid" and call_pair.head.ending == "crashed" and is_unseen:
            validity = syntax.validity(
                *workers.on(workers.head, [call_pair.input.program], "examine")
            )
        validity = validity_of(syntax, call_pair, first, validity)
        rechecked.append(Rechecked(call_pair, mismatches, validity, noise, patience))
    return rechecked
