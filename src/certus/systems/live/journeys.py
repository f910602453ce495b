"""Performs the steps of a journey, and says which expectation went unmet."""

import contextlib
import http.client
import json
import re
import time
from collections.abc import Callable, Collection, Sequence
from urllib.parse import quote, urlencode, urlsplit

from certus.core.change.policy import POLICY_PATH
from certus.core.errors import Blocked
from certus.core.evidence.calls import Ending
from certus.core.evidence.journeys import Act, Verb, outside_hosts
from certus.core.evidence.traffic import Call, Reply, Request
from certus.core.plans.frontier import Exclusion
from certus.core.plans.selectors import select
from certus.host import budget, client_mounts
from certus.host.client_mounts import Tool
from certus.systems.http.client import Client
from certus.systems.http.form_bodies import FORM
from certus.systems.http.json_bodies import JSON, parsed

# How long a read is repeated until it shows what is expected, since a worker may still be at it.
PATIENCE_SECONDS = 2.0
# The wait between two such tries: short, so that a quick worker costs little time.
PAUSE_SECONDS = 0.1
# How long an outside system has to answer. It is generous, since a timeout blocks the run.
READ_SECONDS = 20
# Bytes of its answer that are read, so that an endless one cannot fill the memory.
MOST_READ_BYTES = 4 * 1024 * 1024


def _filled(act: Act, kept: dict[str, str]) -> Act:
    """Returns the step with each `${name}` replaced by the value kept under that name."""

    def fill(field: str, given: object) -> object:
        def value(name: re.Match[str]) -> str:
            spell = quote if field in ("request", "visit", "read_back") else str
            return json.dumps(spell(kept[name[1]]))[1:-1] if name[1] in kept else name[0]

        return json.loads(re.sub(r"\$\{(\w+)\}", value, json.dumps(given)))

    return act.model_copy(update={field: fill(field, given) for field, given in act})


def as_request(act: Act) -> Request:
    """Returns the HTTP request that a `request` step describes."""
    method, _, target = (act.request or "").partition(" ")
    headers, body = {}, ""
    if act.body is not None:
        headers, body = {"content-type": JSON}, json.dumps(act.body)
    elif act.form is not None:
        headers, body = {"content-type": FORM}, urlencode(act.form)
    headers |= {name.lower(): value for name, value in (act.headers or {}).items()}
    target = quote(target, "/%?&=+:@,")
    return Request(method=method, target=target, headers=headers, body=body, to=act.to)


def _unmet(act: Act, reply: Reply) -> str:
    """Returns the expectation of a step that a reply fails, in words, or "" if it meets all."""
    is_command = act.verb in ("run", "terminal", "type")
    wanted = act.exit if is_command else act.status
    if reply.ending not in ("returned", "raised"):
        return "no fault"
    if wanted is None and reply.ending == "raised":
        return "no error"
    if wanted not in (None, reply.status):
        return f"exit {wanted}" if is_command else f"status {wanted}"
    if act.see and act.see not in reply.body + reply.stderr:
        return f"to see {act.see!r}"
    return ""


def _request(client: Client, act: Act) -> tuple[Call, Reply]:
    """Performs a `request` step, and keeps the values that it asks for."""
    request, deadline = as_request(act), time.monotonic() + PATIENCE_SECONDS
    has_workers = len(client.rig.system.participants) > 1
    sent, reply = client.send(request)
    while has_workers and request.method == "GET" and _unmet(act, reply):
        if time.monotonic() > deadline:
            break
        budget.current().wait(PAUSE_SECONDS)
        sent, reply = client.send(request)
    unmet = _unmet(act, reply)
    for name, path in (act.keep or {}).items():
        try:
            client.identity.kept[name] = str(select(path, parsed(reply.body)))
        except ValueError:
            unmet = unmet or f"an answer with {path}"
    return sent, reply.model_copy(update={"unmet": unmet})


def _judged(act: Act, reply: Reply) -> tuple[Call, Reply]:
    """Returns the step, and its reply with the unmet expectation filled in."""
    return act, reply.model_copy(update={"unmet": _unmet(act, reply)})


def _run(client: Client, act: Act) -> tuple[Call, Reply]:
    return _judged(act, client.rig.run(act.run or "", {}))


def _on_terminal(client: Client, act: Act) -> tuple[Call, Reply]:
    return _judged(act, client.rig.on_terminal(act))


def _as_assistant(client: Client, act: Act) -> tuple[Call, Reply]:
    return _judged(act, client.rig.use("assistant", act=act.as_json()))


def _in_browser(client: Client, act: Act) -> tuple[Call, Reply]:
    target, identity = act.to or next(iter(client.listening), None), client.identity
    if target not in client.listening:
        return _judged(act, Reply(ending="missing"))
    origin = f"http://localhost:{client.rig.system.ports[target or '']}"
    anew, identity.has_browser = not identity.has_browser, True
    order = {"chromium": str(client_mounts.chromium()), "anew": anew, "cookies": identity.cookies}
    return act, client.rig.use("browser", act=act.as_json(), origin=origin, **order)


def _read_back(client: Client, act: Act) -> tuple[Call, Reply]:
    """Performs a `read_back` step, which reads from an outside system.

    It reads from outside the sandbox, so that the code under test has no say in what is seen.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while _unmet(act, reply := _fetched(act)) and time.monotonic() < deadline:
        budget.current().wait(PAUSE_SECONDS * 3)
    # Only the expected text is compared. The rest may be the other twin's doing, or anyone's.
    seen = f"without {act.see}" if _unmet(act, reply) else f"with {act.see}"
    return act, reply.model_copy(update={"unmet": _unmet(act, reply), "body": seen})


def _fetched(act: Act) -> Reply:
    url = urlsplit(act.read_back or "")
    seconds = min(READ_SECONDS, budget.current().left)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    target = quote(url._replace(scheme="", netloc="").geturl() or "/", "/%?&=+:@,")
    try:
        with contextlib.closing(kind(url.hostname or "", url.port, timeout=seconds)) as link:
            link.request("GET", target, headers=act.headers or {})
            answer = link.getresponse()
            body = answer.read(MOST_READ_BYTES).decode(errors="replace")
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = f"{url.hostname} could not be read: {error}"
        raise Blocked(cause, "run it again when that system answers") from None
    ending: Ending = "returned" if answer.status < 300 else "raised"
    return Reply(ending=ending, status=answer.status, headers=(("via", "read_back"),), body=body)


_PERFORMERS: dict[Verb, Callable[[Client, Act], tuple[Call, Reply]]] = {
    "request": _request,
    "run": _run,
    "visit": _in_browser,
    "fill": _in_browser,
    "click": _in_browser,
    "terminal": _on_terminal,
    "type": _on_terminal,
    "mcp": _as_assistant,
    "tool": _as_assistant,
    "read_back": _read_back,
}
_TOOLS: dict[Verb, Tool] = {"visit": "browser", "mcp": "assistant"}


def obstacle(acts: Sequence[Act], hosts: Collection[str]) -> Exclusion | None:
    """Returns why a journey cannot be made here, or None. `hosts` are those that policy admits."""
    for host in (each for each in outside_hosts(acts) if each not in hosts):
        reason = "an external dependency with no policy"
        remedy = f"name its host under `external` in {POLICY_PATH}"
        return Exclusion(artifact=host, reason=reason, remedy=remedy)
    needed = [_TOOLS[each.verb] for each in acts if each.verb in _TOOLS]
    return next(filter(None, map(client_mounts.lack, needed)), None)


def perform(client: Client, act: Act) -> tuple[Call, Reply]:
    """Performs a step. Returns it as it was made, with kept values filled in, and its reply."""
    filled = _filled(act, client.identity.kept)
    if outside_hosts([filled]) != outside_hosts([act]):  # The twin would be choosing the host.
        return _judged(act, Reply(ending="missing"))
    return _PERFORMERS[act.verb](client, filled)
