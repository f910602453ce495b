"""A fix is accepted only if its tests show each kind and cause of difference that it makes."""

import pytest
from test_differences import project

pytestmark = [pytest.mark.any_runner, pytest.mark.only("behaviour")]

PRICES = """
    def price(count: int) -> int:
        if count < 0:
            raise ValueError("negative")
        if count >= 50:
            return count * 8
        return count * 11
    """
PRICE_TEST = "assert lib.price(2) == 20"

# (source, the new test's check, edits, words of the reason)
SIDE_EFFECTS = {
    "a second edit": (
        PRICES,
        PRICE_TEST,
        {"* 11": "* 10", "* 8": "* 7"},
        "no test needs that",
    ),
    "a new error": (
        PRICES,
        PRICE_TEST,
        {"* 11": "* 10", "count < 0": "count <= 0"},
        "now ends in ValueError",
    ),
    "a changed argument": (
        "def median(items: list[int]) -> int:\n    return items[len(items) // 2]\n",
        "assert lib.median([3, 1, 2]) == 2",
        {
            "    return items[": "    if len(items) > 3:\n        items.sort()\n"
            "    return sorted(items)["
        },
        "no test",
    ),
    "None in a text": (
        "def label(name: str, unit: str | None = None) -> str:\n    return name\n",
        "assert lib.label('mass', 'kg') == 'mass (kg)'",
        {"return name": "return f'{name} ({unit})'"},
        "no test shows None in a result",
    ),
    "a sentinel inside a result": (
        "import enum\n\nclass Marker(enum.Enum):\n    UNSET = 1\n\n"
        "def options(given: dict[str, int]) -> dict:\n    return {'size': None}\n",
        "assert lib.options({'size': 2}) == {'size': 2}",
        {": None}": ": given.get('size', Marker.UNSET)}"},
        "Marker",
    ),
    "a text that is now refused": (
        "import re\n\ndef is_name(text: str) -> bool:\n    return '?' not in text\n",
        "assert lib.is_name('why?') is True",
        {"'?' not in text": "bool(re.fullmatch(r'[^%]*', text))"},
        "no test shows True becoming False",
    ),
    "letter case that now matters": (
        "def kind(name: str) -> str:\n"
        "    return 'image' if name.lower().endswith('png') else 'other'\n",
        "assert lib.kind('notpng') == 'other' and lib.kind('a.png') == 'image'",
        {"name.lower().endswith('png')": "name.endswith('.png')"},
        "alike in",
    ),
}


def fixed(repo, source, check, edits):
    project(repo, source, "assert lib")
    for old, new in edits.items():
        repo.edit("lib.py", old, new)
    repo.edit("test_lib.py", "assert lib\n", f"{check}\n")
    return repo.commit("Fix a wrong result").verify()


@pytest.mark.parametrize("name", SIDE_EFFECTS)
def test_a_side_effect_stops_a_fix_and_comes_first(repo, name):
    *change, reason = SIDE_EFFECTS[name]
    differences = fixed(repo, *change).expect("inconclusive").json["differences"]
    assert differences[0]["mark"] == "unexplained"
    assert any(reason in each.get("why", "") for each in differences), differences


def test_a_fix_alone_has_one_shown_line(repo):
    run = fixed(repo, PRICES, PRICE_TEST, {"* 11": "* 10"}).expect("proved")
    assert [each["mark"] for each in run.json["differences"]] == ["shown"]


def test_an_argument_that_base_ignored_is_still_held_to_its_type(repo):
    source = "def line(words, gap=' '):\n    return ' '.join(words)\n"
    check = "assert lib.line(['a', 'b'], gap='|') == 'a|b'"
    fixed(repo, source, check, {"' '.join": "gap.join"}).expect("proved")


def test_an_old_error_behind_a_new_option_is_no_side_effect(repo):
    source = (
        "def run(words: list[str]) -> int:\n"
        "    if '--quiet' in words:\n        raise ValueError('unknown option')\n"
        "    return int(words[-1])\n"
    )
    edits = {"'--quiet' in words": "words == ['--quiet']"}
    fixed(repo, source, "assert lib.run(['--quiet', '7']) == 7", edits).expect("proved")


@pytest.mark.full_search
@pytest.mark.only("refactor")
@pytest.mark.thorough
def test_the_one_wrong_function_of_a_wide_refactor_is_found(repo):
    function = "def fee_{0}(cents: int) -> int:\n    return 0 if cents >= {1} else 5\n\n\n"
    source = "".join(function.format(each, 1000 + each) for each in range(20))
    project(repo, source, "assert lib.fee_0(1) == 5")
    tidied = source.replace("0 if cents >=", "5 if cents <").replace("else 5", "else 0")
    run = repo.commit("Simplify fees", {"lib.py": tidied.replace("< 1017", "<= 1017")}).verify()
    assert [each["call"] for each in run.expect("refuted").json["differences"]] == ["fee_17(1017)"]


def test_the_one_new_case_of_a_long_table_says_what_the_fix_is(repo):
    repo.quick = False
    table = "@pytest.mark.parametrize('text', [*map(str, range(81)), {}])\n"
    test = (
        "import pytest\nimport lib\n\n"
        + table
        + "def test_name(text):\n    assert lib.is_name(text)\n"
    )
    source = "def is_name(text: str) -> bool:\n    return '?' not in text\n"
    repo.commit("Start", {"lib.py": source, "test_lib.py": test.format("")})
    repo.edit("lib.py", "'?'", "'%'").commit("Fix names", {"test_lib.py": test.format("'why?'")})
    assert "True becoming False" in repo.verify().expect("inconclusive").json["reason"]


def test_a_float_for_an_argument_that_base_ignored_is_no_new_type(repo):
    source = "def fare(axles):\n    return 4\n"
    fixed(repo, source, "assert lib.fare(5) == 10", {"4": "2 * axles"}).expect("proved")


def test_one_more_member_of_an_enum_changes_no_behaviour(repo):
    source = "import enum\n\nclass Size(enum.Enum):\n    SMALL = 1\n    LARGE = 3\n"
    edits = {"    LARGE": "    MEDIUM = 2\n    LARGE"}
    assert not fixed(repo, source, "assert lib.Size.MEDIUM", edits).json["differences"]


@pytest.mark.full_search
def test_a_mended_result_that_is_passed_on_is_no_second_difference(repo):
    source = (
        "def split(cents, people):\n    if people < 1:\n        raise ValueError('nobody')\n"
        "    return [cents // people] * people\n"
    )
    shares = "[cents // people + (seat < cents % people) for seat in range(people)]"
    edits = {"[cents // people] * people": shares}
    fixed(repo, source, "assert sum(lib.split(2, 3)) == 2", edits).expect("proved")
