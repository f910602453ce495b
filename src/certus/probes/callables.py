"""Finds the function that a running frame belongs to, and the name that users know it by."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .session import PRODUCT, Session


class Entry(NamedTuple):
    """A function as a caller reaches it: its class if any, its name, and how it is called."""

    function: Any
    owner: type | None
    name: str
    # function, method, class, static, get or set
    how: str


_entries: dict[str, dict[CodeType, Entry]] = {}


def unwrapped(member: Any) -> Iterator[tuple[Any, str]]:
    """Yields the plain functions inside a member of a module or class, and how each is called."""
    if isinstance(member, property):
        inner = [(member.fget, "get"), (member.fset, "set")]
    elif isinstance(member, functools.cached_property):
        inner = [(member.func, "get")]
    elif isinstance(member, (classmethod, staticmethod)):
        inner = [(member.__func__, "class" if isinstance(member, classmethod) else "static")]
    else:
        inner = [(member, "method")]
    for function, how in inner:
        for _ in range(8):
            function = inspect.getattr_static(function, "__wrapped__", function)
        if inspect.isfunction(function):
            yield function, how


def _scan(namespace: Any, owner: type | None, module: str) -> Iterator[Entry]:
    """Yields the functions of a module or class, and of the classes that are defined in it."""
    for name, member in list(namespace.items()):
        if issubclass(type(member), type):
            inside = f"{owner.__qualname__}." if owner else ""
            if (member.__module__, member.__qualname__) == (module, inside + name):
                yield from _scan(vars(member), member, module)
        elif type(member).__module__ in ("builtins", "functools"):
            for function, how in unwrapped(member):
                yield Entry(function, owner, name, how if owner else "function")


def is_generated(code: CodeType) -> bool:
    """Whether the code was compiled from a string, as a dataclass's or attrs constructor is."""
    by_attrs = code.co_filename.startswith("<attrs generated") and code.co_name == "__init__"
    return by_attrs or code.co_filename == "<string>"


def public_subclasses(session: Session, kind: type) -> list[type]:
    """Returns the product's loaded public classes that inherit from `kind`, sorted by name."""
    found: list[type] = [kind]
    for each in found:
        subclasses: list[type] = type.__subclasses__(each)
        found += [subclass for subclass in subclasses if subclass not in found]
    # A class that a decorator has replaced lingers among the subclasses.
    public = [
        each
        for each in found[1:]
        if session.origin(each) == PRODUCT and not each.__name__.startswith("_")
        if exporting_module(each, each.__module__, each.__name__)
    ]
    return sorted(public, key=lambda each: (each.__module__, each.__name__))


def entry_of(frame: FrameType) -> Entry | None:
    """Returns the function that a frame is running.

    It is None for one that has no name outside its enclosing function, such as a decorator's
    wrapper.
    """
    code, module = frame.f_code, frame.f_globals.get("__name__", "")
    if is_generated(code) and code.co_name == "__init__":
        owner = type(frame.f_locals.get(code.co_varnames[0]))
        return Entry(owner.__init__, owner, "__init__", "method")  # type: ignore[misc]
    found = _entries.get(module)
    if found is None:
        found = {}
        for each in _scan(frame.f_globals, None, module):
            found.setdefault(each.function.__code__, each)
        if not getattr(frame.f_globals.get("__spec__"), "_initializing", False):
            _entries[module] = found
    entry = found.get(code)
    return None if entry and _serves_a_wrapper(entry, frame) else entry


def _serves_a_wrapper(entry: Entry, frame: FrameType) -> bool:
    """Whether the entry is a private method of a decorator that is an object.

    Such a method is part of the wrapper.
    """
    if entry.how != "method" or not entry.name.startswith("_") or entry.name.endswith("__"):
        return False
    first = frame.f_locals.get(next(iter(frame.f_code.co_varnames), ""))
    return inspect.getattr_static(first, "__wrapped__", None) is not None


def exporting_module(thing: object, module: str, name: str) -> str | None:
    """Returns the outermost package that exports `thing` as `name`, or None.

    The outermost is chosen because an inner module is more likely to move.
    """
    parts = module.split(".")
    for count in range(1, len(parts) + 1):
        candidate = ".".join(parts[:count])
        if getattr(sys.modules.get(candidate), "__dict__", {}).get(name, parts) is thing:
            return candidate
    return None


def is_internal(session: Session, thing: object, module: str, name: str) -> bool:
    """Whether a name belongs to an application that does not also offer it as a library does.

    A name is offered by `__all__` or by a package. A class is also offered through its subclasses.
    """
    held = getattr(sys.modules.get(module), "__dict__", {})
    is_offered = name in held.get("__all__", ()) or "__path__" in held
    if is_offered or exporting_module(thing, module, name) not in (module, None):
        return False
    subclasses: list[type] = type.__subclasses__(thing) if isinstance(thing, type) else []
    return session.request["is_application"] and all(
        is_internal(session, each, each.__module__, each.__name__) for each in subclasses
    )
