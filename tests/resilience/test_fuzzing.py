"""Whatever a reader is given, it gives a value or its own kind of error."""

import contextlib
import json
import random
import shutil
from pathlib import Path

import pytest
from support.plans import plan_of

from certus.core.change.debt import Record
from certus.core.change.policy import Policy
from certus.core.change.recipe import Recipe
from certus.core.errors import NotAuthentic, UsageError
from certus.core.plans.commands import CommandRun
from certus.core.plans.proposal import Proposal
from certus.core.plans.selectors import select, shape_at
from certus.core.yaml_file import read_yaml
from certus.host.storage import keys
from certus.host.storage.runs import ENVELOPE, VERDICT, StoredRun
from certus.languages.command import junit
from certus.languages.javascript import report as javascript
from certus.languages.javascript.runners import by_default
from certus.languages.python.run.report import Report
from certus.languages.report_suite import Tally
from certus.languages.worker_process import _observed
from certus.stages.analysis.trigger import Request
from certus.stages.pipeline import prepare
from certus.stages.planning.supplied_plans import PlanFile, consider
from certus.stages.verdict.check import check
from constatar.core.chain import Link, read_chain
from constatar.core.errors import Stop
from constatar.core.runners import count_tests

SAMPLES = Path(__file__).parents[1] / "samples/1"
ODD = [None, True, -1, 2**70, 1e308, "", "\0", "\ud800", "../..", "$..*", [], [[]], {}, {"": {}}]
SCRAPS = [b"", b"\0", b"\xff", b"\n", b'"', b"[" * 2000, b"{", b"]", b"<", b"&", b"9" * 5000, b": "]


def damaged(content, count):
    """With bytes cut, doubled or put in and, where it is JSON, with odd values in it."""
    chance = random.Random(0)
    for turn in range(count):
        start = chance.randrange(len(content))
        end = start + chance.choice([0, 1, 1, 8, 200])
        if turn % 2 and content.startswith((b"{", b"[")):
            lines = content.split(b"\n") if content.count(b"}\n") > 1 else [content]
            at = chance.randrange(len(list(filter(None, lines))))
            with contextlib.suppress(ValueError):
                lines[at] = json.dumps(_altered(json.loads(lines[at]), chance)).encode()
            yield b"\n".join(lines)
        else:
            yield content[:start] + chance.choice([*SCRAPS, content[start:end] * 2]) + content[end:]


def _altered(value, chance):
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.1:
        return chance.choice(ODD)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = _altered(value[key], chance)
    return value


@pytest.mark.parametrize(
    ("name", "model"), [("debt.json", Record), ("policy.yaml", Policy), ("recipe.yaml", Recipe)]
)
def test_files(name, model):
    refused = 0
    for content in damaged((SAMPLES / name).read_bytes(), 60):
        try:
            read_yaml(content, name, model)
        except UsageError as error:
            refused += name in error.cause
    assert refused > 10


def test_plans_are_read_and_validated(bills):
    admission, outcomes = prepare(Request(repo=bills.fix().commit("Fix it").path)), set()
    for content in damaged(json.dumps(plan_of()).encode(), 100):
        try:
            file = PlanFile("plan", read_yaml(content, "plan", Proposal), lambda place: 1)
            outcomes.add("rejected" if consider(admission, file).faults() else "admitted")
        except UsageError:
            outcomes.add("unread")
    assert outcomes == {"admitted", "rejected", "unread"}


def test_references():
    selected = 0
    for content in damaged(b"$.output.shares[0:2]['a'][*]", 400):
        with contextlib.suppress(ValueError):
            shape_at(content.decode(errors="replace"), CommandRun, {})
        with contextlib.suppress(ValueError):
            data = {"output": {"shares": [{"a": [1]}]}}
            selected += bool(select(content.decode(errors="replace"), data))
    assert 0 < selected < 400


def test_no_change_to_a_run_passes_for_what_was_signed(tmp_path):
    run, trusted = shutil.copytree(SAMPLES / "run", tmp_path / "run"), [SAMPLES / "key.pub"]
    trusted = list(map(keys.read_public, trusted))
    for path in [run / ENVELOPE, run / VERDICT, *sorted(run.glob("objects/*"))]:
        signed = path.read_bytes()
        for content in damaged(signed, 3 if path.parent.name == "objects" else 100):
            path.write_bytes(content)
            with contextlib.suppress(NotAuthentic):
                check(StoredRun(run), trusted, False)
                # Only the layout of the two files around the signed bytes is free.
                is_layout = path.parent == run and same_json(content, signed)
                assert content == signed or is_layout, content
        path.write_bytes(signed)
    assert check(StoredRun(run), trusted, False).verdict.verdict == "proved"


def same_json(one, other):
    return json.dumps(json.loads(one)) == json.dumps(json.loads(other))


def test_a_journal_that_was_altered_says_so():
    written = (SAMPLES / "journal.jsonl").read_bytes()
    whole = [each.event for each in read_chain(written.splitlines(), Link())]
    for content in damaged(written, 300):
        read = list(read_chain(content.split(b"\n"), Link()))
        if not any(isinstance(each, Stop) for each in read):
            assert [each.event for each in read] == whole[: len(read)]


def test_probe_messages(tmp_path):
    messages = [
        {"event": "collected", "tests": ["a.py::test"]},
        {"event": "line", "test": "a.py::test", "path": "b.py", "detail": 3},
        {"event": "seed", "seed": {"program": "f(1)", "origin": "test", "source": "a.py::test"}},
        {"event": "ended", "test": "a.py::test", "status": "failed", "calls": ["f(1)"]},
        {"event": "finished"},
    ]
    for content in damaged(b"".join(json.dumps(e).encode() + b"\n" for e in messages), 400):
        (tmp_path / "report").write_bytes(content)
        with contextlib.closing(Report(tmp_path / "report", 1)) as report:
            report.catch_up()
        assert "passed" not in report.statuses.values()
        assert all(each.model_dump_json() for each in report.traces().values())
    for content in damaged(b'{"ending":"raised","arcs":[1,2],"steps":3,"error":"E"}\t[1]', 200):
        assert _observed(content).ending in ("raised", "died")


def test_test_reports(tmp_path):
    xml = b"<testsuite><testcase name='b'><failure message='no'/></testcase></testsuite>"
    for content in damaged(xml, 400):
        with contextlib.suppress(ValueError):
            junit.read(content, tally := Tally(), ["b"], tmp_path)
            assert tally.as_run().model_dump_json()
    said = "Error: expect(1)\n    at f (a.test.js:1:1)"
    case = {"ancestorTitles": ["a"], "title": "b", "status": "failed", "failureMessages": [said]}
    file = {"name": f"{tmp_path}/tree/a.test.js", "message": "", "assertionResults": [case]}
    (tmp_path / "out").mkdir()
    traces = damaged(b'["line","a","b.js","3"]\n["read","a","c.json"]\n["call","a","f","1"]', 400)
    for content in damaged(json.dumps({"testResults": [file]}).encode(), 400):
        (tmp_path / "out/trace").write_bytes(next(traces))
        (report := javascript.Report(tmp_path)).take(content, by_default("jest", ""))
        report.take_trace()
        assert not report.tally.as_run().passed and report.on_import.model_dump_json()
    printed = b"== 1 failed, 2 passed in 0.1s ==\ntest result: ok. 3 passed; 0 failed\n# pass 2\n"
    for content in damaged(printed, 400):
        assert min(count_tests(content.decode(errors="replace"))[1:]) >= 0
