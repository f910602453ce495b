"""Vary the requests that tests make, inside those tests, on both twins."""

from collections.abc import Mapping

from certus.capabilities.context import Context
from certus.capabilities.system.drive_system import RESPONSES
from certus.core.change.deployment import System
from certus.core.evidence.system_run import Drive
from certus.core.evidence.traffic import Insertion, Visit
from certus.core.plans.plan import Signature
from certus.core.values import Side, Value
from certus.languages.protocol import TestRequest
from certus.systems.live.inside_tests import Answers, Component
from certus.systems.live.settings import DriveSettings


class Inputs(Value):
    outing: DriveSettings
    # How HEAD's tests are run on each side.
    tests: dict[Side, TestRequest]
    old_visits: tuple[Visit, ...] = ()
    new_visits: tuple[Visit, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Drive,
    yields=frozenset({"responses"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=1.0,
    terminal=RESPONSES,
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> Drive:
    visits = {"old_visits": inputs.old_visits, "new_visits": inputs.new_visits}
    settings = inputs.outing.model_copy(update=visits)

    def insert(side: Side, insertions: Mapping[str, Insertion], repeat: int) -> Answers:
        """Runs the tests on one side with the varied requests inserted, and returns the answers."""
        watched = {"watch": settings.watch.get(side, ()), "watch_files": settings.watch_files}
        request = inputs.tests[side].model_copy(update={"trace": True, **watched})
        return context.servable().insert(side, request, insertions, context.seed + repeat)

    seeding = settings.seeding(System(), settings.routes.get("head", ()), context.workspace.trees)
    return Component(seeding, settings.never, context.seed).drive(insert)
