"""Starts the worker, the probe that runs inputs on one twin inside the sandbox."""

import re
from collections.abc import Mapping, Sequence

from certus.core.change.spans import Span
from certus.core.evidence.mutation import Mutant
from certus.core.evidence.search import Seed
from certus.host.process import Child
from certus.languages.python.probe_files import PACKAGE
from certus.languages.python.run.mutating import mutated
from certus.languages.python.run.probe_process import Probe, lines_of
from certus.languages.search_protocol import FunctionsRun
from certus.languages.worker_process import WorkerProcess

_IMPORTED = re.compile(r"^(?:from|import) ([\w.]+)", re.MULTILINE)
_USES_THE_ORM = re.compile(r"\.objects\.|\.save(_base)?\(|call_command\(")


class Worker(WorkerProcess):
    """Implements `Caller` for Python."""

    def __init__(
        self,
        probe: Probe,
        watch: Mapping[str, Sequence[Span]],
        modules: Sequence[str],
        seeds: Sequence[Seed],
    ) -> None:
        super().__init__(probe.folder / "batch")
        self._probe = probe
        imported = (name for seed in seeds for name in _IMPORTED.findall(seed.program))
        self._asked = {
            "lines": {path: lines_of(spans).get(path, []) for path, spans in watch.items()},
            "modules": modules,
            "preload": [*dict.fromkeys([*imported, *(m for m in modules if "__main__" not in m)])],
            # Migrating takes seconds, so it is done only if some seed goes through Django's ORM.
            "uses_database": any(_USES_THE_ORM.search(seed.program) for seed in seeds),
            "batch": str(self._batch),
            "sandboxed": probe.twin.workspace.sandbox.isolation == "full",
        }

    @property
    def strays(self) -> Mapping[str, str]:
        self._probe.report.catch_up()
        return self._probe.report.strays

    @property
    def functions_run(self) -> FunctionsRun:
        self._probe.report.catch_up()
        found = frozenset(self._probe.report.functions_run)
        return found if all(path for path, _ in found) else None

    def mutate(self, mutant: Mutant | None) -> None:
        tree = self._probe.twin.workspace.trees["head"]
        self.rewrite({mutant.statement.path: mutated(tree, mutant)} if mutant else {})

    def rewrite(self, sources: Mapping[str, bytes]) -> None:
        self.close()
        self._probe.rewrite(sources)

    def _start(self, seed: int) -> Child:
        workspace = self._probe.twin.workspace
        spec = self._probe.sandbox_spec(self._asked, seed, self._batch)
        command = [self._probe.python, "-m", f"{PACKAGE}.calls.worker"]
        return workspace.sandbox.start(command, spec, workspace.clock)
