"""Look for a test's call on which the change acts, though it acts on no slightly varied call.

It varies inputs and the change's constants, since code cannot single out an input without a
constant that tells of it.
"""

from certus.capabilities.context import Context
from certus.core.evidence.mutation import Mutant
from certus.core.evidence.search import Seed, Subject
from certus.core.evidence.test_checks import SpecialCases
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.search.attacks.special_cases import Comparison, may_tell
from certus.search.changed_lines import Reach

# These bound the time taken: each seed is varied once against BASE, and again for each mutant.
MOST_SEEDS = 120
MOST_BLINDED = 4


class Inputs(Value):
    subjects: tuple[Subject, ...]
    # The test functions on which the proof rests.
    deciding: tuple[str, ...] = ()
    seeds: tuple[Seed, ...] = ()
    # Mutants in which a statement no longer recognises the constants that the change brings.
    blinded: tuple[Mutant, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=SpecialCases,
    yields=frozenset({"special-cases"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.3,
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> SpecialCases:
    """Compares HEAD with BASE, and then with each blinded mutant, around the seeds."""
    written_by_people = [
        each
        for each in inputs.seeds
        if each.origin in ("example", "new-test", "old-test") and not each.is_whole_test
    ]
    # The intent's examples and the deciding tests come first, so that the limit drops them last.
    written_by_people.sort(
        key=lambda each: each.origin != "example" and each.source not in inputs.deciding
    )
    seeds = written_by_people[:MOST_SEEDS]
    if not (seeds and inputs.blinded):
        return SpecialCases()
    syntax = context.replayable().syntax(())
    atoms = [atom for each in seeds for atom in syntax.bare_atoms(each.program)]
    tested = {atom.value for atom in atoms}
    literals = [literal for each in inputs.blinded for literal in each.literals]
    with context.workers(("base", "head", "head"), Reach(inputs.subjects, ()), seeds) as workers:
        workers.refresh(with_other=False)
        cases = list(Comparison(workers, syntax, workers.base, literals, tested).cases(seeds))
        for mutant in [m for m in inputs.blinded if may_tell(m.literals, atoms)][:MOST_BLINDED]:
            workers.other.mutate(mutant)
            workers.other.restart(workers.seed)
            cases += Comparison(workers, syntax, workers.other, mutant.literals, tested).cases(
                seeds
            )
    return SpecialCases(calls=len(seeds), cases=tuple(dict.fromkeys(cases)))
