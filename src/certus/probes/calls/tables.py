"""Reads the tables of data that changed code uses, so that their entries can become arguments."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import inspect
import itertools
import types
from collections.abc import Iterator, Mapping
from typing import Any

from ..session import PRODUCT, Session

# Tables of countries, units, colours and media types have up to about this many entries.
MOST_ENTRIES = 1000
# Columns that one input reports. The limit keeps replies small.
MOST_COLUMNS = 16
# Functions that are followed to find tables, which mostly lie within a few calls.
MOST_FUNCTIONS = 24
# Characters in an entry. Longer text is prose, and no key.
LONGEST = 80
# A local variable with fewer entries was probably worked out from the input, and not loaded.
LEAST_LOADED = 8
# A mapping inside a table with no more keys than this is a record, with a column for each field.
MOST_FIELDS = 12
_HOLDERS = (list, tuple, set, frozenset, collections.deque, Mapping, enum.EnumMeta)
# The tables that this process has reported. Holding each keeps its id from reuse.
_reported: dict[int, object] = {}


def read_by(session: Session, frames: list[types.FrameType]) -> list[dict[str, object]]:
    """Returns the columns of the tables that these finished calls could see, each table once."""
    columns: list[dict[str, object]] = []
    for frame in frames:
        with contextlib.suppress(Exception):
            for table in _in_reach(session, frame):
                if id(table) not in _reported and len(columns) < MOST_COLUMNS:
                    _reported[id(table)] = table
                    columns += _columns_of(session, table)
    return columns[:MOST_COLUMNS]


def _columns_of(session: Session, table: object) -> list[dict[str, object]]:
    """Returns a table's plain values as source, in one list for each position in an entry."""
    found: dict[str, dict[str, None]] = collections.defaultdict(dict)
    with contextlib.suppress(Exception):
        # An entry has several cells, and the walk must end whatever the table's size.
        for place, value in itertools.islice(_cells(session, table, "", 4), 8 * MOST_ENTRIES):
            found[place][repr(value)] = None
    return [
        {"entries": list(entries)[:MOST_ENTRIES], "is_key": place in ("", "key", "item")}
        for place, entries in found.items()
    ]


def cells_of(session: Session, value: object, most: int) -> list[str]:
    """Returns the first `most` plain values inside a value, as source."""
    with contextlib.suppress(Exception):
        return [repr(each) for _, each in itertools.islice(_cells(session, value, "", 3), most)]
    return []


def _cells(session: Session, value: Any, place: str, depth: int) -> Iterator[tuple[str, object]]:
    """Yields each plain value inside a value, with the name of its column."""
    kind = type(value)
    if kind in (str, bytes):
        if len(value) <= LONGEST:
            yield place, value
    elif kind in (int, float):
        if abs(value) < 10**LONGEST:
            yield place, value
    elif depth:
        for step, part in _parts(session, value, is_entry=bool(place)):
            yield from _cells(session, part, place + step, depth - 1)


def _parts(session: Session, value: Any, is_entry: bool) -> list[tuple[str, object]]:
    """Returns what a container holds directly, each part with its step in a column's name."""
    if isinstance(value, enum.EnumMeta):
        value = {name: each.value for name, each in dict[str, Any](value.__members__).items()}
    # Reading a mapping of the project's own may reorder or expire it.
    if isinstance(value, (dict, types.MappingProxyType, collections.ChainMap)):
        pairs = list(itertools.islice(value.items(), MOST_ENTRIES))
        is_record = is_entry and len(pairs) <= MOST_FIELDS
        values = [(f".{key}" if is_record else "value", each) for key, each in pairs]
        return [*(("key", key) for key, _ in pairs), *values]
    if isinstance(value, (set, frozenset)):
        return [("item", each) for each in sorted(value, key=repr)[:MOST_ENTRIES]]
    if isinstance(value, (list, tuple, collections.deque)):
        is_record = is_entry and isinstance(value, tuple) and len(value) <= MOST_FIELDS
        items = enumerate(itertools.islice(value, MOST_ENTRIES))
        return [(f".{at}" if is_record else "item", each) for at, each in items]
    if session.origin(type(value)) == PRODUCT:
        return [(f".{name}", each) for name, each in getattr(value, "__dict__", {}).items()]
    return []


def _in_reach(session: Session, frame: types.FrameType) -> Iterator[object]:
    """Yields the tables that a call can see.

    They are those that its code names, those that the product's functions that it names do, and
    those that it loaded into variables.
    """
    code, values = frame.f_code, frame.f_locals
    given = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    owners = [values[name] for name in given if name in values]
    waiting = [(code, frame.f_globals)]
    for current, names in itertools.islice(waiting, MOST_FUNCTIONS):
        for thing in _named(session, current, names, owners):
            if isinstance(thing, _HOLDERS):
                yield thing
                continue
            function = _function_in(thing)
            if function is None or session.origin(function) != PRODUCT:
                continue
            if all(function.__code__ is not each for each, _ in waiting):
                waiting.append((function.__code__, function.__globals__))
            # A loader that has run and remembers its result gives it again without acting.
            is_loader = hasattr(thing, "cache_info") and not function.__code__.co_argcount
            if is_loader and thing.cache_info().currsize:
                yield thing()
    for name, value in values.items():
        is_table = name not in given and type(value) in (dict, list, tuple, set, frozenset)
        if is_table and (name in code.co_freevars or len(value) >= LEAST_LOADED):
            yield value


def _function_in(thing: Any) -> Any:
    for inner in ("fget", "__func__", "__wrapped__"):
        if type(thing).__module__ in ("builtins", "functools"):
            thing = getattr(thing, inner, thing)
    return thing if inspect.isfunction(thing) else None


def _words(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(word for each in inner for word in _words(each))]


def _named(
    session: Session, code: types.CodeType, names: dict[str, Any], owners: list[object]
) -> Iterator[Any]:
    """Yields the globals that the code names, and the attributes it names of those or `owners`."""
    words = [each for each in dict.fromkeys(_words(code)) if not each.startswith("__")]
    found = [names[each] for each in words if each in names]
    yield from found
    holders = [*owners, *found]
    # Two steps reach `package.module.TABLE` and `self.registry.entries`.
    for _ in range(2):
        ours = {id(each): each for each in holders if _is_ours(session, each)}.values()
        holders = [_attribute(each, word) for each in ours for word in _had_by(each, words)]
        yield from (each for each in holders if each is not None)


def _is_ours(session: Session, thing: object) -> bool:
    is_named = isinstance(thing, (type, types.ModuleType))
    return session.origin(thing if is_named else type(thing)) == PRODUCT


def _had_by(thing: object, words: list[str]) -> list[str]:
    """Returns the words that may be a thing's attributes. Looking each up would be far slower."""
    own: Any = ()
    with contextlib.suppress(AttributeError, TypeError):
        own = object.__getattribute__(thing, "__dict__")
    kinds: list[type] = [type(thing), thing] if isinstance(thing, type) else [type(thing)]
    shared = _members(*kinds)
    return [each for each in words if each in shared or each in own]


@functools.cache
def _members(*kinds: type) -> set[str]:
    return {name for kind in kinds for base in kind.__mro__ for name in vars(base)}


def _attribute(thing: object, name: str) -> object:
    """Reads an attribute without running any of the project's code."""
    found = inspect.getattr_static(thing, name, None)
    if isinstance(found, types.MemberDescriptorType):
        return getattr(thing, name, None)
    return found
