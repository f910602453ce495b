"""The class of a change and its claims, worked out without running it."""

import pytest
from support.harness import BUG, FIX, NO_FIX

from certus.core import events
from certus.core.change.intent import read_intent
from certus.core.errors import UsageError
from certus.core.verdict.claim import ChangeClass
from certus.stages import pipeline
from certus.stages.analysis.trigger import Request
from certus.stages.planning.claims import derive

TIP = "def tip(cents):\n    return cents // 10\n"
MIGRATION = 'down_revision = None\n\ndef upgrade():\n    op.drop_column("bills", "tip")\n'


def reword(repo):
    repo.edit("bills.py", BUG, NO_FIX)


def fix_and_tidy(repo):
    repo.commit("Add tips", {"tips.py": TIP})
    repo.fix().edit("tips.py", "cents // 10", "divmod(cents, 10)[0]")


def add_parameter(repo):
    repo.edit("bills.py", "people):", "people, tip=0):").edit("bills.py", "[cents", "[tip + cents")


def bump(repo):
    repo.append("bills.py", '__version__ = "1.0"\n').commit("Release")
    repo.edit("bills.py", '"1.0"', '"1.1"')


@pytest.mark.parametrize(
    ("message", "change", "expected"),
    [
        ("Fix the lost cent; simplify tip", fix_and_tidy, "I"),
        ("Fix a typo", lambda repo: repo.write({"README.md": "Bills\n"}), "G"),
        ("More tests", lambda repo: repo.append("test_bills.py", "def test_x(): split(1, 1)"), "G"),
        ("Pin six", lambda repo: repo.write({"requirements.txt": "six==1.16.0\n"}), "F"),
        ("Release 1.1", bump, "F"),
        ("Drop tips", lambda repo: repo.write({"versions/0002.py": MIGRATION}), "H"),
        ("wip", lambda repo: repo.append("bills.py", TIP), "A"),
        ("Refactor split", add_parameter, "A"),
        ("wip", lambda repo: repo.append("bills.py", TIP.replace("tip", "_tip")), "B"),
        ("Fix the lost cent", lambda repo: repo.edit("bills.py", BUG, FIX), "D"),
        ("split: share the rest", lambda repo: repo.fix(), "D"),
        ("Fix flake8 warnings", reword, "E"),
        ("Fixes #12", reword, "E"),
        ("Update bills.py", reword, "E"),
    ],
)
def test_class(bills, message, change, expected):
    change(bills)
    found = bills.commit(message).analyze().classification
    assert found.change_class == expected, found.rule


def kinds(analysis):
    return {each.claim.kind for each in derive(analysis)}


@pytest.mark.parametrize("corrected", [None, ChangeClass.FEATURE, ChangeClass.REFACTOR])
def test_no_class_hides_a_declared_fix(bills, corrected):
    add_parameter(bills)
    assert "fix" in kinds(bills.commit("Fix the lost cent").analyze(corrected))


def test_fix_of_code_that_did_not_change_is_a_claim(bills):
    bills.commit("Fix the crash in split", {"README.md": "It works now.\n"})
    assert "declared" in kinds(bills.analyze())


@pytest.mark.parametrize("corrected", [ChangeClass.TESTS_OR_DOCS, ChangeClass.CONFIG])
def test_class_without_code_is_refused_when_code_changed(bills, corrected):
    reword(bills)
    with pytest.raises(UsageError, match=r"bills\.py"):
        bills.commit("Tidy").analyze(corrected)


def test_source_in_another_language_is_a_claim_of_its_own(bills):
    assert "foreign" in kinds(bills.fix().commit("Fix it", {"app.js": "run()\n"}).analyze())


def test_move_is_one_change(bills):
    bills.commit("Add tips", {"tips.py": TIP})
    bills.commit("Move tip", {"tips.py": "from extras import tip\n", "extras.py": TIP})
    (moved,) = [each for each in bills.analyze().graph.changes if not each.incidental]
    assert (moved.kind, moved.base.path, moved.head.path) == ("moved", "tips.py", "extras.py")


def test_change_inside_a_long_statement_is_the_whole_statement(repo):
    repo.commit("Start", {"a.py": "def f():\n    x = 0\n    return [\n        1,\n    ]\n"})
    (change,) = repo.edit("a.py", "1,", "2,").commit("Change").analyze().graph.changes
    assert [(span.first, span.last) for span in change.spans] == [(3, 5)]


def test_name_that_the_intent_gives_and_the_diff_lacks_is_reported(bills):
    findings = bills.fix().commit("Fix round_up()").analyze().findings
    assert [(each.kind, each.subject) for each in findings] == [("not-in-diff", "round_up")]


@pytest.mark.parametrize(
    ("message", "declared"),
    [
        ("Fix parsing of comments", ["fix"]),
        ("fix(parser): keep blanks (#12)", ["fix"]),
        ("Keep blanks\r\n\r\nFixes a crash on empty lines.", ["fix"]),
        ("Fix typo in README", []),
        ("Fix flaky test", []),
        ("docs: fix the example", []),
        ("Keep blanks (fixes #12)", []),
        ("Use a fixed-width font", []),
        ("Fix mypy errors", ["refactor"]),
        ("fix type/lint/format findings", ["refactor"]),
        ("Add tip and fix split", ["feature", "fix"]),
        ("Remove tip; speed up split", ["removal", "refactor"]),
    ],
)
def test_what_a_message_declares(message, declared):
    assert [each.kind for each in read_intent([message]).declarations] == declared


@pytest.mark.any_runner
def test_a_guessed_fix_whose_tests_pass_on_base_is_searched_once_as_a_refactor(bills):
    reword(bills)
    bills.edit("test_bills.py", "(900, 3)", "(450 * 2, 3)").commit("Update bills.py")
    seen = []
    verdict = pipeline.run(Request(repo=bills.path), seen.append)
    assert "planned-again" in {each.kind for each in verdict.findings}
    ended = [each.task for each in seen if isinstance(each, events.Worked)]
    assert sum(each.startswith("comparing") for each in ended) == 1
