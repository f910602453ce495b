"""Each side gets the versions that its own installer would choose, or the install stops."""

import os
import textwrap
import zipfile

import pytest
from support.harness import Repo
from support.indexes import serving
from support.shelves import Shelf

from certus.core.change.recipe import Recipe
from certus.core.errors import Blocked, HeadFails
from certus.host.budget import Clock
from certus.host.git import Repository, Tree
from certus.host.sandbox import Sandbox
from certus.host.workspace import Workspace
from certus.languages.file_roles import Roles
from certus.languages.python.project import discover

SECRET = "s3cret-of-the-user"


@pytest.fixture
def public(tmp_path, monkeypatch):
    """Stands for the public index, as a mirror in pip's settings does. No other is asked."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with serving(tmp_path / "public") as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index.add("leaf", "1", "2", "9").add("stem", "1", requires=["leaf<2"])


@pytest.fixture
def private(tmp_path):
    with serving(tmp_path / "private") as index:
        yield index.add("leaf", "1", "3")


@pytest.fixture
def install(repo, tmp_path, public):
    """Commits BASE's files, then HEAD's, and installs the project at `root`."""

    def run(files, changes=None, root=""):
        trees = {}
        for side, each in (("base", {f"{root or '.'}/bills.py": "", **files}), ("head", changes)):
            commit = repo.commit("Change", each).git("rev-parse", "HEAD")
            trees[side] = Tree(Repository(repo.path), commit)
        found = discover(trees, Roles([*trees["base"], *trees["head"]]), Recipe())
        (project,) = [each for each in found if each.root == root]
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        return project.install(
            Workspace(trees, Sandbox.detect(), Clock(120), scratch, lambda _: None)
        )

    return run


def versions(twins, side="head"):
    return list(twins.environment.packages[side])


def uv(*needs, more="", name="bills"):
    project = f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(needs)}\n'
    return f"{project}[tool.uv]\npackage = false\n{more}\n"


def poetry(needs, *sources):
    listed = "".join(f"[[tool.poetry.source]]\n{each}\n" for each in sources)
    return f"[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\n{needs}\n{listed}"


def lock(*entries, **pins):
    entries += tuple(f'name = "{name}"\nversion = "{at}"' for name, at in pins.items())
    return "".join(f"[[package]]\n{each}\n" for each in entries)


def filled(files, index):
    return {name: text.replace("PRIVATE", index.url) for name, text in files.items()}


EXPLICIT = 'index = [{name = "own", url = "PRIVATE", explicit = true}]\n'
PINNED = EXPLICIT + 'sources = {leaf = {index = "own"}}\n'
OWN = 'name = "own"\nurl = "PRIVATE"\n'
PDM = uv("leaf") + f"[[tool.pdm.source]]\n{OWN}"
SETTINGS = {
    "override": (uv("stem", more='override-dependencies = ["leaf==2"]'), "2"),
    "constraint": (uv("leaf", more='constraint-dependencies = ["leaf<9"]'), "2"),
    "lowest": (uv("leaf>=1", more='resolution = "lowest"'), "1"),
    "first index": (uv("leaf", more='index = [{url = "PRIVATE"}]'), "3"),
    "explicit, unused": (uv("leaf", more=EXPLICIT), "9"),
    "explicit": (uv("leaf", more=PINNED), "3"),
    "explicit, overridden": (uv("stem", more=PINNED + 'override-dependencies = ["leaf>1"]'), "3"),
    "primary": (poetry('leaf = "*"', OWN), "3"),
    "two primary": (poetry('leaf = "*"', OWN, 'name = "PyPI"'), "9"),
    "supplemental": (poetry('leaf = "<9"', OWN + 'priority = "supplemental"'), "2"),
    "supplemental, needed": (poetry('leaf = "3"', OWN + 'priority = "supplemental"'), "3"),
    "poetry, explicit": (poetry('leaf = {source = "own"}', OWN + 'priority = "explicit"'), "3"),
    "pdm": (PDM, "9"),
    "pdm, included": (PDM + 'include_packages = ["le*"]', "3"),
    "pdm, override": (uv("stem") + '[tool.pdm.resolution.overrides]\nleaf = "2"', "2"),
}
FILES = {
    "uv.toml": ({"pyproject.toml": uv("leaf"), "uv.toml": 'index-url = "PRIVATE"'}, "3"),
    "index-url": ({"requirements.txt": "-i PRIVATE\nleaf\n"}, "3"),
    "extra-index-url": ({"requirements.txt": "--extra-index-url PRIVATE\nleaf\n"}, "9"),
    "pipenv": ({"Pipfile": f'[[source]]\n{OWN}[packages]\nleaf = "*"\n'}, "3"),
    **{name: ({"pyproject.toml": text}, chosen) for name, (text, chosen) in SETTINGS.items()},
}


@pytest.mark.parametrize(("files", "chosen"), FILES.values(), ids=FILES)
def test_settings_of_the_project_choose_the_version(install, public, private, files, chosen):
    assert f"leaf=={chosen}" in versions(install(filled(files, private)))
    assert public.heard("leaf-") == (chosen != "3")


def test_other_indexes_of_pip_do_not_outrank_the_projects(install, public, private, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", public.url)
    assert versions(install(filled(FILES["first index"][0], private))) == ["leaf==3"]


def test_users_uv_toml_is_merged_with_the_projects_and_is_in_the_key(install, tmp_path):
    (settings := tmp_path / "config/uv/uv.toml").parent.mkdir(parents=True)
    files = {"pyproject.toml": uv("leaf>=1", more='constraint-dependencies = ["leaf<9"]')}
    for mode, chosen in (("highest", "leaf==2"), ("lowest", "leaf==1")):
        settings.write_text(f'resolution = "{mode}"')
        assert versions(install(files)) == [chosen]


@pytest.mark.parametrize(
    ("change", "chosen"),
    [("leaf\n", "9"), ("--pre\nleaf\n", "10a1"), ("--no-index -f wheels\nleaf<9\n", "5")],
)
def test_head_is_resolved_afresh(install, repo, public, change, chosen):
    public.add("leaf", "10a1")
    Shelf(repo.path / "wheels").add("leaf", "5")
    twins = install({"requirements.txt": "leaf<9\n"}, {"requirements.txt": change})
    assert (versions(twins, "base"), versions(twins)) == (["leaf==2"], [f"leaf=={chosen}"])


def test_release_since_base_was_cached_reaches_both_sides(install, public):
    install({"requirements.txt": "leaf\n"})
    public.add("leaf", "10").add("twig", "1")
    twins = install({}, {"requirements.txt": "leaf\ntwig\n"})
    assert (versions(twins, "base"), versions(twins)) == (["leaf==10"], ["leaf==10", "twig==1"])


def test_runner_is_installed_though_the_project_shuts_out_every_index(install, repo, public):
    public.add("pytest", "1", requires=["leaf"])
    Shelf(repo.path / "wheels").add("leaf", "5")
    files = {"requirements.txt": "--no-index\n-f wheels\nleaf\n", "test_it.py": "def test_it(): 1"}
    assert versions(install(files)) == ["leaf==5", "pytest==1"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "wheels/leaf-5-py3-none-any.whl\n"},
        {"requirements.txt": "--find-links=./wheels\nleaf==5\n"},
        {"pyproject.toml": uv("leaf", more='sources.leaf.path = "wheels/leaf-5-py3-none-any.whl"')},
        {"pyproject.toml": poetry('leaf = {path = "wheels/leaf-5-py3-none-any.whl"}')},
    ],
)
def test_each_side_gets_its_own_copy_of_a_wheel_in_the_repository(install, repo, shelf, files):
    def wheel(text):
        made = shelf.add("leaf", "5", {"leaf.py": text})
        return {f"wheels/{made.name}": made.read_bytes()}

    twins = install({**files, **wheel("old")}, wheel("new"))
    found = [next(each.dependencies.venv.rglob("leaf.py")) for each in twins.pair.values()]
    assert [each.read_text() for each in found] == ["old", "new"]
    assert "scratch" not in str(twins.environment)


BY_PLATFORM = """sources.leaf = [
    {path = "gone", marker = "os_name == 'nt'"}, {path = "docs", marker = "os_name != 'nt'"}
]"""


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": uv("leaf", more=BY_PLATFORM)},
        {"pyproject.toml": poetry('leaf = {path = "docs", develop = true}')},
        {"pyproject.toml": uv("leaf @ file:///${PROJECT_ROOT}/docs")},
        {"Pipfile": '[packages]\nleaf = {path = "./docs", editable = true}'},
        {"requirements.txt": "-e docs\n"},
    ],
)
def test_folder_is_taken_from_the_repository_with_its_own_sources(install, public, private, files):
    private.add("twig", "4")
    inner = uv("twig", name="leaf", more=EXPLICIT + 'sources.twig.index = "own"')
    twins = install(filled({**files, "docs/pyproject.toml": inner, "docs/leaf.py": ""}, private))
    assert (versions(twins), public.asked) == (["twig==4"], [])


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        (uv("leaf", more='sources.leaf.path = "../leaf"'), "outside the repository"),
        (uv("leaf", more='sources.leaf.path = "gone"'), "not a folder of this commit"),
        (uv("leaf", more="sources.leaf.workspace = true"), "no member named leaf"),
        (uv("leaf", more='sources.leaf.index = "own"'), "no index named own"),
        (uv("leaf", more='index = [{url = "./gone"}]'), "does not exist"),
        (uv("leaf", more='resolution = "middling"'), "middling"),
        (poetry('leaf = {path = "../leaf"}'), "outside the repository"),
    ],
)
def test_source_that_cannot_be_had_is_never_sought_by_name(install, public, settings, why):
    with pytest.raises(Blocked, match=why):
        install({"pyproject.toml": settings})
    assert public.asked == []


def test_test_package_of_a_new_index_is_not_sought_elsewhere_for_base(install, public, private):
    twins = install({}, {"requirements-test.txt": f"-i {private.url}\nleaf\n"})
    assert (versions(twins), public.asked) == (["leaf==3"], [])


def test_build_tools_come_from_the_projects_index_first(install, public, private):
    public.add("twig", "1")
    system = '[build-system]\nrequires = ["leaf", "twig"]\nbuild-backend = "leaf"\n'
    settings = system + poetry("", OWN).replace("package-mode = false", 'name = "bills"')
    install(filled({"pyproject.toml": settings}, private))
    assert (private.heard("leaf-3"), public.heard("twig-1")) == (True, True)
    assert not public.heard("leaf-")


def test_git_source_is_installed_at_the_locked_commit(install, tmp_path, monkeypatch):
    backend = """
        import shutil

        def build_wheel(folder, *args, **more):
            return shutil.copy("leaf-5-py3-none-any.whl", folder).rpartition("/")[2]
        """
    system = '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]\n'
    folder = Shelf(tmp_path / "seen")
    remote = Repo(folder.path / "remote")
    folder.add("leaf", "5").rename(remote.path / "leaf-5-py3-none-any.whl")
    first = remote.commit("One", {"pyproject.toml": system, "make.py": backend}).git(
        "rev-parse", "@"
    )
    remote.commit("Two")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder.path))  # So that the sandbox shows it.
    url = remote.path.as_uri()
    files = {
        "pyproject.toml": uv("leaf", more=f'sources.leaf = {{git = "{url}", branch = "main"}}'),
        "uv.lock": lock(f'name = "leaf"\nsource = {{git = "{url}?branch=main#{first}"}}'),
    }
    assert versions(install(files)) == [f"leaf @ git+{url}@{first}"]


def test_lock_gives_the_version_for_this_platform_and_an_overridden_one(install):
    forks = [
        f'name = "leaf"\nversion = "{at}"\nresolution-markers = ["os_name {test} \'nt\'"]'
        for at, test in (("2", "!="), ("9", "=="))
    ]
    settings = uv("stem", more='override-dependencies = ["leaf>=2"]')
    twins = install({"pyproject.toml": settings, "uv.lock": lock(*forks, stem="1")})
    assert (versions(twins), twins.findings) == (["leaf==2", "stem==1"], [])


@pytest.mark.parametrize(
    ("needs", "new", "why"),
    [
        (["leaf"], "7", r"the versions that uv\.lock names cannot be had"),
        (["stem"], "2", r"the versions that uv\.lock names cannot be had"),
        (["leaf<2"], "2", r"uv\.lock names leaf 2, but the requirements lead to leaf==1"),
    ],
)
def test_changed_lock_that_cannot_be_followed_blocks(install, needs, new, why):
    files = {"pyproject.toml": uv(*needs), "uv.lock": lock(leaf="1", stem="1")}
    with pytest.raises(Blocked, match=why) as raised:
        install(files, {"uv.lock": lock(leaf=new, stem="1")})
    assert not isinstance(raised.value, HeadFails)


def test_changed_lock_of_a_test_package_is_not_skipped(install):
    files = {"pyproject.toml": uv(more='dev-dependencies = ["leaf"]'), "uv.lock": lock(leaf="1")}
    with pytest.raises(Blocked, match=r"leaf would not install as uv\.lock now has it"):
        install(files, {"uv.lock": lock(leaf="7")})


def test_lock_that_the_change_outdates_is_made_again_as_uv_would_and_reported(install, public):
    public.add("twig", "1", "2")
    files = {"pyproject.toml": uv("leaf", "twig"), "uv.lock": lock(leaf="1", twig="1")}
    twins = install(files, {"pyproject.toml": uv("leaf>1", "twig")})
    assert versions(twins) == ["leaf==9", "twig==1"]
    assert [each.subject for each in twins.findings if each.kind == "stale-lock"] == ["leaf"]


def test_lock_that_the_change_outdates_blocks_as_poetry_would(install):
    files = {"pyproject.toml": poetry('leaf = "*"'), "poetry.lock": lock(leaf="1")}
    with pytest.raises(Blocked, match=r"poetry\.lock does not fit what is asked of leaf"):
        install(files, {"pyproject.toml": poetry('leaf = "^2"')})


def test_lock_of_another_project_does_not_bind(install):
    files = {"uv.lock": lock(leaf="1"), "tool/requirements.txt": "leaf\n"}
    assert versions(install(files, root="tool")) == ["leaf==9"]


def test_variable_goes_where_base_sends_it_and_is_not_shown(install, private, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    (private.path / SECRET).symlink_to(private.path)
    line = f"leaf @ http://{private.host}/${{TOKEN}}/leaf-%s-py3-none-any.whl"
    twins = install({"requirements.txt": line % 1}, {"requirements.txt": line % 3})
    assert private.heard(f"/{SECRET}/leaf-3")
    assert "leaf-3" in versions(twins)[0]
    assert SECRET not in f"{twins.environment} {twins.findings}"


@pytest.mark.parametrize(
    "line",
    [
        "-i http://me:${TOKEN}@OTHER/simple",
        "-i http://OTHER/${TOKEN}",
        "-f http://OTHER/?http://me:${TOKEN}@OWN/simple",
        "twig @ http://OTHER/${PIP_INDEX_URL}/twig-1-py3-none-any.whl",
        "twig @ http://OTHER/${UV_INDEX_URL}/twig-1-py3-none-any.whl",
        "-i http://OTHER/simple\n${TOKEN}",
    ],
)
def test_change_cannot_send_a_variable_elsewhere(install, private, tmp_path, monkeypatch, line):
    monkeypatch.setenv("TOKEN", SECRET)
    base = f"-i http://me:${{TOKEN}}@{private.host}/simple\nleaf\n"
    with serving(tmp_path / "other") as other, pytest.raises(Blocked, match="your variable"):
        line = line.replace("OTHER", other.host).replace("OWN", private.host)
        install({"requirements.txt": base}, {"requirements.txt": f"{base}{line}\n"})
    assert (private.heard(f"me:{SECRET}"), other.asked) == (True, [])


def test_credentials_of_a_named_index_stay_with_its_address(
    install, private, tmp_path, monkeypatch
):
    monkeypatch.setenv("UV_INDEX_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OWN_PASSWORD", SECRET)
    files = {"pyproject.toml": uv("leaf", more=PINNED)}
    with serving(tmp_path / "other") as other:
        twins = install(filled(files, private), filled(files, other.add("leaf", "4")))
    assert versions(twins) == ["leaf==4"]
    assert (private.heard(SECRET), other.heard(SECRET)) == (True, False)


def test_password_in_pips_settings_serves_the_projects_index(install, private, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:{SECRET}@{private.host}/simple")
    private.password = f"me:{SECRET}"
    assert versions(install(filled(FILES["primary"][0], private))) == ["leaf==3"]


def test_folder_outside_the_repository_is_read_only_if_base_names_it(install, shelf):
    shelf.add("leaf", "5")
    files = {"requirements.txt": f"-f {shelf.path}\nleaf==5\n"}
    with pytest.raises(Blocked, match="outside the repository"):
        install({"requirements.txt": ""}, files)
    assert versions(install(files)) == ["leaf==5"]


WORKSPACE = {
    "pyproject.toml": """
        [tool.uv]
        workspace.members = ["packages/*"]
        constraint-dependencies = ["leaf<9"]
        sources.stem.workspace = true

        [dependency-groups]
        dev = ["twig"]
        """,
    "packages/till/pyproject.toml": uv("stem", name="till"),
    "packages/stem/pyproject.toml": uv("leaf", name="stem"),
    "packages/stem/stem.py": "",
}


def test_member_gets_the_groups_sources_and_settings_of_its_workspace(install, public):
    public.add("twig", "1")
    assert versions(install(WORKSPACE, root="packages/till")) == ["leaf==2", "twig==1"]


def test_member_gets_another_that_only_its_tests_import(install, public):
    public.add("twig", "1")
    files = {**WORKSPACE, "packages/till/pyproject.toml": uv(name="till")}
    files["packages/till/test_till.py"] = "import stem\n"
    assert versions(install(files, root="packages/till")) == ["leaf==2", "twig==1"]


def test_member_is_held_to_bases_test_settings_of_its_workspace(repo):
    repo.commit("Start", {**WORKSPACE, "packages/till/test_till.py": ""})
    repo.append("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "-k nothing"\n')
    index = repo.commit("Test less").analyze().index
    assert index.projects["packages/till"].overlay(index.files, "base").hooks == ("pyproject.toml",)


def test_root_that_is_no_project_leaves_its_lock_to_be_tested_by_its_members(repo):
    repo.commit("Start", {**WORKSPACE, "packages/till/till.py": ""})
    index = repo.commit("Lock", {"uv.lock": lock(leaf="1")}).analyze().index
    assert set(index.projects) == set(index.every_project) == {"packages/stem", "packages/till"}
    assert index.to_be_read == []


def test_a_test_package_that_fails_to_build_is_built_only_once(install, tmp_path, monkeypatch):
    backend = """
        import os

        def build_wheel(*args):
            with open(os.environ["UV_CACHE_DIR"] + "/builds-of-rusty", "a") as log:
                log.write("x")
            raise SystemExit("no compiler")
        """
    files = {
        "PKG-INFO": "Metadata-Version: 2.2\nName: rusty\nVersion: 1\n",
        "backend.py": textwrap.dedent(backend),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        'backend-path = ["."]\n',
    }
    (links := tmp_path / "links").mkdir()
    with zipfile.ZipFile(links / "rusty-1.zip", "w") as source:
        for name, text in files.items():
            source.writestr(f"rusty-1/{name}", text)
    monkeypatch.setenv("PIP_FIND_LINKS", str(links))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    twins = install({"pyproject.toml": uv(more='dev-dependencies = ["leaf", "rusty", "stem"]')})
    assert versions(twins) == ["leaf==1", "stem==1"]
    assert [each.read_text() for each in tmp_path.rglob("builds-of-rusty")] == ["x"]
