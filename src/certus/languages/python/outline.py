"""The outline of a Python project: names resolved to units, and routes to their full paths."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from certus.core.change.outline import Boundary, Outline, Unit
from certus.core.change.spans import Span
from certus.host.git import Tree
from certus.languages.python.index import Description, encoded, is_public, reexported, run_script
from certus.languages.python.install.interpreters import Interpreter
from certus.languages.python.layout import Layout

# A pattern for `git grep` that finds the files which may declare routes, commands or flags.
DECLARES_BOUNDARIES = (
    r"^\s*(from|import) (flask|fastapi|django\.urls|argparse|click|typer)\b"
    r"|^\s*@[[:alnum:]_.]+\.(route|get|post|put|patch|delete)\("
)
# Libraries through which code reaches a service outside the project.
_CLIENTS = re.compile(
    r"(requests|httpx|aiohttp|urllib3|urllib\.request|http\.client|smtplib|ftplib|boto3|stripe"
    r"|grpc|paramiko|psycopg2?|pymysql|pymongo|redis|pika)\.\w"
)
_DJANGO_COMMAND = re.compile(r".*\.management\.commands\.(\w+)\.Command")
# A framework finds what these define by the module's name.
_FOUND_BY_NAME = re.compile(r"(.*\.)?(settings\w*|wsgi|asgi|apps|admin|urls|migrations\.\w+)")
# Re-exports that are followed for one name. The limit ends a circle of imports.
MOST_REEXPORTS = 8
# Places at which one router is mounted. Each multiplies its routes, at every level of nesting.
MOST_MOUNTS = 8


def outline(
    interpreter: Interpreter,
    layout: Layout,
    tree: Tree,
    sources: Sequence[str],
    scripts: Mapping[str, str],
    words: Collection[str] | None,
) -> Outline:
    """Returns the units of these source files, and their routes, flags and commands.

    Given `words`, only the files that can lead to them are read. Packages and files that may
    declare a boundary are always read.
    """
    always = []
    if words is not None:
        always = tree.grep(DECLARES_BOUNDARIES, "*.py")
        always += [p for p in sources if p.endswith("__init__.py") or "/management/commands/" in p]
    request = {
        "files": encoded(layout, tree, sources),
        "words": None if words is None else sorted(words),
        "always": always,
    }
    described = run_script(interpreter, "outline", request)
    resolver = _Resolver(layout, {path: each for path, each in described.items() if each})
    return Outline(resolver.units(), (*resolver.routes(), *resolver.commands(scripts)))


class _Resolver:
    """Links the probe's descriptions of single files into units and boundaries."""

    def __init__(self, layout: Layout, files: Mapping[str, Description]) -> None:
        self._layout, self._files = layout, files
        self._found = {
            f"{layout.module(path)}.{name}".rstrip("."): (path, unit)
            for path, file in files.items()
            for name, unit in file["symbols"].items()
        }
        self._aliases = {
            f"{layout.module(path)}.{name}": target
            for path, file in files.items()
            for name, target in file["imports"].items()
        }
        self._packages = {name.partition(".")[0] for name in self._found}
        self._stars = {layout.module(path): file["stars"] for path, file in files.items()}
        self._members: dict[str, list[str]] = defaultdict(list)
        self._children: dict[str, list[str]] = defaultdict(list)
        self._subcommands: dict[str, list[str]] = defaultdict(list)
        for name, (_, unit) in self._found.items():
            for group in unit["groups"]:
                self._subcommands[self.resolve(group)].append(name)
            owner, _, short = name.rpartition(".")
            if "." in unit["name"] and self._found[owner][1]["kind"] == "class":
                self._members[short].append(name)
                self._children[owner].append(name)

    def resolve(self, dotted: str) -> str:
        """Follows re-exports to the name of the unit that a dotted name stands for, if any."""
        for _ in range(MOST_REEXPORTS):
            owner, _, short = dotted.rpartition(".")
            # A package's `from .search import search` hides the module behind the function.
            if dotted in self._found and self._aliases.get(dotted) != f"{dotted}.{short}":
                break
            starred = (f"{source}.{short}" for source in self._stars.get(owner, ()))
            if owner in self._aliases and dotted not in self._aliases:
                dotted = f"{self._aliases[owner]}.{short}"
            elif target := self._aliases.get(dotted) or next(
                filter(self._found.get, starred), None
            ):
                dotted = target
            else:
                break
        return dotted

    def units(self) -> dict[str, Unit]:
        offered = reexported(self._layout, self._files)
        explicit = {self.resolve(name) for name in offered} | offered
        aliases = defaultdict(list)
        for alias in self._aliases:
            if self._found.get(alias.rpartition(".")[0], ("",))[0].endswith("__init__.py"):
                aliases[self.resolve(alias)].append(alias)
        units = {}
        for name, (path, unit) in self._found.items():
            module, file = self._layout.module(path), self._files[path]
            top = unit["name"].partition(".")[0]
            owner = self._found.get(name.rpartition(".")[0], (path, unit))[1]
            nested = "." in unit["name"] and owner["kind"] != "class"
            public = not nested and is_public(unit["name"], module, path, file, explicit)
            listed = file["exports"] is not None or path.endswith("__init__.py")
            units[name] = Unit(
                name=name,
                span=Span(path=path, first=unit["first"], last=unit["last"]),
                aliases=tuple(
                    each + unit["name"].removeprefix(top) for each in aliases[f"{module}.{top}"]
                ),
                public=public,
                exported=public and (listed or not explicit.isdisjoint(_export_names(module, top))),
                implicit=unit["implicit"] or not top or bool(_FOUND_BY_NAME.fullmatch(module)),
                callable=unit["kind"] == "function",
                uses=frozenset(self._uses(name, unit)) - {name},
                outside=self._outside(unit),
            )
        return units

    def _uses(self, name: str, unit: Description) -> Iterator[str]:
        """Yields the units that running this one may run."""
        for each in map(self.resolve, unit["names"]):
            # Naming a module does not run it; only importing it does.
            if each in self._found and self._found[each][1]["kind"] != "module":
                yield each
        yield from self._subcommands.get(name, ())
        # The type of an object is unknown, so any member of that name may be meant.
        for imported, member in unit["members"]:
            if not imported or imported.partition(".")[0] in self._packages:
                yield from self._members.get(member, ())
        # Operators, fields and what a base class calls are reached through the class.
        inherits = any(self.resolve(each) not in self._found for each in unit["bases"])
        for child in self._children.get(name, ()):
            if inherits or child.endswith("__") or self._found[child][1]["kind"] == "variable":
                yield child

    def _outside(self, unit: Description) -> tuple[str, ...]:
        """Returns the hosts that a unit may contact, or else the client libraries it uses."""
        named = {found[1] for found in map(_CLIENTS.match, unit["names"]) if found}
        clients = sorted(named - self._found.keys())
        if not clients:
            return ()
        used = (self._found.get(self.resolve(each)) for each in unit["names"])
        constants = [each[1] for each in used if each and each[1]["kind"] == "variable"]
        return tuple(
            sorted({host for each in [unit, *constants] for host in each["hosts"]}) or clients
        )

    def routes(self) -> Iterator[Boundary]:
        """Yields each route with its full path, and each command-line flag."""
        prefixes = {k: v for file in self._files.values() for k, v in file["prefixes"].items()}
        mounts = defaultdict(list)
        for file in self._files.values():
            for mount in file["mounts"]:
                mounts[self.resolve(mount["child"])].append(mount)

        used = {self.resolve(name) for _, unit in self._found.values() for name in unit["names"]}

        def starts(holder: str, depth: int) -> list[str]:
            """Returns the path prefixes of an app or router, one for each mount."""
            own = prefixes.get(holder, "")
            if holder in prefixes and holder in self._found and holder not in used:
                return []  # Nothing can have registered this blueprint or router.
            return [
                _joined(start, mount["prefix"], "" if mount["replaces"] else own)
                for mount in (mounts[holder][:MOST_MOUNTS] if depth else ())
                for start in starts(self.resolve(mount["holder"]), depth - 1)
            ] or [own]

        for path, file in self._files.items():
            for route in file["routes"]:
                for start in starts(self.resolve(route["holder"]), 4):
                    name = f"{route['method']} {_joined(start, route['path']) or '/'}"
                    handler = self.resolve(route["handler"])
                    yield Boundary("route", name, handler, _line(path, route["line"]))
            for flag in file["flags"]:
                yield Boundary("flag", flag["name"], flag["handler"], _line(path, flag["line"]))

    def commands(self, scripts: Mapping[str, str]) -> Iterator[Boundary]:
        """Yields the console scripts and Django's management commands."""
        handlers = {name: self.resolve(each.replace(":", ".")) for name, each in scripts.items()}
        for match in filter(None, map(_DJANGO_COMMAND.fullmatch, self._found)):
            handlers[f"manage.py {match[1]}"] = match[0]
        for name, handler in handlers.items():
            path, unit = self._found.get(handler, ("", {"first": 1}))
            yield Boundary("command", name, handler, _line(path, unit["first"]))


def _export_names(module: str, top: str) -> set[str]:
    """Returns the names under which a package's `__init__` can export this top-level name."""
    return {f"{module}.{top}", f"{module}.*", module}


def _joined(*parts: str) -> str:
    return re.sub("/+", "/", "/".join(filter(None, parts)))


def _line(path: str, line: int) -> Span:
    return Span(path=path, first=line, last=line)
