"""Implements the search's `InputSyntax` protocol for JavaScript and TypeScript."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from random import Random

from pydantic import BaseModel, ValidationError

from certus.core.change.symbols import Role
from certus.core.evidence.calls import Observed, Path
from certus.core.evidence.laws import Law
from certus.core.evidence.search import Subject, Validity
from certus.core.values import Side
from certus.core.verdict.claim import WrittenIn
from certus.languages.javascript.inputs import laws, showing
from certus.languages.javascript.inputs.pool import Pool
from certus.languages.javascript.inputs.preparing import prepared
from certus.languages.javascript.inputs.sequences import vary_sequence
from certus.languages.javascript.inputs.shrinking import cuts
from certus.languages.javascript.inputs.source import (
    IMPORT,
    Source,
    free_names,
    is_literal,
    source_of,
    text_in,
    tidied,
)
from certus.languages.javascript.inputs.sweep import sweep
from certus.languages.javascript.inputs.typing import Typer
from certus.languages.javascript.inputs.validity import Types
from certus.languages.javascript.inputs.values import Start, vary_call, vary_value
from certus.languages.javascript.search.public_names import PublicNames
from certus.languages.javascript.types.model import Declarations
from certus.languages.search_protocol import Fault, Shown, Variant
from certus.languages.syntax_trees import text_of, walk

# Source files that are read for marks which act alike, those beside the change first.
MOST_FILES = 40
_FAULTS: dict[str, Fault] = {"ReferenceError": "undefined", "TypeError": "wrong-type"}
# What a value that is not there becomes when it is put in a text.
_IN_A_TEXT = re.compile(r"\b(?:undefined|null|NaN)\b|\[object Object\]")


class _Study(BaseModel):
    """What the worker says of an input that it studied or examined."""

    program: str
    objects: dict[str, dict[str, int]]


@lru_cache(maxsize=256)
def _study_in(text: str) -> _Study | None:
    try:
        return _Study.model_validate_json(text)
    except ValidationError:
        return None


class JavaScriptInputSyntax:
    """Varies, judges, shrinks and shows the inputs of one search, and learns from those that ran.

    `search_protocol.py` describes the methods. Most pass the work on to a module of this folder.
    """

    written_in: WrittenIn = "javascript"

    def __init__(
        self,
        subjects: Sequence[Subject],
        public: Mapping[Side, PublicNames],
        declarations: Sequence[Declarations],
    ) -> None:
        self._public, self._project = public, public["head"].project
        self._declarations = declarations
        self._pool = Pool(subjects, self._project.trees)
        self._types = Types(declarations, self._pool.properties)
        self._changed = {each.name.rpartition(".")[2] for each in subjects}
        self._objects: dict[str, Mapping[str, Mapping[str, int]]] = {}
        self._start = lru_cache(maxsize=512)(self._start_of)

    def prepare(self, program: str) -> str:
        self._pool.take_from(Source(program))
        return prepared(program)

    def learn(self, program: str, observed: Observed, real: bool) -> None:
        if study := _study_in(observed.study):
            self._objects[program] = study.objects
            # A test of a TypeError passes the very types that are not valid.
            if real and observed.worked and observed.error != "TypeError":
                self._types.learn(source_of(program))

    def validity(self, observed: Observed) -> Validity:
        if (study := _study_in(observed.study)) is None:
            return "guessed"
        return self._types.validity(source_of(study.program), observed.ending == "returned")

    def fault(self, observed: Observed) -> Fault | None:
        return None if observed.worked else _FAULTS.get(observed.error)

    def fakes_the_clock(self, program: str) -> bool:
        return False  # No seed keeps a test's mocks.

    def is_private(self, program: str) -> bool:
        imported = (each for each in source_of(program).imports.values() if ":" not in each[0])
        is_hidden = any(
            not any(e.is_public(*own) for e in self._public.values()) for own in imported
        )
        return is_hidden or any(
            text_of(call).partition("(")[0].rpartition(".")[2].startswith("_")
            for call in source_of(program).calls
        )

    def _start_of(self, program: str) -> Start:
        source = source_of(program)
        typer = Typer(source, self._declarations)
        return Start(source, typer, self._pool, self._objects.get(program, {}))

    def vary(self, program: str, rng: Random) -> Variant | None:
        """Returns one random variation. Varying a value applies to most inputs, so it gets most."""
        start, roll = self._start(program), rng.random()
        if roll < (0.25 if start.objects else 0.02):
            return vary_sequence(start, self._changed, rng)
        return vary_call(start, rng) if roll > 0.86 else vary_value(start, rng)

    def sweep(self, program: str) -> list[Variant]:
        return sweep(self._start(program), self._changed)

    def literals(self, program: str) -> set[str]:
        kinds = ("number", "null", "undefined", "identifier", "string")
        nodes = (e for own in source_of(program).statements for e in walk(own) if e.type in kinds)
        return {
            text_in(e) or text_of(e) for e in nodes if e.type != "identifier" or text_of(e) == "NaN"
        }

    def type_of(self, label: str) -> str:
        return laws.type_of(label)

    def widens_by_input(self, program: str, old: str, new: str) -> bool:
        return False

    def ends_in_a_comparison(self, program: str) -> bool:
        last = source_of(program).last
        return last is not None and last.type == "binary_expression"

    def prints(self, program: str) -> bool:
        return "console." in program

    def is_given_data(self, program: str, variable: str) -> bool:
        value = source_of(program).variables.get(variable)
        # The worker also reports the page and the shared prototypes, which are no variables.
        return value is None or (variable.startswith(("given", "calls")) and not free_names(value))

    def leaks(self, label: str, is_text: bool) -> set[str]:
        return set(_IN_A_TEXT.findall(label) if is_text else re.findall(r"\bNaN\b", label))

    def results_in(self, program: str) -> list[str]:
        return [program]

    def siblings(self) -> list[str]:
        project, tree = self._project, self._project.trees["base"]
        paths = sorted(
            project.having(Role.SOURCE, tree), key=lambda each: each not in project.changed
        )
        return laws.siblings(tree.read_all(paths[:MOST_FILES]))

    def compose(self, law: Law, program: str, result_type: str) -> str | None:
        return laws.compose(law, source_of(program), result_type, self._public["base"].by_name)

    def performs(self, law: Law, program: str) -> bool:
        return laws.performs(law, program)

    def after(self, earlier: str, program: str) -> str:
        lines = [*earlier.split("\n"), *program.split("\n")]
        imports = list(dict.fromkeys(filter(IMPORT.fullmatch, lines)))
        before, own = (
            [e for e in each.split("\n") if e not in imports] for each in (earlier, program)
        )
        # The braces keep the two inputs' variables apart.
        return "\n".join([*imports, f"{{ {' '.join(before)}; }}", *own])

    def smaller(self, program: str) -> Iterator[str]:
        found = dict.fromkeys(map(tidied, cuts(Source(program))))
        return iter(sorted((each for each in found if 0 < len(each) < len(program)), key=len))

    def views(self, program: str, path: Path) -> list[str]:
        return list(dict.fromkeys(showing.views(program, path)))

    def at_another_time(self, program: str) -> str:
        return f"// The clock and the random numbers follow from this text.\n{program}"

    def call(self, view: str) -> str:
        return showing.call(view)

    @cached_property
    def _launcher(self) -> str:
        """The command that can load the project's source."""
        needs = {name for each in self._project.manifests("head") for name in each.needs}
        sources = self._project.having(Role.SOURCE)
        is_plain = all(each.endswith("js") for each in sources) and not any(
            "babel" in e for e in needs
        )
        return "node" if is_plain else "npx vite-node" if "vitest" in needs else "npx tsx"

    def snippet(self, view: str, prints: bool) -> str:
        return showing.snippet(view, prints, self._public["head"].is_common, self._launcher)

    def test(self, view: str, expected: Shown, other: Shown) -> str | None:
        return showing.test(view, expected, other)

    def gives(self, shown: Shown, want: str) -> bool:
        return showing.gives(shown, want)

    def is_plain(self, want: str) -> bool:
        return want.startswith("raises ") or is_literal(want)
