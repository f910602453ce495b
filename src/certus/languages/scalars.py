"""Varies numbers and texts at random. Each variation comes with the name of its move."""

import math
import re
from random import Random
from typing import Protocol, TypeVar

_SMALL = (0, 1, -1, 2, 3, -2, 5, 7, 10, 11, 12, 60, 99, 100, 101, 255, 256, 999, 1000, 1024)
_ODD_TEXTS = ("", " ", "a", "A", "0", "1", "-1", "1.5", "12", "300", "?", "a b", "é", "\n", "nan")
_BLANKS = (" ", " ", " ", "  ", "\t", "\n", "\r\n", "\xa0")
MARKS: tuple[str, ...] = (*"-_.,:;/\\'\"()[]{}%#@*+=<>!?$&|~^`", "é", "ß", "İ", "中", "٣", "\0")
# What is altered only by code that strips or decodes markup, or the escapes of a URL.
MARKS += ("<b>", "&amp;", "%41")
_TOKEN = re.compile(r"[^\W\d]+|\d+|\s+|.", re.DOTALL)
# The length to which variations may grow a text, so that repeating it does not run away.
MOST_TEXT = 600
# Values in each list of constants, so that a large change or suite does not make the search slow.
MOST_EACH = 300
_T = TypeVar("_T")


class Constants(Protocol):
    """The numbers and texts that variations draw on."""

    # Those of the changed functions.
    numbers: list[int | float]
    words: list[str]
    # Those of the seeds.
    seen_numbers: list[int | float]
    seen_texts: list[str]
    seen_words: list[str]


def add_new(into: list[_T], *items: _T) -> None:
    """Adds the items that a list of constants lacks, until it is full."""
    into.extend(each for each in dict.fromkeys(items) if len(into) < MOST_EACH and each not in into)


def vary_number(
    old: int | float, pool: Constants, rng: Random, may_retype: bool
) -> tuple[str, int | float]:
    """Returns a move and a new number. With `may_retype`, an integer may become a float."""
    if abs(old) > 1e200:
        return "boundary", rng.choice(_SMALL)
    roll = rng.random()
    if roll < 0.2 and (may_retype or isinstance(old, float)):
        if roll < 0.05:
            return "not finite", rng.choice([math.nan, math.nan, math.inf, -math.inf])
        return "float", old + rng.choice([0.0, 0.5, 0.75, -0.25, 0.1, 0.05, 0.999, -0.001])
    new: int | float
    if roll < 0.45 and pool.numbers:
        move, new = "constant", rng.choice(pool.numbers) + rng.choice([0, 0, 0, 1, -1])
        if rng.random() < 0.2 and abs(new) < 1e100:
            new = rng.choice([-new, new * old, new * rng.choice(pool.numbers), new * new])
    elif roll < 0.62:
        move, new = "boundary", rng.choice(_SMALL[: rng.choice([3, 6, 20])])
    elif roll < 0.84:
        near = [old + 1, old - 1, -old, old * 2, old // 2, old * 10, old + rng.randint(-12, 12)]
        move, new = "near", rng.choice(near)
    elif roll < 0.92:
        move, new = "any", rng.randint(0, 10 ** rng.randint(1, 4))
    elif roll < 0.95:
        power = rng.choice([10 ** rng.randint(4, 30), 2 ** rng.choice([16, 31, 53, 64])])
        move, new = "huge", power + rng.choice([0, 1, -1])
    else:
        move, new = "borrowed", rng.choice(pool.seen_numbers or [0])
    if isinstance(new, int) and new.bit_length() > 900:
        new = 0
    if isinstance(old, float):
        return move, float(new)
    return move, new if may_retype or not math.isfinite(new) else int(new)


def vary_text(old: str, pool: Constants, rng: Random) -> tuple[str, str]:
    """Returns a move and a new text, which differs as a whole or in one token."""
    move, new = (_whole if rng.random() < 0.4 or not old else _by_token)(old, pool, rng)
    return move, new[: max(MOST_TEXT, len(old) + 40)]


def _word(pool: Constants, rng: Random) -> str:
    return rng.choice(rng.choice([pool.words, pool.words, pool.seen_words]) or _ODD_TEXTS)


def _whole(old: str, pool: Constants, rng: Random) -> tuple[str, str]:
    cut, blank = rng.randint(0, len(old)), rng.choice(_BLANKS)
    other = rng.choice(pool.seen_texts or _ODD_TEXTS)
    match rng.randrange(10):
        case 0:
            return "odd text", rng.choice(_ODD_TEXTS[: rng.choice([2, 15])])
        case 1 | 2:
            return "blank", rng.choice([old + blank, old + blank, blank + old])
        case 3 | 4:
            return "case", rng.choice([str.lower, str.lower, str.upper, str.title])(old)
        case 5:
            return "cut", rng.choice([old[:cut], old[cut:], old[:-1], old[1:]])
        case 6:
            return "repeated", old + rng.choice(["", " ", "\n"]) + rng.choice([old, other])
        case 7:
            return "constant", _word(pool, rng)
        case 8:
            return "borrowed", other
    tokens, others = _TOKEN.findall(old), _TOKEN.findall(other)
    crossed = tokens[: rng.randint(0, len(tokens))] + others[rng.randint(0, len(others)) :]
    return "crossed", "".join(crossed)


def _by_token(old: str, pool: Constants, rng: Random) -> tuple[str, str]:
    tokens = _TOKEN.findall(old)
    at, to = rng.randrange(len(tokens)), rng.randrange(len(tokens))
    token, roll = tokens[at], rng.randrange(10)
    if token.isdecimal() and len(token) < 50 and roll < 6:
        number = vary_number(int(token), pool, rng, roll == 0)[1]
        move, tokens[at] = "digits", rng.choice(["", "", "", "0"]) + str(number)
    elif roll < 2:
        move = "cut"
        del tokens[at : at + rng.choice([1, 1, 2, 4])]
    elif roll < 4:
        move, tokens[at] = "word", _word(pool, rng)
    elif roll < 7:
        word = _word(pool, rng)
        gap = " " if " " in old and rng.random() < 0.8 else ""
        move, tokens[at] = "word added", rng.choice([token + gap + word, word + gap + token])
    elif roll == 7:
        move, tokens[at] = "mark", token + rng.choice(rng.choice([MARKS, _BLANKS]))
    elif roll == 8 and token.isalpha():
        move, tokens[at] = "case", rng.choice([token.swapcase(), token.title()])
    elif rng.random() < 0.5:
        move, tokens[at] = "repeated", token + "".join(tokens[at : at + rng.randint(1, 4)])
    else:
        move, tokens[at], tokens[to] = "reordered", tokens[to], token
    return move, "".join(tokens)
