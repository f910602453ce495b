"""Recognises what varies with how code is written and not with what it does."""

from __future__ import annotations

import functools
import os
import re
import sys
import warnings
from typing import Any

from ..session import PRODUCT, Session

# As in `lib.py:12`, `File "lib.py", line 12`, `filename='lib.py', lineno=12` and `lib.py(12)`.
_LINE = re.compile(r"""\b([\w-]+\.py)(\\*["']?(?::|\(|,? line |, lineno=|#L))\d+""")
# The newer protocols begin with their number, and the older ones with the name of a class.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n")


def without_line_numbers(session: Session, text: str) -> str:
    """Blanks the line numbers that text gives for the product's own files.

    Those of any other file stay, since they may be the result of a tool that reads source.
    """

    def blanked(match: re.Match[str]) -> str:
        is_ours = match[1] in _own_files(session, len(sys.modules))
        return f"{match[1]}{match[2]}…" if is_ours else match[0]

    return _LINE.sub(blanked, text)


@functools.lru_cache(maxsize=1)
def _own_files(session: Session, modules: int) -> frozenset[str]:
    """Returns the base names of the product's loaded files.

    `modules` is how many modules are loaded, so that the cache is renewed after an import.
    """
    paths = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    ours = (each for each in paths if isinstance(each, str) and session.place(each)[0] == PRODUCT)
    return frozenset(map(os.path.basename, ours))


def is_pickle(value: object) -> bool:
    return type(value) is bytes and value.endswith(b".") and _PICKLE.match(value) is not None


@functools.lru_cache(maxsize=256)
def as_parsed(pattern: re.Pattern[Any]) -> str:
    """Describes a regular expression so that two spellings of it, as `[a]` and `a`, read alike."""
    parser = sys.modules.get("re._parser") or sys.modules["sre_parse"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parsed = parser.parse(pattern.pattern, pattern.flags)
    flags = pattern.flags & ~re.VERBOSE.value
    return f"{type(pattern.pattern).__name__} {flags} {dict(pattern.groupindex)} {parsed}"
