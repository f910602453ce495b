"""Programs are driven with the arguments, input and files of their tests and their own help."""

from functools import partial
from types import SimpleNamespace

import pytest

from certus.core.evidence.traffic import Invocation, Reply
from certus.systems.http.client import Client
from certus.systems.live.settings import admits
from certus.systems.live.usage import usages

pytestmark = [
    pytest.mark.usefixtures("full_isolation"),
    pytest.mark.served,
    pytest.mark.only("refactor"),
]

PROJECT = """
    [project]
    name = "tally"
    version = "1"
    dependencies = [%s]
    scripts.tally = "tally:%s"
    [tool.setuptools]
    py-modules = ["tally"]
    """
COUNT = "print(len(sys.stdin.read().splitlines()))"
TYPER = f"""
    import sys

    import typer

    app = typer.Typer()

    @app.command()
    def lines():
        {COUNT}

    @app.command()
    def other():
        pass
    """
TYPER_TEST = """
    from typer.testing import CliRunner
    from tally import app

    def test_lines():
        assert CliRunner().invoke(app, ["lines"], input="a\\nb\\n").output == "2\\n"
    """
ARGPARSE = """
    import argparse

    def main():
        parser = argparse.ArgumentParser()
        parser.add_argument("file")
        parser.add_argument("--case", choices=["upper", "lower"])
        given = parser.parse_args()
        with open(given.file) as source, open(given.file + ".out", "w") as target:
            target.write(source.read().lower() if given.case == "lower" else source.read())
    """


@pytest.mark.thorough
def test_the_input_of_a_test_is_replayed_and_varied(repo):
    files = {"pyproject.toml": PROJECT % ('"typer"', "app"), "test_tally.py": TYPER_TEST}
    repo.commit("Start", files | {"tally.py": TYPER})
    repo.edit("tally.py", COUNT, 'print(sys.stdin.read().count("\\n"))').commit("Simplify")
    calls = [each["call"] for each in repo.verify().expect("refuted").json["differences"]]
    assert "printf %s 'a\nb' | tally lines" in calls


def test_a_program_with_no_test_is_driven_by_its_help(repo):
    repo.commit("Start", {"pyproject.toml": PROJECT % ("", "main"), "tally.py": ARGPARSE})
    repo.edit("tally.py", "read().lower()", "read().title()").commit("Simplify")
    (found, *_) = repo.verify().expect("refuted").json["differences"]
    assert "--case lower" in found["call"] and "given.txt.out" in found["head"]


@pytest.mark.thorough
def test_a_command_that_reads_the_changed_source_is_not_given_the_same_input(repo):
    source = """
        import argparse

        def main(argv=None):
            parser = argparse.ArgumentParser()
            parser.add_argument("file")
            with open(parser.parse_args(argv).file) as source:
                print(len(source.read()))
        """
    test = "import tally\n\ndef test_on_itself():\n    tally.main([tally.__file__])\n"
    files = {"pyproject.toml": PROJECT % ("", "main"), "tally.py": source, "test_tally.py": test}
    repo.commit("Start", files).edit("tally.py", "len(source.read())", "sum(map(len, source))")
    repo.commit("Simplify").verify().expect("proved")


@pytest.mark.parametrize(
    "text",
    [
        "usage: cut [-h] [--width N] [--loud]\n   [--as {csv,json}] path\n\n  --loud  Shout\n",
        "Usage: cut [OPTIONS] PATH\n\nOptions:\n  --width INTEGER  How wide\n  --loud  Be LOUD\n"
        "  --as [csv|json]\n  --help  Show this\n",
        " Usage: cut [OPTIONS] PATH \n \n│ --width  -w   INTEGER  How wide │\n│ --loud     │\n"
        "│ --as          [csv|json]  │\n",
    ],
)
def test_each_parsers_help_is_read(text):
    (usage,) = usages("cut", lambda argv: text, bool)
    assert usage.flags == (("--width", "3"), ("--loud",), ("--as", "csv"), ("--as", "json"))
    assert usage.call().files.keys() == set(usage.arguments) != set()


@pytest.mark.parametrize("entry", ["purge", "notes purge", "Notes"])
def test_a_command_that_the_policy_forbids_is_not_even_asked_for_help(entry):
    ran = []

    def run(argv, files, stdin):
        ran.append(argv)
        return Reply(ending="returned", body="usage: notes [-h] {add,purge} ...")

    client = Client(SimpleNamespace(run=run), (), partial(admits, [entry], ()))
    found = usages("notes", lambda argv: client.run(Invocation(argv=tuple(argv))).body, bool)
    assert [each.words for each in found] == ([] if entry == "Notes" else [("notes", "add")])
    assert not any("purge" in argv for argv in ran)
