"""The run's budget and its cancel signal, which every wait consults."""

import threading
import time

from certus.core.errors import Cancelled, OutOfTime


class Clock:
    def __init__(self, budget: float) -> None:
        self.budget = budget
        self._deadline = time.monotonic() + budget
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if time.monotonic() > self._deadline:
            raise OutOfTime(
                f"the budget of {self.budget:g} s ran out",
                f"run it again with --budget {self.budget * 3:g}",
            )
