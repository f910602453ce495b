"""The pytest plugin that selects tests and passes their results to the recorder.

It is loaded by name, so that parallel workers load it too.

PYTEST_DONT_REWRITE: it is imported before pytest starts, and must cause no warning.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from ..session import current, report_strays
from . import rewritten, stubs
from .recorder import Recorder, swap_examples

session = current()
recorder = Recorder(session)
# Our id of each test, by pytest's node id.
_ids: dict[str, str] = {}
# For each phase of the running test that raised: the error, and the latest product call.
_errors: dict[str, tuple[BaseException, list[str]]] = {}
# Tests that have failed, and those among them that a plugin then started again.
_failed_once: set[str] = set()
_retried: set[str] = set()
# With workers, the first process only relays their reports.
_state = {"relaying": False}
# pytest's exit statuses, which have no public names before version 5.
_PASSED, _FAILED, _NO_TESTS = 0, 1, 5
Wrapper = Generator[None, Any, None]

swap_examples(session)


def _path(node: Any) -> str:
    return session.relative(str(getattr(node, "path", None) or node.fspath)) or ""


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Wrapper:
    """Switches off what stops a run early or judges it as a whole. Other options stay."""
    known = early_config.known_args_namespace
    if hasattr(known, "no_cov"):
        known.no_cov = True
        args.append("--no-cov")
    if hasattr(known, "numprocesses") and not session.request["parallel"]:
        args += ["--numprocesses=0", "--dist=no"]
    if hasattr(known, "randomly_seed"):
        args.append(f"--randomly-seed={os.environ['PYTHONHASHSEED']}")
    args += ["--maxfail=0", "--continue-on-collection-errors", "--tb=no"]
    rewritten.offer(session.request["rewritten"], early_config)
    with stubs.standing_in(session):
        outcome = yield
    if outcome.excinfo:
        recorder.uncollected("", outcome.excinfo[1])


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    config.option.stepwise = config.option.usepdb = False


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: Any) -> None:
    _state["relaying"] = session.config.pluginmanager.has_plugin("dsession")


def _is_unwanted(location: object) -> bool | None:
    """Returns True for a path that holds no wanted file. None leaves the choice to pytest."""
    path = session.relative(str(location))
    if recorder.files is None or path is None or path.endswith("__init__.py"):
        return None
    wanted = any(each == path or each.startswith(path + "/") for each in recorder.files)
    return None if wanted else True


def _ignore_by_path(collection_path: object) -> bool | None:
    return _is_unwanted(collection_path)


def _ignore_before_pytest_7(path: object) -> bool | None:
    return _is_unwanted(path)


pytest_ignore_collect = (
    _ignore_by_path if hasattr(pytest, "version_tuple") else _ignore_before_pytest_7
)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection() -> Wrapper:
    with stubs.standing_in(session):
        yield


def pytest_exception_interact(node: Any, call: Any, report: Any) -> None:
    if report.when == "collect" and call.excinfo:
        # The rest of a file still runs when one of its classes cannot be collected.
        inner = node.nodeid.partition("::")[2] if isinstance(node, pytest.Class) else ""
        recorder.uncollected("::".join(filter(None, [_path(node), inner])), call.excinfo.value)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items: list[Any]) -> Wrapper:
    # Taken first, since with `--dist loadgroup` xdist may add `@group`, and only in its workers.
    original = {id(item): item.nodeid for item in items}
    yield
    for item in items:
        name = original.get(id(item), item.nodeid).partition("::")[2]
        _ids[item.nodeid] = session.clean(f"{_path(item)}::{name}")
    wanted = [item for item in items if recorder.wants(_ids[item.nodeid])]
    items[:] = recorder.arranged(
        wanted, lambda item: (_ids[item.nodeid], getattr(item, "function", None))
    )
    if os.environ.get("PYTEST_XDIST_WORKER", "gw0") == "gw0":
        recorder.collected([_ids[item.nodeid] for item in items])
    if session.request["list_only"]:
        items.clear()


def _run_variants(session: Any) -> bool:
    """Takes the place of pytest's loop over the tests, and runs each variant in a fork."""
    from .forked_reruns import Variants

    def run_tests(positions: list[int]) -> None:
        items = [session.items[position] for position in positions]
        for item, following in zip(items, [*items[1:], None]):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)

    tests = [(_ids[item.nodeid], getattr(item, "function", None)) for item in session.items]
    Variants(recorder, tests).run(run_tests)
    return True


if "variants" in session.request:
    pytest_runtestloop = pytest.hookimpl(tryfirst=True)(_run_variants)


def pytest_runtest_logstart(nodeid: str) -> None:
    if not _state["relaying"]:
        _errors.clear()
        recorder.begin(_ids.get(nodeid, nodeid))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: Any) -> None:
    if collector := recorder.seed_collector:
        if collector.is_fruitless():
            pytest.skip()
        collector.fixtures = lambda: _fixtures_of(item)


def _fixtures_of(item: Any) -> Any:
    """Returns the fixtures of a test that is set up. Of several with one name, the last counts."""
    from ..seeds.from_whole_tests import Fixtures

    defined = item._fixtureinfo.name2fixturedefs
    functions = {name: defined[name][-1].func for name in item.fixturenames if name in defined}
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return Fixtures(functions, dict(item.funcargs), parameters)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Wrapper:
    last = recorder.tracer.latest_call()
    # Nobody reads pytest's account of a failure. It is slow, and made under the test's mocks.
    item.repr_failure = item._repr_failure_py = lambda *args, **options: "it failed"
    if call.when == "setup" and item.nodeid in _failed_once:
        _retried.add(item.nodeid)
    outcome = yield
    if not outcome.excinfo and outcome.get_result().failed:
        _failed_once.add(item.nodeid)
    # Read afterwards: only then does a unittest case's failure show here.
    if call.excinfo:
        _errors[call.when] = call.excinfo.value, last


def pytest_runtest_logreport(report: Any) -> None:
    if _state["relaying"]:
        return
    if report.outcome not in ("passed", "failed", "skipped"):
        _retried.add(report.nodeid)  # Such as "rerun".
    if hasattr(report, "wasxfail") and not hasattr(report, "context"):
        recorder.quarantined()
    if report.failed:
        # With no exception, as when a strict expected failure passes.
        error, last = _errors.get(report.when) or (AssertionError(str(report.longrepr)), [])
        recorder.failed(error, report.when, last)
    elif hasattr(report, "context"):
        recorder.subtest(report.skipped)
    elif report.skipped:
        recorder.skipped()
    elif report.passed and report.when == "call":
        recorder.passed()
        if report.nodeid in _retried:
            recorder.retried()


def pytest_runtest_logfinish() -> None:
    if not _state["relaying"]:
        recorder.end()


def pytest_sessionfinish() -> None:
    report_strays(session)


def run(args: list[str]) -> tuple[bool, int]:
    """Runs pytest, and returns whether its session ran to its end, and its exit status."""
    code = pytest.main(["-p", __name__, *args])
    if code == _NO_TESTS:
        code = _PASSED  # A listing runs none.
    return code in (_PASSED, _FAILED), int(code)
