"""The run's budget and its cancel signal, which every wait consults."""

import threading
import time

from certus.core.errors import Cancelled, OutOfTime


class Clock:
    def __init__(self, budget: float) -> None:
        self.budget = budget
        self._deadline = time.monotonic() + budget
        self._cancelled = threading.Event()

    def within(self, budget: float) -> "Clock":
        """A clock for a part of the run. Cancelling either cancels both."""
        part = Clock(budget)
        part._deadline, part._cancelled = min(part._deadline, self._deadline), self._cancelled
        return part

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def cancel(self) -> None:
        self._cancelled.set()

    def wait(self, seconds: float) -> None:
        self._cancelled.wait(min(seconds, self.left))
        self.check()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if not self.left:
            raise OutOfTime(
                f"the budget of {self.budget:g} s ran out",
                f"run it again with --budget {self.budget * 3:g}",
            )
