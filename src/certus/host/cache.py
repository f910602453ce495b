"""Folders in the user's cache, each made once and named by all that decides its contents."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from certus.core.values import digest
from certus.host.clock import Clock
from certus.host.folders import cache_folder, locked, remove

_READY = "ready.json"
_T = TypeVar("_T")


def cached_folder(
    kind: str, identity: object, clock: Clock, says: type[_T], fill: Callable[[Path], _T]
) -> tuple[Path, _T]:
    """The folder, and what `fill` said of it when it was made."""
    folder = cache_folder() / kind / digest(json.dumps(identity, sort_keys=True).encode())[-24:]
    note = TypeAdapter(says)
    with locked(folder.with_suffix(".lock"), clock):
        try:
            said = note.validate_json((folder / _READY).read_bytes())
            folder.touch()  # Those that were used last are evicted last.
        except (OSError, ValidationError):
            remove(folder)
            folder.mkdir()
            said = fill(folder)
            # Last, so that work which was killed is never taken for finished.
            (folder / _READY).write_bytes(note.dump_json(said))
    return folder, said
