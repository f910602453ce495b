"""The probe's entry: run the tests, or import the modules, that the request names."""

from __future__ import annotations

import os
import sys

from . import unittest_driver
from .loading import load
from .recorder import Recorder, swap_examples
from .reds import explain
from .session import Session, current, report_strays


def run_tests(session: Session) -> bool:
    request = session.request
    # Once, though the runner may be started again.
    if not request["skip"] and request.get("plant"):
        from .audit import plant

        plant(session)
    if not request["skip"] and request.get("falsify"):
        from .falsify import instrument

        instrument(session)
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
