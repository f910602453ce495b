"""What a plan's step can do: one module each, and the table that names them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from certus.capabilities import (
    load_modules,
    read_syntax,
    record_inputs,
    run_tests,
    search_differences,
)
from certus.capabilities.context import Context
from certus.core.plan import Signature
from certus.core.values import Value


@dataclass(frozen=True)
class Capability:
    signature: Signature
    run: Callable[[Any, Context], Value]


CAPABILITIES = {
    "run-tests": Capability(run_tests.SIGNATURE, run_tests.run),
    "load-modules": Capability(load_modules.SIGNATURE, load_modules.run),
    "read-syntax": Capability(read_syntax.SIGNATURE, read_syntax.run),
    "record-inputs": Capability(record_inputs.SIGNATURE, record_inputs.run),
    "search-differences": Capability(search_differences.SIGNATURE, search_differences.run),
}
