"""The twins of a JavaScript project, with what the search and the type checker need of them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from certus.core.change.spans import Span
from certus.core.change.symbols import Role
from certus.core.evidence import causes
from certus.core.evidence.inspection import TypeCheck, TypeRun
from certus.core.evidence.search import Found, Seed, Seeds, Subject
from certus.core.evidence.test_runs import function_of
from certus.core.values import SIDES, Side
from certus.core.verdict.claim import Pin
from certus.host.once import Once
from certus.host.workspace import Workspace
from certus.languages.javascript import rewriting
from certus.languages.javascript.inputs.grammar import JavaScriptInputSyntax
from certus.languages.javascript.node_project import NodeProject
from certus.languages.javascript.search import edits, pins, recording, written_calls
from certus.languages.javascript.search.from_signatures import SignatureSeeds, callers_of
from certus.languages.javascript.search.public_names import PublicNames
from certus.languages.javascript.search.settings import Loading, loading_of
from certus.languages.javascript.search.worker import Worker
from certus.languages.javascript.testing import NodeSuite
from certus.languages.javascript.types import checking, compiler
from certus.languages.protocol import Progress, SeedRequest, TestRequest

# A version counts as hung if its tests take this many seconds a file.
RERUN_SECONDS = 30.0


class SearchableSuite(NodeSuite):
    """Adds `protocol.Searchable` and `protocol.Typed` to the twins, which describe its methods."""

    def __init__(self, project: NodeProject, workspace: Workspace) -> None:
        super().__init__(project, workspace)
        self._node_project = project
        self._public = {side: PublicNames(project, side) for side in SIDES}
        self._loading, self._types = Once[Loading](), Once[compiler.Described]()

    def _described(self, side: Side) -> compiler.Described:
        project = self._node_project
        changed = [p for p in project.changed if project.role_of(p) in (Role.SOURCE, Role.CONFIG)]
        if not project.has_types:
            return compiler.Described()
        return self._types(side, partial(compiler.describe, self._pair[side], changed))

    def record(self, side: Side, request: SeedRequest, seed: int, progress: Progress) -> Seeds:
        project, public = self._node_project, self._public[side]
        symbols = callers_of(public, request.subjects)
        words = {word for each in symbols for word in each.name.split(".")} - {
            "default",
            "constructor",
        }
        recorded = recording.record(self._pair[side], public, request, words)
        if side == "base":
            return recorded
        known = {each.program for each in recorded.seeds}
        tests = [
            path for path in project.test_files if not pins.is_for_pins(path.rpartition("/")[2])
        ]
        more = [
            *written_calls.in_intent(public, request.intent),
            *written_calls.in_documents(public, project.trees, words),
            *(e for e in written_calls.in_tests(public, tests, words) if e.program not in known),
            *SignatureSeeds(public, self._described(side).declarations).of(
                symbols, request.subjects
            ),
        ]
        return recorded.model_copy(update={"seeds": (*recorded.seeds, *more)})

    def syntax(self, subjects: Sequence[Subject]) -> JavaScriptInputSyntax:
        # A call is valid if it was on BASE, whose callers exist. HEAD's types judge what is new.
        declarations = [self._described(side).declarations for side in SIDES] if subjects else []
        return JavaScriptInputSyntax(subjects, self._public, declarations)

    @contextlib.contextmanager
    def caller(
        self, side: Side, watch: Mapping[str, Sequence[Span]], seeds: Sequence[Seed]
    ) -> Iterator[Worker]:
        twin = self._pair[side]
        loading = self._loading(side, partial(loading_of, twin))
        with (
            twin.copy() as folder,
            contextlib.closing(Worker(twin, folder, loading, watch)) as worker,
        ):
            yield worker

    def edits(self, paths: Sequence[str]) -> list[causes.Edit]:
        return edits.list_edits(self._node_project.trees, paths)

    def without_edits(
        self, paths: Sequence[str], undone: Sequence[causes.Edit]
    ) -> dict[str, bytes]:
        return edits.without_edits(self._node_project.trees, paths, undone)

    @contextlib.contextmanager
    def rerunning(
        self, request: TestRequest, seed: int
    ) -> Iterator[Callable[[Mapping[str, bytes]], bool]]:
        seconds = min(request.seconds_per_test, RERUN_SECONDS)
        wide = self.widened(request).model_copy(update={"seconds_per_test": seconds})
        wanted = set(map(function_of, request.only or ()))

        def passed(sources: Mapping[str, bytes]) -> set[str]:
            unchecked = {path: rewriting.unchecked(path, each) for path, each in sources.items()}
            run = self._pair["head"].launch(wide, unchecked).tally.as_run()
            return {test for test in run.passed if function_of(test) in wanted}

        on_head = set(self.run_tests("head", request, seed).passed)
        yield lambda sources: bool(on_head) and on_head <= passed(sources)

    def pin(self, found: Found) -> Pin | None:
        return pins.pin_for(found, self._node_project)

    def check_types(self, paths: Sequence[str], seconds: float) -> TypeCheck:
        # BASE's scripts say how to check, so that a change cannot switch the check off.
        commands = checking.commands(self._pair["base"], paths) or checking.commands(
            self._pair["head"], paths
        )

        def check(side: Side) -> tuple[TypeRun, ...]:
            return tuple(
                checking.run_checker(self._pair[side], cwd, words, seconds)
                for cwd, (words, _) in commands.items()
            )

        head = check("head")
        base = check("base") if any(each.errors or each.failure for each in head) else ()
        sides = {side: self._described(side).declarations for side in SIDES}
        failed = {path for side in SIDES for path in self._described(side).failed}
        return TypeCheck(
            base=base,
            head=head,
            is_scripted=any(is_scripted for _, is_scripted in commands.values()),
            undescribed=tuple(sorted(failed)),
            declarations=tuple(checking.changed_declarations(sides, self._public["base"])),
        )
