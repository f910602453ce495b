"""Writes values of other packages that are costly to make, or live in a database, as source."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any

# Rows that are written into a seed. A test with more has loaded a whole site's fixtures.
MOST_ROWS = 25
# Django fills these tables itself when it makes a database, or they only serve requests.
_OF_THE_FRAMEWORK = ("contenttypes.", "auth.Permission", "sessions.", "sites.", "admin.")

Write = Callable[[object], str]


def key_source(value: Any) -> str | None:
    """Returns source that loads this key of `cryptography`, or None for any other value.

    To make a key anew takes longer than a call may, and gives each side another.
    """
    if not type(value).__module__.startswith("cryptography."):
        return None
    forms: Any = importlib.import_module("cryptography.hazmat.primitives.serialization")
    if hasattr(value, "private_bytes"):
        text = value.private_bytes(
            forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
        )
        unchecked = ", unsafe_skip_rsa_key_validation=True" if "RSA" in type(value).__name__ else ""
        return f"serialization.load_pem_private_key({text!r}, None{unchecked})"
    if type(value).__name__.endswith("PublicKey"):
        text = value.public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)
        return f"serialization.load_pem_public_key({text!r})"
    return None


def columns_of(value: Any) -> dict[str, object] | None:
    """Returns what a Django or SQLAlchemy model holds, by keyword, or None for any other value."""
    held = getattr(value, "__dict__", {})
    if "_sa_instance_state" in held:
        mapper = held["_sa_instance_state"].mapper
        # A row's children are written with it. Its parent would lead back to it.
        children = [e for e in mapper.relationships if e.direction.name == "ONETOMANY"]
        return {
            **{each.key: getattr(value, each.key) for each in mapper.column_attrs},
            **{e.key: list(getattr(value, e.key)) for e in children if e.uselist},
        }
    if "_state" in held and hasattr(type(value), "_meta"):
        names = [each.attname for each in type(value)._meta.concrete_fields]
        return {name: getattr(held[name], "name", held[name]) for name in names if name in held}
    return None


def stored_rows(write: Write) -> list[str]:
    """Returns statements that store what Django's database now holds, as `loaddata` would."""
    apps: Any = getattr(sys.modules.get("django.apps"), "apps", None)
    statements: list[str] = []
    # Django refuses queries in a test that has no database.
    with contextlib.suppress(Exception):
        for model in apps.get_models() if apps and apps.ready else ():
            if model._meta.proxy or model._meta.label.startswith(_OF_THE_FRAMEWORK):
                continue
            rows = list(model._base_manager.order_by("pk")[: MOST_ROWS + 1])
            statements += (f"{write(each)}.save_base(raw=True)" for each in rows)
            for link in model._meta.local_many_to_many if rows else ():
                statements += _links(write, model, link) if _is_implicit(link) else ()
        return statements if len(statements) <= MOST_ROWS else []
    return []


def _is_implicit(link: Any) -> bool:
    return bool(link.remote_field.through._meta.auto_created)


def _links(write: Write, model: Any, link: Any) -> list[str]:
    """Returns statements that store the rows of a many-to-many field, which has no named model."""
    rows = link.remote_field.through.objects.order_by("pk").values()[: MOST_ROWS + 1]
    table = f"{write(model)}.{link.name}.through"
    return [f"{table}(**{write(each)}).save_base(raw=True)" for each in rows]
