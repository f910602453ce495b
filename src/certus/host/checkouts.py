"""Private checkouts. Each is a repository of its own that shares nothing with the user's."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from certus.core.change.recipe import Recipe
from certus.core.errors import Blocked, UsageError
from certus.core.values import Side, listed
from certus.core.verdict.claim import Finding
from certus.host.git import NO_USER_SETTINGS, SUBMODULE, SYMLINK, Repository, Tree, git, on_disk
from certus.host.stamped_folder import FOLDER, Contents
from certus.host.storage import cache
from certus.host.storage.folders import remove
from certus.host.storage.twin_store import COMMITTED
from certus.host.workspace import Workspace

_LISTINGS_ONLY = ("--objects", "--no-object-names", "--no-walk", "--filter=blob:none")


def check_out(tree: Tree, folder: Path) -> list[Finding]:
    """Fills `folder` with the tree, and returns findings on what could not be filled in.

    The folder may already hold some of the tree's files, and must hold nothing else.
    """
    unpack(packed([tree]), folder)
    if os.listdir(folder) != [".git"]:
        # Git then knows which files it need not write.
        git(folder, "read-tree", tree.commit, env=NO_USER_SETTINGS)
        git(folder, "update-index", "-q", "--refresh", env=NO_USER_SETTINGS)
    git(folder, "read-tree", "--reset", "-u", tree.commit, env=NO_USER_SETTINGS)
    # Compiled files could stand in for the source beside them.
    for path in tree:
        if "__pycache__" in path.split("/") and tree.entries[path].mode != SUBMODULE:
            (folder / on_disk(path)).unlink(missing_ok=True)
    findings = []
    for path, entry in tree.entries.items():
        if entry.mode == SUBMODULE:
            if inner := _submodule(tree, path):
                findings += check_out(inner, folder / on_disk(path))
            else:
                message = (
                    f"was left empty, since its commit {entry.blob[:12]} is not here; "
                    "fetch it with: git submodule update --init --recursive"
                )
                findings.append(Finding(kind="missing-submodule", subject=path, message=message))
    if pointers := tree.lfs_pointers():
        message = "Git LFS files were left as pointers on both sides"
        findings.append(Finding(kind="lfs-pointers", subject=listed(pointers), message=message))
    return findings


def prepare(workspace: Workspace, side: Side, folder: Path, recipe: Recipe) -> list[Finding]:
    """Checks one side out in `folder / "tree"`, with the files that the recipe carries."""
    tree = workspace.trees[side]
    with workspace.store.checking_out(folder / "tree", _contents(tree)):
        findings = check_out(tree, folder / "tree")
    carry(tree.repository, recipe.carry, folder / "tree")
    (folder / "home").mkdir()
    return findings


def _contents(tree: Tree) -> Contents:
    """Returns what a checkout of the tree holds, apart from its submodules and git's own files."""
    # These decide how git writes a file.
    attributes = {p: e.blob for p, e in tree.entries.items() if p.endswith(".gitattributes")}
    written_as = cache.hash_of(attributes)[-16:]
    found = {}
    for path, entry in tree.entries.items():
        if entry.mode != SUBMODULE:
            found[name := on_disk(path)] = f"{COMMITTED}{entry.mode} {entry.blob} {written_as}"
            while (name := name.rpartition("/")[0]) and name not in found:
                found[name] = FOLDER
    return found


@dataclass(frozen=True)
class Packed:
    """Some commits' files, and the commits and tags behind them.

    That is what `git describe` needs to give a build its version. Other branches, and the
    contents of earlier commits, stay out of the sandbox.
    """

    commit: str
    pack: bytes
    tags: bytes
    shallow: bytes


def packed(trees: Sequence[Tree]) -> Packed:
    """Packs the commits of these trees. The last becomes the checkout's HEAD."""
    source, commits = trees[0].repository, [tree.commit for tree in trees]
    merged = [f"--merged={commit}" for commit in commits]
    tags = source.run("for-each-ref", "--format=%(objectname) %(refname)", *merged, "refs/tags")
    roots = source.ask("rev-list", "--max-parents=0", *commits, "--").split()
    objects = [
        source.run("rev-list", *commits, "--"),
        *(
            source.run("rev-list", "--objects", "--no-object-names", "--no-walk", commit, "--")
            for commit in commits
        ),
        # `git show -s`, which gives a build its date, compares the listings of the parents.
        source.run("rev-list", *_LISTINGS_ONLY, *(f"{commit}^@" for commit in commits), "--"),
        # `git log --simplify-by-decoration`, by which some builds find their tag, reads that of the
        # first commit.
        source.run("rev-list", *_LISTINGS_ONLY, *roots, "--"),
        *(line.split()[0] + b"\n" for line in tags.splitlines()),
    ]
    options = ("--stdout", "--quiet", "--window=0", "--compression=1")
    pack = source.run("pack-objects", *options, feed=b"".join(objects))
    shallow = (source.common_folder / "shallow").read_bytes() if source.is_shallow else b""
    return Packed(commits[-1], pack, tags, shallow)


def unpack(history: Packed, folder: Path) -> None:
    """Makes a repository in `folder` from a pack, with no files checked out."""
    folder.mkdir(parents=True, exist_ok=True)
    _init(folder, history.commit)
    pack = folder / ".git" / "objects" / "pack" / "pack-twin.pack"
    pack.write_bytes(history.pack)
    git(folder, "index-pack", str(pack), env=NO_USER_SETTINGS)
    # Looking for renames would need the parents' files.
    with (folder / ".git" / "config").open("a") as config:
        config.write("[diff]\n\trenames = false\n")
    (folder / ".git" / "packed-refs").write_bytes(history.tags)
    (folder / ".git" / "HEAD").write_text(history.commit + "\n")
    if history.shallow:
        (folder / ".git" / "shallow").write_bytes(history.shallow)


def _init(folder: Path, commit: str) -> None:
    """Makes an empty repository that can hold this commit, and that keeps its refs in files."""
    algorithm = {40: "sha1", 64: "sha256"}[len(commit)]
    # A git that knows no other format refuses `--ref-format`, and ignores the variable.
    env = {**NO_USER_SETTINGS, "GIT_DEFAULT_REF_FORMAT": "files"}
    git(folder, "init", "-q", "--template=", f"--object-format={algorithm}", env=env)


def _submodule(tree: Tree, path: str) -> Tree | None:
    """Returns the tree of the submodule at `path`, or None if this clone lacks its commit."""
    outer, commit = tree.repository, tree.entries[path].blob
    # Git keeps a submodule's objects under its name, even once its folder is gone.
    stores = [
        folder / "modules" / name
        for name in _submodule_names(tree, path)
        for folder in dict.fromkeys([outer.git_folder, outer.common_folder])
    ]
    for place in (outer.folder / on_disk(path), *stores):
        try:
            inner = Repository(place, bare=place in stores)
            if inner.git_folder != outer.git_folder and inner.commit(commit):
                return Tree(inner, commit)
        except (Blocked, UsageError):
            continue
    return None


def _submodule_names(tree: Tree, path: str) -> list[str]:
    """Returns the names that .gitmodules gives to the submodule at `path`."""
    query = ("--fixed-value", "--name-only", "--get-regexp", r"^submodule\..*\.path$")
    blob = f"--blob={tree.commit}:.gitmodules"
    keys = tree.repository.run("config", "-z", blob, *query, on_disk(path), allow=(0, 1, 128))
    names = [
        key.removeprefix("submodule.").removesuffix(".path")
        for key in os.fsdecode(keys).split("\0")[:-1]
    ]
    # The change wrote them, so they must not lead to some other repository.
    return [name for name in names if not {"/", "//", ".."} & set(Path(name).parts)]


def carry(repository: Repository, paths: Iterable[str], folder: Path) -> None:
    """Copies files that git ignores from the user's working tree into a checkout.

    Links are not followed out of the working tree.
    """
    for path in paths:
        source = Path(os.path.realpath(repository.folder / path))
        inside = repository.tree_paths([source])
        if not (source.is_file() and inside and ".git" not in Path(inside[0]).parts):
            raise UsageError(
                f"the recipe carries {path}, which is not a file in the working tree",
                "create it, or take it out of `carry`",
            )
        if not (folder / path).exists():
            shutil.copy(source, make_room(folder, path))


@lru_cache(8)  # Each job of a run borrows the same files.
def as_checked_out(tree: Tree, paths: tuple[str, ...]) -> Mapping[str, bytes]:
    """Gives these files as the tree's own `.gitattributes` would have git write them."""
    stored = tree.read_all(paths)
    files = [path for path in stored if tree.entries[path].mode != SYMLINK]
    if not files or not any(path.endswith(".gitattributes") for path in tree):
        return stored
    # In a repository of its own, so that none of the user's settings or filters has a say.
    env = {**NO_USER_SETTINGS, "GIT_OBJECT_DIRECTORY": str(tree.repository.objects_folder)}
    names = b"".join(os.fsencode(on_disk(path)) + b"\0" for path in files)
    with tempfile.TemporaryDirectory() as scratch:
        _init(folder := Path(scratch), tree.commit)
        git(folder, "read-tree", tree.commit, env=env)
        git(folder, "checkout-index", "-z", "--stdin", feed=names, env=env)
        return stored | {path: (folder / on_disk(path)).read_bytes() for path in files}


def overlay(folder: Path, source: Tree, paths: Iterable[str]) -> None:
    """Makes these paths in `folder` what they are in `source`, or absent if it lacks them."""
    targets = {path: make_room(folder, on_disk(path)) for path in paths}
    for path, content in as_checked_out(source, tuple(targets)).items():
        target = make_room(folder, on_disk(path))
        if source.entries[path].mode == SYMLINK:
            target.symlink_to(os.fsdecode(content))
        else:
            target.write_bytes(content)
            target.chmod(int(source.entries[path].mode, 8) & 0o777)
    # An empty folder would still import, as a namespace package.
    for target in targets.values():
        for parent in target.parents:
            if parent == folder or not parent.is_dir() or {*os.listdir(parent)} - {"__pycache__"}:
                break
            remove(parent)


def replace(folder: Path, path: str, content: bytes) -> None:
    """Replaces a source file, in such a way that no compiled form of the old one is used."""
    target = make_room(folder, on_disk(path))
    target.write_bytes(content)
    # Compiled files go by size and time, and two versions may share both.
    os.utime(target, (10**9 + zlib.crc32(content) % 10**8,) * 2)


def make_room(folder: Path, path: str) -> Path:
    """Makes the folders above `path`, removes whatever is there, and returns its full path.

    The tree is untrusted, so a link on the way is never followed.
    """
    target = folder
    for part in Path(path).parts[:-1]:
        target /= part
        if target.is_symlink() or target.is_file():
            target.unlink()
        target.mkdir(exist_ok=True)
    target /= Path(path).name
    remove(target)
    return target
