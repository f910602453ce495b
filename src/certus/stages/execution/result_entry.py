"""Keeps one job's evidence in the cache, with the hashes of the functions that it rests on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from certus.host.storage import cache
from certus.languages.search_protocol import FunctionsRun
from certus.stages.execution.function_bodies import Bodies

_KIND = "results"


@dataclass
class ResultEntry:
    """The place of one job's evidence.

    Which functions a job runs is known only afterwards. So `key` leaves out the bodies in `parts`,
    and the hashes of those that ran are stored beside the evidence.
    """

    key: object
    parts: Mapping[str, Bodies]
    _ran: FunctionsRun = None

    def rests_only_on(self, functions: FunctionsRun) -> None:
        self._ran = functions

    def recall(self) -> bytes | None:
        """Returns the stored evidence, unless a function that it rests on has been edited."""
        if not (stored := cache.recalled(_KIND, self.key)):
            return None
        hashes, _, evidence = stored.partition(b"\n")
        is_same = all(self.parts[path].each[n][1] == own for path, n, own in json.loads(hashes))
        return evidence if is_same else None

    def keep(self, evidence: bytes) -> None:
        ran = {(p, self.parts[p].position_of(n)) for p, n in self._ran or () if p in self.parts}
        hashes = [
            (path, position, own)
            for path, bodies in self.parts.items()
            for position, (_, own) in enumerate(bodies.each)
            if self._ran is None or (path, position) in ran
        ]
        cache.remember(_KIND, self.key, json.dumps(hashes).encode() + b"\n" + evidence)
