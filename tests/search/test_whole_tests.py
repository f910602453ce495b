"""Code that runs only inside what a test builds is searched through the whole of that test."""

import pytest
from test_stored_state import DJANGO

pytestmark = pytest.mark.only("refactor")

# `price` works only inside `Till.open`, and no till can be written as the call that made it.
SHOP = """
    import contextlib
    import contextvars

    _till = contextvars.ContextVar("till")


    class Till:
        def __init__(self, lookup):
            self._lookup = lookup

        @contextlib.contextmanager
        def open(self):
            token = _till.set(self)
            try:
                yield self
            finally:
                _till.reset(token)


    def price(count):
        each = _till.get()._lookup()
        return each * count if count < 50 else each * count - 5
    """
STYLES = {
    "a with block": """
        from shop import Till, price

        def test_price():
            with Till(lambda: 3).open():
                assert price(2) == 6
        """,
    "fixtures": """
        import pytest
        from shop import Till, price

        @pytest.fixture(params=[3])
        def till(request):
            return Till(lambda: request.param)

        @pytest.fixture
        def opened(till):
            with till.open() as opened:
                yield opened

        def test_price(opened, capsys):
            assert capsys.readouterr().out == ""
            with pytest.raises(TypeError) as caught:
                price(None)
            assert caught.value
            assert price(2) == 6
        """,
    "setUp and a helper": """
        import unittest
        from shop import Till, price

        class Opened(unittest.TestCase):
            def setUp(self):
                self.block = Till(lambda: self.each).open()
                self.block.__enter__()
                self.addCleanup(self.block.__exit__, None, None, None)

        class PriceTest(Opened):
            def setUp(self):
                super().setUp()
                self.each = 3

            def tearDown(self):
                self.each = None

            def cost(self, count):
                self.assertTrue(count)
                return price(count)

            def test_price(self):
                self.assertEqual(self.cost(2), 6)
        """,
}


def tidied(repo, style, new):
    repo.commit("Start", {"shop.py": SHOP, "test_shop.py": STYLES[style]})
    return repo.edit("shop.py", "each * count if count < 50", new).commit("Simplify")


@pytest.mark.parametrize("style", STYLES)
def test_a_false_refactor_is_found_where_no_test_looks(repo, style):
    result = tidied(repo, style, "each * count if count <= 50").verify().expect("refuted")
    found = result.json["differences"][0]
    assert (found["base"], found["head"]) == ("145", "150")


def test_a_true_refactor_is_proved(repo):
    tidied(repo, "fixtures", "count * each if count < 50").verify().expect("proved")


@pytest.mark.only("fix", "behaviour", "new-tests")
def test_the_pin_of_a_whole_test_makes_the_change_acceptable(repo):
    repo.commit("Start", {"shop.py": SHOP, "test_shop.py": STYLES["setUp and a helper"]})
    repo.edit("shop.py", "- 5", "- 6").commit("Fix the discount").verify().expect("inconclusive")
    assert repo.certus("pin").code == 0
    repo.verify("--base", "HEAD~1", "--intent", "Fix the discount").expect("proved")


@pytest.mark.thorough
def test_djangos_middleware_gets_a_request_from_the_test_client(repo):
    files = {
        "requirements.txt": "django\n",
        "manage.py": DJANGO["manage.py"],
        "settings.py": "SECRET_KEY, ROOT_URLCONF, MIDDLEWARE = 'x', 'urls', ['stamps.Stamp']\n",
        "urls.py": "urlpatterns = []\n",
        ".certus/policy.yaml": "never: [service, component]",
        "stamps.py": """
            class Stamp:
                def __init__(self, respond):
                    self._respond = respond

                def __call__(self, request):
                    response = self._respond(request)
                    response["Stamp"] = request.get_host() + request.GET["by"]
                    return response
            """,
        "test_stamps.py": """
            from django.test import SimpleTestCase

            class StampTest(SimpleTestCase):
                def test_stamp(self):
                    self.assertEqual(self.client.get("/", {"by": "me"})["Stamp"], "testserverme")
            """,
    }
    repo.commit("Start", files).edit("stamps.py", '["by"]', '["by"][:2]')
    repo.commit("Simplify").verify().expect("refuted")


LOOSE = {
    "in a with block": "with Till(lambda: 3).open():\n        assert price(2).is_integer()",
    "with no assertion": "with Till(lambda: 3).open():\n        price(2)",
    "after a patch": (
        "monkeypatch.setattr(shop, '_till', ContextVar('till', default=Till(lambda: 3)))\n"
        "    assert price(2).is_integer()"
    ),
}


@pytest.mark.parametrize("name", LOOSE)
def test_the_whole_result_is_compared_however_little_of_it_a_test_looks_at(repo, name):
    imports = "from contextvars import ContextVar\nimport shop\nfrom shop import Till, price\n"
    test = f"{imports}\ndef test_price(monkeypatch):\n    {LOOSE[name]}\n"
    repo.commit(
        "Start", {"shop.py": SHOP.replace("lookup()", "lookup() / 1"), "test_shop.py": test}
    )
    repo.edit("shop.py", "/ 1", "* 2.0").commit("Simplify").verify().expect("refuted")


@pytest.mark.served
@pytest.mark.only("behaviour")
def test_the_tests_of_a_new_route_are_left_to_the_running_system(repo):
    source = """
        from flask import Flask

        def create_app(settings={"one": "1"}):
            app = Flask(__name__)

            @app.get("/")
            def home():
                return "home"

            return app
        """
    test = """
        import pytest
        from app import create_app

        @pytest.fixture
        def client():
            return create_app({"one": "1"}).test_client()
        """
    repo.commit("Start", {"requirements.txt": "flask\n", "app.py": source, "test_app.py": test})
    route = '@app.get("/one")\n    def one():\n        return settings["one"]\n\n'
    repo.edit("app.py", "return app", f"{route}    return app")
    repo.append(
        "test_app.py", '\ndef test_one(client):\n    assert client.get("/one").text == "1"\n'
    )
    repo.commit("Add a route").verify().expect("proved")
    stored = "".join(each.read_text() for each in repo.path.glob(".git/certus/runs/*/objects/*"))
    assert '"seeds":[' in stored and "is_whole_test" not in stored
