"""The probe's entry: run the tests, or import the modules, that the request names."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from typing import Any

from . import unittest_driver
from .recorder import Recorder, report_strays, swap_examples
from .reds import explain
from .session import Session, current


def run_tests(session: Session) -> bool:
    request = session.request
    if request["runner"] == "pytest":
        from . import pytest_driver

        recorder = pytest_driver.recorder
        finished = pytest_driver.run(request["args"])
    else:
        recorder = Recorder(session)
        swap_examples(session)
        if request["runner"] == "doctest":
            unittest_driver.run_doctests(recorder, request["doctest_modules"], None)
            return True
        finished = unittest_driver.run(recorder, request["args"])
    if left_out := set(request["doctests"]) - recorder.seen:
        unittest_driver.run_doctests(recorder, request["doctest_modules"], left_out)
    return finished


def load(session: Session) -> bool:
    if os.environ.get("DJANGO_SETTINGS_MODULE"):
        try:
            importlib.import_module("django").setup()
        except Exception as error:
            # Each module that needs it then fails by itself, below.
            print(error, file=sys.stderr)
    for path, name in session.request["load"].items():
        if path in session.request["skip"]:
            continue
        session.say("started", test=path)
        try:
            importlib.import_module(name)
        except BaseException as error:
            session.say("ended", test=path, status="failed", red=explain(session, error))
        else:
            session.say("ended", test=path, status="passed")
    for name in session.request["names"]:
        if (present := _is_present(name)) is not None:
            session.say("name", path=name, detail=present)
    return True


def _is_present(name: str) -> bool | None:
    """For `module.name` or `module.function(parameter)`.

    None if it cannot be told, because something on the way fails to import.
    """
    found: Any = None
    dotted, _, parameter = name.rstrip(")").partition("(")
    parts = dotted.split(".")
    for count, part in enumerate(parts, 1):
        so_far = ".".join(parts[:count])
        try:
            if count > 1 and hasattr(found, part):
                found = getattr(found, part)
            elif count == 1 or hasattr(found, "__path__"):
                found = importlib.import_module(so_far)
            else:
                return part in getattr(found, "__annotations__", ())
        except ModuleNotFoundError as error:
            return False if error.name == so_far else None
        except BaseException:
            return None
    if not parameter:
        return True
    try:
        return parameter in inspect.signature(found).parameters
    except (TypeError, ValueError):
        return None


def main() -> None:
    session = current()
    try:
        finished = load(session) if session.request["runner"] is None else run_tests(session)
    except Exception as error:
        session.say("uncollected", path="", red=explain(session, error, "collect"))
        raise
    report_strays(session)
    if finished:
        session.say("finished")
    sys.stdout.flush()
    # A thread that a test left running must not hold the run up.
    os._exit(0)


main()
