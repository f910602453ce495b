"""Writes a difference as a test in the style of the project's runner, and finds such tests."""

import ast
import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from certus.core.search import Found
from certus.core.values import digest
from certus.core.verdict.claim import Pin
from certus.core.verdict.pins import PREFIX, seal
from certus.host.git import Tree
from certus.languages.python.inputs.source import IMPORTS, parse
from certus.languages.python.runners import TestCommand
from certus.languages.roles import TEST_FILE

_TITLE = '"""Results that were kept on purpose with `certus pin`. Edit one, and it pins nothing."""'
_CLASS = "PinnedTests"


def pin_for(found: Found, command: TestCommand, tests: Sequence[str]) -> Pin | None:
    """The test that expects HEAD's result. `tests` are the paths of the project's test files."""
    if not found.head.test or command.runner == "doctest":
        return None
    is_pytest = command.runner == "pytest"
    body = found.head.test if is_pytest else _for_unittest(found.head.test)
    if "pytest." in body:
        body = f"import pytest\n{body}"
    notes = [f"# {found.subject}: on BASE, {found.base.text[:80]}"]
    inside = textwrap.indent("\n".join([*(ascii(each)[1:-1] for each in notes), body]), "    ")
    parameters = "self" if not is_pytest else "capsys" if "capsys." in body else ""
    parsed = parse(f"def test({parameters}):\n{inside}").body
    if not (parsed and isinstance(parsed[0], ast.FunctionDef)):
        return None
    subject = re.sub(r"[^a-z0-9]+", "_", found.subject.rpartition(".")[2].lower()).strip("_")
    name = f"{PREFIX}{subject}_{seal(found.cause, _code_of(parsed[0]))}"
    source = f"def {name}({parameters}):\n{inside}\n"
    header = f"{_TITLE}\n"
    if not is_pytest:
        module = "django.test" if command.runner == "django" else "unittest"
        header += f"\nfrom {module} import TestCase\n\n\nclass {_CLASS}(TestCase):\n"
        source = textwrap.indent(source, "    ")
    return Pin(path=_path(command, tests), name=name, header=header, source=source)


def pinned_tests(tree: Tree) -> dict[str, str]:
    """The id of each test that `certus pin` wrote, with the hash of its code."""
    found = {}
    for path in tree.grep(rf"def {PREFIX}", "*.py"):
        for top in parse(tree.text(path)).body:
            owner, members = (
                (f"{top.name}::", top.body) if isinstance(top, ast.ClassDef) else ("", [top])
            )
            for each in members:
                if isinstance(each, ast.FunctionDef) and each.name.startswith(PREFIX):
                    found[f"{path}::{owner}{each.name}"] = _code_of(each)
    return found


def _code_of(function: ast.FunctionDef) -> str:
    """A hash that a formatter, or a tool that sorts imports, leaves as it is."""
    statements = [ast.unparse(each) for each in function.body if not isinstance(each, IMPORTS)]
    return digest("\n".join(statements).encode(errors="replace"))


def _path(command: TestCommand, tests: Sequence[str]) -> str:
    """A file beside most of the project's tests, named as they are."""
    files = [posixpath.split(p) for p in tests if TEST_FILE.fullmatch(posixpath.basename(p))]
    own = [(folder, name) for folder, name in files if folder.startswith(command.folder)]
    folders = Counter(folder for folder, _ in own)
    folder = max(sorted(folders), key=folders.__getitem__, default=command.folder)
    names = [name for where, name in own if where == folder]
    suffixes = [m[0] for name in names if (m := re.search(r"_tests?\.py$", name))]
    name = f"pinned{suffixes[0]}" if len(suffixes) * 2 > len(names) else "test_pinned.py"
    return posixpath.join(folder, name)


def _for_unittest(body: str) -> str:
    """The body of a pytest function as that of a method of a `TestCase`."""
    body = body.replace("with pytest.raises(", "with self.assertRaises(")
    body = body.replace("caught.value", "caught.exception")
    *lines, last = body.split("\n")
    if "capsys.readouterr()" in last:
        capture = [
            "import contextlib",
            "import io",
            "stack = contextlib.ExitStack()",
            "self.addCleanup(stack.close)",
            "out = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))",
            "err = stack.enter_context(contextlib.redirect_stderr(io.StringIO()))",
        ]
        lines = [*capture, *lines]
        last = last.replace("''.join(capsys.readouterr())", "out.getvalue() + err.getvalue()")
    match parse(last).body:
        case [ast.Assert(test=ast.Compare(left=left, ops=[operator], comparators=[right]))]:
            method = "assertIs" if isinstance(operator, ast.Is) else "assertEqual"
            last = f"self.{method}({ast.unparse(left)}, {ast.unparse(right)})"
    return "\n".join([*lines, last])
