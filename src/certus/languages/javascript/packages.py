"""Reads package.json: dependencies, workspaces, and the names that the entry points offer."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from certus.host.git import Tree
from certus.languages.javascript import syntax
from certus.languages.javascript.index import EVERY, Export, exports

# The keys of package.json that list what a package needs when it is used.
RUNTIME = ("dependencies", "optionalDependencies", "peerDependencies")
# Those that hold the settings of a test runner.
RUNNER_KEYS = ("jest", "mocha")
_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
# A folder of built files, whose sources are likely to be in `src`.
_BUILT = re.compile(r"(dist|lib|build|out)(/(esm?|cjs))?/")


@dataclass(frozen=True)
class Manifest:
    """The package.json in one folder of a commit."""

    tree: Tree
    folder: str

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, "package.json")

    @cached_property
    def parsed(self) -> dict[str, Any] | None:
        """Its contents, or None if it is missing or is not a JSON object."""
        try:
            return dict(json.loads(self.tree.text(self.path)))
        except (ValueError, TypeError, RecursionError):
            return None

    @property
    def data(self) -> dict[str, Any]:
        """Its contents. They are empty if it cannot be read, which installing will report."""
        return self.parsed or {}

    def table(self, key: str) -> dict[str, str]:
        """Returns the object under a key, such as `scripts`, or an empty one."""
        found = self.data.get(key)
        return {k: str(v) for k, v in found.items()} if isinstance(found, dict) else {}

    @property
    def needs(self) -> set[str]:
        """The names of all its dependencies, including those for development."""
        return {name for key in (*RUNTIME, "devDependencies") for name in self.table(key)}

    @cached_property
    def _patterns(self) -> list[str]:
        """The globs for its workspace's members, from itself and from pnpm-workspace.yaml."""
        listed = self.data.get("workspaces")
        listed = listed.get("packages") if isinstance(listed, dict) else listed
        of_pnpm = self.tree.text(posixpath.join(self.folder, "pnpm-workspace.yaml"))
        block = re.search(r"(?ms)^packages:(.*?)(?=^\w|\Z)", of_pnpm)
        found = re.findall(r"[!\w*.][\w*./@-]*", re.sub("#.*", "", block[1])) if block else []
        return [*found, *map(str, listed if isinstance(listed, list) else ())]

    def has_member(self, folder: str) -> bool:
        """Says whether a folder is a member of this package's workspace."""
        own = posixpath.relpath(folder or ".", self.folder or ".")
        matching = [each for each in self._patterns if matches(each.removeprefix("!"), own)]
        return bool(matching) and not any(each.startswith("!") for each in matching)

    @property
    def entries(self) -> list[str]:
        """The files that its users load, which a build may have yet to make."""
        named = _strings([self.data.get(key) for key in ("main", "module", "exports", "source")])
        paths = (
            posixpath.normpath(each) for each in named if not re.search(r"\.(d\..?ts|json)$", each)
        )
        return list(dict.fromkeys(paths))

    @property
    def sources_of_entries(self) -> list[str]:
        """The source file behind each entry point, or none at all if any cannot be found."""

        def source_of(entry: str) -> str | None:
            # What is built may be committed too, and is not where changes are made.
            places = [_BUILT.sub("src/", entry, count=1), entry, _BUILT.sub("", entry, count=1)]
            # A bundle is made from the main module, whatever it is called.
            own = str(self.data.get("name")).rpartition("/")[2]
            if re.match(rf"(bundle|index|{re.escape(own)})\b", posixpath.basename(entry)):
                is_main = re.fullmatch(r"(dist|build)/((es\w*|cjs|umd)/)?[^/]*", entry)
                places += [str(self.data.get("source") or "src/index")] if is_main else []
            return next(
                filter(None, (resolve(self.tree, self.path, f"./{e}") for e in places)), None
            )

        found = [source_of(each) for each in self.entries]
        return list(filter(None, found)) if all(found) else []


def _strings(value: object) -> Iterator[str]:
    """Yields every string in a JSON value, however deep, apart from keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def matches(glob: str, path: str) -> bool:
    """Says whether a path matches a glob, which may use `*`, `**` and `{a,b}`."""
    pieces = re.split(r"(\*\*/?|\*|\{[^{}]*\})", posixpath.normpath(glob))
    special = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*"}
    pattern = "".join(
        f"({'|'.join(map(re.escape, each[1:-1].split(',')))})"
        if each.startswith("{")
        else special.get(each, re.escape(each))
        for each in pieces
    )
    return bool(re.fullmatch(pattern, path))


def resolve(tree: Tree, importer: str, specifier: str) -> str | None:
    """Returns the file that a relative import names, or None.

    TypeScript may call a `.ts` file `.js`.
    """
    path = posixpath.normpath(
        posixpath.join(posixpath.dirname(importer), specifier.partition("?")[0])
    )
    stems = (re.sub(r"\.[cm]?jsx?$", "", path), posixpath.normpath(f"{path}/index"))
    tried = [path, *(stem + suffix for stem in stems for suffix in _SUFFIXES)]
    return next((each for each in tried if each in tree), None)


class Offered:
    """Says whether a name in a file is public, that is, offered by the package's entry points.

    A package with no entry point that can be found offers all that it exports.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._tree, self._entries = manifest.tree, manifest.sources_of_entries
        self._exports: dict[str, list[Export]] = {}

    def __call__(self, path: str, name: str) -> bool:
        if self._entries:
            return name in self._reached[path]
        return any(name in (each.local, each.name) for each in self._of(path)) and name[:1] != "_"

    def _of(self, path: str) -> list[Export]:
        if path not in self._exports:
            source = self._tree.read_all([path])[path] if syntax.CODE.fullmatch(path) else b""
            self._exports[path] = list(exports(syntax.parse(path, source)))
        return self._exports[path]

    @cached_property
    def _reached(self) -> dict[str, set[str]]:
        """By file, the names that the entry points export, directly or through other modules."""
        found: dict[str, set[str]] = defaultdict(set)
        waiting = [(path, EVERY) for path in self._entries]
        for path, wanted in waiting:
            for each in self._of(path):
                if EVERY not in (wanted, each.name) and wanted != each.name:
                    continue
                found[path] |= {each.name, each.local}
                onward = wanted if each.name == EVERY else each.local
                is_own = each.source and each.source.startswith(".")
                source = resolve(self._tree, path, each.source or "") if is_own else None
                if source and (source, onward) not in waiting:
                    waiting.append((source, onward))
        return found
