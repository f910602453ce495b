"""Describes source files without running them: their symbols, statements and imports.

It reads a request on stdin and answers on stdout. It is run by the project's own interpreter, so
that the project's syntax is always understood.
"""

from __future__ import annotations

import ast
import base64
import copy
import hashlib
import json
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from . import lint_edits, weak_spots

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_GROWS_EXPORTS = ("__all__.append", "__all__.extend")
# Marks a block that runs only on another platform or version, or when a package is missing.
_ELSEWHERE = "elsewhere/"
# Only text that matches this is ever evaluated: one known name, and literals.
_LITERALS = r"(?:'\w*'|[\d,()\[\]{} ])+"
_GATE = re.compile(
    r"(?:sys\.platform|os\.name|platform\.system\(\)|sys\.version_info(?:\[:?\d\]|\.m\w{2}or)?)"
    rf"(?: (?:[=!<>]=?|in|not in) {_LITERALS}|\.startswith\({_LITERALS}\))"
)
_LACKS_A_PACKAGE = re.compile(r"\(?([\w.]*(Import|(Module|Package)NotFound)Error(, )?)+\)?")
_GENERIC = re.compile(
    r"((typing|t|abc)\.)?(Union|Optional|Literal|Callable|Mapping|Sequence"
    r"|Iterable|[Dd]ict|[Ll]ist|[Tt]uple|[Ss]et|[Tt]ype)"
)
_MENTION = re.compile(r"\b(?:id|attr|arg|name)='(\w+)'|value='([A-Za-z_]\w*)'")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:20]


def _is_inert(node: ast.AST) -> bool:
    """Whether it is a docstring, or another constant that stands alone."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _arguments(node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.arg]:
    spec = node.args
    every = [*spec.posonlyargs, *spec.args, spec.vararg, *spec.kwonlyargs, spec.kwarg]
    return [each for each in every if each]


def _parameter_names(node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[str]:
    """Returns the parameters that a caller can pass by keyword."""
    named = [*node.args.args, *node.args.kwonlyargs]
    return [each.arg for each in named if each.arg not in ("self", "cls")]


def _blocks(node: ast.AST) -> Iterator[tuple[str, list[Any]]]:
    for name in _BLOCKS:
        block = getattr(node, name, None)
        if isinstance(block, list) and block:
            yield name, block


def _header(node: Any, **replaced: object) -> str:
    """Dumps a statement without the statements that it holds."""
    if not hasattr(node, "body") and not hasattr(node, "cases") and not replaced:
        return ast.dump(node)
    bare = copy.copy(node)
    for name, _ in _blocks(node):
        setattr(bare, name, [])
    vars(bare).update(replaced)
    return ast.dump(bare)


def _lines(node: Any) -> tuple[int, int]:
    """Returns the first and last line of a statement, without the statements that it holds."""
    if not hasattr(node, "lineno"):  # a case of a match statement
        return node.pattern.lineno, (node.guard or node.pattern).end_lineno
    first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])
    for _, block in _blocks(node):
        return first, max(node.lineno, _lines(block[0])[0] - 1)
    return first, node.end_lineno


def _for_type_checkers(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")


def _spells_a_type(value: ast.expr) -> bool:
    """Whether it is a type variable, or an alias such as `Union[int, str]`."""
    if isinstance(value, ast.Call):
        return ast.unparse(value.func).endswith(("TypeVar", "ParamSpec", "TypeVarTuple"))
    return isinstance(value, ast.Subscript) and bool(_GENERIC.fullmatch(ast.unparse(value.value)))


def _is_only_a_type(node: ast.ClassDef) -> bool:
    """Whether it is a Protocol or a TypedDict with no code of its own."""
    bodies = (each.body if isinstance(each, FUNCTIONS) else [each] for each in node.body)
    is_empty = all(
        _is_inert(each) or not getattr(each, "value", not isinstance(each, ast.Pass))
        for body in bodies
        for each in body
    )
    return is_empty and any(re.search("Protocol|TypedDict", ast.unparse(e)) for e in node.bases)


def _gate(test: ast.expr, known: dict[str, bool]) -> bool | None:
    """Evaluates a test of the platform or version. Returns None for any other test.

    `known` has the variables that hold the result of such a test.
    """
    if isinstance(test, ast.Name):
        return known.get(test.id)
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = _gate(test.operand, known)
        return None if inner is None else not inner
    if isinstance(test, ast.BoolOp):
        deciding = isinstance(test.op, ast.Or)
        values = {_gate(each, known) for each in test.values}
        return deciding if deciding in values else None if None in values else not deciding
    if not isinstance(test, (ast.Compare, ast.Call)) or not _GATE.fullmatch(ast.unparse(test)):
        return None
    try:
        return bool(eval(ast.unparse(test), {"sys": sys, "os": os, "platform": platform}))
    except Exception:
        return None


def _is_fallback(node: ast.AST, place: str) -> bool:
    """Whether it is a handler, outside any function, for a package that is not installed."""
    caught = node.type if isinstance(node, ast.ExceptHandler) and "def/" not in place else None
    return bool(caught and _LACKS_A_PACKAGE.fullmatch(ast.unparse(caught)))


def bound_names(node: ast.AST) -> list[str]:
    """Returns the variables that an assignment sets, or none if any target is not a plain name."""
    if isinstance(node, (ast.AnnAssign, ast.AugAssign)):
        targets: list[ast.expr] = [node.target]
    else:
        targets = node.targets if isinstance(node, ast.Assign) else []
    names = []
    for target in targets:
        for each in target.elts if isinstance(target, (ast.Tuple, ast.List)) else [target]:
            if not isinstance(each, ast.Name):
                return []
            names.append(each.id)
    return names


class Indexer:
    """Collects the symbols of one module, each with a hash of every statement in it.

    In its methods, `place` is the path of blocks around a statement, as in `If.body/def/`, and
    `runs` is false for a statement that never executes, as under `TYPE_CHECKING`.
    """

    def __init__(self, package: str) -> None:
        self.package = package
        self.symbols: dict[str, dict[str, Any]] = {}
        self.imports: dict[str, str] = {}
        self.stars: list[str] = []
        self.order: list[str] = []
        self.gates: dict[str, bool] = {}

    def inside(self, place: str, node: Any, block: str) -> str:
        """Returns the place of the statements in one block of `node`."""
        gate = _gate(node.test, self.gates) if isinstance(node, ast.If) else None
        is_skipped_here = gate is (block != "body") or _is_fallback(node, place)
        mark = _ELSEWHERE if is_skipped_here else ""
        return f"{place}{type(node).__name__}.{block}/{mark}"

    def symbol(self, name: str, kind: str) -> dict[str, Any]:
        """Returns the record of a symbol, which is made on first use."""
        blank: dict[str, Any]
        blank = {"statements": [], "mentions": set(), "annotations": "", "attributes": set()}
        blank["is_type"] = False
        symbol = self.symbols.setdefault(name, {**blank, "parameters": [], "examples": ""})
        if symbol.get("kind") in (None, "import", "variable"):
            symbol["kind"] = kind
        return symbol

    def add(
        self, symbol: dict[str, Any], node: Any, text: str, place: str, on_import: bool, runs: bool
    ) -> None:
        """Adds a statement to a symbol. `text` is what is hashed of it."""
        digest = _hash(place + text)
        elsewhere = _ELSEWHERE in place or _is_fallback(node, place)
        symbol["statements"].append([digest, *_lines(node), on_import, runs, elsewhere])
        symbol["mentions"].update(a or b for a, b in _MENTION.findall(text))
        self.order.append(digest)

    def scope(self, body: list[Any], owner: str, place: str, runs: bool) -> None:
        """Indexes the statements of a module, or of the class `owner`."""
        prefix = owner + "." if owner else ""
        for node in body:
            if _is_inert(node):
                continue
            if isinstance(node, FUNCTIONS):
                self.order.append(node.name)
                self.function(self.symbol(prefix + node.name, "function"), node, place, runs)
            elif isinstance(node, ast.ClassDef):
                self.order.append(node.name)
                symbol = self.symbol(prefix + node.name, "class")
                # The order of fields is behaviour, in dataclasses and enums.
                fields = [name for each in node.body for name in bound_names(each)]
                self.add(symbol, node, _header(node, name="") + " ".join(fields), place, True, runs)
                self.examples(symbol, node)
                self.scope(node.body, prefix + node.name, place, runs)
                if _is_only_a_type(node):
                    for name, each in self.symbols.items():
                        each["is_type"] |= f"{name}.".startswith(f"{prefix}{node.name}.")
                self.order.append("end")
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                for name, target in self.imported(node):
                    kind = "import" if name else "module"
                    symbol = self.symbol(prefix + name if name else owner, kind)
                    self.add(symbol, node, target, place, True, runs)
                    symbol["mentions"].add(target.rpartition(".")[2])
            elif names := bound_names(node):
                self.order += names
                if not place and node.value and (gate := _gate(node.value, self.gates)) is not None:
                    self.gates[names[0]] = gate
                for name in names:
                    self.variable(self.symbol(prefix + name, "variable"), node, owner, place, runs)
            else:
                for_checkers = _for_type_checkers(node)
                if not for_checkers:
                    self.add(self.symbol(owner, "module"), node, _header(node), place, True, runs)
                for name, block in _blocks(node):
                    inner = self.inside(place, node, name)
                    self.scope(block, owner, inner, runs and not (for_checkers and name == "body"))

    def variable(
        self, symbol: dict[str, Any], node: Any, owner: str, place: str, runs: bool
    ) -> None:
        text = ast.dump(node)
        if node.value:
            symbol.setdefault("entries", set()).update(weak_spots.entries(node.value))
        if not owner and node.value:
            annotation = ast.unparse(node.annotation) if isinstance(node, ast.AnnAssign) else ""
            symbol["is_type"] = annotation.endswith("TypeAlias") or _spells_a_type(node.value)
        if isinstance(node, ast.AnnAssign) and not owner:
            symbol["annotations"] += ast.dump(node.annotation)
            text = ast.dump(node.value) if node.value else ""
        elif len(bound_names(node)) == 1 and isinstance(node, ast.Assign):
            text = ast.dump(node.value)
        self.add(symbol, node, text, place, True, runs)

    def function(self, symbol: dict[str, Any], node: Any, place: str, runs: bool) -> None:
        symbol["parameters"] = _parameter_names(node)
        symbol["exits"] = weak_spots.exits(node)
        symbol["broad_handlers"] = weak_spots.broad_handlers(node)
        self.strip_annotations(symbol, node)
        symbol["annotations"] += lint_edits.undo(node)
        self.add(symbol, node, _header(node, name=""), place, True, runs)
        self.examples(symbol, node)
        self.block(symbol, node.body, place + "def/", runs)
        self.order.append("end")

    def strip_annotations(self, symbol: dict[str, Any], node: Any) -> None:
        """Moves a function's annotations to the symbol, so that they are compared apart."""
        for each in _arguments(node):
            symbol["annotations"] += ast.dump(each.annotation) if each.annotation else ""
            each.annotation = None
        symbol["annotations"] += ast.dump(node.returns) if node.returns else ""
        node.returns = None

    def block(self, symbol: dict[str, Any], body: list[Any], place: str, runs: bool) -> None:
        """Indexes the statements inside a function."""
        for node in body:
            if _is_inert(node):
                continue
            if isinstance(node, FUNCTIONS):
                self.strip_annotations(symbol, node)
            silent = isinstance(node, (ast.Global, ast.Nonlocal, ast.Pass)) or (
                isinstance(node, ast.AnnAssign) and node.value is None
            )
            # Python never evaluates a function's own annotations of variables. A class's it does.
            if isinstance(node, ast.AnnAssign) and "ClassDef" not in place.partition("def/")[2]:
                symbol["annotations"] += ast.dump(node.annotation)
                value = node.value or ast.Name("", ast.Load())
                node = ast.copy_location(ast.Assign([node.target], value), node)
            self.add(symbol, node, _header(node), place, False, runs and not silent)
            for target in getattr(node, "targets", [getattr(node, "target", None)]):
                if isinstance(target, ast.Attribute) and getattr(target.value, "id", "") == "self":
                    symbol["attributes"].add(target.attr)
            for name, block in _blocks(node):
                dead = name == "body" and _for_type_checkers(node)
                self.block(symbol, block, self.inside(place, node, name), runs and not dead)

    def examples(self, symbol: dict[str, Any], node: Any) -> None:
        """Keeps the node's docstring, if it holds doctests."""
        text = ast.get_docstring(node, clean=False) or ""
        if ">>>" in text:
            symbol["examples"] = text

    def imported(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        """Yields each name that an import binds, and what it stands for. A star's name is ''."""
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                self.imports[name] = alias.name if alias.asname else name
                yield name, alias.name
                continue
            parts = self.package.split(".")
            above = parts[: len(parts) - node.level + 1] if node.level else []
            source = ".".join(filter(None, [*above, node.module]))
            if alias.name == "*":
                self.stars.append(source)
                yield "", source + ".*"
            else:
                self.imports[alias.asname or alias.name] = f"{source}.{alias.name}"
                yield alias.asname or alias.name, f"{source}.{alias.name}"


def exports_of(tree: ast.Module) -> list[str] | None:
    """Returns `__all__`, if it is written out in full."""
    names: list[str] | None = None
    for node in tree.body:
        value: Any = getattr(node, "value", None)
        grows = isinstance(value, ast.Call) and ast.unparse(value.func) in _GROWS_EXPORTS
        if grows or bound_names(node) == ["__all__"]:
            try:
                more = ast.literal_eval(value.args[0] if grows else value)
                names = [*(names or ()), *([more] if isinstance(more, str) else map(str, more))]
            except (ValueError, TypeError, IndexError):
                return None
    return names


def _references(tree: ast.Module, indexer: Indexer, module: str) -> Iterator[tuple[str, int]]:
    """Yields the dotted names that the file uses, in full as far as its imports tell, by line."""
    bound = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and _stores(each)}
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler)) and node.name:
            bound.add(node.name)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from ((target, node.lineno) for _, target in indexer.imported(node))
    for name in (exports_of(tree) or ()) if "__all__" in indexer.symbols else ():
        yield f"{module}.{name}", indexer.symbols["__all__"]["statements"][0][1]
    for top in tree.body:
        for node in ast.walk(top):
            if isinstance(node, (ast.Name, ast.Attribute)) and not _stores(node):
                first, dot, rest = ast.unparse(node).partition(".")
                if first in ("self", "cls") and isinstance(top, ast.ClassDef):
                    yield f"{module}.{top.name}{dot}{rest}", node.lineno
                elif first in indexer.imports:
                    yield indexer.imports[first] + dot + rest, node.lineno
                elif first not in bound or first in indexer.symbols:
                    yield f"{module}.{first}{dot}{rest}", node.lineno


def _stores(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def describe(path: str, module: str, source: bytes, wanted: set[str]) -> dict[str, Any]:
    """Returns the index of one file, with its references to the `wanted` names, or its error."""
    try:
        tree = ast.parse(source, path)
        undefined = list(weak_spots.undefined_names(tree, source))
        is_package = path.endswith("__init__.py")
        indexer = Indexer(module if is_package else module.rpartition(".")[0])
        indexer.examples(indexer.symbol("", "module"), tree)
        indexer.scope(tree.body, "", "", True)
    except SyntaxError as error:
        return {"error": f"{type(error).__name__}: {error.msg} (line {error.lineno})"}
    except (ValueError, RecursionError, MemoryError) as error:
        return {"error": f"{type(error).__name__}: {error}"}
    for symbol in indexer.symbols.values():
        symbol["hash"] = _hash("".join(statement[0] for statement in symbol["statements"]))
        symbol["annotations"] = symbol["annotations"] and _hash(symbol["annotations"])
        indexer.order.append(symbol["annotations"])
    gated = [e[1:3] for s in indexer.symbols.values() for e in s["statements"] if e[5] or not e[4]]
    undefined = [(n, line) for n, line in undefined if not any(a <= line <= b for a, b in gated)]
    used = _references(tree, indexer, module) if wanted else ()
    return {
        "hash": _hash("".join(indexer.order)),
        "symbols": indexer.symbols,
        "exports": exports_of(tree),
        "imports": indexer.imports,
        "stars": indexer.stars,
        "undefined": dict(sorted(undefined, reverse=True)),
        "references": sorted({(name, line) for name, line in used if name in wanted}),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.load(sys.stdin)
    wanted = set(request["names"])
    answer = {
        path: describe(path, module, base64.b64decode(source), wanted)
        for path, (module, source) in request["files"].items()
    }
    sys.stdout.write(json.dumps(answer, default=sorted))


if __name__ == "__main__":
    main()
