"""Time the verdict on a fix against one run of the project's own suite.

With no options the project is generated. For a real one, check out the fix and give --repo,
and as --suite the command that runs its tests there.
"""

import argparse
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import SEEDS, commit, timed

import certus

MODULES, TESTS_EACH = 40, 25
_SOURCE = """
    def split(cents, people):
        return {}
    """
_WORK = """
    def total(count):
        return sum(number * number % 7 for number in range(count))
    """
_TEST = """
    import pytest
    from shop.part{0} import total

    @pytest.mark.parametrize("extra", range({1}))
    def test_total(extra):
        assert total(210_000 + 7 * extra) == 2 * (210_000 + 7 * extra)
    """
_FIX_TEST = """
    from shop.bills import split

    def test_no_cent_is_lost():
        assert sum(split(1000, 3)) == 1000
    """


def generate(repo: Path) -> None:
    files = {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
        "shop/__init__.py": "",
        "shop/bills.py": _SOURCE.format("[cents // people] * people"),
    }
    for part in range(MODULES):
        files[f"shop/part{part}.py"] = _WORK
        files[f"tests/test_part{part}.py"] = _TEST.format(part, TESTS_EACH)
    commit(repo, "Start", files)
    fixed = _SOURCE.format("[(cents + seat) // people for seat in range(people)]")
    commit(repo, "Fix the lost cent", {"shop/bills.py": fixed, "tests/test_bills.py": _FIX_TEST})


def seconds_to_class(repo: Path) -> float:
    """From the command line, so that start-up counts."""
    began = time.monotonic()
    command = [sys.executable, "-m", "certus", "verify", "--seed", str(next(SEEDS))]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        seen = [time.monotonic() - began for line in child.stdout if line.startswith("Class ")]
    return seen[0]


def measure(repo: Path, suite: list[str], rounds: int) -> None:
    # This first run also fills the cache of environments.
    print(f"class shown after {seconds_to_class(repo):.2f} s")
    ratios = []
    for _ in range(rounds):
        alone, _ = timed(suite, repo)
        began = time.monotonic()
        verdict = certus.verify(repo, base="HEAD~1", head="HEAD", seed=next(SEEDS))
        ratios.append((time.monotonic() - began) / alone)
        print(f"suite {alone:.1f} s, verdict {ratios[-1]:.2f} times that: {verdict.verdict}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"median {statistics.median(ratios):.2f}; our own process peaked at {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path)
    parser.add_argument("--suite", type=shlex.split, default=[sys.executable, "-m", "pytest", "-q"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not options.repo:
            generate(Path(folder))
        measure(options.repo or Path(folder), options.suite, options.rounds)


if __name__ == "__main__":
    main()
