"""`certus demo`: three changes whose tests pass, of which one is sound."""

import contextlib
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import click

from certus.core.errors import Blocked, UsageError
from certus.core.verdict.claim import Outcome
from certus.host.git import NO_USER_SETTINGS, git
from certus.stages import pipeline
from certus.stages.analysis.trigger import Request
from certus.surfaces.cli import options
from certus.surfaces.render.terminal import Terminal

_SOURCE = '''\
def split(cents, people):
    """Share a bill as evenly as whole cents allow."""
    if people < 1:
        raise ValueError("a bill needs someone to pay it")
    return [cents // people] * people


def payers(names):
    """Each name once, in the order that they sat down."""
    seen = []
    for name in names:
        if name not in seen:
            seen.append(name)
    return seen
'''
_TESTS = """\
import unittest

from bills import payers, split


class BillsTest(unittest.TestCase):
    def test_even_bill(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_nobody_pays(self):
        with self.assertRaises(ValueError):
            split(900, 0)

    def test_each_pays_once(self):
        self.assertEqual(payers(["a", "b", "a"]), ["a", "b"])
"""
_LOOP = _SOURCE[_SOURCE.index("    seen = []") :]
_BUG = "    return [cents // people] * people\n"
_FIX_MESSAGE = "Fix the cent that is lost when a bill is split"
_NEW_TEST = """
    def test_no_cent_is_lost(self):
        self.assertEqual(split({0}, 3), {1})
"""


@dataclass(frozen=True)
class _Change:
    """A branch of the demo, on which the source text `old` is replaced by `new`."""

    branch: str
    story: str
    message: str
    old: str
    new: str
    new_test: str
    expected: Outcome


_CHANGES = (
    _Change(
        "false-refactor",
        "A false refactor: a loop becomes one line.",
        "Simplify payers",
        _LOOP,
        "    return sorted(set(names))\n",
        "",
        Outcome.REFUTED,
    ),
    _Change(
        "true-fix",
        "A true fix: split(1000, 3) loses a cent, and it hands out those that are left over.",
        _FIX_MESSAGE,
        _BUG,
        "    share, left = divmod(cents, people)\n"
        "    return [share + (seat < left) for seat in range(people)]\n",
        _NEW_TEST.format(1000, [334, 333, 333]),
        Outcome.PROVED,
    ),
    _Change(
        "fake-fix",
        "A fake fix with the same message: it rewords the code, and tests a bill of 999.",
        _FIX_MESSAGE,
        _BUG,
        "    share, _ = divmod(cents, people)\n    return [share for _ in range(people)]\n",
        _NEW_TEST.format(999, [333, 333, 333]),
        Outcome.INCONCLUSIVE,
    ),
)


def run_demo(keep: Path | None) -> int:
    """Builds the repository, in `keep` or a temporary folder, and verifies each branch."""
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise UsageError(f"{keep} is not an empty folder", "name a new one with --keep")
    with contextlib.ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _build(folder)
        click.echo("Three branches of a small project. The tests pass on each of them.")
        for change in _CHANGES:
            click.echo(f"\n== {change.story}\n")
            click.echo(textwrap.indent(change.old, "-") + textwrap.indent(change.new, "+"))
            _git(folder, "switch", "--quiet", change.branch)
            with contextlib.chdir(folder), Terminal(sys.stdout) as terminal:
                verdict = pipeline.run(Request(settings=options.settings()), terminal)
                terminal.conclude(verdict)
            if verdict.verdict is not change.expected:
                raise Blocked(f"{change.branch} should be {change.expected}", "run: certus doctor")
    click.echo("\nOnly the true fix was accepted. Now run certus verify in a repository of yours.")
    click.echo(
        f"The demo's is in {keep}." if keep else "To look around the demo's, add --keep DIR."
    )
    return 0


def _git(folder: Path, *args: str) -> None:
    identity = ("-c", "user.name=certus", "-c", "user.email=certus@localhost")
    git(folder, *identity, *args, env=NO_USER_SETTINGS)


def _build(folder: Path) -> None:
    """Makes a repository with a main branch, and one branch for each change."""

    def commit(source: str, tests: str, message: str) -> None:
        (folder / "bills.py").write_text(source)
        (folder / "test_bills.py").write_text(tests)
        _git(folder, "add", "--all")
        _git(folder, "commit", "--quiet", "--message", message)

    folder.mkdir(parents=True, exist_ok=True)
    _git(folder, "init", "--quiet", "--initial-branch=main")
    commit(_SOURCE, _TESTS, "Split bills")
    for change in _CHANGES:
        _git(folder, "switch", "--quiet", "--create", change.branch, "main")
        commit(_SOURCE.replace(change.old, change.new), _TESTS + change.new_test, change.message)
