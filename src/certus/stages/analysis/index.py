"""The index stage: gives each changed path a role and a project, and parses the changed code."""

from dataclasses import dataclass
from posixpath import dirname

from certus.core.change.symbols import FileChange, Language, Module, Role
from certus.core.errors import UsageError
from certus.core.values import SIDES, Side
from certus.host.budget import thread_pool
from certus.host.git import SUBMODULE, SYMLINK, Tree
from certus.languages.file_roles import Roles, is_foreign, is_under
from certus.languages.protocol import Project
from certus.languages.table import discover, owner_of
from certus.stages.analysis.data_readers import with_readers
from certus.stages.analysis.trigger import Trigger

# A changed file is parsed whole, on both sides, so its size bounds time and memory.
MOST_SOURCE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Index:
    """The changed files, and the projects of the repository."""

    files: tuple[FileChange, ...]
    # By root: the projects that own a changed file, and those that depend on such a project.
    projects: dict[str, Project]
    every_project: dict[str, Project]
    # HEAD's files whose content is in Git LFS, where no run sees it.
    lfs_pointers: frozenset[str] = frozenset()

    def having(self, *roles: Role) -> list[FileChange]:
        """Returns the changed files that have one of these roles."""
        return [file for file in self.files if file.role in roles]

    def language_of(self, project: str) -> Language | None:
        return self.every_project[project].language if project in self.every_project else None

    @property
    def only_types(self) -> list[FileChange]:
        """The source files in which nothing changed but what a type checker reads."""
        return [f for f in self.having(Role.SOURCE) if f.written_changed and not f.code_changed]

    @property
    def to_be_read(self) -> list[FileChange]:
        """The changed data and settings, which nothing checks unless a run reads them."""
        installed = {path for each in self.projects.values() for path in each.read_by_install}
        fixtures = [f for f in self.having(Role.TEST) if f.path in self.lfs_pointers]
        files = [*self.having(Role.DATA, Role.CONFIG), *fixtures]
        return [file for file in files if file.path not in installed]


def index(trigger: Trigger) -> Index:
    trees = trigger.trees
    roles = Roles([*trees["base"], *trees["head"]])
    projects = discover(trees, roles, trigger.recipe)
    owners = {path: owner_of(path, projects) for path in trees["head"].changed_from(trees["base"])}
    claimed = {
        path: (role, projects[name].language)
        for path, name in owners.items()
        if name is not None and (role := projects[name].role_of(path))
    }
    changed = {
        path: _role(path, claimed[path][0] if path in claimed else roles.of(path), trees)
        for path in owners
    }
    _refuse_huge_files([path for path, role in changed.items() if role in _PARSED_ROLES], trees)

    def parse(side: Side) -> dict[str, Module]:
        return {
            path: module
            for root, project in projects.items()
            for path, module in project.index(
                trees[side],
                [p for p, role in changed.items() if owners[p] == root and role in _PARSED_ROLES],
            ).items()
        }

    with thread_pool(2) as pool:
        base, head = pool.map(parse, SIDES)
    files = tuple(
        FileChange(
            path=path,
            role=role,
            project=owners[path],
            on_base=path in trees["base"],
            on_head=path in trees["head"],
            base=base.get(path),
            head=head.get(path),
            language=claimed[path][1] if path in claimed else None,
        )
        for path, role in changed.items()
    )
    files = with_readers(files, projects, trees, roles)
    touched = {root: project for root, project in projects.items() if root in owners.values()}
    used = [
        projects[root]
        for root in {owners[p] for p in changed if changed[p] is Role.SOURCE}
        if root is not None
    ]
    users = {root: each for root, each in projects.items() if any(map(each.uses, used))}
    # A workspace's settings and lock file lie above the members that are installed by them.
    settings = [path for path, role in changed.items() if role is Role.CONFIG]
    for root, each in projects.items():
        above = [path for path in settings if each.root and is_under(each.root, dirname(path))]
        if above and any(path in each.read_by_install for path in above):
            users[root] = each
    return Index(files, touched | users, projects, frozenset(trees["head"].lfs_pointers()))


_PARSED_ROLES = (Role.SOURCE, Role.TEST)


def _refuse_huge_files(paths: list[str], trees: dict[Side, Tree]) -> None:
    code = [path for path in paths if path.endswith(".py") or is_foreign(path)]
    for tree in trees.values():
        for path, size in tree.sizes(code).items():
            if size > MOST_SOURCE_BYTES:
                raise UsageError(
                    f"{path} is over {MOST_SOURCE_BYTES >> 20} MiB, which is the limit for code",
                    "keep its data in a file of another kind, or verify the change without it",
                )


def _role(path: str, role: Role, trees: dict[Side, Tree]) -> Role:
    """Returns the path's role, corrected if the path is a submodule or a symbolic link."""
    modes = {tree.entries[path].mode for tree in trees.values() if path in tree}
    if SUBMODULE in modes:
        return Role.CONFIG if role in (Role.TEST, Role.DOCS, Role.CONFIG) else Role.FOREIGN
    # The content of a symbolic link is a path, which cannot be read as code.
    return Role.FOREIGN if SYMLINK in modes and role is Role.SOURCE else role
