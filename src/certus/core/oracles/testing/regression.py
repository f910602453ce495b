"""Nothing else broke: BASE's tests, under BASE's configuration, still pass on HEAD's source."""

from certus.core.change.spans import Span
from certus.core.evidence.test_runs import Red, TestRun, Why, by_function, file_of, function_of
from certus.core.oracles.testing.broken_tests import (
    UNNAMED,
    BrokenTests,
    Removals,
    Rewrites,
    Ruling,
)
from certus.core.oracles.testing.dropped_tests import Scope, retired
from certus.core.oracles.testing.exits import Exits, judge_exits
from certus.core.oracles.testing.old_test_runs import OldTestRuns, Standing
from certus.core.values import SIDES, Value, counted, listed
from certus.core.verdict.claim import AGAIN, Difference, Finding, Judgement, Outcome, Retry

# Findings to list, so that a suite with many old failures does not swamp the verdict.
MOST_FINDINGS = 50
# The roles of the repeats, each with its side and number. With four more runs on each side, a
# test that is a coin toss refutes one run in two thousand.
REPEATS = {f"{side}_{number}": (side, number) for side in SIDES for number in range(2, 6)}
# The kinds of failure that a repeat may show to be flaky.
MAY_BE_CHANCE = (Why.ASSERTION, Why.EXCEPTION, Why.OWN, Why.CRASH)
_CUT_OFF = "ran out of time on BASE, and may pass there with a larger --budget"


class Parameters(Value):
    # The changed statements.
    changed: tuple[Span, ...]
    removals: Removals
    # None in the plans of version 1, which let any rewritten expectation stand.
    rewrites: Rewrites | None = None
    scope: Scope
    # Whether the language shows which statements and calls a test runs.
    covered: bool = True
    # Whether a short budget lowered the time that each test gets.
    hurried: bool = False


def nothing_else_broke(
    given: Parameters,
    old: TestRun,
    old_on_head: TestRun,
    old_on_base: TestRun,
    old_again: TestRun,
    head: TestRun,
    control: TestRun,
    whole_on_base: TestRun | None = None,
    whole_again: TestRun | None = None,
    whole_of_head: TestRun | None = None,
    **repeats: TestRun,
) -> Judgement:
    """Judges whether every test that passes on BASE still passes on HEAD, or has an excuse.

    `old` lists BASE's tests, and `old_on_head` runs them on HEAD's source. Those that did not pass
    there ran on BASE (`old_on_base`) and once more on HEAD (`old_again`). `head` and `control` are
    the change's own tests on HEAD and on BASE.

    The other runs come only with a retry. `whole_on_base` and `whole_again` run the whole suite on
    BASE and on HEAD. Where they are given, the `repeats` are of the whole suite too.
    `whole_of_head` runs HEAD's own tests, where the change gives a new version number.
    """
    no_baseline = _no_baseline(given, old, old_on_head, old_on_base)
    if no_baseline and no_baseline.outcome is Outcome.BLOCKED:
        return no_baseline
    runs = OldTestRuns(
        () if no_baseline else old.collected,
        old_on_head,
        old_on_base,
        old_again,
        whole_on_base,
        whole_again,
        [(REPEATS[role][0], run) for role, run in repeats.items()],
    )
    review = _Review(given, old, runs, head, control, whole_of_head)
    review.sort_tests()

    whole = runs.whole_runs
    exits = judge_exits(old, whole["head"], whole["base"], head, given.scope, review.excused > 0)
    unchecked = old_on_head.left_out | head.left_out | exits.unchecked
    findings = [
        *(Finding(kind="unchecked", subject=name, message=why) for name, why in unchecked.items()),
        *review.findings,
        *retired(given.scope, old_on_head, head),
        *exits.findings,
        *dict.fromkeys(each.declared for each in review.rulings if each.declared),
    ]
    # Old failures go last, so that they are the first to be cut.
    kept = _capped(sorted(findings, key=lambda finding: finding.kind == "old-failure"))

    if review.broken or exits.broken:
        return _refuted(review, exits, kept)
    if review.doubts or exits.doubts:
        return _in_doubt(review, exits, kept)
    return no_baseline or _passed(review, unchecked, kept)


class _Review:
    """Sorts the old tests that do not simply pass on HEAD into broken, doubtful and excused."""

    def __init__(
        self,
        given: Parameters,
        old: TestRun,
        runs: OldTestRuns,
        head: TestRun,
        control: TestRun,
        whole_of_head: TestRun | None,
    ) -> None:
        self.runs = runs
        self._pass_in_heads_suite = set(whole_of_head.passed if whole_of_head else ())
        self._given, self._head = given, head
        self._excuses = BrokenTests(given.removals, given.rewrites, head, control, given.covered)
        self._still_there = by_function(runs.first.run.collected)
        # BASE's files that yield other tests on HEAD, and so name them after the product's data.
        unlisted = self._still_there.keys() - by_function(old.collected) if old.collected else ()
        self._retitled = set(map(file_of, unlisted))
        self._unofficial = set(old.unofficial)
        # Tests that are marked as expected to fail, yet pass on BASE and not on HEAD.
        self._lapsed: list[str] = []
        # Tests that refute the claim, each with its failure.
        self.broken: dict[str, Red] = {}
        # Tests that make it inconclusive, each with the rest of a sentence about it.
        self.doubts = {
            path or "the test session": _CUT_OFF
            for path, red in old.uncollected.items()
            if given.hurried and red.why is Why.TIMEOUT
        }
        self.findings = [_old_failure(path, red) for path, red in old.uncollected.items()]
        self.rulings: list[Ruling] = []
        # Whether runs of the whole suite, or repeats, could settle one of the doubts.
        self.wants_whole_suite = False
        self.wants_repeats = False

    @property
    def excused(self) -> int:
        """The number of old tests that the change rightly updates or removes."""
        return sum(each.kind not in ("old-failure", "flaky") for each in self.findings)

    @property
    def mostly_fails(self) -> bool:
        """Whether more tests and files fail on both sides than pass. Version 1 did not ask."""
        failing = sum(each.kind == "old-failure" for each in self.findings)
        return self._given.rewrites is not None and failing > len(self.runs.first.run.passed)

    @property
    def rewritten(self) -> tuple[Difference, ...]:
        """The rewritten expectations that a reviewer has approved, or would have to."""
        return tuple(each.difference for each in self.rulings if each.difference)

    def sort_tests(self) -> None:
        """Fills in `broken`, `doubts`, `findings` and `rulings`."""
        for test in self.runs.ids:
            self._sort(test)
        self._allow_for_flaky_cases()

    def _sort(self, test: str) -> None:
        runs = self.runs
        standing, flips = runs.standing(test)
        red = runs.again.red(test) or runs.first.red(test)
        if test in runs.quarantined and runs.first.skipped(test) and not red:
            self._quarantined(test, standing)
        elif standing == "never-passed" and red and test not in self._unofficial:
            self._never_passed(test, red)
        elif standing == "unsettled":
            self.wants_whole_suite = True
            self.doubts[test] = "has no steady outcome on both sides"
        elif standing == "flaky":
            self._flaky(test, on_both_sides=len(flips) == len(SIDES))
        elif standing == "broke":
            # Run alone, such a test fails for want of the others, which says nothing of the change.
            needs_others = bool(
                self._given.rewrites and runs.base.red(test) and runs.first.red(test)
            )
            self._broke(test, runs.first.red(test) if needs_others else red, needs_others)

    def _may_run_the_change(self, test: str) -> bool:
        trace, given = [self.runs.again.trace(test)], self._given
        return not given.covered or any(s.on_import or s.reached(trace) for s in given.changed)

    def _quarantined(self, test: str, standing: Standing) -> None:
        if standing == "broke" and (self._may_run_the_change(test) or not self._given.changed):
            self._lapsed.append(test)
        elif standing != "never-passed":
            message = "is marked as expected to fail, and passes only at times"
            self.findings.append(Finding(kind="flaky", subject=test, message=message))

    def _never_passed(self, test: str, red: Red) -> None:
        is_mended = self._given.scope.may_alter(test) and test not in self._head.failed
        on_base = self.runs.base.red(test)
        if self._given.hurried and on_base and on_base.why is Why.TIMEOUT:
            self.doubts[test] = _CUT_OFF
        elif self.runs.fails_anew(test) and not is_mended:
            self.doubts[test] = f"fails the runner on HEAD, as it does not on BASE: {red.error}"
        else:
            self.findings.append(_old_failure(test, red))

    def _flaky(self, test: str, on_both_sides: bool) -> None:
        if self._may_run_the_change(test) and not on_both_sides:
            self.doubts[test] = "runs the changed code, and passes only some of the time"
            self.wants_repeats = True
        self.findings.append(Finding(kind="flaky", subject=test, message="passes only at times"))

    def _broke(self, test: str, red: Red | None, needs_others: bool) -> None:
        """Sorts a test that passes on BASE and, on HEAD, fails, is skipped or is gone."""
        if red and (doubt := self._other_cause(test, red)):
            self.doubts[test] = doubt
            return
        gone = not red and not self.runs.first.skipped(test)
        if gone and (function_of(test) in self._still_there or file_of(test) in self._retitled):
            ruling = self._excuses.for_lost_case(test)
        elif red and needs_others and test in self._head.reds and self._given.scope.may_alter(test):
            ruling = self._excuses.for_untried_version(test, red, test in self._pass_in_heads_suite)
        else:
            ruling = self._excuses.rule(test, red, self.runs.again.trace(test))
        self.rulings.append(ruling)
        if ruling.excuse:
            self.findings.append(ruling.excuse)
        elif ruling.doubt or test in self._unofficial:
            self.doubts[test] = ruling.doubt or "is a documented example that no longer holds"
        else:
            fate = "it is no longer collected" if gone else "it is now skipped"
            self.broken[test] = red or Red(why=Why.EXCEPTION, error=fate)

    def _other_cause(self, test: str, red: Red) -> str | None:
        """Returns why a failure on HEAD may be no fault of the change, if there is a reason."""
        if red.why is Why.TIMEOUT and test in self.runs.base.run.slow:
            return "is slow on BASE and ran out of time on HEAD"
        if not self._given.changed and red.why is not Why.ASSERTION and test in self._head.passed:
            # With no code changed, the likeliest cause is a new release of a test tool.
            return f"fails with HEAD's dependencies until it is edited: {red.error}"
        return None

    def _allow_for_flaky_cases(self) -> None:
        """Holds a case less against the change if another case of its test function is flaky.

        A race can fail one case many times running, while another case shows that it is there.
        """
        racy = {function_of(each.subject) for each in self.findings if each.kind == "flaky"}
        for test in [each for each in self.broken if function_of(each) in racy]:
            error = self.broken.pop(test).error
            self.doubts[test] = f"fails on HEAD, but another of its cases is flaky: {error}"
            self.wants_repeats = True
        for test in (each for each in self._lapsed if function_of(each) not in racy):
            doubt = "is marked as expected to fail, yet passes on BASE and never on HEAD"
            self.doubts[test] = doubt
            self.wants_repeats = True


def _refuted(review: _Review, exits: Exits, findings: tuple[Finding, ...]) -> Judgement:
    """Returns the judgement when a test or a runner passes on BASE and fails on HEAD."""
    failures = review.broken | exits.broken
    test, red = next(iter(failures.items()))
    others = f", as do {len(failures) - 1} more" if len(failures) > 1 else ""
    return Judgement(
        outcome=Outcome.REFUTED,
        reason=f"{test} passes on BASE and not on HEAD{others}",
        shown=tuple(f"{test}: {red.error}" for test, red in list(failures.items())[:5]),
        next_step=red.command or AGAIN,
        findings=findings,
        cause=_retry_to_confirm(review.broken, review.runs),
    )


def _retry_to_confirm(broken: dict[str, Red], runs: OldTestRuns) -> Retry | None:
    """Returns the repeats that are still needed to rule out that these tests are flaky."""
    again = runs.again
    ran = set(again.run.collected)
    # A test that is gone, or whose file does not load, is not so by chance.
    may_be_flaky = (t in ran or (again.red(t) and not again.run.load_error(t)) for t in broken)
    if runs.has_repeats_on_head or not all(may_be_flaky):
        return None
    # Each run of a hang takes long, so only BASE's side of it is repeated.
    if not runs.whole and any(red.why is Why.TIMEOUT for red in broken.values()):
        return None if runs.has_repeats else Retry.NEEDS_REPEATS_ON_BASE
    return Retry.NEEDS_REPEATS


def _in_doubt(review: _Review, exits: Exits, findings: tuple[Finding, ...]) -> Judgement:
    """Returns the judgement when nothing plainly broke, but not everything is accounted for."""
    cause: Retry | None = None
    if (review.wants_whole_suite or exits.wants_runs) and not review.runs.whole:
        cause = Retry.NEEDS_WHOLE_SUITE
    elif (review.wants_repeats or exits.wants_runs) and not review.runs.has_repeats_on_head:
        cause = Retry.NEEDS_REPEATS
    reason = f"{counted(len(review.doubts), 'old test')} could be neither confirmed nor excused"
    remedy = "make each pass, or expect the new result of the same call"
    if waiting := [each for each in review.rewritten if each.mark == "unexplained"]:
        way = f"have a reviewer approve {waiting[0].id}"
        if UNNAMED in review.doubts.get(waiting[0].call, ""):
            way = f"name the function that changes in the commit message, or {way}"
        remedy = f"mend the code so that the old test passes. If the change is wanted, {way}; then"
    elif not review.doubts:
        reason, remedy = f"{listed(exits.doubts)} fails on HEAD", "make it end without error"
    doubts = review.doubts | exits.doubts
    return Judgement(
        outcome=Outcome.INCONCLUSIVE,
        reason=reason,
        shown=tuple(f"{name} {why}" for name, why in list(doubts.items())[:5]),
        next_step=f"{remedy}: {AGAIN}",
        findings=findings,
        differences=review.rewritten,
        cause=cause,
    )


def _passed(review: _Review, unchecked: dict[str, str], findings: tuple[Finding, ...]) -> Judgement:
    """Returns the judgement when nothing broke.

    It is partial if some tests are `unchecked`, or if most pass on neither side.
    """
    passed, total = len(review.runs.first.run.passed), len(review.runs.ids)
    reason = f"{passed:,} of BASE's {counted(total, 'test')} passed on HEAD"
    if review.excused:
        reason += f", and {review.excused} changed or went with the code: see the findings"
    if review.mostly_fails:
        unchecked = {"most of them": "fail on BASE too, in this environment", **unchecked}
    if unchecked:
        return Judgement(
            outcome=Outcome.PARTIAL,
            reason=f"{reason}, but {listed(f'{name} {why}' for name, why in unchecked.items())}",
            next_step="check it by hand, or say how the tests run in a recipe: certus init",
            findings=findings,
            differences=review.rewritten,
        )
    return Judgement(
        outcome=Outcome.PROVED, reason=reason, findings=findings, differences=review.rewritten
    )


def _no_baseline(
    given: Parameters, old: TestRun, old_on_head: TestRun, old_on_base: TestRun
) -> Judgement | None:
    """Returns a judgement if BASE has no test that passes, or its tests could not be listed.

    Zero failures among tests that never ran must not read as a pass.
    """
    if old.finished and (old_on_head.passed or old_on_base.passed):
        return None
    reds = {**old.uncollected, **old_on_base.uncollected, **old_on_base.reds}
    faults = [f"{place or 'the test session'}: {red.error}" for place, red in reds.items()]
    faults += [f"{each.runner}: {each.error}" for each in old.complaints]
    faults += [f"{name} {why}" for name, why in old_on_head.left_out.items()]
    if faults or not old.finished:
        return Judgement(
            outcome=Outcome.BLOCKED,
            reason=": ".join(["BASE's own tests do not run in this environment", *faults[:1]]),
            next_step="say what the tests need in a recipe: certus init",
        )
    return Judgement(
        outcome=Outcome.PARTIAL,
        reason="BASE has no tests that run, so the rest of its behaviour is unchecked",
        next_step=f"if it has some, say how to run them (certus init), then: {AGAIN}",
    )


def _old_failure(test: str, red: Red) -> Finding:
    message = f"does not pass on BASE either, and is not held against the change: {red.error}"
    return Finding(kind="old-failure", subject=test, message=message)


def _capped(findings: list[Finding]) -> tuple[Finding, ...]:
    """Returns the first `MOST_FINDINGS` findings, and one that counts any that remain."""
    if len(findings) <= MOST_FINDINGS:
        return tuple(findings)
    message = f"{len(findings) - MOST_FINDINGS:,} more like these are in the run's evidence"
    return (*findings[:MOST_FINDINGS], Finding(kind="more", subject="old tests", message=message))
