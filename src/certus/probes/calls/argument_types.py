"""Examines one input as it runs: the types that it passes, and what else could be done with it."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..callables import (
    Entry,
    entry_of,
    exporting_module,
    is_generated,
    public_subclasses,
    unwrapped,
)
from ..seeds.sample_values import Sampler, parameters_of, takes_a_listener
from ..seeds.type_hints import UNKNOWN, annotations_of
from ..seeds.type_match import fits, shape
from ..seeds.value_to_source import LEAST_ENCODED, SourceWriter
from ..session import INPUT, PRODUCT, Session
from . import fields, tables
from .foreign_calls import ForeignCalls

# Calls examined for each input, and values taken from one `*args`. More only repeat a loop.
MOST_CALLS = 40
# Objects, and first calls, that are described for each input. The limit keeps replies small.
MOST_OBJECTS = 6
# Calls examined past `MOST_CALLS` for each call that an input spells out: that one, and the one
# that its decorator makes.
CALLS_OF_A_SITE = 2
# A few of the values in a result are enough to pass on, and every studied input reports some.
MOST_RETURNED = 12
_P = inspect.Parameter
_PROBE = __name__.partition(".")[0]


class Examiner:
    """Collects what one input passes to the product, and whether it fits the declared types.

    With `with_hints` it also describes signatures, objects and tables, from which the search makes
    more inputs. An "outermost" call is one into the product from outside it.
    """

    def __init__(self, session: Session, program: str, with_hints: bool) -> None:
        self._session, self._program, self._with_hints = session, program, with_hints
        self.foreign_calls = ForeignCalls(session)
        self._calls = 0
        # The places in the input from which a call was made.
        self._sites: set[object] = set()
        self._arguments: list[dict[str, object]] = []
        self._signatures: dict[str, object] = {}
        # The arguments of the latest outermost call, each with its value.
        self._latest: list[tuple[dict[str, object], object]] = []
        # The first call of each changed function. A frame that is held keeps its variables.
        self._watched: dict[int, FrameType] = {}
        # The changed functions that the latest outermost call has entered.
        self._entered: set[int] = set()
        # The first few calls of any kind, whose tables count where a constant is what changed.
        self._first: dict[int, FrameType] = {}

    def called(self, frame: FrameType, watched: bool) -> None:
        """Notes a call that has just begun. `watched` says that its function was changed."""
        code = frame.f_code
        ours = is_generated(code) or self._session.kind(frame) == PRODUCT
        if not ours or not self._may_examine(frame):
            return
        if self._with_hints and len(self._first) < MOST_OBJECTS:
            self._first.setdefault(id(code), frame)
        outermost = self._is_outermost(frame)
        if outermost:
            self._entered.clear()
        is_first = watched and id(code) not in self._entered
        if is_first:
            self._entered.add(id(code))
            self._watched.setdefault(id(code), frame)
        entry = entry_of(frame) if outermost or is_first else None
        if entry is None:
            if outermost and not code.co_flags & inspect.CO_VARARGS:
                self._calls += 1
                self._arguments += _of_closure(frame)
            return
        with contextlib.suppress(Exception):
            if outermost:
                self._calls += 1
                self._note_outermost(entry, frame)
            else:
                self._note_passed_on(entry, frame)
            if self._with_hints:
                self._signature(entry, frame, watched)

    def _may_examine(self, frame: FrameType) -> bool:
        """Whether to examine one more call. A loop must not crowd out the calls after it."""
        caller = frame.f_back
        if caller and caller.f_code.co_filename == INPUT:
            site = (caller.f_code, caller.f_lasti)
            if site not in self._sites:
                self._sites.add(site)
                self._calls = min(self._calls, MOST_CALLS - CALLS_OF_A_SITE)
        return self._calls < MOST_CALLS

    def _note_outermost(self, entry: Entry, frame: FrameType) -> None:
        given = list(_arguments(entry, frame.f_locals))
        if self._is_in_a_callback(frame):
            self._arguments += [{**argument, "in_callback": True} for argument, _ in given]
            return
        if any(self._is_made_text(value) for _, value in given):
            for argument, _ in self._latest:
                argument["encoded"] = True
        self._arguments += [argument for argument, _ in given]
        self._latest = [] if entry.name == "__init__" and not self._watched else given
        for value in list(frame.f_locals.values()):
            self._arguments += fields.held_by(value)

    def _is_in_a_callback(self, frame: FrameType) -> bool:
        """Whether the caller is a function of the input's that the product called."""
        caller = frame.f_back
        is_input = caller is not None and caller.f_code.co_filename == INPUT
        return is_input and self._session.nearest(caller) == PRODUCT

    def _is_made_text(self, value: object) -> bool:
        """Whether it is text that was computed, as by an encoder, and not written in the input."""
        is_long = isinstance(value, (str, bytes)) and len(value) >= LEAST_ENCODED
        return is_long and repr(value) not in self._program

    def _note_passed_on(self, entry: Entry, frame: FrameType) -> None:
        """Notes which arguments reach changed code as they are, so that its types judge them."""
        for inner, value in _arguments(entry, frame.f_locals):
            for outer, given in self._latest:
                if given is value:
                    outer.setdefault("passed_on", inner)

    def _is_outermost(self, frame: FrameType) -> bool:
        """Whether the call comes from outside the product. Decorators' wrappers do not count."""
        above = frame.f_back
        while above and above.f_code.co_filename != INPUT:
            if self._session.kind(above) == PRODUCT:
                if not above.f_code.co_flags & inspect.CO_VARARGS or entry_of(above):
                    return False
            elif str(above.f_globals.get("__package__")).partition(".")[0] == _PROBE:
                # Below the observer, only a body that the program's call put off is its call.
                lazy = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
                return bool(frame.f_code.co_flags & lazy)
            above = above.f_back
        return True

    def _signature(self, entry: Entry, frame: FrameType, watched: bool) -> None:
        name = entry.name
        if name == "__init__":
            name = type(frame.f_locals[frame.f_code.co_varnames[0]]).__name__
        if name not in self._signatures:
            self._signatures[name] = {"changed": watched, **_signature_of(self._session, entry)}
        if watched and entry.how in ("method", "get", "set"):
            # What a changed method reads from `self` is set through its class's constructor.
            kind: type = type(frame.f_locals[frame.f_code.co_varnames[0]])
            if described := _constructor(self._session, kind):
                self._signatures[kind.__name__] = {"changed": True, **described}

    def result(self, names: dict[str, Any]) -> dict[str, object]:
        """Returns all that was learnt. `names` holds the input's variables, and its `result`."""
        self._arguments += self.foreign_calls.arguments
        with contextlib.suppress(Exception):
            self._arguments += fields.written_in(self._program, names)
        study: dict[str, object] = {"arguments": self._arguments, "signatures": self._signatures}
        if self._with_hints:
            session, held = self._session, list(self._objects(names))[:MOST_OBJECTS]
            kinds: dict[str, type] = {source: type(thing) for source, thing in held}
            study["objects"] = {
                source: _operations_of(session, kind) for source, kind in kinds.items()
            }
            study["tables"] = tables.read_by(session, list((self._watched or self._first).values()))
            study["result"] = type(names["result"]).__name__
            study["returned"] = tables.cells_of(session, names["result"], MOST_RETURNED)
        return study

    def _objects(self, names: dict[str, Any]) -> Iterator[tuple[str, object]]:
        """Yields the product's objects in those variables and their attributes, with the source."""

        def is_ours(thing: object) -> bool:
            kinds = () if isinstance(thing, type) else type(thing).__mro__
            return any(self._session.origin(each) == PRODUCT for each in kinds)

        found = [(name, thing) for name, thing in names.items() if is_ours(thing)]
        yield from found
        for name, thing in found:
            for part in dir(thing):
                with contextlib.suppress(Exception):
                    if not part.startswith("_") and is_ours(getattr(thing, part)):
                        yield f"{name}.{part}", getattr(thing, part)


def _is_bound(entry: Entry) -> bool:
    return entry.how not in ("function", "static")


def _arguments(entry: Entry, values: Any) -> Iterator[tuple[dict[str, object], object]]:
    """Yields a description of each argument that is not the default, with its value."""
    function = entry.function
    annotations = annotations_of(function)
    ancestors = entry.owner.__mro__[1:-1] if entry.owner else ()
    overridden = [f"{e.__module__}.{e.__qualname__}" for e in ancestors if entry.name in vars(e)]
    for parameter in parameters_of(function, _is_bound(entry)):
        if parameter.name not in values or values[parameter.name] is parameter.default:
            continue
        held = values[parameter.name]
        pairs = [(parameter.name, held)]
        if parameter.kind is _P.VAR_POSITIONAL:
            pairs = [(parameter.name, each) for each in held]
        elif parameter.kind is _P.VAR_KEYWORD:
            pairs = list(held.items())
        for name, value in pairs[:MOST_CALLS]:
            argument: dict[str, object] = {
                "parameter": f"{function.__module__}.{function.__qualname__}({name})",
                "overrides": [f"{each}.{entry.name}({name})" for each in overridden],
                "fits": fits(value, annotations.get(parameter.name, UNKNOWN)),
                "shape": sorted(shape(value)),
                "default": []
                if parameter.default is _P.empty
                else sorted(shape(parameter.default)),
            }
            yield argument, value


def _of_closure(frame: FrameType) -> Iterator[dict[str, object]]:
    """Describes the arguments of a function that has no outside name, by their shapes alone."""
    code, values = frame.f_code, frame.f_locals
    for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        if name.isidentifier() and name in values:
            parameter = f"{frame.f_globals.get('__name__')}.{code.co_name}({name})"
            yield {"parameter": parameter, "fits": None, "shape": sorted(shape(values[name]))}


def _imports(sampler: Sampler) -> list[str]:
    return [text for _, text in sorted(sampler.lines)]


@functools.cache
def _constructor(session: Session, kind: type) -> dict[str, Any]:
    """Describes a class's constructor, with the keywords that it passes on to its ancestors'."""
    merged: dict[str, Any] = {}
    for base in kind.__mro__:
        function = vars(base).get("__init__")
        if session.origin(base) != PRODUCT or not inspect.isfunction(function):
            continue
        own = _signature_of(session, Entry(function, base, "__init__", "method"))
        merged = {
            **(merged or own),
            "keywords": {**own["keywords"], **merged.get("keywords", {})},
            **{key: [*merged.get(key, ()), *own[key]] for key in ("imports", "listeners")},
        }
        if not own["open"]:
            break
    return merged


@functools.cache
def _signature_of(session: Session, entry: Entry) -> dict[str, Any]:
    """Describes a function's parameters, with sample values for those that take a keyword."""
    sampler, annotations = Sampler(SourceWriter(session)), annotations_of(entry.function)
    parameters = parameters_of(entry.function, _is_bound(entry))
    keywords = {
        each.name: sampler.of_parameter(entry.function, each, 1)[:8]
        for each in parameters
        if each.kind in (_P.POSITIONAL_OR_KEYWORD, _P.KEYWORD_ONLY) and each.name[0] != "_"
    }
    return {
        "positional": [each.name for each in parameters if each.kind <= _P.POSITIONAL_OR_KEYWORD],
        "keywords": keywords,
        "open": any(each.kind is _P.VAR_KEYWORD for each in parameters),
        "listeners": [name for name in keywords if takes_a_listener(annotations.get(name))],
        "imports": _imports(sampler),
    }


@functools.cache
def _operations_of(session: Session, kind: type) -> dict[str, object]:
    """Describes what can be done with an instance: methods to call, attributes to read and set."""
    sampler = Sampler(SourceWriter(session))
    methods: dict[str, list[str]] = {}
    counts: dict[str, int] = {}
    reads: list[str] = []
    writes: dict[str, list[str]] = {}
    ours = [each for each in reversed(kind.__mro__) if session.origin(each) == PRODUCT]
    members = {name: each for base in ours for name, each in vars(base).items()}
    for name, member in members.items():
        for function, how in unwrapped(member) if name[0] != "_" or name[-2:] == "__" else ():
            parameters = parameters_of(function, True)
            if how == "get":
                reads.append(name)
            elif how == "set":
                writes[name] = sampler.of_parameter(function, parameters[0], 1)
            elif name == "__init__":
                # What the constructor takes and keeps is fair to write. Other state may not be.
                typed = {name for name, each in annotations_of(function).items() if each is not Any}
                typed |= {p.name for p in parameters if type(p.default) in (bool, int, float, str)}
                kept = [p for p in parameters if p.name in typed & {*function.__code__.co_names}]
                for each in kept:
                    writes.setdefault(each.name, sampler.of_parameter(function, each, 0))
            else:
                methods[name] = sampler.arguments(function, how != "static", 1)
                required = [p for p in parameters if p.default is _P.empty]
                if how == "method":
                    counts[name] = sum(p.kind <= _P.POSITIONAL_OR_KEYWORD for p in required)
    for name, annotation in fields.fields_of(kind).items():
        if name[0] != "_" and not issubclass(kind, tuple):
            writes.setdefault(name, sampler.of_type(annotation, 0))
    subclasses = {}
    for subclass in public_subclasses(session, kind):
        module = exporting_module(subclass, subclass.__module__, subclass.__name__)
        subclasses[subclass.__name__] = f"from {module} import {subclass.__name__}"
    return {
        "kind": kind.__name__,
        "heirs": subclasses,
        "methods": methods,
        "counts": counts,
        "reads": reads,
        "writes": writes,
        "imports": _imports(sampler),
    }
