"""Systems that are found with no recipe, and what is compared once they run."""

import pytest
from support.deployments import FLASK, LOOKUP, RECIPE, SAME_LOOKUP, level

from certus.languages.python.deployment import stores_of_both

pytestmark = [
    pytest.mark.usefixtures("full_isolation"),
    pytest.mark.served,
    pytest.mark.only("refactor"),
]

DJANGO = {
    "requirements.txt": "django\n",
    "manage.py": """
        import os
        import sys

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hall.settings")
        from django.core.management import execute_from_command_line

        execute_from_command_line(sys.argv)
        """,
    "hall/__init__.py": "",
    "hall/settings.py": """
        SECRET_KEY = "for tests"
        DEBUG = True
        ROOT_URLCONF = "hall.urls"
        INSTALLED_APPS = ["hall"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "hall.db"}}
        """,
    "hall/models.py": """
        from django.db import models


        class Visit(models.Model):
            seat = models.IntegerField()
        """,
    "hall/urls.py": """
        from django.http import JsonResponse
        from django.urls import path

        from hall.models import Visit


        def sit(request, seat):
            Visit.objects.create(seat=seat)
            return JsonResponse({"seated": True})


        urlpatterns = [path("seats/<int:seat>", sit)]
        """,
}


def test_django_is_booted_and_a_row_that_differs_refutes(repo):
    repo.commit("Start", DJANGO).edit("hall/urls.py", "seat=seat", "seat=seat + 1")
    result = repo.verify("--intent", "Tidy the view").expect("refuted")
    assert level(result, "refactor") == "service"
    assert "rows of hall_visit" in result.json["differences"][0]["head"]


@pytest.mark.thorough
def test_fastapi_is_booted_and_a_header_that_differs_refutes(repo):
    api = """
        from fastapi import FastAPI, Response

        app = FastAPI()


        @app.get("/rate")
        def rate(response: Response):
            response.headers["Cache-Control"] = "no-store"
            return {"rate": 3}
        """
    repo.commit("Start", {"requirements.txt": "fastapi\n", "main.py": api})
    result = repo.edit("main.py", "no-store", "public").verify("--intent", "Tidy the route")
    first = result.expect("refuted").json["differences"][0]
    assert first["snippet"] == "curl -i localhost:8000/rate"
    assert "cache-control: public" in first["head"]


def test_a_console_script_is_run_as_its_tests_run_it(repo):
    files = {
        "pyproject.toml": '[project]\nname = "shout"\nversion = "1"\nscripts.shout = "shout:main"',
        "shout.py": """
            import argparse


            def main():
                parser = argparse.ArgumentParser()
                parser.add_argument("word")
                print(parser.parse_args().word.upper())
            """,
        "tests/test_shout.py": """
            import subprocess


            def test_shouts():
                assert subprocess.check_output(["shout", "a"]) == b"A\\n"
            """,
    }
    repo.commit("Start", files).edit("shout.py", ".upper()", ".title()")
    result = repo.verify("--intent", "Refactor it").expect("refuted")
    assert level(result, "refactor") == "service"
    assert result.json["differences"][0]["snippet"].startswith("shout ")


@pytest.mark.only("refactor", "challenger")
@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("{% for title in titles %}{{ title }}{% endfor %}", "{{ titles|join }}", "proved"),
        ("{{ title }}", "{{ title|upper }}", "refuted"),
        ("Too many", "{{ 'Too many' }}", "inconclusive"),
    ],
    ids=["alike", "unlike", "never rendered"],
)
@pytest.mark.thorough
def test_a_template_is_proved_by_the_pages_that_it_makes(repo, old, new, verdict):
    tests = FLASK["test_shelf.py"].rstrip() + '\n                assert client.get("/").text\n'
    repo.commit("Start", {**FLASK, "test_shelf.py": tests}).edit("templates/home.html", old, new)
    repo.verify("--intent", "Tidy the page").expect(verdict)


@pytest.mark.thorough
def test_a_change_in_the_sql_is_shown_and_decides_nothing(repo):
    again = '        db.execute("select count(*) from book")\n' + SAME_LOOKUP
    repo.commit("Start", FLASK).edit("shelf.py", LOOKUP, again)
    found = repo.verify("--intent", "Refactor it").expect("proved").findings("sql")
    assert "HEAD adds 1 of `select count(*) from book`" in found[0]["message"]


def test_init_writes_the_system_that_was_found(repo):
    assert repo.commit("Start", DJANGO).certus("init").code == 0
    text = (repo.path / RECIPE).read_text()
    assert "django.core.wsgi:get_wsgi_application" in text and "manage.py migrate" in text


@pytest.mark.parametrize(
    ("base", "head", "stores"),
    [
        (["SQLAlchemy==2"], ["SQLAlchemy==2", "psycopg2==2", "redis==5"], ["redis"]),
        (["flask==3"], ["flask==3", "psycopg==3"], ["postgresql"]),
        (["django==5", "psycopg==3"], ["django==5", "psycopg==3"], ["postgresql"]),
    ],
)
def test_no_twin_is_pointed_at_a_database_that_it_has_no_driver_for(base, head, stores):
    assert stores_of_both(base, head) == stores


@pytest.mark.only("contract")
@pytest.mark.thorough
def test_a_contract_that_fastapi_serves_elsewhere_is_found(repo):
    api = """
        from fastapi import FastAPI

        app = FastAPI(openapi_url="/api/v1/openapi.json")


        @app.get("/rate")
        def rate(zone: int = 1) -> int:
            return 3
        """
    repo.commit("Start", {"requirements.txt": "fastapi\n", "main.py": api})
    result = repo.edit("main.py", " = 1)", ")").verify("--intent", "Tidy the route")
    assert "zone" in result.expect("refuted").claim("contract")["reason"]
