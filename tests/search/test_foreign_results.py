"""A message or document of another package is compared by what it holds, and not by its repr."""

import pytest

pytestmark = pytest.mark.only("refactor")

# How each object is made. No repr shows the text "old", and no test reads it.
BUILDERS = {
    "an element's child": """
        from xml.etree import ElementTree

        def build(name):
            made = ElementTree.Element("page")
            ElementTree.SubElement(made, "title").text = name + "old"
            return made
        """,
    "a mail's body": """
        from email.message import Message

        def build(name):
            made = Message()
            made.set_payload(name + "old")
            return made
        """,
    "a request's body": """
        from urllib.request import Request

        def build(name):
            return Request("http://example.invalid/", (name + "old").encode())
        """,
    "a database's rows": """
        import sqlite3

        def build(name):
            made = sqlite3.connect(":memory:")
            made.execute("create table pages as select ? as title", [name + "old"])
            return made
        """,
    "a response's header": """
        from werkzeug import Response

        def build(name):
            return Response(name, headers={"Stamp": "old"})
        """,
}
TEST = "from pages import build\n\ndef test_build():\n    assert build('a') is not None\n"


def started(repo, name):
    needs = {"requirements.txt": "flask\n"} if "werkzeug" in BUILDERS[name] else {}
    return repo.commit("Start", {"pages.py": BUILDERS[name], "test_pages.py": TEST, **needs})


@pytest.mark.parametrize("name", BUILDERS)
def test_a_change_that_no_repr_shows_refutes_a_refactor(repo, name):
    started(repo, name).edit("pages.py", '"old"', '"new"')
    found = repo.commit("Simplify").verify().expect("refuted").json["differences"][0]
    assert "old" in found["base"] and "new" in found["head"]


def test_the_same_response_built_in_another_way_is_proved(repo):
    started(repo, "a response's header").edit("pages.py", '{"Stamp": "old"}', '[("Stamp", "old")]')
    repo.commit("Simplify").verify().expect("proved")
