"""Gathers the grounds on which a change may break one of BASE's tests: removals and rewrites."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from certus.core.change.excuses import Excuses
from certus.core.change.spans import Span
from certus.core.change.symbols import Role, Symbol
from certus.core.oracles.testing.broken_tests import Removals, Rewrites
from certus.core.values import SIDES
from certus.core.verdict.claim import Approval
from certus.host.git import Tree
from certus.stages.analysis.analyze import Analysis
from certus.stages.analysis.graph import is_version
from certus.stages.analysis.test_edits import functions_by_id

# A word in quotes, which is how code spells a setting, a header or an option.
_KEY = re.compile(r"""["']-*([A-Za-z][\w.-]{2,})["']""")


def removals(analysis: Analysis) -> Removals:
    """Returns what the oracle needs to decide whether an old test is of something that went."""
    facts, graph = analysis.facts, analysis.graph
    declared = {each.word for each in graph.gone if facts.excuse_for(each)}
    stems = {module.rpartition(".")[2] for module in graph.gone_modules}
    declared |= {stem for stem in stems if facts.intent.excuses.find("removal", stem)}
    private = {each.word for each in graph.gone} - {e.word for e in graph.gone if e.public}
    private |= {stem for stem in stems if stem.startswith("_")}
    return Removals(
        declared=tuple(sorted(declared)),
        private=tuple(sorted(private)),
        gone_with={**dict(_tests_of_reverted_commits(analysis)), **dict(_tests_of_keys(analysis))},
    )


def rewrites(analysis: Analysis, approvals: tuple[Approval, ...]) -> Rewrites:
    """Returns what the oracle needs to decide whether an old test was meant to change."""
    code: dict[str, tuple[Span, ...]] = {}
    for change in (each for group in analysis.graph.groups for each in group.changes):
        symbol = change.symbol
        # A constructor or an operator goes by the name of its class.
        name = symbol.owner if symbol.owner and symbol.short.startswith("__") else symbol.short
        # What runs on import is run by every test, and alters a result only if it was there before.
        spans = [each for each in change.spans if change.base or not each.on_import]
        if change.head and not change.incidental:
            code[name] = (*code.get(name, ()), *spans)
    excuses = analysis.facts.intent.excuses.entries
    return Rewrites(
        excuses=Excuses(entries=tuple(each for each in excuses if each.kind == "behaviour")),
        code=code,
        data={
            f.path: PurePosixPath(f.path).stem
            for f in analysis.index.having(Role.DATA, Role.CONFIG)
        },
        bumps_version=any(map(is_version, analysis.graph.changes)),
        approvals=approvals,
    )


def _altered_tests(analysis: Analysis) -> Iterator[tuple[str, Symbol]]:
    """Yields the id and BASE's version of each test function that the change edits or deletes."""
    for file in analysis.index.having(Role.TEST):
        now = functions_by_id(file.head)
        for test, symbol in functions_by_id(file.base).items():
            if not (test in now and now[test].hash == symbol.hash):
                yield test, symbol


def _tests_of_keys(analysis: Analysis) -> Iterator[tuple[str, str]]:
    """Yields each altered test that uses a key or method which is removed, and declared to be.

    Such a test need not fail for a missing name: a setting is just ignored, and a method may be
    inherited.
    """
    facts, trees = analysis.facts, analysis.services.trees
    sources = [file.path for file in analysis.index.having(Role.SOURCE)]
    if not any(each.kind == "removal" for each in facts.intent.excuses.entries):
        return
    old, new = ({k for p in sources for k in _KEY.findall(trees[side].text(p))} for side in SIDES)
    keys = {each for each in old - new if facts.intent.excuses.find("removal", each)}
    methods = {
        each.word
        for each in analysis.graph.gone
        if each.symbol.owner and not each.parameter and facts.excuse_for(each)
    }
    for test, symbol in _altered_tests(analysis) if keys or methods else ():
        lines = trees["base"].text(symbol.path).split("\n")
        text = "\n".join(line for e in symbol.statements for line in lines[e.first - 1 : e.last])
        if used := keys & set(_KEY.findall(text)) | methods & set(re.findall(r"\.(\w+)", text)):
            yield test, f"uses {min(used)}, which the change says that it removes"


def _tests_of_reverted_commits(analysis: Analysis) -> Iterator[tuple[str, str]]:
    """Yields each altered test that was added by a commit which the intent says it reverts."""
    base = analysis.services.trees["base"]
    repository = base.repository
    for named in analysis.facts.intent.reverted_commits:
        commit, parent = repository.commit(named), repository.commit(f"{named}^")
        if commit and parent and repository.is_ancestor(commit, base.commit):
            before, after = Tree(repository, parent), Tree(repository, commit)
            for test, symbol in _altered_tests(analysis):
                name = re.compile(rf"\b{re.escape(symbol.short)}\b")
                if name.search(after.text(symbol.path)) and not name.search(
                    before.text(symbol.path)
                ):
                    yield test, f"came with {commit[:12]}, which the change reverts"
