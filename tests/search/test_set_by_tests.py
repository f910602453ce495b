"""A seed sets what its test had set, and a pin leaves none of that behind."""

import pytest

BY_VARIABLE = {
    "greet.py": """
        import os

        def greeting():
            if os.environ.get(os.name.upper() + "_STYLE", "").encode().hex() != "6c6f7564":
                return "hello"
            return "hello".upper()
        """,
    "test_greet.py": """
        import os
        from unittest import mock
        from greet import greeting

        @mock.patch.dict(os.environ, POSIX_STYLE="loud")
        def test_loud():
            assert greeting().isupper()

        def test_quiet():
            assert greeting() == "hello"
        """,
}
BY_SETTING = {
    "requirements.txt": "django\npytest-django\n",
    "pytest.ini": "[pytest]\naddopts = --ds=site_settings\n",
    "site_settings.py": "SECRET_KEY = 'x'\n",
    "greet.py": """
        from django.conf import settings

        def greeting():
            if getattr(settings, "STYLE", "") != "loud":
                return "hello"
            return "hello".upper()
        """,
    "test_greet.py": """
        from django.test import override_settings
        from greet import greeting

        @override_settings(STYLE="loud")
        def test_loud():
            assert greeting().isupper()

        def test_quiet():
            assert greeting() == "hello"
        """,
}
BY_MONKEYPATCH = {
    "greet.py": """
        STYLE = "quiet"

        def greeting():
            if STYLE != "loud":
                return "hello"
            return "hello".upper()
        """,
    "test_greet.py": """
        import greet

        def test_quiet():
            assert greet.greeting() == "hello"

        def test_loud(monkeypatch):
            monkeypatch.setattr(greet, "STYLE", "loud")
            assert greet.greeting().isupper()
        """,
}


@pytest.mark.only("refactor", "behaviour", "new-tests", "nothing-else-broke")
@pytest.mark.parametrize(
    "files", [BY_VARIABLE, BY_SETTING, BY_MONKEYPATCH], ids=["variable", "setting", "monkeypatch"]
)
def test_a_seed_keeps_what_its_test_had_set_and_its_pin_takes_that_back(repo, files):
    repo.commit("Start", files).edit("greet.py", '"hello".upper()', '"HELLO"')
    repo.verify().expect("proved")
    repo.edit("greet.py", "HELLO", "HELLO!").verify().expect("inconclusive")
    assert repo.certus("pin").code == 0
    repo.write({"test_zzz.py": files["test_greet.py"]}).verify().expect("proved")


@pytest.mark.only("refactor", "behaviour", "new-tests", "nothing-else-broke")
def test_the_pin_of_an_error_takes_its_settings_back_too(repo):
    repo.commit("Start", BY_SETTING)
    repo.edit("greet.py", 'return "hello".upper()', 'raise ValueError("too loud")')
    loud = "assert greeting().isupper()"
    repo.edit("test_greet.py", loud, "with contextlib.suppress(ValueError):\n        greeting()")
    repo.write({"test_greet.py": "import contextlib\n" + (repo.path / "test_greet.py").read_text()})
    repo.verify()
    assert repo.certus("pin").code == 0
    assert "enable()" not in (repo.path / "test_pinned.py").read_text()


@pytest.mark.only("refactor")
def test_a_difference_under_a_faked_clock_refutes_nothing(repo):
    source = "import time\n\ndef is_due():\n    return time.time() > 5 or time.time() < 0\n"
    test = """
        from due import is_due

        def test_due(monkeypatch):
            monkeypatch.setattr("time.time", lambda: 1)
            assert not is_due()
        """
    repo.commit("Start", {"due.py": source, "test_due.py": test})
    repo.edit("due.py", " or time.time() < 0", "").commit("Simplify")
    assert "time.time" in repo.verify().expect("inconclusive").claim("refactor")["reason"]
