"""Judges a claim about code with the evidence of the running system as well as the search.

A *drive* is the evidence of booting both twins and sending them the same calls. All the claims of a
project share one drive, so each oracle here first picks out the part that concerns its claim. If no
call reached the changed code, the claim is planned again at a lower level.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from pydantic import Field

from certus.core.change.spans import Span
from certus.core.evidence.search import Found, Search, Subject
from certus.core.evidence.system_run import Drive, SystemDifference
from certus.core.evidence.test_runs import Trace
from certus.core.oracles.code import differences
from certus.core.plans.frontier import Exclusion, Level
from certus.core.values import SIDES, Side, Value, counted, listed
from certus.core.verdict.claim import Finding, Judgement, Outcome, Retry

_NOTHING = re.compile(r"\b(None|null)\b")


class Share(Value):
    """Says which code a claim is about, so that its part of the shared drive can be found."""

    level: Level
    subjects: tuple[Subject, ...] = ()
    # The statements and the files that it is about.
    targets: tuple[Span, ...] = ()
    files: tuple[str, ...] = ()
    # Other parts of the change, whose differences are judged by their own claims.
    others: dict[Side, tuple[Span, ...]] = Field(default_factory=dict)
    other_files: tuple[str, ...] = ()


class Parameters(differences.Parameters):
    share: Share


def unrealised(reason: str, cut: Exclusion | None = None) -> Judgement:
    """Returns a judgement which asks for the claim to be planned again, at a lower level.

    `cut` says why this level could not be run. If it is given, it replaces `reason`.
    """
    said = f"{cut.artifact}: {cut.reason}" if cut else reason
    return Judgement(
        outcome=Outcome.INCONCLUSIVE, reason=said, cause=Retry.TRY_LOWER_LEVEL, cut=cut
    )


def _ran_any(spans: Sequence[Span], files: Sequence[str], trace: Trace) -> bool:
    """Says whether a trace ran any of these statements, or used any of these files."""
    return any(each.reached([trace]) for each in spans) or not set(files).isdisjoint(trace.files)


def _watched(share: Share, side: Side) -> list[Span]:
    """Returns the spans of the claim's symbols on one side, except those that run on import."""
    return [span for each in share.subjects for span in each.watched(side) if not span.on_import]


def _acts_at_boot(share: Share, drive: Drive) -> bool:
    """Says whether the claim's statements or files are used while HEAD boots."""
    return bool(drive.boots) and _ran_any(share.targets, share.files, drive.boots["head"].trace)


def _reaches_change(share: Share, drive: Drive, trace: Trace) -> bool:
    """Says whether the call that left this trace exercised the change.

    Code that runs at boot counts as exercised by any call, but only if the claim has no statement
    that needs a call to run.
    """
    booted = [drive.boots["head"].trace] if drive.boots else []
    called = [each for each in share.targets if not (each.on_import or each.reached(booted))]
    if _ran_any(called, share.files, trace):
        return True
    watched = _watched(share, "head")
    return not called and (_ran_any(watched, (), trace) or _acts_at_boot(share, drive))


def _retry_if_unreached(share: Share, drive: Drive) -> Judgement | None:
    """Asks for a lower level if no call at this one reached the change, or else returns None."""
    reached = drive.reached.get(share.level)
    if reached and _reaches_change(share, drive, reached.on_head):
        return None
    return unrealised("no call at that level reached the change", drive.cuts.get(share.level))


def _own_differences(share: Share, drive: Drive) -> Iterator[SystemDifference]:
    """Yields the differences that ran this claim's code, and no other part of the change."""
    for each in drive.witnesses:
        traces = [(side, each.traces.get(side, Trace())) for side in SIDES]
        if any(_ran_any(share.others.get(s, ()), share.other_files, trace) for s, trace in traces):
            continue
        runs = any(_ran_any(_watched(share, side), share.files, trace) for side, trace in traces)
        if runs or (_acts_at_boot(share, drive) and not (share.others or share.other_files)):
            yield each


def unclaimed(share: Share, drive: Drive) -> list[Found]:
    """Returns the differences that are not this code's, as from settings or dependencies."""
    own = list(_own_differences(share, drive))
    return [each.found for each in drive.witnesses if each not in own]


def _merged(share: Share, search: Search, drive: Drive) -> Search:
    """Returns the search, with what the running system reached and the differences it showed.

    A statement counts as reached if it ran in a call that both twins answered alike.
    """
    agreed = [each.agreed for each in drive.reached.values() if each.agreed]
    booted = {side: [boot.trace] if agreed else [] for side, boot in drive.boots.items()}
    traces = {side: [*(each[side] for each in agreed), *booted.get(side, ())] for side in SIDES}

    def still_unreached(spans: Sequence[Span], side: Side) -> tuple[Span, ...]:
        return tuple(each for each in spans if not each.reached(traces[side]))

    tried = {
        each.qualified
        for each in share.subjects
        if any(s.reached(traces["head"]) and not s.on_import for s in each.watched("head"))
    }
    # A difference that runs the changed statements comes first, since it says more than one that
    # only loads their module.
    own = sorted(
        _own_differences(share, drive),
        key=lambda each: not _reaches_change(share, drive, each.traces.get("head", Trace())),
    )
    code = " ".join(each.hash for each in share.subjects)
    served = [_with_covered(each, search).model_copy(update={"code": code}) for each in own]
    return search.after([each.on_head for each in drive.reached.values()]).model_copy(
        update={
            "reaching": search.reaching + bool(tried),
            "unreached": still_unreached(search.unreached, "head"),
            "unreached_on_base": still_unreached(search.unreached_on_base, "base"),
            "reached_privately": still_unreached(search.reached_privately, "head"),
            "untried": tuple(each for each in search.untried if each not in tried),
            "unsearched": tuple(each for each in search.unsearched if each not in tried),
            "found": _interleaved(served, search.found),
        }
    )


def _with_covered(witness: SystemDifference, search: Search) -> Found:
    """Returns a difference of the running system, with whether the change's tests show it.

    They do if they make a request that differs in the same way. They also do if they show the code
    giving other values, while this reply keeps its status, gains no `None`, and runs only changed
    code that the tests run and need.
    """
    found, trace = witness.found, witness.traces.get("head", Trace())
    if found.head.is_fault or found.covered:
        return found
    statuses = {each.text.partition(" ")[0].rstrip(",") for each in (found.base, found.head)}
    is_tested = not any(each.on_import or each.reached([trace]) for each in search.untested)
    leaks = len(_NOTHING.findall(found.head.text)) > len(_NOTHING.findall(found.base.text))
    follows = search.tests_change_values and len(statuses) == 1 and is_tested and not leaks
    # Nothing can have relied on a route that was not there, or that crashed.
    is_new = found.base.ending == "missing" or (found.base.is_fault and is_tested)
    return found.model_copy(update={"covered": follows or is_new})


def _interleaved(served: Sequence[Found], called: Sequence[Found]) -> tuple[Found, ...]:
    """Orders the differences so that the first few include both kinds.

    Those of the running system lead, since a user would meet them. Those of direct calls follow
    closely, since they can be made into tests.
    """
    return (*served[:2], *called[:2], *served[2:], *called[2:])


def tally(drive: Drive) -> str:
    """Returns a sentence on how many calls went to the running system."""
    calls = sum(each.calls for each in drive.reached.values())
    return f"{counted(calls, 'call')} went to the running system"


def sql_findings(drive: Drive) -> tuple[Finding, ...]:
    """Returns a finding for each call on which HEAD issues other SQL statements than BASE."""

    def described(verb: str, statements: Sequence[str]) -> Iterator[str]:
        distinct = [f"{statements.count(each)} of `{each}`" for each in dict.fromkeys(statements)]
        if distinct:
            yield f"HEAD {verb} {listed(distinct, 2)}"

    return tuple(
        Finding(
            kind="sql",
            subject=each.call,
            message="; ".join([*described("adds", each.added), *described("drops", each.dropped)]),
        )
        for each in drive.sql
    )


def _with_drive(judgement: Judgement, given: Parameters, drive: Drive) -> Judgement:
    """Adds the drive's count of calls and its SQL findings to a judgement."""
    update: dict[str, object] = {
        "shown": (*judgement.shown, tally(drive)),
        "findings": (*judgement.findings, *sql_findings(drive)),
    }
    return judgement.model_copy(update=update)


def when_served(decide: Callable[..., Judgement]) -> Callable[..., Judgement]:
    """Wraps an oracle that judges a search, so that it judges the running system's calls too."""

    def oracle(given: Parameters, search: Search, drive: Drive, **others: Value) -> Judgement:
        if obstacle := _retry_if_unreached(given.share, drive):
            return obstacle
        if decide is differences.equivalent and drive.only_on_head:
            return unrealised("BASE does not boot", drive.cuts.get(given.share.level))
        merged = _merged(given.share, search, drive)
        return _with_drive(decide(given, merged, **others), given, drive)

    return oracle


def reproduced(given: Parameters, search: Search, drive: Drive) -> Judgement:
    """Judges a fix or feature that brings no test, by a journey or else by the differences.

    A journey that fails on BASE and holds on HEAD is a reproduction, since the change did not
    supply it.
    """
    share = given.share
    for name, journey in drive.journeys.items():
        turned_green = journey.holds_on == ("head",) and "base" in journey.walks and journey.steady
        if (
            turned_green
            and journey.level is share.level
            and _reaches_change(share, drive, journey.trace)
        ):
            return Judgement(
                outcome=Outcome.PROVED,
                grade="fair",
                reason=f"the journey {name} fails on BASE and holds on HEAD, running the change",
                shown=(f"on BASE, {journey.walks['base'].failure}",),
            )
    if not any(each.level is share.level for each in _own_differences(share, drive)):
        return unrealised("no call at that level shows it", drive.cuts.get(share.level))
    return when_served(differences.reproduced)(given, search, drive)


def shows(given: Parameters, drive: Drive) -> Judgement:
    """Judges whether some call to the running system, not just a test, tells HEAD from BASE."""
    share = given.share
    for each in drive.witnesses:
        found, trace = each.found, each.traces.get("head", Trace())
        works = found.standing in ("valid", "wording") and not found.head.is_fault
        if works and each.level is share.level and _reaches_change(share, drive, trace):
            return Judgement(outcome=Outcome.PROVED, reason=differences.contrast(found))
    return unrealised("no call at that level shows it", drive.cuts.get(share.level))


def same_pages(given: Parameters, drive: Drive) -> Judgement:
    """Judges whether the twins answer alike, when only templates, assets or data changed."""
    share = given.share
    if obstacle := _retry_if_unreached(share, drive):
        return obstacle
    judgement = differences.equivalent(given, _merged(share, Search(), drive))
    used = {
        path for each in drive.reached.values() for t in each.agreed.values() for path in t.files
    }
    unused = [path for path in share.files if path not in used]
    update: dict[str, object] = {"shown": ()}
    if judgement.outcome is Outcome.PROVED and unused:
        return unrealised(f"no call that both twins answered alike used {listed(unused)}")
    if judgement.outcome is Outcome.PROVED:
        update |= {"reason": "the twins answer alike, on calls that use each file"}
    return _with_drive(judgement.model_copy(update=update), given, drive)
