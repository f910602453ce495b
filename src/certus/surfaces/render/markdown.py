"""Writes a verdict as GitHub's Markdown.

Text from the change is put in code spans, so that it cannot become a link, a mention or HTML.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from certus.core.values import counted
from certus.core.verdict.claim import Difference, Outcome
from certus.core.verdict.verdict import ClaimResult, Verdict
from certus.surfaces.render import differences
from certus.surfaces.render.escaping import visible
from certus.surfaces.render.evidence_lines import shorten
from certus.surfaces.render.next_steps import PROGRAM, split_command

# These leave room for the claims in a comment, whatever the length of the differences.
MOST_CHANGES, MOST_SNIPPETS, MOST_LINES = 30, 3, 30
# A command that is cut cannot be pasted, so it gets far more room than a sentence.
MOST_COMMAND_CHARACTERS = 5000
_EMOJI = {
    Outcome.PROVED: "✅",
    Outcome.PARTIAL: "☑️",
    Outcome.INCONCLUSIVE: "❔",
    Outcome.BLOCKED: "⛔",
    Outcome.REFUTED: "❌",
}
# An ordinary word or a short number, with its punctuation. GitHub makes no link of these.
_PLAIN_WORD = re.compile(r"\(?([^\W\d_]+(['-][^\W\d_]+)*|\d[\d,]{0,5})\)?[,.;:]?")
# What gets a span of its own inside a sentence: a quotation, a command that ends the sentence,
# or one of ours with its arguments. Punctuation beside it stays outside.
_SPAN = re.compile(
    r"(?<!\S)(?P<before>\(?)(?:`(?P<quoted>[^`]+)`"
    rf"|(?:(?<=with: )|(?<=see: )|(?<=run: )|(?<=then: ))(?P<last>{PROGRAM}.*)"
    r"|(?P<ours>certus (?:(?:plan|debt|schema) [a-z]+|verify|pin|approve|init|doctor|explain|show"
    r"|report|replay|check|runs)(?: (?:--[a-z-]+|[A-Z]{2,}|[\da-f-]{12,}))*)"
    r")(?P<after>\)?[,.;:]?)(?!\S)"
)


def _fence(text: str, least: int) -> str:
    """Returns at least `least` backticks, and more than any run of them in the text."""
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str) -> str:
    """Returns the text as a code span that nothing in the text can close."""
    text = visible(text)
    fence = _fence(text, 1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _classify_words(text: str) -> Iterator[tuple[bool, str]]:
    """Yields each word, after whether it is plain. A word inside an open bracket is code."""
    depth = 0
    for word in text.split():
        is_plain = not depth and bool(_PLAIN_WORD.fullmatch(word))
        if not is_plain:
            depth = max(0, depth + sum(map(word.count, "([{<")) - sum(map(word.count, ")]}>")))
        yield is_plain, word


def _with_code_spans(text: str) -> Iterator[str]:
    """Yields the text in parts, with each run of words that are not plain as one code span."""
    for is_plain, group in groupby(_classify_words(text), lambda each: each[0]):
        words = " ".join(word for _, word in group)
        yield words if is_plain else code(words)


def prose(text: str) -> str:
    """Returns a sentence as Markdown, with all but its plain words in code spans.

    Escaping with backslashes is not enough: GitHub would still make mentions and links.
    """
    text, parts, end = visible(shorten(text, 1000)), list[str](), 0
    for span in _SPAN.finditer(text):
        inside = code(span["quoted"] or span["last"] or span["ours"])
        parts += [
            *_with_code_spans(text[end : span.start()]),
            f"{span['before']}{inside}{span['after']}",
        ]
        end = span.end()
    return " ".join([*parts, *_with_code_spans(text[end:])])


def _code_block(lines: Iterable[str]) -> str:
    text = "\n".join(map(visible, lines))
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def next_step(step: str, verdict: Verdict | None = None) -> str:
    """Returns a next step, with its command as a code span, or a block if it has several lines."""
    recipes = [each.runner for each in verdict.environment.projects] if verdict else []
    words, command = split_command(step, recipes)
    start, command = f"**Next:** {prose(words)}".rstrip(), shorten(command, MOST_COMMAND_CHARACTERS)
    if "\n" in command:
        return start + "\n" + _code_block(command.split("\n"))
    return f"{start} {code(command)}" if command else start


def _change(each: Difference) -> str:
    call, old, new = map(code, differences.cells(each))
    start = f"- **{differences.label(each)}** {code(shorten(each.id)) if each.id else ''}".rstrip()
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
        source[MOST_LINES:] = [
            f"{differences.comment_sign(each)} {counted(more, 'more line')}: certus explain"
        ]
    return _code_block(shorten(line, 500) for line in [title, *source, base, head])


def _claim(claim: ClaimResult, verdict: Verdict) -> str:
    subject = code(shorten(claim.subject))
    line = f"- {_EMOJI[claim.outcome]} **{claim.kind}** {subject}: {claim.standing}"
    if claim.reason == verdict.reason:
        return line
    line = f"{line}; {prose(claim.reason)}"
    if not claim.next_step or claim.next_step == verdict.next_step:
        return line
    step = next_step(claim.next_step, verdict)
    return f"{line}\n{textwrap.indent(step, '  ')}"


def _blocks(verdict: Verdict, takes_approvals: bool, notes: Sequence[str]) -> Iterator[str]:
    """Yields the headings, paragraphs and list items in order. The text can be cut after any."""
    yield f"## {_EMOJI[verdict.verdict]} certus: {verdict.verdict}"
    yield from notes
    yield from _changes(verdict)
    yield f"**Why:** {prose(verdict.reason)}"
    if verdict.next_step:
        yield next_step(verdict.next_step, verdict)
    if takes_approvals:
        yield from map(_how_to_approve, differences.unexplained(verdict)[:1])
    stopping = differences.stopping(verdict)
    yield from map(_snippet, stopping[:MOST_SNIPPETS])
    yield from _rest(len(stopping) - MOST_SNIPPETS, verdict, "more to paste")
    if verdict.claims:
        yield f"### {counted(len(verdict.claims), 'claim')}"
    yield from (_claim(each, verdict) for each in verdict.gravest_first)
    if verdict.findings:
        yield "### Findings"
    for finding in verdict.findings:
        yield f"- **{finding.kind}** {code(shorten(finding.subject))}: {prose(finding.message)}"
    if verdict.debt:
        yield "### Open debt"
    yield from (f"- {code(each.subject)}: due when {prose(each.due)}" for each in verdict.debt)


def as_markdown(
    verdict: Verdict,
    most_bytes: int = 1_000_000,
    correction: str = "",
    takes_approvals: bool = False,
    notes: Sequence[str] = (),
) -> str:
    """Returns the verdict in at most `most_bytes`, leaving out whole blocks from the end to fit.

    `correction` tells the reader how to correct the class. `takes_approvals` adds how a reviewer
    approves a difference. The `notes` are the caller's own Markdown, and go under the heading.
    """
    footer = f"Run {code(verdict.run)}"
    if found := verdict.change_class:
        footer = (
            f"Class {found}, {found.label}: {prose(verdict.rule or '')}. "
            f"{correction or 'Correct it with `--class`.'}\n\n"
            f"{footer} on {code(f'{verdict.base:.10}..{verdict.head:.10}')}"
        )
    # The 200 bytes are for the sentence that says what did not fit.
    text, room = "", most_bytes - len(footer.encode()) - 200
    blocks = list(_blocks(verdict, takes_approvals, notes))
    for position, block in enumerate(blocks):
        if (room := room - len(block.encode()) - 2) < 0:
            left = counted(len(blocks) - position, "more item")
            text += f"\n\nThere is no room for {left}. `certus report` shows all of it."
            break
        text += ("\n" if block.startswith("- ") else "\n\n") + block
    return f"{text.lstrip()}\n\n---\n{footer}\n"
