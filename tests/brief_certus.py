"""The real command, less the work that a test is not about.

Each run is a process of its own, forked from a server that has done the imports.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from certus.core.claim import ClaimKind
from certus.languages.python import interpreters
from certus.search import explore
from certus.stages import desk, rounds
from certus.surfaces import cli

CHALLENGER = "challenger"
PARTS = frozenset({*map(str, ClaimKind), CHALLENGER})

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "certus.stages.pipeline",
        "certus.stages.replay",
        "certus.surfaces.cli",
        "certus.surfaces.emit",
        "certus.surfaces.terminal",
    ]
)


@dataclass(frozen=True)
class Cuts:
    # Kinds of claim that are not made, and perhaps the challenger.
    left_out: frozenset[str] = frozenset()
    short_search: bool = True

    def __post_init__(self):
        assert self.left_out <= PARTS, f"a run has no part {set(self.left_out - PARTS)}"

    def make(self):
        if self.short_search:
            explore.STALE_INPUTS //= 8
            explore.MOST_EDGES //= 6
        if CHALLENGER in self.left_out:
            rounds.attack_on = lambda *args: None
        derive = desk.derive

        def fewer(analysis):
            every = derive(analysis)
            kept = [each for each in every if each.claim.kind not in self.left_out]
            # A run with no claims is inconclusive, which a test might take for its answer.
            assert kept or not every, "every claim of this change is left out"
            return kept

        desk.derive = fewer


def run(args, cwd, env, cuts):
    """Its exit code, standard output and standard error."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("out", "err")]
        child = _FORKS.Process(target=_main, args=(args, cwd, env, streams, cuts))
        child.start()
        child.join(600)
        child.kill()
        return child.exitcode, *(each.read_text() for each in streams)


def _prefer_the_systems_python():
    """Of one minor version. A distribution's is optimised, and one built by pyenv is not."""
    candidates = interpreters._candidates
    interpreters._candidates = lambda: sorted(
        candidates(), key=lambda each: (-each[0], each[1].parent != Path("/usr/bin"))
    )


def _main(args, cwd, env, streams, cuts):
    gc.freeze()  # Else the collector copies every page of the server's.
    cuts.make()
    _prefer_the_systems_python()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in env.items()})
    sys.argv = ["certus", *args]
    cli.main()
