"""Parses an input, and finds the values in it that can be varied.

An input is an ES module with one statement on each line. Its imports come first, by paths from the
repository's root, and its last line is the expression that gives its result.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tree_sitter import Node

from certus.languages.javascript import syntax
from certus.languages.javascript.index import EVERY
from certus.languages.javascript.syntax import FUNCTIONS, inside
from certus.languages.syntax_trees import part, text_of, walk

IMPORT = re.compile(r'import (?:\* as ([\w$]+)|([\w$]+)|\{ (\S+)(?: as (\S+))? \}) from (".*");')
CALLS = ("call_expression", "new_expression")
_GLOBAL = re.compile(
    r"undefined|NaN|Infinity|Math|JSON|Object|Array|String|Number|Boolean|BigInt|Symbol|Date|RegExp"
    r"|(Weak)?(Map|Set)|Promise|(Type|Range|Syntax)?Error|(Uint|Int|Float)\d+Array|Buffer|URL(SearchParams)?"
    r"|parse(Int|Float)|isNaN|isFinite|(en|de)codeURI(Component)?|setTimeout|console|document|arguments"
)
_ESCAPE = re.compile(
    r"\\(?:u\{([\da-fA-F]{1,5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))", re.DOTALL
)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
# Where a value is passed: the name of what is called and a position, or "" and an object's key.
Slot = tuple[str, int | str]


def quoted(text: str) -> str:
    """Returns a text as a string literal on one line."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def spelt(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else f"{'-' if number < 0 else ''}Infinity"
    is_whole = number == int(number) and abs(number) < 1e21 and str(number) != "-0.0"
    return str(int(number)) if is_whole else repr(float(number)).removesuffix(".0")


def text_in(node: Node) -> str | None:
    """Returns the text that a string literal stands for, or None for any other node."""
    has_parts = any(each.type == "template_substitution" for each in node.named_children)
    if node.type not in ("string", "template_string") or has_parts:
        return None

    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2] or match[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(match[4], match[4])

    return _ESCAPE.sub(character, text_of(node)[1:-1])


def number_in(node: Node) -> int | float | None:
    """Returns the number that a literal stands for, with its sign, or None for any other node."""
    text = (
        text_of(node).replace("_", "")
        if node.type in ("number", "unary_expression", "identifier")
        else ""
    )
    if re.fullmatch(r"-?(0[xob][\da-f]+|0|[1-9]\d{0,300})", text, re.IGNORECASE) and text != "-0":
        return int(text, 0)
    is_float = re.fullmatch(r"-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|Infinity)|NaN", text)
    return float(text) if is_float else None


def key_of(pair: Node) -> str:
    """Returns the name of an object literal's property."""
    key = part(pair, "key") or pair
    key = inside(key)[0] if key.type == "computed_property_name" else key
    return text if (text := text_in(key)) is not None else text_of(key)


def callee_of(call: Node) -> Node:
    return part(call, "function") or part(call, "constructor") or call


def arguments_of(call: Node) -> list[Node]:
    return inside(part(call, "arguments"))


def name_of(call: Node) -> str:
    """Returns the last name in what a call calls, such as `add` for `cart.add(1)`."""
    return text_of(callee_of(call)).rpartition(".")[2]


def free_names(node: Node) -> set[str]:
    """Returns the names that a piece of code uses, and that neither it nor JavaScript defines."""
    nodes, bound = list(walk(node)), set[str]()
    for each in nodes:
        holder = part(each, "parameters") or part(each, "parameter")
        if each.type in ("variable_declarator", *FUNCTIONS, *syntax.CLASSES, "for_in_statement"):
            name = part(each, "name") or part(each, "left")
            bound |= {
                text_of(e)
                for own in (holder, name)
                if own
                for e in walk(own)
                if "identifier" in e.type
            }
        elif holder:
            bound.add(text_of(holder))
    used = {text_of(e) for e in nodes if e.type in ("identifier", "shorthand_property_identifier")}
    return {name for name in used - bound if not _GLOBAL.fullmatch(name)}


def is_literal(text: str) -> bool:
    """Says whether a text spells plain data, with no call and no name of the project's."""
    source = Source(f"({text})")
    is_data = not any(
        each.type in (*CALLS, *FUNCTIONS, "binary_expression") for each in walk(source.root)
    )
    return is_data and not source.root.has_error and not free_names(source.root)


@dataclass(frozen=True)
class Site:
    """A value that an input writes out."""

    node: Node
    slot: Slot | None


@dataclass(frozen=True)
class Source:
    """The text of an input, and its syntax."""

    text: str

    @cached_property
    def _bytes(self) -> bytes:
        return self.text.encode(errors="replace")

    @cached_property
    def root(self) -> Node:
        return syntax.parse("input.js", self._bytes)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def statements(self) -> list[Node]:
        """Its statements, without the imports."""
        return [each for each in inside(self.root) if each.type != "import_statement"]

    @property
    def last(self) -> Node | None:
        """The expression that gives its result."""
        final = self.statements[-1] if self.statements else None
        return inside(final)[0] if final and final.type == "expression_statement" else None

    @property
    def is_whole(self) -> bool:
        """Whether it parses, and ends in an expression that has the last line to itself."""
        is_alone = self.last is not None and text_of(self.last) == self.lines[-1]
        return is_alone and not self.root.has_error

    @cached_property
    def imports(self) -> dict[str, tuple[str, str]]:
        """For each imported name: its module, and the name that it has there."""
        found = {}
        for match in filter(None, map(IMPORT.fullmatch, self.lines)):
            whole, main, name, alias, path = match.groups()
            own = EVERY if whole else "default" if main else name
            found[whole or main or alias or name] = path[1:-1].removeprefix("./"), own
        return found

    @cached_property
    def variables(self) -> dict[str, Node]:
        """The value of each of its constants, by name."""
        declared = (inside(e)[0] for e in self.statements if e.type == "lexical_declaration")
        return {text_of(part(e, "name")): value for e in declared if (value := part(e, "value"))}

    def value_of(self, node: Node) -> Node:
        """Returns the value of a constant, or any other node as it is."""
        return self.variables.get(text_of(node), node) if node.type == "identifier" else node

    @cached_property
    def calls(self) -> list[Node]:
        """The calls that it makes itself, and not from inside a callback."""
        nodes = (e for own in self.statements for e in walk(own, lambda n: n.type not in FUNCTIONS))
        return [each for each in nodes if each.type in CALLS]

    @cached_property
    def sites(self) -> list[Site]:
        """The arguments of its calls, and the values inside them."""
        found: dict[int, Site] = {}
        for call in self.calls:
            for position, argument in enumerate(arguments_of(call)):
                for site in self._within(argument, (name_of(call), position)):
                    found.setdefault(site.node.id, site)
        for each in self.root.named_children:
            for assignment in (e for e in inside(each) if e.type == "assignment_expression"):
                if value := part(assignment, "right"):
                    found |= {e.node.id: e for e in self._within(syntax.unwrapped(value), None)}
        return list(found.values())

    def _within(self, node: Node, slot: Slot | None) -> Iterator[Site]:
        value = self.value_of(node)
        is_made = value.type in (*CALLS, "await_expression") and value != node
        if not is_made:
            yield Site(value, slot)
        for each in inside(value) if value.type in ("array", "object") else ():
            own = part(each, "value") if each.type == "pair" else each
            if own and not (each.type == "pair" and text_of(part(each, "key")) == "__proto__"):
                yield from self._within(own, ("", key_of(each)) if each.type == "pair" else None)

    def replaced(self, node: Node, text: str) -> str:
        before, after = self.around(node)
        return before + text + after

    def around(self, node: Node) -> tuple[str, str]:
        """Returns the text before a node, and the text after it."""
        return self._bytes[: node.start_byte].decode(), self._bytes[node.end_byte :].decode()

    def with_arguments(self, call: Node, given: Iterable[str]) -> str:
        listed = part(call, "arguments")
        return self.replaced(listed, f"({', '.join(given)})") if listed else self.text

    def followed_by(self, *lines: str) -> str:
        """Returns the input with these lines after it. The last gives the new result."""
        return "\n".join([f"{self.text};", *lines])

    def ending_in(self, *lines: str) -> str:
        """Returns the input with these lines in place of its last."""
        return "\n".join([*self.lines[:-1], *lines])

    def fresh_name(self, stem: str) -> str:
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(self.text) + 2))
        return next(name for name in names if not re.search(rf"\b{name}\b", self.text))


@lru_cache(maxsize=512)
def source_of(program: str) -> Source:
    """Returns a shared `Source`, since the search varies the same few inputs many times."""
    return Source(program)


def tidied(program: str) -> str:
    """Returns an input without the imports and the plain constants that nothing uses."""
    lines = program.split("\n")
    for at in reversed(range(len(lines) - 1)):
        imported = IMPORT.fullmatch(lines[at])
        constant = re.fullmatch(r"const ([\w$]+) = (?:[\[{].*[\]}]|\(.*=>.*);", lines[at])
        name = (
            (imported[4] or imported[3] or imported[2] or imported[1])
            if imported
            else constant and constant[1]
        )
        rest = "\n".join(each for each in lines[at + 1 :] if not IMPORT.fullmatch(each))
        if name and not re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", rest):
            del lines[at]
    return "\n".join(lines)
