"""All that certus asks of git, with the quirks kept in one place.

The user's repository is only read. What must be written, such as a snapshot of the working
tree, goes to an object folder of our own that borrows from theirs.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from certus.core.errors import Blocked, UsageError

SUBMODULE, SYMLINK = "160000", "120000"

# A hook's GIT_DIR and GIT_INDEX_FILE would point every child at the wrong repository, and
# others change what is printed. Only those that find programs, settings and remotes stay.
_KEPT = ("GIT_EXEC_PATH", "GIT_CONFIG_", "GIT_SSH", "GIT_SSL_", "GIT_CEILING_", "GIT_ASKPASS")
_SETTINGS = (
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.hooksPath=/dev/null",
    "core.safecrlf=false",
    "filter.lfs.required=false",
    "gc.auto=0",
    "submodule.recurse=false",
)
# Fixed, so that the same working tree always gives the same commit.
_SNAPSHOT_AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "certus"), ("EMAIL", "certus@localhost"))
}
NO_USER_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
}
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class GitFailed(Blocked):
    pass


def git(
    folder: Path,
    *args: str,
    feed: bytes = b"",
    env: Mapping[str, str] | None = None,
    allow: Sequence[int] = (0,),
    into: IO[bytes] | None = None,
) -> bytes:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT)
    }
    fixed = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *settings, *args],
            input=feed,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **fixed, **(env or {})},
            check=False,
        )
    except FileNotFoundError:
        raise Blocked("git is not installed", "install git 2.32 or later") from None
    if done.returncode not in allow:
        said = " ".join(text(done.stderr).split())[-400:]
        raise GitFailed(f"git {args[0]} failed: {said}", "check the repository with: git fsck")
    return done.stdout or b""


def text(output: bytes) -> str:
    return output.decode(errors="backslashreplace")


@dataclass(frozen=True, slots=True)
class Entry:
    mode: str
    blob: str


class Repository:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder", "name a git repository with --repo")
        self.folder = folder.resolve()
        self._env: dict[str, str] = {}
        try:
            self.git_folder = self._path("--absolute-git-dir")
        except GitFailed as error:
            if "not a git repository" not in error.cause:
                raise UsageError(error.cause, "do as git says, then run certus again") from None
            raise UsageError(
                f"{folder} is not in a git repository", "run certus in one, or name one with --repo"
            ) from None
        self.common_folder = self._path("--git-common-dir")
        self.has_working_tree = self.ask("rev-parse", "--is-inside-work-tree") == "true"
        if self.has_working_tree:
            self.folder = self._path("--show-toplevel")

    def _path(self, option: str) -> Path:
        found = git(self.folder, "rev-parse", "--path-format=absolute", option)
        return Path(os.fsdecode(found.removesuffix(b"\n")))

    def run(
        self,
        *args: str,
        feed: bytes = b"",
        env: Mapping[str, str] | None = None,
        allow: Sequence[int] = (0,),
        into: IO[bytes] | None = None,
    ) -> bytes:
        merged = {**self._env, **(env or {})}
        return git(self.folder, *args, feed=feed, env=merged, allow=allow, into=into)

    def ask(self, *args: str, allow: Sequence[int] = (0,)) -> str:
        return text(self.run(*args, allow=allow)).strip()

    @property
    def own_folder(self) -> Path:
        return self.common_folder / "certus"

    def use_own_objects(self) -> None:
        objects = self.own_folder / "objects"
        alternates = objects / "info" / "alternates"
        try:
            alternates.parent.mkdir(parents=True, exist_ok=True)
            if not alternates.exists():
                with tempfile.NamedTemporaryFile("w", dir=objects, delete=False) as file:
                    file.write("../../objects\n")
                os.replace(file.name, alternates)
        except OSError as error:
            raise UsageError(
                f"runs are stored in {self.own_folder}, which cannot be written: {error.strerror}",
                "run certus in a clone that you own",
            ) from None
        self._env = {"GIT_OBJECT_DIRECTORY": str(objects)}

    def commit(self, revision: str) -> str | None:
        # Two steps, since `:/text` would take the suffix as part of its pattern.
        for spelt in ("{}", "{}^{{commit}}"):
            args = ("rev-parse", "--verify", "--quiet", "--end-of-options", spelt.format(revision))
            if not (revision := self.ask(*args, allow=(0, 1, 128))):
                return None
        return revision

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD", allow=(0, 1)) or None

    def default_branches(self) -> list[str]:
        """The default branch under each name that it has here: local, then remote."""
        pointer = ("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
        named = self.ask(*pointer, allow=(0, 1, 128)).removeprefix("origin/")
        configured = self.ask("config", "init.defaultBranch", allow=(0, 1))
        for name in filter(None, [named, "main", "master", configured, "trunk", "develop"]):
            if found := [each for each in (name, f"origin/{name}") if self.commit(each)]:
                return found
        return []

    def merge_base(self, commit: str, *others: str) -> str | None:
        return self.ask("merge-base", commit, *others, allow=(0, 1)) or None

    @cached_property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def unfinished_operation(self) -> str | None:
        for marker, operation in _UNFINISHED.items():
            if (self.git_folder / marker).exists():
                return operation
        if self.run("ls-files", "--unmerged"):
            return "rebase" if any(self.git_folder.glob("rebase-*")) else "merge"
        return None

    def snapshot(self, parent: str) -> str | None:
        """A commit of the working tree, untracked files included, or None if it is clean."""
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            if (self.git_folder / "index").exists():
                # With its time kept: git goes by that to catch edits made in the same second.
                shutil.copy2(self.git_folder / "index", index)
            env = {"GIT_INDEX_FILE": str(index)}
            litter = [f":(exclude,glob)**/{name}/**" for name in ("__pycache__", "*.egg-info")]
            # Exit 1 says only that a pattern above matched something already ignored.
            self.run("add", "--all", "--", ".", *litter, env=env, allow=(0, 1))
            tree = text(self.run("write-tree", env=env)).strip()
        if tree == self.tree_id(parent):
            return None
        date = self.ask("log", "-1", "--no-show-signature", "--format=%cI", parent)
        env = {**_SNAPSHOT_AUTHOR, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        return text(self.run("commit-tree", "--no-gpg-sign", "-p", parent, tree, env=env)).strip()

    def tree_id(self, commit: str) -> str:
        return self.ask("rev-parse", f"{commit}^{{tree}}")

    def messages(self, base: str, head: str) -> list[str]:
        """Oldest first."""
        options = ("-z", "--reverse", "--no-show-signature", "--encoding=UTF-8", "--format=%B")
        return text(self.run("log", *options, f"{base}..{head}", "--")).split("\0")

    def blobs(self, ids: Sequence[str]) -> list[bytes]:
        output = self.run("cat-file", "--batch", feed="".join(f"{id}\n" for id in ids).encode())
        contents, position = [], 0
        for id in ids:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise GitFailed(f"git does not have the object {id}", "fetch it: git fetch")
            contents.append(output[start : start + int(size)])
            position = start + int(size) + 1
        return contents


class Tree:
    """The files of one commit. Changes are found by comparing two of these, not by parsing a
    diff, so no setting of the user's can hide or reword one."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository = repository
        self.commit = commit
        self.entries: dict[str, Entry] = {}
        for record in repository.run("ls-tree", "-rz", "--full-tree", commit).split(b"\0")[:-1]:
            details, _, path = text(record).partition("\t")
            mode, _, blob = details.split()
            self.entries[path] = Entry(mode, blob)

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        files = [path for path in paths if path in self and self.entries[path].mode != SUBMODULE]
        contents = self.repository.blobs([self.entries[p].blob for p in files]) if files else []
        return dict(zip(files, contents, strict=True))

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        return self.read_all([path]).get(path, b"").decode("utf-8-sig", errors="replace")

    def grep(self, pattern: str, *globs: str) -> list[str]:
        """The files with a line that matches an extended regular expression."""
        options = ("-lzIE", "--no-color", "--full-name", "--no-textconv", "-f", "-")
        found = self.repository.run(
            "grep", *options, self.commit, "--", *globs, feed=pattern.encode(), allow=(0, 1)
        )
        return [text(record).partition(":")[2] for record in found.split(b"\0")[:-1]]

    def changed_from(self, other: "Tree") -> list[str]:
        paths = self.entries.keys() | other.entries.keys()
        return sorted(path for path in paths if self.entries.get(path) != other.entries.get(path))
