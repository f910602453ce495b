"""Judges whether the system still boots, and whether what worked in it still does."""

from collections.abc import Iterator, Sequence

from certus.core.change.excuses import Excuse, read_excuses
from certus.core.change.outline import without_parameters
from certus.core.change.recipe import RECIPE_PATH
from certus.core.evidence.search import Search
from certus.core.evidence.system_run import Drive
from certus.core.oracles.code import differences
from certus.core.oracles.code.marks import is_new_fault
from certus.core.oracles.code.side_effects import accounted_for
from certus.core.oracles.system.code_when_served import (
    Share,
    sql_findings,
    tally,
    unclaimed,
    unrealised,
)
from certus.core.plans.frontier import Level
from certus.core.values import SIDES, Side, Value, counted, listed
from certus.core.verdict.claim import AGAIN, Approval, Finding, Judgement, Outcome


class Parameters(Value):
    level: Level
    intent: str = ""
    # The routes whose removal can be seen in the source, and which another claim judges.
    judged: tuple[str, ...] = ()
    # Whether any code changed. If so, the claims about that code judge what differs.
    has_code: bool = False
    # Whether the change rewrites the recipe, and so perhaps the journeys.
    rewrites_recipe: bool = False
    # The code whose own claims judge the differences that run it. Plans of version 1 have none.
    claimed: Share | None = None
    approvals: tuple[Approval, ...] = ()


def serves(given: Parameters, drive: Drive) -> Judgement:
    """Judges the boots, journeys, routes and replies of the twins. The worst result decides."""
    if judgement := _judge_boots(given, drive):
        return judgement
    if given.level not in drive.reached and (drive.reached or given.level.rank >= Level.USER.rank):
        return unrealised("there is nothing to call at that level", drive.cuts.get(given.level))
    of_differences = _judge_differences(given, drive)
    started = drive.boots["head"].started
    done = []
    if started:
        done.append(f"{listed(started)} boots on {'HEAD' if drive.only_on_head else 'both twins'}")
    held = [name for name, each in drive.journeys.items() if "head" in each.holds_on]
    if held:
        done.append(f"the journey {listed(held)} holds")
    proof = Judgement(
        outcome=Outcome.PROVED, reason=", ".join([*done, "and no call that worked now fails"])
    )
    faults = [*_judge_journeys(given, drive), *_doubts(given, drive)]
    if of_differences.outcome is not Outcome.PROVED:
        faults.append(of_differences)
    worst = min(faults, key=lambda each: list(Outcome).index(each.outcome), default=proof)
    update = {
        "shown": (tally(drive), *_screenshot_lines(drive)),
        "findings": (*_findings(given, drive), *of_differences.findings, *sql_findings(drive)),
        "differences": of_differences.differences,
    }
    return worst.model_copy(update=update)


def _judge_differences(given: Parameters, drive: Drive) -> Judgement:
    """Judges every new crash, and the other differences that no claim about code judges."""
    witnessed = [each.found for each in drive.witnesses]
    if given.claimed is None:
        as_change = differences.Parameters(declared="change")
        return differences.no_new_crash(as_change, Search(found=tuple(witnessed), reaching=1))
    crashes = [each for each in witnessed if each.standing == "valid" and is_new_fault(each)]
    others = [
        each
        for each in unclaimed(given.claimed, drive)
        if each.base.ending != "missing" and each not in crashes
    ]
    return accounted_for([*crashes, *others], given.approvals, {})


def _screenshot_lines(drive: Drive) -> list[str]:
    walks = [walk for each in drive.journeys.values() for walk in each.walks.values()]
    count = sum(len(walk.screenshots) for walk in walks)
    if not count:
        return []
    return [f"{counted(count, 'screenshot')} of the journeys are stored with the run"]


def _judge_boots(given: Parameters, drive: Drive) -> Judgement | None:
    """Judges a failure to boot, or returns None if the twins can be compared."""
    cut = drive.cuts.get(given.level)
    if not drive.boots:
        return unrealised("it was not booted", cut)
    base, head = drive.boots["base"], drive.boots["head"]
    for name in (each for each in base.started if each in head.failed):
        fault = head.failed[name]
        reason = f"{name} boots on BASE, and not on HEAD: {fault.error}"
        if fault.of_environment:
            next_step = f"give it what it needs in a recipe, then: {AGAIN} --recipe FILE"
            return Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=next_step)
        next_step = f"start it, and mend what stops it, then: {AGAIN}"
        return Judgement(outcome=Outcome.REFUTED, reason=reason, next_step=next_step)
    if base.started and base.started != head.started:
        why = "".join(f" ({name}: {each.error})" for name, each in base.failed.items())
        return Judgement(
            outcome=Outcome.BLOCKED,
            reason=f"the twins start different components: BASE {listed(base.started, 9)}{why}, "
            f"and HEAD {listed(head.started, 9) or 'none'}",
            next_step=f"name `participants` that both can start: {AGAIN} --recipe FILE",
        )
    return unrealised("it would not boot", cut) if head.failed and not head.started else None


def _judge_journeys(given: Parameters, drive: Drive) -> Iterator[Judgement]:
    """Yields a judgement for each journey that holds on BASE and fails on HEAD."""
    for name, journey in drive.journeys.items():
        if journey.holds_on != ("base",):
            continue
        reason = f"the journey {name} holds on BASE, but on HEAD {journey.walks['head'].failure}"
        outcome, next_step = Outcome.REFUTED, f"mend that, then: {AGAIN}"
        if not journey.steady:
            outcome, reason = Outcome.INCONCLUSIVE, f"{reason}, though not every time"
        elif given.rewrites_recipe:
            outcome = Outcome.INCONCLUSIVE
            next_step = f"if HEAD's journeys are right: {AGAIN} --recipe {RECIPE_PATH}"
        yield Judgement(outcome=outcome, reason=reason, next_step=next_step)


def _routes_only_on(side: Side, drive: Drive) -> list[str]:
    """Returns the routes that only this side serves, whatever their parameters are called."""
    others = set(map(without_parameters, drive.boots["head" if side == "base" else "base"].routes))
    return [each for each in drive.boots[side].routes if without_parameters(each) not in others]


def _lost_routes(given: Parameters, drive: Drive) -> dict[str, Excuse | None]:
    """Returns the lost routes that no other claim judges, each with any words that declare it."""
    excuses = read_excuses(given.intent)
    lost = _routes_only_on("base", drive)
    judged = {route for each in given.judged for route in served_as(each, lost)}
    return {each: excuses.for_route("removal", each) for each in lost if each not in judged}


def served_as(written: str, served: Sequence[str]) -> list[str]:
    """Returns those of the `served` routes that a route in the source stands for.

    The source may not show the prefix under which the route is mounted, so the shortest path that
    ends in the written one is taken. It has several routes if the source names no method.
    """
    method, _, path = without_parameters(written).partition(" ")
    end = path.removeprefix("/…").rstrip("/")
    paths = {
        route: served_path
        for route in served
        for served_method, _, served_path in [without_parameters(route).partition(" ")]
        if method in (served_method, "ANY") or served_method == "ANY"
        if served_path.rstrip("/").endswith(end)
    }
    shortest = min(paths.values(), key=len, default=None)
    return [route for route in paths if paths[route] == shortest]


def _doubts(given: Parameters, drive: Drive) -> Iterator[Judgement]:
    """Yields an inconclusive judgement for each sign that something may have broken.

    The signs are a route lost without being declared, an entry point that works only in tests, and
    a call that is now refused though no code changed.
    """

    def doubt(reason: str, next_step: str) -> Judgement:
        next_step = f"{next_step}, then: {AGAIN}"
        return Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=next_step)

    if lost := [route for route, excuse in _lost_routes(given, drive).items() if not excuse]:
        reason = f"HEAD no longer serves {listed(lost)}, and the intent does not say so"
        yield doubt(reason, "keep it, or say in the commit message that it is removed")
    for each in drive.witnesses:
        found = each.found
        if each.only_in_tests:
            reason = f"{found.subject} works in its tests, and never when served: {found.head.text}"
            yield doubt(reason, f"mend that, or give it its settings under `env` in {RECIPE_PATH}")
        is_refused = (found.base.ending, found.head.ending) == ("returned", "raised")
        if is_refused and found.standing == "valid" and not given.has_code:
            reason = f"no code changed, yet {differences.contrast(found)}"
            yield doubt(reason, "mend that, or review it by hand")


def _findings(given: Parameters, drive: Drive) -> Iterator[Finding]:
    """Yields findings on routes that only one side serves, and journeys that fail on both."""
    for route, excuse in _lost_routes(given, drive).items():
        if excuse:
            yield excuse.relied_on(route)
    for side in SIDES:
        if not drive.only_on_head and (routes := _routes_only_on(side, drive)):
            message = f"served by {side.upper()} alone"
            yield Finding(kind="routes", subject=listed(routes, 8), message=message)
    for name, journey in drive.journeys.items():
        if not journey.holds_on:
            message = f"fails on both sides: {journey.walks['head'].failure}"
            yield Finding(kind="journey", subject=name, message=message)
