"""Turns a value into a tree that reads the same on both sides when the values are alike.

A node is text, or `[label, keys, children]`, where `keys` says which children are compared. A
child's key is one character for its weight, then the expression that leads to it.
`core.evidence.calls` names the weights.
"""

from __future__ import annotations

import collections
import enum
import functools
import hashlib
import io
import itertools
import os
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from ..callables import is_internal
from ..session import OTHER, Session
from .incidentals import as_parsed, is_pickle, without_line_numbers

Node = Any
CUT = "…"
# Composite values described for one result. With the next three, it bounds the size of a reply.
MOST_NODES = 200
# Levels of nesting that are described.
MOST_DEPTH = 6
# Items taken from a container or an iterator, which may be endless.
MOST_ITEMS = 100
# Characters kept of a text. A longer one also gets a hash, so a later difference still shows.
MOST_TEXT = 600
# Items taken from an iterator class of the project's, which is often endless, and works hard for
# each item.
MOST_OWN_ITEMS = 12

_EXACT = frozenset([type(None), bool, int, str, bytes, complex])
_NEVER_PICKLES = _EXACT - {bytes}
_PLAIN = _EXACT | {float, list, tuple, set, frozenset, dict, collections.OrderedDict}
_BUILT_IN: tuple[Any, ...] = (bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{7,}|\b\d{14,15}\b(?='?>)")
_METHODS = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, functools.partial)
# Other packages' messages, documents and databases keep their contents out of their repr. This says
# how to read them, by an attribute that such an object has. To read every attribute instead would
# bring in what no caller relies on, such as the modules that an application has loaded.
_CONTENTS = {
    **{name: f"{{}}.{name}" for name in ("body", "content", "data")},
    "headers": "sorted((str(k).lower(), v) for k, v in {}.headers.items())",
    "cookies": "str({}.cookies)",
    "as_string": "{}.as_string()",
    "hexdigest": "{}.hexdigest()",
    "iterdump": "list({}.iterdump())",
    "toxml": "{}.toxml()",
    "iterfind": "[(e.tag, dict(e.attrib), e.text, e.tail, len(e)) for e in {}.iter()]",
}


class _NotPlain(Exception):
    pass


def _plain(value: Any, depth: int = 12) -> str:
    """Writes built-in data as text. Raises `_NotPlain` if it holds anything else."""
    kind = type(value)
    if kind is bytes and is_pickle(value):
        raise _NotPlain
    if kind in _EXACT:
        return hex(value) if kind is int and value.bit_length() > 4000 else repr(value)
    if kind is float:
        return repr(value + 0.0)  # Minus zero equals zero.
    if not depth:
        raise _NotPlain
    if kind in (dict, collections.OrderedDict):
        pairs = (f"{_plain(k, depth - 1)}: {_plain(v, depth - 1)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if kind not in (list, tuple, set, frozenset):
        raise _NotPlain
    if kind in (list, tuple) and _NEVER_PICKLES.issuperset(map(type, value)):
        try:
            return repr(value)
        except ValueError:  # An integer has too many digits.
            pass
    items = [_plain(item, depth - 1) for item in value]
    if kind in (list, tuple):
        return ("[{}]" if kind is list else "({},)").format(", ".join(items))
    return f"{kind.__name__}([{', '.join(sorted(items))}])"


def type_name(kind: type) -> str:
    """Returns the name of the nearest public class, since a private one may be renamed freely."""
    if not kind.__name__.startswith("_"):
        return kind.__name__
    return next(each.__name__ for each in kind.__mro__ if not each.__name__.startswith("_"))


@functools.cache
def _members(kind: type) -> tuple[list[str], list[str], list[str]]:
    """Returns the names in a class that hold data: slots, computed attributes, and shared ones."""
    found = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}
    slots = [name for name, each in found.items() if isinstance(each, types.MemberDescriptorType)]
    others = [
        name
        for name, each in found.items()
        if not (name.startswith("_") or callable(each))
        and not isinstance(each, (classmethod, staticmethod, functools.partialmethod))
    ]
    computed = [name for name in others if hasattr(type(found[name]), "__get__")]
    return slots, computed, [name for name in others if name not in computed]


@functools.cache
def _reader(expression: str) -> Callable[[object], object]:
    """Returns the function that applies one expression of `_CONTENTS` to an object."""
    return eval(f"lambda value: {expression.format('value')}")  # type: ignore[no-any-return]


class Observer:
    """Builds the trees of what one input returned, raised and left behind."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._left = MOST_NODES
        self._above: set[int] = set()
        # Holding each value keeps its id from reuse.
        self._seen: dict[tuple[int, int], tuple[object, Node]] = {}
        # The first exception met while running an iterator or a coroutine to its end.
        self.error: BaseException | None = None

    def text(self, text: str) -> str:
        """Returns text without this twin's paths, addresses and line numbers, cut if it is long."""
        if "/" in text or not text.isascii():
            text = self._session.clean(text)
        if "<" in text or "0x" in text:
            text = _ADDRESS.sub("0x…", text)
        if ".py" in text:
            text = without_line_numbers(self._session, text)
        if len(text) <= MOST_TEXT:
            return text
        return f"{text[:MOST_TEXT]}… ({hashlib.sha256(text.encode()).hexdigest()[:12]})"

    def top(self, value: object, most_nodes: int = MOST_NODES) -> Node:
        """Returns the tree of a result or variable, with a fresh allowance of nodes."""
        self._left = most_nodes
        if isinstance(value, type):
            return self._class(value)
        if type(value) is dict and len(value) <= 30:
            # Key by key, so that noise in one entry does not hide the others.
            return self._mapping(value, 0)
        return self.see(value, 0)

    def see(self, value: object, depth: int) -> Node:
        """Returns the tree of any value, or `CUT` once it is too deep or the allowance is spent."""
        kind = type(value)
        if value is None or kind is bool:
            return repr(value)
        if kind in _PLAIN:
            try:
                return self.text(_plain(value))
            except (_NotPlain, RecursionError):
                pass
        if (id(value), depth) in self._seen:
            return self._seen[id(value), depth][1]
        if id(value) in self._above:
            return "a cycle"
        if self._left <= 0 or depth > MOST_DEPTH:
            return CUT
        self._left -= 1
        self._above.add(id(value))
        try:
            self._seen[id(value), depth] = value, self._composite(value, depth)
            return self._seen[id(value), depth][1]
        except Exception as error:
            return f"unreadable: {type_name(type(error))}"
        finally:
            self._above.discard(id(value))

    def raised(self, error: BaseException, depth: int = 0) -> Node:
        """Returns the tree of an exception: its type, message and simple public attributes."""
        children = {"~str({})": self._attempt(lambda: str(error), depth)}
        fields = {**vars(error), **({"code": error.code} if isinstance(error, SystemExit) else {})}
        for name, value in fields.items():
            if not name.startswith("_") and isinstance(value, (int, str, list, dict)):
                weight = " " if isinstance(value, int) else "~"
                children[f"{weight}{{}}.{name}"] = self.see(value, MOST_DEPTH)
        return [f"raises {type_name(type(error))}", "common", children]

    def _attempt(self, read: Callable[[], object], depth: int) -> Node:
        try:
            return self.see(read(), depth + 1)
        except (Exception, SystemExit) as error:
            return f"raises {type_name(type(error))}"

    def _composite(self, value: Any, depth: int) -> Node:
        kind = type(value)
        if kind is bytes:
            return self._unpickled(value, depth)
        if kind in (list, tuple):
            items = enumerate(value[:MOST_ITEMS])
            children = {f" {{}}[{i}]": self.see(item, depth + 1) for i, item in items}
            return [f"{kind.__name__} of {len(value)}", "all", children]
        if kind in (dict, collections.OrderedDict):
            return self._mapping(value, depth)
        if kind in (set, frozenset):
            return self.text(f"{kind.__name__}({sorted(self.text(repr(each)) for each in value)})")
        if kind is re.Pattern:
            parts = {" {}": self.text(as_parsed(value)), "~{}.pattern": self.text(repr(value))}
            return ["Pattern", "all", parts]
        if kind.__module__ == "unittest.mock" and hasattr(kind, "mock_calls"):
            # It comes early, since a mock passes for an iterator, or for the class of its `spec`.
            given = self._attempt(lambda: self._given_to(value), depth)
            return [
                "a mock",
                "common",
                {" repr({})": self.text(repr(value)), "?{}.mock_calls": given},
            ]
        if isinstance(value, enum.Enum):
            return f"{type_name(kind)}.{value.name}"
        if isinstance(value, type):
            return f"class {type_name(value)}"
        if isinstance(value, (*_METHODS, types.ModuleType, types.TracebackType)):
            return "a callable" if callable(value) else kind.__name__
        if isinstance(value, BaseException):
            return self.raised(value, depth)
        if isinstance(value, (types.CoroutineType, types.AsyncGeneratorType)):
            return self._awaited(value, depth)
        if isinstance(value, io.IOBase):
            held = getattr(value, "getvalue", None) if not value.closed else lambda: "closed"
            return ["a stream", "common", {" {}.getvalue()": self._attempt(held or str, depth)}]
        if isinstance(value, Iterator):
            return self._drained(value, depth)
        return self._object(value, depth)

    def _unpickled(self, value: bytes, depth: int) -> Node:
        """Returns the tree of what a pickle holds. Its bytes would expose private names."""
        import pickle

        try:
            held = pickle.loads(value)
        except Exception:
            return self.text(repr(value))
        return ["a pickle", "all", {" __import__('pickle').loads({})": self.see(held, depth)}]

    def _mapping(self, value: dict[Any, Any], depth: int) -> Node:
        children = {" list({})": self.see(list(value), depth + 1)}
        for key in list(value)[:MOST_ITEMS]:
            children[f" {{}}[{self.text(repr(key))}]"] = self.see(value[key], depth + 1)
        return ["dict", "common", children]

    def _ended(self, error: BaseException, depth: int) -> Node:
        self.error = self.error or error
        return self.raised(error, depth)

    def _drained(self, value: Iterator[object], depth: int) -> Node:
        """Returns the tree of an iterator's first items, and of how it ended."""
        items: list[object] = []
        end, most = "ends", MOST_OWN_ITEMS if self._is_ours(type(value)) else MOST_ITEMS
        try:
            items.extend(itertools.islice(value, most))
        except (Exception, SystemExit) as error:
            end = self._ended(error, depth)
        children = {" list({})": self.see(items, depth), " [*{}]": end}
        return ["an iterator", "all", children]

    def _awaited(self, value: Any, depth: int) -> Node:
        """Runs a coroutine or an async generator, and returns the tree of what it gave."""
        import asyncio

        async def gathered() -> list[object]:
            items = []
            async for item in value:
                items.append(item)
                if len(items) == MOST_ITEMS:
                    break
            return items

        once = isinstance(value, types.CoroutineType)
        try:
            node = self.see(asyncio.run(value if once else gathered()), depth)
        except (Exception, SystemExit) as error:
            node = self._ended(error, depth)
        return ["awaitable", "all", {" asyncio.run({})" if once else " gathered({})": node}]

    def _is_ours(self, kind: type) -> bool:
        return kind.__module__ == "__main__" or self._session.origin(kind) != OTHER

    def _object(self, value: Any, depth: int) -> Node:
        """Returns the tree of any other object, from what its public interface shows."""
        kind: Any = type(value)
        children = {}
        ours, near = self._is_ours(kind), depth <= 1

        def look(key: str, read: Callable[[], object], at: int = depth) -> None:
            children[key] = self._attempt(read, at)

        base = next((each for each in _BUILT_IN if isinstance(value, each)), None)
        if base:
            look(f" {base.__name__}({{}})", functools.partial(base, value))
        shows_itself = kind.__repr__ is not object.__repr__
        if isinstance(value, os.PathLike) or (shows_itself and (depth <= 2 or not ours)):
            look(" repr({})", lambda: repr(value))
        if ours and near and kind.__str__ is not object.__str__:
            look(" str({})", lambda: str(value))
        if not ours and hasattr(kind, "tolist"):  # An array's repr leaves out its middle.
            look(" {}.tolist()", value.tolist)
        if not (ours or base):
            held = getattr(value, "__dict__", ())
            for name, expression in _CONTENTS.items():
                if name in held or hasattr(kind, name):
                    look(f" {expression}", functools.partial(_reader(expression), value))
        if (ours or not shows_itself) and (near or not base):
            slots, computed, shared = _members(kind)
            own = {*getattr(value, "__dict__", ()), *slots}
            for name in sorted({*own, *((*computed, *shared) if near and ours else ())}):
                if not name.startswith("_"):
                    # What a class shares among its instances is compared only if it is plain.
                    is_own = name in own or name in computed
                    read, at = (getattr, depth) if is_own else (self._shared, MOST_DEPTH)
                    look(f" {{}}.{name}", functools.partial(read, value, name), at)
            if near and hasattr(kind, "__len__") and hasattr(kind, "__iter__"):
                look(" list({})", lambda: list(itertools.islice(value, MOST_ITEMS)))
        return [type_name(kind), "base's" if near and ours else "common", children]

    def _given_to(self, mock: Any) -> list[str]:
        """Describes the values that a mock was called with, unless it stands for private code.

        It leaves out what a refactor often alters: how often and in what order the calls were made,
        and whether a value went by position or by keyword.
        """
        described = set()
        for name, args, named in mock.mock_calls:
            values = sorted(str(self.see(each, MOST_DEPTH)) for each in (*args, *named.values()))
            if values and "._" not in f".{mock._mock_name}.{name}":
                described.add(f"{name}{values}")
        return sorted(described)

    def _shared(self, owner: object, name: str) -> object:
        """Returns a class attribute. In an application's own class, a tuple counts as a list.

        No user sees the attribute itself, and code that can tell them apart shows a difference.
        """
        value = getattr(owner, name, None)
        if type(value) is not tuple:
            return value
        kind = owner if isinstance(owner, type) else type(owner)
        # A nested class is offered with the class around it.
        top = kind.__qualname__.partition(".")[0]
        outermost = getattr(sys.modules.get(kind.__module__), top, kind)
        is_alike = is_internal(self._session, outermost, kind.__module__, top)
        return list(value) if is_alike else value

    def _class(self, kind: type) -> Node:
        """Returns the tree of a class: its public ancestors, enum members and shared attributes."""
        children: dict[str, Node] = {}
        for base in kind.__mro__:
            if not base.__name__.startswith("_") and base.__module__ not in ("typing", "abc"):
                children[f" {base.__name__!r} in [each.__name__ for each in {{}}.__mro__]"] = "True"
        if issubclass(kind, enum.Enum):
            members = [(name, each.value) for name, each in kind.__members__.items()]
            for name, value in members:
                children[f" {{}}[{name!r}].value"] = self.see(value, 2)
            # One more member is a new name, and no change. So order is compared at equal counts.
            order = {f" list({{}})[:{len(members)}]": self.see([name for name, _ in members], 1)}
            children[" {}"] = ["members", "common", order]
        for name in _members(kind)[2]:
            children[f" {{}}.{name}"] = self.see(self._shared(kind, name), 2)
        return ["a class", "base's", children]
