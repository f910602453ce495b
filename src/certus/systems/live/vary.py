"""Makes calls near a given one: with other values, parts left out, and parts added."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from random import Random
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pydantic import JsonValue

from certus.core.evidence.traffic import SCRATCH, Call, Invocation, Request, Visit
from certus.systems.http.form_bodies import Pairs, fields_of, is_form, with_fields
from certus.systems.http.json_bodies import JSON, nodes, parsed, replaced
from certus.systems.live.usage import Usage

# Quoted words of the changed code that are used. Each is tried in every text of a call.
MOST_WORDS = 12
# Numbers of the changed code that are used. Each is tried three ways in every number of a call.
MOST_NUMBERS = 6
# Things that are stored before a read, to fill more than a usual page of results.
MOST_REPEATS = 30
# A number of the changed code is tried as the length of a text if it is below this, so that
# requests stay small.
LONGEST = 5000
# Values from answers that one request is tried with. Each costs a visit to both systems.
MOST_RETURNED = 24
# The fields by which one route's answer usually names what another route takes.
_NAMING = re.compile(r"(^|_)(id|slug|key|code|name)$", re.IGNORECASE)
_WORD = re.compile(r"""(?<!["'\w])["']([\w .@-]{1,30})["'](?!["'])""")
_NUMBER = re.compile(r"(?<![\w.])\d{1,9}(?![\w.])")
# A text that nearly any trimming, escaping or change of letter case alters. Its first word is rare
# enough to tell the variants that hold it.
_AWKWARD_WORD = "MiX"
_AWKWARD = f" {_AWKWARD_WORD}<b>é&\"'%_ "


@dataclass(frozen=True)
class Constants:
    """The quoted words and the numbers of the changed code, the nearest to the change first."""

    words: Sequence[str] = ()
    numbers: Sequence[int] = ()
    identifiers: frozenset[str] = frozenset()
    # What the commands that lead to that code say that they take.
    usages: Sequence[Usage] = ()

    @classmethod
    def of(cls, source: str) -> "Constants":
        words, numbers = (list(dict.fromkeys(each.findall(source))) for each in (_WORD, _NUMBER))
        whole = [int(each) for each in numbers[:MOST_NUMBERS]]
        return cls(words[:MOST_WORDS], whole, frozenset(re.findall(r"\w+", source)))

    def names_in(self, word: str) -> bool:
        """Whether the changed code has a name for this flag or subcommand, as `dry_run`."""
        return word.strip("-").replace("-", "_") in self.identifiers

    @property
    def names(self) -> list[str]:
        """The words that could be the name of a field or a parameter."""
        return [each for each in self.words if each.isidentifier()]

    def near_number(self, number: int | float) -> list[int | float]:
        """Returns numbers to try in place of this one."""
        edges = [each + step for each in self.numbers for step in (0, 1, -1)]
        return [*dict.fromkeys([0, -1, number + 1, number - 1, 1, *edges, 99999])]

    def near_text(self, text: str) -> list[str]:
        """Returns texts to try in place of this one."""
        if re.fullmatch(r"-?\d{1,15}", text):
            return [*map(str, self.near_number(int(text))), "", "x"]
        lengths = [n + step for n in self.numbers if 1 < n < LONGEST for step in (0, 1)]
        own = ["", " ", f" {text} ", text.swapcase(), text[:-1], "é漢", _AWKWARD, text * 40]
        own.append(f"{text} and more")
        return [*dict.fromkeys([*own, *self.words, *("x" * each for each in lengths)])]

    def near_lines(self, text: str) -> list[str]:
        """Returns contents to try in place of those of a file, or of standard input."""
        layouts = ["", text * 2, text.rstrip("\n"), text.replace("\n", "\r\n"), f"\n {text}\n"]
        return [*layouts, text.swapcase(), *(f"{text}{e}\n" for e in ("é漢", *self.words[:4]))]


def _of_pairs(pairs: Pairs, constants: Constants, adding: bool) -> Iterator[Pairs]:
    """Yields variants of a query or a form: with one field dropped, changed or perhaps added."""
    for position, (name, value) in enumerate(pairs):
        before, after = pairs[:position], pairs[position + 1 :]
        yield before + after
        yield from ([*before, (name, each), *after] for each in constants.near_text(value))
    for name in constants.names if adding else ():
        if name not in dict(pairs):
            yield from ([*pairs, (name, each)] for each in ("2", "a"))


def _of_document(document: JsonValue, constants: Constants) -> Iterator[tuple[JsonValue, bool]]:
    """Yields variants of a JSON body, each with whether it may have a wrong type in it."""
    for place, value in nodes(document):
        near: list[JsonValue] = []
        if isinstance(value, bool):
            near += [not value]
        elif isinstance(value, int | float):
            near += constants.near_number(value)
        elif isinstance(value, str):
            near += constants.near_text(value)
        elif isinstance(value, list):
            near += [[], value * 2, value[::-1]]
        elif isinstance(value, dict):
            near += [{k: v for k, v in value.items() if k != name} for name in value]
        yield from ((replaced(document, place, each), False) for each in near if each != value)
        odd: list[JsonValue] = [None, 7 if isinstance(value, str) else "x"] if place else []
        if isinstance(value, dict):
            odd += [{**value, name: "a"} for name in constants.names if name not in value]
        yield from ((replaced(document, place, each), True) for each in odd)


def _of_request(request: Request, constants: Constants) -> Iterator[tuple[Call, bool]]:
    """Yields variants of a request, each with whether it may have a wrong type in it."""

    def having(**parts: object) -> Request:
        return request.model_copy(update=parts)

    path, mark, query = request.target.partition("?")
    segments = path.split("/")
    for position, segment in enumerate(segments):
        is_last = position == len(segments) - 1 > 1
        for each in constants.near_text(segment) if segment.isdigit() or is_last else ():
            changed = "/".join([*segments[:position], quote(each, ""), *segments[position + 1 :]])
            yield having(target=changed + mark + query), False
    for pairs in _of_pairs(parse_qsl(query, True), constants, request.method == "GET"):
        yield having(target=f"{path}?{urlencode(pairs)}" if pairs else path), False
    if is_form(request):
        for pairs in _of_pairs(fields_of(request), constants, adding=True):
            yield with_fields(request, pairs), False
    elif request.headers.get("content-type", "").startswith(JSON):
        for document, mistyped in _of_document(parsed(request.body), constants):
            yield having(body=json.dumps(document)), mistyped
    for name in sorted(request.headers.keys() - {"content-type", "accept", "referer", "cookie"}):
        # With a status of 401, the client adds no token of its own.
        headers = {k: v for k, v in request.headers.items() if k != name}
        yield having(headers=headers, status=401, answer=""), False


def _of_invocation(call: Invocation, constants: Constants) -> Iterator[tuple[Call, bool]]:
    """Yields variants of a command's arguments, files and input. None counts as mistyped."""

    def having(**parts: object) -> tuple[Call, bool]:
        return call.model_copy(update=parts), False

    argv = call.argv
    own = [each for each in constants.usages if argv[: len(each.words)] == each.words]
    # A misspelt subcommand would reach nothing.
    first = max((len(each.words) for each in own), default=1)
    for position, word in enumerate(argv[first:], first):
        near = [] if word.startswith("-") or SCRATCH in word else constants.near_text(word)
        for each in [(), *((each,) for each in near)]:
            yield having(argv=(*argv[:position], *each, *argv[position + 1 :]))
    flags: list[tuple[str, ...]] = [(each,) for each in constants.words if each.startswith("--")]
    flags += (flag for each in own for flag in each.flags)
    yield from (having(argv=(*argv, *each)) for each in flags if each[0] not in argv)
    for path, text in call.files.items():
        yield from (having(files={**call.files, path: e}) for e in constants.near_lines(text))
    yield from (having(stdin=each) for each in constants.near_lines(call.stdin) if call.stdin)


def writes(call: Call) -> bool:
    """Whether a call may change what is stored."""
    return not isinstance(call, Request) or call.method not in ("GET", "HEAD", "OPTIONS")


def rearranged(visit: Visit, last: int, constants: Constants) -> Iterator[Visit]:
    """Yields visits that make the call at `last` in other circumstances.

    It is made alone, twice, by a stranger, and after more things have been stored.
    """
    earlier, call = visit.calls[:last], visit.calls[last]

    def having(*calls: Call, logged_in: bool = visit.logged_in) -> Visit:
        return visit.model_copy(update={"calls": calls, "varied": True, "logged_in": logged_in})

    yield having(call)
    yield having(*earlier, call, call)
    yield having(*earlier, call, logged_in=False)
    storing = [each for each in earlier if writes(each) and isinstance(each, Request)]
    for count in (2, MOST_REPEATS) if storing else ():
        texts = [each for each, mistyped in _of_request(storing[-1], constants) if not mistyped]
        yield having(*earlier, *[*texts[::3], *storing[-1:] * count][:count], call)


def values_in(answers: Iterable[str]) -> dict[str, list[str]]:
    """Returns the short texts and the integers in JSON answers, by the name of their field."""
    found: dict[str, dict[str, None]] = {}
    for answer in answers:
        for place, value in nodes(parsed(answer)):
            if type(value) in (str, int) and re.fullmatch(r"[^/\n]{1,80}", str(value)):
                name = next((each for each in reversed(place) if isinstance(each, str)), "")
                found.setdefault(name, {})[str(value)] = None
    return {name: list(values) for name, values in found.items()}


def fed(visit: Visit, last: int, returned: Mapping[str, Sequence[str]]) -> Iterator[Visit]:
    """Yields visits in which one parameter of the request at `last` is a value a route returned."""
    request = visit.calls[last]
    if not isinstance(request, Request):
        return

    def others(name: str, own: str, may_guess: bool) -> list[str]:
        alike = [each for field, each in returned.items() if field == name or own in each]
        guessed = [each for field, each in returned.items() if may_guess and _NAMING.search(field)]
        values = (value for each in alike or guessed for value in each)
        return [each for each in values if each != own and each.isdigit() == own.isdigit()]

    path, mark, query = request.target.partition("?")
    segments, pairs = path.split("/"), parse_qsl(query, True)
    targets = [
        "/".join([*segments[:at], quote(each, "", errors="replace"), *segments[at + 1 :]])
        + f"{mark}{query}"
        for at, segment in enumerate(segments[2:], 2)
        for each in others("/", unquote(segment), at == len(segments) - 1)
        if segment
    ]
    targets += [
        f"{path}?{urlencode([*pairs[:at], (name, each), *pairs[at + 1 :]], errors='replace')}"
        for at, (name, value) in enumerate(pairs)
        for each in others(name, value, False)
    ]
    for target in list(dict.fromkeys(targets))[:MOST_RETURNED]:
        calls = (*visit.calls[:last], request.model_copy(update={"target": target}))
        yield visit.model_copy(update={"calls": calls, "varied": True})


def varied(visit: Visit, last: int, constants: Constants, rng: Random) -> list[Visit]:
    """Returns visits with one call varied: that at `last`, or one that stores what it may read.

    They are shuffled, since only the first few will be made. So that no field is left to chance,
    every second one of those gives another text an awkward value.
    """
    near = list(_every_variant(visit, last, constants))
    rng.shuffle(near)
    awkward = [each for each in near if _AWKWARD_WORD in repr(each.calls)]
    others = [each for each in near if _AWKWARD_WORD not in repr(each.calls)]
    return list(filter(None, chain(*zip_longest(awkward, others))))


def _every_variant(visit: Visit, last: int, constants: Constants) -> Iterator[Visit]:
    calls = visit.calls[: last + 1]
    for position in [*[i for i in range(last) if writes(calls[i])][-2:], last]:
        call = calls[position]
        near: Iterator[tuple[Call, bool]] = iter(())
        if isinstance(call, Request):
            near = _of_request(call, constants)
        elif isinstance(call, Invocation):
            near = _of_invocation(call, constants)
        for each, mistyped in near:
            changed = (*calls[:position], each, *calls[position + 1 :])
            update = {"calls": changed, "varied": True, "mistyped": mistyped or visit.mistyped}
            yield visit.model_copy(update=update)
