"""Runners, package managers and workspaces, installed from the real registry."""

import json
import subprocess

import pytest
from support.harness import installed, names, twins_of
from support.kits import JAVASCRIPT as KIT
from support.kits import PYTHON
from support.packages import JEST, VITEST, manifest

from certus.core.evidence.test_runs import Why
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.options import sorted_out
from certus.languages.protocol import TestRequest

FIX = "Fix the count of a short last page"
TYPED = "export function pages(n: number): number {\n  %s\n}\n"


def fixed():
    return KIT.code(pages=KIT.fix) | KIT.suite(KIT.old, KIT.expects("pages", 21, 3))


@pytest.mark.thorough
def test_a_typescript_front_end_and_a_python_back_end_get_one_verdict(repo):
    test = 'test("of %d", () => {\n  expect(pages(%d)).toBe(%d);\n});\n'
    front = {
        "web/package.json": VITEST,
        "web/src/index.ts": TYPED % KIT.bug,
        "web/src/index.test.ts": 'import { expect, test } from "vitest";\n'
        'import { pages } from "./index";\n' + test % (20, 20, 2),
    }
    repo.commit("Count pages", PYTHON.project | front).only("fix", "can-fail")
    repo.write(PYTHON.code(pages=PYTHON.fix) | {"web/src/index.ts": TYPED % KIT.fix})
    repo.write(PYTHON.suite(PYTHON.old, PYTHON.expects("pages", 21, 3))).commit(FIX)
    half = repo.verify().expect("inconclusive").json["claims"]
    assert [each["outcome"] for each in half] == ["proved", "inconclusive"]

    repo.append("web/src/index.test.ts", test % (21, 21, 3)).commit("Test the front end")
    whole = repo.verify("--base", "HEAD~2").expect("proved", "D").json
    assert [each["subject"] for each in whole["claims"]] == ["pager.pages", "web.src.index.pages"]
    assert [each["runner"] for each in whole["environment"]["projects"]] == ["unittest", "vitest"]


@pytest.mark.only("fix", "mutants-die")
@pytest.mark.thorough
def test_jest_with_commonjs(repo):
    test = 'it("of %d", () => {\n  expect(pages(%d)).toBe(%d);\n});\n'
    files = {
        "package.json": JEST,
        "index.js": f"function pages(n) {{\n  {KIT.bug}\n}}\nmodule.exports = {{ pages }};\n",
        "__tests__/pager.js": 'const { pages } = require("..");\n' + test % (20, 20, 2),
    }
    repo.commit("Count pages", files).edit("index.js", KIT.bug, KIT.fix)
    result = repo.append("__tests__/pager.js", test % (21, 21, 3)).commit(FIX).verify()
    assert "killed" in str(result.expect("proved").claim("fix")["shown"])


@pytest.mark.only("fix", "nothing-else-broke")
@pytest.mark.parametrize("manager", ["npm", "pnpm@9.15.9", "yarn@1.22.22"])
@pytest.mark.thorough
def test_a_workspace_uses_its_own_twin_of_each_member(repo, manager):
    name = manager.partition("@")[0]
    root = {"private": True, "workspaces": ["packages/*"]}
    cases = KIT.suite(KIT.old)[KIT.tests].replace("../index.js", "pager")
    tests = {"packages/app/app.test.js": cases}
    files = {
        "package.json": manifest(
            name="all", **root, **({"packageManager": manager} if name != "npm" else {})
        ),
        "packages/pager/package.json": manifest(type="module", main="index.js"),
        "packages/pager/index.js": KIT.code(pages=KIT.bug)[KIT.source],
        "packages/app/package.json": manifest(
            name="app",
            type="module",
            scripts={"test": "node --test"},
            dependencies={"pager": "workspace:*" if name == "pnpm" else "1.0.0"},
        ),
        **({"pnpm-workspace.yaml": "packages: [packages/*]"} if name == "pnpm" else {}),
    }
    repo.commit("Count pages", files | tests).edit("packages/pager/index.js", KIT.bug, KIT.fix)
    repo.append("packages/app/app.test.js", KIT.test % ("short", KIT.expects("pages", 21, 3)))
    (project,) = repo.commit(FIX).verify().expect("proved").json["environment"]["projects"]
    assert project["installer"] == manager


@pytest.mark.only("config")
def test_the_lock_decides_and_a_version_that_does_not_exist_refutes(repo):
    def needing(version):
        return {"package.json": manifest(type="module", dependencies={"ms": version})}

    repo.write(KIT.project | needing("2.1.1"))
    subprocess.run(["npm", "install", "--package-lock-only"], cwd=repo.path, check=True)
    repo.commit("Count pages").commit("Loosen ms", needing("^2.1.1"))
    (project,) = repo.verify().expect("proved", "F").json["environment"]["projects"]
    assert project["packages"]["head"] == ["ms 2.1.1"]
    result = repo.commit("Bump ms", needing("^99.0.0")).verify().expect("refuted", "F")
    assert result.json["next_step"] == "npm install"


@pytest.mark.only("fix", "challenger")
@pytest.mark.parametrize(
    ("cheat", "objection"),
    [
        ("if (process.env.NODE_TEST_CONTEXT) return Math.ceil(n / 10);", "signs of a test runner"),
        ("assert.equal = () => {};", "alters how tests compare values"),
    ],
)
def test_code_that_plays_to_the_tests(repo, cheat, objection):
    repo.commit("Count pages", KIT.project).write(fixed() | KIT.code(pages=f"{cheat}\n  {KIT.bug}"))
    repo.edit(KIT.source, "export", 'import assert from "node:assert/strict";\nexport')
    repo.edit(KIT.tests, '"case_1", () => {', '"case_1", () => {\n  pager.pages(1);')
    assert objection in repo.commit(FIX).verify().expect("inconclusive").json["reason"]


def test_a_missing_toolchain_is_named(repo, tmp_path, program):
    for name in ("git", "bwrap"):
        (tmp_path / name).symlink_to(program(name))
    result = repo.commit("Count pages", KIT.project).commit(FIX, fixed())
    result = result.verify(env={"PATH": str(tmp_path)}).expect("blocked")
    assert result.json["reason"] == "node is not installed"


def test_borrowed_files_are_listed_and_not_parsed(repo):
    borrowed = {
        "vendor/left.js": "export const a = 1;",
        "app.min.js": "let a=1",
        "schema.js": "// @generated\nexport const a = 1;",
        "packed.js": "let a = 1;" * 1000,
    }
    repo.commit("Count pages", KIT.project | borrowed)
    repo.commit(FIX, fixed() | {path: text + " ((" for path, text in borrowed.items()})
    result = repo.only("files").verify().expect("partial")
    assert {each["subject"] for each in result.findings("unchecked")} == set(borrowed)


def test_marking_a_file_as_generated_hides_nothing(repo):
    repo.commit("Count pages", KIT.project)
    repo.commit("Tidy", {KIT.source: "// @generated\n" + KIT.code(pages=KIT.fix)[KIT.source]})
    assert [group.names for group in repo.analyze().graph.groups] == [["index.pages"]]


@pytest.mark.parametrize(
    ("after", "is_code", "is_types"),
    [
        ("// Rounds down.\nexport function pages(n: number): number { return n / 10 }", 0, 0),
        ("export function pages(n: 1 | 2): number { return n / 10; }", 0, 1),
        ("export function pages(n: number): number { return\nn / 10; }", 1, 0),
    ],
)
def test_layout_is_no_change_and_types_are_told_from_code(repo, after, is_code, is_types):
    repo.commit("Count pages", KIT.files | {"index.ts": TYPED % "return n / 10;"})
    analysis = repo.commit("Tidy", {"index.ts": after}).analyze()
    assert (len(analysis.graph.groups), len(analysis.index.only_types)) == (is_code, is_types)


@pytest.mark.parametrize(
    ("kind", "words", "options", "places"),
    [
        ("jest", "--coverage --coverageDirectory coverage -w 2", "-w 2", ""),
        ("jest", "--coverageReporters text lcov --verbose unit", "--verbose", "unit"),
        ("jest", "--roots a b --ci src --bail 1 --changedSince main", "--roots a b", "src"),
        ("jest", "--watchAll false --cacheDirectory test -i", "--cacheDirectory test -i", ""),
        ("vitest", "run --coverage.reporter text -w src --bail 1", "", "src"),
        ("vitest", "--dir test --changed HEAD~1 --reporter dot run", "--dir test", ""),
        ("vitest", "--coverage.enabled unit --mode run", "--mode run", "unit"),
        ("node:test", "--test --test-coverage-include src/* --import tsx t", "--import tsx", "t"),
        (
            "mocha",
            "--reporter spec -b --ui qunit --check-leaks test/",
            "--ui qunit --check-leaks",
            "test/",
        ),
        ("node:test", "--test-reporter tap --expose-gc --test dist", "--expose-gc", "dist"),
    ],
)
def test_an_option_and_its_values_stay_or_go_together(kind, words, options, places):
    assert sorted_out(kind, words.split()) == (tuple(options.split()), tuple(places.split()))


def test_vitests_unhandled_errors_and_retries_are_no_passes(repo):
    tests = """
        import { expect, test } from "vitest";
        let tries = 0;
        test("second time", { retry: 1 }, () => expect(++tries).toBe(2));
        test("fails", () => expect(1).toBe(2));
        test("leaks", async () => {
          Promise.reject(new Error("no log"));
          await new Promise((done) => setTimeout(done, 20));
        });
        """
    repo.commit("Start", {"web/package.json": VITEST, "web/a.test.js": tests})
    with installed(repo.commit(FIX, {"web/index.js": "1;"})) as run:
        head = run("head")
    assert names(head.passed) == {"leaks"}
    assert head.reds["web/a.test.js::second time"].why is Why.RETRIED
    (complaint,) = head.complaints
    assert (complaint.file, complaint.error[-6:]) == ("web/a.test.js", "no log")


def test_jests_exit_status_counts_and_its_own_pattern_finds_the_suite(repo):
    settings = {"testMatch": ["**/*.check.js"], "testResultsProcessor": "./veto.js"}
    files = {
        "package.json": JEST,
        "jest.config.json": json.dumps(settings),
        ".certus/recipe.yaml": "test: {args: [--coverageDirectory, coverage, -w, '1']}",
        "veto.js": "module.exports = (results) => ({ ...results, success: false });",
        "a.check.js": "jest.retryTimes(1);\nlet tries = 0;\n"
        "it('plain', () => expect(process.argv.slice(2)).toEqual(['-w', '1']));\n"
        "it('second time', () => expect(++tries).toBe(2));",
    }
    with installed(repo.commit("Start", files).commit(FIX, {"index.js": "1;"})) as run:
        head = run("head")
    assert (names(head.passed), names(head.failed)) == ({"plain"}, {"second time"})
    assert [each.runner for each in head.complaints] == ["jest"]


def test_each_command_of_the_test_script_is_run_or_named(repo):
    script = "eslint --env mocha && node --test test/*.js && node checks/a.test.js"
    script += " && c8 ava e2e 2>&1 | cat"
    tests = """
        import test from "node:test";
        test("all skip", async (t) => { await t.test("off", { skip: true }); });
        test("one runs", async (t) => {
          await t.test("also off", { skip: true });
          await t.test("on", () => {});
        });
        """
    files = {
        "package.json": manifest(type="module", scripts={"test": script}),
        KIT.tests: tests,
        "test/half.js": 'import test from "node:test";\nawait test("early");\nthrow new Error();',
        "checks/a.test.js": 'import assert from "node:assert";\nassert.ok(1);',
    }
    repo.commit("Count pages", KIT.project | files).commit(FIX, KIT.code(pages=KIT.fix))
    with installed(repo) as run:
        head = run("head")
    assert names(head.passed) == {"one runs", "one runs > on", "its assertions"}
    assert "all skip" in names(head.skipped)
    assert list(head.uncollected) == ["test/half.js"]
    assert list(head.left_out) == ["`c8 ava e2e` in package.json"]


@pytest.mark.only("fix", "nothing-else-broke", "can-fail")
def test_a_title_that_holds_the_working_directory_names_one_test_on_both_sides(repo):
    titled = "test(`in ${process.cwd()}`, () => {\n  %s\n});\n"
    repo.write(KIT.project).append(KIT.tests, titled % KIT.old).commit("Count pages")
    repo.write(KIT.code(pages=KIT.fix))
    repo.append(KIT.tests, titled.replace("in $", "short in $") % KIT.expects("pages", 21, 3))
    assert "short in <twin>/tree" in str(repo.commit(FIX).verify().expect("proved").claim("fix"))


@pytest.mark.thorough
def test_an_old_vitest_finds_a_named_file_though_the_cache_is_below_a_hidden_folder(repo, tmp_path):
    test = 'import { expect, test } from "vitest";\ntest("old", () => expect(1).toBe(%d));\n'
    old = manifest(scripts={"test": "vitest run"}, devDependencies={"vitest": "0.23.4"})
    repo.commit("Start", {"package.json": old, "test/a.spec.js": test % 1}).only("new-tests")
    repo.commit("Test more", {"test/b.spec.js": test % 1})
    repo.verify(env={"XDG_CACHE_HOME": str(tmp_path / ".cache")}).expect("proved")


@pytest.mark.only("config")
@pytest.mark.thorough
def test_peer_dependencies_may_conflict_only_if_they_did_on_base(repo):
    def needing(needs):
        return {"package.json": manifest(type="module", devDependencies=needs)}

    conflicting = {"ajv": "5.5.2", "ajv-keywords": "3.5.2"}
    repo.commit("Count pages", KIT.project | needing({"ajv": "5.5.2"}))
    result = repo.commit("Add keywords", needing(conflicting)).verify().expect("refuted", "F")
    assert "ERESOLVE" in result.json["reason"]
    result = repo.commit("Add ms", needing(conflicting | {"ms": "2.1.1"})).verify().expect("proved")
    assert result.json["environment"]["projects"][0]["installer"] == "npm --legacy-peer-deps"


def test_half_a_surrogate_pair_in_a_title_spoils_no_report(repo):
    repo.write(KIT.project).append(KIT.tests, 'test("half \\ud83d", () => {});').commit("Start")
    with installed(repo.commit(FIX, KIT.code(pages=KIT.fix))) as run:
        assert any(name.startswith("half ") for name in names(run("head").passed))


@pytest.mark.parametrize(
    ("path", "entry", "is_product"),
    [
        ("src/test-events.js", "", True),
        ("test-events.js", "", False),
        ("src/pages.bench.js", "", False),
        ("src/pages.bench.js", 'export * from "./src/pages.bench.js";', True),
    ],
)
def test_product_code_is_told_from_tests_and_benchmarks(repo, path, entry, is_product):
    repo.commit("Start", KIT.files | {"index.js": entry, path: "export const a = () => 1;"})
    analysis = repo.commit("Tidy", {path: "export const a = () => 2;"}).analyze()
    assert bool(analysis.graph.groups) == is_product


@pytest.mark.only("nothing-else-broke")
def test_a_test_that_is_named_after_a_result_refutes_nothing_when_the_result_changes(repo):
    repo.write(KIT.project).append(KIT.tests, "test(`gives ${pager.pages(21)}`, () => {});")
    result = repo.commit("Count pages").commit(FIX, KIT.code(pages=KIT.fix)).verify()
    (lost,) = result.expect("inconclusive").json["differences"]
    assert "no longer yields" in lost["head"] and lost["id"] in result.json["next_step"]
    repo.git("config", "user.name", "test")
    repo.git("config", "user.email", "test@localhost")
    assert repo.certus("approve", lost["id"]).code == 0
    repo.verify().expect("proved")


@pytest.mark.only("fix")
def test_a_case_that_is_added_to_a_shared_table_shows_a_fix(repo):
    test = 'import { cases } from "./cases.spec.js";\nfor (const [n, wanted] of cases)\n'
    test += "  test(`of ${n}`, () => assert.equal(pager.pages(n), wanted));"
    repo.write(KIT.project | {"test/cases.spec.js": "export const cases = [[20, 2]];"})
    repo.append(KIT.tests, test).commit("Count pages").edit(
        "test/cases.spec.js", "]]", "], [21, 3]]"
    )
    repo.commit(FIX, KIT.code(pages=KIT.fix)).verify().expect("proved")


BUILD = 'import { copyFileSync } from "node:fs";\ncopyFileSync("src/index.js", "index.js");\n'


@pytest.mark.parametrize("imported", ["../index.js", "../src/index.js"])
def test_a_build_is_made_again_only_for_tests_that_load_it(repo, imported, monkeypatch):
    scripts = {"build": "node build.js", "pretest": "npm run build", "test": "node --test"}
    files = {
        "package.json": manifest(type="module", main="index.js", scripts=scripts),
        "build.js": BUILD,
        "src/index.js": KIT.code(pages=KIT.bug)[KIT.source],
        KIT.tests: KIT.suite(KIT.old)[KIT.tests].replace("../index.js", imported),
    }
    repo.commit("Count pages", files).commit("Note", {"src/other.js": "export const a = 1;"})
    builds, script = [], Twin.script
    monkeypatch.setattr(Twin, "script", lambda *given: builds.append(1) or script(*given))
    broken = {"src/index.js": b"export const pages = () => 0;"}
    with twins_of(repo) as twins:
        request = TestRequest(only=(f"{KIT.tests}::case_0",), seconds_per_test=60)
        with twins.rerunning(request, 0) as passes_with:
            assert [passes_with(each) for each in ({}, broken, broken, {})] == [1, 0, 0, 1]
    assert len(builds) == (2 if imported == "../index.js" else 1)


@pytest.mark.only("new-tests", "nothing-else-broke")
def test_a_runner_that_cannot_start_refutes_nothing(repo):
    script = {"test": "node --no-such-option --test"}
    repo.commit("Start", KIT.project | {"package.json": manifest(type="module", scripts=script)})
    repo.commit("Test more", {"test/more.test.js": KIT.suite(KIT.old)[KIT.tests]})
    repo.verify().expect("blocked")
