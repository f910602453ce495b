"""A verdict as GitHub's Markdown, in which nothing from the change can act."""

import re
from collections.abc import Iterator
from itertools import groupby

from certus.core.values import counted
from certus.core.verdict.claim import Difference, Outcome
from certus.core.verdict.verdict import ClaimResult, Verdict
from certus.surfaces.observed import brief
from certus.surfaces.screen import visible

MOST_DIFFERENCES, MOST_LINES = 5, 30
_MARKS = {
    Outcome.PROVED: "✅",
    Outcome.PARTIAL: "☑️",
    Outcome.INCONCLUSIVE: "❔",
    Outcome.BLOCKED: "⛔",
    Outcome.REFUTED: "❌",
}
_PLAIN = re.compile(r"\(?([^\W\d_]+(['-][^\W\d_]+)*|\d[\d,]{0,5})\)?[,.;:]?")


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str) -> str:
    text = visible(text)
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """Each word, with whether it is plain. One inside an open bracket belongs to the code."""
    depth = 0
    for quoted, word in re.findall(r"`([^`]+)`|(\S+)", text):
        is_plain = not depth and bool(_PLAIN.fullmatch(word))
        if not is_plain:
            depth = max(0, depth + sum(map(word.count, "([{<")) - sum(map(word.count, ")]}>")))
        yield is_plain, quoted or word


def prose(text: str) -> str:
    """All but plain words go in code spans. A backslash would not stop a mention or a link."""
    runs = groupby(_pieces(visible(brief(text, 1000))), lambda each: each[0])
    joined = ((is_plain, " ".join(word for _, word in own)) for is_plain, own in runs)
    return " ".join(words if is_plain else code(words) for is_plain, words in joined)


def _next(step: str) -> str:
    words, found, command = step.partition("certus ")
    return f"**Next:** {prose(words)} {code(found + command) if found else ''}".rstrip()


def _difference(each: Difference) -> str:
    lines = [
        f"# {each.subject}",
        *each.snippet.split("\n")[:MOST_LINES],
        f"# BASE: {each.base}",
        f"# HEAD: {each.head}",
    ]
    text = "\n".join(visible(brief(line, 500)) for line in lines)
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def _claim(claim: ClaimResult, verdict: Verdict) -> str:
    line = (
        f"- {_MARKS[claim.outcome]} **{claim.kind}** {code(brief(claim.subject))}: {claim.standing}"
    )
    if claim.reason == verdict.reason:
        return line
    has_step = claim.next_step and claim.next_step != verdict.next_step
    return f"{line}; {prose(claim.reason)}" + f"\n  {_next(claim.next_step or '')}" * bool(has_step)


def _blocks(verdict: Verdict) -> Iterator[str]:
    yield f"## {_MARKS[verdict.verdict]} certus: {verdict.verdict}"
    yield f"**Why:** {prose(verdict.reason)}"
    if verdict.next_step:
        yield _next(verdict.next_step)
    yield from map(_difference, verdict.differences[:1])
    if verdict.claims:
        yield f"### {counted(len(verdict.claims), 'claim')}"
    yield from (_claim(each, verdict) for each in verdict.gravest_first)
    if more := verdict.differences[1:MOST_DIFFERENCES]:
        yield "### More differences"
        yield from map(_difference, more)
    yield from ["### Findings"] * bool(verdict.findings)
    for finding in verdict.findings:
        yield f"- **{finding.kind}** {code(brief(finding.subject))}: {prose(finding.message)}"
    yield from ["### Open debt"] * bool(verdict.debt)
    yield from (f"- {code(each.subject)}: due when {prose(each.due)}" for each in verdict.debt)


def as_markdown(verdict: Verdict, most_bytes: int = 1_000_000, correction: str = "") -> str:
    """Whole blocks are left out to fit, so that no code span is left open."""
    footer = f"Run {code(verdict.run)}"
    if found := verdict.change_class:
        footer = (
            f"Class {found}, {found.label}: {prose(verdict.rule or '')}. "
            f"{correction or 'Correct it with `--class`.'}\n\n"
            f"{footer} on {code(f'{verdict.base:.10}..{verdict.head:.10}')}"
        )
    text, room = "", most_bytes - len(footer.encode()) - 200
    for block in _blocks(verdict):
        if (room := room - len(block.encode()) - 2) < 0:
            text += "\n\nThe rest does not fit. `certus report` shows all of it."
            break
        text += ("\n" if block.startswith("- ") else "\n\n") + block
    return f"{text.lstrip()}\n\n---\n{footer}\n"
