"""`certus mcp` as a process, with the SDK's client and with the real CLIs."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.harness import BUG, FIX, FIX_MESSAGE
from support.scripted import ToolCall
from support.scripted.offline import Offline
from support.verdicts import altered_run, false_refactor

pytestmark = [pytest.mark.any_runner, pytest.mark.usefixtures("full_isolation")]
SERVER = [sys.executable, "-m", "certus", "mcp"]


def talk(repo, conversation, **options):
    """Starts the server in the repository, and runs `conversation(call, client)` against it."""

    async def main():
        server = StdioServerParameters(
            command=SERVER[0], args=SERVER[1:], cwd=repo.path, env=dict(os.environ)
        )
        async with Client(server, **options) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                if result.is_error:
                    return result.content[0].text
                assert result.structured_content["next"] and len(result.content[0].text) < 4000
                return result.structured_content

            with anyio.fail_after(200):
                await conversation(call, client)

    anyio.run(main)


def test_a_run_is_started_followed_and_corrected(repo):
    async def conversation(call, client):
        run = (await call("start_run", wait=0))["run"]
        steps = []

        async def note(count, total, message):
            steps.append(message)

        arguments = {"run": run, "wait": 150}
        done = await client.call_tool("follow_run", arguments, progress_callback=note)
        assert done.structured_content["verdict"] == "refuted"
        assert done.structured_content["next"].endswith("call start_run again")
        assert any(each.startswith("execute") for each in steps)
        assert any(each.endswith("of the budget left") for each in steps)
        assert any(each.startswith("✗ refuted refactor") for each in steps)
        assert any("[unexplained]" in each and "split(" in each for each in steps)
        assert repo.certus("check", run).code == 0
        assert (await call("start_run", wait=150))["run"] == run
        (found,) = (await call("read_frontier", run=run, claim="refactor"))["frontiers"]
        assert (found["level"], found["entry_points"]) == ("function", ["bills.split"])
        repo.write({"bills.py": "a later edit"})
        corrected = await call("correct_class", run=run, wait=150, **{"class": "D"})
        assert (corrected["class"], corrected["verdict"]) == ("D", "inconclusive")
        assert (await call("list_debt"))["open"] == 0

    talk(false_refactor(repo), conversation)


@pytest.mark.thorough
def test_a_plan_is_rejected_then_proves_a_fix_and_three_rejections_are_debt(bills):
    async def conversation(call, client):
        first = await call("start_run", wait=150)
        assert first["verdict"] == "inconclusive" and "submit_plan" in first["next"]
        run, plan = first["run"], (await call("list_capabilities"))["example"]
        faulty = {**plan, "oracles": []}
        rejected = await call("submit_plan", run=run, plan=faulty)
        assert 2 in [each["rule"] for each in rejected["rejections"]]
        proved = await call("submit_plan", run=run, plan=plan, wait=150)
        assert proved["verdict"] == "proved"
        assert "rule 2 rejects" in Path(bills.certus("report").out.strip()).read_text()
        await call("submit_plan", run=run, plan=faulty)
        last = await call("submit_plan", run=run, plan=faulty, wait=150)
        assert last["reason"].startswith("unplannable")
        assert [each["kind"] for each in (await call("list_debt"))["debt"]] == ["unplannable"]
        assert "unplannable" in await call("submit_plan", run=run, plan=plan)

    talk(bills.edit("bills.py", BUG, FIX).commit(FIX_MESSAGE), conversation)


def test_bad_arguments_are_errors_that_say_what_to_do(bills):
    async def conversation(call, client):
        assert "did you mean intent?" in await call("start_run", intnet="Fix it")
        assert "no argument recipe" in await call("start_run", recipe="mine.yaml")
        assert "wait: Input should be a valid number" in await call("start_run", wait="2")
        assert "nope is not a commit" in await call("start_run", base="nope")
        assert "run: Field required" in await call("follow_run")
        assert "did not start the run" in await call("cancel_run", run="1")
        assert "did you mean list_debt?" in await call("list_debts")
        tools = (await client.list_tools()).tools
        assert {each.input_schema["additionalProperties"] for each in tools} == {False}

    talk(bills, conversation, mode="legacy")


def test_an_agent_is_told_to_mend_or_pin_and_cannot_approve(bills, tmp_path):
    many = altered_run(tmp_path, *({"id": f"{number:012}"} for number in range(10)))
    shutil.copytree(many, bills.path / ".git/certus/runs/stored")

    async def conversation(call, client):
        answer = await call("follow_run", run="stored")
        assert list(answer)[:4] == ["run", "status", "verdict", "differences"]
        assert {"id", "mark", "call", "base", "head", "snippet"} < set(answer["differences"][0])
        assert "left out: 2 differences" in answer["more"]
        assert answer["next"].startswith("first mend") and "certus pin ID" in answer["next"]
        offered = [each.model_dump_json() for each in (await client.list_tools()).tools]
        assert "approv" not in json.dumps([answer, offered])
        assert "there is no tool" in await call("approve")
        assert "no argument approvals" in await call("start_run", approvals=[])

    talk(bills, conversation)


def processes(*words):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            seen = (path / "cmdline").read_bytes() + os.fsencode((path / "cwd").readlink())
            found += [int(path.name)] * all(each.encode() in seen for each in words)
    return found


@pytest.mark.parametrize("how", ["cancel_run", "a cancelled call", "a closed pipe", "SIGTERM"])
def test_every_child_ends(bills, how):
    mark = f"600.{secrets.randbelow(10**9):09}"
    waiting = f"""
        def test_waits():
            import subprocess
            subprocess.run(["setsid", "sleep", "{mark}"])
        """

    async def until(is_there):
        with anyio.fail_after(60):
            while bool(processes(mark)) != is_there:
                await anyio.sleep(0.05)

    async def conversation(call, client):
        if how == "a cancelled call":
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(lambda: call("start_run", wait=500))
                await until(True)
                tasks.cancel_scope.cancel()
            await until(False)
            return
        run = (await call("start_run", wait=0))["run"]
        await until(True)
        if how == "cancel_run":
            assert (await call("cancel_run", run=run))["status"] == "cancelled"
            await until(False)
        elif how == "SIGTERM":
            (server,) = processes("certus\0mcp", str(bills.path))
            os.kill(server, signal.SIGTERM)
            await until(False)

    talk(bills.append("test_bills.py", waiting).commit("Test more"), conversation)
    anyio.run(until, False)
    assert "No run is stored" in bills.certus("runs").out


@pytest.mark.parametrize("family", ["claude", "codex"])
@pytest.mark.thorough
def test_the_real_clis_add_the_server_and_get_a_verdict(repo, tmp_path, family):
    # The namespace has no network, so the environment must be in the cache.
    false_refactor(repo).only("refactor").verify()
    user = Offline(tmp_path / "user")
    serve = ["env", f"XDG_CACHE_HOME={os.environ['XDG_CACHE_HOME']}", *SERVER, "--repo", repo.path]
    if family == "claude":
        call = ToolCall("mcp__certus__start_run", {})
        ask = ["claude", "-p", "Verify it", "--allowedTools", "mcp__certus"]
    else:
        call = ToolCall("exec", "text(await tools.mcp__certus__start_run({}))")
        service = f'openai_base_url="{user.env["OPENAI_BASE_URL"]}"'
        ask = ["codex", "exec", "--skip-git-repo-check", "-c", service, "Verify it"]
        # A script answers before any server could start, unless codex waits for it.
        ask += ["-c", "mcp_servers.certus.required=true"]
    user.expect("verify", family, ["Verify it"], call)
    assert user.run(family, "mcp", "add", "certus", "--", *serve).code == 0
    done = user.run("timeout", "90", *ask)
    told = json.dumps(user.heard("verify")[-1]["body"]).replace("\\", "").replace(" ", "")
    assert '"verdict":"refuted"' in told, done.out + done.err
