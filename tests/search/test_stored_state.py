"""Code that needs a database is searched from the state that its tests set up."""

import pytest

pytestmark = pytest.mark.only("refactor")

DJANGO = {
    "requirements.txt": "django\n",
    "manage.py": """
        import os, sys
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
        """,
    "settings.py": """
        SECRET_KEY, INSTALLED_APPS = "x", ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}
        """,
    ".certus/policy.yaml": "never: [service]",
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        class Order(models.Model):
            age = models.IntegerField()

            def total(self):
                return sum(each.cents for each in self.item_set.all())

        class Item(models.Model):
            order = models.ForeignKey(Order, models.CASCADE)
            cents = models.IntegerField()
        """,
    "shop/management/commands/purge.py": """
        from django.core.management import BaseCommand
        from shop.models import Order

        class Command(BaseCommand):
            def handle(self, **options):
                Order.objects.filter(age__gt=30).delete()
        """,
    "shop/tests.py": """
        from django.core.management import call_command
        from django.test import TestCase
        from shop.models import Item, Order

        class Orders(TestCase):
            def setUp(self):
                self.order = Order.objects.create(age=40)
                Item.objects.create(order=self.order, cents=5)

            def test_total(self):
                self.assertEqual(self.order.total(), 5)

            def test_purge(self):
                call_command("purge")
                self.assertEqual(Order.objects.count(), 0)
        """,
}
SQLALCHEMY = {
    "requirements.txt": "sqlalchemy\n",
    "models.py": """
        from sqlalchemy import Column, ForeignKey, Integer
        from sqlalchemy.orm import declarative_base, relationship

        Base = declarative_base()

        class Order(Base):
            __tablename__ = "orders"
            id = Column(Integer, primary_key=True)
            items = relationship("Item", backref="order")

            def total(self):
                return sum(each.cents for each in self.items)

        class Item(Base):
            __tablename__ = "items"
            id = Column(Integer, primary_key=True)
            order_id = Column(ForeignKey("orders.id"))
            cents = Column(Integer)
        """,
    "test_models.py": """
        import pytest
        from sqlalchemy import create_engine
        from sqlalchemy.orm import Session
        from models import Base, Item, Order

        @pytest.fixture
        def order():
            Base.metadata.create_all(engine := create_engine("sqlite://"))
            with Session(engine) as session:
                session.add(Order(items=[Item(cents=5)]))
                session.commit()
                yield session.get(Order, 1)

        def test_total(order):
            assert order.total() == 5
        """,
}


def test_djangos_model_methods_and_commands(repo):
    repo.commit("Start", DJANGO).edit("shop/models.py", "(each.cents ", "(abs(each.cents) ")
    repo.edit("shop/management/commands/purge.py", "age__gt", "age__gte").commit("Simplify")
    found = repo.verify().expect("refuted").json["differences"]
    assert {each["subject"].rpartition(".")[2] for each in found} == {"total", "handle"}


@pytest.mark.thorough
def test_sqlalchemys_model_methods(repo):
    repo.commit("Start", SQLALCHEMY).edit("models.py", "(each.cents ", "(abs(each.cents) ")
    assert "Item(" in repo.commit("Simplify").verify().expect("refuted").json["reason"]


@pytest.mark.only("refactor", "nothing-else-broke")
@pytest.mark.thorough
def test_a_django_app_with_only_pytests_settings(repo):
    files = {name: text for name, text in DJANGO.items() if name != "manage.py"}
    files["pytest.ini"] = "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npython_files = tests.py\n"
    repo.commit("Start", files).edit("shop/models.py", "(each.cents ", "(abs(each.cents) ")
    result = repo.commit("Simplify").verify().expect("refuted")
    assert result.claim("nothing-else-broke")["outcome"] == "proved"


def test_a_row_that_only_one_side_stores_is_a_difference(repo):
    source = """
        from shop.models import Order

        def place(age: int):
            Order(age=age).save()
        """
    tests = """
        from django.test import TestCase
        from shop.models import Order
        from shop.placing import place

        class Orders(TestCase):
            def test_place(self):
                place(Order.objects.count())
        """
    repo.commit("Start", DJANGO | {"shop/placing.py": source, "shop/tests.py": tests})
    result = repo.edit("shop/placing.py", ".save()", "").commit("Simplify").verify()
    assert any("'age':" in each["base"] for each in result.expect("refuted").json["differences"])
