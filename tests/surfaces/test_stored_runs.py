"""Stored runs in a terminal, as Markdown and as JUnit XML, and their removal."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.harness import BUG, FIX, certus
from support.verdicts import HOSTILE, SAMPLES, false_refactor, hostile, resigned, true_fix

from certus.core.errors import NotAuthentic
from certus.core.verdict.claim import Outcome
from certus.core.verdict.verdict import Verdict
from certus.host.storage import keys
from certus.host.storage.cleanup import sweep_cache
from certus.host.storage.folders import scratch_folder
from certus.host.storage.runs import StoredRun
from certus.stages.verdict.stored_run import OpenedRun
from certus.surfaces.render.markdown import as_markdown, next_step, prose

pytestmark = [pytest.mark.any_runner, pytest.mark.only("refactor", "fix")]


def test_runs_are_listed_shown_and_explained(repo):
    first = true_fix(repo).verify().expect("proved").json
    second = repo.edit("bills.py", FIX, BUG).verify("--intent", "Tidy split").expect("refuted").json
    latest, earlier = repo.certus("runs").out.splitlines()
    assert latest.split()[:3] == [second["run"], "refuted", "E"] and "Tidy split" in latest
    assert earlier.startswith(first["run"])
    assert [each["verdict"] for each in repo.certus("runs", "--json").json["runs"]] == [
        "refuted",
        "proved",
    ]
    assert repo.certus("show", first["run"], "--json").json == first
    assert f"REFUTED: {second['reason']}" in repo.certus("show").out
    told = repo.certus("explain", first["run"], "fix").out
    assert "frontier function: bills.split" in told and "--class LETTER" in told
    assert re.search("on BASE it fails: AssertionError.*; on HEAD it passes", told)
    assert "reached the change" in repo.certus("explain", "refactor").out
    missing = repo.certus("explain", "refactr")
    assert (missing.code, "did you mean refactor?" in missing.err) == (2, True)


def test_a_damaged_run_hides_no_other(repo):
    run = false_refactor(repo).verify().json["run"]
    damaged = repo.path / ".git/certus/runs/20990101-000000-aaaaaa"
    damaged.mkdir()
    (damaged / "verdict.json").write_text("{")
    listed = repo.certus("runs")
    assert run in listed.out and "damaged" in listed.err
    assert repo.certus("show").code == 2


@pytest.mark.parametrize("command", ["show", "explain", "report"])
def test_an_edited_verdict_is_not_shown(tmp_path, command):
    run = shutil.copytree(SAMPLES / "1/run", tmp_path / "run")
    result = certus(command, run)
    assert (result.code, "no key of this machine signed" in result.err) == (0, True)
    verdict = json.loads((run / "verdict.json").read_text())
    (run / "verdict.json").write_text(json.dumps(verdict | {"reason": "all is well"}))
    result = certus(command, run)
    assert (result.code, result.out, "not what was signed" in result.err) == (1, "", True)


def test_an_edited_verdict_is_not_shown_even_if_its_envelope_matches(tmp_path):
    run = shutil.copytree(SAMPLES / "2/run", tmp_path / "run")
    verdict, envelope = json.loads((run / "verdict.json").read_text()), run / "verdict.dsse.json"
    key = keys.signing_key("reduced")
    assert OpenedRun(StoredRun(resigned(run, verdict, key))).is_signed_here
    signatures = json.loads(envelope.read_text())["signatures"]
    resigned(run, verdict | {"verdict": "proved"}, key)
    envelope.write_text(json.dumps(json.loads(envelope.read_text()) | {"signatures": signatures}))
    with pytest.raises(NotAuthentic, match="altered after it was signed"):
        OpenedRun(StoredRun(run))


@pytest.mark.thorough
def test_gc_keeps_the_latest_runs_whole(repo):
    false_refactor(repo).verify()
    kept = repo.write({"notes.md": "Unsaved"}).verify("--base", "HEAD~1").json["run"]
    assert "Would remove 1 run" in repo.certus("gc", "--keep", 1, "--dry-run").out
    assert len(repo.certus("runs").out.splitlines()) == 2
    assert "Removed 1 run" in repo.certus("gc", "--keep", 1, "--cache-size", 10**6).out
    assert [each.name for each in (repo.path / ".git/certus/runs").iterdir()] == [kept]
    assert repo.certus("replay").code == 0


def test_the_cache_loses_what_was_used_longest_ago_and_never_during_a_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    entries = [tmp_path / "certus/environments" / name for name in ("used", "old", "new")]
    for each in entries:
        each.mkdir(parents=True)
        (each / "file").write_bytes(b"x" * 100)
    for age, each in zip((1, 3, 2), entries, strict=True):
        os.utime(each, (0, 1000 - age))
    with scratch_folder():
        assert sweep_cache(0) is None
    assert sweep_cache(250).size == 100
    assert [each.exists() for each in entries] == [True, False, True]


def test_junit_fails_just_when_the_command_does(repo, tmp_path):
    def cases(*args):
        result = repo.verify("--junit", tmp_path / "out.xml", *args)
        root = ElementTree.parse(tmp_path / "out.xml").getroot()
        return result.code, root.get("failures"), root.find("*/testcase")

    false_refactor(repo)
    code, failures, case = cases()
    assert (code, failures, case.get("file"), case.get("line")) == (1, "1", "bills.py", "4")
    assert "# BASE: " in case.find("failure").text
    repo.git("commit", "--amend", "--quiet", "--message", "Change it")
    assert cases()[:2] == (3, "1")
    code, failures, case = cases("--fail-on", "refuted")
    assert (code, failures, case.find("skipped").get("type")) == (0, "0", "inconclusive")


def test_a_file_that_cannot_be_written_is_refused_before_the_run(repo):
    result = false_refactor(repo).verify("--markdown", "absent/out.md")
    assert (result.code, "cannot be written" in result.err) == (2, True)
    assert "No run is stored" in repo.certus("runs").out


def active_parts(markdown):
    """Returns the kinds of markup, and the text that GitHub searches for mentions and links."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    tokens = [*blocks, *(each for block in blocks for each in block.children or ())]
    return {e.type for e in tokens}, " ".join(e.content for e in tokens if e.type == "text")


@given(
    st.lists(
        st.sampled_from(
            [
                *HOSTILE.split(),
                *["``", "`", "\\", "\\`", "_a_", "~~a~~", "&lt;", "www.a.b"],
                *["(", ")", "with: ", "git ", "certus init"],
                "\n",
                " ",
                "a",
            ]
        )
    )
)
def test_any_text_stays_text_in_markdown(pieces):
    kinds, text = active_parts(f"Why: {prose(''.join(pieces))} and {prose(' '.join(pieces))}")
    assert kinds <= {"paragraph_open", "paragraph_close", "inline", "text", "code_inline"}
    assert not re.search(r"[@#<`]|://|www\.", text)


def code_in(markdown):
    blocks = MarkdownIt("commonmark").parse(markdown)
    tokens = [*blocks, *(each for block in blocks for each in block.children or ())]
    return [each.content.rstrip("\n") for each in tokens if each.type in ("code_inline", "fence")]


@pytest.mark.parametrize(
    ("step", "command"),
    [
        ("{}", "python -m pytest tests/test_a.py -k one"),
        ("{}", "git show 1f:t.py > u.py && cd web && CI=1 npx jest -t 'adds `two`: git up'"),
        ("{}", "python -c 'import a\nif a.b():\n    print(\"```\")'"),
        ("install it: {}", "uv python install 3.10"),
        ("mend that, then: {}", "certus verify --intent 'Fix: git log @octocat <b>'"),
        ("check that `{}` works in a fresh clone", "pip install -e ."),
        ("run {} again, or upgrade certus", "certus verify"),
        ("get the sandbox working ({}), or unset it", "certus doctor"),
    ],
)
def test_a_suggested_command_is_one_piece_of_code(step, command):
    assert code_in(next_step(step.format(command))) == [command]


def test_a_recipes_reproduction_and_a_findings_remedy_are_each_one_piece_of_code():
    verdict = Verdict.model_validate_json((SAMPLES / "2/run/verdict.json").read_bytes())
    projects = [e.model_copy(update={"runner": "make test"}) for e in verdict.environment.projects]
    environment = verdict.environment.model_copy(update={"projects": projects})
    for step, commands in {
        "make test": ["make test"],
        "make each pass": [],
        "review it by hand": [],
        "mend it, then: certus verify": ["certus verify"],
    }.items():
        update = {"verdict": Outcome.REFUTED, "next_step": step, "environment": environment}
        lines = as_markdown(verdict.model_copy(update=update)).splitlines()
        assert code_in(next(each for each in lines if each.startswith("**Next:"))) == commands
    fetch = "git submodule update --init"
    assert code_in(prose(f"was left empty; fetch it with: {fetch}")) == [fetch]
    assert code_in(prose("the command `make all`, in a/b, failed")) == ["make all", "a/b,"]


@pytest.mark.only("refactor", "files")
def test_hostile_text_stays_text_everywhere(repo, tmp_path):
    files = ("--markdown", tmp_path / "out.md", "--junit", tmp_path / "out.xml")
    outputs = [hostile(repo).certus("verify", *files)]
    outputs += [repo.certus(*each.split()) for each in ("runs", "show", "explain", "show --json")]
    for each in outputs:
        assert not re.search(r"(?m)^\s*::|##\[|\x1b", each.out + each.err)
    assert "##[error]" in outputs[-1].json["title"]
    markdown = (tmp_path / "out.md").read_text()
    kinds, text = active_parts(markdown)
    assert "@octocat" in markdown and not re.search("[@<]|#12", text)
    assert not kinds & {"html_inline", "html_block", "link_open", "image"}
    assert "<script>" in ElementTree.parse(tmp_path / "out.xml").find("*/*/failure").text

    verdict = Verdict.model_validate_json(json.dumps(outputs[-1].json))
    long = verdict.model_copy(update={"claims": verdict.claims * 2000})
    cut = as_markdown(long, 65_000)
    assert 60_000 < len(cut.encode()) <= 65_000 and verdict.run in cut
    assert "@" not in active_parts(cut)[1]


def test_the_hook_verifies_what_is_pushed(repo):
    start = true_fix(repo).git("rev-parse", "HEAD")
    repo.edit("bills.py", FIX, BUG).commit("Tidy split").commit("Explain it", {"README.md": "Hi"})
    push = {
        "PRE_COMMIT_FROM_REF": start,
        "PRE_COMMIT_TO_REF": repo.git("rev-parse", "HEAD"),
        "PRE_COMMIT_REMOTE_BRANCH": "refs/heads/main",
    }
    repo.edit("bills.py", BUG, FIX)  # Uncommitted, and so no part of the push.
    result = repo.certus("pre-push", env=push)
    assert (result.code, result.out.startswith(f"BASE {start[:10]}")) == (1, True)
    nothing = repo.certus("pre-push", env={**push, "PRE_COMMIT_TO_REF": start})
    assert (nothing.code, "no change" in nothing.out) == (0, True)
