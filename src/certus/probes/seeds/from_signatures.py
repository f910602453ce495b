"""Makes seeds that need no test: from docstrings, examples in the intent, types and defaults."""

from __future__ import annotations

import ast
import contextlib
import doctest
import importlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from ..callables import exporting_module, is_internal, unwrapped
from ..session import Session
from . import from_test_bodies
from .from_callers import reaching_the_change
from .from_calls import report_seed
from .from_closures import calls_through
from .sample_values import Sampler
from .value_to_source import NotWritable, SourceWriter, program


def gather(session: Session) -> None:
    """Reports seeds for the changed names, for what reaches them, and for the given examples."""
    asked = session.request["seeds"]
    modules = {}
    for module, name in asked["subjects"]:
        with contextlib.suppress(BaseException):
            modules[module] = importlib.import_module(module)
            _of_subject(session, modules[module], name)
    for reaching, name in reaching_the_change(session):
        with contextlib.suppress(BaseException):
            _of_subject(session, reaching, name)
    if modules:
        names: dict[str, Any] = {"__name__": next(iter(modules))}
        for module in reversed(modules):
            top = module.partition(".")[0]
            for name, value in {**vars(sys.modules[top]), **vars(modules[module])}.items():
                if not name.startswith("__"):
                    names[name] = value
            names.setdefault(top, sys.modules[top])
        for source, doctests in asked["examples"].items():
            with contextlib.suppress(ValueError):
                for text, want in _examples(session, doctests, names):
                    report_seed(session, text, "example", source, want)


def _examples(session: Session, text: str, names: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields each expression of a doctest as an input, with what it is said to give."""
    scope = from_test_bodies.Scope(session, names, {})
    earlier: list[ast.stmt] = []
    for example in doctest.DocTestParser().get_examples(text):
        with contextlib.suppress(SyntaxError, NotWritable):
            body = ast.parse(example.source).body
            if body and isinstance(body[-1], ast.Expr):
                kept = from_test_bodies.last_slice([*earlier, *body])
                want = f"raises {example.exc_msg}" if example.exc_msg else example.want
                yield scope.program(kept, SourceWriter(session)), want.strip()
            earlier += [] if example.exc_msg else body


def _of_subject(session: Session, module: Any, dotted: str) -> None:
    """Reports the seeds for one name in a module. It guesses arguments only as a last resort."""

    def say(sampler: Sampler, last: str, origin: str = "annotations") -> None:
        report_seed(session, program(sampler.lines, last), origin, f"{module.__name__}.{dotted}")

    if dotted == "__getattr__":  # A module's own: it serves the names that it spells.
        for name in _names_in(module.__getattr__):
            lines = {(0, f"import {module.__name__}")}
            looked_up = program(lines, f"{module.__name__}.{name}")
            report_seed(session, looked_up, "annotations", f"{module.__name__}.{name}")
    top, _, member = dotted.partition(".")
    thing = getattr(module, top)
    sampler = Sampler(SourceWriter(session))
    sampler.lines.add((0, f"from {exporting_module(thing, module.__name__, top)} import {top}"))
    inner = inspect.getattr_static(thing, member, None) if member else thing
    for each in (thing, inner) if callable(thing) else ():
        with contextlib.suppress(ValueError):
            for text, _ in _examples(session, inspect.getdoc(each) or "", vars(module)):
                report_seed(session, text, "old-test", f"{module.__name__}.{top}")
    functions = list(unwrapped(inner))
    if not functions:  # A constant, a class or one of its attributes: looking at it is the call.
        # Only the application's own code can tell whether it holds a tuple or a list.
        is_listed = type(inner) in (tuple, list) and is_internal(
            session, thing, module.__name__, top
        )
        say(sampler, f"[each for each in {dotted}]" if is_listed else dotted)
    for function, how in functions:
        owners = sampler.instances(thing, 2)[:1] if member and how == "method" else [top]
        callees = [f"{each}.{member}" if member else each for each in owners]
        with contextlib.suppress(OSError, SyntaxError):
            for lists, is_guessed in calls_through(sampler, function):
                for each in callees:
                    say(sampler, each + lists, "guess" if is_guessed else "annotations")
    for guess in (False, True):
        calls = list(_calls(sampler, thing, top, member, functions, guess))
        for call in calls:
            say(sampler, call, "guess" if guess else "annotations")
        if calls:
            return


def _names_in(function: Any) -> list[str]:
    """Returns the identifiers among a function's constants, and in the tables that it reads."""
    code = function.__code__
    held = [*code.co_consts, *(function.__globals__.get(name) for name in code.co_names)]
    tables = (dict, list, tuple, set, frozenset)
    found = [each for value in held for each in (value if type(value) in tables else [value])]
    return sorted({each for each in found if isinstance(each, str) and each.isidentifier()})[:40]


def _calls(
    sampler: Sampler, thing: Any, top: str, member: str, functions: list[Any], guess: bool
) -> Iterator[str]:
    """Yields sample calls of a function, a constructor or a member of a class."""
    if not isinstance(thing, type):
        for function, _ in functions:
            yield from (f"{top}({each})" for each in sampler.arguments(function, False, 2, guess))
        return
    instances = sampler.instances(thing, 2, guess)
    if not functions or member in ("__init__", "__new__", "__post_init__"):
        yield from instances
        return
    for function, how in functions:
        lists = sampler.arguments(function, how != "static", 2, guess)
        if how in ("class", "static"):
            yield from (f"{top}.{member}({each})" for each in lists)
            continue
        for instance in instances[:2]:
            forms = {"get": "subject.{0}", "set": "subject.{0} = {1}\nsubject"}
            form = forms.get(how, "subject.{0}({1})")
            yield from (f"subject = {instance}\n{form.format(member, each)}" for each in lists)
