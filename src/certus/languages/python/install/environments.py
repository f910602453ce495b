"""Makes virtual environments of dependencies with uv, and caches one for each set of needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import uv

from certus.core.errors import Blocked, Unresolved
from certus.core.masking import mask_urls
from certus.host.credentials import downloads_folder
from certus.host.process import Exit
from certus.host.sandbox import SandboxSpec
from certus.host.storage.cache import cached_folder
from certus.host.storage.folders import remove
from certus.host.workspace import Workspace
from certus.languages.python.install import package_index
from certus.languages.python.install.interpreters import Interpreter
from certus.languages.python.install.requirements import name_of
from certus.languages.python.install.stand_in import StandIn, write_lines
from certus.languages.python.install.test_dependencies import Needs, applies
from certus.languages.python.install.variables import Variables

# Part of every cache key. Raise it when an environment's layout changes, to retire the old ones.
LAYOUT = 2
# Older locks leave setuptools out, and packages of their age need it for `pkg_resources`, which
# later releases lack. From version 71 it also brings a pytest plugin that old pytests cannot load.
_WITH_PKG_RESOURCES = "setuptools==70.3.0"
_NETWORK_TROUBLE = re.compile(
    r"dns error|error sending request|Request failed after|timed out|HTTP status server error"
)
_FAILED_BUILD = re.compile(r"Failed to build `([^`]+)`")
# What pytest prints when it cannot load a plugin that was written for an older pytest.
_OUTDATED_PLUGIN = re.compile(r"PluginValidationError|(from|module|named) '_?pytest[.']")
# A resolution that fails with one of these may only lack this machine's credentials, platform or
# interpreter, so the change is not certainly at fault.
_MAY_BE_LOCAL = re.compile(
    r"not found in the|40[13] |has no (usable )?wheels|[Pp]ython ?(version|[<>])"
    # The same holds where the project's own installer might have gone on.
    r"|the versions that \S+ names|uv\.toml"
)


@dataclass(frozen=True)
class _Contents:
    """What an install produced, as it is stored beside the cached environment."""

    packages: list[str]
    skipped: dict[str, str]


def _unresolved(cause: str, next_step: str) -> Unresolved:
    """Returns the error for a failed resolution, marked as certain if the project is at fault."""
    said = re.search(r"No solution found|(Couldn't|Failed to) parse", cause)
    return Unresolved(cause, next_step, bool(said) and not _MAY_BE_LOCAL.search(cause))


def installer() -> str:
    """Returns the installer's name and version."""
    return f"uv {version('uv')}"


def site_packages(venv: Path, interpreter: Interpreter) -> Path:
    return venv / "lib" / f"python{interpreter.minor}" / "site-packages"


@dataclass(frozen=True)
class Environment:
    """A cached virtual environment of dependencies, with the pins of what it holds."""

    venv: Path
    packages: tuple[str, ...]
    # Optional requirements that would not install, and why.
    skipped: dict[str, str]


@dataclass(frozen=True)
class Installer:
    """Runs uv in the sandbox to make environments for one interpreter."""

    workspace: Workspace
    interpreter: Interpreter

    def uv(
        self,
        folder: Path,
        *args: str,
        env: Mapping[str, str] | None = None,
        readable: Sequence[Path] = (),
    ) -> Exit:
        """Runs uv in `folder`. Only with index settings, `env`, does it get network and cache."""
        shared = env is not None
        program, settings = Path(uv.find_uv_bin()), package_index.for_uv()
        cache = downloads_folder("uv", self.workspace.scratch)
        own = {
            # Links would let a writable environment alter the cache.
            "UV_LINK_MODE": "copy",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_NO_PROGRESS": "1",
            # A secret that is wrapped across lines could not be found in the output and hidden.
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
            **({"UV_CACHE_DIR": str(cache)} if shared else {"UV_NO_CACHE": "1"}),
            # Otherwise uv would look for settings in the folders above.
            **({} if shared else {"UV_NO_CONFIG": "1"}),
        }
        home, env = self.workspace.new_folder(), dict(env or {})
        # A file in UV_CONFIG_FILE replaces the project's settings. Linked as the user's own
        # uv.toml, it is merged with them instead.
        if file := env.pop("UV_CONFIG_FILE", None):
            (home / "home/.config/uv").mkdir(parents=True)
            (home / "home/.config/uv/uv.toml").symlink_to(file)
        spec = SandboxSpec(
            folder=home,
            cwd=folder,
            readable=[
                program,
                *self.interpreter.folders,
                *(settings.paths if shared else ()),
                *readable,
            ],
            writable=[folder, *([cache] if shared else ())],
            env=env | own,
            network=shared,
        )
        return self.workspace.sandbox.run([str(program), *args], spec, self.workspace.clock)

    def create(self, venv: Path) -> None:
        """Creates an empty virtual environment.

        It is relocatable, so that its scripts use whichever interpreter they are copied beside.
        """
        venv.mkdir(parents=True)
        python = str(self.interpreter.executable)
        done = self.uv(venv, "venv", "--relocatable", "--no-project", "--python", python, str(venv))
        if done.code:
            raise Blocked(
                f"uv could not make an environment: {done.last_words()}", "run: certus doctor"
            )

    def resolve(
        self, needs: Needs, preferred: Sequence[str], own_names: Sequence[str], tree: Path
    ) -> list[str]:
        """Returns the versions that would be installed for what is required, without installing."""
        attempt = _Attempt(self, self.workspace.new_folder(), needs, preferred, own_names, tree)
        return attempt.resolve()

    def environment(
        self,
        needs: Needs,
        preferred: Sequence[str] = (),
        own_names: Sequence[str] = (),
        tree: Path | None = None,
    ) -> Environment:
        """Returns an environment that meets these needs, from the cache if it has one.

        `preferred` versions are kept wherever they fit. `own_names` are not installed, since the
        twin supplies them. `tree` is the checkout that holds the files which `needs` name.
        """
        identity = [
            LAYOUT,
            installer(),
            str(self.interpreter.executable),
            str(self.interpreter.version),
            Variables(self.workspace.trees["base"], None).filled(asdict(needs.in_order)),
            sorted(preferred),
            sorted(own_names),
            {k: v for k, v in package_index.for_uv().env.items() if k.startswith("UV_")},
            package_index.own_file(),
        ]

        def fill(folder: Path) -> _Contents:
            try:
                said = _Attempt(self, folder / "work", needs, preferred, own_names, tree).install()
                (folder / "work" / "venv").rename(folder / "venv")
                return said
            finally:
                remove(folder / "work")

        folder, said = cached_folder(
            "environments", identity, self.workspace.clock, _Contents, fill
        )
        return Environment(folder / "venv", tuple(said.packages), said.skipped)


@dataclass(frozen=True)
class _Attempt:
    """One resolution or install, in a working folder of its own."""

    installer: Installer
    folder: Path
    needs: Needs
    preferred: Sequence[str]
    own_names: Sequence[str]
    tree: Path | None
    # Why each pin that failed to build did. A compiler may take a minute to fail again.
    _unbuildable: dict[str, str] = field(default_factory=dict)

    def install(self) -> _Contents:
        """Installs what is required, and as much of what is optional as will install."""
        self.installer.create(self.folder / "venv")
        required, optional = self._required, list(dict.fromkeys(self.needs.optional))
        kept, skipped = [*required, *optional], dict[str, str]()
        if failure := self._sync(kept):
            if not optional or (failure := self._sync(required)):
                raise _unresolved(
                    f"the dependencies would not install: {failure}",
                    "mend that, or say what to install in a recipe: certus init",
                )
            kept = self._keep_what_installs(required, optional, skipped)
            if failure := self._sync(kept):
                raise Blocked(f"the install is not repeatable: {failure}", "run certus again")
        self._suit_pytest_to_its_plugins(kept)
        pins = self._pins()
        if self.needs.runner and self.needs.runner not in map(name_of, pins):
            pins = sorted([*pins, *self._add_runner(self.needs.runner, pins)])
        return _Contents(pins, skipped)

    def _suit_pytest_to_its_plugins(self, requirements: list[str]) -> None:
        """Goes back through pytest's major releases, while it is too new for one of its plugins.

        The project's own bounds still hold, and a locked version is left as it is.
        """
        tried = set()
        while "pytest" not in self.needs.lock.names and (major := self._too_new_pytest()):
            if major in tried:
                return  # An override holds it at this version.
            tried.add(major)
            if self._sync([*requirements, f"pytest<{major}"]):
                if failure := self._sync(requirements):
                    raise Blocked(f"pytest would not install: {failure}", "run certus again")
                return

    def _too_new_pytest(self) -> str | None:
        """Returns the major version of the installed pytest, if a plugin keeps it from starting."""
        pins = "\n".join(self._chosen())
        if not (found := re.search(r"^pytest==(\d+)", pins, re.M)) or "pytest-" not in pins:
            return None
        workspace, venv = self.installer.workspace, self.folder / "venv"
        folder = workspace.new_folder()
        readable = [venv, *self.installer.interpreter.folders]
        spec = SandboxSpec(folder=folder, cwd=venv, readable=readable, writable=[])
        command = [str(venv / "bin/python"), "-I", "-B", "-m", "pytest", "-VV"]
        done = workspace.sandbox.run(command, spec, workspace.clock)
        return found[1] if done.code and _OUTDATED_PLUGIN.search(done.output) else None

    @cached_property
    def _required(self) -> list[str]:
        """The required packages, with the runner unless the project's indexes cannot supply it."""
        needs = self.needs
        if not needs.runner:
            return needs.required
        is_closed = needs.rules.places or needs.rules.settings.get("no-index")
        is_apart = is_closed and self._compile([needs.runner], [])
        return needs.required if is_apart else [*needs.required, needs.runner]

    def _add_runner(self, runner: str, installed: Sequence[str]) -> list[str]:
        """Installs the runner from the user's indexes, and returns the pins that this added.

        What the project installed is left as it is.
        """
        own = [*self.own_names, *map(name_of, installed)]
        apart = replace(self, needs=Needs(), own_names=own)
        install = ("pip", "install", "--no-deps", "--compile-bytecode", "-r", "pins.txt")
        if failure := apart._compile([runner], []) or apart._uv(*install):
            raise Blocked(f"{runner} would not install: {failure}", "check your index settings")
        return apart._pins()

    def resolve(self) -> list[str]:
        self.installer.create(self.folder / "venv")
        if failure := self._resolve(self._required):
            raise _unresolved(failure, "correct the requirements")
        return self._pins()

    def _pins(self) -> list[str]:
        pins = map(self._variables.hidden, self._chosen())
        # A direct URL may hold a token, and these are cached and shown in the verdict.
        return list(map(mask_urls, pins))

    def _keep_what_installs(
        self, kept: list[str], doubtful: list[str], skipped: dict[str, str]
    ) -> list[str]:
        """Returns `kept` with those of `doubtful` that install, and notes the rest in `skipped`."""
        if not (failure := self._sync([*kept, *doubtful])):
            return [*kept, *doubtful]
        if len(doubtful) == 1:
            skipped[doubtful[0]] = failure
            return kept
        middle = len(doubtful) // 2
        kept = self._keep_what_installs(kept, doubtful[:middle], skipped)
        return self._keep_what_installs(kept, doubtful[middle:], skipped)

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self.installer.workspace.trees["base"], self.tree)

    @cached_property
    def _stand_in(self) -> StandIn:
        return StandIn(self.needs.rules, self._variables, self.installer.interpreter)

    def _chosen(self) -> list[str]:
        return (self.folder / "pins.txt").read_text().splitlines()

    def _sync(self, requirements: list[str]) -> str | None:
        """Resolves and installs exactly these requirements. Returns what went wrong, or None."""
        if failure := self._resolve(requirements):
            return failure
        if failure := next(filter(None, map(self._unbuildable.get, self._chosen())), None):
            return failure
        files = self._stand_in.write(self.folder, self._chosen(), are_pins=True)
        failure = self._uv(
            "pip", "sync", *files, "--compile-bytecode", "--allow-empty-requirements"
        )
        if failure and (named := _FAILED_BUILD.search(failure)):
            self._unbuildable[named[1]] = failure
        return failure

    def _resolve(self, requirements: list[str]) -> str | None:
        """Chooses versions for the requirements. Returns what went wrong, or None.

        The lock's versions are used, unless a requirement that it was not made for conflicts with
        it.
        """
        lock, rules = self.needs.lock, self.needs.rules
        if why := next(filter(None, map(self.needs.refused.get, requirements)), None):
            return why
        if not (locked := lock.constraints([*requirements, *rules.overrides])):
            return self._compile(requirements, [])
        if not (failure := self._compile(requirements, locked)):
            return None
        covered = [each for each in requirements if name_of(each) in lock.names]
        if lock.contradicted(self._in_force(requirements)):
            failure = None
        elif covered != requirements:
            failure = self._compile(covered, locked)
        if unlocked := self._compile(requirements, []):
            return unlocked
        return failure and f"the versions that {lock.path} names cannot be had: {failure}"

    def _in_force(self, requirements: list[str]) -> list[str]:
        """Returns the project's own demands on versions, once its overrides have been applied."""
        rules, interpreter = self.needs.rules, self.installer.interpreter
        overridden = set(map(name_of, rules.overrides))
        stated = [each for each in requirements if name_of(each) not in overridden]
        stated += [*rules.overrides, *rules.settings.get("constraint-dependencies", ())]
        return [e for e in [*stated, *self.needs.constraints] if applies(e, interpreter)]

    def _compile(self, requirements: list[str], locked: list[str]) -> str | None:
        """Has uv write the chosen versions to pins.txt. Returns what went wrong, or None."""
        folder, stand_in, pins = self.folder, self._stand_in, self.folder / "pins.txt"
        # uv keeps the versions that it finds in its output file, where they still fit. It seeks
        # such a version on one index alone, which may lack this interpreter's wheel.
        fixed = set(map(name_of, locked))
        kept = [
            pin for pin in (*self.needs.lock.pins, *self.preferred) if name_of(pin) not in fixed
        ]
        if self.needs.lock.path and "setuptools" not in {*fixed, *map(name_of, kept)}:
            kept.append(_WITH_PKG_RESOURCES)
        write_lines(pins, kept if requirements else [])
        if not requirements:
            return None
        wanted = self._variables.filled(requirements)
        constraints = self._variables.filled([*self.needs.constraints, *locked])
        output = ("-o", "pins.txt", "--no-header", "--no-annotate")
        if stand_in.needs_project_interface(self.needs.rules, requirements):
            stand_in.write_project(folder, wanted, constraints, self.own_names)
            if failure := self._uv("export", "--no-hashes", "--no-emit-project", *output):
                return failure
            here = (applies(pin, self.installer.interpreter) for pin in self._chosen())
            write_lines(pins, list(filter(None, here)))
            return None
        write_lines(folder / "constraints.txt", constraints)
        write_lines(folder / "own.txt", self.own_names)
        files = [*stand_in.write(folder, wanted), "-c", "constraints.txt", "--excludes", "own.txt"]
        return self._uv("pip", "compile", *files, *output)

    def _uv(self, *args: str) -> str | None:
        """Runs uv on this environment. Returns what went wrong, or None."""
        common = ("--quiet", "--python", str(self.folder / "venv"))
        env, readable = (
            self._stand_in.env,
            [*self._stand_in.readable_files, *filter(None, [self.tree])],
        )
        done = self.installer.uv(self.folder, *args, *common, env=env, readable=readable)
        if not done.code:
            return None
        failure = _summary(self._variables.hidden(done.output))
        # Skipping a package for this would cache a passing network fault as a lasting one.
        if _NETWORK_TROUBLE.search(done.output) and "Failed to build" not in done.output:
            raise Blocked(
                f"the package index could not be reached: {failure}",
                "check the network and the index settings of pip or uv",
            )
        return failure


def _summary(output: str) -> str:
    """Returns uv's output as one short line of ASCII, without its warnings."""
    text = " ".join(line for line in output.splitlines() if not line.startswith("warning:"))
    return " ".join(re.sub(r"[^\x20-\x7e]", " ", text).split())[:500]
