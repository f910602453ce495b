"""Rust, and languages that a recipe runs."""

import pytest
from support.harness import installed, names
from support.kits import RUST, SHELL

FIX = "Fix the count of a short last page"


def inline(body, *tests, **others):
    cases = "".join(RUST.test % (f"case_{n}", each) for n, each in enumerate(tests))
    module = f"#[cfg(test)]\nmod tests {{\n{cases.replace('pager::', 'super::')}}}\n"
    return {RUST.source: RUST.code(pages=body, **others)[RUST.source] + module}


@pytest.fixture
def crate(repo, program):
    program("cargo")
    return repo.commit("Count pages", RUST.files | inline(RUST.bug, RUST.old))


def test_inline_tests_run_against_the_other_sides_code(crate):
    crate.commit(FIX, inline(RUST.fix, RUST.old, RUST.expects("pages", 21, 3)))
    assert "case_1" in crate.verify().expect("partial", "D").claim("fix")["shown"][0]
    crate.commit(FIX, inline(RUST.double))
    result = crate.verify()
    assert "case_0 passes on BASE and not on HEAD" in result.expect("refuted").json["reason"]


def test_a_change_to_inline_tests_alone_is_of_tests(crate):
    crate.commit("Test more", inline(RUST.bug, RUST.old, RUST.expects("pages", 30, 3)))
    assert crate.verify().expect("proved", "G").claim("tests")["grade"] == "fair"


@pytest.mark.only("boots")
def test_head_that_does_not_compile_is_refuted(crate):
    crate.commit(FIX, inline('"three"', RUST.old))
    assert "mismatched types" in crate.verify().expect("refuted").json["reason"]


@pytest.mark.only("fix", "needed", "steady")
def test_a_change_cannot_ride_on_anothers_test(crate):
    other = {"src/other.rs": RUST.function % ("twice", RUST.double)}
    crate.write(other).append(RUST.source, "pub mod other;").commit("Add twice")
    crate.write(inline(RUST.fix, RUST.old, RUST.expects("pages", 21, 3)))
    crate.append(RUST.source, "pub mod other;").edit("src/other.rs", "2\n", "3\n")
    result = crate.commit(FIX).verify().expect("inconclusive")
    assert "without the change to src/other.rs" in result.json["reason"]


def test_all_that_cargo_test_runs_or_compiles_is_read(crate):
    crate.append("Cargo.toml", '[[test]]\nname = "known"\nharness = false\n')
    files = {
        "tests/known.rs": "fn main() {\n    assert_eq!(pager::pages(21), 2);\n}\n",
        "examples/show.rs": "fn main() {\n    pager::twice(1);\n}\n",
    }
    crate.commit("Check more", files | inline(RUST.bug, RUST.old, twice=RUST.double))
    with installed(crate.commit(FIX, inline(RUST.fix, RUST.old))) as run:
        base, head = run("base"), run("head")
    assert (names(base.passed), base.exit_code) == ({"case_0", "known"}, 0)
    assert (names(head.passed), list(head.uncollected)) == ({"case_0"}, ["examples/show.rs"])
    assert head.reds["tests/known.rs::known"].command == "cargo test --workspace --test known"


@pytest.mark.only("nothing-else-broke")
@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("true", "it left no report"),
        ("echo '<testsuite' > report.xml", "is not JUnit XML"),
        ("echo '<testsuite/>' > report.xml", "holds no test"),
        ("no-such-runner", "needs a program that is not installed"),
    ],
)
def test_a_command_that_reports_nothing_passes_nothing(repo, command, reason):
    stale = {"report.xml": "<testsuite><testcase name='old'/></testsuite>"}
    recipe = {".certus/recipe.yaml": f'test: {{command: "{command}", junit: report.xml}}'}
    repo.commit("Count pages", SHELL.project | stale | recipe)
    result = repo.commit(FIX, SHELL.code(pages=SHELL.fix)).verify()
    assert reason in result.expect("blocked").json["reason"]


def test_a_command_needs_its_report(repo):
    repo.commit("Count pages", SHELL.project | {".certus/recipe.yaml": "test: {command: make}"})
    result = repo.commit(FIX, SHELL.code(pages=SHELL.fix)).verify()
    assert (result.code, "give both" in result.err) == (2, True)
