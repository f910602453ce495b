"""Run a command of the plan's own against one twin, and read its typed output."""

from certus.capabilities.context import Context
from certus.core.plans.commands import OUTPUT_TYPES, Command, CommandRun
from certus.core.plans.plan import Declared, Signature


def _declares(command: Command) -> Declared:
    """Returns the effects, entry points and output types that this command declares."""
    output = {name: OUTPUT_TYPES[kind] for name, kind in command.output.items()}
    return Declared(frozenset(command.effects), command.drives, {"output": output})


SIGNATURE = Signature(
    inputs=Command,
    evidence=CommandRun,
    yields=frozenset({"command-output"}),
    effects=frozenset({"run-code", "loopback"}),
    seconds=0.1,
    terminal="command output",
    terminal_field="output",
    late=frozenset({"stdin"}),
    declares=_declares,
)


def run(command: Command, context: Context) -> CommandRun:
    return context.running_commands().run_command(context.side, command, (), context.seed)
