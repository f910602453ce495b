"""What leads into the changed code. Each outline is made when it is first needed."""

from collections.abc import Collection
from functools import cache

from certus.core.model import Role, Symbol
from certus.core.outline import Boundary, Outline
from certus.core.values import Side
from certus.stages.index import Index, owner_of


class Boundaries:
    def __init__(self, index: Index, words: Collection[str]) -> None:
        """`words` are the names whose callers the classifier may ask about."""
        self._index, self._words = index, words
        self.near, self.whole, self.new = cache(self._near), cache(self._whole), cache(self._new)

    def _near(self, root: str, side: Side) -> Outline:
        return self._index.every_project[root].outline(side, self._words)

    def _whole(self, root: str) -> Outline:
        project = self._index.every_project.get(root)
        return project.outline("head") if project else Outline()

    def _new(self, root: str) -> list[Boundary]:
        """The routes, commands and flags that the changed source brings."""
        project = self._index.every_project.get(root)
        changed = [file.path for file in self._index.having(Role.SOURCE)]
        if not (project and project.may_declare_boundaries(changed)):
            return []

        def identity(each: Boundary) -> tuple[str, str]:
            return each.name, each.declared.path if each.kind == "flag" else ""

        old = set(map(identity, self.near(root, "base").boundaries))
        return [each for each in self.near(root, "head").boundaries if identity(each) not in old]

    def root_of(self, symbol: Symbol) -> str | None:
        return owner_of(symbol.path, list(self._index.every_project))

    def reaches(self, symbol: Symbol, side: Side = "head") -> bool:
        root = self.root_of(symbol)
        if root is None:
            return True
        if symbol.public and not self._index.every_project[root].may_declare_boundaries():
            return True
        outline = self.near(root, side)
        if symbol.qualified not in outline.units:  # An import, which only offers a name.
            return symbol.public
        return outline.is_reached(symbol.qualified)
