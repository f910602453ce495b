"""Run tests as plain programs on both twins, without a test runner."""

from certus.capabilities.context import Context
from certus.core.evidence.search import Check, Seed, Subject
from certus.core.evidence.test_checks import Replays
from certus.core.evidence.test_runs import function_of
from certus.core.plans.plan import Signature
from certus.core.values import Value
from certus.search.attacks.replay import replay
from certus.search.changed_lines import Reach


class Inputs(Value):
    subjects: tuple[Subject, ...] = ()
    tests: tuple[str, ...]
    most: int
    checks: tuple[Check, ...] = ()
    seeds: tuple[Seed, ...] = ()


SIGNATURE = Signature(
    inputs=Inputs,
    evidence=Replays,
    yields=frozenset({"replays"}),
    effects=frozenset({"run-code", "write-twin", "loopback"}),
    seconds=0.3,
    on_both=True,
)


def run(inputs: Inputs, context: Context) -> Replays:
    checks = [each for each in inputs.checks if each.test in inputs.tests][: inputs.most]
    if not checks:
        return Replays()
    reach, syntax = Reach(inputs.subjects, ()), context.replayable().syntax(())
    # The workers get no seeds, since they would load the seeds' imports, which may include a
    # runner.
    with context.workers(("base", "head", "base"), reach, ()) as workers:
        workers.refresh(with_other=False)
        replayed = []
        for check in checks:
            own = (each for each in inputs.seeds if each.source == function_of(check.test))
            seeds = [each for each in own if not each.is_whole_test]
            replayed.append(replay(workers, syntax, reach, check, seeds))
    return Replays(tests=tuple(replayed))
