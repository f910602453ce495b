"""Words a verdict's differences, which users see under the title "Behaviour changes".

Every surface uses these words. A difference's *mark* says what accounts for it, such as `shown`,
`pinned` or `approved`, or else is `unexplained`.
"""

from collections import Counter
from collections.abc import Sequence

from certus.core.verdict.claim import Difference, Outcome
from certus.core.verdict.verdict import Verdict
from certus.surfaces.render.evidence_lines import shorten

TITLE = "Behaviour changes"
# A call and two results of this length still make a line that can be taken in at once.
MOST_CHARACTERS = 100
# When two long results are cut, this much of what they share is kept before they part.
_CONTEXT = 20


def label(difference: Difference) -> str:
    """Returns the difference's mark. A verdict of version 1 has none, so its kind stands in."""
    return difference.mark or difference.kind


def tally(differences: Sequence[Difference]) -> str:
    """Counts the differences by mark, as in `1 unexplained, 2 shown`."""
    return ", ".join(f"{n:,} {word}" for word, n in Counter(map(label, differences)).items())


def unexplained(verdict: Verdict) -> list[Difference]:
    """Returns the differences that nothing accounts for."""
    return [each for each in verdict.differences if each.mark == "unexplained"]


def stopping(verdict: Verdict) -> list[Difference]:
    """Returns the differences that keep the change from passing. Their snippets are shown."""
    if verdict.verdict in (Outcome.PROVED, Outcome.PARTIAL):
        return []
    marks = {"unexplained"}
    if "uncovered-differences" in verdict.environment.policy.forbid:
        marks |= {"pinned", "approved"}
    return [e for e in verdict.differences if e.mark in marks or not (e.mark or e.covered)]


def cells(difference: Difference) -> tuple[str, str, str]:
    """Returns the call, the old result and the new one, each cut to a part of one line."""
    call, base, head = (
        " ".join(text.splitlines()) for text in (difference.call, difference.base, difference.head)
    )
    if max(len(base), len(head)) > MOST_CHARACTERS:
        # Cutting only their ends could leave two texts that look the same.
        pairs = enumerate(zip(base, head, strict=False))
        alike = next((at for at, (old, new) in pairs if old != new), min(len(base), len(head)))
        if alike > MOST_CHARACTERS - _CONTEXT:
            base, head = (f"…{text[alike - _CONTEXT :]}" for text in (base, head))
    if len(call) > MOST_CHARACTERS:
        # The set-up comes first, and the call that differs comes last.
        call = f"{call[:_CONTEXT]} … {call[_CONTEXT + 3 - MOST_CHARACTERS :]}"
    old, new = (shorten(text, MOST_CHARACTERS) or "(nothing)" for text in (base, head))
    return call or difference.subject, old, new


def note(difference: Difference) -> str:
    """Returns the remark after a difference: whether it is a crash, and what accounts for it."""
    parts = []
    if difference.mark and difference.kind == "crash":
        parts.append("a new crash")
    if difference.mark is None and difference.covered:
        parts.append("its tests show the like")
    if difference.why:
        parts.append(shorten(difference.why))
    if difference.by:
        parts.append(f"by {shorten(difference.by)}")
    return "; ".join(parts)


def line(difference: Difference) -> str:
    """Returns one line with the mark, the id, the call and both results. The caller escapes it."""
    call, old, new = cells(difference)
    start = f"[{label(difference)}] {difference.id}".rstrip()
    aside = note(difference)
    return f"{start} {call}: {old} → {new}" + (f" ({aside})" if aside else "")


def comment_sign(difference: Difference) -> str:
    return "//" if difference.written_in == "javascript" else "#"


def heading(difference: Difference) -> str:
    """Returns the comment above a snippet, which names the difference that it shows."""
    named = f"{label(difference)} {difference.id}".rstrip()
    return f"{comment_sign(difference)} {difference.subject} ({named})"


def program(difference: Difference) -> list[str]:
    """Returns the snippet between comments, so that all of it can be pasted and run."""
    return [
        heading(difference),
        *difference.snippet.split("\n"),
        f"{comment_sign(difference)} BASE: {difference.base}",
        f"{comment_sign(difference)} HEAD: {difference.head}",
    ]


def rest(count: int, verdict: Verdict, what: str = "more") -> list[str]:
    """Returns the line that says how many were left out and where they are, if any were."""
    return [f"{count:,} {what}: certus explain {verdict.run}"] if count > 0 else []
