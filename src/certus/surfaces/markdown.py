"""A verdict as GitHub's Markdown, in which nothing from the change can act."""

import re
from collections.abc import Iterator
from itertools import groupby

from certus.core.values import counted
from certus.core.verdict.claim import Difference, Outcome
from certus.core.verdict.verdict import ClaimResult, Verdict
from certus.surfaces.observed import brief
from certus.surfaces.render import differences
from certus.surfaces.render.next_steps import split_command
from certus.surfaces.screen import visible

# These leave room for the claims in a comment, whatever the length of the differences.
MOST_CHANGES, MOST_SNIPPETS, MOST_LINES = 30, 3, 30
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
    words, command = split_command(step)
    return f"**Next:** {prose(words)} {code(command) if command else ''}".rstrip()


def _change(each: Difference) -> str:
    call, old, new = map(code, differences.cells(each))
    start = f"- **{differences.label(each)}** {code(brief(each.id)) if each.id else ''}".rstrip()
    aside = differences.note(each)
    return f"{start} {call}: {old} → {new}" + (f"; {prose(aside)}" if aside else "")


def _changes(verdict: Verdict) -> Iterator[str]:
    if not (found := verdict.differences):
        return
    yield f"### {differences.TITLE}: {differences.tally(found)}"
    yield from map(_change, found[:MOST_CHANGES])
    yield from _rest(len(found) - MOST_CHANGES, verdict, "more")


def _rest(count: int, verdict: Verdict, what: str) -> Iterator[str]:
    for words, command in map(split_command, differences.rest(count, verdict, what)):
        yield f"{words}{code(command)}"


def _how_to_approve(first: Difference) -> str:
    return (
        "**Reviewers:** if an unexplained change is meant, write a new comment with a line such as "
        f"{code(f'/certus approve {first.id}')}, and then re-run this job. It counts if you have "
        "write access, are not the author of the pull request, and do not edit the comment."
    )


def _snippet(each: Difference) -> str:
    title, *source, base, head = differences.program(each)
    if (more := len(source) - MOST_LINES) > 0:
        source[MOST_LINES:] = [f"# {counted(more, 'more line')}: certus explain"]
    lines = [title, *source, base, head]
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


def _blocks(verdict: Verdict, takes_approvals: bool) -> Iterator[str]:
    yield f"## {_MARKS[verdict.verdict]} certus: {verdict.verdict}"
    yield from _changes(verdict)
    yield f"**Why:** {prose(verdict.reason)}"
    if verdict.next_step:
        yield _next(verdict.next_step)
    if takes_approvals:
        yield from map(_how_to_approve, differences.unexplained(verdict)[:1])
    stopping = differences.stopping(verdict)
    yield from map(_snippet, stopping[:MOST_SNIPPETS])
    yield from _rest(len(stopping) - MOST_SNIPPETS, verdict, "more to paste")
    if verdict.claims:
        yield f"### {counted(len(verdict.claims), 'claim')}"
    yield from (_claim(each, verdict) for each in verdict.gravest_first)
    yield from ["### Findings"] * bool(verdict.findings)
    for finding in verdict.findings:
        yield f"- **{finding.kind}** {code(brief(finding.subject))}: {prose(finding.message)}"
    yield from ["### Open debt"] * bool(verdict.debt)
    yield from (f"- {code(each.subject)}: due when {prose(each.due)}" for each in verdict.debt)


def as_markdown(
    verdict: Verdict,
    most_bytes: int = 1_000_000,
    correction: str = "",
    takes_approvals: bool = False,
) -> str:
    """Whole blocks are left out to fit, so that no code span is left open."""
    footer = f"Run {code(verdict.run)}"
    if found := verdict.change_class:
        footer = (
            f"Class {found}, {found.label}: {prose(verdict.rule or '')}. "
            f"{correction or 'Correct it with `--class`.'}\n\n"
            f"{footer} on {code(f'{verdict.base:.10}..{verdict.head:.10}')}"
        )
    text, room = "", most_bytes - len(footer.encode()) - 200
    blocks = list(_blocks(verdict, takes_approvals))
    for position, block in enumerate(blocks):
        if (room := room - len(block.encode()) - 2) < 0:
            left = counted(len(blocks) - position, "more item")
            text += f"\n\nThere is no room for {left}. `certus report` shows all of it."
            break
        text += ("\n" if block.startswith("- ") else "\n\n") + block
    return f"{text.lstrip()}\n\n---\n{footer}\n"
