"""Describes what a search worker observed when it ran one input.

All of it comes out of the sandbox, so none of it is trusted. This is also the protocol that every
language's worker follows, and `tests/languages/test_workers.py` holds each to it.

A worker first answers with the arcs that loading the project took. For each line on its stdin it
then reads a batch from a file, as JSON with `programs`, `mode`, `patience` and `alone`, and answers
with one line for each program: the fields of `Observed` as JSON, a tab, and the value tree. A
worker that can tell which functions ran does so for a batch with `notes_functions`.

A node of the tree is a text, or `[label, keys, children]`. `keys` says which children are compared:
`all`, `base's`, or those in `common`. A child's key is a weight, and then an expression in which
`{}` stands for the parent. The root's children are ` result`, ` output`, ` files` and, for each of
the input's variables, ` $name`. A worker may add ` stderr`, ` environment` and ` rows`. In the mode
`show` they are `text` and `output`.
"""

from dataclasses import dataclass
from typing import Literal

# How a call ended. `raised` is an exception that the code raised on purpose, and `crashed` is any
# other. `missing` means that the input uses something that this side does not have.
Ending = Literal["returned", "raised", "crashed", "missing", "hung", "died"]

# How much the worker reports. `examine` adds the types of the arguments, and `study` also adds what
# else could be called. `show` gives the text that a person would see. `wait` traces nothing, so
# only the time limit can stop the call.
Mode = Literal["plain", "examine", "study", "show", "wait"]

# The keys that lead to one value in `Observed.tree`. Each is a weight followed by an expression.
Path = tuple[str, ...]
# The weights. They mark behaviour, what a test's mock was given, the text of a message, and private
# state.
FIRM, MOCKED, WORDING, INTERNAL = " ", "?", "~", "-"
# What a worker calls these two errors, whatever its language does.
OUT_OF_MEMORY, OUT_OF_STACK = "MemoryError", "RecursionError"
# An arc whose line before is at least this says that its line ran only in part, as when the
# condition of `if (a) b();` was false. The rest of that number tells the line's parts apart.
PARTLY = 2**19


@dataclass(frozen=True, slots=True)
class Observed:
    """What one input did on one side."""

    ending: Ending
    # The jumps from one line to the next in watched functions. `place` unpacks one.
    arcs: frozenset[int] = frozenset()
    steps: int = 0
    error: str = ""
    study: str = ""
    # The values that were observed, as JSON, which is parsed only if the sides differ. A node is
    # either text or [label, keys, children].
    tree: bytes = b""
    # Whether the error came from the input's own code, after the project's had returned.
    by_input: bool = False
    # How often it called code outside the project. `steps` counts only the project's own.
    calls_out: int = 0

    @property
    def own_error(self) -> str:
        """Returns the type of the exception that came out of the project's code, or ""."""
        return "" if self.by_input else self.error

    @property
    def worked(self) -> bool:
        """Says whether the call returned, or raised an exception on purpose."""
        return self.ending in ("returned", "raised")

    @property
    def ran_out(self) -> bool:
        """Says whether the call ran out of time or memory.

        The two are treated alike, since which comes first depends on the machine.
        """
        return self.ending == "hung" or self.error == OUT_OF_MEMORY

    def agrees_with(self, other: "Observed") -> bool:
        """Says whether both observed the same values or, having none, ended in the same way."""
        return self.tree == other.tree and (self.tree != b"" or self.ending == other.ending)


def place(arc: int) -> tuple[int, int, int]:
    """Returns an arc's file, as a position among the watched files, its line and the line before.

    The lowest 20 bits hold the line, the next 20 the line before, and the rest the position plus 1.
    """
    return (arc >> 40) - 1, arc & 0xFFFFF, arc >> 20 & 0xFFFFF
