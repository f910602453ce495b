"""A plan: units of work, and what each must pass. The descriptions go into its JSON Schema."""

from collections.abc import Iterable
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import BeforeValidator, Field

from certus.core.values import Value

# A family is one maker's agent. Work is verified by the family that did not produce it.
Family = Literal["claude", "codex"]
FAMILIES: tuple[Family, ...] = ("claude", "codex")
# What does a unit's work: a family's CLI, or a program that the plan names.
Agent = Literal["claude", "codex", "command"]
Permission = Literal["accept-edits", "unrestricted", "read-only"]
Check = Literal[
    "red-first", "integrity", "oracle", "property", "held-out", "green", "certus",
    "adversarial", "judge", "peer-review",
]  # fmt: skip
# The ladder. A rung is a numbered check; lower ones are stronger, and are made first.
RUNGS: dict[Check, int] = {
    "oracle": 1, "property": 2, "held-out": 3, "adversarial": 4, "judge": 5, "peer-review": 6,
}  # fmt: skip
BY_COMMANDS: tuple[Check, ...] = ("oracle", "property", "held-out")
BY_MODELS: tuple[Check, ...] = ("adversarial", "judge", "peer-review")
# Added to a unit's name in the events about its merge.
INTEGRATION = "::integration"
# Holds checked work while its tests still fail. No unit's branch has a plus sign.
HELD_BRANCH = "constatar/+held"

# Text may not be blank, since a blank command would exit 0, and so pass.
Text = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", max_length=20_000)]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*[^\s\x00-\x1f][^\x00-\x1f]*$", max_length=100)]
Threshold = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Limit = Annotated[float, Field(gt=0, le=10**7, allow_inf_nan=False)]
Tokens = Annotated[int, Field(gt=0, le=10**12)]
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Verify(Value):
    """What the unit's work must pass. All that is declared must hold."""

    oracle: tuple[Text, ...] = Field(default=(), description="Rung 1: commands that must exit 0.")
    properties: tuple[Text, ...] = Field(
        default=(), alias="property", description="Rung 2: commands that must exit 0 on every run."
    )
    property_runs: int = Field(default=1, ge=1, le=100_000)
    held_out: tuple[Text, ...] = Field(
        default=(), description="Rung 3: commands that no agent is shown."
    )
    held_out_files: tuple[Text, ...] = Field(
        default=(), description="Files or folders for rung 3, copied in after the agent has ended."
    )
    hacking_gap_threshold: Threshold = 0.3
    certus: bool = Field(
        default=False, description="The commit must get an accepting certus verdict."
    )
    adversarial: bool = Field(default=False, description="Rung 4: a skeptic of the other family.")
    judge: bool = Field(
        default=False, description="Rung 5: a judge of the other family reads the diff."
    )
    judge_gap_threshold: Threshold = 0.3
    peer_review: bool = Field(default=False, description="Rung 6: a reviewer of the other family.")
    red_first: bool = Field(
        default=False, description="Tests must fail before the work and pass after."
    )
    tests_from: Name | None = Field(default=None, description="The unit that writes those tests.")
    red_first_cmds: tuple[Text, ...] = Field(default=(), description="The commands that run them.")
    protected_paths: tuple[Text, ...] = Field(
        default=(),
        description="Names or globs that the unit may not touch, besides tests and settings.",
    )
    test_list_cmd: Text | None = Field(
        default=None, description="Lists tests, which must all remain."
    )

    @property
    def checks(self) -> list[Check]:
        """Returns the checks that the work must pass, in the order in which they are made."""
        declared: dict[Check, object] = {
            "integrity": self.protected_paths or self.test_list_cmd,
            "oracle": self.oracle,
            "property": self.properties,
            "held-out": self.held_out,
            "green": self.red_first,
            "certus": self.certus,
            "adversarial": self.adversarial,
            "judge": self.judge,
            "peer-review": self.peer_review,
        }
        return [check for check, wanted in declared.items() if wanted]

    def among(self, checks: Iterable[Check]) -> list[Check]:
        """Returns those of `checks` that the unit declares."""
        return [check for check in checks if check in self.checks]


class Unit(Value):
    """One piece of work, for one agent."""

    name: Name
    role: Name = Field(
        default="executor", description="A label for the journal and the cost report."
    )
    adapter: Annotated[Agent, _ANY_CASE]
    command: tuple[Text, ...] = Field(
        default=(), description="For the adapter `command`: the program and its arguments."
    )
    writable: tuple[Text, ...] = Field(
        default=(), description="Folders that the command may write, besides its checkout."
    )
    verifier: Annotated[Family, _ANY_CASE] | None = Field(
        default=None, description="The CLI that checks the command's work. Default: claude."
    )
    model: Name | None = None
    prompt_file: Text = Field(description="The task. Its first line is the commit's subject.")
    permission: Annotated[Permission, _ANY_CASE] = "accept-edits"
    controlled: bool = Field(
        default=True, description="False tags the unit's surprises [uncontrolled]."
    )
    depends_on: tuple[Name, ...] = ()
    attempts: int = Field(default=1, ge=1, le=100)
    max_seconds: Limit = 3600
    idle_seconds: Limit = Field(default=900, description="How long an agent may print nothing.")
    max_dollars: Limit = 20
    max_tokens: Tokens = 50_000_000
    verify: Verify = Verify()

    @property
    def needs(self) -> list[str]:
        """Returns the names of the units that must be done before this one starts."""
        return [*self.depends_on, *filter(None, [self.verify.tests_from])]

    @property
    def agent_name(self) -> str:
        """Returns what messages call its agent."""
        return self.command[0].rpartition("/")[2] if self.command else self.adapter

    @property
    def verified_by(self) -> Family:
        """Returns the family that is asked about its work."""
        if self.adapter == "command":
            return self.verifier or "claude"
        return other_family(self.adapter)

    @property
    def slug(self) -> str:
        """Returns the name, escaped for use in a branch name or a file name."""
        slug = quote(self.name, safe="").replace("~", "%7E")
        odd_dots = ".." in slug or slug.startswith(".") or slug.endswith((".", ".lock"))
        return slug.replace(".", "%2E") if odd_dots else slug

    @property
    def branch(self) -> str:
        return f"constatar/{self.slug}"


class Meta(Value):
    name: Name
    version: Literal[1] = Field(default=1, description="Of this format.")
    repo: Text | None = Field(default=None, description="The git repository to work on.")
    max_seconds: Limit = 28_800
    max_dollars: Limit = 100
    max_tokens: Tokens = 250_000_000


class Plan(Value):
    meta: Meta
    units: tuple[Unit, ...] = Field(alias="unit", min_length=1, max_length=1000)

    @cached_property
    def named(self) -> dict[str, Unit]:
        return {unit.name: unit for unit in self.units}

    @cached_property
    def waves(self) -> list[list[Unit]]:
        """Groups the units into waves, each of which can run in parallel after those before it.

        Units keep the plan's order within a wave. Raises CycleError if dependencies form a cycle.
        """
        needs = {name: set(unit.needs) & self.named.keys() for name, unit in self.named.items()}
        depth: dict[str, int] = {}
        for name in TopologicalSorter(needs).static_order():
            depth[name] = max((depth[each] + 1 for each in needs[name]), default=0)
        waves: list[list[Unit]] = [[] for _ in range(max(depth.values()) + 1)]
        for unit in self.units:
            waves[depth[unit.name]].append(unit)
        if self.meta.repo:
            return waves
        # With no repository the units share one folder, so they run one at a time.
        return [[unit] for wave in waves for unit in wave]

    @cached_property
    def held_out(self) -> list[str]:
        return [command for unit in self.units for command in unit.verify.held_out]

    def held_out_in(self, text: str) -> list[str]:
        """Returns the held-out commands that occur in `text`, ignoring differences in spacing."""
        words = " ".join(text.split())
        return [each for each in self.held_out if " ".join(each.split()) in words]

    @property
    def families(self) -> list[Family]:
        """Returns the families that must be installed for the plan to run."""
        asked = {unit.verified_by for unit in self.units if unit.verify.among(BY_MODELS)}
        return [e for e in FAMILIES if e in asked or any(unit.adapter == e for unit in self.units)]


def plan_schema() -> dict[str, object]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Plan.model_json_schema(), "title": "constatar plan, version 1"}


def other_family(family: Family) -> Family:
    return "codex" if family == "claude" else "claude"


def title(check: str) -> str:
    """Returns a check's name for people, such as `rung 1 (oracle)`."""
    return next((f"rung {n} ({check})" for name, n in RUNGS.items() if name == check), check)
