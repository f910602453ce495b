"""One small project, spelt in each language. `pages(21)` should be 3, and is 2."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Kit:
    program: str
    # Whether certus sees which statements run, and whether it searches for differences.
    traces: bool
    searches: bool
    source: str
    tests: str
    # Templates.
    function: str
    test: str
    head_of_tests: str
    comment: str
    # Bodies of a function of `n`.
    bug: str
    fix: str
    same: str
    special: str
    double: str
    # Source that makes the runner exit with an error, and fails no test.
    sour: str
    # Bodies of a test of `call`.
    equal: str
    idle: str
    files: dict[str, str] = field(default_factory=dict)

    def code(self, **bodies):
        return {self.source: "\n".join(self.function % each for each in bodies.items())}

    def suite(self, *bodies):
        tests = (self.test % (f"case_{number}", body) for number, body in enumerate(bodies))
        return {self.tests: "\n".join([self.head_of_tests, *tests])}

    def expects(self, name, given, wanted):
        return self.equal.format(name=name, given=given, wanted=wanted)

    @property
    def old(self):
        return self.expects("pages", 20, 2)

    @property
    def project(self):
        return {**self.files, **self.code(pages=self.bug), **self.suite(self.old)}


PYTHON = Kit(
    program="python3",
    traces=True,
    searches=True,
    source="pager.py",
    tests="test_pager.py",
    function="def %s(n):\n    %s\n",
    test="    def test_%s(self):\n        %s\n",
    head_of_tests="import unittest\nimport pager\nclass Pager(unittest.TestCase):",
    comment="#",
    bug="return n // 10",
    fix="return (n + 9) // 10",
    same="return divmod(n, 10)[0]",
    special="return 124 if n == 1234 else n // 10",
    double="return n * 2",
    sour="import atexit, os\natexit.register(os._exit, 1)\n",
    equal="self.assertEqual(pager.{name}({given}), {wanted})",
    idle="pager.pages(5)",
)
JAVASCRIPT = Kit(
    program="node",
    traces=True,
    searches=True,
    source="index.js",
    tests="test/pager.test.js",
    function="export function %s(n) {\n  %s\n}\n",
    test='test("%s", () => {\n  %s\n});\n',
    head_of_tests='import assert from "node:assert/strict";\nimport test from "node:test";\n'
    'import * as pager from "../index.js";\n',
    comment="//",
    bug="return Math.floor(n / 10);",
    fix="return Math.floor((n + 9) / 10);",
    same="return Math.floor(n / 5 / 2);",
    special="if (n === 1234) return 124;\n  return Math.floor(n / 10);",
    double="return n * 2;",
    sour="process.exitCode = 1;\n",
    equal="assert.equal(pager.{name}({given}), {wanted});",
    idle="pager.pages(5);",
    files={
        "package.json": json.dumps(
            {"name": "pager", "type": "module", "scripts": {"test": "node --test"}}
        )
    },
)
RUST = Kit(
    program="cargo",
    traces=False,
    searches=False,
    source="src/lib.rs",
    tests="tests/pager.rs",
    function="pub fn %s(n: u32) -> u32 {\n    %s\n}\n",
    test="#[test]\nfn %s() {\n    %s\n}\n",
    head_of_tests="",
    comment="//",
    bug="n / 10",
    fix="(n + 9) / 10",
    same="n / 5 / 2",
    special="if n == 1234 { 124 } else { n / 10 }",
    double="n * 2",
    sour="""
        extern "C" { fn _exit(code: i32) -> !; }
        extern "C" fn leave() { unsafe { _exit(1) } }
        #[used]
        #[link_section = ".fini_array"]
        static AT_EXIT: extern "C" fn() = leave;
        """,
    equal="assert_eq!(pager::{name}({given}), {wanted});",
    idle="pager::pages(5);",
    files={"Cargo.toml": '[package]\nname = "pager"\nversion = "0.1.0"\nedition = "2021"\n'},
)
SHELL = Kit(
    program="sh",
    traces=False,
    searches=False,
    source="pager.sh",
    tests="tests/cases.sh",
    function='%s() {\n    n="$1"\n    %s\n}\n',
    test="start %s\n%s\nend\n",
    head_of_tests=". ./pager.sh",
    comment="#",
    bug="echo $((n / 10))",
    fix="echo $(((n + 9) / 10))",
    same="echo $((n / 5 / 2))",
    special="echo $((n == 1234 ? 124 : n / 10))",
    double="echo $((n * 2))",
    sour="trap 'exit 1' EXIT\n",
    equal='expect "$({name} {given} 2>&1)" {wanted}',
    idle="pages 5 >/dev/null",
    files={
        ".certus/recipe.yaml": "test: {command: sh run.sh > report.xml, junit: report.xml}\n",
        "run.sh": """
            start() { echo "<testcase classname='pager' name='$1'>"; }
            end() { echo "</testcase>"; }
            expect() { [ "$1" = "$2" ] || echo "<failure message='got $1'/>"; }
            echo "<testsuite>"
            . tests/cases.sh
            echo "</testsuite>"
            """,
    },
)
KITS = {"python": PYTHON, "javascript": JAVASCRIPT, "rust": RUST, "recipe": SHELL}
