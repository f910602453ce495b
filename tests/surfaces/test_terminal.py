"""What `certus verify` and `certus demo` print, on a terminal and into a pipe."""

import contextlib
import os
import pty
import subprocess

import pytest
from support.brief_certus import Cuts
from support.harness import CERTUS, FIX_MESSAGE, NO_FIX, certus

ESCAPE = "\x1b"


def on_a_terminal(repo, **env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    seen = b""
    with subprocess.Popen([*CERTUS, "verify"], cwd=repo.path, env=env, stdout=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    return seen.decode()


@pytest.mark.any_runner
def test_terminal_shows_progress_and_keeps_the_changes_text_as_text(bills):
    seen = on_a_terminal(bills.fix().commit(f"{FIX_MESSAGE} {ESCAPE}]0;title\a"))
    order = [seen.index(text) for text in ("BASE ", "Class D", "execute", "✓ proved", " PROVED ")]
    assert order == sorted(order)
    assert f"{ESCAPE}[32m" in seen
    assert f"{ESCAPE}]0" not in seen
    assert r"\x1b]0" in bills.certus("show").out


@pytest.mark.any_runner
def test_output_is_plain_under_no_color(bills):
    seen = on_a_terminal(bills.commit("Explain", {"README.md": "# Bills\n"}), NO_COLOR="1")
    assert ESCAPE not in seen and "PROVED" in seen


@pytest.mark.only("fix", "new-tests")
def test_output_is_plain_when_piped(bills):
    bills.fix(code=NO_FIX).commit(FIX_MESSAGE)
    seen = (result := bills.certus("verify")).out
    assert result.err.count("] ✗ refuted new-tests: test_bills.py::test_no_cent_is_lost") == 1
    base, head = (bills.git("rev-parse", "--short=10", each) for each in ("HEAD~1", "HEAD"))
    assert ESCAPE not in seen
    assert base in seen.splitlines()[0] and head in seen.splitlines()[0]
    assert "REFUTED: test_bills.py::test_no_cent_is_lost fails on HEAD" in seen
    assert "next: python -m pytest test_bills.py::test_no_cent_is_lost" in seen


def test_demo_accepts_only_the_true_fix(tmp_path):
    result = certus("demo", cwd=tmp_path, cuts=Cuts(search="full"))
    assert result.code == 0, result.err
    verdicts = [line.partition(":")[0] for line in result.out.splitlines() if line[:6].isupper()]
    assert [each for each in verdicts if each.isalpha()] == ["REFUTED", "PROVED", "INCONCLUSIVE"]
    assert list(tmp_path.iterdir()) == []
