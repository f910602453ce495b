"""Call one hook of a project's build backend (PEP 517 and PEP 660).

usage: build.py requires|wheel BACKEND OUTPUT_FOLDER [BACKEND_PATH ...]
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
from typing import Any


def main(action: str, name: str, output: str, *backend_path: str) -> None:
    sys.path[:0] = map(os.path.abspath, backend_path)
    module, _, inner = name.partition(":")
    backend: Any = functools.reduce(
        getattr, filter(None, inner.split(".")), importlib.import_module(module)
    )
    kind = "editable" if hasattr(backend, "build_editable") else "wheel"
    if action == "wheel":
        getattr(backend, f"build_{kind}")(output)
        return
    needs: list[str] = getattr(backend, f"get_requires_for_build_{kind}", list)()
    with open(os.path.join(output, "requires.txt"), "w", encoding="utf-8") as file:
        file.write("\n".join(needs))


if __name__ == "__main__":
    main(*sys.argv[1:])
