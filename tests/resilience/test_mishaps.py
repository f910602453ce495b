"""Kills, a full disk, rivals and sheer size. None may give a wrong verdict or leave damage."""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from support import forks
from support.harness import CERTUS, FIX_MESSAGE

from certus.host.git import Repository
from certus.host.storage import keys
from certus.host.storage.debt_ledger import Ledger
from certus.host.storage.runs import Store, StoredRun
from certus.stages.analysis.debts import read_records
from certus.stages.verdict.check import check

pytestmark = [pytest.mark.any_runner, pytest.mark.only("feature", "partial", "new-tests")]
# Before a release, or after a change to what is written: KILLS=100 ./run pytest -k killed
KILLS = int(os.environ.get("KILLS", 12))


@pytest.fixture
def owing(bills, tmp_path, monkeypatch):
    """A change whose run writes to the store, the ledger and an empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    bills.append("bills.py", "def _tip(cents):\n    return cents // 10\n")
    test = "def test_tip():\n    from bills import _tip\n    assert _tip(250) == 25\n"
    return bills.append("test_bills.py", test).commit("Add a tip")


def is_sound(repo):
    """Gives the verdicts that were stored."""
    repo.git("fsck", "--strict")
    assert read_records(Ledger(repo.path))[1] == []
    trusted = keys.own_public_keys(True)
    runs = Store(Repository(repo.path)).runs()
    return [check(StoredRun(each), trusted, True).verdict.verdict for each in runs]


def processes_in(folder):
    found = []
    for each in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [each.name] * (os.fsencode(folder) in (each / "cmdline").read_bytes())
    return found


def _doomed(cuts, seconds):
    timer = threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGKILL])
    timer.daemon = True
    timer.start()
    cuts.main()


@pytest.mark.thorough
def test_a_run_may_be_killed_at_any_moment(owing, tmp_path, full_isolation):
    def run(seconds):
        main = partial(_doomed, owing.cuts, seconds)
        return forks.run(main, ["certus", "verify"], owing.path, os.environ.copy())[0]

    began, chance = time.monotonic(), random.Random(0)
    owing.verify().expect("partial")
    whole = time.monotonic() - began
    owing.git("update-ref", "-d", "refs/certus/debt")
    subprocess.run(["rm", "-rf", tmp_path / "cache"], check=True)
    # In rising order, so that each meets what the last left half made.
    codes = [run(each) for each in sorted(chance.uniform(0, whole * 0.7) for _ in range(KILLS))]
    assert set(codes) <= {0, -signal.SIGKILL} and codes.count(0) < KILLS
    assert len(owing.verify().expect("partial").json["debt"]) == 1
    assert set(is_sound(owing)) == {"partial"}
    assert (processes_in(tmp_path), list(tmp_path.glob("cache/certus/work/*"))) == ([], [])


def test_four_runs_at_once(owing):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: owing.verify(), range(4)))
    assert [len(each.json["debt"]) for each in results] == [1] * 4
    assert is_sound(owing) == ["partial"] * 4


_ON_A_SMALL_DISK = """
    cp -r "$1" disk/repo && cd disk/repo || exit
    shift
    for room in 0 400 1200 all; do
        rm -f ../ballast
        [ $room = all ] || { cat /dev/zero >../ballast; truncate -s -${room}K ../ballast; } 2>&-
        "$@" verify >&2
        echo $?
    done
    git fsck --strict >&2 && for run in .git/certus/runs/*; do "$@" check $run >&2 || exit; done
    """


@pytest.mark.thorough
def test_a_full_disk_blocks_and_is_recovered_from(repo, tmp_path, program, full_isolation):
    repo.with_bills().commit("Explain", {"README.md": "Split bills"})
    (disk := tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs -o size=40m none disk || exit\n{_ON_A_SMALL_DISK}"
    done = subprocess.run(
        [program("unshare"), "-rm", "sh", "-c", script, "sh", repo.path, *CERTUS],
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(disk / "cache")},
        capture_output=True,
        text=True,
    )
    codes = done.stdout.split()
    assert (done.returncode, codes[-1]) == (0, "0"), done.stderr
    assert "4" in codes and set(codes) <= {"0", "2", "4"}, done.stderr


def test_too_many_files_are_refused(bills):
    blob = bills.git("rev-parse", "HEAD:bills.py")
    feed = "".join(f"100644 {blob}\tmany/{n}.py\n" for n in range(10_001))
    command = ["git", "-C", bills.path, "update-index", "--index-info"]
    subprocess.run(command, input=feed, text=True, check=True)
    bills.git("commit", "-qm", "Add many")
    result = bills.verify("--head", "HEAD")
    assert (result.code, "10,001 files changed" in result.err) == (2, True)


def test_huge_code_is_refused(bills):
    result = bills.commit(FIX_MESSAGE, {"table.py": "x = 1\n" * 2**20}).verify()
    assert (result.code, "table.py is over 4 MiB" in result.err) == (2, True)


@pytest.mark.parametrize(
    "code", ["(" * 5000 + ")" * 5000, "1" + " + 1" * 100_000, "-" * 9000 + "1"]
)
def test_deep_source_is_changed_in_an_unknown_way(bills, code):
    analysis = bills.append("bills.py", f"x = {code}\n").commit("Add x").analyze()
    assert analysis.index.files[0].head.error and analysis.graph.groups
