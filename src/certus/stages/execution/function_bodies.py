"""Splits a source file into the bodies of its functions and the rest, and hashes each part."""

import itertools
from dataclasses import dataclass

from certus.core.change.symbols import Module
from certus.core.values import digest


@dataclass(frozen=True)
class Bodies:
    """The parts of one file. An edit inside a function changes that function's hash alone."""

    # A hash of all that is outside the bodies: signatures, constants, imports and docstrings.
    rest: str
    # For each body, in the file's order: its last line, and a hash of its text.
    each: tuple[tuple[int, str], ...]

    def position_of(self, first_line: int) -> int | None:
        """Returns the place in `each` of the function that starts on, or holds, this line."""
        return next((n for n, (last, _) in enumerate(self.each) if last >= first_line), None)


def bodies_of(module: Module, source: bytes) -> Bodies:
    """Returns the parts of a file. A body that shares a line with other code stays in the rest."""
    statements = sorted(
        (each for symbol in module.symbols.values() for each in symbol.statements),
        key=lambda each: (each.first, not each.on_import),
    )
    shared = {n for e in statements if e.on_import for n in range(e.first, e.last + 1)}
    lines, rest, bodies, done = source.splitlines(), [], [], 0
    for on_import, run in itertools.groupby(statements, lambda each: each.on_import):
        inside = list(run)
        first, last = inside[0].first, max(each.last for each in inside)
        if not on_import and first > done and shared.isdisjoint(range(first, last + 1)):
            rest += [*lines[done : first - 1], b"\0"]
            bodies.append((last, digest(b"\n".join(lines[first - 1 : last]))))
            done = last
    return Bodies(digest(b"\n".join([*rest, *lines[done:]])), tuple(bodies))
