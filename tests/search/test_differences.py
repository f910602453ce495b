"""What the search finds, and what each kind of difference does to a verdict."""

import subprocess
import sys
import textwrap

import pytest
from support.harness import BUG, FIX, FIX_MESSAGE

pytestmark = pytest.mark.any_runner

REFACTOR = "Simplify the code"


def project(repo, source, *checks):
    """A module `lib`, with one test for each check."""
    tests = "".join(
        f"\n    def test_{number}(self):\n{textwrap.indent(textwrap.dedent(check), ' ' * 8)}\n"
        for number, check in enumerate(checks)
    )
    header = "import asyncio\nimport unittest\n\nimport lib\n\n\nclass Tests(unittest.TestCase):"
    files = {"lib.py": source, **({"test_lib.py": header + tests} if checks else {})}
    return repo.commit("Start", files)


def changed(repo, old, new, message=REFACTOR, *args):
    return repo.edit("lib.py", old, new).commit(message).verify(*args)


def pasted(repo, snippet, revision):
    repo.git("checkout", "--quiet", revision)
    done = subprocess.run(
        [sys.executable, "-B", "-c", snippet], cwd=repo.path, capture_output=True, text=True
    )
    repo.git("checkout", "--quiet", "main")
    return done.stdout, done.stderr.splitlines()[-1:]


# Each passes its test on both sides: (source, check, old, new).
FALSE_REFACTORS = {
    "a boundary that no constant names": (
        "def fee(cents):\n    return 0 if cents * 7 + 13 >= 86_421 else 5\n",
        "assert lib.fee(10) == 5 and lib.fee(99_999) == 0",
        ">=",
        ">",
    ),
    "a generator": (
        "def pairs(items):\n    for at in range(0, len(items), 2):\n"
        "        yield items[at : at + 2]\n",
        "assert list(lib.pairs([1, 2, 3, 4])) == [[1, 2], [3, 4]]",
        "len(items), 2",
        "len(items) - 1, 2",
    ),
    "a coroutine": (
        "import asyncio\n\nasync def half(n):\n    await asyncio.sleep(1)\n    return n // 2\n",
        "assert asyncio.run(lib.half(8)) == 4",
        "n // 2",
        "int(n / 2)",
    ),
    "a property": (
        """
        class Box:
            def __init__(self, width, height):
                self.width, self.height = width, height

            @property
            def longest(self):
                return self.width if self.width > self.height else self.height
        """,
        "assert lib.Box(3, 2).longest == 3",
        "self.width if self.width > self.height else self.height",
        "self.width",
    ),
    "a sequence of calls": (
        """
        class Tally:
            def __init__(self):
                self._total = 0

            def add(self, amount):
                self._total = self._total + amount

            def total(self):
                return self._total
        """,
        "tally = lib.Tally()\ntally.add(2)\nassert tally.total() == 2",
        "self._total + amount",
        "amount",
    ),
    "a callback": (
        """
        def visit(items, report):
            for item in items:
                report(item)
        """,
        "seen = []\nlib.visit([1, 2], seen.append)\nassert seen == [1, 2]",
        "in items",
        "in dict.fromkeys(items)",
    ),
    "a private constant": (
        "_RATES = {'a': 1, 'b': 2}\n\ndef rate(kind):\n    return _RATES[kind]\n",
        "assert lib.rate('a') == 1",
        "{'a': 1, 'b': 2}",
        "dict(a=1, b=3)",
    ),
    "a class attribute": (
        "class Pager:\n    size = 20\n    name = 'pager'\n",
        "assert lib.Pager.name == 'pager'",
        "20",
        "2 * 100",
    ),
    "a private helper": (
        "def _tidy(text):\n    return text.strip()\n\ndef greet(name):\n"
        "    return 'Hi ' + _tidy(name)\n",
        "assert lib.greet(' Al') == 'Hi Al'",
        "strip",
        "lstrip",
    ),
    "a shared result": (
        "import functools\n\ndef letters(word):\n    return sorted(word)\n",
        "assert lib.letters('ba') == ['a', 'b']",
        "def letters",
        "@functools.cache\ndef letters",
    ),
    "a pattern": (
        "import re\n\ndef is_code(text):\n"
        "    return bool(re.fullmatch(r'[A-F]{3}-\\d{2,4}', text))\n",
        "assert not lib.is_code('no')",
        "{2,4}",
        "{2,3}",
    ),
    "output": (
        "def warn(count):\n    if count > 3:\n        print('many')\n",
        "lib.warn(1)",
        "> 3",
        ">= 3",
    ),
    "a written file": (
        "def save(lines: list[str]):\n    with open('out.txt', 'w') as file:\n"
        "        file.write(''.join(line + '\\n' for line in lines))\n",
        "lib.save(['a'])",
        "''.join(line + '\\n' for line in lines)",
        "'\\n'.join(lines) + '\\n'",
    ),
}


def all_at_once(repo, cases):
    """Verifies each case as a module of its own, `lib0` and so on, in one commit."""
    checks = [check.replace("lib.", f"lib{n}.") for n, (_, check, _, _) in enumerate(cases)]
    repo.write({f"lib{n}.py": source for n, (source, *_) in enumerate(cases)})
    project(repo, "", *(f"import lib{n}\n{check}" for n, check in enumerate(checks)))
    for n, (_, _, old, new) in enumerate(cases):
        repo.edit(f"lib{n}.py", old, new)
    return repo.commit(REFACTOR).verify()


@pytest.mark.parametrize("third", range(3))
@pytest.mark.only("refactor", "nothing-else-broke")
def test_false_refactors_are_refuted_by_lines_that_can_be_pasted(repo, third):
    names = list(FALSE_REFACTORS)[third::3]
    result = all_at_once(repo, [FALSE_REFACTORS[name] for name in names]).expect("refuted", "E")
    assert result.claim("nothing-else-broke")["outcome"] == "proved"
    snippets = {e["subject"].partition(".")[0]: e["snippet"] for e in result.json["differences"]}
    for n, name in enumerate(names):
        snippet = snippets.get(f"lib{n}", "")
        assert pasted(repo, snippet, "main~1") != pasted(repo, snippet, "main"), name


# Pitfall 29: none of these is a difference.
TRUE_REFACTORS = {
    "not a number": (
        "def mean(values):\n    return sum(values) / len(values) if values else float('nan')\n",
        "assert lib.mean([1.0, 3.0]) == 2",
        "float('nan')",
        "float('inf') - float('inf')",
    ),
    "equal sets": (
        "def unique(words):\n    return {word for word in words}\n",
        "assert lib.unique(['a', 'b', 'a']) == {'a', 'b'}",
        "{word for word in words}",
        "set(reversed(list(words)))",
    ),
    "an order that was never fixed": (
        "def unique(words):\n    return list(set(words))\n",
        "assert sorted(lib.unique(['a', 'b', 'a'])) == ['a', 'b']",
        "list(set(words))",
        "list(dict.fromkeys(words))",
    ),
    "a wrong type": (
        "def double(count: int):\n    return count * 2\n",
        "assert lib.double(2) == 4",
        "count * 2",
        "count << 1",
    ),
    "the clock and random numbers": (
        "import datetime, random, time\n\ndef stamp(name):\n"
        "    return name + str((time.time(), random.random(), datetime.datetime.now()))\n",
        "assert lib.stamp('a')[0] == 'a'",
        "name + str((time.time(), random.random(), datetime.datetime.now()))",
        "name + repr((time.time(), random.random(), datetime.datetime.now()))",
    ),
    "private state": (
        "class Stack:\n    def __init__(self): self._a = []\n"
        "    def push(self, item): self._a.append(item); return len(self._a)\n",
        "assert lib.Stack().push(1) == 1",
        "self._a = []\n    def push(self, item): self._a.append(item); return len(self._a)",
        "self._n = 0\n    def push(self, item): self._n += 1; return self._n",
    ),
    "the names of starred parameters": (
        "def total(*args, **kwargs):\n    return sum(args) + len(kwargs)\n",
        "assert lib.total(1, 2, a=1) == 4",
        "*args, **kwargs):\n    return sum(args) + len(kwargs)",
        "*parts, **named):\n    return sum(parts) + len(named)",
    ),
}


@pytest.mark.only("refactor", "interface", "challenger")
def test_true_refactors_are_proved(repo):
    result = all_at_once(repo, list(TRUE_REFACTORS.values())).expect("proved", "E")
    assert result.json["differences"] == []


CHECKED = """
    def root(number):
        if number < 0:
            raise ValueError("negative")
        return number**0.5
    """


@pytest.mark.only("refactor")
def test_wording_of_an_error_is_only_a_finding(repo):
    project(repo, CHECKED, "assert lib.root(4) == 2")
    result = changed(repo, '"negative"', '"it is below zero"').expect("proved")
    assert "below zero" in result.findings("wording-difference")[0]["message"]


@pytest.mark.only("refactor")
def test_undeclared_difference_is_inconclusive_and_class_e_refutes(repo):
    project(repo, CHECKED, "assert lib.root(4) == 2")
    result = changed(repo, "< 0", "<= 0", "Update lib").expect("inconclusive")
    assert result.json["differences"][0]["call"].endswith("root(0)")
    repo.verify("--class", "E").expect("refuted")


@pytest.mark.only("refactor")
def test_argument_errors_on_both_sides_prove_nothing(repo):
    """Pitfall 30."""
    project(
        repo, "def send(client):\n    return client.post().ok\n\nLIMIT = 1\n", "assert lib.LIMIT"
    )
    result = changed(repo, ".post()", ".put()").expect("inconclusive")
    assert "no valid input compared lib.send" in result.json["reason"]
    assert "inputs ran, and" in result.claim("refactor")["shown"][0]


@pytest.mark.only("refactor", "challenger")
def test_result_that_is_all_noise_proves_nothing(repo):
    project(repo, "def token(size: int):\n    return id(object()) + size\n", "assert lib.token(1)")
    changed(repo, "+ size", "- size").expect("inconclusive")


@pytest.mark.only("refactor")
def test_untested_code_is_searched_from_its_annotations(repo):
    project(repo, "def last(items: list[int]) -> int:\n    return items[len(items) - 1]\n")
    changed(repo, "items[len(items) - 1]", "max(items)").expect("refuted")


@pytest.mark.only("refactor")
def test_difference_on_a_guessed_input_neither_refutes_nor_proves(repo):
    project(repo, "def double(x):\n    return x * 2\n\nLIMIT = 1\n", "assert lib.LIMIT")
    result = changed(repo, "x * 2", "x * 3").expect("inconclusive")
    assert "whether that input is valid" in result.json["reason"]


@pytest.mark.only("refactor")
def test_removed_branch_that_no_input_reaches_is_not_proved(repo):
    guard = "    if hashlib.md5(text.encode()).hexdigest() == 'x':\n        return ''\n"
    source = f"import hashlib\n\ndef shout(text):\n{guard}    return text.upper()\n"
    result = changed(project(repo, source, "assert lib.shout('a') == 'A'"), guard, "")
    assert "taken out of BASE at lib.py:5" in result.expect("inconclusive").json["reason"]


@pytest.mark.only("refactor", "challenger")
def test_line_for_another_platform_is_an_exclusion(repo):
    source = (
        "import sys\n\nWIN = sys.platform == 'win32'\n\ndef join(a, b):\n"
        "    if WIN:\n        return a + ';' + b\n    return a + ':' + b\n"
    )
    project(repo, source, "assert lib.join('a', 'b') == 'a:b'")
    claim = changed(repo, "a + ';' + b", "f'{a};{b}'").expect("partial").claim("refactor")
    assert [each["artifact"] for each in claim["frontier"]["exclusions"]] == ["lib.py:7"]


@pytest.mark.only("refactor")
@pytest.mark.parametrize(
    "edit", [("json = None", "import simplejson as json"), ("ImportError", "ModuleNotFoundError")]
)
def test_handler_for_a_missing_package_is_an_exclusion(repo, edit):
    source = "try:\n    import json\nexcept ImportError:\n    json = None\n\ndef dump(value):\n"
    project(repo, f"{source}    return json.dumps(value)\n", "assert lib.dump(1) == '1'")
    changed(repo, *edit).expect("partial")


@pytest.mark.only("refactor")
@pytest.mark.parametrize(
    ("new", "verdict"),
    [("KeyError(key) from None", "proved"), ("LookupError(key) from None", "inconclusive")],
)
def test_what_a_linter_asks_for_needs_no_coverage(repo, new, verdict):
    source = (
        "def find(key: str):\n    try:\n        return key.upper()\n"
        "    except MemoryError:\n        raise KeyError(key)\n"
    )
    project(repo, source, "assert lib.find('a') == 'A'")
    changed(repo, "KeyError(key)", new).expect(verdict)


@pytest.mark.only("refactor")
@pytest.mark.thorough
def test_an_address_in_a_repr_is_not_shown_as_the_difference(repo):
    source = (
        "class Page:\n    def __init__(self, text):\n        self.size = len(text)\n\n"
        "    def __repr__(self):\n        return f'<Page memory:{id(self):x}>'\n"
    )
    project(repo, source, "assert lib.Page('a').size == 1")
    result = changed(repo, "len(text)", "len(text.strip())").expect("refuted")
    assert all(each["head"].isdigit() for each in result.json["differences"])


@pytest.mark.only("refactor")
def test_annotation_of_a_local_variable_needs_no_coverage(repo):
    source = "def send(client):\n    sent: list = client.post()\n    return sent\n\nLIMIT = 1\n"
    changed(project(repo, source, "assert lib.LIMIT"), ": list", ": list[int]").expect("proved")


@pytest.mark.only("refactor")
def test_name_that_a_module_serves_on_demand_is_compared(repo):
    project(repo, "__version__ = '1'\nLIMIT = 1\n", "assert lib.LIMIT")
    served = "def __getattr__(name):\n    if name == '__version__':\n        return '2'\n"
    result = changed(repo, "__version__ = '1'\n", f"{served}    raise AttributeError(name)\n")
    assert "lib.__version__" in result.expect("refuted").json["differences"][0]["call"]


HOSTILE = {
    "does not finish": "while True: pass",
    "MemoryError": "return [bytes(2**30) for _ in range(3)]",
    "SystemExit": "raise SystemExit(3)",
    "ends the interpreter": "import ctypes; ctypes.string_at(0)",
    "no usable repr": "return type('Bad', (), {'__repr__': None})()",
    "[[...]]": "loop = []; loop.append(loop); return loop",
    "'xxxx": "return 'x' * 10**6",
    "PermissionError": "open(__file__, 'w')",
}


@pytest.mark.only("refactor")
@pytest.mark.thorough
def test_hostile_code_costs_one_call(repo):
    source, check = "def step(n):\n    return n + 1\n", "assert lib.step(1) == 2"
    edits = [f"    if n == 7:\n        {code}\n    return" for code in HOSTILE.values()]
    result = all_at_once(repo, [(source, check, "    return", new) for new in edits])
    for shown in HOSTILE:
        found = next(e for e in result.expect("refuted").json["differences"] if shown in e["head"])
        assert "step(7" in found["call"]
        assert len(found["head"]) < 1000


@pytest.mark.only("refactor")
@pytest.mark.thorough
def test_code_that_starts_a_thread_on_import_is_still_searched(repo):
    source = (
        "import os, threading\n\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()"
        "\n\ndef step(n):\n    return n + 1\n"
    )
    project(repo, source, "assert lib.step(1) == 2")
    result = changed(repo, "return n + 1", "return os._exit(0) if n == 7 else n + 1")
    assert result.expect("refuted").json["differences"][0]["head"] == "ends the interpreter"


@pytest.mark.parametrize("minor", [9, 13])
@pytest.mark.only("refactor")
def test_search_runs_with_a_tracer_and_with_monitoring(repo, minor, python):
    source, check, old, new = FALSE_REFACTORS["a sequence of calls"]
    project(repo, source, check)
    changed(repo, old, new, REFACTOR, "--python", python(minor)).expect("refuted")


@pytest.mark.without("nothing-else-broke", "boots", "interface")
def test_same_seed_gives_the_same_verdict(bills):
    bills.fix().commit(FIX_MESSAGE)
    first, second = (bills.verify("--seed", "5").json for _ in range(2))
    assert first["differences"]
    for field in ("verdict", "claims", "differences", "findings"):
        assert first[field] == second[field]


@pytest.mark.only("fix", "behaviour")
def test_fix_that_adds_a_crash_is_refuted(bills):
    code = "return [cents * (cents + seat) // (people * cents) for seat in range(people)]"
    result = bills.fix(code=code).commit(FIX_MESSAGE).verify().expect("refuted", "D")
    assert result.claim("fix")["outcome"] == "proved"
    assert result.json["differences"][0]["kind"] == "crash"
    assert "ZeroDivisionError" in result.json["differences"][0]["head"]
    assert bills.certus("check").code == 0


READER = """
import abc
import io
import typing

class Source:
    @abc.abstractmethod
    def read(self): ...

def text(source: {kind}):
    return source.read()
"""


@pytest.mark.only("behaviour")
@pytest.mark.parametrize("kind", ["typing.IO[str]", "Source"])
def test_bare_interface_is_no_input_that_a_fix_must_bear(repo, kind):
    project(repo, READER.format(kind=kind), "assert lib.text(lib.io.StringIO('a')) == 'a'")
    repo.edit("test_lib.py", "StringIO('a')", "StringIO('a ')")
    changed(repo, "source.read()", "source.read().strip()", "Fix blanks").expect("proved", "D")


@pytest.mark.only("refactor")
@pytest.mark.parametrize(
    ("kind", "made"), [("typing.TextIO", "StringIO"), ("typing.IO[bytes]", "BytesIO")]
)
def test_file_is_made_from_its_annotation(repo, kind, made):
    project(repo, READER.format(kind=kind))
    result = changed(repo, "source.read()", "source.readline()").expect("refuted")
    assert f"text({made}(" in result.json["differences"][0]["snippet"]


@pytest.mark.only("behaviour")
def test_side_effect_of_a_fix_is_shown_first_and_marked(bills):
    code = f"if people == 40:\n        return []\n    {FIX}"
    run = bills.fix(code=code).commit(FIX_MESSAGE).verify().expect("inconclusive")
    first, *rest = run.json["differences"]
    assert (first["head"], first["mark"], first["covered"]) == ("[]", "unexplained", False)
    assert any(each["covered"] for each in rest)


@pytest.mark.only("feature", "behaviour")
def test_new_entry_point_that_always_crashes_is_refuted(repo):
    project(repo, CHECKED, "assert lib.root(4) == 2")
    repo.append("lib.py", "def cube(number: int):\n    return power(number, 3)\n")
    assert (
        "cube is new and fails" in repo.commit("Add cube").verify().expect("refuted").json["reason"]
    )


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        (">>> sum(split(1000, 3))\n1000", "proved"),
        ("`split(5, 2)` should return `[2, 3]`.", "proved"),
        (">>> split(5, 2)\n[3, 2]", "inconclusive"),
        (">>> split(4, 2)\n[2, 2]", "inconclusive"),
    ],
)
@pytest.mark.only("fix", "challenger")
def test_example_in_the_intent_is_a_reproduction_only_if_it_turns(bills, said, verdict):
    bills.edit("bills.py", BUG, FIX).commit(f"{FIX_MESSAGE}\n\n{said}").verify().expect(
        verdict, "D"
    )


@pytest.mark.parametrize(
    ("message", "new", "verdict"),
    [
        ("Fix the crash in initial", "name[:1]", "proved"),
        ("Fix the KeyError in initial", "name[:1]", "inconclusive"),
        ("Fix the crash in initial", "name[:1].upper()", "inconclusive"),
    ],
)
@pytest.mark.only("fix", "challenger")
@pytest.mark.thorough
def test_mended_crash_proves_a_fix_only_if_nothing_else_changed(repo, message, new, verdict):
    project(repo, "def initial(name):\n    return name[0]\n", "assert lib.initial('Al') == 'A'")
    changed(repo, "name[0]", new, message).expect(verdict, "D")


@pytest.mark.only("fix", "behaviour")
@pytest.mark.thorough
def test_emitted_tests_prove_the_fix_once_committed_and_overwrite_nothing(bills):
    bills.edit("bills.py", BUG, FIX).commit(FIX_MESSAGE, {"test_differences.py": "MINE = 1\n"})
    result = bills.verify("--emit-tests", ".").expect("inconclusive")
    assert "Wrote test_differences_2.py" in result.err
    assert (bills.path / "test_differences.py").read_text() == "MINE = 1\n"
    bills.commit("Test it").verify("--base", "main~2").expect("proved", "D")


@pytest.mark.only("refactor")
@pytest.mark.thorough
def test_emitted_tests_of_a_false_refactor_hold_on_base_alone(repo, tmp_path):
    source, check, old, new = FALSE_REFACTORS["output"]
    changed(project(repo, source, check), old, new, REFACTOR, "--emit-tests", tmp_path / "out")
    command = [sys.executable, "-B", "-m", "pytest", "-pno:cacheprovider", tmp_path / "out"]
    codes = []
    for revision in ("main~1", "main"):
        repo.git("checkout", "--quiet", revision)
        codes.append(subprocess.run(command, cwd=repo.path, capture_output=True).returncode)
    assert codes == [0, 1]


def test_emit_tests_refuses_a_file_before_the_run(bills):
    result = bills.fix().certus("verify", "--emit-tests", "bills.py/tests")
    assert (result.code, result.out) == (2, "")
    assert "bills.py is not a folder" in result.err


@pytest.mark.only("fix", "refactor")
def test_difference_from_a_fix_beside_it_does_not_refute_a_refactor(repo):
    files = {
        "price.py": "def net(cents):\n    return cents - 1\n",
        "label.py": "def label(value):\n    return 'EUR ' + str(value())\n",
        "test_all.py": "from label import label\nfrom price import net\n\n"
        "def test_label():\n    assert label(lambda: net(5)).startswith('EUR')\n",
    }
    repo.commit("Start", files).edit("price.py", "- 1", "- 2")
    repo.edit("label.py", "'EUR ' + str(value())", "f'EUR {value()}'")
    repo.append("test_all.py", "def test_net():\n    assert net(5) == 3\n")
    repo.append("test_all.py", "def test_plain():\n    assert label(lambda: 1) == 'EUR 1'\n")
    repo.commit("Fix net; simplify label").verify().expect("proved", "I")


@pytest.mark.only("refactor")
def test_a_statement_that_is_always_left_half_way_is_not_reached(repo):
    source = """
        def _load():
            raise LookupError("not configured")


        def name():
            return _load().upper()
        """
    changed(project(repo, source), "upper", "title").expect("inconclusive")


@pytest.mark.only("refactor")
def test_an_object_is_rebuilt_though_a_decorating_object_made_it(repo):
    source = """
        import functools


        class Dispatched:
            def __init__(self, function):
                functools.update_wrapper(self, function)

            def _run(self, *args):
                return self.__wrapped__(*args)


        def dispatched(function):
            inner = Dispatched(function)
            # As a wrapper that is compiled on first use keeps what it needs.
            def wrapper(*args):
                return globals().setdefault(f"_for_{function.__name__}", inner)._run(*args)

            return functools.wraps(function)(wrapper)


        class Graph:
            @dispatched
            def __new__(cls):
                return object.__new__(cls)

            def __init__(self):
                self._edges = []

            def link(self, *ends):
                self._edges.append(ends)


        def ends(graph):
            return [edge[1] for edge in graph._edges]
        """
    tests = """
        import unittest

        import lib


        class Tests(unittest.TestCase):
            def setUp(self):
                self.graph = lib.Graph()
                self.graph.link(1, 2)

            def test_ends(self):
                self.assertEqual(lib.ends(self.graph), [2])
        """
    repo.commit("Start", {"lib.py": source, "test_lib.py": tests})
    changed(repo, "edge[1] for edge in", "each[1] for each in").expect("proved")


@pytest.mark.only("refactor")
def test_an_invalid_call_of_private_code_is_no_public_caller(repo):
    source = """
        def _clip(items: list[int]):
            return len(items[:3])
        """
    project(repo, source, "assert lib._clip([1, 2]) == 2", "assert lib._clip('ab') == 2")
    result = changed(repo, ":3", ":4").expect("inconclusive")
    assert "no public caller was seen to reach lib.py:" in result.json["reason"]


@pytest.mark.only("refactor")
@pytest.mark.thorough
def test_a_wait_for_nobody_takes_no_time_and_one_for_a_thread_is_real(repo):
    source = """
        import concurrent.futures, queue

        def first(items: list[int]):
            waiting = queue.Queue()
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                pool.submit(lambda: [waiting.put(each) for each in items]).result()
            return waiting.get(timeout=3600) if len(items) < 2 else 0
        """
    project(repo, source, "assert lib.first([1]) == 1")
    result = changed(repo, "len(items) < 2", "len(items) == 1").expect("refuted")
    assert result.json["differences"][0]["base"].startswith("raises Empty")


@pytest.mark.only("refactor")
@pytest.mark.parametrize(("new", "verdict"), [(r"\\d\\s", "proved"), (r"\\d\\S", "refuted")])
def test_a_pattern_is_compared_as_it_is_parsed(repo, new, verdict):
    project(repo, "import re\n\nCODE = re.compile('[\\\\d][\\\\s]')\n", "assert lib.CODE")
    changed(repo, r"[\\d][\\s]", new).expect(verdict)
