"""What is read from a project's files, with nothing installed or run."""

import sys
import textwrap

import pytest
from packaging.specifiers import SpecifierSet
from support.harness import BILLS

from certus.core.change.recipe import Install, Recipe
from certus.core.change.symbols import Role
from certus.core.errors import Blocked, UsageError
from certus.host.git import Repository, Tree
from certus.languages.file_roles import Roles
from certus.languages.python.install import interpreters, package_index
from certus.languages.python.install.requirements import poetry_specifier
from certus.languages.python.install.test_dependencies import Metadata, listings
from certus.languages.python.project import discover

PROJECT = '[project]\nname = "bills"\nversion = "1"\n'
CASES = "import unittest\n\nclass Case(unittest.TestCase):\n    def test_it(self): ...\n"
FUNCTIONS = "def test_it(): ...\n"
MANAGE = "import django, os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'diner.settings')\n"
RUNNING = f"3.{sys.version_info.minor}"


def tree_of(repo, files):
    repo.commit("Change", files)
    return Tree(Repository(repo.path), repo.git("rev-parse", "HEAD"))


def projects_of(repo, files, changes=None):
    base = tree_of(repo, files)
    head = tree_of(repo, changes) if changes else base
    return discover({"base": base, "head": head}, Roles([*base, *head]), Recipe())


def project_of(repo, files, changes=None):
    (project,) = projects_of(repo, {"bills.py": BILLS["bills.py"], **files}, changes)
    return project


def manifest_of(repo, files):
    return project_of(repo, files).manifests["head"]


def wanted(manifest, **given):
    """What must install, and what should, for a project that is not built."""
    metadata = Metadata(manifest.name, manifest.dependencies or (), manifest.extras)
    return listings(manifest, metadata, Install(**given))


def test_extras_and_groups_for_tests_are_chosen_over_the_rest(repo):
    settings = """
        [project]
        name = "Split_Bills"
        dependencies = ["six>=1"]

        [project.optional-dependencies]
        Testing = ["idna"]
        dev = ["ruff"]
        docs = ["sphinx"]

        [dependency-groups]
        test = ["pytest", {include-group = "Shared_Tools"}]
        shared-tools = ["attrs", {include-group = "test"}]
        dev = ["mypy"]
        """
    manifest = manifest_of(repo, {"pyproject.toml": settings})
    required, optional = wanted(manifest)
    assert manifest.name == "split-bills"
    assert (required.packages, optional.packages) == (["six>=1"], ["idna", "pytest", "attrs"])
    assert wanted(manifest, extras=("docs",), groups=())[1].packages == ["sphinx"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": PROJECT + '[project.optional-dependencies]\ndev = ["idna"]\n'},
        {"pyproject.toml": PROJECT + '[tool.uv]\ndev-dependencies = ["idna"]\n'},
        {"pyproject.toml": PROJECT + '[tool.pdm.dev-dependencies]\ntest = ["idna"]\n'},
        {"pyproject.toml": PROJECT + '[tool.hatch.envs.default]\ndependencies = ["idna"]\n'},
        {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nidna = "*"\n'},
        {"pyproject.toml": '[tool.tox.env_run_base]\ndeps = ["idna"]\n'},
        {"Pipfile": '[dev-packages]\nidna = "*"\n'},
        {"requirements-dev.txt": "idna\n"},
        {"requirements/test.txt": "idna\n", "requirements/docs.txt": "sphinx\n"},
        {"tests/requirements.txt": "idna\n"},
    ],
)
def test_development_dependencies_are_found_wherever_they_are_kept(repo, files):
    assert wanted(manifest_of(repo, files))[1].packages == ["idna"]


@pytest.mark.parametrize(
    "settings",
    [
        "[project\n",
        "project = 'bills'\n",
        "[project]\ndependencies = 'six'\n",
        "[project]\ndependencies = [1]\n",
        "[project.optional-dependencies]\ntest = 1\n",
        "[dependency-groups]\ntest = [{include = 'dev'}]\n",
        "[build-system]\nbuild-backend = 1\n",
        "[tool.poetry]\npackages = ['bills']\n",
        "[tool.poetry.dependencies]\nsix = 1\n",
        "[tool.pytest]\nini_options = 1\n",
    ],
)
def test_malformed_pyproject_is_a_fault_that_names_the_file(repo, settings):
    project = project_of(repo, {"pyproject.toml": settings})
    assert project.as_recipe().sources == (".",)
    assert "pyproject.toml" in project.manifests["head"].fault.cause


@pytest.mark.parametrize(
    ("listed", "newest"), [("py3{11,10},pypy3{12}, docs", 11), ("py{39,310}", 10), ("lint", None)]
)
def test_without_classifiers_tox_says_which_pythons_are_supported(repo, listed, newest):
    (project,) = projects_of(repo, {"tox.ini": f"[tox]\nenvlist = {listed}\n", "bills.py": ""})
    assert project.manifests["head"].newest_listed_python == newest


def test_setup_cfg_gives_the_name_the_python_and_the_sources(repo):
    settings = """
        [metadata]
        name = Bills
        description = 100% fair

        [options]
        python_requires = >=3.9
        package_dir =
            = code
        """
    (project,) = projects_of(repo, {"setup.cfg": settings, "code/bills/__init__.py": ""})
    manifest = project.manifests["head"]
    assert (manifest.name, manifest.requires_python) == ("bills", SpecifierSet(">=3.9"))
    assert manifest.dependencies is None, "only a build can tell"
    assert project.layout.module("code/bills/__init__.py") == "bills"


REQUIREMENTS = {
    "requirements.txt": """
        -r requirements/shared.txt
        --extra-index-url https://packages.example/simple
        # Not continued: \\
        six==1.16.0 \\
            --hash=sha256:aa \\
            --hash=sha256:bb
        idna ; python_version > "3"  # Why.
        -e ./plugin[fast]
        """,
    "requirements/shared.txt": "attrs\n-c limits.txt\n--requirement=../requirements.txt\n",
    "requirements/limits.txt": "attrs<99\n",
}


@pytest.mark.parametrize(
    ("newline", "encoding"),
    [("\n", "utf-8"), ("\r\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")],
)
def test_requirements_files_read_alike_however_they_were_saved(repo, newline, encoding):
    files = {
        name: textwrap.dedent(text).lstrip().replace("\n", newline).encode(encoding)
        for name, text in REQUIREMENTS.items()
    }
    required, _ = wanted(manifest_of(repo, files))
    assert required.packages == ["attrs", "six==1.16.0", 'idna ; python_version > "3"']
    assert required.constraints == ["attrs<99"]
    assert required.local == {"plugin": ["fast"]}
    assert required.index_options == ["--extra-index-url=https://packages.example/simple"]


def test_settings_with_crlf_and_a_byte_order_mark_are_read(repo):
    files = {
        "pyproject.toml": PROJECT + 'dependencies = ["six"]\n',
        "setup.cfg": "[options]\npython_requires = >=3.9\n",
        "tox.ini": "[testenv]\ndeps =\n  idna\ncommands = pytest \\\n  -m fast\n",
        ".python-version": "3.12\n",
    }
    saved = {name: text.replace("\n", "\r\n").encode("utf-8-sig") for name, text in files.items()}
    project = project_of(repo, saved)
    manifest = project.manifests["head"]
    assert [each.packages for each in wanted(manifest)] == [["six"], ["idna"]]
    assert (str(manifest.requires_python), manifest.pinned_python) == (">=3.9", "3.12")
    assert project.command.args == ("-m", "fast")


def test_file_that_constrains_another_is_still_installed(repo):
    files = {"requirements-dev.txt": "-c requirements.txt\nidna\n", "requirements.txt": "six==1\n"}
    required, optional = wanted(manifest_of(repo, {"pyproject.toml": PROJECT, **files}))
    assert (required.packages, optional.packages) == ([], ["idna", "six==1"])


@pytest.mark.parametrize(
    "line", ["-e .[test]", '-e ".[test]"', ".[test]", "-e file:.[test]", ".[test] ; os_name != ''"]
)
def test_project_that_lists_itself_is_not_sought_in_an_index(repo, line):
    required, _ = wanted(manifest_of(repo, {"requirements.txt": f"{line}\n"}))
    assert (required.local, required.packages) == ({"": ["test"]}, [])


@pytest.mark.parametrize("name", ["uv.lock", "poetry.lock", "pdm.lock"])
def test_lock_file_gives_versions_to_its_project_and_its_workspace(repo, name):
    lock = '[[package]]\nname = "six"\nversion = "1.15.0"\n\n[[package]]\nname = "bills"\n'
    files = {name: lock, "server/pyproject.toml": PROJECT, "server/bills.py": ""}
    (project,) = projects_of(repo, files)
    assert (project.root, project.manifests["head"].lock.pins) == ("server", ["six==1.15.0"])


@pytest.mark.parametrize(
    ("name", "text"),
    [("uv.lock", "<<<<<<< ours\n"), ("poetry.lock", "package = [1]\n"), ("Pipfile.lock", "[]")],
)
def test_lock_file_that_cannot_be_read_is_a_fault(repo, name, text):
    manifest = manifest_of(repo, {"pyproject.toml": PROJECT, name: text})
    assert manifest.lock.pins == []
    assert name in manifest.fault.cause


@pytest.mark.parametrize("start", ["", PROJECT])
def test_poetry_tables_become_requirements(repo, start):
    settings = """
        [tool.poetry.dependencies]
        python = "^3.9"
        six = "~1.15"
        idna = {version = "^3.4", extras = ["all"], python = "<3.12"}
        attrs = {version = "*", optional = true}

        [tool.poetry.extras]
        test = ["attrs"]
        """
    manifest = manifest_of(repo, {"pyproject.toml": start + textwrap.dedent(settings)})
    assert manifest.requires_python == SpecifierSet(">=3.9,<4")
    assert manifest.dependencies == (
        "six>=1.15,<1.16",
        "idna[all]>=3.4,<4 ; python_version < '3.12'",
    )
    assert manifest.extras == {"test": ("attrs",)}


@pytest.mark.parametrize(
    ("poetry", "standard"),
    [
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("~1", ">=1,<2"),
        ("~=1.2", "~=1.2"),
        ("1.2.*", "==1.2.*"),
        (">= 1.2, < 1.5", ">=1.2,<1.5"),
        ("^1 || ^2", ""),
    ],
)
def test_poetry_constraints(poetry, standard):
    assert poetry_specifier(poetry) == standard


def test_tox_gives_dependencies_variables_and_the_options_that_choose_tests(repo):
    tox = """
        [base]
        deps = idna

        [testenv]
        extras = fast
        deps =
            {[base]deps}
            -r{toxinidir}/tools.txt
            lint: ruff
            dj42: Django~=4.2
            dj50: Django~=5.0
        setenv =
            MODE = test
            PYTHONPATH = elsewhere
            OUT = {envtmpdir}
        commands =
            coverage run -m pytest --cov bills.py -x -m "not slow" {posargs:checks}
        """
    files = {
        "tox.ini": tox,
        "tools.txt": "attrs\n",
        "checks/test_it.py": CASES,
        "pyproject.toml": PROJECT + '[project.optional-dependencies]\nfast = ["six"]\n',
    }
    project = project_of(repo, files)
    assert wanted(project.manifests["head"])[1].packages == ["six", "idna", "attrs", "django"]
    command = project.command
    assert (command.runner, command.args) == ("pytest", ("-m", "not slow", "checks"))
    assert command.env == {"MODE": "test"}


def test_substitution_in_tox_is_not_taken_for_package_names(repo):
    tox = """
        [env_run_base]
        deps = {replace = "ref", of = ["env", "base", "deps"]}
        commands = [["pytest", {replace = "posargs", default = "checks"}]]
        """
    project = project_of(repo, {"tox.toml": tox, "checks/test_it.py": FUNCTIONS})
    assert wanted(project.manifests["head"])[1].packages == []
    assert project.command.args == ("checks",)


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"test_it.py": FUNCTIONS}, "pytest"),
        ({"test_it.py": CASES}, "unittest"),
        ({"test_it.py": CASES, "pytest.ini": ""}, "pytest"),
        ({"test_it.py": CASES, "conftest.py": ""}, "pytest"),
        ({"test_it.py": CASES, "requirements-dev.txt": "pytest\n"}, "pytest"),
        ({"it_test.py": CASES}, "pytest"),
        ({"tests/a/test_a.py": CASES, "tests/b/test_b.py": CASES}, "pytest"),
        ({"it_test.py": CASES + "def load_tests(*args): ...\n"}, "unittest"),
        ({"manage.py": MANAGE, "app/tests.py": CASES}, "django"),
        ({"democracy/manage.py": MANAGE, "democracy/app/tests.py": CASES}, "django"),
        ({"manage.py": MANAGE, "test_it.py": CASES, "requirements.txt": "pytest-django"}, "pytest"),
        ({"example_project/manage.py": MANAGE, "test_it.py": CASES}, "unittest"),
        ({}, "doctest"),
    ],
)
def test_runner(repo, files, runner):
    assert project_of(repo, files).command.runner == runner


def test_django_runs_from_the_folder_of_its_script(repo):
    command = project_of(repo, {"site/manage.py": MANAGE, "site/app/tests.py": CASES}).command
    assert command.env == {"DJANGO_SETTINGS_MODULE": "diner.settings"}
    assert command.for_one("site/app/tests.py::Case::test_it") == (
        "cd site && python manage.py test app.tests.Case.test_it"
    )


@pytest.mark.parametrize(
    ("files", "folder"),
    [
        ({"web/pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = diner.fast\n"}, "web"),
        ({"web/setup.cfg": "[tool:pytest]\n"}, "web"),
        ({"web/pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-q'\n"}, "web"),
        ({}, "web"),
        ({"pytest.ini": "[pytest]\n"}, ""),
    ],
)
def test_django_site_one_folder_down_has_the_requirements_above_it(repo, files, folder):
    site = {"web/manage.py": MANAGE, "web/loans/due.py": "", "web/loans/test_due.py": FUNCTIONS}
    (project,) = projects_of(repo, {"requirements.txt": "pytest-django\n", **site, **files})
    assert (project.root, project.command.runner, project.command.folder) == ("", "pytest", folder)
    assert project.layout.module("web/loans/due.py") == "loans.due"
    named = "diner.fast" if "web/pytest.ini" in files else None
    assert project.command.env.get("DJANGO_SETTINGS_MODULE") == named


def test_doctest_is_not_taken_for_a_test_function_by_the_name_of_its_module(repo):
    command = project_of(repo, {"test_it.py": FUNCTIONS}).command
    assert "--doctest-modules" in command.for_one("testbed.py::testbed.split")
    assert command.for_one("test_it.py::test_it[1.5]") == "python -m pytest test_it.py::test_it"


def test_change_does_not_pick_its_own_test_command(repo):
    tox = "[testenv]\ncommands = python -m unittest nothing\n"
    command = project_of(repo, {"test_it.py": FUNCTIONS}, {"tox.ini": tox}).command
    assert (command.runner, command.args) == ("pytest", ())


@pytest.mark.parametrize(
    ("files", "path", "module"),
    [
        ({}, "shop/cart.py", "shop.cart"),
        ({}, "src/shop/__init__.py", "shop"),
        ({"src/__init__.py": ""}, "src/cart.py", "src.cart"),
        ({"setup.py": "setup(package_dir={'': 'code'})"}, "code/cart.py", "cart"),
        ({"pyproject.toml": "[tool.setuptools.packages.find]\nwhere=['code']"}, "code/a.py", "a"),
        ({"pyproject.toml": "[[tool.poetry.packages]]\nfrom='code'"}, "code/cart.py", "cart"),
        ({"pytest.ini": "[pytest]\npythonpath = . code\n"}, "code/cart.py", "cart"),
        ({"pytest.ini": "[pytest]\npythonpath =\n  .\n  code\n"}, "code/cart.py", "cart"),
        ({"pytest.toml": "[pytest]\npythonpath = [\n'code',\n]\n"}, "code/cart.py", "cart"),
    ],
)
def test_layout(repo, files, path, module):
    assert project_of(repo, {**files, path: ""}).layout.module(path) == module


def test_member_without_tests_is_tested_from_the_project_around_it(repo):
    files = {
        "pyproject.toml": PROJECT,
        "tests/test_it.py": FUNCTIONS,
        "libs/cart/setup.py": "",
        "libs/cart/src/cart.py": "",
        "libs/till/setup.py": "",
        "libs/till/test_till.py": FUNCTIONS,
        "examples/shop/setup.py": "",
    }
    outer, till = projects_of(repo, files)
    assert (outer.root, outer.members, till.root) == ("", ["libs/cart"], "libs/till")
    assert outer.layout.module("libs/cart/src/cart.py") == "cart"


def test_roles():
    expected = {
        "bills/__init__.py": Role.SOURCE,
        "bills/testing/helpers.py": Role.SOURCE,
        "bills/prompts/greeting.md": Role.DATA,
        "bills/settings.yaml": Role.CONFIG,
        "bills/fast.c": Role.FOREIGN,
        "news/__init__.py": Role.SOURCE,
        "history.py": Role.SOURCE,
        "tests/data/rates.json": Role.TEST,
        "conftest.py": Role.TEST,
        "docs/conf.py": Role.DOCS,
        "typing-examples/basics.py": Role.DOCS,
        "docs/requirements.txt": Role.CONFIG,
        "CHANGELOG.md": Role.DOCS,
        "setup.py": Role.CONFIG,
        "duties.py": Role.CONFIG,
        ".github/workflows/ci.yml": Role.CONFIG,
    }
    roles = Roles(expected)
    assert {path: roles.of(path) for path in expected} == expected


@pytest.fixture
def minors():
    """The oldest and the newest that are installed."""
    found = [each.minor for each in interpreters.installed() if not each.version.is_prerelease]
    if len(set(found)) < 2:
        pytest.skip("it takes two versions of Python to choose between")
    return found[-1], found[0]


def test_interpreter_is_the_pinned_one_or_else_the_newest_supported(repo, minors):
    oldest, newest = minors
    supported = PROJECT + f'requires-python = ">={oldest}"\n'
    listed = supported + f'classifiers = ["Programming Language :: Python :: {oldest}"]\n'

    def chosen(settings, pin=""):
        files = {"pyproject.toml": settings, ".python-version": pin}
        return project_of(repo, files).interpreter.minor

    assert chosen(PROJECT) == RUNNING
    assert chosen(supported) == newest
    assert chosen(listed) == oldest
    assert chosen(supported, pin=oldest) == oldest
    assert chosen(PROJECT + f'requires-python = "=={oldest}.*"\n', pin=newest) == oldest
    assert chosen(f'[tool.poetry.dependencies]\npython = "{oldest}"\n') == oldest


def test_interpreter_suits_both_sides(repo, minors):
    oldest, _ = minors
    base, head = (PROJECT + f'requires-python = "{each}"\n' for each in (f"~={oldest}.0", ">=3"))
    project = project_of(repo, {"pyproject.toml": base}, {"pyproject.toml": head})
    assert project.interpreter.minor == oldest


def test_interpreter_that_is_asked_for_wins_or_is_reported():
    def choose(asked):
        return interpreters.choose(asked, "3.98", SpecifierSet(">=3.98"), None)

    assert choose(RUNNING).minor == RUNNING
    with pytest.raises(Blocked, match=r"3\.99 is not installed"):
        choose("3.99")
    for unfit in ("3.8", "2.7", "pypy"):
        with pytest.raises(UsageError):
            choose(unfit)


def test_index_settings_of_pip_reach_the_installer_and_not_the_projects_hooks(monkeypatch):
    url = "https://user:password@packages.example/simple"
    monkeypatch.delenv("UV_INDEX_URL", raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", url)
    assert package_index.for_uv().env["UV_INDEX_URL"] == url
    assert url not in package_index.for_build_hooks().env.values()


def test_no_interpreter_is_chosen_that_the_lock_has_no_wheels_for(repo):
    wheels = "".join(f"# fast-1-cp{tag}-cp{tag}-linux.whl\n" for tag in (39, 312, 310))
    (project,) = projects_of(repo, {**BILLS, "pyproject.toml": PROJECT, "poetry.lock": wheels})
    assert project.manifests["head"].newest_listed_python == 12


def workspace_lock(**versions):
    def entry(name, source, needs="", version="1"):
        listed = f'[{{ name = "{needs}" }}]' if needs else "[]"
        head = f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        return f"{head}source = {{ {source} }}\ndependencies = {listed}\n"

    needs = {"stem": "leaf"}
    return "".join(
        [
            '[manifest.dependency-groups]\ndev = [{ name = "tool" }]\n',
            entry("a", 'editable = "libs/a"', "stem"),
            entry("b", 'editable = "libs/b"', "twig"),
            *(
                entry(name, 'registry = "x"', needs.get(name, ""), versions.get(name, "1"))
                for name in ("leaf", "stem", "tool", "twig")
            ),
        ]
    )


@pytest.mark.parametrize(
    ("lock", "tested"),
    [
        (workspace_lock(leaf="2"), {"libs/a"}),
        (workspace_lock(twig="2"), {"libs/b"}),
        (workspace_lock(tool="2"), {"libs/a", "libs/b"}),
        ('requires-python = ">=3.11"\n' + workspace_lock(), {"libs/a", "libs/b"}),
        ("version = 1\n", {"libs/a", "libs/b"}),
    ],
    ids=["indirect", "direct", "the root's group", "settings", "emptied"],
)
def test_a_workspaces_lock_is_tested_through_the_members_that_it_alters(repo, lock, tested):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n'}
    for name in "ab":
        files[f"libs/{name}/pyproject.toml"] = f'[project]\nname = "{name}"\nversion = "1"\n'
        files[f"libs/{name}/{name}.py"] = "x = 1\n"
    repo.commit("Start", files | {"uv.lock": workspace_lock()}).write({"uv.lock": lock})
    assert repo.analyze().index.projects.keys() - {""} == tested
