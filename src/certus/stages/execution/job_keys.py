"""Works out what a job's evidence depends on, so that a later run can tell if it still holds."""

import json
import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from certus.capabilities import Reuse
from certus.core.change.symbols import Role
from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.file_roles import TEST_FILE
from certus.languages.protocol import Project
from certus.stages.execution.function_bodies import Bodies, bodies_of

# Changed test modules that are looked for in the rest of the tree. Each costs a search of it.
MOST_TEST_FILES = 10


@dataclass(frozen=True)
class JobKeys:
    """Gives the part of a job's cache key that comes from the two commits."""

    trees: Mapping[Side, Tree]
    projects: Mapping[str, Project]

    def of(self, reuse: Reuse, side: Side, inputs: str, parts: Mapping[str, Bodies]) -> object:
        """Returns the key for a job with these inputs, as JSON, or None if it is never reused.

        The files in `parts` count without the bodies of their functions.
        """
        given = json.loads(inputs)
        is_empty = [] in (given.get("only"), given.get("files")) and not given.get("expected")
        if is_empty or reuse is Reuse.NEVER or (reuse is Reuse.ON_BASE and side == "head"):
            return None
        base, head = self.trees["base"], self.trees["head"]
        if reuse is Reuse.UNLESS_PRODUCT_CHANGES:
            # Without subjects the job does nothing, and must not wait for an install.
            has_work = bool(given.get("subjects"))
            return [base.commit, self._without_unused_tests(inputs, parts)] if has_work else None
        overlay = given.get("overlay", {})
        taken_from_head = [*overlay.get("paths", ()), *overlay.get("inline", ())]
        return [
            base.commit,
            head.commit if side == "head" else self._without_source_text,
            [head.entries.get(path) for path in taken_from_head],
        ]

    def parts_outside(self, project: str, own: Collection[str]) -> dict[str, Bodies]:
        """Returns the parts of each source file of a project that changed and is not in `own`."""
        head, owner = self.trees["head"], self.projects[project]
        paths = [p for p in self._changed if p in head and p not in own]
        modules = owner.index(head, [p for p in paths if owner.role_of(p) is Role.SOURCE])
        sources = head.read_all([path for path, module in modules.items() if not module.error])
        return {path: bodies_of(modules[path], source) for path, source in sources.items()}

    @cached_property
    def _changed(self) -> list[str]:
        return self.trees["head"].changed_from(self.trees["base"])

    @cached_property
    def _without_source_text(self) -> list[object]:
        """The changes in HEAD that can affect how BASE is installed and tested.

        A source file counts only by whether it exists, so that editing one keeps BASE's cached
        evidence valid. Any other file counts by its content.
        """
        head = self.trees["head"]

        def is_source(path: str) -> bool:
            return any(each.role_of(path) is Role.SOURCE for each in self.projects.values())

        return [(p, p in head if is_source(p) else head.entries.get(p)) for p in self._changed]

    def _without_unused_tests(self, inputs: str, parts: Mapping[str, Bodies]) -> list[object]:
        """Returns the changes in HEAD, less the test modules that nothing imports."""
        head = self.trees["head"]
        return [
            (path, parts[path].rest if path in parts else head.entries.get(path))
            for path in self._changed
            if path not in self._lone_tests
            or re.search(rf"(from|import) [\w., ]*\b{self._lone_tests[path]}\b", inputs)
        ]

    @cached_property
    def _lone_tests(self) -> dict[str, str]:
        """The changed test modules that no Python file of HEAD names, each with its module name."""
        names = {
            path: name.removesuffix(".py")
            for path in self._changed
            if TEST_FILE.fullmatch(name := posixpath.basename(path))
            if name.removesuffix(".py").isidentifier()
        }
        if len(names) > MOST_TEST_FILES:
            return {}
        grep = self.trees["head"].grep
        return {p: name for p, name in names.items() if {*grep(rf"\b{name}\b", "*.py")} <= {p}}
