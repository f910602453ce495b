"""Gives inputs the empty test database that a Django project's own tests start from."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

# Rows that are compared of each table, which bounds the size of a reply.
MOST_ROWS = 50
_WRITES = re.compile(r'^\s*(?:INSERT (?:OR \w+ )?INTO|UPDATE|DELETE FROM) "?(\w+)', re.IGNORECASE)
# The tables that the running input has written to.
_written: set[str] = set()


def create_database() -> bool:
    """Migrates a database in memory, and says whether there now is one.

    Only SQLite can be had without a server. Each fork then inherits a copy of its own.
    """
    if "django.conf" not in sys.modules:
        return False
    with contextlib.suppress(Exception):
        connections = import_module("django.db").connections
        if all(each.vendor == "sqlite" for each in connections.all()):
            for each in connections.all():
                each.settings_dict["TEST"]["NAME"] = None
                each.creation.create_test_db(verbosity=0, autoclobber=True)
            return True
    return False


@contextlib.contextmanager
def rolled_back() -> Iterator[None]:
    """Takes back what one input stores, so that the next finds the database empty."""
    db: Any = import_module("django.db")
    _written.clear()
    with contextlib.ExitStack() as stack:
        for alias in db.connections:
            stack.enter_context(db.transaction.atomic(alias))
            stack.enter_context(db.connections[alias].execute_wrapper(_noting_writes))
            stack.callback(db.transaction.set_rollback, True, alias)
        yield


def _noting_writes(execute: Any, sql: str, *more: Any) -> Any:
    _written.update(_WRITES.findall(sql))
    return execute(sql, *more)


def written_rows() -> dict[str, object]:
    """Returns the rows of each model that the input wrote to, by an expression that reads them."""
    found: dict[str, object] = {}
    for model in import_module("django.apps").apps.get_models() if _written else ():
        if model._meta.db_table in _written:
            named = f"__import__('django.apps').apps.apps.get_model({model._meta.label!r})"
            # A failed query leaves a transaction in which no other can run.
            with contextlib.suppress(Exception):
                rows = list(model._base_manager.order_by("pk").values()[:MOST_ROWS])
                found[f"list({named}._base_manager.order_by('pk').values())"] = rows
    return found
