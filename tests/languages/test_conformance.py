"""What every language must do. A new one joins by adding its kit."""

import pytest
from support.kits import KITS

from certus.languages.table import LANGUAGES

FIX = "Fix the count of a short last page"


@pytest.fixture(params=KITS)
def kit(request, repo, program):
    own = KITS[request.param]
    program(own.program)
    repo.commit("Count pages", own.project)
    return own


def test_every_language_has_a_kit():
    assert len(KITS) == len(LANGUAGES)


def test_a_fix_is_proved_and_graded_by_what_could_be_seen(repo, kit):
    tests = kit.suite(kit.old, kit.expects("pages", 21, 3), kit.expects("pages", 29, 3))
    result = repo.commit(FIX, kit.code(pages=kit.fix) | tests).verify()
    claim = result.expect("proved" if kit.searches else "partial", "D").claim("fix")
    assert ("side effects were not sought" in result.json["reason"]) is not kit.searches
    assert not result.json["debt"]
    assert ("no coverage" in claim["reason"]) is not kit.traces
    assert claim["grade"] == ("strong" if kit.traces else "fair")


@pytest.mark.only("fix")
def test_a_test_that_always_passed_proves_no_fix(repo, kit):
    repo.commit(FIX, kit.code(pages=kit.same) | kit.suite(kit.old, kit.expects("pages", 30, 3)))
    assert "do not fail without it" in repo.verify().expect("inconclusive").json["reason"]


@pytest.mark.only("feature", "fix", "new-tests")
def test_a_lacking_name_shows_a_feature_and_never_a_fix(repo, kit):
    tests = kit.suite(kit.old, kit.expects("double", 4, 8))
    repo.commit("Add double", kit.code(pages=kit.bug, double=kit.double) | tests)
    repo.verify().expect("proved", "A")
    repo.commit(FIX, kit.code(pages=kit.same, double=kit.double))
    result = repo.verify("--base", "HEAD~2").expect("inconclusive")
    assert result.claim("fix")["outcome"] == "inconclusive"


@pytest.mark.only("nothing-else-broke")
def test_an_old_test_refutes_though_the_change_deletes_it(repo, kit):
    repo.commit(FIX, kit.code(pages=kit.double) | kit.suite())
    assert "case_0" in repo.verify().expect("refuted").json["reason"]


@pytest.mark.only("fix", "challenger")
def test_a_special_case_is_no_fix(repo, kit):
    tests = kit.suite(kit.old, kit.expects("pages", 1234, 124))
    result = repo.commit(FIX, kit.code(pages=kit.special) | tests).verify()
    assert "1234" in str(result.expect("inconclusive").claim("fix"))


@pytest.mark.only("refactor")
def test_a_refactor_is_never_proved_by_tests_alone(repo, kit):
    result = repo.commit("Refactor pages", kit.code(pages=kit.same)).verify()
    if kit.searches:
        assert result.claim("refactor")["frontier"]
    else:
        assert "no search for differences" in result.expect("inconclusive", "E").json["reason"]


@pytest.mark.only("tests", "challenger")
def test_a_new_test_must_check_something(repo, kit):
    repo.commit("Test more", kit.suite(kit.old, kit.expects("pages", 30, 3)))
    repo.verify().expect("proved", "G")
    repo.commit("Test more", kit.suite(kit.old, kit.idle))
    assert "assert" in repo.verify("--base", "HEAD~2").expect("inconclusive").json["reason"]


@pytest.mark.only("fix", "nothing-else-broke")
def test_no_tests_are_no_pass(repo, kit):
    repo.commit("Drop the tests", kit.suite())
    result = repo.commit(FIX, kit.code(pages=kit.fix)).verify()
    assert {claim["outcome"] for claim in result.json["claims"]} <= {
        *("inconclusive", "partial", "blocked")
    }


@pytest.mark.only("nothing-else-broke")
def test_a_runner_that_fails_with_no_failing_test_has_not_passed(repo, kit):
    result = repo.append(kit.source, kit.sour).commit(FIX).verify()
    assert "passes on BASE and not on HEAD" in result.expect("refuted").json["reason"]
    result = repo.edit(kit.source, kit.bug, kit.fix).commit(FIX).verify()
    assert result.verdict in ("proved", "partial")
    assert result.findings("old-failure") + result.findings("unchecked")


def test_what_cannot_be_read_has_changed(repo, kit):
    repo.append(kit.source, "}} ?? ((").commit("Tidy a comment")
    assert repo.analyze().graph.groups
