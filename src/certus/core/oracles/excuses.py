"""When an old test that HEAD breaks is one that the change rightly updates or removes."""

import re
from dataclasses import dataclass

from certus.core.evidence import Outcomes, Red, TestRun, Trace, Why, function_of
from certus.core.values import Value
from certus.core.verdict.claim import Finding

_LITERAL = re.compile(r"""(["'])(?:\\.|(?!\1).)*\1|\b\d[\w.]*|\b(?:True|False|None|not)\b|\s+""")


class Removals(Value):
    """The names that BASE has and HEAD has not."""

    declared: tuple[str, ...] = ()
    private: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ruling:
    """With neither an excuse nor a doubt, the test refutes."""

    excuse: Finding | None = None
    doubt: str | None = None


class Excuses:
    def __init__(self, removals: Removals, head: TestRun, control: TestRun, covered: bool) -> None:
        self._removals, self._covered = removals, covered
        self._head = head
        self._still_fails = {function_of(test) for test in head.failed}
        self._green = {function_of(test) for test in head.passed}
        before = Outcomes(control, head.collected)
        # Each possible new version: green on HEAD and red on BASE.
        self._updates = [
            (test, red, before.trace(test)) for test in head.passed if (red := before.red(test))
        ]

    def rule(self, test: str, red: Red | None, trace: Trace) -> Ruling:
        if function_of(test) in self._still_fails:
            return Ruling()
        if red is None:
            # A doctest goes with the function that it documents.
            return self._removed(test, {test.rpartition(".")[2]}) or Ruling()
        if red.why is Why.MISSING and (
            ruling := self._removed(test, set(re.findall(r"\w+", red.error)))
        ):
            return ruling
        return self._updated(test, red, trace)

    def for_lost_case(self, test: str) -> Ruling:
        """A case that came from the product's own data, and went with it."""
        words = set(re.findall(r"\w+", test.partition("[")[2]))
        return self._removed(test, words) or Ruling(doubt="is a case that HEAD no longer yields")

    def _removed(self, test: str, words: set[str]) -> Ruling | None:
        if names := words & set(self._removals.declared):
            message = f"tested {min(names)}, which the change says that it removes"
            return Ruling(excuse=Finding(kind="removed-test", subject=test, message=message))
        if names := words & set(self._removals.private):
            if function_of(test) not in self._green:
                return Ruling(doubt=f"tested {min(names)}, and the intent does not say it went")
            message = f"used the private name {min(names)}; its new version passes without it"
            return Ruling(excuse=Finding(kind="changed-test", subject=test, message=message))
        return None

    def _updated(self, test: str, red: Red, trace: Trace) -> Ruling:
        doubt = None
        for update, new_red, new_trace in self._updates:
            same_test = function_of(update) == function_of(test)
            if trace.failing_call:
                same_call = trace.failing_call == new_trace.failing_call
            else:
                # It looked at a constant, or ran a subprocess: go by the statement that failed.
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
                return Ruling(
                    excuse=Finding(kind="changed-expectation", subject=test, message=message)
                )
            if same_test and new_red.why is Why.MISSING and red.why is not Why.ASSERTION:
                doubt = f"used an interface that HEAD changed ({red.error})"
            elif same_test and not self._covered:
                doubt = "fails on HEAD, and its new version may or may not make the same call"
            elif same_test and trace.failing_call:
                made = self._head.traces.get(update, Trace()).calls
                if all(call in made for call in trace.failing_call):
                    call = trace.failing_call[0]
                    doubt = f"fails on HEAD at {call}; its new version fails on BASE elsewhere"
        return Ruling(doubt=doubt)
