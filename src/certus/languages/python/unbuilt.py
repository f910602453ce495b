"""Reads what a project depends on from its build files, for when it cannot be built."""

import ast
import contextlib
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from certus.languages.python.install.test_dependencies import Metadata
from certus.languages.python.install.tox import read_ini
from certus.languages.python.manifest import Manifest, dig


def written_metadata(manifest: Manifest) -> Metadata:
    """Returns the requirements that are written out in setup.py, setup.cfg or Flit's old table.

    Those that setup.py computes are missed. Tests that need one then fail on both sides.
    """
    literals, settings = _literals(manifest.text("setup.py")), read_ini(manifest.text("setup.cfg"))
    flit = dig(manifest.pyproject, "tool", "flit", "metadata")
    requires = [
        *_lines(literals.get("install_requires")),
        *_lines(settings.get("options", "install_requires", fallback="")),
        *_lines(dig(flit, "requires")),
    ]
    section = "options.extras_require"
    tables = [
        {"test": literals.get("tests_require")},
        literals.get("extras_require"),
        dict(settings[section]) if settings.has_section(section) else {},
        dig(flit, "requires-extra"),
    ]
    extras = {
        str(canonicalize_name(str(name))): tuple(lines)
        for table in tables
        for name, members in (table.items() if isinstance(table, dict) else ())
        if (lines := _lines(members))
    }
    return Metadata(None, tuple(requires), extras | manifest.extras)


def _lines(value: object) -> list[str]:
    """Returns the requirements in a list, or in a text with one on each line."""
    items: Iterable[object] = value if isinstance(value, list | tuple) else [value]
    lines = (line for each in items if isinstance(each, str) for line in each.splitlines())
    return [each.strip() for each in lines if each.strip() and not each.strip().startswith("#")]


def _literals(source: str) -> dict[str, object]:
    """Returns each keyword argument that is a literal, or a variable that holds one."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    variables = {ast.unparse(e.targets[0]): e.value for e in nodes if isinstance(e, ast.Assign)}
    found = {}
    for each in (node for node in nodes if isinstance(node, ast.keyword)):
        with contextlib.suppress(ValueError, TypeError):
            found[each.arg or ""] = ast.literal_eval(
                variables.get(ast.unparse(each.value), each.value)
            )
    return found
