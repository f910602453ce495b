"""What the probe learnt of an input, and whether that makes the input valid."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator

from pydantic import Field, ValidationError

from certus.core.calls import Observed
from certus.core.values import Value
from certus.languages.calling import Validity

# With no annotation, the first may stand for one of the others, if BASE returns normally.
_STANDS_FOR = {"float": ("int",), "iterator": ("list", "tuple", "range", "str")}
_WORST_FIRST: tuple[Validity, ...] = ("invalid", "guessed", "valid")


class Argument(Value):
    parameter: str
    # Its annotation. None if there is none, or that cannot tell.
    fits: bool | None
    # Each type in it, with the way there: `list`, `list.int`.
    shape: tuple[str, ...]
    default: tuple[str, ...] = ()


class Signature(Value):
    changed: bool
    positional: list[str]
    keywords: dict[str, list[str]]
    # Whether it takes any keyword, which it may pass on to changed code.
    open: bool
    imports: tuple[str, ...]


class Moves(Value):
    """What can be done with an object."""

    methods: dict[str, list[str]]
    reads: list[str]
    writes: dict[str, list[str]]
    imports: tuple[str, ...]


class Study(Value):
    arguments: tuple[Argument, ...] = ()
    signatures: dict[str, Signature] = Field(default_factory=dict)
    objects: dict[str, Moves] = Field(default_factory=dict)


@functools.lru_cache(maxsize=256)
def study_in(text: str) -> Study | None:
    try:
        return Study.model_validate_json(text)
    except ValidationError:
        return None


class Types:
    """Those that real calls pass for each parameter."""

    def __init__(self) -> None:
        self._seen: dict[str, set[str]] = defaultdict(set)

    def learn(self, study: Study) -> None:
        for each in study.arguments:
            self._seen[each.parameter].update(each.shape)

    def validity(self, observed: Observed) -> Validity:
        if (study := study_in(observed.study)) is None:
            return "guessed"
        returned = observed.ending == "returned"
        found = {self._of(each, returned) for each in study.arguments}
        return min(found, key=_WORST_FIRST.index, default="valid")

    def _of(self, argument: Argument, returned: bool) -> Validity:
        seen = self._seen.get(argument.parameter, set())
        if argument.fits or seen.issuperset(argument.shape):
            return "valid"
        if argument.fits is False:
            return "invalid"
        known = {*seen, *argument.default}
        if all(not known.isdisjoint(_spellings(each, returned)) for each in argument.shape):
            return "valid"
        # A default of None, or an empty one, says nothing of what may be passed.
        informed = seen or set(argument.default) & {"int", "float", "str", "bool", "bytes"}
        return "invalid" if informed else "guessed"


def _spellings(atom: str, returned: bool) -> Iterator[str]:
    def options(part: str) -> tuple[str, ...]:
        return (
            part,
            *(_STANDS_FOR.get(part, ()) if returned else ()),
            *["float"] * (part == "int"),
        )

    return map(".".join, itertools.product(*map(options, atom.split(".")[:6])))
