"""Works out why a test failed, since not every failure says something about the product."""

from __future__ import annotations

import contextlib
import linecache
import re
import sys
import traceback
from types import FrameType, FunctionType

from ..session import OTHER, PRODUCT, TEST, Session
from . import stubs

_SIGNATURE = re.compile(
    r"unexpected keyword argument|takes (?:from )?\d+.* positional argument|takes no (?:keyword )?"
    r"arguments|missing \d+ required|got multiple values for|positional-only arguments passed"
)
_NAME_ERRORS = (ImportError, AttributeError, NameError, TypeError)
_NO_NETWORK = re.compile(
    r"Network is unreachable|Temporary failure in name resolution|Name or service not known"
    r"|Connection refused|NameResolutionError"
)
_MISSING_IN_DOCTEST = re.compile(
    r"^\s+((?:Name|Attribute|Import|ModuleNotFound)Error: .*|TypeError: .*unexpected keyword.*)",
    re.MULTILINE,
)


def explain(session: Session, error: BaseException, phase: str = "call") -> dict[str, str]:
    """Describes a failure for the report: the reason, the error and the test's statement.

    The reason is "assertion", "exception", "missing" (a name that this side lacks), "own" (the
    test's own mock or fixture raised) or "environment".
    """
    error = _underlying(error)
    frames = list(traceback.walk_tb(error.__traceback__))
    test_frames = [(frame, line) for frame, line in frames if session.kind(frame) == TEST]
    statement = (
        linecache.getline(test_frames[0][0].f_code.co_filename, test_frames[0][1])
        if test_frames
        else ""
    )
    text = _describe(error)
    stub = next(filter(None, (stubs.used_by(frame) for frame, _ in test_frames)), None)
    if phase != "collect" and (stub := stub or next(iter(stubs.touched), None)):
        why, text = "missing", f"uses {stub}, which this side does not have"
    elif _is_doctest_error(error, "DocTestFailure"):
        example, got = vars(error)["example"], vars(error)["got"]
        statement = example.source
        why, text = "assertion", f"{statement} gave {got}, not {example.want}"
    elif text.startswith("AssertionError: Failed doctest test"):
        missing = _MISSING_IN_DOCTEST.search(text)
        why = "missing" if missing else "assertion"
        text = missing[1] if missing else text[text.find("Failed example") :]
    else:
        why = _why(session, error, text, frames, phase)
    if why == "assertion" and "\n" in text and "Failed example" not in text[:20]:
        text = text if _is_doctest_error(error, "DocTestFailure") else text.partition("\n")[0]
    return {"why": why, "error": session.one_line(text), "statement": session.one_line(statement)}


def _is_doctest_error(error: BaseException, kind: str) -> bool:
    """Whether the error is doctest's exception of that name.

    doctest is not imported here: that is slow, and it has raised nothing unless it is loaded.
    """
    return isinstance(error, getattr(sys.modules.get("doctest"), kind, ()))


def _underlying(error: BaseException) -> BaseException:
    """Returns what was really raised, without the exceptions that runners wrap it in."""
    while True:
        name = type(error).__name__
        if _is_doctest_error(error, "UnexpectedException"):
            error = vars(error)["exc_info"][1]
        elif name == "MultipleDoctestFailures":
            error = vars(error)["failures"][0]
        elif name in ("CollectError", "ConftestImportFailure") and error.__cause__:
            error = error.__cause__
        else:
            return error


def _describe(error: BaseException) -> str:
    message = ""
    with contextlib.suppress(Exception):
        message = str(getattr(error, "msg", None) or error if _is_pytest_error(error) else error)
    return f"{type(error).__name__}: {message[:20000]}".removesuffix(": ")


def _is_pytest_error(error: BaseException) -> bool:
    """Whether it is one of pytest's own exceptions, which keep their text in `msg`."""
    return type(error).__name__ in ("Failed", "FixtureLookupError")


def _why(
    session: Session,
    error: BaseException,
    text: str,
    frames: list[tuple[FrameType, int]],
    phase: str,
) -> str:
    """Returns the reason for a failure that involves no stub and no doctest."""
    kinds = [session.kind(frame) for frame, _ in frames]
    raiser = next((kind for kind in reversed(kinds) if kind != OTHER), OTHER)
    if type(error).__name__ == "FixtureLookupError" or _NO_NETWORK.search(text):
        return "environment"
    if isinstance(error, _NAME_ERRORS) and not isinstance(error, UnboundLocalError):
        if _names_something_absent(session, error, text, raiser):
            return "missing"
        if isinstance(error, ModuleNotFoundError):
            ours = (error.name or "").partition(".")[0] in session.request["packages"]
            if not ours:
                return "environment"
        if isinstance(error, TypeError) and _is_of_a_callback(session, text, frames):
            return "exception"
        if raiser != PRODUCT and _is_lookup(error, text):
            return "missing"
        if _blames_a_double(session, error, text):
            return "own"
    if frames and PRODUCT in kinds and _raised_by_a_double(session, *frames[-1]):
        # What the product makes of a callback's exception is part of its interface.
        is_callback = any(e.__code__ is frames[-1][0].f_code for e in _callbacks(session, frames))
        return "exception" if is_callback and session.origin(type(error)) == PRODUCT else "own"
    if phase != "call" and PRODUCT not in kinds:
        return "own"
    if isinstance(error, AssertionError) or type(error).__name__ == "Failed":
        return "assertion"
    return "own" if frames and _raised_by_a_double(session, *frames[-1]) else "exception"


def _names_something_absent(session: Session, error: BaseException, text: str, raiser: str) -> bool:
    """Whether the error is about a name or parameter that only the other side has.

    Through a decorator or `**options`, even the product may be what raises.
    """
    if isinstance(error, TypeError) and not _SIGNATURE.search(text):
        return False
    # This side asks for that argument, so it does not lack it.
    if re.search(r"missing \d+ required", text):
        return False
    # The product's own use of a name that it lacks is a fault, unless it was only passing it on.
    if raiser == PRODUCT and not isinstance(error, TypeError):
        return False
    quoted = {name.rpartition(".")[2] for name in re.findall(r"'([\w.]+)'", text)}
    return bool(quoted & set(session.request["absent"]))


def _callbacks(session: Session, frames: list[tuple[FrameType, int]]) -> list[FunctionType]:
    """Returns the functions of the test's own that the product's running frames hold."""
    return [
        each
        for frame, _ in frames
        if session.kind(frame) == PRODUCT
        for each in frame.f_locals.values()
        if isinstance(each, FunctionType) and session.place(each.__code__.co_filename)[0] == TEST
    ]


def _is_of_a_callback(session: Session, text: str, frames: list[tuple[FrameType, int]]) -> bool:
    """Whether a function that the test passed to the product could not take what it was given.

    Unlike a mock that is patched in, a callback is part of the product's interface.
    """
    passed = _callbacks(session, frames)
    last = frames[-1][0] if frames else None
    if last and session.kind(last) == PRODUCT:
        return any(f"{each.__name__}()" in text for each in passed)
    running = {frame.f_code for frame, _ in frames}
    is_inside = any(each.__code__ in running for each in passed)
    return is_inside and bool(_SIGNATURE.search(text))


def _is_lookup(error: BaseException, text: str) -> bool:
    """Whether the error says that a name or parameter does not exist."""
    if isinstance(error, TypeError):
        return bool(_SIGNATURE.search(text))
    # An attribute that a plain value lacks means that the product returned the wrong thing.
    return not re.search(r"'(NoneType|str|bytes|int|float|bool|list|tuple|dict|set)' object", text)


def _blames_a_double(session: Session, error: BaseException, text: str) -> bool:
    """Whether the product asked a test's fake for something that the fake does not offer."""
    if re.search(r"Mock|SimpleNamespace", text):
        return True
    if isinstance(error, TypeError):
        return bool(_SIGNATURE.search(text) and re.search(r"<lambda>|test\w*\.<locals>", text))
    module = sys.modules.get(type(getattr(error, "obj", None)).__module__)
    return session.place(getattr(module, "__file__", None) or "<none>")[0] == TEST


def _raised_by_a_double(session: Session, frame: FrameType, line: int) -> bool:
    """Whether this frame is a mock, or test code that raises on purpose."""
    if frame.f_globals.get("__name__") in ("unittest.mock", "mock.mock", "pretend"):
        return not frame.f_code.co_name.startswith("assert_")
    source = linecache.getline(frame.f_code.co_filename, line)
    raises = re.search(r"\braise\b|\.throw\(", source) or frame.f_code.co_name == "<lambda>"
    return session.kind(frame) == TEST and bool(raises)
