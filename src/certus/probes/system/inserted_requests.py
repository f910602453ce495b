"""Inserts requests before one that a test makes, to the app as that test has set it up."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..session import Session
from .processes import fault_in
from .store_snapshots import SqliteStatements
from .traffic import headers_of
from .wsgi_asgi import Request, Response, call_asgi, call_wsgi

# Bytes kept of a response's body, so that a download does not swell the report.
MOST_BYTES = 200_000


class RequestInserter:
    """Patches Flask, Starlette and Django to send the inserted requests, and reports replies."""

    def __init__(self, session: Session) -> None:
        self._session, self._count, self._busy = session, 0, False
        self._statements = SqliteStatements()
        self._taps = {
            "flask": self._tap_flask,
            "starlette.applications": self._tap_starlette,
            "django.test.client": self._tap_django,
        }

    def begin(self) -> None:
        """Starts a test, and patches the frameworks that have been imported since the last."""
        self._count = 0
        for name in [each for each in self._taps if each in sys.modules]:
            self._taps.pop(name)(sys.modules[name])

    def _wanted(self) -> dict[str, Any] | None:
        """Counts the test's request, and returns what is to be inserted before it, if anything."""
        found = self._session.request["component"].get(self._session.test)
        self._count += not self._busy
        return found if found and not self._busy and found["position"] == self._count - 1 else None

    def _variants(self, wanted: dict[str, Any], live: Request) -> Iterator[Request]:
        """Yields the requests to insert, and labels the session with each in turn.

        Ids and tokens differ from run to run, so whatever is not varied is taken from `live`, the
        request that the test is making.
        """
        session, test, recorded = self._session, self._session.test, wanted["recorded"]
        dropped = set(recorded["headers"])
        self._busy = True
        for number, each in enumerate(wanted["calls"]):
            session.test = f"{test} #{number}"
            body, own = live.body, {}
            if each["body"] != recorded["body"]:
                # A multipart body's type names its boundary, which may be new in each run.
                kind = each["headers"].get("content-type", "")
                body, own = each["body"].encode(), {"content-type": kind}
            own["content-length"] = str(len(body))
            gone = {*own, *(dropped - set(each["headers"]))}
            headers = [(name, value) for name, value in live.headers if name.lower() not in gone]
            target = live.target if each["target"] == recorded["target"] else each["target"]
            self._statements.take()
            yield Request(each["method"], target, [*headers, *own.items()], body, 80)
        session.test, self._busy = test, False

    def _report_reply(self, answer: Response) -> None:
        reply: dict[str, object] = {
            "ending": "raised" if answer.status >= 400 else "returned",
            "status": answer.status,
            "headers": answer.headers,
            "body": self._session.clean(answer.body[:MOST_BYTES].decode(errors="replace")),
            "sql": self._statements.take(),
        }
        if answer.fault:
            fault = fault_in(self._session.clean(answer.fault), self._session.request)
            reply.update(ending="crashed", fault=fault)
        self._session.say("replied", test=self._session.test, reply=reply)

    def _before_wsgi(self, app: Any, environ: dict[str, Any], body: Any) -> None:
        if wanted := self._wanted():
            query = environ.get("QUERY_STRING")
            target = quote(environ["PATH_INFO"].encode("latin-1")) + (f"?{query}" if query else "")
            live = Request("", target, headers_of(environ), body.getvalue() if body else b"", 80)
            for each in self._variants(wanted, live):
                self._report_reply(call_wsgi(app, each))

    def _tap_flask(self, flask: Any) -> None:
        original = flask.Flask.__call__

        @functools.wraps(original)
        def call(app: Any, environ: dict[str, Any], start_response: Any) -> Any:
            body = environ["wsgi.input"]
            self._before_wsgi(app, environ, body if hasattr(body, "getvalue") else None)
            return original(app, environ, start_response)

        flask.Flask.__call__ = call

    def _tap_django(self, client: Any) -> None:
        original = client.ClientHandler.__call__

        @functools.wraps(original)
        def call(handler: Any, environ: dict[str, Any]) -> Any:
            def app(varied: dict[str, Any], start_response: Any) -> list[bytes]:
                faults: list[Any] = []

                def note(**signal: object) -> None:
                    faults.append(sys.exc_info()[1])

                client.got_request_exception.connect(note)
                response = original(handler, {**varied, "SERVER_NAME": environ["SERVER_NAME"]})
                if faults:
                    raise faults[0]
                start_response(str(response.status_code), list(response.items()))
                return [response.getvalue()]

            body = getattr(environ["wsgi.input"], "_FakePayload__content", None)
            self._before_wsgi(app, environ, body)
            return original(handler, environ)

        client.ClientHandler.__call__ = call

    def _tap_starlette(self, applications: Any) -> None:
        original = applications.Starlette.__call__

        @functools.wraps(original)
        async def call(app: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
            is_outermost = scope["type"] == "http" and "router" not in scope
            if not (wanted := is_outermost and self._wanted()):
                await original(app, scope, receive, send)
                return
            messages = [await receive()]
            while messages[-1].get("more_body"):
                messages.append(await receive())
            query = scope["query_string"].decode("latin-1")
            target = quote(scope["path"]) + (f"?{query}" if query else "")
            headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
            live = Request("", target, headers, b"".join(m.get("body", b"") for m in messages), 80)
            for each in self._variants(wanted, live):
                self._report_reply(await call_asgi(app, each, scope.get("state", {})))

            async def again() -> Any:
                return messages.pop(0) if messages else await receive()

            await original(app, scope, again, send)

        applications.Starlette.__call__ = call
