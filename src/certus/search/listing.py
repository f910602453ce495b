"""Turns the examples that a search has filed into the differences of a verdict, one per cause."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import get_args

from certus.core.evidence.search import Found, Rule, Validity
from certus.languages.search_protocol import InputSyntax
from certus.search.confirm import confirm
from certus.search.explore import Explorer
from certus.search.groups import Cause
from certus.search.present import Presenter
from certus.search.recheck import Input, Rechecked
from certus.search.shrink import shrink
from certus.search.workers import Workers

# How many causes to list for each validity that decides little or nothing, so that they do not
# crowd the verdict. Every valid cause is listed.
_MOST_LISTED: dict[Validity, int] = {
    "guessed": 2,
    "private": 1,
    "invalid": 1,
    "mocked": 1,
    "wording": 1,
}
# Variants of a new crash, and as many cuts, that are tried on BASE to see whether it raises the
# same error. They are run for each listed crash, so they fit in one small batch.
NEIGHBOURS = 40
_RULES: tuple[Rule, ...] = get_args(Rule)


def list_differences(
    workers: Workers, syntax: InputSyntax, explorer: Explorer, presenter: Presenter, kept: bool
) -> tuple[list[Found], list[Input]]:
    """Returns a shrunk and replayed example of each cause. Those that no test shows come first.

    It also returns the inputs of those that are valid and that no test shows.
    """
    groups, confirmed = explorer.groups, dict[Cause, Rechecked]()
    for _ in range(workers.settings.examples_each):
        # One difference that decides a refactor makes the doubtful ones needless.
        is_decided = kept and any(c.validity == "valid" for c in [*groups.causes, *confirmed])
        taken = groups.take(_wanted(groups.causes, list(confirmed), is_decided))
        if not taken:
            break
        held = confirm(
            workers,
            syntax,
            groups,
            taken,
            shrink(workers, syntax, groups, taken),
            explorer.saw_noise,
        )
        confirmed |= {c: each for c, each in held.items() if not explorer.is_mere_order(each)}

    listed: dict[str, Found] = {}
    covered: list[Cause] = []
    to_keep: list[Input] = []
    for cause, rechecked in sorted(confirmed.items(), key=lambda e: _rank(e[0], e[1], kept)):
        # One example often has several of the traits, and one cause shows through many callers.
        is_general = cause.trait[0] in ("edit", "law", "statement")
        own = groups.causes_of(
            rechecked.call_pair, rechecked.mismatches, rechecked.validity, rechecked.noise
        )
        shrunk = next(each for each in own if each.trait == cause.trait)
        if any(e.accounts_for(shrunk) or (is_general and e.trait == cause.trait) for e in covered):
            continue
        covered += own
        unshown = sorted(groups.unshown(rechecked), key=lambda e: (e.rule, e.key) != cause.trait)
        is_shown = not (unshown or kept)
        is_usual = not is_shown and _is_usual_error(workers, syntax, rechecked)
        if is_usual and rechecked.call_pair.base.error and not kept and cause.trait[0] == "move":
            continue  # It failed before, and now gets as far as an error that BASE has too.
        found = presenter.found(rechecked).model_copy(
            update={
                "covered": is_shown,
                "shown_by": explorer.asserted.shown_by(rechecked.call_pair) if is_shown else "",
                "unshown": tuple(unshown),
                "is_usual_error": is_usual,
            }
        )
        listed.setdefault(found.call, found)
        if rechecked.validity == "valid":
            explorer.coverage.note_listed(rechecked.call_pair)
            if not is_shown and not rechecked.call_pair.input.source:
                to_keep.append(rechecked.call_pair.input)
    return list(listed.values()), to_keep


def _wanted(
    causes: Sequence[Cause], confirmed: Sequence[Cause], only_valid: bool
) -> Iterator[Cause]:
    """Yields the causes still worth confirming, without those that another accounts for."""
    counts = Counter(each.validity for each in confirmed)
    narrowest = [
        c for c in causes if not any(e != c and e.accounts_for(c) for e in [*causes, *confirmed])
    ]
    for cause in sorted(narrowest, key=lambda each: each.is_shown):
        has_room = counts[cause.validity] < _MOST_LISTED.get(cause.validity, 0) and not only_valid
        if cause not in confirmed and (cause.validity == "valid" or has_room):
            counts[cause.validity] += 1
            yield cause


def _rank(cause: Cause, rechecked: Rechecked, kept: bool) -> tuple[object, ...]:
    """Returns a sort key that puts the most decisive and readable differences first."""
    call_pair = rechecked.call_pair
    rule = cause.trait[0]
    return (
        cause.validity != "valid",
        cause.is_shown,
        # Any difference stops a refactor, and a plain call is easier to read than a law's two.
        kept and rule == "law",
        not (call_pair.base.ending == "returned" and not call_pair.head.worked),
        _RULES.index(rule) if rule in _RULES else len(_RULES),
        len(cause.subjects),
        call_pair.base.ending != "returned",
        len(call_pair.input.program),
    )


def _is_usual_error(workers: Workers, syntax: InputSyntax, rechecked: Rechecked) -> bool:
    """Whether BASE crashes in the same way as HEAD does here, on valid inputs near this one."""
    call_pair = rechecked.call_pair
    if not (call_pair.base.worked and call_pair.head.ending == "crashed"):
        return False
    rng = Random(call_pair.input.program)
    variants = (syntax.vary(call_pair.input.program, rng) for _ in range(NEIGHBOURS))
    # Without the new option that it names, BASE may get as far as the same error.
    cuts = itertools.islice(syntax.smaller(call_pair.input.program), NEIGHBOURS)
    programs = list(dict.fromkeys([*cuts, *(each.program for each in variants if each)]))
    return any(
        (each.ending, each.error) == ("crashed", call_pair.head.error)
        and syntax.validity(each) == "valid"
        for each in workers.on(workers.other, programs, "examine")
    )
