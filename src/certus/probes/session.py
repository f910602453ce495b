"""What every probe process needs: the job's request, its report, and whose code a file is.

The report is appended to a file, which subprocesses can share and none can block, unlike a pipe.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any

from .cheap_passwords import cheapen

# Environment variables: the path of the request, the id of the running test (for its
# subprocesses), and the path of the file in which a supervisor names the current call.
REQUEST, CURRENT_TEST, LABEL = "CERTUS_REQUEST", "CERTUS_TEST", "CERTUS_LABEL"
# Whose code a file is: the project's own, its tests', or anyone else's.
PRODUCT, TEST, OTHER = "product", "test", "other"
INPUT = "<input>"  # the file name of a generated input
# Characters kept of a message in the report: enough to recognise an error.
MOST_TEXT = 400

# Taken at import, so that a test which mocks them cannot silence or slow the report.
_write, _encode, _normalise = os.write, json.JSONEncoder().encode, os.path.normpath


class Session:
    """One process's view of a job. `test` is the id of the running test, or empty."""

    def __init__(self) -> None:
        with open(os.environ[REQUEST], encoding="utf-8") as file:
            self.request: dict[str, Any] = json.load(file)
        self.tree: str = self.request["tree"]
        self.cwd = os.getcwd()
        self.test = ""
        self._test_paths = frozenset(self.request["test_paths"])
        self._kinds: dict[str, tuple[str, str]] = {}
        # Appended to, a line at a time, so that workers and subprocesses can share it.
        self._report = os.open(self.request["report"], os.O_WRONLY | os.O_APPEND)

    def say(self, event: str, **fields: object) -> None:
        """Appends one event to the report, as a line of JSON."""
        line = _encode({"event": event, **fields}).encode() + b"\n"
        try:
            _write(self._report, line)
        except OSError:  # A test closed every descriptor.
            self._report = os.open(self.request["report"], os.O_WRONLY | os.O_APPEND)
            _write(self._report, line)

    def begin(self, test: str) -> None:
        """Notes which test is running. If the job traces, the test's subprocesses are told too."""
        self.test = test
        if not self.request["decides"]:
            cheapen()
        if self.request["trace"]:
            os.environ[CURRENT_TEST] = test[:4096].replace("\0", "")

    def relative(self, filename: str) -> str | None:
        """Returns a file's path from the root of the twin, or None if it lies outside."""
        path = _normalise(filename if filename.startswith("/") else f"{self.cwd}/{filename}")
        return path[len(self.tree) + 1 :] if path.startswith(self.tree + "/") else None

    def place(self, filename: str) -> tuple[str, str]:
        """Returns whose code a file is (PRODUCT, TEST or OTHER), and its path in the twin."""
        found = self._kinds.get(filename)
        if found is None:
            path = None if filename.startswith("<") else self.relative(filename)
            if path is None:
                found = (TEST if filename.startswith("<doctest") else OTHER), ""
            else:
                found = (TEST if path in self._test_paths else PRODUCT), path
            self._kinds[filename] = found
        return found

    def kind(self, frame: FrameType) -> str:
        """Returns whose code a frame is running."""
        return self.place(frame.f_code.co_filename)[0]

    def origin(self, thing: object) -> str:
        """Returns whose code a module, class or function is."""
        if not isinstance(thing, ModuleType):
            thing = sys.modules.get(getattr(thing, "__module__", None) or "")
        return self.place(getattr(thing, "__dict__", {}).get("__file__") or "<none>")[0]

    def nearest(self, frame: FrameType | None) -> str:
        """Returns PRODUCT or TEST, whichever is nearest up the stack, or OTHER if neither is."""
        while frame is not None:
            if (kind := self.kind(frame)) != OTHER:
                return kind
            frame = frame.f_back
        return OTHER

    def clean(self, text: str) -> str:
        """Removes this twin's folders from text, so that it reads the same on both sides."""
        text = text.replace(self.tree + "/", "").replace(self.request["folder"], "<twin>")
        return text.encode("utf-8", "backslashreplace").decode()

    def one_line(self, text: str) -> str:
        """Returns the text cleaned, on one line, and cut to `MOST_TEXT` characters."""
        return self.clean(" ".join(text.split()))[:MOST_TEXT]


class ServerSession(Session):
    """The session of a long-lived process, such as a server, that answers many calls.

    Its supervisor names the current call in a shared file, so `test` cannot be set here.
    """

    def __init__(self) -> None:
        import mmap

        with open(os.environ[LABEL], "rb") as file:
            self._label = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        super().__init__()

    @property
    def test(self) -> str:
        return self._label[:].rstrip().decode()

    @test.setter
    def test(self, name: str) -> None:
        pass


@contextlib.contextmanager
def gc_paused() -> Iterator[None]:
    """Pauses the garbage collector while our own modules and the test runner's are imported.

    They leave next to no garbage to look for.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def set_up_frameworks() -> None:
    """Sets Django up, if the project uses it, since its models cannot be imported before that."""
    if settings := os.environ.get("DJANGO_SETTINGS_MODULE"):
        try:
            # A built package leaves out its tests' settings, and its users bring their own.
            if not import_module("importlib.util").find_spec(settings.partition(".")[0]):
                import_module("django.conf").settings.configure()
            import_module("django").setup()
        except Exception as error:
            # Each module that needs it then fails by itself.
            print(error, file=sys.stderr)


def report_strays(session: Session) -> None:
    """Reports each changed module that came from outside this twin, as from an installed copy."""
    for name in session.request["modules"]:
        origin = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if origin and session.relative(os.path.realpath(origin)) is None:
            # A script that shares its name with a standard module is not what was imported.
            standard = origin.startswith(os.path.dirname(os.__file__)) and "-packages" not in origin
            if not standard:
                session.say("stray", path=name, detail=session.clean(origin))


_current: list[Session] = []


def current() -> Session:
    """Returns this process's one session."""
    if not _current:
        _current.append(ServerSession() if LABEL in os.environ else Session())
    return _current[0]
