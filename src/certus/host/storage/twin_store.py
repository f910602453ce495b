"""Keeps checkouts from one job to the next and from one run to the next.

A kept checkout is never trusted: whatever was altered since it was written is removed before it is
used. One that is in use lies in the run's own folder, so a killed run leaves none half made.
"""

import contextlib
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from certus.host.budget import Clock
from certus.host.stamped_folder import FOLDER, Contents, StampedFolder
from certus.host.storage import cache
from certus.host.storage.folders import cache_folder, remove

# How long a copy lies idle before it is used again. The kernel ends a sandbox's last processes a
# moment after the sandbox itself, and they must not write to the next job's files.
REST_SECONDS = 0.3
# A checkout with fewer paths is written in less time than it takes to keep it.
LEAST_PATHS = 100
# What one run may leave in the cache, so that a huge repository does not push out environments.
MOST_BYTES = 1000 * 10**6
# How the name of a committed file's content starts. No other file outlasts a run, since what a
# build or a test wrote may hold a secret.
COMMITTED = "committed "

_NOTES = TypeAdapter(dict[str, tuple[str, str]])


@dataclass(frozen=True)
class _Idle:
    """A copy that no job is using."""

    copy: StampedFolder
    original: Path
    since: float


class TwinStore:
    """The checkouts of one run, and the copies of them in which jobs run.

    With no sandbox a test may leave a process behind, so then no folder is used twice.
    """

    def __init__(self, scratch: Path, is_sandboxed: bool) -> None:
        self._scratch, self._is_sandboxed = scratch, is_sandboxed
        self._lock = threading.Lock()
        self._checkouts: dict[Path, StampedFolder] = {}
        # The contents of each folder that has been copied, by its path and inode.
        self._originals: dict[tuple[Path, int], Contents] = {}
        self._idle: list[_Idle] = []
        # The entries of the cache that earlier runs left for this repository.
        self._kept: list[Path] = []

    @contextlib.contextmanager
    def between_runs(self, repository: Path, clock: Clock) -> Iterator[None]:
        """Takes up the checkouts that earlier runs left, and leaves this run's for later ones."""
        place = cache_folder() / "twins"
        prefix = cache.hash_of([cache.own_hash(), repository])[-24:]
        if self._is_sandboxed:
            self._kept = list(place.glob(f"{prefix}*"))
        yield
        room = MOST_BYTES if self._is_sandboxed else 0
        for folder in [*self._checkouts.values(), *(each.copy for each in self._idle)]:
            if room > 0 and len(folder.notes) >= LEAST_PATHS and not clock.is_past(0):
                with contextlib.suppress(OSError):
                    room -= self._keep(folder, place, prefix)

    @contextlib.contextmanager
    def checking_out(self, target: Path, contents: Contents) -> Iterator[None]:
        """Gives `target` as much of these contents as is kept. The block must write the rest."""
        folder = self._spare(target)
        folder.keep_only(contents)
        yield
        folder.note(contents)
        self._checkouts[target] = folder

    @contextlib.contextmanager
    def copy(self, original: Path, target: Path) -> Iterator[None]:
        """Makes `target` a clean copy of `original` for the block. That must not change again."""
        original = original.resolve()
        identity = original, original.stat().st_ino
        if identity not in self._originals:
            known = self._checkouts.get(original) or StampedFolder(original)
            self._originals[identity] = known.contents()
        copy = self._rested(original) or self._spare(target)
        copy.move(target)
        copy.mirror(original, self._originals[identity])
        yield
        # Not after an error, which may have left a process running.
        if self._is_sandboxed and target.exists():
            copy.move(self._new_folder() / "tree")
            with self._lock:
                self._idle.append(_Idle(copy, original, time.monotonic()))
        else:
            remove(target)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch, prefix=""))

    def _rested(self, original: Path) -> StampedFolder | None:
        """Takes a copy that has been idle for long enough, of this original if there is one."""
        with self._lock:
            ready = [each for each in self._idle if each.since <= time.monotonic() - REST_SECONDS]
            if not ready:
                return None
            chosen = max(ready, key=lambda each: each.original == original)
            self._idle = [each for each in self._idle if each is not chosen]
            return chosen.copy

    def _spare(self, target: Path) -> StampedFolder:
        """Puts an earlier run's checkout at `target`, or else an empty folder."""
        for entry in self._kept:
            # Another job or run may have taken it, or it may be damaged.
            with contextlib.suppress(OSError, ValidationError):
                if entry.stat().st_mtime <= time.time() - REST_SECONDS:
                    own = entry.rename(self._new_folder() / "kept")
                    notes = _NOTES.validate_json((own / "notes").read_bytes())
                    return StampedFolder((own / "tree").rename(target), notes)
        target.mkdir()
        return StampedFolder(target)

    def _keep(self, folder: StampedFolder, place: Path, prefix: str) -> int:
        """Moves a folder's committed files into the cache, and returns their size."""
        committed = {
            path: content
            for path, (_, content) in folder.notes.items()
            # JSON cannot hold a name that is not text.
            if (content == FOLDER or content.startswith(COMMITTED)) and path.isprintable()
        }
        folder.keep_only(committed)
        entry = self._new_folder()
        folder.move(entry / "tree")
        (entry / "notes").write_bytes(_NOTES.dump_json(folder.notes))
        place.mkdir(exist_ok=True)
        entry.rename(place / f"{prefix}-{entry.name}")
        return folder.size
