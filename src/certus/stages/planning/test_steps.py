"""Makes the steps that run tests.

Claims that need the same run get an identical step, which the executor runs once. "Old" tests are
BASE's, and "changed" tests are those that the change adds or edits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import JsonValue

from certus.core.change.spans import Span
from certus.core.change.symbols import Role, TestSelection
from certus.core.oracles.testing import new_tests
from certus.core.oracles.testing.regression import REPEATS
from certus.core.plans.plan import Reference, Step
from certus.core.values import Side, Value
from certus.languages.protocol import Overlay, TestRequest
from certus.stages.analysis.analyze import Analysis
from certus.stages.analysis.graph import is_version
from certus.stages.analysis.test_edits import TestEdits, edits_of

# A test that takes longer is taken to hang. A small budget lowers the limit.
MOST_SECONDS_PER_TEST = 120.0

# Later attempts cost more, and are made only for a claim that the first leaves open.
Attempt = Literal["first", "whole-suite", "repeats", "base-repeats", "whole-repeats", "search"]


def step(id: str, capability: str, side: Side | Literal["both"], inputs: Value) -> Step:
    """Returns a step, with the inputs that differ from their defaults."""
    given: dict[str, JsonValue] = inputs.model_dump(mode="json", exclude_defaults=True)
    return Step(id=id, capability=capability, side=side, inputs=given)


def take(source: Step, field: str) -> Reference:
    """Returns a reference to one field of an earlier step's evidence."""
    return Reference(step=source.id, select=f"$.{field}")


@dataclass(frozen=True)
class TestSteps:
    """Makes the test steps of the project at `root`."""

    analysis: Analysis
    root: str
    budget: float

    @property
    def seconds_per_test(self) -> float:
        # A hang is confirmed by a second run, so one must fit in the budget several times.
        return min(MOST_SECONDS_PER_TEST, self.budget / 5)

    @cached_property
    def changed(self) -> tuple[Span, ...]:
        """The statements to watch: the changed ones, and those in debt, which a test may pay."""
        spans = [span for each in self.analysis.graph.changes for span in each.spans]
        return tuple(dict.fromkeys([*spans, *self.analysis.debts.spans]))

    @property
    def selection(self) -> TestSelection:
        return self.analysis.selections.get(self.root, TestSelection())

    @cached_property
    def _overlays(self) -> dict[Side, Overlay]:
        """For each side, the files to lay over the other side so that it has this side's tests."""
        index = self.analysis.index
        project = index.projects.get(self.root)
        sides: tuple[Side, Side] = ("base", "head")
        return {
            side: project.overlay(index.files, side) if project else Overlay() for side in sides
        }

    @cached_property
    def edits(self) -> TestEdits:
        return edits_of(self.analysis.index, self.root, self.selection)

    @cached_property
    def _has_traffic(self) -> bool:
        project = self.analysis.index.projects.get(self.root)
        return project is not None and project.may_declare_boundaries()

    def request(self, tests: Side, on: Side, only: Sequence[str] | None = None) -> TestRequest:
        """Returns a request to run the tests of the side `tests` on the source of `on`."""
        index, graph = self.analysis.index, self.analysis.graph
        gone = [
            *(each.word for each in graph.gone),
            *(m.rpartition(".")[2] for m in graph.gone_modules),
        ]
        lacking = graph.added_words if on == "base" else tuple(sorted(set(gone)))
        return TestRequest(
            overlay=self._overlays[tests] if tests != on else Overlay(),
            only=None if only is None else tuple(only),
            doctests=self.selection.doctests if tests == "head" else (),
            absent=lacking if tests != on else (),
            sources=tuple(file.path for file in index.having(Role.SOURCE)),
            seconds_per_test=self.seconds_per_test,
        )

    def _run(
        self,
        id: str,
        tests: Side,
        on: Side,
        *,
        changed_only: bool = False,
        list_only: bool = False,
        trace: bool = False,
        watch: bool = False,
        repeat: int = 0,
        **references: Reference,
    ) -> Step:
        """Returns a step that runs one side's tests. `references` are inputs from other steps."""
        index = self.analysis.index
        files = self.selection.files if changed_only else None
        is_first = on == "head" and (watch or changed_only)
        narrowed = {
            "list_only": list_only,
            "files": files if self.root in index.projects or "files" in references else (),
            "skip": self.selection.untouched if changed_only else (),
            "trace": trace,
            "traffic": is_first and self._has_traffic,
            "watch": self.changed if watch or (trace and on == "head") else (),
            "watch_files": tuple(f.path for f in index.having(Role.DATA, Role.CONFIG, Role.DOCS)),
        }
        made = step(id, "run-tests", on, self.request(tests, on).model_copy(update=narrowed))
        return made.model_copy(update={"references": references, "repeat": repeat})

    @property
    def hooks(self) -> tuple[str, ...]:
        """The changed files, such as a conftest.py, that act on a test without being imported."""
        return self._overlays["base"].hooks

    def under_old_hooks(self, subject: str, tests: Sequence[str]) -> Step:
        """Returns the step that runs these tests on HEAD, with BASE's copies of the hooks."""
        overlay = Overlay(paths=self.hooks)
        inputs = self.request("head", "head", tests).model_copy(update={"overlay": overlay})
        return step(f"the tests of {subject} under BASE's hooks", "run-tests", "head", inputs)

    @property
    def head(self) -> Step:
        """The step that runs the changed tests on HEAD."""
        return self._run("changed tests on HEAD", "head", "head", changed_only=True, trace=True)

    @property
    def control(self) -> Step:
        """The step that runs the changed tests on BASE, where a fix's test must fail."""
        return self._run("changed tests on BASE", "head", "base", changed_only=True, trace=True)

    def reproduction(self, whole_suite: bool) -> dict[str, Step]:
        """Returns, by role, the steps that show a test failing on BASE and passing on HEAD.

        With `whole_suite`, that test may be one that the change does not touch.
        """
        head, control = self.head, self.control
        if whole_suite:
            control = self._run("every test on BASE", "head", "base")
            head = self._run(
                "red tests on HEAD", "head", "head", trace=True, only=take(control, "failed")
            )
        turned = {"expected": take(head, "passed"), "settled": take(control, "passed")}

        def again(side: Side) -> Step:
            id = f"deciding tests again on {side.upper()}"
            return self._run(
                id,
                "head",
                side,
                trace=True,
                repeat=1,
                expected=turned["expected"],
                settled=turned["settled"],
            )

        return {
            "head": head,
            "control": control,
            "head_again": again("head"),
            "control_again": again("base"),
        }

    @property
    def old_on_head(self) -> Step:
        return self._run("BASE's tests on HEAD", "base", "head", watch=True)

    @property
    def old(self) -> Step:
        return self._run("listing BASE's tests", "base", "base", list_only=True)

    def _rerun_unpassed(self, id: str, on: Side, expected: Reference) -> Step:
        """Returns a step for the old tests that failed on HEAD, or are `expected` and unpassed."""
        return self._run(
            id,
            "base",
            on,
            trace=on == "head",
            repeat=1,
            only=take(self.old_on_head, "failed"),
            expected=expected,
            settled=take(self.old_on_head, "passed"),
        )

    @property
    def old_on_base(self) -> Step:
        return self._rerun_unpassed("unpassed tests on BASE", "base", take(self.old, "collected"))

    def regression(self, attempt: Attempt) -> dict[str, Step]:
        """Returns, by role, the steps that show whether the change broke an old test."""
        steps = {
            "old_on_head": self.old_on_head,
            "old": self.old,
            "old_on_base": self.old_on_base,
            # Only tests that pass on BASE are worth a traced run.
            "old_again": self._rerun_unpassed(
                "unpassed tests again on HEAD", "head", take(self.old_on_base, "passed")
            ),
            "head": self.head,
            "control": self.control,
        }
        for role, (side, number) in REPEATS.items():
            if attempt == "whole-repeats":
                id = f"BASE's tests on {side.upper()}, run {number}"
                # The repeat number picks the random seed, and `whole_again` already uses 2.
                steps[role] = self._run(id, "base", side, repeat=number + 1)
            elif attempt in ("repeats", f"{side}-repeats"):
                steps[role] = self._run(
                    f"broken tests on {side.upper()}, run {number}",
                    "base",
                    side,
                    repeat=number,
                    expected=take(self.old_on_base, "passed"),
                    settled=take(steps["old_again"], "passed"),
                )
        if attempt in ("whole-suite", "whole-repeats"):
            steps["whole_on_base"] = self._run("BASE's tests on BASE", "base", "base")
            steps["whole_again"] = self._run("BASE's tests again on HEAD", "base", "head", repeat=2)
            if self.selection and any(map(is_version, self.analysis.graph.changes)):
                steps["whole_of_head"] = self._run("HEAD's tests on HEAD", "head", "head")
        return steps

    def new_tests(self, attempt: Attempt) -> dict[str, Step]:
        """Returns, by role, the steps that show whether the changed tests pass."""
        # Failing tests are repeated in whole files and untraced, so that neither their order nor
        # our tracing can be the cause.
        failing = take(self.head, "failing_files")
        repeats = {
            role: self._run(
                f"failing files on HEAD, run {number}", "head", "head", repeat=number, files=failing
            )
            for role, number in new_tests.REPEATS.items()
        }
        return {
            **(repeats if attempt == "repeats" else {}),
            "head": self.head,
            "failing_again": self._run(
                "failing files again on HEAD", "head", "head", repeat=1, files=failing
            ),
            "old": self.old,
            "old_on_base": self.old_on_base,
        }
