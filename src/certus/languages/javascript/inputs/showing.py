"""Shows an input to a person: as a few lines to run, or as a test to commit."""

import json
import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from certus.core.evidence.calls import OUT_OF_MEMORY, OUT_OF_STACK, Path
from certus.languages.javascript import syntax
from certus.languages.javascript.inputs.source import (
    IMPORT,
    Source,
    is_literal,
    key_of,
    number_in,
    spelt,
    text_in,
    tidied,
)
from certus.languages.search_protocol import Shown
from certus.languages.syntax_trees import part, text_of, walk

# The options with which the worker shows a value.
_INSPECTING = "{ depth: 6, breakLength: Infinity, compact: 99 }"
_GATHERED = (
    "const gathered = async (items, all = []) => "
    "{ for await (const each of items) all.push(each); return all; };"
)
# Long enough for the usual delay of a debounced call.
_WAITING = "await new Promise((done) => setTimeout(done, 2000));"
_ASSERT, _INSPECT = 'import assert from "node:assert";', 'import { inspect } from "node:util";'
_FILES = 'import fs from "node:fs";'


def views(program: str, path: Path) -> Iterator[str]:
    """Yields programs whose result may show the part of an outcome at `path`, plainest first."""
    source, root = Source(program), path[0][1:]
    last = source.lines[-1]
    if root[0] == "$" and last in source.variables:  # The input only reads a variable.
        source, last, path = Source(source.ending_in(root[1:])), root[1:], (" result", *path[1:])
        root = "result"
    starts: list[tuple[list[str], str]]
    if root == "result":
        starts = [
            ([], last if source.last and source.last.type != "await_expression" else f"({last})")
        ]
    else:
        # A lazy result has no effect until it is awaited or consumed.
        acts = [[f"{last};"], [f"await {last};"], [f"[...{last}];"], [f"{last};", _WAITING]]
        acts.append([f"try {{ await {last}; }} catch {{}}"])
        starts = [(each, root[1:] if root[0] == "$" else "undefined") for each in acts]
    for setup, expression in starts:
        for key in ("{}", *(each[1:] for each in path[1:])):
            expression = key.replace("{}", expression, 1)
            shown = expression[1:-1] if re.fullmatch(r"\(await .*\)", key) else expression
            view = source.ending_in(*([_GATHERED] if "gathered(" in shown else []), *setup, shown)
            # A promise that has settled shows the same on both sides as its awaited value does.
            if " (await {})" not in path[1:] or "await " in shown:
                yield f"{_FILES}\n{view}" if root == "files" else view


def _split(view: str) -> tuple[list[str], list[str], str | None]:
    """Returns a view's imports, its statements, and the expression that ends it, if any."""
    *lines, last = _inlined(tidied(view)).split("\n")
    imports = [line for line in lines if IMPORT.fullmatch(line)]
    return imports, [e for e in lines if e not in imports], None if last == "undefined" else last


def _inlined(view: str) -> str:
    """Returns a view in which an argument that has a name for no reason is back in its place."""
    source = Source(view)
    for name, value in source.variables.items():
        uses = [e for e in walk(source.root) if e.type == "identifier" and text_of(e) == name]
        is_plain = name.startswith("given") and len(uses) == 2
        if (
            is_plain
            and uses[1].start_point[0] == len(source.lines) - 1
            and text_of(source.last) != name
        ):
            lines = source.replaced(uses[1], text_of(value)).split("\n")
            del lines[uses[0].start_point[0]]
            return _inlined("\n".join(lines))
    return view


def call(view: str) -> str:
    """Returns a view without its imports, on one line."""
    _, lines, last = _split(view)
    return " ".join([*lines, last or ""]).strip().removesuffix(";")


def with_imports_inside(body: str, load: Callable[[str], str], is_module: bool) -> str:
    """Returns code with each import as a constant. `load` gives the expression for a module."""

    def constant(match: re.Match[str]) -> str:
        whole, main, name, alias, path = match.groups()
        module = load(json.loads(path))
        if name:
            return f"const {{ {name}{f': {alias}' if alias else ''} }} = {module};"
        if main and is_module and not path.startswith('"node:'):
            return f"const {{ default: {main} }} = {module};"
        return f"const {whole or main} = {module};"

    return IMPORT.sub(constant, body)


def snippet(view: str, prints: bool, is_common: Callable[[str], bool], launcher: str) -> str:
    """Returns a view as a module to run, which prints its result if `prints` is set.

    `is_common` says whether a file is CommonJS, whose names `import` may not find.
    """
    imports, lines, last = _split(view)
    paths = [path for path, _ in Source("\n".join(imports)).imports.values()]
    if paths and all(map(is_common, paths)):
        required = with_imports_inside(
            "\n".join(imports), lambda e: f"require({json.dumps(e)})", False
        )
        making = "const require = createRequire(import.meta.url);"
        imports = ['import { createRequire } from "node:module";', making, required]
    final = (
        f"console.dir({last}, {{ depth: 6 }});" if prints and last else f"{last};" if last else ""
    )
    how = f"// Save this in the repository's root as snippet.mjs, and run: {launcher} snippet.mjs"
    return "\n".join([how, *imports, *lines, final]).rstrip()


def test(view: str, expected: Shown, other: Shown) -> str | None:
    """Returns the body of a test that passes on `expected` and fails on `other`, or None.

    It begins with its imports, and may use `await`.
    """
    imports, lines, last = _split(view)
    acts = [*lines, *([f"await {last.removeprefix('await ')};"] if last else [])]
    if expected.raised in (OUT_OF_MEMORY, OUT_OF_STACK, "Exit") or expected.text == "never settles":
        return None
    if expected.raised:
        if expected.raised == other.raised:
            return None
        is_error = expected.raised != "a value"
        check = (
            f"error.constructor.name === {json.dumps(expected.raised)}"
            if is_error
            else "!(error instanceof Error)"
        )
        body = [f"await assert.rejects(async () => {{ {' '.join(acts)} }}, (error) => {check});"]
    elif expected.text == other.text and not other.raised:
        if "unhandled " in expected.output + other.output:
            return None
        body = _expecting_output(acts, expected.output)
    else:
        body = [*lines, f"const actual = {last or 'undefined'};"]
        own, theirs = (_canonical(each.text, ordered=False) for each in (expected, other))
        if own is not None and own != theirs:
            body.append(f"assert.deepStrictEqual(actual, {expected.text});")
        else:
            imports.append(_INSPECT)
            body.append(
                f"assert.equal(inspect(actual, {_INSPECTING}), {json.dumps(expected.text)});"
            )
    return "\n".join([_ASSERT, *imports, *body])


def _expecting_output(acts: list[str], output: str) -> list[str]:
    """Returns lines that run these statements, and check what they write to the console."""
    return [
        'import { format } from "node:util";',
        'let printed = "";',
        "const before = { ...console };",
        'for (const name of ["log", "info", "warn", "error", "debug"]) {',
        "  console[name] = (...given) => { printed += `${format(...given)}\\n`; };",
        "}",
        f"try {{ {' '.join(acts)} }} finally {{ Object.assign(console, before); }}",
        f"assert.equal(printed, {json.dumps(output)});",
    ]


def _canonical(text: str, ordered: bool) -> str | None:
    """Returns plain data in a form that ignores how it is spelt, or None for any other text."""

    def written(node: Node) -> str:
        items = [
            f"{key_of(e)!r}: {written(part(e, 'value') or e)}" if e.type == "pair" else written(e)
            for e in syntax.inside(node)
            if node.type in ("array", "object")
        ]
        if node.type in ("array", "object"):
            return f"{node.type}{items if ordered or node.type == 'array' else sorted(items)}"
        number, own = number_in(node), text_in(node)
        return repr(own) if own is not None else text_of(node) if number is None else spelt(number)

    last = Source(f"({text})").last if is_literal(text) else None
    return written(syntax.unwrapped(last)) if last else None


def gives(shown: Shown, want: str) -> bool:
    """Says whether what was shown is the result that an example wants."""
    if want.startswith("raises "):
        return shown.raised == re.split(r"[:(]", want[7:])[0].strip()
    if shown.raised:
        return False
    own, wanted = (_canonical(each, ordered=False) for each in (shown.text, want))
    return want in (shown.text, shown.output.strip()) or own == (wanted or repr(want))
