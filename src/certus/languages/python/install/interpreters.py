"""Finds the CPython interpreters on this machine, and chooses one for a project."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from certus.core.errors import Blocked, UsageError
from certus.host.storage.folders import data_home

# The probe is written for Python 3.9, so it cannot run on an older one.
OLDEST_MINOR = 9
_QUERY = (
    "import json,os,platform,sys;"
    "print(json.dumps([sys.implementation.name,platform.python_version().rstrip('+'),"
    "os.path.realpath(getattr(sys,'_base_executable',sys.executable)),sys.base_prefix]))"
)
_OF_THE_VERSION = re.compile(r"Python ?(version|[<>]|ABI)|no (usable )?wheels|Failed to build")


@dataclass(frozen=True)
class Interpreter:
    version: Version
    executable: Path
    # Bound into the sandbox, since the shims that usually lead here do not work inside.
    prefix: Path

    @property
    def minor(self) -> str:
        return f"{self.version.major}.{self.version.minor}"

    @property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys([self.prefix, self.prefix.resolve()]))


def _candidates() -> list[tuple[int, Path]]:
    """Returns the minor version and path of each likely interpreter, newest first."""
    home = Path.home()
    managers = [
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv", "versions"),
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data_home() / "uv/python"),
        data_home() / "mise/installs/python",
        home / ".asdf/installs/python",
    ]
    folders = [
        Path(sys.base_prefix, "bin"),
        *(Path(each) for each in os.get_exec_path() if os.path.isabs(each) and "shims" not in each),
        *(each for manager in managers for each in sorted(manager.glob("*/bin"), reverse=True)),
    ]
    if tools := os.environ.get("RUNNER_TOOL_CACHE"):  # Where a GitHub runner keeps its Pythons.
        builds = sorted(Path(tools).glob("Python/*/*/bin"), reverse=True)
        folders += [each for each in builds if "freethreaded" not in each.parent.name]
    found = {
        path.resolve(): int(match[1])
        for folder in folders
        if os.access(folder, os.R_OK | os.X_OK)
        for path in folder.glob("python3.*")
        if (match := re.fullmatch(r"python3\.(\d+)", path.name))
    }
    pairs = [(minor, path) for path, minor in found.items() if minor >= OLDEST_MINOR]
    return sorted(pairs, key=lambda pair: -pair[0])


@cache
def _query(path: Path) -> Interpreter | None:
    """Starts an interpreter to learn about it. Returns None unless it is a working CPython."""
    try:
        done = subprocess.run([path, "-I", "-S", "-c", _QUERY], capture_output=True, timeout=20)
        name, version, executable, prefix = json.loads(done.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return (
        Interpreter(Version(version), Path(executable), Path(prefix)) if name == "cpython" else None
    )


def installed(minors: Sequence[int] | None = None) -> Iterator[Interpreter]:
    """Yields the interpreters, newest first. Each is started only when it is reached."""
    for minor, path in _candidates():
        if (minors is None or minor in minors) and (interpreter := _query(path)):
            yield interpreter


def named(version: str) -> Interpreter | None:
    """Returns the interpreter with a version such as 3.12 or 3.12.4, if it is installed."""
    match = re.fullmatch(r"3\.(\d+)(\.\d+)?", version)
    if not match or int(match[1]) < OLDEST_MINOR:
        raise UsageError(
            f"{version} is not a Python version that certus can run",
            f"name CPython 3.{OLDEST_MINOR} or later, such as 3.12",
        )
    fitting = installed([int(match[1])])
    return next((each for each in fitting if not match[2] or str(each.version) == version), None)


def choose(
    asked: str | None, pinned: str | None, required: SpecifierSet, newest_listed: int | None
) -> Interpreter:
    """Returns the interpreter asked for, else the pinned one, else the newest that is supported."""
    if asked:
        if interpreter := named(asked):
            return interpreter
        raise Blocked(f"Python {asked} is not installed", f"install it: uv python install {asked}")
    minors = sorted({minor for minor, _ in _candidates()}, reverse=True)
    if newest_listed is None and not required:
        # The project names no version, so it most likely runs on the one that runs certus.
        newest_listed = sys.version_info.minor
    order = [minor for minor in minors if minor <= (newest_listed or minor)]
    order += [minor for minor in reversed(minors) if minor not in order]
    if pin := re.match(r"3\.(\d+)", pinned or ""):
        order.insert(0, int(pin[1]))
    for minor in order:
        found: Iterable[Interpreter] = installed([minor])
        if pinned:  # Sorting starts every one of them.
            found = sorted(found, key=lambda each: str(each.version) != pinned)
        for interpreter in found:
            if not interpreter.version.is_prerelease and interpreter.version in required:
                return interpreter
    raise Blocked(
        f"no installed Python fits the project's requires-python ({required})",
        f"install one: uv python install '{required}'",
    )


def others_to_try(failed: Interpreter, cause: str, required: SpecifierSet) -> list[Interpreter]:
    """Returns the interpreters on which an install that failed for this cause may work.

    A package may need a newer one, or have neither a wheel nor working source for one so new.
    """
    if not _OF_THE_VERSION.search(cause):
        return []
    own, wants_newer = failed.version.minor, bool(re.search(r"Python ?>", cause))
    minors = {minor for minor, _ in _candidates() if minor != own and (minor > own) == wants_newer}
    found = (
        next((each for each in installed([minor]) if each.version in required), None)
        for minor in sorted(minors, key=lambda each: abs(each - own))
    )
    return list(filter(None, found))
