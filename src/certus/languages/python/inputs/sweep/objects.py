"""Neighbours that differ in an object: of a subclass, written to, called twice or overfilled."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from certus.languages.python.inputs.operators import with_operators
from certus.languages.python.inputs.source import Source, callee, importing, number_in
from certus.languages.python.inputs.study import Moves
from certus.languages.python.inputs.sweep.steps import Start, Step, in_turns, scalar_in

# Up to this many inserts are written out, so that each can be varied. More become a loop.
MOST_WRITTEN_OUT = 4
# Filling a container that is larger would use up the steps that one input is allowed.
MOST_CAPACITY = 1100
# Ways to insert, and ways to read. Every pair is tried, so only a few of each are kept.
MOST_WAYS = 4
_INSERTING = ("__setitem__", "set", "put", "add", "append", "push", "insert", "store", "record")
_READING = ("__getitem__", "get", "__contains__", "peek", "lookup", "touch")


def subclassed(start: Start) -> Iterator[Step]:
    """Replaces the class of each object that the input makes with each of its subclasses."""
    source = start.source
    for moves in start.objects.values():
        for call in (each for each in source.calls if callee(each) == moves.kind):
            for name, line in moves.heirs.items():
                program = importing([line], source.replaced(call.func, name))
                yield Step(program, f"as {name}", source.text)


def attributes_written(start: Start) -> Iterator[Step]:
    """Writes each attribute just after its object is made, those that the change reads first."""
    pool, groups = start.pool, []
    for target, moves in start.objects.items():
        source, root = start.source, target.partition(".")[0]
        if (made_at := start.bound_at(root)) is not None:
            following = source.statements[made_at + 1]
        elif root == "result" and source.last:
            name = source.new_name("made")
            # The statement, unlike its expression, includes any brackets around it.
            final = source.tree.body[-1]
            source = Source(source.replaced(final, f"{name} = {source.of(final)}\n{name}"))
            target, following = name + target.removeprefix(root), source.statements[-1]
        else:
            continue
        for attribute, values in moves.writes.items():
            compared = pool.mentions.conditions.get(attribute)
            steps = [
                Step(
                    importing(
                        moves.imports, source.ahead_of(following, f"{target}.{attribute} = {value}")
                    ),
                    f"{attribute} set",
                    (target, value, source.last and source.of(source.last)),
                )
                for value in dict.fromkeys([*values, *(compared or ())])
            ]
            groups.append((compared is None and attribute not in pool.attributes, steps))
    return in_turns(steps for _, steps in sorted(groups, key=lambda each: each[0]))


def called_twice(start: Start) -> Iterator[Step]:
    """Repeats each call of an object's method, since the second finds what the first has left.

    Private state is not compared, so each method that needs no argument is then asked in turn.
    """
    source = start.source
    for statement, (target, moves) in itertools.product(source.statements, start.objects.items()):
        text = source.of(statement)
        is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        if is_call and text.startswith(f"{target}."):
            twice = source.ahead_of(statement, text)
            yield Step(twice, "called twice", (text, source.text))
            for name in _askable(moves):
                yield Step(f"{twice}\n{target}.{name}()", "called twice", (text, name))


def _askable(moves: Moves) -> list[str]:
    """Returns the first few of an object's public methods that need no argument."""
    return [n for n, count in moves.counts.items() if not (count or n.startswith("_"))][:MOST_WAYS]


def argument_emptied(start: Start) -> Iterator[Step]:
    """Empties a container after an object is made from it, which shows if the object has a copy."""
    source, made = start.source, start.source.new_name("made")
    containers = {
        source.of(each.targets[0])
        for each in source.statements
        if isinstance(each, ast.Assign) and isinstance(each.value, ast.List | ast.Set | ast.Dict)
    }
    # A call inside a block or a function may use a variable that does not exist before it.
    for site in (e for e in source.sites if not (e.nested or hasattr(e.statement, "body"))):
        if not (isinstance(call := site.node, ast.Call) and callee(call)[:1].isupper()):
            continue
        ahead, making = source.around(site.statement)[0], source.of(call)
        alike = (each for each in start.objects.values() if each.kind == callee(call))
        asked = [f"{made}.{name}()" for each in alike for name in _askable(each)]
        given = {source.of(each) for each in [*call.args, *(e.value for e in call.keywords)]}
        for name in sorted(given & containers):
            for rest in dict.fromkeys([source.replaced(call, made)[len(ahead) :], *asked]):
                program = f"{ahead}{made} = {making}\n{name}.clear()\n{rest}"
                yield Step(program, "argument emptied", program)


@dataclass(frozen=True)
class _Use:
    """A statement with a gap for a key."""

    before: str
    after: str
    is_by_text: bool = False
    # Whether it takes a value too, which is then as distinct as the key.
    has_value: bool = False

    def of(self, number: int | str, is_by_text: bool) -> str:
        """Returns the statement with key number `number`, which may be a variable's name."""
        text = repr(f"k{number}") if isinstance(number, int) else f"f'k{{{number}}}'"
        key = text if is_by_text else str(number)
        return f"{self.before}{key}{f', {number}' if self.has_value else ''}{self.after}"


def overfilled(start: Start) -> Iterator[Step]:
    """Fills an object to capacity, reads the oldest key, inserts one more, and reads back."""
    source, groups = start.source, []
    for target in start.objects:
        if (made_at := start.bound_at(target)) is not None:
            inserts, reads = _uses(start, target, made_at)
            for setup, capacity in _capacities(start, source.statements[made_at]):
                groups += [_filled(setup, capacity, each, reads, target) for each in inserts]
    # A function may keep a cache of its own, whose size is then a constant of the code.
    if not groups and source.last and (call := _use_in(source, source.statements[-1])):
        setup = source.around(source.statements[-1])[0].rstrip()
        groups = [_filled(setup, n, call, [call], "") for n in _sizes(start)]
    return in_turns(groups)


def _sizes(start: Start) -> list[int]:
    """Returns the constants of the changed code that may be a capacity."""
    numbers = dict.fromkeys([*start.pool.near_numbers, *start.pool.numbers])
    return [n for n in numbers if isinstance(n, int) and 2 < n <= MOST_CAPACITY][:2]


def _capacities(start: Start, made: ast.stmt) -> Iterator[tuple[str, int]]:
    """Yields the input up to the making of an object, with how many items that object may hold."""
    source = start.source
    cut = len(source.around(made)[1])
    setup = source.text[:-cut]
    sizes = [s.node for s, n in start.scalars if s.statement is made and isinstance(n, int)]
    for node in sizes[:2]:
        if 2 <= (own := int(number_in(node) or 0)) <= MOST_WRITTEN_OUT:
            yield setup, own
        else:
            yield source.replaced(node, "3")[:-cut], 3
    if not sizes:
        yield from ((setup, each) for each in _sizes(start) or [3])


def _uses(start: Start, target: str, made_at: int) -> tuple[list[_Use], list[_Use]]:
    """Returns the ways to insert into an object and to read it: the input's own and usual ones."""
    source, counts = start.source, start.objects[target].counts
    own = [
        (use, isinstance(each, ast.Expr) and len(getattr(each.value, "args", ())) < 2)
        for each in source.statements[made_at + 1 :]
        if source.of(each).startswith((f"{target}.", f"{target}[", f"{target}("))
        if (use := _use_in(source, each))
    ]
    by_text = any(use.is_by_text for use, _ in own)

    def usual(names: tuple[str, ...], most: int) -> list[_Use]:
        found = [name for name in names if 1 <= counts.get(name, 0) <= most]
        return [_Use(f"{target}.{name}(", ")", by_text, counts[name] == 2) for name in found]

    inserts = [use for use, is_read in own if not is_read] + usual(_INSERTING, 2)
    reads = usual(_READING, 1) + [use for use, is_read in own if is_read]
    return _distinct(inserts or reads), _distinct(reads)


def _distinct(uses: list[_Use]) -> list[_Use]:
    return list({each.before: each for each in reversed(uses)}.values())[::-1][:MOST_WAYS]


def _use_in(source: Source, statement: ast.stmt) -> _Use | None:
    """Returns the statement with a gap in place of its first number or text."""
    text = source.of(statement)
    nodes = [e for e in ast.walk(statement) if isinstance(e, ast.Constant)]
    keys = [each for each in nodes if type(scalar_in(each)) in (int, str)]
    if not keys or "\n" in text:
        return None
    key = min(keys, key=lambda each: each.col_offset)
    start = len(source.around(key)[0]) - len(source.around(statement)[0])
    return _Use(text[:start], text[start + len(source.of(key)) :], isinstance(key.value, str))


def _filled(setup: str, size: int, insert: _Use, reads: list[_Use], target: str) -> Iterator[Step]:
    def line(use: _Use, number: int | str) -> str:
        return with_operators(use.of(number, insert.is_by_text))

    filling = [line(insert, number) for number in range(min(size, MOST_WRITTEN_OUT))]
    if size > MOST_WRITTEN_OUT:
        filling = [f"for number in range({size}):\n    {line(insert, 'number')}"]
    # Reading or rewriting the oldest key may save it from eviction, so each is tried.
    touches = [[line(each, 0)] for each in [*reads, insert]]
    looks = [line(each, number) for each in reads[:2] for number in (0, 1)] or [target]
    for look, touch in itertools.product(looks, [*touches, []]):
        lines = [*filling, *touch, line(insert, size), look]
        detail = setup.rpartition("\n")[2].partition("(")[0], *lines
        yield Step("\n".join(filter(None, [setup, *lines])), "overfilled", detail)
