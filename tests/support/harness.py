"""Real repositories, and the real command run on them."""

import contextlib
import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from certus.host.budget import Clock
from certus.host.git import Repository
from certus.host.sandbox import Sandbox
from certus.host.storage.folders import scratch_folder
from certus.host.workspace import Workspace
from certus.languages.protocol import TestRequest
from certus.stages.analysis.analyze import analyze
from certus.stages.analysis.index import index
from certus.stages.analysis.trigger import Request, trigger
from support import brief_certus, forks

CERTUS = [sys.executable, "-m", "certus"]

# `split(1000, 3)` loses a cent. Nothing is built and no party is huge, which keeps a run short.
BILLS = {
    "bills.py": """
        def split(cents, people):
            if people < 1 or people > 50:
                raise ValueError("nobody pays")
            return [cents // people] * people
        """,
    "test_bills.py": """
        import pytest

        from bills import split


        def test_even_bill():
            assert split(900, 3) == [300, 300, 300]


        def test_nobody_pays():
            with pytest.raises(ValueError):
                split(900, 0)
        """,
}
BUG = "return [cents // people] * people"
FIX = "return [(cents + seat) // people for seat in range(people)]"
NO_FIX = "return people * [cents // people]"
FIX_TEST = """
    def test_no_cent_is_lost():
        assert sum(split(1000, 3)) == 1000
    """
FIX_MESSAGE = "Fix the lost cent"


def _as_cases(text):
    def case(match):
        body = textwrap.indent(match[2], "    ").replace("pytest.raises", "self.assertRaises")
        return (
            f"class {match[1].title()}(unittest.TestCase):\n    def test_{match[1]}(self):\n{body}"
        )

    cases = re.sub(r"^def test_(\w+)\(\):\n((?: .*\n)+)", case, text, flags=re.MULTILINE)
    return cases if cases == text else "import unittest\n" + cases.replace("import pytest\n", "")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @cached_property
    def json(self):
        assert self.out.startswith("{"), f"exit {self.code}: {self.err}"
        return json.loads(self.out)

    @property
    def verdict(self):
        return self.json["verdict"]

    def claim(self, kind):
        (found,) = [claim for claim in self.json["claims"] if claim["kind"] == kind]
        return found

    def findings(self, kind):
        return [finding for finding in self.json["findings"] if finding["kind"] == kind]

    def expect(self, verdict, change_class=None):
        """On a mismatch, the failure says what each claim came to."""
        # A run with no claims is inconclusive, which a test might take for its answer.
        assert self.json["claims"] or self.json["left_out"] or verdict != "inconclusive"
        story = [self.json["reason"]] + [
            f"{claim['id']}: {claim['outcome']}: {claim['reason']} {claim['shown']}"
            for claim in self.json["claims"]
        ]
        assert self.verdict == verdict, "\n".join([f"{self.verdict}, not {verdict}", *story])
        assert change_class in (None, self.json["class"]), self.json["rule"]
        return self


def certus(*args, cwd=None, env=None, cuts=None):
    args, env = list(map(str, args)), {**os.environ, **(env or {})}
    result = Result(*forks.run((cuts or brief_certus.Cuts()).main, ["certus", *args], cwd, env))
    assert "Traceback (most recent call last)" not in result.err, result.err
    return result


@contextlib.contextmanager
def twins_of(repo):
    triggered = trigger(Repository(repo.path), Request(repo=repo.path))
    (project,) = index(triggered).projects.values()
    with scratch_folder() as scratch:
        workspace = Workspace(
            triggered.trees, Sandbox.detect(), Clock(600), scratch, lambda event: None
        )
        yield project.install(workspace)


@contextlib.contextmanager
def installed(repo):
    """Gives a function that runs one side's tests, which is much quicker than a whole run."""
    with twins_of(repo) as twins:

        def run(side, **asked):
            request = TestRequest(**{"seconds_per_test": 60, **asked})
            return twins.run_tests(side, request, 0, lambda done, total: None)

        yield run


def names(tests):
    return {test.rpartition("::")[2] for test in tests}


class Repo:
    def __init__(self, path, init=True):
        self.path = path
        self.cuts = brief_certus.Cuts()
        # Whether tests are written out for unittest, which starts in a quarter of pytest's time.
        self.quick = False
        if init:
            path.mkdir(parents=True)
            self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *args, check=True):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        command = ["git", "-C", str(self.path), *identity, *map(str, args)]
        return subprocess.run(command, check=check, capture_output=True, text=True).stdout.strip()

    def _text(self, name, content):
        text = textwrap.dedent(content).removeprefix("\n")
        return _as_cases(text) if self.quick and Path(name).name.startswith("test_") else text

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(
                    content if isinstance(content, bytes) else self._text(name, content).encode()
                )
        return self

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert text.count(old) == 1, f"{name} holds {old!r} {text.count(old)} times"
        (self.path / name).write_text(text.replace(old, new))
        return self

    def append(self, name, content):
        with (self.path / name).open("a") as file:
            file.write("\n\n" + self._text(name, content))
        return self

    def commit(self, message, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self

    def with_bills(self):
        return self.commit("Split bills", BILLS)

    def fix(self, source="bills.py", tests="test_bills.py", code=FIX):
        """Mend the bug and add its test, without committing."""
        return self.edit(source, BUG, code).append(tests, FIX_TEST)

    def only(self, *parts):
        """Later runs make just these kinds of claim and these attacks."""
        self.cuts = self.cuts.only(*parts)
        return self

    def without(self, *parts):
        self.cuts = self.cuts.without(*parts)
        return self

    def certus(self, *args, env=None):
        return certus(*args, cwd=self.path, env=env, cuts=self.cuts)

    def verify(self, *args, env=None):
        return self.certus("verify", "--json", *args, env=env)

    def analyze(self, change_class=None):
        """The first three stages, which run none of the project's code."""
        triggered = trigger(Repository(self.path), Request(repo=self.path))
        return analyze(triggered, index(triggered), change_class)
