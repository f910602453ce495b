"""Runs a recipe's test command, and reads the JUnit file that it leaves."""

import posixpath
import re
import shutil
import time
from pathlib import Path

from certus.core.errors import Blocked
from certus.core.evidence.test_runs import Red, TestRun, Why
from certus.core.values import SIDES, Side
from certus.core.verdict.verdict import ProjectEnvironment
from certus.host import checkouts, toolchains
from certus.host.process import Exit
from certus.host.sandbox import SandboxSpec
from certus.host.storage.folders import remove
from certus.host.workspace import Workspace
from certus.languages.command import junit
from certus.languages.parsed_project import StaticProject
from certus.languages.protocol import TestRequest
from certus.languages.report_suite import Suite, Tally, gist, left_in, other_side

# The shell's exit status for a program that does not exist.
_NOT_FOUND = 127


class CommandSuite(Suite):
    """The twins of a project that is installed and tested by the commands of its recipe."""

    # Fewer than usual, since each repeat runs the whole suite.
    REPEATS = 1

    def __init__(self, project: StaticProject, workspace: Workspace) -> None:
        recipe = project.recipe
        assert recipe.test.command and recipe.test.junit
        self._workspace, self._command = workspace, recipe.test.command
        self._report = posixpath.join(project.root, recipe.test.junit)
        words = re.findall(
            r"(?<![\w./-])[\w-]+", " ".join([*recipe.install.commands, self._command])
        )
        self._programs = [Path(found).resolve() for found in map(shutil.which, words) if found]
        self._pair = {side: workspace.new_folder() for side in SIDES}
        findings = [
            f
            for side in SIDES
            for f in checkouts.prepare(workspace, side, self._pair[side], recipe)
        ]
        environment = ProjectEnvironment(
            root=project.root or ".",
            interpreter="as the recipe has it",
            runner=self._command,
            installer="; ".join(recipe.install.commands) or "none",
        )
        super().__init__(project, environment, list(dict.fromkeys(findings)))
        for folder in self._pair.values():
            for command in recipe.install.commands:
                if (done := self._shell(command, folder, None)).code != 0:
                    raise Blocked(
                        f"the recipe's command `{command}` failed: {done.last_words()}",
                        "correct `install.commands` in the recipe",
                    )

    def _shell(self, command: str, folder: Path, seconds: float | None) -> Exit:
        """Runs a command in the sandbox, at the project's root in `folder`.

        `seconds` is None for a command that installs, which gets the network and the whole budget.
        """
        recipe, network = self._project.recipe, toolchains.network() if seconds is None else {}
        spec = SandboxSpec(
            folder=folder,
            cwd=folder / "tree" / self._project.root,
            readable=[
                *(each for program in self._programs for each in toolchains.folders_of(program)),
                *toolchains.files_named(network),
            ],
            writable=[folder / "tree"],
            programs=list(dict.fromkeys(each.parent for each in self._programs)),
            env={**network, **(recipe.env or {}), **recipe.test.env},
            network=seconds is None,
        )
        end = time.monotonic() + (seconds or self._workspace.clock.budget)
        return self._workspace.sandbox.run(
            ["/bin/sh", "-c", command], spec, self._workspace.clock, lambda: time.monotonic() < end
        )

    def widened(self, request: TestRequest) -> TestRequest:
        absent = request.absent if request.overlay.paths else ()
        return TestRequest(
            overlay=request.overlay, absent=absent, seconds_per_test=request.seconds_per_test
        )

    def execute(self, side: Side, request: TestRequest) -> TestRun:
        folder = self._workspace.new_folder()
        shutil.copytree(self._pair[side] / "home", folder / "home", symlinks=True)
        with self._workspace.store.copy(self._pair[side] / "tree", folder / "tree"):
            other = self._workspace.trees[other_side(side)]
            checkouts.overlay(folder / "tree", other, request.overlay.paths)
            # A report that was committed, or left by installing, is not this run's.
            remove(checkouts.make_room(folder / "tree", self._report))
            done = self._shell(self._command, folder, self._workspace.clock.budget / 4)
            report = left_in(folder / "tree", self._report)
        remove(folder)
        said, tally = gist(done.last_words(), folder), Tally(finished=done.code is not None)
        if done.code == _NOT_FOUND and side == "base" and not request.overlay.paths:
            raise Blocked(
                f"the recipe's test command needs a program that is not installed: {said}",
                "install it, or correct `test.command` in the recipe",
            )
        try:
            junit.read(report or b"", tally, request.absent, folder)
            fault = f"{self._report} holds no test" if not tally.statuses else None
        except ValueError as error:
            fault = f"{self._report} is not JUnit XML ({error})" if report else "it left no report"
        if not fault:
            tally.ended("the recipe's test command", done.code, said, self._command)
        if done.code is None:
            tally.uncollected[""] = Red(why=Why.TIMEOUT, error="the tests did not finish in time")
        elif fault or tally.complaints:
            # Most likely they did not compile, which can show only that something is new.
            why = Why.MISSING if request.overlay.paths else Why.EXCEPTION
            reason = f"{fault or f'it ended with {done.code}'}: {said}".rstrip(": ")
            tally.uncollected[""] = Red(why=why, error=reason)
        for failures in (tally.reds, tally.uncollected):
            failures |= {
                t: red.model_copy(update={"command": self._command}) for t, red in failures.items()
            }
        return tally.as_run()
