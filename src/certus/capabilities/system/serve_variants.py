"""Boot HEAD with a mutant, or with marks in its templates, and see whether any call shows it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from certus.capabilities.context import Context
from certus.core.evidence.mutation import Examination, Examined, Mutant
from certus.core.evidence.search import Found
from certus.core.evidence.system_run import Rendering
from certus.core.evidence.traffic import Call, Visit
from certus.core.plans.frontier import Effect
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.languages.protocol import RigRequest
from certus.systems.http.client import Client
from certus.systems.http.present import spelt
from certus.systems.live import template_marks
from certus.systems.live.compare import compare
from certus.systems.live.confirm import result_of
from certus.systems.live.run import client_of
from certus.systems.live.send import play, set_up


class _Replayed(Value):
    visits: tuple[Visit, ...] = ()
    setup: tuple[Call, ...] = ()
    never: tuple[str, ...] = ()


class MutantInputs(_Replayed):
    mutants: tuple[Mutant, ...] = ()
    # What direct calls showed of the mutants. One that they noticed needs no boot.
    examined: tuple[Examined, ...] = ()


class MarkInputs(_Replayed):
    paths: tuple[str, ...]


_EFFECTS: frozenset[Effect] = frozenset({"run-code", "write-twin", "loopback"})
MUTANTS = Signature(MutantInputs, Examination, frozenset({"killing-inputs"}), _EFFECTS, 1.0)
MARKS = Signature(MarkInputs, Rendering, frozenset({"coverage"}), _EFFECTS, 1.0)


@contextlib.contextmanager
def _booted(
    inputs: _Replayed, context: Context, edit: Mutant | Mapping[str, bytes] | None
) -> Iterator[Client]:
    """Boots HEAD with a mutant or replaced files, makes the set-up calls, and yields a client."""
    watch = (edit.statement,) if isinstance(edit, Mutant) else ()
    request = RigRequest(watch={"head": watch})
    with context.servable().rig("head", request, context.seed, edit) as rig:
        client = client_of(rig, rig.boot(), inputs.never)
        set_up(client, inputs.setup)
        yield client


def serve_mutants(inputs: MutantInputs, context: Context) -> Examination:
    """Looks for a request that tells each mutant from HEAD, unless a direct call already did."""
    known = {each: Examined(mutant=each) for each in inputs.mutants}
    known |= {each.mutant: each for each in inputs.examined}
    unnoticed = [each for each in known.values() if not each.found] if inputs.visits else []
    if unnoticed:
        with _booted(inputs, context, None) as head:
            for each in unnoticed:
                with _booted(inputs, context, each.mutant) as mutated:
                    known[each.mutant] = _examine(each, inputs.visits, head, mutated)
    return Examination(mutants=tuple(known.values()))


def _examine(seen: Examined, visits: Sequence[Visit], head: Client, mutated: Client) -> Examined:
    """Plays the visits on HEAD and on one mutant, and returns the first steady difference."""
    reached = seen.reached or seen.mutant.statement.reached([mutated.rig.trace("")])
    for number, visit in enumerate(visits):
        old, new = (play(each, visit, str(number)) for each in (head, mutated))
        reached = reached or seen.mutant.statement.reached(new.traces)
        if not compare(old, new).unlike:
            continue
        # A second play on HEAD shows what varies by itself. The mutant plays too, to keep in step.
        again, _ = (play(each, visit, f"{number}-again") for each in (head, mutated))
        for unlike in compare(old, new, again).unlike:
            call = spelt(new.sent[unlike.call], head.rig.system.ports)
            found = Found(
                subject=str(seen.mutant.statement),
                call=call,
                snippet=call,
                base=result_of(old.replies[unlike.call], unlike, "base"),
                head=result_of(new.replies[unlike.call], unlike, "head"),
            )
            return Examined(mutant=seen.mutant, found=found, reached=True)
    return Examined(mutant=seen.mutant, reached=reached)


def serve_marks(inputs: MarkInputs, context: Context) -> Rendering:
    """Marks the changed lines of templates, and reports which marks appear in a served page."""
    base, head = context.workspace.trees["base"], context.workspace.trees["head"]
    templates = [
        path for path in inputs.paths if template_marks.TEMPLATE.fullmatch(path) and path in head
    ]
    texts, wanted = {}, dict[str, str]()
    for position, path in enumerate(templates):
        text, lines = template_marks.marked(base.text(path), head.text(path), position)
        texts[path] = text.encode()
        wanted |= {template_marks.mark_of(position, line): f"{path}:{line}" for line in lines}
    seen = set()
    if wanted:
        with _booted(inputs, context, texts) as client:
            for number, visit in enumerate(inputs.visits):
                pages = " ".join(each.body for each in play(client, visit, str(number)).replies)
                seen |= {mark for mark in wanted if mark in pages}
    return Rendering(
        rendered=tuple(place for mark, place in wanted.items() if mark in seen),
        unrendered=tuple(place for mark, place in wanted.items() if mark not in seen),
        unmarked=tuple(path for path in inputs.paths if path not in templates),
    )
