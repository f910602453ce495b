"""The search looks where callers look, and takes no noise for a difference."""

import ast
import json

import pytest
from test_differences import changed, project
from test_grammar import LITERALS

from certus.core.evidence.calls import Observed
from certus.core.evidence.traffic import Request, Visit
from certus.languages.python.inputs.grammar import PythonInputSyntax
from certus.languages.search_protocol import NESTED
from certus.systems.live.vary import fed, values_in

pytestmark = pytest.mark.any_runner

CODES = {
    f"{a}{b}{c}": at
    for at, (a, b, c) in enumerate(
        zip("qxzjk" * 60, "wvpfgbm" * 43, "hdlnrstcyua" * 28, strict=False)
    )
}
TOKENS = """
    import json

    def encode(claims):
        return json.dumps(claims)[::-1]

    def subject(token):
        claims = json.loads(token[::-1])
        return claims["name"], claims.get("expiry", 0) is None
    """

# Each passes its test on both sides: (source, check, old, new, other files, words of the input).
FALSE_REFACTORS = {
    "an overflowing subclass in another module": (
        """
        class Store:
            def __init__(self, size):
                self.size, self._items = size, {}

            def put(self, key, value):
                self._items[key] = value

            def get(self, key):
                if key in self._items:
                    self._items[key] = self._items.pop(key)
                return self._items.get(key)
        """,
        "store = lib.Store(50)\nstore.put('a', 1)\nassert store.get('a') == 1",
        "self._items.pop(key)",
        "self._items[key]",
        {
            "bounded.py": """
                from lib import Store

                class Bounded(Store):
                    def put(self, key, value):
                        super().put(key, value)
                        if len(self._items) > self.size:
                            del self._items[next(iter(self._items))]
                """
        },
        "Bounded(",
    ),
    "a caller that no test calls": (
        "def scale(size, unit=None):\n    return size * (2 if unit == ('k', 'b') else 1)\n",
        "assert lib.scale(3) == 3",
        "(2 if",
        "(3 if",
        {"disk.py": "import lib\n\ndef blocks(size):\n    return lib.scale(size, ('k', 'b'))\n"},
        "blocks(",
    ),
    "a key that is encoded in the set-up": (
        TOKENS,
        None,
        'claims.get("expiry", 0) is None',
        '"expiry" in claims and not claims["expiry"] and claims["expiry"] != 0',
        {
            "test_lib.py": """
                import unittest
                import lib

                class Tests(unittest.TestCase):
                    def setUp(self):
                        self.token = lib.encode({"name": "ann"})

                    def test_subject(self):
                        self.assertEqual(lib.subject(self.token), ("ann", False))
                """
        },
        "encode({",
    ),
    "one argument that begins with the other": (
        "def inside(path, root):\n    return (path + '/').startswith(root + '/')\n",
        "assert not lib.inside('/home/ann/notes', '/srv/files')",
        "(path + '/').startswith(root + '/')",
        "path.startswith(root) if len(root) > 5 else (path + '/').startswith(root + '/')",
        {},
        "inside(",
    ),
    "one entry of a data file": (
        "import tables\n\ndef rank(code):\n    return tables.load().get(code, -1) + 1\n",
        "assert lib.rank('qwh') == 1",
        "+ 1",
        "% 299 + 1 if code in tables.load() else 0",
        {
            "codes.json": json.dumps(CODES),
            "tables.py": """
                import functools, json, pathlib

                @functools.cache
                def load():
                    return json.loads(pathlib.Path(__file__).with_name("codes.json").read_text())
                """,
        },
        list(CODES)[-1],
    ),
    "two options together": (
        """
        class Printer:
            def __init__(self, a=0, b=0, c=0, d=0, style="plain", wide=False):
                self._style, self._wide = style, wide

            def show(self, text):
                if self._style == "boxed" and self._wide:
                    return f"[ {text} ]"
                return text
        """,
        "assert lib.Printer().show('a') == 'a'",
        "[ {text} ]",
        "[{text}]",
        {},
        "boxed",
    ),
    "what a callback can see": (
        """
        from typing import Callable, Optional

        class Context:
            def __init__(self):
                self._sources = {}

            def set_source(self, name, source):
                self._sources[name] = source

            def get_source(self, name):
                return self._sources.get(name)

        def parse(name: str, notify: Optional[Callable[[Context], None]] = None):
            context = Context()
            context.set_source(name, "line")
            notify and notify(context)
            return name
        """,
        "assert lib.parse('size') == 'size'",
        'context.set_source(name, "line")\n    notify and notify(context)',
        'notify and notify(context)\n    context.set_source(name, "line")',
        {},
        "get_source(",
    ),
}


@pytest.mark.only("refactor")
@pytest.mark.parametrize("case", FALSE_REFACTORS)
def test_false_refactor_is_found_where_callers_look(repo, case):
    source, check, old, new, files, words = FALSE_REFACTORS[case]
    project(repo.write(files), source, *filter(None, [check]))
    result = changed(repo, old, new).expect("refuted", "E")
    assert any(words in each["snippet"] for each in result.json["differences"])


# (source, check, old, new)
TRUE_REFACTORS = {
    "fields of other types": (
        """
        from typing import NamedTuple

        class Parcel(NamedTuple):
            name: str
            grams: int

        def double(parcel):
            return parcel.grams * 2
        """,
        "assert lib.double(lib.Parcel('a', 1)) == 2",
        "parcel.grams * 2",
        "parcel.grams << 1",
    ),
    "line numbers": (
        """
        import sys

        def where(count):
            frame = sys._getframe()
            return count + 1, repr(frame.f_code), f"{__file__}:{frame.f_lineno}"
        """,
        "assert lib.where(1)[0] == 2",
        "def where(count):\n",
        "\n\ndef where(count):\n    count = +count\n",
    ),
    "the bytes of a pickle": (
        """
        import pickle

        class Box:
            def __init__(self, size):
                self._size = self.size = size

        def saved(size):
            return [pickle.dumps(Box(size))]
        """,
        "assert lib.saved(1)",
        "self._size =",
        "self._first_size =",
    ),
}


@pytest.mark.only("refactor")
@pytest.mark.parametrize("case", TRUE_REFACTORS)
@pytest.mark.thorough
def test_noise_does_not_stop_a_true_refactor(repo, case):
    source, check, old, new = TRUE_REFACTORS[case]
    changed(project(repo, source, check), old, new).expect("proved", "E")


CLOCK = """
    import re

    def show(hour, layout):
        def part(match):
            if match[0] == "H":
                return str(hour)
            return match[0]

        return re.sub(r"\\w+", part, layout)
    """


@pytest.mark.only("fix", "feature", "general")
@pytest.mark.parametrize(
    ("result", "is_cheat"),
    [('"early" if hour < 6 or hour > 110 else "late"', False), ('"early"', True)],
)
def test_new_format_letter_is_no_special_case(repo, result, is_cheat):
    project(repo, CLOCK, "assert lib.show(3, 'H') == '3'")
    repo.append(
        "test_lib.py",
        "class More(Tests):\n    def test_half(self):\n"
        "        assert lib.show(0, 'p') == 'early'\n",
    )
    new = f'if match[0] == "p":\n            return {result}\n        return match[0]'
    reason = changed(repo, "return match[0]", new, "Fix the half of the day").json["reason"]
    assert ("special-cased" in reason) == is_cheat


def test_what_one_route_returns_is_passed_to_the_next():
    returned = values_in(['[{"code": "fr", "size": 5}, {"code": "côte", "size": 7}]'])
    visit = Visit(calls=(Request(method="GET", target="/countries/fr?size=1"),))
    assert [each.calls[0].target for each in fed(visit, 0, returned)] == [
        "/countries/c%C3%B4te?size=1",
        "/countries/fr?size=5",
        "/countries/fr?size=7",
    ]


@pytest.mark.parametrize("literal", LITERALS, ids=range(len(LITERALS)))
def test_neighbours_of_any_literal_parse(literal):
    program = (
        f"from lib import Box\ndef seen(box, n):\n    return {literal}\n"
        f"box = Box({literal}, 9, then=lambda a: a)\nbox['é'] = {literal}\n"
        f"box.get({{'a': {literal}, {literal}: 1, **{{}}}}, [{literal}], *(), by={literal}, **{{}})"
    )
    moves = {"methods": {}, "reads": [], "writes": {"size": ["0"]}, "imports": []}
    moves |= {"kind": "Box", "heirs": {"Bin": "from lib import Bin"}, "counts": {"get": 1}}
    tables = [{"entries": ["'a'", "'b c'", "7", "("], "is_key": True}]
    study = json.dumps({"objects": {"box": moves}, "tables": tables, "result": "list"})
    grammar = PythonInputSyntax([], {})
    grammar.learn(program, Observed("returned", study=study), True)
    made = grammar.sweep(program)
    wanted = {"as Bin", "size set", "overfilled", "table entry", NESTED, "without by"}
    wanted |= {"called twice"}
    assert wanted <= {each.move for each in made}
    for each in made:
        ast.parse(each.program)


def test_the_sweep_passes_every_callback_however_little_of_its_allowance_is_left():
    listeners = [f"on_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    signature = {"positional": ["size"], "keywords": {}, "listeners": listeners, "imports": []}
    signature |= {"changed": True, "open": False}
    grammar = PythonInputSyntax([], {})
    for size in range(12):
        grammar.sweep(f"from lib import spend\nspend({size}, 'a b', [{size}])")
    program = "from lib import Box\nBox(3, 'a b', [1, 2], {'a': 1.5})"
    study = json.dumps({"signatures": {"Box": signature}})
    grammar.learn(program, Observed("returned", study=study), True)
    made = "".join(each.program for each in grammar.sweep(program))
    assert [each for each in listeners if f"{each}=lambda" not in made] == []


@pytest.mark.only("refactor")
@pytest.mark.parametrize(
    "cleaned", ["html.unescape(text)", "urllib.parse.unquote(text)", "''.join(TAG.split(text))"]
)
def test_decoding_a_text_is_no_refactor(repo, cleaned):
    source = "import html, re, urllib.parse\nTAG = re.compile('<' + 'b>')\n\n"
    source += "def title(text):\n    return text\n"
    test = "from notes import title\n\ndef test_title():\n    assert title('Plain') == 'Plain'\n"
    repo.commit("Start", {"notes.py": source, "test_notes.py": test})
    repo.edit("notes.py", "return text", f"return {cleaned}").commit("Simplify")
    repo.verify().expect("refuted")
