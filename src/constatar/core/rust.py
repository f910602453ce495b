"""The tests that Rust keeps inside source files."""

import re

# Comments and literals come first, since they may hold braces or the attribute itself.
_TOKEN = re.compile(
    r"(?P<comment>//[^\n]*|/\*.*?\*/)"
    r"|\bb?r(?P<hashes>#*)\".*?\"(?P=hashes)|\"(?:\\.|[^\"\\])*\"|'(?:\\[^']+|\\'|[^'\\])'"
    r"|\w+|\S",
    re.DOTALL,
)
_FOR_TESTS = re.compile(r"# \[ (cfg \( (all \( (.* , )?)?test [,)].*|(\w+ : : )?test( \(.*)? \])")
_OPENING, _CLOSING = set("([{"), set(")]}")


def test_items(source: str) -> list[str]:
    """Each item under `#[cfg(test)]` or `#[test]`, with its attributes and without its layout."""
    tokens = [each[0] for each in _TOKEN.finditer(source) if not each["comment"]]
    items, position = [], 0
    while position < len(tokens):
        start, wanted = position, False
        while tokens[position : position + 2] == ["#", "["]:
            end = _end(tokens, position, {"]"})
            wanted |= bool(_FOR_TESTS.fullmatch(" ".join(tokens[position:end])))
            position = end
        if wanted:
            position = _end(tokens, position, {"}", ";"})
            items.append(" ".join(tokens[start:position]))
        position = max(position, start + 1)
    return items


def _end(tokens: list[str], start: int, closers: set[str]) -> int:
    depth = 0
    for position in range(start, len(tokens)):
        depth += (tokens[position] in _OPENING) - (tokens[position] in _CLOSING)
        if depth < 0:
            return position
        if depth == 0 and tokens[position] in closers:
            return position + 1
    return len(tokens)
