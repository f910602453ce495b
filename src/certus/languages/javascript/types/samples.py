"""Writes out values of a type, for seeds and for variations."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from certus.languages.javascript.types.model import Signature, Type

# Values of one type. Variation makes more of them.
MOST_SAMPLES = 12
# Levels of objects and arrays that are filled in.
MOST_DEPTH = 3
_ANYTHING = ["1", '"a"', "{ a: 1 }", "[1, 2]", "true", "null"]
_BY_KIND = {
    "string": ['"ab"', '""', '"A b"', '"1"'],
    "number": ["3", "0", "12", "-1", "2.5"],
    "bigint": ["3n", "0n"],
    "null": ["null"],
    "undefined": ["undefined"],
    "symbol": ['Symbol("a")'],
    "any": _ANYTHING,
    "unknown": _ANYTHING,
}
# In these, ITEMS stands for an array of the type's first argument, and ITEM for one such value.
_BUILT_IN = {
    "Date": ["new Date(86400000)", "new Date(0)"],
    "RegExp": ["/a/", "/b+/g"],
    "Error": ['new Error("a")'],
    "URL": ['new URL("https://a.example/b?c=d")'],
    "URLSearchParams": ['new URLSearchParams("a=1")'],
    "ArrayBuffer": ["new Uint8Array([1, 2]).buffer"],
    "Function": ["() => 1"],
    "object": ["{ a: 1 }", "{}"],
    "Set": ["new Set(ITEMS)"],
    "ArrayLike": ["ITEMS"],
    "Iterable": ["ITEMS", "new Set(ITEMS)", "ITEMS.values()"],
    "Iterator": ["ITEMS.values()"],
    "IterableIterator": ["ITEMS.values()"],
    "Promise": ["Promise.resolve(ITEM)"],
    "PromiseLike": ["Promise.resolve(ITEM)"],
}


def key_source(name: str) -> str:
    """Returns a property's name as an object literal spells it."""
    if name == "__proto__":  # Without brackets it would set the prototype.
        return '["__proto__"]'
    return name if re.fullmatch(r"[A-Za-z_$][\w$]*", name, re.ASCII) else json.dumps(name)


def object_source(pairs: Iterable[str]) -> str:
    inside = ", ".join(pairs)
    return f"{{ {inside} }}" if inside else "{}"


def samples(wanted: Type, depth: int = MOST_DEPTH) -> list[str]:
    """Returns the source of some values of a type, the most ordinary first. It may find none."""
    choices = sorted(wanted.choices, key=lambda each: each.kind in ("undefined", "null"))
    turns = zip_longest(*(_of_one(each, depth) for each in choices[:MOST_SAMPLES]))
    return list(dict.fromkeys(each for turn in turns for each in turn if each))[:MOST_SAMPLES]


def arguments(signature: Signature) -> list[str]:
    """Returns some lists of arguments for a call: the required ones alone, and then all."""
    count = len(signature.parameters) + signature.has_rest
    columns = [samples(signature.parameter(at) or Type("never")) for at in range(count)]
    usable = next((at for at, each in enumerate(columns) if not each), count)
    if usable < signature.required:
        return []
    rows = [_row(columns[: signature.required], 0), *(_row(columns[:usable], n) for n in range(3))]
    return list(dict.fromkeys(rows))


def _row(columns: Sequence[Sequence[str]], number: int) -> str:
    return ", ".join(each[number % len(each)] for each in columns)


def _of_one(wanted: Type, depth: int) -> list[str]:
    if wanted.kind == "literal":
        return [wanted.text]
    if wanted.kind in _BY_KIND or not depth:
        return _BY_KIND.get(wanted.kind, [])
    inner = [samples(each, depth - 1) for each in wanted.items]
    if wanted.kind == "array":
        return [f"[{', '.join(inner[0][:3])}]", "[]"]
    if wanted.kind == "tuple":
        return [f"[{_row(inner, number)}]" for number in range(2)] if all(inner) else []
    if wanted.kind == "builtin":
        return _built_in(wanted.text.removeprefix("Readonly"), inner)
    if wanted.calls:
        return _functions(wanted.calls[0], depth)
    # An instance of a class has to come from its constructor.
    is_record = wanted.kind == "object" and not (wanted.text or wanted.constructs)
    return _records(wanted, inner[0] if inner else [], depth) if is_record else []


def _built_in(name: str, inner: Sequence[Sequence[str]]) -> list[str]:
    if re.fullmatch(r"(Uint|Int|Float)\d+(Clamped)?Array", name):
        return [f"new {name}([1, 2, 255])", f"new {name}([])"]
    if name == "Map" and len(inner) == 2 and all(inner):
        return [f"new Map([[{_row(inner, 0)}], [{_row(inner, 1)}]])", "new Map([])"]
    items = inner[0][:3] if inner and inner[0] else ["undefined"]
    filled = {"ITEMS": f"[{', '.join(items)}]", "ITEM": items[0]}
    return [re.sub("ITEMS?", lambda m: filled[m[0]], each) for each in _BUILT_IN.get(name, ())]


def _functions(signature: Signature, depth: int) -> list[str]:
    names = ", ".join("abcd"[: len(signature.parameters)])
    results = samples(signature.result, depth - 1)[:3]
    passes_on = names and signature.result in signature.parameters[:1]
    return [f"({names}) => ({each})" for each in [*(["a"] if passes_on else []), *results]]


def _records(wanted: Type, values: Sequence[str], depth: int) -> list[str]:
    """Returns objects with just the required members, with all, and with each optional one."""
    found = {name: samples(each, depth - 1) for name, each in wanted.members.items()}
    required = [name for name in found if name not in wanted.optional]
    if not all(found[name] for name in required):
        return []
    optional = [name for name in wanted.optional if found.get(name)]
    entries = [f"{key}: {value}" for key, value in zip("ab", values, strict=False)]
    chosen = [required, [*required, *optional], *([*required, each] for each in optional)]
    return [
        object_source([*(f"{key_source(name)}: {found[name][0]}" for name in names), *entries])
        for names in chosen
    ]
