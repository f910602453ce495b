"""Where the probe's files are. They are copied and run, and never imported here."""

import contextlib
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from certus.core.values import digest
from certus.host.folders import cache_folder
from certus.languages.python.interpreters import Interpreter

PROBES = Path(__file__).resolve().parents[2] / "probes"
PACKAGE = "_certus_probe"


@cache
def _key() -> str:
    sources = sorted(PROBES.glob("*.py"))
    return digest(b"".join(each.name.encode() + each.read_bytes() for each in sources))[-16:]


def compiled(interpreter: Interpreter) -> Path:
    """A copy with its bytecode. No run can write that, so each would otherwise compile afresh."""
    folder = cache_folder() / "probes" / f"{interpreter.version}-{_key()}" / PACKAGE
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, PACKAGE)
            shutil.copytree(PROBES, draft, ignore=shutil.ignore_patterns("__pycache__"))
            command = [
                str(interpreter.executable),
                "-I",
                "-S",
                "-m",
                "compileall",
                "-q",
                str(draft),
            ]
            subprocess.run(command, capture_output=True, check=False)
            with contextlib.suppress(OSError):  # Another run got there first.
                draft.rename(folder)
    return folder
