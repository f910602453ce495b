"""Boot both twins, and compare how they answer requests, commands and journeys."""

import contextlib

from certus.capabilities.context import Context
from certus.core.evidence.system_run import Drive
from certus.core.plans.frontier import Exclusion
from certus.core.plans.plan import Declared, Signature
from certus.core.values import Side
from certus.host.budget import thread_pool
from certus.languages.system_protocol import RunningSystem
from certus.systems.live.run import Driver
from certus.systems.live.settings import DriveSettings

Inputs = DriveSettings
RESPONSES = "responses and stored rows"

SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Drive,
    yields=frozenset({"responses", "files-read"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=1.0,
    terminal=RESPONSES,
    on_both=True,
    late=frozenset({"old_visits", "new_visits"}),
    declares=lambda inputs: Declared(frozenset(["network"] if inputs.hosts else [])),
)


def run(inputs: Inputs, context: Context) -> Drive:
    """Drives both twins or, without a full sandbox, returns why no level can be run."""
    if why := context.workspace.sandbox.why_reduced:
        # Outside the sandbox the twins would share ports, and could reach the user's own databases.
        reason = f"a system is booted only in the sandbox, and {why}"
        cut = Exclusion(artifact="the running system", reason=reason, remedy="run: certus doctor")
        return Drive(cuts=dict.fromkeys(inputs.levels, cut))
    twins, trees = context.servable(), context.workspace.trees
    # The stack closes first and stops the systems, which frees any thread that waits on one.
    with thread_pool(3) as threads, contextlib.ExitStack() as stack:

        def start_system(side: Side, seed: int) -> RunningSystem:
            return stack.enter_context(twins.rig(side, inputs, seed, None))

        driver = Driver(
            inputs, start_system, trees, context.seed, context.progress, context.settings
        )
        return driver.drive(threads)
