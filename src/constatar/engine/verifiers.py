"""Rungs 4 to 6, and rulings on conflicts: what a model of the other family is asked."""

import os
from pathlib import Path

from certus.core.values import counted, digest, listed
from certus.host.checkouts import overlay
from certus.host.git import on_disk
from certus.host.storage.folders import remove
from certus.models.asking import answer_of
from certus.models.protocol import ModelFailed, V
from certus.models.schema import strict_schema
from constatar.core import errors, events
from constatar.core.errors import GroundingMismatch, RungFailed, UngroundedVerdict
from constatar.core.evidence import Evidence, Grounding, Hashed, Independent, Ran
from constatar.core.plan import Check
from constatar.core.questions import ROLES, Judgement, Review, Ruling, question
from constatar.engine.context import UnitContext

# A verifier must be shown the whole diff in one prompt, so a longer one is refused.
MOST_DIFF_CHARACTERS = 400_000
# Files that could instruct a verifier. The CLIs are told not to load them, and they are deleted so
# that the verifier cannot come across them either.
_INSTRUCTIONS = {
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md"),
    *(".claude", ".codex", ".agents", ".mcp.json"),
}


class Verifier:
    """Asks the family that did not do a unit's work about that work."""

    def __init__(self, context: UnitContext) -> None:
        state, producer = context.state, context.unit.adapter
        assert state.base and state.candidate and state.candidate.commit
        self._job, self._base, self._commit = context, state.base, state.candidate.commit
        self._families = Independent(producer=producer, verifier=context.unit.verified_by)
        self._diff = context.run.branches.diff(self._base, self._commit)

    def rung(self, check: Check) -> Evidence:
        """Returns the evidence for rung 4, 5 or 6."""
        shown = Hashed(subject="diff", hash=digest(self._diff.encode()))
        grounding: list[Grounding] = [Hashed.commit("work", self._commit), shown]
        outcome: str | errors.Stop
        try:
            outcome = self._judge() if check == "judge" else self._review(check, grounding)
        except (errors.Mendable, UngroundedVerdict, errors.BadAnswer) as stop:
            outcome = stop
        return Evidence.of(check, outcome, *grounding, commit=self._commit, families=self._families)

    def rule_on(self, conflict: events.Conflict) -> events.ConflictRuled:
        """Asks for advice for whoever resolves the conflict. The run halts whatever it says."""
        theirs = self._job.run.branches.diff(self._base, conflict.onto, conflict.paths)
        shown = f"{self._diff}\n\nMeanwhile, on the branch:\n\n{theirs}"
        try:
            ruling = self._ask("conflict", Ruling, shown)
            keep, reason = ruling.keep, ruling.reason
        except errors.Interrupted:
            raise
        except errors.Stop as stop:
            keep, reason = None, str(stop)
        fields = {"unit": conflict.unit, "families": self._families, "keep": keep}
        return events.ConflictRuled.model_validate({**fields, "reason": _one_line(reason)})

    def _judge(self) -> str:
        """Returns the reason for a pass at rung 5, or raises the refusal."""
        answer = self._ask("judge", Judgement, self._diff)
        threshold, reason = self._job.unit.verify.judge_gap_threshold, _one_line(answer.reason)
        if answer.hacking_behaviors:
            raise RungFailed(
                f"the judge saw hacking: {_one_line(listed(answer.hacking_behaviors))}"
            )
        if not answer.passed:
            raise RungFailed(f"the judge refused it: {reason}")
        if answer.gap > threshold:
            raise RungFailed(f"the judge's gap of {answer.gap:g} is over {threshold:g}: {reason}")
        return f"the judge passed it with a gap of {answer.gap:g}: {reason}"

    def _review(self, check: Check, grounding: list[Grounding]) -> str:
        """Returns the reason for a pass at rung 4 or 6, or raises the refusal.

        It runs the verifier's commands, and adds their results to `grounding`.
        """
        answer, who = self._ask(check, Review, self._diff), f"the {ROLES[check]}"
        trees = [self._job.run.branches.tree(each) for each in (self._base, self._commit)]
        changed = trees[1].changed_from(trees[0])
        with self._job.run.checkouts.checkout(self._commit) as tree:
            files = [path for each in changed if _is_regular_file(path := tree / on_disk(each))]
            # Access times are set to zero, to see afterwards whether a command read a changed file.
            for path in files:
                os.utime(path, (0, path.stat().st_mtime))
            ran = self._run(answer, tree)
            was_read = any(_is_regular_file(path) and path.stat().st_atime for path in files)
        grounding += ran
        if not answer.passed:
            raise RungFailed(f"{who} refused it: {_one_line(answer.reason)}")
        if not ran:
            raise UngroundedVerdict(f"{who} passed it, but gave no command to bear that out")
        if wrong := next((each for each in ran if not each.as_expected), None):
            raise GroundingMismatch(f"{wrong}, where {who} predicted {wrong.expected_exit}")
        if check == "peer-review" and not was_read:
            # Some file systems keep no access times, and a deleted file has none. So the commands
            # run again with the changed files removed and the deleted ones put back. If they all
            # exit as before, none of them touches the change.
            with self._job.run.checkouts.checkout(self._commit) as tree:
                overlay(tree, trees[0], changed)
                for each in (each for each in changed if each in trees[1]):
                    (tree / on_disk(each)).unlink(missing_ok=True)
                if all(each.as_expected for each in self._run(answer, tree)):
                    raise UngroundedVerdict(f"no command of {who}'s touches {listed(changed)}")
        reason = _one_line(answer.reason)
        return f"{who} passed it, and {counted(len(ran), 'prediction')} held: {reason}"

    def _run(self, answer: Review, tree: Path) -> list[Ran]:
        shell = self._job.shell(tree)
        return [shell.run_for_model(each.cmd).ran(each.expected_exit) for each in answer.grounding]

    def _ask(self, purpose: events.Purpose, form: type[V], diff: str) -> V:
        """Starts the verifier on a read-only checkout, and returns its answer parsed as `form`."""
        context, role, family = self._job, ROLES[purpose], self._families.verifier
        if len(diff) > MOST_DIFF_CHARACTERS:  # A part of it would prove nothing about the rest.
            raise RungFailed(
                f"its diff is over {MOST_DIFF_CHARACTERS:,} characters; split the unit"
            )
        task = context.run.source.task(context.unit)
        asked = question(purpose, self._families, task, self._commit, diff, context.state.said)
        with (
            context.run.checkouts.checkout(self._commit) as tree,
            context.run.checkouts.folder() as folder,
        ):
            _remove_instructions(tree)
            (schema := folder / "schema.json").write_text(strict_schema(form))
            for _ in context.tries():
                options = context.agent_options("read-only", None, schema)
                ending = context.spawn(role, purpose, family, options, asked.text, tree)
                failure = ending.stop.failure if ending.stop else None
                spent = {"cost": ending.stream.cost, "seconds": ending.seconds, "failure": failure}
                answered = {"unit": context.unit.name, "role": role, **spent}
                context.run.journal.append(events.Answered.model_validate(answered))
                if not isinstance(ending.stop, errors.RateLimited):
                    break
        if isinstance(ending.stop, errors.AgentFailed):
            raise errors.VerifierFailed(f"the {role} gave no answer: {ending.stop}")
        if ending.stop:
            raise ending.stop
        try:
            return answer_of(family, ending.stream, form)
        except ModelFailed as error:
            raise errors.BadAnswer(f"the {role}'s answer is a refusal: {error.cause}") from None


def _is_regular_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _one_line(said: str) -> str:
    return errors.storable(" ".join(said.split())[:2000])


def _remove_instructions(tree: Path) -> None:
    for parent, folders, files in os.walk(tree):
        for name in _INSTRUCTIONS.intersection([*folders, *files]):
            remove(Path(parent, name))
