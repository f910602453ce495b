"""Performs the steps of a journey, and says which expectation went unmet."""

import json
import re
import time
from collections.abc import Callable
from urllib.parse import quote, urlencode

from certus.core.journeys import Act, Verb
from certus.core.selectors import select
from certus.core.traffic import Call, Reply, Request
from certus.systems.client import Client
from certus.systems.documents import JSON, parsed
from certus.systems.forms import FORM

# A GET is repeated until it shows what is expected, since a worker may still be at it.
PATIENCE_SECONDS, PAUSE_SECONDS = 2.0, 0.1


def _filled(act: Act, kept: dict[str, str]) -> Act:
    def value(name: re.Match[str]) -> str:
        found = kept.get(name[1], name[0])
        is_in_a_path = name[0] in (act.request or act.visit or "")
        return json.dumps(quote(found) if is_in_a_path else found)[1:-1]

    return Act.model_validate_json(re.sub(r"\$\{(\w+)\}", value, act.model_dump_json()))


def as_request(act: Act) -> Request:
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
    wanted = act.exit if act.run else act.status
    if reply.ending not in ("returned", "raised"):
        return "no fault"
    if wanted is None and reply.ending == "raised":
        return "exit 0" if act.run else "a status below 400"
    if wanted not in (None, reply.status):
        return f"exit {wanted}" if act.run else f"status {wanted}"
    if act.see and act.see not in reply.body + reply.stderr:
        return f"to see {act.see!r}"
    return ""


def _request(client: Client, act: Act) -> tuple[Call, Reply]:
    request, deadline = as_request(act), time.monotonic() + PATIENCE_SECONDS
    has_workers = len(client.rig.system.participants) > 1
    sent, reply = client.send(request)
    while has_workers and request.method == "GET" and _unmet(act, reply):
        if time.monotonic() > deadline:
            break
        time.sleep(PAUSE_SECONDS)
        sent, reply = client.send(request)
    unmet = _unmet(act, reply)
    for name, path in (act.keep or {}).items():
        try:
            client.identity.kept[name] = str(select(path, parsed(reply.body)))
        except ValueError:
            unmet = unmet or f"an answer with {path}"
    return sent, reply.model_copy(update={"unmet": unmet})


def _run(client: Client, act: Act) -> tuple[Call, Reply]:
    reply = client.rig.run(act.run or "", {})
    return act, reply.model_copy(update={"unmet": _unmet(act, reply)})


_PERFORMERS: dict[Verb, Callable[[Client, Act], tuple[Call, Reply]]] = {
    "request": _request,
    "run": _run,
}


def perform(client: Client, act: Act) -> tuple[Call, Reply]:
    """Also gives the step as it was made, with the values that earlier ones kept."""
    return _PERFORMERS[act.verb](client, _filled(act, client.identity.kept))
