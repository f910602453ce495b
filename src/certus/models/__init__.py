"""The models that can be consulted, each through its maker's command line."""

from collections.abc import Callable

from certus.models.claude import Claude
from certus.models.codex import Codex
from certus.models.protocol import Model

MODELS: dict[str, Callable[[], Model]] = {"claude": Claude, "codex": Codex}
