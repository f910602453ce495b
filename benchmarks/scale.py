"""Time a verdict against doing it by hand, against its own repeat, and at ten times the size.

By hand needs mutmut and crosshair-tool in this environment.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import fix
from challenge import with_mutmut
from measure import commit, timed
from search import with_crosshair

CERTUS = [sys.executable, "-m", "certus", "verify", "--json"]
_MEASURED = """
import certus, resource, time
began = time.monotonic()
verdict = certus.verify().verdict
print(time.monotonic() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, verdict)
"""
_SOURCE = "def pages{0}(items: int) -> int:\n    return {1}\n"
_TEST = """
    import pytest
    from shop.part{0} import pages{0}

    @pytest.mark.parametrize("pages", range(10))
    def test_pages(pages):
        assert pages{0}(pages * 10 + {1}) == pages + {1}
    """


def by_hand(repo: Path) -> None:
    fix.generate(repo)
    timed([*CERTUS, "--seed", "1"], repo)  # So that the environment is there.
    first, said = timed(CERTUS, repo)
    again, _ = timed(CERTUS, repo)
    suites = []
    for side in ("HEAD~1", "main"):
        subprocess.run(["git", "-C", repo, "checkout", "--quiet", side], check=True)
        suites.append(timed([sys.executable, "-m", "pytest", "-q"], repo)[0])
    mutmut, _ = with_mutmut(repo, "HEAD", "shop/bills.py", "split")
    crosshair, _ = with_crosshair(repo, "HEAD", "shop/bills.py", "split")
    print(
        f"{json.loads(said)['verdict']} in {first:.1f} s: {first / suites[-1]:.2f} of the suite, "
        f"{first / (sum(suites) + mutmut + crosshair):.2f} of doing it by hand (suites "
        f"{sum(suites):.0f} s, mutmut {mutmut:.0f} s, crosshair {crosshair:.0f} s); "
        f"repeating it takes {again / first:.3f} of that"
    )


def grown(repo: Path, size: int) -> tuple[float, float]:
    """Seconds and MB, with 20 modules, 200 tests and one changed function for each of `size`."""
    files = {"pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n', "shop/__init__.py": ""}
    for part in range(20 * size):
        files[f"shop/part{part}.py"] = _SOURCE.format(part, "items // 10")
        files[f"tests/test_part{part}.py"] = _TEST.format(part, 0)
    commit(repo, "Start", files)
    fixed = {f"shop/part{n}.py": _SOURCE.format(n, "(items + 9) // 10") for n in range(size)}
    tests = {f"tests/test_short{n}.py": _TEST.format(n, 1) for n in range(size)}
    commit(repo, "Fix the short last page", fixed | tests)
    seconds, peak, verdict = timed([sys.executable, "-c", _MEASURED], repo)[1].split()
    assert verdict == "proved", verdict
    return float(seconds), float(peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["by-hand", "growth"])
    with tempfile.TemporaryDirectory() as folder:
        if parser.parse_args().what == "by-hand":
            return by_hand(Path(folder))
        # The first only fills the cache of environments.
        _, small, large = (grown(Path(folder, str(n)), size) for n, size in enumerate([1, 1, 10]))
    seconds, peak = (after / before for before, after in zip(small, large, strict=True))
    return print(
        f"from {small[0]:.1f} s and {small[1]:.0f} MB: time {seconds:.1f}, memory {peak:.1f}"
    )


if __name__ == "__main__":
    main()
