"""Runs child processes, and makes sure that they end when their caller is done with them."""

import atexit
import contextlib
import fcntl
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from certus.host import budget
from certus.host.budget import Clock

# How often a wait looks at the clock: often enough for a cancel to feel immediate.
POLL_SECONDS = 0.1
# A process that prints more than this is taken to be in a loop, and is ended before it fills the
# disk.
MOST_OUTPUT_BYTES = 512 * 1024 * 1024
# How much of the end of the output is kept: enough for a long stack trace.
KEPT_OUTPUT_BYTES = 16 * 1024
# The longest answer that is awaited from a `Child`, so that an endless line cannot fill our memory.
MOST_LINE_BYTES = 16 * 1024 * 1024
# The system refuses a much longer wait.
_LONGEST_WAIT = 10**6
# The children that have not been ended yet.
_alive: set[subprocess.Popen[bytes]] = set()
os.register_at_fork(after_in_child=_alive.clear)


@dataclass(frozen=True)
class Exit:
    """How a process ended."""

    code: int | None  # None when we ended it
    output: str  # the last of what it printed

    def last_words(self, lines: int = 4) -> str:
        """Returns the last lines that it printed, as one short line for a message."""
        said = [line.strip() for line in self.output.splitlines() if line.strip()]
        return " ".join(said[-lines:])[-600:]


def captured(
    command: Sequence[str | Path], feed: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs a trusted program for its output, and ends it if the current clock runs out."""
    (clock := budget.current()).check()
    seconds = clock.left if clock.left < _LONGEST_WAIT else None
    try:
        return subprocess.run(
            command, input=feed, env=env, capture_output=True, check=False, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        clock.check()
        raise


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    clock: Clock,
    keep_going: Callable[[], bool] = lambda: True,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    grace: float = 0,
) -> Exit:
    """Runs a command until it exits, `keep_going` returns False, or the clock raises.

    It gets a process group of its own, and the whole group is ended however this returns.

    Given `stdout`, the result's output is stderr alone. Given seconds of `grace`, the group gets
    SIGTERM that long before SIGKILL.
    """
    clock.check()
    # A file, not a pipe: a grandchild that inherits it cannot keep us waiting.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=stdin or subprocess.DEVNULL,
            stdout=stdout or output,
            stderr=output,
            start_new_session=True,
        )
        _alive.add(child)
        code = None
        try:
            with _waiting(child) as wait:
                while (code := wait()) is None:
                    clock.check()
                    if not keep_going() or os.fstat(output.fileno()).st_size > MOST_OUTPUT_BYTES:
                        break
        finally:
            _end(child, grace)
        is_cut = output.seek(max(0, os.fstat(output.fileno()).st_size - KEPT_OUTPUT_BYTES))
        kept = output.read(KEPT_OUTPUT_BYTES).decode(errors="replace")
        # The cut may fall inside a secret, whose other half no mask would know.
        return Exit(code, kept.split(None, 1)[-1] if is_cut and kept.strip() else kept)


@contextlib.contextmanager
def _waiting(child: subprocess.Popen[bytes]) -> Iterator[Callable[[], int | None]]:
    """Yields a function that waits briefly for the child, and returns its exit code or None.

    Popen's own wait sleeps up to 50 ms past the end, which adds up over short commands.
    """
    watched: list[int] = []
    with contextlib.suppress(AttributeError, OSError):  # Only Linux has it.
        watched.append(os.pidfd_open(child.pid))

    def wait() -> int | None:
        select.select(watched, [], [], POLL_SECONDS if watched else POLL_SECONDS / 10)
        return child.poll()

    try:
        yield wait
    finally:
        for descriptor in watched:
            os.close(descriptor)


def _end(child: subprocess.Popen[bytes], grace: float = 0) -> int:
    """Kills the child's whole process group, and returns the child's exit code."""
    try:
        if grace:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(child.pid, signal.SIGTERM)
                child.wait(grace)
    finally:  # An interrupt during the wait must not spare it.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        _alive.discard(child)
    return child.wait()


@atexit.register
def _end_the_rest() -> None:
    """Kills the children of threads that were left behind when their run's budget ran out."""
    for child in _alive.copy():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


class Child:
    """A process that is prompted with a line, and answers in lines."""

    def __init__(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], clock: Clock
    ) -> None:
        clock.check()
        self._clock, self._unread = clock, bytearray()
        self._process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )
        _alive.add(self._process)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        os.set_blocking(self._input.fileno(), False)
        # So that it can work on while we are busy. It is only slower if this is refused.
        with contextlib.suppress(OSError, AttributeError):
            fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, 2**20)

    def prompt(self, line: bytes = b"") -> None:
        """Sends the process one line."""
        with contextlib.suppress(BrokenPipeError):  # The next read finds that it has ended.
            unsent = memoryview(line + b"\n")
            while unsent:
                if unsent := unsent[self._input.write(unsent) or 0 :]:
                    self._clock.check()
                    select.select([], [self._input], [], POLL_SECONDS)

    def line(self, seconds: float) -> bytes | None:
        """Returns the next line that the process prints, waiting up to `seconds`.

        Returns None if it has ended, stays silent for so long, or never ends its line.
        """
        deadline = time.monotonic() + seconds
        while (end := self._unread.find(b"\n")) < 0:
            self._clock.check()
            if time.monotonic() > deadline or len(self._unread) > MOST_LINE_BYTES:
                return None
            if select.select([self._output], [], [], POLL_SECONDS)[0]:
                if not (more := self._output.read(2**20)):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        self._process.wait(min(1, self._clock.left))
                    return None
                self._unread += more
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def end(self) -> int | None:
        """Ends the process group.

        Returns the exit code, or None if the process was still running.
        """
        code = self._process.poll()
        _end(self._process)
        self._input.close()
        self._output.close()
        return code
