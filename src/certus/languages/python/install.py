"""Installs a project on both sides, with the same dependencies unless the change alters them."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from certus.core.errors import Blocked, HeadFails, Unresolved
from certus.core.recipe import Recipe
from certus.core.values import SIDES, Side, listed
from certus.core.verdict.claim import Finding
from certus.host import twins
from certus.host.bench import Bench
from certus.languages.python import index_settings
from certus.languages.python.building import Build, HookFailed
from certus.languages.python.environments import Environment, Installer
from certus.languages.python.interpreters import Interpreter
from certus.languages.python.layout import Layout
from certus.languages.python.manifest import Manifest
from certus.languages.python.needs import Needs, check_recipe, share_optional
from certus.languages.python.requirements import name_of
from certus.languages.python.twin import Twin

# Half of a new venv's files, which every job would copy.
_FOR_OTHER_SHELLS = shutil.ignore_patterns("*.bat", "*.fish", "*.nu", "*.ps1", "*.xsh")


@dataclass(frozen=True)
class _Built:
    folder: Path
    build: Build
    needs: Needs
    # What it needs without its tests.
    runtime: Needs
    findings: list[Finding]


@dataclass(frozen=True)
class Installation:
    bench: Bench
    interpreter: Interpreter
    manifests: Mapping[Side, Manifest]
    layout: Layout
    siblings: Mapping[str, str]
    members: Sequence[str]
    recipe: Recipe
    needs_pytest: bool

    @property
    def _installer(self) -> Installer:
        return Installer(self.bench, self.interpreter)

    def run(self) -> "Installed":
        with ThreadPoolExecutor(2) as pool:
            base, head = (pool.submit(self._build, side) for side in SIDES)
            built: dict[Side, _Built] = {"base": base.result()}
            with self._blaming_head():
                built["head"] = head.result()
            environments = self._environments(built)
            empty = self._installer.environment(Needs())
            made = pool.map(lambda side: self._twin(built[side], environments[side], empty), SIDES)
            pair = dict(zip(SIDES, made, strict=True))
        findings = [*built["base"].findings, *built["head"].findings, *_notes(environments)]
        return Installed(
            installer=self._installer,
            manifests=self.manifests,
            layout=self.layout,
            siblings=self.siblings,
            built=built,
            pair=pair,
            findings=list(dict.fromkeys(findings)),
        )

    @contextlib.contextmanager
    def _blaming_head(self) -> Iterator[None]:
        """For a step that BASE has come through."""
        try:
            yield
        except Blocked as error:
            is_certain = isinstance(error, Unresolved | HookFailed) and error.is_certain
            if is_certain or error is self.manifests["head"].fault:
                raise HeadFails(error.cause, error.next_step) from None
            raise

    def _build(self, side: Side) -> _Built:
        folder, manifest = self.bench.new_folder(), self.manifests[side]
        findings = twins.prepare(self.bench, side, folder, self.recipe)
        (folder / "tree" / manifest.root).mkdir(parents=True, exist_ok=True)
        build = Build(self._installer, manifest.tree, folder, self.siblings)
        needs = build.needs(manifest, self.members, self.recipe.install)
        if side == "head":
            check_recipe(manifest, build.built[manifest.root].extras, self.recipe.install)
        runtime = dataclasses.replace(needs, required=[*needs.required], optional=[])
        if self.needs_pytest and "pytest" not in build.own_names:
            needs.required.append("pytest")
        return _Built(folder, build, needs, runtime, [*findings, *build.findings])

    def _environments(self, built: Mapping[Side, _Built]) -> dict[Side, Environment]:
        base, head = built["base"], built["head"]
        if head.build.failures and not base.build.failures:
            with self._blaming_head():
                raise head.build.failures[0]
        base_needs = share_optional(base.needs, head.needs)
        head_needs = share_optional(head.needs, base.needs)
        base_lock, head_lock = (self.manifests[side].locked for side in SIDES)
        if fault := self.manifests["base"].fault:
            raise fault
        if fault := self.manifests["head"].fault:
            raise HeadFails(fault.cause, fault.next_step)
        on_base = self._environment(base, base_needs, base_lock)
        if _same(base_needs, head_needs) and base_lock == head_lock:
            return {"base": on_base, "head": on_base}
        # Starting from BASE's versions, nothing drifts that the change left alone.
        relocked = set(map(name_of, head_lock))
        kept = [pin for pin in on_base.packages if "==" in pin and name_of(pin) not in relocked]
        with self._blaming_head():
            on_head = self._environment(head, head_needs, [*head_lock, *kept])
        return {"base": on_base, "head": on_head}

    def _environment(self, built: _Built, needs: Needs, preferred: list[str]) -> Environment:
        tree = built.folder / "tree" / self.manifests["head"].root
        return self._installer.environment(needs, preferred, built.build.own_names, tree)

    def _twin(self, built: _Built, dependencies: Environment, empty: Environment) -> Twin:
        installer, folder, venv = self._installer, built.folder, built.folder / "venv"
        # Far quicker than asking uv for one.
        shutil.copytree(empty.venv, venv, symlinks=True, ignore=_FOR_OTHER_SHELLS)
        _install_wheels(installer, folder, built.build.wheels)
        root, tree = self.manifests["head"].root, self.manifests["head"].tree
        others = [
            Layout.of([Manifest(tree, each)], None) for each in built.build.built if each != root
        ]
        sources = [
            source for layout in (self.layout, *others) for source in _on_path(layout, built)
        ]
        twin = Twin(self.bench, self.interpreter, folder, dependencies, sources)
        twin.add_tools()
        twin.link(folder)
        for command in self.recipe.install.commands:
            self._command(twin, command)
        return twin

    def _command(self, twin: Twin, command: str) -> None:
        settings = index_settings.for_build_hooks()
        room = twin.room(twin.folder, self.manifests["head"].root, settings.env)
        room = dataclasses.replace(room, readable=[*room.readable, *settings.paths], network=True)
        done = self.bench.sandbox.run(["/bin/sh", "-c", command], room, self.bench.clock)
        if done.code != 0:
            raise Blocked(
                f"the recipe's command `{command}` failed: {done.last_words()}",
                "correct `install.commands` in the recipe",
            )


@dataclass(frozen=True)
class Installed:
    """The twins, and the other environments that can be made from their builds."""

    installer: Installer
    manifests: Mapping[Side, Manifest]
    layout: Layout
    siblings: Mapping[str, str]
    built: Mapping[Side, _Built]
    pair: Mapping[Side, Twin]
    findings: Sequence[Finding]

    def own_names(self, side: Side) -> list[str]:
        """Of what was built, the project itself first."""
        return self.built[side].build.own_names

    def borrowed(self, side: Side) -> list[str]:
        """The test packages that only the other side lists."""
        own, other = self.built[side].needs, self.built["base" if side == "head" else "head"].needs
        return sorted(set(map(name_of, share_optional(own, other).optional[len(own.optional) :])))

    def is_exact(self, side: Side) -> bool:
        """Whether it has all that it lists, and no more."""
        return not (self.borrowed(side) or self.pair[side].dependencies.skipped)

    def resolve(self, side: Side, needs: Needs, preferred: Sequence[str]) -> list[str]:
        return self.installer.resolve(needs, preferred, self.own_names(side), self._tree(side))

    def runtime(self, side: Side) -> Environment:
        needs, whole = self.built[side].runtime, self.pair[side].dependencies
        if needs == self.built[side].needs and self.is_exact(side):
            return whole
        preferred = [pin for pin in whole.packages if "==" in pin]
        return self.installer.environment(needs, preferred, self.own_names(side), self._tree(side))

    def unpacked(self, twin: Twin, wheels: Sequence[Path]) -> Twin:
        """A twin whose tree holds these wheels' files, and nothing of the checkout."""
        folder = twin.bench.new_folder()
        shutil.copytree(self.installer.environment(Needs()).venv, folder / "venv", symlinks=True)
        _install_wheels(self.installer, folder, wheels, "--target", str(folder / "tree"))
        made = dataclasses.replace(twin, folder=folder, sources=[""])
        made.add_tools()
        return made

    def _tree(self, side: Side) -> Path:
        return self.built[side].folder / "tree" / self.manifests[side].root


def _install_wheels(installer: Installer, folder: Path, wheels: Sequence[Path], *more: str) -> None:
    moved = [str(wheel.rename(folder / wheel.name)) for wheel in wheels]
    options = ("--offline", "--no-deps", "--python", str(folder / "venv"), *more)
    if moved and (done := installer.uv(folder, "pip", "install", *options, *moved)).code:
        raise Blocked(
            f"the project would not install: {done.last_words()}",
            "check that `pip install .` works in a fresh clone",
        )


def _on_path(layout: Layout, built: _Built) -> tuple[str, ...]:
    """A src layout's root is left off the path, as it would be once installed."""
    return layout.sources[:-1] if built.build.wheels and len(layout.sources) > 1 else layout.sources


def _same(one: Needs, other: Needs) -> bool:
    pairs = zip(dataclasses.astuple(one), dataclasses.astuple(other), strict=True)
    return all(set(mine) == set(theirs) for mine, theirs in pairs)


def _notes(environments: Mapping[Side, Environment]) -> list[Finding]:
    base, head = environments["base"], environments["head"]
    findings = [
        Finding(kind="skipped-dependency", subject=name, message=f"would not install: {why}")
        for name, why in (base.skipped | head.skipped).items()
    ]
    if changed := sorted(set(head.packages) - set(base.packages)):
        message = "HEAD's environment differs from BASE's here"
        findings.append(Finding(kind="dependencies", subject=listed(changed, 8), message=message))
    return findings
