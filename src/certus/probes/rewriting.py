"""Rewrites a file of this job's own copy of the twin, before anything imports it."""

from __future__ import annotations

import ast
import contextlib
import warnings


def call_of(module: str, function: str, *arguments: ast.expr) -> ast.Call:
    """A call into the probe that needs no name of the file's."""
    reach = f"__import__('{__package__}.{module}').{module}.{function}"
    return ast.Call(ast.parse(reach, mode="eval").body, list(arguments), [])


def rewrite(filename: str, transformer: ast.NodeTransformer) -> None:
    """A file that cannot be read is left for the runner to report."""
    with contextlib.suppress(OSError, SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with open(filename, "rb") as file:
            tree = ast.parse(file.read())
        text = ast.unparse(ast.fix_missing_locations(transformer.visit(tree)))
        with open(filename, "w", encoding="utf-8") as file:
            file.write(text)
