"""Judges what a search found: that behaviour is kept, nothing new crashes, or a fix is real."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from certus.core.change.spans import Span
from certus.core.evidence.search import Found, Search
from certus.core.oracles.code.marks import is_new_fault, marked, ways_out
from certus.core.values import Side, Value, counted, listed
from certus.core.verdict.claim import (
    AGAIN,
    Approval,
    Difference,
    Finding,
    Judgement,
    Outcome,
    Retry,
)

Declared = Literal["refactor", "change", "nothing"]

_UNTESTED = "no test holds it, so none would notice a mutant"
# How a finding describes a difference that decides nothing, by the difference's standing.
_FINDING_WORDS = {
    "invalid": "differs on an input of other types than it is meant for",
    "guessed": "differs on an input that may not be valid",
    "private": "differs when private code is called directly",
    "mocked": "gives a test's mock other values",
    "wording": "words an error or warning differently",
}


class Parameters(Value):
    # What the intent says of behaviour: that it is kept, that it changes, or nothing.
    declared: Declared
    # The changed statements that can run here.
    changed: tuple[Span, ...] = ()
    # The changed statements that are for another platform, version or set of packages.
    elsewhere: tuple[Span, ...] = ()
    # Whether the claim is about new code, so that failing on BASE for a missing name counts.
    new: bool = False
    # The changed names that both sides have.
    altered: tuple[str, ...] = ()
    # The exceptions that the intent names.
    errors: tuple[str, ...] = ()
    # The changed functions that have gained a handler for any exception.
    swallowing: tuple[str, ...] = ()
    # The tables that gain or lose a text, while the code that reads them stays as it was.
    refilled: tuple[str, ...] = ()
    approvals: tuple[Approval, ...] = ()
    # The tests that `certus pin` wrote, each with the hash of its code.
    pins: dict[str, str] = Field(default_factory=dict)


def equivalent(given: Parameters, search: Search, elsewhere: Search | None = None) -> Judgement:
    """Judges whether a change keeps behaviour, as a refactor must.

    It is proved if the sides agree, on inputs that reach every changed statement. A difference on a
    valid input refutes a declared refactor, and a new crash on one refutes any change, unless a
    reviewer approved it. `elsewhere` holds the differences that appear only in other surroundings,
    such as another time zone.
    """
    search = search.joined(elsewhere)
    expected_side: Side = "base" if given.declared == "refactor" else "head"

    def as_listed(found: Found) -> Difference:
        # A refactor must keep behaviour, so a test that shows a difference does not excuse it. Only
        # a reviewer can.
        difference = marked(
            found, "base" if is_new_fault(found) else expected_side, given.approvals
        )
        unshown = {"mark": "unexplained", "by": ""} if difference.mark == "shown" else {}
        return difference.model_copy(update=unshown)

    def unapproved(found: Iterable[Found]) -> list[Found]:
        return [each for each in found if as_listed(each).mark != "approved"]

    # Where BASE ran out of time, memory or stack, it has no result that HEAD must keep.
    valid = [each for each in _with_standing(search, "valid") if not each.base.ran_out]
    guessed = [each for each in _with_standing(search, "guessed") if each.base.ending == "returned"]
    decisive = sorted(unapproved(valid), key=lambda each: not is_new_fault(each))
    # Such a table's entry is there for some input, even if the search has not come upon it.
    of_tables = _with_standing(search, "private") if given.refilled else []
    mocked = _with_standing(search, "mocked")
    found = decisive or unapproved(guessed) or unapproved([*mocked, *of_tables])
    approved = [each for each in [*valid, *guessed, *mocked, *of_tables] if not unapproved([each])]
    differences = tuple(map(as_listed, [*found, *approved]))
    judgement = Judgement(
        outcome=Outcome.INCONCLUSIVE,
        reason="",
        shown=(counts(search),),
        findings=(*asides(e for e in search.found if e not in [*found, *approved]), *search.notes),
        differences=differences,
    )
    update: dict[str, object]
    if decisive and (is_new_fault(decisive[0]) or given.declared == "refactor"):
        update = {
            "outcome": Outcome.REFUTED,
            "reason": contrast(found[0]),
            "next_step": f"keep BASE's result, or declare the change and test it: {AGAIN}",
        }
    elif broken := against_the_examples(search):
        update = {"outcome": broken.outcome, "reason": broken.reason, "next_step": broken.next_step}
    elif decisive:
        update = {
            "reason": f"behaviour changes, and no test shows it: {contrast(found[0])}",
            "next_step": ways_out(differences[: len(found)]),
        }
    elif found and found[0] not in guessed:
        doubt = f"{listed(given.refilled)} has other entries, and no input shows what they do"
        if found[0] in mocked:
            doubt = "a mock is given other values, and the real thing may treat them differently"
        update = {
            "reason": f"{doubt}: {contrast(found[0])}",
            "next_step": ways_out(differences[: len(found)]),
        }
    elif found:
        update = {
            "reason": f"{contrast(found[0])}, and nothing shows whether that input is valid",
            "next_step": f"annotate its parameters, or add a test that calls it: {AGAIN}",
        }
    elif gap := _coverage_gap(search):
        update = {"reason": gap, "next_step": f"add a test that gets there, then: {AGAIN}"}
    else:
        update = _behaviour_kept(given, search)
        if approved:
            update["reason"] = f"but for what a reviewer approved, {update['reason']}"
    return judgement.model_copy(update=update)


def _coverage_gap(search: Search) -> str | None:
    """Says what the search failed to try, if that keeps agreement from being a proof."""
    if search.untried:
        why = "its result varies by itself" if search.noisy else "none ran it to its end"
        return f"no valid input compared {listed(search.untried)}: {why}"
    if search.unreached:
        return f"no input reached {listed(map(str, search.unreached), 6)}"
    if search.unreached_on_base:
        places = listed(map(str, search.unreached_on_base), 6)
        return f"no input reached what was taken out of BASE at {places}"
    if search.reached_privately and (private := _with_standing(search, "private")):
        places = listed(map(str, search.reached_privately), 6)
        return f"{contrast(private[0])}, and no public caller was seen to reach {places}"
    return None


def _behaviour_kept(given: Parameters, search: Search) -> dict[str, object]:
    """Returns the fields of the judgement when the sides agree: proved, or else partial.

    It is partial, and owes a debt, if some changed statements cannot run here.
    """
    reason = "no statement changed, and no input tells the sides apart"
    if given.changed:
        count = len(given.changed)
        total = counted(count, "changed statement")
        reason = f"the sides agree, on inputs that reach {count} of {total}"
    if not given.elsewhere:
        return {"outcome": Outcome.PROVED, "grade": "strong", "reason": reason}
    places = listed(map(str, given.elsewhere), 6)
    return {
        "outcome": Outcome.PARTIAL,
        "owes": True,
        "reason": f"the sides agree here, but {places} is for another platform, version or set "
        "of packages",
        "next_step": f"verify it there too: {AGAIN}",
    }


def refuted_by(crash: Found) -> dict[str, object]:
    """Returns the outcome, reason and next step for a claim that a new crash refutes."""
    fails = f"{crash.subject} is new and fails: {_shortened(crash.call, 160)} {crash.head.text}"
    return {
        "outcome": Outcome.REFUTED,
        "reason": fails if crash.base.ending == "missing" else contrast(crash),
        "next_step": f"handle that input, or raise an error for it on purpose: {AGAIN}",
    }


def against_the_examples(search: Search) -> Judgement | None:
    """Judges an example in the intent that fails on HEAD, or returns None if none does.

    Only one that expects a plain value or an exception refutes, since any other may be misread.
    """
    broken = sorted((e for e in search.examples if e.is_broken), key=lambda e: not e.is_plain)
    if not broken:
        return None
    return Judgement(
        outcome=Outcome.REFUTED if broken[0].is_plain else Outcome.INCONCLUSIVE,
        reason=f"an example in the intent fails on HEAD: {contrast(broken[0])}; the intent says "
        f"{_shortened(broken[0].want)}",
        next_step=f"correct the code or the example, then: {AGAIN}",
    )


def no_new_crash(given: Parameters, search: Search) -> Judgement:
    """Judges whether a valid input that worked on BASE crashes or hangs on HEAD.

    Version 1 judged a fix's side effects by this rule, and its stored plans still name it.
    """
    valid = _with_standing(search, "valid")
    crashes = [each for each in valid if is_new_fault(each)]
    shown = [each for each in search.found if each.standing in ("valid", "guessed")]
    rest = [each for each in shown if each not in crashes]
    judgement = Judgement(
        outcome=Outcome.PROVED,
        reason="no input that worked on BASE crashes or hangs on HEAD",
        shown=(counts(search),),
        findings=asides(each for each in search.found if each not in shown),
        differences=(
            *(marked(each, "base") for each in crashes),
            *(marked(each, "head") for each in rest),
        ),
    )
    update: dict[str, object] = {}
    if crashes:
        update = refuted_by(crashes[0])
    elif not search.reaching and not shown:
        update = {
            "outcome": Outcome.INCONCLUSIVE,
            "reason": "no input ran the changed code on both sides, so it has no behaviour diff",
            "cause": Retry.NOT_APPLICABLE,
        }
    elif uncovered := sum(not each.covered for each in rest):
        note = f"{counted(uncovered, 'difference')} that the change's tests do not show: read below"
        update = {"shown": (*judgement.shown, note)}
    return judgement.model_copy(update=update)


def reproduced(given: Parameters, search: Search) -> Judgement:
    """Judges a fix or feature that brings no test, by looking for a reproduction.

    If the intent has examples, they decide. Otherwise a fix needs a valid input that crashes or
    hangs on BASE and not on HEAD, and no difference on an input that worked on BASE.
    """
    if search.examples:
        return against_the_examples(search) or _by_example(given, search)
    valid = _with_standing(search, "valid")
    mended = [
        each
        for each in valid
        if each.base.is_fault
        and each.head.ending in ("returned", "raised")
        and (each.base.error in given.errors or not given.errors)
    ]
    worked_on_base = [
        each
        for each in search.found
        if each.standing in ("valid", "guessed") and each.base.ending in ("returned", "raised")
    ]
    if mended and not worked_on_base and given.swallowing:
        return Judgement(
            outcome=Outcome.INCONCLUSIVE,
            reason=f"{listed(given.swallowing)} now catches any exception, which may hide the "
            "fault and not mend it",
            shown=(contrast(mended[0]),),
            next_step=f"mend the cause, or add a test that shows the right result: {AGAIN}",
        )
    if mended and not worked_on_base and not given.new:
        return Judgement(
            outcome=Outcome.PROVED,
            grade="fair",
            reason=f"{contrast(mended[0])}, and nothing that worked on BASE was seen to change",
            shown=(counts(search), _UNTESTED),
            differences=tuple(marked(each, "head", kind="reproduction") for each in mended),
        )
    novel = search.novel if given.new else ()
    changed = novel or worked_on_base or valid
    return Judgement(
        outcome=Outcome.INCONCLUSIVE,
        reason="no test shows it, and nothing says which of its differences are meant",
        shown=tuple(contrast(each) for each in changed[:1]),
        next_step=f"add a test that shows it, or keep its results with certus pin: {AGAIN}",
        cause=Retry.NEEDS_REPRODUCTION,
        differences=tuple(marked(each, "head") for each in novel),
    )


def _by_example(given: Parameters, search: Search) -> Judgement:
    """Judges a change by the intent's examples, of which one must hold on HEAD alone."""
    # An example that holds on BASE alone is no objection: it shows what the fault looked like.
    hold_on_neither = [each for each in search.examples if not each.holds_on]
    turned_green = [
        each
        for each in search.examples
        if each.holds_on == ("head",)
        and each.reaches
        and (given.new or each.base.ending != "missing")
    ]
    if turned_green and not hold_on_neither:
        return Judgement(
            outcome=Outcome.PROVED,
            grade="fair",
            reason=f"the example in the intent holds on HEAD alone: {contrast(turned_green[0])}",
            shown=(_UNTESTED,),
            differences=tuple(marked(each, "head", kind="reproduction") for each in turned_green),
        )
    return Judgement(
        outcome=Outcome.INCONCLUSIVE,
        reason="an example in the intent holds on neither side"
        if hold_on_neither
        else "no example in the intent fails on BASE and holds on HEAD, running the changed code",
        shown=tuple(
            f"{contrast(each)}; the intent says {each.want}"
            for each in (hold_on_neither or search.examples)[:3]
        ),
        next_step=f"correct the example or the code, then: {AGAIN}",
        # No other reproduction can make up for an example that HEAD contradicts.
        cause=None if hold_on_neither else Retry.NEEDS_REPRODUCTION,
    )


def _with_standing(search: Search, standing: str) -> list[Found]:
    return [each for each in search.found if each.standing == standing]


def counts(search: Search) -> str:
    """Returns a sentence on how many inputs ran, and how many reached the changed code."""
    return (
        f"{counted(search.inputs, 'input')} ran, and {search.reaching:,} reached the changed code"
    )


def _shortened(text: str, most: int = 100) -> str:
    """Puts a text on one line, and cuts out its middle if it is over `most` characters long."""
    text = " ".join(text.splitlines())
    return text if len(text) <= most else f"{text[: most // 3]} … {text[most // 3 - most :]}"


def contrast(found: Found, one: str = "on BASE", other: str = "on HEAD") -> str:
    """Returns a sentence on what a call does on each side. `one` and `other` name the sides."""
    base, head = (
        _shortened(
            text
            if text.startswith(("raises ", "prints ", "does not ", "ends "))
            else f"gives {text}"
        )
        for text in (found.base.text, found.head.text)
    )
    return f"{_shortened(found.call, 160)} {base} {one}, and {head} {other}"


def asides(found: Iterable[Found]) -> tuple[Finding, ...]:
    """Turns differences that cannot decide a claim into findings, each of which says why."""
    return tuple(
        Finding(
            kind=f"{each.standing}-difference",
            subject=each.subject,
            message=f"{_FINDING_WORDS.get(each.standing, 'exhausts BASE')}: {contrast(each)}",
        )
        for each in found
    )
