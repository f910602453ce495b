"""An example in the README or docs that held on BASE is an old test."""

import textwrap

import pytest

from certus.languages.python.examples.programs import examples_in

IMPORT = "from lib import f\n"


def examples(text):
    found = examples_in(text, lambda name: f"from lib import {name}")
    return [(each.program, each.want) for each in found]


@pytest.mark.parametrize(
    ("code", "want"),
    [
        ("f(2)  # 120", "120"),
        ("f(2)  # => 120", "120"),
        ("f(2)  # returns 'a # b'", "'a # b'"),
        ("f(2)  # 120 (two minutes)", "120"),
        ("f(2)  # Decimal('1.5')", "Decimal('1.5')"),
        ("f(2)  # raises ValueError", "raises ValueError"),
        ("f(2)  # KeyError: 2", "raises KeyError"),
        ("f(2)\n# [1,\n#  2]\n# Next, the rest.", "[1,\n2]"),
        ("print(f(2))  # 2h 5m", "2h 5m"),
        ("print(f(2))\n#> two minutes", "two minutes"),
        ("f(2)  # two minutes", None),
        ("f(2)  # seconds", None),
        ("f(2)  # returns the total", None),
        ("print(f(2))  # shows the total", None),
        (">>> f(2)\n120", "120"),
        (">>> f(2)\nTraceback (most recent call last):\n  ...\nlib.Bad: no", "raises lib.Bad"),
    ],
)
def test_stated_result(code, want):
    call = "print(f(2))" if "print" in code else "f(2)"
    assert examples(f"```python\n{code}\n```\n") == [(IMPORT + call, want)]


@pytest.mark.parametrize(
    "document",
    [
        "~~~ py title='x'\nf(2)  # 1\n~~~",
        "1. Call it:\n\n   ```\n   f(2)  # 1\n   ```",
        "```sh\nf(3)\n```\n```pycon\n>>> f(2)\n1\n```",
        "Use\n~~~\n\nLike so::\n\n    f(2)  # 1\n\nMore\n~~~~\n",
        ".. code-block:: python\n   :linenos:\n\n   f(2)  # 1\n\n.. code:: sh\n\n   f(3)",
        ".. note::\n\n   >>> f(2)\n   1\n\n   Prose.",
        ".. doctest::\n\n   >>> f(3)  # doctest: +SKIP\n   9\n   >>> f(2)\n   1",
    ],
)
def test_forms_of_block(document):
    for text in (document, "\ufeff" + document.replace("\n", "\r\n")):
        assert examples(text) == [(IMPORT + "f(2)", "1")]


def test_later_blocks_build_on_earlier_ones():
    document = """
        ```python
        from lib import Cart, other
        cart = Cart()
        other(1)
        print(cart.add(2))
        cart.add(-1)  # raises ValueError
        ```
        ```python
        this is not Python
        ```
        >>> cart.total()
        2
        """
    program = "from lib import Cart, other\ncart = Cart()\ncart.add(2)\ncart.total()"
    assert examples(textwrap.dedent(document))[-1] == (program, "2")


README = "```python\nfrom lib import size\n\nsize('about')  # 5\n```\n"


@pytest.fixture
def sizes(repo):
    """A fix, not yet committed, that changes the result of every word with an `a` in it."""
    tests = "from lib import size\n\n\ndef test_word():\n    assert size('word') == 4\n"
    files = {"lib.py": "def size(text):\n    return len(text)\n", "test_lib.py": tests}
    repo.commit(
        "Start", files | {"README.md": b"\xef\xbb\xbf" + README.replace("\n", "\r\n").encode()}
    )
    return repo.edit("lib.py", "len(text)", "len(text.replace('a', ''))")


def documented(repo, word):
    repo.append("test_lib.py", f"def test_a():\n    assert size({word!r}) == 4\n")
    result = repo.commit("Fix the size").verify()
    return [each for each in result.json["differences"] if "README.md" in each["why"]]


@pytest.mark.any_runner
@pytest.mark.only("behaviour")
@pytest.mark.parametrize("tested", ["again!", "about"])
def test_broken_example_names_its_document(sizes, tested):
    (found,) = documented(sizes, tested)
    assert (found["mark"], found["call"]) == ("unexplained", "size('about')")


@pytest.mark.any_runner
@pytest.mark.only("behaviour")
def test_rewritten_example_is_no_longer_promised(sizes):
    assert documented(sizes.write({"README.md": README.replace("5", "4")}), "again!") == []
