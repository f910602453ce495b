"""Child processes that cannot outlive their caller's interest in them."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from certus.host.clock import Clock

POLL_SECONDS = 0.1
MOST_OUTPUT_BYTES = 512 * 1024 * 1024
KEPT_OUTPUT_BYTES = 16 * 1024


@dataclass(frozen=True)
class Exit:
    code: int | None  # None when we ended it
    output: str  # the last of what it printed

    def last_words(self, lines: int = 4) -> str:
        said = [line.strip() for line in self.output.splitlines() if line.strip()]
        return " ".join(said[-lines:])[-600:]


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    clock: Clock,
    keep_going: Callable[[], bool] = lambda: True,
) -> Exit:
    """Run in a process group of its own, and end the whole group however this returns."""
    clock.check()
    # A file, not a pipe: a grandchild that inherits it cannot keep us waiting.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        code = None
        try:
            while code is None:
                try:
                    code = child.wait(POLL_SECONDS)
                except subprocess.TimeoutExpired:
                    clock.check()
                    if not keep_going() or os.fstat(output.fileno()).st_size > MOST_OUTPUT_BYTES:
                        break
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        output.seek(max(0, os.fstat(output.fileno()).st_size - KEPT_OUTPUT_BYTES))
        return Exit(code, output.read(KEPT_OUTPUT_BYTES).decode(errors="replace"))
