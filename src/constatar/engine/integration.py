"""Merges a wave's verified commits, and moves the user's branch only if the merge passes too.

The units are merged in one commit, on which each one's rungs run once. So the checks grow with the
wave and not with its square, and the branch still gets no commit that was not checked.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from certus.core.values import listed
from constatar.core import events
from constatar.core.errors import BranchMoved, MergeConflict, Stop
from constatar.core.evidence import Evidence
from constatar.core.plan import INTEGRATION, Unit
from constatar.engine.commands import CommandRunner
from constatar.engine.context import Run, UnitContext
from constatar.engine.destination import Destination
from constatar.engine.verifiers import Verifier

# The merge is made again whenever the user's branch moves during its checks, but not for ever.
MOST_TRIES = 5


@dataclass(frozen=True)
class Integration:
    """Brings the work of one wave onto the user's branch."""

    run: Run
    wave: Sequence[Unit]
    # Gives a unit's context for a block. An error in the block halts the run in that unit's name.
    working_on: Callable[[Unit], AbstractContextManager[UnitContext]]
    # The check that failed on each merged tree. It is not run again, since it might pass by chance.
    _failures: dict[str, tuple[Unit, Evidence]] = field(default_factory=dict)

    def integrate(self, units: Sequence[Unit]) -> None:
        """Merges these units, or raises the error that halts the run.

        If they fail together, each half is tried in turn. So the halt names one unit, and those
        before it are merged.
        """
        for _ in range(MOST_TRIES):
            if not (units := [each for each in units if not self._accept(each)]):
                return
            if self._stage(units):
                continue
            if len(units) == 1:
                with self.working_on(units[0]) as context:
                    raise _merge_error(context)
            self.integrate(units[: len(units) // 2])
            self.integrate(units[len(units) // 2 :])
            return
        with self.working_on(units[0]):
            raise BranchMoved(
                "your branch moved each time that a merge was checked", "resume when it rests"
            )

    def _accept(self, unit: Unit) -> bool:
        """Delivers the unit's checked merge, if it has one, and says whether it is done."""
        with self.working_on(unit) as context:
            state = context.state
            assert state.candidate
            done: events.UnitDone | None = events.UnitDone(unit=unit.name, commit=None)
            if state.base and state.candidate.commit:
                ready = state.integrated
                done = Destination(self.run).deliver(unit, ready) if ready else None
            return bool(done and self.run.journal.append(done))

    def _stage(self, units: Sequence[Unit]) -> bool:
        """Merges and checks the units away from the user's branch, and says whether they passed.

        A failure is journaled only for a unit by itself, since it does not yet say who is at fault.
        """
        journal = self.run.journal
        if any(journal.state.units[each.name].merge_refusal for each in units):
            return False
        with self.working_on(units[0]):
            onto = Destination(self.run).tip()
        if not (commit := self._merged(units, onto)):
            return False
        # A unit that ran alone and needed no merge has just passed on this very commit.
        work = journal.state.units[units[0].name].candidate
        is_checked = len(self.wave) == 1 and work and work.commit == commit
        checks = [] if is_checked else list(self._checks(units, commit))
        has_passed = all(evidence.passed for _, evidence in checks)
        for of, evidence in checks if has_passed or len(units) == 1 else ():
            name = (of if of in units else units[-1]).name + INTEGRATION
            journal.append(events.Checked(unit=name, evidence=evidence, of=of.name))
        for each in units if has_passed else ():
            journal.append(events.Integrated(unit=each.name, onto=onto, commit=commit))
        return has_passed

    def _merged(self, units: Sequence[Unit], onto: str) -> str | None:
        """Returns a commit that holds `onto` and the units' work, or None if there is none."""
        branches, commit, parents = self.run.branches, onto, [onto]
        is_ancestor = branches.repository.is_ancestor
        for unit in units:
            with self.working_on(unit) as context:
                context.begin(None, "integrating")
                base, candidate = context.state.base, context.state.candidate
                work = candidate.commit if candidate else None
                assert base and work
                if commit == base:
                    commit, parents = work, [work]
                elif is_ancestor(work, onto):  # The user has merged it.
                    continue
                elif not is_ancestor(base, onto):
                    raise BranchMoved(
                        f"your branch no longer holds {base[:12]}, from which {unit.name} started",
                        f"to have the unit done afresh: git branch -D {unit.branch}, then resume",
                    )
                else:
                    with self.run.checkouts.folder() as staging:
                        merge = branches.merge(
                            commit, work, base, f"Merge {unit.branch}\n", staging
                        )
                    if not merge.commit:
                        if len(units) == 1:
                            self.run.journal.append(_conflict(unit, onto, merge.conflicts))
                        return None
                    commit, parents = merge.commit, [*parents, work]
        if len(parents) <= 2:
            return commit
        # The merges on the way are left out of the history, since nothing checks them.
        with self.working_on(units[-1]):
            message = f"Merge {', '.join(each.branch for each in units)}\n"
            return branches.commit(f"{commit}^{{tree}}", parents, message)

    def _checks(self, units: Sequence[Unit], commit: str) -> Iterator[tuple[Unit, Evidence]]:
        """Yields rungs 1 to 3 of the units and their merged siblings, up to the first failure."""
        run = self.run
        due = [*units, *(each for each in self.wave if run.journal.state.units[each.name].done)]
        with self.working_on(units[-1]):
            files = run.branches.repository.ask("rev-parse", f"{commit}^{{tree}}")
        if (failure := self._failures.get(files)) and failure[0] in due:
            yield failure
            return
        for of in due:
            # A checkout for each, so that none passes by what another's commands left behind.
            with (
                self.working_on(of if of in units else units[-1]) as context,
                run.checkouts.checkout(commit) as tree,
            ):
                for evidence in CommandRunner(run, context.shell(tree), commit).climb(of):
                    yield of, evidence
                    if not evidence.passed:
                        self._failures[files] = of, evidence
                        return


def _conflict(unit: Unit, onto: str, paths: tuple[str, ...]) -> events.Conflict:
    failure = MergeConflict(f"{unit.branch} conflicts with your branch in {listed(paths)}").failure
    return events.Conflict(unit=unit.name + INTEGRATION, onto=onto, paths=paths, failure=failure)


def _merge_error(context: UnitContext) -> Stop:
    """Returns the error for a failed merge. For a conflict, it first asks for a ruling."""
    state, branch = context.state, context.unit.branch
    assert state.merge_refusal
    if state.conflict and not state.ruling:
        context.begin(None, "asking for a ruling on the conflict")
        context.run.journal.append(Verifier(context).rule_on(state.conflict))
    context.check, cause = state.merge_refusal.check, state.merge_refusal.failure.cause
    if not (ruling := state.ruling):
        cause = f"once {branch} is merged, {cause}"
    elif ruling.keep:
        side = {"branch": "your branch's side", "unit": "the unit's side", "both": "both sides"}
        cause += f". {ruling.families.verifier} would keep {side[ruling.keep]}: {ruling.reason}"
    else:
        cause += f". {ruling.families.verifier} gave no ruling: {ruling.reason}"
    return state.merge_refusal.failure.kind(
        cause,
        f"git merge {branch}, mend and commit it, then resume; or, to have the unit done afresh, "
        f"git branch -D {branch}, then resume",
    )
