"""Oracles: pure functions from evidence to a judgement, and the table that names them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from certus.core.claim import Judgement, Outcome, fold
from certus.core.evidence import Loaded, Stopped, Syntax, TestRun
from certus.core.oracles import (
    differences,
    files,
    interface,
    modules,
    new_tests,
    regression,
    reproduction,
)
from certus.core.plan import Oracle, OracleSignature, Plan
from certus.core.search import Search
from certus.core.values import Value, listed


@dataclass(frozen=True)
class Entry:
    decide: Callable[..., Judgement]
    signature: OracleSignature


def _entry(
    decide: Callable[..., Judgement],
    parameters: type[Value],
    optional: tuple[str, ...] = (),
    **needs: type[Value],
) -> Entry:
    return Entry(decide, OracleSignature(parameters, needs, frozenset(optional)))


ORACLES = {
    "red-then-green": _entry(
        reproduction.red_then_green,
        reproduction.Parameters,
        (),
        **dict.fromkeys(["control", "control_again", "head", "head_again"], TestRun),
    ),
    "new-tests-pass": _entry(
        new_tests.new_tests_pass,
        new_tests.Parameters,
        (),
        **dict.fromkeys(["head", "failing_again", "old", "old_on_base"], TestRun),
    ),
    "nothing-else-broke": _entry(
        regression.nothing_else_broke,
        regression.Parameters,
        ("whole_on_base", "whole_again", *regression.REPEATS),
        **dict.fromkeys(regression.REPEATS, TestRun),
        **dict.fromkeys(["old", "old_on_head", "old_on_base", "old_again"], TestRun),
        **dict.fromkeys(["head", "control", "whole_on_base", "whole_again"], TestRun),
    ),
    "parses": _entry(modules.parses, modules.Paths, base=Syntax, head=Syntax),
    "imports": _entry(modules.imports, modules.Paths, base=Loaded, head=Loaded),
    "same-syntax": _entry(modules.same_syntax, modules.Paths, base=Syntax, head=Syntax),
    "same-interface": _entry(
        interface.same_interface, interface.Parameters, base=Loaded, head=Loaded
    ),
    "equivalent": _entry(differences.equivalent, differences.Parameters, search=Search),
    "no-new-crash": _entry(differences.no_new_crash, differences.Parameters, search=Search),
    "reproduced": _entry(differences.reproduced, differences.Parameters, search=Search),
    "removed": _entry(modules.removed, modules.Names, base=Loaded, head=Loaded, syntax=Syntax),
    "files-read": _entry(
        files.files_read, modules.Paths, ("old", "head"), old=TestRun, head=TestRun
    ),
    "docs-unread": _entry(files.docs_unread, modules.Paths, old=TestRun),
}


def judge(plan: Plan, evidence: Mapping[str, Value]) -> Judgement:
    """Decide a validated plan from the evidence of its steps. Its oracles are a conjunction."""
    observed = {each.id: evidence[each.step] for each in plan.observations}
    judgements = [_ask(oracle, observed) for oracle in plan.oracles]
    outcome = fold(each.outcome for each in judgements)
    deciding = [each for each in judgements if each.outcome is outcome]
    return deciding[0].model_copy(
        update={
            "reason": "; ".join(dict.fromkeys(each.reason for each in deciding)),
            "findings": tuple(finding for each in judgements for finding in each.findings),
            "differences": tuple(found for each in judgements for found in each.differences),
        }
    )


def _ask(oracle: Oracle, observed: Mapping[str, Value]) -> Judgement:
    given = {role: observed[name] for role, name in oracle.observations.items()}
    for evidence in given.values():
        if isinstance(evidence, Stopped):
            return Judgement(
                outcome=Outcome(evidence.outcome),
                reason=evidence.cause,
                next_step=evidence.next_step,
            )
        if isinstance(evidence, TestRun | Loaded | Search) and evidence.strays:
            strays = listed(f"{name} from {path}" for name, path in evidence.strays.items())
            return Judgement(
                outcome=Outcome.BLOCKED,
                reason=f"changed code was loaded from outside the checkout: {strays}",
                next_step="name the source folders under `sources` in the recipe: certus init",
            )
    entry = ORACLES[oracle.name]
    parameters = entry.signature.parameters.model_validate_json(json.dumps(oracle.parameters))
    return entry.decide(parameters, **given)
