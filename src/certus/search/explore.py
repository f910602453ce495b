"""The search loop: run inputs, keep those that do something new, vary them, and repeat."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence

from certus.core.evidence.calls import FIRM, Path
from certus.core.evidence.causes import Needs
from certus.core.evidence.search import Seed, StopReason
from certus.languages.protocol import Progress
from certus.languages.search_protocol import InputSyntax
from certus.search.bisect_numbers import Bisection
from certus.search.changed_lines import Reach
from certus.search.compare import RESULT, Mismatch
from certus.search.corpus import Corpus
from certus.search.coverage import SearchCoverage
from certus.search.groups import Groups
from certus.search.recheck import (
    PATIENCE,
    CallPair,
    Input,
    Rechecked,
    collect,
    recheck,
    run,
    validity_of,
)
from certus.search.seeding import run_seeds
from certus.search.side_effects.asserted import Asserted
from certus.search.side_effects.traits import Describer
from certus.search.workers import Workers

# A function whose variants seldom enter it is given up on after this many batches of its own.
MOST_SHARE_ROUNDS = 6
# Differences that are rechecked together. It is small, since one that holds makes others of its
# cause needless. It is also the smallest batch that is made for one function.
RECHECKED_AT_ONCE = 8


class Explorer:
    """Runs one search, and gathers differences in `groups` and what was reached in `coverage`."""

    def __init__(
        self,
        workers: Workers,
        syntax: InputSyntax,
        reach: Reach,
        needs: Needs,
        kept: bool,
        mends_hang: bool,
        quick: bool = False,
    ) -> None:
        """Sets up a search. A `quick` one wants only one difference, and gives up sooner."""
        self._quick, self._settings = quick, workers.settings
        self._workers, self._syntax, self._reach = workers, syntax, reach
        self._needs, self._kept, self._mends_hang = needs, kept, mends_hang
        self.corpus = Corpus(syntax, reach, workers.seed)
        self._parents: dict[str, CallPair] = {}
        self._bisections: dict[Hashable, Bisection] = {}
        self._histories = self._hangs = 0
        self._most_bisections = max(workers.settings.most_boundaries, 2 * len(reach.subjects))
        self.asserted = Asserted(Describer(syntax, reach, needs.untested), needs)
        self.groups = Groups(reach, self.asserted, workers.settings.examples_each)
        self.coverage = SearchCoverage(reach, syntax.is_private)
        self.stopped_because = StopReason.NO_MORE_INPUTS
        # The inputs that only HEAD can run, because they ask for something that BASE lacks.
        self.head_only: list[CallPair] = []
        self.saw_noise = False
        # For each seed, the values whose order varies on BASE alone.
        self._unordered: dict[Seed, set[Path]] = defaultdict(set)

    def is_mere_order(self, found: Rechecked) -> bool:
        """Whether a difference is only in the order of values whose order varies on BASE too.

        A replay may miss that, since some items take the same place in nearly every process, as ''
        does in a set.
        """
        loose = self._unordered[found.call_pair.input.seed]
        return all(each.is_of_order and each.path in loose for each in found.mismatches)

    def run(self, seeds: Sequence[Seed], progress: Progress) -> None:
        """Runs the seeds, their listed neighbours, random variants, and then the boundaries."""
        workers, coverage = self._workers, self.coverage
        call_pairs = run_seeds(workers, self._syntax, self._reach, seeds, self._needs, self._quick)
        self.corpus.tried |= {each.input.program for each in call_pairs}
        relevant = [each for each in call_pairs if self._is_relevant(each)]
        if self._reach.of_other_groups:
            # The search does not depend on what the seeds of other groups ran.
            workers.note_functions([each.input.program for each in relevant])
        self.asserted.learn(workers, relevant)
        self._take(call_pairs)
        coverage.note_import(self._reach.of_arcs(workers.base.on_import, workers.head.on_import))
        if not self._quick:
            self._sweep()
        self.stopped_because = self._vary(progress)
        if not self._quick:
            self._give_shares(progress)
        if self.stopped_because is not StopReason.FOUND:
            self._bisect(workers.work + int(self._settings.most_work * self._length()) // 3)

    def try_again(self, earlier: Sequence[Input]) -> None:
        """Looks into each of these inputs that differs for a cause which this search has missed.

        So an edit that only steers the search another way cannot lose a difference. They go last,
        and are not varied, so that a search with a cache otherwise finds what one without does.
        """
        known = self.groups.causes
        missed = [
            (call_pair, found)
            for call_pair in run(self._workers, earlier, 2, alone=True)
            if self._is_relevant(call_pair) and call_pair.is_comparable
            if (found := call_pair.violations())
            for causes in [self.groups.causes_of(call_pair, found, "valid")]
            if not any(each.accounts_for(cause) for each in known for cause in causes)
        ]
        self.look_into(missed, ())

    def _length(self) -> float:
        """Returns how far this search goes, as a multiple of the usual limits."""
        if self._quick:
            return self._settings.shorter_for_mutants
        has_gaps = self._kept and self.coverage.gaps and not len(self.groups)
        return self._settings.longer_with_gaps if has_gaps else 1

    def _sweep(self) -> None:
        """Tries the listed neighbours of the seeds: those of the change's tests, then others."""
        workers, corpus = self._workers, self.corpus
        seeds = [each for each in corpus.call_pairs if each.head.worked]
        tested = [each for each in seeds if each.input.seed.source in self._needs.turned]
        count = self._settings.swept_seeds
        chosen = list(dict.fromkeys([*tested[: count // 2], *seeds]))[:count]
        lists = [
            [
                Input(each.program, parent.seed, (*parent.moves, each.move), each.slider)
                for each in self._syntax.sweep(parent.program)
            ]
            for parent in (call_pair.input for call_pair in chosen)
        ]
        turns = (each for turn in itertools.zip_longest(*lists) for each in turn if each)
        waiting = list({e.program: e for e in turns if e.program not in corpus.tried}.values())
        most_work, size = workers.work + self._settings.most_work // 2, self._settings.batch
        while waiting and workers.work < most_work:
            batch, waiting = waiting[:size], waiting[size:]
            corpus.tried |= {each.program for each in batch}
            self._take(run(workers, batch))

    def _vary(self, progress: Progress) -> StopReason:
        """Runs batches of random variants until there is a reason to stop, and returns it."""
        workers, coverage, settings = self._workers, self.coverage, self._settings
        began, grew_at, state = workers.work, coverage.inputs, self._state()
        batch = self.corpus.variants(settings.batch)
        while not (self._quick and len(self.groups)):
            if not batch:
                return StopReason.NO_MORE_INPUTS
            workers.send([workers.base, workers.head], [each.program for each in batch])
            following = self.corpus.variants(settings.batch)  # Made while the twins are busy.
            news = self._take(collect(workers, batch))
            progress(coverage.inputs, 0)
            if news or state != self._state():
                grew_at, state = coverage.inputs, self._state()
            if coverage.inputs - grew_at > settings.stale_inputs * self._length():
                return StopReason.NOTHING_NEW
            if workers.work - began > settings.most_work * self._length():
                return StopReason.WORK_LIMIT
            batch = following or self.corpus.variants(settings.batch)
        return StopReason.FOUND

    def _give_shares(self, progress: Progress) -> None:
        """Goes on with each changed function that has not yet had its share of inputs."""
        coverage, settings = self.coverage, self._settings
        for position in range(len(self._reach.subjects)):
            for _ in range(MOST_SHARE_ROUNDS):
                owed = settings.share_of_inputs - coverage.shares[position]
                if owed <= 0 or coverage.work[position] > settings.share_of_work:
                    break
                count = min(owed, settings.batch) if coverage.work[position] else RECHECKED_AT_ONCE
                if not (batch := self.corpus.variants(max(count, RECHECKED_AT_ONCE), position)):
                    break
                self._take(run(self._workers, batch))
                progress(coverage.inputs, 0)

    def _state(self) -> tuple[int, int]:
        """Returns a value that changes when the search closes a gap or finds a cause."""
        return self.coverage.gaps, len(self.groups)

    def _take(self, call_pairs: Sequence[CallPair]) -> bool:
        """Takes in a batch of results: keeps inputs, counts coverage and rechecks differences.

        Returns whether a kept input ran an arc that none had run before.
        """
        self.coverage.inputs += len(call_pairs)
        keep, agreeing, differing = [], [], []
        for call_pair in filter(self._is_relevant, call_pairs):
            if self.corpus.wants(call_pair):
                keep.append(call_pair)
            self.coverage.note_run(call_pair)
            if not call_pair.is_comparable:
                if call_pair.base.ending == "missing":
                    self.head_only.append(call_pair)
                continue
            self.coverage.note_compared(call_pair)
            self._note_bisection(call_pair)
            mismatches = call_pair.violations()
            if mismatches and not (
                "hung" in call_pair.endings and self._hangs >= self._settings.most_hangs
            ):
                differing.append((call_pair, mismatches))
            firm = mismatches and mismatches[0].weight == FIRM
            if not firm and self.coverage.would_gain(call_pair):
                agreeing.append(call_pair)
        news = self._keep(keep, agreeing)
        self.look_into(differing, call_pairs)
        return news

    def _is_relevant(self, call_pair: CallPair) -> bool:
        """Whether a result says anything about the subjects. Also tells the corpus of a hang."""
        base, head = call_pair.base, call_pair.head
        if base.ran_out or head.ran_out:
            self.corpus.note_hang(call_pair)
            heavy = base.steps + head.steps > self._settings.heavy_steps and call_pair.input.moves
            mended = self._mends_hang and base.ending == "hung" and head.worked
            if heavy or not (base.worked or mended):
                return False
        footprint = self._reach.of(base, head)
        if head.ending == "missing" or (footprint.strayed and not base.agrees_with(head)):
            return False
        if footprint.entered:
            return True
        seed = call_pair.input.seed
        if seed.source in self._reach.of_other_groups:
            return False
        # It may have failed at the very first statement, or have looked at a constant.
        made = not (call_pair.input.moves or seed.is_real)
        return made or (not base.agrees_with(head) and bool(self._reach.subject(footprint, "")))

    def _keep(self, keep: Sequence[CallPair], agreeing: Sequence[CallPair]) -> bool:
        """Studies inputs for validity, adds `keep` to the corpus and counts `agreeing` as reached.

        Returns whether a kept input ran an arc that none had run before.
        """
        # One for each way through the code is enough to learn what it reaches.
        ways = {
            (pair.head.arcs, pair.base.arcs, pair.endings, pair.input.seed.source): pair
            for pair in agreeing
        }
        wanted = {each.input.program: each for each in [*keep, *list(ways.values())[:40]]}
        counted = {id(each) for each in agreeing}
        kept, news = {id(each) for each in keep}, False
        fresh = [each for each in wanted if each not in self._workers.studies]
        studies = dict(
            zip(fresh, self._workers.on(self._workers.other, fresh, "study"), strict=True)
        )
        for program, call_pair in wanted.items():
            study = studies.get(program) or self._workers.studies.pop(program)
            validity = self._syntax.validity(study)
            gaps = self.coverage.gaps
            if id(call_pair) in counted:
                self.coverage.note_agreement(call_pair, validity)
            if id(call_pair) in kept and (validity != "invalid" or self.coverage.gaps < gaps):
                news |= self.corpus.is_new(call_pair)
                self._syntax.learn(program, study, False)
                self.corpus.add(call_pair)
                self._parents[program] = call_pair
                if validity == "valid":
                    self.coverage.note_valid(call_pair)
        return news

    def look_into(
        self, differing: Sequence[tuple[CallPair, Sequence[Mismatch]]], batch: Sequence[CallPair]
    ) -> None:
        """Rechecks and files the differences whose cause still needs an example.

        `batch` holds the inputs that ran in the same process, one of which a difference may need.
        """
        syntax, groups = self._syntax, self.groups
        if self.coverage.noisy > self._settings.most_noisy:
            differing = list(
                {(pair.head.arcs, pair.endings): (pair, m) for pair, m in differing}.values()
            )
        open_ = [
            (call_pair, found)
            for call_pair, found in differing
            if groups.wants(call_pair, found, validity_of(syntax, call_pair, found[0], "valid"))
        ]
        studies = self._workers.on(
            self._workers.other, [pair.input.program for pair, _ in open_], "examine"
        )
        waiting = [
            (
                call_pair,
                found,
                validity_of(syntax, call_pair, found[0], syntax.validity(study)),
            )
            for (call_pair, found), study in zip(open_, studies, strict=True)
        ]
        for call_pair, _, validity in waiting:
            if validity in ("private", "invalid"):
                self.coverage.note_harmless(call_pair)
        while waiting := [each for each in waiting if groups.wants(*each)]:
            if self._quick and len(groups):
                break
            count = 1 if "hung" in waiting[0][0].endings else RECHECKED_AT_ONCE
            now, waiting = [each[0] for each in waiting[:count]], waiting[count:]
            patience = PATIENCE if any("hung" in each.endings for each in now) else 2
            for call_pair, rechecked in zip(
                now,
                recheck(self._workers, syntax, [pair.input for pair in now], patience),
                strict=True,
            ):
                self._file(rechecked)
                is_gone = not (
                    rechecked.mismatches or rechecked.noise or "hung" in call_pair.endings
                )
                if is_gone and batch:
                    self._seek_earlier_call(call_pair, batch)

    def _file(self, found: Rechecked) -> None:
        """Records a rechecked input as a difference, as noise or as an agreement."""
        self.saw_noise |= bool(found.noise)
        self._unordered[found.call_pair.input.seed] |= {
            e.path for e in found.noise if e.is_of_order
        }
        if found.mismatches:
            if self.groups.wants(found.call_pair, found.mismatches, found.validity):
                self.groups.add(found)
                self._hangs += "hung" in found.call_pair.endings
        elif found.call_pair.input.source:
            return  # That a law holds says nothing about whether the sides agree.
        elif any(each.path == RESULT for each in found.noise):
            self.coverage.note_noise(found.call_pair)
        elif found.call_pair.is_comparable and found.call_pair.head.tree:
            self.coverage.note_agreement(found.call_pair, found.validity)

    def _seek_earlier_call(self, call_pair: CallPair, batch: Sequence[CallPair]) -> None:
        """Looks for one earlier call that brings back a difference which vanishes alone."""
        self._histories += 1
        if self._histories > self._settings.most_histories:
            return
        own = call_pair.input
        earlier = itertools.takewhile(lambda each: each is not call_pair, batch)
        programs = [
            self._syntax.after(e.input.program, own.program) for e in earlier if e.head.worked
        ]
        pairs = self._workers.twins(programs, alone=True)
        inputs = [
            Input(program, own.seed, (*own.moves, "afterwards"))
            for program, pair in zip(programs, pairs, strict=True)
            if own.tests.violations(pair)
        ]
        for found in recheck(self._workers, self._syntax, inputs[:8]):
            self._file(found)

    def _note_bisection(self, call_pair: CallPair) -> None:
        """Notes an interval to bisect, if changing one number changed how the call behaves."""
        slider = call_pair.input.slider
        parent = slider and self._parents.get(slider.at(slider.old))
        has_room = len(self._bisections) < self._most_bisections * 20
        if parent and has_room and (bisection := Bisection.between(parent, call_pair)):
            ways = frozenset(
                [parent.head.arcs, call_pair.head.arcs, parent.base.arcs, call_pair.base.arcs]
            )
            self._bisections.setdefault(
                (
                    ways,
                    bisection.by_result and (parent.input.program, bisection.far > bisection.near),
                ),
                bisection,
            )

    def _bisect(self, most_work: int) -> None:
        """Bisects the noted intervals, until they are closed or the work reaches `most_work`."""
        most = self._most_bisections
        by_arcs = [each for each in self._bisections.values() if not each.by_result][:most]
        bisections = by_arcs + [each for each in self._bisections.values() if each.by_result][:most]
        while self._workers.work < most_work and (
            bisections := [each for each in bisections if each.inputs()]
        ):
            groups = [each.inputs() for each in bisections]
            call_pairs = run(self._workers, [each for group in groups for each in group])
            remaining = iter(call_pairs)
            for bisection, group in zip(bisections, groups, strict=True):
                bisection.narrow(list(itertools.islice(remaining, len(group))))
            self._take(call_pairs)
