"""Lists what each definition of a project refers to, and which routes and flags it declares.

It reads a request on stdin, runs none of the source, and answers on stdout.
"""

from __future__ import annotations

import ast
import base64
import json
import re
import sys
import warnings
from typing import Any

from . import routes
from .index import FUNCTIONS, Indexer, bound_names, exports_of

_DOTTED = re.compile(r"[A-Za-z_]\w*(?:[.:]\w+)+")
_URL = re.compile(r"(?:https?|wss?)://([a-z0-9-]+(?:\.[a-z0-9-]+)+)", re.IGNORECASE)
# Decorators that leave a function to be called by its name. Any other may register it with
# something.
_PLAIN = re.compile(
    r"(functools|contextlib|dataclasses|abc|typing\w*|enum|attrs?)\..*"
    r"|.*\b(property|staticmethod|classmethod|setter|getter|deleter)"
)
_PLAIN_BASES = re.compile(r"(abc|typing|enum)\..*|.*\b(object|dict|list|tuple|str|int|Exception)")


class _File:
    """The outline of one file. A unit is a function, a class, a variable or the module itself."""

    def __init__(self, tree: ast.Module, module: str, package: str) -> None:
        self.module = module
        self.imports = Indexer(package)
        for node in ast.walk(tree):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                list(self.imports.imported(node))
        self.units: dict[str, dict[str, Any]] = {}
        self.declared = routes.Declarations(self.dotted)
        self._scope(tree.body, self._unit("", "module", tree))

    def dotted(self, node: ast.AST) -> str:
        """Returns a name in full, as far as the imports tell, or "" for any other expression."""
        if isinstance(node, ast.Name):
            return self.imports.imports.get(node.id) or f"{self.module}.{node.id}"
        if isinstance(node, ast.Attribute) and (owner := self.dotted(node.value)):
            return f"{owner}.{node.attr}"
        return ""

    def _unit(self, name: str, kind: str, node: Any) -> dict[str, Any]:
        first = node.body[0].lineno if kind == "function" else getattr(node, "lineno", 1)
        blank = {"names": set(), "members": set(), "hosts": set(), "bases": [], "implicit": False}
        blank["groups"] = []
        unit = self.units.setdefault(name, {"name": name, "kind": kind, "first": first, **blank})
        unit["last"] = getattr(node, "end_lineno", 1)
        return unit

    def _scope(self, body: list[Any], owner: dict[str, Any]) -> None:
        prefix = owner["name"] + "." if owner["name"] else ""
        for node in body:
            if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                self._definition(node, prefix + node.name)
            elif names := bound_names(node):
                for name in names:
                    self._read(node, self._unit(prefix + name, "variable", node))
            elif isinstance(node, (ast.If, ast.Try, ast.With, ast.ExceptHandler)):
                for child in ast.iter_child_nodes(node):
                    self._scope([child], owner)
            else:
                self._read(node, owner)

    def _definition(self, node: Any, name: str) -> None:
        unit = self._unit(name, "function" if isinstance(node, FUNCTIONS) else "class", node)
        for each in node.decorator_list:
            called = self.dotted(each.func if isinstance(each, ast.Call) else each)
            unit["implicit"] |= not (_PLAIN.fullmatch(called) or routes.is_route(each))
            # Whatever runs a group of commands may run each command that is added to it.
            group, _, verb = called.rpartition(".")
            if verb in ("command", "group", "callback"):
                unit["groups"].append(group)
            self.declared.decorator(each, f"{self.module}.{name}")
            for part in each.keywords if routes.is_route(each) else [each]:
                self._read(part, unit)
        if isinstance(node, ast.ClassDef):
            bases = [
                self.dotted(e.value if isinstance(e, ast.Subscript) else e) for e in node.bases
            ]
            unit["bases"] = [each for each in bases if not _PLAIN_BASES.fullmatch(each)]
            unit["names"].update(bases)
            self._scope(node.body, unit)
        else:
            for child in [node.args, *node.body]:
                self._read(child, unit)

    def _read(self, start: ast.AST, unit: dict[str, Any]) -> None:
        """Adds to a unit the names, attributes and hosts that a node mentions."""
        pending = [start]
        while pending:
            node = pending.pop()
            if isinstance(node, FUNCTIONS) and any(map(routes.is_route, node.decorator_list)):
                # A view inside a factory answers for itself, and not for the other views.
                self._definition(node, f"{unit['name']}.{node.name}".lstrip("."))
                continue
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            if isinstance(node, ast.Attribute):
                imported = getattr(node.value, "id", None) in self.imports.imports
                unit["members"].add((self.dotted(node.value) if imported else "", node.attr))
            if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load):
                unit["names"].add(self.dotted(node))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                if _DOTTED.fullmatch(node.value):
                    unit["names"].add(node.value.replace(":", "."))
                unit["hosts"].update(each.lower() for each in _URL.findall(node.value[:300]))
            elif isinstance(node, (ast.Call, ast.Assign)):
                self.declared.statement(node, self.module, unit["name"])
            pending.extend(ast.iter_child_nodes(node))


def describe(path: str, module: str, source: bytes) -> dict[str, Any] | None:
    """Returns the outline of one file, or None if it does not parse."""
    try:
        tree = ast.parse(source, path)
        found = _File(tree, module, module if path.endswith("__init__.py") else _package_of(module))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return {
        "symbols": found.units,
        "exports": exports_of(tree),
        "imports": found.imports.imports,
        "stars": found.imports.stars,
        **found.declared.as_json(),
    }


def _package_of(module: str) -> str:
    return module.rpartition(".")[0]


def excerpt(source: bytes, name: str) -> str:
    """Returns the source of a definition, without its comments and docstrings."""
    try:
        found: list[Any] = [ast.parse(source)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    for part in filter(None, name.split(".")):
        inside = [node for each in found for node in ast.walk(each) if node is not each]
        found = [n for n in inside if getattr(n, "name", None) == part or part in bound_names(n)][
            :1
        ]
    for node in (node for each in found for node in ast.walk(each)):
        if isinstance(getattr(node, "body", None), list):
            body: list[Any] = node.body  # type: ignore[attr-defined]
            prose = [
                n for n in body if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)
            ]
            body[:] = [each for each in body if each not in prose] or [ast.Pass()]
    return "".join(map(ast.unparse, found))


def _describe_users(sources: dict[str, Any], words: set[str], always: list[str]) -> dict[str, Any]:
    """Outlines `always`, and the files that use these words directly or through other files.

    That spares most of a large project.
    """
    described = {path: describe(path, *sources[path]) for path in always if path in sources}
    known: set[str] = set()
    while fresh := words - known:
        known |= fresh
        pattern = re.compile("|".join(map(re.escape, sorted(fresh))).encode())
        for path, (module, source) in sources.items():
            if path not in described and pattern.search(source):
                described[path] = describe(path, module, source)
        for found in filter(None, described.values()):
            for name, unit in found["symbols"].items():
                mentioned = {each.rpartition(".")[2] for each in unit["names"]}
                mentioned |= {member for _, member in unit["members"]}
                if mentioned & known or name.rpartition(".")[2] in known:
                    words = words | {each for each in name.split(".") if each and each[:2] != "__"}
    return described


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.load(sys.stdin)
    sources = {
        p: (module, base64.b64decode(text)) for p, (module, text) in request["files"].items()
    }
    answer: Any
    if "excerpts" in request:
        answer = [excerpt(sources[path][1], name) for path, name in request["excerpts"]]
    elif request["words"] is None:
        answer = {path: describe(path, *each) for path, each in sources.items()}
    else:
        answer = _describe_users(sources, set(request["words"]), request["always"])
    sys.stdout.write(json.dumps(answer, default=sorted))


if __name__ == "__main__":
    main()
