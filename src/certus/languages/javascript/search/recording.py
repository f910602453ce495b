"""Gathers seeds by running a twin's tests, and recording the calls that lead to changed code."""

import json
from collections import defaultdict
from collections.abc import Collection

from certus.core.change.symbols import Role
from certus.core.evidence.search import Seed, Seeds
from certus.core.evidence.test_runs import Trace, file_of, function_of, pooled
from certus.languages.javascript import syntax
from certus.languages.javascript.inputs.source import Source, free_names
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.search import instrumenting
from certus.languages.javascript.search.public_names import PublicNames
from certus.languages.protocol import SeedRequest, TestRequest
from certus.languages.syntax_trees import edited, part, text_of, walk

# Seeds that are kept from one recording, which bounds the size of its evidence.
MOST_SEEDS = 4000
# Test files that are run. A larger suite is narrowed to those that name the most of the change.
MOST_FILES = 30
# Source files that are rewritten to tell of their exports, the nearest to the change first.
MOST_MODULES = 600
# The body of a function that stands in for one which gave a result. No person wrote such a call.
_STAND_IN = "{ /* gives nothing */ }"


def record(twin: Twin, public: PublicNames, request: SeedRequest, words: Collection[str]) -> Seeds:
    """Returns the recorded calls, and what each test ran. `words` name the change and its users."""
    project, tree = twin.project, twin.workspace.trees[twin.side]
    spans = [span for each in request.subjects for span in each.watched(twin.side)]
    watched = {span.path for span in spans}
    tests = tree.read_all(project.test_files)
    files = _chosen(tests, request, words)
    if not files:
        return Seeds()
    nearest = sorted(
        project.having(Role.SOURCE, tree),
        key=lambda path: (path not in watched, path not in public.table, path),
    )
    edits = {
        path: instrumenting.for_recorder(path, source, [e for e in spans if e.path == path])
        for path, source in tree.read_all(nearest[:MOST_MODULES]).items()
    }
    for path, source in tests.items():
        # A helper may make the calls for any test.
        if path in files or not any(syntax.tests(syntax.parse(path, source))):
            edits[path] = instrumenting.recording_calls(path, source)
    recording = {
        "public": public.table,
        "changed": request.changed_files,
        "keeps_all": any(not (each.body or each.users) for each in request.subjects),
    }
    asked = TestRequest(files=files, seconds_per_test=request.seconds_per_test)
    report = twin.launch(asked, edits, recording=recording)

    seeds: dict[str, Seed] = {}
    traces: dict[str, list[Trace]] = defaultdict(list)
    for test in sorted(
        report.keys, key=lambda e: (file_of(e) not in request.changed_files, file_of(e))
    ):
        function, seen = function_of(test), report.of(test)
        if function in request.skip:
            continue
        traces[function] += [seen.as_trace(failed=False)] if seen.lines else []
        is_new = file_of(test) in request.changed_files and function not in request.untouched
        for recorded, is_asserted in seen.seeds if len(seeds) < MOST_SEEDS else ():
            if program := _with_functions(recorded):
                seed = Seed(
                    program=program,
                    origin="guess"
                    if _STAND_IN in program
                    else "new-test"
                    if is_new
                    else "old-test",
                    source=function,
                    asserted=is_asserted,
                )
                # Each test keeps its own copy of a call, since any may be the one that turns green.
                seeds.setdefault(f"{function if is_new else ''}\n{program}", seed)
    return Seeds(
        seeds=tuple(seeds.values()), traces={t: pooled(own) for t, own in traces.items() if own}
    )


def _chosen(
    tests: dict[str, bytes], request: SeedRequest, words: Collection[str]
) -> tuple[str, ...]:
    """Returns the test files to run: the changed ones, and those that name most of the change."""
    if request.files is not None:
        return request.files

    def rank(path: str) -> tuple[bool, int]:
        return path not in request.changed_files, -sum(w.encode() in tests[path] for w in words)

    runnable = [path for path in tests if "-d." not in path]
    naming = [path for path in runnable if rank(path) != (True, 0)]
    # A suite that names none of the change may reach it in ways that spelling does not show.
    return tuple(sorted(sorted(naming or runnable, key=rank)[:MOST_FILES]))


def _with_functions(recorded: str) -> str | None:
    """Returns a recorded call with its functions written out, or None if it is not a program."""
    source = Source(recorded)
    marked = (
        (node, part(node, "arguments"))
        for node in walk(source.root)
        if node.type == "call_expression" and text_of(part(node, "function")) == "__function"
    )
    try:
        edits = [
            (node.start_byte, node.end_byte, _standalone(str(json.loads(text_of(given)[1:-1]))))
            for node, given in marked
        ]
    except ValueError:
        return None
    program = edited(recorded.encode(), edits).decode(errors="replace")
    return program if Source(program).is_whole else None


def _standalone(text: str) -> str:
    """Returns a test's function on one line or, if it uses the test's variables, an empty one."""
    # A method's text starts with its name, and is no expression.
    for form in ("({})", "(function {})"):
        if not (source := Source(form.format(text))).root.has_error:
            break
    while wrapped := next(
        (e for e in walk(source.root) if text_of(part(e, "function")).endswith(".recorder.seen")),
        None,
    ):
        inner = syntax.inside(part(wrapped, "arguments"))[1:2]
        source = Source(source.replaced(wrapped, "".join(map(text_of, inner))))
    comments = [(e.start_byte, e.end_byte, "") for e in walk(source.root) if e.type == "comment"]
    line = " ".join(e.strip() for e in edited(source.text.encode(), comments).decode().split("\n"))
    joined = Source(line)
    if not joined.root.has_error and not free_names(joined.root):
        return line[1:-1]
    function = next((each for each in walk(source.root) if each.type in syntax.FUNCTIONS), None)
    count = len(syntax.inside(part(function, "parameters"))) or 1 if function else 0
    body = part(function, "body") if function else None
    gives = body and (body.type != "statement_block" or "return " in text_of(body))
    return f"({', '.join('abcdef'[:count])}) => {_STAND_IN if gives else '{}'}"
