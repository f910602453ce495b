"""Builds one side of a project in its checkout, and reads what it depends on."""

import copy
import email
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from certus.core.change.recipe import Install
from certus.core.errors import Blocked
from certus.core.verdict.claim import Finding
from certus.host.git import Tree
from certus.host.process import Exit
from certus.host.sandbox import SandboxSpec
from certus.languages.python.install import package_index
from certus.languages.python.install.environments import Installer
from certus.languages.python.install.gathering import Gathering, for_building
from certus.languages.python.install.requirements import name_of
from certus.languages.python.install.test_dependencies import (
    Metadata,
    Needs,
    applies,
    discover_install,
    listings,
    members_imported,
    skipped_without,
    workspace_groups,
)
from certus.languages.python.manifest import Backend, Manifest
from certus.languages.python.probe_files import PROBES
from certus.languages.python.unbuilt import written_metadata

# The most that is read of a wheel's metadata. The project's code wrote it, so it may be of any
# size.
MOST_METADATA_BYTES = 4 * 1024 * 1024
# A build that fails with one of these may only lack this machine's network, compiler or headers.
_MAY_BE_LOCAL = re.compile(
    r"URLError|ConnectionError|name resolution|timed out|MemoryError|No space left"
    r"|command not found|\.h(pp)?: No such file|command '.*' failed"
    r"|\b([Cc]ompiler|cargo|cmake|pkg-config|npm)\b"
)


class Build:
    """Builds the project, and the repository's other projects that it needs, as editable wheels."""

    def __init__(
        self, installer: Installer, manifest: Manifest, folder: Path, siblings: Mapping[str, str]
    ) -> None:
        self._installer, self._manifest, self._tree = installer, manifest, manifest.tree
        self._folder, self._checkout = folder, folder / "tree"
        self._siblings = dict(siblings)
        # The metadata of each project that has been built, by its folder.
        self.built: dict[str, Metadata] = {}
        self.wheels: list[Path] = []
        # The folders of earlier twins that some of the wheels were made in, and still name.
        self.made_in: list[Path] = []
        self.findings: list[Finding] = []
        self.failures: list[HookFailed] = []

    @property
    def own_names(self) -> list[str]:
        """The package names of what has been built, the project's own first."""
        return [metadata.name for metadata in self.built.values() if metadata.name]

    def in_copy(self, folder: Path) -> "Build":
        """Returns a build with the same tools that takes its sources from this folder."""
        moved = copy.copy(self)
        moved._folder = folder
        return moved

    def needs(self, members: Sequence[str], install: Install) -> Needs:
        """Builds the project, and returns what must be installed to run it and its tests."""
        manifest = self._manifest
        metadata = self._metadata_of(manifest)
        required, optional = listings(manifest, metadata, install)
        if install.extras is None:
            trees = self._installer.workspace.trees
            optional.packages += skipped_without(trees["base"], trees["head"], metadata)
        if not manifest.project:  # A workspace's root that is no project stands for all members.
            for member in manifest.members:
                required.local.setdefault(member, [])
        for member in members_imported(manifest):
            optional.local.setdefault(member, [])
        for member in members:
            optional.add_file(self._tree, member, f"{member}/requirements.txt")
        found = discover_install(manifest, metadata.extras, install)
        chosen = [
            *(found.extras or ()),
            *(found.groups or ()),
            *workspace_groups(manifest, install),
        ]
        place = (manifest, self._checkout, self._installer.interpreter)
        gathering = Gathering(*place, self._metadata_of, self._siblings, set(map(name_of, chosen)))
        needs = gathering.needs(required, optional, [Manifest(self._tree, e) for e in members])
        if manifest.fault:
            raise manifest.fault
        return needs

    def _metadata_of(self, manifest: Manifest) -> Metadata:
        """Returns a project's metadata, building it the first time."""
        return self.built.get(manifest.root) or self._build(manifest)

    def _build(self, manifest: Manifest) -> Metadata:
        if manifest.fault:
            raise manifest.fault
        metadata = Metadata(None, manifest.dependencies or (), manifest.extras)
        if manifest.backend:
            try:
                wheel = self.wheel(manifest.root, manifest.backend, "editable")
                metadata = self._metadata(wheel)
                self.wheels.append(wheel)
            except HookFailed as failure:
                # Applications often have a build backend that nobody has ever run, and an old
                # library may have one that no longer works.
                if manifest.dependencies is None:
                    metadata = written_metadata(manifest)
                self.failures.append(failure)
                message = f"was run from its source, unbuilt, since {failure.cause}"
                subject = manifest.name or manifest.root
                self.findings.append(Finding(kind="not-built", subject=subject, message=message))
        self.built[manifest.root] = metadata
        if name := metadata.name or manifest.name:
            self._siblings[name] = manifest.root
        return metadata

    def wheel(self, root: str, backend: Backend, kind: Literal["editable", "wheel"]) -> Path:
        for wheel in self._make(kind, root, backend).glob("*.whl"):
            if not wheel.is_symlink() and zipfile.is_zipfile(wheel):
                return wheel
        raise HookFailed(self._tree, Exit(0, "it made no wheel"))

    def sdist(self, root: str, backend: Backend) -> Path:
        """Builds an sdist, and returns the folder in which it is unpacked as `tree`."""
        output = self._make("sdist", root, backend)
        if (output / "tree").is_symlink() or not (output / "tree").is_dir():
            raise HookFailed(self._tree, Exit(0, "it made no sdist"))
        return output

    def _make(self, kind: str, root: str, backend: Backend) -> Path:
        """Asks the backend what it needs, has it build, and returns the folder with the output."""
        output = self._installer.workspace.new_folder()
        requires = list(backend.requires)
        try:
            self._hook(["requires", kind], root, backend, requires, output)
        except HookFailed as failure:
            if "pkg_resources" not in failure.cause:
                raise
            requires.append("setuptools<81")  # The last to ship it without complaint.
            self._hook(["requires", kind], root, backend, requires, output)
        if (listed := output / "requires.txt").is_file() and not listed.is_symlink():
            requires += listed.read_text(errors="replace").splitlines()
        self._hook(["build", kind], root, backend, requires, output)
        return output

    def _hook(
        self, action: list[str], root: str, backend: Backend, requires: list[str], output: Path
    ) -> None:
        """Runs one hook of the build backend in the sandbox, and raises HookFailed if it fails.

        Hooks are the project's code. They run apart from uv, so they never see its shared cache.
        """
        installer, settings = self._installer, package_index.for_build_hooks()
        needs = for_building(self._manifest, self._checkout, installer.interpreter, requires)
        tools = installer.environment(needs, tree=self._checkout).venv
        spec = SandboxSpec(
            folder=installer.workspace.new_folder(),
            cwd=self._folder / "tree" / root,
            readable=[tools, PROBES, *installer.interpreter.folders, *settings.paths],
            writable=[self._folder / "tree", output],
            programs=[tools / "bin"],
            env={**settings.env, "PYTHONDONTWRITEBYTECODE": "1"},
            network=True,
        )
        script = [str(tools / "bin/python"), "-I", "-B", str(PROBES / "build.py")]
        command = [*script, *action, backend.name, str(output), *backend.path]
        done = installer.workspace.sandbox.run(command, spec, installer.workspace.clock)
        if done.code != 0:
            raise HookFailed(self._tree, done)

    def _metadata(self, wheel: Path) -> Metadata:
        if not (fields := fields_of(wheel)).get("name"):
            raise HookFailed(self._tree, Exit(0, "its wheel has no metadata"))
        declared = fields.get("requires-dist", [])

        def requires(extra: str) -> list[str]:
            found = (applies(each, self._installer.interpreter, extra) for each in declared)
            return list(filter(None, found))

        always = requires("")
        extras = {
            str(canonicalize_name(name)): tuple(r for r in requires(name) if r not in always)
            for name in fields.get("provides-extra", [])
        }
        return Metadata(canonicalize_name(fields["name"][0]), tuple(always), extras)


def fields_of(wheel: Path) -> dict[str, list[str]]:
    """Returns the fields of a wheel's metadata, with the keys in lower case."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        if not names:
            return {}
        with archive.open(min(names, key=len)) as file:
            fields = email.message_from_bytes(file.read(MOST_METADATA_BYTES))
    return {key.lower(): list(map(str, fields.get_all(key, []))) for key in set(fields)}


class HookFailed(Blocked):
    """A build failed. `is_certain` says that the project is at fault, and not this machine."""

    def __init__(self, tree: Tree, done: Exit) -> None:
        self.is_certain = bool(done.code and done.code > 0) and not _MAY_BE_LOCAL.search(
            done.output
        )
        self.said = done.last_words(2)
        super().__init__(
            f"the project does not build at {tree.commit[:12]}: {self.said}",
            "check that `pip install -e .` works in a fresh clone",
        )
