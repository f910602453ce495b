"""Reads a module's symbols, imports and exports, in both ES and CommonJS forms."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tree_sitter import Node

from certus.core.change.symbols import Module, Symbol
from certus.core.evidence.test_runs import function_of
from certus.languages.javascript import syntax
from certus.languages.javascript.syntax import CLASSES, FIELDS, FUNCTIONS, hash_of, inside
from certus.languages.parsed_project import arguments
from certus.languages.syntax_trees import first_line, hashed, part, statement, text_of, walk

# Stands for all the names of a module, as in `import * as name`.
EVERY = "*"
_ASSIGNED = re.compile(r"(?:module\.)?exports\.([\w$]+)|([\w$]+)\.prototype\.([\w$]+)")
_UNWRITTEN = re.compile(r"not.?(yet.)?implemented|todo", re.IGNORECASE)
_NAMES = re.compile(r"(private_|shorthand_)?(property_)?identifier(_pattern)?")


@dataclass(frozen=True)
class Export:
    """One name that a module exports."""

    # The name as importers know it, and as its own module does. Both are EVERY for `export *`.
    name: str
    local: str
    # The module that it is passed on from, if it is not defined here.
    source: str | None = None


def exports(root: Node) -> Iterator[Export]:
    """Yields what a module exports, apart from types."""
    imported = {local: (name, source) for local, name, source, _ in imports(root)}

    def of(name: str, value: Node | None) -> Export:
        if source := _required(value):
            return Export(EVERY if name == "default" else name, EVERY, source)
        is_name = value is not None and _NAMES.fullmatch(value.type)
        return (
            Export(name, *imported.get(text_of(value), (text_of(value), None)))
            if is_name
            else Export(name, name)
        )

    for node in filter(lambda each: not syntax.is_type(each), inside(root)):
        if node.type == "export_statement":
            source = syntax.quoted(part(node, "source"))
            is_default = any(each.type == "default" for each in node.children)
            for name, _, _ in _definitions(node):
                yield Export("default" if is_default else name, name)
            if value := part(node, "value"):
                yield of("default", value)
            listed = [e for e in walk(node) if e.type == "export_specifier"]
            for each in listed if not (value or part(node, "declaration")) else ():
                name, local = text_of(part(each, "alias") or part(each, "name")), part(each, "name")
                yield Export(name, text_of(local), source) if source else of(name, local)
            if source and not listed:
                namespace = next((e for e in inside(node) if e.type == "namespace_export"), None)
                yield Export(text_of(inside(namespace)[0]) if namespace else EVERY, EVERY, source)
        elif assigned := _assignment(node):
            target, value = assigned
            if (found := _ASSIGNED.fullmatch(target)) and found[1]:
                yield of(found[1], value)
            elif target == "module.exports":
                yield of("default", value)
                for each in inside(value) if value.type == "object" else ():
                    key = part(each, "key") or part(each, "name") or each
                    spread = inside(each)[0] if each.type == "spread_element" else None
                    yield (
                        of("default", spread)
                        if spread
                        else of(text_of(key), part(each, "value") or key)
                    )


def imports(root: Node) -> Iterator[tuple[str, str, str, Node]]:
    """Yields each import as its local name, its original name, its module, and its node."""
    for node in inside(root):
        if node.type == "import_statement" and not syntax.is_type(node):
            source = syntax.quoted(part(node, "source")) or ""
            for each in walk(node, lambda child: not syntax.is_type(child)):
                above = each.parent.type if each.parent else ""
                if each.type == "import_specifier":
                    name = text_of(part(each, "name"))
                    yield text_of(part(each, "alias")) or name, name, source, each
                elif each.type == "identifier" and above != "import_specifier":
                    yield (
                        text_of(each),
                        "default" if above == "import_clause" else EVERY,
                        source,
                        each,
                    )
        for each in inside(node) if node.type.endswith("_declaration") else ():
            if (source_ := _required(part(each, "value"))) and (target := part(each, "name")):
                if target.type == "identifier":
                    yield text_of(target), EVERY, source_, target
                for key in inside(target):
                    name = text_of(part(key, "key") or key)
                    yield text_of(part(key, "value")) or name, name, source_, key


def _required(value: Node | None) -> str | None:
    """Returns the module that a `require(...)` call names, or None for any other node."""
    if value and value.type == "call_expression" and text_of(part(value, "function")) == "require":
        return next(map(syntax.quoted, inside(part(value, "arguments"))), None)
    return None


def _assignment(node: Node) -> tuple[str, Node] | None:
    """Returns the target and the value of an assignment, or None for any other statement."""
    inner = inside(node)[0] if node.type == "expression_statement" else node
    value = part(inner, "right") if inner.type == "assignment_expression" else None
    return (text_of(part(inner, "left")), syntax.unwrapped(value)) if value else None


def _definitions(node: Node) -> Iterator[tuple[str, Node, Node]]:
    """Yields what a top-level statement defines: each name, its holding node and its value."""
    declared = part(node, "declaration") or node
    if declared.type in FUNCTIONS | CLASSES | {"enum_declaration"}:
        yield text_of(part(declared, "name")), declared, declared
    elif declared.type in ("lexical_declaration", "variable_declaration"):
        for each in inside(declared):
            name, value = part(each, "name"), part(each, "value")
            if name and name.type == "identifier" and not _required(value):
                yield text_of(name), each, syntax.unwrapped(value or each)
    elif (value := part(node, "value")) and value.type != "identifier":
        yield "default", value, syntax.unwrapped(value)
    elif (assigned := _assignment(node)) and not _only_lists(assigned[1]):
        found = _ASSIGNED.fullmatch(assigned[0])
        if found or assigned[0] == "module.exports":
            dotted = ".".join(filter(None, found.groups())) if found else "default"
            yield dotted, assigned[1], assigned[1]


def _only_lists(value: Node) -> bool:
    """Says whether a value merely gathers names that are defined elsewhere."""
    values = [part(e, "value") or e for e in inside(value)] if value.type == "object" else [value]
    return all(_NAMES.fullmatch(each.type) or _required(each) for each in values)


def read(path: str, module: str, source: bytes, is_public: Callable[[str], bool]) -> Module:
    """Parses a file into its symbols and the hashes of its tests.

    Several definitions of one name become one symbol.
    """
    root = syntax.parse(path, source)
    symbols: dict[str, Symbol] = {}
    for each in _Reader(path, module, is_public).symbols(root):
        if old := symbols.get(each.name):
            each = replace(
                each if each.kind == "function" else old,
                hash=hashed([old.hash, each.hash]),
                annotations=hashed([old.annotations, each.annotations]),
                statements=old.statements + each.statements,
                mentions=old.mentions | each.mentions,
            )
        symbols[each.name] = each
    tests = {
        function_of(f"{path}::{title}"): hash_of(function)
        for title, function in syntax.tests(root)
        if title
    }
    if root.has_error:
        whole = hashed([source.decode(errors="replace")])
        return Module(path, module, whole, symbols, "its syntax is not understood", tests=tests)
    return Module(
        path, module, hash_of(root), symbols, tests=tests, types=syntax.hash_with_types(root)
    )


@dataclass(frozen=True)
class _Reader:
    """Makes the symbols of one module."""

    path: str
    module: str
    is_public: Callable[[str], bool]

    def symbols(self, root: Node) -> Iterator[Symbol]:
        """Yields a symbol for each import, re-export, definition and other top-level statement."""
        imported = list(imports(root))
        for local, name, source, node in imported:
            yield self._imported(local, hashed([name, source]), node)
        passed = [each for each in exports(root) if each.source]
        for each in passed if (first := inside(root)[:1]) else ():
            name = f"all of {each.source}".replace(".", "") if each.name == EVERY else each.name
            if name not in {local for local, *_ in imported}:
                yield self._imported(name, hashed([each.local, each.source or ""]), first[0])
        for node in inside(root):
            defined = [] if syntax.is_type(node) else list(_definitions(node))
            for name, holder, value in defined:
                yield from self._defined(name, node, holder, value)
            if syntax.is_type(node):
                own = (statement(node, "", on_import=True, runs=False),)
                types = syntax.hash_with_types(node)
                yield Symbol(self.path, self.module, "its types", "variable", "", types, own)
            elif defined and (
                not _declares_variables(node)
                or len(defined) >= len(inside(part(node, "declaration") or node))
            ):
                continue  # The symbols that it defines cover the whole statement.
            elif _is_export_list(node):
                yield self._symbol("__all__", "variable", node, node)
            elif (
                not any(node.start_byte <= e.start_byte < node.end_byte for *_, e in imported)
                or defined
            ):
                yield self._symbol("", "module", node, node)

    def _imported(self, name: str, hash: str, node: Node) -> Symbol:
        """Returns the symbol of a name that is imported, or passed on from another module."""
        own = (statement(node, hash, on_import=True, runs=False),)
        return Symbol(
            self.path, self.module, name, "import", hash, "", own, public=self.is_public(name)
        )

    def _defined(self, name: str, whole: Node, holder: Node, value: Node) -> Iterator[Symbol]:
        """Yields the symbol of a definition and, for a class, one for each of its methods."""
        is_public = self.is_public(name.partition(".")[0]) and "._" not in name
        if value.type not in CLASSES:
            kind: Literal["function", "variable"] = (
                "function" if value.type in FUNCTIONS else "variable"
            )
            yield self._symbol(name, kind, whole, holder, value, is_public)
            return
        members = [each for each in inside(part(value, "body")) if _function_in(each)]
        yield self._symbol(name, "class", whole, holder, None, is_public, members)
        for each in members:
            own = text_of(part(each, "name") or part(each, "property"))
            is_hidden = own[0] in "#_[" or re.match(r"private|protected", text_of(each))
            own = re.sub(r"\W", "", own)
            yield self._symbol(
                f"{name}.{own}",
                "function",
                each,
                each,
                _function_in(each),
                is_public and not is_hidden,
            )

    def _symbol(
        self,
        name: str,
        kind: Literal["function", "class", "variable", "module"],
        whole: Node,
        holder: Node,
        value: Node | None = None,
        is_public: bool = False,
        apart: list[Node] | None = None,
    ) -> Symbol:
        """Returns the symbol for the code in `holder`.

        `whole` is the statement that it is in. The nodes in `apart` are left out, since they are
        symbols of their own.
        """

        def is_apart(node: Node) -> bool:
            return node in (apart or ())

        nodes = list(walk(holder, lambda each: not is_apart(each) and not syntax.is_type(each)))
        # Being public is part of how it can be called.
        header = hashed(
            [hash_of(holder, without=lambda e: is_apart(e) or syntax.is_step(e)), str(is_public)]
        )
        inner = [
            statement(
                each,
                hash_of(each, without=syntax.is_step),
                syntax.is_on_import(each),
                syntax.runs(each),
            )
            for each in nodes[1:]
            if syntax.is_step(each)
        ]
        listed = (
            value and kind == "function" and (part(value, "parameters") or part(value, "parameter"))
        )
        given = (
            [] if not listed else inside(listed) if listed.type == "formal_parameters" else [listed]
        )
        # A rest parameter takes any number, so it has no position.
        placed = [each for each in given if not text_of(each).startswith("...")]
        own_name = part(holder, "name") if name else None
        return Symbol(
            self.path,
            self.module,
            name,
            kind,
            hash_of(holder, without=lambda each: is_apart(each) or each == own_name),
            hashed([syntax.hash_with_types(holder) if not apart else "", str(is_public)]),
            statements=(statement(whole, header, True, syntax.runs(whole) or bool(name)), *inner),
            mentions=frozenset(
                text_of(e) for e in nodes if _NAMES.fullmatch(e.type) and e != own_name
            ),
            parameters=arguments(len(placed)),
            required=sum(e.type == "required_parameter" and not part(e, "value") for e in placed),
            takes_rest=len(placed) < len(given),
            public=is_public,
            exits=_exits(value) if value and kind == "function" else None,
            broad_handlers=sum(map(_swallows_all, nodes)),
        )


def _exits(function: Node) -> tuple[int, ...] | None:
    """Returns the lines at which a function comes to its result, or None if it is empty.

    One that only says that it is not written yet has none.
    """
    body = part(function, "body")
    steps = (inside(body) if body.type == "statement_block" else [body]) if body else []
    if not steps:
        return None
    if steps[0].type == "throw_statement" and _UNWRITTEN.search(text_of(steps[0])):
        return ()
    own = (e for step in steps for e in walk(step, lambda each: each.type not in FUNCTIONS))
    returns = [each for each in own if each.type == "return_statement"]
    is_refusal = bool(returns) and steps[-1].type == "throw_statement"
    return tuple(map(first_line, [*returns, *([] if is_refusal else steps[-1:])]))


def _swallows_all(node: Node) -> bool:
    """Says whether a node is a `catch` that never throws."""
    return node.type == "catch_clause" and all(e.type != "throw_statement" for e in walk(node))


def _declares_variables(node: Node) -> bool:
    return (part(node, "declaration") or node).type in (
        "lexical_declaration",
        "variable_declaration",
    )


def _is_export_list(node: Node) -> bool:
    assigned = _assignment(node)
    is_assigned = bool(assigned and re.match(r"(module\.)?exports\b", assigned[0]))
    return is_assigned or (node.type == "export_statement" and not part(node, "declaration"))


def _function_in(member: Node) -> Node | None:
    """Returns the function of a method, or of a field that holds one, and otherwise None."""
    value = part(member, "value") if member.type in FIELDS else member
    return value if value and value.type in FUNCTIONS else None
