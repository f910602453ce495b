"""Tests that are seen to fail before the work, and to pass after it."""

from collections.abc import Callable

from certus.core.values import counted
from constatar.core.errors import CalibrationFailed, RungFailed
from constatar.core.evidence import Evidence, Tally
from constatar.core.runners import RUNNERS
from constatar.engine.context import Job
from constatar.host.shell import Output


def calibrate(job: Job) -> Evidence:
    base = job.state.base
    with job.run.site.checkout(base) as tree:
        tallies = [job.shell(tree).run(each).tally() for each in job.unit.verify.red_first_cmds]
    for tally in tallies:
        if why := _not_red(tally):
            stop = CalibrationFailed(f"before the work, `{tally.cmd}` {why}")
            return Evidence.of("red-first", stop, *tallies, commit=base)
    reason = f"{counted(sum(each.failed for each in tallies), 'test')} failed before the work"
    return Evidence.of("red-first", reason, *tallies, commit=base)


def _not_red(tally: Tally) -> str | None:
    if tally.failed:
        return "exits 0 although a test fails" if tally.exit == 0 else None
    if tally.exit in (126, 127):
        return f"could not be started: {tally.output.strip()[-200:]}"
    if tally.passed and tally.exit == 0:
        return "passes already, so it cannot show that the work was done"
    if tally.runner and tally.exit in (0, 5):
        return "runs no test"
    if tally.runner:
        return "fails, but not in a test; a test's file must load, so import new names inside it"
    return (
        f"exits {tally.exit} with no report of a test; the tests must build, and be run by one "
        f"of {', '.join(RUNNERS)}"
    )


def green(job: Job, run: Callable[[str], Output], commit: str | None) -> Evidence:
    """Exit 0 is not enough: code under test can end the runner before a test fails."""
    assert job.state.red
    before = [each for each in job.state.red.grounding if isinstance(each, Tally)]
    after = [run(each.cmd).tally() for each in before]
    for was, now in zip(before, after, strict=True):
        # go test counts packages unless it is verbose, and all tests if it is.
        wanted = was.passed + (1 if was.runner == "go test" else was.failed)
        if now.exit != 0 or now.failed or now.passed < wanted:
            stop = RungFailed(
                f"`{now.cmd}` ran {counted(was.passed + was.failed, 'test')} before the work, "
                f"and now exits {now.exit} with {now.passed} passing"
            )
            return Evidence.of("green", stop, *after, commit=commit)
    return Evidence.of("green", "the tests that were red now pass", *after, commit=commit)
