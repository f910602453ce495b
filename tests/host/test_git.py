"""Which two commits are compared, and what their private checkouts hold."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.harness import BUG, FIX, FIX_MESSAGE, Repo

from certus.core.errors import Blocked, UsageError
from certus.host import checkouts
from certus.host.git import Repository
from certus.stages.analysis.trigger import Request, trigger

pytestmark = pytest.mark.any_runner

ODD_NAMES = ["with space.md", "naïve.md", "日本語.md", "tab\t.md", 'quo"te.md', "line\n.md", "-rf"]
LATIN_NAME = os.fsdecode(b"caf\xe9.md")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def start(repo, **options):
    repository = Repository(repo.path)
    repository.use_own_objects()
    return trigger(repository, Request(repo=repo.path, **options))


def sides(repo, **options):
    started = start(repo, **options).started
    return started.base, started.head


def changed(repo, **options):
    trees = start(repo, **options).trees
    return trees["head"].changed_from(trees["base"])


def ids(repo, *revisions):
    return tuple(repo.git("rev-parse", *revisions).split())


def clone(repo, *options):
    repo.git("clone", *options, repo.path.as_uri(), repo.path.parent / "clone")
    return Repo(repo.path.parent / "clone", init=False)


def check_out(repo, folder):
    """Both twins, and the findings about them."""
    trees = start(repo).trees
    findings = [each for side in trees for each in checkouts.check_out(trees[side], folder / side)]
    return folder / "base", folder / "head", findings


@pytest.fixture
def forked(bills):
    """On `topic`, two commits past the tag `fork`. `main` has moved on too."""
    bills.git("tag", "fork")
    bills.commit("Move on", {"main.md": "later\n"}).git("switch", "--create", "topic", "fork")
    return bills.commit("One", {"one.md": "1\n"}).commit("Two", {"two.md": "2\n"})


def test_on_the_default_branch_the_change_is_the_last_commit(bills):
    bills.commit("One", {"one.md": "1\n"}).fix().commit(FIX_MESSAGE)
    assert sides(bills) == ids(bills, "HEAD~", "HEAD")


def test_on_the_default_branch_a_dirty_tree_is_the_change(bills):
    bills.commit("Ignore logs", {".gitignore": "*.log\n"})
    bills.write({"staged.md": "staged\n"}).git("add", "staged.md")
    bills.write({"staged.md": "edited\n", "new/file.md": "new\n", "test_bills.py": None})
    bills.write({"run.log": "ignored\n", "__pycache__/bills.pyc": b"litter"})
    started = start(bills)
    assert (started.started.base,) == ids(bills, "HEAD")
    assert started.trees["head"].text("staged.md") == "edited\n"
    assert changed(bills) == ["new/file.md", "staged.md", "test_bills.py"]
    assert sides(bills)[1] == started.started.head


def test_on_a_branch_the_change_starts_at_the_merge_base(forked):
    assert sides(forked) == ids(forked, "fork", "topic")
    assert changed(forked.write({"three.md": "3\n"})) == ["one.md", "three.md", "two.md"]


def test_detached_head_and_named_head_start_at_the_merge_base(forked):
    forked.git("switch", "--detach", "topic~")
    assert sides(forked) == ids(forked, "fork", "topic~")
    assert sides(forked.write({"dirt.md": "x\n"}), head="topic") == ids(forked, "fork", "topic")
    assert sides(forked, head="main") == ids(forked, "fork", "main")


def test_named_base_is_taken_as_it_is_and_noted_if_it_is_no_ancestor(forked):
    assert not start(forked, base="topic~").findings
    assert sides(forked, base="main") == ids(forked, "main", "topic")
    assert [finding.kind for finding in start(forked, base="main").findings] == ["base"]


def test_default_branch_is_the_one_that_the_remote_names(forked):
    forked.git("branch", "--move", "main", "stable")
    forked.git("switch", "stable")
    copy = clone(forked)
    copy.git("switch", "topic")
    copy.git("branch", "--delete", "--force", "stable")
    copy.git("branch", "main", "topic~")
    assert sides(copy) == ids(copy, "fork", "topic")


def test_stale_local_default_branch_does_not_widen_the_change(bills):
    copy = clone(bills)
    bills.commit("Move on", {"main.md": "later\n"})
    copy.git("fetch")
    copy.git("switch", "--create", "topic", "origin/main")
    assert changed(copy.commit("One", {"one.md": "1\n"})) == ["one.md"]


def test_tag_named_like_the_default_branch_does_not_narrow_the_change(forked):
    forked.git("tag", "main", "topic~")
    assert sides(forked) == ids(forked, "fork", "topic")
    forked.git("switch", "main")
    assert sides(forked) == ids(forked, "fork", "refs/heads/main")


def test_branch_with_no_common_history_is_refused(bills):
    bills.git("switch", "--orphan", "pages")
    with pytest.raises(UsageError, match="pages has no commits"):
        start(bills)
    with pytest.raises(UsageError, match="no history with main"):
        start(bills.commit("Start again", {"index.md": "hello\n"}))


def test_subfolder_linked_worktree_and_bare_repository(forked, tmp_path):
    expected = ids(forked, "fork", "topic")
    (forked.path / "deep").mkdir()
    assert sides(Repo(forked.path / "deep", init=False)) == expected
    forked.git("worktree", "add", "--detach", tmp_path / "linked", "topic")
    linked = Repo(tmp_path / "linked", init=False).write({"only-here.md": "x\n"})
    assert changed(linked) == ["one.md", "only-here.md", "two.md"]
    assert sides(clone(forked, "--bare")) == expected


def test_sparse_checkout_loses_no_file_on_either_side_of_its_edge(bills):
    bills.commit("Add docs", {"docs/old.md": "old\n", "far/old.md": "old\n"})
    bills.git("sparse-checkout", "set", "docs")
    assert changed(bills.write({"far/new.md": "new\n"})) == ["far/new.md"]


@pytest.mark.parametrize("dirt", [{}, {"dirt.md": "x\n"}], ids=["clean", "dirty"])
@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_shallow_clone_never_guesses_a_base(forked, branches, dirt):
    forked.git("switch", "main")
    copy = clone(forked, "--depth=2", "--branch=topic", "--no-tags", "--single-branch")
    if branches == "--no-single-branch":
        copy.git("fetch", "--depth=1", "origin", "main:refs/remotes/origin/main")
    with pytest.raises(Blocked, match="shallow") as stop:
        start(copy.write(dirt))
    assert copy.git("rev-parse", "--is-shallow-repository") == "true"
    subprocess.run(stop.value.next_step, shell=True, cwd=copy.path, check=True)
    assert sides(copy)[:1] == ids(forked, "fork")


@pytest.mark.parametrize("option", ["--depth=2", "--filter=blob:none"])
def test_incomplete_clone_that_reaches_both_sides_is_enough(bills, tmp_path, option):
    bills.git("config", "uploadpack.allowFilter", "true")
    bills.commit("One", {"one.md": "1\n"}).fix().commit(FIX_MESSAGE)
    base, head, _ = check_out(clone(bills, option), tmp_path)
    assert BUG in (base / "bills.py").read_text()
    assert FIX in (head / "bills.py").read_text()


def test_twin_has_the_tags_behind_it_and_no_other_branch(forked, tmp_path):
    head = Repo(check_out(forked, tmp_path)[1], init=False)
    assert head.git("describe", "--tags").startswith("fork-2-")
    assert head.git("status", "--porcelain") == ""
    assert head.git("cat-file", "-t", *ids(forked, "main"), check=False) == ""


def test_twin_can_show_its_commits_date_and_not_its_parents_files(bills, tmp_path):
    bills.commit("Add notes", {"old.txt": "one\ntwo\nthree\n"})
    bills.commit("Rename them", {"old.txt": None, "new.txt": "one\ntwo\nthree\nfour\n"})
    head, date = Repo(check_out(bills, tmp_path)[1], init=False), ("show", "-s", "--format=%ci")
    assert head.git(*date) == bills.git(*date)
    assert head.git("show", "HEAD~1:old.txt", check=False) == ""


def test_twin_can_list_its_tagged_commits_and_not_the_first_ones_files(bills, tmp_path):
    bills.git("tag", "v1")
    for number in range(3):
        bills.commit("Rewrite", {"bills.py": f"A = {number}\n"})
    head = Repo(check_out(bills, tmp_path)[1], init=False)
    listing = ("log", "--simplify-by-decoration", "--decorate-refs=refs/tags/", "--format=%H%d")
    assert head.git(*listing) == bills.git(*listing)
    assert head.git("show", "v1:bills.py", check=False) == ""


def test_twin_has_its_refs_where_git_defaults_to_reftable(forked, tmp_path, monkeypatch, program):
    """Before 2.45, git has only the one format."""
    default = "GIT_DEFAULT_REF_FORMAT=${GIT_DEFAULT_REF_FORMAT:-reftable}"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text(f'#!/bin/sh\n{default} exec {program("git")} "$@"\n')
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    head = Repo(check_out(forked, tmp_path)[1], init=False)
    assert head.git("describe", "--tags").startswith("fork-2-")


def test_borrowed_files_are_as_their_own_side_checks_them_out(bills, tmp_path):
    attributes = "*.csv text eol=crlf\n*.txt ident\n*.ini working-tree-encoding=UTF-16LE\n"
    files = {"rows.csv": b"a\r\n", "id.txt": b"$Id$", "wide.ini": "é".encode("utf-16le")}
    files = {f"data/{name}": content for name, content in files.items()}
    bills.commit("Add data", {"data/.gitattributes": attributes, "data/plain": b"a\n", **files})
    # These are the user's own, and no part of either side.
    bills.git("config", "core.autocrlf", "true")
    bills.write({".git/info/attributes": "plain text eol=crlf\n"})
    paths = [*files, "data/plain"]
    bills.commit("Drop the data", dict.fromkeys([*paths, "data/.gitattributes"]))
    base, head, _ = check_out(bills, tmp_path)
    checkouts.overlay(head, start(bills).trees["base"], paths)
    rows, ident, wide, plain = ((head / path).read_bytes() for path in paths)
    assert (rows, wide, plain) == (b"a\r\n", b"\xe9\0", b"a\n")
    assert ident == (base / "data/id.txt").read_bytes() != b"$Id$"


@pytest.mark.only("fix")
def test_carried_file_reaches_both_sides_and_only_its_name_is_recorded(bills):
    files = {
        ".gitignore": "*.local\n",
        ".certus/recipe.yaml": "carry: [settings.local]\n",
        "conftest.py": """
            from pathlib import Path

            assert Path("settings.local").read_text()
            assert not Path("other.local").exists()
            """,
    }
    bills.commit("Need settings", files).write({"settings.local": "plum-7", "other.local": "x"})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("proved")
    assert result.json["environment"]["carried"] == ["settings.local"]
    stored = (bills.path / ".git" / "certus" / "runs").rglob("*.json")
    assert "plum-7" not in "".join([result.out, *(file.read_text() for file in stored)])


def test_carried_file_keeps_its_mode(bills, tmp_path):
    (bills.write({"tool": "#!/bin/sh\n"}).path / "tool").chmod(0o755)
    (tmp_path / "twin").mkdir()
    checkouts.carry(Repository(bills.path), ["tool"], tmp_path / "twin")
    assert os.access(tmp_path / "twin" / "tool", os.X_OK)


@pytest.mark.parametrize("target", ["absent", "../outside", ".git/config"])
def test_carried_file_must_be_in_the_working_tree(bills, tmp_path, target):
    (tmp_path / "outside").write_text("not the project's")
    (tmp_path / "twin").mkdir()
    (bills.path / "settings.local").symlink_to(target)
    with pytest.raises(UsageError, match=r"settings\.local"):
        checkouts.carry(Repository(bills.path), ["settings.local"], tmp_path / "twin")


@pytest.fixture
def with_submodule(bills, tmp_path):
    """The last commit moves `lib`, whose name is not its path, from rate 1 to rate 2."""
    library = Repo(tmp_path / "library").commit("One", {"rate.txt": "1"})
    add = ("submodule", "add", "--name", "rates", library.path, "lib")
    bills.git("-c", "protocol.file.allow=always", *add)
    bills.commit("Add the library")
    Repo(bills.path / "lib", init=False).commit("Two", {"rate.txt": "2"})
    return bills.commit("Update the library")


@pytest.mark.parametrize("checked_out", [True, False])
def test_each_side_gets_its_own_submodule_commit(with_submodule, tmp_path, checked_out):
    if not checked_out:
        with_submodule.git("submodule", "deinit", "--force", "lib")
    *pair, findings = check_out(with_submodule, tmp_path)
    assert findings == []
    assert [(side / "lib" / "rate.txt").read_text() for side in pair] == ["1", "2"]


@pytest.mark.only("nothing-else-broke")
def test_tests_that_need_an_absent_submodule_are_blocked_until_it_is_fetched(with_submodule):
    with_submodule.commit("Read it", {"conftest.py": "open('lib/rate.txt').close()\n"})
    copy = clone(with_submodule.fix().commit(FIX_MESSAGE))
    step = copy.verify().expect("blocked").claim("nothing-else-broke")["next_step"]
    assert step.endswith("git submodule update --init --recursive")
    # The commit that it needs was made in the first clone's submodule.
    copy.git("config", "submodule.rates.url", with_submodule.path / "lib")
    copy.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    copy.verify().expect("proved")


def test_submodule_that_the_change_removes_is_still_on_base(with_submodule, tmp_path):
    with_submodule.git("rm", "lib")
    base, head, findings = check_out(with_submodule, tmp_path)
    assert findings == []
    assert (base / "lib" / "rate.txt").read_text() == "2"
    assert not (head / "lib").exists()


def test_missing_submodule_is_named(with_submodule, tmp_path):
    *_, findings = check_out(clone(with_submodule), tmp_path)
    assert {(each.kind, each.subject) for each in findings} == {("missing-submodule", "lib")}
    assert "git submodule update" in findings[0].message


def test_uncommitted_work_in_a_submodule_is_not_passed_over(with_submodule):
    with_submodule.git("config", "submodule.rates.ignore", "all")
    with_submodule.write({"lib/rate.txt": "3"})
    with pytest.raises(UsageError, match="lib has uncommitted"):
        start(with_submodule)
    assert changed(with_submodule, head="HEAD") == ["lib"]
    Repo(with_submodule.path / "lib", init=False).commit("Three")
    assert start(with_submodule).started.head_label == "the working tree"


def test_lfs_files_stay_pointers_when_lfs_is_not_installed(bills, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    bills.commit("Add", {".gitattributes": "*.bin filter=lfs binary\n", "big.bin": POINTER})
    for key, value in {"process": "git-lfs filter-process", "required": "true"}.items():
        bills.git("config", f"filter.lfs.{key}", value)
    os.utime(bills.fix().path / "big.bin", (1, 1))
    assert changed(bills) == ["bills.py", "test_bills.py"]
    _, head, findings = check_out(bills, tmp_path)
    assert (head / "big.bin").read_text() == POINTER
    assert {(each.kind, each.subject) for each in findings} == {("lfs-pointers", "big.bin")}


def test_every_odd_file_name_is_accounted_for(bills, tmp_path):
    bills.write(dict.fromkeys(ODD_NAMES, "text\n"))
    assert sorted(file.path for file in bills.analyze().index.files) == sorted(ODD_NAMES)
    assert start(bills).trees["head"].grep("^text$") == sorted(ODD_NAMES)
    head = check_out(bills, tmp_path)[1]
    assert all((head / name).read_text() == "text\n" for name in ODD_NAMES)


@pytest.mark.parametrize("edited", [LATIN_NAME, r"caf\xe9.md"], ids=["bytes", "escape"])
def test_name_that_is_not_utf8_is_kept_apart_from_its_escaped_form(bills, tmp_path, edited):
    bills.commit("Add notes", {LATIN_NAME: "old", r"caf\xe9.md": "old"})
    paths = changed(bills.commit("Edit one", {edited: "new"}))
    assert len(paths) == 1
    assert json.dumps(paths, ensure_ascii=False).encode()
    trees, head = start(bills).trees, check_out(bills, tmp_path)[1]
    assert trees["head"].grep("^new$") == paths
    checkouts.overlay(head, trees["base"], paths)
    assert [file.read_text() for file in head.glob("*.md")] == ["old", "old"]


def test_users_git_settings_change_nothing(bills, tmp_path, monkeypatch):
    def seen(folder):
        started = start(bills)
        head = check_out(bills, tmp_path / folder)[1]
        found = started.trees["head"].grep(r"^def (split|join)\b", "*.py")
        return changed(bills), started.intent, found, (head / "bills.py").read_bytes()

    bills.fix().commit(f"{FIX_MESSAGE} in the café")
    plain = seen("plain")
    settings = Repo(tmp_path / "config" / "git").write(
        {
            "attributes": "*.py -diff text eol=crlf\n",
            "config": """
                [color]
                ui = always
                [diff]
                noprefix = true
                external = true
                [core]
                autocrlf = true
                [grep]
                patternType = fixed
                lineNumber = true
                [i18n]
                logOutputEncoding = UTF-16
                [log]
                showSignature = true
                [format]
                pretty = oneline
                """,
        }
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(settings.path.parent))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings.path / "config"))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", "true")
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert plain[0] == ["bills.py", "test_bills.py"]
    assert seen("unusual") == plain


def test_replacement_object_cannot_stand_in_for_what_is_signed(bills):
    bills.fix().commit(FIX_MESSAGE).git("replace", *ids(bills, "HEAD:bills.py", "HEAD~:bills.py"))
    assert FIX in start(bills, head="HEAD").trees["head"].text("bills.py")


@pytest.mark.only("fix", "new-tests")
def test_run_from_a_hook_keeps_the_hooks_variables_from_every_child(bills):
    commits = """
        def test_fixture_that_uses_git(tmp_path):
            import os
            import subprocess

            assert not {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"} & set(os.environ)
            (tmp_path / "stray").touch()
            subprocess.run("git init && git add stray", shell=True, cwd=tmp_path, check=True)
        """
    bills.fix().append("test_bills.py", commits).git("add", "bills.py")
    folder = bills.path / ".git"
    before = (folder / "index").read_bytes(), bills.git("show-ref", "--head")
    hook = {"GIT_DIR": folder, "GIT_INDEX_FILE": folder / "index", "GIT_WORK_TREE": bills.path}
    bills.verify("--intent", FIX_MESSAGE, env=hook).expect("proved")
    assert ((folder / "index").read_bytes(), bills.git("show-ref", "--head")) == before


def test_runs_at_the_same_time_share_no_state(bills, tmp_path):
    bills.write({"notes.md": "stashed\n"}).git("stash", "--include-untracked")
    bills.fix()

    def state():
        commands = ["for-each-ref", "worktree list", "stash list", "config -l", "count-objects"]
        return [bills.git(*command.split()) for command in commands]

    def run(number):
        head = check_out(bills, tmp_path / str(number))[1]
        twin = Repo(head, init=False).write({"bills.py": "stashed in a twin"})
        twin.git("stash")
        assert len(twin.git("stash", "list").splitlines()) == 1
        return (head / "bills.py").read_text()

    before = state()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(run, range(4))) == {(bills.path / "bills.py").read_text()}
    assert state() == before


def test_twin_outlives_the_repository(bills, tmp_path):
    head = Repo(check_out(bills.fix(), tmp_path)[1], init=False)
    shutil.rmtree(bills.path)
    assert FIX in head.git("show", "HEAD:bills.py")


@pytest.mark.any_runner
@pytest.mark.only("files")
def test_a_changed_lfs_file_is_unchecked_though_a_test_opens_it(bills):
    paths = ["rates.bin", "tests/sample.bin"]
    files = {".gitattributes": "*.bin filter=lfs\n", **dict.fromkeys(paths, POINTER)}
    test = f"def test_they_are_there():\n    assert all(open(each).read() for each in {paths})\n"
    bills.append("test_bills.py", test).commit("Add rates", files)
    bills.commit("Update the rates", dict.fromkeys(paths, POINTER.replace("size 9", "size 8")))
    result = bills.verify().expect("partial")
    assert [each["subject"] for each in result.findings("unchecked")] == paths
