"""Each rule rejects a plan that would otherwise pass for a proof."""

import dataclasses
import json

import pytest
from harness import FIX_MESSAGE, Repo

from certus.core.evidence import Loaded, Syntax, TestRun
from certus.core.oracles import ORACLES, judge
from certus.core.plan import Plan
from certus.core.selectors import select
from certus.stages.claims import derive
from certus.stages.frontier import select_frontier
from certus.stages.planner import VALIDATOR, Brief, make_plan


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("plans") / "repo").with_bills()
    analysis = repo.fix().commit(FIX_MESSAGE).analyze()
    return {
        each.claim.kind: make_plan(Brief(each, analysis, 60, 0, "again"), select_frontier(each))
        for each in derive(analysis)
    }


def test_the_planners_own_plans_are_valid_and_survive_storage(plans):
    assert {"fix", "nothing-else-broke", "new-tests", "boots"} <= plans.keys()
    for plan in plans.values():
        assert VALIDATOR.validate(plan) == []
        assert Plan.model_validate_json(plan.content()).hash() == plan.hash()


def refer(plan, to, path="$.passed"):
    plan["steps"][0]["references"]["only"] = {"step": to, "select": path}


@pytest.mark.parametrize(
    ("rule", "spoil"),
    [
        (1, lambda plan: plan["steps"][0].update(capability="trust-me")),
        (1, lambda plan: plan["steps"][0]["inputs"].update(trace="yes")),
        (1, lambda plan: plan["oracles"][0]["observations"].pop("head")),
        (2, lambda plan: plan.update(oracles=[])),
        (4, lambda plan: plan.update(negative_control=None)),
        (4, lambda plan: plan.update(negative_control=plan["steps"][0]["id"])),
        (5, lambda plan: refer(plan, plan["steps"][2]["id"])),
        (6, lambda plan: refer(plan, "no such step")),
        (6, lambda plan: refer(plan, plan["steps"][1]["id"], "$.pased")),
        (6, lambda plan: refer(plan, plan["steps"][1]["id"], "$.passed[?@ != 'x']")),
        (7, lambda plan: plan["frontier"].update(effects=[])),
        (8, lambda plan: plan.update(budget=0.1)),
        (9, lambda plan: plan.update(required_evidence=["screenshots"])),
    ],
)
def test_rule(plans, rule, spoil):
    plan = plans["fix"].as_json()
    spoil(plan)
    first = VALIDATOR.validate(Plan.model_validate_json(json.dumps(plan)))[0]
    assert first.rule == rule, first
    assert first.where and first.fix


def test_model_judgement_alone_is_rejected(plans):
    opinions = {
        name: dataclasses.replace(each, model_judgement=True)
        for name, each in VALIDATOR.oracles.items()
    }
    rejections = dataclasses.replace(VALIDATOR, oracles=opinions).validate(plans["fix"])
    assert [each.rule for each in rejections] == [3]


def test_reference_that_selects_nothing_is_an_error():
    run = TestRun(passed=("a", "b"))
    assert select("$.passed[1]", run) == "b"
    with pytest.raises(ValueError, match="selects nothing"):
        select("$.passed[2]", run)


def test_proof_by_a_models_judgement_alone_is_graded_judged(plans, monkeypatch):
    plan = plans["boots"]
    kinds = {"read-syntax": Syntax(), "load-modules": Loaded()}
    evidence = {step.id: kinds[step.capability] for step in plan.steps}
    for oracle, grade in zip(plan.oracles, [None, "judged"], strict=True):
        own = ORACLES[oracle.name]
        signature = dataclasses.replace(own.signature, model_judgement=True)
        monkeypatch.setitem(ORACLES, oracle.name, dataclasses.replace(own, signature=signature))
        assert judge(plan, evidence).grade == grade
