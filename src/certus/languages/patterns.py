"""Makes text that a regular expression matches, since no blind variation would find it."""

import importlib
import re
import warnings
from random import Random
from typing import Any

# Not a public module, but the only parser that agrees with `re`.
_parser: Any = importlib.import_module("re._parser")
_CHARACTERS = "aZm07_ \t\n-.,:/+é٣"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def matches(pattern: str, rng: Random, count: int) -> list[str]:
    """Returns `count` random texts that are likely to match. Empty if it is no regex."""
    if not re.search(r"\\[dwsb]|\[.+\]|\(.*\|.*\)|\)[?*+]", pattern):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(pattern, re.VERBOSE if "\n " in pattern else 0)
    except (re.error, OverflowError, RecursionError):
        return []
    return [_text(parsed, rng) for _ in range(count)]


def _text(parsed: Any, rng: Random) -> str:
    return "".join(_part(str(operator), given, rng) for operator, given in parsed)[:200]


def _part(operator: str, given: Any, rng: Random) -> str:
    match operator:
        case "LITERAL":
            return chr(given)
        case "RANGE":
            return chr(rng.choice([*given, rng.randint(*given)]))
        case "CATEGORY":
            kind = _CATEGORIES.get(str(given).rpartition("_")[2], ".")
            kind = kind.upper() if "NOT" in str(given) else kind
            return rng.choice([each for each in _CHARACTERS if re.match(kind, each)])
        case "IN" if str(given[0][0]) != "NEGATE":
            return _text([rng.choice(given)], rng)
        case "IN" | "ANY" | "NOT_LITERAL":
            return rng.choice(_CHARACTERS)
        case "BRANCH":
            return _text(rng.choice(given[1]), rng)
        case "SUBPATTERN":
            return _text(given[-1], rng)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = given
            times = min(most, least + rng.choice([0, 0, 1, 1, 2, 4]), 40)
            return "".join(_text(inner, rng) for _ in range(times))
    return ""
