"""Judges modules by parsing and importing them, without calling their functions."""

from certus.core.evidence.test_runs import Loaded, Red, Syntax, Why
from certus.core.values import Value, counted, listed
from certus.core.verdict.claim import AGAIN, Finding, Judgement, Outcome


class Paths(Value):
    paths: tuple[str, ...]


class Names(Value):
    names: tuple[str, ...]


def _refuted(what: str, errors: dict[str, Red]) -> Judgement:
    """Refutes a claim by the first file that failed. `what` is "parse" or "import"."""
    path, red = next(iter(errors.items()))
    return Judgement(
        outcome=Outcome.REFUTED,
        reason=f"{path} does not {what} on HEAD: {red.error}",
        next_step=red.command,
    )


def parses(given: Paths, base: Syntax, head: Syntax) -> Judgement:
    """Judges whether the changed source parses on HEAD, and uses no newly undefined name."""
    if broken := {path: red for path, red in head.errors.items() if path not in base.errors}:
        return _refuted("parse", broken)
    if head.errors:
        return Judgement(
            outcome=Outcome.INCONCLUSIVE,
            reason=f"{listed(head.errors)} parses on neither side, so its change is unknown",
            next_step=f"name an interpreter that can read it: {AGAIN} --python VERSION",
        )
    for path, names in head.undefined.items():
        for name in sorted(names.keys() - base.undefined.get(path, {}).keys()):
            return Judgement(
                outcome=Outcome.INCONCLUSIVE,
                reason=f"{path}:{names[name]} uses the name {name}, which nothing defines",
                next_step=f"correct its spelling, or import it, then: {AGAIN}",
            )
    return Judgement(outcome=Outcome.PROVED, reason=f"{counted(len(head.hashes), 'file')} parsed")


def imports(given: Paths, base: Loaded, head: Loaded) -> Judgement:
    """Judges whether each module that imports on BASE still does on HEAD.

    Any other module that fails to import is only a finding.
    """
    if broken := {path: red for path, red in head.errors.items() if path in base.loaded}:
        if all(red.why is Why.ENVIRONMENT for red in broken.values()):
            path, red = next(iter(broken.items()))
            return Judgement(
                outcome=Outcome.INCONCLUSIVE,
                reason=f"{path} imports on BASE, and on HEAD needs what is not installed: "
                f"{red.error}",
                next_step=f"declare it as a dependency or in the recipe, then: {AGAIN}",
            )
        return _refuted("import", broken)
    findings = tuple(
        Finding(kind="not-imported", subject=path, message=f"does not import alone: {red.error}")
        for path, red in head.errors.items()
    )
    return Judgement(
        outcome=Outcome.PROVED,
        reason=f"{counted(len(head.loaded), 'module')} imported from HEAD's own checkout",
        findings=findings,
    )


def same_syntax(given: Paths, base: Syntax, head: Syntax) -> Judgement:
    """Judges whether the sides have the same code, apart from comments, docstrings and layout."""
    differing = [
        path
        for path in given.paths
        if path not in head.hashes or head.hashes[path] != base.hashes.get(path)
    ]
    if differing:
        return Judgement(
            outcome=Outcome.REFUTED,
            reason=f"code changed in {listed(differing)}",
            next_step=f"run it without --class: {AGAIN}",
        )
    reason = "no source file changed"
    if given.paths:
        reason = f"comments and docstrings aside, {listed(given.paths)} is the same on both sides"
    return Judgement(outcome=Outcome.PROVED, reason=reason)


def removed(given: Names, base: Loaded, head: Loaded, syntax: Syntax) -> Judgement:
    """Judges whether the names exist on BASE and not on HEAD, and nothing still refers to them."""
    if syntax.references:
        name, places = next(iter(syntax.references.items()))
        return Judgement(
            outcome=Outcome.REFUTED,
            reason=f"{name} is removed, and {listed(places)} still refers to it",
            next_step=f"git grep -nw {name.rpartition('.')[2]}",
        )
    if kept := [name for name in given.names if name in head.present]:
        return Judgement(
            outcome=Outcome.INCONCLUSIVE,
            reason=f"{listed(kept)} is said to be removed, and HEAD still offers it",
            next_step="if it is now inherited or imported, say in the commit message that it "
            f"changes, and not that it is removed or moved; then: {AGAIN}",
        )
    unsure = [name for name in given.names if name not in base.present or name not in head.absent]
    if unsure:
        return Judgement(
            outcome=Outcome.INCONCLUSIVE,
            reason=f"{listed(unsure)} was not seen to be present on BASE and absent on HEAD",
            shown=tuple(
                f"{path}: {red.error}" for path, red in (base.errors | head.errors).items()
            ),
            next_step=f"check that its module imports and no longer yields it: {AGAIN}",
        )
    return Judgement(
        outcome=Outcome.PROVED, reason="present on BASE, absent on HEAD, and no reference is left"
    )
