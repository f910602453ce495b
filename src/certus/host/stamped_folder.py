"""A folder whose files are known without being read, so that only those that differ are written.

Looking at every file of a checkout costs far less than copying and deleting it.
"""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from certus.host.storage.folders import remove

# For each path in a folder, a name that stands for what is there and nothing else.
Contents = Mapping[str, str]
# The name of any folder as git makes it.
FOLDER = "folder"


def _stamp(status: os.stat_result) -> str:
    """Returns a file's size, and then more that changes with it. No process can set its ctime."""
    if stat.S_ISDIR(status.st_mode):
        return f"0 {status.st_mode}"
    return f"{status.st_size} {status.st_mode} {status.st_ino} {status.st_ctime_ns}"


@dataclass
class StampedFolder:
    """A folder, with the stamp that each path had when its content was known."""

    path: Path
    # The stamp and the content's name, by path.
    notes: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The bytes in the files that have notes."""
        return sum(int(stamp.partition(" ")[0]) for stamp, _ in self.notes.values())

    def move(self, target: Path) -> None:
        """Moves the folder, which leaves the stamps of all that is in it as they are."""
        self.path.chmod(0o755)
        self.path = self.path.rename(target)

    def contents(self) -> Contents:
        """Returns what is in the folder. A path with no true note gets a name of its own."""
        found = {}
        for path, status in self._walk(""):
            stamp = _stamp(status)
            noted, content = self.notes.get(path, ("", ""))
            found[path] = content if noted == stamp else f"unknown {stamp}"
        return found

    def keep_only(self, wanted: Contents) -> None:
        """Removes each path that is not wanted, holds something else, or was altered."""
        notes, self.notes = self.notes, {}
        for path, status in self._walk(""):
            # What is in a read-only folder could not be put right.
            is_locked = stat.S_ISDIR(status.st_mode) and not status.st_mode & stat.S_IWUSR
            if notes.get(path) == (_stamp(status), wanted.get(path)) and not is_locked:
                self.notes[path] = notes[path]
            else:
                remove(self.path / path)

    def note(self, written: Contents) -> None:
        """Takes down the stamps of paths that have just been given these contents."""
        self.notes = {
            path: (_stamp(status), written[path])
            for path, status in self._walk("")
            if path in written
        }

    def mirror(self, original: Path, contents: Contents) -> None:
        """Makes the folder a copy of `original`, whose `contents()` these are."""
        self.keep_only(contents)
        missing = [path for path in contents if path not in self.notes]
        folders = []
        for path in missing:
            source, target = f"{original}/{path}", f"{self.path}/{path}"
            if stat.S_ISDIR(os.lstat(source).st_mode):
                os.mkdir(target)
                folders.append((source, target))
            else:
                shutil.copy2(source, target, follow_symlinks=False)
        # Last, since a folder may be read-only.
        for source, target in folders:
            shutil.copymode(source, target)
        for path in missing:
            self.notes[path] = _stamp(os.lstat(f"{self.path}/{path}")), contents[path]

    def _walk(self, below: str) -> Iterator[tuple[str, os.stat_result]]:
        """Yields each path with its status, parents first. The caller may remove it."""
        for name in os.listdir(f"{self.path}/{below}"):
            status = os.lstat(whole := f"{self.path}/{below}{name}")
            yield below + name, status
            if stat.S_ISDIR(status.st_mode) and os.path.lexists(whole):
                yield from self._walk(f"{below}{name}/")
