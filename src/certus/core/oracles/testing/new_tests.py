"""Judges whether the tests that a change adds or edits pass on HEAD."""

from certus.core.evidence.test_runs import Outcomes, Red, TestRun, Why, file_of, function_of
from certus.core.oracles.testing.regression import MAY_BE_CHANCE
from certus.core.values import Value, counted, listed
from certus.core.verdict.claim import AGAIN, Finding, Judgement, Outcome, Retry

# The roles of the extra runs that a later round makes to tell a flaky test from a failing one, each
# with its number. `failing_again` is the first repeat.
REPEATS = {f"failing_{number}": number for number in range(2, 6)}


class Parameters(Value):
    # The test functions that the change adds or edits.
    written: tuple[str, ...] = ()


def new_tests_pass(
    given: Parameters,
    head: TestRun,
    failing_again: TestRun,
    old: TestRun,
    old_on_base: TestRun,
    **repeats: TestRun,
) -> Judgement:
    """Judges the change's tests on HEAD. One that fails every time refutes the claim.

    One that is flaky, times out or cannot pass in this environment makes it inconclusive.
    `failing_again` repeats the files that had failures. `old` and `old_on_base` show what already
    failed on BASE, which is not held against the change.
    """
    repeated = Outcomes(failing_again, head.collected)
    on_base = Outcomes(old_on_base, head.collected)
    never_passed = {function_of(test) for test in old_on_base.failed} - {
        function_of(test) for test in old_on_base.passed
    }
    old_load_errors = {red.error for red in old.uncollected.values()}
    failures: dict[str, Red] = {}
    doubts: dict[str, str] = {}
    findings = []
    for test, red in {**head.uncollected, **head.reds}.items():
        name = test or "the test session"
        # As when the runner cannot start, a new file fails to load just as BASE's files do.
        is_old_fault = test in head.uncollected and red.error in old_load_errors
        if on_base.red(test) or old.load_error(test):
            continue  # An old failure, which "nothing else broke" reports.
        if test in head.unofficial:
            message = f"this example, which the project's runner leaves out, fails: {red.error}"
            findings.append(Finding(kind="failing-example", subject=test, message=message))
        elif not repeated.red(test):
            doubts[name] = "fails by itself and not when its whole file is run again"
        elif red.why is Why.RETRIED or any(test in run.passed for run in repeats.values()):
            doubts[name] = "is flaky: it passes only some of the time"
        elif red.why is Why.ENVIRONMENT or function_of(test) in never_passed or is_old_fault:
            doubts[name] = f"cannot pass in this environment: {red.error}"
        elif red.why is Why.TIMEOUT:
            doubts[name] = f"{red.error}, twice"
        else:
            failures[name] = red
    ran = set(map(function_of, head.passed))
    for test in given.written:
        if test not in ran and not failures and (unloaded := head.load_error(test)):
            doubts[test] = f"did not run, since its file does not load: {unloaded.error}"
    for test in head.passed:
        has_failed = any(test in run.reds for run in (failing_again, *repeats.values()))
        if has_failed and function_of(test) in given.written:
            doubts[test] = "is flaky: it passes only some of the time"
    if failures:
        by_chance = all(
            test in head.reds and red.why in MAY_BE_CHANCE for test, red in failures.items()
        )
        return Judgement(
            outcome=Outcome.REFUTED,
            reason=f"{next(iter(failures))} fails on HEAD",
            shown=tuple(f"{test}: {red.error}" for test, red in list(failures.items())[:5]),
            next_step=next(iter(failures.values())).command,
            findings=tuple(findings),
            cause=Retry.NEEDS_REPEATS if by_chance and not repeats else None,
        )
    if doubts or not head.finished:
        return Judgement(
            outcome=Outcome.INCONCLUSIVE,
            reason="some of them neither pass nor plainly fail",
            shown=tuple(f"{test} {doubt}" for test, doubt in list(doubts.items())[:5]),
            next_step=f"make them pass offline and in any order, then: {AGAIN}",
            findings=tuple(findings),
        )
    known = set(old.collected)
    findings += [
        Finding(kind="skipped-test", subject=test, message="is new and did not run")
        for test in head.skipped[:20]
        if test not in known
    ]
    # A test that is allowed to fail says no more than one that was skipped.
    skipped = [t for t in (*head.skipped, *head.quarantined) if function_of(t) in given.written]
    counting = {function_of(test) for test in head.passed if test not in head.quarantined}
    if skipped and counting.isdisjoint(given.written):
        return Judgement(
            outcome=Outcome.PARTIAL,
            reason=f"each of them is skipped here, or allowed to fail: {listed(skipped)}",
            next_step=f"make one run offline, then: {AGAIN}",
            findings=tuple(findings),
        )
    files = {file_of(test) for test in head.passed}
    return Judgement(
        outcome=Outcome.PROVED,
        reason=f"{counted(len(head.passed), 'test')} passed in {counted(len(files), 'file')}"
        if files
        else "none fails",
        findings=tuple(findings),
    )
