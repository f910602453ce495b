"""A change must keep working in the other surroundings that its project promises."""

import sys

import pytest

from certus.languages.python.install import interpreters

pytestmark = [pytest.mark.any_runner, pytest.mark.only("refactor")]

OLDEST = next(interpreters.installed([9]), None)
needs_oldest = pytest.mark.skipif(not OLDEST, reason="Python 3.9 is not installed")
RUNNING = ("--python", f"3.{sys.version_info.minor}")
# Nothing is built, which keeps a run short.
SETTINGS = """
    [project]
    name = "lib"
    version = "1"
    requires-python = ">=3.9"
    dependencies = []

    [dependency-groups]
    test = ["certus-test-extra"]

    [tool.uv]
    package = false
    """
LAZY = """
    def double(n):
        return n * 2


    def version():
        import certus_test_extra

        return certus_test_extra.VERSION
    """
IMPORT = "import certus_test_extra\n"


def project(repo, source, check, settings=None):
    files = {"lib.py": source, "test_lib.py": f"import lib\n\n\ndef test_it():\n    {check}\n"}
    return repo.commit("Start", files | ({"pyproject.toml": settings} if settings else {}))


def difference(result):
    (found,) = result.json["differences"]
    return found


@pytest.fixture
def lazy(repo, shelf):
    shelf.add("certus_test_extra", "1")
    settings = SETTINGS.replace('requires-python = ">=3.9"', "")
    return project(repo, LAZY, "assert lib.double(2) == 4 and lib.version() == '1'", settings)


def hoisted(repo, top=IMPORT):
    repo.edit("lib.py", f"    {IMPORT}\n", "").edit("lib.py", "def double", f"{top}\n\ndef double")
    return repo.commit("Refactor the imports")


def test_hoisted_import_of_an_extra_is_a_crash(lazy, shelf):
    found = difference(hoisted(lazy).verify(env=shelf.env).expect("refuted"))
    assert found["call"] == "import lib (with no extras or test tools installed)"
    assert (found["kind"], found["test"], found["pin"]) == ("crash", None, None)
    assert "certus_test_extra" in found["head"]


@pytest.mark.thorough
def test_guarded_import_of_an_extra_is_harmless(lazy, shelf):
    guarded = f"try:\n    {IMPORT}except ImportError:\n    certus_test_extra = None\n"
    assert hoisted(lazy, guarded).verify(env=shelf.env).json["differences"] == []


@pytest.mark.thorough
def test_newly_declared_dependency_may_be_imported(lazy, shelf):
    lazy.edit("pyproject.toml", "dependencies = []", 'dependencies = ["certus-test-extra"]')
    hoisted(lazy).verify(env=shelf.env).expect("proved")


@pytest.mark.thorough
def test_dependency_may_become_optional(lazy, shelf):
    declared = 'dependencies = ["certus-test-extra"]'
    hoisted(lazy.edit("pyproject.toml", "dependencies = []", declared))
    lazy.git("revert", "--no-commit", "HEAD")
    lazy.commit("Refactor the imports").verify(env=shelf.env).expect("proved")


def test_function_that_now_needs_an_extra_is_a_crash(lazy, shelf):
    lazy.edit("lib.py", "    return n * 2", f"    {IMPORT}\n    return n * 2").commit("Refactor")
    found = difference(lazy.verify(env=shelf.env).expect("refuted"))
    assert "double(" in found["call"]
    assert found["snippet"].startswith("# Run this with no extras")


@pytest.fixture
def pairs(repo):
    source = "def pairs(items):\n    return list(zip(items, items))\n"
    settings = SETTINGS.replace('"certus-test-extra"', "")
    project(repo, source, "assert lib.pairs([1]) == [(1, 1)]", settings)
    return repo.edit("lib.py", "items))", "items, strict=False))")


@needs_oldest
def test_newer_keyword_crashes_on_the_oldest_python(pairs):
    pairs.commit("Refactor")
    found = difference(pairs.verify(*RUNNING).expect("refuted"))
    assert (found["why"], found["kind"]) == ("on Python 3.9", "crash")


@needs_oldest
def test_change_may_drop_the_oldest_python(pairs):
    pairs.edit("pyproject.toml", "3.9", "3.10")
    pairs.commit("Refactor").verify(*RUNNING).expect("proved")


@needs_oldest
def test_surroundings_that_cannot_be_built_are_only_noted(pairs):
    unknown = "[\"certus-test-absent; python_version < '3.10'\"]"
    pairs.edit("pyproject.toml", "dependencies = []", f"dependencies = {unknown}")
    result = pairs.commit("Refactor").verify(*RUNNING, env={"UV_OFFLINE": "1"})
    assert result.expect("proved").findings("surroundings")


HOUR = """
    from datetime import datetime, timezone


    def hour(seconds: int):
        return datetime.fromtimestamp(seconds % 86400, timezone.utc).hour
    """


def test_local_time_differs_in_another_zone(repo):
    project(repo, HOUR, "assert lib.hour(3600) == 1").edit("lib.py", ", timezone.utc", "")
    found = difference(repo.commit("Refactor").verify().expect("refuted"))
    assert found["why"] == "in another time zone"
    assert "TZ=" in found["snippet"]


@pytest.mark.only("behaviour")
@pytest.mark.thorough
def test_fix_whose_test_sets_the_zone_may_differ_there(repo):
    project(repo, HOUR.replace(", timezone.utc", ""), "assert lib.hour(3600) in range(24)")
    test = """
        def test_zone():
            import os, time
            os.environ["TZ"] = "EST5"
            time.tzset()
            assert lib.hour(3600) == 1
        """
    repo.write({"lib.py": HOUR}).append("test_lib.py", test).commit("Fix the hour outside UTC")
    found = difference(repo.verify().expect("proved"))
    assert "another time zone" in found["call"]
    assert (found["mark"], found["by"]) == ("shown", "test_lib.py")


def test_default_encoding_differs_in_another_locale(repo):
    source = """
        def save(text: str):
            with open("saved.txt", "w", encoding="utf-8") as file:
                return file.write(text)
        """
    project(repo, source, "assert lib.save('caf\\xe9') == 4")
    repo.edit("lib.py", ', encoding="utf-8"', "").commit("Refactor")
    assert "UnicodeEncodeError" in difference(repo.verify().expect("refuted"))["head"]
