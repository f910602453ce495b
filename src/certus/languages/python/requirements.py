"""Requirements in the forms that projects write them: files, dependency groups and Poetry's."""

import codecs
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from certus.host.git import Tree

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(?=\s*($|[\[(<>=!~;@]))")
_OPTION = re.compile(r"(-[rceif]|--[\w-]+)[\s=]*(.*)")
_LOCAL = re.compile(
    r"(?:[\w.-]+\s*@\s*)?(?:file:)?(\.{1,2}(?:/[^\[]*)?|[\w-]+/[^\[:]*)(?:\[(.*)\])?"
)


def name_of(requirement: str) -> str:
    match = _NAME.match(requirement)
    return canonicalize_name(match[0]) if match else requirement


def within(folder: str, path: str) -> str:
    """A path from the repository's root. The root itself is the empty string."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def _logical_lines(content: bytes) -> list[str]:
    # UTF-16 is what `pip freeze >` writes in PowerShell.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = content.decode("utf-16" if wide else "utf-8-sig", errors="replace").splitlines()
    # A backslash does not continue a line that is all comment.
    text = "\n".join("" if line.lstrip().startswith("#") else line for line in lines)
    return text.replace("\\\n", " ").splitlines()


@dataclass
class Listing:
    """All that a list of requirement lines asks for."""

    packages: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    # Folders of this repository, each with its extras.
    local: dict[str, list[str]] = field(default_factory=dict)
    index_options: list[str] = field(default_factory=list)
    _read: set[tuple[str, bool]] = field(default_factory=set)

    @property
    def files(self) -> set[str]:
        return {path for path, _ in self._read}

    def add_file(self, tree: Tree, root: str, path: str, constraining: bool = False) -> None:
        if (path, constraining) not in self._read:
            self._read.add((path, constraining))
            lines = _logical_lines(tree.read_all([path]).get(path, b""))
            self.add_lines(tree, root, posixpath.dirname(path), lines, constraining)

    def add_lines(
        self, tree: Tree, root: str, folder: str, lines: Iterable[str], constraining: bool = False
    ) -> None:
        for raw in lines:
            line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
            option = _OPTION.fullmatch(line)
            flag, value = (option[1], option[2]) if option else ("-e", line)
            if flag in ("-r", "--requirement", "-c", "--constraint"):
                constrains = constraining or flag in ("-c", "--constraint")
                self.add_file(tree, root, within(folder, value), constrains)
            elif flag in ("-i", "--index-url", "--extra-index-url"):
                self.index_options.append(f"{'--index-url' if flag == '-i' else flag}={value}")
            elif flag in ("-e", "--editable") and value:
                local = _LOCAL.fullmatch(value.partition(";")[0].strip(" \"'"))
                if local and not local[1].endswith((".whl", ".tar.gz", ".zip")):
                    extras = re.findall(r"[\w.-]+", local[2] or "")
                    self.local.setdefault(within(root, local[1]), []).extend(extras)
                else:
                    (self.constraints if constraining else self.packages).append(value)


def expand_groups(table: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """PEP 735 groups, with their includes written out."""
    groups = {str(canonicalize_name(name)): items for name, items in table.items()}

    def expand(name: str, seen: frozenset[str]) -> Iterator[str]:
        for item in () if name in seen else groups.get(name, ()):
            if isinstance(item, str):
                yield item
            elif "include-group" in item:
                yield from expand(canonicalize_name(item["include-group"]), seen | {name})

    return {name: tuple(expand(name, frozenset())) for name in groups}


def poetry_specifier(constraint: str) -> str:
    """Poetry's `^1.2` and `~1.2` as PEP 440. A union has no such form, so the lock decides."""
    if "|" in constraint:
        return ""
    parts = []
    for operator, version in re.findall(r"([~^<>=!]*)\s*(\d[\w.*+!-]*)", constraint):
        if operator not in ("^", "~"):
            parts.append(f"{'==' if operator in ('', '=') else operator}{version}")
            continue
        numbers = [int(each) for each in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        last = len(numbers) - 1
        raised = (
            min(1, last) if operator == "~" else next((i for i, n in enumerate(numbers) if n), last)
        )
        ceiling = ".".join(map(str, [*numbers[:raised], numbers[raised] + 1]))
        parts.append(f">={version.removesuffix('.*')},<{ceiling}")
    return ",".join(parts)


def poetry_requirements(table: Mapping[str, Any], optional: bool = False) -> Iterator[str]:
    for name, entry in table.items():
        for item in entry if isinstance(entry, list) else [entry]:
            spec = {"version": item} if isinstance(item, str) else item
            if name == "python" or spec.get("optional", False) != optional:
                continue
            extras = f"[{','.join(spec['extras'])}]" if spec.get("extras") else ""
            markers = [f"({spec['markers']})"] if "markers" in spec else []
            if "platform" in spec:
                markers.append(f"sys_platform == '{spec['platform']}'")
            for operator, version in re.findall(
                r"([<>=!~]+)([^,]+)", poetry_specifier(spec.get("python", ""))
            ):
                variable = "python_full_version" if version.count(".") > 1 else "python_version"
                markers.append(f"{variable} {operator} '{version}'")
            source = direct_source(spec) or poetry_specifier(spec.get("version", ""))
            yield f"{name}{extras}{source}" + (f" ; {' and '.join(markers)}" if markers else "")


def direct_source(spec: Mapping[str, Any]) -> str:
    """The ` @ URL` part for a dependency that Poetry or uv takes from outside any index."""
    if "git" in spec:
        revision = spec.get("rev") or spec.get("tag") or spec.get("branch")
        folder = f"#subdirectory={spec['subdirectory']}" if "subdirectory" in spec else ""
        return f" @ git+{spec['git']}{f'@{revision}' if revision else ''}{folder}"
    return f" @ {spec['url']}" if "url" in spec else ""
