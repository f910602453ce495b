"""The command line. Each command imports what it needs, so that `--help` is instant."""

import io
import json
import signal
import sys
import traceback
from pathlib import Path
from typing import IO, Any, NoReturn

import click

from certus.core.errors import Blocked, CertusError, NotAuthentic

EXIT = {"proved": 0, "partial": 0, "refuted": 1, "inconclusive": 3, "blocked": 4}
NOT_AUTHENTIC, USAGE, OUR_BUG, INTERRUPTED = 1, 2, 70, 130
MOST_INTENT_CHARACTERS = 100_000

_repo = click.option(
    "--repo", type=Path, default=".", metavar="DIR", help="The repository. Default: this one."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="certus-verify", message="certus %(version)s")
def certus() -> None:
    """Prove a change, or show what breaks it."""


@certus.command()
@_repo
@click.option("--base", metavar="REV", help="Default: the merge base with the default branch.")
@click.option("--head", metavar="REV", help="Default: the working tree.")
@click.option(
    "--class",
    "change_class",
    type=click.Choice(list("ABCDEFGHI"), case_sensitive=False),
    metavar="A..I",
    help="Correct the class: A feature, D fix, E refactor, G tests or docs.",
)
@click.option("--intent", help="What the change is for, besides its commit messages.")
@click.option("--intent-file", type=click.File(encoding="utf-8-sig"), help="The same, from a file.")
@click.option("--budget", type=float, metavar="SECONDS", help="Time for the run. Default: 1800.")
@click.option("--seed", type=int, default=0, metavar="N", help="Fixes the search. Default: 0.")
@click.option("--python", metavar="VERSION", help="The project's interpreter, such as 3.12.")
@click.option(
    "--advisories",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR_OR_ZIP",
    help="OSV records for class F, which this version cannot prove.",
)
@click.option("--recipe", type=Path, metavar="FILE", help="Use this recipe in place of BASE's.")
@click.option("--fail-on", type=click.Choice(["refuted"]), help="Exit 0 on every other verdict.")
@click.option(
    "--emit-tests",
    "tests_folder",
    type=Path,
    metavar="DIR",
    help="Write reproductions and differences here, as pytest files.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as one JSON object.")
def verify(
    change_class: str | None,
    intent: str | None,
    intent_file: IO[str] | None,
    fail_on: str | None,
    tests_folder: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Run BASE and HEAD side by side, and sign a verdict on the change.

    \b
    Exit codes: 0 proved or partial, 1 refuted, 2 bad usage,
                3 inconclusive, 4 blocked, 70 a bug in certus.
    """
    from certus.core.claim import ChangeClass
    from certus.stages import pipeline
    from certus.stages.trigger import Request
    from certus.surfaces import emit
    from certus.surfaces.terminal import Terminal

    request = Request(
        change_class=ChangeClass(change_class.upper()) if change_class else None,
        intent=_intent(intent, intent_file),
        **{name: value for name, value in options.items() if value is not None},
    )
    if tests_folder:
        emit.check_folder(tests_folder)
    with Terminal(sys.stderr if as_json else sys.stdout) as terminal:
        verdict = pipeline.run(request, terminal)
        if not as_json:
            terminal.conclude(verdict)
        if tests_folder:
            terminal.wrote(emit.emit_tests(verdict, tests_folder))
    if as_json:
        click.echo(json.dumps(verdict.as_json(), indent=2))
    return 0 if fail_on and verdict.verdict != fail_on else EXIT[verdict.verdict]


def _intent(text: str | None, file: IO[str] | None) -> str:
    if file and text is not None:
        raise click.UsageError("give --intent or --intent-file, not both")
    try:
        intent = file.read(MOST_INTENT_CHARACTERS + 1) if file else text or ""
    except UnicodeDecodeError:
        raise click.UsageError("the intent file is not UTF-8: save it as UTF-8") from None
    if len(intent) > MOST_INTENT_CHARACTERS:
        raise click.UsageError(f"the intent is over {MOST_INTENT_CHARACTERS:,} characters long")
    return intent


@certus.command()
@click.argument("run", required=False)
@_repo
@click.option(
    "--key",
    "key_files",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="A public key to trust. Default: this machine's.",
)
@click.option("--allow-reduced", is_flag=True, help="Accept a run made without the sandbox.")
def check(run: str | None, repo: Path, key_files: tuple[Path, ...], allow_reduced: bool) -> int:
    """Verify a stored run's signature, and recompute its verdict from its evidence.

    RUN is a run's id or folder. Default: the latest. Exits 0 if the run is authentic, whatever
    its verdict, and 1 if it is not.
    """
    from certus.host import keys
    from certus.host.git import Repository
    from certus.host.store import Store, StoredRun
    from certus.stages.check import check as check_run

    if run and Path(run).exists():
        stored = StoredRun(Path(run) if Path(run).is_dir() else Path(run).parent)
    else:
        stored = Store(Repository(repo)).find(run)
    trusted = [keys.read_public(path) for path in key_files] or keys.own_public_keys(allow_reduced)
    checked = check_run(stored, trusted, allow_reduced)
    verdict = checked.verdict
    click.echo(
        f"Run {verdict.run} is authentic, and its evidence gives its verdict: {verdict.verdict}"
    )
    click.echo(f"  BASE  {verdict.base}\n  HEAD  {verdict.head}")
    click.echo(f"  key   {checked.key_id[:16]} ({verdict.environment.isolation} isolation)")
    return 0


@certus.command()
@_repo
@click.option("--force", is_flag=True, help="Replace a recipe that is already there.")
def init(repo: Path, force: bool) -> int:
    """Write what discovery finds to .certus/recipe.yaml, for you to correct."""
    from certus.surfaces.init import write_recipe

    write_recipe(repo, force)
    return 0


@certus.command()
def doctor() -> int:
    """Say what this machine can do, and how to get the rest."""
    from certus.surfaces.doctor import examine

    return 0 if examine() else EXIT["blocked"]


@certus.command()
@click.option("--keep", type=Path, metavar="DIR", help="Build the repository here, and leave it.")
def demo(keep: Path | None) -> int:
    """Build a small repository, and verify a false refactor, a true fix and a fake one."""
    from certus.surfaces.demo import show

    return show(keep)


def _interrupt(signal_number: int, frame: object) -> NoReturn:
    # A second signal must not cut the clean-up short.
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _fail(cause: str, next_step: str, code: int) -> int:
    from certus.surfaces.terminal import as_text

    for line in cause.split("\n"):
        click.echo(f"certus: {as_text(line)}", err=True)
    click.echo(f"next: {as_text(next_step)}", err=True)
    return code


def _run() -> int:
    try:
        return int(certus.main(prog_name="certus", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return USAGE
    except (KeyboardInterrupt, click.Abort):
        return _fail(
            "interrupted; nothing was stored", "run it again when you are ready", INTERRUPTED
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


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) is not signal.SIG_IGN:
            signal.signal(each, _interrupt)
    sys.exit(_run())
