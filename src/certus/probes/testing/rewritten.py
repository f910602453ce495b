"""Gives pytest the test modules whose assertions `precompile.py` has already rewritten."""

from __future__ import annotations

import _imp
import importlib.util
import marshal
import sys
from pathlib import Path
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite

_HEADER_BYTES = 16


def offer(folder: str, config: Any) -> None:
    """Has pytest look in this folder, by the hash of a test's source, before it rewrites one.

    Its own compiled files cannot be put in place, since they hold the path of the source.
    """
    read_own = getattr(rewrite, "_read_pyc", None)
    # Before version 5.3, pytest rewrites in another way.
    if not (read_own and hasattr(rewrite, "get_cache_dir")):
        return
    if sys.flags.optimize or config.getini("enable_assertion_pass_hook"):
        return

    def read(source: Any, *rest: Any) -> CodeType | None:
        try:
            name = importlib.util.source_hash(Path(source).read_bytes()).hex()
            content = Path(folder, name).read_bytes()
        except OSError:
            content = b""
        if not content.startswith(importlib.util.MAGIC_NUMBER):
            own: CodeType | None = read_own(source, *rest)
            return own
        code: CodeType = marshal.loads(content[_HEADER_BYTES:])
        vars(_imp)["_fix_co_filename"](code, str(source))
        return code

    vars(rewrite)["_read_pyc"] = read
