"""Oracles: pure functions from evidence to a judgement, and the table that names them."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from certus.core.evidence.advisories import Advisories
from certus.core.evidence.inspection import Inspection, TypeCheck
from certus.core.evidence.migration import Migrated
from certus.core.evidence.search import Search
from certus.core.evidence.system_run import Drive
from certus.core.evidence.test_runs import Loaded, Stopped, Syntax, TestRun
from certus.core.oracles.code import (
    advisories,
    config,
    differences,
    files,
    interface,
    modules,
    outputs,
    side_effects,
    types,
)
from certus.core.oracles.system import code_when_served, conformance, migration, still_serves
from certus.core.oracles.testing import dropped_tests, new_tests, red_then_green, regression
from certus.core.plans.commands import Answer, CommandRun, Equals, Program, Question
from certus.core.plans.expand_steps import asking_id
from certus.core.plans.plan import OracleSignature, Plan
from certus.core.plans.validator import deciding
from certus.core.values import Value, listed
from certus.core.verdict.claim import Judgement, Outcome, Retry, fold

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Entry(Generic[_Answer]):
    """An oracle or an attack: its function, and what the validator knows of it."""

    decide: Callable[..., _Answer]
    signature: OracleSignature


def entry(
    decide: Callable[..., _Answer],
    parameters: type[Value],
    optional: tuple[str, ...] = (),
    **needs: type[Value],
) -> Entry[_Answer]:
    """Builds a row of `ORACLES` or `ATTACKS`.

    `needs` gives the type of evidence for each role, which is the name of an argument of `decide`.
    A plan may leave out the `optional` roles.
    """
    return Entry(decide, OracleSignature(parameters, needs, frozenset(optional)))


def _of_outputs(
    decide: Callable[..., Judgement], parameters: type[Value], asks: str | None = None
) -> Entry[Judgement]:
    """Builds the row of an oracle that sees only what was selected of a command's output."""
    predicate = decide is not outputs.same
    signature = OracleSignature(
        parameters,
        {"head": CommandRun, "base": CommandRun},
        optional=frozenset(["base"] if predicate else []),
        model_judgement=parameters is Question,
        blind=True,
        predicate=predicate,
        asks=asks,
    )
    return Entry(decide, signature)


# The oracles that judge a search, with the roles that each has beside `search`. Each also has a
# form that is given what the running system showed.
_OF_A_SEARCH: dict[str, tuple[Callable[..., Judgement], dict[str, type[Value]]]] = {
    "equivalent": (differences.equivalent, {"elsewhere": Search}),
    "nothing-hidden": (
        side_effects.nothing_hidden,
        {"head": TestRun, "control": TestRun, "elsewhere": Search},
    ),
    "no-new-crash": (differences.no_new_crash, {}),
    "reproduced": (differences.reproduced, {}),
}
WHEN_SERVED = {name: f"{name}-when-served" for name in _OF_A_SEARCH}


def _of_searches() -> Iterator[tuple[str, Entry[Judgement]]]:
    """Yields two rows for each oracle of a search: the plain one, and its `-when-served` form."""
    for name, (decide, roles) in _OF_A_SEARCH.items():
        optional = ("elsewhere",) if "elsewhere" in roles else ()
        yield name, entry(decide, differences.Parameters, optional, search=Search, **roles)
        serving = (
            code_when_served.reproduced
            if name == "reproduced"
            else code_when_served.when_served(decide)
        )
        needs: dict[str, type[Value]] = {"search": Search, "drive": Drive, **roles}
        yield WHEN_SERVED[name], entry(serving, code_when_served.Parameters, optional, **needs)


# Every oracle, by the name under which a plan asks for it.
ORACLES = {
    "equals": _of_outputs(outputs.equals, Equals),
    "same": _of_outputs(outputs.same, outputs.Nothing),
    "program": _of_outputs(outputs.holds, Program, "run-oracle"),
    "judgement": _of_outputs(outputs.holds, Question, "ask-model"),
    "red-then-green": entry(
        red_then_green.red_then_green,
        red_then_green.Parameters,
        (),
        **dict.fromkeys(["control", "control_again", "head", "head_again"], TestRun),
    ),
    "new-tests-pass": entry(
        new_tests.new_tests_pass,
        new_tests.Parameters,
        tuple(new_tests.REPEATS),
        **dict.fromkeys(new_tests.REPEATS, TestRun),
        **dict.fromkeys(["head", "failing_again", "old", "old_on_base"], TestRun),
    ),
    "nothing-else-broke": entry(
        regression.nothing_else_broke,
        regression.Parameters,
        ("whole_on_base", "whole_again", "whole_of_head", *regression.REPEATS),
        **dict.fromkeys(regression.REPEATS, TestRun),
        **dict.fromkeys(["old", "old_on_head", "old_on_base", "old_again"], TestRun),
        **dict.fromkeys(["head", "control"], TestRun),
        **dict.fromkeys(["whole_on_base", "whole_again", "whole_of_head"], TestRun),
    ),
    "tests-hold": entry(
        dropped_tests.tests_hold, dropped_tests.Parameters, old_on_head=TestRun, head=TestRun
    ),
    "parses": entry(modules.parses, modules.Paths, base=Syntax, head=Syntax),
    "imports": entry(modules.imports, modules.Paths, base=Loaded, head=Loaded),
    "same-syntax": entry(modules.same_syntax, modules.Paths, base=Syntax, head=Syntax),
    "same-interface": entry(
        interface.same_interface, interface.Parameters, base=Loaded, head=Loaded
    ),
    "type-checks": entry(types.type_checks, types.Checking, types=TypeCheck),
    "same-declarations": entry(types.same_declarations, types.Declaring, types=TypeCheck),
    **dict(_of_searches()),
    "shows-when-served": entry(code_when_served.shows, code_when_served.Parameters, drive=Drive),
    "same-pages": entry(code_when_served.same_pages, code_when_served.Parameters, drive=Drive),
    "serves": entry(still_serves.serves, still_serves.Parameters, drive=Drive),
    "conforms": entry(conformance.conforms, conformance.Parameters, drive=Drive),
    "keeps-data": entry(migration.keeps_data, migration.Parameters, migrated=Migrated),
    "removed": entry(modules.removed, modules.Names, base=Loaded, head=Loaded, syntax=Syntax),
    "files-read": entry(
        files.files_read,
        files.Files,
        ("old", "head", "drive"),
        old=TestRun,
        head=TestRun,
        drive=Drive,
    ),
    "still-loads": entry(config.still_loads, config.Parameters, base=Inspection, head=Inspection),
    "same-contract": entry(
        config.same_contract, config.Parameters, base=Inspection, head=Inspection
    ),
    "no-new-advisory": entry(
        advisories.no_new_advisory, advisories.Parameters, looked_up=Advisories
    ),
    "data-parses": entry(files.data_parses, modules.Paths, base=Syntax, head=Syntax),
    "docs-unread": entry(files.docs_unread, modules.Paths, old=TestRun),
}
SIGNATURES = {name: each.signature for name, each in ORACLES.items()}


def judge(plan: Plan, evidence: Mapping[str, Value]) -> Judgement:
    """Judges a validated plan from the evidence of its steps. The worst of its oracles decides."""
    judgements = [ask(ORACLES, position, plan, evidence) for position in range(len(plan.oracles))]
    # A frontier that could not be run says nothing, whatever the other oracles found.
    for each in judgements:
        if each.cause is Retry.TRY_LOWER_LEVEL:
            return each
    outcome = fold(each.outcome for each in judgements)
    worst = [each for each in judgements if each.outcome is outcome]
    grade = worst[0].grade
    # A proof by a command is at best fair, since the plan's author chose both it and its oracle.
    if outcome is Outcome.PROVED and any(SIGNATURES[each.name].blind for each in plan.oracles):
        by_model = all(SIGNATURES[o.name].model_judgement for o in deciding(plan, SIGNATURES))
        grade = "judged" if by_model else "fair"
    return worst[0].model_copy(
        update={
            "grade": grade,
            "reason": "; ".join(dict.fromkeys(each.reason for each in worst)),
            "findings": tuple(finding for each in judgements for finding in each.findings),
            "differences": tuple(found for each in judgements for found in each.differences),
        }
    )


def ask(
    table: Mapping[str, Entry[_Answer]], position: int, plan: Plan, steps: Mapping[str, Value]
) -> _Answer | Judgement:
    """Calls the plan's oracle at this position with the evidence that it observes.

    It returns a judgement of its own instead if a step did not finish, or if changed code was
    loaded from outside the twin.
    """
    oracle, observations = plan.oracles[position], {each.id: each for each in plan.observations}
    roles = {role: observations[name] for role, name in oracle.observations.items()}
    given: dict[str, object] = {role: steps[each.step] for role, each in roles.items()}
    answers = {role: steps.get(asking_id(position, role)) for role in roles}
    for evidence in [*given.values(), *answers.values()]:
        if isinstance(evidence, Stopped):
            return Judgement(
                outcome=Outcome(evidence.outcome),
                reason=evidence.cause,
                next_step=evidence.next_step,
            )
        if isinstance(evidence, TestRun | Loaded | Search | Drive) and evidence.strays:
            strays = listed(f"{name} from {path}" for name, path in evidence.strays.items())
            return Judgement(
                outcome=Outcome.BLOCKED,
                reason=f"changed code was loaded from outside the checkout: {strays}",
                next_step="name the source folders under `sources` in the recipe: certus init",
            )
    for role, evidence in given.items():
        if isinstance(evidence, CommandRun):
            answer = answers[role]
            said = answer if isinstance(answer, Answer) else None
            given[role] = outputs.Seen.of(evidence, roles[role].select, said)
    found = table[oracle.name]
    parameters = found.signature.parameters.model_validate_json(json.dumps(oracle.given))
    return found.decide(parameters, **given)
