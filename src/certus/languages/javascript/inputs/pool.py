"""The material that variations are made of: what the change mentions, and what seeds pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from tree_sitter import Node

from certus.core.change.spans import Span
from certus.core.evidence.search import Subject
from certus.core.values import SIDES, Side
from certus.host.git import Tree
from certus.languages.javascript import syntax
from certus.languages.javascript.inputs.source import Slot, Source, free_names, number_in, text_in
from certus.languages.patterns import matches
from certus.languages.scalars import MOST_EACH, add_new
from certus.languages.syntax_trees import first_line, part, text_of, walk

# Levels of constants and helper functions in the same file that are read beside changed code.
MOST_LEVELS = 2
_PROPERTIES = ("property_identifier", "shorthand_property_identifier_pattern")


class Pool:
    """The values that variations draw on. It is a `scalars.Constants`."""

    def __init__(self, subjects: Sequence[Subject], trees: Mapping[Side, Tree]) -> None:
        # Constants in the changed functions. Those of the changed statements are listed twice, so
        # that they are drawn more often.
        self.numbers: list[int | float] = []
        self.words: list[str] = []
        # The constants of the changed statements alone.
        self.near_numbers: list[int | float] = []
        self.near_words: list[str] = []
        # Whether those statements use a regular expression.
        self.has_patterns = False
        # The properties that the changed functions read, other than methods that they call.
        self.properties: list[str] = []
        self.seen_numbers: list[int | float] = []
        self.seen_texts: list[str] = []
        self.seen_words: list[str] = []
        # The source of what seeds pass in each slot, and the lists of arguments of each function.
        self.pieces: dict[Slot, list[str]] = defaultdict(list)
        self.argument_lists: dict[str, list[str]] = defaultdict(list)
        for side in SIDES:
            wide = [span for each in subjects for span in each.watched(side)]
            near = [
                s for each in subjects for s in (each.changed if side == "head" else each.removed)
            ]
            sources = trees[side].read_all(sorted({span.path for span in wide}))
            roots = {path: syntax.parse(path, source) for path, source in sources.items()}
            for spans in (near, wide):
                nodes = [node for path, root in roots.items() for node in _used(root, path, spans)]
                self._read(nodes, is_near=spans is near)
        in_data = [word for each in subjects for word in each.words]
        self._take([int(w) for w in in_data if w.isdecimal()], in_data, is_near=True)

    def _read(self, nodes: Sequence[Node], is_near: bool) -> None:
        rng, words = Random(0), list[str]()
        for node in nodes:
            if node.type == "regex_pattern":
                self.has_patterns |= is_near
                pattern = re.sub(r"\(\?<(?=\w)", "(?P<", text_of(node))[:3000]
                words += matches(pattern, rng, 8)
                words += re.findall(
                    r"\w\w+|[^\w\\()[\]{}|^$*+]", re.sub(r"\\[a-zA-Z]|\(\?\W", "|", pattern)
                )
            text = text_of(node) if node.type == "string_fragment" else text_in(node)
            # A sentence is a message for people, and not a likely input.
            if text is not None and len(text) <= 30 and text.count(" ") < 3:
                words.append(text)
            above = node.parent.parent if node.parent else None
            if node.type in _PROPERTIES and not (above and part(above, "function") == node.parent):
                add_new(self.properties, text_of(node))
        numbers = [n for node in nodes if (n := number_in(node)) is not None and abs(n) < 1e200]
        # Code that scans a text often knows its characters by their codes.
        if any(text_of(node) in ("charCodeAt", "codePointAt") for node in nodes):
            words += [chr(n) for n in numbers if isinstance(n, int) and 8 < n < 128]
        self._take(numbers, words, is_near)

    def _take(self, numbers: Sequence[int | float], words: Sequence[str], is_near: bool) -> None:
        self.numbers += list(dict.fromkeys(numbers))[:MOST_EACH]
        self.words += list(dict.fromkeys(words))[:MOST_EACH]
        if is_near:
            add_new(self.near_numbers, *numbers)
            add_new(self.near_words, *words)

    def take_from(self, seed: Source) -> None:
        """Notes a seed's literals, and the arguments that can be reused in other inputs."""
        for site in seed.sites:
            if (number := number_in(site.node)) is not None:
                add_new(self.seen_numbers, *([number] if abs(number) < 1e200 else []))
            elif (text := text_in(site.node)) is not None:
                add_new(self.seen_texts, text[:300])
                add_new(self.seen_words, *re.findall(r"\w+|[^\w\s]+", text[:300]))
            if site.slot and not free_names(site.node):
                add_new(self.pieces[site.slot], text_of(site.node))
        for call in seed.calls:
            if (listed := part(call, "arguments")) and not free_names(listed):
                name = text_of(part(call, "function")).rpartition(".")[2]
                add_new(self.argument_lists[name], text_of(listed)[1:-1])


def _used(root: Node, path: str, spans: Sequence[Span]) -> Iterator[Node]:
    """Yields the nodes on these lines, and those of the constants and helpers that they name."""
    lines = {n for span in spans if span.path == path for n in range(span.first, span.last + 1)}
    found = [e for e in walk(root, lambda each: not syntax.is_type(each)) if first_line(e) in lines]
    tops = (part(each, "declaration") or each for each in syntax.inside(root))
    holders = (
        e
        for top in tops
        for e in [top, *syntax.inside(top)]
        if e.type.endswith(("_declaration", "_declarator"))
    )
    defined = {text_of(name): each for each in holders if (name := part(each, "name"))}
    yield from found
    for _ in range(MOST_LEVELS):
        names = dict.fromkeys(text_of(each) for each in found if each.type == "identifier")
        found = [e for name in names if name in defined for e in walk(defined.pop(name))]
        yield from found
