"""The search loop: run, keep what is new, vary it, and stop when nothing grows."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from random import Random

from certus.core.calls import FIRM, Path
from certus.core.search import Seed
from certus.languages.calling import Grammar
from certus.languages.protocol import Progress
from certus.search.compare import RESULT, Mismatch, compare
from certus.search.corpus import Corpus
from certus.search.edges import Edge
from certus.search.groups import Groups
from certus.search.lab import Lab
from certus.search.ledger import Ledger
from certus.search.reach import Reach
from certus.search.vetting import PATIENCE, Input, Trial, Vetted, standing_of, vet

BATCH, MOST_SEEDS, MOST_EDGES, MOST_HISTORIES, MOST_HANGS = 160, 640, 30, 3, 2
# A search ends after so many inputs that bring nothing new, or so much work. Both are raised
# while a statement that must be reached has not been.
STALE_INPUTS, MOST_WORK, WITH_GAPS, BRIEF = 1600, 6_000_000, 3, 0.25
# Past this, running out of steps on the other side says only that the input is a heavy one.
HEAVY_STEPS = 30_000
# After so many results that were all noise, one input for each way through the code is vetted.
MOST_NOISY = 50


class Explorer:
    def __init__(
        self,
        lab: Lab,
        grammar: Grammar,
        reach: Reach,
        chance: Random,
        kept: bool,
        mends_hang: bool,
        brief: bool = False,
    ) -> None:
        """A `brief` search wants one difference, and gives up sooner."""
        self._brief = brief
        self._lab, self._grammar, self._reach = lab, grammar, reach
        self._kept, self._mends_hang = kept, mends_hang
        self._corpus = Corpus(grammar, reach, chance)
        self._parents: dict[str, Trial] = {}
        self._edges: dict[Hashable, Edge] = {}
        self._histories = self._hangs = 0
        self.groups, self.ledger = Groups(reach), Ledger(reach, grammar.is_private)
        # Those that ask for what BASE lacks.
        self.novel: list[Trial] = []
        self.saw_noise = False
        # For each seed, the values whose order varies on BASE alone.
        self._unordered: dict[Seed, set[Path]] = defaultdict(set)

    def is_mere_order(self, found: Vetted) -> bool:
        """Some items take the same place in nearly every process, as '' does in a set."""
        loose = self._unordered[found.trial.input.seed]
        return all(each.is_of_order and each.path in loose for each in found.mismatches)

    def run(self, seeds: Sequence[Seed], progress: Progress) -> None:
        lab, ledger = self._lab, self.ledger
        self._sow(seeds)
        ledger.note_import(self._reach.of_arcs(lab.base.on_import, lab.head.on_import))
        began, grew_at, state = lab.work, 0, self._state()
        batch = self._corpus.variants(BATCH)
        while batch and not (self._brief and len(self.groups)):
            lab.send([lab.base, lab.head], [each.program for each in batch])
            following = self._corpus.variants(BATCH)  # Made while the twins are busy.
            news = self._take([Trial(i, *pair) for i, pair in zip(batch, lab.pairs(), strict=True)])
            progress(ledger.inputs, 0)
            if news or state != self._state():
                grew_at, state = ledger.inputs, self._state()
            # A difference that is sure to be confirmed settles a refactor.
            settled = self._kept and len(self.groups) > self._hangs and not self.saw_noise
            factor = 0.3 if settled else WITH_GAPS if self._kept and ledger.gaps else 1
            factor = BRIEF if self._brief else factor
            stale = ledger.inputs - grew_at > STALE_INPUTS * factor
            if stale or lab.work - began > MOST_WORK * factor:
                break
            batch = following or self._corpus.variants(BATCH)
        if not (self._brief and len(self.groups)):
            self._close_in(lab.work + int(MOST_WORK * (BRIEF if self._brief else 1)) // 3)

    def _state(self) -> tuple[int, int]:
        return self.ledger.gaps, len(self.groups)

    def _trials(self, inputs: Sequence[Input], patience: int = 1) -> list[Trial]:
        pairs = self._lab.twins([each.program for each in inputs], patience=patience)
        return [Trial(each, *pair) for each, pair in zip(inputs, pairs, strict=True)]

    def _sow(self, seeds: Sequence[Seed]) -> None:
        """A turn for each test, so that no one test's cases crowd the others out."""
        by_source = defaultdict(list)
        for seed in seeds:
            by_source[seed.origin, seed.source].append(seed)
        turns = [s for turn in itertools.zip_longest(*by_source.values()) for s in turn if s]
        inputs: dict[str, Input] = {}
        for seed in turns[: MOST_SEEDS // 8 if self._brief else MOST_SEEDS]:
            program = self._grammar.prepare(seed.program)
            inputs.setdefault(program, Input(program, seed))
        self._corpus.tried |= inputs.keys()
        waiting, trials, lab = list(inputs.values()), list[Trial](), self._lab
        most_work = lab.work + MOST_WORK
        while waiting and lab.work < most_work:
            batch, waiting = waiting[:40], waiting[40:]
            lab.send([lab.other], [each.program for each in batch], "study", 2)
            found = self._trials(batch, 2)
            for trial, study in zip(found, lab.receive(lab.other), strict=True):
                self._grammar.learn(trial.input.program, study, trial.input.is_real)
            trials += found
        # The types that a fix's tests pass are valid, though BASE may crash on them.
        mended = [
            t.input for t in trials if t.input.is_real and t.head.worked and not t.base.worked
        ]
        for each, study in zip(
            mended, lab.on(lab.head, [i.program for i in mended], "examine"), strict=True
        ):
            self._grammar.learn(each.program, study, True)
        for trial in trials:
            tested = trial.input.seed.origin in ("new-test", "example") and trial.is_comparable
            if tested and any(each.weight == FIRM for each in compare(trial.base, trial.head)):
                self.groups.note_tested(trial)
        self._take(trials)

    def _take(self, trials: Sequence[Trial]) -> bool:
        """Whether any went where no input has gone before."""
        self.ledger.inputs += len(trials)
        keep, agreeing, differing = [], [], []
        for trial in filter(self._is_relevant, trials):
            if self._corpus.wants(trial):
                keep.append(trial)
            if not trial.is_comparable:
                self.novel += [trial] * (trial.base.ending == "missing")
                continue
            self.ledger.reaching += 1
            self._note_edge(trial)
            mismatches = compare(trial.base, trial.head)
            if mismatches and not ("hung" in trial.endings and self._hangs >= MOST_HANGS):
                differing.append((trial, mismatches[0]))
            firm = mismatches and mismatches[0].weight == FIRM
            if not firm and self.ledger.would_gain(trial):
                agreeing.append(trial)
        news = self._keep(keep, agreeing)
        self._look_into(differing, trials)
        return news

    def _is_relevant(self, trial: Trial) -> bool:
        base, head = trial.base, trial.head
        if base.ran_out or head.ran_out:
            self._corpus.note_hang(trial)
            heavy = base.steps + head.steps > HEAVY_STEPS and trial.input.moves
            mended = self._mends_hang and base.ending == "hung" and head.worked
            if heavy or not (base.worked or mended):
                return False
        touch = self._reach.of(base, head)
        if head.ending == "missing" or (touch.strayed and not base.agrees_with(head)):
            return False
        if touch.entered:
            return True
        # It may have failed at the very first statement, or have looked at a constant.
        made = not trial.input.moves and trial.input.seed.origin in ("annotations", "guess")
        return made or (not base.agrees_with(head) and bool(self._reach.subject(touch, "")))

    def _keep(self, keep: Sequence[Trial], agreeing: Sequence[Trial]) -> bool:
        # One for each way through the code is enough to learn what it reaches.
        ways = {(t.head.arcs, t.base.arcs, t.endings, t.input.seed.source): t for t in agreeing}
        wanted = {each.input.program: each for each in [*keep, *list(ways.values())[:40]]}
        counted = {id(each) for each in agreeing}
        kept, news = {id(each) for each in keep}, False
        studies = self._lab.on(self._lab.other, list(wanted), "study")
        for (program, trial), study in zip(wanted.items(), studies, strict=True):
            validity = self._grammar.validity(study)
            gaps = self.ledger.gaps
            if id(trial) in counted:
                self.ledger.note_agreement(trial, validity)
            if id(trial) in kept and (validity != "invalid" or self.ledger.gaps < gaps):
                news |= self._corpus.is_news(trial)
                self._grammar.learn(program, study, False)
                self._corpus.add(trial)
                self._parents[program] = trial
        return news

    def _look_into(
        self, differing: Sequence[tuple[Trial, Mismatch]], batch: Sequence[Trial]
    ) -> None:
        grammar, groups = self._grammar, self.groups
        if self.ledger.noisy > MOST_NOISY:
            differing = list({(t.head.arcs, t.endings): (t, m) for t, m in differing}.values())
        open_ = [
            (trial, mismatch)
            for trial, mismatch in differing
            if groups.wants(
                trial, mismatch, standing_of(grammar, trial.input.program, mismatch, "valid")
            )
        ]
        studies = self._lab.on(self._lab.other, [t.input.program for t, _ in open_], "examine")
        waiting = [
            (
                trial,
                mismatch,
                standing_of(grammar, trial.input.program, mismatch, grammar.validity(study)),
            )
            for (trial, mismatch), study in zip(open_, studies, strict=True)
        ]
        for trial, _, standing in waiting:
            if standing in ("private", "invalid"):
                self.ledger.note_harmless(trial)
        # A few at a time, since those that hold up make the rest of their groups needless.
        for _ in range(BATCH):
            waiting = [each for each in waiting if groups.wants(*each)]
            if not waiting or (self._brief and len(groups) > 2):
                break
            count = 1 if "hung" in waiting[0][0].endings else 8
            now, waiting = [each[0] for each in waiting[:count]], waiting[count:]
            patience = PATIENCE if any("hung" in each.endings for each in now) else 2
            for trial, found in zip(
                now, vet(self._lab, grammar, [t.input for t in now], patience), strict=True
            ):
                self._file(found)
                if not found.mismatches and not found.noise and "hung" not in trial.endings:
                    self._seek_history(trial, batch)

    def _file(self, found: Vetted) -> None:
        self.saw_noise |= bool(found.noise)
        self._unordered[found.trial.input.seed] |= {e.path for e in found.noise if e.is_of_order}
        if found.mismatches:
            if self.groups.wants(found.trial, found.mismatches[0], found.standing):
                self.groups.add(found)
                self._hangs += "hung" in found.trial.endings
        elif any(each.path == RESULT for each in found.noise):
            self.ledger.note_noise(found.trial)
        elif found.trial.is_comparable and found.trial.head.tree:
            self.ledger.note_agreement(found.trial, found.standing)

    def _seek_history(self, trial: Trial, batch: Sequence[Trial]) -> None:
        """It differed only after other calls. Find one that is enough."""
        self._histories += 1
        if self._histories > MOST_HISTORIES:
            return
        own = trial.input
        earlier = itertools.takewhile(lambda each: each is not trial, batch)
        programs = [
            self._grammar.after(e.input.program, own.program) for e in earlier if e.head.worked
        ]
        pairs = self._lab.twins(programs, alone=True)
        inputs = [
            Input(program, own.seed, (*own.moves, "afterwards"))
            for program, pair in zip(programs, pairs, strict=True)
            if compare(*pair)
        ]
        for found in vet(self._lab, self._grammar, inputs[:8]):
            self._file(found)

    def _note_edge(self, trial: Trial) -> None:
        slider = trial.input.slider
        parent = slider and self._parents.get(slider.at(slider.old))
        if parent and len(self._edges) < MOST_EDGES * 20 and (edge := Edge.between(parent, trial)):
            ways = frozenset([parent.head.arcs, trial.head.arcs, parent.base.arcs, trial.base.arcs])
            self._edges.setdefault(
                (ways, edge.by_result and (parent.input.program, edge.far > edge.near)), edge
            )

    def _close_in(self, most_work: int) -> None:
        by_arcs = [each for each in self._edges.values() if not each.by_result][:MOST_EDGES]
        edges = by_arcs + [each for each in self._edges.values() if each.by_result][:MOST_EDGES]
        while self._lab.work < most_work and (edges := [each for each in edges if each.inputs()]):
            groups = [each.inputs() for each in edges]
            trials = self._trials([each for group in groups for each in group])
            remaining = iter(trials)
            for edge, group in zip(edges, groups, strict=True):
                edge.narrow(list(itertools.islice(remaining, len(group))))
            self._take(trials)
