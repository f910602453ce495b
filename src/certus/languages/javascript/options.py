"""Sorts a runner's arguments into options, each with its values, and the places that it tests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["node:test", "vitest", "jest", "mocha"]


@dataclass(frozen=True)
class _Dialect:
    """Patterns for the names of options: `-w`, or a long one in lower case with no dashes."""

    # Those that take no value. Any other takes the next word, unless that is an option.
    flags: str
    # Those that ours replace, that watch or rewrite files, or that choose tests by git's state.
    dropped: str
    # Those that take every word up to the next option.
    lists: str = ""


_DIALECTS: dict[Kind, _Dialect] = {
    "jest": _Dialect(
        flags=r"-[befiou]+|all|automock|bail|cache|changedfileswithancestor|ci|clear(cache|mocks)"
        r"|(collect)?coverage|colors?|debug|detect\w+|errorondeprecated|expand|findrelatedtests"
        r"|forceexit|injectglobals|json|lastcommit|logheapusage|nostacktrace|notify|only\w+"
        r"|passwithnotests|randomize|res(et|tore)(mocks|modules)|runinband|runtestsbypath|showseed"
        r"|silent|skipfilter|testlocationinresults|updatesnapshot|usestderr|verbose"
        r"|waitforunhandledrejections|watch(all|man)?|workerthreads",
        dropped=r"-[bfou]|bail|changed\w+|ci|\w*coverage\w*|forceexit|json|lastcommit|only\w+"
        r"|outputfile|passwithnotests|reporters|runtestsbypath|updatesnapshot|watch\w*",
        lists=r"\w+patterns|coveragereporters|(ignore|select)?projects|moduledirectories"
        r"|modulefileextensions|modulepaths|reporters|roots|setupfiles\w*|snapshotserializers"
        r"|test(match|pathpattern|regex)",
    ),
    "vitest": _Dialect(
        flags=r"-[uw]|allowonly|cache|clearscreen|color|coverage|dangerously\w+|disable\w+|dom"
        r"|expandsnapshotdiff|globals|hideskippedtests|includetasklocation|logheapusage|open"
        r"|passwithnotests|printconsoletrace|run|silent|threads|typecheck|ui|update|watch"
        r"|(.*\.)?(all|allow(external|js)|clean\w*|concurrent|enabled|fileparallelism|headless"
        r"|isolate|only|reportonfailure|requireassertions|shuffle(\.\w+)?|single\w+|skipfull)"
        r"|coverage\.thresholds\.(100|autoupdate|perfile)",
        dropped=r"-[uw]|bail|changed|coverage.*|open|outputfile.*|passwithnotests|reporters?|run"
        r"|ui|update|watch",
    ),
    "mocha": _Dialect(
        flags=r"-[AbcCGiSpw]|allowuncaught|asynconly|bail|checkleaks|colors?|diff|dryrun|exit|fail\w+"
        r"|forbid\w+|fulltrace|growl|inlinediffs|invert|parallel|pass\w+|recursive|sort|watch"
        r"|delay|experimental\w+|enablesourcemaps|exposegc|trace\w+|(no)?(deprecation|warnings)",
        dropped=r"-[bGjOpRw]|bail|growl|jobs|parallel|reporter\w*|watch\w*",
    ),
    # Node has many flags, and few options that take a value.
    "node:test": _Dialect(
        flags=r"(?!(-[Cr]|conditions|disablewarning|envfile\w*|import|(experimental)?loader"
        r"|require|tsconfig|unhandledrejections|watchpath|experimental(configfile|defaulttype)"
        r"|(experimental)?test(concurrency|coverage\w+|globalsetup|isolation|\w+pattern"
        r"|reporter\w*|rerunfailures|shard|timeout))$).*",
        dropped=r"test|\w*coverage\w*|testreporter\w*|testupdatesnapshots|watch\w*",
    ),
}
_VITEST_COMMANDS = ("run", "watch", "dev")


def sorted_out(kind: Kind, words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Splits a runner's arguments into the options to keep, and the places that it tests.

    An option that is dropped takes its values with it.
    """
    dialect, waiting = _DIALECTS[kind], [word for word in words if word != "--"]
    options: list[str] = []
    places: list[str] = []
    while waiting:
        word = waiting.pop(0)
        if not word.startswith("-"):
            # A variable such as `$@` stands for extra arguments, and certus gives none.
            places += [] if word.startswith("$") else [word]
            continue
        values = [waiting.pop(0) for _ in range(_count_values(dialect, word, waiting))]
        if not re.fullmatch(dialect.dropped, _name(word)):
            options += [word, *values]
    if kind == "vitest" and places and places[0] in _VITEST_COMMANDS:
        del places[0]
    return tuple(options), tuple(places)


def without_name_filter(options: Sequence[str]) -> list[str]:
    """Returns the options without Jest's or Vitest's `-t`, which cannot be given twice."""
    names = ("-t", "testnamepattern")
    return [
        word
        for before, word in zip(["", *options], options, strict=False)
        if _name(word) not in names and ("=" in before or _name(before) not in names)
    ]


def _name(word: str) -> str:
    """Returns an option's name in the form that a `_Dialect` matches."""
    name = word.partition("=")[0]
    return name.removeprefix("--no-").replace("-", "").lower() if name[:2] == "--" else name


def _count_values(dialect: _Dialect, word: str, following: Sequence[str]) -> int:
    """Returns how many of the following words are values of the option `word`."""
    most = next((at for at, each in enumerate(following) if each[:1] == "-"), len(following))
    name = _name(word)
    if re.fullmatch(dialect.lists, name):
        return most
    if not most or "=" in word or word.startswith("--no-") or re.match(r"-\w\d", word):
        return 0
    if re.fullmatch(dialect.flags, name):
        return int(bool(re.fullmatch(r"true|false|passed-only|\d+", following[0])))
    return 1
