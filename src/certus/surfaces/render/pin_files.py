"""Adds pinned tests to a working tree. A pinned test expects the result that HEAD gave."""

import itertools
import os
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from certus.core.errors import UsageError
from certus.core.verdict.claim import Pin
from certus.host.git import on_disk
from certus.languages.file_roles import TEST_FILE
from certus.languages.javascript.search import pins as javascript_pins
from certus.languages.python.search import pins as python_pins

_VERIFY_AGAIN = "run certus verify again, then certus pin"


@dataclass(frozen=True)
class Placed:
    """Where a pinned test is, and whether it had to be written."""

    path: str
    is_new: bool


def write_pins(root: Path, pins: Sequence[Pin]) -> list[Placed]:
    """Adds each test that is not there yet. Nothing is written if any of them is refused."""
    drafts: dict[Path, bytes] = {}
    placed = [_place(root, pin, drafts) for pin in pins]
    for file, content in drafts.items():
        _replace(file, content)
    return placed


def _place(root: Path, pin: Pin, drafts: dict[Path, bytes]) -> Placed:
    """Finds the first file that has the test or can take it, passing over the user's own."""
    _refuse_strange_path(root, pin.path)
    language = python_pins if pin.path.endswith(".py") else javascript_pins
    if not (fresh := language.with_pin(None, pin)):
        raise UsageError(f"the run's test {pin.name} is damaged", _VERIFY_AGAIN)
    paths = (language.numbered(pin.path, number) for number in itertools.count(1))
    while True:
        file = root / on_disk(path := next(paths))
        if file.is_symlink():
            raise _link_error(path)
        if file not in drafts and not file.exists():
            drafts[file] = fresh
            return Placed(path, is_new=True)
        if file not in drafts and not file.is_file():
            continue
        content = drafts.get(file) or file.read_bytes()
        if language.holds_pin(content, pin):
            return Placed(path, is_new=False)
        if longer := language.with_pin(content, pin):
            drafts[file] = longer
            return Placed(path, is_new=True)


def _refuse_strange_path(root: Path, path: str) -> None:
    """Raises UsageError unless the path is that of a test file inside the repository.

    The path comes from a stored run, which anyone may have made.
    """
    *folders, name = on_disk(path).split("/")
    is_inside = not {each.lower() for each in folders} & {"", ".", "..", ".git"}
    is_test = (
        TEST_FILE.fullmatch(name)
        or python_pins.is_for_pins(name)
        or javascript_pins.is_for_pins(name)
    )
    if not (is_inside and is_test) or "\0" in on_disk(path):
        raise UsageError(
            f"the run names {path}, which is no test file of this repository", _VERIFY_AGAIN
        )
    for depth in range(1, len(folders) + 1):
        folder = root.joinpath(*folders[:depth])
        if folder.is_symlink():
            raise _link_error("/".join(folders[:depth]))
        if folder.exists() and not folder.is_dir():
            raise UsageError(
                f"{folder} is not a folder, so {path} cannot be written", _VERIFY_AGAIN
            )


def _link_error(path: str) -> UsageError:
    return UsageError(
        f"{path} is a symbolic link, and no test is written through one",
        "put a real file or folder in its place, then run certus pin again",
    )


def _replace(file: Path, content: bytes) -> None:
    """Writes the file under another name and renames it, so that it is never half written."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content)
        if file.exists():
            shutil.copymode(file, draft)
        os.replace(draft, file)
    finally:
        draft.unlink(missing_ok=True)
