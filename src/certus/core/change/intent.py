"""Reads what the author says a change does, from the commit messages and `--intent`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from certus.core.change.examples import as_doctests
from certus.core.change.excuses import Excuses, read_excuses
from certus.core.change.wording import KEEPS_BEHAVIOUR, TAKES_AWAY, any_word, clauses, in_prose

Kind = Literal["fix", "feature", "removal", "refactor", "change"]


# The prefix of a conventional commit, such as "fix(parser): ".
_PREFIX = re.compile(r"(?P<type>[A-Za-z]+)(?:\((?P<scope>[^)]*)\))?!?:\s*")
_TICKET = r"(?:(?:issue|bug|ticket|gh)[ -]?#?\d+|[\w./-]*#\d+|[A-Z]{2,}-\d+|https?://\S+)"
# "Fixes #12" closes a ticket of any kind, so it does not declare a bug fix.
_CLOSES_TICKET = any_word(
    rf"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?\s*{_TICKET}(?=\s*(?:$|[).,;]))"
)
# In "Fix #12: tidy the parser", the words after the ticket say what kind of change it is.
_OPENS_WITH_TICKET = re.compile(
    rf"fix(?:e[sd])?:?\s*{_TICKET}\s*[:,\u2013\u2014-]\s+(?=\S)", re.IGNORECASE
)
_FIX = any_word(r"(?:bug|hot)?fix(?:e[sd]|ing)?(?![ -](?:width|size|point|length))|repair(?:s|ed)?")
_FIX_FIRST = re.compile(r"(?:correct(?:s|ed)?|resolve[sd]?|mend|bug)\b", re.IGNORECASE)
_FEATURE = re.compile(r"(?:add|implement|introduc|expos|support|new)(?:e|e?[sd]|ing)?\b", re.I)
_CHANGE = re.compile(
    r"(?:avoid|prevent|handle|allow|accept|reject|raise|ensure|stop|don't|do not|no longer"
    r"|respect|honou?r|preserve|restore|restrict|deprecate)s?\b",
    re.IGNORECASE,
)
# Work on the form of the code, which should leave its behaviour as it is.
_UPKEEP = (
    r"lint\w*|mypy|pyright|flake8|ruff|pylint|pep ?8|pre-commit|typing|type[ -]hint\w*"
    # A plain "type check" may be one that the product makes when it runs.
    r"|type[ -]check(?:er|ing)s?|(?:type )?annotations?|(?:code )?style|(?<=add )types"
)
_PROSE = (
    r"typos?|spelling|grammar|wording|docs?|docstrings?|documentation|readme|changelog"
    r"|review(?: comments?| feedback)?|nits?"
)
_ABOUT_PROSE = any_word(rf"{_PROSE}|document(?:s|ed)?|clarif\w+")
_ABOUT_UPKEEP = any_word(_UPKEEP)
# These words also occur in true fixes ("Fix parsing of comments"), so they count only as the
# thing that is fixed: straight after the verb, or at most one word later.
_FIXES_NO_PRODUCT_CODE = re.compile(
    r"\bfix\w*:?\s+(?:(?:an?|the|some|more|another|few)\s+)*(?:"
    rf"(?:(?!(?:of|in|for|with|on|when)\b)\S+[\s/]+)?(?:{_UPKEEP}|{_PROSE}|tests?|ci)\b"
    r"|(?:type[ -]checks?|comments?|formatting|build|imports? order|whitespace|todos?|fixmes?)\W*$)"
    rf"|\b(?:{_UPKEEP}|{_PROSE}|tests?|ci)\s+fix(?:es)?\b"
    r"|\b(?:in|to) (?:the )?(?:docs|docstrings?|documentation|readme|changelog|tests)\W*$"
    r"|\bin (?:the |an? )?(?:unit |integration )?(?:test(?: suite| cases?|_\w+)?|tests)\W*$",
    re.IGNORECASE,
)
# "Fix a mistake in the annotations" may be upkeep, or a fix to a feature of that name.
_IN_UPKEEP = re.compile(rf"\bin (?:the |an? )?(?:{_UPKEEP})\W*$", re.IGNORECASE)
_DROPS_SPARE_CODE = re.compile(
    r"(?:remove|drop|delete) (?:\w+ )?(?:duplicated?|dead|unused|redundant|unreachable) "
    r"(?:code|imports?|variables?)\b",
    re.IGNORECASE,
)
# Beside the name of a linter, these are what it reported.
_FIXES_REPORTS = re.compile(
    r"fix\w* (?:(?:the|its|their|all|new|some|resulting|reported) )*"
    r"(?:warning|error|issue|violation|finding|complaint|problem|them)s?\W*",
    re.IGNORECASE,
)
_MISBEHAVIOUR = any_word(
    r"crash\w*|bugs?|hangs?|leaks?|regression|overflow|race|deadlock|exceptions?|traceback"
    r"|vulnerabilit\w+|injection|off-by-one|\w+Error|when"
)
_HANG = any_word(r"hang(?:s|ing)?|(?:infinite|endless)\w* (?:loop\w*|recursion)|for ?ever|deadlock")
_WRITTEN_AS_CODE = re.compile(
    r"`([A-Za-z_][\w.]*)(?:\(\))?`|\b([A-Za-z_][\w.]*)\(\)|(?<![\w/.-])(\w*[a-z]_\w+)\b(?![./-]\w)"
)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})\b", re.MULTILINE)
# Reverted commits that are looked up. Each means listing the whole tree twice.
MOST_REVERTED = 10
# None means that a subject with this prefix declares nothing about product code.
_KIND_OF_PREFIX: dict[str, Kind | None] = {
    **dict.fromkeys(["fix", "bugfix", "hotfix", "bug"], "fix"),
    **dict.fromkeys(["feat", "feature", "enh"], "feature"),
    **dict.fromkeys(["refactor", "perf", "style", "lint", "typing"], "refactor"),
    **dict.fromkeys(["doc", "docs", "test", "tests", "tst", "ci", "build"], None),
}


@dataclass(frozen=True)
class Declaration:
    """One clause of the intent, with the kind of change that it declares."""

    kind: Kind
    text: str

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[A-Za-z_]\w+", self.text))

    @property
    def names(self) -> list[str]:
        """Returns the names that are written as code, each without its module or class."""
        return [
            "".join(groups).rpartition(".")[2] for groups in _WRITTEN_AS_CODE.findall(self.text)
        ]

    @property
    def object(self) -> str | None:
        """Returns the name after the verb, if the clause is no more than "Add parse_date()"."""
        for name in self.names[:1]:
            shape = rf"\w+ `?([\w.]+\.)?{name}(\(\))?`?( (function|method|class))?"
            if re.fullmatch(shape, self.text):
                return name
        return None

    @property
    def describes_misbehaviour(self) -> bool:
        """Says whether the clause speaks of a fault at run time, such as a crash or a leak."""
        return bool(_MISBEHAVIOUR.search(self.text))


@dataclass(frozen=True)
class Intent:
    """The text of the commit messages and `--intent`, with the declarations found in it."""

    text: str
    declarations: tuple[Declaration, ...]

    def of(self, kind: Kind) -> list[Declaration]:
        """Returns the declarations of one kind."""
        return [each for each in self.declarations if each.kind == kind]

    def mentions(self, name: str) -> bool:
        return bool(in_prose(name).search(self.text))

    @cached_property
    def excuses(self) -> Excuses:
        """Returns the excuses, which are the only part of an intent that can lift a check."""
        return read_excuses(self.text)

    @property
    def examples(self) -> str:
        """Returns the text, followed by doctests for the sentences that say what a call does.

        These examples may show the fault, so HEAD need not satisfy them.
        """
        return f"{self.text}\n\n{as_doctests(self.text, promised=False)}".strip()

    @property
    def promises(self) -> str:
        """Returns doctests for the sentences that say what a call should do."""
        return as_doctests(self.text, promised=True)

    @property
    def errors(self) -> tuple[str, ...]:
        """Returns the exceptions that the declared fixes name, such as `KeyError`."""
        words = {word for each in self.of("fix") for word in each.words}
        return tuple(sorted(word for word in words if re.fullmatch(r"[A-Z]\w*Error", word)))

    @property
    def reverted_commits(self) -> list[str]:
        """Returns the commits that it names in the words of `git revert`."""
        return list(dict.fromkeys(_REVERTS.findall(self.text)))[:MOST_REVERTED]

    @property
    def keeps_behaviour(self) -> bool:
        """Says whether the intent declares a refactor and nothing else."""
        return {each.kind for each in self.declarations} == {"refactor"}

    @property
    def is_about_a_hang(self) -> bool:
        return bool(_HANG.search(self.text))


def read_intent(messages: Iterable[str]) -> Intent:
    """Joins the messages into one intent, and finds what each of them declares."""
    texts = [message.strip().replace("\r\n", "\n") for message in messages if message.strip()]
    found = [declaration for text in texts for declaration in _declarations(text)]
    return Intent("\n\n".join(texts), tuple(dict.fromkeys(found)))


def _declarations(message: str) -> Iterator[Declaration]:
    """Yields what one commit message declares."""
    subject, _, body = message.partition("\n")
    if subject.startswith(("fixup!", "squash!", "Merge branch", "Merge remote")):
        return
    if subject.startswith("Merge pull request"):
        subject, _, body = body.strip().partition("\n")
    if subject.startswith('Revert "'):
        # The words in the quotes are those of the commit that is taken back.
        yield Declaration("removal", subject)
        return
    in_subject = list(_read_subject(subject))
    yield from in_subject
    # A body mostly explains, or lists the commits that were squashed. So only a paragraph that
    # opens with "Fixes ..." counts, and only if the subject has not declared a fix already.
    if not any(declaration.kind == "fix" for declaration in in_subject):
        for paragraph in body.strip().split("\n\n"):
            if re.match(r"(?:this |also )?fix(?:e[sd])?\s+[a-z]", paragraph, re.IGNORECASE):
                sentence = " ".join(paragraph.partition(". ")[0].split())
                yield from (each for each in _read_subject(sentence) if each.kind == "fix")


def _read_subject(subject: str) -> Iterator[Declaration]:
    """Yields what each clause of a subject line declares. A prefix applies to the first only."""
    subject = re.sub(r"\(\s*\)(?<!\w\(\))|\(#\d+\)", "", _CLOSES_TICKET.sub("", subject)).strip(
        " .,"
    )
    prefix_kind: Kind | None = None
    if opening := _OPENS_WITH_TICKET.match(subject):
        rest = subject[opening.end() :]
        is_upkeep = _ABOUT_PROSE.search(rest) or _DROPS_SPARE_CODE.match(rest)
        is_other_work = _kind(rest, None) in ("refactor", "feature") or is_upkeep
        subject = rest if is_other_work and not _MISBEHAVIOUR.search(rest) else subject
    if (prefix := _PREFIX.match(subject)) and prefix["type"].lower() in _KIND_OF_PREFIX:
        prefix_kind = _KIND_OF_PREFIX[prefix["type"].lower()]
        if prefix_kind is None or (prefix["scope"] or "").lower() in (
            "docs",
            "test",
            "tests",
            "ci",
        ):
            return
        subject = subject[prefix.end() :]
    for position, clause in enumerate(clauses(subject)):
        if _FIXES_REPORTS.fullmatch(clause) and _ABOUT_UPKEEP.search(subject):
            yield Declaration("refactor", clause)
        elif kind := _kind(clause, prefix_kind if position == 0 else None):
            yield Declaration(kind, clause)


def _kind(clause: str, prefix_kind: Kind | None) -> Kind | None:
    """Returns the kind of change that a clause declares, or None if it declares none."""
    action = re.sub(r"^(?:\[[^\]]*\]|[\w./-]+:)\s*", "", clause)
    says_fix = _FIX.search(clause) or _FIX_FIRST.match(action)
    if prefix_kind == "fix" or (prefix_kind is None and says_fix):
        spelt_out = clause if _FIX.search(clause) else "fix " + _FIX_FIRST.sub("", action).strip()
        if _FIXES_NO_PRODUCT_CODE.search(spelt_out):
            return "refactor" if _ABOUT_UPKEEP.search(clause) else None
        return None if _IN_UPKEEP.search(clause) else "fix"
    if TAKES_AWAY.match(action) and not re.match(r"move|replace", action, re.IGNORECASE):
        return "removal"
    if prefix_kind:
        return prefix_kind
    if KEEPS_BEHAVIOUR.search(clause) or _ABOUT_UPKEEP.search(clause):
        return "refactor"
    if _FEATURE.match(action):
        return (
            None if re.search(rf"^\w+ (?:\w+ ){{0,2}}(?:{_PROSE}|tests?)\b", action) else "feature"
        )
    return "change" if _CHANGE.match(action) else None
