"""`constatar init`: a red-first plan that fits a repository, with prompts to fill in."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from certus.core.errors import UsageError
from certus.core.model import Role
from certus.host.git import Repository, Tree
from certus.languages.roles import TEST_FILE, Roles
from constatar.core.briefs import UNWRITTEN
from constatar.core.errors import BadUsage
from constatar.core.plan import FAMILIES, other_family


@dataclass(frozen=True)
class Tools:
    test: str
    # Passes once the tests load, though some of them fail.
    loads: str
    lists: str | None = None
    is_python: bool = False


def _tools(tree: Tree, folder: Path) -> Tools | None:
    names = [path.rpartition("/")[2] for path in tree]
    if "Cargo.toml" in tree:
        return Tools("cargo test --no-fail-fast", "cargo test --no-run", "cargo test -- --list")
    if "go.mod" in tree:
        return Tools("go test ./...", "go test -run '^$' ./...", "go test -list . ./...")
    if "package.json" in tree and not any(map(TEST_FILE.fullmatch, names)):
        locks = {
            "package-lock.json": "npm ci",
            "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
            "yarn.lock": "yarn install --frozen-lockfile",
        }
        needs = "ependencies" in tree.text("package.json")
        install = next((line for lock, line in locks.items() if lock in tree), "npm install")
        test = f"{install} && npm test" if needs else "npm test"
        return Tools(test, f"! ({test})")
    if not any(name.endswith(".py") for name in names):
        return None
    venvs = [each for each in (".venv", "venv") if (folder / each / "pyvenv.cfg").exists()]
    python = f"{venvs[0]}/bin/python" if venvs else "python3"
    if tree.grep(r"unittest|TestCase", "*.py") and not tree.grep("pytest"):
        flat = "tests/__init__.py" not in tree and any(path.startswith("tests/") for path in tree)
        test = f"{python} -m unittest{' discover -s tests' if flat else ''}"
        return Tools(test, f"! {test}", is_python=True)
    listing = f"{python} -m pytest --collect-only -q"
    return Tools(f"{python} -m pytest", listing, listing, is_python=True)


def _plan(name: str, repo: str, tools: Tools, protected: str) -> str:
    installed = [family for family in FAMILIES if shutil.which(family)]
    author = installed[-1] if installed else "claude"
    both = len(installed) == len(FAMILIES)

    def line(key: str, value: object, on: object = True) -> str:
        return f"{'' if on else '# '}{key} = {json.dumps(value, ensure_ascii=False)}"

    lines = [
        *("[meta]", line("name", name), "version = 1", line("repo", repo), ""),
        *("[[unit]]", 'name = "tests"', 'role = "test-author"', line("adapter", author)),
        *('prompt_file = "tests.md"', "", "[unit.verify]", line("oracle", [tools.loads]), ""),
        *("[[unit]]", 'name = "implement"'),
        line("adapter", other_family(author) if both else author),
        *('prompt_file = "implement.md"', "attempts = 2", "", "[unit.verify]"),
        *(line("oracle", [tools.test]), "red_first = true", 'tests_from = "tests"'),
        *(line("red_first_cmds", [tools.test]), line("protected_paths", [protected])),
        *([line("test_list_cmd", tools.lists)] if tools.lists else []),
        *(["certus = true"] if tools.is_python else []),
        line("judge", True, both),
    ]
    return "\n".join(lines) + "\n"


def write_plan(path: Path, folder: Path, force: bool) -> list[Path]:
    try:
        repository = Repository(folder)
    except UsageError as error:
        raise BadUsage(error.cause, "name a git repository with --repo") from None
    if not (head := repository.commit("HEAD")):
        raise BadUsage("the repository has no commit", "commit a starting point")
    tree = Tree(repository, head)
    if not (tools := _tools(tree, repository.folder)):
        cause = "no Python, Rust, Go or JavaScript project was found at the repository's root"
        raise BadUsage(cause, "write the plan by hand; constatar schema lists its keys")
    roles = Roles(tree)
    tests = [
        p.partition("/")[0] for p in tree if roles.folder_role(p.partition("/")[0]) is Role.TEST
    ]
    repo = os.path.relpath(repository.folder, path.parent.resolve())
    files = {
        path: _plan(repository.folder.name, repo, tools, f"{next(iter(tests), 'tests')}/"),
        path.with_name("tests.md"): (
            f"Test {UNWRITTEN}\n\nWrite tests for this behaviour, and do not implement it:\n\n"
            f"{UNWRITTEN}\n\nThe tests must load, and fail for want of that behaviour alone. They "
            f"are run with: {tools.test}\n"
        ),
        path.with_name("implement.md"): (
            f"Fix or add {UNWRITTEN}\n\n{UNWRITTEN}\n\nTests for it are in place, and fail.\n"
        ),
    }
    for each in files:
        if each.is_symlink() or (each.exists() and not force):
            raise BadUsage(
                f"{each} is already there",
                "give --force, or another place: constatar init work/plan.toml",
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    for each, content in files.items():
        each.write_text(content, encoding="utf-8")
    return list(files)
