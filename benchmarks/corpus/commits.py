"""The lists of labelled commits, and the verdicts that have been saved for them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Commit = dict[str, Any]
Saved = dict[str, Any]


def read_lists(paths: Sequence[Path]) -> list[Commit]:
    lines = (line for path in paths for line in path.read_text("utf-8-sig").splitlines())
    return [json.loads(line) for line in lines if line.strip()]


def saved(folder: Path, commit: Commit, stage: str = "") -> Saved | None:
    """The verdict in `folder` on this commit. `stage` is `.pinned` or `.other` for a second one."""
    file = folder / f"{commit['id']}{stage}.json"
    return json.loads(file.read_text("utf-8")) if file.is_file() else None


def is_accepted(verdict: Saved) -> bool:
    return verdict["verdict"] in ("proved", "partial")


def unexplained(verdict: Saved) -> list[dict[str, Any]]:
    return [each for each in verdict["differences"] if each.get("mark") == "unexplained"]
