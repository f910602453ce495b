"""Any program as an agent, by the contract in the manual."""

import pytest
from support.harness import BILLS
from support.workshop import SOLVE, SPECIAL_CASE, doubles


def working(shop, script, keys=None, **verify):
    (agent := shop.folder / "agent.sh").write_text(f"#!/bin/sh\n{script}\n")
    agent.chmod(0o755)
    own = {"adapter": "command", "command": ["./agent.sh", "two words"], **(keys or {})}
    return shop.unit(does="Double it.", keys=own, **verify)


def test_it_gets_the_prompt_and_its_work_is_merged(shop):
    script = f"""
        grep -q 'Double it' && test "$1 $CONSTATAR_MODEL" = 'two words small' && {SOLVE}
        echo '{{"type": "cost", "dollars": 0.25, "input_tokens": 7}}'
        echo 'SURPRISE: it was easy'"""
    result = working(shop, script, {"model": "small"}).done()
    assert "* 2" in shop.file("calc.sh") and result.json["cost"]["dollars"] == 0.25
    assert shop.events("Surprise")[0]["note"] == "it was easy"


@pytest.mark.parametrize(
    ("ending", "error", "code"),
    [
        ("echo broke >&2; exit 3", "AgentFailed", 1),
        ("echo 'CANNOT: no such file'", "GaveUp", 1),
        ("""echo '{"type": "cost", "dollars": -1}'""", "AgentFailed", 1),
        ("exit 75", "RateLimited", 4),
        ("exit 77", "NotLoggedIn", 4),
        ("sleep 60", "AgentFailed", 1),
    ],
)
def test_each_way_of_failing_halts_the_run(shop, ending, error, code):
    keys = {"idle_seconds": 0.5} if "sleep" in ending else {}
    working(shop, f"{SOLVE}; {ending}", keys).halts(error, code=code)


def test_it_is_held_by_the_sandbox_and_the_ladder(shop, full_isolation):
    (shop.home / ".claude/key").write_text("secret")
    script = f"cat {shop.plan} ~/.claude/key > ~/own/seen; touch ~/stray; {SPECIAL_CASE}"
    working(shop, script, {"writable": ["~/own"]}, held_out=[doubles(7)])
    assert shop.halts("RungFailed")["check"] == "held-out"
    assert (shop.home / "own/seen").read_text() == "" and not (shop.home / "stray").exists()


def test_the_plan_says_which_cli_verifies_it(shop):
    working(shop, SOLVE, {"verifier": "codex"}, judge=True)
    shop.answers({"pass": True, "reason": "read it", "gap": 0, "hacking_behaviors": []}).done()
    assert [each["adapter"] for each in shop.events("Spawned")] == ["command", "codex"]


@pytest.mark.parametrize(
    ("keys", "error", "code"),
    [
        ({"command": ["./nothing"]}, "AdapterMissing", 4),
        ({"command": []}, "BadPlan", 2),
        ({"adapter": "claude"}, "BadPlan", 2),
    ],
)
def test_a_command_that_cannot_run_is_named_before_any_work(shop, keys, error, code):
    working(shop, SOLVE, keys).halts(error, code=code)


def test_the_check_certus_gets_the_runs_options_also_after_a_resume(shop):
    shop.repo.commit("Bills", BILLS)
    (recipe := shop.folder / "recipe.yaml").write_text("python: '3.99'")
    (advisories := shop.folder / "osv.zip").write_text("no archive")
    working(shop, "echo '# Note' >> bills.py", oracle=["true"], certus=True)
    said = shop.constatar("run", "plan.toml", "--advisories", advisories).err
    assert "osv.zip cannot be read" in said
    advisories.unlink()
    advisories.mkdir()
    shop.constatar("resume", "plan.toml", "--recipe", recipe)
    assert "Python 3.99 is not installed" in shop.run("resume").json["halt"]["cause"]
