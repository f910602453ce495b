"""Decides whether an old test that fails on HEAD is one the change rightly updates or removes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from certus.core.change.excuses import Excuses
from certus.core.change.spans import Span
from certus.core.evidence.test_runs import Outcomes, Red, TestRun, Trace, Why, function_of
from certus.core.oracles.code.marks import approver_of, id_of
from certus.core.values import Value, listed
from certus.core.verdict.claim import Approval, Difference, Finding

# Strings, numbers, constants, `not` and whitespace: what differs when only an expectation is
# edited.
_LITERAL = re.compile(r"""(["'])(?:\\.|(?!\1).)*\1|\b\d[\w.]*|\b(?:True|False|None|not)\b|\s+""")
# A memory address differs between runs, so it must not be part of a difference's id.
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{4,}")
LOST = "is a case that HEAD no longer yields"
# The one doubt that naming a function in the intent can lift.
UNNAMED = "is rewritten to expect another result, and the intent does not name"


class Removals(Value):
    """Lists the names that BASE has and HEAD lacks."""

    declared: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    # Edited or deleted test functions that seem to be of something else that went, such as a
    # setting. Each has the rest of a sentence that says what.
    gone_with: dict[str, str] = Field(default_factory=dict)


class Rewrites(Value):
    """Holds the grounds on which a change may rewrite what an old test expects."""

    # The intent's clauses that declare a change in the behaviour of what they name.
    excuses: Excuses = Excuses()
    # The changed functions and constants, each with its changed statements.
    code: dict[str, tuple[Span, ...]] = Field(default_factory=dict)
    # The changed data files, each with the name that it goes by.
    data: dict[str, str] = Field(default_factory=dict)
    # A test that spells the version number out must follow it, whatever the intent says.
    bumps_version: bool = False
    approvals: tuple[Approval, ...] = ()

    def names_behind(self, red: Red, trace: Trace, covered: bool) -> list[str]:
        """Returns the names by which the intent could declare this test's new result.

        They are the function that it called, and the changed code and data that it ran or read.
        """
        words = set(re.findall(r"\w+", red.statement))
        return [
            *(call.partition("(")[0] for call in trace.failing_call if not call.startswith("__")),
            *(
                name
                for name, spans in self.code.items()
                if name in words
                or not covered
                or any(s.reached([trace]) or (s.on_import and s.path in trace.files) for s in spans)
            ),
            *(name for path, name in self.data.items() if path in trace.files),
        ]


@dataclass(frozen=True)
class Ruling:
    """Says what a broken old test means. With neither an excuse nor a doubt, it refutes."""

    excuse: Finding | None = None
    doubt: str | None = None
    # The words of the intent that the excuse rests on.
    declared: Finding | None = None
    # The rewritten expectation, if it needs a reviewer's approval.
    difference: Difference | None = None


class BrokenTests:
    """Rules on each old test that passes on BASE and not on HEAD."""

    def __init__(
        self,
        removals: Removals,
        rewrites: Rewrites | None,
        head: TestRun,
        control: TestRun,
        covered: bool,
    ) -> None:
        self._removals, self._rewrites, self._covered = removals, rewrites, covered
        self._head = head
        self._still_fails = {function_of(test) for test in head.failed}
        self._green = {function_of(test) for test in head.passed}
        before = Outcomes(control, head.collected)
        # Any test that is green on HEAD and red on BASE may be the new version of an old one.
        self._updates = [
            (test, red, before.trace(test)) for test in head.passed if (red := before.red(test))
        ]

    def rule(self, test: str, red: Red | None, trace: Trace) -> Ruling:
        """Rules on one old test. `red` is how it fails on HEAD, or None if it is not there."""
        if function_of(test) in self._still_fails:
            return Ruling()
        if red is None:
            # A doctest disappears along with the function that it documents.
            return self._rule_on_removal(test, {test.rpartition(".")[2]}) or Ruling()
        if red.why is Why.MISSING and (
            ruling := self._rule_on_removal(test, set(re.findall(r"\w+", red.error)))
        ):
            return ruling
        ruling = self._rule_on_update(test, red, trace)
        went = self._removals.gone_with.get(function_of(test))
        if went and self._rewrites and not (ruling.excuse or ruling.difference):
            # No run shows that this is why it fails, so it takes a reviewer to excuse it.
            return self._rule_by_approval(test, red, red, went, self._rewrites.approvals)
        return ruling

    def for_lost_case(self, test: str) -> Ruling:
        """Rules on a test case that was made from the product's data, and that HEAD lacks."""
        words = set(re.findall(r"\w+", test.partition("[")[2]))
        if ruling := self._rule_on_removal(test, words):
            return ruling
        id = id_of(test, LOST)
        by = approver_of(id, self._rewrites.approvals) if self._rewrites else None
        difference = _expectation(id, by, test, LOST, "")
        if not by:
            return Ruling(doubt=LOST, difference=difference)
        approved = Finding(kind="changed-expectation", subject=test, message=f"{LOST}; {by} agrees")
        return Ruling(excuse=approved, difference=difference)

    def for_untried_version(self, test: str, red: Red, passes_in_suite: bool) -> Ruling:
        """Rules on an edited test that passes only after others, and so cannot be tried alone."""
        if passes_in_suite and self._follows_the_version(red):
            message = f"fails on HEAD ({red.error}); its new version expects the new version number"
            return Ruling(excuse=Finding(kind="changed-expectation", subject=test, message=message))
        doubt = f"fails on HEAD ({red.error}), and its new version needs other tests to run first"
        approvals = self._rewrites.approvals if self._rewrites else ()
        return self._rule_by_approval(test, red, self._head.reds[test], doubt, approvals)

    def _follows_the_version(self, red: Red) -> bool:
        """Says whether a test failed on the version number, and the change gives a new one."""
        is_bumped = self._rewrites is not None and self._rewrites.bumps_version
        return is_bumped and "version" in red.statement.lower()

    def _rule_on_removal(self, test: str, words: set[str]) -> Ruling | None:
        """Rules on a test if `words` include a removed name, or else returns None."""
        if names := words & set(self._removals.declared):
            message = f"tested {min(names)}, which the change says that it removes"
            return Ruling(excuse=Finding(kind="removed-test", subject=test, message=message))
        if names := words & set(self._removals.private):
            if function_of(test) not in self._green:
                return Ruling(doubt=f"tested {min(names)}, and the intent does not say it went")
            message = f"used the private name {min(names)}; its new version passes without it"
            return Ruling(excuse=Finding(kind="changed-test", subject=test, message=message))
        return None

    def _rule_on_update(self, test: str, red: Red, trace: Trace) -> Ruling:
        """Rules on a test by looking for a new version of it, which fails on BASE at that call."""
        doubt, edited = None, red
        for update, new_red, new_trace in self._updates:
            same_test = function_of(update) == function_of(test)
            if trace.failing_call:
                same_call = trace.failing_call == new_trace.failing_call
            else:
                # It made no traced call, as when it reads a constant or runs a subprocess. So
                # compare the statements that failed.
                same_call = (
                    same_test
                    and not new_trace.failing_call
                    and (self._covered or bool(red.statement))
                    and _LITERAL.sub("", red.statement) == _LITERAL.sub("", new_red.statement)
                )
            if same_call and new_red.why in (Why.ASSERTION, Why.EXCEPTION):
                call = " then ".join(trace.failing_call) or red.statement
                version = "its new version" if update == test else update
                message = f"fails on HEAD ({red.error}); {version} expects otherwise of {call}"
                return self._rule_on_new_expectation(test, red, new_red, trace, message)
            edited = new_red if same_test else edited
            if same_test and new_red.why is Why.MISSING and red.why is not Why.ASSERTION:
                doubt = f"used an interface that HEAD changed ({red.error})"
            elif same_test and not self._covered:
                doubt = "fails on HEAD, and its new version may or may not make the same call"
            elif same_test and trace.failing_call:
                made = self._head.traces.get(update, Trace()).calls
                if all(call in made for call in trace.failing_call):
                    call = trace.failing_call[0]
                    doubt = f"fails on HEAD at {call}; its new version fails on BASE elsewhere"
        if doubt and self._rewrites:
            return self._rule_by_approval(test, red, edited, doubt, self._rewrites.approvals)
        return Ruling(doubt=doubt)

    def _rule_on_new_expectation(
        self, test: str, red: Red, new_red: Red, trace: Trace, message: str
    ) -> Ruling:
        """Rules on a test whose new version expects another result of the same call.

        It is excused if the intent declares the change, or a reviewer approves it.
        """
        changed = Finding(kind="changed-expectation", subject=test, message=message)
        rewrites = self._rewrites
        if rewrites is None or self._follows_the_version(red):
            return Ruling(excuse=changed)
        names = rewrites.names_behind(red, trace, self._covered)
        for name in names:
            if excuse := rewrites.excuses.find("behaviour", name):
                return Ruling(excuse=changed, declared=excuse.relied_on(name))
        what = listed(dict.fromkeys(names)) or "what it tests"
        doubt = f"{UNNAMED} {what}"
        return self._rule_by_approval(test, red, new_red, doubt, rewrites.approvals)

    @staticmethod
    def _rule_by_approval(
        test: str, red: Red, new_red: Red, doubt: str, approvals: Sequence[Approval]
    ) -> Ruling:
        """Lists a rewritten test as a difference, and excuses it only if that is approved."""
        # Between them, the two errors hold the old and the new expectation and both results.
        on_head, on_base = (_ADDRESS.sub("0x…", each.error) for each in (red, new_red))
        id = id_of(test, red.statement, on_head, new_red.statement, on_base)
        by = approver_of(id, approvals)
        snippet = f"# was: {_one_line(red.statement)}\n# is now: {_one_line(new_red.statement)}"
        difference = _expectation(id, by, test, f"fails until it is edited: {on_head}", snippet)
        if not by:
            return Ruling(doubt=doubt, difference=difference)
        message = f"fails on HEAD ({red.error}); {by} approved its new version"
        changed = Finding(kind="changed-expectation", subject=test, message=message)
        return Ruling(excuse=changed, difference=difference)


def _expectation(id: str, approver: str | None, test: str, head: str, snippet: str) -> Difference:
    """Returns the difference that an old test passes on BASE alone."""
    return Difference(
        id=id,
        mark="approved" if approver else "unexplained",
        by=approver or "",
        subject=function_of(test),
        call=test,
        base="passes",
        head=head,
        kind="expectation",
        snippet=snippet,
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())
