"""`--emit-tests`: a verdict's reproductions and differences, as files for pytest or node:test."""

import itertools
import json
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from certus.core.errors import UsageError
from certus.core.verdict.claim import Difference
from certus.core.verdict.verdict import Verdict


def check_folder(folder: Path) -> None:
    """Raises UsageError if the folder cannot be written. Call it before a long run, not after."""
    nearest = next(each for each in [folder, *folder.absolute().parents] if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(
            f"{nearest} is not a folder that can be written to", "give --emit-tests another one"
        )


def emit_tests(verdict: Verdict, folder: Path) -> list[Path]:
    """Writes the test files, and returns their paths.

    If a file of that name holds something else, the new one gets a number in its name.
    """
    written = []
    kinds = (("reproductions", True), ("differences", False))
    for (stem, wanted), (language, (ending, write)) in itertools.product(kinds, _WRITERS.items()):
        found = [d for d in verdict.differences if d.test and (d.kind == "reproduction") == wanted]
        if not (found := [each for each in found if each.written_in == language]):
            continue
        content = write(found, f"{verdict.base:.10} and {verdict.head:.10}").encode()
        names = (f"test_{stem}{f'_{n}' if n > 1 else ''}{ending}" for n in itertools.count(1))
        paths = (folder / name for name in names)
        path = next(p for p in paths if not os.path.lexists(p) or _holds(p, content))
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        written.append(path)
    return written


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _for_pytest(differences: Sequence[Difference], sides: str) -> str:
    """Returns the source of a test file, with one test for each difference."""
    functions = []
    for number, each in enumerate(differences, 1):
        body = each.test or ""
        name = re.sub(r"[^a-z0-9]+", "_", each.subject.rpartition(".")[2].lower()).strip("_")
        notes = [
            f"# {side}: {text[:80]!a}" for side, text in (("BASE", each.base), ("HEAD", each.head))
        ]
        fixtures = "capsys" if "capsys." in body else ""
        inside = textwrap.indent("\n".join([*notes, body]), "    ")
        functions.append(f"def test_{name}_{number}({fixtures}):\n{inside}\n")
    imports = "\nimport pytest\n" if any("pytest." in each for each in functions) else ""
    title = f'"""Calls on which {sides} differ. Keep those that you agree with."""\n'
    return "\n\n".join([title + imports, *functions])


def _for_node(differences: Sequence[Difference], sides: str) -> str:
    """Returns the same for node:test, to be run from the repository's root."""
    from certus.languages.javascript.inputs.showing import with_imports_inside

    def load(module: str) -> str:
        named = json.dumps(module)
        return f"await import({f'pathToFileURL({named})' if module[0] == '.' else named})"

    lines = [f"// Calls on which {sides} differ. Keep those that you agree with."]
    lines += ['import { it } from "node:test";', 'import { pathToFileURL } from "node:url";']
    for number, each in enumerate(differences, 1):
        notes = [f"// BASE: {each.base[:80]!a}", f"// HEAD: {each.head[:80]!a}"]
        inside = "\n".join([*notes, with_imports_inside(each.test or "", load, True)])
        title = json.dumps(f"{each.subject} {number}")
        lines.append(f"\nit({title}, async () => {{\n{textwrap.indent(inside, '  ')}\n}});")
    return "\n".join([*lines, ""])


# For each language, the ending of its files and the function that writes one.
_WRITERS = {"python": (".py", _for_pytest), "javascript": (".test.mjs", _for_node)}
