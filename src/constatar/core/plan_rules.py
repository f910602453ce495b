"""The rules of a plan that involve more than one key, which its schema cannot express."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError

from certus.core.values import listed, suggestion
from constatar.core.plan import RUNGS, Plan, Unit

# The path to a key in the plan, such as ("unit", 0, "verify", "oracle").
Place = tuple[int | str, ...]
# Git stores a branch as a file, and a file's name is usually limited to 255 bytes.
MOST_SLUG_BYTES = 200

_NEED_A_REPO = (
    *("red_first", "protected_paths", "test_list_cmd", "held_out_files", "certus"),
    *("adversarial", "judge", "peer_review"),
)
# Keys of [unit.verify] that are valid only together with others.
_NEEDS = {
    "red_first": ("tests_from", "red_first_cmds", "protected_paths"),
    "held_out": ("oracle",),
    "held_out_files": ("held_out",),
}


@dataclass(frozen=True)
class Fault:
    """A problem at one place in a plan. `problem` is a sentence whose subject is the key."""

    place: Place
    problem: str
    # The fault is not reported if one of these keys is itself invalid, since that is its cause.
    unless: tuple[Place, ...] = ()


def faults_of(plan: Plan) -> Iterator[Fault]:
    seen: set[str] = set()
    for index, unit in enumerate(plan.units):
        if unit.name in seen:
            yield Fault(("unit", index, "name"), "is also an earlier unit's; choose another")
        seen.add(unit.name)
        yield from _name_faults(plan, unit, ("unit", index))
        yield from _agent_faults(unit, ("unit", index))
        yield from _check_faults(plan, unit, ("unit", index, "verify"))
    yield from _wave_faults(plan)


def _name_faults(plan: Plan, unit: Unit, at: Place) -> Iterator[Fault]:
    if "::" in unit.name:
        yield Fault((*at, "name"), "may not hold ::, which is kept for <unit>::integration")
    if len(unit.slug) > MOST_SLUG_BYTES:
        yield Fault((*at, "name"), "is too long for the name of a branch; shorten it")
    for name in dict.fromkeys(unit.needs):
        if name not in plan.named:
            key = ("depends_on",) if name in unit.depends_on else ("verify", "tests_from")
            hint = suggestion(name, plan.named)
            yield Fault((*at, *key), f"names {name}, which is no unit; {hint}")


def _agent_faults(unit: Unit, at: Place) -> Iterator[Fault]:
    adapter = (*at, "adapter")
    if unit.adapter == "command" and not unit.command:
        problem = 'needs the program to run, such as command = ["./agent.sh"]'
        yield Fault(adapter, problem, ((*at, "command"),))
    for key in ("command", "writable", "verifier"):
        if unit.adapter != "command" and getattr(unit, key):
            yield Fault((*at, key), 'needs adapter = "command"', (adapter,))


def _check_faults(plan: Plan, unit: Unit, at: Place) -> Iterator[Fault]:
    keys = unit.verify.as_json()
    if not unit.verify.among(RUNGS):
        problem = 'declares no rung; add one, such as oracle = ["pytest"] under [unit.verify]'
        yield Fault(at, problem, (at,))
    for key in _NEED_A_REPO:
        if keys[key] and not plan.meta.repo:
            yield Fault((*at, key), "needs repo under [meta]", (("meta", "repo"),))
    for key, others in _NEEDS.items():
        for other in others:
            if keys[key] and not keys[other]:
                yield Fault((*at, key), f"needs {other}; add it", ((*at, other),))
    for key in ("red_first", "certus", "peer_review"):
        if keys[key] and unit.permission == "read-only":
            yield Fault((*at, key), "needs a change, which a read-only unit cannot make")


def _wave_faults(plan: Plan) -> Iterator[Fault]:
    index = {id(unit): number for number, unit in enumerate(plan.units)}
    try:
        waves = plan.waves
    except CycleError as error:
        cycle = error.args[1][::-1]
        at = ("unit", index[id(plan.named[cycle[0]])], "depends_on")
        yield Fault(at, f"makes a cycle: {' needs '.join(cycle)}")
        return
    if any(name not in plan.named for unit in plan.units for name in unit.needs):
        return  # Their depths are not known.
    for wave in (wave for wave in waves if len(wave) > 1):
        order = tuple(("unit", index[id(unit)], "depends_on") for unit in wave)
        for unit in wave:
            at = ("unit", index[id(unit)], "adapter")
            beside = f"it runs in parallel with {listed(e.name for e in wave if e is not unit)}"
            if unit.adapter != wave[0].adapter:
                problem = f"must be {wave[0].adapter}, leaving a family to arbitrate: {beside}"
                first = ("unit", index[id(wave[0])], "adapter")
                yield Fault(at, f"{problem}; or order them with depends_on", (at, first, *order))
            if unit.verify.among(RUNGS) and not unit.verify.among(("oracle", "property")):
                verify = (*at[:2], "verify")
                yield Fault(verify, f"needs oracle or property: {beside}", (verify, *order))
