import os
import shutil
import socket

import pytest
from hypothesis import settings
from support.brief_certus import Cuts
from support.harness import Repo
from support.shelves import Shelf
from support.workshop import Workshop

from certus.host.sandbox import Sandbox
from certus.languages.python.install.interpreters import named

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure(config):
    parts = "kinds of claim or attacks, or the whole challenger"
    config.addinivalue_line("markers", f"only(*parts): a run has just these {parts}")
    config.addinivalue_line("markers", f"without(*parts): a run lacks these {parts}")


def pytest_xdist_auto_num_workers():
    """A run spends part of its time waiting, so one worker for each core leaves them idle."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the developer's keys, cache and git settings out of it. Workers share one cache."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        for name in [name for name in os.environ if name.startswith(("GIT_", "CERTUS_"))]:
            patch.delenv(name)
        # Else every process that a test starts would compile certus afresh.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        # The package index that the developer uses may be named in the real folder.
        real = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        config = tmp_path_factory.mktemp("config")
        for tool in ("pip", "uv"):
            (config / tool).symlink_to(os.path.join(real, tool))
        patch.setenv("XDG_CONFIG_HOME", str(config))
        patch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
        # Bound and not listening: no test reaches the advisory service, or anything else.
        closed.bind(("127.0.0.1", 0))
        patch.setenv("CERTUS_OSV_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        yield


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture
def program():
    """Finds a program. Without it, the test is skipped, or in CI fails."""
    return lambda name: shutil.which(name) or _missing(f"{name} is not installed")


@pytest.fixture
def python():
    """The name of an installed Python 3 of this minor version."""
    return lambda minor: f"3.{minor}" if named(f"3.{minor}") else _missing(f"no Python 3.{minor}")


@pytest.fixture
def full_isolation():
    if why := Sandbox.detect().why_reduced:
        _missing(why)


@pytest.fixture
def repo(tmp_path, request):
    """An empty repository on the branch main."""
    made = Repo(tmp_path / "repo")
    marker = request.node.get_closest_marker
    made.quick = bool(marker("any_runner"))
    search = "served" if marker("served") else "short"
    made.cuts = Cuts(search="full" if marker("full_search") else search)
    if only := marker("only"):
        made.only(*only.args)
    if without := marker("without"):
        made.without(*without.args)
    return made


@pytest.fixture
def bills(repo):
    """A repository whose one commit is a small project with a bug: see harness.BILLS."""
    return repo.with_bills()


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "wheels")


@pytest.fixture
def shop(tmp_path):
    """A repository, a plan for constatar with no unit yet, and stand-ins for the agents."""
    return Workshop(tmp_path)
