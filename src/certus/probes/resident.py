"""Imports pytest once, and then runs the probe in a fork for each line on stdin.

Each answer is the fork's exit status. Nothing of the project is imported here, so every fork loads
the source that is on disk at that moment, and none sees what an earlier one did in memory.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import signal
import sys

from .session import Session, gc_paused


def _import_pytest() -> bool:
    """Imports pytest, and says whether that loaded none of the project's own modules."""
    session = Session()
    if session.request["runner"] == "pytest":
        with gc_paused(), contextlib.suppress(Exception):
            for name in importlib.import_module("_pytest.config").default_plugins:
                importlib.import_module(f"_pytest.{name}")
    files = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    return not any(file and session.relative(file) for file in files)


def _run_probe(is_clean: bool) -> None:
    os.setpgid(0, 0)
    for number in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    if not is_clean:
        os.execv(sys.executable, [sys.executable, "-m", str(__package__)])
    importlib.import_module(f"{__package__}.__main__")


def main() -> None:
    is_clean = _import_pytest()
    while os.read(0, 1):
        if not (child := os.fork()):
            try:
                _run_probe(is_clean)
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        os.write(1, b"%d\n" % os.waitstatus_to_exitcode(status))


main()
