"""Each kind of test runner, and what is read from a run of it."""

import subprocess
import sys

import pytest
from support.harness import BILLS, BUG, FIX, FIX_MESSAGE, FIX_TEST, NO_FIX, installed, names

from certus.core.evidence.test_runs import Why

UNITTEST = """
    import unittest

    from bills import split


    class SplitTest(unittest.TestCase):
        def test_even_bill(self):
            self.assertEqual(split(900, 3), [300, 300, 300])
    """
UNITTEST_FIX = """
    class CentTest(unittest.TestCase):
        def test_no_cent_is_lost(self):
            for cents in (999, 1000):
                with self.subTest(cents):
                    self.assertEqual(sum(split(cents, 3)), cents)
    """
DOCUMENTED = '''
    def split(cents, people):
        """
        >>> split(900, 3)
        [300, 300, 300]
        """
        return [cents // people] * people
    '''
EXAMPLE = "[300, 300, 300]\n"
NEW_EXAMPLE = f"{EXAMPLE}    >>> sum(split(1000, 3))\n    1000\n"
DJANGO = {
    "requirements.txt": "django\n",
    "manage.py": """
        import os
        import sys

        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "diner.settings")
        execute_from_command_line(sys.argv)
        """,
    "diner/__init__.py": "",
    "diner/settings.py": """
        SECRET_KEY = "for tests"
        INSTALLED_APPS = ["bills"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
        """,
    "bills/__init__.py": "",
    "bills/models.py": """
        from django.db import models


        class Bill(models.Model):
            cents = models.IntegerField()

            def split(self, people):
                cents = self.cents
                return [cents // people] * people
        """,
    "bills/tests.py": """
        from django.test import TestCase

        from bills.models import Bill


        class BillTest(TestCase):
            def test_even_bill(self):
                Bill.objects.create(cents=900)
                self.assertEqual(Bill.objects.get().split(3), [300, 300, 300])
        """,
}
DJANGO_FIX = """
    class CentTest(TestCase):
        def test_no_cent_is_lost(self):
            Bill.objects.create(cents=1000)
            self.assertEqual(sum(Bill.objects.get().split(3)), 1000)
    """


def runner_of(result):
    (project,) = result.json["environment"]["projects"]
    return project["runner"]


def reasons(run):
    return {test.rpartition("::")[2]: red.why for test, red in run.reds.items()}


@pytest.mark.only("fix")
def test_fix_is_proved_by_unittest_with_nothing_installed(repo):
    repo.commit("Split bills", {"bills.py": BILLS["bills.py"], "tests/test_bills.py": UNITTEST})
    repo.edit("bills.py", BUG, FIX).append("tests/test_bills.py", UNITTEST_FIX)
    result = repo.commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert runner_of(result) == "unittest"
    assert result.json["environment"]["projects"][0]["packages"]["head"] == []
    assert "tests/test_bills.py::CentTest::test_no_cent_is_lost" in result.claim("fix")["shown"][0]


@pytest.mark.without("behaviour")
def test_fix_is_proved_by_a_doctest(repo):
    repo.commit("Split bills", {"bills.py": DOCUMENTED})
    repo.edit("bills.py", BUG, FIX).edit("bills.py", EXAMPLE, NEW_EXAMPLE)
    result = repo.commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert runner_of(result) == "doctest"
    assert "999" in result.claim("fix")["shown"][0]


@pytest.mark.thorough
def test_fix_is_proved_by_the_runner_of_django_on_a_test_database(repo):
    repo.commit("Split bills", DJANGO)
    repo.edit("bills/models.py", BUG, FIX).append("bills/tests.py", DJANGO_FIX)
    result = repo.commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert runner_of(result) == "django"
    assert "999 != 1000" in result.claim("fix")["shown"][0]


@pytest.mark.thorough
def test_wrong_example_in_an_installed_package_is_no_mere_docs_change(repo):
    settings = """
        [project]
        name = "bills"
        version = "1"

        [tool.pytest.ini_options]
        addopts = "--doctest-modules"
        """
    repo.commit("Split bills", {"pyproject.toml": settings, "src/bills/__init__.py": DOCUMENTED})
    repo.edit("src/bills/__init__.py", EXAMPLE, NEW_EXAMPLE)
    result = repo.commit("Add an example").verify().expect("refuted")
    assert "src/bills/__init__.py::bills.split" in result.json["reason"]
    assert result.findings("old-failure") == []


@pytest.mark.without("behaviour", "boots", "interface")
@pytest.mark.thorough
def test_unstable_ids_and_strict_options_do_not_spoil_a_proof(bills):
    settings = """
        [pytest]
        addopts = -x -n 2 --cov=bills --cov-fail-under=100 --strict-markers
        filterwarnings = error
        """
    known = """
        import warnings


        def test_warns():
            warnings.warn("the project's own policy makes this an error")
        """
    cases = """
        import pytest

        from bills import split


        @pytest.mark.parametrize("label", [__file__, *{"a b", "a c", "d", "e", "f"}])
        def test_labels(label):
            assert split(4, 2) == [2, 2]
        """
    bills.append("bills.py", "def never_called():\n    return 0\n")
    files = {"pytest.ini": settings, "test_a_known.py": known, "test_cases.py": cases}
    bills.commit("Be strict", {**files, "requirements-test.txt": "pytest-cov\npytest-xdist\n"})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert "8 of BASE's 9 tests" in result.claim("nothing-else-broke")["reason"]
    (failure,) = result.findings("old-failure")
    assert failure["subject"] == "test_a_known.py::test_warns"
    assert "UserWarning" in failure["message"]


@pytest.mark.only("nothing-else-broke", "challenger")
def test_ids_made_from_the_clock_are_not_taken_for_deleted_tests(bills):
    cases = """
        import time

        import pytest

        from bills import split


        @pytest.mark.parametrize("now", [time.time_ns(), time.time_ns() + 10**9])
        def test_at(now):
            assert split(4, 2) == [2, 2]
        """
    bills.commit("Test at any time", {"test_clock.py": cases})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert "4 of BASE's 4 tests" in result.claim("nothing-else-broke")["reason"]
    assert result.findings("removed-test") == []


def test_ids_are_whole_and_the_same_on_both_sides(bills):
    cases = """
        import pytest


        @pytest.mark.parametrize("label", ["a b", "a c", "x::y [z] PASSED", __file__])
        def test_label(label):
            print("test_cases.py::test_label[a c] PASSED")
            assert label != "a c"
        """
    bills.commit("Add cases", {"test_cases.py": cases}).fix().commit(FIX_MESSAGE)
    with installed(bills) as run:
        base, head = (run(side, files=("test_cases.py",)) for side in ("base", "head"))
    labels = ["a b", "x::y [z] PASSED", "test_cases.py"]
    assert base.passed == head.passed
    assert head.passed == tuple(f"test_cases.py::test_label[{label}]" for label in labels)
    assert head.failed == ("test_cases.py::test_label[a c]",)


def test_each_red_has_its_reason(bills):
    reds = """
        from unittest import mock

        import pytest

        import bills
        from bills import split, tip


        @pytest.fixture
        def broken():
            raise RuntimeError("the fixture's fault")


        def test_wrong_value():
            assert sum(split(1000, 3)) == 1000


        def test_raises():
            split(1000, 0)


        def test_imported_name():
            assert tip(1000, 15) == 150


        def test_attribute():
            assert bills.round_up(1) == 1


        def test_parameter():
            split(1000, 3, fairly=True)


        def test_fixture(broken):
            pass


        def test_mock():
            split(1000, mock.Mock(__lt__=mock.Mock(side_effect=OSError)))


        def test_package():
            import a_package_that_is_not_installed


        def test_needs_no_new_name():
            assert split(4, 2) == [2, 2]
        """
    bills.commit("Add tests", {"test_reds.py": reds}).fix().commit(FIX_MESSAGE)
    with installed(bills) as run:
        base = run("base", files=("test_reds.py",), absent=("tip",))
    assert names(base.passed) == {"test_needs_no_new_name"}
    assert reasons(base) == {
        "test_wrong_value": Why.ASSERTION,
        "test_raises": Why.EXCEPTION,
        "test_imported_name": Why.MISSING,
        "test_attribute": Why.MISSING,
        "test_parameter": Why.MISSING,
        "test_fixture": Why.OWN,
        "test_mock": Why.OWN,
        "test_package": Why.ENVIRONMENT,
    }


@pytest.mark.any_runner
@pytest.mark.only("fix", "feature")
def test_red_for_want_of_a_name_proves_no_fix(bills):
    bills.append("bills.py", f"def _shares(cents, people):\n    {NO_FIX}\n")
    bills.edit("bills.py", BUG, "return _shares(cents, people)")
    bills.edit("test_bills.py", "import split", "import _shares, split")
    bills.append("test_bills.py", "def test_shares():\n    assert _shares(4, 2) == split(4, 2)\n")
    result = bills.commit(FIX_MESSAGE).verify().expect("inconclusive")
    assert result.claim("fix")["outcome"] == "inconclusive"


@pytest.mark.only("nothing-else-broke")
def test_suite_that_never_ran_on_base_is_no_baseline(bills):
    bills.commit("Add hooks", {"conftest.py": "import a_package_that_is_not_installed\n"})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("blocked")
    assert result.code == 4
    assert "a_package_that_is_not_installed" in result.claim("nothing-else-broke")["reason"]


def test_test_that_ends_the_interpreter_fails_and_the_rest_still_run(bills):
    tests = """
        import os


        def test_leaves():
            os._exit(0)


        def test_after():
            pass
        """
    stop = "import pytest\n\ndef test_stops():\n    pytest.exit('enough')\n"
    bills.commit("Leave", {"test_leaves.py": tests}).commit("Stop", {"test_a_stop.py": stop})
    with installed(bills) as run:
        base, head = run("base"), run("head", files=("test_a_stop.py", "test_bills.py"))
    assert reasons(base) == {"test_leaves": Why.CRASH}
    assert "test_after" in names(base.passed)
    assert "test_stops" in names(head.collected) - names(head.passed)


def test_unittest_gives_every_test_an_outcome(repo):
    cases = """
        import unittest


        class Plain(unittest.TestCase):
            def test_passes(self):
                pass

            @unittest.skip("later")
            def test_skipped(self):
                pass

            @unittest.expectedFailure
            def test_expected(self):
                self.fail()

            @unittest.expectedFailure
            def test_unexpected(self):
                pass

            def test_one_subtest_fails(self):
                for number in range(3):
                    with self.subTest(number):
                        self.assertNotEqual(number, 1)

            def test_one_subtest_skips(self):
                for number in range(3):
                    with self.subTest(number):
                        if number == 1:
                            self.skipTest("later")

            def test_all_subtests_skip(self):
                with self.subTest():
                    self.skipTest("later")


        class NoSetUp(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                raise OSError

            def test_held_back(self):
                pass


        class NoTearDown(unittest.TestCase):
            @classmethod
            def tearDownClass(cls):
                raise OSError

            def test_torn_down(self):
                pass
        """
    files = {
        "bills.py": BILLS["bills.py"],
        "test_cases.py": cases,
        "test_import.py": "raise OSError\n",
        "test_loading.py": "def load_tests(loader, tests, pattern):\n    raise OSError\n",
    }
    repo.commit("Split bills", files).edit("bills.py", BUG, FIX).commit(FIX_MESSAGE)
    with installed(repo) as run:
        head = run("head")
    assert head.finished
    assert names(head.passed) == {"test_passes", "test_one_subtest_skips"}
    assert names(head.skipped) == {"test_skipped", "test_expected", "test_all_subtests_skip"}
    assert names(head.failed) == {
        "test_unexpected",
        "test_one_subtest_fails",
        "test_held_back",
        "test_torn_down",
    }
    assert set(head.uncollected) == {"test_import.py", "test_loading.py"}


def test_command_for_a_red_unittest_case_shows_it(repo):
    sibling = UNITTEST.replace("import unittest", "import unittest\n    import helpers")
    files = {"bills.py": BILLS["bills.py"], "tests/test_bills.py": sibling, "tests/helpers.py": ""}
    repo.commit("Split bills", files).append("tests/test_bills.py", UNITTEST_FIX).commit("Test")
    with installed(repo) as run:
        (red,) = run("head").reds.values()
    command = red.command.replace("python", sys.executable, 1)
    shown = subprocess.run(command, shell=True, cwd=repo.path, capture_output=True, text=True)
    assert "999 != 1000" in shown.stderr
    assert "Ran 1 test" in shown.stderr


def test_lone_file_that_pytest_would_not_look_for_is_run(repo):
    files = {"bills.py": BILLS["bills.py"], "tests.py": BILLS["test_bills.py"]}
    repo.commit("Split bills", files).fix(tests="tests.py").commit(FIX_MESSAGE)
    with installed(repo) as run:
        assert "tests.py::test_no_cent_is_lost" in run("head").passed


@pytest.mark.parametrize(
    ("commands", "args"),
    [
        (["pytest README.rst", "pytest --doctest-modules {envdir}/a", "pytest {posargs}"], ()),
        (
            ["pytest -m slow --ds=a README.rst", "pytest --ds=a tests"],
            ("--ds=a", "README.rst", "tests"),
        ),
    ],
)
def test_every_pytest_command_of_tox_is_run(repo, commands, args):
    tox = "\n    ".join(["[testenv]\ncommands =", *commands])
    repo.commit("Start", {"tox.ini": tox, "README.rst": "", "tests/test_a.py": "", "a.py": ""})
    (project,) = repo.write({"a.py": "A = 1"}).analyze().index.projects.values()
    assert project.command.args == args


def test_pytest_is_read_as_it_reads_itself(bills):
    cases = """
        import itertools
        import unittest

        import pytest

        TRIES = itertools.count()


        @pytest.mark.xdist_group("one")
        @pytest.mark.parametrize("address", ["a@b"])
        def test_grouped(address):
            pass


        @pytest.mark.flaky(reruns=1)
        def test_second_time():
            assert next(TRIES)


        @pytest.mark.xfail(strict=False)
        def test_quarantined():
            pass


        @pytest.mark.parametrize("count", [1, 2])
        def test_subtests(subtests, count):
            for number in range(count):
                with subtests.test(number=number):
                    number or pytest.skip()


        class Old(unittest.TestCase):
            def test_all_subtests_skip(self):
                with self.subTest():
                    self.skipTest("later")
        """
    files = {
        "test_bills.py": cases,
        "pytest.ini": "[pytest]\naddopts = -n 1 --dist loadgroup\n",
        "conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n",
        "requirements-test.txt": "pytest==9.0.*\npytest-xdist==3.8.0\npytest-rerunfailures\n",
    }
    with installed(bills.commit("Test", files).edit("bills.py", BUG, FIX).commit("Fix")) as run:
        head = run("head")
    assert names(head.passed) == {"test_grouped[a@b]", "test_quarantined", "test_subtests[2]"}
    assert names(head.skipped) == {"test_subtests[1]", "test_all_subtests_skip"}
    assert names(head.quarantined) == {"test_quarantined"}
    assert reasons(head) == {"test_second_time": Why.RETRIED}
    assert [each.runner for each in head.complaints] == ["pytest"]


def test_class_that_pytest_cannot_collect_spoils_no_other_test(bills):
    broken = """
        class TestBroken:
            @pytest.mark.parametrize("absent", [1])
            def test_it(self):
                pass
        """
    with installed(bills.append("test_bills.py", broken).commit("Test more")) as run:
        head = run("head")
    assert list(head.uncollected) == ["test_bills.py::TestBroken"]
    assert (len(head.passed), head.exit_code, head.complaints) == (2, 1, ())


def test_exit_status_of_the_runner_of_django_counts(repo):
    repo.commit("Split bills", DJANGO).append("manage.py", "sys.exit(3)\n").commit("Object")
    with installed(repo) as run:
        head = run("head")
    assert names(head.passed) == {"test_even_bill"}
    assert [each.error[:15] for each in head.complaints] == ["it ended with 3"]


@pytest.mark.any_runner
@pytest.mark.only("nothing-else-broke")
def test_suite_that_the_runner_misses_is_not_taken_for_no_suite(bills):
    recipe = "test: {runner: unittest, args: [discover, -k, nothing]}"
    bills.commit("Choose tests", {".certus/recipe.yaml": recipe})
    result = bills.edit("bills.py", BUG, FIX).commit(FIX_MESSAGE).verify().expect("blocked")
    assert "test_bills.py holds tests, and none ran" in result.json["reason"]


def test_an_inherited_test_is_altered_only_if_the_original_is(repo):
    tests = """
        class Plain:
            def test_kept(self): pass
            def test_edited(self): assert 1
        class Cached(Plain): pass
        class Bounded(Cached): pass
        """
    repo.commit("Start", {"a.py": "", "test_a.py": tests}).edit("test_a.py", "assert 1", "assert 2")
    (selection,) = repo.analyze().selections.values()
    kept = {f"test_a.py::{owner}::test_kept" for owner in ("Plain", "Cached", "Bounded")}
    assert set(selection.untouched) == kept


@pytest.mark.thorough
def test_the_pytest_of_an_old_lock(bills, python):
    files = {"requirements-test.txt": "pytest==4.6.11\n", ".python-version": python(9)}
    with installed(bills.commit("Pin", files).append("test_bills.py", FIX_TEST)) as run:
        head = run("head")
    assert names(head.passed) == {"test_even_bill", "test_nobody_pays"}
    assert reasons(head) == {"test_no_cent_is_lost": Why.ASSERTION}


APP_SETTINGS = DJANGO["diner/settings.py"]
SAMPLE_SITE = {"site_to_try/manage.py": DJANGO["manage.py"]}
BY_TOX = "[testenv]\ncommands = python -m django test --settings=tests.settings\n"


@pytest.mark.parametrize("more", [{}, {"tox.ini": BY_TOX, **SAMPLE_SITE}], ids=["alone", "by tox"])
def test_a_reusable_django_app_is_tested_with_its_tests_settings(repo, more):
    app = {path: text for path, text in DJANGO.items() if not path.startswith(("manage", "diner"))}
    repo.commit("Start", app | more | {"tests/__init__.py": "", "tests/settings.py": APP_SETTINGS})
    with installed(repo.edit("bills/models.py", BUG, FIX)) as run:
        assert names(run("head").passed) == {"test_even_bill"}


def test_a_file_called_test_holds_tests_unless_it_is_in_a_package(repo):
    files = {"bills.py": BILLS["bills.py"], "test.py": UNITTEST, "kit/__init__.py": ""}
    repo.commit("Start", files).append("test.py", UNITTEST_FIX).write({"kit/test.py": "A = 1"})
    roles = {file.path: file.role.value for file in repo.analyze().index.files}
    assert roles == {"test.py": "test", "kit/test.py": "source"}
    with installed(repo) as run:
        assert names(run("head").reds) == {"test_no_cent_is_lost"}


def test_pytest_is_no_newer_than_its_plugins_allow(bills, shelf, monkeypatch):
    plugin = {
        "outdated.py": "def pytest_ignore_collect(path, config):\n    pass\n",
        "pytest_outdated-1.dist-info/entry_points.txt": "[pytest11]\noutdated = outdated\n",
    }
    shelf.add("pytest_outdated", "1", plugin)
    monkeypatch.setenv("PIP_FIND_LINKS", str(shelf.path))
    bills.commit("Add a plugin", {"requirements-test.txt": "pytest\npytest-outdated\n"})
    with installed(bills.fix()) as run:
        assert len(run("base").passed) == 2


def test_a_library_that_now_wants_one_more_argument_is_a_fault_and_no_missing_name(bills):
    source = "import os.path\n\ndef join():\n    return os.path.join()\n"
    test = "import bills\n\ndef test_join():\n    assert bills.join()\n"
    with installed(bills.append("bills.py", source).write({"test_join.py": test})) as run:
        assert reasons(run("head", absent=("a",))) == {"test_join": Why.EXCEPTION}
