"""Chooses the attack on a proof, and plans those on supplied plans and on differences."""

import json
import re
from collections.abc import Callable, Collection

from certus.capabilities import CAPABILITIES
from certus.capabilities.supplied import read_differences, recheck_command
from certus.core.attacks import ATTACKS, commands, model_reading
from certus.core.change.symbols import Role
from certus.core.oracles import SIGNATURES
from certus.core.plans.commands import Command, Equals, Program
from certus.core.plans.expand_steps import filled
from certus.core.plans.plan import Plan
from certus.core.plans.selectors import select
from certus.core.plans.validator import Validator, controlled
from certus.core.verdict.claim import ClaimKind, Outcome
from certus.stages.analysis.analyze import Analysis
from certus.stages.challenge import by_reading
from certus.stages.challenge.by_running import (
    CHALLENGERS,
    MOST_FOR_A_STATEMENT,
    MOST_MUTANTS,
    seek_special_casing,
)
from certus.stages.challenge.proof import Proof
from certus.stages.planning.claim_state import OWN, ClaimState
from certus.stages.planning.draft import Draft, as_plan
from certus.stages.planning.test_steps import step, take

CHALLENGE_VALIDATOR = Validator(
    capabilities={name: each.signature for name, each in CAPABILITIES.items()},
    oracles={name: each.signature for name, each in ATTACKS.items()},
)
# Differences that a model is asked to read. This limit and the next keep its prompt short.
MOST_READ = 10
# Characters that are shown of each call and of each result.
MOST_CHARACTERS = 400

Attack = Callable[[Proof], Draft | None]


def attack_on(state: ClaimState, analysis: Analysis, has_model: bool) -> Attack | None:
    """Returns the function that drafts the attack on a proved claim, or None if it has none."""
    scoped = state.scoped
    if state.plan is None or state.judgement.outcome is not Outcome.PROVED:
        return None
    is_of_a_search = scoped.claim.kind in (ClaimKind.REFACTOR, ClaimKind.BEHAVIOUR)
    if not (scoped.can_replay or is_of_a_search):
        return by_reading.CHALLENGERS.get(scoped.claim.kind)
    if state.planner != OWN:
        return _of_command if controlled(state.plan, SIGNATURES) and scoped.group else None
    if scoped.claim.kind is ClaimKind.BEHAVIOUR:
        is_fix = analysis.is_meant_as_fix(scoped.group) and analysis.facts.intent.text
        return _of_diff if has_model and is_fix and state.judgement.differences else None
    return CHALLENGERS.get(scoped.claim.kind)


def make_challenge(attack: Attack, proof: Proof, wanted: Collection[str]) -> Plan | None:
    """Plans those parts of an attack whose oracles are `wanted`."""
    draft = attack(proof)
    draft = draft and draft.narrowed_to(wanted)
    return as_plan(proof.plan_inputs, proof.plan.frontier, draft) if draft else None


def _of_command(proof: Proof) -> Draft:
    """Drafts the attack on a plan from elsewhere: does its command really test the change?"""
    plan, plan_inputs, oracle = proof.plan, proof.plan_inputs, controlled(proof.plan, SIGNATURES)[0]
    analysis, group = plan_inputs.analysis, proof.search.group
    (observation,) = (each for each in plan.observations if each.id == oracle.observations["head"])
    (source,) = (filled(each, plan.fixtures) for each in plan.steps if each.id == observation.step)
    # Both sides get the inputs that HEAD got, so no earlier step can tell the command its side.
    from_earlier_steps = {
        name: select(each.select, proof.evidence[each.step or ""])
        for name, each in source.references.items()
    }
    command = Command.model_validate_json(json.dumps({**source.inputs, **from_earlier_steps}))
    seen = select(observation.select, proof.evidence[source.id])
    asked = (
        Program(source=str(oracle.parameters["source"]))
        if oracle.name == "program"
        else Equals(expected=seen)
    )

    units = analysis.services.boundaries.whole(group.project).units
    driven = {n: units[n].span for n in command.drives if n in units and units[n].callable}
    cut = [units[each.artifact] for each in plan.frontier.exclusions if each.artifact in units]
    targets = plan_inputs.scoped.spans or group.spans
    draft = Draft()
    listing = proof.listing(draft, targets, MOST_MUTANTS, MOST_FOR_A_STATEMENT)
    excluded = {each.name: each.span for each in cut if each.callable}
    inputs = recheck_command.Inputs(
        command=command,
        select=observation.select,
        oracle=asked,
        watch=(*targets, *driven.values(), *excluded.values()),
        changed_paths=tuple(each.path for each in analysis.index.having(Role.SOURCE)),
    )
    recheck = step(f"scrutinising the plan of {proof.name}", "scrutinise-command", "both", inputs)
    parameters = commands.Parameters(
        targets=targets,
        driven=driven,
        excluded=excluded,
        new=plan_inputs.scoped.new,
        added_names=analysis.graph.added_words,
        words=tuple(
            sorted(set(re.findall(r"\w+", " ".join([*command.argv, *command.files.values()]))))
        ),
    )
    draft.ask("earned", parameters, {"seen": recheck.taking(mutants=take(listing, "mutants"))})
    return seek_special_casing(proof, draft, listing, recheck)


def _of_diff(proof: Proof) -> Draft:
    """Drafts the step in which a model reads whether the intent explains each difference."""
    differences = tuple(
        f"{call} gives {base} on BASE, and {head} on HEAD"
        for each in proof.judgement.differences[:MOST_READ]
        for call, base, head in [[t[:MOST_CHARACTERS] for t in (each.call, each.base, each.head)]]
    )
    intent = proof.plan_inputs.analysis.facts.intent.text
    inputs = read_differences.Inputs(intent=intent, differences=differences)
    reading = step(f"reading the differences of {proof.name}", "read-differences", "head", inputs)
    parameters = model_reading.Parameters(differences=differences)
    return Draft().ask("explained", parameters, {"reading": reading})
