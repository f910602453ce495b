"""Put one observation to an oracle program. It runs alone in a sandbox, with no twin."""

from __future__ import annotations

import builtins
import json
import platform
import sys
from typing import Any

_WITHHELD = ("open", "input", "print", "exec", "eval", "compile", "breakpoint", "help")


def answer(source: str, observed: object, allowed: list[str]) -> dict[str, Any]:
    def admitted(name: str, *rest: Any) -> Any:
        if name not in allowed:
            raise ImportError(f"an oracle program may not import {name}")
        return __import__(name, *rest)

    # This keeps honest programs plain. The walls are the sandbox's.
    kept = {name: each for name, each in vars(builtins).items() if name not in _WITHHELD}
    scope: dict[str, Any] = {"__builtins__": {**kept, "__import__": admitted}, "__name__": "oracle"}
    try:
        exec(source, scope)
        holds = scope["holds"](observed)
    except BaseException as error:
        return {"remark": ascii(f"it raised {type(error).__name__}: {error}")[1:-1][:300]}
    if isinstance(holds, bool):
        return {"holds": holds}
    return {"remark": f"it returned a {type(holds).__name__}, and not True or False"}


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    said = answer(request["source"], request["observed"], request["imports"])
    print("\n" + json.dumps({**said, "by": f"CPython {platform.python_version()}"}))


if __name__ == "__main__":
    main()
