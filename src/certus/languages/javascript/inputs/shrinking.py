"""Lists shorter forms of an input."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tree_sitter import Node

from certus.languages.javascript.inputs.source import (
    Source,
    arguments_of,
    number_in,
    quoted,
    spelt,
    text_in,
)
from certus.languages.javascript.syntax import inside
from certus.languages.javascript.types.samples import object_source
from certus.languages.syntax_trees import text_of

# Items of one list, or pieces of one text, that are each left out alone.
MOST_ITEMS = 30
_T = TypeVar("_T")


def _shorter(items: Sequence[_T]) -> Iterator[Sequence[_T]]:
    """Yields a list with nothing, with each half, and without each of its items."""
    half = len(items) // 2
    yield from ([], items[:half], items[half:]) if items else ()
    yield from ([*items[:at], *items[at + 1 :]] for at in range(min(len(items), MOST_ITEMS)))


def cuts(source: Source) -> Iterator[str]:
    """Yields the input with one statement, argument or part of a value less."""
    *earlier, last = source.lines
    body = [at for at, line in enumerate(earlier) if not line.startswith("import ")]
    for kept in _shorter(body):
        yield "\n".join(
            [*(e for at, e in enumerate(earlier) if at in kept or at not in body), last]
        )
    for at in body:
        # An earlier call may show the difference by itself.
        yield "\n".join([*earlier[:at], re.sub(r"^const \S+ = |;$", "", earlier[at])])
    for call in source.calls:
        given = [text_of(each) for each in arguments_of(call)]
        yield from (source.with_arguments(call, given[:count]) for count in range(len(given)))
    for site in source.sites:
        yield from (source.replaced(site.node, each) for each in _simpler(site.node))


def _simpler(node: Node) -> Iterator[str]:
    items = [text_of(each) for each in inside(node)]
    if (text := text_in(node)) is not None:
        pieces = list(text) if len(text) < 8 else re.findall(r"\w+|.", text, re.DOTALL)
        yield from (quoted("".join(each)) for each in _shorter(pieces))
    elif (number := number_in(node)) is not None and abs(number) < 1e300:
        yield from map(spelt, (0, 1, int(number), int(number / 10), round(number, 1)))
    elif node.type == "array":
        yield from (f"[{', '.join(each)}]" for each in _shorter(items))
    elif node.type == "object":
        yield from map(object_source, _shorter(items))
