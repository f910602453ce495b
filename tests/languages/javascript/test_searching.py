"""What the search finds in JavaScript, and what becomes of each difference."""

import subprocess

import pytest
from support.harness import installed, twins_of
from support.packages import JEST, MOCHA, PLAIN, VITEST

from certus.core.change.spans import Span
from certus.core.evidence.calls import FIRM
from certus.search.compare import compare

HEAD_OF_TESTS = """\
import assert from "node:assert/strict";
import test from "node:test";
import * as lib from "./index.js";
"""
# Each is what a function gives on BASE and on HEAD.
UNLIKE = [
    ("undefined", "null"),
    ("({ a: undefined })", "({})"),
    ("0", "-0"),
    ("NaN", "0"),
    ("({ a: 1, b: 2 })", "({ b: 2, a: 1 })"),
    ("[{ a: 1, b: 2 }]", "[{ b: 2, a: 1 }]"),
    ("[1, , 2]", "[1, undefined, 2]"),
    ("new Map([[1, 2]])", "new Map([[1, 3]])"),
    ("new Set([1, 2])", "new Set([2, 1])"),
    ("new Date(1)", "new Date(2)"),
    ("new Uint8Array([1])", "new Int8Array([1])"),
    ("new Box(1)", "new Box(2)"),
    ("({})", "Object.create(null)"),
    ("fail(1)", "fail(2)"),
    ("fail(new Error())", "fail(new RangeError())"),
    ("1", "Promise.resolve(1)"),
    ("wait(1)", "wait(2)"),
    ("Promise.resolve()", "new Promise(() => {})"),
    ("void 0", "void Promise.reject(new Error())"),
    ("[1].values()", "[2].values()"),
    ("(async function* () { yield 1; })()", "(async function* () { yield 2; })()"),
    ("void 0", "void (Object.prototype.admin = true)"),
    ("process.exit(0)", "process.exit(1)"),
    ("nine", "eight"),
    ("two", "three"),
    ("tools('abcdefgh')", "tools('abcxdefgh')"),
    ("tools('abcdefgh')", "tools('bacdefgh')"),
]
ALIKE = [
    ("NaN", "0 / 0"),
    ("new Box(1)", "new Box(2 - 1)"),
    (
        "[Date.now(), Math.random(), crypto.randomUUID()]",
        "[+new Date(), Math.random(), crypto.randomUUID()]",
    ),
    ("import.meta.url", "`${import.meta.url}`"),
    ("wait(1)", "Promise.resolve(1)"),
    ("eight", "nine"),
]
HELPERS = """
class Box { #held; constructor(held) { this.#held = held; } get held() { return this.#held; } }
const tools = (names) => Object.fromEntries([...names].map((name) => [name, fail]));
export const [two, three, eight, nine] = ["ab", "abc", "abcdefgh", "abcxdefgh"].map(tools);
function fail(error) { throw error; }
const wait = (value) => new Promise((done) => setTimeout(done, 60_000, value));
"""


def test_values_are_compared_as_javascript_tells_them_apart(repo):
    def module(side):
        pairs = enumerate([*UNLIKE, *ALIKE])
        return HELPERS + "".join(f"export const f{n} = () => {e[side]};\n" for n, e in pairs)

    repo.commit("Start", {"package.json": PLAIN, "index.js": module(0)})
    count = len(UNLIKE) + len(ALIKE)
    programs = [f'import {{ f{n} }} from "./index.js";\nf{n}()' for n in range(count)]
    seen = []
    with twins_of(repo.write({"index.js": module(1)})) as twins:
        for side in ("base", "head"):
            with twins.caller(
                side, {"index.js": [Span(path="index.js", first=1, last=99)]}, ()
            ) as worker:
                worker.restart(0)
                worker.send(programs, "plain", 4, False)
                seen.append(worker.receive())
    assert not {each.ending for side in seen for each in side} - {"returned", "raised"}
    differ = [any(e.weight == FIRM for e in compare(*pair)) for pair in zip(*seen, strict=True)]
    assert [pair for pair, d in zip([*UNLIKE, *ALIKE], differ, strict=True) if d] == UNLIKE


def project(repo, source, *checks):
    tests = "".join(f'test("case {n}", async () => {{ {e}; }});\n' for n, e in enumerate(checks))
    files = {"package.json": PLAIN, "index.js": source, "lib.test.js": HEAD_OF_TESTS + tests}
    return repo.commit("Start", files)


def printed(repo, snippet, revision):
    repo.git("checkout", "--quiet", revision)
    command = ["node", "--input-type=module", "-e", snippet]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, check=True)
    repo.git("checkout", "--quiet", "main")
    return done.stdout.strip()


SHOP = """
    export function ascending(numbers) {
      return [...numbers].sort((a, b) => a - b);
    }
    export function each(items, visit) {
      for (const item of items) visit(item);
    }
    export function sizeOf(options) {
      return options.size === undefined ? 10 : options.size;
    }
    export class Cursor {
      #page = 1;
      constructor(last) { this.last = last; }
      next() { if (this.#page < this.last) this.#page += 1; return this.#page; }
    }
    export function twice(n) {
      return n * 2;
    }
    """
CHECKS = (
    "assert.deepEqual(lib.ascending([3, 1, 2]), [1, 2, 3])",
    "lib.each([1, 2], (item) => {})",
    "assert.equal(lib.sizeOf({ size: 25 }), 25)",
    "assert.equal(new lib.Cursor(5).next(), 2)",
    "assert.equal(lib.twice(2), 4)",
)


@pytest.mark.only("refactor")
def test_false_refactors_are_refuted_by_snippets_that_run(repo):
    project(repo, SHOP, *CHECKS).edit("index.js", "[...numbers].sort", "numbers.sort")
    repo.edit("index.js", "item of items)", "item of new Set(items))")
    repo.edit("index.js", "=== undefined ? 10 : options.size", "|| 10")
    repo.edit("index.js", "if (this.#page < this.last) ", "").edit("index.js", "n * 2", "2 * n")
    found = repo.commit("Simplify").verify().expect("refuted", "E").json["differences"]
    by_name = {each["subject"].removeprefix("index."): each for each in found}
    assert set(by_name) == {"ascending", "each", "sizeOf", "Cursor.next"}
    for each in by_name.values():
        assert [printed(repo, each["snippet"], at) for at in ("HEAD~1", "main")] == [
            each["base"],
            each["head"],
        ]


@pytest.mark.only("refactor")
def test_agreement_proves_nothing_of_a_statement_that_shares_its_line(repo):
    source = (
        "export function f(n) {\n  if (n * 7919 % 1000003 === 949370.5) return 1;\n  return 0;\n}\n"
    )
    project(repo, source, "lib.f(1)").edit("index.js", "return 1", "return 2").commit("Simplify")
    assert "no input reached index.js:2" in repo.verify().expect("inconclusive").json["reason"]


@pytest.mark.only("refactor", "challenger")
def test_an_input_of_a_type_that_no_call_passes_refutes_nothing(repo):
    source = "export function blank(text) {\n  return text.length === 0;\n}\n"
    project(repo, source, 'lib.blank("a")').edit("index.js", "text.length === 0", 'text === ""')
    repo.commit("Simplify").verify().expect("proved", "E")


@pytest.mark.only("fix", "behaviour")
@pytest.mark.thorough
def test_a_mark_that_a_new_guard_forgets_is_a_side_effect(repo):
    source = """
        export const pathOf = (url) => url.split(/[?#]/)[0];
        export function under(url, base) {
          return url.startsWith(base) ? url : base + url;
        }
        """
    project(repo, source, 'assert.equal(lib.under("/a?b", "/a"), "/a?b")')
    guard = 'url.startsWith(base) && "/?".includes(url.charAt(base.length))'
    test = 'test("longer", () => assert.equal(lib.under("/ab", "/a"), "/a/ab"));\n'
    repo.edit("index.js", "url.startsWith(base)", guard).append("lib.test.js", test)
    result = repo.commit("Fix false prefixes").verify().expect("inconclusive")
    assert "the marks # and ? alike" in result.json["reason"]
    repo.edit("index.js", '"/?"', '"/?#"').commit("Fix it again")
    repo.verify("--base", "HEAD~2").expect("proved")


PAGES = "function pages(n) {\n  return Math.floor(n / 10);\n}\n"
RUNNERS = {
    "mocha": {
        "package.json": MOCHA,
        "index.js": f"{PAGES}exports.pages = pages;\n",
        "test/pages.js": 'const assert = require("assert");\nconst lib = require("..");\n'
        "const check = (found, wanted) => assert.equal(found, wanted);\n",
    },
    "jest": {
        "package.json": JEST,
        "jest.config.json": '{"moduleNameMapper": {"^@/(.*)$": "<rootDir>/lib/$1"}}',
        "lib/size.js": "module.exports = 10;\n",
        "index.js": f'require("@/size");\n{PAGES}module.exports = {{ pages }};\n',
        "test/pages.test.js": 'const lib = require("..");\n'
        "const check = (found, wanted) => expect(found).toBe(wanted);\n",
    },
    "vitest": {
        "package.json": VITEST,
        "vitest.config.ts": 'export default { resolve: { alias: { "~": "/lib" } } };\n',
        "lib/size.ts": "export enum Size { Page = 10 }\n",
        "index.ts": 'import "~/size";\nexport ' + PAGES.replace("(n)", "(n: number)", 1),
        "test/pages.test.ts": 'import { expect, it } from "vitest";\n'
        'import * as lib from "../index";\n'
        "const check = (found, wanted) => expect(found).toBe(wanted);\n",
    },
}


@pytest.mark.only("behaviour")
@pytest.mark.parametrize("runner", RUNNERS)
def test_a_second_edit_is_found_and_one_pin_gets_it_accepted(repo, runner):
    *_, source, tests = RUNNERS[runner]
    case = 'it("of %d", () => check(lib.pages(%d), %d));\n'
    repo.write(RUNNERS[runner]).append(tests, case % (20, 20, 2)).commit("Count pages")
    repo.edit(source, "Math.floor(n / 10)", "Math.min(99, Math.ceil(n / 10))")
    result = repo.append(tests, case % (21, 21, 3)).commit("Fix a short last page").verify()
    assert "no test needs that" in result.expect("inconclusive", "D").json["reason"]
    assert repo.certus("pin").code == 0
    if runner == "mocha":  # It starts the quickest, and a pin is judged alike under all three.
        found = repo.verify("--base", "HEAD~1").expect("proved").json["differences"]
        assert {each["mark"] for each in found} == {"shown", "pinned"}
        return
    with installed(repo) as run:
        head = run("head")
    assert any("test_pinned_pages" in each for each in head.passed) and not head.exit_code


@pytest.mark.only("refactor")
def test_typescript_is_searched_by_its_types_and_under_its_dom(repo, tmp_path):
    source = """
        import { label } from "@lib/label";

        export function badge(text: string, options: { loud?: boolean } = {}): void {
          document.body.innerHTML = options.loud ? label(text).toUpperCase() : label(text);
        }
        export function rank(size: "small" | "large"): number {
          return size === "small" ? 1 : 2;
        }
        """
    files = {
        "package.json": VITEST,
        "tsconfig.json": '{ /* Note. */ "compilerOptions": {"paths": {"@lib/*": ["./lib/*"]}}}',
        "lib/label.ts": "export const label = (text: string) => `[${text}]`;",
        "index.ts": source,
    }
    repo.commit("Start", files).edit("index.ts", '"small" ? 1 : 2', '"large" ? 2 : 1')
    repo.edit("index.ts", "label(text).toUpperCase()", "label(text)").commit("Simplify")
    found = repo.verify("--emit-tests", tmp_path).expect("refuted").json["differences"]
    assert {each["subject"] for each in found} == {"index.badge"}
    assert "loud: true" in found[0]["call"]
    assert "innerHTML" in (tmp_path / "test_differences.test.mjs").read_text()


@pytest.mark.only("refactor")
def test_a_constant_is_searched_through_a_namespace_that_the_entry_point_offers(repo):
    checks = "const SIZE = /^\\d+(px|em)$/;\nconst matches = (text) => SIZE.test(text);\n"
    checks += "export const isSize = (text) => [text].some(matches);"
    repo.write({"checks.js": checks})
    project(repo, 'export * as checks from "./checks.js";', 'assert.ok(lib.checks.isSize("12px"))')
    repo.edit("checks.js", "(px|em)$", "(px|em)").commit("Simplify")
    assert "isSize(" in repo.verify().expect("refuted", "E").json["reason"]


@pytest.mark.only("refactor")
def test_a_pattern_that_takes_one_more_mark_is_told_from_the_old(repo):
    source = "export const slug = (title) => title.split(/[^a-zA-Z0-9]+/).join('-');\n"
    project(repo, source, 'lib.slug("two pens")').edit("index.js", "[^a-zA-Z0-9]", "\\W")
    repo.commit("Simplify").verify().expect("refuted", "E")


@pytest.mark.only("interface")
def test_a_rest_parameter_takes_the_arguments_that_had_names(repo):
    project(repo, "export const join = (first, ...rest) => [first, ...rest].join();")
    repo.commit("Simplify", {"index.js": "export const join = (...all) => all.join();"})
    repo.verify().expect("proved")
