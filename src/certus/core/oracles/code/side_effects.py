"""Beside a fix or a feature: every difference is shown by a test, pinned or approved."""

from certus.core.evidence import Outcomes, TestRun, function_of
from certus.core.oracles.code.marks import is_new_fault, marked, ways_out
from certus.core.oracles.differences import Parameters, asides, contrast, counts, refuted_by
from certus.core.search import Search
from certus.core.values import counted, listed
from certus.core.verdict.claim import Judgement, Outcome


def nothing_hidden(
    given: Parameters,
    search: Search,
    head: TestRun,
    control: TestRun,
    elsewhere: Search | None = None,
) -> Judgement:
    """Applies the table of differences. Its first matching row decides.

    `head` and `control` are the change's tests on HEAD and on BASE, and `elsewhere` is what
    differs in other surroundings.
    """
    search = search.joined(elsewhere)
    # A guessed input that worked on BASE may well be a real one, and nothing says otherwise.
    deciding = [
        each
        for each in search.found
        if each.standing == "valid"
        or (each.standing == "guessed" and each.base.ending == "returned" and not each.covered)
    ]
    turned = _turned(head, control)
    pins = {test: code for test, code in given.pins.items() if test in turned}
    pairs = [
        (each, marked(each, "base" if is_new_fault(each) else "head", given.approvals, pins))
        for each in deciding
    ]
    unexplained = [pair for pair in pairs if pair[1].mark == "unexplained"]
    crashes = [p for p in unexplained if is_new_fault(p[0]) and p[0].standing == "valid"]
    ordered = [*crashes, *unexplained, *pairs]
    judgement = Judgement(
        outcome=Outcome.PROVED,
        reason="each difference that was found is accounted for" if pairs else "no input differs",
        shown=(counts(search),),
        findings=(*asides(e for e in search.found if e not in deciding), *search.notes),
        differences=tuple(dict.fromkeys(difference for _, difference in ordered)),
    )
    update: dict[str, object] = {}
    if crashes:
        update = refuted_by(crashes[0][0], given.again)
    elif unexplained:
        found, difference = unexplained[0]
        why = f" ({difference.why})" if difference.why else ""
        update = {
            "outcome": Outcome.INCONCLUSIVE,
            "reason": f"{counted(len(unexplained), 'change')} of behaviour that no test shows: "
            f"{contrast(found)}{why}",
            "next_step": ways_out([each for _, each in unexplained], given.again),
            # An old test that was red all along may show it.
            "cause": None if turned else "green-on-base",
        }
    elif search.unsearched:
        update = {
            "outcome": Outcome.PARTIAL,
            "reason": f"no input ran {listed(search.unsearched)} on both sides, so side effects "
            "were not sought there",
            "next_step": f"add a test that calls it with plain values, then: {given.again}",
        }
    elif not search.reaching and not pairs:
        update = {
            "outcome": Outcome.INCONCLUSIVE,
            "reason": "no input ran the changed code on both sides, so it has no behaviour diff",
            "cause": "moot",
        }
    return judgement.model_copy(update=update)


def _turned(head: TestRun, control: TestRun) -> set[str]:
    """The test functions that pass on HEAD and fail on BASE."""
    before = Outcomes(control, head.collected)
    return {function_of(test) for test in head.passed if before.red(test)}
