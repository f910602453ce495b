"""A run's progress: a live table on a terminal, and a line for each event anywhere else."""

import shutil
import threading
import time
from typing import TextIO

from certus.core.consulting import Cost
from certus.surfaces.screen import BOLD, CYAN, DIM, GREEN, RED, SPINNER, as_text, is_live, paint
from constatar.core import events
from constatar.core.events import Event
from constatar.core.plan import RUNGS, Check, Unit, title
from constatar.core.reports import status_of
from constatar.core.state import RunState

_MARKS = {"done": ("✓", GREEN), "failed": ("✗", RED), "verified": ("◐", CYAN)}


def price(cost: Cost) -> str:
    tokens = cost.input_tokens + cost.output_tokens
    dollars = "" if cost.dollars is None else f"${cost.dollars:.2f}, "
    return f"{dollars}{tokens:,} tokens"


def told(event: Event) -> str | None:
    match event:
        case events.RunStarted():
            return f"run {event.run} of {event.plan.meta.name}"
        case events.Spawned():
            warning = "" if event.isolation == "full" else " (no sandbox: it can read the plan)"
            return f"{event.unit}: {event.adapter} starts as {event.role}{warning}"
        case events.Ended(failure=failure) if failure:
            return f"{event.unit}: {failure.error}: {failure.cause}"
        case events.Worked():
            return (
                f"{event.unit}: {event.role} ended after {event.seconds:.0f} s, {price(event.cost)}"
            )
        case events.Checked(evidence=evidence):
            whose = f" of {event.of}" if event.of else ""
            outcome = "passed" if evidence.passed else "FAILED"
            return f"{event.unit}: {title(evidence.check)}{whose} {outcome}: {evidence.reason}"
        case events.Conflict():
            return f"{event.unit}: {event.failure.cause}"
        case events.Surprise():
            return f"surprise from {event.author}: {event.note}"
        case events.UnitDone():
            return f"{event.unit}: done" + (f", at {event.commit[:10]}" if event.commit else "")
    return None


class View:
    def __init__(self, stream: TextIO) -> None:
        self.state = RunState()
        self._stream, self._live = stream, is_live(stream)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._began, self._drawn = time.monotonic(), 0
        self._doing: dict[str, str] = {}
        self._times: dict[str, tuple[float, float]] = {}  # when each was first and last busy

    def __enter__(self) -> "View":
        if self._live:
            threading.Thread(target=self._animate, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed.set()
            if self._live:
                self._draw()

    def __call__(self, event: Event) -> None:
        # The table shows all that goes well.
        routine = isinstance(event, events.Ended | events.UnitDone) or (
            isinstance(event, events.Spawned) and event.isolation == "full"
        )
        if isinstance(event, events.Checked | events.Ended):
            routine = not (event.evidence if isinstance(event, events.Checked) else event).failure
        if (line := told(event)) and not (self._live and routine):
            with self._lock:
                self._write([as_text(line)])
                self._drawn = 0

    def progress(self, unit: str, doing: str) -> None:
        self._doing[unit] = doing
        self._times.setdefault(unit, (time.monotonic(),) * 2)

    def _animate(self) -> None:
        while not self._closed.wait(0.1):
            with self._lock:
                if not self._closed.is_set():
                    self._draw()

    def _write(self, lines: list[str]) -> None:
        erase = f"\x1b[{self._drawn}F\x1b[J" if self._drawn else ""
        try:
            print(erase + "\n".join(lines), file=self._stream, flush=True)
        except OSError:  # The terminal has gone, which must not stop the run.
            self._live = False
        self._drawn = len(lines)

    def _draw(self) -> None:
        if not self.state.start:
            return
        units, room = list(self.state.start.plan.units), shutil.get_terminal_size().lines - 3
        done = [unit for unit in units if self.state.units[unit.name].done]
        spent = f"{time.monotonic() - self._began:.0f} s, {price(self.state.cost)}"
        total = paint(f"{len(done)} of {len(units)} units done, {spent}", DIM)
        if len(units) > room:  # What scrolls off cannot be erased.
            units = [unit for unit in units if unit not in done][: max(room, 1)]
        width = min(24, max((len(unit.name) for unit in units), default=0))
        rows = [self._row(unit, width) for unit in units]
        # With wrapping off, since a row that wrapped would be only half erased.
        self._write([f"\x1b[?7l{row}\x1b[?7h" for row in (*rows, total)])

    def _row(self, unit: Unit, width: int) -> str:
        state, now = self.state.units[unit.name], time.monotonic()
        status = status_of(unit, state)
        busy = status == "started" and not self._closed.is_set()
        first, last = self._times.get(unit.name, (now, now))
        if busy and unit.name in self._times:
            self._times[unit.name] = first, (last := now)
        mark = paint(*_MARKS.get(status, (SPINNER[int(now * 10) % 10] if busy else "·", DIM)))
        refused = state.refusal.check if state.refusal and not state.candidate else None
        checks: list[Check] = ["red-first"] if unit.verify.red_first else []
        rungs = []
        for check in (*checks, *unit.verify.checks):
            passed = bool(state.red) if check == "red-first" else check in state.passed
            sign, style = ("✓", GREEN) if passed else ("✗", RED) if check == refused else ("", DIM)
            rungs.append(paint(f"{RUNGS.get(check, check)}{sign}", style))
        name = paint(as_text(unit.name)[:width].ljust(width), BOLD)
        doing = self._doing.get(unit.name, "") if busy else status
        spent = f"{last - first:4.0f} s  {price(state.spent) if state.spent.calls else ''}"
        return f"{mark} {name}  {doing:<20} {' '.join(rungs)}  {paint(spent, DIM)}"
