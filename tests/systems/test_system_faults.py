"""Systems that misbehave, and machines that lack something."""

import contextlib
import os
import secrets
import socket
from pathlib import Path

import pytest
from support.deployments import RECIPE, exclusions, level, plain_app

import certus
from certus.host import client_mounts, database_servers

pytestmark = [
    pytest.mark.usefixtures("full_isolation"),
    pytest.mark.served,
    pytest.mark.only("serves"),
]

ONE_APP = """
    participants:
      web: {app: "web:app", seconds: 3}
    journeys:
      greet:
        - {request: GET /, see: Hello}
    """


@pytest.fixture
def web(repo):
    return repo.commit("Start", {"web.py": plain_app('return "Hello"'), RECIPE: ONE_APP})


def test_a_service_that_never_gets_ready_on_head_is_refuted(web):
    web.write({"web.py": plain_app('return "Hello"', "import time\ntime.sleep(60)")})
    reason = web.verify().expect("refuted").json["reason"]
    assert reason == "web boots on BASE, and not on HEAD: it was not ready after 3 s"


def test_a_service_that_dies_mid_run_is_refuted(web):
    result = web.write({"web.py": plain_app("os._exit(9)", "import os")}).verify()
    assert "web exited with 9" in result.expect("refuted").json["reason"]


def test_twins_that_start_different_components_are_blocked(repo):
    files = {
        "web.py": plain_app('return "Hello"'),
        "worker.py": "raise SystemExit(1)\n",
        RECIPE: "participants: {web: {app: 'web:app'}, worker: {command: python worker.py}}",
    }
    repo.commit("Start", files).write({"worker.py": "import time\n\ntime.sleep(60)\n"})
    assert "the twins start different components" in repo.verify().expect("blocked").json["reason"]


def test_nothing_outlives_a_run_though_it_ignores_sigterm(repo, program):
    program("redis-server")
    mark = secrets.token_hex(8)
    stubborn = f"trap '' TERM; setsid sh -c 'sleep 600; : {mark}' & sleep 600; : {mark}"
    recipe = f"""
        stores: [redis]
        participants:
          web: {{app: "web:app"}}
          stubborn: {{command: "{stubborn}"}}
        """
    report = 'open("where.txt", "w").write("data")\nreturn "Hello"'
    repo.commit("Start", {"web.py": plain_app(report), RECIPE: recipe})
    result = repo.edit("web.py", '"data"', f'"{mark}"').verify().expect("proved")
    assert "web, stubborn boots on both twins" in result.claim("serves")["reason"]
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            assert mark.encode() not in path.read_bytes()
    for path in Path(os.environ["XDG_CACHE_HOME"]).glob("certus/*/*/*/tree/web.py"):
        with contextlib.suppress(OSError):
            assert mark not in path.read_text()


def test_the_database_that_the_user_names_is_never_reached(repo):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        port = theirs.getsockname()[1]
        url = f"postgresql://127.0.0.1:{port}/live"
        body = f"""
            assert "{port}" not in os.environ.get("DATABASE_URL", "")
            named = int(open(".env").read().split(":")[-1].split("/")[0])
            return "Hello" if socket.socket().connect_ex(("127.0.0.1", named)) else "Connected"
            """
        files = {"web.py": plain_app(body, "import os, socket"), ".env": f"DATABASE_URL={url}"}
        repo.commit("Start", {**files, RECIPE: ONE_APP}).edit("web.py", '"Connected"', '"In"')
        result = repo.verify(env={"DATABASE_URL": url}).expect("proved")
        assert "the journey greet holds" in result.claim("serves")["reason"]
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()


class InProcess:
    """The result of a run in this process, where a program can be made to seem missing."""

    def __init__(self, repo):
        self.claims = certus.verify(repo.path, intent="Refactor it").as_json()["claims"]

    def claim(self, kind):
        return next(each for each in self.claims if each["kind"] == kind)


def test_with_no_browser_the_next_level_down_is_used(repo, monkeypatch):
    recipe = ONE_APP + "  look:\n        - {visit: /, see: Hello}\n"
    repo.commit("Start", {"web.py": plain_app('return "Hello"'), RECIPE: recipe})
    monkeypatch.setattr(client_mounts, "chromium", lambda: None)
    result = InProcess(repo.edit("web.py", '"Hello"', '"Hel" + "lo"'))
    assert (result.claim("refactor")["outcome"], level(result, "refactor")) == ("proved", "service")
    assert exclusions(result, "refactor")["chromium"]["remedy"] == "install the package chromium"


def test_a_database_that_is_not_installed_is_named(repo, monkeypatch):
    recipe = ONE_APP + "stores: [postgresql]\n"
    repo.commit("Start", {"web.py": plain_app('return "Hello"'), RECIPE: recipe})
    monkeypatch.setitem(database_servers._PROGRAMS, "postgresql", "no-such-program")
    result = InProcess(repo.edit("web.py", '"Hello"', '"Hel" + "lo"'))
    assert level(result, "refactor") == "function"
    assert (
        exclusions(result, "refactor")["its stores"]["remedy"] == "install the package postgresql"
    )
