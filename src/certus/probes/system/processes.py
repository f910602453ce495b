"""Starts the processes of a running system, and tells how they fare."""

from __future__ import annotations

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import time
from typing import Any

from .start_stores import last_error, listens
from .store_snapshots import Log

TRACEBACK = "Traceback (most recent call last):\n"
_OF_ENVIRONMENT = re.compile(
    r"ConnectionRefusedError|Connect(ion)?Error|gaierror|Network is unreachable|Connection refused"
    r"|ProxyError|RemoteDisconnected|ConnectionResetError"
    r"|Read-only file system|PermissionError|ImproperlyConfigured|UndefinedValueError"
    r'|pydantic_settings|(<frozen os>|/os\.py)", line \d+, in __getitem__|: (command )?not found$',
    re.MULTILINE,
)


def is_of_environment(output: str, request: dict[str, Any]) -> bool:
    """Whether the output shows a missing package, setting or service, which a recipe could give."""
    missing = re.search(r"No module named '?(\w+)", last_error(output))
    is_foreign = missing and missing[1] not in request["packages"]
    return bool(is_foreign or _OF_ENVIRONMENT.search(output))


def fault_in(output: str, request: dict[str, Any], otherwise: str = "") -> dict[str, object]:
    """Describes the error in a process's output. `otherwise` is added if it has no traceback."""
    error = last_error(output)
    if TRACEBACK not in output:
        error = ": ".join(filter(None, [otherwise, error]))
    # With no migrations to run, nothing says how the tables come to be there.
    no_table = not request["prepare"] and re.search(r"no such table|UndefinedTable", error)
    return {"error": error, "of_environment": bool(no_table) or is_of_environment(output, request)}


def spawn(
    command: str | list[str],
    env: dict[str, str],
    out: Any,
    err: Any,
    given: Any = subprocess.DEVNULL,
) -> Any:
    """Starts a command in a process group of its own, so that `end` can reach its children."""
    shell = isinstance(command, str)
    return subprocess.Popen(
        command, shell=shell, env=env, stdin=given, stdout=out, stderr=err, start_new_session=True
    )


def end(process: subprocess.Popen[bytes]) -> None:
    """Ends a process group with SIGKILL, which nothing can ignore. Its data is not needed."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _is_busy(path: str) -> bool:
    """Whether the thread with this file of statistics is busy. One that has ended is not."""
    with contextlib.suppress(OSError, IndexError), open(path, "rb", buffering=0) as file:
        return file.read(512).rpartition(b")")[2].split()[0] in b"RD"
    return False


def is_anything_busy() -> bool:
    """Whether any other process is running or waiting for a disk.

    The sandbox shows no process but this twin's.
    """
    # This is polled after every call, and `glob` would cost more than most requests do.
    own = str(os.getpid())
    for process in os.listdir("/proc"):
        if process.isdigit() and process != own:
            with contextlib.suppress(OSError):
                threads = os.listdir(f"/proc/{process}/task")
                if any(_is_busy(f"/proc/{process}/task/{each}/stat") for each in threads):
                    return True
    return False


def wait_for_quiet(polls: int, seconds: float) -> bool:
    """Waits until nothing is busy `polls` times in a row. Returns False if time runs out first."""
    deadline, calm = time.monotonic() + seconds, 0
    while (calm := 0 if is_anything_busy() else calm + 1) < polls:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


class Participant:
    """One long-running process of the system, such as a web server or a queue worker."""

    def __init__(self, name: str, request: dict[str, Any], env: dict[str, str]) -> None:
        self._request, self.given = request, request["participants"][name]
        self.port: int | None = request["ports"].get(name)
        self._env = {**env, **({"PORT": str(self.port)} if self.port else {}), **self.given["env"]}
        self.log = Log(f"/tmp/.certus-{name}.log")

    def start(self) -> dict[str, object] | None:
        """Starts it and waits until it is ready. Returns its fault if it never is."""
        app, seconds = self.given["app"], self.given["seconds"]
        served = [sys.executable, "-m", f"{__package__}.app_server", app, str(self.port)]
        self.process = spawn(self.given["command"] or served, self._env, self.log, self.log)
        deadline, output = time.monotonic() + seconds, ""
        while True:
            is_ready = self._is_ready(output)
            code = self.process.poll()
            output += self.log.read_new()
            if code is not None:
                return fault_in(output, self._request, f"it exited with {code}")
            if is_ready:
                return None
            if time.monotonic() > deadline:
                end(self.process)
                return fault_in(output, self._request, f"it was not ready after {seconds:g} s")
            time.sleep(0.01)

    def _is_ready(self, output: str) -> bool:
        """Whether it is ready: by its port, and a path that answers or a text that it printed."""
        ready = self.given["ready"] or ""
        if self.port and not listens(self.port):
            return False
        if not ready.startswith("/"):
            return ready in output if ready or self.port else wait_for_quiet(25, 1)
        connection = http.client.HTTPConnection("localhost", self.port, timeout=2)
        with (
            contextlib.closing(connection),
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            connection.request("GET", ready)
            return connection.getresponse().status < 400
        return False

    def restart(self) -> None:
        end(self.process)
        self.start()
