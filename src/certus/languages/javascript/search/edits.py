"""Splits the change to some files into edits, and writes HEAD with some of them undone.

A new name does nothing until it is used, so a function, import or constant that the change adds to
a module is no edit, and stays. One that the change removes is put back, for old code that needs it.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from tree_sitter import Node

from certus.core.change.spans import Span
from certus.core.evidence import causes
from certus.core.values import SIDES, Side
from certus.host.git import Tree
from certus.languages.javascript import index, syntax
from certus.languages.javascript.syntax import CLASSES, FUNCTIONS, hash_of, inside
from certus.languages.syntax_trees import (
    Edit,
    edited,
    first_line,
    hashed,
    last_line,
    part,
    text_of,
    walk,
)

# Lists in which an item can come or go, each with what stands between two items.
_LISTS = {
    **dict.fromkeys(["statement_block", "class_body", "switch_body"], "\n"),
    **dict.fromkeys(["arguments", "array", "object"], ", "),
}
# Two pieces of code that share this much of their words are versions of each other.
_ALIKE = 0.5
# Characters of a piece of code that are compared, since comparing is quadratic.
MOST_COMPARED = 2000


@dataclass(frozen=True)
class _Undoing:
    """One edit: the replacements in HEAD's text that undo it, and its node on HEAD."""

    replacements: tuple[Edit, ...]
    at: Node
    hash: str


def _likeness(old: Node, new: Node) -> float:
    words = [
        [text_of(e) for e in walk(each) if not e.named_children][:MOST_COMPARED]
        for each in (old, new)
    ]
    return SequenceMatcher(None, words[0], words[1], autojunk=False).ratio()


def _replacing(old: Node, new: Node) -> _Undoing:
    is_operand = new.type.endswith("_expression") and old.type.endswith(
        ("binary_expression", "ternary_expression")
    )
    text = f"({text_of(old)})" if is_operand else text_of(old)
    return _Undoing(
        ((new.start_byte, new.end_byte, text),), new, hashed([hash_of(old), hash_of(new)])
    )


def _between(old: Node, new: Node) -> Iterator[_Undoing]:
    """Yields the edits that turn one node into another."""
    if hash_of(old) == hash_of(new):
        return
    if old.type == new.type and old.type in _LISTS:
        yield from _in_list(inside(old), inside(new), new, _LISTS[old.type])
        return
    likeness = _likeness(old, new)
    if kept := _kept_inside(new, old, likeness):
        # HEAD wraps what BASE had, as in `Math.min(99, …)`.
        cuts = (new.start_byte, kept.start_byte, ""), (kept.end_byte, new.end_byte, "")
        yield _Undoing(cuts, new, hashed([hash_of(new, without=kept.__eq__)]))
        yield from _between(old, kept)
        return
    olds, news = (
        [e for e in each.children if e.type not in ("comment", ";") and not syntax.is_type(e)]
        for each in (old, new)
    )
    is_alike = old.type == new.type and olds and len(olds) == len(news)
    if is_alike and old.type not in ("string", "template_string", "regex", "formal_parameters"):
        for one, other in zip(olds, news, strict=True):
            yield from _between(one, other)
    else:
        yield _replacing(old, new)


def _kept_inside(outer: Node, wanted: Node, likeness: float) -> Node | None:
    """Returns the part of `outer` that is a version of `wanted`, more so than the whole is."""
    if not wanted.type.endswith(("_expression", "_statement", "identifier")):
        return None
    is_statement = wanted.type.endswith("_statement")
    if is_statement != outer.type.endswith("_statement") or (
        outer.parent and outer.parent.type == "pair" and outer == part(outer.parent, "key")
    ):
        return None
    parts = [
        e
        for e in walk(outer, lambda each: each.type not in FUNCTIONS)
        if e.type == wanted.type and e != outer
    ]
    best = max(parts[:50], key=lambda each: _likeness(wanted, each), default=None)
    return best if best and _likeness(wanted, best) > max(likeness, _ALIKE) else None


def _paired(
    olds: Sequence[Node], news: Sequence[Node], is_version: Callable[[Node, Node], bool]
) -> Iterator[tuple[Node | None, Node | None]]:
    """Yields the items of two lists in order, each with its version in the other list, or None."""
    matcher = SequenceMatcher(None, [*map(hash_of, olds)], [*map(hash_of, news)], autojunk=False)
    for _, first, last, start, end in matcher.get_opcodes():
        left = list(olds[first:last])
        is_one_for_one = len(left) == end - start == 1
        for new in news[start:end]:
            match = next(
                (at for at, old in enumerate(left) if is_one_for_one or is_version(old, new)), None
            )
            yield from ((old, None) for old in left[: match or 0])
            yield None if match is None else left[match], new
            left = left if match is None else left[match + 1 :]
        yield from ((old, None) for old in left)


def _name(node: Node) -> str:
    """Returns the name that a statement or a member defines, or an empty text."""
    declared = part(node, "declaration") or node
    holder = next((e for e in inside(declared) if e.type == "variable_declarator"), declared)
    return text_of(part(holder, "name") or part(holder, "key"))


def _is_version(old: Node, new: Node) -> bool:
    if _name(old) and _name(new):
        return _name(old) == _name(new)
    # A block seldom has two of these, however little is left of one.
    is_single = old.type in ("return_statement", "throw_statement")
    return old.type == new.type and (is_single or _likeness(old, new) >= _ALIKE)


def _in_list(
    olds: Sequence[Node], news: Sequence[Node], holder: Node, gap: str
) -> Iterator[_Undoing]:
    """Yields the edits between two lists of statements, members, arguments or items."""
    olds, news = ([each for each in own if not syntax.is_type(each)] for own in (olds, news))
    previous: Node | None = None
    for old, new in _paired(olds, news, _is_version):
        if old and new:
            yield from _between(old, new)
        elif new and new.type not in (*FUNCTIONS, *CLASSES):
            comma = new.next_sibling if new.next_sibling and new.next_sibling.type == "," else new
            yield _Undoing(
                ((new.start_byte, comma.end_byte, ""),), new, hashed(["added", hash_of(new)])
            )
        elif old:
            at = previous.end_byte if previous else holder.start_byte + 1
            text = f"{gap}{text_of(old)}" if previous else f"{text_of(old)}{gap}"
            near = previous or next(iter(news), holder)
            yield _Undoing(((at, at, text),), near, hashed(["removed", hash_of(old)]))
        previous = new or previous


@dataclass(frozen=True)
class _File:
    """The edits to one file, and the definitions and imports that only BASE has."""

    source: bytes
    edits: list[_Undoing]
    lost: str

    @classmethod
    def of(cls, path: str, base: bytes, head: bytes) -> "_File":
        old, new = syntax.parse(path, base), syntax.parse(path, head)

        def acts(node: Node) -> bool:
            is_list = node.type == "export_statement" and not part(node, "value")
            return not (node.type == "import_statement" or is_list or _name(node))

        named = {
            _name(each): each for each in inside(new) if _name(each) and not syntax.is_type(each)
        }
        before = [each for each in inside(old) if _name(each) and not syntax.is_type(each)]
        edits = [
            e for each in before if _name(each) in named for e in _between(each, named[_name(each)])
        ]
        edits += _in_list([*filter(acts, inside(old))], [*filter(acts, inside(new))], new, "\n")
        have = {*named, *(local for local, *_ in index.imports(new))}
        lost = [text_of(each) for each in before if _name(each) not in have]
        lost += [
            f"import {{ {name} as {local} }} from {specifier!r};"
            for local, name, specifier, node in index.imports(old)
            if local not in have and node.type == "import_specifier"
        ]
        return cls(head, edits, "\n".join(["", *lost, ""]))


def _files(trees: Mapping[Side, Tree], paths: Sequence[str]) -> dict[str, _File]:
    base, head = (trees[side].read_all(paths) for side in SIDES)
    return {path: _File.of(path, base[path], head[path]) for path in paths}


def _place(path: str, node: Node) -> tuple[Span, str]:
    """Returns the statement that holds a node, and the name of the definition that holds that."""
    around = [node]
    while around[-1].parent:
        around.append(around[-1].parent)
    step = next(filter(syntax.is_step, around), node)
    names = [
        _name(each)
        for each in around[-2:0:-1]
        if each.parent and each.parent.type in ("program", "class_body")
    ]
    span = Span(
        path=path, first=first_line(step), last=last_line(step), on_import=syntax.is_on_import(node)
    )
    return span, ".".join(filter(None, names))


def list_edits(trees: Mapping[Side, Tree], paths: Sequence[str]) -> list[causes.Edit]:
    found = ((path, each) for path, file in _files(trees, paths).items() for each in file.edits)
    return [
        causes.Edit(number=number, place=place, owner=owner, hash=each.hash)
        for number, (path, each) in enumerate(found)
        for place, owner in [_place(path, each.at)]
    ]


def without_edits(
    trees: Mapping[Side, Tree], paths: Sequence[str], undone: Collection[causes.Edit]
) -> dict[str, bytes]:
    """Returns HEAD's source of each file that holds one of these edits, with the edits undone."""
    numbers, first, sources = {each.number for each in undone}, 0, {}
    for path, file in _files(trees, paths).items():
        own = [each for number, each in enumerate(file.edits, first) if number in numbers]
        first += len(file.edits)
        if own:
            replacements = [one for each in own for one in each.replacements]
            # What is put back just before a replaced piece must go in first.
            replacements.sort(key=lambda each: each[:2])
            sources[path] = edited(file.source, replacements) + file.lost.encode()
    return sources
