"""What constatar writes in the user's repository: commits, its own refs, and their branch."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from certus.core.values import listed
from certus.host.git import OWN_AUTHOR, Entry, GitFailed, Repository, Tree, on_disk, path_text, text
from constatar.core.chain import Link
from constatar.core.errors import Blocked, BranchMoved, DirtyRepo, storable

_OURSELVES = {name: value.replace("certus", "constatar") for name, value in OWN_AUTHOR.items()}
_LITTER = [f":(exclude,glob)**/{name}/**" for name in ("__pycache__", "*.egg-info")]


@dataclass(frozen=True)
class Merge:
    commit: str | None
    conflicts: tuple[str, ...] = ()


class Branches:
    def __init__(self, folder: Path) -> None:
        self.repository = Repository(folder)
        self._refs = threading.Lock()  # Git gives up on a lock that another git holds.

    def refuse_dirt(self, own_files: Iterable[Path], run_dir: Path) -> None:
        repository = self.repository
        if operation := repository.unfinished_operation():
            raise DirtyRepo(f"git {operation} is in progress", "finish it, then run this again")
        status = repository.run("status", "--porcelain", "-z", "-uall", "--no-renames")
        ours = tuple(f"{path}/" for path in repository.tree_paths(own_files))
        run = tuple(f"?? {path}/" for path in repository.tree_paths([run_dir]))
        records = [f"{each}/" for each in path_text(status).split("\0")[:-1]]
        dirt = [e[3:-1] for e in records if not (e[3:].startswith(ours) or e.startswith(run))]
        if dirt:
            raise DirtyRepo(f"{repository.folder} has uncommitted changes: {listed(dirt)}")

    def tip(self, branch: str | None) -> str:
        if tip := self.repository.commit(f"refs/heads/{branch}" if branch else "HEAD"):
            return tip
        raise BranchMoved(f"the branch {branch} is gone", "put it back, then resume")

    def exists(self, branch: str) -> bool:
        return bool(self.repository.commit(f"refs/heads/{branch}"))

    def keep(self, branch: str, commit: str) -> None:
        """Point a unit's branch at its work. No commit that it ever named can be collected."""
        with self._refs:
            kept = {commit, self.repository.commit(f"refs/heads/{branch}") or commit}
            updates = "".join(f"update refs/constatar/kept/{each} {each}\n" for each in kept)
            self.repository.run("update-ref", "--stdin", feed=updates.encode())
            try:
                self.repository.run("branch", "--force", "--no-track", branch, commit)
            except GitFailed as error:
                cause = f"the work is in commit {commit}, but {error.cause}"
                raise Blocked(cause, f"free the name {branch}, then resume") from None

    def snapshot(self, folder: Path, index: Path) -> tuple[str, list[str]]:
        """The tree of a folder in which an agent worked, and the files there that git ignores.

        Git is never pointed at a repository of the agent's, whose settings could run anything.
        """
        env = self._working_in(folder, index)
        # Exit 1 says only that a pattern matched something that is ignored already.
        self._in(folder, "add", "--all", "--sparse", "--", ".", *_LITTER, env=env, allow=(0, 1))
        ignored = path_text(self._in(folder, "ls-files", "-z", "--others", env=env))
        return text(self._in(folder, "write-tree", env=env)).strip(), ignored.split("\0")[:-1]

    def edited(self, tree: str, entries: Mapping[str, Entry | None], index: Path) -> str:
        """The tree with these entries put in, or for None taken out."""
        env, gone = {"GIT_INDEX_FILE": str(index)}, Entry("0", "0" * len(tree))
        records = [
            f"{(entry or gone).mode} {(entry or gone).blob}\t{on_disk(path)}\0"
            for path, entry in entries.items()
        ]
        self.repository.run("read-tree", "--no-sparse-checkout", tree, env=env)
        feed = os.fsencode("".join(records))
        self.repository.run("update-index", "-z", "--index-info", feed=feed, env=env)
        return text(self.repository.run("write-tree", env=env)).strip()

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        options = ["--no-gpg-sign", *(word for parent in parents for word in ("-p", parent))]
        feed, env = storable(message).encode(), self._identity
        return text(self.repository.run("commit-tree", *options, tree, feed=feed, env=env)).strip()

    @cached_property
    def _identity(self) -> Mapping[str, str]:
        named = self.repository.ask("config", "--get-regexp", r"^user\.(name|email)$", allow=(0, 1))
        return {} if "user.name " in named and "user.email " in named else _OURSELVES

    def merge(self, onto: str, commit: str, base: str, message: str, staging: Path) -> Merge:
        """In an empty folder. `git merge-tree` could do without, but only from git 2.38."""
        (folder := staging / "tree").mkdir()
        env = self._working_in(folder, staging / "index")
        self._in(folder, "read-tree", "--no-sparse-checkout", onto, env=env)
        try:
            self._in(folder, "merge-recursive", base, "--", onto, commit, env=env)
        except GitFailed as error:
            unmerged = path_text(self._in(folder, "ls-files", "-z", "--unmerged", env=env))
            paths = {record.partition("\t")[2] for record in unmerged.split("\0")[:-1]}
            return Merge(None, tuple(sorted(paths)) or (error.cause,))
        tree = text(self._in(folder, "write-tree", env=env)).strip()
        return Merge(self.commit(tree, [onto, commit], message))

    def advance(self, branch: str | None, onto: str, commit: str) -> bool:
        """Move the user's branch forward, unless it is no longer at `onto`."""
        repository, tip = self.repository, self.tip(branch)
        if tip != onto or onto == commit:
            return repository.is_ancestor(commit, tip)
        try:
            if repository.branch() == branch:
                options = ("--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
                repository.run("merge", "--ff-only", "--no-squash", "--quiet", *options, commit)
            elif branch:  # It refuses a branch that another worktree has checked out.
                options = ("--no-write-fetch-head", "--no-tags", "--no-recurse-submodules")
                repository.run("fetch", "--quiet", *options, ".", f"{commit}:refs/heads/{branch}")
            else:
                cause = "the run began on a detached HEAD, and a branch is checked out now"
                raise BranchMoved(cause, "git switch --detach, then resume")
        except GitFailed as error:
            if self.tip(branch) != onto:
                return False
            cause = f"{branch or 'HEAD'} cannot move to the verified commit: {error.cause}"
            raise DirtyRepo(cause, "move those files out of the way, then resume") from None
        return True

    def diff(self, base: str, commit: str, paths: Iterable[str] = ()) -> str:
        # As text, since an attribute can mark any file as binary, and so hide its change.
        options = ("-p", "-M", "--text", "--no-ext-diff", "--no-textconv", "--no-color")
        only = [f":(top,literal){on_disk(path)}" for path in paths]
        whole = self.repository.run("diff-tree", *options, base, commit, "--", *only)
        patches = (b"\n" + whole).split(_PATCH)
        shown = [
            each.partition(b"\n@@")[0] + b"\n(binary content)" if _is_binary(each) else each
            for each in patches
        ]
        return text(_PATCH.join(shown)).strip("\n").replace("\0", "\\0")

    def tree(self, commit: str) -> Tree:
        return Tree(self.repository, commit)

    def seal(self, run: str, last: Link) -> None:
        """A chain cannot show that its end was cut off, so git keeps the last link."""
        content = f"{last.seq} {last.hash}\n".encode()
        blob = text(self.repository.run("hash-object", "-w", "--stdin", feed=content)).strip()
        self.repository.run("update-ref", f"refs/constatar/runs/{run}", blob)

    def sealed(self, run: str) -> Link | None:
        said = self.repository.ask("cat-file", "blob", f"refs/constatar/runs/{run}", allow=(0, 128))
        seq, _, hash = said.partition(" ")
        return Link(int(seq), hash) if seq.isdigit() else None

    def _working_in(self, folder: Path, index: Path) -> dict[str, str]:
        places = {"DIR": self.repository.git_folder, "WORK_TREE": folder, "INDEX_FILE": index}
        return {f"GIT_{name}": str(path) for name, path in places.items()}

    def _in(
        self, folder: Path, *args: str, env: Mapping[str, str], allow: Sequence[int] = (0,)
    ) -> bytes:
        # The checkout was made without the user's settings, and is whole.
        settings = ("core.sparseCheckout=false", "core.untrackedCache=false", "core.fileMode=true")
        options = [word for each in settings for word in ("-c", each)]
        return self.repository.run("-C", str(folder), *options, *args, env=env, allow=allow)


_PATCH = b"\ndiff --git "


def _is_binary(patch: bytes) -> bool:
    """One null byte in a script must not hide the script."""
    return b"\0" in patch and patch.decode(errors="replace").count("\ufffd") > len(patch) // 50
