"""Lists the few variants of an input that are always worth trying."""

import math
import re
from collections.abc import Collection, Iterator
from itertools import zip_longest

from certus.languages.javascript.inputs.sequences import method_calls, repeated
from certus.languages.javascript.inputs.source import (
    Site,
    arguments_of,
    number_in,
    quoted,
    text_in,
)
from certus.languages.javascript.inputs.values import (
    EMPTY,
    ODD_KEYS,
    Start,
    further_arguments,
    further_pairs,
)
from certus.languages.javascript.syntax import inside
from certus.languages.javascript.types.samples import key_source, object_source, samples
from certus.languages.scalars import MARKS
from certus.languages.search_protocol import Variant
from certus.languages.syntax_trees import part, text_of

# Values of one input that are swept, and the variants of one input in all.
MOST_SITES = 10
MOST_VARIANTS = 200
# Constants of the changed statements that are tried for one value.
MOST_CONSTANTS = 10
_NUMBERS = (0, 1, -1, 10, 0.5, math.nan, 10**6, math.inf, -0.0)
_MARK = re.compile(r"[^\w\s]")


def sweep(start: Start, changed: Collection[str]) -> list[Variant]:
    """Returns variants of each value, call and object in turn, the likeliest to matter first."""
    source = start.source
    lists = [list(_of_site(start, site)) for site in source.sites[-MOST_SITES:]]
    lists.append(list(_with_marks(start)))
    for call in source.calls[-2:]:
        given = [text_of(each) for each in arguments_of(call)]
        others = [given[:-1], *([*given, each] for each in further_arguments(start, call))]
        lists.append([Variant(source.with_arguments(call, e), "arguments") for e in others])
    lists.append([Variant(each, "called again") for each in repeated(source)])
    for name, methods in start.objects.items():
        ordered = sorted(methods, key=lambda each: each not in changed)[:MOST_SITES]
        programs = (
            each for method in ordered for each in list(method_calls(start, name, method))[:2]
        )
        lists.append([Variant(each, "method called") for each in programs])
    return [each for turn in zip_longest(*lists) for each in turn if each][:MOST_VARIANTS]


def _with_marks(start: Start) -> Iterator[Variant]:
    """Puts each punctuation mark into the last text, since a new pattern may leave one out."""
    texts = [(site, text) for site in start.source.sites if (text := text_in(site.node))]
    for site, text in texts[-1:] if start.pool.has_patterns else ():
        for mark in MARKS:
            marked = quoted(text[:-1] + mark + text[-1])
            yield Variant(start.source.replaced(site.node, marked), "mark")


def _of_site(start: Start, site: Site) -> Iterator[Variant]:
    node, wanted = site.node, start.wanted(site.node)
    if number_in(node) is not None:
        near = (n + step for n in start.pool.near_numbers[:MOST_CONSTANTS] for step in (0, 1, -1))
        yield from (start.with_number(node, "boundary", each) for each in (*_NUMBERS, *near))
    others = samples(wanted) if wanted else EMPTY[:2]
    for move, text in [*_near(start, site), *(("typed", each) for each in others)]:
        yield Variant(start.source.replaced(node, text), move)


def _near(start: Start, site: Site) -> Iterator[tuple[str, str]]:
    """Yields a move and the source of each listed neighbour of a text, an array or an object."""
    node, items = site.node, [text_of(each) for each in inside(site.node)]
    if (text := text_in(node)) is not None:
        yield from (("text", quoted(each)) for each in _texts(text, start.pool.near_words))
    elif node.type in ("true", "false"):
        yield "flipped", "true" if node.type == "false" else "false"
    elif node.type == "array":
        for own in ([], items[:1], items[::-1], [*items, *items]):
            yield "items", f"[{', '.join(own)}]"
    elif node.type == "object":
        value = text_of(part(inside(node)[-1], "value")) if items else "1"
        odd = (f"{key_source(each)}: {value}" for each in ODD_KEYS)
        yield from (
            ("key added", object_source([*items, e]))
            for e in [*further_pairs(start, site)[:30], *odd]
        )
        yield from (("keys", object_source(own)) for own in ([], items[::-1]))


def _texts(text: str, constants: list[str]) -> Iterator[str]:
    yield from (
        "",
        text.upper(),
        text.lower(),
        f" {text}",
        f"{text} ",
        f"{text}\n",
        text[:-1],
        text[1:],
    )
    marks = [each.start() for each in _MARK.finditer(text)][-3:]
    for word in constants[:MOST_CONSTANTS]:
        yield from (text[:at] + word + text[at + 1 :] for at in marks if _MARK.fullmatch(word))
        yield from (text + word, word + text, word)
