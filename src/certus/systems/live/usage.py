"""Reads a command's own `--help`, as argparse, click and Typer print it, to learn its arguments."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from certus.core.evidence.traffic import SCRATCH, Invocation

# Subcommands whose help is read. Each costs a start of the program.
MOST_SUBCOMMANDS = 8
_FILE, _TEXT = f"{SCRATCH}/given.txt", "Two pens\n12\n"
_FLAG = re.compile(r"(?<![\w-])(--[a-z][\w-]*)(?:(?:[ =]| +-\w +| +(?=[A-Z<\[]))(\S+))?")
_VALUE = re.compile(r"<?[A-Z][A-Z_]+>?,?|[A-Z],?|<[\w-]+>|[\[{<][\w-]+([|,][\w-]+)+[\]}>],?")
_OF_THE_PARSER = ("--help", "--version", "--install-completion", "--show-completion")


@dataclass(frozen=True)
class Usage:
    """What one command or subcommand takes. `words` call it, as in `("notes", "add")`."""

    words: tuple[str, ...]
    # A sample for each positional argument.
    arguments: tuple[str, ...]
    # Each flag, with a sample for its value if it takes one.
    flags: tuple[tuple[str, ...], ...]

    def call(self, *more: str) -> Invocation:
        argv = (*self.words, *more, *self.arguments)
        return Invocation(argv=argv, files={_FILE: _TEXT} if _FILE in argv else {}, stdin=_TEXT)


def usages(
    name: str, help_of: Callable[[Sequence[str]], str], is_near: Callable[[str], bool]
) -> Iterator[Usage]:
    """Yields the usage of a command or, if it has subcommands, of those nearest to the change.

    `help_of` runs a command line and gives what it printed. A command that prints no help is left
    out.
    """
    text = help_of([name, "--help"])
    subcommands = sorted(_subcommands(text), key=lambda each: not is_near(each))
    for each in subcommands[:MOST_SUBCOMMANDS]:
        if own := help_of([name, each, "--help"]):
            yield _read((name, each), own)
    if text and not subcommands:
        yield _read((name,), text)


def _subcommands(text: str) -> list[str]:
    if listed := re.search(r"\{([\w,-]+)\}\s+\.\.\.", text):
        return listed[1].split(",")
    section = re.split(r"(?m)^\W*Commands\b.*$", text, maxsplit=1)[1:]
    return re.findall(r"(?m)^(?:  |│ )([a-z][\w-]*)", "".join(section))


def _read(words: tuple[str, ...], text: str) -> Usage:
    flags: dict[str, list[str]] = {}
    for flag, value in _FLAG.findall(text):
        if flag not in _OF_THE_PARSER and not flags.get(flag):
            value = value.rstrip("]") if value[:1] != "[" else value
            flags[flag] = _samples(value) if _VALUE.fullmatch(value) else []
    line = re.search(r"(?is)usage: +(.*?)(\n\s*\n|\Z)", text)
    required = re.sub(
        r"\[[^\[\]]*(\[[^\]]*\][^\[\]]*)*\]|--?\w\S* \S+", "", line[1] if line else ""
    )
    arguments = (_samples(each)[0] for each in required.split()[len(words) :] if each != "...")
    forms: list[tuple[str, ...]] = []
    for flag, values in flags.items():
        forms += [(flag, each) for each in values] if values else [(flag,)]
    return Usage(words, tuple(arguments), tuple(forms))


def _samples(placeholder: str) -> list[str]:
    """Returns values for a placeholder such as `FILE`, `INTEGER` or `{csv,json}`."""
    if len(choices := re.findall(r"[\w-]+", placeholder)) > 1:
        return choices
    return [_FILE] if re.search(r"(?i)file|path|src|source|input", placeholder) else ["3"]
