"""Finds the code that reads a changed data file, so that the search goes through that code."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from certus.core.change.symbols import FileChange, Module, Role, Statement, Symbol
from certus.core.values import SIDES, Side, digest
from certus.host.git import Tree
from certus.languages.file_roles import Roles
from certus.languages.protocol import Project

# Pages and their assets. If the project has a running system, they are tried through that.
_PAGE = re.compile(r".*\.(html?|jinja2?|j2|css|svg|png|jpe?g|ico)")
# More words than this come from a file that was generated anew, and help no search.
MOST_WORDS = 60


def with_readers(
    files: Sequence[FileChange],
    projects: Mapping[str, Project],
    trees: Mapping[Side, Tree],
    roles: Roles,
) -> tuple[FileChange, ...]:
    """Returns the changed files, with each statement that names changed data counted as changed.

    A change to data alone is left as it is, since it has a claim of its own.
    """
    found = {each.path: each for each in files}
    if not any(each.role is Role.SOURCE and each.code_changed for each in files):
        return tuple(files)
    for data in files:
        project = projects.get(data.project) if data.project is not None else None
        if not (project and _may_be_read(data, project)):
            continue
        readers = project.language.readers
        name = _pattern_for(data.path, trees["head"], readers)
        paths = trees["head"].grep(name, *readers)
        paths = [p for p in paths if (project.role_of(p) or roles.of(p)) is Role.SOURCE]
        paths = [each for each in paths if each in trees["base"]]
        base, head = (project.index(trees[side], paths) for side in SIDES)
        for path in paths:
            unchanged = FileChange(
                path,
                Role.SOURCE,
                data.project,
                True,
                True,
                base[path],
                head[path],
                project.language,
            )
            reader = found.get(path, unchanged)
            if reader.head and (marked := _marked(reader.head, name, data.path, trees)):
                found[path] = replace(reader, head=marked)
    return tuple(found.values())


def _may_be_read(file: FileChange, project: Project) -> bool:
    """Says whether this is data that unchanged code may read, and that a search can try."""
    if file.role not in (Role.DATA, Role.CONFIG) or file.path in project.read_by_install:
        return False
    is_served = _PAGE.fullmatch(file.path) and project.may_declare_boundaries()
    return bool(project.language.readers) and file.on_base and not is_served


def _pattern_for(path: str, head: Tree, readers: Sequence[str]) -> str:
    """Returns a pattern for the file's name in a string literal.

    If no code names the file and its folder is not a package, the pattern is for the folder.
    """
    folder, name = posixpath.split(path)
    by_name = rf"""["'/]{re.escape(name)}["']"""
    is_package = posixpath.join(folder, "__init__.py") in head
    if head.grep(by_name, *readers) or is_package or not folder:
        return by_name
    return rf"""["'/]{re.escape(posixpath.basename(folder))}(/[^"']*[{{%*][^"']*|/)?["']"""


def _marked(module: Module, name: str, data: str, trees: Mapping[Side, Tree]) -> Module | None:
    """Returns the module with new hashes for the statements that match `name`, or None.

    The new hash makes the change graph count those statements as changed.
    """
    lines = trees["head"].text(module.path).split("\n")
    old, new = (trees[side].text(data) if data in trees[side] else "" for side in SIDES)
    mark = digest(new.encode(errors="replace"))
    changed_lines = set(old.splitlines()) ^ set(new.splitlines())
    words = sorted({word for line in changed_lines for word in re.findall(r"[\w.-]{1,30}", line)})

    def statement(each: Statement) -> Statement:
        reads = any(re.search(name, line) for line in lines[each.first - 1 : each.last])
        return replace(each, hash=each.hash + mark) if reads else each

    def symbol(each: Symbol) -> Symbol:
        statements = tuple(map(statement, each.statements))
        if statements == each.statements:
            return each
        data_words = (*each.data_words, *words[:MOST_WORDS])
        return replace(each, hash=each.hash + mark, statements=statements, data_words=data_words)

    symbols = {key: symbol(each) for key, each in module.symbols.items()}
    if symbols == module.symbols:
        return None
    return replace(module, hash=module.hash + mark, symbols=symbols)
