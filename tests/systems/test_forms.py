"""Every field of a form is varied, however the form is encoded."""

import pytest
from support.deployments import POLICY

from certus.core.evidence.traffic import Request
from certus.systems.http.form_bodies import fields_of, with_fields
from certus.systems.http.present import spelt

UPLOAD = Request(
    method="POST",
    target="/",
    headers={"content-type": 'multipart/form-data; boundary="edge"'},
    body=(
        '--edge\r\nContent-Disposition: form-data; name="title"\r\n\r\nTwo\r\n\r\nlines\r\n'
        '--edge\r\nContent-Disposition: form-data; name="sheet"; filename="a.csv"\r\n'
        "Content-Type: text/csv\r\n\r\n1,2\r\n--edge--\r\n"
    ),
)


def test_a_multipart_form_is_written_as_it_was_read():
    assert fields_of(UPLOAD) == [("title", "Two\r\n\r\nlines"), ("sheet", "1,2")]
    assert with_fields(UPLOAD, fields_of(UPLOAD)) == UPLOAD


def test_a_multipart_form_without_files_is_shown_field_by_field():
    shown = spelt(with_fields(UPLOAD, [("title", "<a")]))
    assert shown == "curl -X POST localhost:8000/ --form-string 'title=<a'"


NOTES = {
    "requirements.txt": "flask\n",
    "app.py": """
        import html
        from flask import Flask, request

        app = Flask(__name__)

        @app.post("/notes")
        def add():
            return {name: text for name, text in request.form.items()}
        """,
    "test_app.py": """
        from app import app

        def test_add():
            form = {name: "plain" for name in ("a", "b", "c", "d", "e", "f", "title")}
            client = app.test_client()
            assert client.post("/notes", data=form, content_type="multipart/form-data").json == form
        """,
}


@pytest.mark.served
@pytest.mark.only("refactor")
@pytest.mark.usefixtures("full_isolation")
@pytest.mark.parametrize("never", ["[]", "[service]"])
def test_escaping_one_field_of_a_multipart_form_is_no_refactor(repo, never):
    repo.commit("Start", {**NOTES, POLICY: f"never: {never}"})
    repo.edit("app.py", "name: text for", "name: html.escape(text) if name[1:] else text for")
    found = repo.commit("Simplify").verify().expect("refuted").json["differences"][0]
    assert "--form-string" in found["call"] and "&lt;b&gt;" in found["head"]
