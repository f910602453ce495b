"""One installed side of a project, and the copies of it in which code runs."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue

from certus.host.sandbox import SandboxSpec
from certus.host.storage.folders import remove
from certus.host.workspace import Workspace
from certus.languages.python.install.environments import Environment, site_packages
from certus.languages.python.install.interpreters import Interpreter
from certus.languages.python.probe_files import PACKAGE, compiled

# A larger command is a binary, and is linked. A script is copied, to run on the twin's Python.
_LARGEST_SCRIPT = 64 * 1024


@dataclass(frozen=True)
class Twin:
    """One installed side of a project.

    `folder` holds the checkout, `tree`, and a `venv` with only this repository's projects in it.
    Other packages come from `dependencies`, which twins share. `sources` go on the import path.
    """

    workspace: Workspace
    interpreter: Interpreter
    folder: Path
    dependencies: Environment
    sources: Sequence[str]
    # The folders of finished jobs, each with its venv, which no sandboxed job can write to.
    _idle: SimpleQueue[Path] = field(default_factory=SimpleQueue, init=False, compare=False)

    @property
    def rewritten(self) -> Path:
        """The folder of test modules that are compiled ahead for pytest."""
        return self.folder / "rewritten"

    def link(self, folder: Path) -> None:
        """Makes the venv in `folder` import its own tree first, then the shared dependencies."""
        site = site_packages(folder / "venv", self.interpreter)
        sources = [str(folder / "tree" / each) for each in self.sources]
        shared = site_packages(self.dependencies.venv, self.interpreter)
        lines = [
            f"import sys; at = sys.path.index({str(site)!a}); sys.path[at:at] = {sources!a}",
            f"import site; site.addsitedir({str(shared)!a})",
            # So that code run by a test's subprocess counts as reached.
            f"import os; os.environ.get('CERTUS_FOLLOW') and "
            f"__import__('{PACKAGE}.testing.tracer').testing.tracer.running()",
        ]
        # Named to sort last, after the project's own .pth files.
        (site / "zz_certus.pth").unlink(missing_ok=True)
        (site / "zz_certus.pth").write_text("\n".join(lines) + "\n")

    def add_tools(self) -> None:
        """Adds the probe and the dependencies' commands to this twin's venv."""
        venv = self.folder / "venv"
        # A link, since the venv is copied for every job and the probe is most of its files.
        (site_packages(venv, self.interpreter) / PACKAGE).symlink_to(compiled(self.interpreter))
        for script in (self.dependencies.venv / "bin").iterdir():
            target = venv / "bin" / script.name
            if os.path.lexists(target) or script.is_symlink() or not script.is_file():
                continue
            if script.stat().st_size > _LARGEST_SCRIPT:
                target.symlink_to(script)
            else:
                shutil.copy(script, target)

    def sandbox_spec(
        self, folder: Path, cwd: str, env: Mapping[str, str], *shared: Path
    ) -> SandboxSpec:
        """Returns the sandbox for the twin or copy in `folder`. `shared` is writable too."""
        return SandboxSpec(
            folder=folder,
            cwd=folder / "tree" / cwd,
            readable=[
                *self.interpreter.folders,
                self.dependencies.venv,
                compiled(self.interpreter),
                self.rewritten,
                folder / "venv",
            ],
            writable=[folder / "tree", *shared],
            programs=[folder / "venv" / "bin"],
            env={"VIRTUAL_ENV": str(folder / "venv"), **env},
        )

    @contextlib.contextmanager
    def copy(self) -> Iterator[Path]:
        """Yields the folder of a clean copy, so that no job sees what another wrote."""
        try:
            folder = self._idle.get_nowait()
        except Empty:
            folder = self._folder_with_venv()
        with self.workspace.store.copy(self.folder / "tree", folder / "tree"):
            yield folder
        for each in folder.iterdir():
            if each.name != "venv":
                remove(each)
        # With no sandbox, a test may have altered the venv.
        if self.workspace.sandbox.isolation == "full" and os.listdir(folder) == ["venv"]:
            self._idle.put(folder)
        else:
            remove(folder)

    def _folder_with_venv(self) -> Path:
        folder = self.workspace.new_folder()
        shutil.copytree(self.folder / "venv", folder / "venv", symlinks=True)
        repoint(site_packages(folder / "venv", self.interpreter), self.folder, folder)
        self.link(folder)
        return folder


def repoint(site: Path, old: Path, new: Path) -> None:
    """Rewrites the editable installs in `site`, which name the folder `old`, to name `new`."""
    for file in [*site.glob("*.pth"), *site.glob("*.py")]:
        if file.is_file() and not file.is_symlink():
            file.write_bytes(file.read_bytes().replace(os.fsencode(old), os.fsencode(new)))
