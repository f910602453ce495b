"""Projects are installed for real, and each side runs its own code on the same dependencies."""

import importlib.util
import marshal
import textwrap
import zipfile

import pytest
from support.harness import BILLS, BUG, FIX_MESSAGE

SRC_LAYOUT = {
    "src/bills/__init__.py": BILLS["bills.py"],
    "tests/test_bills.py": BILLS["test_bills.py"],
}
SRC_PATHS = {"source": "src/bills/__init__.py", "tests": "tests/test_bills.py"}


def projects(result):
    return {each["root"]: each for each in result.json["environment"]["projects"]}


@pytest.mark.any_runner
@pytest.mark.without("mutants-die")
@pytest.mark.thorough
def test_setuptools_project_runs_its_own_source_and_not_the_users_checkout(repo):
    settings = """
        [metadata]
        name = bills
        version = 1.2

        [options]
        package_dir =
            =src
        packages = find:
        install_requires = six

        [options.packages.find]
        where = src

        [options.extras_require]
        testing = idna
        docs = sphinx
        """
    installed = """
        from importlib.metadata import version


        def test_installed():
            import idna, six

            assert version("bills") == "1.2"
        """
    setup = "from setuptools import setup\n\nsetup()\n"
    files = {"setup.cfg": settings, "setup.py": setup, "tests/test_installed.py": installed}
    repo.commit("Split bills", {**SRC_LAYOUT, **files}).fix(**SRC_PATHS).commit(FIX_MESSAGE)
    # Were this fixed copy imported, the new test would not be red on BASE.
    result = repo.verify(env={"PYTHONPATH": str(repo.path / "src")}).expect("proved", "D")
    assert result.claim("fix")["subject"] == "bills.split"
    assert "3 of BASE's 3 tests" in result.claim("nothing-else-broke")["reason"]
    assert not any(pin.startswith("sphinx") for pin in projects(result)["."]["packages"]["head"])
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.only("fix", "nothing-else-broke")
def test_changed_module_that_is_loaded_from_elsewhere_proves_nothing(bills, shelf):
    shelf.add("certus_test_copy", "1", {"copy_of/bills.py": BILLS["bills.py"]})
    hooks = """
        import sys

        import copy_of

        sys.path.insert(0, copy_of.__path__[0])
        import bills
        """
    bills.commit("Use a copy", {"conftest.py": hooks, "requirements.txt": "certus-test-copy\n"})
    result = bills.fix().commit(FIX_MESSAGE).verify(env=shelf.env)
    assert result.verdict in ("inconclusive", "blocked")
    assert "copy_of/bills.py" in result.json["reason"]


@pytest.mark.any_runner
@pytest.mark.only("nothing-else-broke")
def test_compiled_file_never_stands_in_for_the_source(bills):
    # This kind is used without a look at the source.
    unchecked = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
    code = compile(textwrap.dedent(BILLS["bills.py"]), "bills.py", "exec")
    bills.write({importlib.util.cache_from_source("bills.py"): unchecked + marshal.dumps(code)})
    bills.git("add", "--force", ".")
    bills.commit("Commit a compiled file")
    same_length = BUG.replace("//", "**")
    result = bills.edit("bills.py", BUG, same_length).commit(FIX_MESSAGE).verify()
    assert "test_even_bill" in result.expect("refuted").claim("nothing-else-broke")["reason"]


@pytest.mark.any_runner
@pytest.mark.only("fix", "nothing-else-broke")
def test_version_comes_from_the_tags_on_both_sides(repo):
    settings = """
        [build-system]
        requires = ["setuptools>=64", "setuptools-scm>=8"]
        build-backend = "setuptools.build_meta"

        [project]
        name = "bills"
        dynamic = ["version"]

        [tool.setuptools_scm]
        version_file = "src/bills/_version.py"
        """
    source = textwrap.dedent(BILLS["bills.py"]) + "\n\nfrom bills._version import version\n"
    tests = "import bills\n\ndef test_version():\n    assert bills.version.startswith('4.2.')\n"
    files = {"pyproject.toml": settings, SRC_PATHS["source"]: source, "tests/test_tag.py": tests}
    repo.commit("Split bills", {**SRC_LAYOUT, **files}).git("tag", "-a", "v4.2.0", "-m", "4.2.0")
    result = repo.fix(**SRC_PATHS).commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert "3 of BASE's 3 tests" in result.claim("nothing-else-broke")["reason"]


@pytest.mark.any_runner
@pytest.mark.only("nothing-else-broke")
def test_projects_in_subfolders_keep_their_same_named_tests_apart(repo):
    project = {
        "requirements.txt": "",
        "bills.py": BILLS["bills.py"],
        "tests/__init__.py": "",
        "tests/test_bills.py": BILLS["test_bills.py"],
    }
    for folder in ("cafe", "diner", "inn"):
        repo.write({f"apps/{folder}/{name}": text for name, text in project.items()})
    repo.commit("Split bills")
    for folder in ("cafe", "diner"):
        repo.fix(f"apps/{folder}/bills.py", f"apps/{folder}/tests/test_bills.py")
    repo.edit("apps/diner/bills.py", "people < 1", "people < 0")
    result = repo.commit(FIX_MESSAGE).verify().expect("refuted")
    assert set(projects(result)) == {"apps/cafe", "apps/diner"}
    old_tests = [each for each in result.json["claims"] if each["kind"] == "nothing-else-broke"]
    assert [each["outcome"] for each in old_tests] == ["proved", "refuted"]
    assert "apps/diner/tests/test_bills.py::Nobody_Pays::test_nobody_pays" in old_tests[1]["reason"]
    assert old_tests[1]["next_step"].count("cd apps/diner && ") == 1


@pytest.mark.any_runner
@pytest.mark.only("fix")
@pytest.mark.thorough
def test_project_in_a_subfolder_is_proved_without_the_tool_that_will_not_build(repo, shelf):
    shelf.add("certus_test_sound", "1")
    with zipfile.ZipFile(shelf.path / "certus_test_broken-1.zip", "w") as source:
        source.writestr("certus_test_broken-1/setup.py", "raise SystemExit('no compiler here')\n")
    settings = """
        [project]
        name = "bills"
        version = "1"

        [dependency-groups]
        dev = ["certus-test-broken", "certus-test-sound"]
        """
    files = {**SRC_LAYOUT, "pyproject.toml": settings}
    repo.commit("Split bills", {f"server/{name}": text for name, text in files.items()})
    repo.fix(*(f"server/{path}" for path in SRC_PATHS.values())).commit(FIX_MESSAGE)
    result = repo.verify(env=shelf.env).expect("proved", "D")
    assert result.claim("fix")["subject"] == "bills.split"
    assert projects(result)["server"]["skipped"] == ["certus-test-broken"]
    assert "certus-test-sound==1" in projects(result)["server"]["packages"]["head"]
    (finding,) = result.findings("skipped-dependency")
    assert finding["subject"] == "certus-test-broken"
    assert "no compiler here" in finding["message"]


@pytest.mark.any_runner
def test_required_package_that_will_not_install_blocks(bills):
    bills.commit("Pin", {"requirements.txt": "six>=1\nsix<1\n"})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("blocked")
    assert "would not install" in result.json["reason"]
    assert "six" in result.json["reason"]


def test_python_that_nobody_has_blocks_and_says_how_to_get_it(bills):
    settings = '[project]\nname = "bills"\nversion = "1"\nrequires-python = ">=3.99"\n'
    bills.commit("Look ahead", {"pyproject.toml": settings})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("blocked")
    assert result.code == 4
    assert ">=3.99" in result.json["reason"]
    assert "uv python install" in result.json["next_step"]


@pytest.mark.any_runner
@pytest.mark.only("fix")
def test_only_the_dependencies_that_the_change_alters_differ(bills, shelf):
    for name in ("certus_test_kept", "certus_test_raised"):
        shelf.add(name, "1")
        shelf.add(name, "2")
    bills.commit("Pin", {"requirements.txt": "certus-test-kept<2\ncertus-test-raised<2\n"})
    bills.write({"requirements.txt": "certus-test-kept<2\ncertus-test-raised\n"})
    result = bills.fix().commit(FIX_MESSAGE).verify(env=shelf.env)
    assert result.claim("fix")["outcome"] == "proved"
    base, head = (set(projects(result)["."]["packages"][side]) for side in ("base", "head"))
    assert "certus-test-kept==1" in base & head
    assert (base - head, head - base) == ({"certus-test-raised==1"}, {"certus-test-raised==2"})


OPTIONAL = """
    [project]
    name = "bills"
    version = "1"
    optional-dependencies = {fast = ["certus-test-fast", "certus-test-unnamed"]}
    """
SKIPPING = """
    import bills, pytest

    def test_engine():
        pytest.importorskip("certus_test_fast")
        assert bills.engine() == "certus_test_fast"
    """
ENGINE = "def engine():\n    import certus_test_fast\n    return certus_test_fast.__name__\n"


@pytest.mark.only("feature")
@pytest.mark.thorough
def test_extra_is_installed_when_the_tests_of_a_change_skip_without_it(bills, shelf):
    shelf.add("certus_test_fast", "1")
    other = "import pytest\npytest.importorskip('certus_test_unnamed')\n"
    bills.commit("Declare", {"pyproject.toml": OPTIONAL, "test_other.py": other})
    bills.append("bills.py", ENGINE).commit("Add engine", {"test_engine.py": SKIPPING})
    result = bills.verify(env=shelf.env).expect("proved")
    assert "certus-test-fast==1" in projects(result)["."]["packages"]["head"]
    assert "unnamed" not in str(result.json["findings"])


@pytest.mark.only("nothing-else-broke")
def test_extra_that_the_product_now_needs_in_order_to_load_is_left_out(bills, shelf):
    shelf.add("certus_test_fast", "1")
    bills.commit("Declare", {"pyproject.toml": OPTIONAL})
    bills.append("bills.py", "import certus_test_fast\n" + ENGINE)
    result = bills.commit("Add engine", {"test_engine.py": SKIPPING}).verify(env=shelf.env)
    assert "No module named 'certus_test_fast'" in str(result.expect("refuted").json["claims"])


@pytest.mark.any_runner
@pytest.mark.only("boots")
def test_locked_version_is_installed_and_not_the_newest(bills, shelf):
    shelf.add("certus_test_locked", "1")
    shelf.add("certus_test_locked", "2")
    settings = """
        [tool.poetry]
        package-mode = false

        [tool.poetry.dependencies]
        certus-test-locked = "*"
        """
    lock = '[[package]]\nname = "certus-test-locked"\nversion = "1"\n'
    bills.commit("Lock", {"pyproject.toml": settings, "poetry.lock": lock})
    result = bills.fix().commit(FIX_MESSAGE).verify(env=shelf.env).expect("proved")
    packages = projects(result)["."]["packages"]
    assert packages["base"] == packages["head"]
    assert "certus-test-locked==1" in packages["head"]


def test_lock_file_that_the_change_breaks_is_not_passed_over(bills):
    result = bills.fix().commit(FIX_MESSAGE, {"uv.lock": "<<<<<<< ours\n"}).verify()
    assert "uv.lock" in result.expect("refuted").json["reason"]
