"""Runs one twin's system inside its sandbox, and does what the host orders, a line at a time.

A twin's processes and stores share one sandbox, so both twins can use the usual ports, and all
ends together.
"""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from typing import Any

from ..session import LABEL, REQUEST
from . import start_stores
from .clients import Terminal, Tool, open_relay
from .processes import TRACEBACK, Participant, end, fault_in, spawn, wait_for_quiet
from .store_snapshots import Stores
from .traffic import SCRATCH

# Bytes of a body or a file that are reported as text. A larger one is reported by its hash.
MOST_BYTES = 2 * 1024 * 1024
# SQL statements reported for one call. With the next limit, it keeps replies small.
MOST_STATEMENTS = 200
# Files reported of those that a command writes.
MOST_FILES = 20
# How long to wait after a call for the background work that it set off.
QUIET_SECONDS = 3
# Such waits that may run out before the system is taken never to rest, and waiting stops.
MOST_RESTLESS = 2
_RELAY = "/tmp/relay"
_LABEL, _LABEL_BYTES = "/tmp/.certus-label", 32

Reply = dict[str, Any]


def _text(content: bytes) -> str:
    with contextlib.suppress(UnicodeError):
        if len(content) <= MOST_BYTES and b"\0" not in content:
            return content.decode()
    return f"<{len(content)} bytes, {hashlib.sha256(content).hexdigest()[:16]}>"


class Supervisor:
    """Carries out the host's orders. Each order names a public method, and gives its arguments."""

    def __init__(self) -> None:
        with open(os.environ[REQUEST], encoding="utf-8") as file:
            self.request: dict[str, Any] = json.load(file)
        self._label = os.open(_LABEL, os.O_WRONLY | os.O_CREAT)
        self.label("")
        self.env = {**os.environ, LABEL: _LABEL, "CERTUS_FOLLOW": "1", "PYTHONUNBUFFERED": "1"}
        if self.request["relay"]:
            self.env.update(open_relay(_RELAY))
        self._tools: dict[str, Tool] = {}
        self._terminal: Terminal | None = None
        self.running: dict[str, Participant] = {}
        self._restless = 0
        # What commands have left in the working folder.
        self._made: list[str] = []

    def label(self, name: str) -> Reply:
        """Sets the name under which whatever runs next is traced."""
        os.pwrite(self._label, name.encode().ljust(_LABEL_BYTES), 0)
        return {}

    def boot(self) -> Reply:
        """Starts the stores, prepares them, starts the participants, and says which failed."""
        programs, names = self.request["stores"]["programs"], list(self.request["participants"])
        start_stores.start(self.request["stores"], log_statements=True)
        log = start_stores.POSTGRES_LOG if "postgresql" in programs else None
        self.stores = Stores(log, "redis" in programs)
        os.makedirs(SCRATCH)
        for command in self.request["prepare"]:
            done = self._run(command, self.request["prepare_seconds"])
            if done["status"]:
                fault = fault_in(done["body"] + done["stderr"], self.request)
                fault["error"] = f"`{command}` failed: {fault['error']}"
                return {"failed": dict.fromkeys(names or ["its stores"], fault)}
        failed = {}
        # The outermost comes first in the recipe, and may need the others.
        for name in reversed(names):
            participant = Participant(name, self.request, self.env)
            if found := participant.start():
                failed[name] = found
            else:
                self.running[name] = participant
        self.stores.statements()
        return {"started": [each for each in names if each in self.running], "failed": failed}

    def send(
        self, to: str, method: str, target: str, headers: dict[str, str], body: str, seconds: float
    ) -> Reply:
        """Sends one HTTP request to the participant `to`."""
        connection = http.client.HTTPConnection("localhost", self.running[to].port, timeout=seconds)
        try:
            connection.request(method, target, body.encode() or None, headers)
            answer = connection.getresponse()
            content = _text(answer.read(MOST_BYTES * 4))
            ending = "raised" if answer.status >= 400 else "returned"
            reply = {"ending": ending, "status": answer.status, "headers": answer.getheaders()}
            return self.aftermath({**reply, "body": content})
        except socket.timeout:
            self.running[to].restart()
            return {"ending": "hung"}
        except (OSError, http.client.HTTPException):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.running[to].process.wait(1)
            return self.aftermath({"ending": "died"})
        except ValueError:  # A header that HTTP cannot carry.
            return {"ending": "missing"}
        finally:
            connection.close()

    def run(
        self, command: str | list[str], files: dict[str, str], stdin: str, seconds: float
    ) -> Reply:
        """Writes the given files, runs a command, and adds the files that it left to the reply."""
        given = {path: text for path, text in files.items() if path.startswith(f"{SCRATCH}/")}
        for path, text in given.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="utf-8", newline="") as file:
                file.write(text)
        before = set(os.listdir())
        reply = self.aftermath(self._run(command, seconds, stdin))
        made = [os.path.abspath(each) for each in set(os.listdir()) - before]
        self._made += [each for each in made if not self.stores.holds(each)]
        inside = [f"{folder}/{name}" for folder, _, names in os.walk(SCRATCH) for name in names]
        reply["written"] = {}
        for path in sorted([*self._made, *inside])[:MOST_FILES]:
            if os.path.isfile(path) and not self.stores.holds(path):
                with open(path, "rb") as written:
                    reply["written"][path] = _text(written.read(MOST_BYTES * 4))
        return reply

    def _run(self, command: str | list[str], seconds: float, stdin: str = "") -> Reply:
        with contextlib.ExitStack() as stack:
            given, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            os.pwrite(given.fileno(), stdin.encode(errors="replace"), 0)
            try:
                process = spawn(command, self.env, out, err, given)
            except (OSError, ValueError):
                return {"ending": "missing", "status": 127, "body": "", "stderr": ""}
            try:
                code = process.wait(seconds)
            except subprocess.TimeoutExpired:
                return {"ending": "hung", "status": -1, "body": "", "stderr": "it did not end"}
            finally:
                end(process)
            body, stderr = (_text(os.pread(f.fileno(), MOST_BYTES * 4, 0)) for f in (out, err))
        reply = {"status": code, "body": body, "stderr": stderr}
        if code < 0 or (code and TRACEBACK in stderr):
            fault = fault_in(stderr, self.request, f"signal {-code} ended it")
            return {**reply, "ending": "crashed", "fault": fault}
        return {**reply, "ending": "raised" if code else "returned"}

    def terminal(self, act: dict[str, Any]) -> Reply:
        """Does one step at a terminal: may start a command and type a line, and then reads."""
        if act["terminal"]:
            self._close_terminal()
            self._terminal = Terminal(act["terminal"], self.env)
        assert self._terminal
        if act["type"] is not None:
            self._terminal.type(act["type"])
        shown = self._terminal.read(act["see"], to_the_end=act["exit"] is not None)
        code = self._terminal.process.poll()
        reply: Reply = {"body": shown, "status": -1 if code is None else code}
        if code and TRACEBACK in shown:
            reply.update(ending="crashed", fault=fault_in(shown, self.request))
        return self.aftermath({"ending": "raised" if code else "returned", **reply})

    def _close_terminal(self) -> None:
        if self._terminal:
            self._terminal.close()
        self._terminal = None

    def ask(self, tool: str, order: dict[str, Any]) -> Reply:
        """Passes an order to a client program, which is started on first use."""
        if tool not in self._tools:
            self._tools[tool] = Tool(tool, self.request["tools"])
        return self._tools[tool].ask({**order, "env": self.env})

    def use(self, tool: str, order: dict[str, Any]) -> Reply:
        """Does as `ask` does, for an order that acts on the system."""
        return self.aftermath(self.ask(tool, order))

    def aftermath(self, reply: Reply) -> Reply:
        """Waits for the work that a call set off, then adds what became of the participants."""
        settle = max((each.given["settle"] for each in self.running.values()), default=0)
        time.sleep(settle)
        # One that never rests would otherwise cost every call the whole wait.
        if self.running and self._restless < MOST_RESTLESS:
            self._restless += not wait_for_quiet(1 if len(self.running) < 2 else 4, QUIET_SECONDS)
        for name, participant in self.running.items():
            output, code = participant.log.read_new(), participant.process.poll()
            if code is not None:
                fault = fault_in(output, self.request, f"{name} exited with {code}")
                reply.update(ending="died", fault=fault)
                participant.restart()
            elif TRACEBACK in output and reply.get("status") == 500:
                reply.update(ending="crashed", fault=fault_in(output, self.request))
        return {**reply, "sql": self.stores.statements()[:MOST_STATEMENTS]}

    def mark(self) -> Reply:
        """Takes the snapshot that `changes` goes by."""
        self.stores.mark()
        self._made = []
        return {}

    def changes(self) -> Reply:
        """Returns what was stored since the mark, and puts everything back as it was."""
        self._close_terminal()
        found = self.stores.changes()
        self.stores.reset()
        for path in [*self._made, SCRATCH]:
            with contextlib.suppress(OSError):
                (shutil.rmtree if os.path.isdir(path) else os.remove)(path)
        self._made = []
        os.makedirs(SCRATCH, exist_ok=True)
        return found


def main() -> None:
    supervisor = Supervisor()
    tree, folder = supervisor.request["tree"], supervisor.request["folder"]
    for line in sys.stdin.buffer:
        order, given = json.loads(line)
        try:
            reply = json.dumps(getattr(supervisor, order)(**given))
        except OSError as error:
            reply = json.dumps({"refused": str(error)})
        print(reply.replace(f"{tree}/", "").replace(folder, "<twin>"), flush=True)


main()
