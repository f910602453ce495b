"""A command as a process of its own, forked from a server that has done the imports."""

import gc
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "certus.stages.pipeline",
        "certus.stages.verdict.replay",
        "certus.surfaces.cli",
        "certus.surfaces.render.emitted_tests",
        "certus.surfaces.render.terminal",
        "constatar.engine.journal_audit",
        "constatar.engine.running",
        "constatar.surfaces.cli",
    ]
)


def run(main, argv, cwd, env):
    """Its exit code, standard output and standard error. `main` must survive pickling."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("out", "err")]
        child = _FORKS.Process(target=_enter, args=(main, argv, cwd, env, streams))
        child.start()
        child.join(600)
        child.kill()
        return child.exitcode, *(each.read_text() for each in streams)


def _enter(main, argv, cwd, env, streams):
    gc.freeze()  # Else the collector copies every page of the server's.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in env.items()})
    sys.argv = argv
    main()
