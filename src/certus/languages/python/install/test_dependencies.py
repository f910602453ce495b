"""Works out which packages a project needs in order to run its tests."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from certus.core.change.recipe import Install
from certus.core.errors import UsageError
from certus.host.git import Tree
from certus.languages.python.install.interpreters import Interpreter
from certus.languages.python.install.locks import Lock
from certus.languages.python.install.requirements import Listing, name_of, parsed, within
from certus.languages.python.install.sources import Rules
from certus.languages.python.manifest import PYTEST_FILES, Manifest, dig

_FOR_TESTS = r"(unit-?)?test(s|ing)?|pytest"
_FOR_DEVELOPMENT = r"dev(el|elop|elopment)?|local|ci"
_RUNTIME_FILE = re.compile(r"requirements\.txt|requirements/(base|common|main|prod(uction)?)\.txt")
_OPTIONAL_IMPORT = re.compile(
    rb"""(?:(?:importorskip|find_spec|import_module)\(\s*["']|^[ \t]+(?:import|from) )(\w+)""", re.M
)
_PLUGINS = {
    r"DJANGO_SETTINGS_MODULE|--(ds|reuse-db|no-?migrations)\b": "pytest-django",
    r"--(numprocesses|dist)\b": "pytest-xdist",
    r"--timeout\b": "pytest-timeout",
    r"--reruns\b": "pytest-rerunfailures",
    r"--benchmark-": "pytest-benchmark",
    "asyncio_mode": "pytest-asyncio",
    r"--cov\b": "pytest-cov",
}
_READ_BY_MEMBERS = ("pyproject.toml", "uv.toml", "uv.lock", "poetry.lock", "pdm.lock")
# tox's settings are not among them, since its own commands and environments are never run.
_ALWAYS_READ = (
    *(*_READ_BY_MEMBERS, *PYTEST_FILES),
    *("setup.py", "setup.cfg", "MANIFEST.in", "Pipfile", "Pipfile.lock"),
)


def _file_pattern(purpose: str) -> re.Pattern[str]:
    return re.compile(
        rf"(requirements|reqs)[-_./]({purpose})\.(txt|pip)|({purpose})[-_./]requirements\.txt"
        rf"|tests?/requirements[-_]({purpose})\.txt"
    )


@dataclass(frozen=True)
class Metadata:
    """A project's declared dependencies, from its built wheel or from its manifest."""

    name: str | None
    requires: tuple[str, ...]
    extras: Mapping[str, tuple[str, ...]]


@dataclass
class Needs:
    """All that the project contributes to an environment."""

    required: list[str] = field(default_factory=list)
    # Those that will not install are skipped.
    optional: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    rules: Rules = field(default_factory=Rules)
    lock: Lock = field(default_factory=Lock)
    # The test runner, where certus adds it. The project's indexes need not have it.
    runner: str | None = None
    # Requirements that certus cannot take from where the project says, and why.
    refused: dict[str, str] = field(default_factory=dict)
    # The digests of the repository's archives and index pages that the installer may read.
    files: dict[str, str] = field(default_factory=dict)

    @property
    def in_order(self) -> "Needs":
        """The same needs, in a form that compares equal whatever the order of the lists."""
        required, optional, constraints = (
            sorted(set(each)) for each in (self.required, self.optional, self.constraints)
        )
        return replace(self, required=required, optional=optional, constraints=constraints)


def discover_install(manifest: Manifest, extras: Collection[str], given: Install) -> Install:
    """Fills in the extras, groups and requirements files that the recipe leaves unstated.

    It takes whatever is named for tests, or failing that, whatever is named for development.
    """
    prefix = f"{manifest.root}/" if manifest.root else ""
    files = [
        path.removeprefix(prefix)
        for path in manifest.tree
        if path.startswith(prefix) and path.endswith((".txt", ".pip"))
    ]
    tox = manifest.tox
    for purpose in (_FOR_TESTS, _FOR_DEVELOPMENT):
        chosen_extras = [name for name in extras if re.fullmatch(purpose, name)]
        chosen_extras += [name for name in map(canonicalize_name, tox.extras) if name in extras]
        groups = [name for name in manifest.groups if re.fullmatch(purpose, name)]
        groups += [name for name in map(canonicalize_name, tox.groups) if name in manifest.groups]
        chosen_files = [path for path in files if _file_pattern(purpose).fullmatch(path)]
        if chosen_extras or groups or chosen_files:
            break
    chosen_files += [path for path in files if _RUNTIME_FILE.fullmatch(path)]

    def pick(stated: tuple[str, ...] | None, found: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(found)) if stated is None else stated

    return given.model_copy(
        update={
            "extras": pick(given.extras, chosen_extras),
            "groups": pick(given.groups, groups),
            "requirements": pick(given.requirements, chosen_files),
        }
    )


def workspace_groups(manifest: Manifest, given: Install) -> list[str]:
    """Returns the groups of a workspace's root that `uv sync` would install for this project."""
    if (root := manifest.workspace or (manifest if manifest.members else None)) is None:
        return []
    names = discover_install(root, (), given).groups or ()
    if given.groups is None:
        default = dig(root.pyproject, "tool", "uv").get("default-groups", ["dev"])
        names += tuple(root.groups if default == "all" else default)
    return [name for name in dict.fromkeys(map(name_of, names)) if name in root.groups]


def skipped_without(base: Tree, head: Tree, metadata: Metadata) -> list[str]:
    """Returns the extras' packages that a changed file names, and without which tests may skip.

    Those are the ones that the project imports only on a condition.
    """
    changed = {path for path in head.changed_from(base) if path.endswith(".py")}
    if not (changed and metadata.extras and (skipping := head.grep("[sS]kip", "*test*.py"))):
        return []
    modules = {
        name.decode()
        for source in head.read_all({*skipping, *changed}).values()
        for name in _OPTIONAL_IMPORT.findall(source)
    }

    def is_wanted(module: str) -> bool:
        # If the change adds a top-level import of it, installing it would hide that the product
        # then fails to import without it.
        at_top = rf"^(import|from) {module}([^[:alnum:]_]|$)"
        gained = set(head.grep(at_top, "*.py")) - set(base.grep(at_top, "*.py")) - set(skipping)
        return not gained and not changed.isdisjoint(head.grep(module, "*.py"))

    declared = dict.fromkeys(each for extra in metadata.extras.values() for each in extra)
    return [
        each
        for module in sorted(modules)
        for each in declared
        if _is_package_of(module, name_of(each)) and is_wanted(module)
    ]


def members_imported(manifest: Manifest) -> list[str]:
    """Returns the folders of the workspace's other members that this project's tests import.

    A workspace has one environment for all, so a member's tests need not declare them.
    """
    if manifest.workspace is None:
        return []
    tree, tests = manifest.tree, within(manifest.root, "*test*.py")
    others = (Manifest(tree, each) for each in manifest.workspace.members if each != manifest.root)
    return [
        each.root
        for each in others
        if each.name
        if tree.grep(rf"^ *(import|from) {each.name.replace('-', '[._]')}([^[:alnum:]_]|$)", tests)
    ]


def _is_package_of(module: str, package: str) -> bool:
    """Says whether a package is likely to bring this module, as PyYAML brings `yaml`."""
    own = re.escape(canonicalize_name(module))
    return bool(re.fullmatch(rf"(py|python-)?{own}(-?py|-python|-binary|\d)?", package))


def check_recipe(manifest: Manifest, extras: Collection[str], given: Install) -> None:
    """Raises UsageError if the recipe installs an extra, group or file that the project lacks."""
    groups = {*manifest.groups, *workspace_groups(manifest, given)}
    for kind, stated, known in (
        ("extra", map(canonicalize_name, given.extras or ()), extras),
        ("group", map(canonicalize_name, given.groups or ()), groups),
        ("file", (within(manifest.root, each) for each in given.requirements or ()), manifest.tree),
    ):
        for name in stated:
            if name not in known:
                raise UsageError(
                    f"the recipe installs the {kind} {name}, which the project does not have",
                    "correct `install` in the recipe",
                )


def listings(manifest: Manifest, metadata: Metadata, given: Install) -> tuple[Listing, Listing]:
    """Returns the requirements that must install, and those that are skipped if they will not."""
    tree, root = manifest.tree, manifest.root
    install = discover_install(manifest, metadata.extras, given)
    required, optional = Listing(), Listing()
    required.packages += [*metadata.requires, *install.packages]
    for name in install.extras or ():
        optional.packages += metadata.extras.get(canonicalize_name(name), ())
    for name in install.groups or ():
        optional.add_lines(tree, root, root, manifest.groups.get(canonicalize_name(name), ()))
    top = manifest.workspace or manifest
    for name in workspace_groups(manifest, given):
        optional.add_lines(tree, top.root, top.root, top.groups[name])
    for path in install.requirements or ():
        # A library's requirements.txt is for its developers. An application has no other list.
        essential = _RUNTIME_FILE.fullmatch(path) and not (metadata.name or metadata.requires)
        (required if essential else optional).add_file(tree, root, within(root, path))
    optional.add_lines(tree, root, root, manifest.tox.deps)
    optional.packages += _plugins_of(manifest)
    # Beside a package, a Pipfile lists what its developers install.
    if manifest.backend:
        optional.add_lines(tree, root, root, manifest.pipenv_packages)
    return required, optional


def _plugins_of(manifest: Manifest) -> list[str]:
    """Returns the plugins that pytest's settings configure, which no list need name."""
    return [name for setting, name in _PLUGINS.items() if manifest.find_in_pytest_settings(setting)]


def files_read(manifest: Manifest, given: Install) -> set[str]:
    """Returns the files that an install reads, as far as can be told without building."""
    lists = listings(manifest, Metadata(manifest.name, (), manifest.extras), given)
    always = {within(manifest.root, name) for name in _ALWAYS_READ}
    if manifest.workspace:
        always |= {within(manifest.workspace.root, name) for name in _READ_BY_MEMBERS}
    return always | {path for each in lists for path in each.files}


def applies(requirement: str, interpreter: Interpreter, extra: str = "") -> str | None:
    """Returns the requirement without its marker, or None if the marker rules it out."""
    if (found := parsed(requirement)) is None:
        return requirement
    facts = {
        "python_version": interpreter.minor,
        "python_full_version": str(interpreter.version),
        "implementation_version": str(interpreter.version),
        "extra": extra,
    }
    if found.marker and not found.marker.evaluate(facts):
        return None
    found.marker = None
    return str(found)


def holds(interpreter: Interpreter, marker: str) -> bool:
    """Whether an environment marker is true for this interpreter."""
    return applies(f"any ; {marker}", interpreter) is not None


def extras_of(requirement: str) -> list[str]:
    brackets = re.match(r"[\w.-]+\s*\[([^\]]*)\]", requirement)
    return [
        canonicalize_name(name) for name in re.findall(r"[\w.-]+", brackets[1] if brackets else "")
    ]


def share_optional(own: Needs, other: Needs) -> Needs:
    """Returns one side's needs with the other's test packages, since it runs those tests too."""
    have = {name_of(each) for each in [*own.required, *own.optional]}
    borrowed = [each for each in other.optional if name_of(each) not in have]
    # A package is not looked up by name on a side that lacks an index which it may have come from.
    if not set(other.rules.searched) <= set(own.rules.searched):
        borrowed = [each for each in borrowed if "@" in each or name_of(each) in other.rules.pinned]
    names = set(map(name_of, borrowed))
    pinned = {name: index for name, index in other.rules.pinned.items() if name in names}
    return replace(
        own,
        optional=[*own.optional, *borrowed],
        rules=replace(own.rules, pinned=pinned | own.rules.pinned),
        refused={k: why for k, why in other.refused.items() if k in borrowed} | own.refused,
        files=other.files | own.files,
    )
