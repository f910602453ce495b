"""Plans the attack on each kind of claim, by running the code on inputs of its own."""

from collections.abc import Callable

from certus.capabilities.search import replay_tests, seek_special_cases
from certus.capabilities.system import serve_variants
from certus.core.attacks import (
    mutants,
    replay,
    special_cases,
    templates,
)
from certus.core.evidence.test_runs import by_function
from certus.core.plans.frontier import Level
from certus.core.plans.plan import Step
from certus.core.verdict.claim import ClaimKind
from certus.stages.challenge.on_tests import (
    MOST_PLANTED,
    of_new_tests,
    of_tests,
    plant_failures,
    repeat_tests,
)
from certus.stages.challenge.proof import Proof
from certus.stages.planning.draft import Draft
from certus.stages.planning.test_steps import step, take

# Mutants of one fix or feature. Each costs a run of the tests that reach it.
MOST_MUTANTS = 8
# Mutants of one statement, so that no statement uses up the whole allowance.
MOST_FOR_A_STATEMENT = 4
# Mutants of one refactor. They are fewer because each costs a search.
MOST_FOR_A_REFACTOR = 3
# Ids of BASE's test cases that a replay may choose from. A function can have thousands of cases.
MOST_CASES = 2000
# Cases of the deciding tests that are replayed, each on both sides.
MOST_REPLAYED = 6


def _of_code(proof: Proof) -> Draft | None:
    """Drafts the attack on a fix or a feature."""
    draft, group = Draft(), proof.plan_inputs.scoped.group
    if not group:
        return None
    listing = proof.listing(draft, proof.reached, MOST_MUTANTS, MOST_FOR_A_STATEMENT)
    if proof.judgement.deciding:
        _attack_tests(proof, draft, listing)
    return seek_special_casing(proof, draft, listing)


def seek_special_casing(
    proof: Proof, draft: Draft, listing: Step, source: Step | None = None
) -> Draft:
    """Adds the attack that looks for code which works only for the inputs that were tested.

    It varies the seeds of `source` or, without one, the calls that the tests make.
    """
    deciding, group = tuple(by_function(proof.judgement.deciding)), proof.search.group
    inputs = seek_special_cases.Inputs(subjects=proof.subjects, deciding=deciding)
    seeking = step(
        f"varying the tests' calls of {proof.name}", "seek-special-cases", "both", inputs
    )
    seeking = seeking.taking(blinded=take(listing, "blinded"))
    if source:
        seeking = seeking.taking(seeds=take(source, "seeds"))
    else:
        seeking = proof.seeded(draft, seeking, "seeds")
    parameters = special_cases.Parameters(
        subject=proof.name,
        intent=proof.plan_inputs.analysis.facts.intent.text,
        only_data=all(each.base and each.symbol.kind == "variable" for each in group.main),
    )
    draft.negative_control = seeking.id
    return draft.ask("general", parameters, {"found": seeking})


def _attack_tests(proof: Proof, draft: Draft, listing: Step) -> None:
    """Adds the attacks on the deciding tests: planted failures, repeats, replays and mutants."""
    plan_inputs, errors = proof.plan_inputs, proof.judgement.deciding
    plant_failures(proof, draft, list(by_function(errors))[:MOST_PLANTED])
    run = repeat_tests(proof, draft, listing)
    inputs = replay_tests.Inputs(subjects=proof.subjects, tests=tuple(errors), most=MOST_REPLAYED)
    replaying = step(f"replaying the tests of {proof.name}", "replay-tests", "both", inputs)
    static = bool(plan_inputs.scoped.paths) or any(
        span.on_import for span in plan_inputs.scoped.spans
    )
    draft.ask(
        "replays",
        replay.Parameters(errors=errors, static=static or plan_inputs.scoped.new),
        {"replays": proof.seeded(draft, replaying, "checks", "seeds")},
    )
    observed = {"run": run, "examined": proof.examining(draft, run, "survivors")}
    about = mutants.Parameters(subject=proof.name, new=plan_inputs.scoped.new)
    draft.ask("mutants-die", about, observed)


def _of_refactor(proof: Proof) -> Draft | None:
    """Drafts the check that a refactor's inputs would have noticed a difference."""
    draft, plan_inputs, group = Draft(), proof.plan_inputs, proof.search.group
    if not group.changes:
        marking = serve_variants.MarkInputs(
            paths=group.files, never=plan_inputs.drive.drive_settings.never
        )
        marks = proof.replaying(draft, step("marking templates", "serve-marks", "head", marking))
        return draft.ask("rendered", templates.Parameters(), {"marks": marks})
    spans = [span for each in proof.subjects for span in each.changed if not span.on_import]
    listing = proof.listing(draft, spans, MOST_FOR_A_REFACTOR, 1)
    examined = proof.examining(draft, listing, "mutants")
    if proof.plan.frontier.level.rank >= Level.SERVICE.rank:
        draft.steps[examined.id] = examined
        inputs = serve_variants.MutantInputs(never=plan_inputs.drive.drive_settings.never)
        serving = step(f"serving mutants of {proof.name}", "serve-mutants", "head", inputs)
        examined = proof.replaying(draft, serving).taking(
            mutants=take(listing, "mutants"), examined=take(examined, "mutants")
        )
    parameters = mutants.Parameters(subject=proof.name)
    return draft.ask("inputs-notice", parameters, {"examined": examined})


def _of_old_tests(proof: Proof) -> Draft | None:
    """Drafts the check that HEAD's source has not rigged BASE's tests into passing.

    Those tests ran under BASE's hooks, so nothing else could have rigged them.
    """
    passed = by_function(proof.old_on_head.passed)
    if not (passed and proof.plan_inputs.analysis.graph.changes):
        return None
    reaching = [each for each in proof.reach if each in passed]
    draft = Draft()
    plant_failures(proof, draft, reaching[:MOST_PLANTED] or list(passed)[:1], old=True)
    if reaching and proof.plan_inputs.analysis.graph.groups:
        written = proof.plan_inputs.tests.edits.written
        kept = [
            test for each in reaching[:MOST_PLANTED] if each not in written for test in passed[each]
        ]
        inputs = replay_tests.Inputs(tests=tuple(kept[:MOST_CASES]), most=MOST_PLANTED * 2)
        replaying = step("replaying BASE's tests", "replay-tests", "both", inputs)
        observed = {"replays": proof.seeded(draft, replaying, "checks")}
        draft.ask("old-tests-replay", replay.Parameters(), observed)
    return draft


CHALLENGERS: dict[ClaimKind, Callable[[Proof], Draft | None]] = {
    ClaimKind.FIX: _of_code,
    ClaimKind.FEATURE: _of_code,
    ClaimKind.REFACTOR: _of_refactor,
    ClaimKind.NOTHING_ELSE_BROKE: _of_old_tests,
    ClaimKind.NEW_TESTS: of_new_tests,
    ClaimKind.TESTS: of_tests,
}
