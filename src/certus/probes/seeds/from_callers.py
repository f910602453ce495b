"""Finds the public code through which a change acts: its callers, and the classes that inherit."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..callables import heirs_of
from ..session import PRODUCT, Session

# Each gives a handful of seeds, which take their turns with those of the tests.
MOST_CALLERS, MOST_HEIRS = 16, 16


def reaching_the_change(session: Session) -> list[tuple[Any, str]]:
    """Each module and dotted name that is worth calling beside the changed ones."""
    asked = session.request["seeds"]
    changed = [(sys.modules[m], name) for m, name in asked["subjects"] if m in sys.modules]
    callers = []
    for path, names in asked["callers"]:
        with contextlib.suppress(BaseException):
            module = importlib.import_module(_module_at(session, path))
            if session.origin(module) == PRODUCT:
                callers += [(module, name) for name in names if (module, name) not in changed]
    callers = callers[:MOST_CALLERS]
    inherited = [each for pair in [*changed, *callers] for each in _inherited(session, *pair)]
    return [*callers, *list(dict.fromkeys(inherited))[:MOST_HEIRS]]


def _module_at(session: Session, path: str) -> str:
    """The name of a source file, from the deepest folder on the search path that holds it."""
    file = os.path.join(session.tree, path)
    roots = [os.path.abspath(each) + "/" for each in sys.path]
    holding = [each for each in roots if file.startswith(each)]
    root = max((each for each in holding if not os.path.exists(f"{each}__init__.py")), key=len)
    return file[len(root) : -len(".py")].replace("/", ".").removesuffix(".__init__")


def _inherited(session: Session, module: Any, dotted: str) -> Iterator[tuple[Any, str]]:
    """The same member of each public subclass. One that overrides it may still call it."""
    top, _, member = dotted.partition(".")
    owner = inspect.getattr_static(module, top, None)
    is_private = member.startswith("_") and not member.endswith("__")
    for heir in heirs_of(session, owner) if isinstance(owner, type) else ():
        name = heir.__name__ if is_private or not member else f"{heir.__name__}.{member}"
        yield sys.modules[heir.__module__], name
