"""What a change does to test functions, as far as their source shows."""

from dataclasses import dataclass

from certus.core.change.symbols import Module, Role, Symbol, TestSelection
from certus.core.evidence.test_runs import file_of
from certus.core.oracles.testing.dropped_tests import Scope
from certus.core.values import Side
from certus.stages.analysis.index import Index


@dataclass(frozen=True)
class TestEdits:
    scope: Scope
    # The test functions that are new, or whose code changed.
    written: tuple[str, ...]

    def may_alter(self, function: str) -> bool:
        """Says whether the change may affect what this test function does."""
        files = self.scope.files
        return function not in self.scope.untouched and (
            files is None or file_of(function) in files
        )


def functions_by_id(module: Module | None) -> dict[str, Symbol]:
    """Returns the test functions of a file, each by the id that its runner gives it."""
    return {
        f"{symbol.path}::{name.replace('.', '::')}": symbol
        for name, symbol in (module.symbols.items() if module else ())
        if symbol.kind == "function" and symbol.short.startswith("test")
    }


def edits_of(index: Index, root: str, selection: TestSelection) -> TestEdits:
    """Compares a project's test functions on the two sides, by the hashes of their code."""
    own = [file for file in index.files if file.project == root]
    files = [f for f in own if f.role is Role.TEST or (f.base and f.base.tests)]

    def hashes(side: Side) -> dict[str, str]:
        modules = [(f, module) for f in own if (module := f.base if side == "base" else f.head)]
        return {test: digest for _, each in modules for test, digest in each.tests.items()} | {
            test: symbol.hash
            for file, module in modules
            if file.role is Role.TEST and file.path.endswith(".py")
            for test, symbol in functions_by_id(module).items()
        }

    old, new = hashes("base"), hashes("head")
    arrived = {digest: name for name, digest in new.items() if name not in old}
    moved = {name: arrived[d] for name, d in old.items() if name not in new and d in arrived}
    deleted = [file.path for file in files if not file.on_head]
    scope = Scope(
        files=None if selection.files is None else (*selection.files, *deleted),
        untouched=selection.untouched,
        moved=moved,
    )
    written = [n for n, digest in new.items() if old.get(n) != digest and n not in moved.values()]
    return TestEdits(scope, tuple(written))
