"""What a project's files declare on one side, read without running any of them."""

import fnmatch
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from certus.core.errors import Blocked
from certus.host.git import Tree
from certus.languages.python.install.locks import Lock, read_lock
from certus.languages.python.install.requirements import (
    expand_groups,
    name_of,
    poetry_requirements,
    poetry_specifier,
    within,
)
from certus.languages.python.install.tox import Tox, read_ini, read_tox, tested_minors
from certus.languages.python.version_hints import minors_named

PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
SHARED_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")
_FILES = (
    *(*PYTEST_FILES, *SHARED_FILES),
    *("setup.py", "tox.toml", "uv.toml", ".python-version", "Pipfile"),
)

# The expected shapes of the settings that are read below, which `_misfit` checks. A tuple is a
# choice of shapes, and the key "*" stands for any key.
_LISTS = {"*": [str]}
_ORIGIN = dict.fromkeys(("git", "url", "path", "file", "index", "ref", "reference"), str)
_SPEC = {
    "extras": [str],
    **_ORIGIN,
    **dict.fromkeys(("version", "python", "markers", "marker", "source", "extra", "group"), str),
}
_INDEXES = [{"name": str, "url": str, "include_packages": [str]}]
_PLACES = {"index": _INDEXES, "index-url": str, "extra-index-url": [str], "find-links": [str]}
_UV = {
    **_PLACES,
    "pip": _PLACES,
    "override-dependencies": list,
    "constraint-dependencies": [str],
    "exclude-dependencies": list,
    "build-constraint-dependencies": list,
}
_POETRY = {"*": (str, _SPEC, [_SPEC])}
_TOX = {"legacy_tox_ini": str, "env_run_base": {"commands": (list, dict)}}
_PYTEST = {"pythonpath": (str, [str])}
_PIPFILE = {"packages": _POETRY, "dev-packages": _POETRY, "source": _INDEXES}
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_LOCKED = {
    **_ORIGIN,
    **dict.fromkeys(("name", "version", "marker", "revision"), str),
    "source": {**_ORIGIN, "registry": str, "resolved_reference": str},
    "markers": (str, {"*": str}),
    "resolution-markers": [str],
}
_LOCK = {
    "package": [_LOCKED],
    "options": dict,
    "default": {"*": _LOCKED},
    "develop": {"*": _LOCKED},
}
_PYPROJECT = {
    "project": {"dependencies": [str], "dynamic": [str], "optional-dependencies": _LISTS},
    "build-system": {"build-backend": str, "requires": [str], "backend-path": [str]},
    "dependency-groups": {"*": [(str, {"include-group": str, "*": ()})]},
    "tool": {
        "hatch": {"envs": {"*": {"dependencies": [str], "extra-dependencies": [str]}}},
        "pdm": {
            "dev-dependencies": _LISTS,
            "source": _INDEXES,
            "resolution": {"overrides": {"*": str}, "excludes": [str]},
        },
        "poetry": {
            "dependencies": _POETRY,
            "dev-dependencies": _POETRY,
            "group": {"*": {"dependencies": _POETRY}},
            "extras": _LISTS,
            "packages": [dict],
            "source": _INDEXES,
        },
        "pytest": {**_PYTEST, "ini_options": _PYTEST},
        "setuptools": {"packages": (list, {"find": {"where": [str]}})},
        "tox": _TOX,
        "uv": {
            **_UV,
            "dev-dependencies": [str],
            "default-groups": (str, [str]),
            "sources": {"*": (_SPEC, [_SPEC])},
            "workspace": {"members": [str], "exclude": [str]},
        },
    },
}


def _misfit(value: Any, shape: Any, place: str = "") -> str | None:
    """Returns the dotted key at which a value departs from its shape, or None if it fits.

    Keys that the shape does not name are not checked.
    """
    if isinstance(shape, tuple):
        return None if any(_misfit(value, each) is None for each in shape) else place
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, kind):
        return place
    found: list[str | None] = []
    if isinstance(shape, list):
        found = [_misfit(item, shape[0], place) for item in value]
    elif isinstance(shape, dict):
        found = [
            _misfit(item, shape.get(key, shape.get("*", object)), f"{place}.{key}".lstrip("."))
            for key, item in value.items()
        ]
    return next((each for each in found if each is not None), None)


@dataclass(frozen=True)
class Backend:
    """A PEP 517 build backend. The defaults are for a project that names none."""

    name: str = "setuptools.build_meta:__legacy__"
    requires: tuple[str, ...] = ("setuptools>=64",)
    path: tuple[str, ...] = ()


def dig(table: Any, *keys: str) -> Any:
    """Returns the value under these nested keys, or an empty table if one is missing."""
    for key in keys:
        table = table.get(key, {}) if isinstance(table, dict) else {}
    return table


class Manifest:
    """The packaging and test settings of the project in the folder `root` of one side."""

    def __init__(self, tree: Tree, root: str) -> None:
        self.tree, self.root = tree, root
        found = tree.read_all(within(root, name) for name in _FILES)
        self._texts = {
            path.rpartition("/")[2]: content.decode("utf-8-sig", errors="replace")
            for path, content in found.items()
        }
        # Why a settings file cannot be used. It is raised only on install, so that a change which
        # breaks the file still gets its class.
        self.fault: Blocked | None = None
        self.pyproject = self._table("pyproject.toml", _PYPROJECT)
        self.project: Mapping[str, Any] = dig(self.pyproject, "project")
        self.poetry: Mapping[str, Any] = dig(self.pyproject, "tool", "poetry")
        self.uv_toml = self._table("uv.toml", _UV) if "uv.toml" in self._texts else None
        self._setup_cfg = read_ini(self.text("setup.cfg"))

    def text(self, name: str) -> str:
        return self._texts.get(name, "")

    def _table(self, name: str, shape: Any) -> dict[str, Any]:
        return self._parse(within(self.root, name), self.text(name), shape)

    def _parse(self, path: str, text: str, shape: Any) -> dict[str, Any]:
        """Parses a settings file. If it cannot be used, sets `fault` and returns an empty table."""
        is_json = path.endswith("Pipfile.lock")
        loads: Callable[[str], dict[str, Any]] = json.loads if is_json else tomllib.loads
        try:
            table = loads(text) if text else {}
        except ValueError as error:
            trouble = f"is not valid {'JSON' if is_json else 'TOML'}: {error}"
        else:
            if (key := _misfit(table, shape)) is None:
                return table
            trouble = f"has the wrong kind of value at {key or 'its top level'}"
        self.fault = Blocked(f"{path} at {self.tree.commit[:12]} {trouble}", f"correct {path}")
        return {}

    def _setup(self, section: str, key: str) -> str:
        """Returns a setting of setuptools, from setup.cfg or from a literal in setup.py."""
        literal = re.search(rf"\b{key}\s*=\s*['\"]([^'\"]+)", self.text("setup.py"))
        return self._setup_cfg.get(section, key, fallback=literal[1] if literal else "")

    @property
    def name(self) -> str | None:
        name = (
            self.project.get("name") or self.poetry.get("name") or self._setup("metadata", "name")
        )
        return canonicalize_name(str(name)) if name else None

    @property
    def scripts(self) -> dict[str, str]:
        """Each console script's `module:function`."""
        stated = [
            self._setup_cfg.get("options.entry_points", "console_scripts", fallback=""),
            *re.findall(r"console_scripts['\"]?\s*[:=]\s*\[([^\]]*)", self.text("setup.py")),
        ]
        found = dict(re.findall(r"([\w.-]+)\s*=\s*([\w.]+:[\w.]+)", "\n".join(stated)))
        for table in (dig(self.project, "scripts"), dig(self.poetry, "scripts")):
            entries = table.items() if isinstance(table, dict) else ()
            found |= {name: each.strip() for name, each in entries if isinstance(each, str)}
        return found

    @property
    def backend(self) -> Backend | None:
        """The build backend, or None for an application that is run in place."""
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
        poetry = poetry_specifier(str(dig(self.poetry, "dependencies", "python") or ""))
        declared = (
            self.project.get("requires-python")
            # A bare "3.11" means any 3.11.x, and not only 3.11.0.
            or re.sub(r"^==3\.\d+$", r"\g<0>.*", poetry)
            or self._setup("options", "python_requires")
        )
        try:
            return SpecifierSet(str(declared))
        except InvalidSpecifier:
            return SpecifierSet()

    @property
    def newest_listed_python(self) -> int | None:
        """The newest minor version of Python 3 that the classifiers, tox, CI or the lock name."""
        texts = "".join(map(self.text, ("pyproject.toml", "setup.cfg", "setup.py")))
        minors = re.findall(r"Programming Language :: Python :: 3\.(\d+)", texts)
        # A lock that is older than an interpreter has no wheels for it.
        folder = (self.workspace or self).root
        locks = "".join(self.tree.text(within(folder, name)) for name in _LOCKS)
        built = re.findall(r"-cp3(\d+)-cp3\d+-", locks)
        minors = minors or tested_minors(self.text("tox.ini")) or minors_named(self.tree, self.root)
        return max(map(int, minors or built), default=None)

    @property
    def pinned_python(self) -> str | None:
        """The version that `.python-version` names, in the project or at the repository's root."""
        text = self.text(".python-version") or self.tree.text(".python-version")
        pinned = re.search(r"^(?:c?python-?@?)?(3\.\d+(?:\.\d+)?)", text, re.MULTILINE)
        return pinned[1] if pinned else None

    @property
    def dependencies(self) -> tuple[str, ...] | None:
        """The runtime requirements, or None when only building the project can tell."""
        if "dependencies" in self.project:
            return tuple(self.project["dependencies"])
        if self.poetry:
            return tuple(poetry_requirements(dig(self.poetry, "dependencies")))
        if self.project and "dependencies" not in self.project.get("dynamic", ()):
            return ()
        return None if self.backend else self.pipenv_packages

    @property
    def pipenv_packages(self) -> tuple[str, ...]:
        return tuple(poetry_requirements(dig(self.pipfile, "packages")))

    @cached_property
    def pipfile(self) -> dict[str, Any]:
        return self._table("Pipfile", _PIPFILE)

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
        """The requirements of each dependency group, whichever tool's format declares it."""
        tool = dig(self.pyproject, "tool")
        hatch = dig(tool, "hatch", "envs")
        others = [
            ("dev", dig(tool, "uv", "dev-dependencies")),
            ("dev", poetry_requirements(dig(self.poetry, "dev-dependencies"))),
            ("dev", poetry_requirements(dig(self.pipfile, "dev-packages"))),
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
        table = self._table("tox.toml", _TOX) or dig(self.pyproject, "tool", "tox")
        return read_tox(self.text("tox.ini"), table)

    @cached_property
    def pytest_settings(self) -> dict[str, Any]:
        """The settings for pytest, by the name of their file. Empty if there are none."""
        found: dict[str, Any] = {
            name: self.text(name) for name in PYTEST_FILES if name in self._texts
        }
        if table := dig(self.pyproject, "tool", "pytest"):
            found["pyproject.toml"] = table
        for name, section in (("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")):
            if (parser := read_ini(self.text(name))).has_section(section):
                found[name] = dict(parser[section])
        return found

    def find_in_pytest_settings(self, pattern: str) -> re.Match[str] | None:
        """Searches the text of pytest's settings, in either letter case."""
        return re.search(pattern, " ".join(map(str, self.pytest_settings.values())), re.IGNORECASE)

    @property
    def django_settings(self) -> str | None:
        """The Django settings module that pytest's settings give to pytest-django."""
        found = self.find_in_pytest_settings(r"(?:DJANGO_SETTINGS_MODULE|--ds)\W+([\w.]+)")
        return found[1] if found else None

    @property
    def source_folders(self) -> Iterator[str]:
        """Folders that the build or test settings put on the import path."""
        setuptools = dig(self.pyproject, "tool", "setuptools")
        yield from dig(setuptools, "packages", "find", "where")
        yield str(dig(setuptools, "package-dir", "") or "")
        yield self._setup_cfg.get("options.packages.find", "where", fallback="")
        folders = self._setup_cfg.get("options", "package_dir", fallback="")
        yield from re.findall(r"^\s*=\s*(\S+)", folders, re.MULTILINE)
        yield from re.findall(
            r"package_dir\s*=\s*\{\s*['\"]{2}:\s*['\"]([^'\"]+)", self.text("setup.py")
        )
        yield from (str(each.get("from", "")) for each in self.poetry.get("packages", ()))
        yield from self.pytest_option("pythonpath")

    def pytest_option(self, option: str) -> Iterator[str]:
        """Yields the paths or patterns that pytest's settings list under this option."""
        for name, settings in self.pytest_settings.items():
            if name in PYTEST_FILES and name.endswith(".toml"):
                paths = dig(self._table(name, {"pytest": _PYTEST}), "pytest", option)
            elif name in PYTEST_FILES:
                paths = read_ini(settings).get("pytest", option, fallback="")
            else:
                paths = settings.get(option) or dig(settings, "ini_options", option)
            yield from re.findall(r"[\w./*-]+", paths) if isinstance(paths, str) else paths

    @cached_property
    def members(self) -> list[str]:
        """The member folders of the uv workspace, if this project is the root of one."""
        table = dig(self.pyproject, "tool", "uv", "workspace")

        def is_among(folder: str, key: str) -> bool:
            patterns = (within(self.root, each) for each in table.get(key, ()))
            return any(
                fnmatch.fnmatchcase(folder, each)
                and ("**" in each or each.count("/") == folder.count("/"))
                for each in patterns
            )

        return [
            folder
            for folder, name in map(posixpath.split, self.tree if table else ())
            if name == "pyproject.toml" and folder != self.root
            if is_among(folder, "members") and not is_among(folder, "exclude")
        ]

    @cached_property
    def workspace(self) -> "Manifest | None":
        """The project above that installs this one: as a member, or through its lock file."""
        folder = self.root
        while folder:
            folder = posixpath.dirname(folder)
            if any(within(folder, name) in self.tree for name in ("pyproject.toml", *_LOCKS)):
                outer = Manifest(self.tree, folder)
                if self.root in outer.members:
                    return outer
                entries = () if self._own_lock.path else outer._own_lock.packages
                if any(each.name == self.name and not each.version for each in entries):
                    return outer
        return None

    @cached_property
    def lock(self) -> Lock:
        """The project's lock file, or its workspace's."""
        lock = (self.workspace or self)._own_lock
        self.fault = self.fault or (self.workspace or self).fault
        return lock

    @cached_property
    def _own_lock(self) -> Lock:
        for path in (within(self.root, name) for name in (*_LOCKS, "Pipfile.lock")):
            if text := self.tree.text(path):
                return read_lock(path, self._parse(path, text, _LOCK))
        return Lock()
