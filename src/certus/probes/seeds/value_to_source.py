"""Writes a live value as source that makes an equivalent value on either side."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import functools
import inspect
import io
import itertools
import math
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from ..callables import exporting_module
from ..session import OTHER, PRODUCT, TEST, Session
from . import foreign_values

# Items in a container that is written out. A larger one would make an unreadable input.
MOST_ITEMS = 60
# Characters in a text that is written out, for the same reason.
MOST_TEXT = 2000
# Statements in an object's history, past which no more method calls are added to it.
MOST_CALLS_KEPT = 8
# The shortest text that is traced back to the call that made it. Shorter text may be a shared
# constant, and so cannot be told by its identity.
LEAST_ENCODED = 8
_REPR_IS_SOURCE = {
    "datetime": "import datetime",
    "decimal": "from decimal import Decimal",
    "fractions": "from fractions import Fraction",
    "uuid": "from uuid import UUID",
}

# The statements that an expression needs first, each with its place in the order. Imports have
# place 0.
Lines = set[tuple[int, str]]


class NotWritable(Exception):
    """The value or statement cannot be written as source that stands alone."""


def program(lines: Lines, last: str) -> str:
    """Returns the lines in their order, followed by `last`."""
    return "\n".join([*(text for _, text in sorted(lines)), last])


class SourceWriter:
    """Writes values as source.

    An object is written as the calls that made it, since its attributes may differ between the
    sides. "Encoded" text is text that a product call returned, such as a token.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._order = itertools.count(1)
        self._names = collections.Counter[str]()
        # Holding each object keeps its id from reuse.
        self._made: dict[int, tuple[object, str, Lines]] = {}
        self._encoded: dict[int, tuple[object, str, Lines]] = {}
        self._keeps_encoders = False

    def remember_encoded(self, value: object, source: str, lines: Lines) -> None:
        """Notes the call that returned this text, unless the call was merely given it."""
        is_text = isinstance(value, (str, bytes)) and len(value) >= LEAST_ENCODED
        has_input = not source.endswith("()") or any(place for place, _ in lines)
        if is_text and has_input and repr(value) not in source:
            self._encoded.setdefault(id(value), (value, source, set(lines)))

    def is_encoded(self, value: object) -> bool:
        return id(value) in self._encoded

    @contextlib.contextmanager
    def keeping_encoders(self) -> Iterator[None]:
        """Meanwhile text that the project made is written as the call that made it."""
        self._keeps_encoders = True
        try:
            yield
        finally:
            self._keeps_encoders = False

    def remember(self, thing: object, source: str, lines: Lines) -> None:
        """Notes the call that made an object, and gives the object a variable."""
        if id(thing) not in self._made:
            word = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(thing).__name__).lower().strip("_")
            self._names[word] += 1
            name = f"{word}_{self._names[word]}"
            self._made[id(thing)] = thing, name, {*lines, (next(self._order), f"{name} = {source}")}

    def called(self, thing: object, statement: str, lines: Lines) -> None:
        """Adds a method call to an object's history, since the call may have changed it."""
        known = self._made[id(thing)][2] if id(thing) in self._made else None
        if known is not None and sum(place > 0 for place, _ in known) <= MOST_CALLS_KEPT:
            known |= {*lines, (next(self._order), statement)}

    def source_of(self, value: Any, lines: Lines, depth: int = 5) -> str:
        """Returns an expression for the value, and adds what must come before it to `lines`."""
        kind = type(value)
        if self._keeps_encoders and self.is_encoded(value):
            lines |= self._encoded[id(value)][2]
            return self._encoded[id(value)][1]
        if kind in (type(None), bool, range) or (kind is int and value.bit_length() < 2000):
            return repr(value)
        if kind in (str, bytes, bytearray) and len(value) <= MOST_TEXT:
            if kind is str and self._session.request["folder"] in value:
                raise NotWritable
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if id(value) in self._made:
            lines |= self._made[id(value)][2]
            return self._made[id(value)][1]
        if not depth or (isinstance(value, (list, tuple, set, dict)) and len(value) > MOST_ITEMS):
            raise NotWritable

        def each(items: Iterable[object]) -> list[str]:
            return [self.source_of(item, lines, depth - 1) for item in items]

        if kind is list:
            return f"[{', '.join(each(value))}]"
        if kind is tuple:
            comma = "," if len(value) == 1 else ""
            return f"({', '.join(each(value))}{comma})"
        if kind is dict:
            pairs = map("{}: {}".format, each(value), each(value.values()))
            return f"{{{', '.join(pairs)}}}"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(each(value)))}])"
        if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
            return self.name(value, lines)
        if isinstance(value, enum.Enum) and value.name:
            return f"{self.name(kind, lines)}.{value.name}"
        if kind.__module__ in _REPR_IS_SOURCE and not re.search("<|zoneinfo", repr(value)):
            lines.add((0, _REPR_IS_SOURCE[kind.__module__]))
            return repr(value)
        if kind.__module__ == "builtins" and kind.__name__.endswith("_iterator"):
            _, (source, *_), *position = value.__reduce__()
            return (
                f"iter({self.source_of(source[position[0] or 0 :] if position else source, lines)})"
            )
        if isinstance(value, os.PathLike) and kind.__module__.startswith("pathlib"):
            lines.add((0, "from pathlib import Path"))
            # A test's own temporary folder becomes the call's.
            return f"Path({'.' if os.path.isabs(value) else str(value)!r})"
        if kind is re.Pattern:
            lines.add((0, "import re"))
            return f"re.compile({value.pattern!r}, {value.flags})"
        if kind.__name__ == "MonkeyPatch":
            lines.add((0, "import pytest"))
            return "pytest.MonkeyPatch()"
        if id(value) in self._constants:
            _, module, name = self._constants[id(value)]
            lines.add((0, f"from {exporting_module(value, module, name) or module} import {name}"))
            return name
        if key := foreign_values.key_source(value):
            lines.add((0, "from cryptography.hazmat.primitives import serialization"))
            return key
        if columns := foreign_values.columns_of(value):
            fields = map("{}={}".format, columns, each(columns.values()))
            return f"{self.name(kind, lines)}({', '.join(fields)})"
        if self._session.origin(kind) == TEST:
            return self._stand_in(value, lines, depth)
        if (self._session.origin(kind) != OTHER or dataclasses.is_dataclass(kind)) and (
            names := _fields(value)
        ):
            fields = map("{}={}".format, names, each(getattr(value, name) for name in names))
            return f"{self.name(kind, lines)}({', '.join(fields)})"
        return f"{self.name(kind, lines)}({', '.join(each(_arguments(value)))})"

    def with_stored_rows(self, programs: Iterable[str]) -> list[str]:
        """Returns the programs, each after statements that store what the database now holds."""
        lines: Lines = set()
        rows = foreign_values.stored_rows(lambda value: self.source_of(value, lines))
        return [program(lines, "\n".join([*rows, each])) if rows else each for each in programs]

    def _stand_in(self, value: Any, lines: Lines, depth: int) -> str:
        """Writes a test's own plain object as a `SimpleNamespace`: inputs import no test module."""
        if any(self._session.origin(each) != TEST for each in type(value).__mro__[:-1]):
            raise NotWritable
        fields = []
        for name, held in list(getattr(value, "__dict__", {}).items())[:MOST_ITEMS]:
            with contextlib.suppress(NotWritable):
                fields.append(f"{name}={self.source_of(held, lines, min(depth - 1, 1))}")
        if not fields:
            raise NotWritable
        lines.add((0, "from types import SimpleNamespace"))
        return f"SimpleNamespace({', '.join(fields)})"

    @functools.cached_property
    def _constants(self) -> dict[int, tuple[object, str, str]]:
        """The product's own singletons, which are known by their identity."""
        return {
            id(value): (value, module.__name__, name)
            for module in list(sys.modules.values())
            if isinstance(module, types.ModuleType) and self._session.origin(module) == PRODUCT
            for name, value in vars(module).items()
            if not name.startswith("__")
        }

    def name(self, thing: Any, lines: Lines) -> str:
        """Returns the name of a class or function, and adds its import to `lines`."""
        module, dotted = thing.__module__ or "", thing.__qualname__
        top = dotted.partition(".")[0]
        if "<" in dotted or module == "__main__" or self._session.origin(thing) == TEST:
            raise NotWritable
        outer = thing if top == dotted else getattr(sys.modules.get(module), top, None)
        found = exporting_module(outer, module.lstrip("_"), top) or exporting_module(
            outer, module, top
        )
        if found is None:
            raise NotWritable
        if found != "builtins":
            lines.add((0, f"from {found} import {top}"))
        return str(dotted)


def _fields(value: Any) -> list[str]:
    """Returns the parameters of an object's constructor, if it keeps each under the same name."""
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value) if field.init]
    code = getattr(type(value).__init__, "__code__", None)
    if code is None or code.co_posonlyargcount:
        return []
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    kept = all(inspect.getattr_static(value, name, names) is not names for name in names)
    return list(names) if kept else []


def _arguments(value: Any) -> Iterable[object]:
    """Returns the arguments that rebuild an object of a known standard type."""
    kind = type(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return value
    if kind in (collections.OrderedDict, collections.Counter):
        return [dict(value)]
    if kind is collections.deque:
        return [list(value), value.maxlen]
    if kind in (io.StringIO, io.BytesIO) and not value.closed:
        return [value.getvalue()]
    if kind is complex:
        return [value.real, value.imag]
    if kind is slice:
        return [value.start, value.stop, value.step]
    if kind is object:
        return []
    raise NotWritable
