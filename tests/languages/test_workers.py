"""What the worker of every language with a search must do. See core/evidence/calls.py."""

import json
from dataclasses import dataclass

import pytest
from support.harness import twins_of
from support.kits import KITS

from certus.core.change.spans import Span
from certus.core.evidence.calls import OUT_OF_STACK, PARTLY, place
from certus.search.compare import RESULT, compare, tree_of


@dataclass(frozen=True)
class Spelling:
    # Its second to fourth lines are the body of `sign`.
    source: str
    importing: str
    altering: str


SPELLINGS = {
    "python": Spelling(
        """
        def sign(n):
            if n < 0:
                return -1
            return 1
        import os, random, time
        CALLS = []
        def count(): return CALLS.append(1) or len(CALLS)
        def refuse(): raise ValueError("no")
        def crash(): return None.size
        def spin():
            while True: pass
        def die(): os.abort()
        def dive(): return dive()
        def chance(): return [time.time(), random.random()]
        def shout(): print("hi")
        def grow(items): items.append(1)
        """,
        "from pager import %s",
        "given = []\ngrow(given)",
    ),
    "javascript": Spelling(
        """
        export function sign(n) {
          if (n < 0)
            return -1;
          return 1;
        }
        let calls = 0;
        export const count = () => ++calls;
        export function refuse() { throw new TypeError("no"); }
        export const crash = () => null.size;
        export function spin() { for (;;); }
        export const die = () => process.abort();
        export const dive = () => dive() + 1;
        export const chance = () => [Date.now(), Math.random()];
        export const shout = () => console.log("hi");
        export function grow(items) { items.push(1); }
        """,
        'import { %s } from "./index.js";',
        "const given = [];\ngrow(given)",
    ),
}


def test_every_language_with_a_search_is_held_to_it():
    assert {name for name, kit in KITS.items() if kit.searches} == set(SPELLINGS)


@pytest.mark.parametrize("language", SPELLINGS)
def test_a_worker_follows_the_protocol(repo, program, language):
    kit, own = KITS[language], SPELLINGS[language]
    program(kit.program)
    repo.commit("Start", kit.project | {kit.source: own.source})
    repo.append(kit.source, f"{kit.comment} More.\n")
    watch = {kit.source: [Span(path=kit.source, first=2, last=4)]}
    with twins_of(repo) as twins, twins.caller("base", watch, ()) as base:

        def run(*calls, mode="plain", alone=False):
            names = (each.rpartition("\n")[2].partition("(")[0] for each in calls)
            programs = [f"{own.importing % n}\n{e}" for n, e in zip(names, calls, strict=True)]
            base.send(programs, mode, 1, alone)
            return base.receive()

        def results(*calls, **how):
            return [tree_of(each)[RESULT[0]] for each in run(*calls, **how)]

        base.restart(0)
        calls = ("refuse()", "crash()", "spin()", "absent()", "die()", "dive()", "sign(1)")
        seen = run(*calls)
        endings = ["raised", "crashed", "hung", "missing", "died", "crashed", "returned"]
        assert [each.ending for each in seen] == endings
        assert seen[-2].error == OUT_OF_STACK

        for call, lines in (("sign(-1)", {2, 3}), ("sign(1)", {2, 4})):
            arcs = [place(arc) for arc in run(call)[0].arcs]
            assert {(file, line) for file, line, before in arcs if before < PARTLY} >= {
                (0, each) for each in lines
            }
            assert not {line for _, line, _ in arcs} & {3, 4} - lines

        assert results("count()", "count()") == ["1", "2"]
        assert results("count()", "count()", alone=True) == ["1", "1"]

        (first,) = run("chance()")
        base.restart(1)
        assert not compare(first, *run("chance()"))

        shouted, grown = map(tree_of, run("shout()", own.altering))
        assert (shouted[" output"], grown[" $given"]) == ("hi\n", "[1]")
        assert tree_of(*run("sign(-5)", mode="show"))["text"] == "-1"
        assert json.loads(run("sign(1)", mode="examine")[0].study)

        base.rewrite({kit.source: (repo.path / kit.source).read_bytes().replace(b"-1", b"-2")})
        base.restart(0)
        assert results("sign(-1)") == ["-2"]
