"""Real runs that several tests look at, and text that tries to be more than text."""

from harness import BILLS, BUG, FIX_MESSAGE

HOSTILE = (
    "<img src=x onerror=alert(1)><script>alert(2)</script> @octocat #12 [a](https://x.invalid) "
    "``` **b** | \x1b[31m ##[error]no"
)
ROUNDING = "return [-(-cents // people)] * people"


def false_refactor(repo):
    repo.commit("Split bills", BILLS).edit("bills.py", BUG, ROUNDING)
    return repo.commit("Simplify split")


def true_fix(repo):
    return repo.commit("Split bills", BILLS).fix().commit(FIX_MESSAGE)


def hostile(repo):
    """A false refactor whose message, file name and values are all hostile."""
    files = {
        "tags.py": f"def tag():\n    return {HOSTILE!r}\n",
        "test_tags.py": "from tags import tag\n\n\ndef test_it():\n    assert tag()\n",
    }
    repo.commit("Start", files).edit("tags.py", "return ", "return '\\n::error::no' + ")
    odd = {"::error::<b>@octocat\n::warning::x.cfg": "[a]\n"}
    return repo.commit(f"Refactor {HOSTILE}\n\n::add-mask::a", odd)
