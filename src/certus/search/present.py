"""Turns a difference into lines that a person can paste, and checks them on both twins.

A *view* is a program whose result may show the part of a call's behaviour that differs.
"""

import re
from collections.abc import Sequence

from certus.core.evidence.calls import Observed
from certus.core.evidence.search import PROMISED, Example, Found, Result, Seed
from certus.core.values import SIDES
from certus.languages.search_protocol import InputSyntax, Shown
from certus.search.changed_lines import Reach
from certus.search.compare import tree_of
from certus.search.recheck import Rechecked
from certus.search.side_effects.laws import FIRST, KeepsLaw
from certus.search.workers import Workers

# Views tried for one difference. Each costs a fork on both sides, and the plainest come first.
MOST_VIEWS = 14
# Characters of a result that are easy to read: about two lines. A view this short is taken at once.
READABLE = 200
# Characters of a result that are shown, so that one large value does not fill the verdict.
MOST_TEXT = 600
# A memory address in the text of an object, which differs from run to run.
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{7,}|\b(?:\d{14,15}|[57f][0-9a-f]{11})\b(?='?>)")
_NO_RESULT = {"hung": "does not finish", "died": "ends the interpreter"}

Pair = tuple[Observed, Observed]


def shown(observed: Observed) -> Shown:
    """Returns what a person would see of a call that was run in the mode `show`."""
    if observed.ending in _NO_RESULT:
        return Shown(_NO_RESULT[observed.ending])
    tree = tree_of(observed)
    text, output = (_ADDRESS.sub("0x…", str(tree.get(key, ""))) for key in ("text", "output"))
    return Shown(text, output, observed.error)


def _texts(one: Shown, other: Shown) -> tuple[str, str]:
    """Returns the text to show for each side. Long ones are cut to near their first difference."""
    texts = [f"raises {each.text}" if each.raised else each.text for each in (one, other)]
    if one.text == other.text and one.output != other.output:
        texts = [f"prints {each.output!r}" for each in (one, other)]
    alike = next(
        (i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts))
    )
    start = alike - READABLE if alike > MOST_TEXT - 50 else 0
    end = start + MOST_TEXT
    opening = "…" if start else ""
    first, second = (opening + text[start:end] + ("…" if len(text) > end else "") for text in texts)
    return first, second


class Presenter:
    """Makes the `Found` and `Example` values that a verdict shows."""

    def __init__(self, workers: Workers, syntax: InputSyntax, reach: Reach) -> None:
        self._workers, self._syntax, self._reach = workers, syntax, reach

    def _show(self, programs: Sequence[str], patience: int = 2) -> list[Pair]:
        return self._workers.twins(programs, "show", patience, alone=True)

    def _best_view(self, rechecked: Rechecked) -> tuple[str, Pair] | None:
        """Returns the first readable view that shows the difference, or else the shortest."""
        call_pair, path = rechecked.call_pair, rechecked.mismatches[0].path
        views = self._syntax.views(call_pair.input.program, path)[:MOST_VIEWS]
        # A law may break because the first of its two values changed.
        if isinstance(call_pair.input.tests, KeepsLaw):
            views += self._syntax.views(call_pair.input.program, (FIRST, *path[1:]))[:MOST_VIEWS]
        sides, fallback = (call_pair.base, call_pair.head), None
        for view in views:
            (pair,) = self._show([view], rechecked.patience)
            base, head = map(shown, pair)
            # The view may itself hang or die where the input did not.
            cut_off = any(
                now.ending != then.ending
                for now, then in zip(pair, sides, strict=True)
                if not now.tree
            )
            if base == head or cut_off:
                continue
            text = max(_texts(base, head), key=len)
            if len(text) <= READABLE and "0x…" not in text:
                return view, pair
            if fallback is None or len(text) < len(max(_texts(*map(shown, fallback[1])), key=len)):
                fallback = view, pair
        return fallback

    def _results(self, view: str, pair: Pair) -> tuple[Result, Result]:
        """Returns each side's result for a view, with a test for it if it is repeatable."""
        seen = [shown(each) for each in pair]
        slow = any(each.ran_out for each in pair)
        later = pair if slow else self._show([self._syntax.at_another_time(view)])[0]
        base, head = (
            Result(
                ending=pair[side].ending,
                error=pair[side].error,
                text=text,
                # A test would not have the clock and the random numbers that this call had.
                test=self._syntax.test(view, seen[side], seen[1 - side])
                if pair[side].tree and shown(later[side]) == seen[side]
                else None,
            )
            for side, text in enumerate(_texts(*seen))
        )
        return base, head

    def found(self, rechecked: Rechecked) -> Found:
        """Returns a difference as the verdict shows it."""
        call_pair, syntax, mismatch = rechecked.call_pair, self._syntax, rechecked.mismatches[0]
        footprint = self._reach.of(call_pair.base, call_pair.head)
        subject = self._reach.subject(footprint, call_pair.input.program)
        if best := self._best_view(rechecked):
            view, pair = best
            results = self._results(view, pair)
        else:
            view, where = (
                call_pair.input.program,
                mismatch.path[-1][1:].replace("{}", "it").lstrip("$"),
            )
            results = tuple(  # type: ignore[assignment]
                Result(ending="returned", text=f"{where}: {text}")
                for text in (mismatch.base, mismatch.head)
            )
        base, head = (
            result.model_copy(update={"ending": observed.ending, "error": observed.error})
            for result, observed in zip(results, (call_pair.base, call_pair.head), strict=True)
        )
        return Found(
            subject=(subject or self._reach.likeliest(call_pair.input.program)).qualified,
            call=syntax.call(view),
            snippet=syntax.snippet(view, not base.text.startswith("prints ")),
            written_in=syntax.written_in,
            base=base,
            head=head,
            standing=rechecked.validity,
            code=self._reach.code_behind(footprint),
        )

    def new_call(self, subject: str, program: str) -> Found:
        """Returns the difference for a call of new code, which BASE lacks."""
        base, head = self._results(program, self._show([program])[0])
        call, snippet = self._syntax.call(program), self._syntax.snippet(program, True)
        base = Result(ending="missing", text="does not exist")
        return Found(
            subject=subject,
            call=call,
            snippet=snippet,
            written_in=self._syntax.written_in,
            base=base,
            head=head,
        )

    def examples(self, seeds: Sequence[Seed]) -> list[Example]:
        """Runs the intent's examples, and returns the sides on which each holds.

        Each is run twice, in processes with different hash orders.
        """
        programs = [each.program for each in seeds]
        first = self._show(programs)
        if seeds:
            self._workers.refresh()
        examples = []
        for seed, pair, again in zip(seeds, first, self._show(programs), strict=True):
            want, footprint = seed.want or "", self._reach.of(*pair)
            subject = self._reach.subject(footprint, seed.program)
            base, head = self._results(seed.program, pair)
            holds = [
                [self._syntax.gives(shown(run[side]), want) for run in (pair, again)]
                for side in (0, 1)
            ]
            examples.append(
                Example(
                    subject=(subject or self._reach.subjects[0]).qualified,
                    call=self._syntax.call(seed.program),
                    snippet=self._syntax.snippet(seed.program, True),
                    written_in=self._syntax.written_in,
                    base=base,
                    head=head,
                    want=want,
                    holds_on=tuple(
                        side
                        for side, held in zip(SIDES, (any(holds[0]), all(holds[1])), strict=True)
                        if held
                    ),
                    is_broken=not any(holds[1])
                    and head.ending != "missing"
                    and (seed.source == PROMISED or not any(holds[0])),
                    is_plain=self._syntax.is_plain(want),
                    reaches=any(side == "head" for side, _ in footprint.statements)
                    or bool(subject and not subject.body),
                )
            )
        return examples
