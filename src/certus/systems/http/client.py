"""An HTTP client of one twin. It keeps cookies, and uses its own twin's tokens and ids."""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from certus.core.evidence.traffic import Invocation, Reply, Request
from certus.languages.system_protocol import RunningSystem
from certus.systems.http.form_bodies import fields_of, is_form, with_fields
from certus.systems.http.forms import csrf_tokens_of
from certus.systems.http.json_bodies import nodes, parsed

# Characters in the shortest token. A shorter value could turn up in a request by chance.
LEAST_TOKEN = 12
_ID = re.compile(r"(.*_)?(id|pk)")
# The fields of a log-in's answer that may hold a bearer token.
_BEARER = ("access_token", "token", "access")


@dataclass
class Identity:
    """What a client remembers between requests."""

    cookies: dict[str, str] = field(default_factory=dict)
    bearer: str = ""
    # For a value that a test was given, the one that this twin gave in its place.
    tokens: dict[str, str] = field(default_factory=dict)
    ids: dict[str, str] = field(default_factory=dict)
    # What steps of a journey have kept, by name.
    kept: dict[str, str] = field(default_factory=dict)
    has_browser: bool = False

    def copy(self, logged_in: bool) -> "Identity":
        """Returns a copy for one visit. A stranger's has only the tokens and the kept values."""
        own = copy.deepcopy(self)
        return own if logged_in else Identity(tokens=own.tokens, kept=own.kept)


@dataclass
class Client:
    """Sends requests that were recorded in tests, or made up, to one running twin."""

    rig: RunningSystem
    # The participants that are running and listen, the outermost first.
    listening: Sequence[str]
    # Whether policy lets a request be sent, or a command be run.
    admits: Callable[[Request | Invocation], bool]
    identity: Identity = field(default_factory=Identity)

    def send(self, request: Request) -> tuple[Request, Reply]:
        """Sends a request. Returns it as it was sent, but for its cookies, and the reply."""
        request = self._with_own_values(request)
        if request.method != "GET" and is_form(request):
            request = self._with_csrf_tokens(request)
        reply = self._exchange(request)
        self._learn(request, reply)
        return request, reply

    def run(self, call: Invocation) -> Reply:
        """Runs a command of the project, unless policy forbids it."""
        if not self.admits(call):
            return Reply(ending="missing")
        return self.rig.run(call.argv, call.files, call.stdin)

    def _exchange(self, request: Request) -> Reply:
        """Sends a request with the client's cookies, and keeps those that the reply sets."""
        target = request.to or next(iter(self.listening), None)
        if target not in self.listening or not self.admits(request):
            return Reply(ending="missing")
        cookies, headers = self.identity.cookies, dict(request.headers)
        headers.pop("referer", None)
        if cookies:
            headers["cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
        if "csrftoken" in cookies:
            headers["x-csrftoken"] = cookies["csrftoken"]
        reply = self.rig.send(target or "", request.model_copy(update={"headers": headers}))
        for cookie in (value for name, value in reply.headers if name.lower() == "set-cookie"):
            name, _, value = cookie.partition(";")[0].partition("=")
            cookies[name] = value
            if not value.strip('"'):
                del cookies[name]
        return reply

    def _with_own_values(self, request: Request) -> Request:
        """Returns the request with this twin's tokens and ids in place of the recorded ones."""
        identity = self.identity

        def own(text: str, spell: Callable[[str], str] = str) -> str:
            for recorded, live in identity.tokens.items():
                text = text.replace(recorded, spell(live))
            return text

        path, mark, query = own(request.target, quote).partition("?")
        path = "/".join(identity.ids.get(each, each) for each in path.split("/"))
        headers = {k: own(v) for k, v in request.headers.items() if k != "cookie"}
        given = request.headers.get("authorization", "bearer")
        # A test's token that no answer gave was made by a fixture, and means nothing here.
        is_stale = given.lower().startswith("bearer") and own(given) == given
        if identity.bearer and is_stale and request.status not in (401, 403):
            headers["authorization"] = f"Bearer {identity.bearer}"
        update = {"target": path + mark + query, "headers": headers, "body": own(request.body)}
        return request.model_copy(update=update)

    def _with_csrf_tokens(self, request: Request) -> Request:
        """Returns a form's request with the CSRF tokens of its page.

        Tests usually switch that protection off, so the page is fetched first, as a browser would.
        """
        page = urlsplit(request.headers.get("referer", request.target)).path
        asked = request.model_copy(update={"method": "GET", "target": page, "body": ""})
        if not (csrf_tokens := csrf_tokens_of(self._exchange(asked))):
            return request
        fields = [(k, v) for k, v in fields_of(request) if k not in csrf_tokens]
        return with_fields(request, [*fields, *csrf_tokens.items()])

    def _learn(self, request: Request, reply: Reply) -> None:
        """Notes the tokens and ids that this twin gave in place of those in the recorded answer."""
        live = dict(nodes(parsed(reply.body)))
        for place, recorded in nodes(parsed(request.answer)):
            if place and isinstance(now := live.get(place), str | int) and now != recorded:
                if isinstance(recorded, str) and len(recorded) >= LEAST_TOKEN:
                    self.identity.tokens[recorded] = str(now)
                elif _ID.fullmatch(str(place[-1])) and request.method == "POST":
                    self.identity.ids[str(recorded)] = quote(str(now))

    def keep_bearer(self, reply: Reply) -> None:
        """Keeps the bearer token in a reply, unless the client already has one."""
        live = dict(nodes(parsed(reply.body)))
        tokens = (live.get((name,)) for name in _BEARER)
        self.identity.bearer = self.identity.bearer or next(map(str, filter(None, tokens)), "")
