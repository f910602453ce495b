"""The plan stage: makes the plan for a claim and its frontier.

`_PLANNERS` gives the function that drafts the plan for each kind of claim.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from certus.capabilities import CAPABILITIES
from certus.capabilities.project import check_types, load_modules, parse_data, read_syntax
from certus.capabilities.system import migrate
from certus.core.change.recipe import RECIPE_PATH
from certus.core.change.spans import Span
from certus.core.change.symbols import Role
from certus.core.oracles import SIGNATURES, WHEN_SERVED
from certus.core.oracles.code import advisories, differences, interface, modules, types
from certus.core.oracles.code.files import Files
from certus.core.oracles.system import code_when_served, conformance, migration, still_serves
from certus.core.oracles.testing import dropped_tests, new_tests, red_then_green, regression
from certus.core.plans.frontier import Frontier, Level
from certus.core.plans.plan import Plan, Step
from certus.core.plans.validator import Validator
from certus.core.values import SIDES, Side, Value
from certus.core.verdict.claim import ClaimKind
from certus.languages.data_files import can_parse
from certus.stages.analysis import migrations
from certus.stages.planning import old_tests
from certus.stages.planning.claims import ScopedClaim
from certus.stages.planning.configuration import Configuration
from certus.stages.planning.draft import Draft, PlanInputs, as_plan
from certus.stages.planning.search_steps import SearchSteps, declared
from certus.stages.planning.test_steps import MOST_SECONDS_PER_TEST, step

VALIDATOR = Validator(
    capabilities={name: each.signature for name, each in CAPABILITIES.items()},
    oracles=SIGNATURES,
)


def _with_share(
    plan_inputs: PlanInputs, given: differences.Parameters
) -> code_when_served.Parameters:
    """Returns the parameters, with this claim's share of the system's run added."""
    return code_when_served.Parameters(
        **dict(given), share=plan_inputs.drive.share(plan_inputs.scoped, plan_inputs.level)
    )


def _searched(oracle: str, plan_inputs: PlanInputs) -> Draft:
    """Drafts a search for differences between the sides, which `oracle` judges."""
    analysis, group = plan_inputs.analysis, plan_inputs.scoped.group
    assert group
    search = SearchSteps(analysis, plan_inputs.tests, group, plan_inputs.reproduction)
    test_runs: dict[str, Step] = {}
    if declared(analysis, group) == "change":
        runs = plan_inputs.tests.reproduction(plan_inputs.attempt == "whole-suite")
        test_runs = {role: runs[role] for role in ("head", "control")}
    steps, subjects = (
        search.steps(plan_inputs.proposed, plan_inputs.excluded, test_runs),
        search.subjects,
    )
    parameters = differences.Parameters(
        declared=declared(analysis, group),
        changed=tuple(dict.fromkeys(span for each in subjects for span in each.changed)),
        elsewhere=tuple(span for each in subjects for span in each.elsewhere),
        new=plan_inputs.scoped.new,
        altered=tuple(
            e.symbol.qualified for e in group.main if e.base and e.head and not e.incidental
        ),
        errors=analysis.facts.intent.errors,
        swallowing=tuple(
            each.head.qualified
            for each in group.changes
            if each.head
            and each.head.broad_handlers > (each.base.broad_handlers if each.base else 0)
        ),
        refilled=group.refilled,
        approvals=plan_inputs.approvals,
        pins=search.pins,
    )
    if not group.changes:
        draft = Draft(required_evidence=("responses",))
        return draft.ask(
            "same-pages",
            _with_share(plan_inputs, parameters),
            {"drive": draft.driving(plan_inputs)},
        )
    draft = Draft({each.id: each for each in steps}, [], steps[-1].id, ("differences", "coverage"))
    observed = {"search": steps[-1]}
    observed |= {role: each for role, each in test_runs.items() if role in SIGNATURES[oracle].needs}
    if "elsewhere" in SIGNATURES[oracle].needs and (elsewhere := search.elsewhere(steps[-1])):
        observed["elsewhere"] = elsewhere
    if plan_inputs.level is Level.FUNCTION:
        return draft.ask(oracle, parameters, observed)
    observed["drive"] = draft.driving(plan_inputs)
    return draft.ask(WHEN_SERVED[oracle], _with_share(plan_inputs, parameters), observed)


def _red_then_green(plan_inputs: PlanInputs) -> Draft:
    """Drafts the proof that the change's tests fail on BASE and pass on HEAD."""
    if plan_inputs.attempt == "search":
        return _searched("reproduced", plan_inputs)
    scoped, graph = plan_inputs.scoped, plan_inputs.analysis.graph
    steps = plan_inputs.tests.reproduction(plan_inputs.attempt == "whole-suite")
    is_unread = scoped.claim.kind is ClaimKind.FOREIGN
    covered = scoped.can_trace and not is_unread
    parameters = red_then_green.Parameters(
        subject=scoped.claim.subject,
        new=scoped.new,
        targets=scoped.spans,
        files=scoped.paths,
        alone=len(graph.groups) == 1 or scoped.new,
        changed=scoped.covers,
        added_names=graph.added_words,
        covered=covered,
        written=plan_inputs.tests.edits.written,
        new_functions=_unsearched_new_functions(scoped) if covered else {},
        is_unread=is_unread,
    )
    needs = ("test-outcomes", "coverage") if covered else ("test-outcomes",)
    draft = Draft(negative_control=steps["control"].id, required_evidence=needs)
    draft.ask("red-then-green", parameters, steps)
    if plan_inputs.level is not Level.FUNCTION:
        shared = _with_share(plan_inputs, differences.Parameters(declared="change"))
        draft.ask("shows-when-served", shared, {"drive": draft.driving(plan_inputs)})
    return draft


def _unsearched_new_functions(scoped: ScopedClaim) -> dict[str, tuple[Span, ...]]:
    """Returns the new public functions if the language has no search, so tests must run them."""
    changes = scoped.group.changes if scoped.group and not scoped.can_search else ()
    return {
        each.symbol.qualified: inside
        for each in changes
        if each.kind == "added" and each.symbol.kind == "function" and each.symbol.public
        if (inside := tuple(span for span in each.spans if not span.on_import))
    }


def _serves(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check that the system boots, and that what worked in it still does."""
    analysis, draft = plan_inputs.analysis, Draft(required_evidence=("responses",))
    lost = analysis.services.boundaries.lost_routes(plan_inputs.scoped.project)
    parameters = still_serves.Parameters(
        level=plan_inputs.level,
        intent=analysis.facts.intent.text,
        judged=tuple(each.name for each in lost),
        has_code=bool(analysis.graph.groups),
        claimed=plan_inputs.drive.whole_share(plan_inputs.level),
        approvals=plan_inputs.approvals,
        rewrites_recipe=any(file.path == RECIPE_PATH for file in analysis.index.files),
    )
    return draft.ask("serves", parameters, {"drive": draft.driving(plan_inputs)})


def _conforms(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check of the running system against its OpenAPI contract."""
    analysis, draft = plan_inputs.analysis, Draft(required_evidence=("responses",))
    parameters = conformance.Parameters(
        intent=analysis.facts.intent.text,
        is_refactor={declared(analysis, each) for each in analysis.graph.groups} == {"refactor"},
    )
    return draft.ask("conforms", parameters, {"drive": draft.driving(plan_inputs)})


def _nothing_else_broke(plan_inputs: PlanInputs) -> Draft:
    """Drafts the run of BASE's tests on HEAD's source."""
    analysis, tests = plan_inputs.analysis, plan_inputs.tests
    parameters = regression.Parameters(
        changed=tuple(span for group in analysis.graph.groups for span in group.spans),
        removals=old_tests.removals(analysis),
        rewrites=old_tests.rewrites(analysis, plan_inputs.approvals),
        scope=tests.edits.scope,
        covered=plan_inputs.scoped.can_trace,
        hurried=tests.seconds_per_test < MOST_SECONDS_PER_TEST,
    )
    draft = Draft(required_evidence=("test-outcomes",))
    return draft.ask("nothing-else-broke", parameters, tests.regression(plan_inputs.attempt))


def _new_tests(plan_inputs: PlanInputs) -> Draft:
    tests = plan_inputs.tests
    draft = Draft(required_evidence=("test-outcomes",))
    parameters = new_tests.Parameters(written=tests.edits.written)
    draft.ask("new-tests-pass", parameters, tests.new_tests(plan_inputs.attempt))
    draft.steps[tests.old_on_head.id] = tests.old_on_head  # Read by a step, though by no oracle.
    return draft


def _tests(plan_inputs: PlanInputs) -> Draft:
    return _tests_hold(plan_inputs, Draft(required_evidence=("test-outcomes",)))


def _tests_hold(plan_inputs: PlanInputs, draft: Draft) -> Draft:
    """Adds the check of a change that edits tests and no product code."""
    tests, edits = plan_inputs.tests, plan_inputs.tests.edits
    parameters = dropped_tests.Parameters(scope=edits.scope, written=edits.written)
    observed = {"head": tests.head, "old_on_head": tests.old_on_head}
    return draft.ask("tests-hold", parameters, observed)


def _on_both_sides(verb: str, capability: str, inputs: Value) -> dict[str, Step]:
    def on(side: Side) -> Step:
        return step(f"{verb} on {side.upper()}", capability, side, inputs)

    return {side: on(side) for side in SIDES}


def _look_up(plan_inputs: PlanInputs) -> dict[str, Step]:
    """Returns the steps that look up the claim's names on each side."""
    seconds = plan_inputs.tests.seconds_per_test
    inputs = load_modules.Inputs(names=plan_inputs.scoped.names, seconds_per_module=seconds)
    return _on_both_sides("looking up names", "load-modules", inputs)


def _removal(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check that the names are gone from HEAD, and that nothing refers to them."""
    names, steps = plan_inputs.scoped.names, _look_up(plan_inputs)
    plain = read_syntax.Inputs(names=tuple(name for name in names if "(" not in name))
    steps["syntax"] = step("finding references on HEAD", "read-syntax", "head", plain)
    draft = Draft(negative_control=steps["base"].id, required_evidence=("names", "references"))
    return draft.ask("removed", modules.Names(names=names), steps)


def _interface(plan_inputs: PlanInputs) -> Draft:
    scoped, changes = plan_inputs.scoped, plan_inputs.analysis.graph.changes
    defined = {each.head.qualified for each in changes if each.head}
    parameters = interface.Parameters(
        names=scoped.names,
        defined=tuple(each for each in scoped.names if each in defined),
        excused=scoped.excused,
        declarations=scoped.declarations,
        declared=declared(plan_inputs.analysis, scoped.group),
        approvals=plan_inputs.approvals,
    )
    return Draft(required_evidence=("names",)).ask(
        "same-interface", parameters, _look_up(plan_inputs)
    )


def _types(plan_inputs: PlanInputs) -> Draft:
    """Drafts the run of the type checker on both sides, and the comparison of their exports."""
    analysis, paths = plan_inputs.analysis, plan_inputs.scoped.paths
    inputs = check_types.Inputs(paths=paths, seconds=plan_inputs.budget / 4)
    observed = {"types": step("checking types", "check-types", "both", inputs)}
    only_types = tuple(f.path for f in analysis.index.only_types if f.path in paths)
    # A refactor is held to its word only if it says nothing of types, which it may mean to tighten.
    intent, said = analysis.facts.intent, {declared(analysis, e) for e in analysis.graph.groups}
    is_refactor = said == {"refactor"} and not re.search(r"(?i)\btyp(e|ing)", intent.text)
    declaring = types.Declaring(
        declared="refactor" if is_refactor else "change",
        excuses=intent.excuses,
        approvals=plan_inputs.approvals,
    )
    draft = Draft(required_evidence=("types",))
    draft.ask("type-checks", types.Checking(only_types=only_types), observed)
    return draft.ask("same-declarations", declaring, observed)


def _parse(plan_inputs: PlanInputs) -> dict[str, Step]:
    return _on_both_sides(
        "parsing", "read-syntax", read_syntax.Inputs(paths=plan_inputs.scoped.paths)
    )


def _boots(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check that the changed modules parse and import."""
    scoped = plan_inputs.scoped
    parameters = modules.Paths(paths=scoped.paths)
    inputs = load_modules.Inputs(
        paths=tuple(plan_inputs.analysis.index.projects[scoped.project].importable(scoped.paths)),
        seconds_per_module=plan_inputs.tests.seconds_per_test,
    )
    draft = Draft(required_evidence=("imports",))
    if scoped.can_load_modules:
        draft = Draft(required_evidence=("syntax", "imports")).ask(
            "parses", parameters, _parse(plan_inputs)
        )
    return draft.ask("imports", parameters, _on_both_sides("importing", "load-modules", inputs))


def _has_tests(plan_inputs: PlanInputs) -> bool:
    project = plan_inputs.analysis.index.projects.get(plan_inputs.scoped.project)
    return project is not None and project.has_tests


def _docs(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check that the code's syntax is unchanged, and that no test reads the docs."""
    parameters = modules.Paths(paths=plan_inputs.scoped.paths)
    draft = Draft(required_evidence=("syntax",)).ask("same-syntax", parameters, _parse(plan_inputs))
    documents = tuple(file.path for file in plan_inputs.analysis.index.having(Role.DOCS))
    if documents and _has_tests(plan_inputs):
        parameters = modules.Paths(paths=documents)
        draft.ask("docs-unread", parameters, {"old": plan_inputs.tests.old_on_head})
    return draft


def _files(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check that the changed data parses, and that some run reads each file."""
    runs = (
        {"old": plan_inputs.tests.old_on_head, "head": plan_inputs.tests.head}
        if _has_tests(plan_inputs)
        else {}
    )
    draft, system = (
        Draft(),
        plan_inputs.analysis.services.boundaries.system(plan_inputs.scoped.project),
    )
    if not all(map(plan_inputs.policy.forbids, system.levels)):
        runs["drive"] = draft.driving(plan_inputs)
    paths = plan_inputs.scoped.paths
    pointers = tuple(each for each in paths if each in plan_inputs.analysis.index.lfs_pointers)
    if parsed := tuple(each for each in paths if can_parse(each) and each not in pointers):
        steps = _on_both_sides("parsing data", "parse-data", parse_data.Inputs(paths=parsed))
        draft.ask("data-parses", modules.Paths(paths=parsed), steps)
    return draft.ask("files-read", Files(paths=paths, pointers=pointers), runs)


def _config(plan_inputs: PlanInputs) -> Draft:
    """Drafts the check that the project still installs and loads as on BASE."""
    own = Configuration(plan_inputs.analysis, plan_inputs.scoped.project)
    draft, seconds = Draft(required_evidence=("imports",)), plan_inputs.tests.seconds_per_test
    by_module = plan_inputs.scoped.can_load_modules
    if own.may_alter_release or not by_module:
        draft.ask("still-loads", own.parameters(True), own.inspections(True, seconds))
    if own.is_alone and by_module:
        for oracle in ("still-loads", "same-contract"):
            draft.ask(oracle, own.parameters(False), own.inspections(False, seconds))
    alters_tests = own.is_alone and _has_tests(plan_inputs) and plan_inputs.tests.selection
    return _tests_hold(plan_inputs, draft) if alters_tests else draft


def _advisories(plan_inputs: PlanInputs) -> Draft:
    looked_up = Configuration(plan_inputs.analysis, plan_inputs.scoped.project).advisory_lookup()
    return Draft(required_evidence=("advisories",)).ask(
        "no-new-advisory", advisories.Parameters(), {"looked_up": looked_up}
    )


def _migration(plan_inputs: PlanInputs) -> Draft:
    graph, group = plan_inputs.analysis.graph, plan_inputs.scoped.group
    assert group
    files = migrations.files_of(graph, group)
    parameters = migration.Parameters(
        intent=plan_inputs.analysis.facts.intent.text,
        added=tuple(file.path for file in files if not file.on_base),
        edited=tuple(file.path for file in files if file.on_base),
        reworked=tuple(migrations.reworked(graph, group)),
    )
    run = step("migrating", "migrate", "both", migrate.Inputs(paths=plan_inputs.scoped.paths))
    draft = Draft(required_evidence=("stored-rows",))
    return draft.ask("keeps-data", parameters, {"migrated": run})


_PLANNERS: dict[ClaimKind, Callable[[PlanInputs], Draft]] = {
    ClaimKind.FIX: _red_then_green,
    ClaimKind.FEATURE: _red_then_green,
    ClaimKind.COMPLETION: _red_then_green,
    ClaimKind.FOREIGN: _red_then_green,
    ClaimKind.REFACTOR: partial(_searched, "equivalent"),
    ClaimKind.BEHAVIOUR: partial(_searched, "nothing-hidden"),
    ClaimKind.REMOVAL: _removal,
    ClaimKind.MIGRATION: _migration,
    ClaimKind.INTERFACE: _interface,
    ClaimKind.TYPES: _types,
    ClaimKind.DOCS: _docs,
    ClaimKind.BOOTS: _boots,
    ClaimKind.SERVES: _serves,
    ClaimKind.CONTRACT: _conforms,
    ClaimKind.NEW_TESTS: _new_tests,
    ClaimKind.TESTS: _tests,
    ClaimKind.NOTHING_ELSE_BROKE: _nothing_else_broke,
    ClaimKind.FILES: _files,
    ClaimKind.CONFIG: _config,
    ClaimKind.ADVISORIES: _advisories,
}


def make_plan(plan_inputs: PlanInputs, frontier: Frontier) -> Plan:
    """Returns the planner's own plan for a claim. It has yet to be validated."""
    units = (
        plan_inputs.analysis.services.boundaries.whole(plan_inputs.scoped.project).units
        if frontier.exclusions
        else {}
    )
    excluded = tuple(each.artifact for each in frontier.exclusions if each.artifact in units)
    plan_inputs = replace(plan_inputs, excluded=excluded, level=frontier.level)
    return as_plan(plan_inputs, frontier, _PLANNERS[plan_inputs.scoped.claim.kind](plan_inputs))
