"""The processes that run a search's inputs, and a count of the work that they have done."""

from collections.abc import Sequence

from certus.core.evidence.calls import Mode, Observed
from certus.core.search_settings import SearchSettings
from certus.languages.search_protocol import Caller

# Work is counted in traced steps and never in seconds, so that a search can be repeated. This is
# the charge for sending any call, so that even empty calls use up the limit.
_PER_CALL = 200
# The extra charge for a call that is run alone, which needs a process of its own.
_PER_FORK = 3_000
# The charge for a call that runs out. It is fixed, since how far it got depends on the machine.
_PER_HANG = 100_000
# Bytes of a result that count as one step, since a large result is slow to write out.
_BYTES_A_STEP = 5


def work_of(observed: Observed, patience: int = 1) -> int:
    """Returns what one call cost, in steps."""
    if observed.ran_out:
        return _PER_HANG * patience
    return observed.steps + observed.calls_out + len(observed.tree) // _BYTES_A_STEP


class Workers:
    """The workers of one search: BASE, HEAD, and a second BASE called `other`.

    BASE and HEAD share a hash order. `other` has a different one, and so shows what is noise.
    `patience` multiplies the allowance of each call, and `alone` keeps calls from seeing what
    earlier ones left behind.
    """

    def __init__(
        self, base: Caller, head: Caller, other: Caller, seed: int, settings: SearchSettings
    ) -> None:
        self.settings = settings
        self.base, self.head, self.other = base, head, other
        # HEAD with the edits undone that no test needs, for a change that has such edits.
        self.tested_part: Caller | None = None
        self.seed = seed - 2
        self.work = 0
        # Whether even the lightest call needs more than the usual allowance, as the seeds get.
        self.is_slow = False
        # What `other` said of each seed, which would otherwise be studied twice.
        self.studies: dict[str, Observed] = {}

    def refresh(self, with_other: bool = True) -> None:
        """Restarts the workers with the next random seed."""
        self.seed += 2
        self.base.restart(self.seed)
        self.head.restart(self.seed)
        if self.tested_part:
            self.tested_part.restart(self.seed)
        if with_other:
            self.other.restart(self.seed + 1)

    def note_functions(self, programs: Sequence[str]) -> None:
        """Has HEAD note the functions that these programs run, and that all later ones do.

        It counts as no work, since it only serves the cache. A worker that cannot tell what runs
        may keep state between batches, so it is not given a batch that BASE's lacks.
        """
        if self.head.functions_run is not None:
            self.head.note_functions()
            self.head.send(programs, "plain", 2, False)
            self.head.receive()

    def send(
        self,
        callers: Sequence[Caller],
        programs: Sequence[str],
        mode: Mode = "plain",
        patience: int = 1,
        alone: bool = False,
    ) -> None:
        """Starts the programs on these workers, without waiting for the results."""
        for caller in callers:
            caller.send(programs, mode, max(patience, 2) if self.is_slow else patience, alone)
        each = _PER_HANG if self.is_slow else _PER_CALL
        self.work += len(callers) * len(programs) * (each + _PER_FORK * alone)

    def receive(self, caller: Caller, patience: int = 1) -> list[Observed]:
        """Waits for the results of what was sent to one worker."""
        found = caller.receive()
        self.work += sum(work_of(each, patience) for each in found)
        return found

    def on(self, caller: Caller, programs: Sequence[str], mode: Mode) -> list[Observed]:
        """Runs the programs on one worker, with twice the usual allowance."""
        self.send([caller], programs, mode, 2)
        return self.receive(caller)

    def twins(
        self, programs: Sequence[str], mode: Mode = "plain", patience: int = 1, alone: bool = False
    ) -> list[tuple[Observed, Observed]]:
        """Runs the programs on BASE and HEAD, and returns both results of each."""
        self.send([self.base, self.head], programs, mode, patience, alone)
        return self.pairs(patience)

    def pairs(self, patience: int = 1) -> list[tuple[Observed, Observed]]:
        """Waits for the results of what was sent to both BASE and HEAD."""
        base, head = self.receive(self.base, patience), self.receive(self.head, patience)
        return list(zip(base, head, strict=True))
