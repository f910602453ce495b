"""Works out the types in an input: those of its values, and those that its calls want."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from certus.languages.javascript.index import EVERY
from certus.languages.javascript.inputs.source import (
    CALLS,
    Source,
    arguments_of,
    callee_of,
    key_of,
    number_in,
    spelt,
    text_in,
)
from certus.languages.javascript.syntax import FUNCTIONS, inside, unwrapped
from certus.languages.javascript.types.model import (
    ANY,
    UNDEFINED,
    Declarations,
    Relation,
    Signature,
    Type,
)
from certus.languages.syntax_trees import part, text_of

_GIVES = re.compile(r"\b(return|throw|async|yield)\b")


@dataclass(frozen=True)
class Typer:
    """Gives the types in one input. The first of `declarations` that has a name decides."""

    source: Source
    declarations: Sequence[Declarations]

    def of(self, node: Node, which: int = 0) -> Type:
        """Returns the type of an expression, by the declarations from position `which` on."""
        node = unwrapped(node)
        if found := _of_literal(node):
            return found
        if node.type == "array":
            return Type("tuple", items=[self.of(e, which) for e in inside(node)], is_exact=True)
        if node.type == "object":
            pairs = (e for e in inside(node) if text_of(part(e, "key")) != "__proto__")
            members = {key_of(e): self.of(part(e, "value") or e, which) for e in pairs}
            return Type("object", members=members, is_exact=True)
        if node.type == "identifier":
            value = self.source.value_of(node)
            return self._imported(text_of(node), which) if value == node else self.of(value, which)
        if node.type == "await_expression":
            own = self.of(inside(node)[0], which)
            return own.items[0] if own.text == "Promise" and own.items else own
        if node.type == "member_expression":
            owner, name = part(node, "object") or node, text_of(part(node, "property"))
            tried = (self.of(owner, at).member(name) for at in range(which, len(self.declarations)))
            return next(filter(None, tried), ANY)
        return self._of_call(node, which) if node.type in CALLS else ANY

    def _imported(self, local: str, which: int) -> Type:
        path, name = self.source.imports.get(local, ("", ""))
        for own in (each.get(path, {}) for each in self.declarations[which:]):
            if name in own:
                return own[name].type
            if own and name in (EVERY, "default"):
                return Type("object", members={key: each.type for key, each in own.items()})
        return ANY

    def _of_call(self, call: Node, which: int) -> Type:
        if signatures := self.signatures(call, which):
            return signatures[0].result
        name = text_of(callee_of(call))
        if call.type != "new_expression" or name in self.source.imports:
            return ANY
        held = [self.of(each, which) for each in arguments_of(call)[:1]]
        items = [each for own in held for each in own.items]
        columns = [items] if name == "Set" else []
        if name == "Map":
            columns = [[e.items[at] for e in items if len(e.items) == 2] for at in (0, 1)]
        return Type("builtin", name, [Type("union", items=each) for each in columns], is_exact=True)

    def signatures(self, call: Node, which: int = 0) -> list[Signature]:
        """Returns the ways in which a call's function may be called. Empty if it has no type."""
        choices = self.of(callee_of(call), which).choices
        is_new = call.type == "new_expression"
        return [
            way for e in choices if not e.is_exact for way in (e.constructs if is_new else e.calls)
        ]

    @cached_property
    def wanted(self) -> dict[int, Type]:
        """The type that HEAD wants of each argument, and of each value inside one, by node id."""
        found: dict[int, Type] = {}
        for call in self.source.calls:
            given = arguments_of(call)
            if signature := self.likeliest(call):
                for position, argument in enumerate(given):
                    found |= dict(self._inside(argument, signature.parameter(position)))
        return found

    def likeliest(self, call: Node) -> Signature | None:
        """Returns the overload on HEAD that a call fits, or else its first."""
        given = [self.of(each) for each in arguments_of(call)]
        ways = self.signatures(call, max(len(self.declarations) - 1, 0))

        def is_refused(way: Signature) -> bool:
            wanted = (way.parameter(at) or Type("never") for at in range(len(given)))
            return False in map(Relation().fits, given, wanted)

        return min(ways, key=is_refused, default=None) if len(ways) > 1 else next(iter(ways), None)

    def _inside(self, node: Node, wanted: Type | None) -> Iterator[tuple[int, Type]]:
        if wanted is None or wanted.kind == "any":
            return
        node = self.source.value_of(node)
        yield node.id, wanted
        lists = [e for e in wanted.choices if e.kind in ("array", "tuple", "builtin") and e.items]
        for position, each in enumerate(inside(node) if node.type in ("array", "object") else ()):
            if value := part(each, "value") if each.type == "pair" else None:
                yield from self._inside(value, wanted.member(key_of(each)))
            elif lists:
                items = lists[0].items
                yield from self._inside(
                    each, items[position % len(items) if lists[0].kind == "tuple" else 0]
                )


def _of_literal(node: Node) -> Type | None:
    if (text := text_in(node)) is not None:
        return Type("literal", json.dumps(text, ensure_ascii=False))
    if (number := number_in(node)) is not None:
        return Type("literal", spelt(number))
    if node.type in ("true", "false"):
        return Type("literal", node.type)
    if node.type in ("null", "undefined"):
        return Type(node.type)
    if node.type == "regex":
        return Type("builtin", "RegExp", is_exact=True)
    if node.type in FUNCTIONS:
        body = part(node, "body")
        is_silent = body and body.type == "statement_block" and not _GIVES.search(text_of(node))
        result = UNDEFINED if is_silent else ANY
        return Type("object", calls=[Signature([], 0, False, result)], is_exact=True)
    return Type("bigint") if node.type == "number" else None
