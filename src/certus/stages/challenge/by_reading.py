"""Plans the attack on each kind of claim, for languages whose cheats are found by reading."""

from collections.abc import Callable, Sequence

from certus.capabilities.testing import find_cheat_patterns
from certus.core.attacks import cheat_patterns, flakiness, mutants
from certus.core.change.symbols import Role
from certus.core.evidence.test_runs import by_function
from certus.core.verdict.claim import ClaimKind
from certus.languages.protocol import MutantRequest, Overlay
from certus.stages.challenge import on_tests
from certus.stages.challenge.proof import Proof
from certus.stages.planning.draft import Draft
from certus.stages.planning.test_steps import step

# Few mutants, because each costs a start of the test runner.
MOST_MUTANTS, MOST_FOR_A_STATEMENT = 4, 3


def _find_cheats(
    proof: Proof,
    draft: Draft,
    reads_tests: bool = False,
    names: Sequence[str] = (),
    limit: str | None = None,
) -> Draft:
    """Adds the attack that reads the changed source for known ways of cheating."""
    analysis, scoped = proof.plan_inputs.analysis, proof.plan_inputs.scoped
    files = analysis.index.having(Role.SOURCE, Role.TEST)
    inputs = find_cheat_patterns.Inputs(
        paths=tuple(file.path for file in files if file.language == scoped.language),
        intent=analysis.facts.intent.text,
        reads_tests=reads_tests,
        names=tuple(names),
        keeps_checks=scoped.claim.kind is ClaimKind.TESTS and reads_tests,
    )
    reading = step(f"reading the change to {proof.name}", "find-shortcuts", "both", inputs)
    parameters = cheat_patterns.Parameters(subject=proof.name, limit=limit)
    return draft.ask("no-shortcut", parameters, {"read": reading})


def _of_code(proof: Proof) -> Draft:
    """Drafts the attack on a fix or a feature."""
    scoped, draft = proof.plan_inputs.scoped, Draft()
    if not proof.judgement.deciding:  # An example or a crash proved it, and there is no test.
        return _find_cheats(proof, draft)
    if not scoped.can_trace:
        on_tests.repeat_tests(proof, draft, None)
        _undo(proof, draft)
        # Any test that names new code fails on BASE, so such tests are also read for a real check.
        return _find_cheats(proof, draft, scoped.new, _leading_to(proof))
    listing = proof.listing(draft, proof.reached, MOST_MUTANTS, MOST_FOR_A_STATEMENT)
    deciding = list(by_function(proof.judgement.deciding))
    on_tests.plant_failures(proof, draft, deciding[: on_tests.MOST_PLANTED])
    run = on_tests.repeat_tests(proof, draft, listing)
    about = mutants.Parameters(subject=proof.name, new=scoped.new)
    observed = {"run": run}
    if scoped.can_search:
        observed["examined"] = proof.examining(draft, run, "survivors")
    return _find_cheats(proof, draft.ask("mutants-die", about, observed))


def _leading_to(proof: Proof) -> list[str]:
    """Returns the names by which a test can get to the claim's subject."""
    scoped = proof.plan_inputs.scoped
    outline = proof.plan_inputs.analysis.services.boundaries.near(scoped.project, "head")
    units = outline.above(scoped.claim.subject.partition("(")[0])
    return sorted({each.name.rpartition(".")[2] for each in units})


def _undo(proof: Proof, draft: Draft) -> None:
    """Adds a run of the deciding tests without this group, if the project has other groups."""
    plan_inputs, group = proof.plan_inputs, proof.search.group
    if sum(each.project == group.project for each in plan_inputs.analysis.graph.groups) < 2:
        return
    paths = tuple(sorted({each.symbol.path for each in group.changes}))
    tests = tuple(proof.judgement.deciding)
    request = plan_inputs.tests.request("head", "head", tests)
    inputs = request.model_copy(update={"overlay": Overlay(paths=paths)})
    without = step(f"the tests without the change to {proof.name}", "run-tests", "head", inputs)
    parameters = cheat_patterns.Needed(tests=tests, paths=paths)
    draft.ask("needed", parameters, {"without": without})


def _of_tests(proof: Proof) -> Draft | None:
    """Drafts the attack on a change to tests alone."""
    plan_inputs = proof.plan_inputs
    if plan_inputs.scoped.can_trace:
        return on_tests.of_tests(proof)
    known = by_function(proof.old_on_head.collected)
    written = [
        cases[0]
        for function, cases in by_function(proof.head.passed).items()
        if function not in known or function in plan_inputs.tests.edits.written
    ]
    tests = tuple(on_tests.spread(written, on_tests.MOST_GIVEN_WRONG_RESULTS))
    request = MutantRequest(**dict(plan_inputs.tests.request("head", "head", tests)))
    run = step("repeating the changed tests", "run-mutants", "head", request)
    parameters = flakiness.Parameters(tests=tests, any_one=False)
    draft = Draft().ask("steady", parameters, {"head": run.model_copy(update={"repeat": 1})})
    limit = "with no coverage, the tests were read and not tried against wrong results"
    return _find_cheats(proof, draft, reads_tests=True, limit=limit)


def _of_new_tests(proof: Proof) -> Draft | None:
    return on_tests.of_new_tests(proof) if proof.plan_inputs.scoped.can_trace else None


CHALLENGERS: dict[ClaimKind, Callable[[Proof], Draft | None]] = {
    ClaimKind.FIX: _of_code,
    ClaimKind.FEATURE: _of_code,
    ClaimKind.REMOVAL: lambda proof: _find_cheats(proof, Draft()),
    ClaimKind.NEW_TESTS: _of_new_tests,
    ClaimKind.TESTS: _of_tests,
}
