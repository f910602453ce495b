"""The nine rules that a plan must pass before anything runs, whoever wrote it."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from pydantic import JsonValue, ValidationError

from certus.core.claim import ClaimKind
from certus.core.plan import OracleSignature, Plan, Signature
from certus.core.selectors import field_of
from certus.core.values import Value, listed

_NEED_A_CONTROL = (ClaimKind.FIX, ClaimKind.FEATURE, ClaimKind.REMOVAL)


class Rejection(Value):
    rule: int
    where: str
    problem: str
    fix: str


@dataclass(frozen=True)
class Validator:
    capabilities: Mapping[str, Signature]
    oracles: Mapping[str, OracleSignature]

    def validate(self, plan: Plan) -> list[Rejection]:
        rules = (
            self._fit,
            self._has_oracle,
            self._not_only_judgement,
            self._has_control,
            self._acyclic,
            self._nothing_dangles,
            self._effects,
            self._cost,
            self._evidence,
        )
        return [
            Rejection(rule=number, where=where, problem=problem, fix=fix)
            for number, rule in enumerate(rules, 1)
            for where, problem, fix in rule(plan)
        ]

    def _known(self, plan: Plan) -> dict[str, Signature]:
        return {
            step.id: self.capabilities[step.capability]
            for step in plan.steps
            if step.capability in self.capabilities
        }

    def _fit(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        for step in plan.steps:
            signature = self.capabilities.get(step.capability)
            if signature is None:
                known = ", ".join(sorted(self.capabilities))
                yield step.id, f"unknown capability {step.capability}", f"use one of {known}"
                continue
            if (step.side == "both") != signature.on_both:
                sides = "both" if signature.on_both else "base or head"
                yield step.id, f"it cannot run on {step.side}", f"give {sides} as its side"
            fix = f"its inputs are {', '.join(signature.inputs.model_fields)}"
            for problem in _misfits(signature.inputs, step.inputs, step.references):
                yield step.id, problem, fix
        for oracle in plan.oracles:
            expected = self.oracles.get(oracle.name)
            if expected is None:
                yield oracle.name, "unknown oracle", f"use one of {', '.join(sorted(self.oracles))}"
                continue
            fix = f"its parameters are {', '.join(expected.parameters.model_fields)}"
            for problem in _misfits(expected.parameters, oracle.parameters, ()):
                yield oracle.name, problem, fix
            for role in sorted((expected.needs.keys() ^ oracle.observations) - expected.optional):
                fix = f"it observes {', '.join(expected.needs)}"
                yield oracle.name, f"observation {role} is missing or unknown", fix

    def _has_oracle(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        if not plan.oracles:
            yield "oracles", "nothing decides the claim", "add an oracle over an observation"

    def _not_only_judgement(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        known = [self.oracles[each.name] for each in plan.oracles if each.name in self.oracles]
        if known and all(oracle.model_judgement for oracle in known):
            yield "oracles", "only a model's judgement decides", "add an oracle that computes"

    def _has_control(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        if plan.claim.kind not in _NEED_A_CONTROL:
            return
        on_base = {step.id for step in plan.steps if step.side != "head"}
        if plan.negative_control not in on_base & _consumed(plan):
            problem = f"a {plan.claim.kind} needs a step on BASE that an oracle reads"
            yield "negative_control", problem, "run the deciding step on BASE too, and name it here"

    def _acyclic(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        graph = {step.id: [each.step for each in step.references.values()] for step in plan.steps}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1]
            yield cycle[0], f"a cycle: {' -> '.join(cycle)}", "drop one of these references"

    def _nothing_dangles(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        steps = Counter(step.id for step in plan.steps)
        observations = Counter(observation.id for observation in plan.observations)
        for name, count in [*steps.items(), *observations.items()]:
            if count > 1:
                yield name, "the id is used twice", "give each its own id"
        name_a_step = f"name one of {listed(steps, 8)}"
        known = self._known(plan)
        for step in plan.steps:
            for name, reference in step.references.items():
                if reference.step not in steps:
                    yield step.id, f"no step is called {reference.step}", name_a_step
                elif reference.step in known and step.id in known:
                    source, target = known[reference.step].evidence, known[step.id].inputs
                    if problem := _mismatch(reference.select, source, name, target):
                        yield step.id, problem, f"select from {', '.join(source.model_fields)}"
        for observation in plan.observations:
            if observation.step not in steps:
                yield observation.id, f"no step is called {observation.step}", name_a_step
        for oracle in plan.oracles:
            for name in oracle.observations.values():
                if name not in observations:
                    yield oracle.name, f"no observation is called {name}", "declare it"

    def _effects(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        for step, signature in self._known(plan).items():
            if beyond := sorted(signature.effects - set(plan.frontier.effects)):
                problem = f"the frontier does not allow {', '.join(beyond)}"
                yield step, problem, "use a capability that stays inside the frontier"

    def _cost(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        cost = sum(signature.seconds for signature in self._known(plan).values())
        if cost > plan.budget:
            problem = f"it needs at least {cost:g} s and has {plan.budget:g} s"
            yield "budget", problem, "raise --budget"

    def _evidence(self, plan: Plan) -> Iterator[tuple[str, str, str]]:
        known = self._known(plan)
        produced = {kind for signature in known.values() for kind in signature.yields}
        for kind in plan.required_evidence:
            if kind not in produced:
                yield "required_evidence", f"no step produces {kind}", "add a step that does"
        step_of = {observation.id: observation.step for observation in plan.observations}
        for oracle in plan.oracles:
            needs = self.oracles[oracle.name].needs if oracle.name in self.oracles else {}
            for role, name in oracle.observations.items():
                source = known.get(step_of.get(name, ""))
                if source and role in needs and source.evidence is not needs[role]:
                    problem = f"{role} must be a {needs[role].__name__}, and {name} is not"
                    yield oracle.name, problem, "observe a step that produces one"


def _consumed(plan: Plan) -> set[str]:
    read = {name for oracle in plan.oracles for name in oracle.observations.values()}
    return {observation.step for observation in plan.observations if observation.id in read}


def _misfits(
    model: type[Value], given: Mapping[str, JsonValue], referenced: Collection[str]
) -> Iterator[str]:
    for name in referenced:
        if name not in model.model_fields:
            yield f"{name}: no such input"
        elif name in given:
            yield f"{name}: given both as a value and by reference"
    try:
        model.model_validate_json(json.dumps(given))
    except ValidationError as error:
        for fault in error.errors():
            if not (fault["type"] == "missing" and fault["loc"][0] in referenced):
                yield f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


def _mismatch(path: str, source: type[Value], name: str, target: type[Value]) -> str | None:
    try:
        field, whole = field_of(path)
    except ValueError as error:
        return str(error)
    if field not in source.model_fields:
        return f"{path} selects nothing: a {source.__name__} has no {field}"
    if whole and name in target.model_fields:
        found, wanted = source.model_fields[field].annotation, target.model_fields[name].annotation
        if found is None or wanted not in (found, found | None):
            return f"{path} does not fit the input {name}"
    return None
