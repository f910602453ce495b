"""The command line. Each command imports what it needs, so that `--help` is instant."""

import json
import shlex
import sys
import traceback
from pathlib import Path
from typing import NoReturn

import click

from certus.surfaces.cli.exit_codes import OUR_BUG, prepare_process

plan_argument = click.argument("plan", type=Path)
run_dir = click.option(
    "--run-dir", type=Path, required=True, metavar="RUN", help="The folder of the run's journal."
)
advisories = click.option(
    "--advisories",
    type=click.Path(exists=True, resolve_path=True),
    metavar="DIR_OR_ZIP",
    help="A snapshot of OSV records for the check certus. A resumed run keeps it.",
)
recipe = click.option(
    "--recipe",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    metavar="FILE",
    help="A recipe for the check certus, in place of BASE's. A resumed run keeps it.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="certus-verify", message="constatar %(version)s")
def constatar() -> None:
    """Run a plan of work through coding agents, and accept only what has been checked.

    \b
    Results are JSON unless standard output is a terminal.
    Exits: 0 done, 1 a unit or audit failed, 2 a bad plan or usage, 4 blocked.
    """


@constatar.command()
@click.argument("plan", type=Path, default="plan.toml")
@click.option("--repo", type=Path, default=".", metavar="DIR", help="Default: this one.")
@click.option("--force", is_flag=True, help="Replace files that are already there.")
def init(plan: Path, repo: Path, force: bool) -> int:
    """Write a starting plan and its two prompts."""
    from constatar.surfaces import results
    from constatar.surfaces.init import write_plan

    wrote = [str(each) for each in write_plan(plan, repo, force)]
    command = shlex.join(
        ["constatar", "run", str(plan), "--run-dir", str(plan.parent / "runs" / "1")]
    )
    step = f"fill in the prompts (a first line is its commit's subject), then: {command}"
    report = {"wrote": wrote, "next_step": step}
    results.show(report, lambda _: [f"Wrote {', '.join(wrote)}", f"next: {step}"])
    return 0


@constatar.command()
def schema() -> int:
    """Print the JSON Schema of a plan."""
    from constatar.core.plan import plan_schema

    click.echo(json.dumps(plan_schema(), indent=2))
    return 0


@constatar.command()
@click.argument("plan", type=Path, required=False)
def preflight(plan: Path | None) -> int:
    """Check git, the sandbox and the agents.

    With PLAN, check the plan too, and ask only for what it needs.
    """
    from constatar.engine.preflight import machine_report
    from constatar.host.plan_file import PlanFile
    from constatar.surfaces import results

    source = PlanFile.read(plan) if plan else None
    parsed = source.plan if source else None
    report, stop = machine_report(source)
    waves = {"waves": [[unit.name for unit in wave] for wave in parsed.waves]} if parsed else {}
    failure = stop.failure.as_json() if stop else {}
    results.show({"pass": not stop, **report, **waves, **failure}, results.preflight)
    if stop:
        results.print_failure(stop.failure)
    return stop.exit if stop else 0


@constatar.command()
@plan_argument
@run_dir
@advisories
@recipe
def run(plan: Path, run_dir: Path, **for_certus: str | None) -> int:
    """Run a plan, and merge what passes into the current branch."""
    return _run_plan(plan, run_dir, for_certus, resume=False)


@constatar.command()
@plan_argument
@run_dir
@advisories
@recipe
def resume(plan: Path, run_dir: Path, **for_certus: str | None) -> int:
    """Go on with a run that was killed or has halted."""
    return _run_plan(plan, run_dir, for_certus, resume=True)


def _run_plan(plan: Path, run_dir: Path, for_certus: dict[str, str | None], resume: bool) -> int:
    from constatar.core import events, reports
    from constatar.engine.running import run_plan
    from constatar.host.journal import Journal
    from constatar.host.plan_file import PlanFile
    from constatar.surfaces import results
    from constatar.surfaces.view import View

    source = PlanFile.read(plan)
    with View(sys.stderr) as view:
        journal = Journal(run_dir, view)
        view.state = journal.state
        run_plan(source, journal, view.progress, resume, events.CertusOptions(**for_certus))
    report, end = reports.outcome(journal.state), journal.state.end
    results.show(report, results.run)
    if not isinstance(end, events.RunHalted):
        return 0
    results.halt(end.failure, report)
    return end.failure.kind.exit


@constatar.command()
@click.option("--unit", required=True, metavar="NAME", help="What the evidence is filed under.")
@click.option(
    "--cmd",
    "commands",
    required=True,
    multiple=True,
    metavar="COMMAND",
    help="It must exit 0. May be repeated.",
)
@run_dir
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="Where it runs. Default: here.",
)
def verify(unit: str, commands: tuple[str, ...], run_dir: Path, cwd: Path) -> int:
    """Run a command as rung 1, and journal the evidence."""
    from constatar.engine.manual_entries import verify as check
    from constatar.host.journal import Journal
    from constatar.surfaces import results

    evidence = check(Journal(run_dir), unit, commands, cwd)
    results.show({"unit": unit, **evidence.as_json()}, results.evidence)
    return int(not evidence.passed)


@constatar.command()
@run_dir
def journal(run_dir: Path) -> int:
    """Print the journal, as JSON lines. Exits 1 if its chain is broken."""
    from constatar.host.journal import Journal

    found = Journal(run_dir)
    click.echo(b"".join(found.lines()[0]), nl=False)
    found.entries()
    return 0


@constatar.command()
@click.option("--conformance", is_flag=True, help="Check the run from its journal and git.")
@click.option("--health", is_flag=True, help="Show trends, conflicts, hot files and surprises.")
@click.option("--cost", is_flag=True, help="Show what each role spent.")
@run_dir
@click.option("--plan", type=Path, metavar="PLAN", help="The plan that the run must have used.")
@click.option("--assert-all-pass", is_flag=True, help="Fail too if a unit is not done.")
def inspect(
    conformance: bool,
    health: bool,
    cost: bool,
    run_dir: Path,
    plan: Path | None,
    assert_all_pass: bool,
) -> int:
    """Audit a run, or report on it."""
    from constatar.core import reports
    from constatar.engine.journal_audit import Audit
    from constatar.host.journal import Journal
    from constatar.host.plan_file import PlanFile
    from constatar.surfaces import results

    if conformance + health + cost != 1:
        raise click.UsageError("give one of --conformance, --health and --cost")
    if not conformance:
        if plan or assert_all_pass:
            raise click.UsageError("--plan and --assert-all-pass go with --conformance")
        report = reports.health if health else reports.cost
        results.show(report(Journal(run_dir).entries()), results.tables)
        return 0
    source = PlanFile.read(plan, to_run=False) if plan else None
    checks = Audit(Journal(run_dir), source, assert_all_pass).postconditions()
    failed = any(each.status == "fail" for each in checks)
    found = [each.as_json() for each in checks]
    results.show({"pass": not failed, "checks": found}, results.conformance)
    return int(failed)


@constatar.command()
@click.argument("note")
@click.option("--author", required=True, metavar="NAME", help="Who saw it.")
@run_dir
@click.option("--uncontrolled", is_flag=True, help="Tag it as seen outside controlled conditions.")
def surprise(note: str, author: str, run_dir: Path, uncontrolled: bool) -> int:
    """Journal something unexpected. The run may be under way."""
    from constatar.engine.manual_entries import surprise as add
    from constatar.host.journal import Journal
    from constatar.surfaces import results

    results.show(
        add(Journal(run_dir), author, note, not uncontrolled).as_json(), lambda _: ["Noted."]
    )
    return 0


@constatar.command()
@click.option("--repo", type=Path, default=".", metavar="DIR", help="Default: this one.")
@click.option("--seals", is_flag=True, help="Also remove the record of each journal's last line.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
def clean(repo: Path, seals: bool, dry_run: bool) -> int:
    """Remove the refs and branches of work that one of your branches holds."""
    from certus.host.git import Repository
    from constatar.host import cleaning
    from constatar.surfaces import results

    found = cleaning.survey(repository := Repository(repo), seals)
    if not dry_run:
        cleaning.clean(repository, found)
    report = {"removed": list(found.removable), "kept": found.kept, "dry_run": dry_run}
    results.show(report, results.cleaning)
    return 0


def _run() -> int:
    try:
        return int(constatar.main(prog_name="constatar", standalone_mode=False) or 0)
    except (Exception, KeyboardInterrupt) as error:
        return _fail(error)


def _fail(error: BaseException) -> int:
    """Prints the error, and returns the exit code for it."""
    from certus.core.errors import CertusError
    from constatar.core import errors
    from constatar.surfaces import results

    match error:
        case errors.Stop():
            stop = error
        case click.exceptions.NoArgsIsHelpError():
            error.show()
            return errors.USAGE
        case click.ClickException():
            context = getattr(error, "ctx", None)
            command = context.command_path if context else "constatar"
            stop = errors.BadUsage(error.format_message(), f"{command} --help")
        case KeyboardInterrupt() | click.Abort():
            stop = errors.Interrupted("the command was interrupted")
        case CertusError():
            stop = errors.Blocked(error.cause, error.next_step)
        case OSError():
            stop = errors.Blocked(f"this machine refused: {error}", "mend that, and try again")
        case _:
            traceback.print_exc()
            click.echo("This is a bug in constatar. Report it, with the lines above.", err=True)
            return OUR_BUG
    if sys.argv[1:2] != ["journal"]:  # Its output is the journal's lines, and nothing else.
        results.show(stop.failure.as_json())
    results.print_failure(stop.failure)
    return stop.exit


def main() -> NoReturn:
    prepare_process()
    sys.exit(_run())
