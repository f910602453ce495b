"""Takes back the Django settings that an input overrides, so that the next input has the usual."""

from __future__ import annotations

import sys
from typing import Any

_enabled: list[Any] = []


def watch() -> None:
    """Notes each override from now on, if any seed has imported Django's test tools."""
    if (tools := sys.modules.get("django.test.utils")) is None:
        return
    kind = tools.override_settings
    enable, disable = kind.enable, kind.disable

    def enable_noted(self: Any) -> None:
        enable(self)
        _enabled.append(self)

    def disable_noted(self: Any) -> None:
        _enabled[:] = [each for each in _enabled if each is not self]
        disable(self)

    kind.enable, kind.disable = enable_noted, disable_noted


def take_back() -> None:
    while _enabled:
        _enabled[-1].disable()
