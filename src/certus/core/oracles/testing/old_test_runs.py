"""Combines the runs of BASE's tests on both sides, to say what the change did to each test."""

from collections.abc import Sequence
from typing import Literal

from certus.core.evidence.test_runs import Outcomes, Red, TestRun, Why
from certus.core.values import SIDES, Side

# `held`: it passes on HEAD. `never-passed`: it does not pass on BASE either. `broke`: it passes on
# BASE and not on HEAD. `unsettled`: the runs so far cannot tell. `flaky`: it passes only at times.
Standing = Literal["held", "never-passed", "broke", "unsettled", "flaky"]


class OldTestRuns:
    """Every run of BASE's tests, with outcomes looked up by the ids that BASE gives them."""

    def __init__(
        self,
        ids: Sequence[str],
        old_on_head: TestRun,
        old_on_base: TestRun,
        old_again: TestRun,
        whole_on_base: TestRun | None,
        whole_again: TestRun | None,
        repeats: Sequence[tuple[Side, TestRun]],
    ) -> None:
        self.ids = ids
        # The whole suite on HEAD. The tests that did not pass there ran on BASE, and again on HEAD.
        self.first = Outcomes(old_on_head, ids)
        self.base = Outcomes(old_on_base, ids)
        self.again = Outcomes(old_again, ids)
        self.has_repeats = bool(repeats)
        self.has_repeats_on_head = any(side == "head" for side, _ in repeats)
        self._repeated = [(side, Outcomes(run, ids)) for side, run in repeats]
        # The whole suite on BASE, and for a second time on HEAD, if the plan ran those.
        self.whole: tuple[Outcomes, Outcomes] | None = None
        self.whole_runs: dict[Side, list[TestRun]] = {"base": [], "head": [old_on_head]}
        if whole_on_base and whole_again:
            self.whole = Outcomes(whole_on_base, ids), Outcomes(whole_again, ids)
            both = list(zip(SIDES, self.whole, strict=True))
            for side, outcomes in [*both, *self._repeated]:
                self.whole_runs[side].append(outcomes.run)
            if repeats:
                self._repeated += both
        # Only BASE's marks count, so that a change cannot put what it breaks in quarantine.
        on_base = [old_on_base, *self.whole_runs["base"]]
        on_base += [outcomes.run for side, outcomes in self._repeated if side == "base"]
        self.quarantined = {test for run in on_base for test in run.quarantined}

    def standing(self, test: str) -> tuple[Standing, set[Side]]:
        """Returns what became of a test, and the sides on which its outcome varied."""
        standing = self._before_repeats(test)
        if standing not in ("broke", "flaky"):
            return standing, set()
        flips = self._flips(test)
        if standing == "flaky" or _was_retried(test, self.first, self.again):
            flips.add("head")
        return "flaky" if flips else standing, flips

    def fails_anew(self, test: str) -> bool:
        """Says whether a test makes HEAD's runner fail, though BASE's runner does not blame it."""
        first, base = self.first, self.base
        red = first.run.reds.get(test)
        if not (red and first.run.exit_code) or red.why in (Why.ENVIRONMENT, Why.RETRIED):
            return False
        # A test may pass by itself, and fail only within the whole suite.
        on_base = [base, self.whole[0]] if self.whole else [base]
        is_blamed = any(test in each.run.reds and not _was_retried(test, each) for each in on_base)
        return test in base.run.collected and not is_blamed

    def _before_repeats(self, test: str) -> Standing:
        """Returns a test's standing, going by the runs other than the repeats.

        A test may act one way within the suite and another way by itself, so only runs of the
        same extent are compared.
        """
        first, base, again = self.first, self.base, self.again
        if first.passed(test):
            return "held"
        if not again.passed(test):
            if base.passed(test):
                explicit = again.red(test) or again.skipped(test) or again.run.finished
                return "broke" if explicit else "unsettled"
            if (base.red(test) or base.skipped(test)) and _alike(first.red(test), again.red(test)):
                return "never-passed"
        if self.whole is None:
            return "unsettled"
        whole_on_base, whole_again = self.whole
        if not whole_on_base.passed(test):
            known = whole_on_base.red(test) or whole_on_base.skipped(test)
            return "never-passed" if known else "unsettled"
        return "flaky" if whole_again.passed(test) else "broke"

    def _flips(self, test: str) -> set[Side]:
        """Returns the sides on which a test that seemed to break did otherwise when repeated."""
        return {
            side
            for side, outcomes in self._repeated
            if (
                outcomes.passed(test) or _was_retried(test, outcomes)
                if side == "head"
                else outcomes.red(test) or outcomes.skipped(test)
            )
        }


def _was_retried(test: str, *runs: Outcomes) -> bool:
    """Says whether, in any of these runs, the test passed only when the runner tried it again."""
    return any((red := run.red(test)) and red.why is Why.RETRIED for run in runs)


def _alike(one: Red | None, other: Red | None) -> bool:
    """Says whether two failures have the same kind and statement, or neither is a failure."""
    if one is None or other is None:
        return one is other
    return (one.why, one.statement) == (other.why, other.statement)
