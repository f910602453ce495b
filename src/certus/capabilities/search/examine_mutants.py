"""Search for an input that tells each mutant from HEAD."""

from certus.capabilities.context import Context
from certus.core.evidence.mutation import Examination, Mutant
from certus.core.evidence.search import Seed, Subject
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.search.attacks.surviving_mutants import examine, mirrored


class Inputs(Value):
    subjects: tuple[Subject, ...]
    seeds: tuple[Seed, ...] = ()
    mutants: tuple[Mutant, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Examination,
    yields=frozenset({"killing-inputs"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.5,
)


def run(inputs: Inputs, context: Context) -> Examination:
    if not (inputs.mutants and inputs.seeds and inputs.subjects):
        return Examination()
    reach, syntax = mirrored(inputs.subjects), context.searchable().syntax(inputs.subjects)
    with context.workers(("head", "head", "head"), reach, inputs.seeds) as workers:
        workers.refresh()
        found = [examine(workers, syntax, reach, inputs.seeds, each) for each in inputs.mutants]
    return Examination(mutants=tuple(found))
