"""Talks to the supervisor, the probe that runs one twin's system inside the sandbox."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from certus.core.change.deployment import System
from certus.core.errors import Blocked
from certus.core.evidence.journeys import Act
from certus.core.evidence.system_run import Boot
from certus.core.evidence.test_runs import Trace
from certus.core.evidence.traffic import Reply, Request, Rows
from certus.host import client_mounts
from certus.host.client_mounts import Tool
from certus.host.relay import Relay
from certus.languages.python.probe_files import PACKAGE
from certus.languages.python.run.probe_process import Probe

# The longest wait for one request or command, after which it counts as hung.
CALL_SECONDS = 15
# The longest wait for preparing the stores, which may run every migration of the project.
PREPARE_SECONDS = 180
_BOOT, _REPLY, _ROWS = TypeAdapter(Boot), TypeAdapter(Reply), TypeAdapter(Rows)

_T = TypeVar("_T")


class PythonRunningSystem:
    """Implements `RunningSystem` by sending orders to the supervisor, one JSON line each."""

    def __init__(
        self,
        probe: Probe,
        system: System,
        asked: Mapping[str, Any],
        hosts: Sequence[str],
        seed: int,
    ) -> None:
        self.system, self._report, workspace = system, probe.report, probe.twin.workspace
        given = {
            "participants": {name: each.as_json() for name, each in system.participants.items()},
            "ports": system.ports,
            "prepare_seconds": PREPARE_SECONDS,
            "trace": True,
            "tools": client_mounts.launcher(),
            "relay": bool(hosts),
        }
        spec = probe.sandbox_spec({**asked, **given}, seed)
        # The supervisor turns on tracing for the processes that it starts, and is not traced
        # itself.
        spec = replace(spec, env={k: v for k, v in spec.env.items() if k != "CERTUS_FOLLOW"})
        if system.journeys or system.openapi:
            spec = replace(spec, readable=[*spec.readable, *client_mounts.readable()])
        (temporary := probe.folder / "tmp").mkdir()
        self._relay = Relay(temporary, hosts) if hosts else None
        command = [probe.python, "-m", f"{PACKAGE}.system.supervisor"]
        self._clock = workspace.clock
        self._child = workspace.sandbox.start(command, spec, workspace.clock)

    def close(self) -> None:
        self._child.end()
        if self._relay:
            self._relay.close()

    @contextlib.contextmanager
    def reaching_out(self) -> Iterator[None]:
        assert self._relay
        self._relay.is_open = True
        try:
            yield
        finally:
            self._relay.is_open = False

    def _ask(self, answer: TypeAdapter[_T], order: str, /, **given: object) -> _T:
        """Sends an order and returns its answer. Raises Blocked if there is no valid one."""
        self._child.prompt(json.dumps([order, given]).encode())
        line = self._child.line(self._clock.budget) or b"it ended"
        try:
            return answer.validate_json(line)
        except ValidationError:
            said = line[:400].decode(errors="replace").removeprefix('{"refused": ').strip('"}')
            raise Blocked(f"the system could not be driven: {said}", "run: certus doctor") from None

    @property
    def strays(self) -> Mapping[str, str]:
        return self._report.strays

    def boot(self) -> Boot:
        found = self._ask(_BOOT, "boot")
        return found.model_copy(
            update={"trace": self.trace(""), "routes": tuple(self._report.routes)}
        )

    def label(self, name: str) -> None:
        self._ask(_ROWS, "label", name=name)

    def trace(self, label: str) -> Trace:
        self._report.catch_up()
        return self._report.trace(label)

    def send(self, to: str, request: Request) -> Reply:
        given = request.model_dump(include={"method", "target", "headers", "body"})
        return self._ask(_REPLY, "send", to=to, seconds=CALL_SECONDS, **given)

    def run(self, command: str | Sequence[str], files: Mapping[str, str], stdin: str = "") -> Reply:
        order = {"command": command, "files": files, "stdin": stdin}
        return self._ask(_REPLY, "run", **order, seconds=CALL_SECONDS)

    def on_terminal(self, act: Act) -> Reply:
        return self._ask(_REPLY, "terminal", act=act.as_json())

    def use(self, tool: Tool, **order: object) -> Reply:
        return self._ask(_REPLY, "use", tool=tool, order=order)

    def ask(self, tool: Tool, answer: TypeAdapter[_T], **order: object) -> _T:
        return self._ask(answer, "ask", tool=tool, order=order)

    def mark(self) -> None:
        self._ask(_ROWS, "mark")

    def changes(self) -> Rows:
        return self._ask(_ROWS, "changes")
