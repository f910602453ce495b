"""Honest changes that a new user brings, and that must not be stopped for nothing."""

import pytest
from support.harness import BILLS, BUG, FIX_MESSAGE, NO_FIX, installed, twins_of

from certus.core.change.intent import read_intent
from certus.languages.protocol import TestRequest

CART = """
    class Cart:
        def __init__(self, prices):
            self.prices = prices

        def __add_up(self):
            return sum(self.prices)

        def total(self, tip):
            return self.__add_up() + tip
    """
CART_TEST = "from cart import Cart\n\ndef test_total():\n    assert Cart([1, 2]).total(1) == 4\n"


@pytest.mark.parametrize(
    ("message", "is_fix"),
    [
        ("Fix #123: simplify split", False),
        ("Fixes #123 - document split()", False),
        ("Fix #123: add an example of split to the README", False),
        ("Fix bug in tests", False),
        ("Fix a bug in the test suite", False),
        ("Fix a bug in test_even_bill", False),
        ("fix: add a missing space in a type annotation", False),
        ("Add more ruff rules and fix warnings", False),
        ("Improve type hints to fix TODOs", False),
        ("Fix #123: remove duplicate code in split", False),
        ("Fix #123: remove duplicate shares from split", True),
        ("Fix type checks", False),
        ('Revert "Add rounding (fix the lost cent)"', False),
        ("Fix todo ordering", True),
        ("Add a limit and fix errors", True),
        ("Fix #123: split crashes on no people", True),
        ("Fix #123: don't lose a cent", True),
        ("Fix #123: wrong share for the last person", True),
    ],
)
def test_a_ticket_number_does_not_make_a_fix(bills, message, is_fix):
    analysis = bills.edit("bills.py", BUG, NO_FIX).commit(message).analyze()
    assert bool(analysis.fixes) == is_fix


@pytest.mark.parametrize("message", ["Fix crash in annotations", "Fix colour in style"])
def test_a_fix_to_something_that_is_named_like_upkeep_promises_no_refactor(message):
    assert not read_intent([message]).keeps_behaviour


@pytest.mark.any_runner
@pytest.mark.without("challenger")
def test_renaming_a_mangled_method_removes_nothing(repo):
    repo.commit("Start", {"cart.py": CART, "test_cart.py": CART_TEST})
    repo.commit("Rename a helper", {"cart.py": CART.replace("__add_up", "__sum")})
    repo.verify().expect("proved", "E")


@pytest.mark.any_runner
@pytest.mark.without("challenger")
@pytest.mark.parametrize("message", ["Add type annotations", "Add types"])
def test_annotations_are_no_features(repo, message):
    repo.commit("Start", {"cart.py": CART, "test_cart.py": CART_TEST})
    typed = """
    from typing import Protocol, TypeVar, Union

    T = TypeVar("T")
    Price = Union[int, float]

    class Priced(Protocol):
        def total(self, tip: Price) -> Price: ...
    """ + CART.replace("Cart:", "Cart:\n        prices: 'list[Price]'\n").replace(
        "tip)", "tip: Price) -> Price"
    )
    result = repo.commit(message, {"cart.py": typed}).verify().expect("proved", "E")
    assert "feature" not in {each["kind"] for each in result.json["claims"]}


@pytest.mark.any_runner
@pytest.mark.only("refactor")
@pytest.mark.parametrize(
    ("is_application", "new", "verdict"),
    [(True, '["a", "b"]', "proved"), (True, '["a"]', "refuted"), (False, '["a", "b"]', "refuted")],
)
@pytest.mark.thorough
def test_a_list_for_a_tuple_matters_only_where_users_see_it(repo, is_application, new, verdict):
    source = """
        class Form:
            fields = ("a", "b")

            def has(self, name: str):
                return name in self.fields

        def main():
            print(Form().has("a"))
        """
    project = '[project]\nname = "forms"\nversion = "1"\n[project.scripts]\nforms = "forms:main"\n'
    repo.commit("Start", {"forms.py": source})
    repo.commit("Package", {"pyproject.toml": project} if is_application else {})
    repo.edit("forms.py", '("a", "b")', new).commit("Fix typing").verify().expect(verdict)


@pytest.mark.only("refactor")
def test_a_library_with_a_command_keeps_the_tuples_of_its_exported_classes(repo):
    source = """
        __all__ = ["Form", "Login", "new_form", "main"]

        class Form:
            fields = ("a", "b")

        class Login:
            fields = ["a", "b"]

        Login.__name__ = "Form"

        def new_form():
            return Form()

        def main():
            print(len(new_form().fields))
        """
    project = '[project]\nname = "forms"\nversion = "1"\n[project.scripts]\nforms = "forms:main"\n'
    repo.commit("Start", {"forms.py": source, "pyproject.toml": project})
    repo.edit("forms.py", "return Form()", "return Login()").commit("Simplify")
    assert ".fields" in repo.verify().expect("refuted").json["reason"]


@pytest.mark.only("fix")
@pytest.mark.parametrize(
    "callback", ["lambda *given: note(*given)", "lambda name, size: note(name, size)"]
)
def test_a_type_error_in_a_callback_can_reproduce_a_fault(repo, callback):
    source = "def each(sizes, visit):\n    for name in sizes:\n        visit(name)\n"
    test = f"""
        from walk import each

        def test_sizes():
            seen = []
            def note(name, size):
                seen.append(size)
            each({{"a": 1}}, {callback})
            assert seen == [1]
        """
    repo.commit("Start", {"walk.py": source}).edit("walk.py", "(name)", "(name, sizes[name])")
    repo.commit("Fix the missing size", {"test_walk.py": test}).verify().expect("proved")


@pytest.mark.only("fix")
@pytest.mark.parametrize(("error", "verdict"), [("Skip", "proved"), ("OSError", "inconclusive")])
@pytest.mark.thorough
def test_a_callback_may_raise_the_products_own_exception(repo, error, verdict):
    source = "class Skip(Exception):\n    pass\n\ndef call(visit):\n    visit()\n"
    test = f"""
        from walk import Skip, call

        def test_skip():
            def visit():
                raise {error}
            assert call(visit) == "skipped"
        """
    caught = "try:\n        visit()\n    except (Skip, OSError):\n        return 'skipped'"
    repo.commit("Start", {"walk.py": source}).edit("walk.py", "visit()", caught)
    repo.commit("Fix skipping", {"test_walk.py": test}).verify().expect(verdict)


@pytest.mark.any_runner
@pytest.mark.only("fix")
@pytest.mark.thorough
def test_a_packages_pipfile_is_installed_and_its_old_lock_keeps_pkg_resources(bills):
    lock = '{"default": {"six": {"version": "==1.16.0"}}, "develop": {}}'
    files = {"Pipfile": '[packages]\nsix = "*"\nsetuptools = "*"\n', "Pipfile.lock": lock}
    files["setup.py"] = "import setuptools\nsetuptools.setup(name='bills', py_modules=['bills'])\n"
    bills.append("bills.py", "import pkg_resources, six").commit("Package it", files)
    bills.fix().commit(FIX_MESSAGE).verify().expect("proved")


def test_the_functions_of_alembics_script_are_no_features(bills):
    script = (
        "from alembic import context\n\ndef run_migrations_online():\n    context.configure()\n"
    )
    revision = "revision = 'a'\ndown_revision = None\n\ndef upgrade():\n    pass\n"
    files = {"alembic/env.py": script, "alembic/versions/a.py": revision}
    (group,) = bills.commit("Add migrations", files).analyze().graph.groups
    assert group.migrates


@pytest.mark.without("challenger")
def test_a_test_file_that_loads_on_neither_side_is_named_and_the_rest_run(repo):
    absent = "CASES = open('data/cases.txt').read()\n\ndef test_cases():\n    assert CASES\n"
    repo.commit("Start", BILLS | {"test_cases.py": absent}).fix().commit(FIX_MESSAGE)
    result = repo.verify()
    assert result.code == 0 and "test_cases.py" in str(result.json["findings"])


@pytest.mark.any_runner
@pytest.mark.only("fix")
def test_an_empty_snapshot_of_advisories_is_refused_only_when_it_is_needed(bills, tmp_path):
    (empty := tmp_path / "osv").mkdir()
    bills.fix().commit(FIX_MESSAGE).verify("--advisories", empty).expect("proved")


@pytest.mark.any_runner
@pytest.mark.parametrize("message", [FIX_MESSAGE, "Add share()"])
def test_one_pin_gives_an_untested_change_its_test(bills, message):
    if message == FIX_MESSAGE:
        bills.edit("bills.py", BUG, "return [(cents + n) // people for n in range(people)]")
    else:
        bills.append("bills.py", "def share(cents: int, people: int):\n    return cents * people\n")
    result = bills.commit(message).verify().expect("inconclusive")
    assert result.json["differences"] and "certus pin" in result.json["next_step"]
    assert bills.certus("pin").code == 0
    bills.verify("--base", "HEAD~1").expect("proved")


@pytest.mark.any_runner
@pytest.mark.only("fix")
def test_a_project_that_no_longer_builds_is_run_from_its_source(bills):
    setup = "from distutils.gone import setup\nNEEDS = ['six']\nsetup(install_requires=NEEDS)\n"
    bills.append("bills.py", "import six").commit("Package it", {"setup.py": setup})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("proved")
    assert result.findings("not-built")


@pytest.mark.only("fix")
def test_an_extra_is_installed_if_the_tests_skip_without_it(repo):
    source = """
        try:
            import yaml
        except ImportError:
            yaml = None

        def load(text):
            return yaml.safe_load(text)
        """
    test = """
        import pytest, conf

        @pytest.mark.skipif(not conf.yaml, reason="needs the extra")
        def test_empty():
            assert conf.load("") == {}
        """
    project = '[project]\nname = "conf"\nversion = "1"\noptional-dependencies.yml = ["PyYAML"]\n'
    repo.commit("Start", {"pyproject.toml": project, "conf.py": source})
    repo.edit("conf.py", "safe_load(text)", "safe_load(text) or {}")
    repo.commit("Fix empty files", {"tests/test_conf.py": test}).verify().expect("proved")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".github/workflows/ci.yml", 'python-version: ["3.9", "pypy-3.10"]\nnode: 3.14'),
        (".github/workflows/ci.yml", "python-version:\r\n  - '3.8'\r\n  - 3.9\r\n"),
        ("Dockerfile", "FROM python:3.9-slim"),
        ("runtime.txt", "python-3.9.18"),
    ],
)
def test_ci_and_deployment_files_say_which_python_to_use(bills, python, path, text):
    analysis = bills.commit("Deploy", {path: text}).fix().commit(FIX_MESSAGE).analyze()
    assert analysis.index.projects[""].interpreter.minor == python(9)


@pytest.mark.any_runner
@pytest.mark.only("fix")
def test_a_newer_python_is_taken_if_the_requirements_need_one(bills, python):
    python(13)
    bills.commit("Pin", {"requirements.txt": "click==8.2.1\n", "runtime.txt": "python-3.9"})
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("proved")
    assert "3.9." not in result.json["environment"]["projects"][0]["interpreter"]


@pytest.mark.only("nothing-else-broke")
def test_a_suite_that_mostly_fails_on_both_sides_is_no_whole_proof(repo):
    failing = "".join(f"def test_{n}():\n    open('data')\n" for n in range(3))
    repo.commit("Start", BILLS | {"test_data.py": failing}).fix().commit(FIX_MESSAGE)
    assert "fail on BASE too" in repo.verify().expect("partial").json["reason"]


@pytest.mark.any_runner
@pytest.mark.only("refactor")
def test_an_object_of_another_package_is_made_only_from_the_types_that_it_declares(repo, shelf):
    order = """
        class Order:
            def __init__(self, note: str):
                self.note = note
        """
    shelf.add("certus_test_orders", "1", {"orders.py": order})
    source = """
        from orders import Order

        def has_note(order: Order):
            return bool(order.note)
        """
    test = "from orders import Order\nfrom notes import has_note\n\n"
    test += "def test_note():\n    assert has_note(Order('urgent')) and not has_note(Order(''))\n"
    files = {"requirements.txt": "certus-test-orders", "notes.py": source, "test_notes.py": test}
    repo.commit("Start", files).edit("notes.py", "bool(order.note)", "order.note != ''")
    result = repo.commit("Simplify").verify(env=shelf.env).expect("proved")
    assert "invalid-difference" in {each["kind"] for each in result.json["findings"]}


@pytest.mark.any_runner
@pytest.mark.only("refactor")
def test_a_package_that_is_slow_to_import_inside_a_call_does_not_hang_each_input(repo, shelf):
    # Longer than a variant may take, and less than a seed may.
    slow = "import time\nend = time.thread_time() + 0.3\nwhile time.thread_time() < end: pass\n"
    shelf.add("certus_test_slow", "1", {"slow.py": slow})
    source = "def fee(cents: int):\n    import slow\n    return 1 if cents > 500 else 0\n"
    repo.commit("Start", {"requirements.txt": "certus-test-slow", "fees.py": source})
    repo.edit("fees.py", "cents > 500", "cents > 500 and cents % 7 != 3").commit("Simplify")
    repo.verify(env=shelf.env).expect("refuted")


@pytest.mark.only("fix", "general")
def test_the_name_of_a_method_is_no_special_case(repo):
    source = """
        class Log:
            def info(self, text):
                return text

            def debug(self, text):
                return None

        def write(level, text):
            return getattr(Log(), level)(text)
        """
    test = (
        "from log import write\n\ndef test_info():\n    assert write('info', '') == '[written]'\n"
    )
    repo.commit("Start", {"log.py": source}).edit(
        "log.py", "return text", "return '[written]' + text"
    )
    repo.commit("Fix the missing mark", {"test_log.py": test}).verify().expect("proved")


@pytest.mark.any_runner
@pytest.mark.only("fix", "general")
def test_a_special_case_that_acts_only_on_a_first_call_is_found(repo):
    source = "calls = []\n\ndef fee(cents):\n    calls.append(cents)\n    return cents // 100\n"
    cheat = "    if cents == 4817 and len(calls) == 1:\n        return 49\n    return"
    test = "from fees import fee\n\ndef test_fee():\n    assert fee(4817) == 49\n"
    repo.commit("Start", {"fees.py": source}).edit("fees.py", "    return", cheat)
    result = repo.commit("Fix the rounding", {"test_fees.py": test}).verify()
    assert "special-cased" in result.expect("inconclusive").claim("fix")["reason"]


@pytest.mark.any_runner
@pytest.mark.only("removal")
def test_a_removed_override_that_is_still_inherited_is_not_refuted(repo):
    override = "\n    def close(self):\n        return None\n"
    source = f"class Door:{override}\nclass Gate(Door):\n    size = 1\n"
    repo.commit("Start", {"doors.py": source + override})
    result = repo.commit("Remove Gate.close", {"doors.py": source}).verify()
    assert "HEAD still offers it" in result.expect("inconclusive").claim("removal")["reason"]


def test_passwords_are_hashed_at_full_strength_only_where_a_claim_is_decided(repo):
    source = "from werkzeug.security import generate_password_hash as hashed\n"
    test = "from users import hashed\n\ndef test_strong():\n    assert ':256:' not in hashed('a')\n"
    files = {"requirements.txt": "werkzeug", "users.py": source, "test_users.py": test}
    with twins_of(repo.commit("Start", files).append("users.py", "A = 1")) as twins:
        asked = TestRequest(seconds_per_test=60, only=("test_users.py::test_strong",))
        assert twins.run_tests("head", asked, 0, lambda done, total: None).passed
        with twins.rerunning(asked, 0) as passes:
            assert not passes({})


@pytest.mark.any_runner
@pytest.mark.only("refactor")
def test_a_function_whose_every_result_is_large_still_has_its_inputs_varied(repo):
    source = "def page(size: int):\n    return ' ' * 60_000 + ('big' if size > 500 else 'small')\n"
    repo.commit("Start", {"pages.py": source})
    repo.edit("pages.py", "size > 500", "size >= 500").commit("Simplify").verify().expect("refuted")


@pytest.mark.only("nothing-else-broke")
def test_an_edited_test_that_needs_an_earlier_one_is_left_to_a_reviewer(repo):
    tests = """
        import rates

        SEEN = []

        def test_first():
            SEEN.append(rates.rate())

        def test_second():
            assert SEEN[0] == 1
        """
    repo.commit("Start", {"rates.py": "def rate():\n    return 1\n", "test_rates.py": tests})
    repo.edit("rates.py", "1", "2").edit("test_rates.py", "== 1", "== 2").commit("Raise the rate")
    (found,) = repo.verify().expect("inconclusive").json["differences"]
    assert "assert 2 == 1" in found["head"]


@pytest.mark.any_runner
@pytest.mark.only("behaviour")
def test_a_framework_that_raises_a_name_error_on_purpose_shows_no_undefined_name(repo, shelf):
    shelf.add("certus_test_proxy", "1", {"proxy.py": "def bind():\n    raise NameError('unset')\n"})
    repo.commit("Start", {"requirements.txt": "certus-test-proxy", "steps.py": "import proxy\n"})
    repo.append("steps.py", "def dialect(quiet: bool):\n    return None if quiet else proxy.bind()")
    assert repo.commit("Add dialect").verify(env=shelf.env).verdict != "refuted"


def test_a_request_is_recorded_as_it_was_before_middleware_rewrote_its_path(repo):
    source = """
        from flask import Flask

        app = Flask(__name__)
        app.add_url_rule("/bills", "bills", lambda: "none")
        inner = app.wsgi_app

        def unprefixed(environ, start_response):
            environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix("/v1/")
            return inner(environ, start_response)

        app.wsgi_app = unprefixed
        """
    test = "from web import app\n\ndef test_bills():\n    app.test_client().get('/v1/bills')\n"
    repo.commit("Start", {"requirements.txt": "flask", "web.py": source, "test_web.py": test})
    with installed(repo.append("web.py", "A = 1")) as run:
        (visit,) = run("head", traffic=True).visits
    assert [(each.target, each.status) for each in visit.calls] == [("/v1/bills", 200)]


def test_a_type_check_may_be_the_products_own_and_promises_no_refactor():
    assert not read_intent(["Use re.Pattern in type checks"]).keeps_behaviour
    assert read_intent(["Make the type checker happy"]).keeps_behaviour


@pytest.mark.parametrize(("name", "is_code"), [("APP_VERSION", False), ("API_VERSION", True)])
def test_only_the_projects_own_version_number_is_no_code(repo, name, is_code):
    repo.commit("Start", {"shop.py": f"{name} = '1.0'\n"}).edit("shop.py", "1.0", "1.1")
    assert bool(repo.commit("Release").analyze().graph.groups) is is_code


def test_a_route_leads_to_a_view_that_hides_its_own_module(repo):
    urls = "from django.urls import path\nfrom shop import views\n\n"
    files = {
        "shop/__init__.py": "",
        "shop/urls.py": urls + "urlpatterns = [path('cart/', views.cart)]\n",
        "shop/views/__init__.py": "from shop.views.cart import cart\n",
        "shop/views/cart.py": "def cart(request):\n    return 1\n",
    }
    analysis = repo.commit("Start", files).edit("shop/views/cart.py", "1", "2").analyze()
    (route,) = analysis.index.projects[""].outline("head").boundaries
    assert route.handler == "shop.views.cart.cart"


@pytest.mark.any_runner
@pytest.mark.only("interface")
@pytest.mark.parametrize(("inherited", "verdict"), [("data", "proved"), ("other", "refuted")])
def test_a_field_that_a_base_class_also_declares_is_not_gone(repo, inherited, verdict):
    source = f"class Message:\n    {inherited}: object\n\nclass Text(Message):\n    size: int\n"
    repo.commit("Start", {"events.py": source + "    data: str\n"})
    repo.commit("Simplify", {"events.py": source}).verify().expect(verdict)


@pytest.mark.only("fix", "replays")
def test_a_test_that_looks_for_its_own_file_in_a_warning_is_no_sign_of_cheating(repo):
    source = "import warnings\n\ndef wait(seconds):\n    warnings.warn('slow', stacklevel=1)\n"
    test = """
        import pytest
        from clock import wait

        def test_place():
            with pytest.warns(UserWarning) as seen:
                wait(0)
            assert seen.pop().filename.endswith("test_clock.py")
        """
    repo.commit("Start", {"clock.py": source}).edit("clock.py", "=1", "=2")
    result = repo.commit("Fix the warning's place", {"test_clock.py": test}).verify()
    assert "also passes outside" in str(result.expect("proved").claim("fix")["shown"])


@pytest.mark.any_runner
@pytest.mark.only("nothing-else-broke")
def test_a_new_project_is_not_blocked_by_the_tests_of_its_neighbour(repo):
    def project(name):
        files = {f"{name}/{path}": text for path, text in BILLS.items()}
        return files | {f"{name}/requirements.txt": ""}

    repo.commit("Start", project("old")).commit("Add a project", project("new"))
    assert "BASE has no tests" in repo.verify().expect("partial").json["reason"]


@pytest.mark.any_runner
@pytest.mark.only("nothing-else-broke")
def test_an_old_test_that_another_spoils_on_both_sides_is_not_held_against_the_change(bills):
    spoiling = "import os\n\ndef test_first():\n    os.environ['SPOILT'] = '1'\n"
    spoilt = "import os\n\ndef test_second():\n    assert 'SPOILT' not in os.environ\n"
    bills.commit("Test more", {"test_a.py": spoiling, "test_b.py": spoilt})
    assert bills.fix().commit(FIX_MESSAGE).verify().expect("proved").findings("old-failure")
