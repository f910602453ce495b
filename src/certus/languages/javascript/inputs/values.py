"""Varies one value or one call of an input at random."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from tree_sitter import Node

from certus.languages.javascript.inputs.pool import Pool
from certus.languages.javascript.inputs.source import (
    Site,
    Source,
    arguments_of,
    key_of,
    name_of,
    number_in,
    quoted,
    spelt,
    text_in,
)
from certus.languages.javascript.inputs.typing import Typer
from certus.languages.javascript.syntax import FUNCTIONS, inside
from certus.languages.javascript.types.model import Type
from certus.languages.javascript.types.samples import key_source, object_source, samples
from certus.languages.scalars import vary_number, vary_text
from certus.languages.search_protocol import Slider, Variant
from certus.languages.syntax_trees import part, text_of

# Items to which variations may grow an array, so that repeating it does not run away.
MOST_ITEMS = 60
# Values that code often confuses with each other, or with a value that is not there.
EMPTY = ("undefined", "null", "0", '""', "false", "[]", "{}")
# Keys that every object seems to have, and one that goes before all others.
ODD_KEYS = ("__proto__", "constructor", "toString", "", "1")
_ANY_VALUE = ("true", "false", "1", "0", '"a"', '""', "null", "undefined")


@dataclass(frozen=True)
class Start:
    """An input to vary, with all that is known of it."""

    source: Source
    typer: Typer
    pool: Pool
    # For each of its objects, and for `result`: its methods, with their counts of parameters.
    objects: Mapping[str, Mapping[str, int]]

    def wanted(self, node: Node) -> Type | None:
        return self.typer.wanted.get(node.id)

    def with_number(self, node: Node, move: str, new: float) -> Variant:
        """Returns the variant with another number. Between two whole ones it can be bisected."""
        old, (before, after) = number_in(node), self.source.around(node)
        is_whole = isinstance(old, int) and isinstance(new, int) and abs(new) < 2**53
        slider = Slider(before, after, int(old or 0), int(new)) if is_whole else None
        return Variant(before + spelt(new) + after, move, slider)


def vary_value(start: Start, rng: Random) -> Variant | None:
    """Returns the input with one of its values varied."""
    source = start.source
    if not source.sites:
        return None
    site, roll = rng.choice(source.sites), rng.random()
    node, wanted = site.node, start.wanted(site.node)
    found: tuple[str, str] | None
    # A value of a literal type has no neighbours but the type's other members.
    is_listed = wanted is not None and all(
        e.kind in ("literal", "undefined") for e in wanted.choices
    )
    if wanted and (roll < 0.12 or is_listed) and (own := samples(wanted)):
        found = "typed", rng.choice(own)
    elif 0.12 <= roll < 0.2 and site.slot and (own := start.pool.pieces.get(site.slot, [])):
        found = "borrowed", rng.choice(own)
    elif 0.2 <= roll < 0.23:
        found = "empty", rng.choice(EMPTY)
    elif (number := number_in(node)) is not None:
        return start.with_number(node, *vary_number(number, start.pool, rng, may_retype=True))
    else:
        found = _varied(start, site, rng)
    return Variant(source.replaced(node, found[1]), found[0]) if found else None


def _varied(start: Start, site: Site, rng: Random) -> tuple[str, str] | None:
    """Returns a move, and the source of a value that is near the one at a site."""
    node = site.node
    if (text := text_in(node)) is not None:
        others = [e for each in start.source.sites if each != site and (e := text_in(each.node))]
        if others and rng.random() < 0.15:
            # Arguments that are equal, or of which one begins or ends with the other.
            other, word = rng.choice(others), rng.choice([*start.pool.words, "", "/", " "])
            return "joined", quoted(
                rng.choice([other, other + word + text, other + word, text + other])
            )
        move, new = vary_text(text, start.pool, rng)
        return move, quoted(new)
    if node.type in ("true", "false"):
        return "flipped", "true" if node.type == "false" else "false"
    if node.type == "array":
        return _vary_array(start, node, rng)
    if node.type == "object":
        return _vary_object(start, site, rng)
    if node.type == "regex":
        flag, own = rng.choice("gim"), text_of(part(node, "flags"))
        flags = own.replace(flag, "") if flag in own else own + flag
        return "flags", f"/{text_of(part(node, 'pattern'))}/{flags}"
    if node.type in FUNCTIONS and (body := part(node, "body")):
        head = text_of(node).removesuffix(text_of(body))
        return "failing", f'{head}{{ throw new Error("from the callback"); }}'
    return None


def _vary_array(start: Start, node: Node, rng: Random) -> tuple[str, str]:
    nodes = inside(node)
    items, at = [text_of(each) for each in nodes], rng.randrange(len(nodes) or 1)
    wanted = start.wanted(node)
    lists = [e for e in wanted.choices if e.kind == "array"] if wanted else []
    fresh = samples(lists[0].items[0]) if lists else []
    match rng.randrange(7) if items else 6:
        case 0:
            move, items = "emptied", items[: rng.choice([0, 1])]
        case 1:
            move, items = "cut", items[:at] + items[at + 1 :]
        case 2:
            move, items = "reordered", rng.choice([items[::-1], rng.sample(items, len(items))])
        case 3:
            move, items = "repeated", rng.choice([[*items, items[at]], items * 2, items * 5])
        case 4 | 5:
            number, near = number_in(nodes[at]), _varied(start, Site(nodes[at], None), rng)
            own = near[1] if near else items[at]
            own = own if number is None else spelt(vary_number(number, start.pool, rng, False)[1])
            move = "item added"
            items.insert(rng.randint(0, len(items)), own)
        case _:
            move, items = "item added", [*items, rng.choice(fresh or items or _ANY_VALUE)]
    return move, f"[{', '.join(items[:MOST_ITEMS])}]"


def further_pairs(start: Start, site: Site) -> list[str]:
    """Returns properties that an object lacks: those of its type, or else those in the code."""
    have, pool = set(map(key_of, inside(site.node))), start.pool
    wanted = start.wanted(site.node)
    members = {n: own for e in (wanted.choices if wanted else ()) for n, own in e.members.items()}
    # The properties that the change reads come first.
    names = [*(name for name in pool.properties if name in members), *members] or pool.properties
    return [
        f"{key_source(name)}: {value}"
        for name in dict.fromkeys(names)
        if name not in have
        for value in (
            samples(members[name]) if members else pool.pieces.get(("", name)) or _ANY_VALUE
        )[:5]
    ]


def _vary_object(start: Start, site: Site, rng: Random) -> tuple[str, str] | None:
    nodes = inside(site.node)
    pairs, at = [text_of(each) for each in nodes], rng.randrange(len(nodes) or 1)
    roll = rng.randrange(7) if pairs else 6
    if roll == 0:
        return "key dropped", object_source(pairs[:at] + pairs[at + 1 :])
    if roll == 1:
        return "reordered", object_source(pairs[::-1])
    if roll < 4:
        key = rng.choice([vary_text(key_of(nodes[at]), start.pool, rng)[1], rng.choice(ODD_KEYS)])
        pairs[at : at + roll - 2] = [f"{key_source(key)}: {text_of(part(nodes[at], 'value'))}"]
        return "other key", object_source(pairs)
    others = [e for e in start.pool.pieces.get(site.slot or ("", 0), []) if e.startswith("{ ")]
    if roll == 4 and others:
        return "merged", object_source([*pairs, rng.choice(others)[2:-2]])
    further = further_pairs(start, site)
    return ("key added", object_source([*pairs, rng.choice(further)])) if further else None


def further_arguments(start: Start, call: Node) -> list[str]:
    """Returns values for the argument after a call's last: by its type, or from other calls."""
    position, signature = len(arguments_of(call)), start.typer.likeliest(call)
    wanted = signature.parameter(position) if signature else None
    typed = samples(wanted) if wanted and wanted.kind != "any" else []
    return [*typed, *start.pool.pieces.get((name_of(call), position), [])]


def vary_call(start: Start, rng: Random) -> Variant | None:
    """Returns the input with an argument of one call added, dropped, or given twice."""
    source = start.source
    if not source.calls:
        return None
    call, roll = rng.choice(source.calls), rng.random()
    given = [text_of(each) for each in arguments_of(call)]
    if roll < 0.55 and (further := further_arguments(start, call)):
        move, given = "argument added", [*given, rng.choice(further)]
    elif roll < 0.75 and given:
        move, given = "argument dropped", given[:-1]
    elif len(given) > 1:
        one, other = rng.sample(range(len(given)), 2)
        move = "swapped" if roll < 0.87 else "same twice"
        given[one], given[other] = given[other], given[one if roll < 0.87 else other]
    else:
        return None
    return Variant(source.with_arguments(call, given), move)
