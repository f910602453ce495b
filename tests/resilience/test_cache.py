"""What is used again, what never is, and that neither changes a verdict."""

import json
import os
import random
from dataclasses import replace

import pytest
from support.harness import FIX, FIX_MESSAGE, NO_FIX

from certus.host.budget import Clock
from certus.host.storage import cache
from certus.host.storage.cleanup import sweep_cache_if_due

pytestmark = pytest.mark.any_runner


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/certus"


@pytest.fixture
def fixed(bills):
    bills.cuts = replace(bills.cuts, recalls=True)
    return bills.only("fix", "nothing-else-broke").fix().commit(FIX_MESSAGE)


def said(result):
    return [(each["id"], each["outcome"], each["reason"]) for each in result.json["claims"]]


def test_only_an_identical_run_is_recalled(fixed):
    first = fixed.verify().expect("proved")
    other = fixed.verify("--intent", "Fix it")
    assert other.json["run"] != first.json["run"]
    assert fixed.verify().json == fixed.verify("--budget", "777.5").json == first.json
    assert json.loads(fixed.certus("show", "--json").out)["run"] == first.json["run"]
    afresh = fixed.verify("--no-cache")
    assert (afresh.json["run"] != first.json["run"], said(afresh)) == (True, said(first))

    evidence = next((fixed.path / ".git/certus/runs" / first.json["run"]).glob("objects/*"))
    evidence.write_bytes(b"{}")
    assert fixed.verify().expect("proved").json["run"] != first.json["run"]


def test_a_run_that_was_cut_short_is_not_recalled(fixed):
    fixed.append("test_bills.py", "def test_slow():\n    __import__('time').sleep(60)\n")
    fixed.only("nothing-else-broke").commit("Test slowly")
    runs = [fixed.verify("--budget", "4").json["run"] for _ in "12"]
    assert runs[0] != runs[1]


def test_bases_results_outlast_an_edit_of_source_and_not_of_tests(own_cache, fixed):
    def results():
        return {each.name for each in (own_cache / "results").iterdir()}

    fixed.verify().expect("proved")
    first = results()
    fixed.edit("bills.py", FIX, NO_FIX).verify("--base", "HEAD~1").expect("inconclusive")
    assert first and results() == first
    fixed.edit("bills.py", NO_FIX, FIX).edit("test_bills.py", "1000, 3)) == 1000", "9, 3)) == 9")
    assert "no test" in fixed.verify("--base", "HEAD~1").expect("inconclusive").json["reason"]


@pytest.mark.thorough
def test_a_damaged_cache_is_made_again(own_cache, fixed):
    first, chance = fixed.verify().expect("proved"), random.Random(0)
    for path in sorted(own_cache.rglob("*")):
        if path.is_file() and not path.is_symlink() and "uv" not in path.parts:
            content = path.read_bytes()
            path.write_bytes(chance.choice([b"", content[: len(content) // 2], content + b"x"]))
    again = fixed.verify().expect("proved")
    assert (again.json["run"] != first.json["run"], said(again)) == (True, said(first))


def test_a_folder_is_filled_again_once_a_file_of_it_is_lost(own_cache):
    fills = []

    def fill(folder):
        (folder / "module.py").write_text("x = 1")
        fills.append(folder)
        return len(fills)

    def said():
        return cache.cached_folder("kind", "name", Clock(10), int, fill)[1]

    assert (said(), said()) == (1, 1)
    (fills[0] / "module.py").unlink()
    assert said() == 2


def test_the_cache_is_swept_once_an_hour(own_cache, monkeypatch):
    monkeypatch.setattr("certus.host.storage.cleanup.CACHE_BYTES", 10)
    cache.remember("kind", "name", b"x" * 100)
    for _ in "12":
        sweep_cache_if_due()
    assert cache.recalled("kind", "name") == b"x" * 100
    os.utime(own_cache / "swept", (0, 0))
    sweep_cache_if_due()
    assert cache.recalled("kind", "name") is None


SHOP = {
    "fees.py": "import rates\n\ndef fee(cents: int) -> int:\n    return cents * rates.rate()\n",
    "texts.py": """
        SIGN = "!"

        def shout(word: str) -> str:
            return word + SIGN

        def width(spare=0):
            return 2
        """,
}


@pytest.mark.only("refactor")
@pytest.mark.parametrize(
    ("rate", "old", "new", "is_kept"),
    [
        ("texts.width()", 'f"{word}{SIGN}"', '"".join(\n[word, SIGN])', True),
        ("texts.width()", "return 1 + 1", "return 1 + 2", False),
        ("texts.width()", "spare=0", "spare=1", False),
        ("2 + os.system('')", 'f"{word}{SIGN}"', "word + SIGN[:]", False),
    ],
    ids=["a body that it did not run", "one that it ran", "a signature", "it starts a program"],
)
def test_a_search_outlasts_an_edit_only_to_a_body_that_it_cannot_have_run(
    repo, own_cache, full_isolation, rate, old, new, is_kept
):
    def stored_searches():
        """Returns the file of each search of `fee`. One that is made again gets a new inode."""
        entries = {each.stat().st_ino: each.read_bytes() for each in own_cache.glob("results/*")}
        return {n for n, e in entries.items() if b"stopped_because" in e and b"shout(" not in e}

    repo.cuts = replace(repo.cuts, recalls=True)
    rates = f"import os, texts\n\ndef rate():\n    return {rate}\n"
    repo.commit("Open the shop", SHOP | {"rates.py": rates})
    repo.edit("fees.py", "cents * rates.rate()", "rates.rate() * cents")
    repo.edit("texts.py", "word + SIGN", 'f"{word}{SIGN}"').edit("texts.py", "n 2", "n 1 + 1")
    repo.verify().expect("proved")
    before = stored_searches()
    repo.edit("texts.py", old, new).verify()
    assert before and (stored_searches() == before) is is_kept
