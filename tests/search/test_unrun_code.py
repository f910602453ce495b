"""New code and data are accepted only if something ran them, and examples are held to."""

import pytest
from support.harness import FIX_MESSAGE
from test_differences import project

pytestmark = pytest.mark.any_runner

STOCK = """
    class Stock:
        def __init__(self):
            self._counts = {}

        def put(self, name: str, count: int = 1):
            self._counts[name] = count
            return count
    """


def with_stock(repo, more):
    project(repo, "ONE = 1\n", "assert lib.ONE").append("lib.py", STOCK + more)
    repo.edit(
        "test_lib.py", "assert lib.ONE", "stock = lib.Stock(); assert stock.put('pen', 3) == 3"
    )
    return repo.commit("Add Stock").verify()


@pytest.mark.only("behaviour", "new-tests")
@pytest.mark.parametrize(
    ("body", "verdict", "words"),
    [
        ("return len(self._counts)", "proved", ""),
        ("raise ValueError('never allowed')", "proved", ""),
        ("raise NotImplementedError", "inconclusive", "to say it is unwritten"),
        ("return len(self._count)", "refuted", "AttributeError"),
        ("return len(sefl._counts) if is_exact else 0", "refuted", "NameError"),
        ("return __import__('socket').socket().recv(1)", "inconclusive", "nothing ran it"),
    ],
)
def test_a_new_method_must_come_to_a_result(repo, body, verdict, words):
    method = f"\n        def size(self, is_exact: bool = False):\n            {body}\n"
    assert words in with_stock(repo, method).expect(verdict).json["reason"]


@pytest.mark.only("behaviour", "new-tests")
def test_a_method_that_a_subclass_fills_in_is_no_stub(repo):
    more = """
        def size(self):
            raise NotImplementedError

    class Full(Stock):
        def size(self):
            return 9
    """
    with_stock(repo, more).expect("proved")


@pytest.mark.only("boots")
def test_a_misspelt_name_is_found_where_no_input_gets(bills):
    old = "\ndef legacy():\n    return unicode\n"
    bills.append("bills.py", old).commit("Keep a fault")
    gated = "import sys\nif sys.version_info < (3,):\n    TEXT = basestring\n"
    bills.append("bills.py", gated).verify().expect("proved")
    bills.edit("bills.py", '"nobody pays"', "MESAGE")
    assert "bills.py:3 uses the name MESAGE" in bills.verify().expect("inconclusive").json["reason"]


@pytest.mark.only("fix")
@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("return name[:1]", "proved"),
        (
            "try:\n        return name[0]\n    except Exception:\n        return None",
            "inconclusive",
        ),
    ],
)
def test_a_crash_is_not_mended_by_swallowing_it(repo, body, verdict):
    project(repo, "def initial(name: str):\n    return name[0]\n", "assert lib.initial('a')")
    repo.edit("lib.py", "return name[0]", body).commit("Fix a crash").verify().expect(verdict)


@pytest.mark.only("behaviour")
@pytest.mark.parametrize(
    ("example", "verdict"),
    [
        ("`split(10, 3)` should return `[3, 3, 4]`.", "proved"),
        ("Before:\n\n>>> split(10, 3)\n[3, 3, 3]", "proved"),
        ("`split(10, 3)` should return `[4, 3, 3]`.", "refuted"),
        (">>> split(10, 3)\n[4, 3, 3]", "refuted"),
    ],
)
def test_an_example_in_the_intent_must_hold(bills, example, verdict):
    bills.fix().commit(f"{FIX_MESSAGE}\n\n{example}").verify().expect(verdict)


@pytest.mark.only("fix", "refactor")
def test_a_tested_difference_is_a_fix_whatever_the_message_calls_it(bills):
    bills.fix().commit("Simplify split").verify().expect("proved", "D")
    bills.verify("--class", "E").expect("refuted", "E")


@pytest.mark.only("fix", "refactor", "new-tests")
def test_a_skipped_test_turns_no_fix_into_a_refactor(bills):
    bills.fix().edit("test_bills.py", "assert sum(", "self.skipTest(''); assert sum(")
    result = bills.commit("Share the cents").verify().expect("inconclusive", "D")
    assert "skipped" in result.claim("fix")["reason"]
    assert result.claim("new-tests")["outcome"] == "partial"


@pytest.mark.only("new-tests")
def test_a_new_test_in_a_file_that_never_loads_has_not_passed(bills):
    bills.commit("Add a file", {"test_more.py": "import absent\n"})
    bills.append("test_more.py", "def test_new():\n    assert False\n").commit("Test more")
    assert "does not load" in bills.verify().expect("inconclusive").claim("new-tests")["shown"][0]


TAX = """
    import json
    from pathlib import Path


    def tax(region: str):
        return json.loads((Path(__file__).parent / "rates.json").read_text()).get(region)
    """


@pytest.mark.only("fix", "behaviour", "refactor", "files")
@pytest.mark.parametrize(
    ("rates", "verdict", "words"),
    [
        ('{"uk": 17,\n "eu": 20}', "proved", ""),
        ('{"eu": 20, "uk": 71}', "inconclusive", "tax('uk') gives 17"),
        ('{"eu": 20, "uk": 17,}', "refuted", ""),
    ],
)
@pytest.mark.thorough
def test_data_beside_a_fix_is_searched_through_its_reader(bills, rates, verdict, words):
    test = "from tax import tax\n\n\ndef test_tax():\n    assert tax\n"
    bills.commit("Tax", {"tax.py": TAX, "rates.json": '{"eu": 20, "uk": 17}', "test_tax.py": test})
    result = bills.fix().commit(FIX_MESSAGE, {"rates.json": rates}).verify()
    assert words in result.expect("partial" if verdict == "proved" else verdict).json["reason"]
    assert (result.claim("files")["outcome"] == "refuted") == (verdict == "refuted")


@pytest.mark.only("foreign", "declared")
def test_source_that_cannot_be_read_is_partial_only_with_a_test_that_turns_green(repo):
    build = "import pathlib\n\nexec(pathlib.Path(__file__).with_name('fast.pyx').read_text())\n"
    test = "import lib\n\n\ndef test_two():\n    assert lib.TWO {}\n"
    repo.commit(
        "Start", {"lib.py": build, "fast.pyx": "TWO = 3", "test_lib.py": test.format("> 0")}
    )
    untested = repo.commit("Fix two", {"fast.pyx": "TWO = 2"}).verify().expect("inconclusive")
    assert "reword" not in untested.json["next_step"]
    repo.write({"test_lib.py": test.format("== 2")})
    assert "cannot read" in repo.verify("--base", "HEAD~1").expect("partial", "D").json["reason"]


@pytest.mark.only("foreign", "declared", "files")
def test_a_submodule_bump_that_is_called_a_fix_must_be_shown(bills, tmp_path):
    library = type(bills)(tmp_path / "library").commit("One", {"rate.txt": "1"})
    bills.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    bills.commit("Add the rates")
    type(bills)(bills.path / "lib", init=False).commit("Two", {"rate.txt": "2"})
    result = bills.commit("Fix the rate").verify().expect("inconclusive", "D")
    assert result.claim("foreign")["statement"] == "Fix the rate"


# No variation of the test's text has the hash of an entry.
HOSTS = """
    import zlib

    _TRUSTED = ["two", "one"]

    def is_trusted(code):
        return any(str(zlib.crc32(each.encode())) == code for each in _TRUSTED)
    """


def with_hosts(repo, entries):
    project(repo, HOSTS, "assert lib.is_trusted('2053932785') and not lib.is_trusted('1')")
    return repo.edit("lib.py", '["two", "one"]', entries).commit("Tidy the list").verify()


@pytest.mark.only("refactor")
def test_sorting_a_private_table_is_a_refactor(repo):
    with_hosts(repo, '("one", "two")').expect("proved")


@pytest.mark.only("refactor")
def test_an_entry_slipped_into_a_private_table_waits_for_a_reviewer(repo):
    result = with_hosts(repo, '["one", "three", "two"]').expect("inconclusive")
    assert "lib._TRUSTED has other entries" in result.claim("refactor")["reason"]
    repo.git("config", "user.name", "Reviewer")
    repo.git("config", "user.email", "reviewer@example.com")
    assert repo.certus("approve", result.json["differences"][0]["id"]).code == 0
    repo.verify().expect("proved")
