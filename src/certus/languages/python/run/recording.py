"""Builds the request that tells the probe which seeds to record, and from which tests first."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

from certus.core.change.intent import read_intent
from certus.core.evidence.search import PROMISED, Subject
from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.protocol import SeedRequest
from certus.languages.python.inputs.source import parse
from certus.languages.python.run.probe_process import lines_of

# Seeds that are kept from one recording, which bounds the size of its evidence.
MOST_SEEDS = 4000
# Files read in each round of looking for callers, since a common name is in nearly all of them.
MOST_FILES = 150
# Names looked for at once, which keeps the pattern for `git grep` small.
MOST_WORDS = 150
# Files of callers to make seeds from. Each is imported in the recording and in every worker.
MOST_CALLING_FILES = 12
# The weights of a changed name, its callers, their callers and so on. Each step away halves it.
_WEIGHTS = (8, 4, 2, 1)
_DEFINITION = re.compile(r"^( *)(?:async )?(def|class) (\w+)", re.MULTILINE)


def wanted(side: Side, request: SeedRequest, tree: Tree, sources: Sequence[str]) -> dict[str, Any]:
    """Returns the part of the probe's request that says which seeds to record."""
    subjects, intent = request.subjects, read_intent([request.intent])
    spans = [
        span for each in subjects for span in (each.changed if side == "head" else each.removed)
    ]
    names = [(each.module, name) for each in subjects for name in (each.name, *each.users) if name]
    return {
        "lines": lines_of(span for each in subjects for span in each.watched(side)),
        "seeds": {
            "spans": [(span.path, span.first, span.last) for span in spans if not span.on_import],
            "words": _words([name for _, name in names], tree, sources),
            "changed_files": request.changed_files,
            "untouched": request.untouched,
            "whole_tests": request.whole_tests,
            "subjects": list(dict.fromkeys(names)),
            "callers": _callers(subjects, tree, sources) if side == "head" else [],
            "examples": {"the intent": intent.examples, PROMISED: intent.promises},
        },
    }


def _callers(
    subjects: Sequence[Subject], tree: Tree, sources: Sequence[str]
) -> list[tuple[str, list[str]]]:
    """Returns the files that name changed code, each with its public functions that use it.

    A file with none may still hold a subclass. A match by spelling is enough, since a seed that
    does not reach the change is dropped.
    """
    old = [each.name for each in subjects if each.name and not each.new]
    called = {re.sub(r"\.__(init|new|post_init)__$", "", name).rpartition(".")[2] for name in old}
    words = sorted({name.partition(".")[0] for name in old} | called)
    words = [each for each in words if not each.startswith("__")][:MOST_WORDS]
    if not words:
        return []
    own = {span.path for each in subjects for span in each.watched("head")}
    packages = {path.rpartition("/")[0] for path in own}
    users = set(tree.grep(rf"\b({'|'.join(words)})\b", "*.py")) & set(sources)
    nearest = sorted(users, key=lambda p: (p not in own, p.rpartition("/")[0] not in packages, p))
    found = []
    for path, content in tree.read_all(nearest[:MOST_CALLING_FILES]).items():
        module = parse(content.decode("utf-8-sig", errors="replace"))
        if path in own or not _is_script(path, module):
            found.append((path, _public_users(module, called)))
    return found


def _is_script(path: str, module: ast.Module) -> bool:
    """Whether importing a module may start a program."""
    calls = [each.value for each in module.body if isinstance(each, ast.Expr)]
    names = {ast.unparse(each.func) for each in calls if isinstance(each, ast.Call)}
    starts = any(re.search(r"(main|run|setup|exit|serve\w*|start)$", each) for each in names)
    loops = any(isinstance(each, ast.While) for each in module.body)
    return starts or loops or path.endswith("__main__.py")


def _public_users(module: ast.Module, called: set[str]) -> list[str]:
    """Returns the public functions that use one of these names, perhaps through a private one."""
    scopes = [("", module.body)]
    scopes += [(f"{e.name}.", e.body) for e in module.body if isinstance(e, ast.ClassDef)]
    uses = {
        owner + node.name: {getattr(e, "id", "") or getattr(e, "attr", "") for e in ast.walk(node)}
        for owner, body in scopes
        for node in body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    private = {name for name in uses if re.search(r"(^|\.)_(?!_\w+__$)", name)}
    between = {name.rpartition(".")[2] for name in private if uses[name] & called}
    return [name for name in uses if name not in private and uses[name] & (called | between)]


def _words(names: Sequence[str], tree: Tree, sources: Sequence[str]) -> dict[str, int]:
    """Returns a weight for each changed name and its callers. The nearest weigh most.

    The weights only order the tests and examples, so a match by spelling is enough.
    """
    weights: dict[str, int] = {}
    found = {word for name in names for word in name.split(".")}
    for weight in _WEIGHTS:
        fresh = sorted(word for word in found - weights.keys() if not word.startswith("__"))
        weights |= dict.fromkeys(fresh[:MOST_WORDS], weight)
        if not fresh or weight == _WEIGHTS[-1]:
            break
        pattern = rf"\b({'|'.join(fresh[:MOST_WORDS])})\b"
        users = sorted(set(tree.grep(pattern, "*.py")) & set(sources))[:MOST_FILES]
        found = {
            word
            for content in tree.read_all(users).values()
            for word in _mentioning(content.decode(errors="replace"), re.compile(pattern))
        }
    return weights


def _mentioning(source: str, pattern: re.Pattern[str]) -> Iterator[str]:
    """Yields each definition that matches the pattern, and the top-level one that holds it."""
    definitions = list(_DEFINITION.finditer(source))
    ends = [*(each.start() for each in definitions[1:]), len(source)]
    owner = ""
    for match, end in zip(definitions, ends, strict=False):
        indent, _, name = match.groups()
        owner = owner if indent else name
        if pattern.search(source, match.end(), end):
            yield from (name, owner)
