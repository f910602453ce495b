"""Find the dependencies that HEAD adds or changes, and look up what is known against them."""

from pathlib import Path

from certus.capabilities.context import Context
from certus.core.advisories import Advisories, Advisory, Dependencies, Package
from certus.core.plan import Signature
from certus.core.values import Value
from certus.systems.advisories import service, snapshot
from certus.systems.advisories.records import ECOSYSTEMS


class Inputs(Value):
    ecosystem: str
    # The changed files that may list dependencies.
    paths: tuple[str, ...] = ()
    owed: tuple[Package, ...] = ()
    # A folder or zip of records. With none, the service is asked.
    snapshot: str | None = None


# Effects are those of the code under test. It is certus that reaches the service.
SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Advisories,
    yields=frozenset({"advisories"}),
    effects=frozenset(),
    seconds=0.1,
    on_both=True,
    terminal="names and imports",
)


def run(inputs: Inputs, context: Context) -> Advisories:
    sides = context.twins().dependencies(inputs.paths) if inputs.paths else Dependencies()
    names = {each.name for each in sides.added}
    replaced = [each for each in sides.base if each.name in names]
    packages = list(dict.fromkeys([*sides.added, *replaced, *inputs.owed]))
    ecosystem, clock = ECOSYSTEMS[inputs.ecosystem], context.bench.clock
    source, found, unreachable = "", list[Advisory](), None
    if packages and inputs.snapshot:
        source, found = snapshot.look_up(Path(inputs.snapshot), ecosystem, packages, clock)
    elif packages:
        source = service.address()
        try:
            found = service.Service(source, ecosystem, clock).look_up(packages)
        except service.Unreachable as error:
            unreachable = str(error)
    return Advisories(
        dependencies=sides,
        owed=inputs.owed,
        source=source,
        found=tuple(found),
        unreachable=unreachable,
    )
