"""Writes calls and replies out for a person to read, and to run again."""

import re
import shlex
from collections.abc import Mapping

from certus.core.change.deployment import FIRST_PORT
from certus.core.evidence.traffic import Call, Invocation, Reply, Request
from certus.systems.http.form_bodies import fields_of, is_multipart_text

# Characters of a reply that are shown: a few lines of the verdict.
MOST_CHARACTERS = 300
# Headers that are left out of a `curl` command, to keep it short.
_UNSAID = ("accept", "referer")


def spelt(call: Call, ports: Mapping[str, int] | None = None) -> str:
    """Returns a call as a shell command or, for a journey's step that has none, in words."""
    if isinstance(call, Invocation):
        feeding = f"printf %s {shlex.quote(call.stdin)} | " if call.stdin else ""
        return feeding + shlex.join(call.argv)
    if not isinstance(call, Request):
        return call.run or str(call)
    ports = ports or {}
    port = ports.get(call.to or "") or next(iter(ports.values()), FIRST_PORT)
    words = ["curl", *(["-X", call.method] if call.method != "GET" else [])]
    if re.search(r"[\[{]", call.target):  # curl would take these for a pattern of URLs.
        words.append("-g")
    words.append(f"localhost:{port}{call.target}")
    unsaid = set(_UNSAID)
    if is_multipart_text(call):
        unsaid.add("content-type")  # curl chooses a boundary of its own.
        for name, value in fields_of(call):
            words += ["--form-string", f"{name}={value}"]
    elif call.body:
        words += ["--data-raw", call.body]
    for name, value in call.headers.items():
        words += ["-H", f"{name}: {value}"] if name not in unsaid else []
    return shlex.join(words)


def as_script(call: Call, ports: Mapping[str, int], has_cookies: bool) -> str:
    """Returns the lines of a shell script that make a call, with any files that it needs."""
    line = spelt(call, ports)
    if isinstance(call, Request):
        return line.replace("curl", "curl -i -b jar -c jar" if has_cookies else "curl -i", 1)
    if isinstance(call, Invocation):
        files = (
            f"printf %s {shlex.quote(text)} | install -D /dev/stdin {shlex.quote(path)}"
            for path, text in call.files.items()
        )
        return "\n".join([*files, line])
    return line if call.run else f"# {line}"


def brief(text: str) -> str:
    """Returns a text on one line, cut to MOST_CHARACTERS."""
    text = " ".join(text.split())
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…"


def status_of(reply: Reply) -> str:
    """Returns a reply's HTTP status or `exit N`, or "" while its command still runs."""
    if reply.status >= 200 and (reply.headers or reply.fault):
        return str(reply.status)
    return "" if reply.status == -1 else f"exit {reply.status}"


def described(reply: Reply) -> str:
    """Returns a reply in one line."""
    if reply.ending == "hung":
        return "no answer in time"
    if reply.ending == "died":
        return f"no answer: {reply.fault.error if reply.fault else 'the connection is dropped'}"
    if reply.ending == "missing" and not reply.status:
        return "nothing, for want of anything to answer"
    if reply.fault:
        return f"{status_of(reply)}: {reply.fault.error}"
    text = reply.body or reply.stderr
    if title := reply.status >= 300 and re.search(r"<title>(.*?)</title>", text, re.DOTALL):
        text = title[1].strip().removeprefix(str(reply.status))
    if location := 300 <= reply.status < 400 and reply.header("location"):
        text = f"to {location}"
    return brief(f"{status_of(reply)} {text}")
