"""Holds an input with its syntax tree, and edits it.

Edits are spliced into its text, which is quicker than rebuilding the tree.
"""

import ast
import builtins
import functools
import itertools
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
HOLDERS = (ast.List, ast.Tuple, ast.Set)
IMPORTS = (ast.Import, ast.ImportFrom)
_SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Node = ast.expr | ast.stmt | ast.keyword


def parse(text: str) -> ast.Module:
    """Parses a text. Syntax that this interpreter lacks gives an empty tree, so is not varied."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


# A project's doubtful escapes are no concern of the person who runs certus.
warnings.filterwarnings("ignore", module="<unknown>")


def number_in(node: ast.AST) -> int | float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub()) if (inner := number_in(node.operand)) is not None:
            return -inner
    return None


def callee(call: ast.Call) -> str:
    """Returns the last part of the name that is called: `f` for both `f()` and `a.f()`."""
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


@dataclass(frozen=True, slots=True)
class Site:
    """An expression in an input, with the top-level statement that holds it."""

    node: ast.expr
    statement: ast.stmt
    # Passed to a call, whose parameters will show whether another type is valid.
    passed: bool
    # In a function or comprehension, and so perhaps run many times.
    nested: bool
    # The function and the parameter that it is given to.
    slot: tuple[str, str | int] | None = None


class Source:
    """An input's text and syntax tree. Methods that edit it return the new text."""

    def __init__(self, text: str) -> None:
        self.text, self.tree = text, parse(text)
        # Columns count bytes.
        self._bytes = text.encode(errors="replace")
        self._starts = [0, *itertools.accumulate(len(n) + 1 for n in self._bytes.split(b"\n"))]

    def _span(self, node: Node) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        if decorators := getattr(node, "decorator_list", None):
            start = self._span(decorators[0])[0] - 1
        return start, self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def of(self, node: Node) -> str:
        """Returns the text of a node."""
        start, end = self._span(node)
        return self._bytes[start:end].decode(errors="replace")

    def around(self, node: Node) -> tuple[str, str]:
        """Returns the text before a node and the text after it."""
        start, end = self._span(node)
        before, after = self._bytes[:start], self._bytes[end:]
        return before.decode(errors="replace"), after.decode(errors="replace")

    def replaced(self, node: Node, text: str) -> str:
        return text.join(self.around(node))

    def ahead_of(self, statement: ast.stmt, line: str) -> str:
        """Returns the input with a line inserted before a statement."""
        return self.replaced(statement, f"{line}\n{' ' * statement.col_offset}{self.of(statement)}")

    def called_with(self, call: ast.Call, arguments: list[str]) -> str:
        """Returns the input with a call's arguments replaced."""
        function = self.of(call.func)
        if not isinstance(call.func, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
            function = f"({function})"
        return self.replaced(call, f"{function}({', '.join(arguments)})")

    def arguments(self, call: ast.Call) -> list[str]:
        every: list[Node] = [*call.args, *call.keywords]
        return [self.of(each) for each in every]

    def hoisted(self, site: Site, text: str, stem: str) -> str:
        """Returns the input with `text` at the site, through a new variable where that is possible.

        What becomes of a variable's value is observed, so a call that changes it is noticed.
        """
        if site.nested or getattr(site.statement, "value", None) is site.node:
            return self.replaced(site.node, text)
        name = self.new_name(stem)
        ahead, _ = self.around(site.statement)
        return f"{ahead}{name} = {text}\n{self.replaced(site.node, name)[len(ahead) :]}"

    def new_name(self, stem: str) -> str:
        """Returns a variable name, made from `stem`, that the input does not use."""
        stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stem).lower().strip("_") or "value"
        taken = {*re.findall(r"\w+", self.text), *dir(builtins)}
        names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(1)))
        return next(name for name in names if name not in taken)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The top-level statements, without the imports."""
        return [node for node in self.tree.body if not isinstance(node, IMPORTS)]

    @cached_property
    def imports(self) -> dict[str, str]:
        """The import statements, by the name that each binds."""
        return {
            alias.asname or alias.name.partition(".")[0]: self.of(node)
            for node in self.tree.body
            if isinstance(node, IMPORTS)
            for alias in node.names
        }

    @property
    def last(self) -> ast.expr | None:
        """The expression whose value is the input's result."""
        final = self.tree.body[-1] if self.tree.body else None
        return final.value if isinstance(final, ast.Expr) else None

    @cached_property
    def sites(self) -> list[Site]:
        return [site for each in self.statements for site in _sites(each, each, False, False, None)]

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [site.node for site in self.sites if isinstance(site.node, ast.Call)]

    @cached_property
    def values(self) -> list[Site]:
        """The sites that can be varied in place: literals and arguments."""
        literal = (ast.Constant, ast.UnaryOp, ast.Dict, *HOLDERS)
        return [site for site in self.sites if site.slot or isinstance(site.node, literal)]


def _sites(
    node: ast.AST, top: ast.stmt, passed: bool, nested: bool, slot: tuple[str, str | int] | None
) -> Iterator[Site]:
    if isinstance(node, ast.expr):
        if isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.JoinedStr):
            return
        yield Site(node, top, passed, nested, slot)
        if number_in(node) is not None:
            return
    if isinstance(node, ast.Call):
        yield from _sites(node.func, top, False, nested, None)
        for position, each in enumerate(node.args):
            yield from _sites(each, top, True, nested, (callee(node), position))
        for keyword in node.keywords:
            yield from _sites(keyword.value, top, True, nested, (callee(node), keyword.arg or ""))
        return
    named = node is top and isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    inner = named or (passed and isinstance(node, (ast.Dict, *HOLDERS)))
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr_context | ast.arg):
            yield from _sites(child, top, inner, nested or isinstance(node, _SCOPES), None)


@functools.lru_cache(maxsize=1024)
def source_of(text: str) -> Source:
    return Source(text)


def importing(lines: list[str] | tuple[str, ...], program: str) -> str:
    """Returns the program with those of these import lines that it uses and lacks."""
    known = program.split("\n")
    needed = [line for line in lines if line not in known and _is_used(line, program)]
    return "\n".join([*dict.fromkeys(needed), program])


def _is_used(line: str, text: str) -> bool:
    names = re.findall(r"(?:import|,|as) (\w+)(?![\w.]* as )", line)
    return any(re.search(rf"(?<![\w.]){name}\b", text) for name in names)


def tidied(program: str) -> str:
    """Returns the program without blank lines, or imports that are repeated or unused."""
    lines = [line for line in program.split("\n") if line.strip()]
    rest = "\n".join(line for line in lines if not is_import(line))
    return "\n".join(
        line
        for at, line in enumerate(lines)
        if not is_import(line) or (line not in lines[:at] and _is_used(line, rest))
    )


def is_import(line: str) -> bool:
    return line.startswith(("import ", "from "))


def spelt(number: int | float) -> str:
    """Returns a number as Python source, including infinities and NaN."""
    finite = isinstance(number, int) or math.isfinite(number)
    return repr(number) if finite else f"float('{number}')"
