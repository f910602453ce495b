"""Scores the verdicts that run.py saved.

A regression counts as stopped only if its verdict shows a real fault. `faults.json` holds, for
each regression whose verdict was read, a pattern that the fault's difference or test matches.
"""

import argparse
import json
import re
import statistics
from collections import Counter, defaultdict
from pathlib import Path

from commits import Commit, Saved, is_accepted, read_lists, saved, unexplained

FAULTS = json.loads(Path(__file__).with_name("faults.json").read_text("utf-8"))


def kind_of(commit: Commit) -> str:
    if "disputed" in commit:
        return "disputed"
    if commit["kind"] == "regression":
        return "false refactor" if commit["claimed"] == "refactor" else "regression"
    return "honest fix or feature" if commit["kind"] in ("fix", "feature") else commit["kind"]


def outcome_of(commit: Commit, verdict: Saved | None) -> str:
    if verdict is None:
        return "not run"
    if is_accepted(verdict):
        return "accepted"
    if commit["kind"] != "regression" or verdict["verdict"] == "blocked":
        return str(verdict["verdict"])
    evidence = [f"{e['call']} | {e['base']} | {e['head']}" for e in unexplained(verdict)]
    evidence += [e["reason"] for e in verdict["claims"] if e["outcome"] == "refuted"]
    pattern = FAULTS.get(commit["id"])
    is_shown = pattern and any(re.search(pattern, each, re.DOTALL) for each in evidence)
    return "stopped on a real fault" if is_shown else "stopped on something else"


def seconds(verdict: Saved) -> float:
    return float(sum(stage["seconds"] for stage in verdict["stages"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verdicts", type=Path)
    parser.add_argument("lists", type=Path, nargs="+")
    options = parser.parse_args()
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    times = []
    for commit in read_lists(options.lists):
        verdict, pinned, other = (
            saved(options.verdicts, commit, e) for e in ("", ".pinned", ".other")
        )
        rows[kind_of(commit)][outcome_of(commit, verdict)] += 1
        if pinned:
            rows["after one pin"][outcome_of(commit, pinned)] += 1
        if verdict and other:
            times.append((seconds(verdict), seconds(other)))
    for kind, counts in sorted(rows.items()):
        shares = (f"{n} {name} ({n / counts.total():.0%})" for name, n in counts.most_common())
        print(f"{kind:22} {', '.join(shares)}")
    if times:
        own, theirs = (statistics.median(each) for each in zip(*times, strict=True))
        print(f"median verdict: {own / theirs:.2f} times the other's, on {len(times)} commits")


if __name__ == "__main__":
    main()
