"""What every stored value has in common: strictness, immutability and a content hash."""

import hashlib
from collections.abc import Iterable
from typing import Literal

import rfc8785
from pydantic import BaseModel, ConfigDict, JsonValue

Side = Literal["base", "head"]
SIDES: tuple[Side, Side] = ("base", "head")


class Value(BaseModel):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def as_json(self) -> dict[str, JsonValue]:
        return self.model_dump(mode="json")


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def canonical(value: JsonValue) -> bytes:
    return rfc8785.dumps(value)


def listed(names: Iterable[str], most: int = 3) -> str:
    """Join names for a sentence, without letting a long list swamp it."""
    everything = list(names)
    shown = ", ".join(everything[:most])
    return shown if len(everything) <= most else f"{shown} and {len(everything) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
