"""Runs the project's own `tsc`, and compares the declarations that the two sides export."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from certus.core.change.symbols import Role
from certus.core.evidence.inspection import ChangedDeclaration, TypeFault, TypeRun
from certus.core.values import Side
from certus.languages.javascript import runners, syntax
from certus.languages.javascript.launching import Twin
from certus.languages.javascript.packages import Manifest
from certus.languages.javascript.search.public_names import PublicNames
from certus.languages.javascript.types.model import Declaration, Declarations, Relation
from certus.languages.report_suite import gist, left_in

# Errors that are kept of one run. A project with more does not rely on its type checker.
MOST_ERRORS = 2000
# Characters of a declaration that are shown.
MOST_TEXT = 600
_CHECKERS = ("tsc", "vue-tsc", "tsgo")
_ERROR = re.compile(r"^(?:(.+?)\((\d+),\d+\): )?error (TS\d+: .*)", re.MULTILINE)
_NOT_WANTED = re.compile(r"-w|--watch|--pretty|--noEmit|--emitDeclarationOnly|true|false")


def commands(twin: Twin, changed: Sequence[str]) -> dict[str, tuple[list[str], bool]]:
    """Returns how to check these files, by folder: the command, and whether a script has it."""
    project, tree = twin.project, twin.workspace.trees[twin.side]
    root = project.manifests(twin.side)[0]
    found = {}
    for own in dict.fromkeys(project.manifest_of(tree, path) for path in changed):
        for manifest in (own, root):
            scripted = next(_of_scripts(manifest), None)
            is_set_up = posixpath.join(manifest.folder, "tsconfig.json") in tree
            if scripted or (is_set_up and "typescript" in manifest.needs | root.needs):
                words = scripted or ["tsc"]
                # A build of several projects must write what the later ones read.
                is_build = {"-b", "--build"} & set(words)
                found[manifest.folder] = (
                    [*words, *([] if is_build else ["--noEmit"])],
                    bool(scripted),
                )
                break
    return found


def _of_scripts(manifest: Manifest) -> Iterator[list[str]]:
    """Yields the type checker's commands in a package's scripts, those that only check first."""
    scripts = manifest.table("scripts")
    for name in sorted(
        scripts, key=lambda each: (not re.search("type|check", each), each != "test")
    ):
        for words in runners.commands(scripts, name):
            at = next((at for at, word in enumerate(words[:3]) if word in _CHECKERS), None)
            # A command that names its files ignores tsconfig.json, and often checks built output.
            if at is not None and not any(map(syntax.CODE.fullmatch, words[at + 1 :])):
                yield [each for each in words[at:] if not _NOT_WANTED.fullmatch(each)]


def run_checker(twin: Twin, cwd: str, words: Sequence[str], seconds: float) -> TypeRun:
    """Runs one command of the type checker on one side."""
    shown = shlex.join(["npx", *words])
    with twin.copy() as folder:
        if build := twin.own_build():
            build.put_into(folder / "tree")
        # Only the end of a process's output is kept, so the errors go to a file.
        line = (
            f"{shlex.join([*words, '--pretty', 'false'])} > {shlex.quote(str(folder / 'out/said'))}"
        )
        done = twin.run(["/bin/sh", "-c", line], folder, cwd, seconds)
        said = (left_in(folder / "out", "said") or b"").decode(errors="replace")
    errors = tuple(
        TypeFault(
            path=path,
            line=int(number[:9] or 1),
            message=gist(message, folder),
            is_in_a_test=twin.project.role_of(path) is Role.TEST,
        )
        for file, number, message in _ERROR.findall(said)[:MOST_ERRORS]
        for path in [posixpath.normpath(posixpath.join(cwd, file)) if file else ""]
    )
    failure = gist(done.last_words(), folder) or "it did not finish in time"
    return TypeRun(
        command=f"cd {shlex.quote(cwd)} && {shown}" if cwd else shown,
        errors=errors,
        failure=failure if done.code is None or (done.code and not errors) else None,
        ran_out=done.code is None,
    )


def changed_declarations(
    sides: Mapping[Side, Declarations], public: PublicNames
) -> Iterator[ChangedDeclaration]:
    """Yields each of BASE's public declarations that is not the same on HEAD."""
    base, head = sides["base"], sides["head"]
    told: set[tuple[str, str, str]] = set()
    for path in sorted(filter(public.is_entry, base.keys() & head.keys())):
        for name, old in base[path].items():
            new = head[path].get(name)
            if name.startswith("_") or "._" in name or (new is None and old.is_value):
                continue  # A value that is gone is the claim `interface`'s to judge.
            refusal = _refusal(old, new)
            texts = old.text, new.text if new else "it is gone"
            if (refusal or texts[0] != texts[1]) and (name, *texts) not in told:
                told.add((name, *texts))
                on_base, on_head = _around_the_change(*texts)
                yield ChangedDeclaration(
                    name=name, path=path, base=on_base, head=on_head, breaks=refusal
                )


def _refusal(old: Declaration, new: Declaration | None) -> str | None:
    """Says why code that checked against the old declaration may not against the new, or None."""
    if new is None:
        return "is gone"
    if old.is_value:
        if Relation(with_results=False).fits(new.type, old.type) is False:
            # A constant's type is often just its value, which the search compares.
            return (
                "no longer takes all that it took"
                if old.type.calls or old.type.constructs
                else None
            )
        # What a named type gains or loses is judged once, as that type.
        is_other = old.text != new.text and Relation().fits(new.type, old.type) is False
        results = [[way.result for way in each.type.calls[:1]] for each in (old, new)]
        for before, after in zip(*results, strict=False):
            is_object = before.kind == after.kind == "object" and old.text != new.text
            if lost := sorted(before.members.keys() - after.members.keys()) if is_object else ():
                return f"no longer gives {lost[0]}"
        return "gives another type" if is_other else None
    if lost := sorted(old.type.members.keys() - new.type.members.keys()):
        return f"has lost {lost[0]}"
    # A type may be passed in or handed out, so it may widen or narrow, but not both.
    ways = Relation().fits(old.type, new.type), Relation().fits(new.type, old.type)
    return "is another type" if ways == (False, False) and not old.type.members else None


def _around_the_change(old: str, new: str) -> tuple[str, str]:
    """Cuts two long texts to the part where they begin to differ."""
    alike = len(posixpath.commonprefix([old, new]))
    start = alike - MOST_TEXT // 3 if alike > MOST_TEXT - 100 and old != new else 0
    opening = "…" if start else ""
    return opening + old[start : start + MOST_TEXT], opening + new[start : start + MOST_TEXT]
