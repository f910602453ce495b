"""Seed a database that BASE's migrations made, then upgrade, downgrade and upgrade with HEAD's."""

from certus.capabilities.context import Context
from certus.core.evidence.migration import Migrated
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.systems.migrations import run as migrations_run


class Inputs(Value):
    paths: tuple[str, ...]


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Migrated,
    yields=frozenset({"stored-rows"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=1.0,
    on_both=True,
    terminal="stored rows",
)


def run(inputs: Inputs, context: Context) -> Migrated:
    migrations_run.require_sandbox(context.workspace)
    return migrations_run.migrate(
        context.migratable(), context.workspace, inputs.paths, context.seed
    )
