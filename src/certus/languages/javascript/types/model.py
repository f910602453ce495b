"""Types as `probe/types.cjs` describes them, and whether one can stand for another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

# The built-in types that an array is, or that hold its items as an array does.
_LIKE_ARRAYS = ("Iterable", "ArrayLike", "ReadonlyArray", "Array")
_PRIMITIVES = ("string", "number", "bigint", "null", "undefined", "symbol", "literal")
# A yes, a no, or None where the types do not say, as when one is `any`.
Answer = bool | None


@dataclass(frozen=True)
class Signature:
    """One way to call a function or a constructor."""

    parameters: Sequence["Type"]
    required: int
    # Whether the last parameter is an array of all further arguments.
    has_rest: bool
    result: "Type"

    def parameter(self, position: int) -> "Type | None":
        """Returns the type of the argument at a position, or None if there can be none."""
        if self.has_rest and position >= len(self.parameters) - 1:
            rest = self.parameters[-1]
            return rest.items[0] if rest.kind == "array" else ANY
        return self.parameters[position] if position < len(self.parameters) else None


@dataclass(eq=False)
class Type:
    """A type. Types may refer to each other in a circle, so they are filled in after being made."""

    # A primitive's name, or: any, unknown, never, literal, union, array, tuple, object, builtin
    # (such as Map), or opaque (known only by its text).
    kind: str
    # A literal as JSON, or the name of a class or a built-in type.
    text: str = ""
    # A union's members, a tuple's items, an array's or a record's one type of value, or the
    # arguments of a built-in type.
    items: Sequence["Type"] = ()
    members: Mapping[str, "Type"] = field(default_factory=dict)
    optional: Sequence[str] = ()
    calls: Sequence[Signature] = ()
    constructs: Sequence[Signature] = ()
    # Whether it is that of a value which an input writes out, and so has no further members.
    is_exact: bool = False

    @property
    def choices(self) -> list["Type"]:
        """The types that it is a union of, or else itself alone."""
        found = [self]
        for each in found:
            found += [e for e in each.items if e not in found] if each.kind == "union" else ()
        return [each for each in found if each.kind != "union"]

    def member(self, name: str) -> "Type | None":
        """Returns the type of a property, or None if it has no such property."""
        objects = [each for each in self.choices if each.kind == "object"]
        found = [each.members[name] for each in objects if name in each.members]
        return next(iter(found or [each.items[0] for each in objects if each.items]), None)


ANY, UNDEFINED = Type("any"), Type("undefined")


@dataclass(frozen=True)
class Declaration:
    """One thing that a module exports, or one member of an exported class."""

    type: Type
    text: str
    is_value: bool


# Declarations by the path of their module, and then by name.
Declarations = Mapping[str, Mapping[str, Declaration]]


class _Signature(BaseModel):
    parameters: list[int]
    required: int
    has_rest: bool
    result: int


class _Row(BaseModel):
    kind: str
    text: str = ""
    items: list[int] = []
    members: dict[str, int] = {}
    optional: list[str] = []
    calls: list[_Signature] = []
    constructs: list[_Signature] = []


class _Declaration(BaseModel):
    type: int
    text: str
    is_value: bool


class _Answer(BaseModel):
    table: list[_Row]
    modules: dict[str, dict[str, _Declaration]]


def read_declarations(content: bytes) -> Declarations:
    """Parses the probe's answer. Raises ValueError or IndexError if it is damaged."""
    answer = _Answer.model_validate_json(content)
    types = [Type(row.kind, row.text, optional=row.optional) for row in answer.table]

    def signatures(rows: Sequence[_Signature]) -> list[Signature]:
        return [
            Signature([types[at] for at in e.parameters], e.required, e.has_rest, types[e.result])
            for e in rows
        ]

    for own, row in zip(types, answer.table, strict=True):
        own.items = [types[at] for at in row.items]
        own.members = {name: types[at] for name, at in row.members.items()}
        own.calls, own.constructs = signatures(row.calls), signatures(row.constructs)
    return {
        path: {name: Declaration(types[e.type], e.text, e.is_value) for name, e in own.items()}
        for path, own in answer.modules.items()
    }


def all_of(answers: Iterable[Answer]) -> Answer:
    found: Answer = True
    for each in answers:
        if each is False:
            return False
        found = found and each
    return found


def any_of(answers: Iterable[Answer]) -> Answer:
    opposite = all_of(None if each is None else not each for each in answers)
    return None if opposite is None else not opposite


def kind_of_literal(text: str) -> str:
    return "string" if text[:1] == '"' else "boolean" if text in ("true", "false") else "number"


@dataclass(frozen=True)
class Relation:
    """Says whether a value of one type can be used where another is wanted."""

    # Whether what functions return counts, or only what they take.
    with_results: bool = True
    # The answers so far. A pair that is still being compared counts as a yes, which ends a circle.
    _known: dict[tuple[Type, Type], Answer] = field(default_factory=dict)

    def fits(self, given: Type, wanted: Type) -> Answer:
        if (given, wanted) not in self._known:
            self._known[given, wanted] = True
            self._known[given, wanted] = self._fits(given, wanted)
        return self._known[given, wanted]

    def _fits(self, given: Type, wanted: Type) -> Answer:
        kinds = given.kind, wanted.kind
        if wanted.kind == "unknown" or given.kind == "never":
            return True
        if "any" in kinds:
            return None
        if given.kind == "union":
            return all_of(self.fits(each, wanted) for each in given.choices)
        if wanted.kind == "union":
            return any_of(self.fits(given, each) for each in wanted.choices)
        if "opaque" in kinds:
            return (given.kind, given.text) == (wanted.kind, wanted.text) or None
        if wanted.kind == "literal":
            return (given.kind, given.text) == (wanted.kind, wanted.text)
        if given.kind in _PRIMITIVES:
            own = kind_of_literal(given.text) if given.kind == "literal" else given.kind
            is_bare = wanted.kind == "object" and not (
                wanted.members or wanted.items or wanted.calls
            )
            may_fit = (is_bare or wanted.text in _LIKE_ARRAYS[:2]) and own not in _PRIMITIVES[3:5]
            return own == wanted.kind or (None if may_fit else False)
        if wanted.kind in (*_PRIMITIVES, "never") or given.kind == "unknown":
            return False
        return self._of_objects(given, wanted)

    def _of_objects(self, given: Type, wanted: Type) -> Answer:
        if wanted.kind == "builtin" and wanted.text in ("object", "Object"):
            return True
        if wanted.kind == "builtin" and wanted.text == "Function":
            return bool(given.calls or given.constructs) or given.text == wanted.text
        if given.kind in ("array", "tuple"):
            if wanted.kind == "tuple":
                is_as_long = given.kind == "tuple" and len(given.items) == len(wanted.items)
                return is_as_long and all_of(map(self.fits, given.items, wanted.items))
            if wanted.kind == "array" or (wanted.text in _LIKE_ARRAYS and wanted.items):
                return all_of(self.fits(each, wanted.items[0]) for each in given.items)
        if wanted.kind in ("array", "tuple"):
            return False
        if given.kind == wanted.kind == "builtin" and wanted.text.endswith(given.text):
            return all_of(map(self.fits, given.items, wanted.items))
        if given.kind == wanted.kind == "object":
            return self._of_members(given, wanted)
        # How built-in types relate to each other is not described.
        is_written_out = given.is_exact and given.kind != "builtin"
        return False if is_written_out or wanted.calls else None

    def _of_members(self, given: Type, wanted: Type) -> Answer:
        if given.text and given.text == wanted.text:
            return True  # Each member of a class is compared by itself.
        if given.is_exact and bool(given.calls) != bool(wanted.calls):
            return False if wanted.calls or wanted.members or wanted.items else None
        answers: list[Answer] = []
        for name, own in wanted.members.items():
            is_there = name in given.members and name not in given.optional
            answers.append(is_there or name in wanted.optional)
            answers += [self.fits(given.members[name], own)] if name in given.members else []
        for name in given.members.keys() - wanted.members.keys():
            if wanted.items:
                answers.append(self.fits(given.members[name], wanted.items[0]))
            elif given.is_exact:
                answers.append(False if wanted.members else None)
        answers += map(self.fits, given.items, wanted.items)
        if given.is_exact:
            # Of a function that an input writes out, only whether it gives anything is known.
            results = zip(given.calls, wanted.calls, strict=False)
            answers += (self.fits(a.result, b.result) is not False for a, b in results)
        else:
            for own_ways, ways in (
                (given.calls, wanted.calls),
                (given.constructs, wanted.constructs),
            ):
                answers += (any_of(self._stands_for(e, way) for e in own_ways) for way in ways)
        return all_of(answers)

    def _stands_for(self, given: Signature, wanted: Signature) -> Answer:
        """Says whether every call that `wanted` allows can be made of `given`."""
        answers: list[Answer] = []
        for position in range(len(wanted.parameters)):
            passed, taken = wanted.parameter(position), given.parameter(position)
            answers += [self.fits(passed, taken)] if passed and taken else []
        answers.append(given.required <= max(wanted.required, 0) or wanted.has_rest)
        if self.with_results and wanted.result.kind != "undefined":
            answers.append(self.fits(given.result, wanted.result))
        return all_of(answers)
