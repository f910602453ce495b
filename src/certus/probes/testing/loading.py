"""Imports modules, and looks names up in them."""

from __future__ import annotations

import importlib
import inspect
from typing import Any

from ..session import Session, set_up_frameworks
from .failure_reasons import explain

_P = inspect.Parameter
_PLAIN = (bool, int, float, str, bytes)


def load(session: Session) -> bool:
    """Imports the request's modules, reporting each like a test, then does what else it asks."""
    set_up_frameworks()
    for path, name in session.request["load"].items():
        if path in session.request["skip"]:
            continue
        session.say("started", test=path)
        try:
            importlib.import_module(name)
        except BaseException as error:
            session.say("ended", test=path, status="failed", red=explain(session, error))
        else:
            session.say("ended", test=path, status="passed")
    for name in session.request["names"]:
        present, found = _look_up(name)
        if present is not None:
            session.say("name", path=name, detail=present, parameters=parameters_of(found))
    if "distributions" in session.request:
        from .inspecting import describe

        describe(session)
    if "seeds" in session.request:
        from ..seeds.from_signatures import gather

        gather(session)
    return True


def _look_up(name: str) -> tuple[bool | None, Any]:
    """Returns whether `module.name` or `module.function(parameter)` exists, and its value.

    The first is None if it cannot be told, as when something on the way fails to import.
    """
    found: Any = None
    dotted, _, parameter = name.rstrip(")").partition("(")
    parts = dotted.split(".")
    for count, part in enumerate(parts, 1):
        so_far = ".".join(parts[:count])
        try:
            if count > 1 and hasattr(found, part):
                found = getattr(found, part)
            elif count == 1 or hasattr(found, "__path__"):
                found = importlib.import_module(so_far)
            else:
                # A field with no default is only an annotation, which a base class may hold.
                owners = getattr(found, "__mro__", [found])
                return any(part in getattr(e, "__annotations__", ()) for e in owners), None
        except ModuleNotFoundError as error:
            return False if error.name == so_far else None, None
        except BaseException:
            return None, None
    if not parameter:
        return True, found
    try:
        return parameter in inspect.signature(found).parameters, None
    except (TypeError, ValueError):
        return None, None


def parameters_of(thing: Any) -> list[dict[str, object]] | None:
    """Describes a callable's parameters for the report, or returns None if it has no signature."""
    try:
        parameters = list(inspect.signature(thing).parameters.values())
    except Exception:
        return None
    # A method may become a static or class method, and still be called as before.
    bound = bool(parameters) and parameters[0].name in ("self", "cls")
    return [
        {"name": each.name, "kind": each.kind.name.lower(), **_default(each.default)}
        for each in parameters[bound:]
    ]


def _default(value: object) -> dict[str, object]:
    if value is _P.empty:
        return {}
    plain = type(value) in _PLAIN
    return {"default": repr(value)[:200] if plain or value is None else "...", "plain": plain}
