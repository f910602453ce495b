"""What part each file plays in a repository, told from paths alone."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from certus.core.change.symbols import Role

TEST_FILE = re.compile(r"test_.*\.py|.*_tests?\.py|tests?\.py")
_TEST_SUPPORT = re.compile(r"conftest\.py|run_?tests\.py")
_FOREIGN_TEST = re.compile(r".*[._](test|spec)\.[cm]?[jt]sx?|.*_test\.go")
_TEST_FOLDER = re.compile(r"(\w+_)?tests|__tests__|test_?data")
# Inside a package these are often the product's helpers for its users' tests.
_MAYBE_TEST_FOLDER = re.compile(r"test|testing|specs?")
_DOCS_FOLDER = re.compile(
    r"docs?|documentation|examples?|\w+-examples|samples|benchmarks?|changelog(\.d)?|changes"
    r"|news(fragments)?|release_?notes|\.changeset",
    re.IGNORECASE,
)
_DOCS_FILE = re.compile(
    r"(readme|change(s|log)|history|news|licen[cs]e|copying|notice|authors|contribut\w+|todo"
    r"|security|code_of_conduct|citation|thanks|credits)([.-]((?!py$)[\w-]+))*",
    re.IGNORECASE,
)
_PROSE = {".md", ".rst", ".adoc"}
_TEMPLATE_FOLDER = re.compile(r"templates?|prompts?|static|assets|data|locales?|resources")
_CONFIG_FILE = re.compile(
    r"\..*|(.*[_.-])?(requirements|constraints)([_.-].*)?\.(txt|in)|MANIFEST\.in|py\.typed"
    r"|(GNU)?[Mm]akefile|[Jj]ustfile|Dockerfile.*|Procfile|Pipfile|CODEOWNERS|Jenkinsfile"
    r"|.*\.(lock|cfg|ini|conf|env|tf|nix|sh|bat|ps1)|package(-lock)?\.json|runtime\.txt"
    r"|(.*[_.-])?(settings|config)([_.-].*)?\.(json|ya?ml|toml)"
)
LISTS_REQUIREMENTS = re.compile(
    r"(.*/)?[^/]*(requirements|constraints|\breqs)[^/]*(/[^/]+)?\.(txt|in|pip)"
)
DECLARES_DEPENDENCIES = re.compile(
    rf"{LISTS_REQUIREMENTS.pattern}|(.*/)?(pyproject\.toml|setup\.(py|cfg)|tox\.(ini|toml))"
)
FOREIGN_MANIFEST = re.compile(
    r"(.*/)?(package(-lock)?\.json|yarn\.lock|pnpm-lock\.yaml|Cargo\.(toml|lock)|Gemfile\.lock)"
)
# Python files that build or check a project, and are no part of the product.
_BUILD_SCRIPT = re.compile(
    r"(setup|(nox|tox|fab)file|dodo|duties|pavement|(hatch|pdm)_build|versioneer)\.py"
)
_SETTINGS = {".toml", ".yaml", ".yml"}
# Code that is not Python source. A project of another language may claim such a file.
_FOREIGN = {
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".pyx", ".pxd", ".f", ".f90", ".rs", ".go"),
    *(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"),
    *(".java", ".kt", ".scala", ".cs", ".swift", ".rb", ".php", ".pl", ".lua", ".r", ".jl"),
    *(".ex", ".exs", ".erl", ".hs", ".ml", ".zig", ".dart", ".ipynb", ".so", ".pyd", ".pyc"),
}


def is_under(path: str, folder: str) -> bool:
    """Says whether a path lies inside a folder. The empty folder is the repository's root."""
    return not folder or path.startswith(folder + "/")


def is_foreign(path: str) -> bool:
    """Says whether a file is code other than Python source."""
    return PurePosixPath(path).suffix.lower() in _FOREIGN


class Roles:
    """Tells the role of each file from the paths of a repository. A project may overrule it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._packages: set[str] = set()
        self._holds_tests: set[str] = set()
        self._above_tests: set[str] = set()
        for path in paths:
            folder, _, name = path.rpartition("/")
            if name == "__init__.py":
                self._packages.add(folder)
            elif TEST_FILE.fullmatch(name) or _FOREIGN_TEST.fullmatch(name):
                self._holds_tests.add(folder)
                self._above_tests.update(map(str, PurePosixPath(path).parents))
        self._folders: dict[str, tuple[Role | None, bool]] = {"": (None, False)}

    def in_package(self, path: str) -> bool:
        """Says whether a file lies inside a Python package."""
        return self._folder(path.rpartition("/")[0])[1]

    def folder_role(self, folder: str) -> Role | None:
        """Returns the role that a folder gives to everything in it, if it gives one."""
        return self._folder(folder)[0]

    def _folder(self, folder: str) -> tuple[Role | None, bool]:
        """Returns the role that a folder gives to all in it, and whether it is in a package."""
        if folder not in self._folders:
            parent, _, name = folder.rpartition("/")
            role, in_package = self._folder(parent)
            is_package = folder in self._packages
            tested = self._holds_tests if in_package else self._above_tests
            if role:
                pass
            elif _TEST_FOLDER.fullmatch(name) or (
                _MAYBE_TEST_FOLDER.fullmatch(name) and folder in tested
            ):
                role = Role.TEST
            elif _DOCS_FOLDER.fullmatch(name) and not in_package and not (is_package and parent):
                # `news/` may as well be a Django app as a folder of release notes.
                role = (
                    None
                    if is_package and not name.startswith(("doc", "ex", "bench"))
                    else Role.DOCS
                )
            elif name.startswith(".") or (name == "requirements" and not is_package):
                role = Role.CONFIG
            self._folders[folder] = role, in_package or is_package
        return self._folders[folder]

    def of(self, path: str) -> Role:
        """Returns the role of a file."""
        folder, _, name = path.rpartition("/")
        suffix = PurePosixPath(name).suffix.lower()
        role, in_package = self._folder(folder)
        if "\\x" in path:  # Its name is not UTF-8, and we could not give it to a runner.
            return Role.FOREIGN
        # Inside a package, `test.py` is most often the product's help for its users' tests.
        if role is not Role.CONFIG and (
            (TEST_FILE.fullmatch(name) and not (name == "test.py" and in_package))
            or _TEST_SUPPORT.fullmatch(name)
            or _FOREIGN_TEST.fullmatch(name)
        ):
            return Role.TEST
        if suffix == ".txt" and _CONFIG_FILE.fullmatch(name):
            return Role.CONFIG
        if role:
            return Role.DOCS if role is Role.CONFIG and suffix in _PROSE else role
        if suffix == ".py":
            return Role.CONFIG if _BUILD_SCRIPT.fullmatch(name) and not in_package else Role.SOURCE
        if is_foreign(path):
            return Role.FOREIGN
        if _CONFIG_FILE.fullmatch(name):
            return Role.CONFIG
        shipped = in_package or any(map(_TEMPLATE_FOLDER.fullmatch, folder.split("/")))
        is_docs = _DOCS_FILE.fullmatch(name) and (suffix in _PROSE or not shipped)
        # A stub file describes code and never runs.
        if is_docs or suffix == ".pyi" or (suffix in _PROSE and not shipped):
            return Role.DOCS
        return Role.CONFIG if suffix in _SETTINGS and not shipped else Role.DATA
