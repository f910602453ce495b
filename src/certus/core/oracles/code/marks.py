"""Marks each difference with what accounts for it: a test, a pin, a reviewer or nothing."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from certus.core.evidence.search import Found
from certus.core.values import Side, digest
from certus.core.verdict.claim import AGAIN, Approval, Difference, Mark
from certus.core.verdict.pins import seal


def id_of(*parts: str) -> str:
    """Returns the id by which a reviewer approves a difference: 12 hex digits of a hash."""
    return digest(json.dumps(parts).encode())[7:19]


def approver_of(id: str, approvals: Sequence[Approval]) -> str | None:
    """Returns who approved the difference with this id, or None if nobody did."""
    return next((each.by for each in approvals if each.difference == id), None)


def is_new_fault(found: Found) -> bool:
    """Says whether HEAD crashes, hangs or dies on a call that worked on BASE, or is new.

    An exception does not count if the change's tests expect it, or BASE raises it on similar
    inputs.
    """
    worked = found.base.ending in ("returned", "missing")
    return worked and found.head.is_fault and not (found.covered or found.is_usual_error)


def marked(
    found: Found,
    right: Side,
    approvals: Sequence[Approval] = (),
    pins: Mapping[str, str] | None = None,
    kind: Literal["behaviour", "reproduction"] = "behaviour",
) -> Difference:
    """Returns a difference as the verdict lists it, marked with what accounts for it.

    `right` is the side whose result an emitted test expects. `pins` holds the pinned tests that
    pass on HEAD alone, each with the hash of its code.
    """
    id = id_of(found.subject, found.call, found.base.text, found.head.text, found.code)
    pinning = (t for t, code in (pins or {}).items() if t.endswith(seal(found.cause, code)))
    mark: Mark = "unexplained"
    if found.covered or kind == "reproduction":
        mark, by = "shown", found.shown_by
    elif by := approver_of(id, approvals) or "":
        mark = "approved"
    elif by := next(pinning, ""):
        mark = "pinned"
    return Difference(
        id=id,
        subject=found.subject,
        call=found.call,
        base=found.base.text,
        head=found.head.text,
        kind="crash" if is_new_fault(found) else kind,
        snippet=found.snippet,
        written_in=found.written_in,
        mark=mark,
        by=by,
        why=found.unshown[0].sentence if found.unshown else "",
        pin=found.pin if mark == "unexplained" else None,
        covered=found.covered,
        test=(found.base if right == "base" else found.head).test,
    )


def ways_out(unexplained: Sequence[Difference]) -> str:
    """Returns the next step for a change that these unexplained differences stop."""
    keep = "certus pin" if any(each.pin for each in unexplained) else "add a test that shows it"
    return (
        f"mend the code so that BASE's result stays. If the new result is wanted, {keep}, or have "
        f"a reviewer approve {unexplained[0].id}; then: {AGAIN}"
    )
