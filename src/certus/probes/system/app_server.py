"""Serves a WSGI or ASGI app on a port, so that a project needs no server of its own."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import os
import pkgutil
import queue
import random
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ..cheap_passwords import cheapen
from ..session import Session, current, report_strays
from .wsgi_asgi import Request, Response, call_asgi, call_wsgi, start_asgi

_UNLISTED = ("HEAD", "OPTIONS")


def _print_fault(*sender: object, exception: BaseException | None = None, **more: object) -> None:
    """Prints the traceback of a failed request, for the supervisor to find.

    Flask and Django answer 500 by themselves, and log wherever the project says.
    """
    error = exception or sys.exc_info()[1]
    if error:
        traceback.print_exception(type(error), error, error.__traceback__)


def _adapt() -> None:
    """Makes Flask and Django print their errors, and lets Django answer to localhost."""
    if flask := sys.modules.get("flask"):
        with contextlib.suppress(RuntimeError):  # Before 2.3, signals are optional.
            flask.got_request_exception.connect(_print_fault)
    if signals := sys.modules.get("django.core.signals"):
        signals.got_request_exception.connect(_print_fault)
        settings = sys.modules["django.conf"].settings
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "localhost"]


def _routes(app: Any) -> Iterator[str]:
    """Yields the app's routes, as in `GET /items`."""
    if hasattr(app, "url_map"):
        for rule in app.url_map.iter_rules():
            if not rule.endpoint.endswith("static"):
                methods = sorted(rule.methods or ["GET"])
                yield from (f"{each} {rule.rule}" for each in methods if each not in _UNLISTED)
    elif hasattr(app, "openapi"):
        for path, methods in app.openapi()["paths"].items():
            yield from (f"{each.upper()} {path}" for each in methods)
    elif hasattr(app, "routes"):
        for route in app.routes:
            methods = sorted(getattr(route, "methods", None) or ())
            yield from (f"{each} {route.path}" for each in methods if each not in _UNLISTED)
    elif urls := sys.modules.get("django.urls"):
        yield from _of_django(urls.get_resolver().url_patterns, "/")


def _of_django(patterns: Any, prefix: str) -> Iterator[str]:
    for each in patterns:
        path = re.sub(r"\(\?P(<\w+>)[^()]*\)", r"\1", str(each.pattern))
        path = prefix + re.sub(r"^\^|\$$|\\Z|\\|(?<=/)\?", "", path)
        if not hasattr(each, "url_patterns"):
            yield f"ANY {path}"
        elif each.app_name != "admin":
            yield from _of_django(each.url_patterns, path)


def _listen(port: int, answer: Callable[[Request], Response]) -> None:
    """Serves HTTP on a thread, and passes each request to `answer`."""

    class Handler(BaseHTTPRequestHandler):
        def __getattr__(self, name: str) -> Callable[[], None]:
            if not name.startswith("do_"):
                raise AttributeError(name)
            return self.respond

        def respond(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            given = answer(Request(self.command, self.path, self.headers.items(), body, port))
            sys.stderr.write(given.fault)
            self.send_response_only(given.status)
            for name, value in given.headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(given.body)

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()


def _seed_random(session: Session) -> None:
    """Seeds `random` from the current call's label, so that both sides draw the same numbers."""
    random.seed(f"{os.environ['PYTHONHASHSEED']} {session.test}")


def _serve_wsgi(app: Any, port: int, session: Session) -> None:
    """Serves for ever. The app runs on the thread that made it, as its connections may insist."""
    waiting: queue.Queue[tuple[Request, Future[Response]]] = queue.Queue()

    def answer(request: Request) -> Response:
        future: Future[Response] = Future()
        waiting.put((request, future))
        return future.result()

    _listen(port, answer)
    while True:
        request, future = waiting.get()
        _seed_random(session)
        future.set_result(call_wsgi(app, request))


async def _serve_asgi(app: Any, port: int, session: Session) -> None:
    loop, state = asyncio.get_running_loop(), dict[str, Any]()

    def answer(request: Request) -> Response:
        _seed_random(session)
        return asyncio.run_coroutine_threadsafe(call_asgi(app, request, state), loop).result()

    lifespan = await start_asgi(app, state)
    _listen(port, answer)
    await asyncio.gather(lifespan, asyncio.Event().wait())


def _is_factory(thing: Any) -> bool:
    """Whether it is a function that makes an app, as opposed to being one.

    An app that is a plain function takes a request, in two or three arguments. A factory needs
    fewer, or has a name that says what it does.
    """
    if not inspect.isfunction(thing):
        return False
    parameters = inspect.signature(thing).parameters.values()
    needed = [each for each in parameters if each.default is each.empty]
    return len(needed) < 2 or thing.__name__.startswith(("create", "make", "get", "build"))


def main(target: str, port: int) -> None:
    session = current()
    found = pkgutil.resolve_name(target)
    app = found() if _is_factory(found) else found
    _adapt()
    cheapen()
    for route in _routes(app):
        session.say("route", path=route)
    report_strays(session)
    if inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__):
        asyncio.run(_serve_asgi(app, port, session))
    else:
        _serve_wsgi(app, port, session)


main(sys.argv[1], int(sys.argv[2]))
