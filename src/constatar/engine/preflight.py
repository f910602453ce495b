"""Finds out whether this machine can run a plan, before any agent is paid for."""

import re
import subprocess
from pathlib import Path

from pydantic import JsonValue

from certus.host.git import git, text
from certus.host.sandbox import Sandbox
from certus.host.storage.folders import scratch_folder
from certus.models.asking import users_environment
from constatar.core.errors import AdapterMissing, NoSandbox, Stop
from constatar.core.plan import FAMILIES
from constatar.host.adapters import ADAPTERS, Adapter
from constatar.host.command_agent import Command
from constatar.host.plan_file import PlanFile
from constatar.host.sandbox import RunSandbox

# A CLI that hangs on `--version` must not hang the command.
VERSION_SECONDS = 20


def require(source: PlanFile, sandbox: RunSandbox) -> None:
    """Raises an error if an agent or a sandbox that the plan needs is missing."""
    plan = source.plan
    for unit in (each for each in plan.units if each.command):
        Command.of(unit, source)
    for family in plan.families:
        ADAPTERS[family].program  # noqa: B018 (It raises if there is none.)
    runs_commands = any(unit.verify.among(("adversarial", "peer-review")) for unit in plan.units)
    if runs_commands and sandbox.detected.why_reduced:
        cause = f"rungs 4 and 6 run a model's commands, and {sandbox.detected.why_reduced}"
        raise NoSandbox(cause)
    # When its own sandbox cannot start, codex runs nothing and reports success.
    if any(e.adapter == "codex" and e.permission != "unrestricted" for e in plan.units) and (
        not sandbox.nests()
    ):
        raise NoSandbox(
            "codex's sandbox cannot start inside constatar's on this machine",
            'give its units permission = "unrestricted", which leaves them in constatar\'s alone',
        )


def machine_report(source: PlanFile | None) -> tuple[dict[str, JsonValue], Stop | None]:
    """Returns a report on git, the sandbox and the agents, and what would stop the plan.

    With no plan, both families must be installed.
    """
    versions = {family: _version(ADAPTERS[family]) for family in FAMILIES}
    stops = [versions[family] for family in (source.plan.families if source else FAMILIES)]
    stop: Stop | None = next((each for each in stops if isinstance(each, Stop)), None)
    with scratch_folder() as scratch:
        sandbox = RunSandbox(Sandbox.detect(), scratch, scratch)
        nests = sandbox.nests()
        try:
            if source and not stop:
                require(source, sandbox)
        except Stop as error:
            stop = error
    report: dict[str, JsonValue] = {
        "git": text(git(Path("/"), "version")).split()[2],
        "isolation": sandbox.isolation,
        "why_reduced": sandbox.detected.why_reduced,
        "nests": nests,
        "adapters": [
            {
                "name": family,
                "available": isinstance(version, str),
                "version": version if isinstance(version, str) else None,
                "tested": ADAPTERS[family].tested,
            }
            for family, version in versions.items()
        ],
    }
    return report, stop


def _version(adapter: Adapter) -> str | Stop:
    try:
        done = subprocess.run(
            [adapter.program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=users_environment(),
            timeout=VERSION_SECONDS,
            check=True,
        )
    except AdapterMissing as missing:
        return missing
    except (OSError, subprocess.SubprocessError) as error:
        return AdapterMissing(f"{adapter.name} does not start: {error}", "install it again")
    return next(iter(re.findall(r"\d+\.\d+\S*", text(done.stdout))), "unknown")
