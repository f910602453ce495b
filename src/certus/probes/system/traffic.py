"""Records the requests and command lines that tests send, so that they can be sent again."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import re
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from ..session import Session

# Requests and command lines recorded in one process, which bounds the report of a large suite.
MOST_CALLS = 3000
# Those recorded for one test, so that a loop does not crowd out other tests.
MOST_OF_A_TEST = 40
# Bytes in a body or a file that is recorded. A larger one is too unwieldy to vary.
MOST_BYTES = 16 * 1024
# Files recorded of a folder that a command is given.
MOST_FILES = 10
# The folder that stands for a test's temporary folder when a command is run again.
SCRATCH = "/tmp/visit"
_TEMPORARY = re.compile(r"/[^=]*?/(?:pytest-of-[^/]+/[^/]+/(?:popen-gw\d+/)?[^/]+|tmp\w{8}(?=/))")
_OF_THE_CLIENT = ("host", "content-length", "user-agent", "accept-encoding", "connection")


def headers_of(environ: dict[str, Any]) -> list[tuple[str, str]]:
    """Returns the request headers in a WSGI environment."""
    return [
        (key.removeprefix("HTTP_").replace("_", "-"), str(value))
        for key, value in environ.items()
        if key.startswith("HTTP_") or key == "CONTENT_TYPE"
    ]


class Traffic:
    """Patches ("taps") web frameworks and argument parsers, to report what tests send them."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # For each console script's function, as `module:name`, the script's name.
        self._scripts = {target: name for name, target in session.request["commands"].items()}
        self._total = self._of_test = 0
        self._taps: dict[str, Callable[[Any], None]] = {
            "flask": self._tap_flask,
            "starlette.applications": self._tap_starlette,
            "django.test.client": self._tap_django,
        }
        if self._scripts:
            self._taps.update(argparse=self._tap_argparse, click=self._tap_click)
            self._taps["typer.core"] = self._tap_typer
            sys.addaudithook(self._on_audit_event)

    def begin(self) -> None:
        """Starts a test, and taps the libraries that the project has imported since the last."""
        self._of_test = 0
        for name in [each for each in self._taps if each in sys.modules]:
            with contextlib.suppress(AttributeError):  # It may be a stand-in.
                self._taps.pop(name)(sys.modules[name])

    def _report_call(self, **call: object) -> None:
        if self._session.test and self._total < MOST_CALLS and self._of_test < MOST_OF_A_TEST:
            self._total, self._of_test = self._total + 1, self._of_test + 1
            self._session.say("sent", test=self._session.test, sent=call)

    def _request(
        self,
        line: tuple[str, bytes, str],
        headers: Iterable[tuple[str, str]],
        body: bytes,
        status: int,
        answer: bytes,
    ) -> None:
        method, path, query = line
        if len(body) > MOST_BYTES:
            return
        with contextlib.suppress(UnicodeError):
            self._report_call(
                method=method,
                target=quote(path, "/:@,") + ("?" + quote(query, "%&=+/:@,") if query else ""),
                headers={k.lower(): v for k, v in headers if v and k.lower() not in _OF_THE_CLIENT},
                body=body.decode(),
                status=status,
                answer=answer.decode() if answer[:1] in b"[{" and len(answer) < MOST_BYTES else "",
            )

    def _of_environ(self, environ: dict[str, Any], body: bytes, status: int, answer: bytes) -> None:
        path = environ["PATH_INFO"].encode("latin-1", "replace")
        line = environ["REQUEST_METHOD"], path, environ.get("QUERY_STRING", "")
        self._request(line, headers_of(environ), body, status, answer)

    def _tap_flask(self, flask: Any) -> None:
        original, enter = flask.Flask.process_response, flask.Flask.__call__
        # The path of each running request as it came in, since middleware may rewrite it in place.
        paths: dict[int, dict[str, str]] = {}

        @functools.wraps(enter)
        def call(app: Any, environ: dict[str, Any], start_response: Any) -> Any:
            paths[id(environ)] = {"PATH_INFO": environ.get("PATH_INFO", "")}
            try:
                return enter(app, environ, start_response)
            finally:
                paths.pop(id(environ), None)

        @functools.wraps(original)
        def process_response(app: Any, *args: Any) -> Any:
            response = original(app, *args)
            with contextlib.suppress(Exception):
                environ, answer = flask.request.environ, b""
                environ = {**environ, **paths.get(id(environ), {})}
                if response.is_sequence:
                    answer = response.get_data()
                body = environ["wsgi.input"].getvalue()
                self._of_environ(environ, body, response.status_code, answer)
            return response

        flask.Flask.process_response, flask.Flask.__call__ = process_response, call

    def _tap_django(self, client: Any) -> None:
        original = client.ClientHandler.__call__

        @functools.wraps(original)
        def call(handler: Any, environ: dict[str, Any]) -> Any:
            response = original(handler, environ)
            with contextlib.suppress(Exception):
                body = environ["wsgi.input"]._FakePayload__content.getvalue()
                answer = getattr(response, "content", b"")
                self._of_environ(environ, body, response.status_code, answer)
            return response

        client.ClientHandler.__call__ = call

    def _tap_starlette(self, applications: Any) -> None:
        original = applications.Starlette.__call__

        @functools.wraps(original)
        async def call(app: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
            if scope["type"] != "http" or "router" in scope:  # That of a mounted app.
                await original(app, scope, receive, send)
                return
            body, answer, statuses = bytearray(), bytearray(), [500]
            line = scope["method"], scope["path"].encode(), scope["query_string"].decode("latin-1")

            async def receiving() -> Any:
                message = await receive()
                body.extend(message.get("body", b""))
                return message

            async def sending(message: dict[str, Any]) -> None:
                statuses.append(message.get("status", statuses[-1]))
                answer.extend(message.get("body", b"")[: MOST_BYTES - len(answer)])
                await send(message)

            await original(app, scope, receiving, sending)
            headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
            self._request(line, headers, bytes(body), statuses[-1], bytes(answer))

        applications.Starlette.__call__ = call

    def _invoked(self, name: str, args: Iterable[object], stdin: object = None) -> None:
        """Reports a command line, with its input and the text of the temporary files it names."""
        argv, files = [name], dict[str, str]()
        for arg in map(str, args):
            # A test may work in a temporary folder, and name its files from there.
            is_local = _TEMPORARY.match(f"{os.getcwd()}/") and os.path.exists(arg)
            arg = os.path.abspath(arg) if is_local else arg
            # Each twin has a folder of its own, and runs the command from the same place in it.
            if arg.startswith("/") and self._session.relative(f"{arg}/x"):
                arg = os.path.relpath(arg, self._session.cwd)
            argv.append(_TEMPORARY.sub(SCRATCH, arg))
            if found := _TEMPORARY.search(arg):
                files.update(_texts_at(arg[found.start() :]))
        self._report_call(argv=argv, files=files, stdin=_text_of(stdin or sys.stdin))

    def _script_on_the_stack(self) -> str | None:
        frame: Any = sys._getframe(2)
        while frame is not None:
            module, function = frame.f_globals.get("__name__"), frame.f_code.co_name
            if name := self._scripts.get(f"{module}:{function}"):
                return str(name)
            # Typer makes a command from the object that the script names.
            for each in ("app", "self") if str(module).startswith("typer") else ():
                if name := self._script_of(frame.f_locals.get(each, self)):
                    return str(name)
            frame = frame.f_back
        return None

    def _script_of(self, thing: object) -> str | None:
        """Returns the console script that calls this object, if one does."""
        for target, script in self._scripts.items():
            module, _, attribute = target.partition(":")
            if getattr(sys.modules.get(module), attribute, None) is thing:
                return str(script)
        return None

    def _tap_argparse(self, argparse: Any) -> None:
        original = argparse.ArgumentParser.parse_args

        @functools.wraps(original)
        def parse_args(parser: Any, args: Any = None, namespace: Any = None) -> Any:
            given = sys.argv[1:] if args is None else args
            if isinstance(given, (list, tuple)) and (name := self._script_on_the_stack()):
                self._invoked(name, given)
            return original(parser, args, namespace)

        argparse.ArgumentParser.parse_args = parse_args

    def _tap_click(self, click: Any) -> None:
        click.Command.main = self._reporting(click.Command.main)

    def _tap_typer(self, core: Any) -> None:
        core._main = self._reporting(core._main)

    def _reporting(self, original: Any) -> Any:
        """Wraps the function by which click or Typer runs a command."""

        @functools.wraps(original)
        def main(command: Any, *more: Any, **named: Any) -> Any:
            args = more[0] if more else named.get("args")
            given = sys.argv[1:] if args is None else args
            name = self._script_of(command) or self._script_on_the_stack()
            if name and isinstance(given, (list, tuple)):
                self._invoked(name, given)
            return original(command, *more, **named)

        return main

    def _on_audit_event(self, event: str, args: tuple[Any, ...]) -> None:
        """The audit hook that sees a console script being run as a subprocess."""
        if event != "subprocess.Popen" or not isinstance(args[1], (list, tuple)) or not args[1]:
            return
        program, *rest = map(str, args[1])
        name = os.path.basename(program)
        if rest[:1] == ["-m"] and rest[1:]:
            packages = {
                target.partition(":")[0].split(".")[0]: own for target, own in self._scripts.items()
            }
            name, rest = packages.get(rest[1].split(".")[0], ""), rest[2:]
        if name in self._scripts.values():
            frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
            running = (each for each in frames if each.f_globals is vars(subprocess))
            self._invoked(
                name, rest, next(filter(None, (e.f_locals.get("input") for e in running)), None)
            )


def _texts_at(path: str) -> Iterator[tuple[str, str]]:
    """Yields a small text file, or the first of those in a folder, each under its later path."""
    inside = (os.path.join(top, name) for top, _, names in os.walk(path) for name in sorted(names))
    for each in filter(os.path.isfile, [path, *itertools.islice(inside, MOST_FILES)]):
        with contextlib.suppress(OSError, UnicodeError), open(each, "rb") as file:
            if len(content := file.read(MOST_BYTES)) < MOST_BYTES and b"\0" not in content:
                yield _TEMPORARY.sub(SCRATCH, each), content.decode()


def _text_of(given: Any) -> str:
    """Returns the input that a test has prepared, as text, bytes or a stream in memory."""
    for name in ("buffer", "_input"):  # click wraps the bytes twice.
        given = getattr(given, name, given)
    given = given.getvalue() if isinstance(given, (io.StringIO, io.BytesIO)) else given
    text = given.decode(errors="replace") if isinstance(given, bytes) else given
    return text if isinstance(text, str) and len(text) < MOST_BYTES else ""
