"""A command's result: JSON for a program, and a few lines for a person at a terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator

import click

from certus.core.values import counted
from certus.surfaces.render.escaping import as_text
from constatar.core.errors import Failure
from constatar.core.plan import HELD_BRANCH, title
from constatar.core.reports import Report

# Enough for a runner's summary, with the cause and the next step still on the screen.
MOST_OUTPUT_LINES = 15


def show(report: Report, for_people: Callable[[Report], Iterable[str]] | None = None) -> None:
    """Prints the report as JSON, or on a terminal the lines that `for_people` makes of it."""
    if not sys.stdout.isatty():
        click.echo(json.dumps({"schema": 1, **report}, indent=2))
    elif for_people:
        for line in for_people(report):
            click.echo(as_text(line))


def print_failure(failure: Failure, where: str = "", notes: Iterable[str] = ()) -> None:
    """Prints a failure and its next step to standard error."""
    first, *rest = failure.cause.split("\n")
    lines = [f"{failure.error}: {where}{first}", *rest, *notes, f"next: {failure.next_step}"]
    click.echo("\n".join(map(as_text, lines)), err=True)


def halt(failure: Failure, report: Report) -> None:
    """Prints which unit and rung halted the run, the check's output, and where the work is."""
    halted = report["halt"]
    rung = f" at {title(halted['check'])}" if halted["check"] else ""
    where = f"{halted['unit']} stopped{rung}: " if halted["unit"] else ""
    name = (halted["unit"] or "").partition("::")[0]
    evidence = [e for unit in report["units"] if unit["name"] == name for e in unit["evidence"]]
    failed = evidence[-1:] if evidence and halted["check"] and not evidence[-1]["pass"] else []
    notes = [line for each in failed for line in _output(each)]
    statuses = {unit["branch"]: unit["status"] for unit in report["units"]}
    statuses[HELD_BRANCH] = "checked, and held until its tests pass"
    unmerged = [each for each in halted["branches"] if statuses.get(each) != "done"]
    if kept := [f"{each} ({statuses.get(each, 'earlier')})" for each in unmerged]:
        notes.append(f"the work is on: {', '.join(kept)}")
    print_failure(failure, where, notes)


def _output(evidence: Report) -> list[str]:
    """Returns the last lines printed by the first command that did not exit as expected."""
    wrong = [e for e in evidence["grounding"] if e.get("exit", 0) != e.get("expected_exit", 0)]
    lines = wrong[0]["output"].rstrip().splitlines() if wrong else []
    return [f"  | {line.expandtabs()}" for line in lines[-MOST_OUTPUT_LINES:]]


def run(report: Report) -> Iterator[str]:
    if report["status"] == "done":
        yield f"Done: {counted(len(report['units']), 'unit')} verified."


def evidence(report: Report) -> Iterator[str]:
    yield from _output(report)
    yield f"{'pass' if report['pass'] else 'FAIL'}: {report['reason']}"


def cleaning(report: Report) -> Iterator[str]:
    verb = "Would remove" if report["dry_run"] else "Removed"
    yield f"{verb} {counted(len(report['removed']), 'ref')}, and kept {len(report['kept'])}."
    yield from (f"  kept {each}" for each in report["kept"] if each.startswith("refs/heads/"))


def conformance(report: Report) -> Iterator[str]:
    for each in report["checks"]:
        yield f"{each['status']:<8}{each['name']:<14}{each['detail']}"


def preflight(report: Report) -> Iterator[str]:
    yield f"git      {report['git']}"
    nesting = "" if report["nests"] else "; codex's own cannot start inside it"
    yield f"sandbox  {report['why_reduced'] or 'works'}{nesting}"
    for each in report["adapters"]:
        other = each["version"] not in (None, each["tested"])
        note = f" (tested with {each['tested']})" if other else ""
        yield f"{each['name']:<9}{each['version'] or 'not available'}{note}"
    for number, wave in enumerate(report.get("waves", ()), 1):
        yield f"wave {number:<4}{', '.join(wave)}"


def tables(report: Report) -> Iterator[str]:
    """Yields each part of a health or cost report as a table under its name."""
    for name, value in report.items():
        rows = value if isinstance(value, list) else [value]
        yield name.replace("_", " ").capitalize() + (":" if rows else ": none")
        cells = (
            [list(rows[0]), *([as_text(_cell(v)) for v in row.values()] for row in rows)]
            if rows
            else []
        )
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "?" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
