"""Rewrites a checkout's source: to trace it, to plant failures, and to drop missing imports.

Since the source itself is edited, this works with any runner and any compiler.
"""

import json
import sys
from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from certus.core.change.spans import Span
from certus.host.git import Tree
from certus.languages.javascript import index, syntax
from certus.languages.javascript.packages import resolve
from certus.languages.javascript.syntax import BLOCKS, FUNCTIONS, inside
from certus.languages.syntax_trees import (
    Edit,
    blanked,
    edited,
    first_line,
    last_line,
    part,
    text_of,
    walk,
)

PLANTED = "a failure planted by certus"
# `process` is the one global that every runner hands on to the code under test.
PROBE = "globalThis.process?.__certus"


class Wrapping:
    """Gathers text to put around nodes. What is added first ends up outermost."""

    def __init__(self) -> None:
        self._opening: list[tuple[int, int, str]] = []
        self._closing: list[tuple[int, int, str]] = []

    def wrap(self, node: Node, before: str, after: str = "") -> None:
        self._opening.append((node.start_byte, -node.end_byte, before))
        self._closing.append((node.end_byte, -node.start_byte, after))

    def insert(self, at: int, text: str) -> None:
        """Puts text at an offset, outside any node that starts there."""
        self._opening.append((at, -sys.maxsize, text))

    def before(self, step: Node, call: str) -> None:
        """Has a call run just before a statement, or an expression that is a step."""
        if step.parent and step.parent.type in BLOCKS:
            self.wrap(step, f";{call};")
        elif step.type.endswith("_statement"):
            self.wrap(step, f"{{{call};", "}")
        else:
            self.wrap(step, f"({call}, ", ")")

    def applied(self, source: bytes) -> bytes:
        # Of the nodes that start or end at one place, the longest is the outermost.
        closing = sorted(self._closing, key=lambda each: each[:2], reverse=True)[::-1]
        opening = sorted(self._opening, key=lambda each: each[:2])
        return edited(source, [(at, at, text) for at, _, text in [*closing, *opening]])


def unchecked(path: str, source: bytes) -> bytes:
    """Returns TypeScript with `@ts-nocheck` added, so that a compiler accepts our edits.

    The comment goes below the runner's pragmas.
    """
    if not path.endswith(("ts", "tsx")):
        return source
    first = next(
        (e for e in inside(syntax.parse(path, source)) if e.type != "hash_bang_line"), None
    )
    return edited(source, [(first.start_byte,) * 2 + ("// @ts-nocheck\n",)] if first else [])


def traced(path: str, source: bytes, watch: Sequence[Span], falsifies: bool) -> bytes:
    """Returns the source with calls to the probe in each function and each watched statement.

    With `falsifies`, the probe can also skip a call or replace its result.
    """
    root, wrapping = syntax.parse(path, source), Wrapping()
    watched = {(each.first, each.last, each.on_import) for each in watch}

    wrap = wrapping.wrap
    for node in walk(root, lambda each: not (each.is_error or syntax.is_type(each))):
        around = node.parent
        if around and around.type in FUNCTIONS and node == part(around, "body"):
            where = f"{json.dumps(path)}, {json.dumps(_name(around))}"
            enter = f"{PROBE}?.enter(globalThis, {where}, () => [{parameter_names(around)}])"
            start = f"const __call = {enter};"
            if _may_idle(around, falsifies):
                start += "if (__call?.idle) return;"
            if node.type != "statement_block":
                wrap(
                    node,
                    f"{{{start} return ((__out) => __call ? __call.give(__out) : __out)(",
                    ")}",
                )
            else:
                # After any directive, which must come first.
                directives = [e for e in inside(node)[:1] if text_of(e)[0] in "'\""]
                at = directives[0].end_byte if directives else node.start_byte + 1
                wrapping.insert(at, f";{start}")
        if falsifies and around and node == next(iter(inside(around)), None):
            if around.type == "return_statement" and not syntax.is_on_import(node):
                wrap(node, " ((__out) => __call ? __call.give(__out) : __out)((", "))")
            elif around.type == "throw_statement":
                wrap(node, f" ({PROBE}?.throws(), ", ")")
        place = (first_line(node), last_line(node))
        if around and syntax.is_step(node) and (*place, syntax.is_on_import(node)) in watched:
            hit = f"{PROBE}?.hit(globalThis, {json.dumps(path)}, {place[0]})"
            wrapping.before(node, hit)
    return unchecked(path, wrapping.applied(source))


def _may_idle(function: Node, falsifies: bool) -> bool:
    """Says whether the probe may skip a function's body. It never skips a constructor's."""
    return falsifies and text_of(part(function, "name")) != "constructor"


def _name(function: Node) -> str:
    """Returns a function's name, with its class if it is a method."""
    holder = function if part(function, "name") else function.parent or function
    name = text_of(part(holder, "name") or part(holder, "key") or part(holder, "left"))
    owner = holder.parent.parent if holder.parent and holder.parent.type == "class_body" else None
    name = name.rpartition(".")[2] or "a function"
    return f"{text_of(part(owner, 'name'))}.{name}" if owner else name


def parameter_names(function: Node) -> str:
    """Returns the names that a function's parameters bind, separated by commas.

    The probe reads them on entry, before the function can change them.
    """
    listed = part(function, "parameters")
    found = []
    for each in inside(listed) if listed else filter(None, [part(function, "parameter")]):
        target = part(each, "pattern") or part(each, "left") or each
        names = (
            e
            for e in walk(target, _is_bound)
            if e.type.endswith(("identifier", "identifier_pattern"))
        )
        found += [text_of(name) for name in names]
    return ", ".join(found)


def _is_bound(node: Node) -> bool:
    """Says whether a part of a pattern may bind a name, which a key or a default does not."""
    return node.parent is not None and node not in (
        part(node.parent, "key"),
        part(node.parent, "right"),
    )


def planted(path: str, source: bytes) -> bytes:
    """Returns a test file in which every test throws an error as soon as it starts."""
    edits: list[Edit] = []
    failure = f"if (globalThis) throw new Error({json.dumps(PLANTED)});"
    for _, function in syntax.tests(syntax.parse(path, source)):
        if (body := part(function, "body")) and body.type == "statement_block":
            edits.append((body.start_byte + 1, body.start_byte + 1, failure))
        elif body:
            edits.append((body.start_byte, body.end_byte, f"{{{failure}}}"))
    return unchecked(path, edited(source, edits))


def stubbed(
    path: str, source: bytes, absent: Collection[str], lacking: Collection[str], other: Tree
) -> bytes:
    """Returns the other side's test file, without its imports of what this side lacks.

    `absent` are the names that it lacks, and `lacking` the files.
    """
    root = syntax.parse(path, source)
    return unchecked(
        path, edited(source, _without_missing_imports(path, root, absent, lacking, other))
    )


def _without_missing_imports(
    path: str, root: Node, absent: Collection[str], lacking: Collection[str], other: Tree
) -> Iterator[Edit]:
    """Yields the edits that remove the imports of `absent` names and `lacking` files."""
    for _, name, specifier, node in index.imports(root):
        whole = next(each for each in inside(root) if each.end_byte >= node.end_byte)
        theirs = resolve(other, path, specifier) if specifier.startswith(".") else None
        if theirs in lacking:
            yield blanked(whole)
        elif name in absent and node.type == "import_specifier":
            after = node.next_sibling
            yield blanked(node, after if after and after.type == "," else None)


def imported_from(path: str, source: bytes, files: Collection[str], tree: Tree) -> set[str]:
    """Returns the names that a module imports from any of these files."""
    found = index.imports(syntax.parse(path, source))
    return {
        local for local, _, at, _ in found if at[:1] == "." and resolve(tree, path, at) in files
    }
