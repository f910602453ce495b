"""A whole run: its start or resumption, its waves of units, and its end."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from certus.core import errors as certus_errors
from certus.core.values import listed
from certus.host.budget import Clock
from certus.host.storage.folders import scratch_folder
from certus.host.storage.runs import new_run_id
from constatar.core import errors, events
from constatar.core.errors import BadUsage, Blocked, BranchMoved, Failure, PlanChanged, Stop
from constatar.core.plan import HELD_BRANCH, INTEGRATION, Check, Unit
from constatar.engine.context import Progress, Run, UnitContext
from constatar.engine.destination import Destination
from constatar.engine.integration import Integration
from constatar.engine.ladder import bring_to_verified
from constatar.engine.preflight import require
from constatar.host.checkouts import Checkouts
from constatar.host.journal import Journal
from constatar.host.plan_file import PlanFile

# The most units that run in parallel. Each has its own agent and checkout.
MOST_AT_ONCE = 8


@dataclass
class _Halt(Exception):
    """Carries a unit's failure out of its thread, to end the run."""

    unit: str | None
    check: Check | None
    failure: Failure


def run_plan(
    source: PlanFile,
    journal: Journal,
    progress: Progress,
    resume: bool,
    certus: events.CertusOptions,
) -> None:
    """Runs or resumes the plan, and journals how it ended. Raises what keeps it from starting."""
    if resume:
        # This raises if there is no journal: a mistyped folder must not start the plan again.
        journal.lines()
    with journal.running(), scratch_folder() as scratch:
        state, clock = journal.state, Clock(source.plan.meta.max_seconds)
        if state.start:
            _refuse_other_run(state.start, source, journal, resume)
        run = Run(source, journal, Checkouts(source, journal, scratch), clock, progress)
        if not isinstance(state.end, events.RunDone):
            _begin(run, certus)
            journal.append(_run_waves(run))
        if run.checkouts.branches:
            run.branches.seal(run.start.run, journal.last)


def _refuse_other_run(
    start: events.RunStarted, source: PlanFile, journal: Journal, resume: bool
) -> None:
    """Raises an error unless this resumes the journal's run, with the same plan and files."""
    if start.plan_hash != source.hash:
        raise PlanChanged(f"{source.path} is not the plan that {journal.run_dir} was started with")
    if not resume:
        cause = f"{journal.run_dir} already holds a run of this plan"
        raise BadUsage(cause, "go on with constatar resume, or give a new --run-dir")
    if changed := start.held_out_files.items() ^ source.held_out_hashes().items():
        places = listed(sorted({place for place, _ in changed}))
        raise PlanChanged(f"held-out files have changed since the run started: {places}")


def _begin(run: Run, certus: events.CertusOptions) -> None:
    source, journal, branch = run.source, run.journal, None
    if run.checkouts.branches:
        run.branches.require_clean(source.own_files, journal.run_dir)
        branch = run.branches.repository.branch()
        if branch in ("constatar", HELD_BRANCH, *(unit.branch for unit in source.plan.units)):
            raise Blocked(f"the run needs the name {branch}", "switch to another branch")
    require(source, run.checkouts.sandbox)
    if journal.state.start:
        journal.append(events.RunResumed(certus=certus))
        return
    started = events.RunStarted(
        run=new_run_id(),
        plan=source.plan,
        plan_hash=source.hash,
        held_out_files=source.held_out_hashes(),
        repo=str(source.repo) if source.repo else None,
        branch=branch,
        certus=certus,
    )
    journal.append(started)


def _run_waves(run: Run) -> events.RunDone | events.RunHalted:
    """Runs each wave that is not done, and returns the event that ends the run."""
    plan, units = run.source.plan, run.journal.state.units
    try:
        for wave in plan.waves:
            if left := [unit for unit in wave if not units[unit.name].done]:
                _run_wave(run, wave, left)
        return events.RunDone()
    except KeyboardInterrupt:
        halt = _Halt(None, None, errors.Interrupted("the run was interrupted").failure)
    except _Halt as error:
        halt = error
    made = [unit.branch for unit in plan.units if units[unit.name].kept]
    if (last := run.journal.state.last_done) and last.held_over:
        made.append(HELD_BRANCH)
    kept = tuple(each for each in made if run.branches.exists(each))
    return events.RunHalted(unit=halt.unit, check=halt.check, failure=halt.failure, branches=kept)


def _run_wave(run: Run, wave: Sequence[Unit], left: Sequence[Unit]) -> None:
    """Verifies the units in `left` in parallel, then merges them."""
    sharers, halting = min(len(left), MOST_AT_ONCE), threading.Event()

    def context_for(unit: Unit) -> UnitContext:
        return UnitContext(run, unit, run.clock.within(unit.max_seconds), sharers)

    def work(place: int, unit: Unit) -> None:
        # After a failure, queued units do not start. The first ones always run to their end, so
        # that their work is kept and the result does not depend on timing.
        if place < MOST_AT_ONCE or not halting.is_set():
            with _halt_on_error(context := context_for(unit), unit.name, halting):
                _start(context, tip)
                bring_to_verified(context)

    @contextlib.contextmanager
    def merging(unit: Unit) -> Iterator[UnitContext]:
        with _halt_on_error(context := context_for(unit), unit.name + INTEGRATION, halting):
            yield context

    with _halt_on_error(context_for(left[0]), left[0].name, halting):
        tip = _tip(run)
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        try:
            working = [pool.submit(work, place, unit) for place, unit in enumerate(left)]
            stops = [each.exception() for each in working]
        except KeyboardInterrupt:
            run.clock.cancel()
            raise
    if stop := next(filter(None, stops), None):
        raise stop
    Integration(run, wave, merging).integrate(left)


def _tip(run: Run) -> str | None:
    """Returns the commit from which the next units start, which must hold all accepted work."""
    if not run.checkouts.branches:
        return None
    # Each unit was merged onto those before it, so it is enough to look for the last.
    tip, last = Destination(run).tip(), run.journal.state.last_done
    is_ancestor = run.branches.repository.is_ancestor
    if last and last.commit and last.commit != tip and not is_ancestor(last.commit, tip):
        raise BranchMoved(
            f"your branch no longer holds the work of {last.unit}",
            f"git merge {last.commit}, then resume",
        )
    return tip


def _start(context: UnitContext, tip: str | None) -> None:
    """Journals the unit's start, unless it has started already and is continuing."""
    state, run = context.state, context.run
    # By deleting a unit's unmerged branch, the user asks for the unit to be done afresh.
    dropped = bool(
        state.kept
        and tip
        and not run.branches.exists(context.unit.branch)
        and not run.branches.repository.is_ancestor(state.kept, tip)
    )
    if dropped or not state.started:
        run.journal.append(events.UnitStarted(unit=context.unit.name, base=tip, afresh=dropped))


@contextlib.contextmanager
def _halt_on_error(context: UnitContext, name: str, halting: threading.Event) -> Iterator[None]:
    """Turns any error that stops the unit into a `_Halt`, and sets `halting`."""
    failed = context.state.failed
    try:
        if failed:  # The engine was killed before it could halt.
            raise _Halt(failed.unit, failed.check, failed.failure)
        yield
        return
    except _Halt:
        halting.set()
        raise
    except Stop as error:
        stop = error
    except certus_errors.OutOfTime:
        whose = "the unit's" if context.run.clock.left else "the run's"
        stop = errors.OutOfTime(f"{whose} max_seconds ran out")
    except certus_errors.Cancelled:
        stop = errors.Interrupted("the run was interrupted")
    except certus_errors.CertusError as error:
        stop = Blocked(error.cause, error.next_step)
    except OSError as error:
        stop = Blocked(f"this machine refused: {error}", "mend that, then resume")
    halting.set()
    if stop.exit == errors.FAILED:
        context.run.journal.append(
            events.UnitFailed(unit=name, check=context.check, failure=stop.failure)
        )
    raise _Halt(name, context.check, stop.failure)
