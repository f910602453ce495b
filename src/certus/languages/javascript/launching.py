"""Runs a project's test runners, each time in a copy of a twin that nothing else is using."""

import contextlib
import json
import os
import posixpath
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from certus.core.change.symbols import Role
from certus.core.errors import Blocked
from certus.core.evidence.test_runs import Red, Why
from certus.core.values import Side, digest
from certus.host import checkouts, toolchains
from certus.host.once import Once
from certus.host.process import Exit
from certus.host.sandbox import SandboxSpec
from certus.host.storage.folders import remove
from certus.host.workspace import Workspace
from certus.languages.javascript import built_files, rewriting, syntax
from certus.languages.javascript.built_files import Build
from certus.languages.javascript.install import Installed, Node
from certus.languages.javascript.node_project import NodeProject
from certus.languages.javascript.packages import RUNNER_KEYS, Manifest
from certus.languages.javascript.report import Report
from certus.languages.javascript.runners import CHECKER, PROBE, TWIN, Runner
from certus.languages.protocol import TestRequest
from certus.languages.report_suite import gist, left_in, other_side

# The shell's exit status for a program that does not exist.
_NOT_FOUND = 127
# How the names of compilers' caches begin. They stay in a copy's /tmp from one start to the next.
_KEPT_CACHES = ("jest_", "node-compile-cache", "babel-cache")


@dataclass(frozen=True)
class Twin:
    """One side of a JavaScript project, checked out and installed."""

    workspace: Workspace
    project: NodeProject
    side: Side
    node: Node
    # Its own dependencies, then those of the other side, whose tests it must be able to run.
    installed: Sequence[Installed]
    checkout: Path
    # The folders of finished copies. Runners cache compiled files by their path, so folders are
    # used again, on this side only.
    _idle: SimpleQueue[Path] = field(default_factory=SimpleQueue)
    # Each version of the source is built once in a run.
    _builds: Once[Build] = field(default_factory=Once)
    _stamps: dict[tuple[str, str], int] = field(default_factory=dict)

    @contextlib.contextmanager
    def copy(self) -> Iterator[Path]:
        """Yields a folder with a fresh copy of the checkout in `tree`, and an empty `out`."""
        try:
            folder = self._idle.get_nowait()
        except Empty:
            folder = self.workspace.new_folder()
        for each in [*folder.glob("tmp/*"), *(folder / name for name in ("out", "home"))]:
            if not each.name.startswith(_KEPT_CACHES):
                remove(each)
        (folder / "out").mkdir()
        with (
            self.workspace.store.copy(self.checkout / "tree", folder / "tree"),
            self._named_plainly(folder) as named,
        ):
            for installed in self.installed:
                installed.link(named / "tree", self.project.folders)
            yield named
        self._idle.put(folder)

    @contextlib.contextmanager
    def _named_plainly(self, folder: Path) -> Iterator[Path]:
        """Yields the path by which a folder is to be known, here and in the sandbox.

        Vitest before 1.0 finds no test below a folder called `.cache`, as ours usually is. So it
        gets the path of a link, which the sandbox mounts as a real folder.
        """
        if not (self._version_of("vitest")[:1] == (0,) and self.workspace.sandbox.bwrap):
            yield folder
            return
        with tempfile.TemporaryDirectory(prefix="certus-") as outside:
            (link := Path(outside, folder.name)).symlink_to(folder)
            yield link

    def sandbox_spec(
        self,
        folder: Path,
        cwd: str,
        env: Mapping[str, str] | None = None,
        network: bool = False,
        readable: Sequence[Path] = (),
    ) -> SandboxSpec:
        """Returns the sandbox for a command in the copy at `folder`."""
        places = (cwd, self.project.root)
        settings = toolchains.network() if network else {}
        return SandboxSpec(
            folder=folder,
            cwd=folder / "tree" / cwd,
            readable=[
                *(PROBE, *self.node.folders, *toolchains.files_named(settings)),
                *(path for each in self.installed for path in each.readable),
                *readable,
            ],
            writable=[folder / "tree", folder / "out"],
            programs=[
                *(folder / "tree" / each / "node_modules/.bin" for each in places),
                *(*self.installed[0].programs, self.node.program.parent),
            ],
            env={
                "CI": "true",
                "NO_COLOR": "1",
                "NODE_COMPILE_CACHE": "/tmp/node-compile-cache",
                "BABEL_CACHE_PATH": "/tmp/babel-cache.json",
                "npm_config_manage_package_manager_versions": "false",
                **settings,
                **(self.project.recipe.env or {}),
                **(env or {}),
            },
            network=network,
        )

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        cwd: str,
        seconds: float,
        env: Mapping[str, str] | None = None,
        network: bool = False,
        readable: Sequence[Path] = (),
    ) -> Exit:
        """Runs a command in the sandbox, in the copy at `folder`, for at most `seconds`."""
        spec, end = (
            self.sandbox_spec(folder, cwd, env, network, readable),
            time.monotonic() + seconds,
        )
        return self.workspace.sandbox.run(
            command, spec, self.workspace.clock, lambda: time.monotonic() < end
        )

    def script(self, name: str, folder: Path, manifest: Manifest) -> Exit:
        """Runs one of the scripts of a package.json."""
        command = ["/bin/sh", "-c", manifest.table("scripts")[name]]
        return self.run(command, folder, manifest.folder, self.workspace.clock.budget / 4)

    def _write(self, tree: Path, path: str, content: bytes) -> None:
        """Replaces a file. The same content gets the same time, by which Babel knows a file."""
        checkouts.replace(tree, path, content)
        stamp = self._stamps.setdefault((path, digest(content)), time.time_ns())
        os.utime(tree / path, ns=(stamp, stamp))

    def _run_build(self, folder: Path) -> Red | None:
        """Runs the scripts that must come before the tests, and returns the first failure."""
        for manifest, name in self.project.builds(self.side):
            if (done := self.script(name, folder, manifest)).code != 0:
                error = gist(f"`{name}` failed: {done.last_words()}", folder)
                return Red(why=Why.EXCEPTION, error=error, command=f"npm run {name}")
        return None

    def own_build(self) -> Build | None:
        """Returns the build of this side as it was committed, or None if it needs none."""
        if not self.project.builds(self.side):
            return None
        return self._builds("as committed", self._build_a_copy)

    def _build_a_copy(self) -> Build:
        with self.copy() as folder:
            return self._build_in(folder)

    def _build_in(self, folder: Path) -> Build:
        return built_files.kept(
            folder / "tree", partial(self._run_build, folder), self.workspace.new_folder()
        )

    def _build_for(
        self, request: TestRequest, replaced: Mapping[str, bytes], plants: bool, folder: Path
    ) -> Red | None:
        """Gives a copy the built files that its tests need, and returns the build's failure.

        The copy is built afresh only if it differs from the commit in what goes into a build, and
        the requested tests may load the result.
        """
        if not (build := self.own_build()):
            return None
        tests = set(self.project.test_files)
        if build.compiles(tests) and (plants or request.overlay.paths or replaced):
            return self._run_build(folder)
        sources = tuple(sorted((p, each) for p, each in replaced.items() if p not in tests))
        if sources and self._may_load(request, build):
            build = self._builds(sources, partial(self._build_in, folder))
        build.put_into(folder / "tree", sparing=replaced if build is self.own_build() else ())
        return build.failure

    def _may_load(self, request: TestRequest, build: Build) -> bool:
        if request.files is None:
            return True
        own, other = self.workspace.trees[self.side], self.workspace.trees[other_side(self.side)]
        tests = {path: other if path in request.overlay.paths else own for path in request.files}
        names = [str(each.data.get("name")) for each in self.project.manifests(self.side)]
        return built_files.may_load(tests, own, build.paths, names)

    def launch(
        self,
        request: TestRequest,
        edits: Mapping[str, bytes] | None = None,
        targets: Mapping[str, tuple[str, str]] | None = None,
        plants: bool = False,
        recording: Mapping[str, object] | None = None,
    ) -> Report:
        """Runs the requested tests in a fresh copy, and returns their report.

        `edits` are files to put in place of the twin's. `targets` says, for each test, which call
        gets a wrong result and in which mode. With `plants`, a failure is planted in each test of
        the requested files. `recording` is the request for `probe/recorder.cjs`.
        """
        project, is_mixed = self.project, bool(request.overlay.paths or request.overlay.inline)
        tests_of = other_side(self.side) if is_mixed else self.side
        with self.copy() as folder:
            tree = folder / "tree"
            report = Report(folder, self._lacking(request.absent) if is_mixed else ())
            self._overlay(tree, request, report)
            rewritten = self._traced(request, targets is not None) if request.trace else {}
            replaced = {**rewritten, **(edits or {})}
            for path, source in replaced.items():
                self._write(tree, path, source)
            tests = [p for p in project.test_files if (tree / p).is_file()]
            for path in set(tests).intersection(request.files or ()) if plants else ():
                checkouts.replace(tree, path, rewriting.planted(path, left_in(tree, path) or b""))
            # The request that `probe/preload.cjs` reads.
            asked = {
                "trace": str(folder / "out/trace"),
                "traces": request.trace or bool(recording),
                "recording": recording,
                "tree": str(tree),
                "tests": [str(tree / path) for path in tests],
                "files": [
                    str(tree / p) for p in request.watch_files if not syntax.CODE.fullmatch(p)
                ],
                "targets": {
                    f"{tree}/{test.replace(TWIN, str(folder))}": each
                    for test, each in (targets or {}).items()
                },
            }
            (folder / "out/asked").write_text(json.dumps(asked))
            if failure := self._build_for(request, replaced, plants, folder):
                report.tally.uncollected[""] = failure
            for runner in project.runners(tests_of) if not report.tally.uncollected else ():
                self._start(runner, runner.files_among(tests), request, report)
            report.tally.left_out |= project.left_out()
            report.take_trace()
        return report

    def _start(
        self, runner: Runner, own: Sequence[str], request: TestRequest, report: Report
    ) -> None:
        """Runs one runner on those of its `own` files that are requested, and adds to `report`."""
        folder = report.folder
        files = [path for path in own if request.files is None or path in request.files]
        # The other runners know best what the whole suite is, even where no file looks like a test.
        knows_best = runner.kind != "node:test" or (runner.places and not files)
        named = None if request.files is None and knows_best else files
        if named == []:
            return
        output, unhandled = (
            checkouts.make_room(folder, f"out/{n}") for n in ("report", "unhandled")
        )
        (checker := checkouts.make_room(folder, "out/checker")).write_text(CHECKER)
        checker.chmod(0o755)
        preload = json.dumps(str(PROBE / "preload.cjs"))
        options = f"{runner.env.get('NODE_OPTIONS', '')} --require {preload}"
        env = {**runner.env, "NODE_OPTIONS": options, "CERTUS_ASKED": str(folder / "out/asked")}
        env |= {"CERTUS_UNHANDLED": str(unhandled), "CERTUS_REPORT": str(output)}
        env["CERTUS_OPTIONS"] = json.dumps(runner.options)
        command = runner.command(named, output, request.list_only, self._version_of(runner.kind))
        most = self.workspace.clock.budget / 3
        seconds = min(request.seconds_per_test * len(files), most) or most
        done = self.run(command, folder, runner.folder, seconds, env)
        if report.take(left_in(folder / "out", "report") or b"", runner):
            report.take_unhandled(left_in(folder / "out", "unhandled") or b"", runner)
            said = gist(_first_error(done), folder)
            report.tally.ended(runner.name, done.code, said, runner.for_one("", ""))
            return
        if done.code == _NOT_FOUND:
            raise Blocked(
                f"{runner.program[0]} runs the tests, and is not installed",
                f"add it to the devDependencies of {posixpath.join(runner.folder, 'package.json')}",
            )
        files = files or [""]
        red = Red(
            why=Why.EXCEPTION,
            error=gist(_first_error(done), folder),
            command=runner.for_one(files[0], ""),
        )
        if done.code is None:
            red = red.model_copy(update={"why": Why.TIMEOUT, "error": "it did not finish in time"})
        # Among several files, it is not known which is to blame.
        if done.code is not None or len(files) == 1:
            report.tally.uncollected |= dict.fromkeys(files, red)
        else:
            report.tally.finished = False
        report.tally.ended(runner.name, done.code, red.error, runner.for_one("", ""))

    def _version_of(self, package: str) -> tuple[int, ...]:
        """Returns the major and minor number of an installed package, or nothing."""
        versions = (e.version for own in self.installed for e in own.packages if e.name == package)
        return tuple(map(int, re.findall(r"\d+", next(versions, ""))[:2]))

    def written_in(self, path: str, request: TestRequest) -> list[str]:
        """Returns the tests of a file whose titles are written out in it, and not computed."""
        tree = self.workspace.trees[
            other_side(self.side) if path in request.overlay.paths else self.side
        ]
        return [test for each in self.project.index(tree, [path]).values() for test in each.tests]

    def _lacking(self, words: Sequence[str]) -> set[str]:
        """Returns those of these names that this side lacks.

        Names that the other side merely imports for its own use are left out.
        """
        own, other = (
            self.project.symbols_naming(self.workspace.trees[side], words)
            for side in (self.side, other_side(self.side))
        )
        offered = {each.short for each in other if each.kind != "import" or each.public}
        imported = {each.short for each in other} - offered
        return set(words) - {each.short for each in own} - imported

    def _overlay(self, tree: Path, request: TestRequest, report: Report) -> None:
        """Puts the other side's tests and runner settings into a copy.

        The tests lose their imports of what this side lacks, so that their files still load.
        """
        own, other = self.workspace.trees[self.side], self.workspace.trees[other_side(self.side)]
        checkouts.overlay(tree, other, request.overlay.paths)
        lacking = {path for path in self.project.having(Role.SOURCE, other) if path not in own}
        tests = set(self.project.test_files)
        for path, source in checkouts.as_checked_out(other, request.overlay.paths).items():
            if path not in tests:
                continue
            self._write(tree, path, rewriting.stubbed(path, source, report.absent, lacking, other))
            imported = rewriting.imported_from(path, source, lacking, other)
            report.absent = {*report.absent, *imported}
        for path in request.overlay.inline:
            ours, theirs = (Manifest(each, posixpath.dirname(path)).data for each in (own, other))
            merged = {key: value for key, value in ours.items() if key not in RUNNER_KEYS}
            merged |= {key: value for key, value in theirs.items() if key in RUNNER_KEYS}
            checkouts.replace(tree, path, json.dumps(merged).encode())

    def _traced(self, request: TestRequest, falsifies: bool) -> dict[str, bytes]:
        """Returns every source file, rewritten to tell the probe what it runs."""
        tree = self.workspace.trees[self.side]
        return {
            path: self.project.traced(
                path, source, tuple(e for e in request.watch if e.path == path), falsifies
            )
            for path, source in tree.read_all(self.project.having(Role.SOURCE, tree)).items()
        }


def _first_error(done: Exit) -> str:
    """Returns the first line of a process's output that names an error, or else its last lines."""
    errors = [line for line in done.output.splitlines() if "Error" in line]
    return errors[0] if errors else done.last_words()
