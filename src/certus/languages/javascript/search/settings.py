"""Learns how a project's own tools load its modules, so that a worker can do the same."""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from certus.core.change.symbols import Role
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.runners import PROBE
from certus.languages.javascript.types import compiler
from certus.languages.report_suite import left_in

# The longest wait for the tools to read their settings, which takes about a second.
MOST_SECONDS = 60
_DOM_LIBRARIES = ("jsdom", "happy-dom", "jest-environment-jsdom")
_USES_THE_DOM = r"(^|[^.[:alnum:]])(document|window|localStorage|navigator)\.|HTML[A-Za-z]*Element"
_RUNNER_SETTINGS = {"vitest": "vite*.config.*", "jest": "*jest*"}


class _Answer(BaseModel):
    aliases: list[tuple[str, list[str]]] = []
    define: dict[str, str] = {}
    options: dict[str, JsonValue] = {}


@dataclass(frozen=True)
class Loading:
    """How to load the modules of one twin."""

    # The part of a worker's request that `probe/calls/loader.mjs` and `dom.mjs` read.
    asked: dict[str, object]
    # TypeScript's API, if the source cannot run as it is.
    compiler: Path | None


def loading_of(twin: Twin) -> Loading:
    """Returns how one twin's modules are loaded. It may start the project's tools to ask them."""
    project, tree = twin.project, twin.workspace.trees[twin.side]
    sources = project.having(Role.SOURCE, tree)
    has_babel = any(
        re.fullmatch(r"\.babelrc.*|babel\.config\..*", posixpath.basename(p)) for p in tree
    )
    compiles = has_babel or any(re.search(r"\.([cm]?ts|[jt]sx)$", path) for path in sources)
    api = compiler.find(twin) if compiles else None
    answer, tools = _Answer(), list(_tools(twin, bool(api)))
    if tools:
        with twin.copy() as folder:
            asked = {
                "tree": str(folder / "tree"),
                "compiler": api and str(api),
                "tools": tools,
                "answer": str(folder / "out/answer"),
            }
            (folder / "out/asked").write_text(json.dumps(asked))
            script = [str(PROBE / "settings.mjs"), str(folder / "out/asked")]
            command = ["node", "--experimental-import-meta-resolve", *script]
            twin.run(
                command, folder, project.root, MOST_SECONDS, readable=[api.parent] if api else []
            )
            with contextlib.suppress(ValidationError):
                answer = _Answer.model_validate_json(left_in(folder / "out", "answer") or b"")
    answer.aliases += _of_packages(twin)
    root, dom = _dom(twin) if set(tree.grep(_USES_THE_DOM)) & set(sources) else ("", None)
    return Loading(
        {**answer.model_dump(), "compiler": api and str(api), "dom": dom, "root": root}, api
    )


def _tools(twin: Twin, compiles: bool) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yields each tool that has settings to read, with their place and the tool's options."""
    tree = twin.workspace.trees[twin.side]
    for runner in twin.project.runners(twin.side):
        globs = [
            posixpath.join(runner.folder, e)
            for e in (_RUNNER_SETTINGS.get(runner.kind, ""), "package.json")
        ]
        pattern = "alias|define:" if runner.kind == "vitest" else 'moduleNameMapper|globals"?:'
        if runner.kind in _RUNNER_SETTINGS and tree.grep(pattern, *globs):
            yield runner.kind, runner.folder, runner.options
    # A member's settings come before the root's, so its aliases are tried first.
    for folder in reversed(twin.project.folders) if compiles else ():
        if (path := posixpath.join(folder, "tsconfig.json")) in tree:
            yield "typescript", path, ()


def _of_packages(twin: Twin) -> Iterator[tuple[str, list[str]]]:
    """Yields aliases from each package's name to its source, since its build may not be there."""
    for manifest in twin.project.manifests(twin.side):
        if isinstance(name := manifest.data.get("name"), str):
            pattern, folder = re.sub(r"[^\w@/-]", r"\\\g<0>", name), f"<tree>/{manifest.folder}"
            yield f"^{pattern}$", [f"<tree>/{each}" for each in manifest.sources_of_entries[:1]]
            yield f"^{pattern}(/dist|/lib)?(?=/)", [f"{folder}/src"]


def _dom(twin: Twin) -> tuple[str, str | None]:
    """Returns the folder of a package that depends on a library for the DOM, and that library."""
    manifests = twin.project.manifests(twin.side)
    found = ((e.folder, name) for e in manifests for name in _DOM_LIBRARIES if name in e.needs)
    return next(found, ("", None))
