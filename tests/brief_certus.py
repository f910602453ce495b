"""The real command, with a search that gives up sooner. Most tests are about something else.

Each run is a process of its own, forked from a server that has done the imports.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["certus.stages.replay", "certus.surfaces.cli"])


def run(args, cwd, env):
    """Its exit code, standard output and standard error."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("out", "err")]
        child = _FORKS.Process(target=_main, args=(args, cwd, env, streams))
        child.start()
        child.join(600)
        child.kill()
        return child.exitcode, *(each.read_text() for each in streams)


def _main(args, cwd, env, streams):
    from certus.search import explore
    from certus.surfaces.cli import main

    explore.STALE_INPUTS //= 8
    explore.MOST_EDGES //= 6
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in env.items()})
    sys.argv = ["certus", *args]
    main()
