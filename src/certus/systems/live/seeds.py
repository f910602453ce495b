"""The first visits: those that tests made, the recipe's journeys, and guesses."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from certus.core.change.deployment import System
from certus.core.evidence.traffic import Call, Invocation, Request, Visit
from certus.systems.http.client import LEAST_TOKEN
from certus.systems.http.json_bodies import JSON, nodes, parsed
from certus.systems.http.routes import has_parameters, request_to, route_of
from certus.systems.live.journeys import as_request, obstacle
from certus.systems.live.vary import Constants, writes

# Visits of tests that are made again. Each runs on both twins, and the nearest to the change go
# first.
MOST_RECORDED = 60
# Guessed calls. Each request among them is made twice: as a stranger and as a user.
MOST_GUESSED = 60
# Visits of tests that start with a command. They are fewer, since each starts a process.
MOST_COMMANDS = 8
# Flags that the changed code names, and that are tried for one command before any is varied.
MOST_FLAGS = 6
# Requests that store something to read. They are repeated before each guess, so they are few.
MOST_STORING = 4
# Log-ins of tests that are made in the set-up: enough for a few kinds of user.
MOST_LOGINS = 3
_SIGNING_UP, _LOGGING_IN = "regist|sign.?up", "log.?in|sign.?in"


@dataclass(frozen=True)
class Seeding:
    """Makes the first visits, from the tests, the recipe and the routes."""

    system: System
    # The visits that tests made.
    recorded: Sequence[Visit]
    # The routes of both sides, and the routes and commands that lead to the change.
    routes: Sequence[str]
    near: Sequence[str]
    changed_files: Sequence[str]
    constants: Constants

    def is_near(self, call: Call) -> bool:
        """Whether a call is to a route or a command that leads to the change."""
        if isinstance(call, Request):
            return route_of(call, [each for each in self.near if " /" in each]) is not None
        return isinstance(call, Invocation) and call.argv[0] in self.near

    @property
    def near_commands(self) -> set[str]:
        """The console scripts that lead to the change."""
        return self.system.commands.keys() & set(self.near)

    @cached_property
    def _requests(self) -> list[Request]:
        return [c for visit in self.recorded for c in visit.calls if isinstance(c, Request)]

    @cached_property
    def logins(self) -> list[Request]:
        """The requests whose answers gave the tokens that tests used."""
        used = " ".join(each.headers.get("authorization", "") for each in self._requests)
        giving = (
            each
            for each in self._requests
            for _, value in nodes(parsed(each.answer))
            if isinstance(value, str) and len(value) >= LEAST_TOKEN and value in used
        )
        return list({each.body: each for each in giving}.values())[:MOST_LOGINS]

    @property
    def login_pages(self) -> list[Request]:
        """Requests for the pages on which a stranger may sign up, and then log in."""
        pages = [each for each in self.routes if not has_parameters(each)]
        found = (
            next((r for r in pages if re.fullmatch(rf"(GET|ANY) .*/({word})\w*/?", r)), "")
            for word in (_SIGNING_UP, _LOGGING_IN)
        )
        return [*filter(None, map(request_to, found))]

    def of_tests(self) -> list[Visit]:
        """Returns the distinct visits of tests: the change's own first, then those near it."""
        distinct: dict[str, Visit] = {}
        for visit in self.recorded:
            calls = tuple(c for c in visit.calls if isinstance(c, Request) or self.is_near(c))
            headers = {name for c in calls[:1] if isinstance(c, Request) for name in c.headers}
            update = {"calls": calls, "logged_in": bool(headers & {"cookie", "authorization"})}
            key = repr([each.model_dump(exclude={"answer"}) for each in calls])
            distinct.setdefault(key, visit.model_copy(update=update))
        ranked = sorted(
            (each for each in distinct.values() if each.calls),
            key=lambda each: (each.origin != "new-test", not any(map(self.is_near, each.calls))),
        )
        commands = [each for each in ranked if isinstance(each.calls[0], Invocation)]
        return [
            *[v for v in ranked if v not in commands][:MOST_RECORDED],
            *commands[:MOST_COMMANDS],
        ]

    def journeys(self, hosts: Sequence[str]) -> Iterator[Visit]:
        """Yields each journey that can be made here, and a visit of each journey's requests."""
        for name, acts in self.system.journeys.items():
            if not obstacle(acts, hosts):
                yield Visit(calls=acts, origin="journey", source=name, logged_in=True)
            # As plain requests, which can be varied.
            plain = [as_request(e) for e in acts if e.request and "${" not in e.model_dump_json()]
            if plain:
                yield Visit(calls=tuple(plain), source=name, logged_in=True)

    def storing(self, submitted: Sequence[Request]) -> list[Request]:
        """Returns a few POST requests that are known to work, to store something to read."""
        storing = {
            route_of(each, self.routes): each
            for each in [*submitted, *(each for each in self._requests if 0 < each.status < 400)]
            if each.method == "POST" and not re.search(f"{_LOGGING_IN}|log.?out", each.path)
        }
        return [e for route, e in storing.items() if route and not has_parameters(route)][
            :MOST_STORING
        ]

    def guesses(self, submitted: Sequence[Request]) -> Iterator[Visit]:
        """Yields a visit to each route as a stranger, and as a user who has stored some things."""
        before = self.storing(submitted)
        for call in sorted(self._guessed(), key=lambda each: not self.is_near(each))[:MOST_GUESSED]:
            yield Visit(calls=(call,), origin="guess")
            if isinstance(call, Request):
                yield Visit(calls=(*before, call), origin="guess", logged_in=True)

    def _guessed(self) -> Iterator[Call]:
        """Yields calls made up from the routes, changed static files and untested commands."""
        document = json.dumps(dict.fromkeys(self.constants.names, "a"))
        for route in self.routes or ["GET /"]:
            if (request := request_to(route)) is None:
                continue
            if request.method in ("GET", "DELETE"):
                yield request
            elif self.is_near(request) and writes(request):
                given = {"headers": {"content-type": JSON}, "body": document}
                yield request.model_copy(update=given)
        for path in self.changed_files:
            _, static, name = f"/{path}".rpartition("/static/")
            yield from filter(None, [static and request_to(f"GET {static}{name}")])
        tested = {c.argv[0] for v in self.recorded for c in v.calls if isinstance(c, Invocation)}
        for usage in self.constants.usages:
            named = [each for each in usage.flags if self.constants.names_in(each[0])]
            yield from (usage.call(*each) for each in [(), *named[:MOST_FLAGS]])
        described = {each.words[0] for each in self.constants.usages}
        for name in sorted(self.near_commands - tested - described):
            yield from (Invocation(argv=(name, *rest)) for rest in ((), ("2",), ("a", "3")))
