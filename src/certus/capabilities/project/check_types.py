"""Run the project's type checker on both twins, and compare what they declare."""

from certus.capabilities.context import Context
from certus.core.evidence.inspection import TypeCheck
from certus.core.plans.plan import Signature
from certus.core.values import Value


class Inputs(Value):
    # The changed files that the checker may read.
    paths: tuple[str, ...]
    seconds: float


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=TypeCheck,
    yields=frozenset({"types"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=2.0,
    terminal="names and imports",
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> TypeCheck:
    return context.typed().check_types(inputs.paths, inputs.seconds)
