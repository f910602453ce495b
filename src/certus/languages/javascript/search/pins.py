"""Writes a difference as a test for the project's runner, and finds such tests."""

import json
import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from certus.core.evidence.search import Found
from certus.core.verdict.claim import Pin
from certus.core.verdict.pins import PREFIX, seal
from certus.host.git import Tree
from certus.languages.javascript import syntax
from certus.languages.javascript.inputs.showing import with_imports_inside
from certus.languages.javascript.node_project import NodeProject
from certus.languages.javascript.runners import Runner
from certus.languages.syntax_trees import part

_TITLE = "// Results that were kept on purpose with `certus pin`. Edit one, and it pins nothing."
_OF_A_TEST_FILE = re.compile(r"([._-](test|spec))?\.[cm]?[jt]s(?=x?$)")


def pin_for(found: Found, project: NodeProject) -> Pin | None:
    """Returns a test that expects HEAD's result, or None if none can be written."""
    if not (found.head.test and (place := _beside_the_tests(project, found.subject))):
        return None
    runner, model = place
    folder, name = posixpath.split(model)
    ending = _OF_A_TEST_FILE.search(name)
    stem = "test-pinned" if name.startswith("test") and ending and not ending[1] else "pinned"
    path = posixpath.join(folder, stem + (ending[0] if ending else ".js"))
    is_module = bool(re.search(r"(?m)^import\b", project.trees["head"].text(model)))

    def load(module: str) -> str:
        if module.startswith("./"):
            module = posixpath.relpath(module, folder or ".")
            module = module if module.startswith(".") else f"./{module}"
        return f"{'await import' if is_module else 'require'}({json.dumps(module)})"

    body = with_imports_inside(found.head.test, load, is_module)
    if runner.kind == "jest":
        # Jest's objects come from another realm, which `assert` holds against them.
        body = re.sub(
            r"assert\.deepStrictEqual\((actual), (.*)\);", r"expect(\1).toStrictEqual(\2);", body
        )
    note = json.dumps(f"{found.subject}: on BASE, {found.base.text[:80]}")[1:-1]
    function = f"async () => {{\n  // {note}\n{textwrap.indent(body, '  ')}\n}}"
    code = next((code for _, code in _tests(f'it("{PREFIX}", {function});'.encode())), None)
    if code is None:
        return None
    subject = re.sub(r"[^a-z0-9]+", "_", found.subject.rpartition(".")[2].lower()).strip("_")
    title = f"{PREFIX}{subject}_{seal(found.cause, code)}"
    header = [_TITLE, "// @ts-nocheck"]
    if runner.kind in ("node:test", "vitest"):
        named = json.dumps(runner.kind)
        header.append(
            f"import {{ it }} from {named};" if is_module else f"const {{ it }} = require({named});"
        )
    return Pin(
        path=path,
        name=title,
        header="\n".join([*header, ""]),
        source=f'it("{title}", {function});\n',
    )


def _beside_the_tests(project: NodeProject, subject: str) -> tuple[Runner, str] | None:
    """Returns a runner and one of its test files, in the folder with most of the nearest ones."""
    tree = project.trees["head"]
    tests = [path for path, each in project.index(tree, project.test_files).items() if each.tests]
    found = [
        (runner, path)
        for runner in project.runners("head")
        for path in runner.files_among(tests or [p for p in project.test_files if p in tree])
    ]
    folders = Counter(posixpath.dirname(path) for _, path in found)

    def rank(each: tuple[Runner, str]) -> tuple[bool, int]:
        package = project.manifest_of(tree, each[1]).folder.replace("/", ".")
        return not subject.startswith(package), -folders[posixpath.dirname(each[1])]

    return min(found, key=rank, default=None)


def _tests(source: bytes) -> Iterator[tuple[str, str]]:
    """Yields the title of each pinned test in a file, and a hash of its code."""
    root = syntax.parse("pinned.ts", source)
    for title, function in syntax.tests(root) if not root.has_error else ():
        body: Node | None = part(function, "body")
        if title and body and title.startswith(PREFIX):
            yield title, syntax.hash_of(body)


def pinned_tests(tree: Tree) -> dict[str, str]:
    """Returns the id of each test that `certus pin` wrote, with the hash of its code."""
    paths = filter(syntax.CODE.fullmatch, tree.grep(f"['\"]{PREFIX}"))
    sources = tree.read_all(paths).items()
    return {f"{path}::{title}": code for path, source in sources for title, code in _tests(source)}


def is_for_pins(name: str) -> bool:
    """Says whether `certus pin` could have chosen this name for a file."""
    return bool(re.fullmatch(r"(test-)?pinned(_\d+)?([._-](test|spec))?\.[cm]?[jt]s", name))


def numbered(path: str, number: int) -> str:
    """Returns the path itself for 1, and after that others that the runner finds as well."""
    folder, name = posixpath.split(path)
    return (
        path if number == 1 else posixpath.join(folder, name.replace("pinned", f"pinned_{number}"))
    )


def holds_pin(content: bytes, pin: Pin) -> bool:
    """Says whether a file has this test, with its code unedited."""
    return any(each in _tests(content) for each in _tests(pin.source.encode(errors="replace")))


def with_pin(content: bytes | None, pin: Pin) -> bytes | None:
    """Returns a file's content with the test at its end. None stands for a file that is new.

    It returns None if `certus pin` did not begin the file, or if the test would not be whole.
    """
    start = pin.header.encode(errors="replace") if content is None else content
    newline = b"\r\n" if b"\r\n" in start else b"\n"
    source = pin.source.encode(errors="replace").replace(b"\n", newline)
    longer = start.rstrip() + newline * 2 + source
    titles = [title for title, _ in _tests(longer)]
    return longer if _TITLE.encode() in start and titles.count(pin.name) == 1 else None
