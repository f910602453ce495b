"""What a release stored opens in every later one. Add to tests/samples, and never edit it."""

import json
from pathlib import Path

import pytest
from harness import certus
from ruamel.yaml import YAML

from certus.core.debt import Record
from certus.core.policy import Policy
from certus.core.proposal import Proposal
from certus.core.recipe import Recipe
from certus.core.yaml_file import read_yaml
from constatar.core.chain import Link, read_chain
from constatar.core.plan_text import PlanText
from constatar.core.state import RunState

SAMPLES = Path(__file__).parents[1] / "samples"
pytestmark = pytest.mark.parametrize("version", sorted(SAMPLES.iterdir()), ids=lambda p: p.name)


def holds(read, written):
    """Whether nothing that was written is lost. A later release may add to it."""
    if isinstance(written, dict):
        return all(key in read and holds(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds, read, written))
    return read == written


def test_a_run_is_authentic_and_whole(version, tmp_path):
    run = version / "run"
    checked = certus("check", run, "--key", version / "key.pub")
    assert (checked.code, "proved" in checked.out) == (0, True), checked.err
    assert holds(certus("show", run, "--json").json, json.loads((run / "verdict.json").read_text()))
    assert "test_no_cent_is_lost" in certus("explain", run).out


@pytest.mark.parametrize(
    ("pattern", "model"),
    [("debt*", Record), ("plan.json", Proposal), ("policy*", Policy), ("recipe*", Recipe)],
)
def test_a_file_is_whole(version, pattern, model):
    files = list(version.glob(pattern))
    assert files
    for content in map(Path.read_bytes, files):
        assert holds(read_yaml(content, pattern, model).as_json(), YAML(typ="safe").load(content))


def test_constatars_plan_and_journal(version):
    plan = PlanText((version / "plan.toml").read_text(), "plan.toml").checked(())
    assert [unit.name for unit in plan.units] == ["solve"]
    lines, state = (version / "journal.jsonl").read_bytes().splitlines(), RunState()
    for line, entry in zip(lines, read_chain(lines, Link()), strict=True):
        state.apply(entry.event)
        written = json.loads(line)
        chain = ("schema", "seq", "time", "prev", "hash")
        assert holds(entry.event.as_json(), {k: v for k, v in written.items() if k not in chain})
    assert state.units["solve"].done
