"""Where checked work goes: onto the user's branch, unless that would leave failing tests there.

A test author's tests fail until the unit that they were written for is done. Meanwhile all checked
work is *held* on a branch of its own, from which later units start. So the user's branch has no
failing test of ours, however the run ends.
"""

from dataclasses import dataclass

from certus.core.values import listed
from constatar.core import events
from constatar.core.errors import BranchMoved
from constatar.core.plan import HELD_BRANCH, Unit
from constatar.engine.context import Run


@dataclass(frozen=True)
class Destination:
    """The user's branch, together with any work that is held back from it."""

    run: Run

    def tip(self) -> str:
        """Returns the commit that holds the user's branch and all the held work."""
        branches, last = self.run.branches, self.run.journal.state.last_done
        own, is_ancestor = branches.tip(self.run.start.branch), branches.repository.is_ancestor
        if not (last and last.commit and last.held_over):
            return own
        if not is_ancestor(last.held_over, own):
            cause = f"your branch no longer holds {last.held_over[:12]}, which the run builds on"
            raise BranchMoved(cause, f"git merge {last.held_over}, then resume")
        # The branch may have gone on from there, with the user's commits or an earlier merge.
        held = branches.repository.commit(f"refs/heads/{HELD_BRANCH}")
        held = held if held and is_ancestor(last.commit, held) else last.commit
        if is_ancestor(held, own):
            return own
        return held if is_ancestor(own, held) else self._joined(own, held)

    def _joined(self, own: str, held: str) -> str:
        """Merges the user's new commits into the held work."""
        branches = self.run.branches
        base = branches.repository.ask("merge-base", own, held)
        with self.run.checkouts.folder() as staging:
            merge = branches.merge(own, held, base, f"Merge {HELD_BRANCH}\n", staging)
        if not merge.commit:
            raise BranchMoved(
                f"your branch conflicts with {HELD_BRANCH} in {listed(merge.conflicts)}",
                f"git merge {HELD_BRANCH}, mend and commit it, then resume",
            )
        branches.keep(HELD_BRANCH, merge.commit)
        return merge.commit

    def deliver(self, unit: Unit, ready: events.Integrated) -> events.UnitDone | None:
        """Moves a branch to a checked merge. Returns None if that merge is out of date."""
        branches, name = self.run.branches, self.run.start.branch
        own, is_ancestor = branches.tip(name), branches.repository.is_ancestor
        done = events.UnitDone(unit=unit.name, commit=ready.commit)
        if is_ancestor(ready.commit, own):
            return done
        tip = self.tip()
        if not self._has_failing_tests(ready.commit):
            return done if tip == ready.onto and branches.advance(name, own, ready.commit) else None
        if tip == ready.onto:
            branches.keep(HELD_BRANCH, ready.commit)
        elif not is_ancestor(ready.commit, tip):
            return None
        return done.model_copy(update={"held_over": own})

    def _has_failing_tests(self, commit: str) -> bool:
        """Says whether a checked merge holds red-first tests, and not yet their unit's work."""
        merged = {
            name
            for name, each in self.run.journal.state.units.items()
            if each.done or (each.integrated and each.integrated.commit == commit)
        }
        return any(
            unit.verify.red_first and unit.verify.tests_from in merged and unit.name not in merged
            for unit in self.run.source.plan.units
        )
