"""The contract with an agent that is neither claude nor codex: see "Any other agent" in the manual.

It reads the prompt on standard input and edits the files in its folder. Its exit status says how
it ended, and the end of its standard output is its last message.
"""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from certus.core.model_cost import Cost
from certus.models.streams import NOT_LOGGED_IN, RATE_LIMITED, Event, Stream
from constatar.core.errors import AdapterMissing
from constatar.core.plan import Unit
from constatar.host.adapters import AgentOptions
from constatar.host.plan_file import PlanFile

# A last message is a few paragraphs. The rest of the output is only logged.
MOST_MESSAGE_BYTES = 8192
# EX_TEMPFAIL and EX_NOPERM of sysexits.h.
_FAILURES = {75: RATE_LIMITED, 77: NOT_LOGGED_IN}


@dataclass(frozen=True)
class Command:
    """A unit's own agent, with its paths found."""

    program: Path
    arguments: tuple[str, ...]
    writable: tuple[Path, ...]

    @classmethod
    def of(cls, unit: Unit, source: PlanFile) -> "Command":
        """Finds the unit's program, or raises `AdapterMissing`."""
        name, *arguments = unit.command
        # Links are not followed, since a virtual environment's Python is one.
        path = source.path.parent / os.path.expanduser(name)
        if not (found := shutil.which(path if "/" in name else name)):
            raise AdapterMissing(
                f"{name}, the agent of {unit.name}, is not a program that can be run",
                "put it on PATH, or give its path from the plan's folder and make it executable",
            )
        writable = tuple(map(source.locate, unit.writable))
        return cls(Path(os.path.abspath(found)), tuple(arguments), writable)


def variables(options: AgentOptions) -> Mapping[str, str]:
    """Returns the environment variables that tell a command how it is to work."""
    return {
        "CONSTATAR_PERMISSION": options.permission,
        "CONSTATAR_MAX_DOLLARS": f"{options.dollars:.4f}",
        "CONSTATAR_MODEL": options.model or "",
    }


class _Spent(BaseModel):
    input_tokens: int = Field(default=0, ge=0)
    output_tokens: int = Field(default=0, ge=0)
    dollars: float | None = Field(default=None, ge=0, allow_inf_nan=False)


@dataclass
class CommandStream(Stream):
    """What a command has said. Only its exit ends it."""

    def read(self, event: Event) -> bool:
        if event.get("type") == "cost":
            try:
                self.cost = Cost(calls=1, **dict(_Spent.model_validate(event)))
            except ValidationError as error:
                self.failure = f"gave a cost whose {error.errors()[0]['loc'][0]} is no amount"
        return False

    def end(self, code: int | None, log: Path) -> None:
        """Takes in the exit status, and the last message from the log of its output."""
        with log.open("rb") as file:
            if file.seek(max(0, log.stat().st_size - MOST_MESSAGE_BYTES)):
                file.readline()
            self.text = file.read(MOST_MESSAGE_BYTES).decode(errors="replace").strip()
        self.overhear(self.text)
        self.ended, self.failure = code == 0, self.failure or _FAILURES.get(code or 0)
