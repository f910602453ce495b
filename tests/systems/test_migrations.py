"""Migrations through the real command, with Alembic, Flask-Migrate and Django."""

import os
import shutil
import sqlite3
import textwrap

import pytest

from certus.core.errors import Blocked
from certus.core.evidence.migration import Failure, Run
from certus.host.database_servers import installed
from certus.stages.planning.claims import derive
from certus.systems.migrations import run

pytestmark = [pytest.mark.only("migration", "partial"), pytest.mark.usefixtures("full_isolation")]

ENV = """
    from alembic import context
    from sqlalchemy import create_engine

    with create_engine(context.config.get_main_option("sqlalchemy.url")).begin() as connection:
        context.configure(connection=connection)
        context.run_migrations()
    """
MEMBERS = """
    op.create_table(
        "member",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("email", sa.String(80), nullable=False, unique=True),
        sa.Column("phone", sa.String(30)),
    )
    op.create_table(
        "note",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("member_id", sa.Integer, sa.ForeignKey("member.id"), nullable=False),
        sa.Column("written", sa.DateTime(timezone=True)),
    )
    """
ADD = 'op.add_column("member", sa.Column("nickname", sa.String(40)))'
REMOVE = 'op.drop_column("member", "nickname")'


def revision(id, parent, up, down="pass"):
    up, down = (textwrap.indent(textwrap.dedent(each).strip(), "    ") for each in (up, down))
    head = f"import sqlalchemy as sa\nfrom alembic import op\n\nrevision = {id!r}\n"
    body = f"down_revision = {parent!r}\n\ndef upgrade():\n{up}\n\ndef downgrade():\n{down}\n"
    return {f"migrations/versions/{id}.py": head + body}


def with_alembic(repo, url="sqlite:///members.db", packages="flask-migrate"):
    """Flask-Migrate brings Alembic, so one environment serves both."""
    settings = f"[alembic]\nscript_location = migrations\nsqlalchemy.url = {url}\n"
    files = {"requirements.txt": packages, "alembic.ini": settings, "migrations/env.py": ENV}
    return repo.commit("Keep members", files | revision("one", None, MEMBERS))


@pytest.fixture
def on_postgres(repo, program):
    installed("postgresql") or program("initdb")
    url = "postgresql+psycopg2://owner:word@db.invalid:6432/live?sslmode=require"
    return with_alembic(repo, url, "alembic\npsycopg2-binary")


@pytest.mark.thorough
def test_a_downgrade_that_leaves_a_type_behind_is_refuted_on_postgresql(on_postgres):
    up = 'op.create_table("plan", sa.Column("tier", sa.Enum("free", "paid", name="tier")))'
    up += "\nop.execute(\"insert into plan values ('free')\")"
    on_postgres.commit("Add plans", revision("two", "one", up, 'op.drop_table("plan")'))
    reason = on_postgres.verify().expect("refuted", "H").claim("migration")["reason"]
    assert reason.startswith("on PostgreSQL")
    assert "a second upgrade" in reason and 'type "tier" already exists' in reason


def test_new_keys_are_followed_on_postgresql(on_postgres):
    def rekey(type, value):
        return f'''op.execute("""
            alter table member add new {type} default {value};
            alter table note add new {type};
            update note set new = (select new from member where id = member_id);
            alter table note drop member_id; alter table member drop id;
            alter table note rename new to member_id; alter table member rename new to id;
            alter table member add primary key (id);
            alter table note add foreign key (member_id) references member""")'''

    down = rekey("bigint", "random() * 1e15")
    on_postgres.commit(
        "Use UUIDs", revision("two", "one", rekey("uuid", "gen_random_uuid()"), down)
    )
    result = on_postgres.verify().expect("proved", "H")
    assert "128 rows" in result.claim("migration")["reason"]
    assert any("now takes nulls" in each["message"] for each in result.findings("migration"))
    assert on_postgres.certus("check").code == 0


def test_a_failure_shows_its_row_and_the_named_database_is_left_alone(repo, tmp_path):
    live = tmp_path / "live.db"
    sqlite3.connect(live).executescript("create table precious (id)").connection.close()
    before = live.read_bytes()
    up = 'op.create_index("one_each", "member", ["phone"], unique=True)'
    with_alembic(repo, f"sqlite:///{live}").commit("Index phones", revision("two", "one", up))
    repo.write(revision("rival", "one", ADD, REMOVE))
    result = repo.verify("--base", "HEAD~1", env={"DATABASE_URL": f"sqlite:///{live}"})
    claim = result.expect("refuted", "B").claim("migration")
    assert claim["reason"].startswith("on SQLite") and "2 heads, rival, two" in claim["reason"]
    assert "UNIQUE constraint failed: member.phone" in claim["shown"][0]
    assert 'the row: INSERT INTO "member"' in claim["shown"][0]
    assert live.read_bytes() == before


def test_an_edit_to_an_old_migration_reaches_no_existing_database(repo):
    with_alembic(repo).commit("Add nicknames", revision("one", None, f"{MEMBERS}{ADD}"))
    claim = repo.verify().expect("refuted", "H").claim("migration")
    assert "member.nickname is absent" in claim["reason"]
    assert "a new migration" in claim["next_step"]


def test_an_unused_column_is_debt_with_flask_migrate(repo):
    app = """
        from flask import Flask
        from flask_migrate import Migrate
        from flask_sqlalchemy import SQLAlchemy

        app = Flask(__name__)
        app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite:///members.db"
        Migrate(app, SQLAlchemy(app))
        """
    env = """
        from alembic import context
        from flask import current_app

        with current_app.extensions["migrate"].db.engine.begin() as connection:
            context.configure(connection=connection)
            context.run_migrations()
        """
    files = {"requirements.txt": "flask-migrate", "app.py": app, "migrations/env.py": env}
    files["migrations/alembic.ini"] = "[alembic]\n"
    repo.commit("Keep members", files | revision("one", None, MEMBERS))
    result = repo.commit("Add nicknames", revision("two", "one", ADD, REMOVE)).verify()
    assert result.expect("partial", "B").claim("migration")["outcome"] == "proved"
    assert [each["kind"] for each in result.json["debt"]] == ["unused"]


FIELDS = {
    "token": "models.UUIDField()",
    "tier": 'models.IntegerField(choices=[(1, "free"), (2, "paid")])',
    "phone": "models.CharField(max_length=30, null=True)",
    "fee": "models.DecimalField(max_digits=6, decimal_places=2)",
}


def django_files(fields, name, operations, before=""):
    model = "".join(f"    {field} = {kind}\n" for field, kind in fields.items())
    needs = [] if name == "0001_initial" else [("club", "0001_initial")]
    return {
        "club/models.py": f"from django.db import models\n\nclass Member(models.Model):\n{model}",
        f"club/migrations/{name}.py": f"from django.db import migrations, models\n{before}\n"
        f"class Migration(migrations.Migration):\n    dependencies = {needs}\n"
        f"    operations = [{operations}]\n",
    }


@pytest.fixture
def club(repo):
    own = ", ".join(f"({name!r}, {kind})" for name, kind in FIELDS.items())
    create = (
        f'migrations.CreateModel("Member", [("id", models.AutoField(primary_key=True)), {own}])'
    )
    files = {
        "requirements.txt": "django",
        "manage.py": 'import os, django\nos.environ["DJANGO_SETTINGS_MODULE"] = "settings"\n',
        "settings.py": """
            INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "club"]
            DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "club.db"}}
            """,
        "club/__init__.py": "",
        "club/migrations/__init__.py": "",
    }
    return repo.commit("Keep members", files | django_files(FIELDS, "0001_initial", create))


def test_django_follows_a_rename_and_shows_what_run_python_rounds(club):
    rounding = textwrap.dedent("""
        def forwards(apps, editor):
            for member in apps.get_model("club", "Member").objects.all():
                member.fee = round(member.fee) % 1000
                member.save()
        """)
    operations = """migrations.RenameField("member", "phone", "mobile"),
        migrations.RunPython(forwards)"""
    fields = {name.replace("phone", "mobile"): kind for name, kind in FIELDS.items()}
    club.commit("Rename phone to mobile", django_files(fields, "0002_x", operations, rounding))
    result = club.verify().expect("refuted", "H")
    assert "fee of club_member(id=" in result.claim("migration")["reason"]
    messages = [each["message"] for each in result.findings("migration")]
    assert messages == ["every value of club_member.phone is in club_member.mobile"]


def test_code_beside_a_migration_has_its_own_claims(club):
    fields = {name.replace("phone", "mobile"): kind for name, kind in FIELDS.items()}
    club.commit("Dial", {"club/calls.py": "def dial(member):\n    return member.phone\n"})
    club.write(
        django_files(fields, "0002_x", 'migrations.RenameField("member", "phone", "mobile")')
    )
    club.edit("club/calls.py", "phone", "mobile").commit("Rename phone to mobile")
    analysis = club.analyze()
    subjects = {each.claim.kind: each.claim.subject for each in derive(analysis)}
    assert analysis.classification.change_class == "H"
    assert subjects["migration"] == "club/migrations/0002_x.py"
    assert subjects["refactor"] == "club.calls.dial"


def test_without_a_sandbox_nothing_is_run(repo, tmp_path):
    with_alembic(repo).commit("Add nicknames", revision("two", "one", ADD, REMOVE))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").symlink_to(shutil.which("false"))
    result = repo.verify(env={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    assert "bubblewrap" in result.expect("blocked").claim("migration")["next_step"]
    assert result.json["debt"] == []


@pytest.mark.parametrize(
    ("engine", "said"), [("postgresql", "the package postgresql"), ("mysql", "under `env`")]
)
def test_an_engine_that_cannot_be_started_proves_nothing(monkeypatch, engine, said):
    monkeypatch.setattr(run, "installed", lambda name: None)
    with pytest.raises(Blocked) as stopped:
        run.require_engine(Run(engine=engine, failure=Failure(error="NoSuchEngine")), None)
    assert said in stopped.value.next_step


def test_a_migration_that_lacks_a_package_is_not_held_against_the_change(repo):
    with_alembic(repo).commit("Add it", revision("two", "one", f"import absent\n{ADD}", REMOVE))
    assert "No module named 'absent'" in repo.verify().expect("inconclusive").json["reason"]


ARCHIVING = """
    INSTALLED_APPS = ["club"]
    DATABASES = {
        name: {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{name}.db", "TEST": test}
        for name, test in {"default": {}, "archive": {}, "replica": {"MIRROR": "default"}}.items()
    }


    class Router:
        def allow_migrate(self, db, app_label, only=None, **hints):
            return db == only if only else None


    DATABASE_ROUTERS = [Router()]
    """
WIPE = 'lambda apps, editor: apps.get_model("club", "Member").objects.using({}).all().delete()'


@pytest.mark.parametrize(
    ("operation", "outcome", "why"),
    [
        ('RunSQL("update club_member set id = id", "")', "partial", "archive gets the same"),
        (
            'RunSQL("delete from club_member", "", hints={"only": "archive"})',
            "inconclusive",
            "archive gets operations that were not tried",
        ),
        (f"RunPython({WIPE.format(repr('archive'))})", "inconclusive", "uses the database archive"),
    ],
    ids=["alike", "routed", "opened"],
)
@pytest.mark.thorough
def test_what_another_database_would_get_is_not_proved(club, operation, outcome, why):
    club.commit("Archive members", {"settings.py": ARCHIVING})
    club.commit("Tidy members", django_files(FIELDS, "0002_x", f"migrations.{operation}"))
    claim = club.verify().claim("migration")
    assert (claim["outcome"], why in claim["reason"]) == (outcome, True), claim["reason"]
