"""Time the challenge of one changed function against mutmut on that function, and against the
rest of the verdict.

It needs mutmut in this environment, and whatever the projects' tests import. Give
--real REPO COMMIT FILE FUNCTION for each fix; a method is written Class.method.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from measure import SEEDS, timed

import certus
from certus.stages.rounds import Rounds


def with_certus(repo: Path, head: str) -> tuple[float, float]:
    """Seconds for the challenger, and for all the rest."""
    own, spent = Rounds._challenge, []

    def measured(*args):
        began = time.monotonic()
        trials = own(*args)
        spent.append(time.monotonic() - began)
        return trials

    with mock.patch.object(Rounds, "_challenge", measured):
        began = time.monotonic()
        verdict = certus.verify(repo, base=f"{head}~1", head=head, seed=next(SEEDS))
    if not any(claim.grade for claim in verdict.claims):
        sys.exit(f"{head} has no proof to challenge: {verdict.reason}")
    return sum(spent), time.monotonic() - began - sum(spent)


def with_mutmut(repo: Path, head: str, file: str, function: str) -> tuple[float, int]:
    """Seconds, and how many mutants it ran. It is told of this one file, to spare it the rest."""
    module = file.removeprefix("src/").removesuffix(".py").replace("/", ".")
    name = f"xǁ{function.replace('.', 'ǁ')}" if "." in function else f"x_{function}"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", repo, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", head], check=True)
        with Path(folder, "setup.cfg").open("a") as settings:
            settings.write(f"\n[mutmut]\nsource_paths = {Path(file).parts[0]}\n")
            settings.write(f"only_mutate = {file}\npytest_add_cli_args_test_selection = tests\n")
        command = [sys.executable, "-m", "mutmut", "run", f"{module}.{name}__mutmut_*"]
        seconds, said = timed(command, Path(folder))
    if not (mutants := len(re.findall(r"__mutmut_\d+$", said, re.MULTILINE))):
        sys.exit(f"mutmut ran no mutant of {function}: {said[-1500:]}")
    return seconds, mutants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", nargs=4, action="append", required=True)
    rows = []
    for repo, head, file, function in parser.parse_args().real:
        ours, rest = with_certus(Path(repo), head)
        theirs, mutants = with_mutmut(Path(repo), head, file, function)
        rows.append((ours, rest, theirs))
        print(
            f"{function}: challenger {ours:.1f} s, the rest {rest:.1f} s; "
            f"mutmut {theirs:.1f} s for {mutants} mutants",
            flush=True,
        )
    ours, rest, theirs = map(sum, zip(*rows, strict=True))
    print(f"{theirs / ours:.1f} times as fast as mutmut; adds {ours / rest:.2f} to the verdict")


if __name__ == "__main__":
    main()
