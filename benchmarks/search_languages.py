"""Time the search for one function in JavaScript against the same function in Python.

It also gives the peak memory of a JavaScript worker, with one input that allocates without end.
"""

import contextlib
import re
import statistics
import tempfile
import threading
from pathlib import Path

from measure import commit
from search import GENERATED, generate, with_certus

# The functions of `search.GENERATED`, and one more: source, old, new, a test's call.
SCRIPTS = {
    "slug": (
        "(title) => title.toLowerCase().replace(/[^a-z0-9]+/g, '-').replace(/^-|-$/g, '')",
        "replace(/[^a-z0-9]+/g, '-').replace(/^-|-$/g, '')",
        "split(/\\W+/).filter(Boolean).join('-')",
        "slug('Two Pens')",
    ),
    "size": (
        "(count) => {\n  for (const unit of ['B', 'kB', 'MB']) {\n"
        "    if (count < 1000) return `${Math.trunc(count)} ${unit}`;\n"
        "    count /= 1000;\n  }\n  return `${Math.trunc(count)} GB`;\n}",
        "${Math.trunc(count)} ${unit}",
        "${count.toFixed(0)} ${unit}",
        "size(3000)",
    ),
    "take": (
        "(items, count) => items.slice(0, Math.max(count, 0))",
        "Math.max(count, 0)",
        "count",
        "take([1, 2, 3], 2)",
    ),
    "fee": ("(cents) => (cents * 7 + 13 >= 86_421 ? 0 : 499)", ">=", ">", "fee(10)"),
    "hoard": (
        "(n) => {\n  const all = [];\n"
        "  while (all.length < n) all.push(Array(1e5).fill(n));\n  return all.length;\n}",
        "all.length < n",
        "n > all.length",
        "hoard(2)",
    ),
}


def generate_script(repo: Path, name: str) -> None:
    function, old, new, call = SCRIPTS[name]
    source = f"export const {name} = {function};\n"
    test = f"import test from 'node:test';\nimport {{ {name} }} from './index.js';\n"
    files = {
        "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
        "index.test.js": f"{test}test('it', () => {{ {call}; }});\n",
    }
    commit(repo, "Start", {**files, "index.js": source})
    commit(repo, f"Simplify {name}", {"index.js": source.replace(old, new)})


def watch_workers(peaks: list[int], done: threading.Event) -> None:
    """Notes the peak size of every worker, in megabytes, until `done` is set."""
    while not done.wait(0.01):
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if b"calls/worker.mjs" in (process / "cmdline").read_bytes():
                    status = (process / "status").read_text()
                    peaks += (int(e) // 1024 for e in re.findall(r"VmHWM:\s+(\d+)", status))


def main() -> None:
    ratios, peaks, done = [], [0], threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        for name in SCRIPTS:
            generate_script(Path(folder, "scripts", name), name)
        for name in GENERATED:
            generate(Path(folder, name), name)
            python, found = with_certus(Path(folder, name), "HEAD")
            script, also = with_certus(Path(folder, "scripts", name), "HEAD")
            print(f"{name}: Python {python:.1f} s, {found}; JavaScript {script:.1f} s, {also}")
            ratios.append(script / python)
        threading.Thread(target=watch_workers, args=(peaks, done)).start()
        with_certus(Path(folder, "scripts", "hoard"), "HEAD")
        done.set()
    print(f"median {statistics.median(ratios):.2f} and at most {max(ratios):.2f} of Python's time")
    print(f"the largest worker took {max(peaks)} MB")


if __name__ == "__main__":
    main()
