"""What the benchmarks share: a repository of their own, and a clock."""

import itertools
import subprocess
import textwrap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

# Each run takes another, so that no verdict or result of an earlier one comes from the cache.
SEEDS = itertools.count(int(time.time()) % 10**9)


def commit(repo: Path, message: str, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(textwrap.dedent(text))
    git = ["git", "-C", str(repo), "-c", "user.name=certus", "-c", "user.email=certus@localhost"]
    for args in (
        ["-c", "init.defaultBranch=main", "init", "-q"],
        ["add", "-A"],
        ["commit", "-q", "-m", message],
    ):
        subprocess.run([*git, *args], check=True)


def timed(command: Sequence[str], cwd: Path) -> tuple[float, str]:
    """Seconds, and what it printed."""
    began = time.monotonic()
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    return time.monotonic() - began, done.stdout
