"""Which runner a package's tests use, and how it is started so that it reports."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from certus.core.recipe import Tests
from certus.languages.javascript.packages import Manifest, matches

PROBE = Path(__file__).with_name("probe")
MOST_SCRIPTS_DEEP = 4
Kind = Literal["node:test", "vitest", "jest"]

_CALLS_A_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun|node --run)(?: run(?:-script)?)? ([\w:.-]+)")
_TAKES_A_VALUE = re.compile(
    r"-[cr]|--(config|env|environment|project|root|rootDir|dir|import|require|loader|pool"
    r"|experimental-loader|conditions|exclude|setupFiles\w*|testPathIgnorePatterns)"
)
# Ours replace these.
_DROPPED_WITH_VALUE = re.compile(r"--(reporters?|outputFile\S*|test-reporter(-destination)?|bail)")
_DROPPED = re.compile(
    rf"run|watch|--|--test|-w|--(watch\w*|ui|json|u|update\w*|test-update-snapshots|changed|\S*[cC]overage\S*)"
    rf"(=.*)?|-u|{_DROPPED_WITH_VALUE.pattern}=.*"
)
# What `node --test` runs when it is given no file.
_RUN_BY_NODE = re.compile(r"(.*/)?(test/.*|test(-[^/]*)?|[^/]*[._-]test)\.[cm]?[jt]s")
_NO_NAME = "^$^"


@dataclass(frozen=True)
class Runner:
    kind: Kind
    folder: str
    program: tuple[str, ...]
    options: tuple[str, ...]
    # The files, folders or patterns that its script names.
    places: tuple[str, ...]
    env: Mapping[str, str]

    def _relative(self, paths: Sequence[str]) -> list[str]:
        return [f"./{posixpath.relpath(path, self.folder or '.')}" for path in paths]

    def files_among(self, tests: Sequence[str]) -> list[str]:
        """Those that it may run. Jest and Vitest narrow them further by their settings."""

        def is_run(path: str) -> bool:
            own = posixpath.relpath(path, self.folder or ".")
            if self.places:
                return any(_is_named(own, each, self.kind) for each in self.places)
            is_ours = self.kind != "node:test" or _RUN_BY_NODE.fullmatch(own)
            return bool(is_ours) and not own.startswith("../")

        return list(filter(is_run, tests))

    def command(self, files: Sequence[str] | None, report: Path, listing: bool) -> list[str]:
        named = list(self.places) if files is None else self._relative(files)
        if self.kind == "node:test":
            reporting = [
                f"--test-reporter={PROBE / 'reporter.mjs'}",
                f"--test-reporter-destination={report}",
            ]
            return [*self.program, *self.options, "--test", *reporting, *named]
        ours = ["--passWithNoTests", f"--outputFile={report}", *[f"-t={_NO_NAME}"] * listing]
        if self.kind == "vitest":
            ours += ["--reporter=json", "--coverage.enabled=false", "--bail=0"]
            return [*self.program, "run", *named, *self.options, *ours]
        ours += ["--json", "--ci", "--coverage=false", "--bail=0", "--no-watchman", "--forceExit"]
        patterns = named if files is None else [f"/{re.escape(each[2:])}$" for each in named]
        return [*self.program, *patterns, *self.options, *ours]

    def for_one(self, path: str, title: str) -> str:
        """As a person would run it."""
        name = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", title.rpartition(" > ")[2])
        words = [*self.program, *["run"] * (self.kind == "vitest"), *self._relative([path])]
        words += [*self.options, *["-t", name] * bool(title)]
        if self.kind == "node:test":
            words = [*self.program, *self.options, "--test", *self._relative([path])]
        settings = [f"{key}={shlex.quote(value)}" for key, value in self.env.items()]
        line = " ".join([*settings, *["npx"] * (words[0] != "node"), shlex.join(words)])
        return f"cd {shlex.quote(self.folder)} && {line}" if self.folder else line


def _is_named(path: str, place: str, kind: Kind) -> bool:
    if matches(place, path):
        return True
    if kind != "node:test":
        return place.removeprefix("./") in path
    return path.startswith(posixpath.normpath(place) + "/") and bool(_RUN_BY_NODE.fullmatch(path))


def of_scripts(manifest: Manifest, tests: Sequence[str]) -> Runner | None:
    scripts = manifest.table("scripts")
    for name in sorted(scripts, key=lambda each: each != "test"):
        for words in commands(scripts, name) if re.fullmatch(r"test([:-]unit)?", name) else ():
            if runner := _as_runner(words, manifest.folder, tests):
                return runner
    return None


def by_default(kind: Kind, folder: str) -> Runner:
    return Runner(kind, folder, (kind.partition(":")[0],), (), (), {})


def as_told(runner: Runner, told: Tests, tests: Sequence[str]) -> Runner:
    if told.runner in ("node:test", "vitest", "jest") and told.runner != runner.kind:
        runner = by_default(told.runner, runner.folder)
    if told.args is not None:
        options, places = _sorted_out(told.args, runner.folder, tests)
        runner = replace(runner, options=options, places=places)
    return replace(runner, env={**runner.env, **told.env})


def commands(scripts: Mapping[str, str], name: str, depth: int = 0) -> Iterator[list[str]]:
    """The simple commands of a script, and of the scripts that it runs."""
    for piece in re.split(r"&&|\|\||;", scripts.get(name, "")):
        called = _CALLS_A_SCRIPT.match(piece.strip())
        try:
            words = shlex.split(piece)
        except ValueError:
            continue
        others = [called[1]] if called else []
        if words[:1] in (["run-s"], ["run-p"], ["npm-run-all"]):
            others = [each for each in scripts if any(matches(word, each) for word in words[1:])]
        yield words
        for other in others if depth < MOST_SCRIPTS_DEEP else ():
            yield from commands(scripts, other, depth + 1)


def _as_runner(words: Sequence[str], folder: str, tests: Sequence[str]) -> Runner | None:
    settings = (word.partition("=") for word in words if re.match(r"[A-Z_][A-Z\d_]*=", word))
    env = {name: value for name, _, value in settings}
    for at, word in enumerate(words):
        name, rest = posixpath.basename(word).partition(".")[0], words[at + 1 :]
        found: tuple[Kind, tuple[str, ...]]
        if name in ("vitest", "jest"):
            found = "vitest" if name == "vitest" else "jest", (name,)
            # As in `node --experimental-vm-modules node_modules/jest/bin/jest.js`.
            if flags := [each for each in words[:at] if each.startswith("--experimental")]:
                env["NODE_OPTIONS"] = " ".join([env.get("NODE_OPTIONS", ""), *flags])
        elif name == "react-scripts" and "test" in rest[:1]:
            found, rest = ("jest", (name, "test")), rest[1:]
        elif word in ("node", "tsx") and "--test" in rest:
            found = "node:test", (word,)
        else:
            continue
        return Runner(found[0], folder, found[1], *_sorted_out(rest, folder, tests), env)
    return None


def _sorted_out(
    words: Sequence[str], folder: str, tests: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Into options and places."""
    options, places = [], []
    for before, word in zip(["", *words], words, strict=False):
        is_value = not word.startswith("-")
        if _DROPPED.fullmatch(word) or _DROPPED_WITH_VALUE.fullmatch(before if is_value else word):
            continue
        start = posixpath.normpath(posixpath.join(folder, word))
        is_place = "*" in word or any(path.startswith(start) for path in tests)
        if is_value and is_place and not _TAKES_A_VALUE.fullmatch(before):
            places.append(word)
        else:
            options.append(word)
    return tuple(options), tuple(places)
