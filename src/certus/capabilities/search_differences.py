"""Search both twins for inputs on which they differ."""

from certus.capabilities.context import Context
from certus.core.plan import Signature
from certus.core.search import Search, Seed, Subject
from certus.core.values import Value
from certus.search import search
from certus.search.reach import Reach


class Inputs(Value):
    subjects: tuple[Subject, ...]
    # Other parts of the change, which are meant to differ and answer for that themselves.
    others: tuple[Subject, ...] = ()
    seeds: tuple[Seed, ...] = ()
    seeds_of_base: tuple[Seed, ...] = ()
    # Whether behaviour is meant to stay, so that each changed statement must be reached.
    kept: bool
    # Whether to wait out a hang on BASE, which otherwise is just a slow input.
    mends_hang: bool = False


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Search,
    yields=frozenset({"differences", "coverage"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=1.0,
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> Search:
    if not inputs.subjects:
        return Search()
    twins, reach = context.twins(), Reach(inputs.subjects, inputs.others)
    # What BASE's tests did is old, even where the change edits them.
    old = (seed.model_copy(update={"origin": "old-test"}) for seed in inputs.seeds_of_base)
    seeds = [*inputs.seeds, *old]
    with context.lab(("base", "head", "base"), reach, seeds) as lab:
        grammar = twins.grammar(inputs.subjects)
        return search(lab, grammar, reach, seeds, inputs.kept, inputs.mends_hang, context.progress)
