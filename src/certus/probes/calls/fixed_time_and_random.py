"""Gives a call the same clock and the same random numbers on both sides."""

from __future__ import annotations

import _thread
import datetime
import functools
import gc
import os
import random
import signal
import sys
import threading
import time
import uuid
from typing import Any

# The earliest time that the clock shows, in June 2025. Any fixed moment would do.
_START = 1_750_000_000
# Seconds over which inputs' clocks are spread: over a year, so that any date can come up.
_SPREAD = 400 * 86_400
_bits = random.Random(0)
_real_wait = threading.Condition.wait


class _Clock:
    """A clock that moves only when code sleeps, so it does not matter how often it is read."""

    now = float(_START)

    def seconds(self) -> float:
        return self.now

    def nanoseconds(self) -> int:
        return int(self.now * 10**9)

    def sleep(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        self.now += seconds


_clock = _Clock()


def fix() -> None:
    """Replaces the standard library's clocks and sources of randomness.

    It must run before the project is imported, since that may keep what it imports.
    """
    for name in ("time", "monotonic", "perf_counter", "process_time"):
        setattr(time, name, _clock.seconds)
        setattr(time, name + "_ns", _clock.nanoseconds)
    vars(time).update(sleep=_clock.sleep)
    for name in ("localtime", "gmtime", "ctime"):
        setattr(time, name, functools.partial(_of_now, getattr(time, name)))
    vars(time).update(strftime=functools.partial(_strftime, time.strftime))
    _fix_dates()

    original_seed = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        original_seed(self, _bits.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    vars(random).update(seed=vars(random)["_inst"].seed, _urandom=_bits.randbytes)
    vars(os).update(urandom=_bits.randbytes)
    vars(uuid).update(_generate_time_safe=None, _node=1 << 40)  # Its C library reads the clock.
    reset(0)


def _of_now(convert: Any, seconds: float | None = None) -> Any:
    return convert(_clock.now if seconds is None else seconds)


def _strftime(original: Any, pattern: str, moment: Any = None) -> Any:
    return original(pattern, moment or time.localtime())


def _fix_dates() -> None:
    """Makes `now`, `utcnow` and `today` read the fixed clock.

    The classes are patched in place: a subclass would change the type of every date that code
    makes.
    """

    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(_clock.now, tz)

    def utcnow(cls: Any) -> Any:
        return now(cls, datetime.timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(_clock.now)

    for kind, methods in ((datetime.datetime, (now, utcnow)), (datetime.date, (today,))):
        (members,) = gc.get_referents(vars(kind))
        members.update({each.__name__: classmethod(each) for each in methods})
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def fix_event_loop() -> None:
    """Makes an idle asyncio loop jump to its next timer, which a fixed clock would never reach."""
    loop = sys.modules["asyncio"].BaseEventLoop
    original = loop._run_once

    def run_once(self: Any) -> None:
        if self._scheduled and not self._ready:
            _clock.now = max(_clock.now, self._scheduled[0].when())
            self._clock_resolution = 1e-3
        original(self)

    loop._run_once = run_once


def fix_waiting(is_real: bool) -> None:
    """Ends at once a wait that no other thread is there to end, as on an empty queue.

    One with a time limit moves the clock on. One without raises the signal that ends a hang, which
    would else come only after seconds of idling. With `is_real`, waits take their time again.
    """

    def wait(self: Any, timeout: float | None = None) -> bool:
        # A thread that is starting is listed, and one made without `threading` is only counted.
        if threading.active_count() > 1 or _thread._count() or not self._is_owned():
            return _real_wait(self, timeout)
        if timeout is None:
            signal.raise_signal(signal.SIGALRM)
        _clock.sleep(max(timeout or 0, 0))
        return False

    threading.Condition.wait = _real_wait if is_real else wait  # type: ignore[method-assign]


def reset(seed: int) -> None:
    """Sets the clock and every random generator from one random seed."""
    _clock.now = float(_START + seed % _SPREAD)
    _bits.seed(seed)
    vars(uuid).update(_last_timestamp=None)
    random.seed(seed + 1)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["_name_sequence"] = None
