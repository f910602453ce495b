"""Runs inputs on one twin: imports the project once, then runs each batch in a fork.

The host writes a batch to a file and a line to stdin, and gets a line for each input on stdout.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import mmap
import os
import resource
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from ..session import OTHER, Session, current, gc_paused, report_strays, set_up_frameworks

with gc_paused():
    from ..cheap_passwords import cheapen
    from ..seeds import type_hints
    from . import database, fixed_time_and_random, guard, overrides
    from .run_input import Runner

# The memory of a worker: ample for real calls, and it stops one that allocates without end.
MOST_BYTES = 2 * 1024**3
# Processor time for one input, times the batch's patience. It is short, since a search runs very
# many inputs.
CPU_SECONDS = 0.25
# Time by the clock that an input gets on top of that, after which it counts as blocked.
WAITING_SECONDS = 1.0
# On a busy machine a call may get only one part in so many of the time that passes.
CROWDED = 8
_TIMERS = (signal.SIGPROF, signal.SIGALRM)


def _write(shared: mmap.mmap, names: Iterable[str]) -> None:
    """Puts as many names as fit in memory that a fork shares with its parent."""
    text = " ".join([*names, ""]).encode("ascii", "replace")[: len(shared) - 1]
    text = text.rpartition(b" ")[0] + b"\0"
    shared[: len(text)] = text


def _read(shared: mmap.mmap) -> list[str]:
    return shared[: shared.find(b"\0", 0)].decode().split()


class Worker:
    """Answers the host's batches. Its real stdin and stdout are hidden from the project."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._orders, self._answers = open(os.dup(0), "rb"), os.dup(1)  # noqa: SIM115
        for number in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
        self._scratch = tempfile.tempdir = os.path.join(os.environ["TMPDIR"], "call")
        os.makedirs(self._scratch, exist_ok=True)
        self._runner = Runner(session, self._scratch)
        # Shared with the fork: how many are answered, and whether one is under way.
        self._progress = memoryview(mmap.mmap(-1, 8)).cast("i")
        # Also shared: the modules whose annotations a fork had to read.
        self._annotated = mmap.mmap(-1, 2**16)
        # And the modules of other packages that a fork had to import.
        self._imported = mmap.mmap(-1, 2**16)
        self._confined = False
        self._isolated: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext

    def _answer(self, line: bytes) -> None:
        while line:
            line = line[os.write(self._answers, line) :]

    def start(self) -> None:
        """Imports the project, and answers with the arcs that importing took."""
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, hard))
        fixed_time_and_random.fix()
        arcs = self._runner.arcs
        arcs.start(float("inf"))
        set_up_frameworks()
        for name in self._session.request["preload"]:
            with contextlib.suppress(BaseException):
                importlib.import_module(name)
        arcs.stop()
        if self._session.request["uses_database"] and database.create_database():
            self._isolated = database.rolled_back
            arcs.functions.lose_track()  # Its migrations were not traced.
        cheapen()
        overrides.watch()
        if "asyncio" in sys.modules:
            fixed_time_and_random.fix_event_loop()
        report_strays(self._session)
        gc.freeze()  # Else each fork copies every page that the collector visits.
        self._answer(
            json.dumps({"ending": "returned", "arcs": sorted(arcs.taken)}).encode() + b"\t\n"
        )

    def serve(self) -> None:
        """Runs batches until the host closes stdin, or until a worker that cannot fork is unfit."""
        while self._orders.readline():
            with open(self._session.request["batch"], encoding="utf-8") as file:
                batch = json.load(file)
            if batch["mode"] in ("examine", "study"):
                self._get_ready_to_examine()
            self._progress[0], self._runner.arcs.functions.is_on = 0, batch["notes_functions"]
            while self._progress[0] < len(batch["programs"]):
                self._import_what_forks_did()
                # A fork of a process with threads may inherit a lock that no one will release.
                if sys.platform == "linux" and threading.active_count() == 1:
                    self._in_a_fork(batch)
                    continue
                # A function is reported on its first call, which may have been in an earlier batch.
                self._runner.arcs.functions.lose_track()
                if not self._work(batch):
                    return  # The host starts another for the rest.

    def _get_ready_to_examine(self) -> None:
        """Loads what examining needs in the parent, so that no later fork parses it again."""
        importlib.import_module(f"{__package__}.argument_types")
        for module in _read(self._annotated):
            if module in sys.modules:
                type_hints.namespace(module)

    def _import_what_forks_did(self) -> None:
        """Imports other packages in the parent, where a fork has had to import them.

        One that the product imports only when it is called may take all of an input's time.
        """
        if names := _read(self._imported):
            _write(self._imported, ())
            for name in names:
                with contextlib.suppress(BaseException):
                    importlib.import_module(name)
            gc.freeze()

    def _note_imports(self, known: set[str]) -> None:
        """Tells the parent which modules of other packages are new since `known`."""
        fresh = {name: each for name, each in list(sys.modules.items()) if name not in known}
        own = (*self._session.request["packages"], "__main__")
        names = [
            name
            for name, module in fresh.items()
            if name.partition(".")[0] not in own and self._session.origin(module) == OTHER
        ]
        _write(self._imported, names)

    def _in_a_fork(self, batch: dict[str, Any]) -> None:
        """Runs inputs in a fork until it ends. If one of them ended it, answers for that one."""
        self._progress[1] = 1
        if not (child := os.fork()):
            try:
                self._work(batch)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        if self._progress[1]:
            hung = os.WIFSIGNALED(status) and os.WTERMSIG(status) in _TIMERS
            self._answer(b'{"ending":"%b"}\t\n' % (b"hung" if hung else b"died"))
            self._progress[0] += 1

    def _work(self, batch: dict[str, Any]) -> bool:
        """Runs the batch's remaining inputs, and returns whether this process is fit for more."""
        if not self._confined:
            on_start = self._runner.arcs.functions.lose_track
            guard.confine(self._scratch, self._session.request["sandboxed"], on_start)
            self._confined = True
        fixed_time_and_random.fix_waiting(is_real=batch["mode"] == "wait")
        process, variables, patience = os.getpid(), dict(os.environ), batch["patience"]
        held = dict(vars(os.environ)["_data"])
        threads, known, count = threading.active_count(), set(sys.modules), len(sys.modules)
        for each in _TIMERS:
            signal.signal(each, signal.SIG_DFL)
        for program in batch["programs"][self._progress[0] :]:
            self._progress[1] = 1
            # Each timer ends the process: nothing inside it can be relied on to stop.
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS * patience)
            signal.setitimer(signal.ITIMER_REAL, WAITING_SECONDS + CROWDED * CPU_SECONDS * patience)
            with self._isolated():
                line = self._runner.run(program, batch["mode"], patience)
            if os.getpid() != process:
                os._exit(0)
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            if batch["mode"] in ("examine", "study"):
                _write(self._annotated, type_hints.namespaces)
            if count != (count := len(sys.modules)):
                self._note_imports(known)
            self._answer(line)
            self._progress[0] += 1
            self._progress[1] = 0
            overrides.take_back()
            if vars(os.environ)["_data"] != held:
                os.environ.clear()
                os.environ.update(variables)
            patched = "patch" in program.lower()
            if batch["alone"] or patched or self._runner.is_spoilt():
                return False
            if threading.active_count() > threads:
                return False
        return True


def main() -> None:
    worker = Worker(current())
    worker.start()
    worker.serve()
    os._exit(0)


main()
