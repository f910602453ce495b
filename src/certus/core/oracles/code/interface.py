"""Judges whether a change breaks the public interface: its names, and their parameters."""

from collections.abc import Iterator, Sequence

from certus.core.evidence.test_runs import Loaded, Parameter
from certus.core.oracles.code.differences import Declared
from certus.core.oracles.code.marks import approver_of, id_of
from certus.core.values import Value, listed
from certus.core.verdict.claim import AGAIN, Approval, Difference, Finding, Judgement, Mark, Outcome

_BY_POSITION = ("positional_only", "positional_or_keyword")
_BY_NAME = ("positional_or_keyword", "keyword_only")
_STARS = {"var_positional": "*", "var_keyword": "**"}


class Parameters(Value):
    # The names to check: those that HEAD's source no longer defines, and those whose parameters may
    # have changed.
    names: tuple[str, ...]
    # The names that HEAD's source defines. If their module will not load, another claim says so.
    defined: tuple[str, ...] = ()
    # The functions and parameters whose change the intent declares.
    excused: tuple[str, ...]
    # For each of those, the words that declare it.
    declarations: tuple[Finding, ...] = ()
    declared: Declared
    approvals: tuple[Approval, ...] = ()


class Breaks:
    """Gathers the changes to an interface, and judges those that would break its users."""

    def __init__(self, approvals: Sequence[Approval]) -> None:
        self._approvals = approvals
        self._unexplained: list[str] = []
        self.differences: list[Difference] = []

    def add(self, difference: Difference, undeclared: Sequence[str]) -> None:
        """Marks and lists a change. `undeclared` says what it breaks that the intent leaves out."""
        id = id_of(difference.subject, difference.base, difference.head)
        approver = approver_of(id, self._approvals) if undeclared else None
        mark: Mark = "approved" if approver else "unexplained" if undeclared else "listed"
        self._unexplained += () if approver else undeclared
        update = {"id": id, "mark": mark, "by": approver or ""}
        self.differences.append(difference.model_copy(update=update))

    def judged(
        self, declared: Declared, kept: str, remedy: str, findings: Sequence[Finding]
    ) -> Judgement:
        """Returns the judgement. `kept` is its reason if nothing breaks, and `remedy` a way out."""
        outcome, reason, breaks = Outcome.PROVED, kept, listed(self._unexplained)
        if self._unexplained and declared == "refactor":
            outcome, reason = Outcome.REFUTED, f"it is declared a refactor, but {breaks}"
        elif self._unexplained:
            outcome, reason = Outcome.INCONCLUSIVE, f"{breaks}, and the intent does not say so"
        return Judgement(
            outcome=outcome,
            reason=reason,
            next_step=f"put it back, or {remedy}: {AGAIN}" if self._unexplained else None,
            findings=tuple(findings),
            differences=tuple(self.differences),
        )


def same_interface(given: Parameters, base: Loaded, head: Loaded) -> Judgement:
    """Judges whether every call that BASE's public interface accepted can still be made.

    A break must be declared in the intent or approved by a reviewer. Any other refutes a refactor,
    and makes another kind of change inconclusive.
    """
    breaks = Breaks(given.approvals)
    findings: list[Finding] = []
    for name in given.names:
        before, after = base.signatures.get(name), head.signatures.get(name)
        undeclared: list[str] = []
        # A name that looks gone may now be inherited, or imported with a star.
        is_unknown = name in given.defined and name not in head.absent
        if name not in {*head.present, *base.absent} and not is_unknown:
            undeclared.append(f"{name} is gone")
            sides = "it is there", "it is gone"
        elif before is not None and after is not None:
            changes = list(_parameter_changes(before, after, given.declared))
            if not changes:
                continue
            for parameter, what, breaking in changes:
                if breaking and not {parameter, name} & set(given.excused):
                    undeclared.append(f"in {name}, {parameter} {what}")
                else:
                    findings.append(
                        Finding(kind="interface", subject=name, message=f"{parameter} {what}")
                    )
                    declarations = (
                        each for each in given.declarations if each.subject in (parameter, name)
                    )
                    findings += declarations if breaking else ()
            sides = _signature_text(before), _signature_text(after)
        else:
            continue
        difference = Difference(
            subject=name,
            call=name,
            base=sides[0],
            head=sides[1],
            kind="interface",
            snippet=head.snippets.get(name, ""),
        )
        breaks.add(difference, undeclared)
    kept = "every old call can still be made"
    if breaks.differences:
        kept = "no old call is refused unless the intent or a reviewer says so"
    remedy = "say what is removed, moved or now required"
    return breaks.judged(given.declared, kept, remedy, findings)


def _parameter_changes(
    before: Sequence[Parameter], after: Sequence[Parameter], declared: Declared
) -> Iterator[tuple[str, str, bool]]:
    """Yields each changed parameter's name, what became of it, and whether to declare that."""
    kinds = {each.kind for each in after}
    by_name = {each.name: each for each in after if each.kind in _BY_NAME}
    by_position = [each for each in after if each.kind in _BY_POSITION]
    matched = set()
    for position, old in enumerate(before):
        same_position = by_position[position] if position < len(by_position) else None
        is_private = old.name.startswith("_")
        new = same_position if old.kind == "positional_only" else by_name.get(old.name)
        if is_private and new is None and old.kind == "positional_or_keyword":
            new = same_position
        if old.kind in _STARS:
            if old.kind not in kinds:
                # `*args` or `**kwargs` may have been replaced by explicit parameters, so this is a
                # break only if there are now fewer.
                yield old.name, "is gone", len(after) < len(before)
        elif new is None:
            if not is_private:
                yield old.name, "is gone", True
        else:
            matched.add(new.name)
            if is_private:
                continue
            if old.kind in _BY_POSITION and new is not same_position:
                yield old.name, "has moved" if new in by_position else "is now keyword-only", True
            if old.default is not None and new.default is None:
                yield old.name, "is now required", True
            elif old.default is not None and old.default != new.default:
                # `None` or a sentinel may stand for the old default, which the search would show.
                certain = old.plain and new.plain and declared != "change"
                yield old.name, f"defaults to {new.default}, not {old.default}", certain
    passed_through = any(each.kind in _STARS for each in before)
    for new in after:
        if new.default is None and new.kind not in _STARS and new.name not in matched:
            yield new.name, "is new and required", not passed_through


def _signature_text(parameters: Sequence[Parameter]) -> str:
    """Writes parameters as they would stand in a `def`, such as `(a, /, b=1, *, c)`."""
    words, kinds = [], [each.kind for each in parameters]
    for position, each in enumerate(parameters):
        if each.kind == "keyword_only" and not {each.kind, "var_positional"} & {*kinds[:position]}:
            words.append("*")
        default = "" if each.default is None else f"={each.default}"
        words.append(f"{_STARS.get(each.kind, '')}{each.name}{default}")
        if each.kind == "positional_only" and each.kind not in kinds[position + 1 :]:
            words.append("/")
    return f"({', '.join(words)})"
