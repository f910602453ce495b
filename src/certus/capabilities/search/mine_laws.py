"""Find the laws that BASE keeps, such as that one function undoes another, by trying the seeds."""

from certus.capabilities.context import Context
from certus.core.evidence.laws import Laws
from certus.core.evidence.search import Seed
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.search.corpus import avoiding, in_turns
from certus.search.side_effects.laws import mine


class Inputs(Value):
    seeds: tuple[Seed, ...] = ()
    # The functions and methods beside the changed ones, any of which may undo one of them.
    inverses: tuple[str, ...] = ()
    # Entry points that the frontier excludes.
    excluded: tuple[str, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Laws,
    yields=frozenset({"laws"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.3,
)


def run(inputs: Inputs, context: Context) -> Laws:
    if not inputs.seeds:
        return Laws()
    twins, most = context.searchable(), context.settings.law_inputs
    syntax, seeds = (
        twins.syntax(()),
        in_turns(e for e in avoiding(inputs.excluded, inputs.seeds) if not e.is_whole_test)[:most],
    )
    programs = [syntax.prepare(each.program) for each in seeds]
    with twins.caller("base", {}, seeds) as base:
        base.restart(context.seed)
        return Laws(laws=tuple(mine(base, syntax, programs, inputs.inverses, context.settings)))
