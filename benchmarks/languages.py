"""Time the verdict on a fix against one run of the suite, in JavaScript and in Rust."""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import commit, timed

FILES, ROUNDS = 4, 3
_BUSY = {
    "javascript": """
        import assert from "node:assert";
        import test from "node:test";
        test("works hard", () => {
          let sum = 0;
          for (let n = 0; n < 210_000_000; n++) sum += (n % 7) * (n % 7) % 7;
          assert.equal(sum, 420_000_000);
        });
        """,
    "rust": """
        #[test]
        fn works_hard() {
            assert_eq!((0..28_000_000u64).map(|n| n * n % 7).sum::<u64>(), 56_000_000);
        }
        """,
}
# The suite's command, the project, and its fix.
PROJECTS = {
    "javascript": (
        ["node", "--test"],
        {
            "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
            "index.js": "export function pages(n) {\n  return Math.floor(n / 10);\n}\n",
            **{f"test/busy{n}.js": _BUSY["javascript"] for n in range(FILES)},
        },
        {
            "index.js": "export function pages(n) {\n  return Math.floor((n + 9) / 10);\n}\n",
            "test/pages.js": """
                import assert from "node:assert";
                import test from "node:test";
                import { pages } from "../index.js";
                test("a short page counts", () => assert.equal(pages(21), 3));
                """,
        },
    ),
    "rust": (
        ["cargo", "test"],
        {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "pager"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn pages(n: u32) -> u32 {\n    n / 10\n}\n",
            **{f"tests/busy{n}.rs": _BUSY["rust"] for n in range(FILES)},
        },
        {
            "src/lib.rs": "pub fn pages(n: u32) -> u32 {\n    (n + 9) / 10\n}\n",
            "tests/pages.rs": "#[test]\nfn short() {\n    assert_eq!(pager::pages(21), 3);\n}\n",
        },
    ),
}


def main() -> None:
    for name, (suite, project, fix) in PROJECTS.items():
        with tempfile.TemporaryDirectory() as folder:
            commit(repo := Path(folder), "Start", project)
            commit(repo, "Fix the short last page", fix)
            timed(suite, repo)  # So that the suite is timed with nothing left to compile.
            ratios = []
            for seed in map(str, range(ROUNDS)):
                alone, _ = timed(suite, repo)
                taken, said = timed(
                    [sys.executable, "-m", "certus", "verify", "--seed", seed], repo
                )
                assert "\nPROVED" in said or "\nPARTIAL" in said, said
                ratios.append(taken / alone)
            print(
                f"{name}: suite {alone:.1f} s, verdict {statistics.median(ratios):.2f} times that"
            )


if __name__ == "__main__":
    main()
