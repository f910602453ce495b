"""Writes source for sample values that fit an annotation or resemble a default."""

from __future__ import annotations

import contextlib
import enum
import inspect
import io
import typing
from collections import abc
from typing import Any

from .type_hints import UNKNOWN, annotations_of, streams_for, taken_apart
from .value_to_source import Lines, NotWritable, SourceWriter

_P = inspect.Parameter
# Arguments to try where nothing is known of a parameter.
GUESSES = ["3", "'Ab cd'", "[3, 1, 2]", "{'a': 1}"]
_ANY_RESULT = (None, type(None), Any, object)
_BY_NAME = {
    "NoneType": ["None"],
    "bool": ["True", "False"],
    "int": ["3", "0", "120"],
    "float": ["2.5", "0.0", "1200.0"],
    "str": ["'Ab cd'", "''", "'12'"],
    "bytes": ["b'Ab cd'", "b''"],
    "Decimal": ["decimal.Decimal('2.50')"],
    "Fraction": ["fractions.Fraction(5, 2)"],
    "date": ["datetime.date(2024, 2, 29)"],
    "time": ["datetime.time(12, 30)"],
    "datetime": ["datetime.datetime(2024, 2, 29, 12, 30)"],
    "timedelta": ["datetime.timedelta(days=1, seconds=90)"],
    "Path": ["pathlib.Path('a.txt')"],
    "Callable": ["lambda *args, **kwargs: args[0] if args else 0", "lambda *args, **kwargs: 0"],
}


def parameters_of(function: Any, bound: bool) -> list[inspect.Parameter]:
    """Returns a function's parameters, without the first if it is `bound` to an object or class."""
    with contextlib.suppress(TypeError, ValueError):
        return list(inspect.signature(function).parameters.values())[bound:]
    return []


def takes_a_listener(annotation: Any) -> bool:
    """Whether it accepts a callback of which no particular type of result is asked."""
    origin, arguments = taken_apart(annotation)
    if origin is typing.Union:
        return any(map(takes_a_listener, arguments))
    return origin is abc.Callable and (not arguments or arguments[-1] in _ANY_RESULT)


def _is_interface(kind: type) -> bool:
    """Whether a class has abstract methods.

    Without `ABCMeta` it can be instantiated all the same, but no caller would pass it.
    """
    members = (inspect.getattr_static(kind, name, None) for name in dir(kind))
    return any(getattr(each, "__isabstractmethod__", False) is True for each in members)


class Sampler:
    """Makes sample values as source. `lines` collects the imports that they need."""

    def __init__(self, writer: SourceWriter) -> None:
        self._writer = writer
        self.lines: Lines = set()

    def of_type(self, annotation: Any, depth: int = 2) -> list[str]:
        """Returns samples of a type. `depth` is how many constructors may be nested in one."""
        origin, arguments = taken_apart(annotation)
        if origin in (Any, object):
            return [*GUESSES[:2], "None"]
        if origin is typing.Union:
            options = [self.of_type(each, depth) for each in arguments]
            return [each[i] for i in range(3) for each in options if i < len(each)]
        if origin is typing.Literal:
            return self._sources_of(arguments)
        if origin is UNKNOWN or not isinstance(origin, type):
            return []
        if issubclass(origin, enum.Enum):
            return self._sources_of(list(origin)[:6])
        if streams := streams_for(origin, arguments):
            return self._sources_of(
                kind(text if kind is io.StringIO else text.encode())
                for text in ("Ab cd\n12\n", "")
                for kind in streams
            )
        standard = origin.__module__.partition(".")[0]
        if standard in ("decimal", "fractions", "datetime", "pathlib"):
            self.lines.add((0, f"import {standard}"))
        if origin.__name__ == "Callable" and arguments[-1:] in ((None,), (type(None),)):
            return ["print"]  # It is called for its effect, so give it one.
        if origin.__name__ in _BY_NAME:
            return _BY_NAME[origin.__name__]
        if standard in ("builtins", "collections") and issubclass(origin, abc.Iterable):
            return self._containers(origin, arguments, depth)
        if not depth or standard in ("builtins", "typing") or _is_interface(origin):
            return []
        return self.instances(origin, depth - 1)

    def _containers(self, origin: type, arguments: tuple[Any, ...], depth: int) -> list[str]:
        """Returns samples of a container type."""
        inner = [self.of_type(each, depth)[:3] for each in arguments if each is not ...]
        if not all(inner):
            return []
        first = inner[0] if inner else _BY_NAME["int"]
        if issubclass(origin, abc.Mapping):
            values = inner[1] if len(inner) > 1 else _BY_NAME["int"]
            return [f"{{{', '.join(map('{}: {}'.format, first, values))}}}", "{}"]
        if origin is tuple and arguments and arguments[-1] is not ...:
            return [f"({', '.join(each[0] for each in inner)},)"]
        items = f"[{', '.join(first)}]"
        for kind, word in ((list, ""), (tuple, "tuple"), (set, "set"), (frozenset, "frozenset")):
            if issubclass(kind, origin):
                return [f"{word}({items})", f"{word}()"] if word else [items, "[]"]
        return [f"iter({items})"] if origin is abc.Iterator else []

    def _sources_of(self, values: abc.Iterable[object]) -> list[str]:
        """Returns the source of those values that can be written as source."""
        found = []
        for value in values:
            with contextlib.suppress(NotWritable):
                found.append(self._writer.source_of(value, self.lines))
        return found

    def of_parameter(self, function: Any, parameter: _P, depth: int = 2) -> list[str]:
        """Returns samples for a parameter: its default, then values of its type."""
        found = self.of_type(annotations_of(function).get(parameter.name, UNKNOWN), depth)
        # A generated constructor marks a default that a factory makes with a private object.
        is_marker = type(parameter.default).__name__ in ("_Nothing", "_HAS_DEFAULT_FACTORY_CLASS")
        if parameter.default is not _P.empty and not is_marker:
            like = (
                []
                if found or parameter.default is None
                else self.of_type(type(parameter.default), 0)
            )
            found = [*self._sources_of([parameter.default]), *found, *like]
        return list(dict.fromkeys(found))

    def arguments(
        self, function: Any, bound: bool, depth: int = 2, guess: bool = False
    ) -> list[str]:
        """Returns argument lists: the required arguments alone, then all of them by position.

        If a required one has no sample there are none, unless `guess` is set.
        """
        required, optional = [], []
        for each in parameters_of(function, bound):
            if each.kind is _P.VAR_KEYWORD:
                continue
            found = self.of_parameter(function, each, depth)
            if each.default is _P.empty and each.kind is not _P.VAR_POSITIONAL:
                if not (found or guess):
                    return []
                keyword = f"{each.name}=" if each.kind is _P.KEYWORD_ONLY else ""
                required.append([keyword + value for value in found or GUESSES])
            elif each.kind is not _P.KEYWORD_ONLY:
                optional.append(found[:1])
        most = min(4, max(map(len, required), default=1))
        lists = [[values[i % len(values)] for values in required] for i in range(most)]
        if optional and all(optional) and not any("=" in each[:30] for each in lists[0]):
            lists.append([*lists[0], *(each[0] for each in optional)])
        return [", ".join(each) for each in lists]

    def instances(self, kind: type, depth: int = 1, guess: bool = False) -> list[str]:
        """Returns sample calls of a class's constructor, or an enum's members."""
        if issubclass(kind, enum.Enum):
            return self.of_type(kind)
        if inspect.isabstract(kind) or getattr(kind, "_is_protocol", False):
            return []
        maker: Any = kind.__new__ if issubclass(kind, tuple) else kind.__init__
        lists = self.arguments(maker, True, depth, guess) if inspect.isfunction(maker) else [""]
        return [f"{name}({each})" for name in self._sources_of([kind]) for each in lists]
