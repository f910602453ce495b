"""Makes the calls of a visit on one twin, and records the replies."""

import contextlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from certus.core.evidence.journeys import Act, Screenshot, Walk, outside_hosts
from certus.core.evidence.test_runs import Trace, pooled
from certus.core.evidence.traffic import Call, Invocation, Reply, Request, Rows, Visit
from certus.core.values import Value
from certus.systems.http.client import Client
from certus.systems.http.present import described, spelt
from certus.systems.live.journeys import perform

_V = TypeVar("_V", bound=Value)


@dataclass(frozen=True)
class Played:
    """What one twin made of a visit. A journey ends at the first step that fails."""

    sent: Sequence[Call] = ()
    replies: Sequence[Reply] = ()
    traces: Sequence[Trace] = ()
    # What the visit changed in the stores.
    rows: Rows = field(default_factory=dict)

    def trace(self, last: int | None = None) -> Trace:
        """Returns what the calls ran, up to and including the one at `last`."""
        return pooled(self.traces[: None if last is None else last + 1])

    def walk(self) -> Walk:
        """Returns the visit as a journey's evidence: its first failure and its screenshots."""
        steps = list(zip(self.sent, self.replies, strict=True))
        failures = (
            f"{spelt(call)} gives {described(reply)}, where it expects {reply.unmet}"
            for call, reply in steps
            if reply.unmet
        )
        pictures = (
            Screenshot(caption=str(call), png=each.screenshot)
            for call, each in steps
            if each.screenshot
        )
        return Walk(failure=next(failures, ""), screenshots=tuple(pictures))


def _make(client: Client, call: Call) -> tuple[Call, Reply]:
    if isinstance(call, Request):
        return client.send(call)
    if isinstance(call, Invocation):
        return call, client.run(call)
    return perform(client, call)


def _run(client: Client, calls: Sequence[Call], name: str) -> Played:
    sent, replies = [], []
    for position, call in enumerate(calls):
        client.rig.label(f"{name}.{position}")
        made, reply = _make(client, call)
        sent.append(made)
        replies.append(reply)
        if reply.unmet:
            break
    return Played(sent, replies, [client.rig.trace(f"{name}.{i}") for i in range(len(sent))])


def set_up(client: Client, calls: Sequence[Call]) -> Played:
    """Makes the calls that every visit starts from.

    What they store is there for every visit, and so is the user that they log in.
    """
    played = _run(client, calls, "set-up")
    for reply in played.replies:
        client.keep_bearer(reply)
    client.rig.mark()
    return played


def play(client: Client, visit: Visit, name: str) -> Played:
    """Makes a visit on one twin, and then puts its stores back.

    Twins get the same random numbers for a visit of the same name.
    """
    visitor = replace(client, identity=client.identity.copy(visit.logged_in))
    visitor.identity.kept["unique"] = unique = f"certus{secrets.token_hex(6)}"
    reaches_out = outside_hosts([each for each in visit.calls if isinstance(each, Act)])
    with client.rig.reaching_out() if reaches_out else contextlib.nullcontext():
        played = replace(_run(visitor, visit.calls, name), rows=client.rig.changes())
    return _without(unique, played) if visit.origin == "journey" else played


def _without(unique: str, played: Played) -> Played:
    """Returns the result with `${unique}` for its random value, which differs between twins."""

    def plain(text: str) -> str:
        return text.replace(unique, "${unique}")

    def clean(value: _V) -> _V:
        return value.model_validate_json(plain(value.model_dump_json()))

    rows = {table: tuple(map(plain, own)) for table, own in played.rows.items()}
    return Played(
        [clean(e) for e in played.sent], [*map(clean, played.replies)], played.traces, rows
    )
