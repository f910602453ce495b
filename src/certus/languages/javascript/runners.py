"""Finds which runners a package's tests use, and builds the commands that make them report."""

import contextlib
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from pathlib import Path

from certus.core.change.recipe import Tests
from certus.languages.javascript.options import Kind, sorted_out, without_name_filter
from certus.languages.javascript.packages import Manifest, matches

PROBE = Path(__file__).with_name("probe")
# How many levels of scripts that run other scripts are followed. Real chains are short, and the
# limit ends one that runs itself.
MOST_SCRIPTS_DEEP = 4

_CALLS_A_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun|node --run)(?: run(?:-script)?)? ([\w:.-]+)")
# Where a simple command's own words end, and the shell's begin.
_REDIRECTION = re.compile(r"[\d&]?[<>].*|\|&?|&")
# Words that may come before the name of the program that runs the tests.
_WRAPPER = re.compile(r"\w+=.*|-.*|npx|nyc|c8|cross-env|env|dotenv|pnpm|yarn|exec")
# Commands that run tests, and leave no report that certus can read.
_OTHER_RUNNER = re.compile(
    r"(\S*/)?(ava|tape?|uvu|jasmine|qunit|karma|bats|pytest|wtr|web-test-runner|borp"
    r"|cucumber-js|cypress run|(playwright|bun|deno|ng|cargo|go|make) test"
    r"|(node|tsx|ts-node|sh|bash)( -\S+)* (\S*[/._-])?(test|spec)s?([/.]\S*)?)( .*)?"
)
# What `node --test` runs when it is given no file.
_RUN_BY_NODE = re.compile(r"(.*/)?(test/.*|test(-[^/]*)?|[^/]*[._-]test)\.[cm]?[jt]s")
# A file whose tests are about types, and which Vitest checks and does not run.
_OF_TYPES = re.compile(r"-d\.\w+$")
# Vitest has the compiler keep a file in Vitest's own folder, which is read-only here. This script
# stands in for the compiler, and leaves that option out.
CHECKER = """#!/bin/sh
for word; do
    shift
    case $word in
        --incremental | --tsBuildInfoFile | *.tsbuildinfo) ;;
        *) set -- "$@" "$word" ;;
    esac
done
exec "$(command -v vue-tsc || echo tsc)" "$@"
"""
# What stands for the folder of a twin's copy in the title of a test that prints its own path.
TWIN = "<twin>"
# A pattern that matches no test's name, so that Jest and Vitest list the tests and run none.
_NO_NAME = "^$^"


@dataclass(frozen=True)
class Runner:
    """One use of a test runner, as a package's script or the recipe starts it."""

    kind: Kind
    folder: str
    program: tuple[str, ...]
    options: tuple[str, ...]
    # The files, folders or patterns that its script names.
    places: tuple[str, ...]
    env: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"{self.kind} in {self.folder}" if self.folder else self.kind

    def _relative(self, paths: Sequence[str]) -> list[str]:
        own = [posixpath.relpath(path, self.folder or ".") for path in paths]
        # An old Vitest looks for the very text in each file's path, and so finds no `./`.
        return [e if self.kind == "vitest" and e[0] != "-" else f"./{e}" for e in own]

    def files_among(self, tests: Sequence[str]) -> list[str]:
        """Returns the test files that it may run. Its own settings may narrow them."""

        def is_run(path: str) -> bool:
            own = posixpath.relpath(path, self.folder or ".")
            if self.places:
                return any(_is_named(own, each, self.kind) for each in self.places)
            is_ours = self.kind != "node:test" or _RUN_BY_NODE.fullmatch(own)
            return bool(is_ours) and not own.startswith("../")

        return list(filter(is_run, tests))

    def command(
        self, files: Sequence[str] | None, report: Path, listing: bool, version: tuple[int, ...]
    ) -> list[str]:
        """Returns the command that runs these files and writes a JSON report to `report`.

        With None for `files`, it runs what its script does. With `listing`, Jest and Vitest only
        list the tests. `version` is the runner's.
        """
        named = list(self.places) if files is None else self._relative(files)
        if self.kind == "node:test":
            reporting = [
                f"--test-reporter={PROBE / 'reporter.mjs'}",
                f"--test-reporter-destination={report}",
            ]
            return [*self.program, *self.options, "--test", *reporting, *named]
        if self.kind == "mocha":
            reporting = ["--reporter", str(PROBE / "mocha.cjs"), "--no-bail", "--no-parallel"]
            return [*self.program, *named, *self.options, *reporting, "--exit"]
        ours = ["--passWithNoTests", f"--outputFile={report}"]
        if listing:
            ours.append(f"-t={_NO_NAME}")
        options = without_name_filter(self.options) if listing else self.options
        if self.kind == "vitest":
            ours += ["--reporter=json", f"--reporter={PROBE / 'unhandled.mjs'}"]
            # Vitest 0 takes "false" for a yes. Before 0.31 it has no `--bail`.
            ours += ["--coverage.enabled=false" if version >= (1,) else "--no-coverage"]
            ours += ["--bail=0"] if version >= (0, 31) else []
            # Checking types starts the compiler, which takes far longer than a few files of tests.
            if listing or (files is not None and not any(map(_OF_TYPES.search, files))):
                options = [each for each in options if not each.startswith("--typecheck")]
            elif "--typecheck" in options:
                options = [each for each in options if each != "--typecheck"]
                ours += [
                    "--typecheck.enabled",
                    f"--typecheck.checker={report.with_name('checker')}",
                ]
            return [*self.program, "run", *named, *options, *ours]
        ours += ["--json", "--ci", "--coverage=false", "--bail=0", "--no-watchman", "--forceExit"]
        patterns = named if files is None else [f"/{re.escape(each[2:])}$" for each in named]
        return [*self.program, *patterns, *options, *ours]

    def for_one(self, path: str, title: str) -> str:
        """Returns the command with which a person would run one test.

        An empty title stands for the whole file, and an empty path for the whole suite.
        """
        named = self._relative([path]) if path else self.places
        name = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", title.rpartition(" > ")[2])
        name = name.replace(f"{TWIN}/tree", ".*").replace(TWIN, ".*")
        words = [*self.program, *(["run"] if self.kind == "vitest" else []), *named]
        words += [*self.options, *(["-g" if self.kind == "mocha" else "-t", name] if title else [])]
        if self.kind == "node:test":
            words = [*self.program, *self.options, "--test", *named]
        settings = [f"{key}={shlex.quote(value)}" for key, value in self.env.items()]
        launcher = [] if words[0] == "node" else ["npx"]
        line = " ".join([*settings, *launcher, shlex.join(words)])
        return f"cd {shlex.quote(self.folder)} && {line}" if self.folder else line


def _is_named(path: str, place: str, kind: Kind) -> bool:
    """Says whether a runner of this kind, given `place` as an argument, would run a file."""
    if matches(place, path):
        return True
    if kind == "jest":
        with contextlib.suppress(re.error):
            return bool(re.search(place.removeprefix("./"), f"/{path}", re.IGNORECASE))
    if kind == "mocha":
        return path.startswith(posixpath.normpath(place) + "/") or matches(f"{place}.*", path)
    if kind != "node:test":
        return place.removeprefix("./").lower() in f"/{path}".lower()
    return path.startswith(posixpath.normpath(place) + "/") and bool(_RUN_BY_NODE.fullmatch(path))


def of_scripts(manifest: Manifest, tests: Sequence[str]) -> list[Runner]:
    """Gives every runner that the package's test script starts."""
    scripts = manifest.table("scripts")
    for name in sorted(scripts, key=lambda each: each != "test"):
        lines = _as_npm_runs(scripts, name) if re.fullmatch(r"test([:-]unit)?", name) else []
        if found := [each for w in lines if (each := _as_runner(w, manifest.folder, tests))]:
            return distinct(found)
    return []


def unknown_to_us(manifest: Manifest, tests: Sequence[str]) -> list[str]:
    """Gives the commands of the test script that run tests in a way that leaves no report."""
    return [
        shlex.join(words)
        for words in _as_npm_runs(manifest.table("scripts"), "test")
        if _OTHER_RUNNER.fullmatch(" ".join(dropwhile(_WRAPPER.fullmatch, words)))
        and not _as_runner(words, manifest.folder, tests)
    ]


def _as_npm_runs(scripts: Mapping[str, str], name: str) -> list[list[str]]:
    """Returns the commands of a script, with those of its `pre` and `post` scripts."""
    return [words for each in ("pre", "", "post") for words in commands(scripts, each + name)]


def distinct(runners: Sequence[Runner]) -> list[Runner]:
    """Returns the runners in order, without repeats."""
    return [each for at, each in enumerate(runners) if each not in runners[:at]]


def by_default(kind: Kind, folder: str) -> Runner:
    """Returns a runner of this kind with no options."""
    return Runner(kind, folder, (kind.partition(":")[0],), (), (), {})


def as_told(runner: Runner, told: Tests) -> Runner:
    """Returns the runner with the recipe's choice of runner, arguments and variables applied."""
    if told.runner in ("node:test", "vitest", "jest", "mocha") and told.runner != runner.kind:
        runner = by_default(told.runner, runner.folder)
    if told.args is not None:
        options, places = sorted_out(runner.kind, told.args)
        runner = replace(runner, options=options, places=places)
    return replace(runner, env={**runner.env, **told.env})


def commands(scripts: Mapping[str, str], name: str, depth: int = 0) -> Iterator[list[str]]:
    """Yields the words of each simple command in a script, and in the scripts that it runs."""
    for piece in re.split(r"&&|\|\||;", scripts.get(name, "")):
        called = _CALLS_A_SCRIPT.match(piece.strip())
        try:
            words = list(takewhile(lambda w: not _REDIRECTION.fullmatch(w), shlex.split(piece)))
        except ValueError:
            continue
        others = [called[1]] if called else []
        if words[:1] in (["run-s"], ["run-p"], ["npm-run-all"]):
            others = [each for each in scripts if any(matches(word, each) for word in words[1:])]
        yield words
        for other in others if depth < MOST_SCRIPTS_DEEP else ():
            yield from commands(scripts, other, depth + 1)


def _as_runner(words: Sequence[str], folder: str, tests: Sequence[str]) -> Runner | None:
    """Returns the runner that a command starts, or None if it runs no tests with one we know."""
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
        elif name in ("mocha", "_mocha", "ts-mocha") and _starts_a_command(words[:at]):
            found = "mocha", (name.removeprefix("_"),)
        elif name == "react-scripts" and "test" in rest[:1]:
            found, rest = ("jest", (name, "test")), rest[1:]
        elif word in ("node", "tsx") and ("--test" in rest or _is_lone_test(rest, folder, tests)):
            found = "node:test", (word,)
        else:
            continue
        options, places = sorted_out(found[0], rest)
        is_other_job = found[0] == "vitest" and places[:1] in (("bench",), ("typecheck",))
        return None if is_other_job else Runner(found[0], folder, found[1], options, places, env)
    return None


def _starts_a_command(before: Sequence[str]) -> bool:
    """Says whether the word after these is a program, and not the value of another's option."""
    return not before or bool(_WRAPPER.fullmatch(before[0])) or before[0] in ("node", "istanbul")


def _is_lone_test(words: Sequence[str], folder: str, tests: Sequence[str]) -> bool:
    """Says whether node is given just a test file, which `node --test` runs in the same way."""
    places = sorted_out("node:test", words)[1]
    is_last = len(places) == 1 and places[0] == words[-1]
    return is_last and posixpath.normpath(posixpath.join(folder, places[0])) in tests
