"""What a project's files declare on one side, read without running any of them."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from certus.core.errors import Blocked
from certus.host.git import Tree
from certus.languages.python.requirements import (
    direct_source,
    expand_groups,
    name_of,
    poetry_requirements,
    poetry_specifier,
    within,
)
from certus.languages.python.tox import Tox, read_ini, read_tox

PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
SHARED_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")
_FILES = (*PYTEST_FILES, *SHARED_FILES, "setup.py", "tox.toml", ".python-version", "Pipfile")


@dataclass(frozen=True)
class Backend:
    name: str = "setuptools.build_meta:__legacy__"
    requires: tuple[str, ...] = ("setuptools>=64",)
    path: tuple[str, ...] = ()


def dig(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key, {}) if isinstance(table, dict) else {}
    return table


class Manifest:
    def __init__(self, tree: Tree, root: str) -> None:
        self.tree, self.root = tree, root
        found = tree.read_all(within(root, name) for name in _FILES)
        self._texts = {
            path.rpartition("/")[2]: content.decode("utf-8-sig", errors="replace")
            for path, content in found.items()
        }
        # Kept for the install, so that a change which breaks a file still gets its class.
        self.fault: Blocked | None = None
        self.pyproject = self._toml("pyproject.toml", self.text("pyproject.toml"))
        self.project: Mapping[str, Any] = dig(self.pyproject, "project")
        self.poetry: Mapping[str, Any] = dig(self.pyproject, "tool", "poetry")
        self._setup_cfg = read_ini(self.text("setup.cfg"))

    def text(self, name: str) -> str:
        return self._texts.get(name, "")

    def _toml(self, name: str, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = f"{within(self.root, name)} at {self.tree.commit[:12]}"
            self.fault = Blocked(f"{place} is not valid TOML: {error}", f"correct {name}")
            return {}

    def _setup(self, section: str, key: str) -> str:
        """A setting of setuptools, from setup.cfg or a literal in setup.py."""
        literal = re.search(rf"\b{key}\s*=\s*['\"]([^'\"]+)", self.text("setup.py"))
        return self._setup_cfg.get(section, key, fallback=literal[1] if literal else "")

    @property
    def name(self) -> str | None:
        name = (
            self.project.get("name") or self.poetry.get("name") or self._setup("metadata", "name")
        )
        return canonicalize_name(str(name)) if name else None

    @property
    def backend(self) -> Backend | None:
        """None for an application that is run in place."""
        if (
            self.poetry.get("package-mode") is False
            or dig(self.pyproject, "tool", "uv", "package") is False
        ):
            return None
        system = dig(self.pyproject, "build-system")
        if system.get("build-backend"):
            requires, path = system.get("requires", ()), system.get("backend-path", ())
            return Backend(system["build-backend"], tuple(requires), tuple(path))
        if "setup.py" in self._texts or self.project or self._setup_cfg.has_section("options"):
            return Backend(requires=tuple(system.get("requires") or Backend.requires))
        return None

    @property
    def requires_python(self) -> SpecifierSet:
        declared = (
            self.project.get("requires-python")
            or poetry_specifier(str(dig(self.poetry, "dependencies", "python") or ""))
            or self._setup("options", "python_requires")
        )
        try:
            return SpecifierSet(str(declared))
        except InvalidSpecifier:
            return SpecifierSet()

    @property
    def newest_listed_python(self) -> int | None:
        texts = "".join(map(self.text, ("pyproject.toml", "setup.cfg", "setup.py")))
        minors = re.findall(r"Programming Language :: Python :: 3\.(\d+)", texts)
        return max(map(int, minors), default=None)

    @property
    def pinned_python(self) -> str | None:
        text = self.text(".python-version") or self.tree.text(".python-version")
        pinned = re.search(r"^(?:c?python-?@?)?(3\.\d+(?:\.\d+)?)", text, re.MULTILINE)
        return pinned[1] if pinned else None

    @property
    def dependencies(self) -> tuple[str, ...] | None:
        """None when only building the project can tell."""
        if self.project and "dependencies" not in self.project.get("dynamic", ()):
            return tuple(self.project.get("dependencies", ()))
        if self.poetry:
            return tuple(poetry_requirements(dig(self.poetry, "dependencies")))
        return None if self.backend else tuple(poetry_requirements(dig(self._pipfile, "packages")))

    @cached_property
    def _pipfile(self) -> dict[str, Any]:
        return self._toml("Pipfile", self.text("Pipfile"))

    @property
    def extras(self) -> dict[str, tuple[str, ...]]:
        optional = list(poetry_requirements(dig(self.poetry, "dependencies"), optional=True))
        extras = {
            name: [each for each in optional if name_of(each) in map(name_of, members)]
            for name, members in dig(self.poetry, "extras").items()
        } | dict(dig(self.project, "optional-dependencies"))
        return {canonicalize_name(name): tuple(members) for name, members in extras.items()}

    @cached_property
    def groups(self) -> dict[str, tuple[str, ...]]:
        tool = dig(self.pyproject, "tool")
        hatch = dig(tool, "hatch", "envs")
        others = [
            ("dev", dig(tool, "uv", "dev-dependencies")),
            ("dev", poetry_requirements(dig(self.poetry, "dev-dependencies"))),
            ("dev", poetry_requirements(dig(self._pipfile, "dev-packages"))),
            ("dev", dig(hatch, "default", "dependencies")),
            ("test", dig(hatch, "test", "dependencies")),
            ("test", dig(hatch, "hatch-test", "extra-dependencies")),
            *dig(tool, "pdm", "dev-dependencies").items(),
            *(
                (name, poetry_requirements(dig(group, "dependencies")))
                for name, group in dig(self.poetry, "group").items()
            ),
        ]
        groups = expand_groups(dig(self.pyproject, "dependency-groups"))
        for name, members in others:
            if listed := tuple(members):
                groups[canonicalize_name(name)] = groups.get(canonicalize_name(name), ()) + listed
        return groups

    @cached_property
    def tox(self) -> Tox:
        table = self._toml("tox.toml", self.text("tox.toml")) or dig(self.pyproject, "tool", "tox")
        return read_tox(self.text("tox.ini"), table)

    @property
    def pytest_settings(self) -> dict[str, Any]:
        """By file. Empty if the project does not configure pytest."""
        found: dict[str, Any] = {
            name: self.text(name) for name in PYTEST_FILES if name in self._texts
        }
        if table := dig(self.pyproject, "tool", "pytest"):
            found["pyproject.toml"] = table
        for name, section in (("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")):
            if (parser := read_ini(self.text(name))).has_section(section):
                found[name] = dict(parser[section])
        return found

    @property
    def source_folders(self) -> Iterator[str]:
        """Folders that the build or test settings put on the import path."""
        setuptools = dig(self.pyproject, "tool", "setuptools")
        yield from dig(setuptools, "packages", "find", "where")
        yield str(dig(setuptools, "package-dir", "") or "")
        yield self._setup_cfg.get("options.packages.find", "where", fallback="")
        yield from re.findall(
            r"package_dir\s*=\s*\{\s*['\"]{2}:\s*['\"]([^'\"]+)", self.text("setup.py")
        )
        yield from (str(each.get("from", "")) for each in self.poetry.get("packages", ()))
        for settings in self.pytest_settings.values():
            if isinstance(settings, str):
                settings = dict(re.findall(r"^(pythonpath)\s*=(.*)", settings, re.MULTILINE))
            paths = settings.get("ini_options", settings).get("pythonpath", ())
            yield from re.findall(r"[\w./-]+", paths) if isinstance(paths, str) else paths

    @property
    def direct_sources(self) -> dict[str, str]:
        sources = dig(self.pyproject, "tool", "uv", "sources").items()
        found = {
            name_of(name): direct_source(spec) for name, spec in sources if isinstance(spec, dict)
        }
        return {name: source for name, source in found.items() if source}

    @property
    def index_options(self) -> list[str]:
        indexes = [*dig(self.pyproject, "tool", "uv", "index"), *self.poetry.get("source", ())]
        return [f"--extra-index-url={each['url']}" for each in indexes if "url" in each]

    @property
    def locked(self) -> list[str]:
        """The versions in the project's lock file, or in its workspace's."""
        for folder in dict.fromkeys([self.root, ""]):
            for name in ("uv.lock", "poetry.lock", "pdm.lock"):
                if text := self.tree.text(within(folder, name)):
                    packages = self._toml(name, text).get("package", ())
                    return [
                        f"{each['name']}=={each['version']}"
                        for each in packages
                        if "version" in each
                    ]
        try:
            lock = json.loads(self.tree.text(within(self.root, "Pipfile.lock")) or "{}")
        except ValueError:
            return []
        pins = {**lock.get("develop", {}), **lock.get("default", {})}
        return [name + pin["version"] for name, pin in pins.items() if "version" in pin]
