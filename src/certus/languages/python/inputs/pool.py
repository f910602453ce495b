"""The material that variations are made of: what the change mentions, and what seeds pass."""

import ast
import builtins
import contextlib
import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from certus.core.change.spans import Span
from certus.core.evidence.search import Subject
from certus.core.values import SIDES, Side
from certus.host.git import Tree
from certus.languages.patterns import matches
from certus.languages.python.inputs.mentions import Mentions
from certus.languages.python.inputs.source import DEFINITIONS, Source, callee, number_in, parse
from certus.languages.scalars import MOST_EACH, add_new

# Past this many changed functions, the constants of one are lost among those of the others.
FEW_SUBJECTS = 4


@dataclass(frozen=True)
class Piece:
    """An expression that needs nothing but its imports."""

    text: str
    imports: tuple[str, ...] = ()


class Pool:
    """The values that variations draw on, from the changed code and from the seeds."""

    def __init__(self, subjects: Sequence[Subject], trees: Mapping[Side, Tree]) -> None:
        # Constants and attributes in the changed functions. Those of the changed statements are
        # listed twice, so that they are drawn more often.
        self.numbers: list[int | float] = []
        self.words: list[str] = []
        self.attributes: list[str] = []
        # Literals in the seeds.
        self.seen_numbers: list[int | float] = []
        self.seen_texts: list[str] = []
        self.seen_words: list[str] = []
        # The values known for each function and parameter, which is a name or a position.
        self.pieces: dict[tuple[str, str | int], list[Piece]] = defaultdict(list)
        self.keywords: dict[str, list[str]] = defaultdict(list)
        # The keywords of each function that accept a callback.
        self.listeners: dict[str, list[str]] = defaultdict(list)
        # What real calls pass for a parameter of each name, and what they return, by type.
        self.by_parameter: dict[str, list[Piece]] = defaultdict(list)
        self.returned: dict[type, list[str]] = defaultdict(list)
        # The constants of the changed statements alone.
        self.near_numbers: list[int | float] = []
        self.near_words: list[str] = []
        self.mentions = Mentions()
        # The syntax of each changed function, by the name that a call of it has.
        self._bodies: dict[str, list[ast.AST]] = defaultdict(list)
        self._focused: dict[str, Pool] = {}
        changed: list[ast.AST] = []
        around: list[ast.AST] = []
        for side in SIDES:
            wide = [span for each in subjects for span in each.watched(side)]
            near = [
                s for each in subjects for s in (each.changed if side == "head" else each.removed)
            ]
            modules = {path: parse(trees[side].text(path)) for path in {span.path for span in wide}}
            for spans, into in ((wide, around), (near, changed)):
                nodes = [n for path in sorted(modules) for n in _used(modules[path], path, spans)]
                self._read(nodes, is_near=spans is near)
                into += nodes
            for each in subjects if len(subjects) > FEW_SUBJECTS else ():
                if body := each.body.get(side):
                    name = each.name.rpartition(".")[2]
                    self._bodies[name] += _used(modules[body.path], body.path, [body])
        in_data = [word for each in subjects for word in each.words]
        self._read([ast.Constant(int(w) if w.isdecimal() else w) for w in in_data], is_near=True)
        self.mentions.read([*changed, *around])

    def focused_on(self, source: Source) -> "Pool":
        """Returns this pool with the constants of just the changed function that an input calls."""
        if not self._bodies:
            return self
        calls = [callee(each) for each in ast.walk(source.tree) if isinstance(each, ast.Call)]
        name = next((each for each in reversed(calls) if each in self._bodies), None)
        if name is None:
            return self
        if name not in self._focused:
            # The copy shares what is learnt from seeds later on.
            pool = self._focused[name] = copy.copy(self)
            pool.numbers, pool.words, pool.near_numbers, pool.near_words = [], [], [], []
            pool.attributes = list(self.attributes)
            pool._read(self._bodies[name], is_near=True)
        return self._focused[name]

    def _read(self, nodes: Sequence[ast.AST], is_near: bool) -> None:
        numbers = [number for node in nodes if (number := _folded(node)) is not None]
        texts = [
            node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
            for node in nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        ]
        for node in nodes:
            if isinstance(node, ast.Call) and callee(node) == "dict":
                texts += [each.arg for each in node.keywords if each.arg]
        rng, words = Random(0), []
        for text in dict.fromkeys(texts):
            samples = matches(text, rng, 12) if len(text) < 3000 else []
            # A sentence is a message for people, and not a likely input.
            words += samples or ([text] if len(text) <= 30 and text.count(" ") < 3 else [])
        self.numbers += list(dict.fromkeys(numbers))[:MOST_EACH]
        self.words += list(dict.fromkeys(words))[:MOST_EACH]
        if is_near:
            add_new(self.near_numbers, *(each for each in numbers if abs(each) < 1e200))
            add_new(self.near_words, *words)
        attributes = (node.attr for node in nodes if isinstance(node, ast.Attribute))
        self.attributes += [name for name in dict.fromkeys(attributes) if name[0] != "_"]

    def take_from(self, seed: Source) -> None:
        """Notes a seed's literals, and the arguments that can be reused in other inputs."""
        for site in seed.sites:
            node = site.node
            if (number := number_in(node)) is not None:
                add_new(self.seen_numbers, number)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                add_new(self.seen_texts, node.value[:300])
                add_new(self.seen_words, *re.findall(r"\w+|[^\w\s]+", node.value[:300]))
            if site.slot and site.slot[1] != "" and not isinstance(node, ast.Starred):
                names = sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)})
                if all(name in seed.imports or hasattr(builtins, name) for name in names):
                    imports = tuple(seed.imports[name] for name in names if name in seed.imports)
                    self.offer(site.slot, Piece(seed.of(node), imports))

    def take_real(self, seed: Source, positional: Mapping[str, list[str]]) -> None:
        """Notes the literals that a real call passes, by the names of their parameters."""
        for site in seed.sites:
            if site.slot and _is_literal(site.node):
                function, name = site.slot
                if isinstance(name, int):
                    name = next(iter(positional.get(function, [])[name:]), "")
                if name:
                    add_new(self.by_parameter[name], Piece(seed.of(site.node)))

    def take_returned(self, texts: Sequence[str]) -> None:
        for text in texts:
            with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError):
                add_new(self.returned[type(ast.literal_eval(text))], text)

    def offer(self, slot: tuple[str, str | int], piece: Piece) -> None:
        """Notes a value that may be passed for this function and parameter."""
        add_new(self.pieces[slot], piece)
        if isinstance(slot[1], str):
            add_new(self.keywords[slot[0]], slot[1])


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(each, ast.Name | ast.Starred) for each in ast.walk(node))


def _used(module: ast.Module, path: str, spans: Sequence[Span]) -> Iterator[ast.AST]:
    """Yields the nodes on these lines, and those of the constants that they name."""
    lines = {n for span in spans if span.path == path for n in range(span.first, span.last + 1)}
    found = [
        node
        for top in module.body
        if not lines.isdisjoint(range(top.lineno - 20, (top.end_lineno or 0) + 1))
        for node in ast.walk(top)
        if getattr(node, "lineno", 0) in lines
    ]
    docstrings = {id(node.value) for node in found if isinstance(node, ast.Expr)}
    yield from (n for n in found if not (id(n) in docstrings and isinstance(n, ast.Constant)))
    names = {getattr(node, "id", None) or getattr(node, "attr", None) for node in found}
    classes = [each.body for each in module.body if isinstance(each, ast.ClassDef)]
    for node in (node for body in [module.body, *classes] for node in body):
        if not isinstance(node, DEFINITIONS):
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            if any(getattr(target, "id", "") in names for target in targets):
                yield from ast.walk(node)


def _folded(node: ast.AST) -> int | float | None:
    """Returns the number that a node stands for, working out `60 * 60` or `1024 ** 2`."""
    if not isinstance(node, ast.BinOp):
        return number_in(node)
    left, right = _folded(node.left), _folded(node.right)
    if not (isinstance(left, int) and isinstance(right, int)) or max(abs(left), abs(right)) > 2**64:
        return None
    match node.op:
        case ast.Mult():
            return left * right
        case ast.Pow() if 0 <= right <= 100:
            return int(left**right)
        case ast.LShift() if 0 <= right <= 100:
            return left << right
    return None
