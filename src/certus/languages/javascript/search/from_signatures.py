"""Makes seeds from the types of changed code and its public callers, or else by guessing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from certus.core.change.symbols import Symbol
from certus.core.evidence.search import Seed, Subject
from certus.languages.javascript.inputs.source import Source
from certus.languages.javascript.inputs.typing import Typer
from certus.languages.javascript.search.public_names import PublicNames
from certus.languages.javascript.types import samples
from certus.languages.javascript.types.model import Declarations, Signature

# Public callers that get seeds. Their own tests give better ones.
MOST_CALLERS = 16
# Levels of callers that are followed from the change.
MOST_LEVELS = 4
# With no types, every parameter is given each of these in turn.
_GUESSES = ("3", '"ab"', "[3, 1, 2]", "{ a: 1 }")


def callers_of(public: PublicNames, subjects: Sequence[Subject]) -> list[Symbol]:
    """Returns the changed symbols, and then those that lead to them, the nearest first."""
    project = public.project
    tree, names = project.trees[public.side], {each.qualified for each in subjects}
    words = {word for each in subjects for word in each.name.split(".")} - {
        "",
        "default",
        "constructor",
    }
    words |= {each.module.rpartition(".")[2] for each in subjects if each.name in ("", "default")}
    paths = {span.path for each in subjects for span in each.watched(public.side)}
    own = (
        s for module in project.index(tree, sorted(paths)).values() for s in module.symbols.values()
    )
    found = {each.qualified: each for each in own if each.qualified in names}
    for _ in range(MOST_LEVELS):
        above = [e for e in project.symbols_naming(tree, words) if e.mentions & words]
        found |= {e.qualified: e for e in above if e.qualified not in found and e.name}
        words |= {each.short for each in above if not each.public} - {"default", "constructor"}
    return [each for each in found.values() if each.kind not in ("import", "module")]


@dataclass(frozen=True)
class SignatureSeeds:
    """Writes calls of symbols, as a user would make them."""

    public: PublicNames
    declarations: Declarations

    def of(self, symbols: Sequence[Symbol], subjects: Sequence[Subject]) -> Iterator[Seed]:
        """Yields calls of the subjects that can be imported, and of their public callers."""
        names = {each.qualified for each in subjects}
        callers = [each for each in symbols if each.public and each.qualified not in names]
        for symbol in [*(e for e in symbols if e.qualified in names), *callers[:MOST_CALLERS]]:
            for program, is_typed in self._programs(symbol):
                if Source(program).is_whole:
                    origin = "annotations" if is_typed else "guess"
                    yield Seed.model_validate(
                        {"program": program, "origin": origin, "source": symbol.qualified}
                    )

    def _programs(self, symbol: Symbol) -> Iterator[tuple[str, bool]]:
        """Yields inputs that use a symbol, each with whether its arguments came from types."""
        top, _, member = symbol.name.partition(".")
        if not (importing := self.public.importing(symbol.path, top)):
            return
        line, name = importing
        count = len(symbol.parameters)
        if symbol.kind == "variable":
            yield f"{line}\n{name}", True
        if member in ("", "constructor"):
            is_class = bool(member) or symbol.kind == "class"
            yield from self._calls(line, name, count, is_class, symbol.kind != "variable")
            return
        yield from self._calls(line, f"{name}.{member}", count, False, False)
        modules = self.public.project.index(
            self.public.project.trees[self.public.side], [symbol.path]
        )
        constructor = modules[symbol.path].symbols.get(f"{top}.constructor")
        needed = len(constructor.parameters) if constructor else 0
        for made, is_typed in list(self._calls(line, name, needed, True, True))[:2]:
            setup = f"{line}\nconst made = {made.removeprefix(line).strip()};"
            yield f"{setup}\nmade.{member}", is_typed
            calls = self._calls(setup, f"made.{member}", count, False, True)
            yield from ((program, is_typed and own) for program, own in calls)

    def _calls(
        self, setup: str, callee: str, count: int, is_class: bool, may_guess: bool
    ) -> Iterator[tuple[str, bool]]:
        source = Source(f"{setup}\n{callee}")
        found = Typer(source, [self.declarations]).of(source.last) if source.last else None
        signatures: Sequence[Signature] = ()
        for each in found.choices if found else ():
            signatures = [*signatures, *(each.constructs if is_class else each.calls)]
        start = f"{setup}\n{'new ' if is_class else ''}{callee}"
        for signature in signatures[:3]:
            is_typed = all(each.kind != "any" for each in signature.parameters)
            yield from ((f"{start}({each})", is_typed) for each in samples.arguments(signature))
        if may_guess and not signatures and re.fullmatch(r"[\w$.]+", callee):
            for guess in _GUESSES if count else _GUESSES[:1]:
                yield f"{start}({', '.join([guess] * count)})", False
