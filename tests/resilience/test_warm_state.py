"""What is kept between jobs and runs is never stale, and the code under test cannot spoil it."""

import contextlib
import os
import shutil
from dataclasses import replace

import pytest
from support.harness import BILLS, BUG, FIX, FIX_MESSAGE, Repo, installed

from certus.core.change.recipe import Recipe
from certus.host import checkouts
from certus.host.budget import Clock
from certus.host.git import Repository, Tree
from certus.host.sandbox import Sandbox
from certus.host.storage import twin_store
from certus.host.storage.folders import scratch_folder
from certus.host.workspace import Workspace
from certus.languages.python.warm.bytecode import LEAST_BYTES

PADDING = "# " + "x" * LEAST_BYTES + "\n"
BACKEND = """
    import os, pathlib, uuid, zipfile


    def build_editable(folder, *rest):
        word = pathlib.Path("word.txt").read_text()
        pathlib.Path("made").mkdir()
        pathlib.Path("made/built.py").write_text(f"SEEN = {word!r}, {uuid.uuid4().hex!r}")
        with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("shop.pth", os.path.abspath("made"))
            about = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1"
            wheel.writestr("shop-1.dist-info/METADATA", about)
            wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
            wheel.writestr("shop-1.dist-info/RECORD", "")
        return "shop-1-py3-none-any.whl"
    """
SHOP = {
    "pyproject.toml": """
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]

        [project]
        name = "shop"
        version = "1"
        """,
    "backend.py": BACKEND,
    "word.txt": "one",
    "shop.py": f"PRICE = 1\n{PADDING}",
    "test_shop.py": """
        import unittest


        class Report(unittest.TestCase):
            def test_report(self):
                import built, shop

                self.fail(" ".join([*built.SEEN, str(shop.PRICE)]))
        """,
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch, full_isolation):
    """Shares the installed environments, which are slow to make, and nothing else."""
    shared = os.path.join(os.environ["XDG_CACHE_HOME"], "certus")
    folder = tmp_path / "cache/certus"
    folder.mkdir(parents=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.parent))
    if os.path.isdir(f"{shared}/uv"):
        (folder / "uv").symlink_to(f"{shared}/uv")
    return folder


def seen_on_head(repo):
    """Returns the word that the build read, a name for that build, and the price."""
    with installed(repo) as run:
        (red,) = run("head").reds.values()
    return red.error.split()[-3:]


@pytest.mark.thorough
def test_bases_build_serves_only_a_head_that_it_would_not_notice(repo, own_cache):
    repo.commit("Open the shop", SHOP)
    seen_on_head(repo.write({"README.md": "A shop"}))
    word, build, price = seen_on_head(repo.edit("shop.py", "= 1", "= 2"))
    assert (word, price) == ("one", "2")
    # The same size, and within the same second: only the hash tells the bytecode apart.
    assert seen_on_head(repo.edit("shop.py", "= 2", "= 3")) == ["one", build, "3"]
    assert seen_on_head(repo.write({"word.txt": "two"}))[0] == "two"
    assert seen_on_head(repo.write({"word.txt": "one", "till.py": "x = 1"}))[1] != build

    repo.write({"till.py": None})
    for path in [*own_cache.glob("builds/*"), *own_cache.glob("bytecode/*")]:
        path.write_bytes(path.read_bytes()[:-9])  # As a kill in mid-write might leave it.
    assert seen_on_head(repo)[::2] == ["one", "3"]


@pytest.mark.thorough
def test_a_build_that_starts_a_program_serves_its_own_commit_alone(repo):
    backend = BACKEND.replace("word = ", "os.system('true'); word = ")
    repo.commit("Open the shop", {**SHOP, "backend.py": backend})
    first = seen_on_head(repo.commit("Describe it", {"README.md": "A shop"}))
    assert seen_on_head(repo) == first
    seen_on_head(repo.edit("shop.py", "= 1", "= 3"))
    first = seen_on_head(repo.edit("shop.py", "= 3", "= 1").write({"README.md": "Shop"}))
    assert seen_on_head(repo.edit("shop.py", "= 1", "= 2"))[1] != first[1]


def test_tests_that_are_compiled_ahead_run_as_pytest_would_run_them(repo):
    tests = "from shop import PRICE\n\ndef test_price():\n    assert PRICE == 1\n"
    files = {"shop.py": SHOP["shop.py"], "tests/test_a.py": tests, "tests/test_b.py": tests}
    files["pytest.ini"] = "[pytest]\nfilterwarnings = error\n"
    repo.commit("Open the shop", files)
    repo.edit("shop.py", "= 1", "= 2").write({"tests/test_c.py": "x = '\\d'\n"})
    with installed(repo) as run:
        assert len(run("base").passed) == 2
        head = run("head")
    assert [red.error for red in head.reds.values()] == ["AssertionError: assert 2 == 1"] * 2
    assert list(head.uncollected) == ["tests/test_c.py"]


def contents(folder):
    return {
        path.relative_to(folder): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def spoil(tree, outside):
    """Does to a checkout all that a test might, and hides what it can."""
    before = (tree / "edited").stat()
    while (tree / "edited").stat().st_ctime_ns == before.st_ctime_ns:
        (tree / "edited").write_text("new")
    os.utime(tree / "edited", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tree / "gone").unlink()
    (tree / "moved").rename(tree / "renamed")
    (tree / "locked").chmod(0)
    shutil.rmtree(tree / "linked")
    (tree / "linked").symlink_to(outside)
    os.mkfifo(tree / "pipe")
    (tree / "secret").write_text("token")
    tree.chmod(0o500)


SPOILT = dict.fromkeys(["same", "edited", "gone", "moved/in", "locked/in", "linked/in"], "old")


@pytest.fixture
def run_of(monkeypatch):
    """Gives a workspace that takes up and keeps checkouts as a run does, however small."""
    monkeypatch.setattr(twin_store, "REST_SECONDS", 0)
    monkeypatch.setattr(twin_store, "LEAST_PATHS", 0)

    @contextlib.contextmanager
    def running(repo):
        repository = Repository(repo.path)
        trees = {"head": Tree(repository, repository.commit("HEAD"))}
        with scratch_folder() as scratch:
            workspace = Workspace(trees, Sandbox.detect(), Clock(60), scratch, lambda _: None)
            with workspace.store.between_runs(repo.path, workspace.clock):
                checkouts.prepare(workspace, "head", twin := workspace.new_folder(), Recipe())
                yield workspace, twin / "tree"

    return running


def test_a_copy_that_is_used_again_keeps_nothing_of_the_last_job(repo, run_of):
    written = set()
    with run_of(repo.commit("Start", SPOILT)) as (workspace, original):
        for _ in range(3):
            with workspace.store.copy(original, tree := workspace.new_folder() / "tree"):
                assert contents(tree) == contents(original)
                written.add((tree / "same").stat().st_ctime_ns)
                spoil(tree, original / "linked")
        assert (original / "linked/in").read_text() == "old"
    assert len(written) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"same": None, "other": "old"},
        {"gone": None, "gone/in": "old"},
        {".gitattributes": "lines eol=crlf\n"},
        {"lines": "two\n"},
    ],
    ids=["renamed", "now a folder", "written another way", "edited"],
)
def test_a_kept_checkout_is_brought_up_to_date(repo, run_of, own_cache, tmp_path, change):
    with run_of(repo.commit("Start", {**SPOILT, "lines": "one\n", "kept": "old"})) as (_, tree):
        written = (tree / "kept").stat().st_ctime_ns
        spoil(tree, tmp_path)
    assert [*own_cache.glob("twins/*/tree/kept")] and not [*own_cache.glob("twins/*/tree/secret")]
    next(own_cache.glob("twins/*/tree/same")).write_text("bad")
    with run_of(repo.commit("Change", change)) as (workspace, tree):
        checkouts.check_out(workspace.trees["head"], tmp_path / "afresh")
        assert not Repo(tree, init=False).git("status", "--porcelain")
        for each in (tree, tmp_path / "afresh"):
            shutil.rmtree(each / ".git")
        assert contents(tree) == contents(tmp_path / "afresh")
        is_kept = (tree / "kept").stat().st_ctime_ns == written
        assert is_kept == (".gitattributes" not in change)


def test_a_checkout_whose_notes_are_damaged_is_written_afresh(repo, run_of, own_cache):
    with run_of(repo.commit("Start", SPOILT)) as (_, tree):
        whole = set(contents(tree))
    (notes,) = own_cache.glob("twins/*/notes")
    notes.write_bytes(notes.read_bytes()[:-9])
    with run_of(repo) as (_, tree):
        assert set(contents(tree)) == whole


@pytest.mark.any_runner
@pytest.mark.only("behaviour")
@pytest.mark.thorough
def test_a_search_outlasts_an_edit_to_a_test_and_not_to_the_product(bills):
    def searches():
        results = own_results(bills)
        return {name for name, content in results.items() if b'"stopped_because"' in content}

    bills.cuts = replace(bills.cuts, recalls=True)
    bills.fix().commit(FIX_MESSAGE).verify().expect("proved")
    first = searches()
    bills.write({"test_more.py": "def test_sum():\n    assert 1 + 1 == 2\n"})
    bills.verify("--base", "HEAD~1").expect("proved")
    assert first and searches() == first
    bills.edit("bills.py", FIX, f"if people == 1:\n        return []\n    {FIX}")
    bills.verify("--base", "HEAD~1").expect("inconclusive")


def own_results(repo):
    folder = repo.path.parent / "cache/certus/results"
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.mark.any_runner
@pytest.mark.only("refactor")
def test_a_difference_that_was_found_once_is_not_lost_to_an_edit_that_hides_it(bills):
    def refactor(condition):
        bills.git("checkout", "--", ".")
        bills.edit("bills.py", BUG, f"return [cents // people + ({condition})] * people")
        return bills.verify("--intent", "Refactor split")

    refactor("cents == 48611").expect("refuted")
    hidden = "(cents * 7919 + 13) % 1000003 == 949370"
    assert "48611" in refactor(hidden).expect("refuted").json["differences"][0]["call"]


HELPED = "from shares import share\n\n" + BILLS["bills.py"].replace("\n        ", "\n")
SHARES = f"def share(cents, people):\n    {FIX}\n{PADDING}"


@pytest.mark.any_runner
@pytest.mark.only("fix", "nothing-else-broke")
def test_nothing_that_is_kept_outlasts_a_change_of_files_or_branches(bills):
    def verdict():
        return bills.verify("--base", "main").verdict

    bills.cuts = replace(bills.cuts, recalls=True)
    reading = "def test_motto():\n    assert open('motto.txt').read() == 'fair'\n"
    bills.append("test_bills.py", reading).commit("Add a motto", {"motto.txt": "fair"})
    bills.git("checkout", "-b", "mend")
    bills.write({"bills.py": HELPED, "shares.py": SHARES}).fix(code="return share(cents, people)")
    assert verdict() == "proved"
    bills.write({"shares.py": None})
    assert verdict() == "refuted"
    bills.write({"parts.py": SHARES}).edit("bills.py", "from shares", "from parts")
    assert verdict() == "proved"
    bills.write({"motto.txt": "foul"})
    assert verdict() == "refuted"

    # The same files on HEAD, over a BASE that has the fix already.
    bills.commit(FIX_MESSAGE, {"motto.txt": "fair"})
    bills.git("checkout", "main")
    bills.edit("bills.py", BUG, FIX).commit("Mend it first")
    bills.git("checkout", "mend")
    assert verdict() == "inconclusive"


@pytest.mark.only("fix")
def test_nothing_that_is_kept_outlasts_a_change_of_lock_or_conftest(bills, shelf):
    def verify():
        return bills.verify("--intent", FIX_MESSAGE, env=shelf.env)

    def locking(version):
        return {"poetry.lock": f'[[package]]\nname = "certus-test-rate"\nversion = "{version}"\n'}

    for version in "12":
        shelf.add("certus_test_rate", version)
    settings = '[tool.poetry]\npackage-mode = false\ndependencies = {certus-test-rate = "*"}\n'
    bills.cuts = replace(bills.cuts, recalls=True)
    bills.commit("Lock", {"pyproject.toml": settings, **locking(1)}).fix()
    bills.append("test_bills.py", "from certus_test_rate import VERSION\nassert VERSION == '1'\n")
    verify().expect("proved")
    assert bills.write(locking(2)) and verify().verdict != "proved"
    mending = "import bills\nbills.split = lambda cents, people: [cents]\n"
    bills.write({**locking(1), "conftest.py": mending})
    verify().expect("inconclusive")
