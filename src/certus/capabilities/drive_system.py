"""Boot both twins, and compare how they answer requests, commands and journeys."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from certus.capabilities.context import Context
from certus.core.drive import Drive
from certus.core.frontier import Exclusion
from certus.core.plan import Signature
from certus.core.values import Side
from certus.languages.rig import Rig
from certus.systems.driving import Driver, Outing
from certus.systems.varying import Constants

Inputs = Outing
RESPONSES = "responses and stored rows"

SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Drive,
    yields=frozenset({"responses", "files-read"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=1.0,
    terminal=RESPONSES,
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> Drive:
    if why := context.bench.sandbox.why_reduced:
        # Elsewhere the twins would share ports, and could reach the user's own databases.
        reason = f"a system is booted only in the sandbox, and {why}"
        cut = Exclusion(artifact="the running system", reason=reason, remedy="run: certus doctor")
        return Drive(cuts=dict.fromkeys(inputs.levels, cut))
    twins, constants = context.twins(), Constants.of("\n".join(_code(inputs, context)))
    # The rigs end first, which frees any thread that waits on one.
    with ThreadPoolExecutor(3) as threads, contextlib.ExitStack() as stack:

        def rigger(side: Side, seed: int) -> Rig:
            return stack.enter_context(twins.rig(side, inputs, seed, None))

        return Driver(inputs, rigger, constants, context.seed, context.progress).drive(threads)


def _code(inputs: Inputs, context: Context) -> Iterator[str]:
    """The changed statements, then the lines beside them, then the rest of their functions."""
    for spans, margin in ((inputs.changed, 0), (inputs.changed, 6), (inputs.watch, 0)):
        for side, own in spans.items():
            tree = context.bench.trees[side]
            lines = {path: tree.text(path).split("\n") for path in {each.path for each in own}}
            for span in own:
                yield from lines[span.path][max(0, span.first - 1 - margin) : span.last + margin]
