"""Installs a project's dependencies into the cache.

Only manifests and lock files are used, so that what is installed belongs to no twin.
"""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from certus.core.errors import Unresolved
from certus.core.evidence.advisories import Package
from certus.host import checkouts, credentials, toolchains
from certus.host.git import Tree
from certus.host.process import Exit
from certus.host.sandbox import SandboxSpec
from certus.host.storage.cache import cached_folder
from certus.host.workspace import Workspace
from certus.languages.file_roles import is_under
from certus.languages.javascript.packages import RUNTIME, Manifest
from certus.languages.report_suite import left_in, mask_tokens

READ_BY_INSTALL = re.compile(
    r"(.*/)?(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-(lock|workspace)\.yaml"
    r"|\.npmrc|(\.yarn/)?patches/[^/]*\.patch|[^/]*\.tgz)"
)
# The keys of package.json that decide what is installed.
_DECIDING = (
    *(*RUNTIME, "devDependencies", "peerDependenciesMeta", "dependenciesMeta", "name", "private"),
    *("workspaces", "overrides", "resolutions", "pnpm"),
)
# Errors that are the fault of the manifest, and not of the network.
_CANNOT_BE_MET = re.compile(
    r"ETARGET|ERESOLVE|EJSONPARSE|NO_MATCHING_VERSION|Couldn't find any versions|No candidates"
)
# Where pnpm and Yarn note the URLs that they fetched. npm is told not to.
_RECORDS = (
    *("yarn.lock", "node_modules/.yarn-integrity"),
    *("pnpm-lock.yaml", "node_modules/.modules.yaml", "node_modules/.pnpm/lock.yaml"),
)
_REMEDY = "install Node 20 or later, with npm"
# The major version of pnpm that writes each older version of its lock file.
_PNPM_BY_LOCK = {"5": "7", "6": "8"}


@dataclass(frozen=True)
class Node:
    """The Node that is installed on this machine."""

    program: Path
    version: str

    @classmethod
    def find(cls) -> "Node":
        said = toolchains.ask(
            "node", "-p", "process.version + ' ' + process.execPath", remedy=_REMEDY
        )
        version, _, program = said.partition(" ")
        return cls(Path(program), version)

    @property
    def folders(self) -> list[Path]:
        """What a sandbox must be able to read in order to run it."""
        return toolchains.folders_of(self.program)


@dataclass(frozen=True)
class Manager:
    """A package manager: npm, pnpm, Yarn 1 or a later Yarn ("yarn berry")."""

    name: str
    # The package that brings it, unless it comes with Node.
    package: str | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> "Manager":
        """Returns the manager that a package pins, or else the one whose lock file it has."""

        def text(name: str) -> str:
            return manifest.tree.text(posixpath.join(manifest.folder, name))

        pinned = re.match(r"(pnpm|yarn)@(\d+)[.\d]*", str(manifest.data.get("packageManager")))
        if pinned and pinned[1] == "pnpm" and int(pinned[2]) < 9:
            # Most releases of these fail on Node 20, and the last of each does not.
            return cls("pnpm", f"pnpm@{max(int(pinned[2]), 7)}")
        if pinned and (pinned[1] == "pnpm" or pinned[2] == "1"):
            return cls(pinned[1], pinned[0])
        if pinned or "__metadata:" in text("yarn.lock"):
            return cls("yarn berry", "@yarnpkg/cli-dist@4")
        if text("pnpm-lock.yaml") or text("pnpm-workspace.yaml"):
            lock = re.search(r"lockfileVersion: '?(\d)", text("pnpm-lock.yaml"))
            return cls("pnpm", f"pnpm@{_PNPM_BY_LOCK.get(lock[1] if lock else '', '10')}")
        return cls("yarn", "yarn@1") if text("yarn.lock") else cls("npm")


# Each command follows the lock file wherever that fits the manifest. It runs no install script of a
# package, since the user's index settings can be read meanwhile. `_RUN_HOOKS` runs those
# afterwards.
_INSTALL = {
    "npm": "npm install --ignore-scripts --no-audit --no-fund --include=dev",
    "pnpm": "pnpm install --ignore-scripts --ignore-pnpmfile --no-frozen-lockfile "
    "--package-import-method=copy --config.manage-package-manager-versions=false "
    '--config.engine-strict=false --store-dir="$DOWNLOADS/pnpm"',
    "yarn": "yarn install --ignore-scripts --ignore-engines --non-interactive "
    '--cache-folder="$DOWNLOADS/yarn"',
    "yarn berry": "YARN_NODE_LINKER=node-modules YARN_ENABLE_IMMUTABLE_INSTALLS=0 "
    'YARN_NPM_REGISTRY_SERVER="$YARN_REGISTRY" YARN_GLOBAL_FOLDER="$DOWNLOADS/berry" '
    "YARN_ENABLE_TELEMETRY=0 env -u YARN_REGISTRY yarn install --mode=skip-build",
}
_IGNORE_PEERS = "--legacy-peer-deps"
_RUN_HOOKS = {
    "npm": "npm rebuild",
    "pnpm": "pnpm rebuild --recursive --config.manage-package-manager-versions=false",
    "yarn": "npm rebuild",
    "yarn berry": "npm rebuild",
}


@dataclass(frozen=True)
class Installed:
    """One side's dependencies, in the cache."""

    manager: Manager
    # Has the manifests in `tree`, each with its node_modules. None if nothing is needed.
    folder: Path | None = None
    packages: Sequence[Package] = ()
    # The folder in which the package manager is installed, unless it is npm.
    tool: Path | None = None
    # npm's complaint, if it could install only by ignoring the packages' peer dependencies.
    peer_conflict: str | None = None

    @property
    def installer(self) -> str:
        """The package manager, as the verdict names it."""
        return self.manager.package or ("npm" if not self.peer_conflict else f"npm {_IGNORE_PEERS}")

    @property
    def readable(self) -> list[Path]:
        return list(filter(None, [self.folder, self.tool]))

    @property
    def programs(self) -> list[Path]:
        return [self.tool / "tree/node_modules/.bin"] if self.tool else []

    def link(self, tree: Path, folders: Sequence[str]) -> None:
        """Fills the node_modules of these folders of a checkout with links to the dependencies.

        A link to one of the project's own packages leads into that checkout.
        """
        for folder in folders if self.folder else ():
            assert self.folder
            source = self.folder / "tree"
            for entry in _entries(source / folder / "node_modules"):
                own, real = entry.relative_to(source), entry.resolve()
                inner = real.relative_to(source) if real.is_relative_to(source) else None
                is_ours = inner is not None and "node_modules" not in inner.parts
                if not os.path.lexists(tree / own):
                    link = checkouts.make_room(tree, str(own))
                    link.symlink_to(tree / inner if inner and is_ours else entry)


def _entries(modules: Path) -> Iterator[Path]:
    """Yields the packages and programs in a node_modules folder."""
    for entry in modules.iterdir() if modules.is_dir() else ():
        is_group = entry.name == ".bin" or entry.name.startswith("@")
        yield from entry.iterdir() if is_group and entry.is_dir() else [entry]


@dataclass(frozen=True)
class Installer:
    """Runs package managers in the sandbox."""

    workspace: Workspace
    node: Node

    def install(self, manifests: Sequence[Manifest], like: Installed | None = None) -> Installed:
        """Installs what these manifests need, or finds it in the cache.

        The root's manifest comes first. With no lock file of its own, the project keeps the
        versions of `like`. Peer dependencies may conflict only if those of `like` do.
        """
        root = manifests[0]
        manager = Manager.of(root)
        if root.path in root.tree and root.parsed is None:
            raise Unresolved(f"{root.path} is not valid JSON", "correct it", is_certain=True)
        if len(manifests) == 1 and not root.needs:
            return Installed(manager)
        files = _files_for_install(root.tree, root.folder, len(manifests) > 1)
        tool = self.tool(manager.package) if manager.package else None
        made = Installed(manager, tool=tool)
        lock = posixpath.join(root.folder, "package-lock.json")

        def fill(folder: Path) -> tuple[list[Package], str | None]:
            kept = left_in(like.folder / "tree", lock) if like and like.folder else None
            if kept:
                checkouts.make_room(folder, f"tree/{lock}").write_bytes(kept)
            for path, content in files.items():
                checkouts.make_room(folder, f"tree/{path}").write_bytes(content)
            conflict = self._download_despite_peers(folder, root.folder, made)
            mask_tokens(folder / "tree", [posixpath.join(root.folder, each) for each in _RECORDS])
            # Most packages work without their hooks, and the tests will show if one does not.
            self._run(_RUN_HOOKS[manager.name], folder, root.folder, made, toolchains.network())
            return _packages(folder / "tree"), conflict

        contents = {path: content.decode(errors="replace") for path, content in files.items()}
        identity = [self.node.version, manager.name, manager.package, contents, _index_settings()]
        folder, (packages, conflict) = cached_folder(
            "node", identity, self.workspace.clock, tuple[list[Package], str | None], fill
        )
        if conflict and like and not like.peer_conflict:
            raise Unresolved(conflict, "mend that, and try it with: npm install", is_certain=True)
        return Installed(manager, folder, packages, tool, conflict)

    def _download_despite_peers(self, folder: Path, cwd: str, made: Installed) -> str | None:
        """Installs the packages. Returns npm's complaint if it had to ignore peer dependencies.

        Projects from before npm 7, which began to enforce them, often install in no other way.
        """
        command = _INSTALL[made.manager.name]
        try:
            self._download(command, folder, cwd, made)
        except Unresolved as error:
            if made.manager.name != "npm" or "ERESOLVE" not in error.cause:
                raise
            self._download(f"{command} {_IGNORE_PEERS}", folder, cwd, made)
            return error.cause
        return None

    def tool(self, package: str) -> Path:
        """Installs a tool, such as a package manager, in the cache, and returns its folder."""

        def fill(folder: Path) -> None:
            checkouts.make_room(folder, "tree/package.json").write_text("{}")
            self._download(f"{_INSTALL['npm']} {package}", folder, "", Installed(Manager("npm")))

        return cached_folder("node", package, self.workspace.clock, type(None), fill)[0]

    def _download(self, command: str, folder: Path, cwd: str, made: Installed) -> None:
        """Runs an install command with the user's index settings. Raises Unresolved if it fails."""
        downloads = credentials.downloads_folder("node/downloads", self.workspace.scratch)
        env = {
            **toolchains.network(),
            **_index_settings(),
            "DOWNLOADS": str(downloads),
            "npm_config_cache": str(downloads / "npm"),
        }
        # Only Yarn needs this, and npm will not print a registry whose URL holds a token.
        if made.manager.name.startswith("yarn"):
            env["YARN_REGISTRY"] = toolchains.ask(
                "npm", "config", "get", "registry", remedy=_REMEDY
            )
        if credentials.index_has_token():
            env["npm_config_omit_lockfile_registry_resolved"] = "true"
        if (done := self._run(command, folder, cwd, made, env, downloads)).code != 0:
            lines = [e for e in done.output.splitlines() if re.search(r"(?i)err|YN0", e)]
            said = " ".join(" ".join(lines).split())[:500] or done.last_words()
            raise Unresolved(
                f"{made.manager.name} could not install the dependencies: {said}",
                f"mend that, and try it with: {command.split(' --')[0].rpartition('REGISTRY ')[2]}",
                is_certain=bool(_CANNOT_BE_MET.search(done.output)),
            )

    def _run(
        self,
        command: str,
        folder: Path,
        cwd: str,
        made: Installed,
        env: Mapping[str, str],
        *shared: Path,
    ) -> Exit:
        """Runs a shell command with the network. It may write to the tree and to `shared`."""
        spec = SandboxSpec(
            folder=self.workspace.new_folder(),
            cwd=folder / "tree" / cwd,
            readable=[*self.node.folders, *made.readable, *toolchains.files_named(env)],
            writable=[folder / "tree", *shared],
            programs=[*made.programs, self.node.program.parent],
            env={**env, "CI": "true", "NO_COLOR": "1", "YARN_IGNORE_PATH": "1"},
            network=True,
        )
        return self.workspace.sandbox.run(["/bin/sh", "-c", command], spec, self.workspace.clock)


def _index_settings() -> dict[str, str]:
    """Returns the variables that tell npm of the user's registry, and how to log in to it."""
    wanted = re.compile(r"npm_config_(registry|cafile|userconfig|offline|_auth\w*)", re.IGNORECASE)
    own = {name.lower(): value for name, value in os.environ.items() if wanted.fullmatch(name)}
    return {"npm_config_userconfig": str(Path.home() / ".npmrc"), **own}


def _files_for_install(tree: Tree, root: str, has_members: bool) -> dict[str, bytes]:
    """Returns the files that an install reads, by path.

    Manifests keep only the keys that decide an install, so that a new script or version does not
    cause another.
    """
    paths = [p for p in tree if is_under(p, root) and READ_BY_INSTALL.fullmatch(p)]
    files = tree.read_all(path for path in paths if "node_modules" not in path.split("/"))
    for path in [each for each in files if posixpath.basename(each) == "package.json"]:
        data = Manifest(tree, posixpath.dirname(path)).data
        is_used = has_members or posixpath.dirname(path) != root
        kept = (*_DECIDING, "version", "bin") if is_used else _DECIDING
        files[path] = json.dumps({key: data[key] for key in kept if key in data}).encode()
    return files


def _packages(tree: Path) -> list[Package]:
    """Returns the name and version of every package in the node_modules below a folder."""
    found = set()
    for folder, children, names in os.walk(tree):
        place = re.search(r"/node_modules/(@[^/]+/)?[^/@.][^/]*$", folder)
        if place:
            children[:] = [each for each in children if each == "node_modules"]
        if place and "package.json" in names:
            text = (left_in(Path(folder), "package.json") or b"").decode(errors="replace")
            try:
                found.add((str((data := json.loads(text))["name"]), str(data["version"])))
            except (ValueError, KeyError, TypeError):
                continue
    return [Package(name=name, version=version) for name, version in sorted(found)]
