"""Judges whether a fix or feature changes any behaviour that its tests do not show.

A search has already run generated inputs on BASE and on HEAD. Each difference that it found must be
accounted for: shown by a test of the change, pinned by `certus pin`, or approved by a reviewer.
`marks.py` works out which of these holds. `accounted_for` then decides: an unexplained new crash on
a valid input refutes the claim, and any other unexplained difference makes it inconclusive.
"""

from collections.abc import Mapping, Sequence

from certus.core.evidence.search import Found, Search
from certus.core.evidence.test_runs import Outcomes, TestRun, Trace, function_of
from certus.core.oracles.code.differences import (
    Parameters,
    against_the_examples,
    asides,
    contrast,
    counts,
    refuted_by,
)
from certus.core.oracles.code.marks import is_new_fault, marked, ways_out
from certus.core.values import counted, listed
from certus.core.verdict.claim import AGAIN, Approval, Finding, Judgement, Outcome, Retry, fold

_UNSOUGHT = "no input ran it on both sides, so its side effects were not sought"


def nothing_hidden(
    given: Parameters,
    search: Search,
    head: TestRun,
    control: TestRun,
    elsewhere: Search | None = None,
) -> Judgement:
    """Judges the differences that a search found, and the changed code that it could not run.

    `head` and `control` are the runs of the change's tests on HEAD and on BASE. `elsewhere` holds
    the differences that appear only in other surroundings, such as another time zone.
    """
    # A new function that a passing test ran to a result needs no input from the search.
    search = search.joined(elsewhere).after([head.traces.get(t, Trace()) for t in head.passed])
    turned_green = _red_then_green(head, control)
    # A pinned test counts only if it tells the sides apart.
    pins = {test: code for test, code in given.pins.items() if test in turned_green}
    judgement = accounted_for(search.found, given.approvals, pins)
    findings = (*judgement.findings, *search.notes)
    update: dict[str, object] = {"shown": (counts(search),), "findings": findings}
    # An example in the intent that fails on HEAD decides, unless the differences are worse.
    broken = against_the_examples(search)
    if broken and fold([broken.outcome, judgement.outcome]) is broken.outcome:
        update |= {
            "outcome": broken.outcome,
            "reason": broken.reason,
            "next_step": broken.next_step,
        }
    elif judgement.outcome is Outcome.INCONCLUSIVE and not turned_green:
        # No test of the change fails on BASE. An old test that fails there may yet show the change.
        update["cause"] = Retry.NEEDS_REPRODUCTION
    elif judgement.outcome is Outcome.PROVED and search.unrun:
        update |= _unrun(search)
    elif judgement.outcome is Outcome.PROVED and (unsearched := _unsearched(given, search)):
        unchecked = [Finding(kind="unchecked", subject=e, message=_UNSOUGHT) for e in unsearched]
        update |= {
            "outcome": Outcome.PARTIAL,
            "reason": f"no input ran {listed(unsearched)} on both sides, so side effects "
            "were not sought there",
            "next_step": f"add a test that calls it with plain values, then: {AGAIN}",
            "findings": (*findings, *unchecked),
        }
    elif not (search.reaching or judgement.differences):
        update |= {
            "outcome": Outcome.INCONCLUSIVE,
            "reason": "no input ran the changed code on both sides, so it has no behaviour diff",
            "cause": Retry.NOT_APPLICABLE,
        }
    return judgement.model_copy(update=update)


def _unsearched(given: Parameters, search: Search) -> Sequence[str]:
    """Returns the altered code that both sides have, and on which no input compared them."""
    return search.unsearched or (() if search.reaching or search.found else given.altered)


def _unrun(search: Search) -> dict[str, object]:
    """Returns the outcome, reason and next step for new public code that never gave a result."""
    stubs = [name for name, exits in search.unrun.items() if not exits]
    reason = f"{listed(search.unrun)} is new and public, and nothing ran it to a result"
    next_step = f"add a test that calls it, then: {AGAIN}"
    if stubs:
        reason = (
            f"{listed(stubs)} is new and public, and only raises an error to say it is unwritten"
        )
        next_step = f"write it, leave it out, or mark it as abstract, then: {AGAIN}"
    return {"outcome": Outcome.INCONCLUSIVE, "reason": reason, "next_step": next_step}


def accounted_for(
    found: Sequence[Found], approvals: Sequence[Approval], pins: Mapping[str, str]
) -> Judgement:
    """Judges a list of differences by whether each is shown, pinned or approved.

    An unexplained new crash on a valid input gives `refuted`. Any other unexplained difference
    gives `inconclusive`, since nothing says whether it is meant. With neither, the result is
    `proved`. Differences that cannot decide a claim become findings: see `_decides`.

    `pins` holds the pinned tests that pass on HEAD alone, each with the hash of its code.
    """
    # Each difference as the search found it, and as the verdict lists it, with its mark.
    pairs = [
        (each, marked(each, "base" if is_new_fault(each) else "head", approvals, pins))
        for each in filter(_decides, found)
    ]
    unexplained = [(each, entry) for each, entry in pairs if entry.mark == "unexplained"]
    crashes = [
        (each, entry)
        for each, entry in unexplained
        if is_new_fault(each) and each.standing == "valid"
    ]
    # The verdict lists the gravest first, and each only once.
    ordered = [*crashes, *unexplained, *pairs]
    judgement = Judgement(
        outcome=Outcome.PROVED,
        reason="each difference that was found is accounted for" if pairs else "no input differs",
        differences=tuple(dict.fromkeys(difference for _, difference in ordered)),
        findings=asides(each for each in found if not _decides(each)),
    )
    if crashes:
        return judgement.model_copy(update=refuted_by(crashes[0][0]))
    if not unexplained:
        return judgement
    first, difference = unexplained[0]
    why = f" ({difference.why})" if difference.why else ""
    update = {
        "outcome": Outcome.INCONCLUSIVE,
        "reason": f"{counted(len(unexplained), 'change')} of behaviour that no test shows: "
        f"{contrast(first)}{why}",
        "next_step": ways_out([each for _, each in unexplained]),
    }
    return judgement.model_copy(update=update)


def _decides(found: Found) -> bool:
    """Says whether a difference can decide the claim. The others are only reported as findings.

    One on a valid input can. So can one on a guessed input, if BASE returned a result for it and no
    test shows the difference: that input may well be a real one, and nothing says otherwise.
    """
    may_be_real = found.standing == "guessed" and found.base.ending == "returned"
    return found.standing == "valid" or (may_be_real and not found.covered)


def _red_then_green(head: TestRun, control: TestRun) -> set[str]:
    """Returns the test functions that fail on BASE and pass on HEAD."""
    before = Outcomes(control, head.collected)
    return {function_of(test) for test in head.passed if before.red(test)}
