"""Judges whether a change still passes its type checker, and keeps the types that it exports."""

from collections import Counter
from collections.abc import Iterator, Sequence

from certus.core.change.excuses import Excuses, Kind
from certus.core.evidence.inspection import TypeCheck, TypeFault, TypeRun
from certus.core.oracles.code.differences import Declared
from certus.core.oracles.code.interface import Breaks
from certus.core.values import Value, counted
from certus.core.verdict.claim import AGAIN, Approval, Difference, Finding, Judgement, Outcome

# The kinds of declaration in the intent that may name a changed type.
_NAMING: tuple[Kind, ...] = ("signature", "removal", "behaviour")


class Checking(Value):
    # The changed files in which only types changed, so that nothing else checks them.
    only_types: tuple[str, ...] = ()


class Declaring(Value):
    declared: Declared
    # The words of the intent that may name a changed declaration.
    excuses: Excuses = Excuses()
    approvals: tuple[Approval, ...] = ()


def type_checks(given: Checking, types: TypeCheck) -> Judgement:
    """Judges whether the checker reports an error on HEAD that it does not on BASE.

    A new error refutes if BASE has none, and is inconclusive among old ones. One in a test counts
    only if the project's own scripts hold its tests to a clean check.
    """
    findings: list[Finding] = []
    for base, head in zip(types.base, types.head, strict=False):
        if base.ran_out or head.ran_out:
            reason = f"`{head.command}` did not finish in time"
            next_step = f"give it a larger --budget: {AGAIN}"
            return Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=next_step)
        if head.failure and not base.failure:
            reason = f"its types are checked on BASE, and on HEAD the checker fails: {head.failure}"
            return Judgement(outcome=Outcome.INCONCLUSIVE, reason=reason, next_step=head.command)
        is_clean = not (base.errors or base.failure)
        new = [] if base.failure else list(_new_errors(base, head))
        counting = [e for e in new if not e.is_in_a_test or (is_clean and types.is_scripted)]
        if counting:
            return Judgement(
                outcome=Outcome.REFUTED if is_clean else Outcome.INCONCLUSIVE,
                reason=f"{counted(len(counting), 'new type error')}: {_told(counting[0])}",
                next_step=head.command,
            )
        findings += (Finding(kind="type-error", subject=e.path, message=e.message) for e in new[:3])
    if failed := next((each for each in types.base if each.failure), None):
        why = f"its checker fails on BASE too: {failed.failure}"
        return _unchecked([failed.command], why, f"make this work: {failed.command}")
    if types.head:
        reason = f"`{types.head[0].command}` finds no new error"
        return Judgement(outcome=Outcome.PROVED, reason=reason, findings=tuple(findings))
    if not given.only_types:
        return Judgement(outcome=Outcome.PROVED, reason="it has no type checker to run")
    next_step = "review them by hand, or add typescript and a tsconfig.json"
    return _unchecked(given.only_types, "it has no type checker", next_step)


def _unchecked(subjects: Sequence[str], why: str, next_step: str) -> Judgement:
    return Judgement(
        outcome=Outcome.PARTIAL,
        reason=f"its types are unchecked, since {why}",
        next_step=next_step,
        findings=tuple(Finding(kind="unchecked", subject=each, message=why) for each in subjects),
    )


def _new_errors(base: TypeRun, head: TypeRun) -> Iterator[TypeFault]:
    """Yields the errors that only HEAD has.

    Lines move, and messages quote types that may have changed, so errors are counted by their file
    and their code.
    """

    def key(error: TypeFault) -> tuple[str, str]:
        return error.path, error.message.partition(":")[0]

    old, messages = Counter(map(key, base.errors)), {each.message for each in base.errors}
    for each in sorted(head.errors, key=lambda error: error.message not in messages):
        old[key(each)] -= 1
        if old[key(each)] < 0:
            yield each


def _told(error: TypeFault) -> str:
    return f"{error.path}:{error.line}: {error.message}" if error.path else error.message


def same_declarations(given: Declaring, types: TypeCheck) -> Judgement:
    """Judges whether code that checked against BASE's exported types still does against HEAD's.

    As with a signature, a break must be named in the intent or approved by a reviewer.
    """
    breaks = Breaks(given.approvals)
    findings: list[Finding] = []
    for each in types.declarations:
        word = each.name.rpartition(".")[2]
        excuses = (given.excuses.find(kind, word) for kind in _NAMING)
        excuse = next(filter(None, excuses), None) if each.breaks else None
        findings += [excuse.relied_on(each.name)] if excuse else []
        breaks.add(
            Difference(
                subject=each.name,
                call=f"the type of {each.name}",
                base=each.base,
                head=each.head,
                kind="interface",
                snippet=f"// See its declaration, which {each.path} exports.",
                written_in="javascript",
            ),
            [f"the exported {each.name} {each.breaks}"] if each.breaks and not excuse else [],
        )
    judgement = breaks.judged(
        given.declared,
        kept=f"{counted(len(types.declarations), 'exported declaration')} changed",
        remedy="name it in the commit message as a breaking change",
        findings=findings,
    )
    if judgement.outcome is not Outcome.PROVED or not types.undescribed:
        return judgement
    why = "the compiler could not describe its exports"
    unchecked = _unchecked(types.undescribed, why, "review the exported types by hand")
    return unchecked.model_copy(
        update={"differences": judgement.differences, "findings": (*findings, *unchecked.findings)}
    )
