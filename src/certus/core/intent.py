"""What the author says a change does, read from commit messages and `--intent`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

Kind = Literal["fix", "feature", "removal", "refactor", "change"]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{pattern})(?![\w-])", re.IGNORECASE)


_PREFIX = re.compile(r"(?P<type>[A-Za-z]+)(?:\((?P<scope>[^)]*)\))?!?:\s*")
_TICKET = r"(?:(?:issue|bug|ticket|gh)[ -]?#?\d+|[\w./-]*#\d+|[A-Z]{2,}-\d+|https?://\S+)"
_TICKET_ONLY = _words(
    rf"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?\s*{_TICKET}(?=\s*(?:$|[).,;]))"
)
_CLAUSE = re.compile(
    r";|\.\s+|(?:,|\band\b|\balso\b)\s+(?=(?:fix|add|remove|drop|simplify|refactor|tidy|rename)\b)",
    re.IGNORECASE,
)
_FIX = _words(r"(?:bug|hot)?fix(?:e[sd]|ing)?(?![ -](?:width|size|point|length))|repair(?:s|ed)?")
_FIX_FIRST = re.compile(r"(?:correct(?:s|ed)?|resolve[sd]?|mend|bug)\b", re.IGNORECASE)
_FEATURE = re.compile(r"(?:add|implement|introduc|expos|support|new)(?:e|e?[sd]|ing)?\b", re.I)
_REMOVAL = _words(
    r"remov(?:e[sd]?|al|ing)|drop(?:s|ped)?|delet(?:e[sd]?|ing)|retire[sd]?|revert(?:s|ed)?"
    r"|renam(?:e[sd]?|ing)|replace[sd]?|move[sd]?"
)
_SWEEPING = _words(r"deprecat\w+|obsolete|legacy|unused|dead|revert(?:s|ed)?")
_REFACTOR = _words(
    r"refactor\w*|simplif\w+|tid(?:y|ied)|clean(?:ed)?[ -]?ups?|speed(?:s)?[ -]?up|optimi[sz]\w+"
    r"|faster|restructur\w+|reorgani[sz]\w+|reformat\w*|moderni[sz]\w+|inline|extract"
)
_CHANGE = re.compile(
    r"(?:avoid|prevent|handle|allow|accept|reject|raise|ensure|stop|don't|do not|no longer"
    r"|respect|honou?r|preserve|restore|restrict|deprecate)s?\b",
    re.IGNORECASE,
)
_UPKEEP = (
    r"lint\w*|mypy|pyright|flake8|ruff|pylint|pep ?8|pre-commit|typing|type[ -](?:hint|check)\w*"
    r"|(?:type )?annotations?|(?:code )?style"
)
_PROSE = (
    r"typos?|spelling|grammar|wording|docs?|docstrings?|documentation|readme|changelog"
    r"|review(?: comments?| feedback)?|nits?"
)
_ABOUT_UPKEEP = _words(_UPKEEP)
# These words also occur in true fixes ("Fix parsing of comments"), so they count only as the
# thing that is fixed: straight after the verb, or at most one word later.
_NOT_PRODUCT = re.compile(
    r"\bfix\w*:?\s+(?:(?:an?|the|some|more|another|few)\s+)*(?:"
    rf"(?:(?!(?:of|in|for|with|on|when)\b)\S+[\s/]+)?(?:{_UPKEEP}|{_PROSE}|tests?|ci)\b"
    r"|(?:comments?|formatting|build|imports? order|whitespace)\W*$)"
    rf"|\b(?:{_UPKEEP}|{_PROSE}|tests?|ci)\s+fix(?:es)?\b"
    r"|\b(?:in|to) (?:the )?(?:docs|docstrings?|documentation|readme|changelog|tests)\W*$",
    re.IGNORECASE,
)
_MISBEHAVIOUR = _words(
    r"crash\w*|bugs?|hangs?|leaks?|regression|overflow|race|deadlock|exceptions?|traceback"
    r"|vulnerabilit\w+|injection|off-by-one|\w+Error|when"
)
_RESHAPING = _words(
    r"mov(?:e[sd]?|ing)|(?:re)?order\w*|swap\w*|keyword-only|positional\w*|requir\w+|mandatory"
    r"|breaking|signature"
)
_DEAD = _words(r"dead|unused|unreachable|redundant|duplicated?|never (?:runs?|called|used|reached)")
_HANG = _words(r"hang(?:s|ing)?|(?:infinite|endless)\w* (?:loop\w*|recursion)|for ?ever|deadlock")
_WILDCARD = _words(r"any(?:thing)?|every(?:thing)?|wild ?cards?|matchers?|universal")
_CODE = re.compile(
    r"`([A-Za-z_][\w.]*)(?:\(\))?`|\b([A-Za-z_][\w.]*)\(\)|(?<![\w/.-])(\w*[a-z]_\w+)\b(?![./-]\w)"
)
_TYPES: dict[str, Kind | None] = {
    **dict.fromkeys(["fix", "bugfix", "hotfix", "bug"], "fix"),
    **dict.fromkeys(["feat", "feature", "enh"], "feature"),
    **dict.fromkeys(["refactor", "perf", "style", "lint", "typing"], "refactor"),
    **dict.fromkeys(["doc", "docs", "test", "tests", "tst", "ci", "build"], None),
}


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    text: str

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[A-Za-z_]\w+", self.text))

    @property
    def names(self) -> list[str]:
        """The words that are written as code."""
        return ["".join(groups).rpartition(".")[2] for groups in _CODE.findall(self.text)]

    @property
    def describes_misbehaviour(self) -> bool:
        return bool(_MISBEHAVIOUR.search(self.text))


@dataclass(frozen=True)
class Intent:
    text: str
    declarations: tuple[Declaration, ...]

    def of(self, kind: Kind) -> list[Declaration]:
        return [each for each in self.declarations if each.kind == kind]

    def mentions(self, name: str) -> bool:
        return bool(_spelt(name).search(self.text))

    def reshapes(self, *names: str) -> bool:
        """Whether it says that a parameter, or its function, is called differently now."""
        return any(
            _RESHAPING.search(paragraph) and _spelt(name).search(paragraph)
            for paragraph in self.text.split("\n\n")
            for name in names
        )

    @property
    def errors(self) -> tuple[str, ...]:
        """The exceptions that its fixes name."""
        words = {word for each in self.of("fix") for word in each.words}
        return tuple(sorted(word for word in words if re.fullmatch(r"[A-Z]\w*Error", word)))

    @property
    def keeps_behaviour(self) -> bool:
        return {each.kind for each in self.declarations} == {"refactor"}

    @property
    def drops_dead_code(self) -> bool:
        return bool(_DEAD.search(self.text))

    @property
    def is_about_a_hang(self) -> bool:
        return bool(_HANG.search(self.text))

    @property
    def is_about_wildcards(self) -> bool:
        return bool(_WILDCARD.search(self.text))

    def removes(self, *names: str) -> bool:
        """Whether it says that something which goes by one of these names is taken away."""
        if any(_SWEEPING.search(each.text) and _is_sweeping(each) for each in self.of("removal")):
            return True
        return any(
            _REMOVAL.search(clause) and _spelt(name).search(clause)
            for paragraph in self.text.split("\n\n")
            for clause in _CLAUSE.split(paragraph)
            for name in names
            if name
        )


def _spelt(name: str) -> re.Pattern[str]:
    parts = [re.escape(part) for part in name.split("_") if part]
    return re.compile(rf"(?<![^\W_]){'[_ -]'.join(parts or ['_'])}s?(?!\w)", re.IGNORECASE)


def _is_sweeping(removal: Declaration) -> bool:
    """ "Remove deprecated functions" covers names it does not list; "unused import" does not."""
    if removal.text.lower().startswith("revert"):
        return True
    return not removal.names and not re.search(
        r"\b(import|variable|comment|test)s?\b", removal.text
    )


def read_intent(messages: Iterable[str]) -> Intent:
    texts = [message.strip().replace("\r\n", "\n") for message in messages if message.strip()]
    found = [declaration for text in texts for declaration in _declarations(text)]
    return Intent("\n\n".join(texts), tuple(dict.fromkeys(found)))


def _declarations(message: str) -> Iterator[Declaration]:
    subject, _, body = message.partition("\n")
    if subject.startswith(("fixup!", "squash!", "Merge branch", "Merge remote")):
        return
    if subject.startswith("Merge pull request"):
        subject, _, body = body.strip().partition("\n")
    said = list(_read_subject(subject))
    yield from said
    # A body explains, or lists the commits that were squashed. It declares only with a
    # paragraph that opens "Fixes ...", and not under a subject that already says so.
    if not any(declaration.kind == "fix" for declaration in said):
        for paragraph in body.strip().split("\n\n"):
            if re.match(r"(?:this |also )?fix(?:e[sd])?\s+[a-z]", paragraph, re.IGNORECASE):
                sentence = " ".join(paragraph.partition(". ")[0].split())
                yield from (each for each in _read_subject(sentence) if each.kind == "fix")


def _read_subject(subject: str) -> Iterator[Declaration]:
    subject = re.sub(r"\(\s*\)(?<!\w\(\))|\(#\d+\)", "", _TICKET_ONLY.sub("", subject)).strip(" .,")
    typed: Kind | None = None
    if (prefix := _PREFIX.match(subject)) and prefix["type"].lower() in _TYPES:
        typed = _TYPES[prefix["type"].lower()]
        if typed is None or (prefix["scope"] or "").lower() in ("docs", "test", "tests", "ci"):
            return
        subject = subject[prefix.end() :]
    for position, clause in enumerate(_CLAUSE.split(subject)):
        text = clause.strip()
        if text and (kind := _kind(text, typed if position == 0 else None)):
            yield Declaration(kind, text)


def _kind(clause: str, typed: Kind | None) -> Kind | None:
    action = re.sub(r"^(?:\[[^\]]*\]|[\w./-]+:)\s*", "", clause)
    says_fix = _FIX.search(clause) or _FIX_FIRST.match(action)
    if typed == "fix" or (typed is None and says_fix):
        spelt_out = clause if _FIX.search(clause) else "fix " + _FIX_FIRST.sub("", action).strip()
        if _NOT_PRODUCT.search(spelt_out):
            return "refactor" if _ABOUT_UPKEEP.search(clause) else None
        return "fix"
    if _REMOVAL.match(action) and not re.match(r"move|replace", action, re.IGNORECASE):
        return "removal"
    if typed:
        return typed
    if _REFACTOR.search(clause) or _ABOUT_UPKEEP.search(clause):
        return "refactor"
    if _FEATURE.match(action):
        return (
            None if re.search(rf"^\w+ (?:\w+ ){{0,2}}(?:{_PROSE}|tests?)\b", action) else "feature"
        )
    return "change" if _CHANGE.match(action) else None
