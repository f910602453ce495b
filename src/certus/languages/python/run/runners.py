"""Finds which runner a project's tests use, and the command that runs them."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from certus.core.change.recipe import Runner, Tests
from certus.host.git import Tree
from certus.languages.file_roles import TEST_FILE
from certus.languages.python.install.requirements import within
from certus.languages.python.manifest import Manifest

# The options of a tox command that choose tests. The rest are for reports and coverage.
_CHOOSING = re.compile(r"--(doctest-\S+|ds=\S+|ignore(-glob)?=\S+|deselect=\S+|import-mode=\S+)")
_NEEDS_PYTEST = r"^(async )?def test|^\s*(import|from) pytest|^class Test\w*(\((object)?\))?:"
_USUAL_NAMES = ("test_*.py", "*_test.py")
_PYTEST = ("pytest", "py.test")
# Folders with these names hold a sample site, whose manage.py does not run the project's tests.
_SHOWCASE = r"example|(demo|docs?|sample)([-_/]|app|proj|site)"


@dataclass(frozen=True)
class TestCommand:
    """How a project's tests are run: the runner, its arguments and variables, and from where."""

    runner: Runner
    # As a recipe would give them. For Django they begin with the script, or with `-m django`.
    args: tuple[str, ...]
    env: Mapping[str, str]
    folder: str
    # Patterns for the names of new files that the runner would pick up. Empty if it is told each
    # file.
    finds: tuple[str, ...] = _USUAL_NAMES

    @property
    def probe_args(self) -> list[str]:
        return ["-m", "unittest", *self.args] if self.runner == "unittest" else list(self.args)

    def for_one(self, test: str) -> str:
        """Returns what a person would type, at the repository's root, to run one test or file."""
        path, _, name = test.partition("::")
        local = posixpath.relpath(path or ".", self.folder or ".")
        dotted = ".".join(
            filter(None, [local.removesuffix(".py").replace("/", "."), *name.split("::")])
        )
        function = name.partition("[")[0]
        is_doctest = name and "::" not in name and ("." in function or not name.startswith("test"))
        if self.runner == "pytest":
            # A parametrised case may have another id next time, so its function is named.
            target = "::".join(filter(None, [local, function]))
            words = ["-m", "pytest", *(["--doctest-modules"] if is_doctest else []), target]
        elif self.runner == "doctest" or is_doctest:
            words = ["-m", "doctest", local]
        elif self.runner == "django":
            start = self.args[: self.args.index("test") + 1] if "test" in self.args else self.args
            words = [*start, *([dotted] if path else [])]
        elif path.endswith(".py") and self.args[:1] == ("discover",) and self.args[1:]:
            # Discovery from a subfolder puts that on the path, which the test may rely on.
            case = ["-k", f"*.{name.replace('::', '.')}"] if name else []
            words = ["-m", "unittest", *self.args, "-p", posixpath.basename(path), *case]
        else:
            words = ["-m", "unittest", *([dotted] if path else self.args)]
        change_folder = f"cd {shlex.quote(self.folder)} && " if self.folder else ""
        return change_folder + shlex.join(["python", *words])


def discover_command(
    manifest: Manifest, head: Tree, tests: Sequence[str], given: Tests
) -> TestCommand:
    """Returns the command that runs the tests. `given` is what the recipe says.

    `manifest` is BASE's, since a change never picks its own test command.
    """
    tree, root = manifest.tree, manifest.root
    found = _from_tox(manifest)
    settings = _settings_named(found[1]) if found and found[0] == "django" else None
    # Where tox names the settings, a manage.py belongs to some other site.
    manage = None if settings else _manage_script(tree, root)
    settings = settings or (None if manage else _settings_of_tests(manifest, tests))
    in_tox = found and found[0]
    runner = given.runner or _runner(manifest, head, tests, in_tox, bool(manage or settings))
    args: Sequence[str] = ()
    folder, env = root, dict(manifest.tox.env)
    if runner == "django" and manage:
        folder, args = posixpath.dirname(manage), ("manage.py", "test", "--noinput")
        named = re.search(r"DJANGO_SETTINGS_MODULE\W+([\w.]+)", tree.text(manage))
        settings = named and named[1]
    elif found and found[0] == runner:
        args = found[1]
    elif runner == "django":
        args = ("-m", "django", "test", "--noinput")
    elif runner == "unittest":
        args = _discovery_args(tree, root, tests)
    if runner == "django" and settings:
        env.setdefault("DJANGO_SETTINGS_MODULE", settings)
    if runner == "pytest" and not args:
        args = _unusual_names(manifest, tests)
    args = args if given.args is None else given.args
    finds = _names_found(manifest, runner, args)
    return TestCommand(runner, tuple(args), env | given.env, folder, finds)


def _names_found(manifest: Manifest, runner: Runner, args: Sequence[str]) -> tuple[str, ...]:
    """Returns patterns for the names of the files that the runner picks up by itself."""
    if runner != "pytest":
        for option, pattern in itertools.pairwise(args):
            if option in ("-p", "--pattern"):
                return (pattern,)
        is_told = runner == "unittest" and "discover" not in args
        return () if is_told and not all(a.startswith("-") for a in args) else ("test*.py",)
    places = [each for each in args if each.endswith(".py") and not each.startswith("-")]
    places = places or list(manifest.pytest_option("testpaths"))
    if places and all(each.endswith(".py") for each in places):
        return ()
    return tuple(manifest.pytest_option("python_files")) or _USUAL_NAMES


def _runner(
    manifest: Manifest, head: Tree, tests: Sequence[str], in_tox: Runner | None, is_django: bool
) -> Runner:
    """Chooses a runner from tox's commands, Django's settings, and the style of the tests."""
    if in_tox:
        return in_tox
    trees, ours = (manifest.tree, head), set(tests)
    if is_django:
        uses_plugin = manifest.tree.grep("pytest[-_]django", "*.txt", "*.toml", "*.cfg", "*.ini")
        return "pytest" if uses_plugin or manifest.pytest_settings else "django"
    if not any(path.endswith(".py") for path in tests):
        return "pytest" if manifest.pytest_settings else "doctest"
    if manifest.pytest_settings or any(path.endswith("conftest.py") for path in tests):
        return "pytest"
    if any(path in ours for tree in trees for path in tree.grep(_NEEDS_PYTEST, "*.py")):
        return "pytest"
    # pytest runs unittest's cases too, and finds them in more places, but ignores `load_tests`.
    loads = any(path in ours for path in manifest.tree.grep(r"^def load_tests", "*.py"))
    declares_pytest = manifest.tree.grep(r"\bpytest\b", "*.txt", "*.toml", "*.cfg", "*setup.py")
    named = [path for path in tests if TEST_FILE.fullmatch(posixpath.basename(path))]
    findable = all(posixpath.basename(path).startswith("test") for path in named) and (
        len({posixpath.dirname(path) for path in named}) <= 1
    )
    return "unittest" if loads or (findable and not declares_pytest) else "pytest"


def _manage_script(tree: Tree, root: str) -> str | None:
    """Returns the path of Django's manage.py, if it is in the root or one folder down."""
    for path in sorted((path for path in tree if path.endswith("manage.py")), key=len):
        inside = posixpath.relpath(path, root or ".")
        near = re.fullmatch(rf"((?!\.\.|{_SHOWCASE})[^/]+/)?manage\.py", inside)
        if near and "django" in tree.text(path):
            return path
    return None


def _settings_named(args: Sequence[str]) -> str | None:
    """Returns the module that a Django command's `--settings` names."""
    found = re.search(r"--settings[= ]([\w.]+)", " ".join(args))
    return found and found[1]


def _settings_of_tests(manifest: Manifest, tests: Sequence[str]) -> str | None:
    """Returns the settings module of a reusable Django app's tests, if they have just one."""
    named = [path for path in tests if re.search(r"settings\w*\.py$", path)]
    found = [path for path in named if "INSTALLED_APPS" in manifest.tree.text(path)]
    if len(found) != 1:
        return None
    return posixpath.relpath(found[0], manifest.root or ".").removesuffix(".py").replace("/", ".")


def _from_tox(manifest: Manifest) -> tuple[Runner, list[str]] | None:
    """Returns the runner and arguments of the first tox command that runs tests."""
    for command in manifest.tox.commands:
        for position, word in enumerate(command):
            name = posixpath.basename(word)
            rest = [each for each in command[position + 1 :] if "{" not in each]
            if name in _PYTEST:
                return "pytest", _all_of_pytest(manifest)
            if name == "unittest":
                return "unittest", rest
            if name in ("django", "django-admin") and "test" in rest:
                return "django", ["-m", "django", *rest, "--noinput"]
            if name == "manage.py" and "test" in rest:
                return "django", [word, *rest, "--noinput"]
            if name == "runtests.py" and "get_runner" in manifest.tree.text(
                within(manifest.root, word)
            ):
                return "django", [word, *rest]
    return None


def _all_of_pytest(manifest: Manifest) -> list[str]:
    """Returns the arguments of one pytest run that covers all of tox's pytest commands."""
    runs = [
        _choosing(manifest, [each for each in command[position + 1 :] if "{" not in each])
        for command in manifest.tox.commands
        for position, word in enumerate(command)
        if posixpath.basename(word) in _PYTEST
    ]
    # A command that names no path runs the whole suite, whatever the others pick out.
    runs = [(options, paths) for options, paths in runs if not paths] or runs
    shared = [each for each in runs[0][0] if all(each in options for options, _ in runs)]
    paths = dict.fromkeys(path for _, own in runs for path in own)
    return [*(word for option in shared for word in option), *paths]


def _choosing(manifest: Manifest, args: list[str]) -> tuple[list[tuple[str, ...]], list[str]]:
    """Returns the options that choose tests, each with its value, and the paths."""
    options: list[tuple[str, ...]] = []
    paths = []
    for before, arg in zip(["", *args], args, strict=False):
        path = within(manifest.root, arg)
        takes_value = re.fullmatch(r"--(cov\S*|junit-?xml|rootdir|basetemp)|-[cop]", before)
        is_path = path in manifest.tree or any(
            each.startswith(path + "/") for each in manifest.tree
        )
        if before in ("-m", "--ignore", "--deselect", "--doctest-glob"):
            options.append((before, arg))
        elif _CHOOSING.fullmatch(arg) and arg != "--doctest-glob":
            options.append((arg,))
        elif is_path and not (takes_value and "=" not in before):
            paths.append(arg)
    return options, paths


def _unusual_names(manifest: Manifest, tests: Sequence[str]) -> list[str]:
    """Returns the options that make pytest collect files such as `tests.py`, if it needs them."""
    names = {posixpath.basename(path) for path in tests if path in manifest.tree}
    if "python_files" in str(manifest.pytest_settings) or any(
        re.fullmatch(r"test_.*\.py|.*_test\.py", name) for name in names
    ):
        return []
    unusual = sorted(name for name in names - {"run_tests.py"} if TEST_FILE.fullmatch(name))
    return ["-o", f"python_files=test_*.py *_test.py {shlex.join(unusual)}"] if unusual else []


def _discovery_args(tree: Tree, root: str, tests: Sequence[str]) -> list[str]:
    """Returns the arguments with which unittest discovers the tests.

    Discovery does not enter a folder that is not a package, so it must start inside one.
    """
    folders = [posixpath.dirname(p) for p in tests if TEST_FILE.fullmatch(posixpath.basename(p))]
    top = start = posixpath.commonpath(folders) if folders else root
    while top != root and within(top, "__init__.py") in tree:
        top = posixpath.dirname(top)
    if top == root:
        return ["discover"]
    return [
        "discover",
        "-s",
        posixpath.relpath(start, root or "."),
        "-t",
        posixpath.relpath(top, root or "."),
    ]
