"""Judges a fix or feature by its deciding tests, which are red on BASE and green on HEAD."""

import re
from collections import defaultdict
from itertools import chain

from pydantic import Field

from certus.core.change.spans import Span
from certus.core.evidence.test_runs import Outcomes, Red, TestRun, Trace, Why, file_of, function_of
from certus.core.values import Value, counted, listed
from certus.core.verdict.claim import AGAIN, Finding, Judgement, Outcome, Retry
from certus.core.verdict.pins import is_pinned

# A test that uses one of these can fail an assertion on BASE merely because a name is missing.
_INTROSPECTION = re.compile(r"\b(hasattr|getattr|dir|vars|signature|getsource|__all__|__dict__)\b")


class Parameters(Value):
    subject: str
    # Whether failing on BASE for a missing name counts. That shows that something is new, but never
    # that something is fixed.
    new: bool
    # A passing test must reach one of these statements, or read one of these files.
    targets: tuple[Span, ...]
    files: tuple[str, ...] = ()
    # Whether this is the only part of the change. If not, merely importing it does not show that it
    # mattered.
    alone: bool = True
    # The changed statements, over which coverage is reported.
    changed: tuple[Span, ...]
    added_names: tuple[str, ...]
    # Whether the language shows which statements a test runs.
    covered: bool = True
    # The test functions that the change adds or edits. Each must run, and must not flip.
    written: tuple[str, ...] = ()
    # The new public functions, each with its statements, if no search will call them.
    new_functions: dict[str, tuple[Span, ...]] = Field(default_factory=dict)
    # Whether the change is to source that certus cannot read, and so cannot search or attack.
    is_unread: bool = False


def red_then_green(
    given: Parameters,
    control: TestRun,
    control_again: TestRun,
    head: TestRun,
    head_again: TestRun,
) -> Judgement:
    """Judges whether some test is red on BASE for a reason that counts, and green on HEAD.

    That test must run the changed code, and give the same outcomes when repeated. `control` and
    `head` are the runs of the change's tests on BASE and on HEAD, and the `_again` runs repeat
    them.
    """
    ids = head.collected
    before, before_again = Outcomes(control, ids), Outcomes(control_again, ids)
    after_again = Outcomes(head_again, ids)
    # A memoised function or a shared fixture runs for only the first test that needs it, so
    # coverage is pooled by test function, and over the repeat, which runs only the red tests.
    traces: dict[str, list[Trace]] = defaultdict(list)
    for run in (head, head_again):
        for test in run.passed:
            if test in run.traces:
                traces[function_of(test)].append(run.traces[test])
    reached = {
        function: _reaches(given, pooled, head.on_import) for function, pooled in traces.items()
    }
    on_import = _reaches(given, [], head.on_import)

    proofs: dict[str, Red] = {}
    doubts: dict[str, str] = {}
    missed: list[str] = []
    for test in head.passed:
        red = before.red(test)
        if red is None and _is_new_doctest(test, control, given):
            red = Red(why=Why.MISSING, error="what it documents does not exist")
        elif red is None:
            continue
        elif not (before_again.red(test) and after_again.passed(test)):
            doubts[test] = "changed its outcome when repeated, so it proves nothing"
            continue
        if red.why is Why.TIMEOUT and test in head.slow:
            doubts[test] = "is slow on HEAD too, so it may pass on BASE with a larger --budget"
        elif doubt := _why_red_does_not_count(
            given, red, before_again.trace(test), test in control.reds
        ):
            doubts[test] = doubt
        elif not given.covered or reached.get(function_of(test), on_import):
            proofs[test] = red
        else:
            missed.append(test)

    if not proofs:
        return _not_proved(given, head, before, doubts, missed)
    ran = [head.on_import, *chain(*traces.values())]
    proof = _proved(given, proofs, doubts, ran)
    flipped = [t for t in head.passed if function_of(t) in given.written and after_again.red(t)]
    unrun = [n for n, own in given.new_functions.items() if not any(e.reached(ran) for e in own)]
    if flipped:
        reason = f"{listed(flipped)} passes on HEAD only some of the time"
        return _withdrawn(proof, reason, f"make it give the same outcome each time: {AGAIN}")
    if unrun:
        reason = f"{listed(unrun)} is new and public, and no test ran it"
        return _withdrawn(proof, reason, f"add a test that calls it, then: {AGAIN}")
    if given.is_unread:
        reason = f"{proof.reason}; certus cannot read this source, so it sought no side effects"
        update = {"outcome": Outcome.PARTIAL, "grade": None, "reason": reason}
        return proof.model_copy(update=update)
    return proof


def _withdrawn(proof: Judgement, reason: str, next_step: str) -> Judgement:
    """Returns an inconclusive judgement in place of a proof, and keeps the proof's findings."""
    return Judgement(
        outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=next_step, findings=proof.findings
    )


def _is_new_doctest(test: str, control: TestRun, given: Parameters) -> bool:
    """Says whether this is the doctest of a new function, which BASE cannot even collect."""
    return (
        file_of(test) in {span.path for span in given.changed}
        and test not in control.collected
        and test.rpartition(".")[2] in given.added_names
    )


def _reaches(given: Parameters, traces: list[Trace], on_import: Trace) -> bool:
    """Says whether these traces, or the imports before them, ran or read the changed code."""
    used = {path for trace in traces for path in trace.files}
    if set(given.files) & {*used, *on_import.files}:
        return True
    return any(
        span.reached(traces) or (span.reached([on_import]) and (given.alone or span.path in used))
        for span in given.targets
    )


def _why_red_does_not_count(given: Parameters, red: Red, on_base: Trace, ran: bool) -> str | None:
    """Returns the reason why a failure on BASE does not support the claim, or None if it does."""
    if red.why is Why.OWN:
        return f"fails on BASE with an exception from its own mock or fixture ({red.error})"
    if red.why is Why.ENVIRONMENT:
        return f"fails on BASE because of the environment ({red.error})"
    if red.why is Why.RETRIED:
        return "passes on BASE when it is repeated, so it proves nothing"
    if given.new:
        return None
    inspects_new_name = _INTROSPECTION.search(red.statement) and set(given.added_names) & set(
        re.findall(r"\w+", red.statement)
    )
    if red.why is Why.MISSING or inspects_new_name:
        return (
            f"fails on BASE only for want of a name or parameter ({red.error}), which shows "
            "that something is new, not that something is fixed"
        )
    static = given.files or any(span.on_import for span in given.targets)
    if given.covered and ran and not on_base.files and not static and red.why is not Why.TIMEOUT:
        return f"fails on BASE before it runs any of the project's code ({red.error})"
    return None


def _proved(
    given: Parameters, proofs: dict[str, Red], doubts: dict[str, str], traces: list[Trace]
) -> Judgement:
    """Builds the proof. It is strong only if the tests reach every changed statement."""
    unreached = [span for span in given.changed if given.covered and not span.reached(traces)]
    shown = [f"{test}: on BASE, {red.error}" for test, red in list(proofs.items())[:3]]
    findings = [
        Finding(kind="not-counted", subject=test, message=doubt)
        for test, doubt in doubts.items()
        if "repeated" in doubt
    ]
    if not given.covered:
        shown.append("there is no coverage here, so which changed statements ran is unknown")
    elif given.changed:
        total = counted(len(given.changed), "changed statement")
        shown.append(f"{len(given.changed) - len(unreached)} of {total} reached")
    if unreached:
        places = listed(map(str, unreached), 12)
        message = f"no deciding test reaches {places}"
        findings.append(Finding(kind="unreached", subject=given.subject, message=message))
    verbs = "fails on BASE and passes" if len(proofs) == 1 else "fail on BASE and pass"
    how = "running the changed code" if given.covered else "with no coverage to say what ran"
    return Judgement(
        outcome=Outcome.PROVED,
        # A pinned test says what the code does, and not that this is right.
        grade="fair" if unreached or not given.covered or all(map(is_pinned, proofs)) else "strong",
        deciding={test: red.error for test, red in proofs.items()},
        reason=f"{counted(len(proofs), 'test')} {verbs} on HEAD, {how}",
        shown=tuple(shown),
        findings=tuple(findings),
    )


def _not_proved(
    given: Parameters, head: TestRun, before: Outcomes, doubts: dict[str, str], missed: list[str]
) -> Judgement:
    """Builds the judgement when no test proves the claim, with the most specific reason first."""
    wanted = f"calls {given.subject}" if given.new else "shows the fault on BASE"
    judgement = Judgement(
        outcome=Outcome.INCONCLUSIVE,
        reason="",
        next_step=f"add a test that {wanted}, then: {AGAIN}",
    )
    skipped = [
        test
        for test in (*head.skipped, *filter(before.skipped, head.passed))
        if function_of(test) in given.written
    ]
    update: dict[str, object]
    if missed:
        reason = f"no test that is red on BASE runs the changed code of {given.subject}"
        shown = tuple(f"{test} is red on BASE but does not reach it" for test in missed[:3])
        update = {"reason": reason, "shown": shown, "cause": Retry.CHANGE_NOT_REACHED}
    elif doubts:
        shown = tuple(f"{test} {doubt}" for test, doubt in list(doubts.items())[:3])
        update = {"reason": "no test is red on BASE for a reason that counts", "shown": shown}
    elif still_red := [*head.failed, *head.uncollected]:
        shown = tuple(f"{test or 'the test session'} fails on HEAD" for test in still_red[:3])
        update = {"reason": "no test goes from red on BASE to green on HEAD", "shown": shown}
    elif skipped:
        reason = f"{listed(skipped)} was skipped, so it shows nothing about the change"
        next_step = f"make it run on both sides, then: {AGAIN}"
        update = {"reason": reason, "next_step": next_step, "cause": Retry.TEST_WAS_SKIPPED}
    elif head.passed:
        shown = tuple(f"{test} is not red on BASE" for test in head.passed[:3])
        reason = "the change's tests do not fail without it"
        update = {"reason": reason, "shown": shown, "cause": Retry.NEEDS_REPRODUCTION}
    else:
        update = {
            "reason": "no test fails on BASE and passes on HEAD",
            "cause": Retry.NEEDS_REPRODUCTION,
        }
    return judgement.model_copy(update=update)
