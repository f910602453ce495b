"""Run the command behind a proof again: traced, repeated, on disguised source and on mutants.

A side is disguised by adding the other's text as comments, which exposes a command that only reads
the source. `core/attacks/commands.py` judges the evidence.
"""

from certus.capabilities.context import Context
from certus.core.change.spans import Span
from certus.core.evidence.mutation import Mutant
from certus.core.evidence.search import Seed
from certus.core.oracles.code.outputs import alike
from certus.core.plans.commands import Attempted, Command, CommandRecheck, Equals, Program
from certus.core.plans.plan import Signature
from certus.core.plans.selectors import select
from certus.core.values import Side, Value
from certus.languages.protocol import Edit
from certus.languages.python.run.commands import run_oracle

# Runs on each side, to see whether the outcome flips. Only the first is traced.
REPEATS = 3
# A mutant may loop for ever, so it does not get the whole of a long time limit.
MOST_SECONDS_FOR_A_MUTANT = 10


class Inputs(Value):
    command: Command
    select: str
    oracle: Program | Equals
    watch: tuple[Span, ...]
    changed_paths: tuple[str, ...]
    mutants: tuple[Mutant, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=CommandRecheck,
    yields=frozenset({"scrutiny"}),
    effects=frozenset({"run-code", "loopback"}),
    seconds=1.0,
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> CommandRecheck:
    twins, oracle = context.running_commands(), inputs.oracle

    def attempt(side: Side, repeat: int, edit: Edit = None) -> Attempted:
        """Runs the command once, and asks the oracle about its output if it gave any."""
        command, watch = inputs.command, inputs.watch if repeat == 1 else ()
        if isinstance(edit, Mutant):
            seconds = min(command.seconds, MOST_SECONDS_FOR_A_MUTANT)
            command = command.model_copy(update={"seconds": seconds})
        run = twins.run_command(side, command, watch, context.seed + repeat, edit)
        if run.output is None:
            return Attempted(run=run, holds=None)
        observed = select(inputs.select, run)
        if isinstance(oracle, Equals):
            return Attempted(run=run, holds=alike(observed, oracle.expected))
        return Attempted(
            run=run, holds=run_oracle(context.workspace, oracle.source, observed).holds
        )

    head = tuple(attempt("head", repeat) for repeat in range(1, REPEATS + 1))
    reached = [each for each in inputs.mutants if each.statement.reached([head[0].run.trace])]
    return CommandRecheck(
        head=head,
        base=tuple(attempt("base", repeat) for repeat in range(1, REPEATS + 1)),
        disguised_head=attempt("head", 0, inputs.changed_paths),
        disguised_base=attempt("base", 0, inputs.changed_paths),
        mutants=tuple((each, attempt("head", 0, each)) for each in reached),
        seeds=tuple(
            Seed(program=each, origin="example", source="the plan")
            for each in context.project().calls_of(inputs.command, head[0].run.trace.calls)
        ),
    )
