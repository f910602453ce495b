"""Varying, judging and shrinking inputs, and splitting a change into edits. Nothing is run."""

from random import Random

import pytest

from certus.host.git import Repository, Tree
from certus.languages.javascript import syntax
from certus.languages.javascript.inputs.pool import Pool
from certus.languages.javascript.inputs.preparing import prepared
from certus.languages.javascript.inputs.sequences import vary_sequence
from certus.languages.javascript.inputs.shrinking import cuts
from certus.languages.javascript.inputs.source import Source
from certus.languages.javascript.inputs.sweep import sweep
from certus.languages.javascript.inputs.typing import Typer
from certus.languages.javascript.inputs.validity import Types
from certus.languages.javascript.inputs.values import Start, vary_call, vary_value
from certus.languages.javascript.search.edits import list_edits, without_edits

IMPORT = 'import { f } from "./index.js";\n'
SEED = (
    IMPORT
    + 'f("é\\n\\ud800", -1.5, [1, { a: null, "b c": /x/g }], (a, { b }) => b, new Map([[1, 2]]))'
)


def test_every_variant_and_cut_is_a_whole_input():
    rng, pool, programs = (
        Random(0),
        Pool((), {"base": Nothing(), "head": Nothing()}),
        [prepared(SEED)],
    )
    pool.take_from(Source(SEED))
    for _ in range(400):
        source = Source(rng.choice(programs))
        start = Start(source, Typer(source, []), pool, {"result": {"next": 1, "": 0}})
        made = [vary_value(start, rng), vary_call(start, rng), vary_sequence(start, (), rng)]
        programs += (each.program for each in made if each and len(each.program) < 600)
    programs += [*(each.program for each in sweep(start, ())), *cuts(source)]
    assert len(set(programs)) > 500
    assert [each for each in programs if not Source(each).is_whole] == []


class Nothing:
    def read_all(self, paths):
        return {}


@pytest.mark.parametrize(
    ("call", "returned", "validity"),
    [
        ('f("b", { size: 0, other: 2 })', True, "valid"),
        ('f("b", { size: 0.5 })', True, "valid"),
        ('f("b", { size: NaN })', False, "invalid"),
        ('f("b", { size: null })', True, "invalid"),
        ("f(1, {})", True, "invalid"),
        ('f("b")', True, "invalid"),
        ('f("b", { loud: 1 })', True, "guessed"),
        ('f("b", {}, 3)', True, "guessed"),
    ],
)
def test_without_types_real_calls_say_what_is_valid(call, returned, validity):
    types = Types([], ["size", "loud"])
    types.learn(Source(IMPORT + 'f("a", { size: 25 })'))
    assert types.validity(Source(IMPORT + call), returned) == validity


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ("return Math.floor(a / b);", "return Math.min(99, Math.ceil(a / b));", 2),
        ("if (a) return 1;\nreturn 2;", "log(a);\nif (a && b) return 1;\nreturn 3;", 3),
        ("a();\nb();\nreturn [1, 2];", "b();\nreturn [2, 3];", 3),
        ("return g(a);", "try {\nreturn g(a, b);\n} catch {\nreturn 0;\n}", 2),
        ("return { a: 1 };", "return { b: 2, a: 1 };", 1),
    ],
)
def test_each_edit_can_be_undone_alone_and_all_together_give_base(repo, old, new, count):
    sources = [f"export function f(a, b) {{\n{body}\n}}\n" for body in (old, new)]
    for each in sources:
        repo.commit("Write", {"index.js": each})
    repository = Repository(repo.path)
    trees = {
        s: Tree(repository, repository.commit(r)) for s, r in (("base", "HEAD~1"), ("head", "HEAD"))
    }
    edits = list_edits(trees, ["index.js"])

    def without(*undone):
        return syntax.parse("index.js", without_edits(trees, ["index.js"], undone)["index.js"])

    assert [(each.owner, without(each).has_error) for each in edits] == [("f", False)] * count
    assert syntax.hash_of(without(*edits)) == syntax.hash_of(
        syntax.parse("a.js", sources[0].encode())
    )
