"""Gather seeds on one twin: from its tests as they run, the intent, annotations and defaults."""

from certus.capabilities.context import Context
from certus.core.evidence.search import Seeds
from certus.core.plans.plan import Signature
from certus.languages.protocol import SeedRequest

Inputs = SeedRequest

SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Seeds,
    yields=frozenset({"seeds"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.5,
)


def run(inputs: Inputs, context: Context) -> Seeds:
    if inputs.files == () or not inputs.subjects:
        return Seeds()
    return context.searchable().record(context.side, inputs, context.seed, context.progress)
