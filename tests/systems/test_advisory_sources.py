"""OSV's records, snapshots and service."""

import json
import os
import zipfile

import pytest
from support.osv import record, serving

from certus.core.errors import UsageError
from certus.core.evidence.advisories import Package
from certus.host.budget import Clock
from certus.systems.advisories import service, snapshot
from certus.systems.advisories.records import ECOSYSTEMS, Record

PYPI = ECOSYSTEMS["PyPI"]
OLD = record("A-1", "six", "introduced 0", "fixed 1.17", versions=["1.16"], aliases=["CVE-1"])
SIX = Package.parse("six 1.16")


@pytest.mark.parametrize(
    ("events", "versions", "affected", "clear"),
    [
        ("introduced 0, fixed 1.10", "", "0a1 1.9 1.10rc1 1.10.dev0 1.9+cpu", "1.10.0 1.10.post1"),
        ("introduced 1.0, last_affected 1.2", "", "1 1.2.0 1.2+cpu", "1.0rc1 1.2.1 1!0.1"),
        ("last_affected 2, introduced 2", "", "2", "1 3"),
        ("fixed 4, introduced 3, fixed 2, introduced 1", "", "1 3.5", "0.5 2 2.5 4"),
        ("introduced 2, fixed 3, introduced 1, fixed 2", "", "1 2", "3"),
        ("introduced 1, limit 2", "", "1.5", "2"),
        ("introduced 1, limit *", "", "99", "0.9"),
        ("", "1.0 2004d", "1.0.0 2004d", "1.1 2004e"),
        ("introduced 0, fixed 2004d", "", "1", ""),
        ("introduced 0, fixed 2004d", "1", "1", "2"),
    ],
)
def test_versions_that_a_record_affects(events, versions, affected, clear):
    made = record("A", "Py_Thing", *filter(None, events.split(", ")), versions=versions.split())
    hit = [
        each
        for each in f"{affected} {clear}".split()
        if Record(**made).affects(Package(name="py.thing", version=each), PYPI)
    ]
    assert hit == affected.split()


def test_withdrawn_foreign_and_commit_records_affect_nothing():
    commits = record("A", "six", "introduced 0")
    commits["affected"][0]["ranges"][0]["type"] = "GIT"
    others = [
        record("A", "six", "introduced 0", ecosystem="npm"),
        record("A", "ix", "introduced 0"),
    ]
    for each in (OLD | {"withdrawn": "2026-01-02T00:00:00Z"}, commits, *others):
        assert not Record(**each).affects(SIX, PYPI)


def look_up(path):
    source, found = snapshot.look_up(path, PYPI, [SIX], Clock(60))
    return source.partition(" ")[2], [(each.id, each.fixed) for each in found]


def test_snapshot_reads_the_same_however_it_is_packed(tmp_path):
    text = json.dumps(OLD | {"summary": None}, indent=1)
    (tmp_path / "plain/PyPI").mkdir(parents=True)
    file = tmp_path / "plain/PyPI/A-1.JSON"
    file.write_text(text)
    (tmp_path / "zips").mkdir()
    with zipfile.ZipFile(tmp_path / "zips/all.zip", "w") as archive:
        archive.writestr("A-1.json", text)
        archive.writestr("__MACOSX/._A-1.json", b"\0\5\26\7")
    digest, found = look_up(tmp_path / "plain")
    assert found == [("A-1", ("1.17",))]
    assert look_up(tmp_path / "zips") == look_up(tmp_path / "zips/all.zip") == (digest, found)
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(text, encoding, newline="\r\n")
        other, same = look_up(tmp_path / "plain")
        assert (other != digest, same) == (True, found)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("A.json", "{", "A.json is not an OSV record: Invalid JSON"),
        ("A.json", "{}", "id: Field required"),
        ("A.json", json.dumps(record("A", "six", "mended 1")), "ranges.0.events.0.mended"),
        ("A.json", json.dumps(record("A", "six", ecosystem="npm")), "no record for PyPI"),
        ("A.yaml", "id: A", "no record for PyPI"),
        ("all.zip", "<html>", "cannot be read: File is not a zip file"),
    ],
)
def test_snapshot_that_cannot_be_relied_on_is_refused(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(UsageError, match=said):
        snapshot.check(tmp_path)
        look_up(tmp_path)


def ask(url, *packages):
    return service.Service(url, PYPI, Clock(60)).look_up(packages)


def test_service_is_asked_in_batches_and_each_query_follows_its_own_pages():
    later = [OLD | {"id": "A-2"}, OLD | {"id": "A-3", "withdrawn": "2026-01-02T00:00:00Z"}]
    many = [Package(name=f"p{each}", version="1") for each in range(1001)]
    with serving(OLD, *later, record("B", "p1000", versions=["1"])) as server:
        found = ask(server.url, many[0], SIX, *many[1:])
    assert [(each.id, str(each.package)) for each in found] == [
        *(("A-1", "six 1.16"), ("A-2", "six 1.16"), ("B", "p1000 1"))
    ]
    assert (found[0].aliases, found[0].fixed) == (("CVE-1",), ("1.17",))
    assert list(map(len, server.batches)) == [1000, 1, 1, 2]


def test_advisory_stands_when_its_details_cannot_be_had():
    with serving(OLD, has_details=False) as server:
        assert [each.id for each in ask(server.url, SIX)] == ["A-1"]


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (503, "", "503"),
        (200, "<html>Sign in</html>", "did not answer as OSV does"),
        (200, '{"results": [{"error": "busy"}]}', "did not answer as OSV does"),
        (200, '{"results": []}', "answered 0 of 1"),
        (200, '{"results": [{"next_page_token": "again"}]}', "had not finished"),
    ],
)
def test_faulty_answer_clears_nothing(status, body, said):
    with serving(scripted=(status, body)) as server, pytest.raises(service.Unreachable, match=said):
        ask(server.url, SIX)


def test_address_is_plain_http(monkeypatch):
    closed = os.environ[service.URL_VARIABLE]
    for each in (closed.removeprefix("http://"), closed.replace("//", "//me:pw@"), f"{closed}x"):
        monkeypatch.setenv(service.URL_VARIABLE, each)
        with pytest.raises(UsageError, match=service.URL_VARIABLE):
            service.address()
    monkeypatch.setenv(service.URL_VARIABLE, f" {closed}/\n")
    assert service.address() == closed
