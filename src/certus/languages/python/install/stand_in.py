"""Writes a stand-in project, from which uv reads requirements and rules but runs no hooks.

`uv sync` would run the project's hooks beside uv's cache, and reads no other installer's files.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomli_w

from certus.core.errors import Blocked
from certus.languages.python.install import package_index
from certus.languages.python.install.interpreters import Interpreter
from certus.languages.python.install.requirements import CHECKOUT, name_of
from certus.languages.python.install.sources import Rules, Table
from certus.languages.python.install.variables import Variables

_CHANGING_PINS = ("override-dependencies", "constraint-dependencies")
_OF_UV_PIP = ("only-binary", "no-binary")
_PACKAGES = ("*.whl", "*-[0-9]*.tar.gz", "index.html")
_CREDENTIAL = re.compile(r"UV_INDEX_(\w+)_(USERNAME|PASSWORD)")


class StandIn:
    """Joins the project's rules with the user's settings, and writes them as files for uv.

    `env` holds those of the user's settings that uv is still to be given.
    """

    def __init__(self, rules: Rules, variables: Variables, interpreter: Interpreter) -> None:
        if rules.obstacle:
            raise Blocked(
                f"certus cannot choose versions as the project's installer does: {rules.obstacle}",
                "commit a lock file",
            )
        self._variables, self._interpreter = variables, interpreter
        self.env = package_index.for_uv().env
        # Files outside the repository that uv is to see.
        self.readable_files: list[Path] = []
        settings = dict(rules.settings)
        indexes = [dict(each) for each in settings.pop("index", ())]
        self._sources = {
            name: {"index": _add_index(indexes, e)} for name, e in rules.pinned.items()
        }
        self._withhold_credentials(indexes)
        if hosts := settings.pop("allow-insecure-host", None):
            settings["allow-insecure-host"] = list(filter(variables.base_trusts, hosts))
        links = settings.pop("find-links", [])
        self._settings: Table = variables.filled(settings)
        # pip passes over a folder of links that is not there.
        if links := [each for each in map(self._reachable, links) if not _is_missing(each)]:
            self._settings["find-links"] = links
        if indexes:
            self._settings["index"] = self._joined(indexes, rules)

    def _withhold_credentials(self, indexes: Sequence[Table]) -> None:
        """Drops the user's credentials for a named index, unless BASE has it at the same URL."""
        for variable in filter(None, map(_CREDENTIAL.fullmatch, list(self.env))):
            named = (e for e in indexes if _as_variable(e.get("name", "")) == variable[1])
            if not all(map(self._variables.base_has_index, named)):
                del self.env[variable[0]]

    def _reachable(self, place: str) -> str:
        """Returns a place's URL with its variables filled in, and lets uv see what it needs there.

        Of a folder outside the repository, uv sees only the packages, and only if BASE names it. A
        folder that the user's own settings name is visible already.
        """
        url: str = self._variables.filled(place)
        path = _local(url)
        is_inside = place.startswith(CHECKOUT) and not place.startswith(f"{CHECKOUT}/..")
        if path is None or is_inside or not path.exists():
            return url
        if not any(map(path.is_relative_to, package_index.for_uv().paths)):
            if not self._variables.base_names(place):
                raise Blocked(
                    f"the change takes packages from {place}, which is outside the repository",
                    "name that folder in your own settings, such as UV_FIND_LINKS",
                )
            # An index has a folder for each package, and may link to files beside it.
            depths = ("", "*/", "../", "../*/") if path.name == "simple" else ("", "*/")
            found = (file for at in depths for name in _PACKAGES for file in path.glob(at + name))
            self.readable_files += [
                Path(os.path.normpath(each)) for each in found if each.is_file()
            ]
        return url

    def _joined(self, stated: Sequence[Table], rules: Rules) -> list[Table]:
        """Returns the project's indexes, with the user's default in place of the public one.

        It also drops from `env` the user's other indexes, where they would upset the project's
        order.
        """
        public = package_index.own_default() or package_index.PUBLIC
        indexes, replaces_public = [], False
        for each in stated:
            is_public = package_index.is_public(url := self._reachable(each["url"]))
            if _is_missing(url):  # uv would go on to the next index, and a stranger's package.
                raise Blocked(
                    f"the project's index {self._variables.hidden(url)} does not exist",
                    "create it, or correct its address",
                )
            indexes.append(each | {"url": public if is_public else url})
            replaces_public |= bool(each.get("default")) and not is_public
        is_searched = not all(each.get("explicit") and not each.get("default") for each in stated)
        is_ordered = is_searched and rules.settings.get("index-strategy") != "unsafe-best-match"
        dropped = ["UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY"] if is_ordered else []
        if replaces_public:
            dropped += ["UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL"]
        for name in dropped:
            if name in self.env and not (rules.heeds_uv and name in os.environ):
                # Never searched, but uv still takes a host's password from its address.
                for url in re.findall(r"https?://\S+@\S+", self.env.pop(name)):
                    _add_index(indexes, {"name": "yours", "url": url})
        return indexes

    def needs_project_interface(self, rules: Rules, requirements: Sequence[str]) -> bool:
        """Whether versions must be resolved with `uv export`, and not with `uv pip`.

        `uv pip` forgets the index of a package that is overridden, or only constrained.
        """
        unlisted = self._sources.keys() - map(name_of, requirements)
        constrained = map(name_of, rules.settings.get("constraint-dependencies", ()))
        overridden = map(name_of, rules.overrides)
        return bool(self._sources.keys() & overridden or unlisted.intersection(constrained))

    def write(self, folder: Path, requirements: Sequence[str], are_pins: bool = False) -> list[str]:
        """Writes the files for `uv pip`, and returns their names.

        If the requirements `are_pins`, the overrides and constraints that could alter them are left
        out.
        """
        dropped = _CHANGING_PINS if are_pins else ()
        settings = {key: value for key, value in self._settings.items() if key not in dropped}
        pinned = [each for each in requirements if name_of(each) in self._sources]
        pinned = [each for each in pinned if "@" not in each]
        write_lines(folder / "wanted.txt", [each for each in requirements if each not in pinned])
        self._write(folder, pinned, settings, {})
        return ["wanted.txt", "pyproject.toml"] if pinned else ["wanted.txt"]

    def write_project(
        self, folder: Path, requirements: list[str], constraints: list[str], own: Sequence[str]
    ) -> None:
        """Writes a project for `uv export` to resolve, for this interpreter and platform only."""
        table = {key: self._settings.get(key, []) for key in _CHANGING_PINS}
        table["constraint-dependencies"] = [*table["constraint-dependencies"], *constraints]
        table["exclude-dependencies"] = [*self._settings.get("exclude-dependencies", ()), *own]
        system = os.uname()
        table["environments"] = [
            f"platform_system == '{system.sysname}' and platform_machine == '{system.machine}'"
        ]
        (folder / "uv.lock").unlink(missing_ok=True)
        self._write(folder, requirements, self._settings, table)

    def _write(self, folder: Path, dependencies: list[str], settings: Table, more: Table) -> None:
        """Writes pyproject.toml and uv.toml.

        The settings go in uv.toml, since uv ignores those in pyproject.toml if one is wrong.
        """
        pip = {key: settings[key] for key in _OF_UV_PIP if key in settings}
        general = {key: value for key, value in settings.items() if key not in pip}
        project = {
            "name": "the-project-under-test",
            "version": "0",
            "requires-python": f"=={self._interpreter.version}",
            "dependencies": dependencies,
        }
        # Declaring a workspace keeps uv from looking for one in the folders above.
        uv = {"workspace": {}, "sources": self._sources, "index": settings.get("index", []), **more}
        files: dict[str, dict[str, Any]] = {
            "uv.toml": general | {"pip": pip},
            "pyproject.toml": {"project": project, "tool": {"uv": uv}},
        }
        for name, table in files.items():
            write_lines(folder / name, [tomli_w.dumps(table)])


def write_lines(file: Path, lines: Sequence[str]) -> None:
    """Writes the lines to a new file, since a package's build may have left a link in its place."""
    file.unlink(missing_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _add_index(indexes: list[Table], index: Table) -> str:
    """Returns the index's name in the list, to which it is added as explicit if it is not there."""
    taken = {each.get("name"): each["url"] for each in indexes}
    name: str = index["name"]
    while taken.get(name, index["url"]) != index["url"]:
        name += "-too"
    if name not in taken:
        indexes.append(index | {"name": name, "explicit": True, "default": False})
    return name


def _as_variable(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", name.upper())


def _local(url: str) -> Path | None:
    return Path(unquote(url.removeprefix("file://"))) if url.startswith(("/", "file://")) else None


def _is_missing(url: str) -> bool:
    return (path := _local(url)) is not None and not path.exists()
