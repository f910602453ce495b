"""Reports which of the project's functions a worker ran, so that other edits can be ignored."""

from __future__ import annotations

import inspect
import mmap
from types import CodeType

from ..session import Session


class FunctionsRun:
    """Reports each function once, by its file and first line, however many forks run it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Whether to report. Importing always counts, and the host says which batches do.
        self.is_on = True
        # Shared with the forks: the functions that have been reported, each between newlines.
        self._reported = mmap.mmap(-1, 2**20)

    def note(self, path: str, code: CodeType) -> None:
        """Reports code that is about to run, unless it is the body of a module or a class."""
        if self.is_on and code.co_flags & inspect.CO_OPTIMIZED:
            self._report(path, code.co_firstlineno)

    def lose_track(self) -> None:
        """Reports that code runs unseen, so that any function may have run."""
        self._report("", 0)

    def _report(self, path: str, line: int) -> None:
        entry, reported = f"\n{path!a} {line}\n".encode(), self._reported
        end = reported.find(b"\0", 0)
        if reported.find(entry, 0, end) < 0:
            self._session.say("ran", path=path, detail=line)
            if end + len(entry) < len(reported):
                reported[end : end + len(entry)] = entry
