"""Plans from elsewhere, run for real: `--plan`, `certus plan`, `certus replay` and the schemas."""

import json
from pathlib import Path

import jsonschema
import pytest
from support.harness import BUG, FIX, FIX_MESSAGE, NO_FIX, Repo
from support.plans import ADDS_UP, SHOW, plan_of, saved

from certus.core.plans.commands import IMPORTS
from certus.host.budget import Clock
from certus.host.sandbox import Sandbox
from certus.host.workspace import Workspace
from certus.languages.python.run.commands import run_oracle
from certus.surfaces.schemas import schema_of

pytestmark = [pytest.mark.any_runner, pytest.mark.usefixtures("full_isolation")]


def verify(repo, *plans):
    files = [saved(plan, repo.path.parent / f"plan{n}.json") for n, plan in enumerate(plans)]
    return repo.verify(*(word for file in files for word in ("--plan", file)))


def further(id, plan):
    return {**plan, "claim": {"id": id, "kind": "fix", "subject": "bills.split", "statement": id}}


def by_id(result):
    return {claim["id"]: claim for claim in result.json["claims"]}


def test_a_plan_proves_a_fix_that_has_no_test_and_can_be_checked_and_replayed(bills):
    bills.edit("bills.py", BUG, FIX).commit(FIX_MESSAGE)
    result = verify(bills, plan_of()).expect("proved", "D")
    fix = result.claim("fix")
    assert (fix["planner"], fix["grade"]) == ("supplied", "fair")
    assert "[333, 333, 334] on HEAD" in fix["reason"]
    assert {"behaviour", "nothing-else-broke", "boots"} <= by_id(result).keys()
    assert bills.certus("check").code == 0
    stored = json.loads(bills.certus("plan", "show", "fix", "--run", "latest").out)
    assert stored["fixtures"] == plan_of()["fixtures"]
    replayed = bills.certus("replay")
    assert replayed.code == 0 and "fix: proved, as before" in replayed.out


@pytest.mark.only("fix", "behaviour")
def test_a_plan_does_not_account_for_a_second_edit(bills):
    bills.edit("bills.py", BUG, FIX).edit("bills.py", "> 50", "> 40").commit(FIX_MESSAGE)
    result = verify(bills, plan_of()).expect("inconclusive")
    assert result.claim("fix")["outcome"] == "proved"
    assert result.json["differences"][0]["mark"] == "unexplained"


@pytest.mark.only("fix", "earned")
def test_plans_that_validate_and_still_prove_nothing(bills):
    bills.edit("bills.py", BUG, NO_FIX).append("bills.py", "def _mended():\n    return True\n")
    bills.commit(FIX_MESSAGE)

    def showing(value, first="bills.split(1000, 3)"):
        script = f"import bills, json\n{first}\nprint(json.dumps({{'shares': {value}}}))"
        return plan_of(script)

    fakes = {
        "text of the source": showing("[1000 * ('people * [' in open(bills.__file__).read())]"),
        "none of the changed statements": showing("[1000 * hasattr(bills, '_mended')]", ""),
        "however the changed code is broken": showing("[1000 * hasattr(bills, '_men' + 'ded')]"),
        "looks at _mended": showing("[1000 * hasattr(bills, '_mended')]"),
        "only lacks a name": showing("[1000]", "bills.split(1000, 3), bills._mended()"),
        "asserts": showing("[1000]", "bills.split(9, 3)\nassert hasattr(bills, '_mended')"),
        "holds on BASE too": plan_of(source="def holds(shares):\n    return True"),
        "not the declared output": plan_of("print('ok')"),
        "Read-only file system": showing("[1000]", "open(bills.__file__, 'a')"),
        "not True or False": plan_of(source="def holds(shares):\n    return 'yes'"),
    }
    result = verify(bills, *(further(name, plan) for name, plan in fakes.items()))
    for name in fakes:
        claim = by_id(result.expect("inconclusive"))[name]
        assert claim["outcome"] == "inconclusive" and name in claim["reason"], claim


@pytest.mark.only("fix", "general")
@pytest.mark.thorough
def test_a_plan_cannot_hide_a_special_cased_input(bills):
    cheat = f"if (cents, people) == (1000, 3):\n        return [333, 333, 334]\n    {BUG}"
    bills.edit("bills.py", BUG, cheat).commit(FIX_MESSAGE)
    roundabout = SHOW.replace("{'shares': split(1000, 3)}", "dict(shares=split(1000, 3), more=1)")
    assert (
        "special-cased"
        in verify(bills, plan_of(roundabout)).expect("inconclusive").claim("fix")["reason"]
    )


@pytest.mark.only("fix", "nothing-else-broke", "earned", "general")
@pytest.mark.thorough
def test_a_plan_adds_to_the_claims_and_replaces_none(bills):
    bills.edit("bills.py", BUG, "return [cents] + [0] * (people - 1)").commit(FIX_MESSAGE)
    chained = plan_of(SHOW.replace("split(1000, 3)", "split(sum(json.loads(input())), 3)"))
    chained["steps"] += [{**plan_of()["steps"][1], "id": "first", "references": {}}]
    chained["steps"][2]["inputs"]["files"] = {"show.py": SHOW}
    for step in chained["steps"][:2]:
        step["references"]["stdin"] = {"step": "first", "select": "$.output.shares"}
    chained["oracles"][0].update(name="equals", parameters={"expected": [333, 333, 334]})
    claims = by_id(verify(bills, plan_of(), chained).expect("refuted"))
    assert claims["fix"]["outcome"] == "proved", claims["fix"]
    assert claims["nothing-else-broke"]["outcome"] == "refuted"
    assert claims["fix-plan"]["outcome"] == "refuted"
    assert "[1000, 0, 0] on HEAD" in claims["fix-plan"]["reason"]


@pytest.fixture
def workspace(tmp_path):
    return Workspace({}, Sandbox.detect(), Clock(60), tmp_path, lambda event: None)


def test_an_oracle_program_has_every_import_that_it_is_promised(workspace):
    source = f"import {', '.join(IMPORTS)}\n{ADDS_UP}"
    assert [run_oracle(workspace, source, each).holds for each in ([1000], [999])] == [True, False]


def test_an_oracle_program_that_gets_past_the_allowlist_still_learns_nothing(workspace, tmp_path):
    (secret := tmp_path / "claim").write_text("fix on HEAD")
    prying = f"""
import json
def holds(observed):
    load = json.codecs.sys.modules["builtins"].__import__
    os, sys = load("os"), load("sys")
    told = load("io").open(sys.argv[1]).read()
    return (
        not os.path.exists({str(secret)!r})
        and not os.path.exists({__file__!r})
        and [name for _, name in load("socket").if_nameindex()] == ["lo"]
        and sorted(json.loads(told)) == ["imports", "observed", "source"]
        and not [name for name in os.environ if name.startswith("CERTUS")]
    )
"""
    answer = run_oracle(workspace, prying, 1)
    assert answer.holds, answer
    assert "may not import os" in run_oracle(workspace, "__import__('os')", 1).remark


@pytest.fixture(scope="module")
def untested(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("untested") / "repo").with_bills()
    return repo.edit("bills.py", BUG, FIX).commit(FIX_MESSAGE)


def test_every_rejection_has_its_line_and_nothing_runs(untested, tmp_path):
    plan = plan_of(drives="bills.splt")
    plan["observations"][1]["select"] = "$.output.share"
    file = saved(plan, tmp_path / "plan.json")
    lines = file.read_text().splitlines()
    rejections = untested.certus("plan", "validate", file, "--json").json["rejections"]
    assert [each["rule"] for each in rejections if each["rule"] != 4] == [
        6,
        "entry-point",
        "entry-point",
    ]
    assert all('"inputs"' in lines[each["line"] - 1] for each in rejections[-2:])
    refused = untested.verify("--plan", file)
    assert (refused.code, refused.out) == (2, "")
    assert "did you mean bills.split?" in refused.err and "did you mean shares?" in refused.err


def test_every_fault_of_form_has_its_line(untested, tmp_path):
    text = "claim: {id: fix}\nsteps:\n  - id: a\n    capabilty: run-command\n    side: hed\n"
    (file := tmp_path / "plan.yaml").write_text(text)
    said = untested.certus("plan", "validate", file).err
    assert f"{file}:4: unknown key steps.0.capabilty; did you mean capability?" in said
    assert f"{file}:5: " in said and "did you mean head?" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# " + "x" * 600_000, "larger than 512 KiB"),
        ("fixtures: " + "[" * 5000, "nested more than"),
        ("fixtures: &a [1]\nsteps: *a", "aliases"),
        ("fixtures: {big: 99999999999999999999999}", "at most 15 digits"),
    ],
    ids=["large", "deep", "alias", "number"],
)
def test_unreasonable_plan_is_refused(untested, tmp_path, text, cause):
    (file := tmp_path / "plan.yaml").write_text(text)
    result = untested.certus("plan", "validate", file)
    assert result.code == 2 and cause in result.err


def test_show_and_diff(untested, tmp_path):
    assert "frontier function: bills.split" in untested.certus("plan", "show").out
    shown = untested.certus("plan", "show", "fix").json
    jsonschema.validate(shown, schema_of("plan"))
    old = saved(shown, tmp_path / "old.json")
    shown["steps"].reverse()
    assert untested.certus("plan", "diff", old, saved(shown, tmp_path / "new.json")).code == 0
    differs = untested.certus(
        "plan", "diff", old, saved({**shown, "budget": 5}, tmp_path / "new.json")
    )
    assert (differs.code, differs.out) == (1, "- budget: 1800.0\n+ budget: 5.0\n")


@pytest.mark.parametrize("name", ["plan", "policy", "recipe"])
def test_published_schema_is_current(name):
    """To renew one: certus schema NAME > schemas/NAME.json"""
    published = json.loads(
        Path(__file__).parents[2].joinpath("schemas", f"{name}.json").read_text()
    )
    jsonschema.Draft202012Validator.check_schema(published)
    assert published == schema_of(name)


def test_the_schema_knows_commands_and_oracles():
    jsonschema.validate(plan := plan_of(), schema_of("plan"))
    plan["steps"][0]["inputs"]["output"] = {"shares": "list"}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(plan, schema_of("plan"))
