"""What the adapters share: running a CLI for one question, and judging what came of it."""

import contextlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from certus.core.consulting import Cost
from certus.host import process
from certus.host.clock import Clock
from certus.models.protocol import ModelFailed, V
from certus.models.streams import BROKE_SCHEMA, Event, Stream

DEADLINE_SECONDS = 180
LINGER_SECONDS = 0.5  # for it to exit by itself, once it has given its result
GRACE_SECONDS = 1  # between SIGTERM, on which it ends its own children, and SIGKILL
# Our words go first, or a prompt that starts with a slash would be taken for a command.
PREFACE = "Answer what follows, in the required form.\n\n"


@dataclass(frozen=True)
class Cli:
    """An installed CLI, for the length of one question."""

    name: str
    path: str
    folder: Path  # for the files that we hand it. It runs in an empty folder inside.
    env: Mapping[str, str]
    clock: Clock
    deadline: float

    def file(self, name: str, content: str) -> Path:
        path = self.folder / name
        path.write_text(content, encoding="utf-8", errors="replace")
        return path

    def run(
        self, arguments: Sequence[str], read: Callable[[Event], bool], prompt: str = ""
    ) -> process.Exit:
        """Pass each event to `read`, until it says that the run is over or time is up."""
        log = self.file("events", "")
        stop, over, unread = self.deadline, False, b""

        def follow() -> bool:
            nonlocal stop, over, unread
            *lines, unread = (unread + printed.read()).split(b"\n")
            for event in _events(lines):
                if not over and (over := read(event)):
                    stop = time.monotonic() + LINGER_SECONDS
            return time.monotonic() < stop

        # Files, not pipes: nobody waits on a long prompt, and its end is there from the start.
        with (
            self.file("prompt", prompt).open("rb") as stdin,
            log.open("wb") as stdout,
            log.open("rb") as printed,
        ):
            try:
                done = process.run(
                    [self.path, *arguments],
                    cwd=self.folder / "empty",
                    env=self.env,
                    clock=self.clock,
                    keep_going=follow,
                    stdin=stdin,
                    stdout=stdout,
                    grace=GRACE_SECONDS,
                )
            except OSError as error:
                raise self.failed(f"could not be started: {error.strerror}", Cost()) from error
            if done.code is not None:  # What it says on being stopped is no answer.
                follow()
        return done

    def answer(
        self, form: type[V], text: str, stream: Stream, done: process.Exit
    ) -> tuple[V, Cost]:
        """The text as a value, if the run that it came from went well."""
        if stream.failure:
            raise self.failed(stream.failure, stream.cost)
        if done.code or not stream.ended:
            raise self.stopped(done, stream.cost)
        if not text.strip():
            raise self.failed("gave an empty answer", stream.cost)
        try:
            return form.model_validate_json(text), stream.cost
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "json_invalid":
                raise self.in_prose(stream.cost) from error
            where = ".".join(map(str, first["loc"]))[:80] or "the whole"
            raise self.failed(f"{BROKE_SCHEMA} ({where}: {first['msg']})", stream.cost) from error

    def failed(self, how: str, cost: Cost) -> ModelFailed:
        return ModelFailed(f"{self.name} {how}", cost)

    def in_prose(self, cost: Cost) -> ModelFailed:
        return self.failed("answered in prose, not in the required form", cost)

    def stopped(self, done: process.Exit, cost: Cost) -> ModelFailed:
        if done.code is None:
            return self.failed(f"timed out after {DEADLINE_SECONDS:g} s", cost)
        said = done.last_words() or "it gave no reason"
        return self.failed(f"did not finish (exit status {done.code}): {said}", cost)


@contextlib.contextmanager
def installed(name: str, clock: Clock, settings: Mapping[str, str]) -> Iterator[Cli]:
    path = shutil.which(name)
    if path is None:
        raise ModelFailed(f"{name} is not installed, or not on PATH", Cost())
    # The user's environment is how it finds its login. Ours may hold a signing key.
    env = {key: value for key, value in os.environ.items() if not key.startswith("CERTUS_")}
    with tempfile.TemporaryDirectory(prefix="certus-model-") as folder:
        (empty := Path(folder, "empty")).mkdir()
        env |= {**settings, "PWD": str(empty)}
        deadline = time.monotonic() + DEADLINE_SECONDS
        yield Cli(name, os.path.abspath(path), Path(folder), env, clock, deadline)


def _events(lines: Sequence[bytes]) -> Iterator[Event]:
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:
            continue  # A wrapper script may have words of its own.
        if isinstance(event, dict):
            yield event
