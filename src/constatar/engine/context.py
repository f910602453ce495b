"""What every part of a run is given, and the one way in which an agent is started."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from certus.core.model_cost import Cost
from certus.core.values import digest
from certus.host.budget import Clock
from constatar.core import events
from constatar.core.errors import OutOfBudget, storable
from constatar.core.evidence import Evidence
from constatar.core.plan import Agent, Check, Meta, Permission, Unit
from constatar.core.state import UnitState
from constatar.host.adapters import AgentOptions
from constatar.host.agents import AgentCall, AgentResult, run_agent
from constatar.host.branches import Branches
from constatar.host.checkouts import Checkouts
from constatar.host.command_agent import Command
from constatar.host.journal import Journal
from constatar.host.plan_file import PlanFile
from constatar.host.shell import Shell

# Seconds to wait before each retry. They are few, since the CLI has already retried by itself.
RATE_LIMIT_WAITS = (5.0, 15.0, 45.0)

# Called with a unit's name and what it is busy with. This is displayed, and not journaled.
Progress = Callable[[str, str], None]


@dataclass(frozen=True)
class Run:
    """What all the units of a run share."""

    source: PlanFile
    journal: Journal
    checkouts: Checkouts
    clock: Clock
    progress: Progress

    @property
    def start(self) -> events.RunStarted:
        assert self.journal.state.start
        return self.journal.state.start

    @property
    def branches(self) -> Branches:
        """Returns the repository's branches. The plan's rules ensure one wherever it is needed."""
        assert self.checkouts.branches
        return self.checkouts.branches


@dataclass
class UnitContext:
    """What the work on one unit is given: the run, the unit, and the unit's own clock."""

    run: Run
    unit: Unit
    clock: Clock
    # How many units draw on the run's budget at the same time.
    parallel_units: int = 1
    # The check under way, which a halt names.
    check: Check | None = None

    @property
    def state(self) -> UnitState:
        return self.run.journal.state.units[self.unit.name]

    def begin(self, check: Check | None, doing: str) -> None:
        """Notes which check is under way, and shows what the unit is doing."""
        self.check = check
        self.run.progress(self.unit.name, doing)

    def record(self, evidence: Evidence) -> bool:
        """Journals the evidence, and says whether it passed.

        A resumed run may repeat a check because the next needs what it builds. A pass that is
        already in the journal is not written again.
        """
        if not (evidence.passed and evidence.check in self.state.passed):
            self.run.journal.append(events.Checked(unit=self.unit.name, evidence=evidence))
        return evidence.passed

    def shell(self, tree: Path) -> Shell:
        return Shell(
            self.run.checkouts.sandbox, tree, self.clock, self.run.checkouts.hidden_from_models
        )

    def tries(self) -> Iterator[None]:
        """Yields at once, and again after each wait for a rate limit to lift."""
        yield
        for seconds in RATE_LIMIT_WAITS:
            self.run.progress(self.unit.name, f"rate-limited; waiting {seconds:g} s")
            self.clock.wait(seconds)
            yield

    def agent_options(
        self, permission: Permission, model: str | None, schema: Path | None
    ) -> AgentOptions:
        """Returns the options for an agent, with the dollars that it may still spend.

        Raises `OutOfBudget` if the unit or the run has reached a limit.
        """
        meta, dollars = self.run.source.plan.meta, []
        limits: dict[str, tuple[Unit | Meta, Cost, int]] = {
            "the unit": (self.unit, self.state.spent, 1),
            "the run": (meta, self.run.journal.state.spent, self.parallel_units),
        }
        for whose, (limit, spent, parallel_units) in limits.items():
            if (used := spent.dollars or 0) >= limit.max_dollars:
                raise OutOfBudget(
                    f"{whose} spent ${used:.2f} of max_dollars = {limit.max_dollars:g}"
                )
            if (tokens := spent.input_tokens + spent.output_tokens) >= limit.max_tokens:
                raise OutOfBudget(f"{whose} used {tokens:,} of max_tokens = {limit.max_tokens}")
            dollars.append((limit.max_dollars - used) / parallel_units)
        return AgentOptions(
            permission, min(dollars), self.run.checkouts.sandbox.isolation == "full", model, schema
        )

    def spawn(
        self,
        role: str,
        purpose: events.Purpose,
        agent: Agent,
        options: AgentOptions,
        prompt: str,
        tree: Path,
        on_message: Callable[[str], None] = lambda said: None,
    ) -> AgentResult:
        """Journals the start of an agent, runs it in `tree`, and returns how it ended."""
        self.clock.check()
        journal, checkouts = self.run.journal, self.run.checkouts
        journal.append(
            events.Spawned(
                unit=self.unit.name,
                role=role,
                adapter=agent,
                purpose=purpose,
                prompt_hash=digest(storable(prompt).encode()),
                isolation=checkouts.sandbox.isolation,
            )
        )
        log = journal.folder / "logs" / f"{self.unit.slug}.{self.state.spawns}.{purpose}.jsonl"
        started = Command.of(self.unit, self.run.source) if agent == "command" else agent
        call = AgentCall(started, options, prompt, tree, log, self.unit.idle_seconds, on_message)
        ending = run_agent(call, checkouts, self.clock)
        if ending.stop and (spent := ending.stream.cost.dollars or 0) >= options.dollars:
            stop = OutOfBudget(f"{call.name} stopped at ${spent:.2f}, its share of max_dollars")
            return AgentResult(ending.stream, ending.seconds, stop)
        return ending
