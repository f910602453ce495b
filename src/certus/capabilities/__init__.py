"""Capabilities: the kinds of work that a plan's step can do, and the table that names them.

A capability's module has a `SIGNATURE`, against which plans are validated, and a function `run`,
which takes the step's inputs and returns evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from certus.capabilities.context import Context, JobScope
from certus.capabilities.project import (
    check_types,
    inspect_project,
    load_modules,
    look_up_advisories,
    parse_data,
    read_syntax,
)
from certus.capabilities.search import (
    compare_surroundings,
    examine_mutants,
    mine_laws,
    record_inputs,
    replay_tests,
    search_differences,
    seek_special_cases,
    undo_edits,
)
from certus.capabilities.supplied import (
    ask_model,
    read_differences,
    recheck_command,
    run_command,
    run_oracle,
)
from certus.capabilities.system import call_in_process, drive_system, migrate, serve_variants
from certus.capabilities.testing import (
    find_cheat_patterns,
    give_wrong_results,
    list_mutants,
    plant_failures,
    run_mutants,
    run_tests,
)
from certus.core.plans.plan import Signature
from certus.core.values import Value


class Reuse(Enum):
    """Says when a later run may take a capability's evidence from the cache."""

    NEVER = auto()
    # On BASE, whose evidence outlasts an edit to HEAD's source. On HEAD it is gathered afresh.
    ON_BASE = auto()
    # As on BASE, and on HEAD too while that is the same commit.
    ON_EITHER_SIDE = auto()
    # It runs programs and no test files, so its evidence outlasts an edit to a test.
    UNLESS_PRODUCT_CHANGES = auto()


@dataclass(frozen=True)
class Capability:
    """Pairs what the validator knows of a capability with the function that does its work."""

    signature: Signature
    run: Callable[[Any, Context], Value]
    reuse: Reuse = Reuse.NEVER
    # If given, the evidence also outlasts an edit inside a function that the job did not run.
    scope: Callable[[Any], JobScope] | None = None


# Every capability, by the name under which a plan asks for it. Stored plans hold these names, so
# they stay the same when a module is renamed.
CAPABILITIES = {
    "run-command": Capability(run_command.SIGNATURE, run_command.run),
    "run-tests": Capability(run_tests.SIGNATURE, run_tests.run, Reuse.ON_BASE),
    "load-modules": Capability(load_modules.SIGNATURE, load_modules.run, Reuse.ON_BASE),
    "inspect-project": Capability(inspect_project.SIGNATURE, inspect_project.run),
    "check-types": Capability(check_types.SIGNATURE, check_types.run),
    "look-up-advisories": Capability(look_up_advisories.SIGNATURE, look_up_advisories.run),
    "migrate": Capability(migrate.SIGNATURE, migrate.run),
    "read-syntax": Capability(read_syntax.SIGNATURE, read_syntax.run),
    "parse-data": Capability(parse_data.SIGNATURE, parse_data.run),
    "record-inputs": Capability(record_inputs.SIGNATURE, record_inputs.run, Reuse.ON_EITHER_SIDE),
    "undo-edits": Capability(undo_edits.SIGNATURE, undo_edits.run),
    "mine-laws": Capability(mine_laws.SIGNATURE, mine_laws.run, Reuse.ON_BASE),
    "search-differences": Capability(
        search_differences.SIGNATURE,
        search_differences.run,
        Reuse.UNLESS_PRODUCT_CHANGES,
        search_differences.scope,
    ),
    "compare-surroundings": Capability(compare_surroundings.SIGNATURE, compare_surroundings.run),
    "call-in-process": Capability(call_in_process.SIGNATURE, call_in_process.run),
    "drive-system": Capability(drive_system.SIGNATURE, drive_system.run),
    "serve-mutants": Capability(serve_variants.MUTANTS, serve_variants.serve_mutants),
    "serve-marks": Capability(serve_variants.MARKS, serve_variants.serve_marks),
    "audit-tests": Capability(plant_failures.SIGNATURE, plant_failures.run),
    "examine-mutants": Capability(
        examine_mutants.SIGNATURE, examine_mutants.run, Reuse.UNLESS_PRODUCT_CHANGES
    ),
    "falsify-results": Capability(give_wrong_results.SIGNATURE, give_wrong_results.run),
    "find-shortcuts": Capability(find_cheat_patterns.SIGNATURE, find_cheat_patterns.run),
    "list-mutants": Capability(list_mutants.SIGNATURE, list_mutants.run),
    "replay-tests": Capability(replay_tests.SIGNATURE, replay_tests.run),
    "run-mutants": Capability(run_mutants.SIGNATURE, run_mutants.run),
    "seek-special-cases": Capability(
        seek_special_cases.SIGNATURE, seek_special_cases.run, Reuse.UNLESS_PRODUCT_CHANGES
    ),
    "scrutinise-command": Capability(recheck_command.SIGNATURE, recheck_command.run),
    "run-oracle": Capability(run_oracle.SIGNATURE, run_oracle.run),
    "ask-model": Capability(ask_model.SIGNATURE, ask_model.run),
    "read-differences": Capability(read_differences.SIGNATURE, read_differences.run),
}
