"""One question to Claude Code."""

import json

from certus.core.consulting import Cost
from certus.host.clock import Clock
from certus.models.asking import PREFACE, installed
from certus.models.protocol import V
from certus.models.schema import strict_schema
from certus.models.streams import MOST_RETRIES, ClaudeStream

MOST_TURNS = 6  # one more than the attempts that it allows a model at the schema

SETTINGS = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@file` in a prompt would send that file
    "CLAUDE_CODE_MAX_RETRIES": str(MOST_RETRIES),
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
_ARGUMENTS = (
    *("-p", "--output-format", "stream-json", "--verbose", "--max-turns", str(MOST_TURNS)),
    *("--tools", "", "--permission-mode", "dontAsk"),
    # Not --bare, which would also ignore a subscription's login.
    *("--safe-mode", "--setting-sources", "", "--strict-mcp-config"),
    *("--disable-slash-commands", "--no-session-persistence"),
)


class Claude:
    name = "claude"

    def ask(self, prompt: str, form: type[V], clock: Clock) -> tuple[V, Cost]:
        arguments = [*_ARGUMENTS, "--json-schema", strict_schema(form)]
        stream = ClaudeStream()
        with installed(self.name, clock, SETTINGS) as cli:
            done = cli.run(arguments, stream.read, PREFACE + prompt)
            if stream.structured is None and stream.text and not stream.failure:
                raise cli.in_prose(stream.cost)
            text = "" if stream.structured is None else json.dumps(stream.structured)
            return cli.answer(form, text, stream, done)
