"""The project's own type checker, and the declarations that a package exports."""

import pytest
from support.packages import VITEST

from certus.core.evidence.inspection import TypeCheck, TypeFault, TypeRun
from certus.core.oracles.code.types import Checking, Declaring, same_declarations, type_checks

pytestmark = pytest.mark.only("types")

SOURCE = """
    export interface Url { host?: string; path: string; query: string }
    export function parse(text: string): Url {
      return { path: text, query: "" };
    }
    export function join(base: string | number, rest: string): string {
      return `${base}${rest}`;
    }
    export function size(text: string): number | undefined {
      return text.length;
    }
    """
SETTINGS = (
    '{"compilerOptions": {"strict": true, "types": [], "lib": ["es5"], "skipLibCheck": true}}'
)


@pytest.fixture
def typed(repo):
    files = {"package.json": VITEST, "tsconfig.json": SETTINGS, "index.ts": SOURCE}
    return repo.commit("Start", files)


def test_a_new_type_error_refutes(typed):
    result = typed.edit("index.ts", "): string {", "): number {").commit("Tidy").verify()
    assert "index.ts:6: TS2322" in result.expect("refuted", "E").json["reason"]
    assert result.json["next_step"] == "npx tsc --noEmit"


def test_a_declaration_that_refuses_old_code_must_be_named(typed):
    typed.edit("index.ts", "string | number", "string").edit(
        "index.ts", "number | undefined", "number"
    )
    typed.edit("index.ts", "): Url", '): Pick<Url, "path" | "query">')
    result = typed.commit("Correct some types").verify().expect("inconclusive", "E")
    marks = {each["subject"]: each["mark"] for each in result.json["differences"]}
    assert marks == {"parse": "unexplained", "join": "unexplained", "size": "listed"}
    named = "Breaking: `join` takes no number, and `parse` gives no host"
    typed.verify("--intent", named).expect("proved")


@pytest.mark.thorough
def test_a_declaration_that_takes_any_function_is_the_same_as_itself(typed):
    typed.append("index.ts", "export function call(what: Function): void { what(); }")
    typed.commit("Add call").edit("index.ts", "what: Function", "what: (Function)").commit("Tidy")
    assert typed.verify().expect("proved").json["differences"] == []


@pytest.mark.thorough
def test_every_member_of_a_large_type_is_compared(typed):
    members = " ".join(f"key{n}: number;" for n in range(300))
    typed.append(
        "index.ts", f"export interface A {{ {members} }}\nexport type B = {{ {members} }};"
    )
    typed.commit("Add keys").edit("index.ts", "interface A {", "interface A { first?: number;")
    typed.edit("index.ts", "key299: number; };", "};")
    found = typed.commit("Tidy").verify().expect("inconclusive").json["differences"]
    assert {each["subject"]: each["mark"] for each in found} == {"A": "listed", "B": "unexplained"}


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [({"failure": "no memory"}, "partial"), ({"failure": "late", "ran_out": True}, "inconclusive")],
)
def test_a_checker_that_gives_no_answer_on_base_proves_nothing(failure, outcome):
    error = TypeFault(path="index.ts", line=1, message="TS2322: no string")
    base, head = TypeRun(command="tsc", **failure), TypeRun(command="tsc", errors=(error,))
    assert type_checks(Checking(), TypeCheck(base=(base,), head=(head,))).outcome == outcome


def test_exports_that_the_compiler_could_not_describe_are_unchecked():
    types = TypeCheck(undescribed=("package.json",))
    judgement = same_declarations(Declaring(declared="change"), types)
    assert (judgement.outcome, judgement.findings[0].kind) == ("partial", "unchecked")
