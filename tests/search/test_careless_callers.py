"""A caller may fail midway or reuse what it passed in, and a refactor must keep what follows."""

import pytest
from test_differences import project

pytestmark = pytest.mark.only("refactor")

FLAG = """
    import contextlib

    @contextlib.contextmanager
    def flagged(state: dict):
        state["on"] = True
        try:
            yield
        finally:
            state["on"] = False
    """
ATTEMPT = """
    def attempt(action, default):
        try:
            return action()
        except Exception:
            return default
    """
BOX = """
    class Box:
        def __init__(self, items: list):
            self._items = list(items)

        def size(self):
            return len(self._items)
    """
# The source, its test's body, a text in the source, and a true and a false refactor of that text.
CASES = {
    "a block that fails": (
        FLAG,
        "state = {}\n    with lib.flagged(state):\n        assert state['on']",
        "try:\n        yield\n    finally:",
        "try:\n        yield None\n    finally:",
        "yield\n    if True:",
    ),
    "a callback that fails": (
        ATTEMPT,
        "assert lib.attempt(lambda: int('x'), 1) == 1",
        "Exception",
        "(ValueError, Exception)",
        "ValueError",
    ),
    "a list that is reused": (
        BOX,
        "assert lib.Box([1]).size() == 1",
        "list(items)",
        "[*items]",
        "items",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_true_refactor_is_proved(repo, name):
    source, test, old, good, bad = CASES[name]
    project(repo, source, test)
    for new, verdict in ((bad, "refuted"), (good, "proved")):
        repo.git("checkout", "--quiet", "--", ".")
        repo.edit("lib.py", old, new).verify("--intent", "Simplify").expect(verdict)
