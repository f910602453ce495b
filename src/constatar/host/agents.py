"""Runs an agent once, inside the sandbox."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from certus.core.errors import Cancelled, OutOfTime
from certus.host.budget import Clock
from certus.host.credentials import users_mask
from certus.models.asking import failure_of, users_environment
from certus.models.following import Patience, follow
from certus.models.streams import NOT_LOGGED_IN, RATE_LIMITED, Stream
from constatar.core import errors
from constatar.core.plan import Family, other_family
from constatar.host.adapters import ADAPTERS, Adapter, AgentOptions, blank
from constatar.host.checkouts import Checkouts
from constatar.host.command_agent import Command, CommandStream, variables
from constatar.host.sandbox import SandboxSpec, real

# How long a CLI may take to exit after its result. Its work is done by then, so it is stopped.
LINGER_SECONDS = 3
# Only the end of a log is kept, which is where a failure shows.
KEPT_LOG_BYTES = 4 * 2**20


@dataclass(frozen=True)
class AgentCall:
    agent: Family | Command
    options: AgentOptions
    prompt: str
    tree: Path
    log: Path  # where the end of its event stream is kept
    idle_seconds: float
    # Called with each message and piece of reasoning that the agent prints.
    on_message: Callable[[str], None] = lambda said: None

    @property
    def name(self) -> str:
        return self.agent.program.name if isinstance(self.agent, Command) else self.agent


@dataclass(frozen=True)
class AgentResult:
    stream: Stream
    seconds: float
    stop: errors.Stop | None


def run_agent(call: AgentCall, checkouts: Checkouts, clock: Clock) -> AgentResult:
    """Runs the agent to its end.

    An error is returned and not raised, so that the agent's work and cost are still recorded.
    """
    agent, began = call.agent, time.monotonic()
    kind = CommandStream if isinstance(agent, Command) else ADAPTERS[agent].stream
    stream, stop = kind(call.on_message), None
    with checkouts.folder() as folder:
        (prompt := folder / "prompt").write_text(call.prompt, "utf-8", errors="replace")
        (log := folder / "events").touch()
        try:
            if isinstance(agent, Command):
                command = [str(agent.program), *agent.arguments]
                spec = _spec_of_command(agent, call, checkouts)
            else:
                command = [str(ADAPTERS[agent].program), *ADAPTERS[agent].arguments(call.options)]
                spec = _spec_of_cli(ADAPTERS[agent], call, checkouts, folder)
            command, env = checkouts.sandbox.launch(command, spec)
            patience = Patience(idle=call.idle_seconds, after_result=LINGER_SECONDS)
            ending = follow(
                command,
                stream.read,
                prompt=prompt,
                log=log,
                cwd=call.tree,
                env=env,
                clock=clock,
                patience=patience,
            )
            if isinstance(stream, CommandStream):
                stream.end(ending[0].code, log)
            if failure := failure_of(stream, *ending):
                kinds = {NOT_LOGGED_IN: errors.NotLoggedIn, RATE_LIMITED: errors.RateLimited}
                raise kinds.get(failure, errors.AgentFailed)(f"{call.name} {failure}")
        except errors.Stop as error:
            stop = error
        except OutOfTime:
            stop = errors.OutOfTime(f"max_seconds ran out while {call.name} was working")
        except Cancelled:
            stop = errors.Interrupted(f"{call.name} was interrupted")
        except OSError as error:
            stop = errors.Blocked(f"{call.name} cannot start: {error}", "constatar preflight")
        _keep_end(log, call.log)
    return AgentResult(stream, round(time.monotonic() - began, 3), stop)


def _claudes_state() -> Path:
    """Returns the file beside claude's home, which may hold a key and names programs to start."""
    return real(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))


def _spec_of_command(command: Command, call: AgentCall, checkouts: Checkouts) -> SandboxSpec:
    """Returns what a plan's own agent may read and write. It sees neither CLI's home."""
    for folder in command.writable:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    homes = [each.home for each in ADAPTERS.values()]
    return SandboxSpec(
        tree=call.tree,
        env={**users_environment(), **variables(call.options)},
        downloads=call.options.permission == "unrestricted",
        writable=command.writable,
        hidden=[*checkouts.hidden_from_models, *homes, _claudes_state()],
        programs=[command.program],
    )


def _spec_of_cli(
    adapter: Adapter, call: AgentCall, checkouts: Checkouts, folder: Path
) -> SandboxSpec:
    """Returns what claude or codex may read and write in the sandbox."""
    schema, sandboxed = call.options.schema, call.options.sandboxed
    env = {**users_environment(), **(adapter.verifier_env if schema else adapter.executor_env)}
    if not sandboxed:
        return SandboxSpec(call.tree, env)
    adapter.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    if call.options.permission != "read-only":
        adapter.reserve()
    instructions, copies = adapter.in_home(adapter.instructions), {}
    others = [ADAPTERS[other_family(adapter.name)].home]
    # claude rewrites this file as it runs, so it gets a copy. codex may not see it.
    state = _claudes_state()
    if adapter.name == "codex":
        env["CODEX_SQLITE_HOME"] = "/tmp/.codex"  # The user's own databases are hidden.
        others.append(state)
    elif state.is_file():
        copies[state] = Path(shutil.copy(state, folder))
    for path in filter(Path.is_file, instructions if schema else ()):
        # A verifier gets an empty copy, since the CLI fails on a file that it cannot open.
        copies[path] = folder / f"blank-{len(copies)}"
        copies[path].write_text(blank(path))
    return SandboxSpec(
        tree=call.tree,
        env=env,
        downloads=call.options.permission == "unrestricted",
        writable=[adapter.home],
        readable=[schema] if schema else instructions,
        hidden=[
            *checkouts.hidden_from_models,
            *others,
            *adapter.in_home(adapter.transcripts),
            *(instructions if schema else ()),
        ],
        copies=copies,
        programs=[adapter.program],
    )


def _keep_end(log: Path, kept: Path) -> None:
    """Copies the end of the log to `kept`, in whole lines and with the user's secrets masked."""
    kept.parent.mkdir(exist_ok=True)
    kept.touch(0o600)
    mask = users_mask()
    with log.open("rb") as source, kept.open("w", encoding="utf-8") as target:
        if source.seek(max(0, os.fstat(source.fileno()).st_size - KEPT_LOG_BYTES)):
            source.readline(KEPT_LOG_BYTES)
        target.writelines(mask.in_output(line.decode(errors="replace")) for line in source)
