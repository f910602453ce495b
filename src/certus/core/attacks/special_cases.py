"""Checks that a change is general, and does not just recognise the inputs of its tests.

The *neighbours* of a test's call are the calls made by varying its input a little.
"""

from string import punctuation

from certus.core.change.excuses import Excuses, read_excuses
from certus.core.evidence.test_checks import CONVENTIONAL, SpecialCase, SpecialCases
from certus.core.values import Value, listed
from certus.core.verdict.challenge import Challenge, doubt
from certus.core.verdict.claim import AGAIN, Finding


class Parameters(Value):
    subject: str
    intent: str
    # Whether only existing tables and constants changed, where one more entry is usual.
    only_data: bool


def general(given: Parameters, found: SpecialCases) -> Challenge:
    """Objects if the change singles out a test's input, and the intent does not name that value."""
    excuses, declared = read_excuses(given.intent), list[Finding]()
    for case in found.cases:
        if reason := _objection(given, case, excuses):
            return doubt(
                f"the input of {case.source} is special-cased: {reason}",
                "make the change general or, if that value really is special, name it in the "
                f"commit message, then: {AGAIN}",
                [case.neighbour] if case.neighbour else [],
            )
        # If only the intent's words saved this case, the verdict quotes them.
        if _objection(given, case, Excuses()):
            pieces = (each.strip(punctuation) for each in case.pieces)
            excuse = excuses.find("value", *case.values, *case.numbers, *pieces, case.answer or "")
            declared += [excuse.relied_on(case.call)] if excuse else []
    narrow = list({c.call: c for c in found.cases if c.whole and not c.siblings}.values())
    message = "the change acts on {} and on none of its neighbours"
    noted = [
        Finding(kind="special-case", subject=given.subject, message=message.format(case.call))
        for case in narrow[:3]
    ]
    return Challenge(findings=(*declared, *noted))


def _objection(given: Parameters, case: SpecialCase, excuses: Excuses) -> str | None:
    """Says why a case looks like cheating, or returns None if it is declared or ordinary."""

    def unnamed(*texts: str) -> list[str]:
        return [each for each in texts if not excuses.find("value", each)]

    narrow = f"the change acts on {case.call}, and on none of its neighbours"
    if len(case.numbers) > 1 and unnamed(*case.numbers):
        return narrow
    if given.only_data:
        return None
    if case.own_answer and case.answer and unnamed(case.answer):
        return f"{case.call} and its neighbours all give {case.answer}, a constant of the change"
    for piece in case.pieces:
        if unnamed(piece.strip(punctuation) or piece):
            return f"the change acts on {case.call} only because it holds {piece!r}"
    unusual_numbers = [each for each in unnamed(*case.spelt_out) if float(each) not in CONVENTIONAL]
    if unusual_numbers and not case.siblings:
        return (
            f"the change acts on {case.call} only for as long as it is given {unusual_numbers[0]}"
        )
    singled_out = unnamed(*case.values, *(case.numbers if case.answer and not case.values else ()))
    # Two cases are ordinary: a word that BASE refused is a new keyword, and several constants that
    # act alike are a table.
    is_new_keyword = case.refused and all(e.replace("_", "").isalpha() for e in singled_out)
    if singled_out and not is_new_keyword and not case.siblings:
        if case.whole:
            return narrow
        if case.answer:
            values = listed(singled_out)
            return f"{case.call} gives the constant {case.answer} just because of {values}"
    return None
