"""Keeps a generated input from doing harm: a varied path or command may name anything."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# The audit events that change files, each with how many of its first arguments are paths.
_CHANGING = {
    **dict.fromkeys(["os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown"], 1),
    **dict.fromkeys(["os.truncate", "os.utime", "shutil.rmtree", "sqlite3.connect", "open"], 1),
    **dict.fromkeys(["os.rename", "os.link", "os.symlink"], 2),
}
_STARTING = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_REACHING_OUT = (
    *(*_STARTING, "os.kill", "os.killpg"),
    *("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "webbrowser.open"),
    "socket.gethostbyname",
)


def confine(scratch: str, sandboxed: bool, on_start: Callable[[], None]) -> None:
    """Allows file changes only in `scratch`. With no sandbox, refuses processes and sockets too.

    `on_start` is called whenever another program is allowed to start.
    """
    watched = {**_CHANGING, **dict.fromkeys(_STARTING if sandboxed else _REACHING_OUT, 0)}
    inside = os.path.realpath(scratch) + "/"

    def on_audit_event(event: str, args: tuple[Any, ...]) -> None:
        if event not in watched or (event == "open" and not args[2] & _WRITING):
            return
        if sandboxed and event in _STARTING:
            on_start()
        elif not watched[event]:
            raise PermissionError(f"certus does not let a generated input use {event}")
        for path in args[: watched[event]]:
            if isinstance(path, (str, bytes, os.PathLike)):
                real = os.path.realpath(os.fsdecode(path))
                if real != os.devnull and not real.startswith(inside):
                    raise PermissionError("certus lets a generated input write only in its folder")

    sys.addaudithook(on_audit_event)
