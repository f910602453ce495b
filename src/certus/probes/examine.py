"""A closer look at one input: the types that it passes, and what else could be done with it."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .annotated import UNKNOWN, annotations_of
from .callables import Entry, entry_of, unwrapped
from .fitting import fits, shape
from .samples import Sampler, parameters_of
from .session import INPUT, PRODUCT, Session
from .spelling import Speller

MOST_CALLS, MOST_OBJECTS = 40, 6
_P = inspect.Parameter


class Examiner:
    def __init__(self, session: Session, with_hints: bool) -> None:
        self._session, self._with_hints = session, with_hints
        self._calls = 0
        self._arguments: list[dict[str, object]] = []
        self._signatures: dict[str, object] = {}

    def called(self, frame: FrameType, watched: bool) -> None:
        code = frame.f_code
        ours = code.co_filename == "<string>" or self._session.kind(frame) == PRODUCT
        if not ours or self._calls >= MOST_CALLS:
            return
        outermost = self._is_outermost(frame)
        entry = entry_of(frame) if outermost or (watched and self._with_hints) else None
        if entry is None:
            if outermost and not code.co_flags & inspect.CO_VARARGS:
                self._calls += 1
                self._arguments += _of_closure(frame)
            return
        with contextlib.suppress(Exception):
            if outermost:
                self._calls += 1
                self._arguments += _arguments(entry, frame.f_locals)
            if self._with_hints:
                self._signature(entry, frame, watched)

    def _is_outermost(self, frame: FrameType) -> bool:
        """Decorators' wrappers are looked through."""
        above = frame.f_back
        while above and above.f_code.co_filename != INPUT:
            if self._session.kind(above) == PRODUCT:
                if entry_of(above) or not above.f_code.co_flags & inspect.CO_VARARGS:
                    return False
            elif above.f_globals.get("__package__") == __package__:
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
            self._signatures[name] = {"changed": watched, **_described(self._session, entry)}

    def result(self, names: dict[str, Any]) -> dict[str, object]:
        objects = {}
        if self._with_hints:
            for source, thing in list(self._objects(names))[:MOST_OBJECTS]:
                kind: type = type(thing)
                objects[source] = _moves(self._session, kind)
        return {"arguments": self._arguments, "signatures": self._signatures, "objects": objects}

    def _objects(self, names: dict[str, Any]) -> Iterator[tuple[str, object]]:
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


def _arguments(entry: Entry, values: Any) -> Iterator[dict[str, object]]:
    function = entry.function
    annotations = annotations_of(function)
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
            yield {
                "parameter": f"{function.__module__}.{function.__qualname__}({name})",
                "fits": fits(value, annotations.get(parameter.name, UNKNOWN)),
                "shape": sorted(shape(value)),
                "default": []
                if parameter.default is _P.empty
                else sorted(shape(parameter.default)),
            }


def _of_closure(frame: FrameType) -> Iterator[dict[str, object]]:
    code, values = frame.f_code, frame.f_locals
    for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        if name.isidentifier() and name in values:
            parameter = f"{frame.f_globals.get('__name__')}.{code.co_name}({name})"
            yield {"parameter": parameter, "fits": None, "shape": sorted(shape(values[name]))}


def _imports(sampler: Sampler) -> list[str]:
    return [text for _, text in sorted(sampler.lines)]


@functools.cache
def _described(session: Session, entry: Entry) -> dict[str, object]:
    sampler = Sampler(Speller(session))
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
        "imports": _imports(sampler),
    }


@functools.cache
def _moves(session: Session, kind: type) -> dict[str, object]:
    sampler = Sampler(Speller(session))
    methods: dict[str, list[str]] = {}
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
    return {"methods": methods, "reads": reads, "writes": writes, "imports": _imports(sampler)}
