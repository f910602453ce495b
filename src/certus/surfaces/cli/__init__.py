"""The `certus` command line.

Each command imports what it needs when it runs, so that `--help` is instant. A command's docstring
is its help text, and the number that it returns is the exit code.
"""

import contextlib
import gc
import json
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from certus.core.errors import Blocked, CertusError, NotAuthentic
from certus.surfaces.cli import find_run, options, runs
from certus.surfaces.cli.approve import approve
from certus.surfaces.cli.audit import audit
from certus.surfaces.cli.debt import debt
from certus.surfaces.cli.exit_codes import EXIT, INTERRUPTED, OUR_BUG, exit_code, prepare_process
from certus.surfaces.cli.pin import pin
from certus.surfaces.cli.plan import plan
from certus.surfaces.stop_hook.command import hook as stop_hook

if TYPE_CHECKING:
    from certus.stages.settings import Settings

NOT_AUTHENTIC, USAGE = 1, 2


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="certus-verify", message="certus %(version)s")
def certus() -> None:
    """Prove a change, or show what breaks it."""


for command in (approve, audit, pin, plan, debt, stop_hook, *runs.COMMANDS):
    certus.add_command(command)


@certus.command()
@options.change
@options.advisories
@click.option(
    "--plan", "plans", type=Path, multiple=True, metavar="FILE", help="Run this plan as well."
)
@click.option(
    "--model",
    type=click.Choice(["claude", "codex"], case_sensitive=False),
    help="Let this CLI's model propose. Default: none.",
)
@options.cluster
@options.no_cache_flag
@options.fail_on
@click.option(
    "--emit-tests",
    "tests_folder",
    type=Path,
    metavar="DIR",
    help="Write reproductions and differences here, as pytest files.",
)
@click.option(
    "--junit", type=Path, callback=options.output_file, metavar="FILE", help="Write JUnit XML."
)
@click.option(
    "--markdown", type=Path, callback=options.output_file, metavar="FILE", help="Write a summary."
)
@options.as_json
def verify(
    no_cache: bool,
    fail_on: str | None,
    tests_folder: Path | None,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Run BASE and HEAD side by side, and sign a verdict on the change.

    \b
    Exit codes: 0 proved or partial, 1 refuted, 2 bad usage,
                3 inconclusive, 4 blocked, 70 a bug in certus.
    """
    began = time.monotonic()  # The imports take seconds on a busy machine, so the budget pays.
    from certus.host.budget import Clock
    from certus.host.storage.folders import empty_cache
    from certus.stages import pipeline
    from certus.surfaces.render import emitted_tests
    from certus.surfaces.render.json_verdict import as_json_verdict
    from certus.surfaces.render.junit import as_junit
    from certus.surfaces.render.markdown import as_markdown
    from certus.surfaces.render.terminal import Terminal

    request = options.request(**given)
    if tests_folder:
        emitted_tests.check_folder(tests_folder)
    clock = Clock(request.budget, since=began)
    with (
        empty_cache(clock) if no_cache else contextlib.nullcontext(),
        Terminal(sys.stderr if as_json else sys.stdout) as terminal,
    ):
        verdict = pipeline.run(request, terminal, clock)
        if not as_json:
            terminal.conclude(verdict)
        if tests_folder:
            terminal.wrote(emitted_tests.emit_tests(verdict, tests_folder))
    if as_json:
        click.echo(as_json_verdict(verdict))
    try:
        if junit:
            junit.write_bytes(as_junit(verdict, bool(fail_on)))
        if markdown:
            markdown.write_text(as_markdown(verdict), encoding="utf-8")
    except OSError as error:
        click.echo(f"certus: the verdict stands, but a file was not written: {error}", err=True)
    return exit_code(verdict.verdict, fail_on)


@certus.command()
@options.repo
@options.recipe
@options.advisories
def mcp(**given: Any) -> int:
    """Serve MCP on standard input and output, for a coding agent."""
    from importlib.util import find_spec

    from certus.stages.analysis.trigger import Request

    if not find_spec("mcp"):
        raise Blocked("the MCP SDK is not installed", "install certus with the extra [mcp]")
    from certus.surfaces.mcp import serve

    serve(Request(**given, settings=options.settings()))
    return 0


@certus.command(hidden=True)
def github() -> int:
    """What the Action runs."""
    from certus.surfaces.github import run_action

    return run_action(options.settings())


@certus.command(hidden=True)
@options.fail_on
@options.recipe
@click.option("--budget", type=float, metavar="SECONDS")
def pre_push(fail_on: str | None, **given: Any) -> int:
    """What the hook for the pre-commit framework runs."""
    from certus.surfaces.cli.hook import verify_push

    return verify_push(options.request(None, None, None, **given), fail_on)


@certus.command()
@click.argument("run", required=False)
@options.repo
@options.trust
def check(run: str | None, repo: Path, key_files: tuple[Path, ...], allow_reduced: bool) -> int:
    """Verify a stored run's signature, and recompute its verdict from its evidence.

    RUN is a run's id or folder. Default: the latest. Exits 0 if the run is authentic, whatever
    its verdict, and 1 if it is not.
    """
    checked = find_run.authentic_run(run, repo, key_files, allow_reduced)
    verdict = checked.verdict
    click.echo(
        f"Run {verdict.run} is authentic, and its evidence gives its verdict: {verdict.verdict}"
    )
    click.echo(f"  BASE  {verdict.base}\n  HEAD  {verdict.head}")
    click.echo(f"  key   {checked.key_id[:16]} ({verdict.environment.isolation} isolation)")
    return 0


@certus.command()
@click.argument("run", required=False)
@options.repo
@options.recipe
@options.trust
def replay(
    run: str | None,
    repo: Path,
    recipe: Path | None,
    key_files: tuple[Path, ...],
    allow_reduced: bool,
) -> int:
    """Run a stored run's plans again.

    RUN is a run's id or folder. Default: the latest. Exits 0 if every claim comes out as it
    did, 1 if one does not, and 4 if this machine stopped it.
    """
    from certus.stages.verdict.replay import replay as run_again
    from certus.surfaces.render.escaping import as_text
    from certus.surfaces.render.terminal import Terminal

    checked = find_run.authentic_run(run, repo, key_files, allow_reduced)
    with Terminal(sys.stdout) as terminal:
        replayed = run_again(checked, repo, recipe, terminal)
    for each in replayed:
        now = "as before" if each.agrees else f"and was {each.claim.outcome}: {each.now.reason}"
        click.echo(as_text(f"{each.claim.id}: {each.now.outcome}, {now}"))
    changed = {each.now.outcome.value for each in replayed if not each.agrees}
    return EXIT["blocked"] if changed == {"blocked"} else int(bool(changed))


@certus.command()
@click.argument("name", type=click.Choice(["plan", "policy", "recipe"]))
def schema(name: str) -> int:
    """Print the JSON Schema of a plan, a policy or a recipe."""
    from certus.surfaces.schemas import schema_of

    click.echo(json.dumps(schema_of(name), indent=2))
    return 0


@certus.command()
@options.repo
@click.option("--force", is_flag=True, help="Replace a recipe that is already there.")
def init(repo: Path, force: bool) -> int:
    """Write what discovery finds to .certus/recipe.yaml, for you to correct."""
    from certus.surfaces.cli.init import write_recipe

    write_recipe(repo, force)
    return 0


@certus.command()
def doctor() -> int:
    """Say what this machine can do, and how to get the rest."""
    from certus.surfaces.cli.doctor import print_checks

    return 0 if print_checks() else EXIT["blocked"]


@certus.command()
@click.option("--keep", type=Path, metavar="DIR", help="Build the repository here, and leave it.")
def demo(keep: Path | None) -> int:
    """Build a small repository, and verify a false refactor, a true fix and a fake one."""
    from certus.surfaces.cli.demo import run_demo

    return run_demo(keep)


def _fail(cause: str, next_step: str, code: int) -> int:
    """Prints an error and its next step to standard error, and returns `code`."""
    from certus.surfaces.render.escaping import as_text

    for line in cause.split("\n"):
        click.echo(f"certus: {as_text(line)}", err=True)
    click.echo(f"next: {as_text(next_step)}", err=True)
    return code


def _run(settings: "Settings | None") -> int:
    """Runs the command that was asked for, and turns any error into a message and an exit code."""
    try:
        return int(certus.main(prog_name="certus", standalone_mode=False, obj=settings) or 0)
    except click.ClickException as error:
        error.show()
        return USAGE
    except (KeyboardInterrupt, click.Abort):
        return _fail(
            "interrupted; the run under way was not stored",
            "run it again when you are ready",
            INTERRUPTED,
        )
    except CertusError as error:
        codes = {NotAuthentic: NOT_AUTHENTIC, Blocked: EXIT["blocked"]}
        code = next((code for kind, code in codes.items() if isinstance(error, kind)), USAGE)
        return _fail(error.cause, error.next_step, code)
    except OSError as error:
        return _fail(f"this machine refused: {error}", "run: certus doctor", EXIT["blocked"])
    except Exception:
        traceback.print_exc()
        return _fail("this is a bug in certus", "report it, with the lines above", OUR_BUG)


def main(settings: "Settings | None" = None) -> NoReturn:
    """Runs the command line and exits. `settings` replaces the defaults, as the tests do."""
    prepare_process()
    code = _run(settings)
    gc.freeze()  # Collecting on the way out takes a busy machine a second, and gains nothing.
    sys.exit(code)
