"""Reads each twin's OpenAPI contract, and checks its replies against it.

The documents are compared here, so no other program is needed and no `$ref` is fetched.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from certus.core.change.outline import without_parameters
from certus.core.evidence.openapi import Amendment, Contract, amendments
from certus.core.evidence.system_run import Breach, Conformance
from certus.core.evidence.traffic import Reply, Request
from certus.core.values import Side, Value
from certus.host import client_mounts
from certus.host.git import Tree
from certus.systems.http.client import Client
from certus.systems.http.json_bodies import parsed
from certus.systems.http.present import brief, spelt
from certus.systems.http.routes import route_of
from certus.systems.live.pair import Pair, VisitPair

# Operations for which requests are generated. Each request is a visit to both twins.
MOST_OPERATIONS = 8
# Requests generated for one operation: few, since the exploration varies them further.
REQUESTS_EACH = 12
# Distinct replies that are checked. They all go to Schemathesis in one message.
MOST_CHECKED = 400
# Changes to the contract that are stored with the run. The breaking ones come first.
MOST_AMENDMENTS = 200
# A longer contract counts as unread, since the code under test wrote it and parsing it is slow.
MOST_CHARACTERS = 4 * 1024 * 1024


class _Answer(Value):
    requests: tuple[Request, ...]
    faults: tuple[tuple[str, ...], ...]


_ANSWER = TypeAdapter(_Answer)


@dataclass(frozen=True)
class _Exchange:
    call: Request
    replies: Mapping[Side, Reply]


def published(client: Client, tree: Tree) -> str:
    """Returns the text of a twin's contract, from its files or from the path that serves it."""
    source = client.rig.system.openapi or ""
    if not source.startswith("/"):
        return tree.text(source)
    _, reply = client.send(Request(method="GET", target=source))
    if reply.status == 404:  # FastAPI's own page says where it has been moved to.
        _, page = client.send(Request(method="GET", target="/docs"))
        if moved := re.search(r"\burl: '(/[\w./-]+)'", page.body):
            _, reply = client.send(Request(method="GET", target=moved[1]))
    return reply.body if reply.status == 200 else ""


def _read(text: str) -> Contract:
    """Parses a contract in JSON or YAML. One that cannot be read has no operations."""
    try:
        small = text if len(text) <= MOST_CHARACTERS else ""
        return Contract(parsed(small) or YAML(typ="safe").load(small))
    except (YAMLError, RecursionError, ValueError):
        return Contract(None)


@dataclass(frozen=True)
class Contracts:
    """The twins' contracts, from which requests are made and against which replies are checked."""

    pair: Pair
    texts: Mapping[Side, str]
    seed: int

    @cached_property
    def _own(self) -> dict[Side, Contract]:
        return {side: _read(text) for side, text in self.texts.items()}

    @cached_property
    def _amendments(self) -> tuple[Amendment, ...]:
        both = all(each.operations for each in self._own.values()) and "base" in self._own
        return tuple(amendments(self._own["base"], self._own["head"])) if both else ()

    def _ask(self, side: Side, generate: Sequence[str], check: Sequence[object]) -> _Answer:
        """Has Schemathesis generate requests from one side's contract, or check replies by it.

        It always runs in HEAD's sandbox, so that it is loaded once.
        """
        if client_mounts.lack("conformance") or not self._own[side].operations:
            return _Answer(requests=(), faults=())
        order = {"generate": generate, "check": check, "count": REQUESTS_EACH, "seed": self.seed}
        rig = self.pair.clients["head"].rig
        return rig.ask("conformance", _ANSWER, contract=self.texts[side], **order)

    def requests(self, near: Sequence[str]) -> Sequence[Request]:
        """Returns valid requests for the operations that were amended or lead to the change.

        If there are no such operations, it takes any.
        """
        wanted = [*(each.operation for each in self._amendments), *near]
        ends = tuple(without_parameters(each).partition(" ")[2].lstrip("/…") for each in wanted)
        every = list(self._own["head"].operations)
        chosen = [each for each in every if without_parameters(each).endswith(ends)] or every
        return self._ask("head", chosen[:MOST_OPERATIONS], ()).requests

    def _operation(self, side: Side, request: Request) -> str:
        """Returns the operation of a side's contract that a request is for, or "".

        A contract may leave out a prefix that all its paths have.
        """
        operations, parts = list(self._own[side].operations), request.path.split("/")
        paths = ("/" + "/".join(parts[start:]) for start in range(1, min(4, len(parts))))
        matching = (
            route_of(request.model_copy(update={"target": each}), operations) for each in paths
        )
        return next(filter(None, matching), "")

    def _exchanges(self, visit_pairs: Sequence[VisitPair]) -> list[_Exchange]:
        """Returns one exchange for each distinct reply of HEAD that can be checked."""
        found: dict[object, _Exchange] = {}
        for visit_pair in (each for each in visit_pairs if each.visit.is_valid):
            sent = zip(
                visit_pair.head.sent, visit_pair.base.replies, visit_pair.head.replies, strict=False
            )
            for call, base, head in sent:
                is_whole = head.ending in ("returned", "raised") and not head.is_digest
                if not (isinstance(call, Request) and is_whole) or head.status // 100 == 3:
                    continue
                if name := self._operation("head", call):
                    exchange = _Exchange(call, {"base": base, "head": head})
                    found.setdefault((name, head.status, head.body), exchange)
        return sorted(found.values(), key=lambda each: each.replies["head"].status)[:MOST_CHECKED]

    def _faults(self, side: Side, exchanges: Sequence[_Exchange]) -> Sequence[Sequence[str]]:
        """Returns, for each exchange, the ways in which a side's reply breaks its contract."""
        if side not in self._own:
            return ()
        check = [(self._operation(side, e.call), e.replies[side].as_json()) for e in exchanges]
        return self._ask(side, (), check).faults

    def _breach(self, exchange: _Exchange, fault: str, of_base: Sequence[str]) -> Breach:
        return Breach(
            operation=self._operation("head", exchange.call),
            call=spelt(exchange.call, self.pair.clients["head"].rig.system.ports),
            status=exchange.replies["head"].status,
            fault=brief(fault),
            # Faults are compared by kind, since their text quotes values that may be random.
            on_base=any(each.partition(":")[0] == fault.partition(":")[0] for each in of_base),
        )

    def conformance(self, visit_pairs: Sequence[VisitPair]) -> Conformance:
        """Returns how the contract changed, and which of HEAD's replies break it."""
        exchanges = self._exchanges(visit_pairs)
        on_head = self._faults("head", exchanges)
        broken = [(each, own) for each, own in zip(exchanges, on_head, strict=False) if own]
        on_base = self._faults("base", [each for each, _ in broken]) or [()] * len(broken)
        breaches = [
            self._breach(each, own[0], old)
            for (each, own), old in zip(broken, on_base, strict=True)
        ]
        distinct = {(e.operation, e.status, e.on_base): e for e in reversed(breaches)}
        return Conformance(
            source=self.pair.clients["head"].rig.system.openapi or "",
            unread=tuple(side for side, each in self._own.items() if not each.operations),
            amendments=tuple(sorted(self._amendments, key=lambda e: not e.breaks))[
                :MOST_AMENDMENTS
            ],
            checked=len(on_head),
            breaches=tuple(reversed(distinct.values())),
        )
