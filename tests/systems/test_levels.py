"""At each level a good change is proved, and a bad one refuted."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.deployments import (
    FLASK,
    LOOKUP,
    OTHER_LOOKUP,
    POLICY,
    RECIPE,
    SAME_LOOKUP,
    exclusions,
    level,
    plain_app,
)
from support.harness import BUG, NO_FIX

pytestmark = [
    pytest.mark.usefixtures("full_isolation"),
    pytest.mark.served,
    pytest.mark.only("refactor"),
]


def both(repo, at, path, old, good, bad, kind="refactor", message="Refactor it"):
    """Verifies each edit of the last commit."""
    results = []
    for new, verdict in ((good, "proved"), (bad, "refuted")):
        repo.git("checkout", "--quiet", "--", ".")
        results.append(repo.edit(path, old, new).verify("--intent", message).expect(verdict))
        assert (results[-1].claim(kind)["outcome"], level(results[-1], kind)) == (verdict, at)
    return results


@pytest.mark.any_runner
def test_function(bills):
    both(bills, "function", "bills.py", BUG, NO_FIX, "return [round(cents / people)] * people")


@pytest.mark.thorough
def test_component(repo):
    repo.write(FLASK).edit("shelf.py", 'path="shelf.db"', "path").commit("Start")
    good, bad = both(repo, "component", "shelf.py", LOOKUP, SAME_LOOKUP, OTHER_LOOKUP)
    assert (
        "would not boot on either twin: TypeError" in exclusions(good, "refactor")["app"]["reason"]
    )
    assert "test_shelf.py::Shelf::test_round_trip" in bad.json["differences"][0]["snippet"]


@pytest.mark.only("refactor", "serves", "challenger")
def test_service(repo):
    repo.commit("Start", FLASK)
    good, bad = both(repo, "service", "shelf.py", LOOKUP, SAME_LOOKUP, OTHER_LOOKUP)
    assert (good.claim("refactor")["grade"], good.json["differences"]) == ("strong", [])
    first = bad.json["differences"][0]
    assert first["snippet"] == "curl -i localhost:8000/books/1"
    assert (first["base"], first["head"]) == ("404 Not Found", '200 {"title":""}')
    assert repo.certus("check").code == 0


CONTRACT = {
    "requirements.txt": "starlette\n",
    "api.py": """
        from starlette.applications import Starlette
        from starlette.responses import JSONResponse
        from starlette.routing import Route


        async def quote(request):
            weight = (await request.json())["weight"]
            return JSONResponse({"cents": weight * 3})


        app = Starlette(routes=[Route("/quotes", quote, methods=["POST"])])
        """,
    "openapi.yaml": """
        openapi: 3.0.3
        info: {title: Quotes, version: "1"}
        paths:
          /quotes:
            post:
              requestBody:
                required: true
                content:
                  application/json:
                    schema:
                      type: object
                      required: [weight]
                      properties: {weight: {type: integer, minimum: 1, maximum: 99}}
              responses:
                200:
                  description: A quote
                  content:
                    application/json:
                      schema: {type: object, properties: {cents: {type: integer}}}
        """,
}


@pytest.mark.only("contract")
def test_contract(repo):
    repo.commit("Start", CONTRACT)
    edits = "weight * 3", "weight * 4", "weight * 3.5"
    _, bad = both(repo, "contract", "api.py", *edits, kind="contract", message="Fix the rate")
    assert "breaks the contract of POST /quotes" in bad.json["reason"]
    assert 'is not of type "integer"' in bad.json["reason"]


def test_integration(repo):
    files = {
        "front.py": plain_app('return "Hello"'),
        "rates.py": plain_app("return str(len(sent) * 2)"),
        RECIPE: """
            participants:
              front: {app: "front:app"}
              rates: {app: "rates:app"}
            journeys:
              rate:
                - {request: POST /rate, to: rates, json: {town: Oslo}}
            """,
    }
    repo.commit("Start", files)
    edits = "len(sent) * 2", "2 * len(sent)", "len(sent) * 2 + ('Oslo' not in sent)"
    good, bad = both(repo, "integration", "rates.py", *edits)
    losers = {e["level"]: e["reason"] for e in good.claim("refactor")["frontier"]["losers"]}
    assert losers["application"] == "no call at that level reached the change"
    assert "localhost:8001/rate" in bad.json["reason"]


QUEUEING = """
    if sent:
        redis.Redis().rpush("jobs", sent)
    return "queued"
    """
WORKER = """
    import os

    import pg8000.native
    import redis


    def shout(text):
        return text.upper()


    if __name__ == "__main__":
        db = pg8000.native.Connection("postgres", host=os.environ["PGHOST"])
        db.run("create table shouted (id serial, text text)")
        # By default the client gives up on a queue that stays empty for 5 s.
        queue = redis.from_url(os.environ["REDIS_URL"], socket_timeout=None)
        print("working")
        while True:
            job = queue.blpop("jobs")[1].decode()
            db.run("insert into shouted (text) values (:t)", t=shout(job))
    """


def test_application(repo, program):
    program("redis-server")
    files = {
        "requirements.txt": "redis\npg8000\n",
        "web.py": plain_app(QUEUEING, "import redis"),
        "worker.py": WORKER,
        RECIPE: """
            participants:
              web: {app: "web:app"}
              worker: {command: python worker.py, ready: working}
            journeys:
              shout:
                - {request: POST /, form: {text: hello}, see: queued}
            """,
    }
    repo.commit("Start", files)
    edits = "text.upper()", "str.upper(text)", "text.title()"
    _, bad = both(repo, "application", "worker.py", *edits)
    (stored,) = {
        each["head"]
        for each in bad.json["differences"]
        if "hello" in each["snippet"] and "curl" in each["call"]
    }
    assert stored == '200, with rows of shouted: {"id": 1, "text": "Text=Hello"}'


PAGE = """
    if path == "/sum":
        return f"<p>Total: {total(sent)}</p>"
    return '<form method=post action=/sum><label>Cups <input name=n></label><button>Add</button>'
    """


def test_user_in_a_browser(repo, program):
    program("chromium")
    files = {
        "till.py": "def total(sent):\n    return int(sent[2:]) * 3\n",
        "web.py": plain_app(PAGE, "from till import total"),
        RECIPE: """
            participants:
              web: {app: "web:app"}
            journeys:
              order:
                - visit: /
                - fill: {Cups: "4"}
                - {click: Add, see: "Total: 12"}
            """,
    }
    repo.commit("Start", files)
    edits = "int(sent[2:]) * 3", "3 * int(sent[2:])", "int(sent[2:]) + 3"
    _, bad = both(repo, "user", "till.py", *edits)
    assert "Total: 7" in bad.json["reason"]
    pictures = repo.path.glob(f".git/certus/runs/{bad.json['run']}/screenshots/*")
    shown = {each.name: each.read_bytes() for each in pictures}
    assert shown["order-1-base.png"].startswith(b"\x89PNG")
    assert shown["order-2-base.png"] != shown["order-2-head.png"]


ASSISTANT = """
    import json
    import sys

    from greet import greeting

    for asked in map(json.loads, sys.stdin):
        said = {"error": {"code": -32601, "message": "unknown"}}
        if asked["method"] == "initialize":
            version, about = asked["params"]["protocolVersion"], {"name": "greet", "version": "1"}
            said = {"result": {"protocolVersion": version, "capabilities": {}, "serverInfo": about}}
        elif asked["method"] == "tools/list":
            said = {"result": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]}}
        elif asked["method"] == "tools/call":
            text = greeting(asked["params"]["arguments"]["name"])
            said = {"result": {"content": [{"type": "text", "text": text}]}}
        if "id" in asked:
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **said}), flush=True)
    """


@pytest.mark.only("serves", "refactor")
def test_user_at_a_terminal_and_through_an_assistant(repo):
    files = {
        "greet.py": """
            import os


            def greeting(name):
                return "Hello, " + name


            if __name__ == "__main__":
                print(greeting(input("Name? ")) if os.isatty(0) else "no terminal")
            """,
        "tools.py": ASSISTANT,
        RECIPE: """
            journeys:
              typed:
                - {terminal: python greet.py, see: "Name?"}
                - {type: Ada, see: "Hello, Ada", exit: 0}
              asked:
                - {mcp: python tools.py, see: greet}
                - {tool: greet, arguments: {name: Ada}, see: "Hello, Ada"}
            """,
    }
    repo.commit("Start", files)
    edits = '"Hello, " + name', 'f"Hello, {name}"', '"Hello," + name'
    good, bad = both(repo, "user", "greet.py", *edits, kind="serves")
    assert "typed, asked" in good.claim("serves")["reason"]
    assert "type Ada gives exit 0 Hello,Ada" in bad.claim("serves")["reason"]
    assert {each["subject"] for each in bad.json["differences"]} == {
        "journey typed",
        "journey asked",
    }


@pytest.fixture
def ledger():
    """An outside system, on an address of the loopback that no sandbox has."""
    entries = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(entries).encode())

        def do_POST(self):
            entries.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.do_GET()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.2", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.2:{server.server_port}/entries", entries
        server.shutdown()


@pytest.mark.thorough
def test_external_reality(repo, ledger):
    url, entries = ledger
    body = f'if sent:\n    urlopen("{url}", (sent + " paid").encode())\nreturn "sent"'
    files = {
        "web.py": plain_app(body, "from urllib.request import urlopen"),
        RECIPE: f"""
            participants:
              web: {{app: "web:app"}}
            journeys:
              pay:
                - {{request: POST /, form: {{id: "${{unique}}"}}}}
                - {{read_back: "{url}", see: "${{unique}} paid"}}
            """,
    }
    repo.commit("Start", files)
    # A change cannot admit a host for itself.
    repo.write({POLICY: "external: [127.0.0.2]"}).edit("web.py", '" paid"', '" " + "paid"')
    cut = exclusions(repo.verify(), "refactor")["127.0.0.2"]
    assert (cut["reason"], entries) == ("an external dependency with no policy", [])

    repo.git("checkout", "--quiet", "web.py")
    repo.commit("Admit the ledger")
    edits = '(sent + " paid")', 'f"{sent} paid"', '(sent + " owed")'
    good, bad = both(repo, "external-reality", "web.py", *edits)
    assert "network" in good.claim("refactor")["frontier"]["effects"]
    assert "without ${unique} paid" in bad.json["reason"]
    # Only the journey got out, and none of the calls that certus made up.
    assert entries and all(each.startswith("id=certus") for each in entries)
