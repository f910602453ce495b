"""Tells the probe which seeds are wanted, and by which words to know the tests that give them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.protocol import SeedRequest
from certus.languages.python.launching import lines_of

MOST_SEEDS, MOST_FILES, MOST_WORDS = 4000, 150, 150
_WEIGHTS = (8, 4, 2, 1)
_DEFINITION = re.compile(r"^( *)(?:async )?(def|class) (\w+)", re.MULTILINE)
_SAID_TO_GIVE = re.compile(
    r"`([\w.]+\([^`\n]*\))` +(?:should|must|now) +(?:returns?|gives?|be|is|(raises?)) +`([^`\n]+)`"
)


def wanted(side: Side, request: SeedRequest, tree: Tree, sources: Sequence[str]) -> dict[str, Any]:
    subjects = request.subjects
    spans = [
        span for each in subjects for span in (each.changed if side == "head" else each.removed)
    ]
    names = [(each.module, name) for each in subjects for name in (each.name, *each.users) if name]
    return {
        "lines": lines_of(span for each in subjects for span in each.watched(side)),
        "seeds": {
            "spans": [(span.path, span.first, span.last) for span in spans if not span.on_import],
            "words": _words([name for _, name in names], tree, sources),
            "changed_files": request.changed_files,
            "untouched": request.untouched,
            "subjects": list(dict.fromkeys(names)),
            "intent": _with_examples(request.intent),
        },
    }


def _with_examples(intent: str) -> str:
    """Write "`f(2)` should return `4`" as a doctest too."""
    raising = "Traceback (most recent call last):\n"
    said = [
        f">>> {call}\n{raising if raises else ''}{want}"
        for call, raises, want in _SAID_TO_GIVE.findall(intent)
    ]
    return "\n\n".join([intent, *said])


def _words(names: Sequence[str], tree: Tree, sources: Sequence[str]) -> dict[str, int]:
    """The changed names, their callers and those callers' callers, nearest weighing most.

    It only orders the tests, so a match by spelling is enough.
    """
    weights: dict[str, int] = {}
    found = {word for name in names for word in name.split(".")}
    for weight in _WEIGHTS:
        fresh = sorted(word for word in found - weights.keys() if not word.startswith("__"))
        weights |= dict.fromkeys(fresh[:MOST_WORDS], weight)
        if not fresh or weight == _WEIGHTS[-1]:
            break
        pattern = rf"\b({'|'.join(fresh[:MOST_WORDS])})\b"
        users = sorted(set(tree.grep(pattern, "*.py")) & set(sources))[:MOST_FILES]
        found = {
            word
            for content in tree.read_all(users).values()
            for word in _mentioning(content.decode(errors="replace"), re.compile(pattern))
        }
    return weights


def _mentioning(source: str, pattern: re.Pattern[str]) -> Iterator[str]:
    definitions = list(_DEFINITION.finditer(source))
    ends = [*(each.start() for each in definitions[1:]), len(source)]
    owner = ""
    for match, end in zip(definitions, ends, strict=False):
        indent, _, name = match.groups()
        owner = owner if indent else name
        if pattern.search(source, match.end(), end):
            yield from (name, owner)
