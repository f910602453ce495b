"""Collects what changed code reads from its inputs: options, keys, attributes and errors."""

import ast
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Look:
    """An attribute that the code reads, or a getter that it calls, on one of its variables."""

    variable: str
    attribute: str
    # The source of each argument. None for an attribute that is only read.
    arguments: tuple[str, ...] | None = None


@dataclass
class Mentions:
    """What some code mentions. Each collection is in the order in which it was read."""

    # The names in conditions, each with the literals that it is compared with.
    conditions: dict[str, list[str]] = field(default_factory=dict)
    # The source of each text that is used as a key of a mapping.
    keys: dict[str, None] = field(default_factory=dict)
    looks: dict[Look, None] = field(default_factory=dict)
    # Whether the code has a `finally`, or a handler for any exception.
    meets_any_error: bool = False

    def read(self, nodes: Sequence[ast.AST]) -> None:
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if test := node if isinstance(node, ast.BoolOp) else getattr(node, "test", None):
                self._read_condition(test)
            if isinstance(key := _key_in(node), ast.Constant) and isinstance(key.value, str):
                self.keys[repr(key.value)] = None
            if id(node) not in called and (look := _look_in(node)):
                self.looks[look] = None
            self.meets_any_error |= _meets_any_error(node)

    def _read_condition(self, test: ast.AST) -> None:
        for node in ast.walk(test):
            if name := _name_of(node):
                self.conditions.setdefault(name, [])
            if isinstance(node, ast.Compare) and (name := _name_of(node.left)):
                others = [e for side in node.comparators for e in getattr(side, "elts", [side])]
                known = self.conditions.setdefault(name, [])
                constants = (each for each in others if isinstance(each, ast.Constant))
                with contextlib.suppress(ValueError):  # An integer has too many digits.
                    known += [repr(each.value) for each in constants]


def _name_of(node: ast.AST) -> str:
    """Returns a name without leading underscores, since an option is often kept in `_option`."""
    return (getattr(node, "id", "") or getattr(node, "attr", "")).lstrip("_")


def _meets_any_error(node: ast.AST) -> bool:
    match node:
        case ast.ExceptHandler(type=None | ast.Name(id="Exception" | "BaseException")):
            return True
    return bool(getattr(node, "finalbody", None))


def _key_in(node: ast.AST) -> ast.AST | None:
    match node:
        case ast.Subscript(slice=key) | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]):
            return key
        case ast.Call(func=ast.Attribute(attr="get" | "pop" | "setdefault"), args=[key, *_]):
            return key
    return None


def _source_or_empty(argument: ast.expr) -> str:
    """Returns an argument's source. Empty if it is too deeply nested, or too long a number."""
    with contextlib.suppress(ValueError, RecursionError):
        return ast.unparse(argument)
    return ""


def _look_in(node: ast.AST) -> Look | None:
    match node:
        case ast.Attribute(value=ast.Name(id=variable), attr=name) if name[0] != "_":
            return Look(variable, name)
        case ast.Call(func=ast.Attribute(value=ast.Name(id=variable), attr=name), args=given):
            arguments = tuple(map(_source_or_empty, given))
            # What the code sets, a caller reads with the getter of the same name.
            if name.startswith("set_"):
                return Look(variable, f"get_{name.removeprefix('set_')}", arguments[:-1])
            return Look(variable, name, arguments) if name[0] != "_" else None
    return None
