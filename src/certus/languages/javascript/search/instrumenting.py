"""Rewrites the watched statements of a file so that they tell a worker or the recorder of it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from certus.core.change.spans import Span
from certus.languages.javascript import syntax
from certus.languages.javascript.index import exports
from certus.languages.javascript.rewriting import PROBE, Wrapping, unchecked
from certus.languages.javascript.syntax import FUNCTIONS, inside
from certus.languages.syntax_trees import first_line, last_line, part, text_of, walk

RECORDER = f"{PROBE}?.recorder"
_MAY_BE_SKIPPED = ("&&", "||", "??")
_MEMBERS = ("member_expression", "subscript_expression")
# Calls that are not the project's, or that a compiler or a runner must find as they are written.
_OF_THE_RUNNER = re.compile(
    r"(describe|it|test|suite|expect|assert|vi|jest|console|require|import|super|eval|module"
    r"|exports|this|JSON|Object|Math|Promise|process|(before|after)(Each|All)?)\b(?!\$)"
)


def _watched_steps(root: Node, spans: Sequence[Span]) -> list[Node]:
    def is_watched(step: Node) -> bool:
        first, last, on_import = first_line(step), last_line(step), syntax.is_on_import(step)
        return any(s.first <= first and last <= s.last and s.on_import == on_import for s in spans)

    return [each for each in syntax.steps(root) if syntax.runs(each) and is_watched(each)]


def _own_hash(step: Node) -> str:
    return syntax.hash_of(step, without=syntax.is_step)


def _branches(step: Node) -> Iterator[Node]:
    """Yields the parts of a step that may not run, such as the arms of `a ? b : c`."""
    for node in walk(step, lambda each: not (syntax.is_step(each) or syntax.is_type(each))):
        operator = part(node, "operator")
        if node.type == "ternary_expression":
            yield from filter(None, [part(node, "consequence"), part(node, "alternative")])
        elif node.type == "binary_expression" and operator and operator.type in _MAY_BE_SKIPPED:
            yield from filter(None, [part(node, "right")])


def for_worker(
    path: str, source: bytes, other: bytes, spans: Sequence[Span], position: int
) -> bytes:
    """Returns a file in which each watched statement, and each branch in one, reports its arc.

    `other` is the file on the other side, and `position` its place among the watched files.

    Arcs know only lines, and a line may hold several statements, as `if (a) return b;` does. The
    line counts as run only when the last of those that changed has run.
    """
    root, wrapping = syntax.parse(path, source), Wrapping()
    unchanged = set(map(_own_hash, syntax.steps(syntax.parse(path, other))))
    by_line = defaultdict(list)
    for step in _watched_steps(root, spans):
        by_line[first_line(step)].append(step)
    for line, steps in sorted(by_line.items()):
        changed = [e for e in steps if _own_hash(e) not in unchanged and not syntax.is_on_import(e)]
        place = (position + 1 << 40) + line
        for step in steps:
            is_whole = syntax.is_on_import(step) or step in (changed[-1:] or steps)
            part_of_line = 0 if is_whole else step.start_point[1] % 1000 + 1
            wrapping.before(step, f"__certus({place}, {part_of_line})")
            for number, branch in enumerate(_branches(step), 1):
                own = 1000 * (number % 500 + 1) + step.start_point[1] % 1000
                wrapping.wrap(branch, f"(__certus({place}, {own}), ", ")")
    return wrapping.applied(source)


def for_recorder(path: str, source: bytes, spans: Sequence[Span]) -> bytes:
    """Returns a file that tells the recorder what it exports, and when a watched statement runs."""
    root, wrapping, where = syntax.parse(path, source), Wrapping(), json.dumps(path)
    readers = {each.name: each.local for each in exports(root) if not each.source}
    statements = [each for each in inside(root) if each.type == "export_statement"]
    for value in filter(None, (part(each, "value") for each in statements)):
        if value.type != "identifier":  # `export default` of something with no name
            keep = f"{RECORDER}?.exported({where}, () => ({{ default: () => __own }}))"
            wrapping.wrap(value, f"((__own) => ({keep}, __own))(", ");")
    steps = _watched_steps(root, spans) if spans else []
    for name, function in _top_level_functions(root):
        body = part(function, "body")
        if body and inside(body)[:1] and inside(body)[0] in steps and (given := _given(function)):
            wrapping.before(inside(body)[0], f"{RECORDER}?.entered(globalThis, {name}, {given})")
    for step in steps:
        wrapping.before(step, f"{PROBE}?.hit(globalThis, {where}, {first_line(step)})")
    if statements or any(each.type == "import_statement" for each in inside(root)):
        listed = (f"{json.dumps(n)}: () => {own}" for n, own in readers.items() if own != "default")
    else:
        listed = (
            f"{json.dumps(n)}: () => module.exports{'' if n == 'default' else f'[{n!r}]'}"
            for n in ["default", *readers]
        )
    telling = (
        f"\n;{RECORDER}?.exported({where}, () => ({{ {', '.join(dict.fromkeys(listed))} }}));\n"
    )
    return unchecked(path, wrapping.applied(source) + telling.encode())


def _top_level_functions(root: Node) -> Iterator[tuple[str, Node]]:
    """Yields the name and the node of each function with a block that a module defines."""
    for statement in inside(root):
        declared = part(statement, "declaration") or statement
        for holder in [declared, *(e for e in inside(declared) if e.type == "variable_declarator")]:
            function, name = part(holder, "value") or holder, part(holder, "name")
            body = part(function, "body") if function.type in FUNCTIONS else None
            if name and body and body.type == "statement_block":
                yield text_of(name), function


def _given(function: Node) -> str | None:
    """Returns an expression for the arguments of a running function, or None if there is none."""
    if function.type != "arrow_function":
        return "[...arguments]"
    listed = inside(part(function, "parameters")) or filter(None, [part(function, "parameter")])
    names = [part(each, "pattern") or part(each, "left") or each for each in listed]
    is_plain = all(each.type in ("identifier", "rest_pattern") for each in names)
    return f"[{', '.join(map(text_of, names))}]" if is_plain else None


def recording_calls(path: str, source: bytes) -> bytes:
    """Returns a test file in which whatever is called first passes through the recorder."""
    root, wrapping = syntax.parse(path, source), Wrapping()

    def is_hoisted(node: Node) -> bool:
        return node.type == "call_expression" and bool(
            re.match(r"(vi|jest)\.(\w*[mM]ock|hoisted)\(", text_of(node))
        )

    for node in walk(root, lambda each: not (syntax.is_type(each) or is_hoisted(each))):
        callee = part(node, "function") or part(node, "constructor")
        if node.type == "assignment_expression":
            callee = part(node, "left")
            callee = callee if callee and callee.type == "member_expression" else None
        if (
            not callee
            or _OF_THE_RUNNER.match(text_of(callee))
            or re.search(r"\?\.|\.#", text_of(callee))
        ):
            continue
        is_method = node.type != "new_expression" and callee.type in _MEMBERS
        target = (part(callee, "object") if is_method else callee) or callee
        seen = (
            f"{PROBE.replace('?', '')}.recorder.seen(globalThis, ",
            f", {int(_is_asserted(node))})",
        )
        wrapping.wrap(
            target, *((f"({seen[0]}", f"{seen[1]})") if node.type == "new_expression" else seen)
        )
    return unchecked(path, wrapping.applied(source))


def _is_asserted(call: Node) -> bool:
    """Says whether a call is written inside an assertion."""
    around = call.parent
    while around:
        if around.type == "call_expression" and re.match(r"(t\.)?(expect|assert)", text_of(around)):
            return True
        around = around.parent
    return False
