"""Parallel units, the user's branch, and runs that are cut short."""

import signal
import tempfile

import pytest
from support.workshop import SOLVE, doubles

EVENTS = 16  # how many events a run of `two_in_parallel` journals


def two_in_parallel(shop):
    return shop.unit().unit("notes", "echo hi > NOTES", oracle=["test -s NOTES"])


def test_parallel_units_are_checked_again_as_they_are_merged(shop):
    two_in_parallel(shop).done()
    merges = [(each["unit"], each["of"]) for each in shop.events("Checked") if each["of"]]
    assert merges == [("solve::integration", "solve"), ("notes::integration", "notes")]
    assert len(shop.events()) == EVENTS


def touching(shop, **rungs):
    for name, rung in rungs.items():
        shop.unit(name, f"touch {name}", oracle=[rung])
    return shop


def test_a_wave_is_checked_once_on_the_only_merge_that_the_branch_gets(shop):
    touching(shop, a="test -e a", b="test -e b", c="test -e c").done()
    (merge,) = shop.repo.git("rev-list", "--merges", "main").split()
    checks = [(e["of"], e["evidence"]["commit"]) for e in shop.events("Checked") if e["of"]]
    assert checks == [("a", merge), ("b", merge), ("c", merge)]


def test_a_wave_that_fails_together_halts_at_the_unit_that_breaks_it(shop):
    halt = touching(shop, a="test ! -e b", b="true", c="true").run().json["halt"]
    assert (halt["error"], halt["unit"], halt["rung"]) == ("RungFailed", "b::integration", 1)
    assert shop.repo.git("ls-tree", "--name-only", "main").split() == ["a", "calc.sh"]
    assert shop.audit()["integration"] == "pass"


def test_a_merge_that_failed_gets_no_second_chance(shop):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        fails_once = f"test ! -e b || ! mkdir {folder}/failed"
        halt = touching(shop, a=fails_once, b="true").run().json["halt"]
    assert (halt["error"], halt["unit"]) == ("RungFailed", "b::integration")


def test_work_that_is_dropped_is_not_merged_with_its_siblings(shop):
    touching(shop, a="true", b="true").run(dies_after=EVENTS - 3)
    assert shop.events()[-1]["event"] == "Integrated"
    shop.repo.git("branch", "-D", "constatar/b")
    (shop.folder / "b.md").write_text("# Do b\ntouch other\n")
    shop.done("resume")
    assert shop.repo.git("ls-tree", "--name-only", "main").split() == ["a", "calc.sh", "other"]


@pytest.mark.parametrize("event", range(1, EVENTS + 1))
@pytest.mark.parametrize(
    "when", ["dies_before", pytest.param("dies_after", marks=pytest.mark.thorough)]
)
def test_killed_at_any_event_it_resumes_to_the_same_end(shop, when, event):
    assert two_in_parallel(shop).run(**{when: event}).code == -signal.SIGKILL
    finished = {each["unit"]: each["commit"] for each in shop.events("Worked")}
    shop.done("resume")
    assert ("* 2" in shop.file("calc.sh"), shop.file("NOTES")) == (True, "hi")
    assert shop.repo.git("status", "--porcelain") == ""
    assert shop.repo.git("rev-list", "--count", "main") == "4"
    assert [each["unit"] for each in shop.events("UnitDone")] == ["solve", "notes"]
    for unit, commit in finished.items():
        assert sum(f"# Do {unit}" in each for each in shop.prompts()) == 1
        assert commit in shop.repo.git("rev-list", "main")


def test_a_torn_last_line_is_set_aside(shop):
    shop.unit().run(dies_after=5)
    whole = shop.journal.read_bytes()
    shop.journal.write_bytes(whole[:-40])
    assert shop.audit()["chain"] == "warn"
    shop.done("resume")
    assert len(shop.prompts()) == 1
    assert shop.journal.with_name("torn").read_bytes().rstrip() in whole


@pytest.fixture
def unmerged(shop):
    """Returns a workshop whose run was killed with its unit verified and not yet merged."""
    shop.unit(oracle=[doubles(4), "test ! -e veto"]).run(dies_after=6)
    assert shop.events()[-1]["event"] == "Integrated"
    return shop


def test_a_branch_that_moved_is_merged_and_checked(unmerged):
    unmerged.repo.commit("Meanwhile", {"mine.txt": "mine"})
    unmerged.done("resume")
    assert (unmerged.file("mine.txt"), "* 2" in unmerged.file("calc.sh")) == ("mine", True)
    assert unmerged.events("Checked")[-1]["unit"] == "solve::integration"


def test_a_branch_that_moved_against_the_unit_stays_where_it_is(unmerged):
    unmerged.repo.commit("Meanwhile", {"veto": ""})
    halt = unmerged.halts("RungFailed", "resume")
    assert (halt["unit"], halt["rung"]) == ("solve::integration", 1)


def test_the_run_keeps_to_its_branch_when_the_user_switches(unmerged):
    unmerged.repo.git("switch", "--quiet", "--create", "other")
    unmerged.done("resume")
    assert "* 2" in unmerged.file("calc.sh")
    assert "* 2" not in unmerged.file("calc.sh", "other")


@pytest.fixture
def conflicted(shop):
    """Returns a workshop whose run has halted on a conflict between two units."""
    shop.unit().unit("rival", "echo 'double() { echo $(($1 + $1)); }' > calc.sh")
    result = shop.answers({"keep": "branch", "reason": "they agree"}).run()
    halt = result.json["halt"]
    assert (result.code, halt["error"], halt["unit"]) == (1, "MergeConflict", "rival::integration")
    assert "codex would keep your branch's side: they agree" in halt["cause"]
    assert halt["branches"] == ["constatar/solve", "constatar/rival"]
    assert shop.repo.git("status", "--porcelain") == ""
    return shop


def test_a_conflict_merged_by_hand_is_checked_on_resuming(conflicted):
    conflicted.repo.git("merge", "--strategy=ours", "--no-edit", "constatar/rival")
    conflicted.done("resume")
    assert len(conflicted.prompts()) == 2
    health = conflicted.constatar("inspect", "--health").json
    assert health["conflicts"] == [{"unit": "rival::integration", "paths": ["calc.sh"]}]
    assert health["hot_files"][0]["units"] == ["rival", "solve"]


def test_a_unit_whose_branch_is_deleted_is_done_afresh(conflicted):
    conflicted.repo.git("branch", "-D", "constatar/rival")
    conflicted.done("resume")
    assert "+ $1" in conflicted.file("calc.sh")


def test_a_failure_beside_it_costs_a_unit_nothing(shop):
    shop.unit().unit("late", "echo $turn > n; [ $turn -lt 3 ] || touch ok", oracle=["test -e ok"])
    halt = shop.halts("RungFailed")
    assert (halt["unit"], "constatar/solve" in halt["branches"]) == ("late", True)
    shop.done("resume")
    assert sum(SOLVE in each for each in shop.prompts()) == 1
