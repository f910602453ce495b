"""Works out which changed code a call ran, from its arcs: its steps from line to line."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from certus.core.change.spans import Span
from certus.core.evidence.calls import PARTLY, Observed, place
from certus.core.evidence.search import Subject
from certus.core.evidence.test_runs import Trace
from certus.core.values import SIDES, Side

# A changed statement, and the side that has it.
Place = tuple[Side, Span]


@dataclass(frozen=True)
class Footprint:
    """The changed code that one input ran, on both sides."""

    statements: frozenset[Place]
    # The positions in `Reach.subjects` of the subjects that it entered.
    entered: frozenset[int]
    # Whether it entered a part of the change that is not a subject of this search.
    strayed: bool
    # The arcs into and out of changed statements: the way that it took through the change.
    route: frozenset[tuple[Side, int]]


class Reach:
    """Maps the lines that calls run to the changed statements and symbols of one search.

    `subjects` are the symbols that the search is about. `others` are the rest of the change, which
    is watched so that its differences are not blamed on the subjects. `of_other_groups` names the
    changed symbols of every other group, each of which has a search of its own.
    """

    def __init__(
        self,
        subjects: Sequence[Subject],
        others: Sequence[Subject],
        of_other_groups: Collection[str] = (),
    ) -> None:
        self.subjects, self.of_other_groups = subjects, of_other_groups
        self._every = [*subjects, *others]
        self._paths = sorted(
            {span.path for each in self._every for side in SIDES for span in each.watched(side)}
        )
        self._statements: dict[tuple[Side, int, int], set[Place]] = {}
        self._owners: dict[tuple[Side, int, int], set[int]] = {}
        self._known: dict[tuple[frozenset[int], frozenset[int]], Footprint] = {}
        for position, subject in enumerate(self._every):
            for side in SIDES:
                for span in subject.watched(side):
                    for key in self._lines(side, span) if not span.on_import else ():
                        self._owners.setdefault(key, set()).add(position)
        # The statements that a search tries to reach: BASE's removed ones, and HEAD's changed ones.
        self.targets = [
            (side, span)
            for each in subjects
            for side, spans in zip(SIDES, (each.removed, each.changed), strict=True)
            for span in spans
        ]
        for side, span in self.targets:
            for key in self._lines(side, span):
                self._statements.setdefault(key, set()).add((side, span))

    def _lines(self, side: Side, span: Span) -> Iterable[tuple[Side, int, int]]:
        file = self._paths.index(span.path)
        return ((side, file, line) for line in range(span.first, span.last + 1))

    def watch(self, side: Side) -> dict[str, list[Span]]:
        """Returns the spans that a worker on this side must trace, by file."""
        spans = [span for each in self._every for span in each.watched(side)]
        return {path: [span for span in spans if span.path == path] for path in self._paths}

    def of(self, base: Observed, head: Observed) -> Footprint:
        """Returns the changed code that an input ran, given what each side observed."""
        if (key := (base.arcs, head.arcs)) not in self._known:
            self._known[key] = self.of_arcs(*key)
        return self._known[key]

    def of_arcs(self, *arcs: frozenset[int]) -> Footprint:
        """Returns the changed code that these arcs run: BASE's first, then HEAD's."""
        statements: set[Place] = set()
        entered: set[int] = set()
        route = set()
        for side, own in zip(SIDES, arcs, strict=True):
            for arc in own:
                file, line, before = place(arc)
                here = self._statements.get((side, file, line), set())
                statements |= here if before < PARTLY else set()
                entered.update(self._owners.get((side, file, line), ()))
                if here or (side, file, before) in self._statements:
                    route.add((side, arc))
        ours = frozenset(each for each in entered if each < len(self.subjects))
        return Footprint(frozenset(statements), ours, len(ours) < len(entered), frozenset(route))

    def ran(self, head: Observed, span: Span) -> bool:
        """Whether a call on HEAD ran a line of this statement, or may use what it did on import."""
        return span.on_import or any(
            self._paths[file] == span.path and span.first <= line <= span.last
            for file, line, _ in map(place, head.arcs)
            if 0 <= file < len(self._paths)
        )

    def is_run_by(self, trace: Trace | None) -> bool:
        """Whether a test with this trace may have been affected by the subjects."""
        spans = [span for each in self.subjects for span in each.watched("head")]
        is_traced = all(each.changed for each in self.subjects)
        return not is_traced or any(s.on_import or s.reached([trace or Trace()]) for s in spans)

    def name_of(self, span: Span) -> str:
        """Names a changed statement of HEAD in a way that stays the same when lines move."""
        owner = next(each for each in self.subjects if span in each.changed)
        return f"{owner.qualified} {owner.changed.index(span)}"

    def code_behind(self, footprint: Footprint) -> str:
        """Returns the hashes of the subjects that a call entered, and of those that need no call.

        If it entered none, every subject counts.
        """
        return " ".join(
            each.hash
            for position, each in enumerate(self.subjects)
            if position in footprint.entered or not each.body or not footprint.entered
        )

    def likeliest(self, program: str) -> Subject:
        """Returns the subject to name for a call that entered none.

        That is one whose class or name the program mentions, or else the first.
        """
        named = (each for each in self.subjects if each.name.partition(".")[0] in program)
        return next(named, self.subjects[0])

    def subject(self, footprint: Footprint, program: str) -> Subject | None:
        """Returns the subject that best explains a difference.

        If the call entered none, it is one with no body, such as a constant, which is only read.
        """

        def promise(position: int) -> tuple[bool, ...]:
            each = self.subjects[position]
            spans = {*each.changed, *each.removed}
            ran = any(span in spans for _, span in footprint.statements)
            return ran, not each.new, each.name.rpartition(".")[2] in program, each.public

        static = [position for position, each in enumerate(self.subjects) if not each.body]
        best = max(sorted(footprint.entered) or static, key=promise, default=None)
        return None if best is None else self.subjects[best]
