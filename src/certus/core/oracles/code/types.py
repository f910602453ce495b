"""Judges whether a change still passes its type checker, and keeps the types that it exports."""

from collections import Counter
from collections.abc import Iterator

from certus.core.change.excuses import Excuses, Kind
from certus.core.evidence.inspection import TypeCheck, TypeFault, TypeRun
from certus.core.oracles.code.differences import Declared
from certus.core.oracles.code.marks import approver_of, id_of
from certus.core.values import Value, counted, listed
from certus.core.verdict.claim import AGAIN, Approval, Difference, Finding, Judgement, Mark, Outcome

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
    failures = [each.failure for each in types.base if each.failure]
    if types.head and not failures:
        reason = f"`{types.head[0].command}` finds no new error"
        return Judgement(outcome=Outcome.PROVED, reason=reason, findings=tuple(findings))
    why = f"its checker fails on BASE: {failures[0]}" if failures else "it has no type checker"
    if not given.only_types:
        return Judgement(outcome=Outcome.PROVED, reason=f"its types were not checked, since {why}")
    return Judgement(
        outcome=Outcome.PARTIAL,
        reason=f"the types in {listed(given.only_types)} are unchecked, since {why}",
        next_step="review them by hand, or add typescript and a tsconfig.json",
        findings=tuple(Finding(kind="unchecked", subject=e, message=why) for e in given.only_types),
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
    breaks: list[str] = []
    findings: list[Finding] = []
    differences: list[Difference] = []
    for each in types.declarations:
        id, word = id_of(each.name, each.base, each.head), each.name.rpartition(".")[2]
        excuses = (given.excuses.find(kind, word) for kind in _NAMING)
        excuse = next(filter(None, excuses), None) if each.breaks else None
        approver = approver_of(id, given.approvals) if each.breaks and not excuse else None
        is_open = each.breaks and not (excuse or approver)
        mark: Mark = "approved" if approver else "unexplained" if is_open else "listed"
        breaks += [f"{each.name} {each.breaks}"] if is_open else []
        findings += [excuse.relied_on(each.name)] if excuse else []
        differences.append(
            Difference(
                id=id,
                mark=mark,
                by=approver or "",
                subject=each.name,
                call=f"the type of {each.name}",
                base=each.base,
                head=each.head,
                kind="interface",
                snippet=f"// See its declaration, which {each.path} exports.",
                written_in="javascript",
            )
        )
    outcome, next_step = Outcome.PROVED, None
    reason = f"{counted(len(differences), 'exported declaration')} changed"
    if not types.is_compared:
        reason = "the compiler could not describe its exports on both sides"
    if breaks:
        is_refactor = given.declared == "refactor"
        outcome = Outcome.REFUTED if is_refactor else Outcome.INCONCLUSIVE
        said = "it is declared a refactor" if is_refactor else "the intent does not say so"
        reason = f"among the exported types, {listed(breaks)}, and {said}"
        next_step = f"put it back, or name it in the commit message as a breaking change: {AGAIN}"
    return Judgement(
        outcome=outcome,
        reason=reason,
        next_step=next_step,
        findings=tuple(findings),
        differences=tuple(differences),
    )
