"""`certus = true`: the unit's commit must get an accepting verdict."""

from pathlib import Path

from certus.core.errors import UsageError
from certus.core.verdict.claim import Outcome
from certus.core.verdict.verdict import Verdict
from certus.stages import pipeline
from certus.stages.analysis.trigger import Request
from certus.surfaces.render import differences
from certus.surfaces.render.next_steps import advice_to_an_agent
from constatar.core.errors import Blocked, RungFailed, Stop
from constatar.core.evidence import Evidence, Hashed
from constatar.engine.context import UnitContext

# The message goes into the agent's next prompt, where it must not crowd out the task.
MOST_DIFFERENCES = 8


def verdict(context: UnitContext) -> Evidence:
    """Runs certus on the unit's commit, and returns its verdict as evidence."""
    assert context.state.candidate and context.state.candidate.commit
    commit = context.state.candidate.commit
    base, folder = _base(context), context.run.branches.repository.folder
    context.clock.check()
    intent = context.run.source.task(context.unit)
    given = context.run.journal.state.certus
    request = Request(
        folder,
        base,
        commit,
        intent=intent,
        budget=max(1, context.clock.left),
        advisories=Path(given.advisories) if given.advisories else None,
        recipe=Path(given.recipe) if given.recipe else None,
    )
    grounding = (Hashed.commit("base", base), Hashed.commit("work", commit))
    try:
        # The pipeline cancels its clock when it ends, so it must not be given the unit's own.
        found = pipeline.run(request, lambda event: None, context.clock.within(request.budget))
    except UsageError as error:
        raise Blocked(f"certus cannot run: {error.cause}", error.next_step) from None
    context.clock.check()
    summary = f"certus run {found.run} is {found.verdict}: {found.reason}"
    if found.verdict is Outcome.BLOCKED:
        raise Blocked(summary, f"{found.next_step}; then resume")
    outcome: str | Stop = summary
    if found.verdict not in (Outcome.PROVED, Outcome.PARTIAL):
        outcome = RungFailed(refusal(found))
    return Evidence.of("certus", outcome, *grounding, commit=commit)


def refusal(found: Verdict) -> str:
    """Tells the agent what changed, why the work is not accepted, and what to do about it."""
    lines = [f"certus run {found.run} is {found.verdict}: {found.reason}"]
    if changes := found.differences:
        lines = [
            f"certus run {found.run} is {found.verdict}. "
            f"{differences.TITLE}: {differences.tally(changes)}",
            *map(differences.line, changes[:MOST_DIFFERENCES]),
            *differences.rest(len(changes) - MOST_DIFFERENCES, found),
            f"why: {found.reason}",
        ]
    if found.verdict is Outcome.INCONCLUSIVE and differences.unexplained(found):
        # The agent's checkout does not hold this run, so it needs one of its own to pin from.
        lines.append(f"next: {advice_to_an_agent(found, 'certus verify; certus pin ID')}")
    return "\n".join(lines)


def _base(context: UnitContext) -> str:
    """Returns the commit that certus takes as BASE.

    With `tests_from`, it lacks that unit's tests, so that they count as part of this change.
    """
    branches, base, author = (
        context.run.branches,
        context.state.base,
        context.unit.verify.tests_from,
    )
    assert base
    tests = context.run.journal.state.units[author] if author else None
    if not (tests and tests.base and tests.candidate and tests.candidate.commit):
        return base
    if tests.candidate.commit == base:
        return tests.base
    # Other work has been merged since the tests were written, and this unit need not prove it. So
    # BASE keeps that work, and loses only the tests.
    before, after, now = map(branches.tree, (tests.base, tests.candidate.commit, base))
    written = [p for p in after.changed_from(before) if now.entries.get(p) == after.entries.get(p)]
    with context.run.checkouts.folder() as folder:
        tree = branches.edited(base, {p: before.entries.get(p) for p in written}, folder / "index")
    # The same commit each time, so that a resumed run finds the stored verdict.
    return branches.commit(tree, [base], f"Leave out the tests of {author}", dated_as=base)
