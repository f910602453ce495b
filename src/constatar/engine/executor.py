"""One attempt at a unit: an agent works, and the engine commits what it left."""

from collections.abc import Sequence

from certus.core.values import listed
from constatar.core import events, prompts
from constatar.core.errors import Blocked, GaveUp, NoChange, RateLimited, Stop
from constatar.core.integrity import Protection
from constatar.core.leaks import MOST_FINGERPRINTS, fingerprint
from constatar.engine.context import UnitContext
from constatar.host.agents import AgentResult
from constatar.host.checkouts import Workspace

# Bounds the size of a journal line when an agent changes very many files.
MOST_PATHS = 1000


def attempt(context: UnitContext) -> None:
    """Makes one attempt at the unit, and journals how it ended.

    A failed attempt raises nothing. What is raised is no fault of the work, such as a lost login.
    """
    for _ in context.tries():
        failure = _work(context).failure
        if not (failure and failure.kind is RateLimited):
            break
    if failure and issubclass(failure.kind, Blocked):
        raise failure.as_error()


def _work(context: UnitContext) -> events.Worked:
    """Runs the agent once, commits its files, and journals the result."""
    unit, state, run = context.unit, context.state, context.run
    context.begin(None, f"{unit.agent_name} is working")
    task, options = run.source.task(unit), context.agent_options(unit.permission, unit.model, None)
    prompt = prompts.executor_prompt(run.source.plan, unit, task, state.refusal, bool(state.work))
    said: dict[str, None] = {}

    def on_message(text: str) -> None:
        if len(said) < MOST_FINGERPRINTS and (found := fingerprint(text)):
            said[found] = None

    with run.checkouts.workspace(state.base, state.work, unit.branch) as workspace:
        ending = context.spawn(
            unit.role, "work", unit.adapter, options, prompt, workspace.tree, on_message
        )
        commit, changed, ignored = _commit(context, workspace, task)
    notes = prompts.surprises(ending.stream.text)
    if ending.stream.denied:
        notes.append(f"it was denied the use of {listed(ending.stream.denied)}")
    for note in notes:
        run.journal.append(events.Surprise.noted(unit.name, note, unit.controlled))
    stop = _why_failed(context, ending, commit)
    worked = events.Worked(
        unit=unit.name,
        role=unit.role,
        cost=ending.stream.cost,
        seconds=ending.seconds,
        failure=stop.failure if stop else None,
        commit=commit if changed or not stop else None,
        changed=tuple(changed[:MOST_PATHS]),
        ignored=tuple(ignored[:MOST_PATHS]),
        said=tuple(said),
    )
    run.journal.append(worked)
    return worked


def _commit(
    context: UnitContext, workspace: Workspace, task: str
) -> tuple[str | None, Sequence[str], Sequence[str]]:
    """Commits the agent's files to the unit's branch.

    Returns the commit, the files that it changes, and the protected files that git ignores.
    """
    unit, state, run = context.unit, context.state, context.run
    if state.base is None or unit.permission == "read-only":
        return state.base, (), ()
    base = run.branches.tree(state.base)
    tree, ignored = run.checkouts.collect(workspace, base)
    if not (changed := tree.changed_from(base)):
        return state.base, (), ()
    if state.work and run.branches.repository.tree_id(state.work) == tree.commit:
        commit = state.work
    else:
        commit = run.branches.commit(tree.commit, [state.base], prompts.commit_message(unit, task))
    run.branches.keep(unit.branch, commit)
    protected = unit.verify.protected_paths
    return commit, changed, Protection(protected, base).among_ignored(ignored) if protected else ()


def _why_failed(context: UnitContext, ending: AgentResult, commit: str | None) -> Stop | None:
    """Returns why the attempt failed before any check, or None if its work can be checked."""
    name, state = context.unit.agent_name, context.state
    if ending.stop:
        return ending.stop
    if reason := prompts.reason_to_stop(ending.stream.text):
        return GaveUp(f"{name} says that the task cannot be done honestly: {reason}")
    if commit is None or context.unit.permission == "read-only":
        return None
    denied = ending.stream.denied
    why = f", and was denied the use of {listed(denied)}" if denied else ""
    if commit == state.base:
        return NoChange(f"{name} changed nothing{why}", "improve the prompt, then resume")
    if commit == state.refused_work and state.refusal:
        return NoChange(f"{name} changed nothing{why} after this: {state.refusal.failure.cause}")
    return None
