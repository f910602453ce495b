"""Varies the order and number of an input's calls, and adds calls of its objects' methods."""

from collections.abc import Collection, Iterator
from random import Random

from certus.languages.javascript.inputs.source import Source
from certus.languages.javascript.inputs.typing import Typer
from certus.languages.javascript.inputs.values import Start
from certus.languages.javascript.types import samples
from certus.languages.search_protocol import Variant

# Lists of arguments that are tried for one method.
MOST_EACH = 6
# How often a call is repeated, to get past a bound on an object's state.
_REPEATS = (1, 2, 12)


def _holding_the_result(start: Start, name: str) -> tuple[Source, str]:
    """Returns the input with an expression for the object `name` as its last line."""
    source = start.source
    if name != "result":
        return Source(source.followed_by(name)), name
    held = source.fresh_name("made")
    return Source(source.ending_in(f"const {held} = await {source.lines[-1]};", held)), held


def method_calls(start: Start, name: str, method: str) -> Iterator[str]:
    """Yields inputs that go on to call one method of an object. "" calls the object itself."""
    source, held = _holding_the_result(start, name)
    callee = f"{held}.{method}" if method else held
    asked = Source(source.ending_in(f"{callee}()"))
    ways = Typer(asked, start.typer.declarations).signatures(asked.last) if asked.last else []
    typed = [each for way in ways[:2] for each in samples.arguments(way)]
    count = start.objects[name][method]
    found = [*start.pool.argument_lists.get(method or held, [])[:MOST_EACH], *typed]
    guesses = [", ".join([each] * count) for each in ('"a"', "1")]
    for given in list(dict.fromkeys(found or guesses))[:MOST_EACH]:
        yield source.ending_in(f"{callee}({given})")


def repeated(source: Source) -> list[str]:
    """Returns inputs that make the last call several times."""
    return [source.ending_in(*[f"{source.lines[-1]};"] * n, source.lines[-1]) for n in _REPEATS]


def vary_sequence(start: Start, changed: Collection[str], rng: Random) -> Variant | None:
    """Returns the input with one call more or less. `changed` are the names of the subjects."""
    source, roll = start.source, rng.random()
    acts = [
        at
        for at, line in enumerate(source.lines[:-1])
        if not line.startswith(("import ", "const "))
    ]
    if roll < 0.12:
        return Variant(rng.choice(repeated(source)), "called again")
    if roll < 0.3 and acts:
        lines, at = list(source.lines), rng.choice(acts)
        line = lines.pop(at)
        lines[-1:-1] = [line] * rng.choice([0, 1, 2])
        return Variant("\n".join(lines), "reordered calls")
    methods = [(name, method) for name, own in start.objects.items() for method in own]
    if not methods:
        return None
    preferred = [each for each in methods if each[1] in changed or not each[1]]
    name, method = rng.choice(preferred if preferred and roll > 0.7 else methods)
    program = rng.choice(list(method_calls(start, name, method)))
    if name != "result" and rng.random() < 0.5:
        # The new call goes first, so that the old one meets the state that it leaves.
        added = program.rpartition("\n")[2]
        program = source.ending_in(f"{added};", source.lines[-1])
    return Variant(program, "method called")
