"""Finds where two observations of a call differ.

An observation is a tree of values. Each key starts with a weight: FIRM for behaviour, MOCKED for
what a test's mock was given, WORDING for the text of a message, or INTERNAL for private state.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from certus.core.evidence.calls import FIRM, INTERNAL, MOCKED, WORDING, Observed, Path

# The path to what a call returned or raised.
RESULT: Path = (" result",)
# Stands for a part that was too deep or too big to look at.
_CUT = "…"
_WEAKEST_LAST = FIRM + MOCKED + WORDING + INTERNAL


@dataclass(frozen=True)
class Mismatch:
    """One place where two trees differ, with each side's text there."""

    path: Path
    base: str
    head: str

    @property
    def weight(self) -> str:
        """The weight of the weakest key on its path."""
        return max((key[:1] for key in self.path), key=_WEAKEST_LAST.find)

    @property
    def is_of_order(self) -> bool:
        """Whether both texts have the same words and signs, so that only their order differs."""
        base, head = (sorted(re.findall(r"\w+|\S", each)) for each in (self.base, self.head))
        return base == head

    def made_firm(self) -> "Mismatch":
        return Mismatch(tuple(FIRM + key[1:] for key in self.path), self.base, self.head)

    def lies_in(self, other: "Mismatch") -> bool:
        """Whether this is at the place of the other mismatch, or inside it."""
        return self.path[: len(other.path)] == other.path


@lru_cache(16)  # Each rule reads the same few trees again.
def _parsed(tree: bytes) -> object:
    try:
        return json.loads(tree)
    except (ValueError, RecursionError):
        return None


def tree_of(observed: Observed) -> dict[str, object]:
    """Returns the top-level parts of an observation. With no tree, its result is its ending."""
    match _parsed(observed.tree):
        case [_, _, dict(children)]:
            return children
    return {RESULT[0]: observed.ending}


def compare(base: Observed, head: Observed, noise: Sequence[Mismatch] = ()) -> list[Mismatch]:
    """Returns the places where two observations differ, the firmest first.

    Places that lie within `noise` are left out.
    """
    if base.agrees_with(head):
        return []
    found = list(_children(tree_of(base), tree_of(head), "common", ()))
    if any(each.path == RESULT for each in found) or not (base.worked or head.worked):
        # Only the result is kept: what a crash leaves behind is not behaviour, and a different
        # result explains any other difference.
        found = [each for each in found if each.path[0] == RESULT[0]]
    kept = [each for each in found if not any(map(each.lies_in, noise))]
    return sorted(kept, key=lambda each: _WEAKEST_LAST.find(each.weight))


def between(base: object, head: object, path: Path) -> Iterator[Mismatch]:
    """Yields the places where two nodes of a tree differ. `path` leads to those nodes."""
    if base == head or _CUT in (base, head):
        return
    match base, head:
        case [label, str(keys), dict(one)], [same, _, dict(other)] if (
            label == same and len(path) < 40
        ):
            yield from _children(one, other, keys, path)
        case _:
            yield Mismatch(path, label_of(base), label_of(head))


def _children(
    base: dict[str, object], head: dict[str, object], keys: str, path: Path
) -> Iterator[Mismatch]:
    """Yields the places where the children of two nodes differ.

    `keys` says which must be on both sides: `all`, `base's`, or only those in `common`.
    """
    for key in base | head:
        if key in base and key in head:
            yield from between(base[key], head[key], (*path, key))
        elif keys == "all" or (keys == "base's" and key in base and key[:1] == FIRM):
            texts = (label_of(side.get(key, "absent")) for side in (base, head))
            yield Mismatch((*path, key), *texts)


def labels_at(observed: Observed, path: Path) -> Iterator[str]:
    """Yields the label of the value that a path leads to, and of every public part of it."""

    def below(node: object, rest: Path) -> Iterator[str]:
        if not rest:
            yield label_of(node)
        match node:
            case [_, _, dict(children)]:
                for key, child in children.items():
                    if key == rest[0] if rest else key[:1] == FIRM:
                        yield from below(child, rest[1:])

    return below(["", "", tree_of(observed)], path)


def label_of(node: object) -> str:
    """Returns a plain value's text, or what sort of thing a larger value is."""
    return str(node[0] if isinstance(node, list) and node else node)
