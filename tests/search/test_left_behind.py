"""What a call does besides returning is compared, though no test looks at it."""

import pytest
from test_differences import project

pytestmark = pytest.mark.only("refactor")

# Each statement, and an edit that alters only what it leaves behind.
EFFECTS = {
    "a variable": ("os.environ['MODE'] = 'safe'", "safe", "fast"),
    "the stream": ("print('note', file=sys.stderr)", "stderr", "stdout"),
    "an empty folder": ("os.makedirs('logs', exist_ok=True)", "logs", "log"),
    "a file's mode": ("os.close(os.open('key', os.O_CREAT, 0o600))", "0o600", "0o644"),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_another_effect_refutes_a_refactor(repo, name):
    statement, old, new = EFFECTS[name]
    source = f"import os, sys\n\ndef start(name):\n    {statement}\n    return name\n"
    project(repo, source, "assert lib.start('a') == 'a'").edit("lib.py", old, new)
    repo.commit("Simplify").verify().expect("refuted")


CLIENT = """
    import urllib.request

    def fetch(url):
        return urllib.request.urlopen(url, timeout=5).read()
    """
CLIENT_TEST = """
    from unittest import mock
    import lib

    def test_fetch():
        with mock.patch("urllib.request.urlopen") as opening:
            opening.return_value.read.return_value = b"page"
            assert lib.fetch("page") == b"page"
    """


@pytest.mark.parametrize(
    ("arguments", "verdict"), [("url", "inconclusive"), ("timeout=5, url=url", "proved")]
)
def test_a_mock_must_be_given_the_same_values_in_any_form(repo, arguments, verdict):
    repo.commit("Start", {"lib.py": CLIENT, "test_lib.py": CLIENT_TEST})
    result = repo.edit("lib.py", "url, timeout=5", arguments).commit("Simplify").verify()
    reason = result.expect(verdict).claim("refactor")["reason"]
    assert ("a mock is given other values" in reason) == (verdict == "inconclusive")
