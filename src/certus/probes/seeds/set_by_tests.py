"""Writes the environment variables and Django settings that a running test has set, as source.

Tests set them with decorators, fixtures and blocks, which a seed cannot keep. Without them, a
recorded call takes another way through the code than it took in its test.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import Any

from .value_to_source import Lines, NotWritable, SourceWriter, program

# The runner's variables, and the probe's own.
_NOT_THE_TESTS = ("PYTEST_", "CERTUS_")
# Changing these rebuilds Django's registries, which takes longer than a call may.
_STRUCTURAL = ("INSTALLED_APPS", "DATABASES")


class SetByTests:
    """Knows what was set before any test ran, and so what a test has changed."""

    def __init__(self, writer: SourceWriter) -> None:
        self._writer, self._variables = writer, dict(os.environ)

    def as_source(self) -> str:
        """Returns statements that set what the running test has set, or "" if that is nothing."""
        lines: Lines = set()
        statements = []
        variables = {
            name: value
            for name, value in os.environ.items()
            if value != self._variables.get(name) and not name.startswith(_NOT_THE_TESTS)
        }
        if pairs := [f"{name!r}: {value}" for name, value in self._written(variables, lines)]:
            lines.add((0, "import os"))
            statements.append(f"os.environ.update({{{', '.join(pairs)}}})")
        if pairs := [f"{name}={value}" for name, value in self._written(_overridden(), lines)]:
            lines.add((0, "from django.test import override_settings"))
            statements.append(f"override_settings({', '.join(pairs)}).enable()")
        return program(lines, "\n".join(statements)) if statements else ""

    def _written(self, values: dict[str, Any], lines: Lines) -> Iterable[tuple[str, str]]:
        """Yields each name with its value's source. A value that has none is left out."""
        for name in sorted(values):
            with contextlib.suppress(NotWritable):
                yield name, self._writer.source_of(values[name], lines)


def _overridden() -> dict[str, Any]:
    """Returns Django's settings that are overridden. Each override wraps the one before it."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    layer = getattr(settings, "__dict__", {}).get("_wrapped")
    found: dict[str, Any] = {}
    while under := getattr(layer, "__dict__", {}).get("default_settings"):
        if type(under) is type(sys):
            break  # It is over Django's defaults, and so is the project's own `configure`.
        found = {**vars(layer), **found}
        layer = under
    return {name: e for name, e in found.items() if name.isupper() and name not in _STRUCTURAL}
