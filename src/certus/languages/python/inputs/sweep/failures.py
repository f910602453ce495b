"""Neighbours in which the caller's own code fails, inside a `with` block or a callback."""

import ast
import textwrap
from collections.abc import Iterator

from certus.languages.python.inputs.source import Source
from certus.languages.python.inputs.sweep.steps import Start, Step

# Few projects treat this error apart, so it meets only the code that deals with any error.
_FAILURE = "raise RuntimeError('failure')"


def block_fails(start: Start) -> Iterator[Step]:
    """Makes each `with` block of the input fail, and one around its result if that can have one."""
    source = start.source
    for position, statement in enumerate(source.statements):
        for node in ast.walk(statement):
            if isinstance(node, ast.With) and (last := node.body[-1]).lineno > node.lineno:
                ending = f"{source.of(last)}\n{' ' * last.col_offset}{_FAILURE}"
                program = _surviving(source.replaced(last, ending), position)
                yield Step(program, "block fails", (source.text, node.lineno))
    own = start.objects.get("result")
    if source.last and ("ContextManager" in start.result or (own and "__enter__" in own.counts)):
        final = source.statements[-1]
        block = source.replaced(final, f"with {source.of(final)}:\n    {_FAILURE}")
        yield Step(_surviving(block, len(source.statements) - 1), "block fails", source.text)


def callback_fails(start: Start) -> Iterator[Step]:
    """Replaces each lambda of the input with a function that fails.

    It does so only for code that cleans up after any error, or catches it. In other code this would
    show just when a callback is called, which a refactor may alter.
    """
    source = start.source
    name = source.new_name("fail")
    definition = f"def {name}(*args, **named):\n    {_FAILURE}\n"
    for position, statement in enumerate(source.statements):
        for node in ast.walk(statement) if start.pool.mentions.meets_any_error else ():
            if isinstance(node, ast.Lambda):
                program = definition + _surviving(source.replaced(node, name), position)
                yield Step(program, "callback fails", (source.text, node.lineno, node.col_offset))


def _surviving(program: str, position: int) -> str:
    """Returns the input with the failure caught and kept, around the statement at `position`."""
    source = Source(program)
    statement, name = source.statements[position], source.new_name("outcome")
    text, is_last = source.of(statement), position == len(source.statements) - 1
    inner = textwrap.indent(f"{name} = {text}" if isinstance(statement, ast.Expr) else text, "    ")
    caught = f"{name} = None\ntry:\n{inner}\nexcept RuntimeError as error:\n    {name} = error"
    return source.replaced(statement, f"{caught}\n{name}" if is_last else caught)
