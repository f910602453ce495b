"""Neighbours that differ in an argument: one less or more, an empty one, or a related one."""

import ast
import itertools
from collections.abc import Iterator

from certus.languages.python.inputs.pool import Piece
from certus.languages.python.inputs.source import HOLDERS, Site, callee, importing, spelt
from certus.languages.python.inputs.sweep.steps import Start, Step, in_turns, scalar_in
from certus.languages.scalars import MARKS
from certus.languages.search_protocol import NESTED

# Pairs grow with the square, so only the first few options, values and sites are combined.
MOST_PAIRED = 6
# One value of each type that a document such as JSON can hold.
_PLAIN_VALUES = ("None", "'1'", "1", "2.5", "True", "[]", "''", "0", "'a'", "{}")
_EMPTY = {ast.List: "[]", ast.Tuple: "()", ast.Dict: "{}", ast.Set: "set()"}
_SEPARATORS = "/.-_:, "


def keywords_dropped(start: Start) -> Iterator[Step]:
    source = start.source
    for call in reversed(source.calls):
        for at, keyword in enumerate(call.keywords, len(call.args)):
            rest = source.arguments(call)
            del rest[at]
            yield Step(source.called_with(call, rest), f"without {keyword.arg}", source.text)


def options_added(start: Start) -> Iterator[Step]:
    """Gives each call the keywords that the changed code's conditions name, singly and in pairs."""
    return in_turns(_options_of(start, call) for call in reversed(start.source.calls))


def _options_of(start: Start, call: ast.Call) -> Iterator[Step]:
    source, pool, name = start.source, start.pool, callee(call)
    given = {*start.positional.get(name, [])[: len(call.args)], *(k.arg for k in call.keywords)}
    known = pool.keywords.get(name, ())
    values = {
        keyword: _known_values(pool.pieces[name, keyword], compared)
        for keyword, compared in pool.mentions.conditions.items()
        if keyword in known and keyword not in given
    }
    singles = list(in_turns([(k, piece) for piece in own] for k, own in values.items()))
    pairs = (p for p in itertools.combinations(singles[:MOST_PAIRED], 2) if p[0][0] != p[1][0])
    for added in in_turns([[(each,) for each in singles], pairs]):
        written = [f"{keyword}={piece.text}" for keyword, piece in added]
        program = source.called_with(call, [*source.arguments(call), *written])
        imports = [line for _, piece in added for line in piece.imports]
        yield Step(importing(imports, program), f"with {added[-1][0]}", (name, *written))


def _known_values(pieces: list[Piece], compared: list[str]) -> list[Piece]:
    # The first piece is most often the default, which changes nothing.
    every = [*(Piece(each) for each in compared if each != "None"), *pieces[1:], *pieces[:1]]
    if all(each.text == "None" for each in every):
        every = [Piece("True"), Piece("False")]
    return list({each.text: each for each in every}.values())[:MOST_PAIRED]


def emptied(start: Start) -> Iterator[Step]:
    """Makes each argument empty or zero, and None where that is among its known values."""
    source = start.source
    for site in reversed(source.values):
        value, texts = scalar_in(site.node), []
        if site.slot and any(each.text == "None" for each in start.pool.pieces.get(site.slot, ())):
            texts.append("None")
        if value is not None:
            texts.append(repr(type(value)()))
        elif isinstance(site.node, ast.Constant) and isinstance(site.node.value, bool):
            texts.append(repr(not site.node.value))
        elif type(site.node) in _EMPTY:
            texts.append(_EMPTY[type(site.node)])
        for text in texts:
            yield Step(source.replaced(site.node, text), "empty", (start.place(site), text))


def constants(start: Start) -> Iterator[Step]:
    """Puts each constant of the changed statements, and its neighbours, in each like slot."""

    def of_site(site: Site, value: object) -> Iterator[Step]:
        if isinstance(value, str | bytes):
            old = value.decode("latin-1") if isinstance(value, bytes) else value
            words = [w for each in start.pool.near_words for w in (each, old + each, each + old)]
            as_bytes = isinstance(value, bytes)
            texts = [repr(w.encode("latin-1", "replace") if as_bytes else w) for w in words]
        else:
            numbers = [each + step for each in start.pool.near_numbers for step in (0, 1, -1)]
            texts = [spelt(float(n) if isinstance(value, float) else n) for n in numbers]
        for text in dict.fromkeys(texts):
            yield Step(
                start.source.replaced(site.node, text), "constant", (start.place(site), text)
            )

    return in_turns(of_site(*each) for each in start.scalars[:MOST_PAIRED])


def marks_added(start: Start) -> Iterator[Step]:
    """Puts each punctuation mark into the last text, since a new pattern may leave one out."""
    texts = [(site, value) for site, value in start.scalars if isinstance(value, str) and value]
    for site, old in texts[:1]:
        for mark in (*MARKS, " "):
            program = start.source.replaced(site.node, repr(old[:-1] + mark + old[-1]))
            yield Step(program, "mark", (start.place(site), mark))


def entries(start: Start) -> Iterator[Step]:
    """Gives each value in a dictionary other types, and adds the keys that the code names."""
    source = start.source

    def retyped(key: ast.expr, value: ast.expr) -> Iterator[Step]:
        alike = [repr(str(n)), spelt(n + 0.5)] if isinstance(n := scalar_in(value), int) else []
        for text in [*alike, *_PLAIN_VALUES]:
            yield Step(source.replaced(value, text), "other type", (source.of(key), text))

    def extended(node: ast.Dict, key: str) -> Iterator[Step]:
        for text in _PLAIN_VALUES:
            inside = source.of(node)[1:-1].strip().removesuffix(",")
            grown = ", ".join(filter(None, [inside, f"{key}: {text}"]))
            yield Step(source.replaced(node, f"{{{grown}}}"), "key added", (key, text))

    groups = []
    for node in (site.node for site in source.values if site.passed):
        if isinstance(node, ast.Dict):
            pairs = {
                repr(scalar_in(k)): (k, v) for k, v in zip(node.keys, node.values, strict=True) if k
            }
            named = list(start.pool.mentions.keys)[:MOST_PAIRED]
            groups += [retyped(*pairs[k]) if k in pairs else extended(node, k) for k in named]
            groups += [retyped(*pairs[k]) for k in list(pairs)[:MOST_PAIRED] if k not in named]
    return in_turns(groups)


def related(start: Start) -> Iterator[Step]:
    """Makes one argument equal to another, a part of it, or a longer one that begins with it."""
    source = start.source
    sites = [site for site in reversed(source.values) if site.passed]
    sites.sort(key=lambda site: site.slot is None)

    def of_pair(one: Site, other: Site) -> Iterator[Step]:
        for number, text in enumerate(_relatives(start, one.node, other.node)):
            detail = start.place(one), start.place(other), number
            yield Step(source.replaced(one.node, text), "related", detail)

    return in_turns(of_pair(*pair) for pair in itertools.permutations(sites[:MOST_PAIRED], 2))


def _relatives(start: Start, one: ast.expr, other: ast.expr) -> Iterator[str]:
    """Yields source for values of `one` that are related to `other`."""
    own, value, text = scalar_in(one), scalar_in(other), start.source.of(other)
    if type(own) is type(value) and type(one) is type(other):
        yield text
    if isinstance(own, str) and isinstance(value, str) and value:
        mark = next((each for each in _SEPARATORS if each in value + own), "")
        near = [
            f"{value}x",
            f"{value}{mark}x",
            value[:-1],
            value[1:],
            f"x{value}",
            f"x{mark}{value}",
        ]
        yield from map(repr, dict.fromkeys([*near, value.rpartition(mark or " ")[0] or value]))
    elif isinstance(own, bytes) and isinstance(value, bytes):
        yield from map(repr, [value + b"x", value[:-1], value[1:], b"x" + value])
    elif isinstance(other, (*HOLDERS, ast.Dict)):
        items = [
            each for each in getattr(other, "keys", None) or getattr(other, "elts", []) if each
        ]
        alike = [e for e in items if type(e) is type(one) and type(scalar_in(e)) is type(own)]
        yield from map(start.source.of, [*alike[:1], *alike[1:][-1:]])
        if type(one) is type(other) and isinstance(other, ast.List | ast.Tuple) and items:
            yield from (f"{text}[:-1]", f"{text}[1:]", f"{text} + {text}[:1]")


def results_passed(start: Start) -> Iterator[Step]:
    """Passes on what a call returns: the last call's own result, or a value from another's."""
    source, last = start.source, start.source.last
    if last is None:
        return
    for site in source.values:
        value = scalar_in(site.node)
        kind = type(site.node if value is None else value).__name__.lower()
        is_alike = kind == start.result or isinstance(site.node, ast.Name | ast.Call)
        if site.slot and site.statement is source.statements[-1] and is_alike:
            yield Step(source.replaced(site.node, source.of(last)), NESTED, source.text)
    yield from in_turns(
        [
            Step(source.replaced(site.node, text), "result passed", (site.slot, text))
            for text in start.pool.returned[type(value)][: 2 * MOST_PAIRED]
        ]
        for site, value in start.scalars[:MOST_PAIRED]
        if site.slot
    )


def borrowed(start: Start) -> Iterator[Step]:
    """Gives each argument the values that real calls pass for a parameter of that name."""
    source = start.source
    for site in source.values:
        if site.slot is None:
            continue
        function, parameter = site.slot
        if isinstance(parameter, int):
            parameter = next(iter(start.positional.get(function, [])[parameter:]), "")
        for piece in start.pool.by_parameter.get(parameter, [])[:MOST_PAIRED]:
            program = importing(piece.imports, source.replaced(site.node, piece.text))
            yield Step(program, "borrowed", (site.slot, piece.text))
