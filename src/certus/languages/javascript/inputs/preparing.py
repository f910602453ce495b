"""Rewrites a seed so that what its last call does to its arguments and callbacks can be seen."""

from tree_sitter import Node

from certus.languages.javascript.inputs.source import (
    CALLS,
    Source,
    arguments_of,
    callee_of,
    free_names,
)
from certus.languages.javascript.rewriting import parameter_names
from certus.languages.javascript.syntax import FUNCTIONS
from certus.languages.syntax_trees import part, text_of

# Values in one seed that are given a name, or callbacks that are watched. More are hard to read.
MOST_EACH = 4
_MAY_BE_ALTERED = ("array", "object", "new_expression")


def prepared(program: str) -> str:
    """Returns the input with its last call's objects in constants, and its callbacks logged."""
    for rewrite in (_with_one_logged, _with_one_named):
        for _ in range(MOST_EACH):
            program = rewrite(Source(program)) or program
    return program


def _with_one_named(source: Source) -> str | None:
    """Moves into a constant one argument or receiver of the last call, if any is left."""
    call = source.last
    if not (call and call.type in CALLS):
        return None
    receiver = part(callee_of(call), "object")
    found: list[tuple[str, Node]] = (
        [("made", receiver)] if receiver and receiver.type in CALLS else []
    )
    found += [("given", each) for each in arguments_of(call) if each.type in _MAY_BE_ALTERED]
    if not found:
        return None
    name, node = source.fresh_name(found[0][0]), found[0][1]
    last = source.replaced(node, name).rpartition("\n")[2]
    return source.ending_in(f"const {name} = {text_of(node)};", last)


def _with_one_logged(source: Source) -> str | None:
    """Makes one more callback add its arguments to an array, if any is left."""
    for function in (site.node for site in source.sites if site.node.type in FUNCTIONS):
        if (body := part(function, "body")) and not free_names(function):
            log = source.fresh_name("calls")
            noting, own = f"{log}.push([{parameter_names(function)}]);", text_of(body)
            rest = own[1:].lstrip() if body.type == "statement_block" else f"return {own}; }}"
            lines = source.replaced(body, f"{{ {noting} {rest}").split("\n")
            lines.insert(len(source.imports), f"const {log} = [];")
            return "\n".join(lines)
    return None
