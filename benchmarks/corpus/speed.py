"""Times verdicts on real commits, and says where the time goes.

For each commit it times a first verdict with only the environments cached, a verdict after one more
edit to the source, and another build of certus. CLONES holds a clone of each project, named
`owner+name`.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from commits import Commit, read_lists

TIMED = [sys.executable, str(Path(__file__).with_name("timed_certus.py"))]
# The parts of the cache that a machine has once it has verified any commit of the project.
WARM = ("environments", "probes", "uv", "work")
# Long enough to install from a warm download cache.
INSTALL_BUDGET = "12"


def verify(certus: list[str], repo: Path, cache: Path, *options: str) -> tuple[float, str, str]:
    """Returns the seconds that a verdict took, the verdict, and the last line on standard error."""
    command = [*certus, "verify", "--repo", str(repo), "--json", *options]
    env = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    began = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    last = done.stderr.strip().rpartition("\n")[2]
    return time.monotonic() - began, json.loads(done.stdout)["verdict"], last


def first_verdict(certus: list[str], repo: Path, cache: Path, base: str) -> tuple[float, str, str]:
    """Verifies with the environments installed, and with nothing else in the cache."""
    verify(certus, repo, cache, "--base", base, "--budget", INSTALL_BUDGET)
    for kind in (cache / "certus").iterdir():
        if kind.is_dir() and kind.name not in WARM:
            shutil.rmtree(kind)
    return verify(certus, repo, cache, "--base", base)


def edit_source(repo: Path, commit: Commit) -> None:
    """Adds a comment to the top of a changed source file, which moves all its statements."""
    command = ["git", "-C", str(repo), "diff", "--name-only", commit["base"], "--", "*.py"]
    changed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    file = repo / next(path for path in changed if not re.search(r"(^|/)(tests?/|test_)", path))
    file.write_bytes(b"# One more edit.\n" + file.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("list", type=Path, help="such as open.jsonl")
    parser.add_argument("ids", nargs="+", help="the commits of that list to time")
    parser.add_argument("--beside", type=shlex.split, required=True, help="another certus")
    parser.add_argument("--cache", type=Path, required=True, help="a folder to use as the cache")
    options = parser.parse_args()
    commits = {each["id"]: each for each in read_lists([options.list])}
    against_other, after_edit, shares, peak = [], [], Counter[str](), 0
    for commit in (commits[id] for id in options.ids):
        with tempfile.TemporaryDirectory() as folder:
            repo, clone = Path(folder), options.clones / commit["repo"].replace("/", "+")
            for args in (
                ["clone", "-q", "--no-checkout", str(clone), folder],
                ["-C", folder, "checkout", "-q", "--detach", commit["head"]],
            ):
                subprocess.run(["git", *args], check=True)
            other, _, _ = first_verdict(options.beside, repo, options.cache, commit["base"])
            shutil.rmtree(repo / ".git/certus")
            first, verdict, said = first_verdict(TIMED, repo, options.cache, commit["base"])
            edit_source(repo, commit)
            again, _, _ = verify(TIMED, repo, options.cache, "--base", commit["base"])
        measured = json.loads(said)
        seconds, peak = measured["seconds"], max(peak, measured["megabytes"])
        shares.update({kind: each / sum(seconds.values()) for kind, each in seconds.items()})
        against_other.append(first / other)
        after_edit.append(again / first)
        times = f"other {other:.1f} s, first {first:.1f} s, after an edit {again:.1f} s"
        print(f"{commit['id']} {verdict}: {times}; suite {seconds['the suite']:.1f} s", flush=True)
    print(f"median: {statistics.median(against_other):.2f} of the other's time")
    print(f"after an edit: {statistics.median(after_edit):.2f} of the first; peak {peak} MB")
    for kind, share in shares.most_common():
        print(f"{share / len(options.ids):4.0%} {kind}")


if __name__ == "__main__":
    main()
