"""Boots both twins once, drives them, and gathers the evidence for every claim."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from certus.core.change.deployment import System
from certus.core.change.recipe import RECIPE_PATH
from certus.core.errors import Blocked
from certus.core.evidence.system_run import Boot, Drive, Journeyed, Reached
from certus.core.evidence.test_runs import pooled
from certus.core.evidence.traffic import Call, Invocation, Visit
from certus.core.plans.frontier import Exclusion, Level
from certus.core.search_settings import SearchSettings
from certus.core.values import SIDES, Side, listed
from certus.host import client_mounts
from certus.host.git import Tree
from certus.languages.protocol import Progress
from certus.languages.system_protocol import RunningSystem
from certus.systems.http.client import Client
from certus.systems.http.contracts import Contracts, published
from certus.systems.http.forms import submissions
from certus.systems.live.confirm import Examiner, agrees
from certus.systems.live.explore import Explorer
from certus.systems.live.journeys import obstacle
from certus.systems.live.pair import Pair, VisitPair
from certus.systems.live.seeds import Seeding
from certus.systems.live.send import Played
from certus.systems.live.settings import DriveSettings, admits
from certus.systems.live.sql_changes import sql_changes
from certus.systems.live.usage import usages

# Agreeing visits that are handed on to attacks. They are stored, and made again for each mutant.
MOST_KEPT_VISITS = 40
# Entry points whose changed SQL is reported. More would crowd the verdict.
MOST_SQL_CHANGES = 8


# Gives a twin that is not yet booted, with this random seed. It is ended when the drive is over.
NewTwin = Callable[[Side, int], RunningSystem]


def client_of(twin: RunningSystem, boot: Boot, never: Sequence[str]) -> Client:
    """Returns a client of a booted twin that sends nothing to the entry points in `never`."""
    listening = [name for name in twin.system.ports if name in boot.started]
    return Client(twin, listening, partial(admits, never, boot.routes))


@dataclass(frozen=True)
class Driver:
    """Runs one drive: the booting, visiting and comparing of both twins."""

    drive_settings: DriveSettings
    new_twin: NewTwin
    trees: Mapping[Side, Tree]
    seed: int
    progress: Progress
    settings: SearchSettings

    def drive(self, threads: ThreadPoolExecutor) -> Drive:
        """Returns the evidence of the drive, with the reason for each level that it cut."""
        try:
            twins = {side: self.new_twin(side, self.seed) for side in SIDES}
        except Blocked as error:
            lack = Exclusion(artifact="its stores", reason=error.cause, remedy=error.next_step)
            return Drive(cuts=dict.fromkeys(self.drive_settings.levels, lack))
        boots = dict(zip(SIDES, threads.map(lambda twin: twin.boot(), twins.values()), strict=True))
        cuts = (
            dict.fromkeys(self.drive_settings.levels, cut) if (cut := _boot_failure(boots)) else {}
        )
        cuts = self._lacks(twins["head"].system, boots["head"].started) | cuts
        base, head = (boots[side].started for side in SIDES)
        if base and base != head:
            return Drive(boots=boots, cuts=cuts)
        sides = SIDES if base == head else SIDES[1:]
        clients = {
            side: client_of(twins[side], boots[side], self.drive_settings.never) for side in sides
        }
        changed = frozenset(self.trees["head"].changed_from(self.trees["base"]))
        pair = Pair(clients, self._another, threads, changed)
        routes = {
            side: boots[side].routes or self.drive_settings.routes.get(side, ()) for side in SIDES
        }
        return self._explore(pair, boots, routes).model_copy(update={"cuts": cuts})

    def _lacks(self, system: System, started: Sequence[str]) -> dict[Level, Exclusion]:
        """Returns the levels that cannot be driven here, each with the tool or policy it lacks."""
        found = {
            system.level_of_journey(name, started): obstacle(acts, self.drive_settings.hosts)
            for name, acts in system.journeys.items()
            if obstacle(acts, self.drive_settings.hosts)
        }
        found[Level.CONTRACT] = client_mounts.lack("conformance") if system.openapi else None
        return {level: each for level, each in found.items() if each}

    def _contracts(self, pair: Pair) -> Contracts | None:
        client = pair.clients["head"]
        if not (
            client.rig.system.openapi
            and client.listening
            and Level.CONTRACT in self.drive_settings.levels
        ):
            return None
        texts = {side: published(each, self.trees[side]) for side, each in pair.clients.items()}
        return Contracts(pair, texts, self.seed)

    def _another(self) -> Client:
        """Boots a second BASE with another random seed, to show what is noise."""
        twin = self.new_twin("base", self.seed + 1)
        return client_of(twin, twin.boot(), self.drive_settings.never)

    def _explore(
        self, pair: Pair, boots: Mapping[Side, Boot], routes: Mapping[Side, Sequence[str]]
    ) -> Drive:
        """Logs in, explores, confirms the differences, and gathers the evidence."""
        drive_settings, system = self.drive_settings, pair.clients["head"].rig.system
        every = list(dict.fromkeys([*routes["head"], *routes["base"]]))
        seeding = drive_settings.seeding(system, every, self.trees)
        seeding = _with_usages(seeding, pair.clients["head"])
        login = pair.set_up(system.login or _login_calls(pair, seeding))
        changed = {side: drive_settings.changed.get(side, ()) for side in SIDES}
        started = boots["head"].started
        explorer = Explorer(
            pair,
            seeding,
            changed,
            drive_settings.levels,
            started,
            self.seed,
            self.progress,
            self.settings,
        )
        contracts = self._contracts(pair)
        explorer.explore(
            drive_settings.hosts, contracts.requests(drive_settings.near) if contracts else ()
        )
        visit_pairs = list(pair.history)
        differences = Examiner(explorer, routes, visit_pairs).differences()
        journeys = dict(_journeys(explorer, visit_pairs))
        if system.login:
            level = system.level_of(next(iter(system.ports), None), started)
            journeys.setdefault("login", _journeyed(level, login))
        agreed = [each for each in visit_pairs if agrees(each)]
        # A command imports the project only when it is run.
        booted = {side: client.rig.trace("") for side, client in pair.clients.items()}
        return Drive(
            boots={
                side: boot.model_copy(update={"trace": booted.get(side, boot.trace)})
                for side, boot in boots.items()
            },
            reached=_reached(explorer, visit_pairs),
            witnesses=tuple(differences),
            journeys=journeys,
            sql=tuple(islice(sql_changes(visit_pairs, every), MOST_SQL_CHANGES)),
            contract=contracts.conformance(visit_pairs) if contracts else None,
            visits=tuple(_covering(explorer, agreed)),
            setup=tuple(pair.setup),
            strays={k: v for each in pair.clients.values() for k, v in each.rig.strays.items()},
        )


def _boot_failure(boots: Mapping[Side, Boot]) -> Exclusion | None:
    """Returns why the twins cannot be compared as they booted, or None if they can."""
    remedy = f"say how it starts, under `participants`, `env` and `prepare` in {RECIPE_PATH}"
    for name, fault in boots["head"].failed.items():
        where = "either twin" if name in boots["base"].failed else "HEAD"
        reason = f"it would not boot on {where}: {fault.error}"
        return Exclusion(artifact=name, reason=reason, remedy=remedy)
    if odd := sorted(set(boots["base"].started) ^ set(boots["head"].started)):
        return Exclusion(artifact=listed(odd), reason="only one twin starts it", remedy=remedy)
    return None


def _with_usages(seeding: Seeding, client: Client) -> Seeding:
    """Adds what the commands near the change say that they take, when asked for help."""

    def help_of(argv: Sequence[str]) -> str:
        return client.run(Invocation(argv=tuple(argv))).body

    is_near = seeding.constants.names_in
    found = [
        each for name in sorted(seeding.near_commands) for each in usages(name, help_of, is_near)
    ]
    return replace(seeding, constants=replace(seeding.constants, usages=found))


def _login_calls(pair: Pair, seeding: Seeding) -> list[Call]:
    """Returns the calls that log in, for a recipe that names none.

    They are the tests' own log-ins, or else the app's forms for signing up and logging in.
    """
    client = pair.clients["head"]
    if seeding.logins or not client.listening:
        return [*seeding.logins] if client.listening else []
    found: list[Call] = []
    for login_page in seeding.login_pages:
        # Both twins are asked, so that they stay in the same state.
        _, page = pair.on_each(partial(Client.send, request=login_page))["head"]
        found += [each for each in submissions(login_page.path, page) if "password" in each.body][
            :1
        ]
    return found


def _journeyed(level: Level, plays: Mapping[Side, Played], steady: bool = True) -> Journeyed:
    walks = {side: each.walk() for side, each in plays.items()}
    return Journeyed(level=level, walks=walks, trace=plays["head"].trace(), steady=steady)


def _journeys(
    explorer: Explorer, visit_pairs: Sequence[VisitPair]
) -> Iterator[tuple[str, Journeyed]]:
    """Yields each journey's name and evidence. One that holds on one side only is repeated."""

    def held(visit_pair: VisitPair) -> list[bool]:
        return [not visit_pair[side].walk().failure for side in SIDES]

    pair = explorer.pair
    for first in (each for each in visit_pairs if each.visit.origin == "journey"):
        repeats = [each for each in pair.history if each.visit is first.visit and each is not first]
        if len(set(held(first))) > 1 and not repeats:
            repeats.append(pair.make_visit(first.visit))
        steady = all(held(each) == held(first) for each in repeats)
        plays = {side: first[side] for side in pair.clients}
        yield first.visit.source, _journeyed(explorer.level_of(first.visit), plays, steady)


def _reached(explorer: Explorer, visit_pairs: Sequence[VisitPair]) -> dict[Level, Reached]:
    """Returns, for each level, how many calls were made and what code they ran."""
    by_level = defaultdict(list)
    for visit_pair in visit_pairs:
        by_level[explorer.level_of(visit_pair.visit)].append(visit_pair)
    return {
        level: Reached(
            calls=sum(len(each.head.replies) for each in own),
            on_head=pooled(each.head.trace() for each in own),
            agreed={side: pooled(m[side].trace() for m in agreed) for side in SIDES if agreed},
        )
        for level, own in by_level.items()
        for agreed in [list(filter(agrees, own))]
    }


def _covering(explorer: Explorer, agreed: Sequence[VisitPair]) -> list[Visit]:
    """Returns the agreeing visits to keep.

    First comes one for each way through the change and each status, then others that reach it.
    """
    firsts: dict[tuple[object, ...], Visit] = {}
    others = []
    for visit_pair in (each for each in agreed if each.visit.origin != "journey"):
        replies = visit_pair.head.replies
        reach = frozenset(e for i in range(len(replies)) for e in explorer.reach(visit_pair, i))
        key = reach, replies[-1].status, repr(visit_pair.head.traces[-1])
        if firsts.setdefault(key, visit_pair.visit) is not visit_pair.visit and reach:
            others.append(visit_pair.visit)
    ranked = sorted(firsts.items(), key=lambda each: not each[0][0])
    return [*(visit for _, visit in ranked), *others][:MOST_KEPT_VISITS]
