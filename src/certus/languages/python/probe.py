"""Where the probe's files are. They are copied and run, and never imported here."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from certus.host.cache import own_hash
from certus.host.folders import cache_folder
from certus.languages.python.interpreters import Interpreter

PROBES = Path(__file__).resolve().parents[2] / "probes"
PACKAGE = "_certus_probe"


def compiled(interpreter: Interpreter) -> Path:
    """A copy with its bytecode. No run can write that, so each would otherwise compile afresh."""
    folder = cache_folder() / "probes" / f"{interpreter.version}-{own_hash()[-16:]}" / PACKAGE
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
