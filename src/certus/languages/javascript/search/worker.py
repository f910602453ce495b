"""Starts the worker, the script that runs inputs on one twin inside the sandbox.

Node cannot fork, so the worker loads the project's modules itself and can forget them. Running
inside Jest or Vitest would cost seconds for each restart.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from certus.core.change.spans import Span
from certus.core.evidence.mutation import Mutant
from certus.host import checkouts
from certus.host.process import Child
from certus.languages.javascript import mutants
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.runners import PROBE
from certus.languages.javascript.search import instrumenting
from certus.languages.javascript.search.settings import Loading
from certus.languages.report_suite import other_side
from certus.languages.worker_process import WorkerProcess

# The project may use stdin and stdout, so the worker gets them under other numbers.
_MOVING_STREAMS = ("/bin/sh", "-c", 'exec "$@" 3>&1 4<&0 </dev/null >/dev/null', "sh")
_OPTIONS = (
    *("--no-warnings", "--experimental-vm-modules", "--experimental-import-meta-resolve"),
    # Node would otherwise let garbage grow with the machine's memory, past the watchdog's limit.
    "--max-old-space-size=1024",
)


class Worker(WorkerProcess):
    """Implements `Caller` for JavaScript, in the copy of a twin at `folder`."""

    def __init__(
        self, twin: Twin, folder: Path, loading: Loading, watch: Mapping[str, Sequence[Span]]
    ) -> None:
        super().__init__(folder / "batch")
        self._twin, self._folder, self._loading, self._watch = twin, folder, loading, watch
        self._rewritten: set[str] = set()
        self.rewrite({})

    @property
    def strays(self) -> Mapping[str, str]:
        """Is empty, since an input imports the project's modules by their paths."""
        return {}

    def mutate(self, mutant: Mutant | None) -> None:
        tree = self._twin.workspace.trees["head"]
        sources = tree.read_all([mutant.statement.path] if mutant else [])
        self.rewrite({p: mutants.applied(each, mutant) for p, each in sources.items() if mutant})

    def rewrite(self, sources: Mapping[str, bytes]) -> None:
        self.close()
        trees, side = self._twin.workspace.trees, self._twin.side
        files = trees[side].read_all({*self._watch, *self._rewritten}) | dict(sources)
        others = trees[other_side(side)].read_all(self._watch)
        for position, (path, spans) in enumerate(self._watch.items()):
            if path in files:
                other = others.get(path, b"")
                files[path] = instrumenting.for_worker(path, files[path], other, spans, position)
        for path, source in files.items():
            checkouts.replace(self._folder / "tree", path, source)
        self._rewritten = set(sources)

    def _start(self, seed: int) -> Child:
        """Starts the worker. JavaScript has no hash order, so the random seed is not needed."""
        twin, folder, api = self._twin, self._folder, self._loading.compiler
        is_sandboxed = twin.workspace.sandbox.isolation == "full"
        # Each side has its own, so that neither can alter what the other loads.
        (compiled := twin.checkout / "compiled").mkdir(exist_ok=True)
        scratch = "/tmp/call" if is_sandboxed else str(folder / "tmp/call")
        asked = self._loading.asked | {
            "folder": str(folder),
            "tree": str(folder / "tree"),
            "batch": str(self._batch),
            "scratch": scratch,
            "compiled": str(compiled),
            "preload": list(self._watch),
        }
        (folder / "request").write_text(json.dumps(asked))
        readable = [
            folder / "tree",
            folder / "request",
            self._batch,
            *([api.parent] if api else []),
        ]
        spec = twin.sandbox_spec(folder, twin.project.root, {"NODE_ENV": "test"}, readable=readable)
        limits = [] if is_sandboxed else _confining(twin.node.version, [scratch, str(compiled)])
        script = [str(PROBE / "calls/worker.mjs"), str(folder / "request")]
        command = [*_MOVING_STREAMS, "node", *_OPTIONS, *limits, *script]
        return twin.workspace.sandbox.start(
            command, replace(spec, writable=[compiled]), twin.workspace.clock
        )


def _confining(version: str, writable: Sequence[str]) -> list[str]:
    """Returns the options that keep an input from writing elsewhere or starting a program."""
    is_stable = tuple(map(int, re.findall(r"\d+", version)[:2])) >= (22, 13)
    allowed = (f"--allow-fs-write={each}{end}" for each in writable for end in ("", "/*"))
    flag = "--permission" if is_stable else "--experimental-permission"
    return [flag, "--allow-fs-read=*", "--allow-worker", *allowed]
