"""Variations of one value in an input, or of the arguments of one call."""

import ast
from random import Random

from certus.languages.python.inputs.pool import Pool
from certus.languages.python.inputs.source import (
    HOLDERS,
    Site,
    Source,
    callee,
    importing,
    number_in,
    spelt,
)
from certus.languages.scalars import vary_number, vary_text
from certus.languages.search_protocol import Slider, Variant

# The length to which repeating may grow a list, so that the input stays readable.
MOST_ITEMS = 40
_ANY_TYPE = ("None", "None", "0", "1", "''", "'a'", "[]", "()", "True", "False", "2.5")


def vary_value(source: Source, pool: Pool, rng: Random) -> Variant | None:
    """Returns the input with one literal or argument varied at random."""
    if not source.values:
        return None
    site = rng.choice(source.values)
    node, roll = site.node, rng.random()
    pieces = pool.pieces.get(site.slot) if site.slot else None
    literal = isinstance(node, (ast.Constant, ast.UnaryOp, ast.Dict, *HOLDERS))
    if site.slot and roll > 0.985:
        return Variant(source.replaced(node, f"[{source.of(node)}]"), "other type")
    if pieces and (roll < 0.12 or not literal):
        piece = rng.choice(pieces)
        return Variant(importing(piece.imports, source.replaced(node, piece.text)), "borrowed")
    if site.passed and roll > 0.965:
        return Variant(source.replaced(node, rng.choice(_ANY_TYPE)), "other type")
    is_sequence = isinstance(node, ast.List | ast.Tuple) or _is_call_of(node, "range")
    is_text = isinstance(getattr(node, "value", None), str)
    if site.passed and roll > (0.82 if is_sequence else 0.93) and (is_sequence or is_text):
        return Variant(source.hoisted(site, f"iter({source.of(node)})", "items"), "iterator")
    if (old := number_in(node)) is not None:
        move, new = vary_number(old, pool, rng, site.passed)
        slider = None
        if isinstance(old, int) and isinstance(new, int):
            slider = Slider(*source.around(node), old, new)
        return Variant(source.replaced(node, spelt(new)), move, slider)
    found = _varied(source, site, pool, rng)
    return found and Variant(source.replaced(node, found[1]), found[0])


def _is_call_of(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and callee(node) == name


def _varied(source: Source, site: Site, pool: Pool, rng: Random) -> tuple[str, str] | None:
    """Returns a move and new source for a literal that is not a number."""
    match node := site.node:
        case ast.Constant(value=bool(value)):
            return "flipped", repr(not value)
        case ast.Constant(value=str(value)):
            move, text = vary_text(value, pool, rng)
            return move, repr(text)
        case ast.Constant(value=bytes(value)):
            move, text = vary_text(value.decode("latin-1"), pool, rng)
            return move, repr(text.encode("latin-1", errors="replace"))
        case ast.Constant(value=None) if site.passed:
            return "other type", rng.choice(_ANY_TYPE)
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            items = [
                f"{source.of(k)}: {source.of(v)}" if k else f"**{source.of(v)}" for k, v in pairs
            ]
            move, items = _rearranged(items, node.keys, pool, rng)
            return move, f"{{{', '.join(items)}}}"
        case ast.List() | ast.Tuple() | ast.Set():
            move, items = _rearranged([*map(source.of, node.elts)], node.elts, pool, rng)
            kind = type(node)
            if site.passed and rng.random() < 0.08:
                move, kind = "other type", ast.Tuple if kind is ast.List else ast.List
            return move, holding(kind, items)
    return None


def holding(kind: type[ast.expr], items: list[str]) -> str:
    """Returns the source of a list, tuple or set with these items."""
    inner = ", ".join(items)
    if kind is ast.Tuple:
        return f"({inner},)" if len(items) == 1 else f"({inner})"
    if kind is ast.List:
        return f"[{inner}]"
    return f"{{{inner}}}" if items else "set()"


def _rearranged(
    items: list[str], heads: "list[ast.expr] | list[ast.expr | None]", pool: Pool, rng: Random
) -> tuple[str, list[str]]:
    """Returns a move and the items after it. `heads` are the items' nodes, or their keys'."""
    if not items:
        return "empty", []
    at, to = rng.randrange(len(items)), rng.randint(0, len(items))
    match rng.randrange(9):
        case 0:
            return "empty", []
        case 1:
            return "shorter", rng.choice([[items[at]], items[:to]])
        case 2:
            return "shorter", items[:at] + items[at + 1 :]
        case 3:
            return "reordered", items[::-1]
        case 4:
            return "reordered", rng.sample(items, len(items))
        case 5:
            return "repeated", [*items[:to], items[at], *items[to:]]
        case 6:
            return "repeated", (items * rng.choice([2, 2, 3, 7]))[:MOST_ITEMS]
    head, new = heads[at], items[at]
    if head and (number := number_in(head)) is not None:
        new = new.replace(spelt(number), spelt(vary_number(number, pool, rng, False)[1]), 1)
    elif isinstance(head, ast.Constant) and isinstance(head.value, str):
        new = new.replace(repr(head.value), repr(vary_text(head.value, pool, rng)[1]), 1)
    return "longer", [*items[:to], new, *items[to:]]


def vary_call(
    source: Source, pool: Pool, positional: dict[str, list[str]], rng: Random
) -> Variant | None:
    """Returns the input with an argument of one call added, dropped or moved.

    `positional` has the names of each known function's parameters, in order.
    """
    if not source.calls:
        return None
    call = rng.choice(source.calls)
    name, arguments, count = callee(call), source.arguments(call), len(call.args)
    names = positional.get(name, [])
    given = {*names[:count], *(each.arg for each in call.keywords)}
    absent = [each for each in pool.keywords.get(name, ()) if each not in given]
    roll = rng.random()
    if roll < 0.6 and absent:
        keyword = rng.choice(absent)
        piece = rng.choice(pool.pieces[name, keyword])
        program = source.called_with(call, [*arguments, f"{keyword}={piece.text}"])
        return Variant(importing(piece.imports, program), f"with {keyword}")
    if not arguments:
        return None
    at = rng.randrange(len(arguments))
    if at >= count and roll > 0.9 and names[count : count + 1] == [call.keywords[0].arg]:
        arguments[count] = source.of(call.keywords[0].value)
        move = "by position"
    elif at >= count:
        move = f"without {call.keywords[at - count].arg}"
        del arguments[at]
    elif roll < 0.8:
        move = "fewer arguments"
        del arguments[count - 1]
    elif at < len(names) and count > 1:
        move, arguments[at], arguments[0] = "arguments swapped", arguments[0], arguments[at]
    else:
        move = "more arguments"
        arguments.insert(count, arguments[at])
    return Variant(source.called_with(call, arguments), move)
