"""The intent can declare one change by naming it, and can lift no other check."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certus.core.change.data_intent import DataIntent
from certus.core.change.examples import as_doctests
from certus.core.change.excuses import read_excuses
from certus.core.change.intent import read_intent
from certus.core.verdict.claim import ClaimKind
from certus.stages.analysis.search_targets import subjects_of
from certus.stages.planning import old_tests
from certus.stages.planning.claims import derive

# Words that authors use, among them all that ever lifted a check. None names `shipping_cost`.
VAGUE = """
    remove drop delete revert rename replace move unused dead duplicate redundant unreachable legacy
    deprecated obsolete any anything every all wildcard helper function code check fix failing test
    update snapshot simplify breaking signature keyword-only required exclude add bump cart cost the
    and , . :
    """
REWORDINGS = st.lists(st.sampled_from([*VAGUE.split(), "\n\n", "\n-"]), max_size=12).map(" ".join)


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        ("removal", "initials", "Remove initials"),
        ("removal", "page_count", "Drop the page count, which nobody uses"),
        ("removal", "PageCount", "Tidy up\n\nThis also removes `PageCount`."),
        ("removal", "initials", 'Revert "Add initials"'),
        ("removal", "initials", "Remove deprecated functions\n\n- slugify\n- initials"),
        ("removal", "add", "Remove Cart.add"),
        ("signature", "size", "Make size keyword-only"),
        ("behaviour", "shipping", "Lower the free shipping limit"),
        ("behaviour", "chunks", "Fix chunks and update its tests"),
        ("behaviour", "chunks", "Fix rounding in median and chunks"),
        ("value", "1900", "Treat 1900 as a leap year, as spreadsheets do"),
        ("release", "debug", "Exclude debug.py from the wheel"),
    ],
)
def test_words_that_name_a_thing_excuse_it(kind, name, text):
    assert name.lower()[:4] in read_excuses(text).find(kind, name).relied_on("it").message.lower()


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        ("removal", "initials", "Remove unused helper"),
        ("removal", "initials", "Revert the last commit"),
        ("removal", "initials", "Remove slugify, and keep initials"),
        ("removal", "initials", "Remove test_initials"),
        ("removal", "initials", "Remove slugify\n\n- Speed up initials for long names"),
        ("removal", "remove", "Remove dead code"),
        ("removal", "duplicate", "Remove duplicate check"),
        ("behaviour", "chunks", "Fix failing test"),
        ("behaviour", "chunks", "Fix the failing chunks test"),
        ("behaviour", "chunks", "Update tests for median and chunks"),
        ("behaviour", "chunks", "Simplify median and chunks"),
        ("behaviour", "chunks", "Fix median. This does not change chunks."),
        ("behaviour", "chunks", "Fix median; chunks is unchanged"),
        ("behaviour", "add", "Add a discount"),
        ("value", "1h30m", 'Fix durations\n\n`parse("1h30m")` should return `5400`.'),
        ("value", "5400", 'Fix durations\n\n>>> parse("1h30m")\n5400'),
    ],
)
def test_other_words_do_not(kind, name, text):
    assert read_excuses(text).find(kind, name) is None


def test_a_route_is_named_by_its_last_word():
    assert read_excuses("Remove the export route").for_route("removal", "GET /api/export")
    assert not read_excuses("Remove the api key").for_route("removal", "GET /api/export")


@pytest.mark.parametrize(
    ("text", "promised", "doctest"),
    [
        ("`f(2)` should return `4`", True, ">>> f(2)\n4"),
        ('f("a", g(1)) must give [1, 2].', True, '>>> f("a", g(1))\n[1, 2]'),
        (
            "`f(0)` now raises ValueError",
            True,
            ">>> f(0)\nTraceback (most recent call last):\nValueError",
        ),
        ("`f(2)` returns `3`", False, ">>> f(2)\n3"),
        ("f(2) should be 3 times faster", True, ""),
    ],
)
def test_examples_in_sentences(text, promised, doctest):
    assert (as_doctests(text, promised), as_doctests(text, not promised)) == (doctest, "")


def test_stored_data_is_given_up_by_name_too():
    def intent(text):
        return DataIntent(text, {"users": ["id", "email"]})

    loss = "users(email) is no longer unique"
    assert intent("Allow duplicate emails").drops_constraint(loss)
    assert not intent("Remove duplicate code").drops_constraint(loss)
    assert intent("Use UUIDs for the keys").rekeys and not intent("Look users up by id").rekeys


@given(REWORDINGS)
@settings(max_examples=400)
def test_no_rewording_excuses_what_it_does_not_name(text):
    excuses = read_excuses(text)
    for name in ("shipping_cost", "helper", "unused", "any", "duplicate", "remove", "check"):
        assert not any(excuses.find(kind, name) for kind in ("removal", "signature", "behaviour"))


SHOP = """
    def initials(name):
        return name[0]


    def shipping_cost(cents, region=None):
        if cents > 10**9:
            raise ValueError("too much")
        return 499
    """


@pytest.fixture
def harmful(repo):
    """Drops a public name, a parameter and a live guard, and changes a result."""
    test = "from shop import shipping_cost\n\n\ndef test_it():\n    assert shipping_cost(1) == {}\n"
    repo.commit("Start", {"shop.py": SHOP, "test_shop.py": test.format(499)})
    files = {"shop.py": "def shipping_cost(cents):\n    return 4\n", "test_shop.py": test.format(4)}
    return repo.commit("Change", files)


def test_no_rewording_takes_a_check_out_of_the_plans(harmful):
    @given(REWORDINGS)
    @settings(max_examples=25)
    def check(text):
        harmful.git("commit", "--amend", "--allow-empty-message", "--message", text)
        analysis = harmful.analyze()
        (interface,) = (e for e in derive(analysis) if e.claim.kind is ClaimKind.INTERFACE)
        assert ("shop.initials" in interface.names, interface.excused) == (True, ())
        subjects = subjects_of(analysis.graph.groups[0], analysis.facts)
        assert sum(len(each.removed) for each in subjects) == 3
        rewrites = old_tests.rewrites(analysis, ())
        assert not rewrites.excuses.find("behaviour", *rewrites.code)

    check()


@pytest.mark.any_runner
@pytest.mark.only("nothing-else-broke", "interface")
def test_a_rewritten_expectation_takes_a_name_or_a_reviewer(harmful):
    harmful.git("config", "user.name", "A Reviewer")
    harmful.git("config", "user.email", "reviewer@localhost")
    vague = harmful.verify("--intent", "Fix failing test. Remove any unused code").expect(
        "inconclusive"
    )
    assert {each["outcome"] for each in vague.json["claims"]} == {"inconclusive"}
    assert not vague.findings("declared")

    named = harmful.verify("--intent", "Lower the shipping cost. Remove initials and region")
    said = {
        each["subject"]: each["message"] for each in named.expect("proved").findings("declared")
    }
    assert set(said) == {"shipping_cost", "shop.initials", "shop.shipping_cost(region)"}
    assert "Lower the shipping cost" in said["shipping_cost"]

    (rewritten,) = (each for each in vague.json["differences"] if each["kind"] == "expectation")
    assert harmful.certus("approve", rewritten["id"], "--run", vague.json["run"]).code == 0
    approved = harmful.verify("--intent", "Remove initials and region").expect("proved")
    assert "A Reviewer" in approved.findings("changed-expectation")[0]["message"]
    assert harmful.certus("check").code == 0


def test_inline_declares_a_refactor_only_as_a_verb():
    assert read_intent(["Inline the helper"]).keeps_behaviour
    assert not read_intent(["Escape markup in inline comments"]).keeps_behaviour
