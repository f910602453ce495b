"""Indexes Python files into modules and symbols.

The project's own interpreter parses the files, and nothing is imported.
"""

import base64
import doctest
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, Literal

from certus.core.change.symbols import Module, Statement, Symbol
from certus.core.errors import Blocked
from certus.core.evidence.test_runs import Red, Syntax, Why
from certus.core.values import digest
from certus.host.git import Tree
from certus.host.process import captured
from certus.host.storage import cache
from certus.languages.python.install.interpreters import Interpreter
from certus.languages.python.layout import Layout
from certus.languages.python.probe_files import PROBES, compiled

# Operations by which a migration may alter or lose stored data, and not only add to the schema.
_REWRITES = re.compile(
    r"drop_(table|column)|alter_column|rename_table|execute|bulk_insert|get_bind"
    r"|Run(Python|SQL)|(Remove|Rename|Alter)Field|(Delete|Rename)Model|AlterModelTable"
)
_ALEMBIC = "alembic.context"
_DECLARES_A_COLUMN = re.compile(r"Column|mapped_column|\w+Field|ForeignKey|relationship")
_TABLE_OPTIONS = (
    *("__tablename__", "__table_args__", "Meta", "Meta.db_table", "Meta.constraints"),
    *("Meta.indexes", "Meta.unique_together"),
)

# Starts a source-reading script. That is done often, so to save time the garbage collector is off
# during imports and the interpreter exits without cleaning up.
_START = (
    "import gc, os, sys; gc.disable(); sys.path.append(sys.argv[1]); "
    "from {}.source.{} import main; "
    "gc.freeze(); gc.enable(); main(); sys.stdout.flush(); os._exit(0)"
)

Description = dict[str, Any]


def describe(
    interpreter: Interpreter,
    layout: Layout,
    tree: Tree,
    paths: Iterable[str],
    names: Sequence[str] = (),
) -> dict[str, Description]:
    """Returns the probe's description of each file, with any references to `names`."""
    # Each is kept apart, so that an edit to one file, or a step that asks about some of them, has
    # only what is new to parse.
    identities = {
        path: [str(interpreter.version), path, layout.module(path), tree.entries[path].blob, names]
        for path in paths
        if path in tree
    }
    kept = {path: cache.recalled("indexes", each) for path, each in identities.items()}
    described = {path: json.loads(content) for path, content in kept.items() if content}
    if files := encoded(layout, tree, identities.keys() - described.keys()):
        request = json.dumps({"files": files, "names": list(names)}).encode()
        for path, found in json.loads(_run(interpreter, "index", request)).items():
            cache.remember("indexes", identities[path], json.dumps(found).encode())
            described[path] = found
    return dict(sorted(described.items()))


def encoded(layout: Layout, tree: Tree, paths: Iterable[str]) -> dict[str, list[str]]:
    """Returns each file's module name and base64 content, as the probe's scripts expect them."""
    return {
        path: [layout.module(path), base64.b64encode(content).decode()]
        for path, content in tree.read_all(paths).items()
    }


def run_script(interpreter: Interpreter, script: str, request: object) -> Any:
    """Runs a script of `probes/source` and returns its JSON answer, which is cached."""
    asked = json.dumps(request).encode()
    identity = [str(interpreter.version), script, digest(asked)]
    if not (content := cache.recalled("indexes", identity)):
        cache.remember("indexes", identity, content := _run(interpreter, script, asked))
    return json.loads(content)


def _run(interpreter: Interpreter, script: str, asked: bytes) -> bytes:
    """Returns what a script prints. It reads source and runs none of it, so it needs no sandbox."""
    try:
        package = compiled(interpreter)
    except OSError:  # Only a step that installs needs the cache, and it says what is wrong.
        package = PROBES
    start = _START.format(package.name, script)
    done = captured([interpreter.executable, "-I", "-S", "-B", "-c", start, package.parent], asked)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-300:]
        raise Blocked(
            f"Python {interpreter.version} could not read the changed files: {said}",
            "name another interpreter with --python",
        )
    return done.stdout


def index(
    interpreter: Interpreter, layout: Layout, tree: Tree, paths: Iterable[str]
) -> dict[str, Module]:
    """Returns the module at each of these paths that the tree has."""
    wanted = [path for path in paths if path in tree]
    # The packages above a module decide which of its names are public.
    packages = {
        str(each / "__init__.py") for path in wanted for each in PurePosixPath(path).parents
    }
    described = describe(interpreter, layout, tree, {*wanted, *packages})
    exported = reexported(layout, described)
    modules = (_module(path, layout.module(path), described[path], exported) for path in wanted)
    return {m.path: _with_stored(m, tree) if m.migration else m for m in modules}


def _with_stored(migration: Module, tree: Tree) -> Module:
    """Adds the names that a migration quotes, among which are its tables and columns."""
    quoted = re.findall(r"""["']([A-Za-z_]\w*)["']""", tree.text(migration.path))
    return replace(migration, stored=frozenset(map(str.lower, quoted)))


def reexported(layout: Layout, described: Mapping[str, Description]) -> set[str]:
    """Returns the qualified names that public packages export from their `__init__.py`."""
    return {
        target
        for path, found in described.items()
        if path.endswith("__init__.py")
        and "error" not in found
        and _has_public_name(layout.module(path))
        for target in _reexports(found)
    }


def syntax(
    interpreter: Interpreter, layout: Layout, tree: Tree, paths: Sequence[str], names: Sequence[str]
) -> Syntax:
    """Returns the files' hashes, syntax errors and undefined names, and where `names` are used."""
    described = describe(interpreter, layout, tree, paths, names)
    references = defaultdict(list)
    for path, found in described.items():
        for name, line in found.get("references", ()):
            references[name].append(f"{path}:{line}")
    return Syntax(
        hashes={path: found["hash"] for path, found in described.items() if "hash" in found},
        errors={
            path: Red(
                why=Why.EXCEPTION,
                error=found["error"],
                command=f"python{interpreter.minor} -m py_compile {shlex.quote(path)}",
            )
            for path, found in described.items()
            if "error" in found
        },
        undefined={path: own for path, e in described.items() if (own := e.get("undefined"))},
        references={name: tuple(places) for name, places in references.items()},
    )


def examples_hash(text: str) -> str:
    """Returns a hash of the doctests in a text, ignoring its prose. Empty if it has no `>>>`."""
    if ">>>" not in text:
        return ""
    try:
        found = [(each.source, each.want) for each in doctest.DocTestParser().get_examples(text)]
    except ValueError:
        found = [(text, "")]
    return digest(json.dumps(found).encode())


def _has_public_name(dotted: str) -> bool:
    """Whether no part of a dotted name is private or `__main__`. Special names count as public."""
    return not any(re.match(r"_(?!_\w+__$)|__main__", part) for part in dotted.split("."))


def _is_exported(name: str, found: Description) -> bool:
    """Whether a module exports the name: by `__all__`, or else by having no leading underscore."""
    exports = found["exports"]
    return not name.startswith("_") if exports is None else name in exports


def _reexports(found: Description) -> Iterable[str]:
    yield from (target for name, target in found["imports"].items() if _is_exported(name, found))
    yield from (f"{source}.*" for source in found["stars"])


def is_public(name: str, module: str, path: str, found: Description, exported: set[str]) -> bool:
    """Whether a symbol is part of the project's public interface.

    `found` describes its file, and `exported` holds the names that packages re-export.
    """
    top, _, member = name.partition(".")
    if not top or not _has_public_name(member):
        return False
    if f"{module}.{top}" in exported:
        return True
    if not _is_exported(top, found):
        return False
    if found["symbols"][top]["kind"] == "import" and found["exports"] is None:
        own = found["imports"].get(top, "").partition(".")[0] == module.partition(".")[0]
        return own and path.endswith("__init__.py")
    return _has_public_name(module) or f"{module}.*" in exported


def _module(path: str, name: str, found: Description, exported: set[str]) -> Module:
    if "error" in found:
        return Module(path, name, error=found["error"])
    migration = _migration(path, found["symbols"])
    # Only Alembic runs this script, so nobody can call what it defines.
    runs_migrations = path.endswith("env.py") and found["imports"].get("context") == _ALEMBIC
    mapped = _orm_symbols(found["symbols"])
    symbols = {
        symbol: Symbol(
            path=path,
            module=name,
            name=symbol,
            kind=facts["kind"],
            hash=facts["hash"],
            annotations=facts["annotations"],
            statements=tuple(Statement(*each) for each in facts["statements"]),
            mentions=frozenset(facts["mentions"]),
            parameters=tuple(facts["parameters"]),
            attributes=frozenset(facts["attributes"]),
            examples=facts["examples"].encode(errors="backslashreplace").decode(),
            examples_hash=examples_hash(facts["examples"]),
            public=not (migration or runs_migrations)
            and is_public(symbol, name, path, found, exported),
            is_type=facts["is_type"],
            maps_storage=symbol in mapped,
            exits=None if facts.get("exits") is None else tuple(facts["exits"]),
            broad_handlers=facts.get("broad_handlers", 0),
            entries=frozenset(facts.get("entries", ())),
        )
        for symbol, facts in found["symbols"].items()
    }
    return Module(
        path, name, found["hash"], symbols, migration=migration, runs_migrations=runs_migrations
    )


def _orm_symbols(symbols: Mapping[str, Any]) -> set[str]:
    """Returns the names of SQLAlchemy and Django models, their columns and their table options."""
    columns = {
        name
        for name, facts in symbols.items()
        if facts["kind"] == "variable" and any(map(_DECLARES_A_COLUMN.fullmatch, facts["mentions"]))
    }
    models = {
        name
        for name, facts in symbols.items()
        if facts["kind"] == "class"
        and ("Model" in facts["mentions"] or f"{name}.__tablename__" in symbols)
    }
    own = {name for name in columns if name.rpartition(".")[0] in models}
    return {*models, *own, *(f"{model}.{name}" for model in models for name in _TABLE_OPTIONS)}


def _migration(path: str, symbols: Mapping[str, Any]) -> Literal["additive", "rewrites"] | None:
    """Returns whether a migration only adds or may rewrite data. None if the file is no migration.

    Alembic's have a revision and an upgrade; Django's have a list of operations.
    """
    if "down_revision" in symbols and "upgrade" in symbols:
        forward = [facts for name, facts in symbols.items() if name != "downgrade"]
    elif "Migration.operations" in symbols and "migrations/" in path:
        forward = [symbols["Migration.operations"]]
    else:
        return None
    rewrites = any(_REWRITES.fullmatch(word) for facts in forward for word in facts["mentions"])
    return "rewrites" if rewrites else "additive"
