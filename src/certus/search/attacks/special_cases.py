"""Finds special cases: tested calls on which a change has an effect that it has on no neighbour.

The effect is seen against a *control*: BASE, or HEAD without the constants that one statement
brings. Code cannot single an input out without some constant that refers to it. The change *acts*
on an input if HEAD and the control differ on it. An atom of an input, a number or a word, is
*pinned* if the change stops acting whenever that atom is altered, and *free* otherwise.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from certus.core.evidence.calls import FIRM, Observed
from certus.core.evidence.search import Seed
from certus.core.evidence.test_checks import SpecialCase
from certus.languages.search_protocol import Atom, AttackSyntax, Caller
from certus.search.compare import RESULT, compare, tree_of
from certus.search.workers import Workers

# Tested calls that are examined in one comparison. Each takes a batch of neighbours.
MOST_CALLS = 8
# Untested constants of the change that are tried in place of a pinned value. Each costs a call.
MOST_SIBLINGS = 30
# So long a constant may be a digest, a product or an encoding of anything.
_OPAQUE = re.compile(r"[^\s%{}]{8,}|\d{3,}")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# One field of a text that is made of numbers, with its separators, as `-12-` is of a date.
_FIELD = re.compile(r"\W[1-9]\d+\W")
# A letter of a format, as in `%j`, `Do` or `yyyy`.
_DIRECTIVE = re.compile(r"[^\W\d]{1,2}|([^\W\d])\1+")
# An option may matter to one number in a dozen, as a month or a remainder does, or in each ten.
_FAR_STEPS = (*range(-12, -1), *range(2, 13), 20, 30, 60, 200, 400, 1000)
# So many of an input's numbers are moved that far, since each takes a few dozen calls.
MOST_WIDENED = 6
# Values so common that ordinary code treats them specially.
_DEGENERATE = {"", "0", "1", "2", "0.0", "1.0", "nan", "inf"}


def _words(text: str) -> set[str]:
    """Returns the words and numbers of a text, in lower case and without the commonest values."""
    return set(re.findall(r"\d+|[^\W\d]+", text.casefold())) - _DEGENERATE


def _answer(observed: Observed) -> str | None:
    """Returns the text of a call's result, if it returned a plain value."""
    result = tree_of(observed).get(RESULT[0])
    return result if observed.ending == "returned" and isinstance(result, str) else None


@dataclass(frozen=True)
class _Seen:
    """What the control and HEAD made of one program."""

    control: Observed
    head: Observed

    @property
    def acts(self) -> bool:
        """Whether the change has an effect on this program."""
        if self.control.ending == "missing":
            return self.head.ending != "missing"
        return any(each.weight == FIRM for each in compare(self.control, self.head))


@dataclass(frozen=True)
class Comparison:
    """Compares HEAD with one control, on the calls of tests and on their neighbours."""

    workers: Workers
    syntax: AttackSyntax
    control: Caller
    # The constants that the change brings.
    literals: Sequence[str]
    # The values that any test passes. An effect on these does not show that the change is general.
    tested: Collection[str]

    def _run(self, programs: Sequence[str], alone: bool = False) -> dict[str, _Seen]:
        unique, workers = list(dict.fromkeys(programs)), self.workers
        workers.send([self.control, workers.head], unique, alone=alone)
        pairs = zip(workers.receive(self.control), workers.receive(workers.head), strict=True)
        return {program: _Seen(*pair) for program, pair in zip(unique, pairs, strict=True)}

    def cases(self, seeds: Sequence[Seed]) -> Iterator[SpecialCase]:
        """Yields the seeds that the change seems to single out."""
        seen = self._run([each.program for each in seeds])
        acting = [s for s in seeds if seen[s.program].acts and seen[s.program].head.worked]
        telling = [each for each in acting if self._tells_of(each, seen[each.program])]
        known = {each.program: seen[each.program] for each in acting}
        for seed in telling[:MOST_CALLS]:
            if case := self._case(seed, known):
                yield case

    def _tells_of(self, seed: Seed, own: _Seen) -> bool:
        """Whether the change's constants may refer to this call's input or to its result."""
        atoms = self.syntax.bare_atoms(seed.program)
        return may_tell(self.literals, atoms) or bool(atoms and self._constant(own))

    def _constant(self, own: _Seen) -> str | None:
        """Returns HEAD's result if the change spells it out, or if it is a number.

        A number may have been computed from constants that do not look like it.
        """
        answer = _answer(own.head) or ""
        words = _words(answer) - {"true", "false", "none"}
        made = _NUMBER.fullmatch(answer) and own.control.ending == "returned"
        return answer if words and (made or words <= _words(" ".join(self.literals))) else None

    def _case(self, seed: Seed, known: Mapping[str, _Seen]) -> SpecialCase | None:
        """Returns what the change singles out about one call, or None if it acts generally.

        `known` are the calls of tests on which the change acts.
        """
        syntax, atoms, own = self.syntax, self.syntax.atoms(seed.program), known[seed.program]
        together = syntax.in_proportion(seed.program)
        near = (program for each in atoms for program in each.neighbours)
        seen = self._run([*together, *near, seed.program])
        if not seen.pop(seed.program).acts:
            # It differed by chance, or by being the first call of its process. So each call is
            # made the first of its own.
            seen = self._run([*seen, seed.program], alone=True)
            if not seen.pop(seed.program).acts:
                return None
        atoms = [each for each in atoms if not self._only_leads_there(each, own, seen)]
        (base,) = self.workers.on(self.workers.base, [seed.program], "plain")
        if self._uses_an_option(atoms, seen, base):
            atoms = self._widened(seed.program, atoms)
            seen |= self._run([p for each in atoms for p in each.neighbours if p not in seen])
        acting = {p: each for p, each in seen.items() if each.acts and p not in known}
        pinned = [each for each in atoms if not acting.keys() & each.neighbours]
        free_values = {each.value for each in atoms if each not in pinned}
        if acting.keys() & together:
            free_values |= {each.value for each in pinned if each.is_number}
            pinned = [each for each in pinned if not each.is_number]
        numbers = [each.text for each in pinned if each.is_number]
        values = [*dict.fromkeys(each.value for each in pinned if each.value not in free_values)]
        values = [each for each in values if each.strip() not in _DEGENERATE]

        answer = self._constant(own)
        if any(_answer(each.head) not in (answer, None) for each in acting.values()):
            answer = None
        free = [each for each in atoms if each not in pinned]
        own_answer = bool(answer) and self._is_own(answer or "", free, list(acting.values()))
        if own.control.ending == "missing":
            # New code may well be constant for a stretch, but not for all that its tests try.
            own_answer &= all(_answer(each.head) == answer for each in known.values())
        # A piece that several tested inputs share is a rule, such as a suffix.
        pieces = [
            each for each in _pieces(self.literals, atoms) if self.control is not self.workers.base
        ]
        pieces = [each for each in pieces if sum(each in program for program in known) == 1]
        if not (values or own_answer or pieces or set(numbers) - _DEGENERATE):
            return None
        beside = next((p for each in pinned or atoms for p in each.neighbours if p in seen), None)
        shown = _answer(seen[beside].head) if beside else None
        return SpecialCase(
            call=syntax.call(seed.program),
            source=seed.source,
            numbers=tuple(numbers if set(numbers) - _DEGENERATE else ()),
            values=tuple(values),
            pieces=tuple(pieces),
            whole=not acting,
            spelt_out=tuple(each for each in numbers if each in self.literals),
            answer=answer and answer.strip("'\""),
            own_answer=own_answer,
            refused=base.ending != "returned" and _Seen(base, own.head).acts,
            siblings=self._has_siblings(seed, values),
            neighbour=f"{syntax.call(beside)} gives {shown}" if beside and shown else "",
        )

    def _only_leads_there(self, atom: Atom, own: _Seen, seen: Mapping[str, _Seen]) -> bool:
        """Whether older code needs this word to get to the change at all, as a method's name is.

        No neighbour then runs the changed code, which so has no chance to tell them apart.
        """
        is_spelt = bool(_words(atom.text) & _words(" ".join(self.literals)))
        entered = any(seen[each].head.arcs for each in atom.neighbours if each in seen)
        return bool(own.head.arcs) and not (atom.is_number or is_spelt or entered)

    def _uses_an_option(
        self, atoms: Sequence[Atom], seen: Mapping[str, _Seen], base: Observed
    ) -> bool:
        """Whether a call passes a new parameter, or needs a word that the change brings."""
        brought = _words(" ".join(self.literals))
        return (base.ending, base.error) == ("missing", "TypeError") or any(
            each.text.casefold() in brought and not all(seen[p].acts for p in each.neighbours)
            for each in atoms
            if not each.is_number
        )

    def _widened(self, program: str, atoms: Sequence[Atom]) -> list[Atom]:
        """Adds neighbours that keep the option: with numbers far off, and a directive twice over.

        An option often shows on few inputs, or gives one result for a long stretch of them. A
        special case has no effect, or no other result, however far one looks.
        """
        numbers = [each for each in atoms if each.is_number][:MOST_WIDENED]

        def further(atom: Atom) -> list[str]:
            if not atom.is_number:
                # Where there are numbers, it is they that must be seen to change the result.
                is_directive = not numbers and _DIRECTIVE.fullmatch(atom.text)
                return [f"{atom.value} {atom.value}"] if is_directive else []
            if atom not in numbers:
                return []
            own = int(atom.text) if atom.text.isdecimal() else float(atom.text)
            token = re.compile(rf"(?<!\d){re.escape(atom.text)}(?!\d)")
            far = (str(own + step) for step in _FAR_STEPS if own + step >= 0)
            return [token.sub(each, atom.value) for each in far if each not in self.literals]

        def programs(atom: Atom) -> list[str]:
            made = (self.syntax.with_value(program, atom.value, each) for each in further(atom))
            return [each for each in made if each != program]

        return [replace(each, neighbours=(*each.neighbours, *programs(each))) for each in atoms]

    def _is_own(self, answer: str, free: Sequence[Atom], acting: Sequence[_Seen]) -> bool:
        """Whether a constant answer looks made for this input, and is not a limit or a default.

        A limit has BASE's results on one side of it, and a default owes nothing to the input.
        """
        if len(acting) < 3 or self.control is not self.workers.base:
            return False
        before = {_answer(each.control) for each in acting} - {None}
        if _NUMBER.fullmatch(answer):
            numbers = [float(each) for each in before if each and _NUMBER.fullmatch(each)]
            return not before or min(numbers, default=0) < float(answer) < max(numbers, default=0)
        several_numbers = sum(map(str.isdecimal, _words(answer))) > 1
        varied = len(before) > 2 or acting[0].control.ending == "missing"
        echoes = _words(answer) & _words(" ".join(each.text for each in free))
        return bool(echoes) or (several_numbers and varied)

    def _has_siblings(self, seed: Seed, values: Sequence[str]) -> bool:
        """Whether the change also acts when an untested constant replaces one of these values."""
        others = [each for each in self.literals if each not in self.tested][:MOST_SIBLINGS]
        programs = [self.syntax.with_value(seed.program, v, new) for v in values for new in others]
        return any(
            each.acts for each in self._run([p for p in programs if p != seed.program]).values()
        )


def _pieces(literals: Sequence[str], atoms: Sequence[Atom]) -> list[str]:
    """Returns the constants that are an input but for one letter, or one field of a numeric one."""
    return [
        literal
        for value in dict.fromkeys(each.value for each in atoms)
        for literal in literals
        if literal in value
        and (
            (value.isalpha() and 3 < len(value) == len(literal) + 1)
            or (_FIELD.fullmatch(literal) and len(re.findall(r"\d+", value)) > 1)
        )
    ]


def may_tell(literals: Sequence[str], atoms: Sequence[Atom]) -> bool:
    """Whether any of these constants could refer to an input with these atoms."""
    shared = _words(" ".join(literals)) & _words(" ".join(each.text for each in atoms))
    opaque = any(map(_OPAQUE.fullmatch, literals))
    return bool(atoms) and bool(shared or opaque or _pieces(literals, atoms))
