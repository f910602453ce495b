"""Implements the search's `AttackSyntax` protocol for Python."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from certus.core.evidence.calls import Observed, Path
from certus.core.evidence.laws import Law
from certus.core.evidence.search import Subject, Validity
from certus.core.values import Side
from certus.core.verdict.claim import WrittenIn
from certus.host.git import Tree
from certus.languages.python.inputs import laws, neighbours, showing
from certus.languages.python.inputs.operators import with_operators
from certus.languages.python.inputs.pool import Piece, Pool
from certus.languages.python.inputs.sequences import vary_object, vary_order
from certus.languages.python.inputs.shrinking import cuts
from certus.languages.python.inputs.source import IMPORTS, Source, callee, source_of, tidied
from certus.languages.python.inputs.study import Moves, Types, study_in
from certus.languages.python.inputs.sweep import Sweeper
from certus.languages.python.inputs.sweep.steps import Start, in_turns
from certus.languages.python.inputs.values import vary_call, vary_value
from certus.languages.search_protocol import Atom, Fault, Shown, Variant

# Values in one seed that are given a name so that they can be observed. More make it hard to read.
MOST_HOISTED = 6
# Classes whose objects are overfilled in each sweep. The rest wait for the next, to spread the
# cost.
MOST_FILLED = 4
# The usual names for a marker that stands for no value, as a member of an enum prints.
_SENTINEL = re.compile(
    r"\b\w+\.(?:UNSET|MISSING|NOTHING|NOT_?SET|UNDEFINED|NO_?DEFAULT|SENTINEL)\b"
)
# Matches a private name, except the underscored ones that users are meant to call or read.
_PRIVATE = re.compile(
    r"_(?!(replace|asdict|fields|make)$|_(init|name|class|doc|enter|exit|[sd]e[tl]item|version)__$)"
)
# Matches where `monkeypatch` or `unittest.mock` replaces a part of `time` or `datetime`.
_FAKES_THE_CLOCK = re.compile(r"""(\.setattr|\bpatch|\bpatch\.object)\(['"]?(time|datetime)\b""")
_FAULTS: dict[str, Fault] = {
    "NameError": "undefined",
    "UnboundLocalError": "unset",
    "TypeError": "wrong-type",
    "AttributeError": "wrong-type",
}


class PythonInputSyntax:
    """Varies, judges, shrinks and shows the inputs of one search, and learns from those that ran.

    `search_protocol.py` describes the methods. Most pass the work on to a module of this folder.
    """

    written_in: WrittenIn = "python"

    def __init__(self, subjects: Sequence[Subject], trees: Mapping[Side, Tree]) -> None:
        self._pool, self._types = Pool(subjects, trees), Types()
        self._changed = {each.name.rpartition(".")[2] for each in subjects}
        self._private = {
            each.qualified for each in subjects if not each.public and "." not in each.name
        }
        self._positional: dict[str, list[str]] = {}
        self._objects: dict[str, Mapping[str, Moves]] = {}
        self._results: dict[str, str] = {}
        self._sweeper = Sweeper()
        # For each class, the first valid input that runs changed code while it holds an instance.
        self._holding: dict[str, str] = {}
        self._filled = 0

    def prepare(self, program: str) -> str:
        source = Source(with_operators(program))
        self._pool.take_from(source)
        for _ in range(MOST_HOISTED):
            if (hoisted := _hoist_one(source)) is None:
                break
            source = Source(hoisted)
        return source.text

    def learn(self, program: str, observed: Observed, real: bool) -> None:
        if (study := study_in(observed.study)) is None:
            return
        # A test of a TypeError passes the very types that are not valid.
        if real and observed.worked and observed.error != "TypeError":
            self._types.learn(study)
        self._objects[program], self._results[program] = study.objects, study.result
        for column in study.tables:
            self._sweeper.tables.learn(column)
        changed = [each for each in study.signatures.values() if each.changed]
        for name, signature in study.signatures.items():
            if name in self._positional and not (real and signature.open):
                continue
            self._positional[name] = signature.positional
            for each in [signature, *(changed if signature.open else ())]:
                listeners = self._pool.listeners[name]
                listeners += [keyword for keyword in each.listeners if keyword not in listeners]
                for keyword, values in each.keywords.items():
                    for value in values:
                        self._pool.offer((name, keyword), Piece(value, each.imports))
            for position, parameter in enumerate(signature.positional):
                for value in signature.keywords.get(parameter, ()):
                    self._pool.offer((name, position), Piece(value, signature.imports))
        if changed and observed.ending == "returned" and self.validity(observed) != "invalid":
            for name, moves in study.objects.items():
                if name.isidentifier() and name != "result":
                    self._holding.setdefault(moves.kind, program)
        if real and observed.ending == "returned":
            self._pool.take_real(source_of(program), self._positional)
            self._pool.take_returned(study.returned)

    def validity(self, observed: Observed) -> Validity:
        return self._types.validity(observed)

    def fault(self, observed: Observed) -> Fault | None:
        return None if observed.worked else _FAULTS.get(observed.error)

    def siblings(self) -> list[str]:
        return []

    def is_private(self, program: str) -> bool:
        source = source_of(program)
        # The value of a hash or an id is an implementation detail.
        if isinstance(source.last, ast.Call) and callee(source.last) in ("hash", "id"):
            return True
        nodes = list(ast.walk(source.tree))
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own |= {
            node.attr
            for node in attributes
            if isinstance(node.ctx, ast.Store) and getattr(node.value, "id", "") == "self"
        }
        words = {node.attr for node in attributes} - own
        for node in nodes:
            for alias in node.names if isinstance(node, IMPORTS) else ():
                dotted = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                if dotted in self._private:
                    return True
                words.update(dotted.split("."))
        return any(map(_PRIVATE.match, words))

    def fakes_the_clock(self, program: str) -> bool:
        return bool(_FAKES_THE_CLOCK.search(program))

    def vary(self, program: str, rng: Random) -> Variant | None:
        """Returns one random variation of the input, or None if the chosen kind does not apply.

        One roll chooses the kind. Varying a single value applies to most inputs, so it gets the
        most.
        """
        source, roll = source_of(program), rng.random()
        objects = self._objects.get(program)
        if roll < 0.22 and objects:
            return vary_object(source, objects, self._changed, rng)
        if 0.22 <= roll < 0.29:
            return vary_order(self._start(program), rng)
        if 0.29 <= roll < 0.47:
            return vary_call(source, self._pool, self._positional, rng)
        if roll > 0.9 and (step := self._sweeper.draw(self._start(program), rng)):
            return step
        pool = self._pool.focused_on(source) if roll > 0.6 else self._pool
        return vary_value(source, pool, rng)

    def sweep(self, program: str) -> list[Variant]:
        holding = list(self._holding.values())[self._filled :][:MOST_FILLED]
        self._filled += len(holding)
        fillings = self._sweeper.fillings([self._start(each) for each in holding])
        return list(in_turns([self._sweeper.neighbours(self._start(program)), fillings]))

    def _start(self, program: str) -> Start:
        objects, result = self._objects.get(program, {}), self._results.get(program, "")
        return Start(source_of(program), self._pool, self._positional, objects, result)

    def bare_atoms(self, program: str) -> list[Atom]:
        return neighbours.bare_atoms(Source(program))

    def atoms(self, program: str) -> list[Atom]:
        return neighbours.atoms(Source(program))

    def in_proportion(self, program: str) -> list[str]:
        return neighbours.in_proportion(Source(program))

    def with_value(self, program: str, old: str, new: str) -> str:
        return neighbours.with_value(Source(program), old, new)

    def literals(self, program: str) -> set[str]:
        nodes = ast.walk(source_of(program).tree)
        constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
        return {str(each) for each in constants if each is not None and not isinstance(each, bool)}

    def is_plain(self, want: str) -> bool:
        return showing.is_plain(want)

    def type_of(self, label: str) -> str:
        return laws.type_of(label)

    def widens_by_input(self, program: str, old: str, new: str) -> bool:
        return (old, new) == ("int", "float") and any(
            isinstance(getattr(node, "value", None), float) or getattr(node, "id", "") == "float"
            for node in ast.walk(source_of(program).tree)
        )

    def ends_in_a_comparison(self, program: str) -> bool:
        return isinstance(source_of(program).last, ast.Compare)

    def prints(self, program: str) -> bool:
        calls = (each for each in ast.walk(source_of(program).tree) if isinstance(each, ast.Call))
        return any(getattr(each.func, "id", "") == "print" for each in calls)

    def is_given_data(self, program: str, variable: str) -> bool:
        values = [
            each.value
            for each in source_of(program).statements
            if isinstance(each, ast.Assign) and getattr(each.targets[0], "id", "") == variable
        ]
        calls = (n for value in values for n in ast.walk(value) if isinstance(n, ast.Call))
        is_data = all(isinstance(each, ast.List | ast.Dict | ast.Set | ast.Call) for each in values)
        return bool(values) and is_data and all(callee(each) in ("iter", "set") for each in calls)

    def leaks(self, label: str, is_text: bool) -> set[str]:
        return {*_SENTINEL.findall(label), *(re.findall(r"\bNone\b", label) if is_text else ())}

    def results_in(self, program: str) -> list[str]:
        return laws.results_in(program)

    def compose(self, law: Law, program: str, result_type: str) -> str | None:
        return laws.compose(law, program, result_type)

    def performs(self, law: Law, program: str) -> bool:
        return laws.performs(law, program)

    def disguised(self, program: str, test: str) -> str:
        return showing.disguised(program, test)

    def after(self, earlier: str, program: str) -> str:
        return f"{earlier}\n{program}"

    def smaller(self, program: str) -> Iterator[str]:
        found = dict.fromkeys(map(tidied, cuts(Source(program))))
        return iter(sorted((each for each in found if 0 < len(each) < len(program)), key=len))

    def views(self, program: str, path: Path) -> list[str]:
        return list(dict.fromkeys(showing.views(program, path)))

    def at_another_time(self, program: str) -> str:
        return f"# The clock and the random numbers follow from this text.\n{program}"

    def call(self, view: str) -> str:
        return showing.call(view)

    def snippet(self, view: str, prints: bool) -> str:
        return showing.snippet(view, prints)

    def test(self, view: str, expected: Shown, other: Shown) -> str | None:
        return showing.test(view, expected, other)

    def gives(self, shown: Shown, want: str) -> bool:
        return showing.gives(shown, want)


def _hoist_one(source: Source) -> str | None:
    """Moves into a variable one argument or receiver that the last call could change.

    It returns None if there is none left.
    """
    final = source.statements[-1] if source.last else None
    receivers = [call.func.value for call in source.calls if isinstance(call.func, ast.Attribute)]
    for site in source.sites:
        node = site.node
        if site.statement is not final or site.nested:
            continue
        made_by = callee(node) if isinstance(node, ast.Call) else ""
        if site.slot and site.slot[0] not in ("iter", "set", "frozenset", "tuple", "list"):
            if isinstance(node, ast.List | ast.Dict | ast.Set) or made_by in ("iter", "set"):
                return source.hoisted(site, source.of(node), "given")
            if made_by[:1].isupper() and made_by not in ("Decimal", "Fraction", "Path", "UUID"):
                return source.hoisted(site, source.of(node), made_by)
        if made_by[:1].isupper() and node in receivers:
            return source.hoisted(site, source.of(node), made_by)
    return None
