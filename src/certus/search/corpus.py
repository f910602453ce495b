"""The inputs that are worth varying, and the making of the next ones."""

from collections import Counter
from collections.abc import Hashable
from random import Random

from certus.languages.calling import Grammar
from certus.search.reach import Reach
from certus.search.vetting import Input, Trial

MOST_EACH, MOST_PROGRAM, MOST_HANGS = 40, 6000, 2


class Corpus:
    """Kept by route, so that a rare way through the change is varied as often as a common one."""

    def __init__(self, grammar: Grammar, reach: Reach, chance: Random) -> None:
        self._grammar, self._reach, self._chance = grammar, reach, chance
        self._routes: dict[Hashable, list[Trial]] = {}
        self._arcs: tuple[set[int], set[int]] = set(), set()
        self._paths: set[Hashable] = set()
        self._hangs = Counter[str]()
        self.tried: set[str] = set()

    def _route(self, trial: Trial) -> Hashable:
        touch = self._reach.of(trial.base, trial.head)
        return touch.route, touch.entered, trial.endings, trial.base.agrees_with(trial.head)

    def is_news(self, trial: Trial) -> bool:
        return not (trial.base.arcs <= self._arcs[0] and trial.head.arcs <= self._arcs[1])

    def wants(self, trial: Trial) -> bool:
        if not (trial.base.tree and trial.head.tree):
            return False
        route = self._route(trial)
        held = len(self._routes.get(route, ()))
        path = route, trial.head.arcs
        fresh = path not in self._paths
        self._paths.add(path)
        if self.is_news(trial) or (not held and (fresh or self._chance.random() < 0.1)):
            return True
        # A few are kept for no reason, so that variations can build on one another.
        drifts = not trial.input.moves or (trial.head.worked and self._chance.random() < 0.04)
        return held < MOST_EACH and (fresh or drifts)

    def add(self, trial: Trial) -> None:
        self._routes.setdefault(self._route(trial), []).append(trial)
        self._arcs[0].update(trial.base.arcs)
        self._arcs[1].update(trial.head.arcs)

    def note_hang(self, trial: Trial) -> None:
        self._hangs.update(trial.input.moves[-1:])

    def variants(self, count: int) -> list[Input]:
        if not self._routes:
            return []
        parents, weights = [], []
        for trials in self._routes.values():
            first = trials[0]
            share = (1 if first.head.worked else 0.3) * (1 if first.is_comparable else 0.3)
            parents += trials
            weights += [share * _ease(each) / len(trials) ** 0.6 for each in trials]
        made: list[Input] = []
        for parent in self._chance.choices(parents, weights, k=count * 4):
            if (child := self._child(parent.input)) and child.program not in self.tried:
                self.tried.add(child.program)
                made.append(child)
                if len(made) == count:
                    break
        return made

    def _child(self, parent: Input) -> Input | None:
        program, moves, slider = parent.program, parent.moves, None
        for turn in range(self._chance.choice([1, 1, 1, 1, 2])):
            variant = self._grammar.vary(program, self._chance)
            if variant is None or len(variant.program) > MOST_PROGRAM:
                return None
            # A move that keeps leading to endless work is made less and less.
            if self._chance.random() * 2 ** (self._hangs[variant.move] - MOST_HANGS) > 1:
                return None
            program, moves = variant.program, (*moves, variant.move)
            slider = None if turn else variant.slider
        if not slider and self._chance.random() < 0.03:
            # What one call leaves behind, in a cache or a default, the next may find.
            program, moves = self._grammar.after(parent.program, program), (*moves, "afterwards")
        return Input(program, parent.seed, moves, slider)


def _ease(trial: Trial) -> float:
    """Short, quick inputs that are near a real call are varied most."""
    own = trial.input
    return 1 / ((1 + trial.head.steps / 3000) * (1 + len(own.program) / 500) * (2 + len(own.moves)))
