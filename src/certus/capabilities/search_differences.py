"""Search both twins for inputs on which they differ."""

import re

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
    # A model's, for statements that no other input reached.
    proposed: tuple[Seed, ...] = ()
    # Entry points that the frontier excludes. No seed that names one is used.
    excluded: tuple[str, ...] = ()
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
    terminal="calls",
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> Search:
    if not inputs.subjects:
        return Search()
    twins, reach = context.driven(), Reach(inputs.subjects, inputs.others)
    # What BASE's tests did is old, even where the change edits them.
    old = (seed.model_copy(update={"origin": "old-test"}) for seed in inputs.seeds_of_base)
    words = {name.rpartition(".")[2] for name in inputs.excluded}
    seeds = [
        each
        for each in (*inputs.proposed, *inputs.seeds, *old)
        if not words or words.isdisjoint(re.findall(r"\w+", each.program))
    ]
    with context.lab(("base", "head", "base"), reach, seeds) as lab:
        grammar = twins.grammar(inputs.subjects)
        return search(lab, grammar, reach, seeds, inputs.kept, inputs.mends_hang, context.progress)
