"""Finds the versions of Python that a project's CI and deployment files name."""

import re

from certus.host.git import Tree

_FILE = re.compile(
    r"\.github/workflows/[^/]*\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml"
    r"|(.*/)?(Dockerfile[^/]*|runtime\.txt|\.tool-versions|Pipfile)"
)
# A key such as `python-version` with its values, which may be listed on the lines below, or an
# image such as `python:3.12-slim`.
_SETTING = re.compile(
    r"python(?:[-_]versions?)?[\"']?\s*[-:= ](?:[\s\[\],\"'-]*(?:pypy-?)?\d\.\d+[\w.]*)+", re.I
)


def minors_named(tree: Tree, root: str) -> list[str]:
    """Returns the minor versions of CPython 3 that such files name, for the project at `root`."""
    paths = [path for path in tree if _FILE.fullmatch(path)]
    # Another project of the repository may be deployed on another version.
    own = [p for p in paths if p.startswith((".", "docker/", f"{root}/")) or "/" not in p]
    return [
        minor
        for path in own
        for setting in _SETTING.findall(tree.text(path))
        for minor in re.findall(r"(?<![\w.])(?<!pypy-)3\.(\d+)", setting)
    ]
