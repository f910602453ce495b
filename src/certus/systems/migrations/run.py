"""Runs a change's migrations on both twins, and reduces what they leave to evidence."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from certus.core.errors import Blocked
from certus.core.evidence.migration import Migrated, Reconciliation, Run, Stage
from certus.host.database_servers import PACKAGES, installed
from certus.host.storage.folders import remove
from certus.host.workspace import Workspace
from certus.languages.protocol import Migratable, Twins
from certus.systems.migrations import invariants
from certus.systems.migrations.snapshots import Snapshot, read_snapshot
from certus.systems.migrations.trace_values import reconcile

# The size of the probe's report of one stage. It comes out of the sandbox, so it is bounded.
MOST_REPORT_BYTES = 4 * 1024 * 1024
_STAGES: tuple[Stage, ...] = ("base", "fresh", "up", "down", "again")
_DROPS_CONSTRAINTS = re.compile(
    r"drop[_ ](constraint|index)|AlterField|AlterUniqueTogether|RemoveConstraint", re.IGNORECASE
)
# Words that show that a migration may write rows, and not only change the schema.
_WRITES_ROWS = {"execute", "get_bind", "runpython", "runsql"}
_UNAVAILABLE = re.compile(r'extension "[\w-]+" is not available|could not open extension control')


def require_sandbox(workspace: Workspace) -> None:
    """Raises Blocked unless the full sandbox is available.

    Only the sandbox keeps a migration from a real database that the project's settings name.
    """
    if why := workspace.sandbox.why_reduced:
        raise Blocked(
            f"migrations run only in the sandbox, and {why}",
            "install the package bubblewrap, then: certus doctor",
        )


def migrate(twins: Migratable, workspace: Workspace, paths: Sequence[str], seed: int) -> Migrated:
    """Runs BASE's migrations and then HEAD's, and returns what became of the schema and rows."""
    shared = workspace.new_folder()
    try:
        twins.migrate("base", paths, shared, seed)
        if (base := _runs(shared).get("base")) and base.failure:
            require_engine(base, twins)
            raise Blocked(
                f"BASE's own migrations fail on an empty database: {base.failure.error}",
                "give what they need under `env` and `stores` in the recipe. If they are broken, "
                "give a commit at which they worked as --base",
            )
        command = twins.migrate("head", paths, shared, seed)
        runs = _runs(shared)
        if runs["fresh"].failure:
            require_engine(runs["fresh"], twins if base is None else None)
            return Migrated(command=command, runs=runs)
        if base and base.engine != runs["fresh"].engine:
            raise Blocked(
                f"BASE uses {base.engine} and HEAD {runs['fresh'].engine}",
                "change the engine and the schema in separate commits",
            )
        source = "\n".join(map(workspace.trees["head"].text, paths))
        return evidence_in(shared, command, runs, source)
    except (ValueError, KeyError) as error:
        cause = f"what the migrations left cannot be read: {str(error).splitlines()[0]}"
        raise Blocked(cause, "check that they write only to their database") from None
    finally:
        remove(shared)


def _runs(shared: Path) -> dict[Stage, Run]:
    """Reads the probe's report of each stage that has run."""
    files = {stage: shared / f"{stage}.json" for stage in _STAGES}
    return {
        stage: Run.model_validate_json(file.read_bytes())
        for stage, file in files.items()
        if file.is_file() and not file.is_symlink() and file.stat().st_size < MOST_REPORT_BYTES
    }


def require_engine(run: Run, twins: Twins | None) -> None:
    """Raises Blocked if a run failed for want of a database engine or an extension.

    With `twins`, a run that stopped before it chose an engine is taken to need PostgreSQL if the
    project installs a driver for it.
    """
    error = run.failure.error if run.failure else ""
    if _UNAVAILABLE.search(error):
        raise Blocked(f"PostgreSQL lacks an extension: {error}", "install that extension's package")
    if run.engine not in ("", "sqlite", "postgresql"):
        raise Blocked(
            f"the project uses {run.engine}, and certus starts only SQLite and PostgreSQL",
            "point it at one of those under `env` in the recipe",
        )
    packages = " ".join(twins.environment.packages["head"]) if twins and not run.engine else ""
    if error.startswith("NoSuchEngine") or re.search("psycopg|asyncpg|pg8000", packages):
        if not installed("postgresql"):
            raise Blocked(
                "the migrations need PostgreSQL, which is not installed",
                f"install the package {PACKAGES['postgresql']}",
            )
        if run.engine:
            raise Blocked("the migrations need PostgreSQL", "add it to `stores` in the recipe")


def evidence_in(shared: Path, command: str, runs: dict[Stage, Run], source: str) -> Migrated:
    """Builds the evidence from the snapshots in `shared`. `source` is the migrations' text."""
    seeded, fresh = (read_snapshot(shared / f"{name}.rows") for name in ("seeded", "fresh"))
    words = set(re.findall(r"\w+", source.lower()))
    copied = words if words & _WRITES_ROWS else set()
    states: dict[Stage, Reconciliation] = {}
    drift = residue = tuple[str, ...]()
    for stage in _STAGES[2:]:
        if stage in runs and not runs[stage].failure:
            later = read_snapshot(shared / f"{stage}.rows")
            states[stage] = reconcile(seeded, later, copied if stage == "up" else ())
            if stage == "down":
                residue = invariants.differences(seeded, later)
            elif stage == "up":
                drift = invariants.differences(fresh, later)
    known = set(invariants.missing(runs["base"].models, seeded)) if "base" in runs else set()
    # Those of the framework's own tables, which no snapshot holds, are among the known.
    unmade = set(invariants.missing(runs["fresh"].models, fresh)) - known
    return Migrated(
        command=command,
        runs={stage: run.model_copy(update={"models": {}}) for stage, run in runs.items()},
        states=states,
        tables={name: tuple(table.cells) for name, table in seeded.items()},
        rows=sum(table.shape.rows for table in seeded.values()),
        values=sum(table.shape.rows * len(table.cells) for table in seeded.values()),
        unseeded=tuple(_unseeded(seeded, words)),
        unmade=tuple(sorted(unmade)) if "base" in runs else (),
        drift=drift,
        residue=residue,
        drops_constraints=bool(_DROPS_CONSTRAINTS.search(source.partition("def downgrade")[0])),
    )


def _unseeded(seeded: Snapshot, words: set[str]) -> Iterator[str]:
    """Yields the tables and columns that the migrations name, and that hold no values."""
    for name, table in seeded.items():
        # Django's migrations name a model, whose table is that with its app before it.
        if words.isdisjoint([name.lower(), re.split(r"[._]", name.lower())[-1]]):
            continue
        if not table.shape.rows:
            yield name
            continue
        for column, values in table.cells.items():
            if column.lower() in words and values.count(None) == len(values):
                yield f"{name}.{column}"
