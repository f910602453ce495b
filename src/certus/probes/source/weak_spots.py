"""Reads from source alone where code may fail unseen: exits, handlers, tables, undefined names."""

from __future__ import annotations

import ast
import builtins
import re
import symtable
from collections.abc import Iterator
from importlib.util import decode_source
from typing import Any

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_BROAD = re.compile(r"\b(Base)?Exception\b")
_NEVER_CALLED = re.compile(r"abstract|overload")
# A module that does one of these may have names that its source does not spell out.
_DEFINES_UNSEEN = re.compile(r"import \*|\b(globals|vars|exec)\(|builtins|NameError")


def _own(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes of a function, less those of the functions and classes inside it."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _own(child)


def exits(function: Any) -> list[int] | None:
    """Returns the lines at which a function comes to a result, or None if it is not meant to."""
    body = [
        each
        for each in function.body
        if not isinstance(each, ast.Pass)
        and not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
    ]
    if not body or any(_NEVER_CALLED.search(ast.unparse(e)) for e in function.decorator_list):
        return None
    giving = [e for e in _own(function) if isinstance(e, (ast.Return, ast.Yield, ast.YieldFrom))]
    last = body[-1]
    if isinstance(last, ast.Raise):
        is_stub = "NotImplemented" in ast.unparse(last)
        return [each.lineno for each in giving] or ([] if is_stub else [last.lineno])
    # A block at the end may be left by a return inside it, or by running out.
    return [each.lineno for each in [*giving, last]]


def broad_handlers(function: Any) -> int:
    """Counts a function's handlers that catch any exception, and let it go no further."""
    count = 0
    for node in ast.walk(function):
        if isinstance(node, ast.ExceptHandler):
            is_broad = node.type is None or _BROAD.search(ast.unparse(node.type))
            count += bool(is_broad) and not isinstance(node.body[-1], ast.Raise)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("suppress"):
            count += bool(_BROAD.search(ast.unparse(node)))
    return count


def entries(value: ast.AST) -> list[str]:
    """Returns the texts that are written out in a value's lists, tuples, sets and dictionaries."""
    return [
        each.value.encode(errors="backslashreplace").decode()
        for holder in ast.walk(value)
        if isinstance(holder, (ast.List, ast.Tuple, ast.Set, ast.Dict))
        for each in ast.iter_child_nodes(holder)
        if isinstance(each, ast.Constant) and isinstance(each.value, str)
    ]


def undefined_names(tree: ast.Module, source: bytes) -> Iterator[tuple[str, int]]:
    """Yields each use of a name that neither the module nor Python defines, with its line."""
    text = decode_source(source).removeprefix("\ufeff")
    if _DEFINES_UNSEEN.search(text):
        return
    top = symtable.symtable(text, "module", "exec")
    used: set[str] = set()
    known, tables = {"_", *vars(builtins)}, [top]
    while tables:
        table = tables.pop()
        tables += table.get_children()
        for each in table.get_symbols():
            if table is top or each.is_global():
                is_bound = each.is_assigned() or each.is_imported()
                (known if is_bound else used).add(each.get_name())
    if used <= known:
        return
    annotations = {
        id(node)
        for each in ast.walk(tree)
        for annotation in (getattr(each, "annotation", None), getattr(each, "returns", None))
        for node in (ast.walk(annotation) if annotation else ())
    }
    for node in ast.walk(tree):
        is_use = isinstance(node, ast.Name) and id(node) not in annotations
        name = getattr(node, "id", "")
        if is_use and name in used and name not in known and not name.startswith("__"):
            yield name, getattr(node, "lineno", 0)
