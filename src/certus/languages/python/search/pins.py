"""Writes a difference as a test in the style of the project's runner, and finds such tests."""

import ast
import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from certus.core.evidence.search import Found
from certus.core.values import digest
from certus.core.verdict.claim import Pin
from certus.core.verdict.pins import PREFIX, seal
from certus.host.git import Tree
from certus.languages.file_roles import TEST_FILE
from certus.languages.python.inputs.source import IMPORTS, parse
from certus.languages.python.run.runners import TestCommand

_TITLE = '"""Results that were kept on purpose with `certus pin`. Edit one, and it pins nothing."""'
_CLASS = "PinnedTests"
_ENABLING = re.compile(r"\b(override_settings\(.*\))\.enable\(\)$", re.MULTILINE)


def pin_for(found: Found, command: TestCommand, tests: Sequence[str]) -> Pin | None:
    """Returns a test that expects HEAD's result, or None if none can be written.

    `tests` are the paths of the project's test files.
    """
    if not found.head.test or command.runner == "doctest":
        return None
    is_pytest = command.runner == "pytest"
    body = found.head.test if is_pytest else _for_unittest(found.head.test)
    body = _leaving_nothing_set(body)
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
    path, is_own_file = _path(command, tests)
    header = f"{_TITLE}\n" if is_own_file else ""
    if not is_pytest:
        module = "django.test" if command.runner == "django" else "unittest"
        source = textwrap.indent(source, "    ")
        if is_own_file:
            header += f"\nfrom {module} import TestCase\n\n\nclass {_CLASS}(TestCase):\n"
        else:
            case = f"{_CLASS}_{name.rpartition('_')[2]}"
            source = f"import {module}\n\n\nclass {case}({module}.TestCase):\n{source}"
    return Pin(path=path, name=name, header=header, source=source)


def pinned_tests(tree: Tree) -> dict[str, str]:
    """Returns the id of each test that `certus pin` wrote, with the hash of its code."""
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


def numbered(path: str, number: int) -> str:
    """Returns the path itself for 1, and after that others that the runner finds as well."""
    if number == 1:
        return path
    folder, name = posixpath.split(path)
    return posixpath.join(folder, re.sub(r"pinned|(?=\.py$)", rf"\g<0>_{number}", name, count=1))


def holds_pin(content: bytes, pin: Pin) -> bool:
    """Whether a file has this test, with its code unedited."""
    wanted = _last_test(_module(_joined(pin.header.encode(errors="replace"), pin)))
    tests = (each for each in ast.walk(_module(content)) if isinstance(each, ast.FunctionDef))
    return wanted is not None and any(
        each.name == pin.name and _code_of(each) == _code_of(wanted) for each in tests
    )


def with_pin(content: bytes | None, pin: Pin) -> bytes | None:
    """Returns a file's content with the test at its end. None stands for a file that is new.

    It returns None if the test would break the file, replace a test of the same name, or not be
    run. A test that has a header only goes into a file that `certus pin` began.
    """
    header = pin.header.encode(errors="replace")
    alone = _module(_joined(header, pin))
    longer = _joined(header if content is None else content, pin)
    after = _module(longer)
    wanted, added = _last_test(alone), _last_test(after)
    if not (wanted and added and added.name == pin.name and ast.dump(added) == ast.dump(wanted)):
        return None
    # The title shows whose file it is. The last statement is the test, or the class that holds it.
    is_ours = not pin.header or ast.get_docstring(after) == ast.get_docstring(alone)
    is_in_place = getattr(after.body[-1], "name", None) == getattr(alone.body[-1], "name", None)
    names = [each.name for each in ast.walk(after) if isinstance(each, ast.FunctionDef)]
    return longer if is_ours and is_in_place and names.count(pin.name) == 1 else None


def _joined(content: bytes, pin: Pin) -> bytes:
    """Appends the test with the file's own line endings, and the blank lines that are usual."""
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    gap = 1 if pin.source.startswith(" ") else 2
    if content.rstrip().endswith(b":"):
        gap = 0
    present = content[len(content.rstrip()) :].count(b"\n")
    if not content.endswith(b"\n"):
        present = min(present, gap)
    source = pin.source.encode(errors="replace").replace(b"\n", newline)
    return content + newline * (gap + 1 - present) + source


def _module(content: bytes) -> ast.Module:
    """Parses bytes, so that a byte order mark or a declared encoding is read as Python reads it."""
    try:
        return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _last_test(module: ast.Module) -> ast.FunctionDef | None:
    last = module.body[-1] if module.body else None
    last = last.body[-1] if isinstance(last, ast.ClassDef) else last
    return last if isinstance(last, ast.FunctionDef) else None


def _code_of(function: ast.FunctionDef) -> str:
    """Returns a hash of a test's code that survives formatting and the sorting of imports."""
    statements = [ast.unparse(each) for each in function.body if not isinstance(each, IMPORTS)]
    return digest("\n".join(statements).encode(errors="replace"))


def _path(command: TestCommand, tests: Sequence[str]) -> tuple[str, bool]:
    """Chooses a file beside most of the project's tests, and says whether it is for pins alone.

    Where the runner would pass over any new file, one of the project's own test files is chosen.
    """

    def is_found(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in command.finds)

    every = map(posixpath.split, tests)
    files = [(at, name) for at, name in every if TEST_FILE.fullmatch(name) or is_found(name)]
    inside = posixpath.join(command.folder, "")
    own = [(folder, name) for folder, name in files if f"{folder}/".startswith(inside)]
    folders = Counter(folder for folder, _ in own)
    folder = max(sorted(folders), key=folders.__getitem__, default=command.folder)
    names = [name for where, name in own if where == folder]
    suffixes = [m[0] for name in names if (m := re.search(r"_tests?\.py$", name))]
    usual = f"pinned{suffixes[0]}" if len(suffixes) * 2 > len(names) else "test_pinned.py"
    fitting = (each.replace("*", "pinned", 1) for each in command.finds if "*" in each)
    if name := next((e for e in [usual, *fitting] if is_found(e) and is_for_pins(e)), None):
        return posixpath.join(folder, name), True
    run = sorted(names, key=lambda name: (not is_found(name), name))
    return posixpath.join(folder, run[0] if run else usual), not run


def is_for_pins(name: str) -> bool:
    """Whether `certus pin` could have chosen this name for a file of its own."""
    return bool(re.fullmatch(r"\w*pinned\w*\.py", name))


def _for_unittest(body: str) -> str:
    """Rewrites the body of a pytest function as that of a method of a `TestCase`."""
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


def _leaving_nothing_set(body: str) -> str:
    """Returns a test's body in a block that takes back what it sets, so no later test sees that."""
    undone = _ENABLING.sub(r"undo.enter_context(\1)", body)
    undone = undone.replace(
        "pytest.MonkeyPatch()", "undo.enter_context(pytest.MonkeyPatch.context())"
    )
    if "os.environ.update(" in body:
        restoring = "undo.enter_context(unittest.mock.patch.dict('os.environ'))"
        undone = f"import unittest.mock\n{restoring}\n{undone}"
    if undone == body:
        return body
    block = textwrap.indent(undone, "    ")
    return f"import contextlib\nwith contextlib.ExitStack() as undo:\n{block}"
