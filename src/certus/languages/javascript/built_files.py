"""Keeps what a project's build makes, so that it is not built again for every start of a runner."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from certus.core.evidence.test_runs import Red
from certus.host import checkouts
from certus.host.git import Tree
from certus.languages.javascript.packages import resolve

# What follows `from`, `import` or `require`: the name of a module, or else a computed one.
_IMPORT = re.compile(r"""\b(?:from\s*(?=['"])|import\s*(?=['"])|(?:import|require)\s*\(\s*)(\S*)""")
_QUOTED = re.compile(r"""(['"`])([^'"`$]*)\1(?!\+)""")
# Other ways for a test to get at built files: by their path, or through a program that it starts.
_BY_OTHER_MEANS = re.compile(r"""['"`/](dist|build)['"`/]|child_process|execa|worker_threads""")


@dataclass(frozen=True)
class Build:
    """The result of one run of the build scripts."""

    # Holds a copy of each file that they wrote.
    folder: Path
    paths: tuple[str, ...]
    failure: Red | None

    def put_into(self, tree: Path, sparing: Collection[str] = ()) -> None:
        """Copies the built files into a checkout, apart from those in `sparing`."""
        for path in (each for each in self.paths if each not in sparing):
            shutil.copy(self.folder / path, checkouts.make_room(tree, path), follow_symlinks=False)

    def compiles(self, tests: Collection[str]) -> bool:
        """Says whether it seems to have made a file from one of these test files."""
        return not {*map(_stem, self.paths)}.isdisjoint(map(_stem, tests))


def kept(tree: Path, build: Callable[[], Red | None], folder: Path) -> Build:
    """Calls `build`, which runs the scripts in `tree`, and copies what they wrote to `folder`."""
    before = dict(_stamps(tree))
    failure = build()
    paths = tuple(path for path, stamp in _stamps(tree) if before.get(path) != stamp)
    for path in paths:
        shutil.copy(tree / path, checkouts.make_room(folder, path), follow_symlinks=False)
    return Build(folder, paths, failure)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _stamps(tree: Path) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yields each file and link outside node_modules, with what changes when it is written."""
    for folder, children, names in os.walk(tree):
        children[:] = [each for each in children if each != "node_modules"]
        for path in (Path(folder, name) for name in [*names, *children]):
            if path.is_symlink() or path.is_file():
                status = path.lstat()
                yield str(path.relative_to(tree)), (status.st_ctime_ns, status.st_size)


def may_load(
    tests: Mapping[str, Tree], source: Tree, built: Collection[str], packages: Collection[str]
) -> bool:
    """Says whether these test files may load a built file, directly or through their imports.

    `tests` gives the commit that each comes from, and `packages` are the project's own by name.
    Where the text leaves doubt, as with a computed import, the answer is yes.
    """
    waiting, seen = list(tests.items()), set(tests)
    for path, tree in waiting:
        text = tree.text(path)
        if _BY_OTHER_MEANS.search(text):
            return True
        for written in _IMPORT.findall(text):
            if not (quoted := _QUOTED.match(written)):
                return True
            name = quoted[2]
            if not name.startswith("."):
                is_alias = name.startswith(("#", "~", "@/"))
                if is_alias or any(f"{name}/".startswith(f"{each}/") for each in packages):
                    return True
                continue
            home = next((each for each in (source, tree) if resolve(each, path, name)), None)
            target = resolve(home, path, name) if home else None
            if not (home and target) or target in built:
                return True
            if target not in seen:
                seen.add(target)
                waiting.append((target, home))
    return False
