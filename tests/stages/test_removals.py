"""An old test that goes with what the change removes waits for a reviewer, and refutes nothing."""

import pytest

pytestmark = pytest.mark.only("nothing-else-broke")

GUARD = """
    def allows(user, config):
        return bool(user or config.get("LOGIN_OFF"))
    """
TESTS = """
    from guard import allows

    def test_a_user_gets_in():
        assert allows("ann", {})
    """
OF_THE_SETTING = '\ndef test_off():\n    assert allows(None, {"LOGIN_OFF": True})\n'


def with_the_setting(repo):
    repo.commit("Start", {"guard.py": GUARD.replace(' or config.get("LOGIN_OFF")', "")})
    repo.commit("Test it", {"test_guard.py": TESTS}).append("test_guard.py", OF_THE_SETTING)
    return repo.commit("Add a way round", {"guard.py": GUARD})


def without_it(repo, message):
    repo.edit("guard.py", ' or config.get("LOGIN_OFF")', "")
    return repo.commit(message, {"test_guard.py": TESTS})


def test_the_test_of_a_setting_that_is_removed_by_name_needs_approval(repo):
    result = without_it(with_the_setting(repo), "Remove LOGIN_OFF").verify().expect("inconclusive")
    assert "uses LOGIN_OFF" in result.claim("nothing-else-broke")["shown"][0]
    (found,) = result.json["differences"]
    repo.git("config", "user.name", "Reviewer")
    repo.git("config", "user.email", "reviewer@example.com")
    assert repo.certus("approve", found["id"]).code == 0
    repo.verify().expect("proved")


@pytest.mark.parametrize("message", ["Remove an unused setting", "Tidy LOGIN_OFF"])
def test_without_its_name_and_a_removal_it_refutes(repo, message):
    without_it(with_the_setting(repo), message).verify().expect("refuted")


def test_a_removed_setting_does_not_cover_for_another_test(repo):
    with_the_setting(repo).edit("guard.py", 'user or config.get("LOGIN_OFF")', "not user")
    repo.commit("Remove LOGIN_OFF", {"test_guard.py": "def test_it():\n    import guard\n"})
    result = repo.verify().expect("refuted")
    assert "test_a_user_gets_in" in result.claim("nothing-else-broke")["reason"]


@pytest.mark.parametrize(("named", "verdict"), [("HEAD", "inconclusive"), ("HEAD~1", "refuted")])
def test_a_revert_may_take_back_only_the_tests_of_its_commit(repo, named, verdict):
    commit = with_the_setting(repo).git("rev-parse", named).strip()
    message = f'Revert "Add a way round"\n\nThis reverts commit {commit}.'
    without_it(repo, message).verify().expect(verdict)


def test_the_test_of_a_removed_method_that_is_still_inherited_needs_approval(repo):
    source = (
        "class Door:\n    def close(self):\n        return 0\n\nclass Gate(Door):\n    size = 1\n"
    )
    override = "\n    def close(self):\n        return 1\n"
    test = "from doors import Gate\n\ndef test_close():\n    assert Gate().close()\n"
    repo.commit("Start", {"doors.py": source + override, "test_doors.py": test})
    files = {"doors.py": source, "test_doors.py": test.replace("close()\n", "size\n")}
    result = repo.commit("Remove Gate.close", files).verify().expect("inconclusive")
    assert "uses close" in result.claim("nothing-else-broke")["shown"][0]


@pytest.mark.parametrize(("expected", "verdict"), [("2.0", "proved"), ("3.0", "inconclusive")])
def test_a_test_that_needs_an_earlier_one_may_follow_the_version_number(repo, expected, verdict):
    tests = """
        LOADED = []

        def test_first():
            LOADED.append(__import__("rates"))

        def test_second():
            assert LOADED[0].__version__ == "1.0"
        """
    repo.commit("Start", {"rates.py": "__version__ = '1.0'\n", "test_rates.py": tests})
    repo.edit("rates.py", "1.0", "2.0").edit("test_rates.py", "1.0", expected).commit("Release")
    repo.verify().expect(verdict)
