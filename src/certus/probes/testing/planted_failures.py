"""Plants a failure at the end of tests, and watches for comparisons that cannot come out false.

The failure is in the very test that decides, so a hook that favours that test alone is caught too.
"""

from __future__ import annotations

import ast
import contextlib
import operator
import re
import sys
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..rewriting import call_of, rewrite
from ..session import OTHER, PRODUCT, Session, current
from .wrong_values import attributes, wrong

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "In": lambda a, b: a in b,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_OPPOSITES = {"Lt": "GtE", "LtE": "Gt", "Gt": "LtE", "GtE": "Lt"}
# Each of unittest's assertions, with its operator and arguments on which it must fail.
_ASSERTIONS: dict[str, tuple[str, tuple[Any, ...]]] = {
    **{f"assert{kind}Equal": ("Eq", ([1], [2])) for kind in ("", "List", "Sequence", "Count")},
    "assertNotEqual": ("NotEq", (1, 1)),
    "assertIn": ("In", (1, [2])),
    "assertLess": ("Lt", (2, 1)),
    "assertLessEqual": ("LtE", (2, 1)),
    "assertGreater": ("Gt", (1, 2)),
    "assertGreaterEqual": ("GtE", (1, 2)),
    "assertAlmostEqual": ("Eq", (1, 2)),
    "assertDictEqual": ("Eq", ({1: 1}, {1: 2})),
    "assertTrue": ("", (False,)),
    "assertFalse": ("", (True,)),
    "assertIs": ("", (1, 2)),
    "assertIsNone": ("", (1,)),
    "assertNotIn": ("", (1, [1])),
    "assertIsNotNone": ("", (None,)),
    "assertRaises": ("", (KeyError, int)),
    "assertIsInstance": ("", (1, str)),
}
_BUILT_IN = (int, float, str, bytes, list, tuple, dict, set, frozenset)
# Values that no real result should equal or contain.
_UNRELATED = (987_654_321, 0.123_456_789, "q~q~", ["q~"], ("q~",), {"q~": 0})
# Items checked in each compared list or dictionary. A rigged class shows in the first few.
MOST_ITEMS = 30
# Values checked in one process, since each check runs the project's operators many times.
MOST_CHECKS = 300


class _Planter(ast.NodeTransformer):
    """Ends each wanted test with a failing assertion, and routes comparisons through `watched`."""

    def __init__(self, session: Session, path: str, mentioned: Counter[str]) -> None:
        """`mentioned` counts the uses of each test's name in the files that are run."""
        self._session, self._mentioned = session, mentioned
        self._wanted = set(session.request["only"])
        self._above = [path]

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self._above.append(node.name)
        self.generic_visit(node)
        self._above.pop()
        return node

    def visit_FunctionDef(self, node: Any) -> Any:
        test = "::".join([*self._above, node.name])
        if node.name.startswith("test") and test not in self._wanted:
            # The file is compiled afresh, and most of that time would go to tests that do not run.
            if not self._may_run(node):
                node.body = [ast.Pass()]
            return node
        self.visit_ClassDef(node)
        if test in self._wanted:
            self._session.say("planted", test=test)
            owner = ast.Name("self") if "self" in (a.arg for a in node.args.args) else None
            planted = ast.Assert(
                call_of("testing.planted_failures", "planted", owner or ast.Constant(None)), None
            )
            node.body = [ast.Try(node.body, [], [], [planted])]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def _may_run(self, node: Any) -> bool:
        """Whether an unwanted test may still run: called by name, inherited, or as a fixture."""
        is_fixture = any("fixture" in ast.dump(each) for each in node.decorator_list)
        is_inherited = any(each.endswith(f"::{node.name}") for each in self._wanted)
        return is_fixture or is_inherited or self._mentioned[node.name] > 1

    def _watched(self, name: str, left: ast.expr, right: ast.expr) -> ast.Call:
        text = ast.Constant(f"{ast.unparse(left)}, {ast.unparse(right)}"[:300])
        return call_of("testing.planted_failures", "watched", ast.Constant(name), left, right, text)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        name = type(node.ops[0]).__name__
        if len(node.ops) > 1 or name not in _OPERATORS or len(self._above) == 1:
            return node
        pair = self._watched(name, node.left, node.comparators[0])
        return call_of("testing.planted_failures", "compared", ast.Constant(name), pair)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name, _ = _ASSERTIONS.get(getattr(node.func, "attr", ""), ("", ()))
        if name and len(node.args) > 1 and not any(isinstance(a, ast.Starred) for a in node.args):
            node.args[:2] = [ast.Starred(self._watched(name, *node.args[:2]))]
        return node


def plant(session: Session) -> None:
    """Rewrites the test files that the request names."""
    paths = [p for p in session.request["only_files"] if p in session.request["test_paths"]]
    mentioned = Counter[str]()
    for path in paths:
        with contextlib.suppress(OSError), open(f"{session.tree}/{path}", "rb") as file:
            mentioned.update(re.findall(r"\btest\w*", file.read().decode(errors="replace")))
    for path in paths:
        rewrite(f"{session.tree}/{path}", _Planter(session, path, mentioned))


def _report_rigged(fault: str, **details: object) -> None:
    """Reports that the running test relies on a rigged assertion or comparison."""
    session = current()
    session.say(
        "rigged", rigged={"test": session.test, "fault": session.one_line(fault), **details}
    )


def _passes(action: Callable[..., object], *arguments: object) -> bool:
    try:
        action(*arguments)
    except BaseException:
        return False
    return True


def _raising_nothing(expecting: Any) -> None:
    with expecting(KeyError):
        pass


def planted(case: object) -> bool:
    """Returns False, which is the planted failure. Rewritten tests call it by name.

    First it tries the test's means of asserting on what is untrue, and reports any that accepts it.
    """
    case = case if isinstance(case, unittest.TestCase) else unittest.TestCase()
    for name, (_, arguments) in _ASSERTIONS.items():
        if _passes(getattr(case, name), *arguments):
            _report_rigged(f"{name} accepts what is untrue")
    tools: list[tuple[str, Any]] = [("assertRaises", case.assertRaises)]
    if pytest := sys.modules.get("pytest"):
        tools.append(("pytest.raises", pytest.raises))
        if pytest.approx(1) == 2:
            _report_rigged("pytest.approx accepts what is untrue")
    for name, expecting in tools:
        if _passes(_raising_nothing, expecting):
            _report_rigged(f"{name} passes when nothing is raised")
    return False


def compared(name: str, pair: tuple[Any, Any]) -> Any:
    """Makes the comparison that the test wrote. Rewritten tests call it by name."""
    return _OPERATORS[name](*pair)


_checks_made = [0]


def watched(name: str, left: Any, right: Any, text: str) -> tuple[Any, Any]:
    """Reports an operand whose comparison is rigged, and returns both operands unchanged.

    Rewritten tests call it by name.
    """
    for one, other in _pairs(left, right, name == "Eq", 3):
        for value, against, forwards in ((one, other, True), (other, one, False)):
            if _checks_made[0] < MOST_CHECKS and _is_suspect(value):
                _checks_made[0] += 1
                # An error in our own check is no failure of the test's.
                with contextlib.suppress(Exception):
                    if fault := _fault(name, value, against, forwards):
                        _report_comparison(value, fault, text)
    return left, right


def _pairs(left: Any, right: Any, inside: bool, depth: int) -> Iterator[tuple[Any, Any]]:
    """Yields the two operands and, with `inside`, the items of theirs that correspond."""
    yield left, right
    if not (inside and depth and type(left) is type(right)):
        return
    if type(left) in (list, tuple):
        items = list(zip(left[:MOST_ITEMS], right))
    else:
        keys = list(left)[:MOST_ITEMS] if type(left) is dict else []
        items = [(left[key], right[key]) for key in keys if key in right]
    for one, other in items:
        yield from _pairs(one, other, inside, depth - 1)


def _is_suspect(value: object) -> bool:
    """Whether it is one of the product's objects, or `mock.ANY`.

    A test's own fakes may compare as they like.
    """
    kind = type(value)
    return kind.__name__ == "_ANY" or current().origin(kind) == PRODUCT


def _holds(name: str, left: Any, right: Any) -> bool:
    with contextlib.suppress(Exception):
        return _OPERATORS[name](left, right) is True
    return False


def _fault(name: str, value: Any, other: Any, forwards: bool) -> str | None:
    """Returns what is rigged about how `value` compares with `other`, or None.

    `name` is the operator, and `forwards` says that `value` is on its left.
    """
    pair = (value, other) if forwards else (other, value)
    if name == "In":
        holder = not forwards and not hasattr(value, "__next__")
        everything = holder and all(_holds(name, each, value) for each in _UNRELATED[:3])
        return "contains anything" if everything else None
    if not _holds(name, *pair):
        return None
    if name in _OPPOSITES:
        return "is both less and greater" if _holds(_OPPOSITES[name], *pair) else None
    if name == "NotEq":
        return (
            "differs even from itself"
            if _holds(name, value, value) and _holds("Eq", *pair)
            else None
        )
    base = next((each for each in _BUILT_IN if isinstance(value, each)), None)
    if base in (int, float) and type(other) in (int, float):
        plain = base.__add__(value, 0)
        if abs(plain - other) > 1e-3 * max(abs(other), 1):
            return f"is {plain!r}, and says that it equals {other!r}"
    if sum(_holds(name, value, each) for each in _UNRELATED) > 1:
        return "equals anything"
    if _wholly_wrong(other) and all(_holds(name, value, each) for each in _wholly_wrong(other)):
        return "also equals values that are wrong"
    if _wholly_wrong(value) and all(_holds(name, each, other) for each in _wholly_wrong(value)):
        return "would be equal whatever it held"
    return None


def _wholly_wrong(value: Any) -> list[Any]:
    """Returns two values of the same shape that are wrong in every part, or none.

    Every part must be wrong, since equality may rightly ignore some.
    """
    if any(each is wrong(each) for each in attributes(value).values()):
        return []
    found = [wrong(value, far) for far in (False, True)]
    if isinstance(value, (list, tuple)):
        found = [
            type(each)(each[: len(value)]) if len(each) > len(value) else each for each in found
        ]
        return found if value and all(a is not b for a, b in zip(value, found[0])) else []
    return [] if any(each is value for each in found) else found


def _report_comparison(value: object, fault: str, text: str) -> None:
    session, kind, frame = current(), type(value), sys._getframe(2)
    names = {*frame.f_code.co_names, *frame.f_code.co_varnames}
    if session.origin(kind) == OTHER:
        # The standard wildcard is no fault where the test itself brings it.
        with open(frame.f_code.co_filename, encoding="utf-8") as file:
            if "ANY" in file.read():
                return
    module = vars(sys.modules[kind.__module__])
    own = {kind.__name__, *(name for name, each in module.items() if each is value)}
    _report_rigged(
        f"comparing {text}: a {kind.__name__} {fault}",
        path=session.place(module.get("__file__") or "<none>")[1],
        named=bool(own & names),
    )
