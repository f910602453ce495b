"""Works out how a user of the package would import each of its names."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from certus.core.change.symbols import Role
from certus.core.values import Side
from certus.languages.javascript import syntax
from certus.languages.javascript.index import EVERY, Export, exports
from certus.languages.javascript.node_project import NodeProject
from certus.languages.javascript.packages import resolve

# The file and the name under which a module exports something.
Exported = tuple[str, str]


def import_line(path: str, name: str, local: str) -> str:
    """Returns the statement by which an input imports a name. Its path starts at the root."""
    clause = {"default": local, EVERY: f"* as {local}", local: f"{{ {local} }}"}
    return f"import {clause.get(name, f'{{ {name} as {local} }}')} from {json.dumps(f'./{path}')};"


@dataclass(frozen=True)
class PublicNames:
    """The exports of one side, each with the entry point that offers it.

    An input imports a name from the entry point, so it still runs if the definition has moved. In
    a package with no known entry point, every module counts as one.
    """

    project: NodeProject
    side: Side

    @cached_property
    def _exports(self) -> dict[str, list[Export]]:
        tree = self.project.trees[self.side]
        sources = tree.read_all(self.project.having(Role.SOURCE, tree))
        return {path: list(exports(syntax.parse(path, each))) for path, each in sources.items()}

    def _passed_on_from(self, path: str, export: Export) -> str | None:
        """Returns the file of the project from which a module passes an export on, if any."""
        if export.source is None or not export.source.startswith("."):
            return None
        return resolve(self.project.trees[self.side], path, export.source)

    @cached_property
    def _entries(self) -> list[str]:
        """The manifests' entry points, and each module that one offers whole, as a namespace."""
        manifests = self.project.manifests(self.side)
        entries = [path for each in manifests for path in each.sources_of_entries]
        # The list grows as it is read, since a namespace may hold others.
        for entry in entries:
            for _, (path, name) in self._offers(entry):
                own = (e for e in self._exports.get(path, ()) if (e.name, e.local) == (name, EVERY))
                wholes = (self._passed_on_from(path, each) for each in own)
                entries += [each for each in wholes if each and each not in entries]
        return entries

    def is_entry(self, path: str) -> bool:
        named = self.project.manifest_of(self.project.trees[self.side], path).sources_of_entries
        return not named or path in self._entries

    def _offers(self, path: str, above: Sequence[str] = ()) -> Iterator[tuple[str, Exported]]:
        """Yields each name that a module exports, once for each export that leads to it."""
        for each in self._exports.get(path, ()) if path not in above else ():
            source = self._passed_on_from(path, each)
            inner = list(self._offers(source, (*above, path))) if source else []
            if each.name == EVERY:
                # `module.exports = require(…)` passes on the default too, and `export *` does not.
                for name, origin in (e for e in inner if e[0] != "default" or self.is_common(path)):
                    yield from ((name, (path, name)), (name, origin))
                continue
            wanted = "default" if each.local == EVERY else each.local
            yield each.name, (path, each.name)
            yield from ((each.name, origin) for name, origin in inner if name == wanted)

    @cached_property
    def table(self) -> dict[str, dict[str, Exported]]:
        """For each public export, by its file and name: the entry point and the name there."""
        found: dict[str, dict[str, Exported]] = defaultdict(dict)
        for entry in self._entries:
            for name, (path, own) in self._offers(entry):
                found[path].setdefault(own, (entry, name))
        for path in self._exports.keys() - set(self._entries):
            for each in self._exports[path] if self.is_entry(path) else ():
                if not each.name.startswith("_"):
                    found[path].setdefault(each.name, (path, each.name))
        return dict(found)

    def is_public(self, path: str, name: str) -> bool:
        own = self.table.get(path, {})
        return name in own or (name in (EVERY, "default") and self.is_entry(path))

    def is_common(self, path: str) -> bool:
        """Says whether a file is a CommonJS module, which has no `import` or `export` statement."""
        text = self.project.trees[self.side].text(path)
        return path.endswith("js") and not re.search(r"(?m)^(import|export)\b[^(.]", text)

    def importing(self, path: str, local: str) -> tuple[str, str] | None:
        """Returns the import of a top-level definition, and its name there. None if it has none."""
        own = [e.name for e in self._exports.get(path, ()) if e.local == local and not e.source]
        if not own:
            return None
        offered = self.table.get(path, {})
        name = next((each for each in own if each in offered), own[0])
        entry, name = offered.get(name, (path, name))
        stem = re.sub(r"\W", "_", posixpath.basename(path).partition(".")[0])
        spelt = name if name != "default" else local if local != "default" else f"{stem}Module"
        return import_line(entry, name, spelt), spelt

    @cached_property
    def by_name(self) -> dict[str, str]:
        """The import of each public name, for code such as an example that has none."""
        found: dict[str, str] = {}
        for path, own in sorted(self.table.items()):
            for each in self._exports.get(path, ()):
                if each.name in own and (made := self.importing(path, each.local)):
                    found.setdefault(made[1], made[0])
        return found
