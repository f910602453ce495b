"""Finds calls that are written out with plain values: in tests, in documents and in the intent."""

import re
from collections.abc import Collection, Iterator, Mapping

from tree_sitter import Node

from certus.core.change.intent import read_intent
from certus.core.evidence.search import PROMISED, Seed
from certus.core.evidence.test_runs import function_of
from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.javascript import index, syntax
from certus.languages.javascript.inputs.source import Source, free_names, is_literal
from certus.languages.javascript.packages import resolve
from certus.languages.javascript.search.public_names import PublicNames, import_line
from certus.languages.syntax_trees import last_line, text_of, walk

# Calls taken from one test file, and from all the documents.
MOST_CALLS = 60
MOST_DOCUMENTS = 30
_FENCED = re.compile(r"(?ms)^ *```(?:[jt]sx?|javascript|typescript|mjs|cjs)\b[^\n]*\n(.*?)^ *```")
_RESULT = re.compile(r"//\s*(?:=>|->|→|[Rr]e(?:turns|sult):?)?\s*(.+?);?\s*$")
_DOCTEST = re.compile(r"(?m)^ *>>> (.+)\n(Traceback.*\n)? *(.+)")


def _program(call: Node | None, imports: Mapping[str, str], words: Collection[str]) -> str | None:
    """Returns a call as an input, if it names the change and needs nothing but these imports."""
    if not call or not set(re.findall(r"[\w$]+", text_of(call))) & set(words):
        return None
    names = sorted(free_names(call))
    if not names or any(name not in imports for name in names):
        return None
    line = " ".join(each.strip() for each in text_of(call).split("\n"))
    program = "\n".join([*(imports[name] for name in names), line])
    return program if Source(program).is_whole else None


def _calls(node: Node) -> Iterator[Node]:
    return (each for each in walk(node) if each.type in ("call_expression", "new_expression"))


def in_tests(public: PublicNames, paths: Collection[str], words: Collection[str]) -> Iterator[Seed]:
    """Yields the calls in the bodies of tests, which may have been skipped or cut short."""
    tree = public.project.trees[public.side]
    for path, source in tree.read_all(paths).items():
        if not any(word.encode() in source for word in words):
            continue
        root, imports = syntax.parse(path, source), {}
        for local, name, specifier, _ in index.imports(root):
            module = resolve(tree, path, specifier) if specifier.startswith(".") else None
            if module and module not in public.project.test_files:
                name = "default" if name == index.EVERY and public.is_common(module) else name
                imports[local] = import_line(
                    *public.table.get(module, {}).get(name, (module, name)), local
                )
        seeds = [
            Seed(program=program, origin="old-test", source=function_of(f"{path}::{title or ''}"))
            for title, function in syntax.tests(root)
            for call in _calls(function)
            if (program := _program(call, imports, words))
        ]
        yield from seeds[:MOST_CALLS]


def in_documents(
    public: PublicNames, trees: Mapping[Side, Tree], words: Collection[str]
) -> list[Seed]:
    """Returns the examples that both sides' documents hold, each with any result beside it."""
    paths = sorted((p for p in trees["head"] if p.endswith(".md") and p in trees["base"]), key=len)
    seeds = []
    for path in [each for each in paths if "change" not in each.lower()][:MOST_DOCUMENTS]:
        before = trees["base"].text(path)
        for block in _FENCED.findall(trees["head"].text(path)):
            lines = block.split("\n")
            for call in _calls(syntax.parse("example.ts", block.encode())):
                line = lines[last_line(call) - 1]
                if line in before and (program := _program(call, public.by_name, words)):
                    is_whole_line = line.strip().startswith(text_of(call))
                    said = _RESULT.search(line[call.end_point[1] :]) if is_whole_line else None
                    want = said[1] if said and is_literal(said[1]) else None
                    seeds.append(Seed(program=program, origin="docs", source=path, want=want))
    return seeds[:MOST_CALLS]


def in_intent(public: PublicNames, text: str) -> Iterator[Seed]:
    """Yields the examples in the intent, such as "`f(2)` should return `4`"."""
    intent = read_intent([text])
    for source, examples in (("the intent", intent.examples), (PROMISED, intent.promises)):
        for code, raises, result in _DOCTEST.findall(examples):
            if program := _program(Source(code).last, public.by_name, public.by_name):
                want = f"raises {result}" if raises else result
                yield Seed(program=program, origin="example", source=source, want=want)
