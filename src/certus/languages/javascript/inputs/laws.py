"""Writes the JavaScript programs that test a law on an input.

Each leaves the value that the law is about in `first`, and ends in the one that should be like it,
which it calls `second`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from certus.core.evidence.laws import Law
from certus.languages.javascript import syntax
from certus.languages.javascript.inputs.source import (
    IMPORT,
    Source,
    arguments_of,
    name_of,
    quoted,
    text_in,
)
from certus.languages.syntax_trees import text_of, walk

# Pairs of marks that are tried. Each costs a call for every input that holds one of them.
MOST_SIBLINGS = 8
# A class with more marks than this lists what is allowed, and not marks that act alike.
MOST_IN_A_CLASS = 3
# The type of a value, by how its text or label begins. The search knows a text as `str`.
_BY_FIRST_CHARACTERS = {
    r'"': "str",
    r"\[|array of ": "array",
    r"\{|object": "object",
    r"-?\d+n$": "bigint",
    r"-?(\d|Infinity$)|NaN$": "number",
}
_NO_INSTANCES = re.compile(
    r"str|array|object|bigint|number|true|false|null|undefined|an? .*|raises .*"
)
_CHANGES = {"array": "push(null)", "object": "changed = 1"}
_TEXTS: dict[str, Callable[[str], str]] = {
    "lower-case": str.lower,
    "upper-case": str.upper,
    "blanks": lambda text: f" {text} ",
    "other-text": lambda text: re.sub(r"[a-zA-Z]", "q", text) + "q",
}


def type_of(label: str) -> str:
    """Returns a value's type, from the start of its text or the worker's label for it."""
    names = (name for start, name in _BY_FIRST_CHARACTERS.items() if re.match(start, label))
    return next(names, label.partition("(")[0])


def siblings(sources: Mapping[str, bytes]) -> list[str]:
    """Returns the pairs of marks that regular expressions list together, the commonest first."""
    pairs = Counter[str]()
    for path, source in sources.items():
        patterns = (e for e in walk(syntax.parse(path, source)) if e.type == "regex_pattern")
        for listed in re.findall(
            r"\[\^?((?:\\\W|[^\w\]\\ -])+)\]", " ".join(map(text_of, patterns))
        ):
            marks = sorted(set(re.sub(r"\\(.)", r"\1", listed)) - {'"'})
            if len(marks) <= MOST_IN_A_CLASS:
                pairs.update(a + b for a in marks for b in marks if a < b and "\\" not in a + b)
    return [pair for pair, _ in pairs.most_common(MOST_SIBLINGS)]


def compose(law: Law, source: Source, result_type: str, imports: Mapping[str, str]) -> str | None:
    """Returns the program that tests a law on an input, or None if the law does not apply.

    `imports` has the import of each public name.
    """
    if not source.is_whole or re.search(r"\b(first|second)\b", source.text):
        return None
    if law.name == "inverse":
        return _with_inverse(source, law.via.rpartition(".")[2], imports)
    waiting = "await " if result_type == "a promise" else ""
    first = f"const first = {waiting}{source.lines[-1]};"
    if like := _like(law, source):
        rest = [f"const second = {waiting}{_again(Source(like))};"]
    elif law.name == "called-again" and result_type in _CHANGES:
        first = f"const changed = {source.lines[-1]};\nconst first = structuredClone(changed);"
        rest = [
            f"changed.{_CHANGES[result_type]};",
            f"const second = structuredClone({_again(source)});",
        ]
    elif law.name == "text" and not _NO_INSTANCES.fullmatch(result_type):
        rest = ["const second = new first.constructor(String(first));"]
    else:
        return None
    return source.ending_in(first, *rest, "second")


def _like(law: Law, source: Source) -> str | None:
    """Returns the input that a likeness says is like this one, or None if there is none."""
    texts = [(site.node, text) for site in source.sites if (text := text_in(site.node))]
    if law.name == "sibling":
        one, other = law.via[0], law.via[1]
        holding = [(node, text) for node, text in texts if (one in text) != (other in text)]
        swapping = str.maketrans(one + other, other + one)
        return (
            source.replaced(holding[0][0], quoted(holding[0][1].translate(swapping)))
            if len(holding) == 1
            else None
        )
    if law.name in _TEXTS and texts:
        node, text = max(texts, key=lambda each: len(each[1]))
        changed = _TEXTS[law.name](text)
        return None if changed == text else source.replaced(node, quoted(changed))
    arrays = (e.node for e in source.sites if e.node.type == "array" and e.slot and e.slot[0])
    node_ = next(arrays, None) if law.name == "iterator" else None
    return node_ and source.replaced(node_, f"{text_of(node_)}.values()")


def _again(source: Source) -> str:
    """Returns an input as one expression with variables of its own, and without its imports."""
    *lines, last = (line for line in source.lines if not IMPORT.fullmatch(line))
    return f"await (async () => {{ {' '.join(lines)} return {last}; }})()" if lines else last


def _with_inverse(source: Source, name: str, imports: Mapping[str, str]) -> str | None:
    """Returns a program that passes the last call's result to `name`, to get its argument back."""
    call = source.last
    given: Iterable[str] = map(text_of, arguments_of(call)) if call else ()
    if not (call and call.type == "call_expression" and (own := list(given))) or name == name_of(
        call
    ):
        return None
    callee = text_of(call).partition("(")[0]
    owner = callee.rpartition(".")[0]
    if not owner and name not in imports:
        return None
    done = f"{callee}({', '.join(['first', *own[1:]])})"
    undo = f"{owner}.{name}" if owner else name
    program = source.ending_in(
        f"const first = {own[0]};", f"const second = {undo}({done});", "second"
    )
    return program if owner or name in source.imports else f"{imports[name]}\n{program}"


def performs(law: Law, program: str) -> bool:
    """Says whether a test's own input does what the law is about, so that it can assert a break."""
    if law.name == "sibling":
        texts = (text_in(each.node) or "" for each in Source(program).sites)
        return any(mark in text for text in texts for mark in law.via)
    if law.name == "inverse":
        return f"{law.via.rpartition('.')[2]}(" in program
    return law.name == "text" and bool(re.search(r"[sS]tring\(", program))
