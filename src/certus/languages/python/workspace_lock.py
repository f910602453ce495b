"""Tells whether a change to a workspace's uv.lock alters what one member installs."""

import posixpath
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from certus.core.values import Side
from certus.languages.python.install.requirements import within
from certus.languages.python.manifest import Manifest

_Table = Mapping[str, Any]


def unaltered_lock(manifests: Mapping[Side, Manifest]) -> set[str]:
    """Returns the workspace's lock if both sides give this member the same, and else nothing."""
    roots = {each.workspace.root if each.workspace else None for each in manifests.values()}
    if len(roots) > 1 or (root := roots.pop()) is None:
        return set()
    path = within(root, "uv.lock")
    try:
        base, head = (
            _part_for(
                tomllib.loads(each.tree.text(path)), posixpath.relpath(each.root, root or ".")
            )
            for each in manifests.values()
        )
    except (tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):
        return set()  # The install reports what is wrong with it.
    return {path} if base == head else set()


def _part_for(lock: _Table, folder: str) -> object:
    """Returns all in a lock that bears on the member in this folder.

    That is the settings, and the entries that the member or the root's groups lead to.
    """
    entries: list[_Table] = lock["package"]
    local = {e["source"].get("editable") or e["source"].get("virtual"): e for e in entries}
    rules = {key: each for key, each in lock.get("manifest", {}).items() if key != "members"}
    # A root that is not a project itself has no entry, and its groups are among the rules.
    groups = local.get(".", {}).get("dev-dependencies") or rules.get("dependency-groups", {})
    waiting, reached = [local[folder]["name"], *_names_in(groups)], set()
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += [e for entry in entries if entry["name"] == name for e in _needed_by(entry)]
    settings = [lock.get("requires-python"), lock.get("options"), rules, groups]
    return settings, [each for each in entries if each["name"] in reached]


def _needed_by(entry: _Table) -> Iterator[str]:
    """Yields what an entry depends on, under any extra, group or marker."""
    yield from (each["name"] for each in entry.get("dependencies", ()))
    yield from _names_in(entry.get("optional-dependencies", {}))
    yield from _names_in(entry.get("dev-dependencies", {}))


def _names_in(groups: _Table) -> Iterator[str]:
    return (each["name"] for group in groups.values() for each in group)
