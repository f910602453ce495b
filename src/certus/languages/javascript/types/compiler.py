"""Finds a TypeScript compiler, and has it describe what a twin's modules export."""

import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from certus.core.change.symbols import Role
from certus.host.storage import cache
from certus.languages.javascript.install import Installer
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.packages import Manifest
from certus.languages.javascript.runners import PROBE
from certus.languages.javascript.types.model import Declaration, Declarations, read_declarations
from certus.languages.report_suite import left_in

# For a project that has no TypeScript of its own, or one that is too new to have an API.
FALLBACK = "typescript@5.9.3"
# In a package with no known entry point, all modules are described if there are at most so many.
MOST_MODULES = 80
_API = "node_modules/typescript/lib/typescript.js"
_DECLARATIONS = re.compile(r".*\.d\.[cm]?ts")


def find(twin: Twin) -> Path:
    """Returns the file of the compiler's API, which it installs if the project has none."""
    if installed := twin.installed[0].folder:
        for folder in twin.project.folders:
            if (own := installed / "tree" / folder / _API).is_file():
                return own
    return Installer(twin.workspace, twin.node).tool(FALLBACK) / "tree" / _API


@dataclass(frozen=True)
class Described:
    """What the compiler said of one side's exports."""

    declarations: Declarations = field(default_factory=dict)
    # The manifests of the packages for which it failed.
    failed: tuple[str, ...] = ()


def describe(twin: Twin, changed: Sequence[str]) -> Described:
    """Returns the declarations of these changed files, and of their packages' entry points."""
    project, tree = twin.project, twin.workspace.trees[twin.side]
    by_package = defaultdict(list)
    for path in changed:
        by_package[project.manifest_of(tree, path)].append(path)
    found: dict[str, dict[str, Declaration]] = {}
    failed = []
    for manifest, paths in by_package.items():
        sources = [
            p for p in project.having(Role.SOURCE, tree) if project.manifest_of(tree, p) == manifest
        ]
        others = manifest.sources_of_entries or (sources if len(sources) <= MOST_MODULES else [])
        own = [path for path in paths if path in sources]
        files = {path: _declared_in(path, manifest) for path in [*others, *own]}
        try:
            described = read_declarations(_ask_compiler(twin, files)) if files else {}
        except (ValueError, IndexError):
            failed.append(manifest.path)
        else:
            found |= {path: dict(each) for path, each in described.items()}
    return Described(found, tuple(failed))


def _declared_in(path: str, manifest: Manifest) -> str:
    """Returns the file with a module's types: a `.d.ts` that is written for it, or else itself."""
    beside = re.sub(r"\.([cm]?)js$", r".d.\1ts", path)
    named = str(manifest.data.get("types") or manifest.data.get("typings") or "")
    of_package = posixpath.normpath(posixpath.join(manifest.folder, named))
    is_main = beside != path and manifest.sources_of_entries[:1] == [path]
    found = [beside, *([of_package] if is_main else [])]
    return next((e for e in found if _DECLARATIONS.fullmatch(e) and e in manifest.tree), path)


def _ask_compiler(twin: Twin, files: dict[str, str]) -> bytes:
    """Returns the probe's answer, which is empty if it failed.

    Only the run's budget ends the wait, so that a slow compiler is never taken for a silent one.
    """
    tree, compiler = twin.workspace.trees[twin.side], find(twin)
    read = [
        p
        for p in tree
        if p.endswith(".json") or twin.project.role_of(p) in (Role.SOURCE, Role.CONFIG)
    ]
    identity = [
        files,
        compiler,
        twin.installed[0].folder,
        [(p, tree.entries[p].blob) for p in read],
    ]
    if content := cache.recalled("indexes", identity):
        return content
    with twin.copy() as folder:
        asked = {
            "compiler": str(compiler),
            "tree": str(folder / "tree"),
            "files": files,
            "answer": str(folder / "out/answer"),
        }
        (folder / "out/asked").write_text(json.dumps(asked))
        command = ["node", str(PROBE / "types.cjs"), str(folder / "out/asked")]
        twin.run(command, folder, twin.project.root, math.inf, readable=[compiler.parent])
        content = left_in(folder / "out", "answer") or b""
    # What an install command made is no part of the identity.
    if content and not twin.project.recipe.install.commands:
        cache.remember("indexes", identity, content)
    return content
