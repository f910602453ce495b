"""Verifies labelled commits with no recipe, class or intent, and saves each verdict.

A commit that already has a verdict in the folder is passed over, so a run that was interrupted
goes on where it stopped. CLONES holds a clone of each project, named `owner+name`.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from commits import Commit, is_accepted, read_lists, saved, unexplained

CERTUS = [sys.executable, "-m", "certus"]


def verify(certus: list[str], repo: Path, sides: list[str], file: Path) -> None:
    command = [*certus, "verify", "--repo", str(repo), *sides, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout.startswith("{"):
        print(f"{file.stem}: no verdict: {done.stderr.strip()[-300:]}", file=sys.stderr)
        return
    # Written under another name first, so that an interruption leaves no half of a file.
    draft = file.with_suffix(".draft")
    draft.write_text(done.stdout, "utf-8")
    draft.rename(file)


def pin_and_verify(clone: Path, commit: Commit, run: str, file: Path) -> None:
    """Pins every unexplained difference in a copy of the clone, and verifies the result."""
    stored = clone / ".git/certus/runs" / run
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            ["git", "clone", "--quiet", "--no-checkout", str(clone), folder],
            ["git", "-C", folder, "checkout", "--quiet", "--detach", commit["head"]],
            [*CERTUS, "pin", "--repo", folder, "--run", str(stored)],
        ):
            subprocess.run(command, capture_output=True, check=False)
        verify(CERTUS, Path(folder), ["--base", commit["base"]], file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("verdicts", type=Path, help="the folder to save them in")
    parser.add_argument("lists", type=Path, nargs="+", help="such as open.jsonl")
    parser.add_argument("--pin", action="store_true", help="pin what stops an honest commit")
    parser.add_argument("--beside", type=shlex.split, help="another certus, to compare times with")
    options = parser.parse_args()
    commits, folder = read_lists(options.lists), options.verdicts
    clones = {each["repo"]: options.clones / each["repo"].replace("/", "+") for each in commits}
    if missing := [f"{repo} as {path}" for repo, path in clones.items() if not path.is_dir()]:
        parser.error(f"clone {', '.join(missing)}")
    folder.mkdir(parents=True, exist_ok=True)
    for commit in commits:
        clone, id = clones[commit["repo"]].resolve(), commit["id"]
        sides = ["--base", commit["base"], "--head", commit["head"]]
        if not saved(folder, commit):
            verify(CERTUS, clone, sides, folder / f"{id}.json")
        if options.beside and not saved(folder, commit, ".other"):
            verify(options.beside, clone, sides, folder / f"{id}.other.json")
        if not (verdict := saved(folder, commit)):
            continue
        is_stopped = not is_accepted(verdict) and unexplained(verdict)
        wants_pin = options.pin and is_stopped and commit["kind"] != "regression"
        if wants_pin and not saved(folder, commit, ".pinned"):
            pin_and_verify(clone, commit, verdict["run"], folder / f"{id}.pinned.json")
        print(id, commit["kind"], verdict["verdict"], flush=True)


if __name__ == "__main__":
    main()
