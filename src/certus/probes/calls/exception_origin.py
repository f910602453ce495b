"""Works out who is responsible for an exception: the product, by design or not, or the input."""

from __future__ import annotations

import dis
import functools
import re
import traceback
from types import CodeType, TracebackType

from ..session import INPUT, PRODUCT, Session

_RAISE = dis.opmap["RAISE_VARARGS"]
_UNKNOWN_KEYWORD = re.compile(r"unexpected keyword argument '(\w+)'")
_NOT_THERE = (TypeError, AttributeError, NameError, ImportError, SyntaxError)


def _is_raise(entry: TracebackType) -> bool:
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == _RAISE


@functools.lru_cache(maxsize=1024)
def _goes_on(code: CodeType, offset: int) -> bool:
    """Whether the call at that offset is followed by more of its expression."""
    names: list[str] = []
    for each in dis.get_instructions(code):
        names = [*names[-1:], each.opname] if each.offset > offset else [each.opname]
        if each.offset > offset:
            break
    return names[0].startswith("CALL") and names[-1].startswith(("LOAD_", "BINARY_"))


def cut_short(session: Session, error: BaseException) -> set[int]:
    """Returns the product's lines that the error left in mid-expression, so not fully run."""
    lines, entry = set(), error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        is_own = code.co_filename != INPUT and session.place(code.co_filename)[0] == PRODUCT
        if is_own and _goes_on(code, entry.tb_lasti):
            lines.add(entry.tb_lineno)
        entry = entry.tb_next
    return lines


def is_the_inputs_own(session: Session, error: BaseException) -> bool:
    """Whether the input's own code raised it, as by indexing a result past its end."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    ours = [file for file in files if file == INPUT or session.place(file)[0] == PRODUCT]
    return ours[-1:] == [INPUT] and session.origin(type(error)) != PRODUCT


def ending(session: Session, error: BaseException, program: str) -> str:
    """Returns how a call that raised is to be reported.

    It is "raised" if that was on purpose, "crashed" if it was not, and "missing" if the input asked
    for something that this side lacks.
    """
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    files = [each.tb_frame.f_code.co_filename for each in entries]
    places = [INPUT if file == INPUT else session.place(file)[0] for file in files]
    keyword = _UNKNOWN_KEYWORD.search(str(error)) if type(error) is TypeError else None
    if keyword and f"{keyword[1]}=" in program:
        return "missing"
    if not isinstance(error, Exception) or session.origin(type(error)) == PRODUCT:
        return "raised"
    explicit = bool(entries) and _is_raise(entries[-1])
    ours = [place for place in places if place in (INPUT, PRODUCT)]
    if ours and ours[-1] == INPUT:
        by_itself = PRODUCT not in ours and not (explicit and places[-1] == INPUT)
        return "missing" if by_itself and isinstance(error, _NOT_THERE) else "raised"
    # A framework's own exception, as from `abort(404)`, is how a project says no.
    # A NameError that is raised on purpose does not mean that a name is undefined.
    is_a_refusal = type(error).__module__ != "builtins" or type(error) is NameError
    by_framework = explicit and "-packages" in files[-1] and is_a_refusal
    return "raised" if by_framework or (explicit and places[-1] == PRODUCT) else "crashed"
