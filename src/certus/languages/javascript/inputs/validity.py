"""Judges whether an input is valid: by the declared types or, without them, by real calls.

A value's *shape* names each type in it with the way there, such as `array` and `array.number`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from certus.core.evidence.search import Validity
from certus.languages.javascript.inputs.source import (
    Slot,
    Source,
    arguments_of,
    callee_of,
    free_names,
    key_of,
    name_of,
    number_in,
)
from certus.languages.javascript.inputs.typing import Typer
from certus.languages.javascript.syntax import FUNCTIONS, inside
from certus.languages.javascript.types.model import Answer, Declarations, Relation, Signature
from certus.languages.syntax_trees import part, text_of

WORST_FIRST: tuple[Validity, ...] = ("invalid", "guessed", "valid")
_BY_NODE = {"true": "boolean", "false": "boolean", "template_string": "string"}
_KEY = re.compile(r"\{[^}]*\}")


def shape(source: Source, node: Node) -> Iterator[str]:
    """Yields the parts of a value's shape. An object's key is written in braces."""
    node = source.value_of(node)
    if (number := number_in(node)) is not None:
        yield "number" if math.isfinite(number) and number == int(number) else "fraction"
    elif node.type in FUNCTIONS:
        yield "function"
    elif node.type == "new_expression" and not free_names(callee_of(node)):
        yield (name := name_of(node))
        yield from (f"{name}.{e}" for each in arguments_of(node) for e in shape(source, each))
    else:
        is_made = node.type.endswith(("_expression", "identifier"))
        yield (kind := "made" if is_made else _BY_NODE.get(node.type, node.type))
        for each in inside(node) if kind in ("array", "object") else ():
            key = f"{{{key_of(each).replace('}', '')}}}" if kind == "object" else ""
            yield from (f"{kind}{key}.{e}" for e in shape(source, part(each, "value") or each))


class Types:
    """Judges inputs by the declarations, and by what it has learnt from real calls."""

    def __init__(self, declarations: Sequence[Declarations], properties: Collection[str]) -> None:
        """`properties` are those that the changed code reads."""
        self._declarations, self._properties = declarations, properties
        self._seen: dict[Slot, set[str]] = defaultdict(set)
        # The same with no keys, for objects that are tables and may have any key.
        self._seen_anywhere: dict[Slot, set[str]] = defaultdict(set)
        # What real calls pass in spite of the declarations.
        self._excused: dict[Slot, set[str]] = defaultdict(set)
        self._counts: dict[str, set[int]] = defaultdict(set)

    def _calls(self, source: Source) -> list[Node]:
        """Returns the calls of the project's code, and not those of JavaScript's own."""
        return [each for each in source.calls if free_names(callee_of(each))]

    def learn(self, source: Source) -> None:
        typer = Typer(source, self._declarations)
        for call in self._calls(source):
            name, given, ways = name_of(call), arguments_of(call), typer.signatures(call)
            self._counts[name].add(len(given))
            for position, argument in enumerate(given):
                own = set(shape(source, argument))
                self._seen[name, position] |= own
                self._seen_anywhere[name, position] |= {_KEY.sub("", each) for each in own}
                if ways and all(_fits(typer, argument, position, way) is False for way in ways):
                    self._excused[name, position] |= own

    def validity(self, source: Source, returned: bool) -> Validity:
        """Returns the validity of an input, which is that of its least valid call."""
        typer, found = Typer(source, self._declarations), list[Validity]()
        for call in self._calls(source):
            ways: list[Signature | None] = [*typer.signatures(call)]
            each_way = (self._of_call(typer, call, way, returned) for way in ways or [None])
            found.append(max(each_way, key=WORST_FIRST.index))
        return min(found, key=WORST_FIRST.index, default="valid")

    def _of_call(self, typer: Typer, call: Node, way: Signature | None, returned: bool) -> Validity:
        name, given = name_of(call), arguments_of(call)
        found = [self._of_count(name, len(given), way)]
        for position, argument in enumerate(given):
            fits = _fits(typer, argument, position, way) if way else None
            own = set(shape(typer.source, argument))
            if fits is None:
                found += (self._of_shape((name, position), each, returned) for each in own)
            elif not (fits or own <= self._excused[name, position]):
                return "invalid"
        return min(found, key=WORST_FIRST.index)

    def _of_count(self, name: str, count: int, way: Signature | None) -> Validity:
        """Judges the number of a call's arguments."""
        seen = self._counts[name]
        if (way and count >= way.required) or (seen and count >= min(seen)):
            return "valid"
        return "invalid" if way or seen else "guessed" if count else "valid"

    def _of_shape(self, slot: Slot, own: str, returned: bool) -> Validity:
        """Judges one part of an argument that has no declared type."""
        # A fraction may stand for a whole number if BASE has a result for it.
        spellings = {own, own.replace("number", "fraction")}
        spellings |= {own.replace("fraction", "number")} if returned else set()
        seen = self._seen[slot]
        if not seen:
            return "guessed"
        if spellings & seen:
            return "valid"
        place, _, _ = own.rpartition(".")
        keys = [each[1:-1] for each in _KEY.findall(own)]
        is_known_place = not place or any(each.startswith(f"{place}.") for each in seen)
        if keys and not any(key in self._properties for key in keys):
            is_usual = {_KEY.sub("", each) for each in spellings} & self._seen_anywhere[slot]
            return "valid" if is_usual and not is_known_place else "invalid"
        return "invalid" if is_known_place else "guessed"


def _fits(typer: Typer, argument: Node, position: int, way: Signature) -> Answer:
    wanted = way.parameter(position)
    is_left_out = text_of(argument) == "undefined" and position >= way.required
    return wanted is not None and (is_left_out or Relation().fits(typer.of(argument), wanted))
